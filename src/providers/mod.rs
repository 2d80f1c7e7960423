//! The provider cache: downloads each package of the public registries once, for all runners.
//!
//! It changes nothing that is signed, so the CLI verifies as it would without it. Runners can only read.

mod args;
mod disk;
mod documents;
mod flights;
mod packages;
mod upstream;

use std::collections::BTreeMap;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use axum::body::Body;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use bytes::Bytes;

pub use args::Args;

use self::disk::Disk;
use self::flights::Flights;
use self::upstream::Upstream;
use crate::metrics::{Metrics, Served};
use crate::protocol::{ProviderPath, STALE_HEADER};

#[derive(Clone, Debug, thiserror::Error)]
enum Miss {
    #[error("the registry has no such thing")]
    Unknown,
    #[error("the download was cut off")]
    CutOff,
    #[error("it can't be stored: {0}")]
    NoRoom(String),
    #[error("{0}")]
    Failed(String),
}

impl Miss {
    /// A file that is missing doesn't mean that its provider is.
    fn of_named_file(self) -> Self {
        if let Self::Unknown = self { Self::Failed("a file that the registry names is missing".into()) } else { self }
    }
}

impl From<io::Error> for Miss {
    fn from(error: io::Error) -> Self {
        Self::NoRoom(error.to_string())
    }
}

pub struct Cache {
    registries: BTreeMap<String, Arc<Upstream>>,
    disk: Arc<Disk>,
    documents: Flights<Bytes>,
    packages: Flights<()>,
    metrics: Arc<Metrics>,
}

impl Cache {
    /// A folder that can't be used is no error: downloads then pass through.
    pub fn open(args: &Args, folder: PathBuf, metrics: Arc<Metrics>) -> anyhow::Result<Arc<Self>> {
        let mut registries = BTreeMap::new();
        for (host, url) in args.registries() {
            registries.insert(host, Arc::new(Upstream::new(url.parse()?, args.provider_download_hosts.clone())));
        }
        let disk = Arc::new(Disk::new(folder, args.provider_cache_size, metrics.providers.bytes.clone()));
        if let Some(Err(error)) = (!registries.is_empty()).then(|| disk.tidy()) {
            tracing::warn!("the provider cache can't use its folder in --data-dir: {error}");
        }
        Ok(Arc::new(Self { registries, disk, documents: Flights::default(), packages: Flights::default(), metrics }))
    }

    pub async fn answer(self: Arc<Self>, path: &str) -> Response {
        let known = ProviderPath::parse(path).and_then(|path| Some((self.registries.get(&path.host)?.clone(), path)));
        let Some((upstream, path)) = known else {
            return (StatusCode::ACCEPTED, "it is not a provider of a cached registry").into_response();
        };
        let answer = match path.file.as_deref() {
            None => self.document(&upstream, &path).await.map(|(served, body)| (served, Body::from(body))),
            Some(ProviderPath::PACKAGE) => self.package(&upstream, &path).await,
            Some(_) => Err(Miss::Unknown),
        };
        let served = match &answer {
            Ok((served, _)) => *served,
            Err(Miss::Unknown) => Served::Miss,
            Err(_) => Served::Failed,
        };
        self.metrics.providers.served(path.file.is_some(), served);
        match answer {
            Ok((Served::Stale, body)) => ([(STALE_HEADER, "true")], body).into_response(),
            Ok((_, body)) => body.into_response(),
            Err(Miss::Unknown) => StatusCode::NO_CONTENT.into_response(),
            Err(miss) => {
                tracing::warn!(provider = path.of_document(), "the provider cache can't serve: {miss}");
                (StatusCode::ACCEPTED, miss.to_string()).into_response()
            }
        }
    }
}

async fn on_disk<T: Send + 'static>(
    disk: &Arc<Disk>,
    work: impl FnOnce(&Disk) -> io::Result<T> + Send + 'static,
) -> io::Result<T> {
    let disk = disk.clone();
    tokio::task::spawn_blocking(move || work(&disk)).await?
}

#[cfg(test)]
mod tests;
