//! Wakes the objects that wait for a thaw. An object with nothing to apply never hears of a freeze.

use std::collections::HashSet;
use std::sync::{Mutex, MutexGuard, PoisonError};

use futures::{Stream, StreamExt, future, stream};
use kube::Client;
use kube::runtime::watcher::{self, Event};

use super::Context;
use crate::api::{ClusterFreeze, Freeze};
use crate::conditions::Problem;
use crate::freeze::{self, Frozen};
use crate::object_key::ObjectKey;
use crate::watch;

/// The objects that were last found frozen.
#[derive(Default)]
pub struct Freezes(Mutex<HashSet<ObjectKey>>);

impl Freezes {
    pub async fn on(&self, client: &Client, key: &ObjectKey) -> Result<Option<Frozen>, Problem> {
        // Before the read, so that no later thaw is missed.
        self.lock().insert(key.clone());
        let frozen = freeze::in_force(client, key).await;
        if matches!(frozen, Ok(None)) {
            self.forget(key);
        }
        frozen
    }

    pub(super) fn forget(&self, key: &ObjectKey) {
        self.lock().remove(key);
    }

    fn lock(&self) -> MutexGuard<'_, HashSet<ObjectKey>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Runs until it is dropped.
pub async fn run(context: &Context) {
    let all = stream::select(changes::<Freeze>(&context.client), changes::<ClusterFreeze>(&context.client));
    let wake = async |namespace: Option<String>| {
        let is_there = |key: &ObjectKey| namespace.as_ref().is_none_or(|namespace| key.namespace == *namespace);
        let waiting: Vec<_> = context.memory.freezes.lock().extract_if(is_there).collect();
        context.memory.pacer.add(waiting);
        // A queued apply may have to be withdrawn.
        context.runs.applying().iter().filter(|key| is_there(key)).for_each(|key| context.runs.wake(key));
    };
    all.for_each(wake).await;
}

/// The namespace of each change, or `None` if it may bear on any.
fn changes<K: watch::Watched>(client: &Client) -> impl Stream<Item = Option<String>> + use<K> {
    watch::events::<K>(client, watcher::Config::default()).filter_map(|event| {
        future::ready(match event {
            Ok(Event::Apply(changed) | Event::Delete(changed)) => Some(changed.metadata.namespace),
            Ok(Event::InitDone) => Some(None),
            // The kinds may not be installed. Any other failure shows when an object reads them.
            Ok(Event::Init | Event::InitApply(_)) | Err(_) => None,
        })
    })
}
