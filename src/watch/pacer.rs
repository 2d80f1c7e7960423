//! Looks that every object needs and none is waiting for, as after a restart. They are let through
//! a few at a time, so that an edit, a commit or the end of a run never queues behind thousands.

use std::collections::{HashMap, HashSet, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use futures::{Stream, stream};
use tokio::sync::Notify;
use tokio::time::{Instant, timeout_at};

use crate::object_key::ObjectKey;

const AT_ONCE: usize = 8;
/// A look that takes longer, as at a server that hangs, makes way for the next.
const TURN: Duration = Duration::from_secs(1);

#[derive(Clone, Default)]
pub struct Pacer(Arc<Shared>);

#[derive(Default)]
struct Shared {
    line: Mutex<Line>,
    moved: Notify,
}

#[derive(Default)]
struct Line {
    order: VecDeque<ObjectKey>,
    /// Those in `order` that no reconcile has begun with since.
    waiting: HashSet<ObjectKey>,
    /// When each look that has not ended was let through.
    released: HashMap<ObjectKey, Instant>,
    is_listed: bool,
}

/// A reconcile in progress. Dropping it ends the object's paced look, if it had one.
pub struct Look<'a> {
    pacer: &'a Pacer,
    key: Option<&'a ObjectKey>,
}

impl Pacer {
    pub fn add(&self, keys: impl IntoIterator<Item = ObjectKey>) {
        let Line { order, waiting, .. } = &mut *self.line();
        order.extend(keys.into_iter().filter(|key| waiting.insert(key.clone())));
        self.0.moved.notify_waiters();
    }

    /// Takes every object that exists.
    pub(super) fn add_listing(&self, keys: impl IntoIterator<Item = ObjectKey>) {
        self.add(keys);
        self.line().is_listed = true;
        self.0.moved.notify_waiters();
    }

    /// Call it before the reconcile's first read.
    pub fn look<'a>(&'a self, key: &'a ObjectKey) -> Look<'a> {
        self.line().waiting.remove(key);
        Look { pacer: self, key: Some(key) }
    }

    /// Whether every object has been listed, and none is in line.
    pub fn is_through(&self) -> bool {
        let line = self.line();
        line.is_listed && line.waiting.is_empty()
    }

    pub(super) fn releases(&self) -> impl Stream<Item = ObjectKey> + Send + use<> {
        stream::unfold(self.clone(), async |pacer| Some((pacer.next().await, pacer)))
    }

    async fn next(&self) -> ObjectKey {
        loop {
            let moved = self.0.moved.notified();
            let released = self.line().release(Instant::now());
            match released {
                Ok(key) => return key,
                Err(Some(at)) => _ = timeout_at(at, moved).await,
                Err(None) => moved.await,
            }
        }
    }

    fn line(&self) -> MutexGuard<'_, Line> {
        self.0.line.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Line {
    /// The next object, or else when a turn will have run out.
    fn release(&mut self, now: Instant) -> Result<ObjectKey, Option<Instant>> {
        let turns = || self.released.values().map(|at| *at + TURN).filter(|end| *end > now);
        if turns().count() >= AT_ONCE {
            return Err(turns().min());
        }
        let key = std::iter::from_fn(|| self.order.pop_front()).find(|key| self.waiting.remove(key)).ok_or(None)?;
        self.released.insert(key.clone(), now);
        Ok(key)
    }
}

impl Look<'_> {
    /// Leaves the paced look to a later reconcile, unless it is older than `patience`. Gives what is left of that.
    pub fn put_off(&mut self, patience: Duration) -> Option<Duration> {
        let left = patience.checked_sub(self.pacer.line().released.get(self.key?)?.elapsed())?;
        self.key = None;
        Some(left)
    }
}

impl Drop for Look<'_> {
    fn drop(&mut self) {
        if self.key.is_some_and(|key| self.pacer.line().released.remove(key).is_some()) {
            self.pacer.0.moved.notify_waiters();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn key(number: usize) -> ObjectKey {
        ObjectKey::new("ns", number.to_string())
    }

    #[test]
    fn a_few_go_at_a_time_and_one_that_was_looked_at_meanwhile_does_not() {
        let (pacer, now) = (Pacer::default(), Instant::now());
        let released = || std::iter::from_fn(|| pacer.line().release(now).ok()).collect::<Vec<_>>();
        assert!(!pacer.is_through());
        pacer.add_listing((0..10).chain(0..10).map(key));
        assert_eq!(released(), (0..8).map(key).collect::<Vec<_>>());
        drop(pacer.look(&key(8)));
        assert_eq!((released(), pacer.is_through()), (vec![], false));
        drop(pacer.look(&key(0)));
        assert_eq!((released(), pacer.is_through()), (vec![key(9)], true));
    }

    #[tokio::test]
    async fn a_look_that_is_put_off_keeps_its_turn_only_for_a_while() {
        let (pacer, first, start) = (Pacer::default(), key(0), Instant::now());
        pacer.add((0..9).map(key));
        for number in 0..8 {
            assert_eq!(pacer.next().await, key(number));
        }
        assert!(pacer.look(&first).put_off(TURN * 1000).is_some());
        assert_eq!(pacer.next().await, key(8));
        assert!(start.elapsed() >= TURN);
        assert_eq!(pacer.look(&first).put_off(TURN / 2), None);
        assert_eq!(pacer.look(&first).put_off(TURN * 1000), None);
    }
}
