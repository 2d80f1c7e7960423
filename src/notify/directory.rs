//! The Notifiers and the labels of namespaces, kept up to date by watches. The CRDs may come and go.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use k8s_openapi::api::core::v1::Namespace;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::api::{ApiResource, DynamicObject};
use kube::core::{Selector, SelectorExt};
use kube::runtime::watcher::{self, Event, watcher};
use kube::{Api, Client, ResourceExt};

use super::backlog::{Audience, Interest};
use super::facts::Labels;
use crate::api::{
    ClusterNotifier, ClusterNotifierSpec, Notifier, NotifierEvent, NotifierStatus, NotifierType,
    RECONCILE_REQUEST_ANNOTATION,
};
use crate::conditions::Problem;

/// Also how soon a CRD that is installed later is noticed.
const WATCH_AGAIN: Duration = Duration::from_secs(5);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct NotifierId {
    /// `None` for a ClusterNotifier.
    pub namespace: Option<String>,
    pub name: String,
}

impl NotifierId {
    /// Its name in a feed.
    pub fn reader(&self) -> String {
        format!("{}/{}", self.resource().kind, self.name)
    }

    pub fn resource(&self) -> ApiResource {
        match self.namespace {
            Some(_) => ApiResource::erase::<Notifier>(&()),
            None => ApiResource::erase::<ClusterNotifier>(&()),
        }
    }
}

impl fmt::Display for NotifierId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.namespace {
            Some(namespace) => write!(f, "Notifier {namespace}/{}", self.name),
            None => write!(f, "ClusterNotifier {}", self.name),
        }
    }
}

/// A Notifier of either kind, as of its last edit.
pub struct Listing {
    pub edition: Edition,
    /// A spec that can't be decoded is this Notifier's problem, and no other's.
    pub settings: Result<Settings, Problem>,
    pub status: NotifierStatus,
}

#[derive(Clone, Default, PartialEq)]
pub struct Edition {
    pub uid: Option<String>,
    pub generation: Option<i64>,
    request: Option<String>,
}

pub struct Settings {
    pub service: NotifierType,
    pub secret: String,
    pub is_suspended: bool,
    events: Vec<NotifierEvent>,
    namespaces: Selector,
    objects: Selector,
}

impl Listing {
    fn of(object: &DynamicObject) -> Self {
        let request = object.annotations().get(RECONCILE_REQUEST_ANNOTATION).cloned();
        Self {
            edition: Edition { uid: object.uid(), generation: object.metadata.generation, request },
            settings: Settings::of(object).map_err(|why| Problem::stall("InvalidSpec", why)),
            status: serde_json::from_value(object.data["status"].clone()).unwrap_or_default(),
        }
    }
}

impl Settings {
    fn of(object: &DynamicObject) -> Result<Self, String> {
        // A Notifier's spec is the same, less one field.
        let spec: ClusterNotifierSpec = serde_path_to_error::deserialize(&object.data["spec"])
            .map_err(|error| format!("the spec can't be read: {error}"))?;
        let selector = |field: &str, selector: Option<LabelSelector>| {
            Selector::try_from(selector.unwrap_or_default()).map_err(|error| format!("spec.{field}: {}", error.0))
        };
        Ok(Self {
            service: spec.service,
            secret: spec.secret_ref.name,
            is_suspended: spec.suspend,
            events: spec.events,
            namespaces: selector("namespaceSelector", spec.namespace_selector)?,
            objects: selector("selector", spec.selector)?,
        })
    }
}

#[derive(Clone, Copy)]
pub enum Kind {
    Notifier,
    ClusterNotifier,
    Namespace,
}

pub enum Change {
    All(Kind, Vec<DynamicObject>),
    Put(Kind, Box<DynamicObject>),
    Remove(Kind, Box<DynamicObject>),
}

#[derive(Default)]
pub struct Directory {
    pub notifiers: BTreeMap<NotifierId, Arc<Listing>>,
    namespaces: BTreeMap<String, Labels>,
    has_notifiers: bool,
    has_cluster_notifiers: bool,
}

impl Directory {
    /// Says whether it may matter. A write of a status doesn't.
    pub fn change(&mut self, change: Change) -> bool {
        let id = |object: &DynamicObject| NotifierId { namespace: object.namespace(), name: object.name_any() };
        match change {
            Change::All(Kind::Namespace, all) => {
                self.namespaces = all.iter().map(|it| (it.name_any(), it.labels().clone())).collect();
                true
            }
            Change::Put(Kind::Namespace, it) => {
                self.namespaces.insert(it.name_any(), it.labels().clone()).as_ref() != Some(it.labels())
            }
            Change::Remove(Kind::Namespace, it) => self.namespaces.remove(&it.name_any()).is_some(),
            Change::All(kind, all) => {
                let is_namespaced = matches!(kind, Kind::Notifier);
                let is_listed = if is_namespaced { &mut self.has_notifiers } else { &mut self.has_cluster_notifiers };
                let is_first = !std::mem::replace(is_listed, true);
                let before = self.notifiers.len();
                self.notifiers.retain(|id, _| id.namespace.is_some() != is_namespaced);
                let matters = is_first || !all.is_empty() || self.notifiers.len() != before;
                self.notifiers.extend(all.iter().map(|it| (id(it), Arc::new(Listing::of(it)))));
                matters
            }
            Change::Put(_, it) => {
                let new = Arc::new(Listing::of(&it));
                self.notifiers.insert(id(&it), new.clone()).is_none_or(|old| old.edition != new.edition)
            }
            Change::Remove(_, it) => self.notifiers.remove(&id(&it)).is_some(),
        }
    }

