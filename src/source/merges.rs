//! Builds what a GitRepository's artifact would be after a merge request.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::Duration;

use jiff::Timestamp;
use kube::{Api, Client};
use tempfile::TempDir;

use super::access::{self, Access};
use super::artifacts::FileState;
use super::child::{Children, Job, no_room};
use super::decide::{self, Step, World};
use super::fetch::{Built, Errand, Merged, Proposal};
use super::github_app::{App, Tokens};
use super::includes;
use super::reasons::{SUSPENDED, UNSUPPORTED_FIELD};
use super::secret_keys::SecretKeys;
use super::shelf::Shelf;
use super::target::{BRANCHES, Target};
use crate::api::{Artifact, GitRepositorySpec};
use crate::conditions::{Problem, status_time};
use crate::object_key::ObjectKey;

const TOKEN_TIME: Duration = Duration::from_secs(60);

/// It has its own share of the fetches at once, so no poll waits for it.
pub struct Merges {
    children: Children,
    tokens: Tokens,
    /// For `spec.include`. `None` if the artifacts are Flux's.
    shelf: Option<Shelf>,
}

/// The followed branch without a request and with it. The files go when this is dropped.
pub struct Sides {
    pub before: Side,
    pub after: Side,
    _folder: TempDir,
}

pub struct Side {
    /// It is served nowhere.
    pub artifact: Artifact,
    pub file: PathBuf,
}

/// `None` if the source is held to a tag or a commit.
pub fn followed_branch(spec: &GitRepositorySpec) -> Result<Option<String>, Problem> {
    Ok(match Target::new(spec.reference.as_ref())? {
        Target::Reference { name, .. } => name.strip_prefix(BRANCHES).map(str::to_owned),
        _ => None,
    })
}

impl Merges {
    pub fn new(work_dir: &Path, largest_size: u64, shelf: Option<Shelf>) -> Self {
        Self { children: Children::new(work_dir, largest_size), tokens: Tokens::default(), shelf }
    }

    /// With the source's own credentials, filters and demand for signatures.
    pub async fn merge(
        &self,
        client: &Client,
        key: &ObjectKey,
        spec: &GitRepositorySpec,
        proposal: Proposal,
    ) -> Result<Merged<Sides>, Problem> {
        let included = match &self.shelf {
            Some(shelf) => includes::find(client, shelf, key, spec).await,
            None if spec.include.is_empty() => Ok(Vec::new()),
            None => Err(Problem::stall(
                UNSUPPORTED_FIELD,
                "with --sources flux, a source with spec.include can't be merged",
            )),
        };
        let world = World {
            included,
            spec: Ok(spec.clone()),
            status: Default::default(),
            generation: None,
            reconcile_request: None,
            file: FileState::Missing,
            now: Timestamp::now(),
        };
        let poll = match decide::decide(&world) {
            Step::Poll(poll) => poll,
            Step::Rest => return Err(Problem::retry(SUSPENDED, format!("GitRepository {key} is suspended"))),
            Step::Fail(problem) => return Err(problem),
        };
        let secrets = Api::namespaced(client.clone(), &key.namespace);
        let Access { credentials, verification, app } = access::read(&secrets, &poll, None, &self.tokens).await?;
        let _slot = self.children.slot(&key.namespace, &poll.address).await;
        let folder = self.children.scratch().map_err(no_room)?;
        let outputs = ["before.tar.gz", "after.tar.gz"].map(|name| folder.path().join(name));
        outputs.iter().try_for_each(|output| File::create_new(output).map(drop)).map_err(no_room)?;
        let job = Job {
            address: &poll.address,
            credentials,
            errand: Errand::Merge { proposal, outputs: outputs.clone() },
            contents: poll.contents.clone(),
            verification,
            stored_revision: None,
            timeout: poll.timeout,
        };
        let merged = self.children.run::<Merged<[Built; 2]>>(job).await;
        self.tokens.review(app, &merged);
        Ok(match (merged?, outputs) {
            (Merged::Clean([before, after]), [first, second]) => {
                Merged::Clean(Sides { before: side(before, first), after: side(after, second), _folder: folder })
            }
            (Merged::Conflict(paths), _) => Merged::Conflict(paths),
        })
    }

    /// An installation's token for the GitHub App in `secret`, asked for through the caller's client.
    pub async fn app_token(&self, secret: &SecretKeys, client: reqwest::Client) -> Result<String, Problem> {
        let app = App::new(secret)?;
        self.tokens.get_through(&app, || Ok(client), TOKEN_TIME).await
    }
}

fn side(built: Built, file: PathBuf) -> Side {
    let artifact = Artifact {
        url: String::new(),
        path: String::new(),
        revision: built.revision,
        digest: built.digest,
        size: built.size.try_into().ok(),
        last_update_time: status_time(Timestamp::now()),
        metadata: Default::default(),
    };
    Side { artifact, file }
}
