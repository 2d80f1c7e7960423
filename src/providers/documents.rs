//! A registry's answers: a provider's versions, and what verifies each of its packages.

use std::io::Read;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures::FutureExt;

use super::disk::document_name;
use super::upstream::Upstream;
use super::{Cache, Miss, on_disk};
use crate::metrics::Served;
use crate::protocol::ProviderPath;

/// How long a release's keys and checksums are served without asking again. Versions are always asked for.
const RELEASE_LIFE: Duration = Duration::from_secs(300);

impl Cache {
    pub(super) async fn document(
        &self,
        upstream: &Arc<Upstream>,
        path: &ProviderPath,
    ) -> Result<(Served, Bytes), Miss> {
        let stored = self.stored_document(upstream, path).await;
        match stored {
            Some((age, body)) if age < RELEASE_LIFE && path.document != ProviderPath::VERSIONS => {
                Ok((Served::Hit, body))
            }
            stored => match (self.fetch_document(upstream, path).await, stored) {
                (Ok(body), _) => Ok((Served::Miss, body)),
                (Err(miss @ Miss::Unknown), _) | (Err(miss), None) => Err(miss),
                (Err(_), Some((_, body))) => Ok((Served::Stale, body)),
            },
        }
    }

    /// With its age. A file that a crash has left short is not JSON, and so counts as missing.
    pub(super) async fn stored_document(&self, upstream: &Upstream, path: &ProviderPath) -> Option<(Duration, Bytes)> {
        let name = document_name(&upstream.address(path));
        let reading = on_disk(&self.disk, move |disk| {
            let (mut file, mut body) = (disk.open(&name)?, Vec::new());
            file.read_to_end(&mut body)?;
            serde_json::from_slice::<serde::de::IgnoredAny>(&body)?;
            Ok((file.metadata()?.modified()?.elapsed().unwrap_or(Duration::MAX), body.into()))
        });
        reading.await.ok()
    }

    pub(super) async fn fetch_document(&self, upstream: &Arc<Upstream>, path: &ProviderPath) -> Result<Bytes, Miss> {
        let (address, upstream, path, disk) =
            (upstream.address(path), upstream.clone(), path.clone(), self.disk.clone());
        let name = document_name(&address);
        let fetch = async move {
            let body = upstream.document(&path).await?;
            let content = body.clone();
            if let Err(error) = on_disk(&disk, move |disk| disk.write(&name, &content)).await {
                tracing::debug!(provider = path.of_document(), "a registry's answer can't be stored: {error}");
            }
            Ok(body)
        };
        self.documents.join(address, fetch.boxed()).await
    }
}
