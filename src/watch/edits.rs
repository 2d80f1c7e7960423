//! Picks from a watch's events those that a person caused.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::mem;

use kube::api::ObjectMeta;
use kube::core::PartialObjectMeta;
use kube::runtime::watcher::Event;

use super::Pacer;
use crate::object_key::ObjectKey;

pub struct Edits {
    pacer: Pacer,
    /// A hash of what a person can change, for each object.
    known: HashMap<ObjectKey, u64>,
    /// The listing in progress: that hash, and the resourceVersion.
    listed: HashMap<ObjectKey, (u64, u64)>,
}

impl Edits {
    pub fn new(pacer: Pacer) -> Self {
        Self { pacer, known: HashMap::new(), listed: HashMap::new() }
    }

    /// Gives the object if it needs a reconcile at once.
    pub fn take<K>(&mut self, event: Event<PartialObjectMeta<K>>) -> Option<PartialObjectMeta<K>> {
        match event {
            Event::Apply(object) => {
                let hash = hash(&object.metadata);
                return (self.known.insert(ObjectKey::of(&object.metadata), hash) != Some(hash)).then_some(object);
            }
            Event::Delete(object) => {
                self.known.remove(&ObjectKey::of(&object.metadata));
                // Otherwise the reconcile that removed its finalizer has seen to it.
                return object.metadata.deletion_timestamp.is_none().then_some(object);
            }
            Event::Init => self.listed.clear(),
            Event::InitApply(PartialObjectMeta { metadata, .. }) => {
                let version = metadata.resource_version.as_ref().and_then(|version| version.parse().ok());
                self.listed.insert(ObjectKey::of(&metadata), (hash(&metadata), version.unwrap_or_default()));
            }
            Event::InitDone => self.end_listing(),
        }
        None
    }

    /// The last written come first: those were edited while nothing watched, or were in mid-run.
    fn end_listing(&mut self) {
        let (mut gone, mut changed) = (mem::take(&mut self.known), Vec::new());
        for (key, (hash, version)) in mem::take(&mut self.listed) {
            if gone.remove(&key) != Some(hash) {
                changed.push((Reverse(version), key.clone()));
            }
            self.known.insert(key, hash);
        }
        changed.sort_unstable();
        self.pacer.add_listing(changed.into_iter().map(|(_, key)| key).chain(gone.into_keys()));
    }
}

fn hash(meta: &ObjectMeta) -> u64 {
    let mut hasher = DefaultHasher::new();
    (&meta.uid, meta.generation, &meta.annotations, &meta.labels, meta.deletion_timestamp.is_some()).hash(&mut hasher);
    hasher.finish()
}

#[cfg(test)]
mod tests {
    use futures::{FutureExt, StreamExt};
    use kube::core::PartialObjectMetaExt;

    use super::*;
    use crate::api::Terraform;

    fn object(name: &str, generation: i64, version: u64) -> PartialObjectMeta<Terraform> {
        let (name, generation, resource_version) = (Some(name.into()), Some(generation), Some(version.to_string()));
        ObjectMeta { name, generation, resource_version, ..ObjectMeta::default() }.into_request_partial()
    }

    fn paced_after(edits: &mut Edits, listing: [PartialObjectMeta<Terraform>; 2]) -> Vec<String> {
        for event in [Event::Init].into_iter().chain(listing.map(Event::InitApply)).chain([Event::InitDone]) {
            assert!(edits.take(event).is_none());
        }
        let mut releases = edits.pacer.releases().boxed();
        std::iter::from_fn(|| releases.next().now_or_never()?).map(|key| key.name).collect()
    }

    #[tokio::test]
    async fn an_edit_goes_at_once_a_listing_is_paced_and_a_status_write_is_nothing() {
        let mut edits = Edits::new(Pacer::default());
        assert_eq!(paced_after(&mut edits, [object("a", 1, 9), object("b", 1, 10)]), ["b", "a"]);
        assert!(edits.take(Event::Apply(object("a", 1, 11))).is_none());
        assert!(edits.take(Event::Apply(object("a", 2, 12))).is_some());
        assert_eq!(paced_after(&mut edits, [object("a", 2, 13), object("c", 1, 14)]), ["c", "b"]);
        assert!(edits.take(Event::Delete(object("a", 2, 15))).is_some());
    }
}
