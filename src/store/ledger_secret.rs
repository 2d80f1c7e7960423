//! Reads the ledger from its Secret, and writes it there by compare-and-swap.

use std::collections::BTreeMap;

use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use kube::api::{DeleteParams, Preconditions};

use super::names::Role;
use super::{FAILED, Ledger, MOST_ATTEMPTS, Store, failed};
use crate::api_error;
use crate::conditions::Problem;
use crate::live::post_params;

const KEY: &str = "ledger";
const UNREADABLE: &str = "LedgerUnreadable";

/// Whether the ledger was read, and is of no use to this object.
pub fn is_ledger_unusable(problem: &Problem) -> bool {
    problem.reason == UNREADABLE
}

impl Store {
    /// A new one, not yet stored, if there is none.
    pub async fn read_ledger(&self) -> Result<Ledger, Problem> {
        Ok(self.read_ledger_secret().await?.map_or_else(|| Ledger::new(&self.names.object), |(ledger, _)| ledger))
    }

    /// Makes `change` atomically: it is called again on a fresh copy if another write comes first.
    pub async fn update_ledger<T>(&self, mut change: impl FnMut(&mut Ledger) -> T) -> Result<T, Problem> {
        let name = self.names.ledger();
        for _ in 0..MOST_ATTEMPTS {
            let (old, metadata) = match self.read_ledger_secret().await? {
                Some((ledger, secret)) => (Some(ledger), secret.metadata),
                None => (None, Role::Ledger.metadata(&self.names.object, name.clone())),
            };
            let mut new = old.clone().unwrap_or_else(|| Ledger::new(&self.names.object));
            let result = change(&mut new);
            if old.as_ref() == Some(&new) {
                return Ok(result);
            }
            let data = Some(BTreeMap::from([(KEY.into(), ByteString(new.encode()))]));
            let secret = Secret { metadata, data, ..Secret::default() };
            let written = match old {
                Some(_) => self.secrets.replace(&name, &post_params(), &secret).await,
                None => self.secrets.create(&post_params(), &secret).await,
            };
            match written {
                Err(error) if api_error::is_conflict(&error) => {}
                written => return written.map(|_| result).map_err(failed("write Secret", &name)),
            }
        }
        Err(Problem::retry(FAILED, format!("can't write Secret {name:?}: something else keeps changing it")))
    }

    /// For when the object goes. The ledger stays as long as it has a state to speak of.
    pub async fn close_ledger(&self) -> Result<(), Problem> {
        let Some((ledger, secret)) = self.read_ledger_secret().await? else { return Ok(()) };
        let in_progress = || Problem::retry(FAILED, "an apply has begun, and must end first");
        if ledger.applies > 0 || ledger.state.is_some() {
            let close = |ledger: &mut Ledger| ledger.apply.is_none().then(|| *ledger = ledger.outlive_owner());
            return self.update_ledger(close).await?.ok_or_else(in_progress);
        }
        let name = self.names.ledger();
        let unchanged = Preconditions { resource_version: secret.metadata.resource_version, uid: None };
        let deleted = self.secrets.delete(&name, &DeleteParams::default().preconditions(unchanged)).await;
        api_error::found(deleted).map(drop).map_err(failed("delete Secret", &name))
    }

    async fn read_ledger_secret(&self) -> Result<Option<(Ledger, Secret)>, Problem> {
        let name = self.names.ledger();
        let Some(secret) = self.read_secret(&name).await? else { return Ok(None) };
        let bytes = secret.data.as_ref().and_then(|data| data.get(KEY)).map_or(&[][..], |bytes| &bytes.0);
        let ledger = Ledger::decode(bytes)
            .map_err(|why| Problem::retry(UNREADABLE, format!("can't read the ledger, Secret {name:?}: {why}")))?;
        if ledger.owner != self.names.object {
            let message = format!("the ledger, Secret {name:?}, belongs to the Terraform object {:?}", ledger.owner);
            return Err(Problem::stall(UNREADABLE, message));
        }
        Ok(Some((ledger, secret)))
    }
}
