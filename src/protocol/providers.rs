//! What a runner asks of the provider cache, under `/providers/`.
//!
//! The reply is 200 with what was asked for, 204 if the registry has no such thing, or 202 with why the cache can't serve it.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::Blob;

/// Marks a stored answer, given because the registry gave none.
pub const STALE_HEADER: &str = "furrow-stale";
/// Where both public registries have each service.
pub const PROVIDERS_PATH: &str = "v1/providers/";
pub const MODULES_PATH: &str = "v1/modules/";
const LONGEST_SEGMENT: usize = 128;

/// A registry's host and a path of its protocol. Nothing else can be asked for, least of all a URL.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ProviderPath {
    pub host: String,
    /// `NAMESPACE/TYPE`
    pub provider: String,
    /// The provider's `versions`, or its `VERSION/download/OS/ARCH`.
    pub document: String,
    /// One of the files that the latter names.
    pub file: Option<String>,
}

impl ProviderPath {
    pub const VERSIONS: &str = "versions";
    pub const PACKAGE: &str = "package.zip";

    pub fn parse(path: &str) -> Option<Self> {
        // The CLI asks the namespace `-` where a missing provider has moved.
        let is_plain = |segment: &&str| {
            segment.len() <= LONGEST_SEGMENT
                && segment.starts_with(|first: char| first.is_ascii_alphanumeric() || first == '-')
                && segment.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._+-".contains(&byte))
        };
        let segments: Vec<_> = path.split('/').collect();
        let [host, namespace, name, rest @ ..] = segments.as_slice() else { return None };
        let (document, file) = match rest {
            [Self::VERSIONS] | [_, "download", _, _] => (rest, None),
            [_, "download", _, _, file] => (&rest[..4], Some((*file).to_owned())),
            _ => return None,
        };
        segments.iter().all(is_plain).then(|| Self {
            host: (*host).to_owned(),
            provider: format!("{namespace}/{name}"),
            document: document.join("/"),
            file,
        })
    }

    /// The path without its file.
    pub fn of_document(&self) -> String {
        format!("{}/{}/{}", self.host, self.provider, self.document)
    }

    /// The document's address at `registry`, which ends in a slash.
    pub fn at(&self, registry: &str) -> String {
        format!("{registry}{PROVIDERS_PATH}{}/{}", self.provider, self.document)
    }
}

/// All that the CLI needs to verify one package, as the registry gave it.
#[derive(Serialize, Deserialize)]
pub struct Release {
    pub download: Download,
    pub sums: Blob,
    pub signature: Blob,
}

/// A registry's answer to `VERSION/download/OS/ARCH`.
#[derive(Clone, Serialize, Deserialize)]
pub struct Download {
    pub download_url: String,
    pub shasums_url: String,
    pub shasums_signature_url: String,
    pub shasum: String,
    /// The signing keys, among others.
    #[serde(flatten)]
    pub rest: Map<String, Value>,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_paths_of_the_registry_protocol_are_read() {
        let path = ProviderPath::parse("host/acme/thing/1.0.0-rc.1+x/download/linux/amd64/package.zip").unwrap();
        assert_eq!(path.at("https://r/"), "https://r/v1/providers/acme/thing/1.0.0-rc.1+x/download/linux/amd64");
        assert_eq!(path.file.as_deref(), Some(ProviderPath::PACKAGE));
        assert!(ProviderPath::parse("host/-/thing/versions").is_some());
        let long = format!("host/{}/b/versions", "a".repeat(LONGEST_SEGMENT + 1));
        let odd = ["host/../b/versions", "host//b/versions", "host/a?x/b/versions", "host/%2e/b/versions", &long];
        for path in odd.into_iter().chain(["", "host/a/b", "host/a/b/versions/x", "host/a/b/1/upload/linux/amd64"]) {
            assert_eq!(ProviderPath::parse(path), None, "{path}");
        }
    }
}
