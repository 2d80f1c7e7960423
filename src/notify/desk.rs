//! Holds every object's feed, and keeps the Secrets in step. No lock is held while an alert is sent.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use futures::future::OptionFuture;
use futures::{StreamExt, TryFutureExt};
use jiff::Timestamp;
use kube::Client;
use kube::api::{ListParams, ObjectMeta};
use tokio::sync::{Notify, watch};
use tokio::time::{sleep, timeout};

use super::backlog;
use super::directory::{Change, Directory, Listing, NotifierId};
use super::facts::Facts;
use super::slot::Slot;
use crate::api::Terraform;
use crate::api_error;
use crate::conditions::Problem;
use crate::object_key::ObjectKey;
use crate::store::feed::{Alert, Feeds, Topic};

const TRY_AGAIN: Duration = Duration::from_secs(3);
/// How often it asks whether an object that is another controller's still exists.
const LOOK_AGAIN: Duration = Duration::from_secs(120);
const WRITES_AT_ONCE: usize = 4;

pub struct Desk {
    client: Client,
    feeds: Feeds,
    /// Other shards keep the feeds of their objects, so what was read of those goes stale.
    is_sharded: bool,
    state: Mutex<State>,
    /// Tells the couriers of a change to a feed or a Notifier.
    changes: watch::Sender<()>,
    has_writes: Notify,
    has_strays: Notify,
}

#[derive(Default)]
struct State {
    directory: Directory,
    slots: BTreeMap<ObjectKey, Slot>,
    /// For Notifiers that are gone: what would resolve their incidents.
    farewells: BTreeMap<NotifierId, Vec<(ObjectKey, Alert)>>,
    /// The Secrets have been read.
    is_loaded: bool,
}

/// The next alert of one object for one Notifier.
pub struct Parcel {
    pub object: ObjectKey,
    pub number: u64,
    pub alert: Alert,
    pub missed: u64,
}

impl Desk {
    pub fn new(client: Client, namespace: &str, is_sharded: bool) -> Self {
        Self {
            feeds: Feeds::new(client.clone(), namespace),
            client,
            is_sharded,
            state: Mutex::default(),
            changes: watch::Sender::new(()),
            has_writes: Notify::new(),
            has_strays: Notify::new(),
        }
    }

    pub async fn note(&self, key: &ObjectKey, facts: Facts, now: Timestamp) -> Result<(), Problem> {
        if self.with_slot(key, |slot| slot.is_ours()) != Some(true) {
            self.take_over(key).await;
        }
        let is_news = {
            let mut state = self.state();
            let slot = state.slots.entry(key.clone()).or_default();
            let before = (slot.is_ours(), slot.feed.entries);
            slot.note(facts, now);
            state.advance(key);
            state.slots.get(key).is_some_and(|slot| slot.wanted().is_some() && before != (true, slot.feed.entries))
        };
        let saved = self.save(key).await;
        if is_news {
            self.changes.send_replace(());
        }
        saved.inspect_err(|_| self.has_writes.notify_one())
    }

    pub fn forget(&self, key: &ObjectKey) {
        let mut state = self.state();
        let Some(slot) = state.slots.get_mut(key) else { return };
        let was_ours = slot.is_ours();
        slot.let_go();
        if slot.is_finished() {
            state.slots.remove(key);
        } else if was_ours && !slot.is_ours() {
            self.has_strays.notify_one();
        }
    }

    pub fn change_directory(&self, change: Change) {
        let mut state = self.state();
        let mut gone: Vec<_> = state.directory.notifiers.keys().cloned().collect();
        if state.directory.change(change) {
            gone.retain(|id| !state.directory.notifiers.contains_key(id));
            gone.into_iter().for_each(|id| state.dismiss(id));
            self.has_writes.notify_one();
        }
    }

    pub fn take_farewells(&self, id: &NotifierId) -> Vec<(ObjectKey, Alert)> {
        self.state().farewells.remove(id).unwrap_or_default()
    }

    pub fn changes(&self) -> watch::Receiver<()> {
        self.changes.subscribe()
    }

    pub fn notifier_ids(&self) -> Vec<NotifierId> {
        self.state().directory.notifiers.keys().cloned().collect()
    }

    pub fn notifier(&self, id: &NotifierId) -> Option<Arc<Listing>> {
        self.state().directory.notifiers.get(id).cloned()
    }

