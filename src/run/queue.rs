//! Who runs next, and who may keep a runner. Plain data: no clock, no I/O.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};

use super::Priority;
use crate::object_key::ObjectKey;

/// How long a turn is kept for a more urgent run whose runner is on its way.
const HEAD_START: SignedDuration = SignedDuration::from_secs(20);

#[derive(Clone, Copy)]
pub struct Limits {
    /// Runs at once.
    pub concurrent: usize,
    pub max_runners: usize,
    pub runner_idle: Duration,
    /// How long a runner may take to connect.
    pub creation_timeout: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    Queued,
    /// Its turn has come. For an apply, the ledger is being written.
    Starting,
    /// The runner has the job.
    Running,
    /// The outcome waits for a reconcile.
    Ended,
}

/// An object has at most one run.
#[derive(Clone, Debug)]
pub struct Run<T> {
    pub order: T,
    pub phase: Phase,
    pub queued_at: Timestamp,
    /// When it entered its phase, or was given its runner.
    pub since: Timestamp,
    /// The one runner that may take it.
    pub runner: Option<String>,
    /// A runner was launched for it, so a runner's failure is this run's.
    pub launched: bool,
    priority: Priority,
    ticket: u64,
}

impl<T> Run<T> {
    fn has_turn(&self) -> bool {
        matches!(self.phase, Phase::Starting | Phase::Running)
    }
}

/// An object's share of `max_runners`.
#[derive(Clone, Debug, Default)]
pub struct Place {
    pub idle_since: Option<Timestamp>,
    /// Another object needs it.
    pub reclaimed: bool,
}

/// What has been heard from an object's runner.
#[derive(Clone, Debug)]
pub struct Contact {
    pub runner: String,
    /// How many of its requests for work are open.
    pub polls: usize,
    pub last_heard: Timestamp,
    /// It stands still for a person, as a controller before this one told it to.
    pub is_in_earlier_session: bool,
}

impl Contact {
    pub fn new(runner: &str, polls: usize, last_heard: Timestamp) -> Self {
        Self { runner: runner.to_owned(), polls, last_heard, is_in_earlier_session: false }
    }
}

/// All that the queue holds for one object.
#[derive(Clone, Debug)]
pub struct Snapshot<T> {
    pub run: Option<Run<T>>,
    pub place: Option<Place>,
    pub contact: Option<Contact>,
}

impl<T> Snapshot<T> {
    /// Since when its run has been waiting for one of `max_runners`, if it is.
    pub fn unplaced_since(&self) -> Option<Timestamp> {
        self.run.as_ref().filter(|run| run.phase == Phase::Queued && self.place.is_none()).map(|run| run.since)
    }
}

pub struct Queue<T> {
    limits: Limits,
    pub runs: HashMap<ObjectKey, Run<T>>,
    pub places: HashMap<ObjectKey, Place>,
    pub contacts: HashMap<ObjectKey, Contact>,
    /// Objects that keep their turn between a plan and its apply, which a long wait would make stale.
    pub lingering: HashSet<ObjectKey>,
    /// The ticket at which each namespace last got a turn or a place.
    last_served: HashMap<String, u64>,
    tickets: u64,
}

impl<T: Clone> Queue<T> {
    pub fn new(limits: Limits) -> Self {
        let (runs, places, contacts, lingering, last_served) = Default::default();
        Self { limits, runs, places, contacts, lingering, last_served, tickets: 0 }
    }

    pub fn snapshot(&self, key: &ObjectKey) -> Snapshot<T> {
        Snapshot {
            run: self.runs.get(key).cloned(),
            place: self.places.get(key).cloned(),
            contact: self.contacts.get(key).cloned(),
        }
    }

    /// An order that takes the place of a queued one keeps its time in line, and the runner that is starting for it.
    pub fn submit(&mut self, key: &ObjectKey, order: T, priority: Priority, now: Timestamp) {
        if let Some(run) = self.runs.get_mut(key) {
            if run.phase == Phase::Queued {
                (run.order, run.priority, run.runner, run.since) = (order, priority, None, now);
            }
            return;
        }
        self.tickets += 1;
        let run = Run {
            order,
            phase: Phase::Queued,
            queued_at: now,
            since: now,
            runner: None,
            launched: false,
            priority,
            ticket: self.tickets,
        };
        self.runs.insert(key.clone(), run);
        if let Some(place) = self.places.get_mut(key) {
            place.idle_since = None;
        }
    }

    /// Starts the object's run, if its turn has come.
    ///
    /// Only runs whose runner is asking compete, so a pod that won't start costs others one turn for a moment.
    pub fn start(&mut self, key: &ObjectKey, now: Timestamp) -> Option<T> {
        let rank = self.rank(key, self.runs.get(key).filter(|run| self.is_ready(key, run))?);
        let mut asking = self.contacts.keys().filter_map(|other| Some((other, self.runs.get(other)?)));
        if asking.any(|(other, run)| self.is_ready(other, run) && self.rank(other, run) < rank) {
            return None;
        }
        let busy = self.runs.values().filter(|run| run.has_turn()).count();
        let lingering = self.lingering.iter().filter(|other| *other != key).count();
        let is_place_coming = self.places.values().any(|place| place.reclaimed);
        let is_awaited = |(other, run): (&ObjectKey, &Run<T>)| {
            let is_urgent = run.priority < rank.0 && run.phase == Phase::Queued;
            is_urgent
                && now.duration_since(run.since) < HEAD_START
                && (is_place_coming || self.places.contains_key(other))
        };
        if busy + lingering + usize::from(self.runs.iter().any(is_awaited)) >= self.limits.concurrent {
            return None;
        }
        self.lingering.remove(key);
        self.note_served(key);
        let run = self.runs.get_mut(key)?;
        (run.phase, run.since) = (Phase::Starting, now);
        Some(run.order.clone())
    }

