//! Finds an object's artifact, and remembers who uses which source.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufReader};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use futures::stream::{self, BoxStream, StreamExt};
use kube::Client;
use tokio::sync::OnceCell;

use super::world::Obstacle;
use crate::api::{Artifact, SourceKind, SourceReference};
use crate::conditions::Problem;
use crate::inputs::Index;
use crate::object_key::{ObjectKey, check_name};
use crate::rivals::Rival;
use crate::source::flux::{self, Local, Mirror, Offer, Progress, SourceKey};
use crate::source::{Found, Shelf};

pub const ARTIFACT_FAILED: &str = "ArtifactFailed";

pub struct Checkout {
    /// Its digest is that of `file`, as `sha256:<hex>`.
    pub artifact: Artifact,
    pub file: PathBuf,
    pub index: Arc<Index>,
    /// Keeps `file` while a newer artifact replaces it.
    _download: Option<Arc<Local>>,
}

impl Checkout {
    pub fn of(artifact: Artifact, file: PathBuf, index: Arc<Index>) -> Self {
        Self { artifact, file, index, _download: None }
    }
}

/// Who makes the artifacts.
pub enum Supply {
    Builtin { shelf: Shelf, source_controller: Rival },
    Flux(Mirror),
}

#[derive(Default)]
struct Known {
    /// Each Terraform object's source.
    source_of: HashMap<ObjectKey, SourceKey>,
    indexes: HashMap<SourceKey, Newest>,
}

/// A source's newest artifact, read once for all its users.
#[derive(Default)]
struct Newest {
    digest: String,
    index: Arc<OnceCell<Arc<Index>>>,
}

pub struct Sources {
    supply: Supply,
    pub(super) allow_cross_namespace: bool,
    known: Mutex<Known>,
}

impl Sources {
    pub fn new(supply: Supply, allow_cross_namespace: bool) -> Self {
        Self { supply, allow_cross_namespace, known: Mutex::default() }
    }

    pub(super) fn is_builtin(&self) -> bool {
        matches!(self.supply, Supply::Builtin { .. })
    }