    /// Takes the objects in turn, so that one whose alert is refused holds up no other.
    pub fn next_parcel(&self, id: &NotifierId, after: Option<&ObjectKey>) -> Option<Parcel> {
        let (state, reader) = (self.state(), id.reader());
        let heads = || {
            let slots = state.slots_of(id);
            slots.filter_map(|(key, slot)| Some((key, slot, backlog::waiting_for(&slot.feed, &reader).next()?)))
        };
        let (key, slot, entry) = heads().find(|(key, ..)| Some(*key) > after).or_else(|| heads().next())?;
        let missed = slot.feed.readers.get(&reader).map_or(0, |reader| reader.missed);
        Some(Parcel { object: key.clone(), number: entry.number, alert: entry.alert.clone(), missed })
    }

    pub async fn delivered(&self, id: &NotifierId, parcel: &Parcel) {
        if let Some(slot) = self.state().slots.get_mut(&parcel.object) {
            backlog::delivered(&mut slot.feed, &id.reader(), parcel.number, parcel.missed);
        }
        if self.save(&parcel.object).await.is_err() {
            self.has_writes.notify_one();
        }
    }

    /// What the Notifier has been delivered, and is still open.
    pub fn firing(&self, id: &NotifierId) -> BTreeSet<(ObjectKey, Topic)> {
        let (state, reader) = (self.state(), id.reader());
        let mut firing = BTreeSet::new();
        for (key, Slot { feed, .. }) in state.slots_of(id) {
            let told = feed.readers.get(&reader).into_iter().flat_map(|reader| &reader.told);
            let is_delivered = |topic: &&Topic| backlog::waiting_for(feed, &reader).all(|it| it.alert.topic != **topic);
            firing.extend(told.filter(is_delivered).map(|topic| (key.clone(), *topic)));
        }
        firing
    }

    pub fn open_alert(&self, key: &ObjectKey, topic: Topic) -> Option<Alert> {
        self.state().slots.get(key)?.feed.open.get(&topic).cloned()
    }

    /// Runs until it is dropped.
    pub async fn run(&self) {
        while let Err(error) = self.load().await {
            tracing::warn!("can't read the records of alerts, which have to wait: {}", api_error::describe(&error));
            sleep(TRY_AGAIN).await;
        }
        tokio::join!(self.keep_saved(), self.close_strays());
    }

    async fn load(&self) -> kube::Result<()> {
        let feeds = self.feeds.list().await?;
        let mut state = self.state();
        for (key, stored) in feeds {
            state.slots.entry(key).or_default().adopt(stored, Timestamp::now());
        }
        state.is_loaded = true;
        Ok(())
    }

    async fn keep_saved(&self) {
        loop {
            let unsaved: Vec<_> = {
                let mut state = self.state();
                let mut keys: Vec<_> = state.slots.keys().cloned().collect();
                keys.iter().for_each(|key| state.advance(key));
                state.slots.retain(|_, slot| !slot.is_finished());
                keys.retain(|key| state.slots.get(key).is_some_and(Slot::needs_saving));
                keys
            };
            let saves = futures::stream::iter(unsaved).map(|key| async move { self.save(&key).await.err() });
            let results: Vec<_> = saves.buffer_unordered(WRITES_AT_ONCE).collect().await;
            self.changes.send_replace(());
            match results.into_iter().flatten().next() {
                Some(problem) => {
                    tracing::warn!("{problem}");
                    sleep(TRY_AGAIN).await;
                }
                None => self.has_writes.notified().await,
            }
        }
    }

    /// Ends the alerts of objects that went without a last word, as when a finalizer is removed by hand.
    async fn close_strays(&self) {
        loop {
            let is_stray = |(key, slot): (&ObjectKey, &Slot)| (!slot.is_ours()).then(|| key.clone());
            let mut strays: BTreeSet<_> = self.state().slots.iter().filter_map(is_stray).collect();
            if !strays.is_empty() {
                let exists = |object: &ObjectMeta| _ = strays.remove(&ObjectKey::of(object));
                if crate::watch::each::<Terraform>(&self.client, ListParams::default(), exists).await.is_err() {
                    sleep(TRY_AGAIN).await;
                    continue;
                }
                for key in &strays {
                    self.take_over(key).await;
                }
                for (_, slot) in self.state().slots.iter_mut().filter(|(key, it)| !it.is_ours() && strays.contains(key))
                {
                    slot.note(Facts::default(), Timestamp::now());
                }
                self.has_writes.notify_one();
            }
            _ = timeout(LOOK_AGAIN, self.has_strays.notified()).await;
        }
    }

