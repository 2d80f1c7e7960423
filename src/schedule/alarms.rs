//! Wakes objects at times by the clock.

use std::collections::{BTreeSet, HashMap};
use std::convert::Infallible;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use jiff::Timestamp;
use tokio::sync::{Notify, mpsc};
use tokio_cron_scheduler::Job;

use super::scheduler::Scheduler;
use crate::object_key::ObjectKey;

const START_AGAIN: Duration = Duration::from_secs(5);

/// At most one alarm for each object.
#[derive(Default)]
pub struct Alarms {
    times: Mutex<HashMap<ObjectKey, Timestamp>>,
    moved: Notify,
}

impl Alarms {
    /// Replaces the key's alarm. One in the past rings at once.
    pub fn set(&self, key: &ObjectKey, at: Option<Timestamp>) {
        let mut times = self.lock();
        match at {
            None => drop(times.remove(key)),
            Some(at) if times.get(key) == Some(&at) => {}
            Some(at) => {
                times.insert(key.clone(), at);
                self.moved.notify_one();
            }
        }
    }

    /// Rings each alarm once, and never early. Runs until it is dropped.
    pub async fn run(&self, ring: impl Fn(&ObjectKey)) {
        loop {
            let Err(error) = self.keep_ringing(&ring).await;
            tracing::error!("alarms are late: {error:#}");
            tokio::time::sleep(START_AGAIN).await;
        }
    }

    /// Only the earliest alarm gets a job: the scheduler drops jobs when over 200 are due together.
    async fn keep_ringing(&self, ring: &impl Fn(&ObjectKey)) -> anyhow::Result<Infallible> {
        let scheduler = Scheduler::start().await?;
        let (fire, mut fired) = mpsc::unbounded_channel();
        let mut jobs = BTreeSet::new();
        loop {
            let now = Timestamp::now();
            let due: Vec<_> = self.lock().extract_if(|_, at| *at <= now).collect();
            due.iter().for_each(|(key, _)| ring(key));
            // The scheduler counts in whole seconds, and rounds down.
            let earliest = self.lock().values().min().map(|at| at.as_second() + i64::from(at.subsec_nanosecond() > 0));
            if let Some(second) = earliest.filter(|second| jobs.first().is_none_or(|first| second < first)) {
                let wait = Duration::from_secs((second - Timestamp::now().as_second()).try_into().unwrap_or(0));
                let fire = fire.clone();
                scheduler.add(Job::new_one_shot(wait, move |_, _| _ = fire.send(second))?).await?;
                jobs.insert(second);
            }
            tokio::select! {
                () = self.moved.notified() => {}
                Some(second) = fired.recv() => jobs.retain(|job| *job != second),
            }
        }
    }

    fn lock(&self) -> MutexGuard<'_, HashMap<ObjectKey, Timestamp>> {
        self.times.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use jiff::SignedDuration;

    use super::*;

    #[tokio::test]
    async fn rings_each_alarm_once_and_never_early() {
        let key = |name: &str| ObjectKey::new("ns", name);
        let after = |millis| Timestamp::now() + SignedDuration::from_millis(millis);
        let alarms = Alarms::default();
        let (soon, later, far) = (after(700), after(2300), after(3_600_000));
        let mut wanted: HashMap<_, _> = (0..1000).map(|number| (key(&number.to_string()), soon)).collect();
        wanted.extend([(key("missed"), after(-60_000)), (key("put off"), later)]);
        alarms.set(&key("put off"), Some(soon));
        alarms.set(&key("cancelled"), Some(soon));
        alarms.set(&key("cancelled"), None);
        alarms.set(&key("brought forward"), Some(far));
        wanted.iter().for_each(|(key, at)| alarms.set(key, Some(*at)));

        let (ring, mut rings) = mpsc::unbounded_channel();
        let listen = async {
            while !wanted.is_empty() {
                let (key, at): (ObjectKey, Timestamp) = rings.recv().await.unwrap();
                assert!(wanted.remove(&key).is_some_and(|due| at >= due), "{key} rang at {at}");
            }
            // By now the only job is an hour away.
            let due = after(300);
            alarms.set(&key("brought forward"), Some(due));
            let (rung, at) = rings.recv().await.unwrap();
            assert!(rung == key("brought forward") && at >= due, "{rung} rang at {at}");
        };
        tokio::select! {
            () = alarms.run(|key| ring.send((key.clone(), Timestamp::now())).unwrap()) => panic!("the alarms ended"),
            result = tokio::time::timeout(Duration::from_secs(60), listen) => result.unwrap(),
        }
    }
}
