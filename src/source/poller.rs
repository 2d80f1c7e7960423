//! Carries out a poll in a child process, and stores what it built.

use std::path::Path;

use jiff::Timestamp;

use super::artifacts::Artifacts;
use super::child::{Children, Job, no_room};
use super::contents::Contents;
use super::credentials::Credentials;
use super::decide::Poll;
use super::fetch::{Built, Errand};
use super::reasons::ARCHIVE_OPERATION_FAILED;
use super::signature::Verification;
use crate::api::Artifact;
use crate::conditions::{Problem, status_time};
use crate::object_key::ObjectKey;

pub struct Poller {
    artifacts: Artifacts,
    children: Children,
}

pub struct NewArtifact {
    pub artifact: Artifact,
    pub subject: String,
    pub verified: Option<String>,
}

impl Poller {
    pub fn new(artifacts: Artifacts, work_dir: &Path, largest_size: u64) -> Self {
        Self { artifacts, children: Children::new(work_dir, largest_size) }
    }

    /// Gives `None` if the target is still at the stored revision. Dropping this kills the child.
    pub async fn poll(
        &self,
        key: &ObjectKey,
        poll: &Poll,
        credentials: Credentials,
        verification: Option<Verification>,
    ) -> Result<Option<NewArtifact>, Problem> {
        let _slot = self.children.slot(&key.namespace, &poll.address).await;
        let output = self.artifacts.unfinished().map_err(no_room)?;
        let job = Job {
            address: &poll.address,
            credentials,
            errand: Errand::Artifact { target: poll.target.clone(), output: output.to_path_buf() },
            contents: poll.contents.clone(),
            verification,
            stored_revision: poll.stored_revision.clone(),
            timeout: poll.timeout,
        };
        let Some(built) = self.children.run::<Option<Built>>(job).await? else { return Ok(None) };
        let path = self.artifacts.store(key, &file_stem(&built, &poll.contents), output);
        let path =
            path.map_err(|e| Problem::retry(ARCHIVE_OPERATION_FAILED, format!("can't store the artifact: {e}")))?;
        Ok(Some(self.describe(path, built)))
    }

    fn describe(&self, path: String, built: Built) -> NewArtifact {
        let artifact = Artifact {
            url: self.artifacts.url(&path),
            path,
            revision: built.revision,
            digest: built.digest,
            size: built.size.try_into().ok(),
            last_update_time: status_time(Timestamp::now()),
            metadata: Default::default(),
        };
        NewArtifact { artifact, subject: built.subject, verified: built.verified }
    }
}

/// One commit can give different artifacts, and none may replace a file that is being read.
fn file_stem(built: &Built, contents: &Contents) -> String {
    match *contents == Contents::default() {
        true => built.commit.clone(),
        false => format!("{}-{:.12}", built.commit, built.digest.trim_start_matches("sha256:")),
    }
}
