//! `furrow git-fetch`: the child process that makes one poll. It reads a [`Request`] as one line
//! of JSON, prints an empty line when it has done with the network, and then the result of its [`Errand`].

mod checkout;
mod merge;
mod revision;
mod session;
mod submodules;

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::{process, thread};

use git2::Oid;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use serde::{Deserialize, Serialize};

use self::checkout::Checkout;
pub use self::merge::{Merged, Proposal};
pub use self::revision::Revision;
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
    pub errand: Errand,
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
}

/// `output` is an empty file. The answer is `None` if the stored revision still stands.
#[derive(Serialize, Deserialize)]
pub enum Errand {
    /// Answers with a [`Built`].
    Artifact { target: Target, output: PathBuf },
    /// Writes the whole tree as a plain tar file, and answers with the commit's id.
    Tree { revision: Revision, output: PathBuf },
    /// Answers with the `spec.ref` that means the same.
    Reference(Revision),
    /// Packs a branch without a merge request and with it, and answers with a [`Merged`] of the two.
    Merge { proposal: Proposal, outputs: [PathBuf; 2] },
}

#[derive(Clone, Serialize, Deserialize)]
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
    let request: Request =
        serde_json::from_str(&line).map_err(|_| anyhow::anyhow!("only the controller runs this command"))?;
    limit_memory()?;
    thread::spawn(exit_with_parent);
    let session = Address::parse(&request.url).and_then(|it| Session::new(&request, it, request.largest_size));
    let stored = request.stored_revision.as_deref();
    match &request.errand {
        Errand::Artifact { target, output } => answer(session.and_then(|it| fetch(&request, &it, target)), |fetched| {
            fetched.map(|it| write(&it, &request, output).map_err(|error| cannot_pack(&it.checkout, error))).transpose()
        }),
        Errand::Tree { revision, output } => answer(session.and_then(|it| revision.checkout(&it, stored)), |found| {
            found.map(|it| write_tree(&it, &request, output).map_err(|error| cannot_pack(&it, error))).transpose()
        }),
        Errand::Reference(revision) => answer(session.and_then(|it| revision.reference(&it)), Ok),
        Errand::Merge { proposal, outputs } => answer(session.and_then(|it| proposal.fetch(&request, &it)), |merged| {
            proposal.pack(merged, &request, outputs)
        }),
    }
}

fn answer<F, T: Serialize>(
    fetched: Result<F, Problem>,
    finish: impl FnOnce(F) -> Result<T, Problem>,
) -> anyhow::Result<()> {
    writeln!(io::stdout())?;
    Ok(serde_json::to_writer(io::stdout(), &fetched.and_then(finish))?)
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

fn fetch(request: &Request, session: &Session, target: &Target) -> Result<Option<Fetched>, Problem> {
    let Some(checkout) = checkout::checkout(session, target, request.stored_revision.as_deref())? else {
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
        true => submodules::fetch(request, session, repository, *commit)?,
        false => HashMap::new(),
    };
    Ok(Some(Fetched { checkout, verified, submodules }))
}

fn cannot_pack(checkout: &Checkout, error: pack::Error) -> Problem {
    let reason = match error {
        pack::Error::NoSuchFolder(_) => GIT_OPERATION_FAILED,
        pack::Error::Include(..) => COPY_FAILURE,
        _ => ARCHIVE_OPERATION_FAILED,
    };
    Problem::retry(reason, format!("can't pack revision '{}': {error}", checkout.revision))
}

fn recipe<'a>(request: &'a Request, submodules: &'a HashMap<PathBuf, Oid>) -> pack::Recipe<'a> {
    pack::Recipe {
        contents: &request.contents,
        submodules,
        largest_size: request.largest_size,
        large_file_lock: &request.large_file_lock,
    }
}

fn write_tree(checkout: &Checkout, request: &Request, output: &Path) -> Result<String, pack::Error> {
    let tree = checkout.repository.find_commit(checkout.commit)?.tree()?;
    let file = BufWriter::new(File::options().write(true).open(output)?);
    pack::write_whole(&checkout.repository, &tree, &recipe(request, &HashMap::new()), file)?;
    Ok(checkout.commit.to_string())
}

fn write(fetched: &Fetched, request: &Request, output: &Path) -> Result<Built, pack::Error> {
    let Fetched { checkout, verified, submodules } = fetched;
    let commit = checkout.repository.find_commit(checkout.commit)?;
    let file = File::options().write(true).open(output)?;
    pack::write(&checkout.repository, &commit.tree()?, &recipe(request, submodules), BufWriter::new(&file))?;
    Ok(Built {
        commit: checkout.commit.to_string(),
        revision: checkout.revision.clone(),
        subject: String::from_utf8_lossy(commit.summary_bytes().unwrap_or_default()).into_owned(),
        verified: verified.clone(),
        digest: artifacts::digest(output)?,
        size: file.metadata()?.len(),
    })
}
