//! Keeps a state, its ledger and its history by a finalizer, so that they can be copied out of a
//! namespace that is being deleted. One that is deleted alone is let go at once.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use kube::api::{ListParams, ObjectMeta};
use kube::{Api, ResourceExt};
use tokio::sync::Notify;

use super::mark::{self, is_marked};
use super::needs::{Kind, Need};
use super::observe::Observation;
use super::report::warn_of;
use super::world::Writer;
use super::{Context, FINALIZER};
use crate::api::{IN_USE_FINALIZER, Terraform};
use crate::api_error;
use crate::conditions::Problem;
use crate::object_key::ObjectKey;
use crate::store::{self, Ledger, Store};

const FAILED: &str = "StorageOperationFailed";
/// With no object left to say what it waits for, a namespace is not kept for ever.
const MOST_COPY_ATTEMPTS: u32 = 30;
const REVIEW_AGAIN: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct Custody {
    /// The Secrets that have the finalizer, and whether each was deleted.
    marked: Mutex<HashMap<ObjectKey, bool>>,
    deleted: Notify,
}

impl Custody {
    pub(super) fn note_change(&self, secret: ObjectKey, metadata: &ObjectMeta) {
        let is_deleted = metadata.deletion_timestamp.is_some();
        match is_marked(metadata) {
            true => self.lock().insert(secret, is_deleted),
            false => self.lock().remove(&secret),
        };
        if is_deleted {
            self.deleted.notify_one();
        }
    }

    fn lock(&self) -> MutexGuard<'_, HashMap<ObjectKey, bool>> {
        self.marked.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The state of an object that only reads it is its writer's to keep.
pub fn names(seen: &Observation) -> Vec<String> {
    let (store, ledger) = (&seen.store, &seen.world.ledger);
    let recorded = ledger.state.as_ref().map_or(0, |version| version.stored.parts);
    let parts = seen.state.as_ref().map_or(recorded, |state| state.parts);
    let parts = if matches!(seen.world.writer, Writer::Other(_)) { 0 } else { parts };
    [store.state_names(parts), store.record_names(ledger)].concat()
}

/// Makes no request for what is kept already.
pub async fn keep(context: &Context, namespace: &str, names: Vec<String>) -> Result<(), Problem> {
    for secret in names.into_iter().map(|name| ObjectKey::new(namespace, name)) {
        if !context.memory.custody.lock().contains_key(&secret) {
            set_mark(context, secret, true).await?;
        }
    }
    Ok(())
}

pub async fn give_up(context: &Context, namespace: &str, names: Vec<String>) -> Result<(), Problem> {
    for name in names {
        set_mark(context, ObjectKey::new(namespace, name), false).await?;
    }
    Ok(())
}

/// For an object of which only the ledger is known, if that.
pub async fn end(context: &Context, key: &ObjectKey, store: &Store, ledger: &Ledger) -> Result<(), Problem> {
    if let Some(uid) = store::ending_namespace(&context.client, &key.namespace).await? {
        return evacuate(context, key, store, &uid).await.map(drop);
    }
    let parts = ledger.state.as_ref().map_or(1, |version| version.stored.parts);
    give_up(context, &key.namespace, [store.state_names(parts), store.record_names(ledger)].concat()).await
}

/// Says where the copies are. The originals go once the namespace has no object left.
pub async fn evacuate(context: &Context, key: &ObjectKey, store: &Store, uid: &str) -> Result<Option<String>, Problem> {
    let copies = store.copy_out(uid, &context.options.namespace).await?;
    copies
        .iter()
        .for_each(|copies| tracing::warn!(object = %key, "its namespace is deleted; its state is in {copies}"));
    Ok(copies)
}

/// Runs until it is dropped.
pub async fn run(context: &Context) {
    let custody = &context.memory.custody;
    let mut failures = HashMap::<String, u32>::new();
    loop {
        let mut deleted = BTreeMap::<String, Vec<String>>::new();
        for (secret, _) in custody.lock().iter().filter(|(_, is_deleted)| **is_deleted) {
            deleted.entry(secret.namespace.clone()).or_default().push(secret.name.clone());
        }
        let pause = if deleted.is_empty() { Duration::MAX } else { REVIEW_AGAIN };
        failures.retain(|namespace, _| deleted.contains_key(namespace));
        for (namespace, names) in deleted {
            let failures = failures.entry(namespace.clone()).or_default();
            if let Err(problem) = review(context, &namespace, names, *failures < MOST_COPY_ATTEMPTS).await {
                *failures += 1;
                tracing::warn!(namespace, "{problem}");
            }
        }
        let _ = tokio::time::timeout(pause, custody.deleted.notified()).await;
    }
}

async fn review(context: &Context, namespace: &str, deleted: Vec<String>, must_copy: bool) -> Result<(), Problem> {
    if let Some(uid) = store::ending_namespace(&context.client, namespace).await? {
        let objects = Api::<Terraform>::namespaced(context.client.clone(), namespace);
        let objects = api_error::found(objects.list_metadata(&ListParams::default()).await);
        let objects = objects.map_err(|error| api_error::problem(FAILED, "list objects", &error))?;
        let mut is_awaited = false;
        for object in objects.iter().flatten().filter(|it| it.finalizers().iter().any(|name| name == FINALIZER)) {
            // One that was deleted before its namespace hears nothing of that.
            context.runs.wake(&ObjectKey::of(&object.metadata));
            is_awaited = true;
        }
        if is_awaited {
            return Ok(());
        }
        // An object whose finalizer was removed by hand has copied nothing.
        let (store, _) = Store::without_ledger(&context.client, &ObjectKey::new(namespace, ""));
        for name in &deleted {
            let copied = store.copy_one(name, &uid, &context.options.namespace).await;
            if must_copy { copied? } else { warn_of(&ObjectKey::new(namespace, name), copied) }
        }
    }
    give_up(context, namespace, deleted).await
}

async fn set_mark(context: &Context, key: ObjectKey, wanted: bool) -> Result<(), Problem> {
    let need = Need { kind: Kind::Secret, key };
    let mut found = mark::set(&context.client, &need, wanted, store::is_record).await;
    if found.as_ref().is_err_and(api_error::is_conflict) {
        found = mark::set(&context.client, &need, wanted, store::is_record).await;
    }
    let attempt = format!("set the finalizer {IN_USE_FINALIZER} of Secret {:?}", need.key.name);
    let found = found.map_err(|error| api_error::problem(FAILED, &attempt, &error))?;
    // Only the watch adds one, so that this can't undo news of a deletion.
    if !found.is_some_and(|found| is_marked(&found)) {
        context.memory.custody.lock().remove(&need.key);
    }
    Ok(())
}
