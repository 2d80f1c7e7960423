//! The cluster's PlanPolicies: which of them bind an object, and their status.

mod status;

use std::collections::{BTreeMap, HashMap};
use std::pin::pin;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use futures::StreamExt;
use k8s_openapi::api::core::v1::Namespace;
use kube::api::{ApiResource, DynamicObject};
use kube::core::PartialObjectMeta;
use kube::runtime::WatchStreamExt;
use kube::runtime::watcher::{self, Event, watcher};
use kube::{Api, Client, ResourceExt};
use tokio::sync::watch;

use crate::api::{PlanPolicy, Terraform};
use crate::api_error;
use crate::conditions::Problem;
use crate::live::{self, Live};
use crate::policy::{Guard, Labels, Policy};

const UNAVAILABLE: &str = "PoliciesUnavailable";
/// Also how soon a CRD that is installed later is noticed.
const TRY_AGAIN: Duration = Duration::from_secs(5);
/// Between two listings, so that a watch which always fails doesn't spin.
const PAUSE: Duration = Duration::from_secs(1);
const WAIT_FOR_LISTING: Duration = Duration::from_secs(20);

#[derive(Clone)]
struct Entry {
    stored: Arc<DynamicObject>,
    policy: Arc<Policy>,
}

/// By name.
type Listing = BTreeMap<String, Entry>;

#[derive(Default)]
pub struct Policies {
    /// `None` while a listing is awaited.
    listing: watch::Sender<Option<Result<Listing, Problem>>>,
    /// Empty while their watch is down, or no policy asks.
    namespaces: Mutex<HashMap<String, Labels>>,
    /// An object was given a problem in place of its guard.
    owes_a_wake: AtomicBool,
}

impl Policies {
    /// Waits for `run` to list the policies, so that none is missed after a restart.
    pub async fn guard(&self, client: &Client, object: &Live<Terraform>) -> Result<Guard, Problem> {
        let (key, labels) = (object.key(), object.metadata().labels.clone().unwrap_or_default());
        let mut policies = self.all().await.inspect_err(|_| self.owes_a_wake.store(true, Ordering::Relaxed))?;
        policies.retain(|policy| policy.selects_object(&labels));
        if !policies.iter().all(|policy| policy.selects_all_namespaces()) {
            let labels = self.labels_of(client, &key.namespace).await?;
            policies.retain(|policy| policy.selects_namespace(&labels));
        }
        Ok(Guard::new(&key, &labels, *object.raw_spec_field("holdDestructive") == true, policies))
    }

    /// Runs until it is dropped. Calls `changed` when any object's guard may have changed.
    pub async fn run(&self, client: &Client, changed: impl Fn()) {
        let _forget = Forget(self);
        tokio::join!(
            self.follow_policies(client, &changed),
            self.follow_namespaces(client, &changed),
            status::keep_written(api(client), self.listing.subscribe()),
        );
    }

    async fn all(&self) -> Result<Vec<Arc<Policy>>, Problem> {
        let mut listing = self.listing.subscribe();
        let listed = tokio::time::timeout(WAIT_FOR_LISTING, listing.wait_for(Option::is_some)).await;
        match listed.ok().and_then(Result::ok).as_deref() {
            Some(Some(Ok(listing))) => Ok(listing.values().map(|entry| entry.policy.clone()).collect()),
            Some(Some(Err(problem))) => Err(problem.clone()),
            _ => Err(Problem::retry(UNAVAILABLE, "the API server has not listed the PlanPolicies yet")),
        }
    }

    async fn labels_of(&self, client: &Client, namespace: &str) -> Result<Labels, Problem> {
        if let Some(labels) = self.namespaces().get(namespace) {
            return Ok(labels.clone());
        }
        let found = Api::<Namespace>::all(client.clone()).get_metadata(namespace).await;
        let attempt = "read the namespace's labels, which a PlanPolicy selects by";
        Ok(found.map_err(|error| api_error::problem(UNAVAILABLE, attempt, &error))?.labels().clone())
    }

