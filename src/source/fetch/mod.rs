//! `furrow git-fetch`: the child process that makes one poll. It reads a [`Request`] as one line
//! of JSON, prints an empty line when it has done with the network, and then an [`Answer`].

mod checkout;
mod session;
mod submodules;

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::PathBuf;
use std::{process, thread};

use git2::Oid;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use serde::{Deserialize, Serialize};

use self::checkout::Checkout;
use self::session::Session;
use super::address::Address;
use super::contents::Contents;
use super::credentials::Login;
use super::proxy::Proxy;
use super::reasons::{ARCHIVE_OPERATION_FAILED, COPY_FAILURE, GIT_OPERATION_FAILED};
use super::signature::Verification;
use super::target::Target;
use super::{artifacts, pack};
use crate::conditions::Problem;

/// libgit2 reads each object whole. This bounds one poll: several together can still exceed the pod's limit.
const MOST_MEMORY: u64 = 512 << 20;

#[derive(Serialize, Deserialize)]
pub struct Request {
    /// Without credentials.
    pub url: String,
    pub target: Target,
    pub contents: Contents,
    pub verification: Option<Verification>,
    /// The most bytes that the downloads together, or the artifact's files, may have.
    pub largest_size: u64,
    pub login: Login,
    pub proxy: Option<Proxy>,
    /// Nothing is fetched if the target is still at this revision.
    pub stored_revision: Option<String>,
    /// An empty folder to work in.
    pub folder: PathBuf,
    /// The same for all polls, which take turns to pack large files.
    pub large_file_lock: PathBuf,
    /// An empty file to write the artifact to.
    pub output: PathBuf,
}

/// `None` if the target is still at the stored revision.
pub type Answer = Result<Option<Built>, Problem>;

#[derive(Serialize, Deserialize)]
pub struct Built {
    pub commit: String,
    pub revision: String,
    pub subject: String,
    pub verified: Option<String>,
    pub digest: String,
    pub size: u64,
}

struct Fetched {
    checkout: Checkout,
    verified: Option<String>,
    /// The tree of each submodule, by its path.
    submodules: HashMap<PathBuf, Oid>,
}

pub fn main() -> anyhow::Result<()> {
    let mut line = String::new();
    io::stdin().read_line(&mut line)?;
    // serde's message could quote a password.
    let request = serde_json::from_str(&line).map_err(|_| anyhow::anyhow!("only the controller runs this command"))?;
    limit_memory()?;
    thread::spawn(exit_with_parent);
    let fetched = fetch(&request);
    writeln!(io::stdout())?;
    let answer: Answer = fetched.and_then(|fetched| fetched.map(|fetched| build(fetched, &request)).transpose());
    Ok(serde_json::to_writer(io::stdout(), &answer)?)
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

fn fetch(request: &Request) -> Result<Option<Fetched>, Problem> {
    let session = Session::new(request, Address::parse(&request.url)?, request.largest_size)?;
    let Some(checkout) = checkout::checkout(&session, &request.target, request.stored_revision.as_deref())? else {
        return Ok(None);
    };
    let Checkout { repository, tag, tip, commit, revision } = &checkout;
    // Before the submodules: an unsigned commit doesn't get to name servers.
    let verified = request
        .verification
        .as_ref()
        .map(|it| it.check(repository, tag.as_deref(), *tip, *commit, revision))
        .transpose()?;
    let submodules = match request.contents.submodules {
        true => submodules::fetch(request, &session, repository, *commit)?,
        false => HashMap::new(),
    };
    Ok(Some(Fetched { checkout, verified, submodules }))
}

fn build(fetched: Fetched, request: &Request) -> Result<Built, Problem> {
    write(&fetched, request).map_err(|error| {
        let reason = match error {
            pack::Error::NoSuchFolder(_) => GIT_OPERATION_FAILED,
            pack::Error::Include(..) => COPY_FAILURE,
            _ => ARCHIVE_OPERATION_FAILED,
        };
        Problem::retry(reason, format!("can't pack revision '{}': {error}", fetched.checkout.revision))
    })
}

fn write(Fetched { checkout, verified, submodules }: &Fetched, request: &Request) -> Result<Built, pack::Error> {
    let commit = checkout.repository.find_commit(checkout.commit)?;
    let file = File::options().write(true).open(&request.output)?;
    let recipe = pack::Recipe {
        contents: &request.contents,
        submodules,
        largest_size: request.largest_size,
        large_file_lock: &request.large_file_lock,
    };
    pack::write(&checkout.repository, &commit.tree()?, &recipe, BufWriter::new(&file))?;
    Ok(Built {
        commit: checkout.commit.to_string(),
        revision: checkout.revision.clone(),
        subject: String::from_utf8_lossy(commit.summary_bytes().unwrap_or_default()).into_owned(),
        verified: verified.clone(),
        digest: artifacts::digest(&request.output)?,
        size: file.metadata()?.len(),
    })
}
