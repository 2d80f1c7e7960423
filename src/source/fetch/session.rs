//! Talks to one Git server: logs in, lists the refs, and downloads what is wanted of them.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};

use base64::prelude::{BASE64_STANDARD_NO_PAD, Engine};
use git2::{
    AutotagOption, CertificateCheckStatus, Cred, CredentialType, ErrorClass, ErrorCode, FetchOptions, Oid,
    ProxyOptions, RemoteCallbacks, RemoteHead, RemoteRedirect, Repository,
};
use tempfile::TempDir;

use super::Request;
use crate::conditions::Problem;
use crate::size;
use crate::source::address::Address;
use crate::source::credentials::Login;
use crate::source::reasons::{DIRECTORY_CREATION_FAILED, EMPTY_GIT_REPOSITORY, GIT_OPERATION_FAILED};

/// Masking a shorter password would give it away, where it is also a word of a message.
const SHORTEST_MASKED: usize = 8;
/// Downloading it only connects. libgit2's own `connect` can't send a bearer token.
const NO_REFERENCE: &str = "refs/furrow/no-such-reference";

/// What each of a server's references points at.
pub type Listed = BTreeMap<String, Oid>;

/// Refspecs.
pub enum Wanted {
    Tips(Vec<String>),
    History(Vec<String>),
}

enum Failure {
    /// The server listed its references, but didn't deliver a commit without its history.
    Shallow(Problem),
    Other(Problem),
}

pub struct Session<'a> {
    request: &'a Request,
    pub address: Address,
    /// A submodule on another server gets none of the credentials.
    is_foreign: bool,
    login: &'a Login,
    logged_in: Cell<bool>,
    allowance: u64,
    received: Cell<u64>,
    /// The fingerprint of the key that an SSH server showed.
    host_key: RefCell<Option<String>>,
    /// The reference that the server's `HEAD` stands for, if it has said.
    pub head: RefCell<Option<String>>,
}

impl<'a> Session<'a> {
    /// `allowance` is the most bytes to download.
    pub fn new(request: &'a Request, address: Address, allowance: u64) -> Result<Self, Problem> {
        let is_foreign = !Address::parse(&request.url)?.shares_credentials_with(&address);
        let login = if is_foreign { &Login::Anonymous } else { &request.login };
        let (logged_in, received, host_key, head) = Default::default();
        Ok(Self { request, address, is_foreign, login, logged_in, allowance, received, host_key, head })
    }

    /// Downloads what `choose` wants, if anything. If the server can't give the tips alone, `choose`
    /// is asked once more, with `true`, and all history is fetched.
    pub fn fetch(
        &self,
        mut choose: impl FnMut(&Listed, bool) -> Result<Option<Wanted>, String>,
    ) -> Result<Option<Repository>, Problem> {
        let fetched = match self.attempt(&mut choose, false) {
            Err(Failure::Shallow(_)) => self.attempt(&mut choose, true),
            other => other,
        };
        fetched.map_err(|(Failure::Shallow(problem) | Failure::Other(problem))| problem)
    }

    pub fn bytes_left(&self) -> u64 {
        self.allowance.saturating_sub(self.received.get())
    }

    fn attempt(
        &self,
        choose: &mut impl FnMut(&Listed, bool) -> Result<Option<Wanted>, String>,
        is_retry: bool,
    ) -> Result<Option<Repository>, Failure> {
        self.logged_in.set(false);
        let failed = |error| Failure::Other(self.explain(&error));
        let repository = self.empty_repository().map_err(Failure::Other)?;
        // libgit2 holds on to the callbacks in `options`, so it must outlive `remote`.
        let mut options = self.options();
        let mut remote = repository.remote_anonymous(&self.address.for_libgit2()).map_err(failed)?;
        remote.download(&[NO_REFERENCE], Some(&mut options)).map_err(failed)?;
        let heads = remote.list().map_err(failed)?;
        if heads.is_empty() {
            let empty = Problem { reason: EMPTY_GIT_REPOSITORY.into(), ..self.problem("the repository is empty") };
            return Err(Failure::Other(empty));
        }
        self.head.replace(heads.iter().find(|head| name(head) == Some("HEAD")).and_then(symbolic_target));
        let listed = heads.iter().filter_map(|head| Some((name(head)?.to_owned(), head.oid()))).collect();
        let (refspecs, shallow) = match choose(&listed, is_retry).map_err(|why| Failure::Other(self.problem(&why)))? {
            None => return Ok(None),
            Some(Wanted::Tips(refspecs)) => (refspecs, !is_retry),
            Some(Wanted::History(refspecs)) => (refspecs, false),
        };
        // libgit2 takes a pattern only with a destination, though a download writes no reference.
        let refspecs: Vec<_> =
            refspecs.into_iter().map(|it| if it.ends_with('*') { format!("{it}:{it}") } else { it }).collect();
        let downloaded = remote.download(&refspecs, Some(options.depth(shallow.into())));
        drop(remote);
        match downloaded {
            Ok(()) => Ok(Some(repository)),
            Err(_) if self.received.get() > self.allowance => {
                let limit = size::show(self.request.largest_size);
                Err(Failure::Other(self.problem(&format!("the download is larger than {limit} (--max-artifact-size)"))))
            }
            Err(error) if shallow => Err(Failure::Shallow(self.explain(&error))),
            Err(error) => Err(failed(error)),
        }
    }