    async fn follow_policies(&self, client: &Client, changed: &impl Fn()) {
        let mut last: Option<Listing> = None;
        let mut publish = |listing: &Listing| {
            let differs = last.replace(listing.clone()).is_some_and(|last| !specs(&last).eq(specs(listing)));
            self.listing.send_replace(Some(Ok(listing.clone())));
            if self.owes_a_wake.swap(false, Ordering::Relaxed) || differs {
                changed();
            }
        };
        loop {
            let Some(watcher::Error::InitialListFailed(error)) = watch_policies(client, &mut publish).await else {
                // Changes may be missed from here on.
                self.listing.send_replace(None);
                tokio::time::sleep(PAUSE).await;
                continue;
            };
            // Without rights to the kind the answer is 403, whether or not it is installed.
            let may_be_absent = matches!(&error, kube::Error::Api(status) if matches!(status.code, 403 | 404));
            if may_be_absent && is_served(client).await == Some(false) {
                publish(&Listing::new());
                while is_served(client).await != Some(true) {
                    tokio::time::sleep(TRY_AGAIN).await;
                }
                self.listing.send_replace(None);
            } else {
                let problem = api_error::problem(UNAVAILABLE, "list PlanPolicies", &error);
                tracing::warn!("{problem}");
                self.listing.send_replace(Some(Err(problem)));
                tokio::time::sleep(TRY_AGAIN).await;
            }
        }
    }

    /// From when a policy first selects by them.
    async fn follow_namespaces(&self, client: &Client, changed: &impl Fn()) {
        let are_needed = |listing: &Option<Result<Listing, Problem>>| {
            listing.iter().flatten().flat_map(Listing::values).any(|entry| !entry.policy.selects_all_namespaces())
        };
        let _ = self.listing.subscribe().wait_for(are_needed).await.map(drop);
        let api = Api::<PartialObjectMeta<Namespace>>::all(client.clone());
        loop {
            let mut events = pin!(watcher(api.clone(), watcher::Config::default()));
            while let Some(Ok(event)) = events.next().await.inspect(warn_of_failure) {
                let have_moved = match event {
                    Event::Init => false,
                    Event::InitApply(namespace) | Event::Apply(namespace) => {
                        let former = self.namespaces().insert(namespace.name_any(), namespace.labels().clone());
                        former.is_some_and(|former| former != *namespace.labels())
                    }
                    Event::Delete(namespace) => {
                        self.namespaces().remove(&namespace.name_any());
                        false
                    }
                    // Nothing was watching until now.
                    Event::InitDone => true,
                };
                if have_moved && are_needed(&self.listing.borrow()) {
                    changed();
                }
            }
            self.namespaces().clear();
            tokio::time::sleep(TRY_AGAIN).await;
        }
    }

    fn namespaces(&self) -> MutexGuard<'_, HashMap<String, Labels>> {
        self.namespaces.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// What is no longer watched must not be trusted by the next `run`.
struct Forget<'a>(&'a Policies);

impl Drop for Forget<'_> {
    fn drop(&mut self) {
        self.0.listing.send_replace(None);
        self.0.namespaces().clear();
    }
}

/// Untyped, so that one policy that can't be decoded doesn't hide the others.
fn api(client: &Client) -> Api<DynamicObject> {
    Api::all_with(client.clone(), &ApiResource::erase::<PlanPolicy>(&()))
}

/// Publishes each whole listing, until the first error.
async fn watch_policies(client: &Client, publish: &mut impl FnMut(&Listing)) -> Option<watcher::Error> {
    let events = watcher(api(client), watcher::Config::default()).modify(|it| it.metadata.managed_fields = None);
    let mut events = pin!(events);
    let mut listing = Listing::new();
    loop {
        let event = match events.next().await? {
            Ok(event) => event,
            Err(error) => return Some(error),
        };
        let is_whole = !matches!(event, Event::Init | Event::InitApply(_));
        match event {
            Event::Init => listing.clear(),
            Event::InitApply(stored) | Event::Apply(stored) => {
                let policy = Arc::new(Policy::read(&stored.name_any(), &stored.data["spec"]));
                listing.insert(stored.name_any(), Entry { stored: Arc::new(stored), policy });
            }
            Event::Delete(stored) => drop(listing.remove(&stored.name_any())),
            Event::InitDone => {}
        }
        if is_whole {
            publish(&listing);
        }
    }
}

fn specs(listing: &Listing) -> impl Iterator<Item = (&String, &serde_json::Value)> {
    listing.iter().map(|(name, entry)| (name, &entry.stored.data["spec"]))
}

async fn is_served(client: &Client) -> Option<bool> {
    live::is_served(client, &ApiResource::erase::<PlanPolicy>(&())).await
}

fn warn_of_failure<T>(event: &watcher::Result<T>) {
    if let Err(watcher::Error::InitialListFailed(error)) = event {
        tracing::warn!("can't list namespaces: {}", api_error::describe(error));
    }
}
