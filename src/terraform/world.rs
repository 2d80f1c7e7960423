//! All that one decision rests on. Plain data.

use std::time::Duration;

use jiff::Timestamp;

use super::approval::{Approval, Mode};
use crate::conditions::{Problem, status_time};
use crate::freeze::Frozen;
use crate::object_key::ObjectKey;
use crate::policy::Closed;
use crate::protocol::OneOff;
use crate::run::{Phase, Priority, Runner};
use crate::schedule::Cron;
use crate::store::{Basis, Cancellation, Ledger, Lock, Place, Plan, Standing};

pub const UNHEALTHY: &str = "HealthChecksFailed";

#[derive(Clone, Debug)]
pub struct World {
    pub now: Timestamp,
    pub life: Life,
    /// The objects that must be gone before this one, which has been deleted, can go.
    pub dependants: Vec<ObjectKey>,
    /// A running tofu-controller serves it.
    pub is_ceded: bool,
    pub suspended: bool,
    pub approval: Approval,
    pub holds_first_apply: bool,
    pub retry_interval: Duration,
    /// A reconcile request that has not been answered.
    pub request: Option<String>,
    /// One that is asked for, and not in the ledger yet.
    pub cancellation: Option<Cancellation>,
    pub desired: Result<Desired, Obstacle>,
    pub ledger: Ledger,
    pub state: Result<State, Problem>,
    pub is_own_backend: bool,
    /// Where the spec says that the state is, if that can be told.
    pub wanted_place: Option<Place>,
    pub writer: Writer,
    pub lock: Lock,
    /// The lock is someone else's, and `forceUnlock` covers it.
    pub may_break_lock: bool,
    pub reported: Reported,
    pub run: Option<Run>,
    pub runner: Option<Runner>,
    /// The runner is asking for work.
    pub runner_is_asking: bool,
    /// A person asks to break the glass.
    pub wants_session: bool,
    /// The runner is in such a session from before a restart, of which the queue knows nothing.
    pub inherits_session: bool,
    pub last_check: Option<Finding>,
    /// The status speaks of an apply that the ledger knows nothing of.
    pub applied_elsewhere: bool,
}

/// Which object may write the state.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Writer {
    This,
    Other(String),
    /// `former` is one that is still named, but is gone.
    Vacant {
        former: Option<String>,
    },
}

/// What the status says of the present revision and generation. Only the pace of checks rests on it.
#[derive(Clone, Copy, Debug, Default)]
pub struct Reported {
    pub failures: i64,
    pub last_check_at: Option<Timestamp>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Life {
    Alive,
    /// Deleted, and its resources must go first.
    Destroying,
    /// Deleted, and its resources stay.
    Leaving,
    /// Deleted with its namespace, where nothing can run or be stored any more.
    Evacuating,
}

/// What the object and its source ask for.
#[derive(Clone, Debug)]
pub struct Desired {
    pub inputs: String,
    pub revision: String,
    pub destroy: bool,
    pub interval: Duration,
    /// It takes the place of `interval`.
    pub schedule: Option<Cron>,
    /// The digest of the policies' rules, if any bind the object.
    pub rules: Option<String>,
    /// Why no apply may begin now.
    pub closed: Option<Closed>,
    /// It is looked for only when there may be something to apply.
    pub frozen: Option<Frozen>,
    pub one_offs: Vec<OneOff>,
    /// The file in which the module brings a backend or state of its own.
    pub own_state: Option<String>,
    pub options: Options,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    pub retry: Retry,
    /// A change is a change, and never called drift.
    pub ignores_drift: bool,
    pub refreshes_before_apply: bool,
    pub plans_past_lock: bool,
    pub has_health_checks: bool,
    pub lists_inventory: bool,
    pub breaks_glass: bool,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Retry {
    /// With it, the wait doubles at each failure.
    pub longest_backoff: Option<Duration>,
    pub attempts: Option<i64>,
}

/// Why that isn't known.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Obstacle {
    Problem(Problem),
    /// Passes by itself, and says nothing about the object.
    Passing(String),
}

impl From<Problem> for Obstacle {
    fn from(problem: Problem) -> Self {
        Self::Problem(problem)
    }
}

/// What the canonical Secret holds.
#[derive(Clone, Debug)]
pub struct State {
    pub digest: Option<String>,
    pub has_resources: bool,
    pub standing: Standing,
    /// Only the CLI can read it, and no runner has looked since the last apply or restart.
    pub is_unseen: bool,
}

/// The object's run in the queue.
#[derive(Clone, Debug)]
pub struct Run {
    pub id: String,
    pub basis: Basis,
    /// The id of the plan that it applies. `None` if it plans.
    pub applies: Option<String>,
    pub breaks_glass: bool,
    pub is_cancelled: bool,
    pub priority: Priority,
    pub phase: Phase,
    pub since: Timestamp,
}

/// What the last run from some basis came to.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    pub basis: Basis,
    pub at: Timestamp,
    pub request: Option<String>,
    pub verdict: Verdict,
    /// Why a health check failed.
    pub unhealthy: Option<String>,
}

