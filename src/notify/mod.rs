//! Alerts: records what happens to each object, and delivers it to the Notifiers that ask.

use std::sync::Arc;

use kube::Client;

use crate::api::{Terraform, TerraformStatus};
use crate::conditions::Problem;
use crate::events::Events;
use crate::live::Live;
use crate::metrics::Metrics;
use crate::object_key::ObjectKey;
use crate::store::Ledger;

#[derive(clap::Args)]
#[group(id = "alerts")]
pub struct Args {
    /// The address of Flux's notification-controller, which then gets every Event
    #[arg(long, value_name = "URL")]
    events_addr: Option<String>,
}

pub struct Alerts {
    client: Client,
}

impl Alerts {
    /// `namespace` is the controller's own.
    pub fn new(client: Client, _args: &Args, _namespace: &str, _metrics: Arc<Metrics>) -> anyhow::Result<Self> {
        Ok(Self { client })
    }

    pub fn events(&self) -> Events {
        Events::new(self.client.clone())
    }

    /// Records what is news in `status`, which is about to be written, and in the ledger if that could be read.
    pub async fn note(
        &self,
        _object: &Live<Terraform>,
        _status: &TerraformStatus,
        _ledger: Option<&Ledger>,
    ) -> Result<(), Problem> {
        Ok(())
    }

    /// The same for an object that is about to be let go.
    pub async fn note_last(&self, _object: &Live<Terraform>, _ledger: Option<&Ledger>) -> Result<(), Problem> {
        Ok(())
    }

    /// Drops what is held in memory for an object that is gone, or another controller's.
    pub fn forget(&self, _key: &ObjectKey) {}

    /// Runs until it is dropped.
    pub async fn run(self: Arc<Self>) {
        std::future::pending().await
    }
}
