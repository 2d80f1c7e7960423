//! Streams one artifact to a file, and checks its digest.

use std::error::Error as _;
use std::io;
use std::path::Path;
use std::time::Duration;

use reqwest::{Client, RequestBuilder, StatusCode, redirect};
use tokio::io::{AsyncWriteExt, BufWriter};
use url::Url;

use super::checksum::Checksum;
use crate::api::Artifact;

const LONGEST_SILENCE: Duration = Duration::from_secs(30);
const LONGEST_DOWNLOAD: Duration = Duration::from_secs(600);

/// No message holds anything that the server sent: a URL in a status may point anywhere.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    #[error("{0} answered 404 Not Found")]
    NotFound(String),
    #[error("{0}")]
    Failed(String),
    #[error("what {place} sent does not have the digest {digest}")]
    WrongDigest { place: String, digest: String },
    /// The same artifact would be refused again.
    #[error("{0}")]
    Refused(String),
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        Self::Failed(format!("can't write to --data-dir: {error}"))
    }
}

/// `host`, as `HOST:PORT`, replaces that of the artifact's URL.
pub async fn download(
    artifact: &Artifact,
    host: Option<&str>,
    pass: Option<&str>,
    limit: u64,
    file: &Path,
) -> Result<(), Error> {
    let mut checksum = Checksum::expecting(&artifact.digest).map_err(Error::Refused)?;
    let url = address(&artifact.url, host).map_err(Error::Refused)?;
    // Without the credentials and the query, which may hold a token.
    let place = format!("{}{}", url.origin().ascii_serialization(), url.path());
    let too_large = || Error::Refused(format!("it is larger than --max-artifact-size, {limit} bytes"));
    let failed = |error| Error::Failed(format!("can't download {place}: {}", cause(error)));
    if artifact.size.is_some_and(|size| u64::try_from(size).is_ok_and(|size| size > limit)) {
        return Err(too_large());
    }

    let request = pass.into_iter().fold(client(&url).map_err(failed)?.get(url), RequestBuilder::bearer_auth);
    let mut response = request.send().await.map_err(failed)?;
    match response.status() {
        StatusCode::OK => {}
        StatusCode::NOT_FOUND => return Err(Error::NotFound(place)),
        status => return Err(Error::Failed(format!("{place} answered {status}"))),
    }
    if response.content_length().is_some_and(|length| length > limit) {
        return Err(too_large());
    }
    let (mut output, mut left) = (BufWriter::with_capacity(256 << 10, tokio::fs::File::create(file).await?), limit);
    while let Some(chunk) = response.chunk().await.map_err(failed)? {
        left = left.checked_sub(chunk.len() as u64).ok_or_else(too_large)?;
        checksum.add(&chunk);
        output.write_all(&chunk).await?;
    }
    output.flush().await?;
    checksum.matches().then_some(()).ok_or_else(|| Error::WrongDigest { place, digest: artifact.digest.clone() })
}

fn address(text: &str, host: Option<&str>) -> Result<Url, String> {
    let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let url = url.ok_or("status.artifact.url is not an http:// or https:// URL")?;
    let Some(host) = host else { return Ok(url) };
    Url::parse(&format!("{}://{host}{}", url.scheme(), &url[url::Position::BeforePath..]))
        .map_err(|error| format!("SOURCE_CONTROLLER_LOCALHOST is not HOST:PORT: {error}"))
}

fn client(url: &Url) -> reqwest::Result<Client> {
    let builder = Client::builder()
        .no_proxy()
        .redirect(redirect::Policy::none())
        .connect_timeout(LONGEST_SILENCE)
        .read_timeout(LONGEST_SILENCE)
        .timeout(LONGEST_DOWNLOAD);
    // Plain HTTP needs no roots, and the machine may have none.
    if url.scheme() == "http" { builder.tls_certs_only([]) } else { builder }.build()
}

fn cause(error: reqwest::Error) -> String {
    if error.is_timeout() {
        return "it timed out; a NetworkPolicy may keep furrow from the server".into();
    }
    let error = error.without_url();
    let innermost = std::iter::successors(error.source(), |&cause| cause.source()).last();
    innermost.map_or_else(|| error.to_string(), ToString::to_string)
}

#[cfg(test)]
mod tests {
    use axum::body::Body;
    use futures::stream;
    use serde_json::json;

    use super::*;

    #[tokio::test]
    async fn a_body_that_never_ends_is_cut_off_at_the_limit() {
        #[allow(deprecated)]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let endless = async || Body::from_stream(stream::repeat_with(|| io::Result::Ok(vec![0; 4096])));
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let artifact = json!({
            "url": format!("http://{}/a", listener.local_addr().unwrap()), "digest": crate::digest::sha256(""),
            "size": 1, "path": "a", "revision": "a", "lastUpdateTime": "2026-01-02T03:04:05Z",
        });
        tokio::spawn(axum::serve(listener, axum::Router::new().fallback(endless)).into_future());
        let file = tempfile::NamedTempFile::new().unwrap();
        let error =
            download(&serde_json::from_value(artifact).unwrap(), None, None, 1 << 20, file.path()).await.unwrap_err();
        assert!(error.to_string().contains("larger than --max-artifact-size"), "{error}");
        assert!(file.path().metadata().unwrap().len() <= 1 << 20);
    }

    #[test]
    fn only_web_addresses_are_taken_and_the_host_can_be_replaced() {
        let replaced = address("http://source-controller.flux-system.svc./a/b.tar.gz?x", Some("localhost:8080"));
        assert_eq!(replaced.unwrap().as_str(), "http://localhost:8080/a/b.tar.gz?x");
        for text in ["file:///a.tar.gz", "a.tar.gz", ""] {
            assert!(address(text, None).is_err(), "{text}");
        }
    }
}