    /// The kinds that can be used, and that the controller has rights to.
    fn kinds(&self) -> &'static [SourceKind] {
        match self.supply {
            Supply::Builtin { .. } => &[SourceKind::GitRepository],
            Supply::Flux(_) => &flux::KINDS,
        }
    }

    /// Yields a source when its object or its file changes.
    pub(super) fn changes(&self, client: &Client) -> BoxStream<'static, SourceKey> {
        let files = match &self.supply {
            Supply::Builtin { shelf, .. } => {
                shelf.news().map(|key| SourceKey { kind: SourceKind::GitRepository, key }).boxed()
            }
            Supply::Flux(mirror) => mirror.news().boxed(),
        };
        let objects = self.kinds().iter().map(|&kind| {
            flux::changes(client, kind).map(move |metadata| SourceKey { kind, key: ObjectKey::of(&metadata) }).boxed()
        });
        stream::select_all(objects.chain([files])).boxed()
    }

    pub(super) fn users_of(&self, source: &SourceKey) -> Vec<ObjectKey> {
        self.lock().source_of.iter().filter(|(_, used)| *used == source).map(|(user, _)| user.clone()).collect()
    }

    pub(super) fn forget(&self, user: &ObjectKey) {
        self.set_source(user, None);
    }

    /// Drops what is kept for a source that has lost its last user.
    fn set_source(&self, user: &ObjectKey, source: Option<&SourceKey>) {
        let mut known = self.lock();
        let former = match source {
            Some(source) => known.source_of.insert(user.clone(), source.clone()),
            None => known.source_of.remove(user),
        };
        if let Some(former) = former.filter(|former| Some(former) != source)
            && !known.source_of.values().any(|used| *used == former)
        {
            known.indexes.remove(&former);
            match &self.supply {
                Supply::Builtin { shelf, .. } => shelf.forget(&former.key),
                Supply::Flux(mirror) => mirror.forget(&former),
            }
        }
    }

    pub(super) async fn checkout(
        &self,
        client: &Client,
        user: &ObjectKey,
        reference: &SourceReference,
    ) -> Result<Checkout, Obstacle> {
        let source = SourceKey { kind: reference.kind, key: self.permitted(user, reference)? };
        // Before the read, so that no later change to the source is missed.
        self.set_source(user, Some(&source));
        self.check_supply(&source)?;
        let Offer { metadata, artifact, complaint } = flux::read(client, &source).await.map_err(failure)?;
        let unfetched = || match &complaint {
            Some(why) => failure(format!("Source is not ready, artifact not found: {source}: {why}")),
            None => Obstacle::Passing(format!("Waiting for {source} to be fetched")),
        };
        let mut artifact = artifact.ok_or_else(unfetched)?;
        let found = match &self.supply {
            Supply::Builtin { shelf, .. } => shelf.find(&metadata, &artifact),
            Supply::Flux(mirror) => Found::Elsewhere(mirror.get(&source, &artifact, None)),
        };
        let (file, download) = match found {
            Found::Here(file) => (file.ok_or_else(unfetched)?, None),
            Found::Elsewhere(progress) => {
                let local = downloaded(progress, &source, &artifact)?;
                artifact.digest.clone_from(&local.digest);
                (local.file.to_path_buf(), Some(local))
            }
        };
        let index = self.index(&source, &artifact.digest, &file).await;
        let index = index.map_err(|error| failure(format!("can't read the artifact of {source}: {error}")))?;
        Ok(Checkout { artifact, file, index, _download: download })
    }

    fn check_supply(&self, source: &SourceKey) -> Result<(), Obstacle> {
        const ADVICE: &str = "To use Flux's artifacts, start furrow with --sources flux";
        if !self.kinds().contains(&source.kind) {
            let message =
                format!("spec.sourceRef.kind is {}, and furrow itself fetches only Git. {ADVICE}", source.kind);
            return Err(Problem::stall("UnsupportedField", message).into());
        }
        if let Supply::Builtin { source_controller, .. } = &self.supply
            && let Some(rival) = source_controller.describe()
        {
            return Err(failure(format!("furrow can't fetch {source}: {rival}. {ADVICE}")));
        }
        Ok(())
    }

    pub(super) fn permitted(&self, user: &ObjectKey, reference: &SourceReference) -> Result<ObjectKey, Problem> {
        let namespace = reference.namespace.as_deref().filter(|name| !name.is_empty()).unwrap_or(&user.namespace);
        let source = ObjectKey::new(
            check_name(namespace, &format!("spec.sourceRef.namespace is {namespace:?}"))?,
            check_name(&reference.name, &format!("spec.sourceRef.name is {:?}", reference.name))?,
        );
        if source.namespace != user.namespace && !self.allow_cross_namespace {
            let message =
                format!("cannot access {}/{source}, cross-namespace references have been disabled", reference.kind);
            return Err(Problem::stall("AccessDenied", message));
        }
        Ok(source)
    }

    async fn index(&self, source: &SourceKey, digest: &str, file: &Path) -> io::Result<Arc<Index>> {
        let cell = {
            let mut known = self.lock();
            let newest = known.indexes.entry(source.clone()).or_default();
            if newest.digest != digest {
                *newest = Newest { digest: digest.to_owned(), index: Arc::default() };
            }
            newest.index.clone()
        };
        let file = file.to_owned();
        let read = move || Index::read(BufReader::new(File::open(file)?)).map(Arc::new);
        cell.get_or_try_init(async || tokio::task::spawn_blocking(read).await?).await.cloned()
    }

    fn lock(&self) -> MutexGuard<'_, Known> {
        self.known.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn downloaded(progress: Progress, source: &SourceKey, artifact: &Artifact) -> Result<Arc<Local>, Obstacle> {
    let revision = &artifact.revision;
    match progress {
        Progress::Ready(local) => Ok(local),
        Progress::Underway => Err(Obstacle::Passing(format!("Downloading the artifact of {source} at {revision}"))),
        Progress::Failed(why) => Err(failure(format!("can't use the artifact of {source} at {revision}: {why}"))),
    }
}

fn failure(message: String) -> Obstacle {
    Problem::retry(ARTIFACT_FAILED, message).into()
}
