//! `furrow git-fetch`: the child process that makes one poll. It reads a [`Request`] as one line
//! of JSON, and prints an [`Answer`].

mod session;

use std::fs::File;
use std::io::{self, BufWriter};
use std::path::PathBuf;
use std::{process, thread};

use git2::{Oid, Repository};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use serde::{Deserialize, Serialize};

use self::session::{Depth, Failure};
use super::credentials::Login;
use super::reasons::{ARCHIVE_OPERATION_FAILED, DIRECTORY_CREATION_FAILED};
use super::{artifacts, pack};
use crate::conditions::Problem;

/// libgit2 reads each object whole. With a limit, a huge one fails its poll, and not the controller's pod.
const MOST_MEMORY: u64 = 512 << 20;

#[derive(Serialize, Deserialize)]
pub struct Request {
    /// Without credentials.
    pub url: String,
    pub branch: String,
    pub login: Login,
    /// Nothing is fetched if the branch is still at this revision.
    pub stored_revision: Option<String>,
    /// An empty folder to work in.
    pub folder: PathBuf,
    /// An empty file to write the artifact to.
    pub output: PathBuf,
}

/// `None` if the branch is still at the stored revision.
pub type Answer = Result<Option<Built>, Problem>;

#[derive(Serialize, Deserialize)]
pub struct Built {
    pub commit: String,
    pub revision: String,
    pub subject: String,
    pub digest: String,
    pub size: u64,
}

impl Request {
    fn revision(&self, commit: Oid) -> String {
        format!("{}@sha1:{commit}", self.branch)
    }
}

pub fn main() -> anyhow::Result<()> {
    let mut line = String::new();
    io::stdin().read_line(&mut line)?;
    // serde's message could quote a password.
    let request = serde_json::from_str(&line).map_err(|_| anyhow::anyhow!("only the controller runs this command"))?;
    limit_memory()?;
    thread::spawn(exit_with_parent);
    Ok(serde_json::to_writer(io::stdout(), &poll(&request))?)
}

fn limit_memory() -> io::Result<()> {
    let inherited = getrlimit(Resource::Data);
    let current = Some(inherited.current.unwrap_or(u64::MAX).min(MOST_MEMORY));
    Ok(setrlimit(Resource::Data, Rlimit { current, ..inherited })?)
}

/// The controller keeps the deadline, so a child must not outlive one that was killed.
fn exit_with_parent() {
    let _ = io::copy(&mut io::stdin(), &mut io::sink());
    process::exit(1);
}

fn poll(request: &Request) -> Answer {
    let mut repository = empty_repository(request, "shallow.git")?;
    let mut fetched = session::fetch(&repository, request, Depth::Tip);
    if let Err(Failure::Download(_)) = fetched {
        // Some servers can't give a commit without its history.
        repository = empty_repository(request, "full.git")?;
        fetched = session::fetch(&repository, request, Depth::Full);
    }
    let Some(commit) = fetched.map_err(Failure::into_problem)? else { return Ok(None) };
    build(&repository, commit, request).map(Some).map_err(|error| {
        Problem::retry(ARCHIVE_OPERATION_FAILED, format!("can't pack revision '{}': {error}", request.revision(commit)))
    })
}

/// Each fetch starts from nothing, so a force push or a killed fetch leaves nothing to mend.
fn empty_repository(request: &Request, name: &str) -> Result<Repository, Problem> {
    Repository::init_bare(request.folder.join(name)).map_err(|error| {
        Problem::retry(DIRECTORY_CREATION_FAILED, format!("can't make room for a fetch: {}", error.message()))
    })
}

fn build(repository: &Repository, id: Oid, request: &Request) -> Result<Built, pack::Error> {
    let commit = repository.find_commit(id)?;
    let file = File::options().write(true).open(&request.output)?;
    pack::write(repository, &commit.tree()?, BufWriter::new(&file))?;
    Ok(Built {
        commit: id.to_string(),
        revision: request.revision(id),
        subject: String::from_utf8_lossy(commit.summary_bytes().unwrap_or_default()).into_owned(),
        digest: artifacts::digest(&request.output)?,
        size: file.metadata()?.len(),
    })
}