    /// Gives free places to waiting runs, and reclaims others for the rest. Returns who must act.
    pub fn rebalance(&mut self) -> Vec<ObjectKey> {
        let mut woken = self.fill_places();
        woken.extend(self.reclaim_places());
        woken
    }

    fn fill_places(&mut self) -> Vec<ObjectKey> {
        let free = self.limits.max_runners.saturating_sub(self.places.len());
        if free == 0 {
            return Vec::new();
        }
        let mut waiting: Vec<_> = self.unplaced().map(|(key, run)| (self.rank(key, run), key)).collect();
        waiting.sort_unstable();
        let placed: Vec<ObjectKey> = waiting.into_iter().take(free).map(|(_, key)| key.clone()).collect();
        for key in &placed {
            self.places.insert(key.clone(), Place::default());
            // Or a namespace whose pods never start would always be first.
            self.note_served(key);
        }
        placed
    }

    /// The longest idle go first. Then a check that hasn't started makes way for a more urgent run, the last in line first.
    fn reclaim_places(&mut self) -> Vec<ObjectKey> {
        let held = || self.places.iter().filter(|(_, place)| !place.reclaimed);
        let coming_free = self.places.len() - held().count();
        let mut idle: Vec<_> = held().filter_map(|(key, place)| Some((place.idle_since?, key))).collect();
        idle.sort_unstable();
        let wanted = if idle.is_empty() { 0 } else { self.unplaced().take(coming_free + idle.len()).count() };
        let mut taken: Vec<_> = idle.iter().take(wanted.saturating_sub(coming_free)).map(|(_, key)| *key).collect();

        let checks = held().filter_map(|(key, _)| Some((key, self.runs.get(key)?)));
        let checks = checks.filter(|(_, run)| run.phase == Phase::Queued && run.priority > Priority::Change);
        let mut checks: Vec<_> = checks.map(|(key, run)| (self.rank(key, run), key)).collect();
        checks.sort_unstable();
        let urgent = self.runs.iter().filter(|(_, run)| run.priority <= Priority::Change && run.phase == Phase::Queued);
        let urgent =
            urgent.filter(|(key, _)| !self.places.contains_key(key)).take(coming_free + taken.len() + checks.len());
        let unserved = urgent.count().saturating_sub(coming_free + taken.len());
        taken.extend(checks.iter().rev().take(unserved).map(|(_, key)| *key));

        let taken: Vec<ObjectKey> = taken.into_iter().cloned().collect();
        for key in &taken {
            self.places.entry(key.clone()).and_modify(|place| place.reclaimed = true);
        }
        taken
    }

    fn unplaced(&self) -> impl Iterator<Item = (&ObjectKey, &Run<T>)> {
        self.runs.iter().filter(|(key, run)| run.phase == Phase::Queued && !self.places.contains_key(key))
    }

    /// The namespace goes to the back, or the object could at once retake a place that was reclaimed.
    pub fn vacate(&mut self, key: &ObjectKey) {
        if self.places.remove(key).is_some_and(|place| place.reclaimed) {
            self.note_served(key);
        }
    }

    /// Drops what was heard from the runner of an object that isn't served, once that runner has stopped asking.
    pub fn drop_stray_contact(&mut self, key: &ObjectKey) {
        if !self.places.contains_key(key) && self.contacts.get(key).is_some_and(|contact| contact.polls == 0) {
            self.contacts.remove(key);
        }
    }

    pub fn queued(&self) -> usize {
        self.runs.values().filter(|run| run.phase == Phase::Queued).count()
    }

    /// When the run that has waited longest was queued.
    pub fn oldest(&self) -> Option<Timestamp> {
        self.runs.values().filter(|run| run.phase == Phase::Queued).map(|run| run.queued_at).min()
    }

    fn note_served(&mut self, key: &ObjectKey) {
        self.tickets += 1;
        self.last_served.insert(key.namespace.clone(), self.tickets);
    }

    fn is_ready(&self, key: &ObjectKey, run: &Run<T>) -> bool {
        let is_asking = |contact: &Contact| contact.polls > 0 && run.runner.as_ref() == Some(&contact.runner);
        run.phase == Phase::Queued && self.contacts.get(key).is_some_and(is_asking)
    }

    /// By priority, then namespaces in turn, then first come.
    fn rank(&self, key: &ObjectKey, run: &Run<T>) -> (Priority, u64, u64) {
        (run.priority, self.last_served.get(&key.namespace).copied().unwrap_or_default(), run.ticket)
    }
}

#[cfg(test)]
mod tests;
