//! Wakes each object when something that it refers to changes. The watches hold no object.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::{Mutex, MutexGuard, PoisonError};

use futures::{Stream, StreamExt, stream};
use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use kube::Client;
use kube::api::ObjectMeta;
use kube::core::PartialObjectMeta;
use kube::runtime::watcher::{self, Event};

use super::needs::{self, Kind, Need};
use super::{Context, dependencies};
use crate::api::{GitRepository, Terraform};
use crate::live::Live;
use crate::object_key::ObjectKey;
use crate::{store, watch};

#[derive(Default)]
pub struct Interests(Mutex<Index>);

#[derive(Default)]
struct Index {
    by_object: HashMap<ObjectKey, BTreeSet<Need>>,
    by_need: BTreeMap<Need, BTreeSet<ObjectKey>>,
}

impl Interests {
    /// Starts afresh from the spec. This comes before the reads, so that no later change is missed.
    pub(super) fn reset(&self, object: &Live<Terraform>) {
        let (key, mut index) = (object.key(), self.lock());
        index.remove(&key);
        let Ok(spec) = &object.spec else { return };
        let outputs = spec.write_outputs_to_secret.iter().map(|it| ObjectKey::new(&key.namespace, &it.name));
        let all = (needs::data(&key, spec).into_iter())
            .chain(outputs.map(|key| Need { kind: Kind::Secret, key }))
            .chain(dependencies::of(&key, spec).into_iter().map(|key| Need { kind: Kind::Terraform, key }));
        all.for_each(|need| _ = index.add(&key, need));
    }

    /// Says whether that is new.
    pub(super) fn add(&self, object: &ObjectKey, kind: Kind, key: ObjectKey) -> bool {
        self.lock().add(object, Need { kind, key })
    }

    pub(super) fn forget(&self, object: &ObjectKey) {
        self.lock().remove(object);
    }

    fn lock(&self) -> MutexGuard<'_, Index> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Index {
    fn add(&mut self, object: &ObjectKey, need: Need) -> bool {
        self.by_object.entry(object.clone()).or_default().insert(need.clone());
        self.by_need.entry(need).or_default().insert(object.clone())
    }

    fn remove(&mut self, object: &ObjectKey) {
        for need in self.by_object.remove(object).unwrap_or_default() {
            if self.by_need.get_mut(&need).is_some_and(|users| users.remove(object) && users.is_empty()) {
                self.by_need.remove(&need);
            }
        }
    }
}

/// Runs until it is dropped.
pub async fn run(context: &Context) {
    let client = &context.client;
    let mut watches = vec![
        changes::<Terraform>(client, Kind::Terraform).boxed(),
        changes::<Secret>(client, Kind::Secret).boxed(),
        changes::<ConfigMap>(client, Kind::ConfigMap).boxed(),
    ];
    watches.extend(context.sources.is_builtin().then(|| changes::<GitRepository>(client, Kind::GitRepository).boxed()));
    let each = stream::select_all(watches).for_each(async |Change { need, metadata, is_listed }| {
        let users = context.memory.interests.lock().by_need.get(&need).cloned().unwrap_or_default();
        match is_listed {
            true => context.memory.pacer.add(users),
            false => users.iter().for_each(|user| context.runs.wake(user)),
        }
        match need.kind == Kind::Secret && store::is_record(&metadata) {
            true => context.memory.custody.note_change(need.key, &metadata),
            false => context.memory.in_use.note_change(need, &metadata),
        }
    });
    each.await;
}

struct Change {
    need: Need,
    metadata: ObjectMeta,
    /// A watch has begun again, and it is most likely as it was.
    is_listed: bool,
}

fn changes<K: watch::Watched>(client: &Client, kind: Kind) -> impl Stream<Item = Change> + use<K> {
    let change = move |event: Result<Event<PartialObjectMeta<K>>, watcher::Error>| {
        let event = event.inspect_err(|error| tracing::warn!("can't watch {kind:?} objects: {error}")).ok()?;
        let (metadata, is_listed) = match event {
            Event::InitApply(object) => (object.metadata, true),
            Event::Apply(object) | Event::Delete(object) => (object.metadata, false),
            Event::Init | Event::InitDone => return None,
        };
        Some(Change { need: Need { kind, key: ObjectKey::of(&metadata) }, metadata, is_listed })
    };
    watch::events::<K>(client, watcher::Config::default()).filter_map(move |event| std::future::ready(change(event)))
}
