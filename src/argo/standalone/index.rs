//! Which objects carry whose tracking id, from a metadata watch of each allowed kind.
//!
//! It only picks what to look at: nothing is changed or deleted without reading the object itself.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::pin::pin;
use std::time::Duration;

use futures::StreamExt;
use kube::api::{ApiResource, DynamicObject, ObjectMeta};
use kube::core::PartialObjectMeta;
use kube::discovery::{self, Scope};
use kube::runtime::WatchStreamExt;
use kube::runtime::watcher::{self, Event, watcher};
use kube::{Api, Client};
use tokio::sync::watch;

use super::kinds;
use super::tracking::{Id, TRACKING_ID};
use super::workers::Wakes;
use crate::api_error;
use crate::argo::args::{Args, GroupKind};
use crate::object_key::ObjectKey;

const DISCOVER_EVERY: Duration = Duration::from_secs(15);

#[derive(Clone)]
pub struct Served {
    pub resource: ApiResource,
    pub is_namespaced: bool,
}

type Owners = HashMap<Id, ObjectKey>;

enum State {
    Unread,
    NotInstalled,
    Unreadable(String),
    Watched(Served, Owners),
}

pub struct Index {
    argo_namespace: String,
    kinds: watch::Sender<BTreeMap<GroupKind, State>>,
}

impl Index {
    pub fn new(args: &Args) -> Self {
        let kinds = kinds::allowed(&args.argo_allow_kinds).into_iter().map(|kind| (kind, State::Unread));
        Self { argo_namespace: args.argo_namespace.clone(), kinds: watch::Sender::new(kinds.collect()) }
    }

    /// Waits until each kind has been listed, or has failed to be.
    pub async fn settled(&self) {
        let mut kinds = self.kinds.subscribe();
        let _ = kinds.wait_for(|kinds| !kinds.values().any(|state| matches!(state, State::Unread))).await;
    }

    pub fn served(&self, kind: &GroupKind) -> Result<Served, String> {
        match self.kinds.borrow().get(kind) {
            Some(State::Watched(served, _)) => Ok(served.clone()),
            Some(State::Unreadable(why)) => Err(why.clone()),
            Some(_) => Err(format!("the cluster has no kind {kind}")),
            None => Err(format!("furrow may not apply the kind {kind}: the operator can add it to --argo-allow-kinds")),
        }
    }

    /// Fails unless every kind could be looked through.
    pub fn owned_by(&self, app: &ObjectKey) -> Result<BTreeMap<Id, ApiResource>, String> {
        let mut owned = BTreeMap::new();
        for state in self.kinds.borrow().values() {
            match state {
                State::Watched(served, owners) => {
                    let ids = owners.iter().filter(|(_, owner)| *owner == app);
                    owned.extend(ids.map(|(id, _)| (id.clone(), served.resource.clone())));
                }
                State::Unreadable(why) => return Err(why.clone()),
                State::Unread | State::NotInstalled => {}
            }
        }
        Ok(owned)
    }

    /// Gives the owner before. A sync calls this ahead of the watch, so that a deletion right after misses nothing.
    pub fn set_owner(&self, id: Id, owner: Option<ObjectKey>) -> Option<ObjectKey> {
        let mut before = None;
        self.kinds.send_modify(|kinds| {
            if let Some(State::Watched(_, owners)) = kinds.get_mut(&id.kind) {
                before = match owner {
                    Some(owner) => owners.insert(id, owner),
                    None => owners.remove(&id),
                };
            }
        });
        before
    }

    /// Runs until it is dropped.
    pub async fn run(&self, client: &Client, wakes: &Wakes) {
        let kinds: Vec<GroupKind> = self.kinds.borrow().keys().cloned().collect();
        futures::future::join_all(kinds.iter().map(|kind| self.follow(client, kind, wakes))).await;
    }

