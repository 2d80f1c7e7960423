//! The reasons that a GitRepository's conditions and Events give.

// Flux's.
pub const ARCHIVE_OPERATION_FAILED: &str = "ArchiveOperationFailed";
pub const ARTIFACT_VERIFICATION_FAILED: &str = "ArtifactVerificationFailed";
pub const AUTHENTICATION_FAILED: &str = "AuthenticationFailed";
pub const DIRECTORY_CREATION_FAILED: &str = "DirectoryCreationFailed";
pub const EMPTY_GIT_REPOSITORY: &str = "EmptyGitRepository";
pub const GIT_OPERATION_FAILED: &str = "GitOperationFailed";
pub const NEW_ARTIFACT: &str = "NewArtifact";
pub const PROGRESSING: &str = "Progressing";
pub const PROGRESSING_WITH_RETRY: &str = "ProgressingWithRetry";
pub const SUCCEEDED: &str = "Succeeded";
pub const URL_INVALID: &str = "URLInvalid";

// furrow's own.
pub const ARTIFACT_MISSING: &str = "ArtifactMissing";
pub const INVALID_SPEC: &str = "InvalidSpec";
pub const SUSPENDED: &str = "Suspended";
pub const UNSUPPORTED_FIELD: &str = "UnsupportedField";
