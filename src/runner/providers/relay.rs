//! A registry on loopback, which answers from the controller's cache.
//!
//! For what that can't serve, it redirects the CLI, which then uses its own proxy and CA roots.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::convert::Infallible;
use std::path::Path;
use std::time::Duration;

use anyhow::Context;
use axum::body::Body;
use axum::http::{StatusCode, Uri};
use axum::response::{IntoResponse, Redirect, Response};
use axum::{Json, Router};
use bytes::Bytes;
use futures::StreamExt;
use futures::channel::{mpsc, oneshot};
use tokio::io::{AsyncSeekExt, AsyncWriteExt, BufWriter};
use tokio::net::TcpListener;
use tokio_util::io::ReaderStream;

use crate::outbound;
use crate::protocol::{Download, ProviderPath, Release, STALE_HEADER};
use crate::runner::link::Link;

const SUMS: &str = "SHA256SUMS";
const SIGNATURE: &str = "SHA256SUMS.sig";
/// For the runner's own try at a list of versions that the controller couldn't renew.
const DIRECT_TIME: Duration = Duration::from_secs(5);
const CHUNK: usize = 256 << 10;

pub struct Relay<'a> {
    link: &'a Link,
    registries: &'a BTreeMap<String, String>,
    /// Its own, with a slash at the end.
    url: String,
    /// A folder for packages on their way to the CLI.
    scratch: &'a Path,
    /// Those that the CLI was given, by their path.
    releases: RefCell<HashMap<String, Release>>,
}

impl<'a> Relay<'a> {
    pub fn new(link: &'a Link, registries: &'a BTreeMap<String, String>, url: String, scratch: &'a Path) -> Self {
        Self { link, registries, url, scratch, releases: RefCell::default() }
    }

    /// Requests are answered in this future, and not in the server's tasks, so that they end with it.
    pub async fn serve(&self, listener: TcpListener) -> Infallible {
        let (sender, requests) = mpsc::unbounded();
        let hand_over = move |uri: Uri| {
            let (reply, answer) = oneshot::channel::<Response>();
            let _ = sender.unbounded_send((uri, reply));
            async move { answer.await.unwrap_or_else(|_| StatusCode::SERVICE_UNAVAILABLE.into_response()) }
        };
        let answering = requests.for_each_concurrent(None, |(uri, reply)| async move {
            let _ = reply.send(self.answer(uri.path().trim_start_matches('/')).await);
        });
        let _ = tokio::join!(axum::serve(listener, Router::new().fallback(hand_over)).into_future(), answering);
        std::future::pending().await
    }

    async fn answer(&self, path: &str) -> Response {
        let Some((registry, path)) =
            ProviderPath::parse(path).and_then(|it| Some((self.registries.get(&it.host)?, it)))
        else {
            return StatusCode::NOT_FOUND.into_response();
        };
        let mut direct = path.at(registry);
        let answer = match path.file.as_deref() {
            None if path.document == ProviderPath::VERSIONS => self.versions(&path, &direct).await,
            None => self.release(&path).await,
            Some(file) => {
                direct = match (file, self.releases.borrow().get(&path.of_document())) {
                    (ProviderPath::PACKAGE, Some(release)) => release.download.download_url.clone(),
                    (SUMS, Some(release)) => return release.sums.0.clone().into_response(),
                    (SIGNATURE, Some(release)) => return release.signature.0.clone().into_response(),
                    _ => return StatusCode::NOT_FOUND.into_response(),
                };
                self.package(&path).await
            }
        };
        match answer {
            Ok(Some(response)) => response,
            Ok(None) => StatusCode::NOT_FOUND.into_response(),
            Err(why) => {
                println!("furrow: fetching {} directly, as the provider cache can't serve it: {why:#}", path.provider);
                Redirect::temporary(&direct).into_response()
            }
        }
    }

    async fn versions(&self, path: &ProviderPath, direct: &str) -> anyhow::Result<Option<Response>> {
        let read = async |response: reqwest::Response| {
            anyhow::Ok((response.headers().contains_key(STALE_HEADER), response.bytes().await?))
        };
        let Some((is_stale, mut list)) = self.link.ask_cache(&path.of_document(), read).await? else { return Ok(None) };
        if is_stale {
            match read_directly(direct).await {
                Some(current) => list = current,
                None => {
                    println!("furrow: {} is not answering: using the stored versions of {}", path.host, path.provider)
                }
            }
        }
        Ok(Some(list.into_response()))
    }

    async fn release(&self, path: &ProviderPath) -> anyhow::Result<Option<Response>> {
        let read = async |response: reqwest::Response| anyhow::Ok(response.bytes().await?);
        let Some(release) = self.link.ask_cache(&path.of_document(), read).await? else { return Ok(None) };
        let release: Release = serde_json::from_slice(&release).context("its answer is not a release")?;
        let here = |file: &str| format!("{}{}/{file}", self.url, path.of_document());
        let download = Download {
            download_url: here(ProviderPath::PACKAGE),
            shasums_url: here(SUMS),
            shasums_signature_url: here(SIGNATURE),
            ..release.download.clone()
        };
        self.releases.borrow_mut().insert(path.of_document(), release);
        Ok(Some(Json(download).into_response()))
    }

    /// The CLI doesn't repeat a download that is cut off, so it gets the package only once all of it is here.
    async fn package(&self, path: &ProviderPath) -> anyhow::Result<Option<Response>> {
        let spool = async |mut response: reqwest::Response| {
            let file = tokio::fs::File::from_std(tempfile::tempfile_in(self.scratch)?);
            let mut output = BufWriter::with_capacity(CHUNK, file);
            while let Some(chunk) = response.chunk().await.context("the download was cut off")? {
                output.write_all(&chunk).await?;
            }
            output.flush().await?;
            let mut file = output.into_inner();
            let size = file.stream_position().await?;
            file.rewind().await?;
            let body = Body::from_stream(ReaderStream::with_capacity(file, CHUNK));
            // The CLI takes a download with no length for incomplete.
            anyhow::Ok(([(http::header::CONTENT_LENGTH, size.to_string())], body).into_response())
        };
        self.link.ask_cache(&format!("{}/{}", path.of_document(), ProviderPath::PACKAGE), spool).await
    }
}

async fn read_directly(url: &str) -> Option<Bytes> {
    let url = outbound::parse(url).ok()?;
    let client = outbound::client(&url, |builder| builder.timeout(DIRECT_TIME)).ok()?;
    let list = client.get(url).send().await.ok()?.error_for_status().ok()?.bytes().await.ok()?;
    serde_json::from_slice::<serde_json::Value>(&list).ok()?.get("versions").map(|_| list)
}