    async fn follow(&self, client: &Client, kind: &GroupKind, wakes: &Wakes) {
        loop {
            match discover(client, kind).await {
                Ok(Some(served)) => self.watch(client, kind, served, wakes).await,
                // An API server that is starting may not know it yet, and a cascade would skip the destroys.
                Ok(None) if kind.is_terraform() => self.fail(kind, "the cluster does not serve it", wakes),
                Ok(None) => self.set(kind, State::NotInstalled, wakes),
                Err(error) => self.fail(kind, &api_error::describe(&error), wakes),
            }
            tokio::time::sleep(DISCOVER_EVERY).await;
        }
    }

    /// Ends when the kind is no longer served at that version.
    async fn watch(&self, client: &Client, kind: &GroupKind, served: Served, wakes: &Wakes) {
        let api = Api::<PartialObjectMeta<DynamicObject>>::all_with(client.clone(), &served.resource);
        let mut events = pin!(watcher(api, watcher::Config::default()).default_backoff());
        let mut listed = Owners::new();
        while let Some(event) = events.next().await {
            let (id, owner) = match event {
                Ok(Event::Apply(object)) => self.read(kind, object.metadata),
                Ok(Event::Delete(object)) => (self.read(kind, object.metadata).0, None),
                Ok(Event::Init) => {
                    listed.clear();
                    continue;
                }
                Ok(Event::InitApply(object)) => {
                    let (id, owner) = self.read(kind, object.metadata);
                    listed.extend(owner.map(|owner| (id, owner)));
                    continue;
                }
                Ok(Event::InitDone) => {
                    self.set(kind, State::Watched(served.clone(), std::mem::take(&mut listed)), wakes);
                    continue;
                }
                Err(
                    watcher::Error::InitialListFailed(kube::Error::Api(status))
                    | watcher::Error::WatchStartFailed(kube::Error::Api(status)),
                ) if status.code == 404 => return,
                Err(watcher::Error::InitialListFailed(error)) => {
                    self.fail(kind, &api_error::describe(&error), wakes);
                    continue;
                }
                Err(error) => {
                    tracing::warn!(kind = kind.kind, "a watch failed, and will be started again: {error}");
                    continue;
                }
            };
            let concerned: BTreeSet<_> = self.set_owner(id, owner.clone()).into_iter().chain(owner).collect();
            concerned.iter().for_each(|app| wakes.wake(app));
        }
    }

    fn read(&self, kind: &GroupKind, metadata: ObjectMeta) -> (Id, Option<ObjectKey>) {
        let ObjectKey { namespace, name } = ObjectKey::of(&metadata);
        let id = Id { kind: kind.clone(), namespace, name };
        let tracking_id = metadata.annotations.as_ref().and_then(|annotations| annotations.get(TRACKING_ID));
        let owner = tracking_id.and_then(|text| id.owner(text, &self.argo_namespace));
        (id, owner)
    }

    fn fail(&self, kind: &GroupKind, why: &str, wakes: &Wakes) {
        let why = format!("furrow can't list the kind {kind}: {why}");
        tracing::warn!("{why}");
        self.set(kind, State::Unreadable(why), wakes);
    }

    fn set(&self, kind: &GroupKind, state: State, wakes: &Wakes) {
        let is_news = match (self.kinds.borrow().get(kind), &state) {
            (Some(State::NotInstalled), State::NotInstalled) => false,
            (Some(State::Unreadable(before)), State::Unreadable(now)) => before != now,
            _ => true,
        };
        if is_news {
            self.kinds.send_modify(|kinds| drop(kinds.insert(kind.clone(), state)));
            wakes.wake_all();
        }
    }
}

async fn discover(client: &Client, kind: &GroupKind) -> kube::Result<Option<Served>> {
    let group = match discovery::group(client, &kind.group).await {
        Err(kube::Error::Discovery(_)) => return Ok(None),
        other => other?,
    };
    let mut resources = group.recommended_resources().into_iter().chain(group.resources_by_stability());
    let found = resources.find(|(resource, _)| resource.kind == kind.kind);
    Ok(found.map(|(resource, abilities)| Served { resource, is_namespaced: abilities.scope == Scope::Namespaced }))
}
