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
use kube::{Api, Client, Resource};
use serde::de::DeserializeOwned;
use tokio::sync::watch;

use crate::api_error;
use crate::events::{Events, Notice};
use crate::object_key::{ObjectKey, is_valid_name};
use crate::shard::Shard;
use crate::watch::Watched;

const LOOK_EVERY: Duration = Duration::from_secs(5);
/// Events expire after an hour.
pub const TELL_EVERY: Duration = Duration::from_secs(1800);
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
        let advice = "To hand it to furrow, both suspend it and label it furrow.dev/adopt=true";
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

    pub fn name(&self) -> &'static str {
        self.name
    }

    /// The name of the Lease that it renews.
    pub fn lease(&self) -> &'static str {
        self.lease
    }

    /// `None` unless it is live.
    pub fn describe(&self) -> Option<String> {
        self.live.borrow().as_ref().map(|lease| format!("{} is running (it renews Lease {lease})", self.name))
    }

    /// Yields each time that it starts or stops.
    pub fn changes(&self) -> impl Stream<Item = ()> + Send + Sync + use<> {
        stream::unfold(self.live.subscribe(), async |mut live| live.changed().await.ok().map(|()| ((), live)))
    }

    /// Runs `controller` whenever the rival is not live, and tells each object of kind `K` when it is.
    pub async fn defer_to<K: Watched + DeserializeOwned>(
        &self,
        client: &Client,
        shard: &Shard,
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
        let keep_telling = async {
            let mut live = self.live.subscribe();
            loop {
                if let Some(notice) = self.notice() {
                    let served = ListParams::default().labels_from(shard.selector());
                    let objects = Api::<K>::all(client.clone()).list_metadata(&served).await;
                    for object in objects.into_iter().flatten() {
                        events.publish(&object.object_ref(&()), notice.clone()).await;
                    }
                }
                let _ = tokio::time::timeout(TELL_EVERY, live.changed()).await;
            }
        };
        self.work_beside(client, async {
            tokio::select! { () = take_turns => {}, () = keep_telling => {} }
        })
        .await;
    }

    /// For an object that furrow leaves alone. `None` unless the rival is live.
    pub fn notice(&self) -> Option<Notice> {
        let message = format!("furrow leaves this alone while {}. {}", self.describe()?, self.advice);
        Some(Notice::warning("AnotherControllerIsRunning", message))
    }

    /// Runs `controller` once it is known whether the rival is live, and keeps that known.
    pub async fn work_beside(&self, client: &Client, controller: impl Future<Output = ()>) {
        while !self.look(client).await {
            tokio::time::sleep(LOOK_EVERY).await;
        }
        let keep_looking = async {
            loop {
                tokio::time::sleep(LOOK_EVERY).await;
                self.look(client).await;
            }
        };
        tokio::select! { () = keep_looking => {}, () = controller => {} }
    }

    /// Says whether it could tell.
    async fn look(&self, client: &Client) -> bool {
        let mut live = None;
        for namespace in self.namespaces.iter().filter(|namespace| is_valid_name(namespace)) {
            match Api::<Lease>::namespaced(client.clone(), namespace).get_opt(self.lease).await {
                Ok(lease) if lease.as_ref().is_some_and(|lease| is_renewed(lease, Timestamp::now())) => {
                    live.get_or_insert(ObjectKey::new(namespace, self.lease));
                }
                Ok(_) => {}
                Err(error) => {
                    tracing::warn!("can't look for {}: {}", self.name, api_error::describe(&error));
                    return false;
                }
            }
        }
        self.live.send_if_modified(|known| std::mem::replace(known, live.clone()) != live);
        true
    }
}

/// Whoever holds it, or no one: a leader that stops in good order blanks its name.
pub fn is_renewed(lease: &Lease, now: Timestamp) -> bool {
    let Some(spec) = &lease.spec else { return false };
    let duration = SignedDuration::from_secs(spec.lease_duration_seconds.unwrap_or_default().into());
    spec.renew_time.as_ref().is_some_and(|renewed| now.duration_since(renewed.0) < duration + GRACE)
}
