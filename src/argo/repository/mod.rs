//! Fetches an Application's source, with the credentials that Argo CD has for it.

mod credentials;
mod files;
mod location;

use kube::Client;

pub use self::credentials::{CREDENTIALS, keyring};
pub use self::location::Location;
use super::Context;
use super::application::{Application, Complaint, Source};
use super::render::Files;
use crate::source::{Git, Remote, Revision, Tree};

pub struct Fetcher {
    client: Client,
    argo_namespace: String,
    git: Git,
}

pub struct Snapshot {
    pub commit: String,
    pub files: Files,
}

impl Fetcher {
    pub fn new(context: &Context) -> Self {
        Self {
            client: context.client.clone(),
            argo_namespace: context.args.argo_namespace.clone(),
            git: Git::new(&context.work_dir.join("manifests"), context.max_artifact_size),
        }
    }

    /// Gives `None` if `source.target_revision` is still at `known_commit`.
    pub async fn fetch(
        &self,
        app: &Application,
        source: &Source,
        known_commit: Option<&str>,
    ) -> Result<Option<Snapshot>, Complaint> {
        let location = Location::parse(&source.repo_url)?;
        let keyring = keyring(&self.client, &self.argo_namespace, &app.spec.project, &location).await?;
        let remote = Remote { url: &location.url(), keyring: &keyring, namespace: &app.spec.destination.namespace };
        let tree = self.git.tree(&remote, revision(source), known_commit).await;
        let Some(Tree { commit, tar }) = tree.map_err(|problem| Complaint::comparison(problem.message))? else {
            return Ok(None);
        };
        let path = source.path.clone();
        let files = tokio::task::spawn_blocking(move || files::read(&tar, &path)).await;
        let files = files.unwrap_or_else(|error| Err(error.into()));
        let files = files.map_err(|error| Complaint::comparison(format!("can't read commit {commit}: {error}")))?;
        Ok(Some(Snapshot { commit, files }))
    }
}

pub fn revision(source: &Source) -> Revision {
    Revision { name: source.target_revision.clone(), tag_prefix: source.tag_prefix.clone() }
}
