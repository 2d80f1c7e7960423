//! Keeps furrow off the objects that a live tofu-controller or source-controller is working on.
//!
//! A rival is known by the Lease that it renews as leader. Only namespaces that the operator names
//! count, or any tenant could stop furrow for all.

use std::sync::Arc;
use std::time::Duration;

use futures::{Stream, stream};
use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::coordination::v1::Lease;
use kube::api::ListParams;
use kube::{Api, Client, Resource, ResourceExt};
use serde::de::DeserializeOwned;
use tokio::sync::watch;

use crate::api::ADOPT_LABEL;
use crate::api_error;
use crate::events::{Events, Notice};
use crate::object_key::ObjectKey;
use crate::watch::Watched;

const LOOK_EVERY: Duration = Duration::from_secs(5);
/// Events expire after an hour.
const ANNOUNCE_EVERY: Duration = Duration::from_secs(1800);
/// A Lease that has only just run out may belong to a rival that is restarting.
const GRACE: SignedDuration = SignedDuration::from_mins(10);

#[derive(Clone)]
pub struct Rival {
    name: &'static str,
    lease: &'static str,
    advice: &'static str,
    namespaces: Vec<String>,
    /// Its Lease, while it is live.
    live: Arc<watch::Sender<Option<ObjectKey>>>,
}

impl Rival {
    pub fn tofu_controller(namespaces: Vec<String>) -> Self {
        let advice = "To hand one to furrow, suspend it and label it furrow.dev/adopt=true";
        Self { name: "tofu-controller", lease: "1953de50.contrib.fluxcd.io", advice, namespaces, live: Arc::default() }
    }

    pub fn source_controller(namespaces: Vec<String>) -> Self {
        Self {
            name: "Flux's source-controller",
            lease: "source-controller-leader-election",
            advice: "To use its artifacts, run furrow with --sources flux",
            namespaces,
            live: Arc::default(),
        }
    }

    /// `None` unless it is live.
    pub fn describe(&self) -> Option<String> {
        self.live.borrow().as_ref().map(|lease| format!("{} is running (it renews Lease {lease})", self.name))
    }

    /// Yields each time that it starts or stops.
    pub fn changes(&self) -> impl Stream<Item = ()> + Send + Sync + use<> {
        stream::unfold(self.live.subscribe(), async |mut live| live.changed().await.ok().map(|()| ((), live)))
    }

    /// Runs `controller` whenever the rival is not live.
    pub async fn defer_to<K: Watched + DeserializeOwned>(
        &self,
        client: &Client,
        events: &Events,
        controller: impl AsyncFn(),
    ) {
        let take_turns = async {
            let mut live = self.live.subscribe();
            loop {
                let _ = live.wait_for(Option::is_none).await.map(drop);
                tokio::select! {
                    () = controller() => return,
                    () = async { drop(live.wait_for(Option::is_some).await) } => {}
                }
            }
        };
        self.work_beside::<K>(client, events, take_turns).await;
    }

    /// Runs `controller` once it is known whether the rival is live, and keeps that known. While it is,
    /// each object of kind `K` that furrow leaves alone is told so.
    pub async fn work_beside<K: Watched + DeserializeOwned>(
        &self,
        client: &Client,
        events: &Events,
        controller: impl Future<Output = ()>,
    ) {
        while !self.look(client).await {
            tokio::time::sleep(LOOK_EVERY).await;
        }
        let keep_looking = async {
            loop {
                tokio::time::sleep(LOOK_EVERY).await;
                self.look(client).await;
            }
        };
        let keep_telling = async {
            let mut live = self.live.subscribe();
            loop {
                if let Some(rival) = self.describe() {
                    announce::<K>(client, events, &format!("{rival}. {}", self.advice)).await;
                }
                let _ = tokio::time::timeout(ANNOUNCE_EVERY, live.changed()).await;
            }
        };
        tokio::select! { () = keep_looking => {}, () = keep_telling => {}, () = controller => {} }
    }

    /// Says whether it could tell.
    async fn look(&self, client: &Client) -> bool {
        let named = ListParams::default().fields(&format!("metadata.name={}", self.lease));
        let leases = Api::<Lease>::all(client.clone()).list(&named).await;
        let leases =
            leases.inspect_err(|error| tracing::warn!("can't look for {}: {}", self.name, api_error::describe(error)));
        let Ok(leases) = leases else { return false };
        let counts = |lease: &&Lease| lease.metadata.namespace.as_ref().is_some_and(|it| self.namespaces.contains(it));
        let live = leases.iter().filter(counts).find(|lease| is_renewed(lease, Timestamp::now()));
        let live = live.map(|lease| ObjectKey::of(&lease.metadata));
        self.live.send_if_modified(|known| std::mem::replace(known, live.clone()) != live);
        true
    }
}

/// Whoever holds it, or no one: a leader that stops in good order blanks its name.
fn is_renewed(lease: &Lease, now: Timestamp) -> bool {
    let Some(spec) = &lease.spec else { return false };
    let duration = SignedDuration::from_secs(spec.lease_duration_seconds.unwrap_or_default().into());
    spec.renew_time.as_ref().is_some_and(|renewed| now.duration_since(renewed.0) < duration + GRACE)
}

async fn announce<K: Watched + DeserializeOwned>(client: &Client, events: &Events, rival: &str) {
    let message = format!("furrow leaves {} objects alone while {rival}", K::kind(&()));
    tracing::warn!("{message}");
    for object in Api::<K>::all(client.clone()).list_metadata(&ListParams::default()).await.into_iter().flatten() {
        if !object.labels().contains_key(ADOPT_LABEL) {
            events.publish(&object.object_ref(&()), Notice::warning("AnotherControllerIsRunning", &message)).await;
        }
    }
}