    /// `None` while that can't be told yet. An object that is gone has no `labels`, and keeps the readers that it has.
    pub fn audience(&self, namespace: &str, labels: Option<&Labels>) -> Option<Audience> {
        if !self.has_notifiers || !self.has_cluster_notifiers {
            return None;
        }
        let within = |namespace: Option<&str>| {
            let first = NotifierId { namespace: namespace.map(str::to_owned), name: String::new() };
            self.notifiers.range(first.clone()..).take_while(move |(id, _)| id.namespace == first.namespace)
        };
        let interest = |listing: &Listing| {
            let (Ok(settings), Some(labels)) = (&listing.settings, labels) else { return Some(Interest::Unknown) };
            let selects = settings.objects.matches(labels)
                && (settings.namespaces.selects_all() || settings.namespaces.matches(self.namespaces.get(namespace)?));
            Some(if selects { Interest::Selects(settings.service, settings.events.clone()) } else { Interest::Passes })
        };
        within(None).chain(within(Some(namespace))).map(|(id, it)| Some((id.reader(), interest(it)?))).collect()
    }
}

/// Runs until it is dropped.
pub async fn watch(client: &Client, tell: impl Fn(Change)) {
    tokio::join!(
        watch_kind(client, Kind::Notifier, ApiResource::erase::<Notifier>(&()), &tell),
        watch_kind(client, Kind::ClusterNotifier, ApiResource::erase::<ClusterNotifier>(&()), &tell),
        watch_kind(client, Kind::Namespace, ApiResource::erase::<Namespace>(&()), &tell),
    );
}

async fn watch_kind(client: &Client, kind: Kind, resource: ApiResource, tell: &impl Fn(Change)) {
    let api = Api::<DynamicObject>::all_with(client.clone(), &resource);
    let start = || watcher(api.clone(), watcher::Config::default()).boxed();
    let (mut events, mut listed, mut complaint) = (start(), Vec::new(), None);
    while let Some(event) = events.next().await {
        match event {
            Ok(Event::Init) => listed.clear(),
            Ok(Event::InitApply(object)) => listed.push(object),
            Ok(Event::InitDone) => {
                complaint = None;
                tell(Change::All(kind, std::mem::take(&mut listed)));
            }
            Ok(Event::Apply(object)) => tell(Change::Put(kind, object.into())),
            Ok(Event::Delete(object)) => tell(Change::Remove(kind, object.into())),
            // The watch fell behind, and lists again.
            Err(watcher::Error::WatchError(status)) if status.code == 410 => {}
            Err(
                watcher::Error::InitialListFailed(kube::Error::Api(status))
                | watcher::Error::WatchStartFailed(kube::Error::Api(status)),
            ) if status.code == 404 => {
                tell(Change::All(kind, Vec::new()));
                tokio::time::sleep(WATCH_AGAIN).await;
                events = start();
            }
            Err(error) => {
                let error = error.to_string();
                if complaint.replace(error.clone()).as_ref() != Some(&error) {
                    tracing::warn!("can't watch {}, so alerts may have to wait: {error}", resource.plural);
                }
                tokio::time::sleep(WATCH_AGAIN).await;
            }
        }
    }
}

#[cfg(test)]
pub mod tests {
    use serde_json::{Value, json};

    use super::*;

    pub fn notifier(namespace: Option<&str>, name: &str, mut spec: Value) -> DynamicObject {
        spec["secretRef"] = json!({"name": "it"});
        serde_json::from_value(json!({"metadata": {"namespace": namespace, "name": name}, "spec": spec})).unwrap()
    }

    #[test]
    fn an_audience_is_known_only_once_all_that_it_rests_on_is() {
        let (mut directory, labels) = (Directory::default(), Labels::from([("tier".into(), "db".into())]));
        let own = [
            notifier(Some("a"), "all", json!({"type": "slack"})),
            notifier(Some("a"), "broken", json!({"type": "pigeon"})),
            notifier(Some("a"), "web", json!({"type": "slack", "selector": {"matchLabels": {"tier": "web"}}})),
            notifier(Some("b"), "stranger", json!({"type": "slack"})),
        ];
        directory.change(Change::All(Kind::Notifier, own.into()));
        assert_eq!(directory.audience("a", Some(&labels)), None);
        let spec = json!({"type": "teams", "namespaceSelector": {"matchLabels": {"env": "prod"}}});
        directory.change(Change::All(Kind::ClusterNotifier, vec![notifier(None, "prod", spec)]));
        assert_eq!(directory.audience("a", Some(&labels)), None);

        let namespace = serde_json::from_value(json!({"metadata": {"name": "a", "labels": {"env": "prod"}}})).unwrap();
        directory.change(Change::Put(Kind::Namespace, namespace));
        let expected = [
            ("ClusterNotifier/prod", Interest::Selects(NotifierType::Teams, Vec::new())),
            ("Notifier/all", Interest::Selects(NotifierType::Slack, Vec::new())),
            ("Notifier/broken", Interest::Unknown),
            ("Notifier/web", Interest::Passes),
        ];
        assert_eq!(directory.audience("a", Some(&labels)), Some(expected.map(|(id, it)| (id.to_owned(), it)).into()));
    }
}