    /// Goes on from where another shard left the feed. If that can't be read, an alert may be repeated.
    async fn take_over(&self, key: &ObjectKey) {
        let Some(Ok(found)) = OptionFuture::from(self.is_sharded.then(|| self.feeds.read(key))).await else { return };
        let mut state = self.state();
        let slot = state.slots.entry(key.clone()).or_default();
        if !slot.is_ours() {
            *slot = Slot::default();
            found.into_iter().for_each(|stored| slot.adopt(stored, Timestamp::now()));
        }
    }

    /// Makes no request unless the Secret is out of date.
    async fn save(&self, key: &ObjectKey) -> Result<(), Problem> {
        let turn = self.with_slot(key, |slot| slot.needs_saving().then(|| slot.turn.clone()));
        let Some(turn) = turn.flatten() else { return Ok(()) };
        let _turn = turn.lock().await;
        let mut result = self.write(key).await;
        if result.as_ref().is_err_and(api_error::is_conflict) {
            result = self.read_again(key).and_then(|()| self.write(key)).await;
        }
        result.map_err(|error| {
            self.with_slot(key, |slot| slot.is_unsure |= !api_error::is_conflict(&error));
            api_error::problem("StorageOperationFailed", &format!("write Secret {:?}", Feeds::name(key)), &error)
        })
    }

    async fn write(&self, key: &ObjectKey) -> kube::Result<()> {
        let work =
            self.with_slot(key, |slot| slot.needs_saving().then(|| (slot.wanted().cloned(), slot.stored.clone())));
        let stored = match work.flatten() {
            Some((Some(feed), over)) => Some(self.feeds.write(key, feed, over.as_ref()).await?),
            Some((None, Some(over))) => self.feeds.delete(key, &over).await.map(|()| None)?,
            _ => return Ok(()),
        };
        let mut state = self.state();
        let Some(slot) = state.slots.get_mut(key) else { return Ok(()) };
        (slot.stored, slot.is_unsure) = (stored, false);
        if slot.is_finished() {
            state.slots.remove(key);
        } else if slot.needs_saving() {
            self.has_writes.notify_one();
        }
        Ok(())
    }

    async fn read_again(&self, key: &ObjectKey) -> kube::Result<()> {
        let found = self.feeds.read(key).await?;
        let mut state = self.state();
        let Some(slot) = state.slots.get_mut(key) else { return Ok(()) };
        match found {
            Some(theirs) if !slot.is_unsure && slot.stored.as_ref().is_none_or(|ours| ours.feed != theirs.feed) => {
                slot.adopt(theirs, Timestamp::now());
                state.advance(key);
                self.changes.send_replace(());
            }
            ours => slot.stored = ours,
        }
        Ok(())
    }

    fn with_slot<T>(&self, key: &ObjectKey, work: impl FnOnce(&mut Slot) -> T) -> Option<T> {
        self.state().slots.get_mut(key).map(work)
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl State {
    fn advance(&mut self, key: &ObjectKey) {
        if let Some(slot) = self.slots.get_mut(key).filter(|_| self.is_loaded) {
            slot.advance(&self.directory, &key.namespace, Timestamp::now());
        }
    }

    fn dismiss(&mut self, id: NotifierId) {
        let keys: Vec<_> = self.slots_of(&id).map(|(key, _)| key.clone()).collect();
        for key in keys {
            let Some(slot) = self.slots.get_mut(&key) else { continue };
            for alert in backlog::dismiss(&mut slot.feed, &id.reader(), Timestamp::now()) {
                self.farewells.entry(id.clone()).or_default().push((key.clone(), alert));
            }
        }
    }

    /// Those that the Notifier may hear from.
    fn slots_of<'a>(&'a self, id: &'a NotifierId) -> impl Iterator<Item = (&'a ObjectKey, &'a Slot)> {
        let first = ObjectKey::new(id.namespace.clone().unwrap_or_default(), "");
        let is_within = |key: &ObjectKey| id.namespace.as_ref().is_none_or(|namespace| *namespace == key.namespace);
        self.slots.range(first..).take_while(move |(key, _)| is_within(key)).filter(|(_, slot)| slot.is_ours())
    }
}
