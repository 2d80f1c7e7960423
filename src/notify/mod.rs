//! Alerts: records what happens to each object, and delivers it to the Notifiers that ask.
//!
//! A reconcile hands in `facts`. `news` finds what has changed, `backlog` says who is to hear it, and the
//! `desk` keeps that in a Secret. One `courier` for each Notifier takes it from there.

mod backlog;
mod courier;
mod desk;
mod details;
mod directory;
mod facts;
mod forward;
mod hosts;
mod message;
mod news;
pub mod outbound;
mod payload;
mod report;
mod slot;
mod target;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, anyhow, ensure};
use futures::StreamExt;
use futures::stream::FuturesUnordered;
use jiff::Timestamp;
use kube::Client;
use url::Url;

use self::courier::Courier;
use self::desk::Desk;
use self::facts::Facts;
use self::forward::Forwarder;
pub use self::hosts::Hosts;
use self::outbound::{Outbound, Proxy};
use crate::api::{Terraform, TerraformStatus};
use crate::conditions::Problem;
use crate::duration;
use crate::events::Events;
use crate::live::Live;
use crate::metrics::Metrics;
use crate::object_key::ObjectKey;
use crate::shard::Shard;
use crate::store::Ledger;

#[derive(clap::Args)]
#[group(id = "alerts")]
pub struct Args {
    /// The address of Flux's notification-controller, which then gets every Event
    #[arg(long, value_name = "URL", default_value = "", hide_default_value = true, value_parser = optional_url)]
    events_addr: OptionalUrl,
    /// What tenants' Notifiers and planners may reach: names, *.domains, addresses and CIDRs, with commas between
    #[arg(long, value_name = "HOSTS", default_value = "*", value_parser = Hosts::parse)]
    notifier_hosts: Hosts,
    /// A proxy for alerts and forges, used for all hosts but those in NO_PROXY
    #[arg(long, value_name = "URL", default_value = "", hide_default_value = true, value_parser = optional_url)]
    notifier_proxy: OptionalUrl,
    /// How often Alertmanager is sent what is firing. An alert lasts four times as long
    #[arg(long, value_name = "DURATION", default_value = "1m", value_parser = resend_interval)]
    alertmanager_resend: Duration,
}

/// By this name, clap leaves it to the parser what `None` is.
type OptionalUrl = Option<Url>;

fn optional_url(text: &str) -> anyhow::Result<OptionalUrl> {
    (!text.trim().is_empty()).then(|| outbound::parse(text)).transpose()
}

fn resend_interval(text: &str) -> anyhow::Result<Duration> {
    let interval = duration::parse(text).map_err(|error| anyhow!("{error}"))?;
    ensure!((1..=3600).contains(&interval.as_secs()), "it must be between 1s and 1h");
    Ok(interval)
}

pub struct Alerts {
    client: Client,
    /// The controller's own.
    namespace: String,
    metrics: Arc<Metrics>,
    desk: Desk,
    for_tenants: Outbound,
    for_cluster: Outbound,
    resend: Duration,
    forwarder: Option<Forwarder>,
}

impl Alerts {
    /// `namespace` is the controller's own.
    pub fn new(
        client: Client,
        args: &Args,
        namespace: &str,
        shard: &Shard,
        metrics: Arc<Metrics>,
    ) -> anyhow::Result<Self> {
        let proxy = args.notifier_proxy.as_ref().map(|url| Proxy::new(url, reqwest::NoProxy::from_env()));
        let proxy = proxy.transpose().context("can't use --notifier-proxy")?;
        let forwarder = args.events_addr.clone().map(Forwarder::new);
        Ok(Self {
            desk: Desk::new(client.clone(), namespace, !shard.is_whole()),
            for_cluster: Outbound::new(args.notifier_hosts.widened(), proxy.clone()),
            for_tenants: Outbound::new(args.notifier_hosts.clone(), proxy),
            forwarder: forwarder.transpose().context("can't use --events-addr")?,
            namespace: namespace.to_owned(),
            resend: args.alertmanager_resend,
            client,
            metrics,
        })
    }

    /// The guard on what tenants have the controller dial.
    pub fn for_tenants(&self) -> &Outbound {
        &self.for_tenants
    }

    pub fn events(&self) -> Events {
        Events::new(self.client.clone(), self.forwarder.as_ref().map(Forwarder::sender))
    }

    /// Records what is news in `status`, which is about to be written, and in the ledger if that could be read.
    /// What can't be written now is kept, and written later.
    pub async fn note(
        &self,
        object: &Live<Terraform>,
        status: &TerraformStatus,
        ledger: Option<&Ledger>,
    ) -> Result<(), Problem> {
        self.desk.note(&object.key(), Facts::of(object, status, ledger), Timestamp::now()).await
    }

    /// The same for an object that is about to be let go.
    pub async fn note_last(&self, object: &Live<Terraform>, ledger: Option<&Ledger>) -> Result<(), Problem> {
        self.desk.note(&object.key(), Facts::last(object, ledger), Timestamp::now()).await
    }

    /// Drops what is held in memory for an object that is gone, or another controller's.
    pub fn forget(&self, key: &ObjectKey) {
        self.desk.forget(key);
    }

    /// Runs until it is dropped.
    pub async fn run(self: Arc<Self>) {
        let forward = async {
            if let Some(forwarder) = &self.forwarder {
                forwarder.run().await;
            }
        };
        let watch = directory::watch(&self.client, |change| self.desk.change_directory(change));
        tokio::join!(self.desk.run(), watch, self.keep_couriers(), forward);
    }

    /// A courier ends by itself when its Notifier is gone.
    async fn keep_couriers(&self) {
        let mut changes = self.desk.changes();
        let (mut at_work, mut couriers) = (BTreeSet::new(), FuturesUnordered::new());
        loop {
            for id in self.desk.notifier_ids().into_iter().filter(|id| at_work.insert(id.clone())) {
                couriers.push(Courier::new(self, id).run());
            }
            tokio::select! {
                Some(id) = couriers.next() => { at_work.remove(&id); }
                _ = changes.changed() => {}
            }
        }
    }
}
