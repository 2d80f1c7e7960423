//! Finds an object's artifact, and remembers who uses which source.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufReader};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use kube::Client;
use tokio::sync::OnceCell;

use super::world::Obstacle;
use crate::api::{Artifact, GitRepository, SourceReference};
use crate::api_error;
use crate::conditions::{self, Problem, READY};
use crate::inputs::Index;
use crate::live::Live;
use crate::object_key::{ObjectKey, check_name};
use crate::rivals::Rival;
use crate::source::Artifacts;

pub const ARTIFACT_FAILED: &str = "ArtifactFailed";

pub struct Checkout {
    pub artifact: Artifact,
    pub file: PathBuf,
    pub index: Arc<Index>,
}

#[derive(Default)]
struct Known {
    /// Each Terraform object's source.
    source_of: HashMap<ObjectKey, ObjectKey>,
    indexes: HashMap<ObjectKey, Newest>,
}

/// A source's newest artifact, read once for all its users.
#[derive(Default)]
struct Newest {
    digest: String,
    index: Arc<OnceCell<Arc<Index>>>,
}

pub struct Sources {
    pub artifacts: Artifacts,
    pub(super) allow_cross_namespace: bool,
    source_controller: Rival,
    known: Mutex<Known>,
}

impl Sources {
    pub fn new(artifacts: Artifacts, allow_cross_namespace: bool, source_controller: Rival) -> Self {
        Self { artifacts, allow_cross_namespace, source_controller, known: Mutex::default() }
    }

    pub(super) fn users_of(&self, source: &ObjectKey) -> Vec<ObjectKey> {
        self.lock().source_of.iter().filter(|(_, used)| *used == source).map(|(user, _)| user.clone()).collect()
    }

    pub(super) fn forget(&self, user: &ObjectKey) {
        let mut known = self.lock();
        if let Some(source) = known.source_of.remove(user)
            && !known.source_of.values().any(|used| *used == source)
        {
            known.indexes.remove(&source);
        }
    }

    pub(super) async fn checkout(
        &self,
        client: &Client,
        user: &ObjectKey,
        reference: &SourceReference,
    ) -> Result<Checkout, Obstacle> {
        let source = self.permitted(user, reference)?;
        // Before the read, so that no later change to the source is missed.
        self.lock().source_of.insert(user.clone(), source.clone());
        let fail = |message: String| Obstacle::from(Problem::retry(ARTIFACT_FAILED, message));
        if let Some(rival) = self.source_controller.describe() {
            return Err(fail(format!(
                "furrow can't fetch GitRepository {source}, and can't read Flux's artifacts: {rival}"
            )));
        }
        let repository = Live::<GitRepository>::get(client, &source).await;
        let repository = repository.map_err(|error| api_error::problem(ARTIFACT_FAILED, "read the source", &error))?;
        let status = repository.ok_or_else(|| fail(format!("GitRepository {source} is not found")))?.status;

        let ready = conditions::find(&status.conditions, READY);
        let complaint = ready.filter(|ready| ready.status == "False").map(|ready| ready.message.as_str());
        let file = status.artifact.as_ref().and_then(|artifact| self.artifacts.file(&source, artifact));
        match (status.artifact, file, complaint) {
            (Some(artifact), Some(file), _) => {
                let index = self.index(&source, &artifact.digest, &file).await;
                let index = index.map_err(|error| fail(format!("can't read the artifact of {source}: {error}")))?;
                Ok(Checkout { artifact, file, index })
            }
            (_, _, Some(why)) => {
                Err(fail(format!("Source is not ready, artifact not found: GitRepository {source}: {why}")))
            }
            _ => Err(Obstacle::Passing(format!("Waiting for GitRepository {source} to be fetched"))),
        }
    }

    pub(super) fn permitted(&self, user: &ObjectKey, reference: &SourceReference) -> Result<ObjectKey, Problem> {
        let namespace = reference.namespace.as_deref().filter(|name| !name.is_empty()).unwrap_or(&user.namespace);
        let source = ObjectKey::new(
            check_name(namespace, &format!("spec.sourceRef.namespace is {namespace:?}"))?,
            check_name(&reference.name, &format!("spec.sourceRef.name is {:?}", reference.name))?,
        );
        if source.namespace != user.namespace && !self.allow_cross_namespace {
            let message =
                format!("cannot access GitRepository/{source}, cross-namespace references have been disabled");
            return Err(Problem::stall("AccessDenied", message));
        }
        Ok(source)
    }

    async fn index(&self, source: &ObjectKey, digest: &str, file: &Path) -> io::Result<Arc<Index>> {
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
