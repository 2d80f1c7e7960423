//! One connection to a Git server: log in, list the refs, and download the branch if it has moved.

use std::cell::{Cell, RefCell};
use std::panic::{AssertUnwindSafe, catch_unwind};

use base64::prelude::{BASE64_STANDARD_NO_PAD, Engine};
use git2::{
    AutotagOption, CertificateCheckStatus, Cred, CredentialType, Direction, ErrorClass, ErrorCode, FetchOptions, Oid,
    RemoteCallbacks, RemoteHead, Repository,
};

use super::Request;
use crate::conditions::Problem;
use crate::source::address::Address;
use crate::source::credentials::Login;
use crate::source::pack::LARGEST_SIZE;
use crate::source::reasons::{EMPTY_GIT_REPOSITORY, GIT_OPERATION_FAILED};

/// Masking a shorter password would give it away, where it is also a word of a message.
const SHORTEST_MASKED: usize = 8;

#[derive(Clone, Copy)]
pub enum Depth {
    Full = 0,
    Tip = 1,
}

pub enum Failure {
    /// The server listed the branch, but didn't deliver it.
    Download(Problem),
    Other(Problem),
}

impl Failure {
    pub fn into_problem(self) -> Problem {
        let (Self::Download(problem) | Self::Other(problem)) = self;
        problem
    }
}

struct Session<'a> {
    request: &'a Request,
    logged_in: Cell<bool>,
    too_large: Cell<bool>,
    /// The fingerprint of the key that an SSH server showed.
    host_key: RefCell<Option<String>>,
}

/// Downloads the branch's tip and gives its id, or `None` if that is the stored revision.
pub fn fetch(repository: &Repository, request: &Request, depth: Depth) -> Result<Option<Oid>, Failure> {
    let session =
        Session { request, logged_in: Cell::default(), too_large: Cell::default(), host_key: RefCell::default() };
    let failed = |error| Failure::Other(session.explain(&error));
    let mut remote = repository.remote_anonymous(&request.url).map_err(failed)?;
    let mut connection = remote.connect_auth(Direction::Fetch, Some(session.callbacks()), None).map_err(failed)?;
    let reference = format!("refs/heads/{}", request.branch);
    let tip = session.find(connection.list().map_err(failed)?, &reference).map_err(Failure::Other)?;
    if request.stored_revision == Some(request.revision(tip)) {
        return Ok(None);
    }
    let mut options = FetchOptions::new();
    options.remote_callbacks(session.callbacks()).depth(depth as i32).download_tags(AutotagOption::None);
    let downloaded = connection.remote().download(&[&reference], Some(&mut options));
    // From here on libgit2 holds the callbacks in `options`, so the connection must end first.
    drop(connection);
    match downloaded {
        Ok(()) => Ok(Some(tip)),
        Err(_) if session.too_large.get() => {
            Err(Failure::Other(session.problem(&format!("the download is larger than {} MiB", LARGEST_SIZE >> 20))))
        }
        Err(error) => Err(Failure::Download(session.explain(&error))),
    }
}

