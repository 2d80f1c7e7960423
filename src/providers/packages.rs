//! Packages: from the disk, after one download, or passed through when there is no room.

use std::fs::File;
use std::io;
use std::sync::Arc;

use axum::body::Body;
use futures::FutureExt;
use sha2::{Digest, Sha256};
use tokio::io::{AsyncWriteExt, BufWriter};
use tokio_util::io::ReaderStream;

use super::disk::{Disk, document_name, is_digest};
use super::upstream::Upstream;
use super::{Cache, Miss, on_disk};
use crate::metrics::Served;
use crate::protocol::{Download, ProviderPath, Release};

const DOWNLOAD_ATTEMPTS: usize = 3;
const CHUNK: usize = 256 << 10;
/// The room that a download of unknown length takes at a time.
const GROWTH: u64 = 4 << 20;

impl Cache {
    pub(super) async fn package(&self, upstream: &Arc<Upstream>, path: &ProviderPath) -> Result<(Served, Body), Miss> {
        // Of any age, since the runner has just been given it.
        let release = match self.stored_document(upstream, path).await {
            Some((_, release)) => release,
            None => self.fetch_document(upstream, path).await?,
        };
        let download = serde_json::from_slice::<Release>(&release).ok().map(|release| release.download);
        let download = download.filter(|download| is_digest(&download.shasum));
        let download = download.ok_or_else(|| Miss::Failed("the stored release is damaged".into()))?;

        let stored = match self.stored_package(&download).await {
            Ok(file) => Ok((Served::Hit, file)),
            Err(_) => self.fetch_package(upstream, &download).await.map(|file| (Served::Miss, file)),
        };
        match stored {
            Ok((served, file)) => {
                // A package is no use in an outage without its documents, so it must be evicted before them.
                let versions = ProviderPath { document: ProviderPath::VERSIONS.into(), ..path.clone() };
                let names = [path, &versions].map(|path| document_name(&upstream.address(path)));
                let _ = on_disk(&self.disk, move |disk| names.iter().try_for_each(|it| disk.open(it).map(drop))).await;
                Ok((served, Body::from_stream(ReaderStream::with_capacity(tokio::fs::File::from_std(file), CHUNK))))
            }
            Err(miss @ Miss::NoRoom(_)) => {
                tracing::warn!(provider = path.of_document(), "a package passes through, as {miss}");
                Ok((Served::Passed, Body::from_stream(upstream.package(&download).await?.bytes_stream())))
            }
            Err(miss) => Err(miss),
        }
    }

    async fn stored_package(&self, download: &Download) -> io::Result<File> {
        let digest = download.shasum.clone();
        on_disk(&self.disk, move |disk| disk.open_verified(&digest)).await
    }

    async fn fetch_package(&self, upstream: &Arc<Upstream>, download: &Download) -> Result<File, Miss> {
        // With the address, or a provider that claims another's checksum could fail that one's download.
        let key = format!("{} {}", download.shasum, download.download_url);
        let (upstream, wanted, disk, metrics) =
            (upstream.clone(), download.clone(), self.disk.clone(), self.metrics.clone());
        let fetch = async move {
            // Another download may have ended since the caller looked.
            let digest = wanted.shasum.clone();
            if on_disk(&disk, move |disk| disk.open(&digest)).await.is_ok() {
                return Ok(());
            }
            for _ in 0..DOWNLOAD_ATTEMPTS {
                let result = store_package(&upstream, &wanted, &disk).await;
                metrics.providers.downloaded(result.is_ok());
                if !matches!(result, Err(Miss::CutOff)) {
                    return result;
                }
            }
            Err(Miss::CutOff)
        };
        self.packages.join(key, fetch.boxed()).await?;
        Ok(self.stored_package(download).await?)
    }
}

/// Keeps the package under its checksum, once all of it has come and matches that.
async fn store_package(upstream: &Upstream, download: &Download, disk: &Arc<Disk>) -> Result<(), Miss> {
    let draft = Arc::new(on_disk(disk, Disk::draft).await?);
    let mut response = upstream.package(download).await?;
    let mut output = BufWriter::with_capacity(CHUNK, tokio::fs::File::from_std(draft.as_file().try_clone()?));
    let (announced, mut size, mut room, mut digest) = (response.content_length(), 0, 0, Sha256::new());
    while let Some(chunk) = response.chunk().await.map_err(|_| Miss::CutOff)? {
        size += chunk.len() as u64;
        if size > room {
            room = announced.filter(|announced| *announced >= size).unwrap_or(size + GROWTH);
            let draft = draft.clone();
            on_disk(disk, move |disk| disk.reserve(&draft, room)).await?;
        }
        digest.update(&chunk);
        output.write_all(&chunk).await?;
    }
    output.flush().await?;
    let digest = hex::encode(digest.finalize());
    if digest != download.shasum {
        return Err(Miss::Failed("the package doesn't match its checksum".into()));
    }
    Ok(on_disk(disk, move |disk| disk.keep(&draft, size, &digest)).await?)
}
