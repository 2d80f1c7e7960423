//! What starts a reconcile. Watches hold metadata only, so no object's content can break one.

mod edits;
mod pacer;

use std::fmt::Debug;

use futures::{Stream, StreamExt, TryStreamExt, future};
use kube::api::{ListParams, ObjectMeta};
use kube::core::PartialObjectMeta;
use kube::runtime::reflector::{self, ObjectRef};
use kube::runtime::watcher::Event;
use kube::runtime::{Controller, WatchStreamExt, watcher};
use kube::{Api, Client, Resource};

pub use pacer::{Look, Pacer};

use self::edits::Edits;
use crate::object_key::ObjectKey;
use crate::shard::Shard;

const PAGE: u32 = 500;

pub trait Watched: Resource<DynamicType = ()> + Clone + Debug + Send + Sync + 'static {}
impl<K: Resource<DynamicType = ()> + Clone + Debug + Send + Sync + 'static> Watched for K {}

/// A controller that wakes when a person changes an object, and not for its own status writes.
/// The objects that it finds at its start go through `pacer`. One that leaves the shard is "not found".
pub fn controller<K: Watched>(client: &Client, shard: &Shard, pacer: &Pacer) -> Controller<PartialObjectMeta<K>> {
    let ((reader, mut writer), mut edits) = (reflector::store(), Edits::new(pacer.clone()));
    let events = events::<K>(client, watcher::Config::default().labels_from(shard.selector()));
    let changes = events.try_filter_map(move |event| {
        let kept = event.clone().modify(|object| object.metadata = identity(&object.metadata));
        writer.apply_watcher_event(&kept);
        future::ready(Ok(edits.take(event)))
    });
    Controller::for_stream(changes, reader).reconcile_on(pacer.releases().map(|key| object_ref(&key)))
}

/// Every change to the matching objects, deletions and status writes included.
pub fn changes<K: Watched>(
    client: &Client,
    config: watcher::Config,
) -> impl Stream<Item = Result<PartialObjectMeta<K>, watcher::Error>> + Send + use<K> {
    events(client, config).touched_objects()
}

/// The same, where it matters that a watch begins with every object, changed or not.
pub fn events<K: Watched>(
    client: &Client,
    config: watcher::Config,
) -> impl Stream<Item = Result<Event<PartialObjectMeta<K>>, watcher::Error>> + Send + use<K> {
    watcher(Api::<PartialObjectMeta<K>>::all(client.clone()), config).default_backoff()
}

/// Shows `visit` each matching object in the cluster, with one page in memory at a time.
pub async fn each<K: Watched>(
    client: &Client,
    params: ListParams,
    mut visit: impl FnMut(&ObjectMeta),
) -> kube::Result<()> {
    let (api, mut params) = (Api::<PartialObjectMeta<K>>::all(client.clone()), params.limit(PAGE));
    loop {
        let page = api.list(&params).await?;
        page.iter().for_each(|object| visit(&object.metadata));
        match page.metadata.continue_.filter(|token| !token.is_empty()) {
            Some(token) => params = params.continue_token(&token),
            None => return Ok(()),
        }
    }
}

pub fn object_ref<K: Watched>(key: &ObjectKey) -> ObjectRef<PartialObjectMeta<K>> {
    ObjectRef::new(&key.name).within(&key.namespace)
}

/// Annotations can hold a copy of the whole object.
fn identity(metadata: &ObjectMeta) -> ObjectMeta {
    let ObjectMeta { name, namespace, uid, generation, .. } = metadata.clone();
    ObjectMeta { name, namespace, uid, generation, ..ObjectMeta::default() }
}
