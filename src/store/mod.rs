//! One object's ledger, state, plan and lock, kept in Secrets and a Lease in its namespace.
//!
//! Every read goes to the API server: no cache stands between a decision and these.

pub mod archive;
mod episode;
pub mod feed;
mod history;
mod ledger;
mod ledger_secret;
mod lock;
mod names;
mod parts;
mod place;
mod plan;
mod state;
mod state_file;

use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use kube::{Api, Client};

pub use episode::{Episode, EpisodeEnd};
pub use ledger::{Apply, Basis, EndedApply, Hold, HoldReason, Ledger, Plan, ProviderLock};
pub use ledger_secret::is_ledger_unusable;
pub use lock::Lock;
pub use names::{Role, owner_of, role_selector};
pub use place::{Backend, Place};
pub use state::Standing;
pub use state_file::{Output, StateFile, StateView};

use self::names::Names;
use crate::api_error;
use crate::conditions::Problem;
use crate::object_key::ObjectKey;

const FAILED: &str = "StorageOperationFailed";

#[derive(Clone)]
pub struct Store {
    secrets: Api<Secret>,
    config_maps: Api<ConfigMap>,
    leases: Api<Lease>,
    names: Names,
}

impl Store {
    /// At the place that the ledger records.
    pub async fn open(client: &Client, key: &ObjectKey) -> Result<(Self, Ledger), Problem> {
        let store = Self::new(client, key);
        let ledger = store.read_ledger().await?;
        Ok((store.at(ledger.place.as_ref()), ledger))
    }

    pub fn at(self, place: Option<&Place>) -> Self {
        Self { names: Names::new(&self.names.object, place), ..self }
    }

    fn new(client: &Client, key: &ObjectKey) -> Self {
        Self {
            config_maps: Api::namespaced(client.clone(), &key.namespace),
            secrets: Api::namespaced(client.clone(), &key.namespace),
            leases: Api::namespaced(client.clone(), &key.namespace),
            names: Names::new(&key.name, None),
        }
    }

    /// The name of the Secret that the stock `kubernetes` backend reads.
    pub fn state_name(&self) -> String {
        self.names.state(0)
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
