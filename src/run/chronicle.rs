//! Stores runs and their logs in the background, so that no run waits for that or fails of it.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use kube::Client;

use crate::conditions::Problem;
use crate::object_key::ObjectKey;
use crate::protocol::RunLog;
use crate::store::{RunDetail, RunRecord, Store};

const WRITING_TIME: Duration = Duration::from_secs(15);
const MOST_ATTEMPTS: u32 = 4;
/// After a failure, and between two writes of a live log however often a runner sends it.
const PAUSE: Duration = Duration::from_secs(1);
const MOST_UNSTORED: usize = 8;

#[derive(Clone)]
pub struct Chronicle {
    client: Client,
    desks: Arc<Mutex<HashMap<ObjectKey, Desk>>>,
}

/// What is yet to be stored for one object.
#[derive(Default)]
struct Desk {
    /// The whole log of a run whose end is not known yet, with that run's id.
    last_log: Option<(String, RunLog)>,
    live: Option<RunDetail>,
    ended: Vec<RunDetail>,
    /// There while a task is writing. It is held for each write.
    pen: Option<Arc<tokio::sync::Mutex<()>>>,
}

enum Entry {
    Live(Box<RunDetail>),
    Ended(Vec<RunDetail>),
}

impl Chronicle {
    pub fn new(client: Client) -> Self {
        Self { client, desks: Arc::default() }
    }

    pub(super) fn show(&self, key: &ObjectKey, run: RunDetail) {
        self.put(key, |desk| desk.live = Some(run));
    }

    pub(super) fn hold_log(&self, key: &ObjectKey, run: &str, log: RunLog) {
        self.desks().entry(key.clone()).or_default().last_log = Some((run.to_owned(), log));
    }

    pub fn add(&self, key: &ObjectKey, record: RunRecord) {
        self.put(key, |desk| {
            let shown = desk.live.take_if(|live| live.record.id == record.id).map(|live| live.log);
            let whole = desk.last_log.take_if(|(run, _)| *run == record.id).map(|(_, log)| log);
            desk.ended.push(RunDetail { record, log: whole.or(shown).unwrap_or_default() });
            desk.ended.drain(..desk.ended.len().saturating_sub(MOST_UNSTORED));
        });
    }

    /// For a run that is not worth a record.
    pub fn pass_over(&self, key: &ObjectKey) {
        let mut desks = self.desks();
        match desks.get_mut(key) {
            Some(desk) if desk.pen.is_some() => desk.last_log = None,
            _ => drop(desks.remove(key)),
        }
    }

    /// Deletes all that is stored of the object's runs, after any write that is under way.
    pub async fn erase(&self, key: &ObjectKey) -> Result<(), Problem> {
        let pen = self.desks().remove(key).and_then(|desk| desk.pen);
        if let Some(pen) = pen {
            drop(pen.lock().await);
        }
        Store::without_ledger(&self.client, key).0.delete_runs().await
    }

    pub(super) fn forget(&self, key: &ObjectKey) {
        self.desks().remove(key);
    }

    fn put(&self, key: &ObjectKey, change: impl FnOnce(&mut Desk)) {
        let mut desks = self.desks();
        let desk = desks.entry(key.clone()).or_default();
        change(desk);
        if desk.pen.is_none() {
            tokio::spawn(self.clone().write_all(key.clone(), desk.pen.insert(Arc::default()).clone()));
        }
    }

    async fn write_all(self, key: ObjectKey, pen: Arc<tokio::sync::Mutex<()>>) {
        let (store, mut failures) = (Store::without_ledger(&self.client, &key).0, 0);
        loop {
            let held = pen.lock().await;
            let Some(entry) = self.take_next(&key, &pen) else { return };
            let writing = async {
                match &entry {
                    Entry::Live(run) => store.write_live_run((**run).clone()).await,
                    Entry::Ended(runs) => store.add_runs(runs).await,
                }
            };
            let written = tokio::time::timeout(WRITING_TIME, writing).await;
            let written = written.map_or(Err("the API server is too slow".into()), |it| it.map_err(|it| it.message));
            drop(held);
            match (written, entry) {
                (Ok(()), Entry::Ended(_)) => failures = 0,
                // The next one replaces it.
                (_, Entry::Live(_)) => tokio::time::sleep(PAUSE).await,
                (Err(_), Entry::Ended(runs)) if failures + 1 < MOST_ATTEMPTS => {
                    self.desks().entry(key.clone()).and_modify(|desk| drop(desk.ended.splice(..0, runs)));
                    tokio::time::sleep(PAUSE * 2u32.pow(failures)).await;
                    failures += 1;
                }
                (Err(why), Entry::Ended(_)) => {
                    tracing::warn!(object = %key, "a run is left out of the history: {why}");
                    failures = 0;
                }
            }
        }
    }

    /// `None` ends the task that has `pen`.
    fn take_next(&self, key: &ObjectKey, pen: &Arc<tokio::sync::Mutex<()>>) -> Option<Entry> {
        let mut desks = self.desks();
        let desk = desks.get_mut(key).filter(|desk| desk.pen.as_ref().is_some_and(|its| Arc::ptr_eq(its, pen)))?;
        if !desk.ended.is_empty() {
            return Some(Entry::Ended(std::mem::take(&mut desk.ended)));
        }
        if let Some(run) = desk.live.take() {
            return Some(Entry::Live(Box::new(run)));
        }
        desk.pen = None;
        if desk.last_log.is_none() {
            desks.remove(key);
        }
        None
    }

    fn desks(&self) -> MutexGuard<'_, HashMap<ObjectKey, Desk>> {
        self.desks.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
