//! Flux's `GitRepository`.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::LocalReference;

api_struct! {
    /// A Git repository to poll and pack into an artifact.
    #[derive(CustomResource)]
    #[kube(
        group = "source.toolkit.fluxcd.io",
        version = "v1",
        kind = "GitRepository",
        namespaced,
        shortname = "gitrepo",
        category = "all",
        category = "fluxcd",
        category = "fluxcd-sources",
        status = "GitRepositoryStatus",
        doc = "A Git repository to poll and pack into an artifact.",
        printcolumn = r#"{"name":"URL","type":"string","jsonPath":".spec.url"}"#,
        printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#,
        printcolumn = r#"{"name":"Ready","type":"string","jsonPath":".status.conditions[?(@.type==\"Ready\")].status"}"#,
        printcolumn = r#"{"name":"Status","type":"string","jsonPath":".status.conditions[?(@.type==\"Ready\")].message"}"#
    )]
    #[schemars(extend("x-kubernetes-validations" = [{
        "rule": "!has(self.serviceAccountName) || (has(self.provider) && self.provider in ['azure', 'aws'])",
        "message": "serviceAccountName needs provider 'azure' or 'aws'"
    }]))]
    pub struct GitRepositorySpec {
        required {
            /// The repository's address: `http://`, `https://` or `ssh://`.
            #[schemars(pattern(r"^(http|https|ssh)://.*$"))]
            #[schemars(extend("x-kubernetes-validations" = [{
                "rule": "self.contains('://') || !self.contains(':')",
                "message": "write git@host:path as ssh://git@host/path",
                "messageExpression": "'write it as ssh://' + self.replace(':/', ':', 1).replace(':', '/', 1)"
            }]))]
            url: String,
            /// How often to poll.
            #[schemars(pattern(r"^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$"))]
            interval: String,
        }
        optional {
            /// The time limit of one Git operation.
            #[schemars(pattern(r"^([0-9]+(\.[0-9]+)?(ms|s|m))+$"))]
            timeout: Option<String> = "60s",
            /// What to check out. The default is the branch `master`.
            #[serde(rename = "ref")]
            reference: Option<GitReference>,
            /// A Secret with the credentials, and the authority or host keys to trust.
            secret_ref: Option<LocalReference>,
            /// Stops polling, and keeps the artifact.
            suspend: bool,
            /// Who issues the credentials. `azure` and `aws` are not supported.
            provider: Option<GitProvider>,
            /// The ServiceAccount whose cloud identity is used with `azure` or `aws`.
            service_account_name: Option<String>,
            /// A Secret with the `address` of a proxy.
            proxy_secret_ref: Option<LocalReference>,
            /// Which signatures to check.
            verify: Option<GitVerification>,
            /// Files to leave out of the artifact, in gitignore syntax.
            ignore: Option<String>,
            /// Other repositories' artifacts to copy into this one.
            include: Vec<GitInclude>,
            /// Fetches submodules too.
            recurse_submodules: bool,
            /// Packs only these directories.
            sparse_checkout: Vec<String>,
        }
    }
}

api_struct! {
    /// A branch, tag or commit.
    pub struct GitReference {
        required {}
        optional {
            /// A branch to follow.
            branch: Option<String>,
            /// A tag.
            tag: Option<String>,
            /// A range of versions; the highest tag in it is taken.
            semver: Option<String>,
            /// A full reference, such as `refs/heads/main`.
            name: Option<String>,
            /// A commit id.
            commit: Option<String>,
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum GitProvider {
    #[default]
    Generic,
    Aws,
    Azure,
    Github,
}

api_struct! {
    /// Signature checks.
    pub struct GitVerification {
        required {
            /// A Secret with the trusted public keys.
            secret_ref: LocalReference,
        }
        optional {
            /// Whether the commit, the tag or both must be signed.
            mode: Option<GitVerificationMode> = "HEAD",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub enum GitVerificationMode {
    #[serde(rename = "head")]
    LowercaseHead,
    #[serde(rename = "HEAD")]
    Head,
    Tag,
    #[serde(rename = "TagAndHEAD")]
    TagAndHead,
}

impl GitVerificationMode {
    pub(crate) fn covers_tag(self) -> bool {
        matches!(self, Self::Tag | Self::TagAndHead)
    }

    /// As `status.sourceVerificationMode` has it.
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::LowercaseHead | Self::Head => "HEAD",
            Self::Tag => "Tag",
            Self::TagAndHead => "TagAndHEAD",
        }
    }
}

api_struct! {
    /// Files taken from another GitRepository.
    pub struct GitInclude {
        required {
            /// The GitRepository to copy from.
            repository: LocalReference,
        }
        optional {
            /// What to copy. The default is everything.
            from_path: Option<String>,
            /// Where to put it. The default is the repository's name.
            to_path: Option<String>,
        }
    }
}

api_struct! {
    /// What was last fetched.
    pub struct GitRepositoryStatus {
        required {}
        optional {
            /// The last generation that succeeded or stalled.
            observed_generation: Option<i64>,
            conditions: Vec<Condition>,
            /// The last good artifact.
            artifact: Option<Artifact>,
            /// The last reconcile request that was served.
            last_handled_reconcile_at: Option<String>,
            /// The artifacts that `include` copied in.
            included_artifacts: Vec<Artifact>,
            /// The `ignore` that the artifact was built with.
            observed_ignore: Option<String>,
            /// The `include` that the artifact was built with.
            observed_include: Vec<GitInclude>,
            /// The `recurseSubmodules` that the artifact was built with.
            observed_recurse_submodules: bool,
            /// The `sparseCheckout` that the artifact was built with.
            observed_sparse_checkout: Vec<String>,
            /// Which signatures were checked for the artifact.
            source_verification_mode: Option<String>,
        }
    }
}

/// One revision of a source, as a gzipped tar file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Artifact {
    /// Where the file is, relative to the artifact store.
    pub path: String,
    /// Where furrow's controllers can download it.
    pub url: String,
    /// The reference and commit, as `main@sha1:<id>`.
    pub revision: String,
    /// The digest of the file, as `sha256:<hex>`.
    #[schemars(pattern(r"^[a-z0-9]+(?:[.+_-][a-z0-9]+)*:[a-zA-Z0-9=_-]+$"))]
    pub digest: String,
    /// When the file was built.
    pub last_update_time: Time,
    /// The length of the file in bytes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub size: Option<i64>,
    /// Facts that the source gave about the revision.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub metadata: BTreeMap<String, String>,
}

impl GitRepositorySpec {
    /// The Secrets that a poll reads.
    pub(crate) fn secret_names(&self) -> Vec<String> {
        let keys = self.verify.as_ref().map(|verify| &verify.secret_ref);
        let secrets = [self.secret_ref.as_ref(), self.proxy_secret_ref.as_ref(), keys];
        secrets.into_iter().flatten().map(|secret| secret.name.clone()).collect()
    }

    pub(crate) fn included_names(&self) -> Vec<String> {
        self.include.iter().map(|include| include.repository.name.clone()).collect()
    }
}
