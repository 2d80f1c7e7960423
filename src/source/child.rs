//! Has a child process do one errand on a Git server.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use serde::de::DeserializeOwned;
use tempfile::TempDir;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::{Child, ChildStdin, Command};
use tokio::time::timeout;

use super::address::Address;
use super::artifacts::remove_folder;
use super::contents::Contents;
use super::credentials::Credentials;
use super::fetch::{Errand, Request};
use super::reasons::{ARCHIVE_OPERATION_FAILED, DIRECTORY_CREATION_FAILED, GIT_OPERATION_FAILED};
use super::signature::Verification;
use super::slots::{Slot, Slots};
use crate::conditions::Problem;

/// The running binary, even after an upgrade has replaced its file.
const THIS_PROGRAM: &str = "/proc/self/exe";
/// As in Flux, `spec.timeout` is for the server alone, so a large artifact needs no longer one.
const PACKING_TIME: Duration = Duration::from_secs(15 * 60);

pub struct Children {
    homes: PathBuf,
    largest_size: u64,
    slots: Slots,
}

/// The fields are those of a [`Request`].
pub struct Job<'a> {
    pub address: &'a Address,
    pub credentials: Credentials,
    pub errand: Errand,
    pub contents: Contents,
    pub verification: Option<Verification>,
    pub stored_revision: Option<String>,
    pub timeout: Duration,
}

pub fn no_room(error: io::Error) -> Problem {
    Problem::retry(DIRECTORY_CREATION_FAILED, format!("can't make room for a fetch: {error}"))
}

impl Children {
    pub fn new(work_dir: &Path, largest_size: u64) -> Self {
        let homes = work_dir.join("git");
        if let Err(error) = remove_folder(&homes) {
            tracing::warn!("can't clear {}: {error}", homes.display());
        }
        Self { homes, largest_size, slots: Slots::default() }
    }

    /// To be held while a job runs.
    pub async fn slot(&self, namespace: &str, address: &Address) -> Slot {
        self.slots.take(namespace, &address.server()).await
    }

    pub fn scratch(&self) -> io::Result<TempDir> {
        fs::create_dir_all(&self.homes)?;
        TempDir::new_in(&self.homes)
    }

    /// `T` is the errand's answer. Dropping this kills the child.
    pub async fn run<T: DeserializeOwned>(&self, job: Job<'_>) -> Result<T, Problem> {
        let (home, command) = self.prepare(&job.credentials, &job.contents).map_err(no_room)?;
        let request = Request {
            url: job.address.to_string(),
            errand: job.errand,
            contents: job.contents,
            verification: job.verification,
            largest_size: self.largest_size,
            proxy: job.credentials.proxy,
            login: job.credentials.login,
            stored_revision: job.stored_revision,
            folder: home.path().to_owned(),
            large_file_lock: self.homes.clone(),
        };
        ask_in_time(command, &request, job.timeout).await
    }

    /// libgit2 takes the hosts and authorities that it trusts from its process's environment.
    fn prepare(&self, credentials: &Credentials, contents: &Contents) -> io::Result<(TempDir, Command)> {
        let home = self.scratch()?;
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
}

async fn ask_in_time<T: DeserializeOwned>(command: Command, request: &Request, limit: Duration) -> Result<T, Problem> {
    let failed = |cause| Problem::retry(GIT_OPERATION_FAILED, format!("can't fetch '{}': {cause}", request.url));
    let broke = |error| failed(format!("the Git process failed: {error}"));
    let fetched = timeout(limit, fetch(command, request)).await;
    let fetched = fetched.map_err(|_| failed(format!("timed out after {limit:?} (spec.timeout)")))?;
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

async fn answer<T: DeserializeOwned>(child: Child) -> io::Result<Result<T, Problem>> {
    let output = child.wait_with_output().await?;
    serde_json::from_slice(&output.stdout).map_err(|_| {
        io::Error::other(format!("{} {}", output.status, String::from_utf8_lossy(&output.stderr)).trim_end())
    })
}