impl Session<'_> {
    fn find(&self, heads: &[RemoteHead], reference: &str) -> Result<Oid, Problem> {
        if heads.is_empty() {
            return Err(Problem { reason: EMPTY_GIT_REPOSITORY.into(), ..self.problem("the repository is empty") });
        }
        let found = heads.iter().find(|head| name(head) == Some(reference));
        found.map(RemoteHead::oid).ok_or_else(|| self.problem(&format!("couldn't find remote ref {reference}")))
    }

    fn callbacks(&self) -> RemoteCallbacks<'_> {
        let mut callbacks = RemoteCallbacks::new();
        callbacks.credentials(|url, _, allowed| self.credentials(url, allowed));
        callbacks.certificate_check(|certificate, _| {
            let hash = certificate.as_hostkey().and_then(|key| key.hash_sha256());
            self.host_key.replace(hash.map(|hash| format!("SHA256:{}", BASE64_STANDARD_NO_PAD.encode(hash))));
            // libgit2's own verdict stands.
            Ok(CertificateCheckStatus::CertificatePassthrough)
        });
        callbacks.transfer_progress(|progress| {
            self.too_large.set(progress.received_bytes() > LARGEST_SIZE);
            !self.too_large.get()
        });
        callbacks
    }

    /// libgit2 asks again for as long as it is given something that the server refuses.
    fn credentials(&self, url: &str, allowed: CredentialType) -> Result<Cred, git2::Error> {
        let refuse = |why: &str| Err(git2::Error::new(ErrorCode::Auth, ErrorClass::Callback, why));
        match &self.request.login {
            Login::Key { user, .. } if allowed.contains(CredentialType::USERNAME) => Cred::username(user),
            Login::Key { .. } if self.logged_in.replace(true) => refuse(
                "authentication failed: permission denied (publickey): the server refused the Secret's `identity`",
            ),
            Login::Key { user, identity, passphrase } => {
                Cred::ssh_key_from_memory(user, None, identity, passphrase.as_deref())
            }
            Login::Anonymous => refuse("authentication required: give spec.secretRef a `username` and `password`"),
            Login::Basic { .. } if !self.is_own_server(url) => {
                refuse("authentication required by another server after a redirect: credentials are for spec.url alone")
            }
            Login::Basic { password, .. } if self.logged_in.replace(true) => refuse(match password.ends_with('\n') {
                true => "authentication failed: the server refused the password, which ends with a line break",
                false => "authentication failed: the server refused the username or password",
            }),
            Login::Basic { user, password } => Cred::userpass_plaintext(user, password),
        }
    }

    fn is_own_server(&self, url: &str) -> bool {
        let addresses = (Address::parse(&self.request.url), Address::parse(url));
        matches!(addresses, (Ok(own), Ok(asking)) if own.shares_credentials_with(&asking))
    }

    /// libgit2's words, and what they mean where they mislead.
    fn explain(&self, error: &git2::Error) -> Problem {
        let words = match &self.request.login {
            // A server's reply can end up in the message.
            Login::Basic { password, .. }
                if error.class() != ErrorClass::Callback && password.len() >= SHORTEST_MASKED =>
            {
                error.message().replace(password, "***")
            }
            _ => error.message().to_owned(),
        };
        let words = words.trim().trim_end_matches(':');
        match self.hint(error) {
            Some(hint) => self.problem(&format!("{words}: {hint}")),
            None => self.problem(words),
        }
    }

    fn hint(&self, error: &git2::Error) -> Option<String> {
        let says = |words| error.message().contains(words);
        if let (ErrorCode::Certificate, Some(key)) = (error.code(), self.host_key.borrow().as_ref()) {
            return Some(format!("the Secret's `known_hosts` doesn't trust the key {key} for this server"));
        }
        let hint = match &self.request.login {
            _ if error.code() == ErrorCode::Certificate => {
                "a private authority's certificate goes in the Secret's `ca.crt`"
            }
            _ if says("object format") => "only SHA-1 repositories are supported",
            _ if says("exchange encryption keys") => {
                "the server may have no key of a type that `known_hosts` lists for it"
            }
            Login::Key { passphrase: None, .. } if says("failed to authenticate") => {
                "if the Secret's `identity` is encrypted, its passphrase goes in `password`"
            }
            Login::Key { .. } if says("failed to authenticate") => {
                "check the Secret's `identity` and its passphrase, `password`"
            }
            _ => return None,
        };
        Some(hint.to_owned())
    }

    fn problem(&self, cause: &str) -> Problem {
        Problem::retry(GIT_OPERATION_FAILED, format!("can't fetch '{}': {cause}", self.request.url))
    }
}

/// git2 panics on a name that isn't UTF-8, and one such ref must not hide the others.
fn name<'a>(head: &'a RemoteHead) -> Option<&'a str> {
    catch_unwind(AssertUnwindSafe(|| head.name())).ok()
}
