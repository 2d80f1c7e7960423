//! Carries out a poll in a child process, and stores what it built.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use jiff::Timestamp;
use tempfile::TempDir;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::{Child, ChildStdin, Command};
use tokio::time::timeout;

use super::artifacts::{Artifacts, remove_folder};
use super::contents::Contents;
use super::credentials::Credentials;
use super::decide::Poll;
use super::fetch::{Answer, Built, Request};
use super::reasons::{ARCHIVE_OPERATION_FAILED, DIRECTORY_CREATION_FAILED, GIT_OPERATION_FAILED};
use super::signature::Verification;
use super::slots::Slots;
use crate::api::Artifact;
use crate::conditions::{Problem, status_time};
use crate::object_key::ObjectKey;

/// The running binary, even after an upgrade has replaced its file.
const THIS_PROGRAM: &str = "/proc/self/exe";
/// As in Flux, `spec.timeout` is for the server alone, so a large artifact needs no longer one.
const PACKING_TIME: Duration = Duration::from_secs(15 * 60);

pub struct Poller {
    artifacts: Artifacts,
    homes: PathBuf,
    largest_size: u64,
    slots: Slots,
}

pub struct NewArtifact {
    pub artifact: Artifact,
    pub subject: String,
    pub verified: Option<String>,
}

impl Poller {
    pub fn new(artifacts: Artifacts, work_dir: &Path, largest_size: u64) -> Self {
        let homes = work_dir.join("git");
        if let Err(error) = remove_folder(&homes) {
            tracing::warn!("can't clear {}: {error}", homes.display());
        }
        Self { artifacts, homes, largest_size, slots: Slots::default() }
    }

    /// Gives `None` if the target is still at the stored revision. Dropping this kills the child.
    pub async fn poll(
        &self,
        key: &ObjectKey,
        poll: &Poll,
        credentials: Credentials,
        verification: Option<Verification>,
    ) -> Result<Option<NewArtifact>, Problem> {
        let _slot = self.slots.take(&key.namespace, &poll.address.server()).await;
        let no_room =
            |error| Problem::retry(DIRECTORY_CREATION_FAILED, format!("can't make room for a fetch: {error}"));
        let (home, command) = self.prepare(&credentials, &poll.contents).map_err(no_room)?;
        let output = self.artifacts.unfinished().map_err(no_room)?;
        let request = Request {
            url: poll.address.to_string(),
            target: poll.target.clone(),
            contents: poll.contents.clone(),
            verification,
            largest_size: self.largest_size,
            proxy: credentials.proxy,
            login: credentials.login,
            stored_revision: poll.stored_revision.clone(),
            folder: home.path().to_owned(),
            large_file_lock: self.homes.clone(),
            output: output.to_path_buf(),
        };
        let Some(built) = ask_in_time(command, &request, poll).await? else { return Ok(None) };
        let path = self.artifacts.store(key, &file_stem(&built, &poll.contents), output);
        let path =
            path.map_err(|e| Problem::retry(ARCHIVE_OPERATION_FAILED, format!("can't store the artifact: {e}")))?;
        Ok(Some(self.describe(path, built)))
    }

    /// libgit2 takes the hosts and authorities that it trusts from its process's environment.
    fn prepare(&self, credentials: &Credentials, contents: &Contents) -> io::Result<(TempDir, Command)> {
        fs::create_dir_all(&self.homes)?;
        let home = TempDir::new_in(&self.homes)?;
        let mut command = Command::new(THIS_PROGRAM);
        command.arg0("furrow").arg("git-fetch").env("HOME", home.path()).env_remove("XDG_CONFIG_HOME");
        if let Some(known_hosts) = &credentials.known_hosts {
            fs::create_dir(home.path().join(".ssh"))?;
            fs::write(home.path().join(".ssh/known_hosts"), known_hosts)?;
        }
        if credentials.known_hosts.is_some() && !contents.submodules {
            // SSH has no use for the system's certificates, and reading them is much of a poll's cost.
            command.env("SSL_CERT_FILE", "/dev/null");
        }
        if let Some(authorities) = &credentials.authorities {
            let file = home.path().join("ca.crt");
            fs::write(&file, authorities)?;
            command.env("SSL_CERT_FILE", file);
        }
        Ok((home, command))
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

async fn ask_in_time(command: Command, request: &Request, poll: &Poll) -> Answer {
    let failed = |cause| Problem::retry(GIT_OPERATION_FAILED, format!("can't fetch '{}': {cause}", poll.address));
    let broke = |error| failed(format!("the Git process failed: {error}"));
    let fetched = timeout(poll.timeout, fetch(command, request)).await;
    let fetched = fetched.map_err(|_| failed(format!("timed out after {:?} (spec.timeout)", poll.timeout)))?;
    // The input is held open to the end: the child stops when it closes.
    let (child, _input) = fetched.map_err(broke)?;
    let too_slow = |_| Problem::retry(ARCHIVE_OPERATION_FAILED, format!("packing took more than {PACKING_TIME:?}"));
    timeout(PACKING_TIME, answer(child)).await.map_err(too_slow)?.map_err(broke)?
}

/// Ends when the child has done with the network, or has ended.
async fn fetch(mut command: Command, request: &Request) -> io::Result<(Child, ChildStdin)> {
    // In its own group, the child is spared a Ctrl-C that would otherwise be reported as a failed poll.
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).process_group(0).kill_on_drop(true);
    let mut child = command.spawn()?;
    let mut input = child.stdin.take().expect("it was piped");
    input.write_all((serde_json::to_string(request)? + "\n").as_bytes()).await?;
    let _ = child.stdout.as_mut().expect("it was piped").read_u8().await;
    Ok((child, input))
}

async fn answer(child: Child) -> io::Result<Answer> {
    let output = child.wait_with_output().await?;
    serde_json::from_slice(&output.stdout).map_err(|_| {
        io::Error::other(format!("{} {}", output.status, String::from_utf8_lossy(&output.stderr)).trim_end())
    })
}
