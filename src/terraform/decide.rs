//! The next step, from what was observed. No client, clock or await.

use std::time::Duration;

use jiff::Timestamp;

use super::world::{Desired, Finding, Life, Obstacle, Run, Verdict, World};
use crate::api::ABANDON_ANNOTATION;
use crate::conditions::Problem;
use crate::protocol::{Failure, Stage};
use crate::run::{Health, Phase};
use crate::store::{Apply, Lock, Plan, Standing};

/// An older plan may hold expired tokens, so it is made again before it is applied.
pub const PLAN_LIFETIME: Duration = Duration::from_secs(300);

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Step {
    /// Take in the outcome of the run that has ended.
    Record,
    /// Close the ledger's apply, which no runner will finish.
    CloseApply {
        run: String,
        failure: Failure,
        /// The runner can't be found, so it may still be at work.
        is_lost: bool,
    },
    MendState,
    FreeLock {
        run: String,
    },
    /// Record a state that someone else wrote.
    AdoptState,
    /// Take the queued run back.
    Withdraw,
    Plan,
    Apply(Box<Plan>),
    /// Clean up, and let the object be deleted.
    Release,
    Wait(Wait),
}

impl Step {
    /// For logs, which get none of what a step carries.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Record => "record",
            Self::CloseApply { .. } => "close apply",
            Self::MendState => "mend state",
            Self::FreeLock { .. } => "free lock",
            Self::AdoptState => "adopt state",
            Self::Withdraw => "withdraw",
            Self::Plan => "plan",
            Self::Apply(_) => "apply",
            Self::Release => "release",
            Self::Wait(_) => "wait",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Wait {
    Suspended,
    Blocked(Obstacle),
    Locked {
        id: String,
        who: String,
    },
    Planning,
    Applying,
    /// There is nothing to do before `until`, unless something changes.
    Rest {
        finding: Box<Finding>,
        until: Timestamp,
    },
}

pub fn decide(world: &World) -> Step {
    let run = world.run.as_ref();
    if run.is_some_and(|run| run.phase == Phase::Ended) {
        return Step::Record;
    }
    if let Some(apply) = &world.ledger.apply {
        return follow_apply(world, apply);
    }
    match run {
        None => wanted(world),
        Some(run) if run.phase == Phase::Queued => keep_or_withdraw(world, run),
        Some(Run { applies: Some(_), .. }) => Step::Wait(Wait::Applying),
        // A plan changes nothing, so it is left to end, and only other runs wait for it.
        Some(_) => match wanted(world) {
            Step::Plan | Step::Apply(_) | Step::Wait(Wait::Rest { .. }) => Step::Wait(Wait::Planning),
            other => other,
        },
    }
}

fn follow_apply(world: &World, apply: &Apply) -> Step {
    let runner = world.runner.as_ref().filter(|runner| runner.id == apply.runner);
    let is_lost = runner.is_none();
    let close =
        |stage, message| Step::CloseApply { run: apply.run.clone(), failure: Failure { stage, message }, is_lost };
    let is_queued_here = world.run.as_ref().is_some_and(|run| run.id == apply.run);
    match runner {
        None => close(Stage::Interrupted, "its runner is missing, and may still be running on a lost node".into()),
        Some(runner) => match &runner.health {
            Health::Ended(cause) => close(Stage::Interrupted, format!("its runner {} ended: {cause}", runner.title)),
            // A runner reports each job before it asks for another.
            _ if world.runner_is_asking && !is_queued_here => {
                close(Stage::Apply, "the job never reached the runner, so nothing was applied".into())
            }
            _ => Step::Wait(Wait::Applying),
        },
    }
}

/// A queued run can start at any moment, so nothing else is done until it has been withdrawn.
fn keep_or_withdraw(world: &World, run: &Run) -> Step {
    match wanted(world) {
        Step::Plan if run.applies.is_none() && world.basis().as_ref() == Some(&run.basis) => Step::Wait(Wait::Planning),
        Step::Apply(plan) if run.applies.as_ref() == Some(&plan.id) => Step::Wait(Wait::Applying),
        _ => Step::Withdraw,
    }
}

/// The step when no apply is in progress.
fn wanted(world: &World) -> Step {
    match (&world.lock, world.ledger.unfinished_write) {
        (Lock::Foreign { id, who }, true) => return locked(id, who),
        (_, true) => return Step::MendState,
        (Lock::Ours { run }, false) => return Step::FreeLock { run: run.clone() },
        _ => {}
    }
    if world.life == Life::Leaving || (world.life == Life::Destroying && has_nothing_to_destroy(world)) {
        return Step::Release;
    }
    if world.suspended {
        return Step::Wait(Wait::Suspended);
    }
    let step = match (&world.desired, &world.state) {
        (Err(obstacle), _) => Step::Wait(Wait::Blocked(obstacle.clone())),
        (_, Err(problem)) => Step::Wait(Wait::Blocked(problem.clone().into())),
        (Ok(_), Ok(state)) if state.standing == Standing::Newer => Step::AdoptState,
        (Ok(desired), Ok(_)) => converge(world, desired),
    };
    match (&step, &world.lock) {
        (Step::AdoptState | Step::Plan | Step::Apply(_), Lock::Foreign { id, who }) => locked(id, who),
        _ => step,
    }
}

fn converge(world: &World, desired: &Desired) -> Step {
    let Some(finding) = world.finding() else { return Step::Plan };
    let pause = match &finding.verdict {
        Verdict::Failed(_) => world.retry_interval,
        Verdict::Planned(plan) if world.approves(plan) => return apply_or_confirm(world, plan),
        Verdict::Planned(_) => desired.interval,
        _ if world.life == Life::Destroying => return finish_deletion(world),
        _ => desired.interval,
    };
    let until = later(finding.at, pause);
    let is_requested = world.request.is_some() && world.request != finding.request;
    if is_requested || world.now >= until {
        return Step::Plan;
    }
    Step::Wait(Wait::Rest { finding: Box::new(finding), until })
}

fn apply_or_confirm(world: &World, plan: &Plan) -> Step {
    let is_fresh = |saved: &&Plan| world.now < later(saved.confirmed_at, PLAN_LIFETIME);
    let saved = world.ledger.plan.as_ref().filter(|saved| saved.id == plan.id && saved.basis == plan.basis);
    saved.filter(is_fresh).map_or(Step::Plan, |saved| Step::Apply(Box::new(saved.clone())))
}

fn has_nothing_to_destroy(world: &World) -> bool {
    let is_empty = world.state.as_ref().is_ok_and(|state| !state.has_resources);
    is_empty && !world.hold().is_some_and(|hold| hold.reason.doubts_state())
}

/// The destroy is done, or found nothing to do.
fn finish_deletion(world: &World) -> Step {
    match world.hold().filter(|hold| hold.reason.doubts_state()) {
        None => Step::Release,
        Some(hold) => {
            let message = format!(
                "The state has nothing left to destroy, but it is in doubt. {}. Put the right state back, or check the \
                 resources by hand and set the annotation {ABANDON_ANNOTATION}=true",
                hold.message
            );
            Step::Wait(Wait::Blocked(Problem::stall("DeletionHeld", message).into()))
        }
    }
}

fn locked(id: &str, who: &str) -> Step {
    Step::Wait(Wait::Locked { id: id.to_owned(), who: who.to_owned() })
}

pub fn later(time: Timestamp, by: Duration) -> Timestamp {
    time.checked_add(by).unwrap_or(Timestamp::MAX)
}

#[cfg(test)]
mod tests;
