//! One object's ledger, state, plan and lock, kept in Secrets and a Lease in its namespace.
//!
//! Every read goes to the API server: no cache stands between a decision and these.

pub mod archive;
mod edit;
mod episode;
pub mod feed;
mod history;
mod journal;
mod kept;
mod ledger;
mod ledger_secret;
mod lock;
mod names;
mod parts;
mod place;
mod plan;
mod readable;
mod refuge;
mod requests;
mod run_record;
mod runs;
mod state;
mod state_file;
mod versions;

use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use kube::{Api, Client};

pub use edit::Edit;
pub use episode::{Echo, Episode, EpisodeEnd, Restless};
pub use journal::Interrupted;
pub use kept::{StateVersion, VersionStanding};
pub use ledger::{Apply, Basis, EndedApply, Hold, HoldReason, Judgement, Ledger, Plan, ProviderLock};
pub use ledger_secret::is_ledger_unusable;
pub use lock::{Lock, is_edit_lock};
pub use names::{Role, is_record, owner_of, role_selector, roles_selector};
pub use place::{Backend, Place};
pub use plan::PlanText;
pub use refuge::ending_namespace;
pub use requests::Cancellation;
pub use run_record::{ApprovedBy, RunApproval, RunKind, RunOutcome, RunRecord};
pub use runs::RunDetail;
pub use state::Standing;
pub use state_file::{Output, StateFile, StateView};

use self::names::Names;
use crate::api_error;
use crate::conditions::Problem;
use crate::object_key::ObjectKey;

const FAILED: &str = "StorageOperationFailed";
/// At a write that others may come before.
const MOST_ATTEMPTS: usize = 10;

#[derive(Clone)]
pub struct Store {
    secrets: Api<Secret>,
    config_maps: Api<ConfigMap>,
    leases: Api<Lease>,
    names: Names,
    /// The namespace that takes new Secrets once this one, being deleted, refuses them.
    refuge: Option<String>,
}

impl Store {
    /// At the place that the ledger records.
    pub async fn open(client: &Client, key: &ObjectKey) -> Result<(Self, Ledger), Problem> {
        let store = Self::new(client, key);
        let ledger = store.read_ledger().await?;
        Ok((store.at(ledger.place.as_ref()), ledger))
    }

    /// At the usual place, for when the ledger can't be read.
    pub fn without_ledger(client: &Client, key: &ObjectKey) -> (Self, Ledger) {
        (Self::new(client, key), Ledger::new(&key.name))
    }

    pub fn at(self, place: Option<&Place>) -> Self {
        Self { names: Names::new(&self.names.object, place), ..self }
    }

    pub fn with_refuge(self, namespace: &str) -> Self {
        Self { refuge: Some(namespace.to_owned()), ..self }
    }

    fn new(client: &Client, key: &ObjectKey) -> Self {
        Self {
            config_maps: Api::namespaced(client.clone(), &key.namespace),
            secrets: Api::namespaced(client.clone(), &key.namespace),
            leases: Api::namespaced(client.clone(), &key.namespace),
            names: Names::new(&key.name, None),
            refuge: None,
        }
    }

    /// The name of the Secret that the stock `kubernetes` backend reads.
    pub fn state_name(&self) -> String {
        self.names.state(0)
    }

    /// The names of the state's `parts`.
    pub fn state_names(&self, parts: usize) -> Vec<String> {
        (0..parts).map(|part| self.names.state(part)).collect()
    }

    /// The names of the ledger and all that it refers to, plans aside.
    pub fn record_names(&self, ledger: &Ledger) -> Vec<String> {
        let journal = (ledger.apply.is_some() || ledger.interrupted.is_some()).then(|| self.names.journal());
        let versions = ledger.kept_states().flat_map(|version| self.version_names(&version.stored));
        [self.names.ledger()].into_iter().chain(versions).chain(journal).collect()
    }

    async fn read_secret(&self, name: &str) -> Result<Option<Secret>, Problem> {
        self.secrets.get_opt(name).await.map_err(failed("read Secret", name))
    }

    async fn delete_secret(&self, name: &str) -> Result<(), Problem> {
        let deleted = api_error::found(self.secrets.delete(name, &Default::default()).await);
        deleted.map(drop).map_err(failed("delete Secret", name))
    }
}

fn failed(attempt: &str, name: &str) -> impl FnOnce(kube::Error) -> Problem + use<> {
    let attempt = format!("{attempt} {name:?}");
    move |error| api_error::problem(FAILED, &attempt, &error)
}
