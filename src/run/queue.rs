//! Who runs next, and who may keep a runner. Plain data: no clock, no I/O.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use jiff::Timestamp;

use super::Priority;
use crate::object_key::ObjectKey;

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
}

/// All that the queue holds for one object.
#[derive(Clone, Debug)]
pub struct Snapshot<T> {
    pub run: Option<Run<T>>,
    pub place: Option<Place>,
    pub contact: Option<Contact>,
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

    pub fn submit(&mut self, key: &ObjectKey, order: T, priority: Priority, now: Timestamp) {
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
        self.runs.entry(key.clone()).or_insert(run);
        if let Some(place) = self.places.get_mut(key) {
            place.idle_since = None;
        }
    }

    /// Starts the object's run, if its turn has come.
    ///
    /// Only runs whose runner is asking compete, so a pod that won't start holds up no other object.
    pub fn start(&mut self, key: &ObjectKey, now: Timestamp) -> Option<T> {
        let rank = self.rank(key, self.runs.get(key).filter(|run| self.is_ready(key, run))?);
        let busy = self.runs.values().filter(|run| matches!(run.phase, Phase::Starting | Phase::Running)).count();
        let lingering = self.lingering.iter().filter(|other| *other != key).count();
        let is_first = !self.runs.iter().any(|(other, run)| self.is_ready(other, run) && self.rank(other, run) < rank);
        if busy + lingering >= self.limits.concurrent || !is_first {
            return None;
        }
        self.lingering.remove(key);
        self.note_served(key);
        let run = self.runs.get_mut(key)?;
        (run.phase, run.since) = (Phase::Starting, now);
        Some(run.order.clone())
    }

    /// Gives free places to waiting runs, and reclaims idle ones for the rest. Returns who must act.
    pub fn rebalance(&mut self) -> Vec<ObjectKey> {
        let waiting =
            self.runs.iter().filter(|(key, run)| run.phase == Phase::Queued && !self.places.contains_key(key));
        let mut waiting: Vec<_> = waiting.map(|(key, run)| (self.rank(key, run), key)).collect();
        waiting.sort_unstable();
        let free = self.limits.max_runners.saturating_sub(self.places.len());
        let mut woken: Vec<ObjectKey> = waiting.iter().take(free).map(|(_, key)| (*key).clone()).collect();
        let unserved = waiting.len() - woken.len();
        for key in &woken {
            self.places.insert(key.clone(), Place::default());
            // Or a namespace whose pods never start would always be first.
            self.note_served(key);
        }

        let coming_free = self.places.values().filter(|place| place.reclaimed).count();
        let mut idle: Vec<_> =
            self.places.iter_mut().filter(|(_, place)| place.idle_since.is_some() && !place.reclaimed).collect();
        idle.sort_unstable_by_key(|(_, place)| place.idle_since);
        for (key, place) in idle.into_iter().take(unserved.saturating_sub(coming_free)) {
            place.reclaimed = true;
            woken.push(key.clone());
        }
        woken
    }

    /// The namespace goes to the back, or the object could at once retake a place that was reclaimed.
    pub fn vacate(&mut self, key: &ObjectKey) {
        if self.places.remove(key).is_some_and(|place| place.reclaimed) {
            self.note_served(key);
        }
    }

    pub fn queued(&self) -> usize {
        self.runs.values().filter(|run| run.phase == Phase::Queued).count()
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
