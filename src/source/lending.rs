//! Credentials that are kept outside a GitRepository's namespace, and never enter it.

use std::collections::BTreeMap;
use std::time::Duration;

use futures::future::BoxFuture;

use super::access;
use super::address::Address;
use super::credentials::Credentials;
use super::github_app::{self, Tokens};
use super::proxy::Proxy;
use super::secret_keys::SecretKeys;
use crate::api::GitRepositorySpec;
use crate::conditions::Problem;
use crate::object_key::ObjectKey;

/// Not `Debug`, so that it can't be logged.
#[derive(Default)]
pub struct Keyring {
    /// The Secret that it comes from.
    pub name: String,
    /// As the Secret of `spec.secretRef` has them.
    pub keys: BTreeMap<String, String>,
    /// As the Secret of `spec.proxySecretRef` has them.
    pub proxy: BTreeMap<String, String>,
    /// Phrases in messages, and what to say in their place to those who set these credentials up.
    pub terms: &'static [(&'static str, &'static str)],
}

pub struct Loan {
    pub keyring: Keyring,
    /// The one revision that may be fetched, whatever `spec.ref` points at now.
    pub only: Option<String>,
}

pub trait Lender: Send + Sync {
    /// Asked before each fetch, with the spec that will be fetched. `None` leaves it to its own Secrets.
    fn lend<'a>(
        &'a self,
        key: &'a ObjectKey,
        spec: &'a GitRepositorySpec,
    ) -> BoxFuture<'a, Result<Option<Loan>, Problem>>;

    /// Told what a loan was used for, before the status shows it.
    fn fetched<'a>(
        &'a self,
        key: &'a ObjectKey,
        spec: &'a GitRepositorySpec,
        revision: &'a str,
    ) -> BoxFuture<'a, Result<(), Problem>>;
}

impl Keyring {
    pub fn is_github_app(&self) -> bool {
        self.keys.keys().any(|key| key.starts_with(github_app::KEY_PREFIX))
    }

    /// Gives a GitHub App's fingerprint too.
    pub(super) async fn open(
        &self,
        address: &Address,
        tokens: &Tokens,
        timeout: Duration,
    ) -> Result<(Credentials, Option<String>), Problem> {
        let secret = |keys: &BTreeMap<_, _>| (!keys.is_empty()).then(|| SecretKeys::lent(&self.name, keys));
        let proxy = secret(&self.proxy).as_ref().map(Proxy::new).transpose()?;
        match secret(&self.keys) {
            Some(secret) if self.is_github_app() => access::as_github_app(&secret, proxy, tokens, timeout).await,
            secret => Ok((Credentials { proxy, ..Credentials::new(address, secret.as_ref())? }, None)),
        }
    }

    /// It never stalls, since no change to these credentials would wake the object.
    pub(super) fn reword(&self, problem: Problem) -> Problem {
        let message = self.terms.iter().fold(problem.message, |message, (ours, theirs)| message.replace(ours, theirs));
        Problem { message, stalled: false, ..problem }
    }
}
