//! Finds a GitRepository's file, whichever shard fetches it.

use std::path::PathBuf;
use std::sync::Arc;

use futures::{Stream, StreamExt, stream};
use kube::api::ObjectMeta;
use tokio::sync::watch;

use super::flux::{Mirror, Progress, SourceKey};
use super::{Artifacts, server};
use crate::api::{Artifact, SourceKind};
use crate::object_key::ObjectKey;
use crate::shard::Shard;

#[derive(Clone)]
pub struct Shelf {
    pub(super) artifacts: Artifacts,
    pub(super) shard: Shard,
    copies: Arc<Mirror>,
    token: watch::Receiver<String>,
}

pub enum Found {
    /// `None` until it is fetched again.
    Here(Option<PathBuf>),
    /// The download from another shard.
    Elsewhere(Progress),
}

impl Shelf {
    pub fn new(artifacts: Artifacts, shard: Shard, copies: Mirror, token: watch::Receiver<String>) -> Self {
        Self { artifacts, shard, copies: Arc::new(copies), token }
    }

    pub fn find(&self, repository: &ObjectMeta, artifact: &Artifact) -> Found {
        let key = ObjectKey::of(repository);
        if self.shard.has(repository) {
            return Found::Here(self.artifacts.file(&key, artifact));
        }
        let name = artifact.path.rsplit('/').next().unwrap_or_default();
        let pass = server::pass(&self.token.borrow(), &key, name);
        Found::Elsewhere(self.copies.get(&source(key), artifact, Some(pass)))
    }

    /// Drops its copy, if there is one.
    pub fn forget(&self, key: &ObjectKey) {
        self.copies.forget(&source(key.clone()));
    }

    /// Yields a GitRepository each time that its file is written, or a download of it ends.
    pub fn news(&self) -> impl Stream<Item = ObjectKey> + Send + use<> {
        stream::select(self.artifacts.stored(), self.copies.news().map(|source| source.key))
    }
}

fn source(key: ObjectKey) -> SourceKey {
    SourceKey { kind: SourceKind::GitRepository, key }
}
