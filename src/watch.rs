//! What starts a reconcile. Watches hold metadata only, so no object's content can break one.

use std::fmt::Debug;
use std::hash::{DefaultHasher, Hash, Hasher};

use futures::Stream;
use kube::core::PartialObjectMeta;
use kube::runtime::reflector::{self, ObjectRef};
use kube::runtime::{Controller, PredicateConfig, WatchStreamExt, watcher};
use kube::{Api, Client, Resource};

use crate::object_key::ObjectKey;

pub trait Watched: Resource<DynamicType = ()> + Clone + Debug + Send + Sync + 'static {}
impl<K: Resource<DynamicType = ()> + Clone + Debug + Send + Sync + 'static> Watched for K {}

/// A controller that wakes when a person changes an object, and not for its own status writes.
pub fn controller<K: Watched>(client: &Client) -> Controller<PartialObjectMeta<K>> {
    let (reader, writer) = reflector::store();
    let changes = watcher(Api::<PartialObjectMeta<K>>::all(client.clone()), watcher::Config::default())
        .default_backoff()
        .modify(|object| object.metadata.managed_fields = None)
        .reflect(writer)
        .applied_objects()
        .predicate_filter(edits, PredicateConfig::default());
    Controller::for_stream(changes, reader)
}

/// Every change to the matching objects, deletions and status writes included.
pub fn changes<K: Watched>(
    client: &Client,
    config: watcher::Config,
) -> impl Stream<Item = Result<PartialObjectMeta<K>, watcher::Error>> + Send + use<K> {
    watcher(Api::<PartialObjectMeta<K>>::all(client.clone()), config).default_backoff().touched_objects()
}

pub fn object_ref<K: Watched>(key: &ObjectKey) -> ObjectRef<PartialObjectMeta<K>> {
    ObjectRef::new(&key.name).within(&key.namespace)
}

fn edits<K>(object: &PartialObjectMeta<K>) -> Option<u64> {
    let meta = &object.metadata;
    let mut hasher = DefaultHasher::new();
    (&meta.uid, meta.generation, &meta.annotations, &meta.labels, meta.deletion_timestamp.is_some()).hash(&mut hasher);
    Some(hasher.finish())
}
