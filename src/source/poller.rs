//! Carries out a poll in a child process, unless another object has just made the same one, and stores what it built.

use std::path::Path;
use std::time::Instant;

use jiff::Timestamp;
use tempfile::TempPath;

use super::artifacts::Artifacts;
use super::child::{Children, Job, no_room};
use super::contents::Contents;
use super::credentials::Credentials;
use super::decide::Poll;
use super::fetch::{Built, Errand};
use super::reasons::ARCHIVE_OPERATION_FAILED;
use super::sharing::{Findings, Groups};
use super::signature::Verification;
use crate::api::Artifact;
use crate::conditions::{Problem, status_time};
use crate::object_key::ObjectKey;

pub struct Poller {
    artifacts: Artifacts,
    children: Children,
    groups: Groups,
}

pub struct NewArtifact {
    pub artifact: Artifact,
    pub subject: String,
    pub verified: Option<String>,
}

impl Poller {
    pub fn new(artifacts: Artifacts, work_dir: &Path, largest_size: u64) -> Self {
        Self { artifacts, children: Children::new(work_dir, largest_size), groups: Groups::default() }
    }

    /// Gives `None` if the target is still at the stored revision. Dropping this kills the child.
    pub async fn poll(
        &self,
        key: &ObjectKey,
        poll: &Poll,
        credentials: Credentials,
        verification: Option<Verification>,
    ) -> Result<Option<NewArtifact>, Problem> {
        let (due_at, group) = (Instant::now(), self.groups.join(key, poll, &credentials, verification.as_ref()));
        // Before the turn, or a namespace that has no slot left would hold up the group.
        let _slot = self.children.slot(&key.namespace, &poll.address).await;
        let mut findings = group.lock().await;
        // An older answer could lack the commit that this poll was asked for.
        let answer = findings.answer.clone().filter(|(asked_at, _)| *asked_at >= due_at);
        let current = answer.map(|(_, revision)| revision).transpose()?;
        if current.is_some() && current == poll.stored_revision {
            return Ok(None);
        }
        let shared = self.borrow(&findings, poll).await;
        let found = match shared {
            Some((built, file)) if current.as_ref() == Some(&built.revision) => Some((built, file)),
            shared => {
                let held = shared.as_ref().map(|(built, _)| built.revision.clone()).or(poll.stored_revision.clone());
                let (output, asked_at) = (self.artifacts.unfinished().map_err(no_room)?, Instant::now());
                let job = Job {
                    address: &poll.address,
                    credentials,
                    errand: Errand::Artifact { target: poll.target.clone(), output: output.to_path_buf() },
                    contents: poll.contents.clone(),
                    verification,
                    stored_revision: held.clone(),
                    timeout: poll.timeout,
                };
                let built = self.children.run::<Option<Built>>(job).await;
                let revision = built.clone().map(|built| built.map(|built| built.revision).or(held));
                findings.answer = revision.transpose().map(|revision| (asked_at, revision));
                built?.map(|built| (built, output)).or(shared)
            }
        };
        let Some((built, file)) = found else { return Ok(None) };
        let path = self.artifacts.store(key, &file_stem(&built, &poll.contents), file);
        let path =
            path.map_err(|e| Problem::retry(ARCHIVE_OPERATION_FAILED, format!("can't store the artifact: {e}")))?;
        let new = self.describe(path, built.clone());
        findings.newest = Some((built, self.artifacts.path(&new.artifact)));
        Ok(Some(new))
    }

    pub fn forget(&self, key: &ObjectKey) {
        self.groups.leave(key);
    }

    /// The group's newest artifact, if it is whole and this object doesn't have it.
    async fn borrow(&self, findings: &Findings, poll: &Poll) -> Option<(Built, TempPath)> {
        let newest = findings.newest.clone();
        let (built, file) = newest.filter(|(built, _)| Some(&built.revision) != poll.stored_revision.as_ref())?;
        let artifacts = self.artifacts.clone();
        let link = move || artifacts.linked(&file, &built.digest).map(|file| (built, file));
        tokio::task::spawn_blocking(link).await.ok()?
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
