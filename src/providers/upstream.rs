//! Fetches from one registry, and from where it keeps its files. It sends no credentials.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use bytes::Bytes;
use reqwest::redirect::{Attempt, Policy};
use reqwest::{Client, Response, StatusCode};
use url::Url;

use super::Miss;
use super::disk::is_digest;
use crate::notify::Hosts;
use crate::outbound;
use crate::protocol::{Blob, Download, ProviderPath, Release};

/// Both are short, since a runner is waiting to try for itself.
const CONNECT_TIME: Duration = Duration::from_secs(5);
const DOCUMENT_TIME: Duration = Duration::from_secs(10);
const LONGEST_SILENCE: Duration = Duration::from_secs(30);
const LARGEST_DOCUMENT: usize = 4 << 20;
const MOST_REDIRECTS: usize = 5;

/// Anyone can publish a provider, so what a registry names is not trusted to be harmless.
struct Reach {
    registry: Url,
    download_hosts: Hosts,
}

impl Reach {
    fn check(&self, url: &Url) -> Result<(), Miss> {
        let is_listed = url.scheme() == "https" && url.domain().is_some_and(|name| self.download_hosts.lists(name));
        if is_listed || url.origin() == self.registry.origin() {
            return Ok(());
        }
        let origin = url.origin().ascii_serialization();
        Err(Miss::Failed(format!("{origin} is not an HTTPS host in --provider-download-hosts")))
    }
}

pub struct Upstream {
    reach: Arc<Reach>,
    /// Made on first use, as loading the CA roots takes time and memory.
    client: OnceLock<Result<Client, String>>,
}

impl Upstream {
    pub fn new(registry: Url, download_hosts: Hosts) -> Self {
        Self { reach: Arc::new(Reach { registry, download_hosts }), client: OnceLock::new() }
    }

    pub fn address(&self, path: &ProviderPath) -> String {
        path.at(self.reach.registry.as_str())
    }

    /// A list of versions as it came, or a [`Release`] as JSON.
    pub async fn document(&self, path: &ProviderPath) -> Result<Bytes, Miss> {
        let (url, body) = self.read(&self.address(path)).await?;
        let odd = || Miss::Failed("the registry's answer is not in its protocol".into());
        if path.document == ProviderPath::VERSIONS {
            let list: serde_json::Value = serde_json::from_slice(&body).map_err(|_| odd())?;
            return list.get("versions").map(|_| body).ok_or_else(odd);
        }
        let mut download: Download = serde_json::from_slice(&body).map_err(|_| odd())?;
        for link in [&mut download.download_url, &mut download.shasums_url, &mut download.shasums_signature_url] {
            *link = url.join(link.as_str()).map_err(|_| odd())?.into();
        }
        let ((_, sums), (_, signature)) =
            tokio::try_join!(self.read(&download.shasums_url), self.read(&download.shasums_signature_url))
                .map_err(Miss::of_named_file)?;
        if !is_digest(&download.shasum) || !String::from_utf8_lossy(&sums).contains(&download.shasum) {
            return Err(Miss::Failed("the package's checksum is not in its SHA256SUMS".into()));
        }
        let release = Release { download, sums: Blob(sums), signature: Blob(signature) };
        serde_json::to_vec(&release).map(Bytes::from).map_err(|_| odd())
    }

    pub async fn package(&self, download: &Download) -> Result<Response, Miss> {
        self.get(&download.download_url).await.map_err(Miss::of_named_file)
    }

    /// Also returns where redirects led.
    async fn read(&self, url: &str) -> Result<(Url, Bytes), Miss> {
        let reading = async {
            let (mut response, mut body) = (self.get(url).await?, Vec::new());
            while let Some(chunk) = response.chunk().await.map_err(|_| Miss::CutOff)? {
                body.extend_from_slice(&chunk);
                if body.len() > LARGEST_DOCUMENT {
                    return Err(Miss::Failed(format!("an answer is over {} MiB", LARGEST_DOCUMENT >> 20)));
                }
            }
            Ok((response.url().clone(), Bytes::from(body)))
        };
        let late = |_| Err(Miss::Failed("the registry gave no answer in time".into()));
        tokio::time::timeout(DOCUMENT_TIME, reading).await.unwrap_or_else(late)
    }

    async fn get(&self, url: &str) -> Result<Response, Miss> {
        let url = outbound::parse(url).map_err(Miss::Failed)?;
        self.reach.check(&url)?;
        let host = url.host_str().unwrap_or_default().to_owned();
        let response = self.client()?.get(url).send().await.map_err(|error| {
            let refused = std::error::Error::source(&error).and_then(|cause| cause.downcast_ref::<Miss>()).cloned();
            refused.unwrap_or_else(|| Miss::Failed(format!("{host}: {}", outbound::describe(error))))
        })?;
        match response.status() {
            StatusCode::OK => Ok(response),
            StatusCode::NOT_FOUND => Err(Miss::Unknown),
            status => Err(Miss::Failed(format!("{host} answered {status}"))),
        }
    }

    fn client(&self) -> Result<Client, Miss> {
        let redirects = || {
            let reach = self.reach.clone();
            Policy::custom(move |attempt: Attempt<'_>| match reach.check(attempt.url()) {
                Ok(()) if attempt.previous().len() > MOST_REDIRECTS => attempt.stop(),
                Ok(()) => attempt.follow(),
                Err(refusal) => attempt.error(refusal),
            })
        };
        let build = || {
            outbound::client(&self.reach.registry, |builder| {
                let builder = builder.user_agent("furrow").redirect(redirects());
                builder.connect_timeout(CONNECT_TIME).read_timeout(LONGEST_SILENCE)
            })
        };
        self.client.get_or_init(build).clone().map_err(Miss::Failed)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_registry_and_listed_https_hosts_are_in_reach() {
        let download_hosts = Hosts::parse("files.test,*.cdn.test").unwrap();
        let reach = Reach { registry: "http://registry.test:81/base/".parse().unwrap(), download_hosts };
        let allows = |url: &str| reach.check(&url.parse().unwrap()).is_ok();
        for url in ["http://registry.test:81/a.zip", "https://files.test/a.zip", "https://eu.cdn.test/a.zip"] {
            assert!(allows(url), "{url}");
        }
        for url in
            ["http://registry.test:82/", "http://files.test/", "https://files.test@other.test/", "https://[::1]/"]
        {
            assert!(!allows(url), "{url}");
        }
    }
}