impl Finding {
    pub fn problem(&self) -> Option<Problem> {
        match &self.verdict {
            Verdict::Failed(problem) => Some(problem.clone()),
            _ => self.unhealthy.as_ref().map(|why| Problem::retry(UNHEALTHY, why)),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// The first plan of some inputs found nothing to do.
    NoChanges,
    /// A later one didn't either.
    NoDrift,
    Planned(Box<Plan>),
    Applied(Box<Plan>),
    Failed(Problem),
}

impl World {
    pub fn basis(&self) -> Option<Basis> {
        let (desired, state) = (self.desired.as_ref().ok()?, self.state.as_ref().ok()?);
        let one_offs = desired.one_offs.iter().map(OneOff::key).collect();
        Some(Basis {
            inputs: desired.inputs.clone(),
            state: state.digest.clone(),
            applies: self.ledger.applies,
            one_offs,
        })
    }

    /// The newest that is known about the current basis.
    pub fn finding(&self) -> Option<Finding> {
        let planned = self.ledger.plan.as_ref().map(|plan| Finding {
            basis: plan.basis.clone(),
            at: plan.confirmed_at,
            request: plan.request.clone(),
            verdict: Verdict::Planned(Box::new(plan.clone())),
            unhealthy: None,
        });
        let applied = self.ledger.last_apply.as_ref().map(|last| Finding {
            basis: last.left.clone(),
            at: last.ended_at,
            request: last.apply.plan.request.clone(),
            unhealthy: last.unhealthy.clone(),
            verdict: last
                .failure
                .clone()
                .map_or_else(|| Verdict::Applied(Box::new(last.apply.plan.clone())), Verdict::Failed),
        });
        // A one-off plan that is no longer asked for stays saved until another plan is made.
        let applied = applied.filter(|_| !self.ledger.plan.as_ref().is_some_and(Plan::is_one_off));
        let cancelled_at = self.ledger.open_cancellation().map(|it| it.at).filter(|at| *at <= self.now);
        let basis = self.basis()?;
        let is_current = |finding: &Finding| finding.basis == basis && cancelled_at.is_none_or(|at| at <= finding.at);
        [self.last_check.clone(), planned, applied].into_iter().flatten().find(is_current)
    }

    /// The status tells of a later check, whose verdict is no longer known and may have been a failure.
    pub fn was_checked_since(&self, finding: &Finding) -> bool {
        self.reported.last_check_at.is_some_and(|at| self.is_later_check(at, Some(finding)))
    }

    /// Whether a time from the status, which has whole seconds, is after `known` and not in the future.
    pub fn is_later_check(&self, at: Timestamp, known: Option<&Finding>) -> bool {
        at <= self.now && known.is_none_or(|known| status_time(known.at).0 < at)
    }

    /// Every plan that there is a record of, newest first.
    pub fn known_plans(&self) -> impl Iterator<Item = &Plan> {
        let ledger = &self.ledger;
        let checked = match &self.last_check {
            Some(Finding { verdict: Verdict::Planned(plan), .. }) => Some(&**plan),
            _ => None,
        };
        let begun = ledger.apply.iter().chain(ledger.last_apply.as_ref().map(|last| &last.apply));
        checked.into_iter().chain(&ledger.plan).chain(begun.map(|apply| &apply.plan))
    }

    pub fn options(&self) -> Options {
        self.desired.as_ref().map(|desired| desired.options).unwrap_or_default()
    }

    /// The failures in a row, `finding` among them.
    pub fn failures(&self, finding: &Finding) -> i64 {
        let is_reported = self.reported.last_check_at == Some(status_time(finding.at).0);
        self.reported.failures.saturating_add((!is_reported).into())
    }

    /// The wait after a failed `finding`. `None` once the retries are used up.
    pub fn retry_delay(&self, finding: &Finding) -> Option<Duration> {
        let (retry, failures) = (self.options().retry, self.failures(finding));
        if retry.attempts.is_some_and(|attempts| failures >= attempts) && self.life == Life::Alive {
            return None;
        }
        let doubled = self.retry_interval.saturating_mul(1 << failures.clamp(0, 30));
        Some(retry.longest_backoff.map_or(self.retry_interval, |longest| doubled.min(longest)))
    }

    /// Deleting with `destroyResourcesOnDeletion` approves as `auto` does.
    pub fn approves_any_plan(&self) -> bool {
        (self.approval.mode == Mode::Auto || self.life == Life::Destroying) && self.hold().is_none()
    }

    pub fn approves(&self, plan: &Plan) -> bool {
        let is_held = plan.is_one_off() || plan.judgement.as_ref().is_some_and(|judgement| judgement.held.is_some());
        plan.denial().is_none() && ((self.approves_any_plan() && !is_held) || self.approval.names(&plan.id))
    }

    /// How urgent a plan would be.
    pub fn priority(&self) -> Priority {
        let is_approved = |plan: &Plan| Some(&plan.basis) == self.basis().as_ref() && self.approves(plan);
        let is_check = self.is_routine() && self.life == Life::Alive && !self.ledger.plan.iter().any(is_approved);
        match (is_check, &self.request) {
            (false, _) => Priority::Change,
            (true, Some(_)) => Priority::Requested,
            (true, None) => Priority::Routine,
        }
    }

    /// Whether the current inputs have been planned before, so that planning them again is no news.
    pub fn is_routine(&self) -> bool {
        let ledger = &self.ledger;
        let known = match &self.last_check {
            Some(check) if check.basis.applies == ledger.applies => [Some(&check.basis.inputs), None, None],
            _ => [
                ledger.settled.as_ref(),
                ledger.plan.as_ref().map(|plan| &plan.basis.inputs),
                ledger.last_apply.as_ref().map(|last| &last.left.inputs),
            ],
        };
        self.desired.as_ref().is_ok_and(|desired| known.contains(&Some(&desired.inputs))) && !self.is_steered()
    }
}