    /// Each fetch starts from nothing, so a force push or a killed fetch leaves nothing to mend.
    fn empty_repository(&self) -> Result<Repository, Problem> {
        let no_room =
            |why: &str| Problem::retry(DIRECTORY_CREATION_FAILED, format!("can't make room for a fetch: {why}"));
        let folder = TempDir::new_in(&self.request.folder).map_err(|error| no_room(&error.to_string()))?;
        Repository::init_bare(folder.keep()).map_err(|error| no_room(error.message()))
    }

    fn options(&self) -> FetchOptions<'_> {
        let mut options = FetchOptions::new();
        options.remote_callbacks(self.callbacks()).download_tags(AutotagOption::None);
        if let Login::Bearer(token) = self.login {
            options.custom_headers(&[&format!("Authorization: Bearer {token}")]);
        }
        if !matches!(self.login, Login::Anonymous) {
            // libgit2 takes a header along to any host, and resends a password to one that asks in a redirect.
            options.follow_redirects(RemoteRedirect::None);
        }
        if let Some(proxy) = &self.request.proxy {
            let mut through = ProxyOptions::new();
            through.url(&proxy.url);
            options.proxy_options(through);
        }
        options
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
            self.received.set(progress.received_bytes() as u64);
            self.received.get() <= self.allowance
        });
        callbacks
    }

    /// libgit2 asks again for as long as it is given something that the server refuses.
    fn credentials(&self, url: &str, allowed: CredentialType) -> Result<Cred, git2::Error> {
        let refuse = |why: &str| Err(git2::Error::new(ErrorCode::Auth, ErrorClass::Callback, why));
        match self.login {
            Login::Key { user, .. } if allowed.contains(CredentialType::USERNAME) => Cred::username(user),
            Login::Key { .. } if self.logged_in.replace(true) => refuse(
                "authentication failed: permission denied (publickey): the server refused the Secret's `identity`",
            ),
            Login::Key { user, identity, passphrase } => {
                Cred::ssh_key_from_memory(user, None, identity, passphrase.as_deref())
            }
            Login::Bearer(_) => refuse("authentication failed: the server refused the Secret's `bearerToken`"),
            Login::Anonymous if self.is_foreign => {
                refuse("authentication required, and credentials are for the server of spec.url alone")
            }
            Login::Anonymous => refuse("authentication required: give spec.secretRef a `username` and `password`"),
            Login::Basic { .. } if !self.is_own_server(url) => {
                refuse("authentication required by another server after a redirect: credentials are for spec.url alone")
            }
            Login::Basic { .. } if self.logged_in.replace(true) => {
                refuse("authentication failed: the server refused the username or password")
            }
            Login::Basic { user, password } => Cred::userpass_plaintext(user, password),
        }
    }

    fn is_own_server(&self, url: &str) -> bool {
        Address::parse(url).is_ok_and(|asking| self.address.shares_credentials_with(&asking))
    }

    /// libgit2's words, and what they mean where they mislead.
    fn explain(&self, error: &git2::Error) -> Problem {
        let words = match self.login {
            // A server's reply can end up in the message.
            Login::Basic { password, .. } | Login::Bearer(password)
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
        let hint = match self.login {
            _ if error.code() == ErrorCode::Certificate || says("SSL certificate is invalid") => {
                "a private authority's certificate goes in the Secret's `ca.crt`"
            }
            _ if says("proxy authentication") => "check the `username` and `password` of spec.proxySecretRef",
            Login::Basic { .. } | Login::Bearer(_) if says("cannot redirect") => {
                "a login follows no redirect to another host: put the new address in spec.url"
            }
            Login::Bearer(_) if says("authentication that we do not support") => {
                "the server refused the Secret's `bearerToken`"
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

    pub fn problem(&self, cause: &str) -> Problem {
        Problem::retry(GIT_OPERATION_FAILED, format!("can't fetch '{}': {cause}", self.address))
    }
}

/// git2 panics on a name that isn't UTF-8, and one such ref must not hide the others.
fn name<'a>(head: &'a RemoteHead) -> Option<&'a str> {
    catch_unwind(AssertUnwindSafe(|| head.name())).ok()
}

fn symbolic_target(head: &RemoteHead) -> Option<String> {
    catch_unwind(AssertUnwindSafe(|| head.symref_target().map(str::to_owned))).ok()?
}
