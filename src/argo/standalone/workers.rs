//! One worker for each Application that asks for furrow, and what wakes it.

use std::collections::HashMap;
use std::pin::pin;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};
use kube::runtime::{WatchStreamExt, watcher};
use tokio::sync::Notify;
use tokio::time::Instant;

use super::memory::Memory;
use super::reconcile::reconcile;
use super::status::Stored;
use super::{Shared, applications};
use crate::api_error;
use crate::argo::application::is_served;
use crate::object_key::ObjectKey;

/// Lets a burst of changes become one reconcile.
const SETTLE: Duration = Duration::from_millis(100);
const RETRY: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct Wakes(Mutex<HashMap<ObjectKey, Arc<Bell>>>);

#[derive(Default)]
struct Bell {
    rung: Notify,
    /// Something other than the Application has changed.
    is_due: AtomicBool,
}

impl Bell {
    fn ring(&self) {
        self.is_due.store(true, Ordering::Relaxed);
        self.rung.notify_one();
    }
}

impl Wakes {
    pub fn wake(&self, key: &ObjectKey) {
        if let Some(bell) = self.lock().get(key) {
            bell.ring();
        }
    }

    pub fn wake_all(&self) {
        self.lock().values().for_each(|bell| bell.ring());
    }

    fn lock(&self) -> MutexGuard<'_, HashMap<ObjectKey, Arc<Bell>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Runs until it is dropped.
pub async fn run(shared: &Shared<'_>) {
    let changes = watcher(applications(shared.context, None), watcher::Config::default());
    let mut changes = pin!(changes.default_backoff().touched_objects());
    let mut workers = FuturesUnordered::new();
    loop {
        let change = tokio::select! {
            change = changes.next() => change,
            Some(()) = workers.next() => continue,
        };
        match change {
            Some(Ok(app)) => {
                let (key, mut bells) = (ObjectKey::of(&app.metadata), shared.wakes.lock());
                if let Some(bell) = bells.get(&key) {
                    bell.rung.notify_one();
                } else if is_served(&app) {
                    let bell = bells.entry(key.clone()).or_default().clone();
                    workers.push(work(shared, key, bell));
                }
            }
            Some(Err(error)) => {
                tracing::warn!(kind = "Application", "a watch failed, and will be started again: {error}");
            }
            None => return,
        }
    }
}

/// Ends when the Application is gone, or no longer asks for furrow.
async fn work(shared: &Shared<'_>, key: ObjectKey, bell: Arc<Bell>) {
    let api = applications(shared.context, Some(&key.namespace));
    let (mut memory, mut uid, mut seen, mut next) = (Memory::default(), None, None, Instant::now());
    shared.index.settled().await;
    loop {
        let is_due = bell.is_due.swap(false, Ordering::Relaxed) || next <= Instant::now();
        let result = match api.get_opt(&key.name).await.map(|found| found.filter(is_served)) {
            Ok(None) if bell.rung.notified().now_or_never().is_some() => continue,
            Ok(None) => return drop(shared.wakes.lock().remove(&key)),
            // The echo of its own write.
            Ok(Some(app)) if !is_due && app.metadata.resource_version == seen => Ok(next),
            Ok(Some(app)) => {
                if std::mem::replace(&mut uid, app.metadata.uid.clone()) != uid {
                    memory = Memory::default();
                }
                let mut stored = Stored::new(shared.context, app);
                let result = Box::pin(reconcile(shared, &mut stored, &mut memory)).await;
                seen = stored.raw.metadata.resource_version;
                result.map(|wait| Instant::now() + wait)
            }
            Err(error) => Err(error),
        };
        next = result.unwrap_or_else(|error| {
            if api_error::is_conflict(&error) {
                return Instant::now();
            }
            tracing::warn!(kind = "Application", object = %key, "{}", api_error::describe(&error));
            Instant::now() + RETRY
        });
        let _ = tokio::time::timeout_at(next, bell.rung.notified()).await;
        tokio::time::sleep(SETTLE).await;
    }
}
