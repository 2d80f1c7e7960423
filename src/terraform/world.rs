//! All that one decision rests on. Plain data.

use std::time::Duration;

use jiff::Timestamp;

use super::approval::{Approval, Mode};
use crate::conditions::Problem;
use crate::run::{Phase, Runner};
use crate::store::{Basis, Hold, HoldReason, Ledger, Lock, Plan, Standing};

#[derive(Clone, Debug)]
pub struct World {
    pub now: Timestamp,
    pub life: Life,
    pub suspended: bool,
    pub approval: Approval,
    pub retry_interval: Duration,
    /// A reconcile request that has not been answered.
    pub request: Option<String>,
    pub desired: Result<Desired, Obstacle>,
    pub ledger: Ledger,
    pub state: Result<State, Problem>,
    pub lock: Lock,
    pub run: Option<Run>,
    pub runner: Option<Runner>,
    /// The runner is asking for work.
    pub runner_is_asking: bool,
    pub last_check: Option<Finding>,
    /// The status speaks of an apply that the ledger knows nothing of.
    pub applied_elsewhere: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Life {
    Alive,
    /// Deleted, and its resources must go first.
    Destroying,
    /// Deleted, and its resources stay.
    Leaving,
}

/// What the object and its source ask for.
#[derive(Clone, Debug)]
pub struct Desired {
    pub inputs: String,
    pub revision: String,
    pub destroy: bool,
    pub interval: Duration,
    /// The file in which the module brings a backend or state of its own.
    pub own_state: Option<String>,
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
}

/// The object's run in the queue.
#[derive(Clone, Debug)]
pub struct Run {
    pub id: String,
    pub basis: Basis,
    /// The id of the plan that it applies. `None` if it plans.
    pub applies: Option<String>,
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
        Some(Basis { inputs: desired.inputs.clone(), state: state.digest.clone(), applies: self.ledger.applies })
    }

    /// The newest that is known about the current basis.
    pub fn finding(&self) -> Option<Finding> {
        let planned = self.ledger.plan.as_ref().map(|plan| Finding {
            basis: plan.basis.clone(),
            at: plan.confirmed_at,
            request: plan.request.clone(),
            verdict: Verdict::Planned(Box::new(plan.clone())),
        });
        let applied = self.ledger.last_apply.as_ref().map(|last| Finding {
            basis: last.left.clone(),
            at: last.ended_at,
            request: last.apply.plan.request.clone(),
            verdict: last
                .failure
                .clone()
                .map_or_else(|| Verdict::Applied(Box::new(last.apply.plan.clone())), Verdict::Failed),
        });
        let basis = self.basis()?;
        [self.last_check.clone(), planned, applied].into_iter().flatten().find(|finding| finding.basis == basis)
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

    pub fn hold(&self) -> Option<Hold> {
        let state = self.state.as_ref().ok();
        if let Some(State { standing: Standing::Diverged(hold), .. }) = state {
            return Some(hold.clone());
        }
        let own_state = self.desired.as_ref().ok().and_then(|desired| desired.own_state.as_ref());
        // The plain CLI's `init` writes an empty state where it finds none.
        let is_absent = state.is_some_and(|it| it.digest.is_none() || (!it.has_resources && self.ledger.applies == 0));
        let vanished = (is_absent && self.applied_elsewhere).then(|| Hold {
            reason: HoldReason::StateVanished,
            message: "The status shows an earlier apply, but its state is not there, so what this plan creates may \
                      exist already"
                .into(),
        });
        let overridden = own_state.filter(|_| is_absent).map(|file| Hold {
            reason: HoldReason::ModuleHasOwnState,
            message: format!(
                "The module brings a backend or state of its own, in {file}. furrow uses a new, empty state in its place, \
                 so what this plan creates may exist already"
            ),
        });
        self.ledger.hold.clone().or(vanished).or(overridden)
    }

    /// Deleting with `destroyResourcesOnDeletion` approves as `auto` does.
    pub fn approves_any_plan(&self) -> bool {
        (self.approval.mode == Mode::Auto || self.life == Life::Destroying) && self.hold().is_none()
    }

    pub fn approves(&self, plan: &Plan) -> bool {
        self.approves_any_plan() || self.approval.names(&plan.id)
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
        self.desired.as_ref().is_ok_and(|desired| known.contains(&Some(&desired.inputs)))
    }
}
