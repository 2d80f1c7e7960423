//! The reasons that a GitRepository's conditions and Events give.

// Flux's.
pub const ARCHIVE_OPERATION_FAILED: &str = "ArchiveOperationFailed";
pub const ARTIFACT_VERIFICATION_FAILED: &str = "ArtifactVerificationFailed";
pub const AUTHENTICATION_FAILED: &str = "AuthenticationFailed";
pub const COPY_FAILURE: &str = "CopyFailure";
pub const DIRECTORY_CREATION_FAILED: &str = "DirectoryCreationFailed";
pub const EMPTY_GIT_REPOSITORY: &str = "EmptyGitRepository";
pub const GIT_OPERATION_FAILED: &str = "GitOperationFailed";
pub const ILLEGAL_PATH: &str = "IllegalPath";
pub const INVALID_COMMIT_SIGNATURE: &str = "InvalidCommitSignature";
pub const INVALID_GIT_OBJECT: &str = "InvalidGitObject";
pub const INVALID_PROVIDER_CONFIGURATION: &str = "InvalidProviderConfiguration";
pub const INVALID_TAG_SIGNATURE: &str = "InvalidTagSignature";
pub const INVALID_VERIFICATION_MODE: &str = "InvalidVerificationMode";
pub const NEW_ARTIFACT: &str = "NewArtifact";
pub const NOT_FOUND: &str = "NotFound";
pub const NO_ARTIFACT: &str = "NoArtifact";
pub const PROGRESSING: &str = "Progressing";
pub const PROGRESSING_WITH_RETRY: &str = "ProgressingWithRetry";
pub const SUCCEEDED: &str = "Succeeded";
pub const URL_INVALID: &str = "URLInvalid";
pub const VERIFICATION_ERROR: &str = "VerificationError";

// furrow's own.
pub const ARTIFACT_MISSING: &str = "ArtifactMissing";
pub const INCLUDE_CYCLE: &str = "IncludeCycle";
pub const INVALID_SPEC: &str = "InvalidSpec";
pub const SUSPENDED: &str = "Suspended";
pub const UNSUPPORTED_FIELD: &str = "UnsupportedField";
