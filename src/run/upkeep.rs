//! What to do about an object's runner. Pure.

use std::time::Duration;

use jiff::Timestamp;

use super::queue::{Limits, Phase, Run, Snapshot};
use super::{Health, Runner};
use crate::protocol::TimeLimit;

/// For a runner that has kept its time limit to get its report through.
const REPORTING_TIME: Duration = Duration::from_secs(60);

pub fn time_to_report(limit: TimeLimit) -> Duration {
    limit.work.saturating_add(limit.grace).saturating_add(REPORTING_TIME)
}

#[derive(Debug, PartialEq, Eq)]
pub enum Upkeep {
    Leave,
    Launch,
    /// Lets this runner take the queued run.
    Assign(String),
    Retire,
    /// Ends the run with this message.
    Fail(String),
    /// The same, and ends its runner.
    Abort(String),
    /// Gives up an apply's turn. The ledger still has the apply.
    Yield,
    /// Gives up the object's place.
    Vacate,
}

pub struct Situation<'a, T> {
    pub now: Timestamp,
    pub limits: Limits,
    pub queue: &'a Snapshot<T>,
    pub runner: Option<&'a Runner>,
    /// The fingerprint that the run's runner must have.
    pub wanted: Option<String>,
    /// The object wants no warm runner.
    pub end_after_run: bool,
    pub time_limit: Option<TimeLimit>,
    /// What runners dial.
    pub url: &'a str,
}

impl<T> Situation<'_, T> {
    pub fn upkeep(&self) -> Upkeep {
        match &self.queue.run {
            None => self.without_run(),
            Some(run) => match run.phase {
                Phase::Queued => self.for_queued(run),
                Phase::Running => self.for_running(run),
                Phase::Starting | Phase::Ended => Upkeep::Leave,
            },
        }
    }

    /// The runner is never touched. On a lost node it can be stopping for days, which must not hold up others.
    pub fn during_apply(&self) -> Upkeep {
        let is_running = self.queue.run.as_ref().is_some_and(|run| run.phase == Phase::Running);
        let is_stopping = self.runner.is_some_and(|runner| runner.health == Health::Stopping);
        if is_running && is_stopping { Upkeep::Yield } else { Upkeep::Leave }
    }

    /// A runner that failed is kept like a warm one, for its log.
    fn without_run(&self) -> Upkeep {
        let Some(runner) = self.runner else { return Upkeep::Vacate };
        let idle_since = self.queue.place.as_ref().and_then(|place| place.idle_since);
        let expired = idle_since.is_some_and(|since| self.has_passed(since, self.limits.runner_idle));
        if !runner.is_retired && (expired || self.end_after_run || self.is_reclaimed()) {
            return Upkeep::Retire;
        }
        Upkeep::Leave
    }

    fn for_queued(&self, run: &Run<T>) -> Upkeep {
        let Some(runner @ Runner { title, .. }) = self.runner else {
            return match &self.queue.place {
                Some(place) if place.reclaimed => Upkeep::Vacate,
                Some(_) => Upkeep::Launch,
                None => Upkeep::Leave,
            };
        };
        let is_unfit = self.is_reclaimed() || self.wanted.as_ref() != Some(&runner.fingerprint);
        let has_called = self.queue.contact.as_ref().is_some_and(|contact| contact.runner == runner.id);
        match &runner.health {
            _ if runner.is_retired => Upkeep::Leave,
            _ if is_unfit => Upkeep::Retire,
            Health::Stuck(cause) if run.launched => Upkeep::Fail(format!("the runner {title} can't start: {cause}")),
            Health::Ended(cause) if run.launched => {
                Upkeep::Fail(format!("the runner {title} ended before its job: {cause}"))
            }
            Health::Stuck(_) | Health::Ended(_) | Health::Stopping => Upkeep::Retire,
            // Its launch may have been cut short before its Secret was made. A pod's status lags, though.
            Health::Starting(_) if !run.launched && !has_called => Upkeep::Retire,
            _ if run.runner.as_ref() != Some(&runner.id) => Upkeep::Assign(runner.id.clone()),
            _ if !self.is_overdue(run) => Upkeep::Leave,
            Health::Starting(cause) => {
                let cause = cause.as_deref().unwrap_or("see its Events");
                Upkeep::Fail(format!(
                    "the runner {title} has not started in {:?}: {cause}",
                    self.limits.creation_timeout
                ))
            }
            Health::Running => Upkeep::Fail(format!(
                "the runner {title} has not reached the controller at {} in {:?}: see its log, and any NetworkPolicy",
                self.url, self.limits.creation_timeout
            )),
        }
    }

    fn for_running(&self, run: &Run<T>) -> Upkeep {
        match self.runner.filter(|runner| run.runner.as_ref() == Some(&runner.id)) {
            None => Upkeep::Fail("the runner went away during its job".into()),
            Some(Runner { title, health: Health::Ended(cause), .. }) => {
                Upkeep::Fail(format!("the runner {title} ended during its job: {cause}"))
            }
            // On a lost node it stays so, and would keep its turn. An apply is never judged here.
            Some(Runner { title, health: Health::Stopping, .. }) => {
                Upkeep::Fail(format!("the runner {title} was stopped during its job"))
            }
            Some(Runner { title, .. }) if self.has_overrun(run) => {
                Upkeep::Abort(format!("the runner {title} has not answered since its job timed out"))
            }
            Some(_) => Upkeep::Leave,
        }
    }

    fn has_overrun(&self, run: &Run<T>) -> bool {
        self.time_limit.is_some_and(|limit| self.has_passed(run.since, time_to_report(limit)))
    }

    fn is_overdue(&self, run: &Run<T>) -> bool {
        let contact = self.queue.contact.as_ref().filter(|contact| run.runner.as_ref() == Some(&contact.runner));
        let silent_since = contact.map_or(run.since, |contact| contact.last_heard.max(run.since));
        contact.is_none_or(|contact| contact.polls == 0 && !contact.is_in_earlier_session)
            && self.has_passed(silent_since, self.limits.creation_timeout)
    }

    fn is_reclaimed(&self) -> bool {
        self.queue.place.as_ref().is_some_and(|place| place.reclaimed)
    }

    fn has_passed(&self, since: Timestamp, limit: Duration) -> bool {
        Duration::try_from(self.now.duration_since(since)).is_ok_and(|passed| passed >= limit)
    }
}

#[cfg(test)]
mod tests;
