//! The next step, from what was observed. No client, clock or await.

use std::time::Duration;

use jiff::Timestamp;

use super::world::{Desired, Finding, Life, Obstacle, Run, State, Verdict, World, Writer};
use crate::api::ABANDON_ANNOTATION;
use crate::conditions::Problem;
use crate::protocol::{Failure, Stage};
use crate::run::{Health, Phase};
use crate::store::{Apply, Lock, Plan, Standing};

/// An older plan may hold expired tokens, so it is made again before it is applied.
pub const PLAN_LIFETIME: Duration = Duration::from_secs(300);

/// The least time between the applies of a module that never converges.
pub const RESTLESS_PAUSE: Duration = Duration::from_secs(600);

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Step {
    /// Take in the outcome of the run that has ended.
    Record,
    /// Stop the run, and hold the next plan.
    Cancel,
    /// Close the ledger's apply, which no runner will finish.
    CloseApply {
        run: String,
        failure: Failure,
        /// The runner can't be found, so it may still be at work.
        is_lost: bool,
    },
    /// Undo the beginning of the ledger's apply, whose job never reached its runner.
    TakeBack(String),
    MendState,
    /// Free the lock that was observed.
    FreeLock,
    /// Record where the spec says that the state is.
    Relocate,
    /// Become the one object that may write the state, or stop being that.
    Claim(bool),
    /// End the runner, and with it a session that is no longer asked for.
    StopRunner,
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
            Self::Cancel => "cancel",
            Self::CloseApply { .. } => "close apply",
            Self::TakeBack(_) => "take back",
            Self::MendState => "mend state",
            Self::FreeLock => "free lock",
            Self::Relocate => "relocate",
            Self::Claim(_) => "claim",
            Self::StopRunner => "stop runner",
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
    /// Another controller serves the object.
    Ceded,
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
    let has_a_next_plan = matches!(world.life, Life::Alive | Life::Destroying);
    if world.cancellation.is_some() && (has_a_next_plan || world.ledger.apply.is_some()) {
        return Step::Cancel;
    }
    if let Some(apply) = &world.ledger.apply {
        return follow_apply(world, apply);
    }
    let has_stale_session = world.inherits_session && !world.wants_session;
    match run {
        None if has_stale_session => Step::StopRunner,
        None => wanted(world),
        Some(run) if run.phase == Phase::Queued && has_stale_session => Step::Withdraw,
        Some(run) if run.phase == Phase::Queued => keep_or_withdraw(world, run),
        Some(Run { applies: Some(_), .. }) => Step::Wait(Wait::Applying),
        Some(Run { breaks_glass: true, .. }) if is_glass_over(world) => Step::StopRunner,
        // A plan changes nothing, so it is left to end, and only other runs wait for it.
        Some(_) => match wanted(world) {
            Step::Plan | Step::Apply(_) | Step::Wait(Wait::Rest { .. }) => Step::Wait(Wait::Planning),
            other => other,
        },
    }
}

fn is_glass_over(world: &World) -> bool {
    let is_running = world.runner.as_ref().is_some_and(|runner| runner.health == Health::Running);
    is_running && !world.wants_session
}

fn follow_apply(world: &World, apply: &Apply) -> Step {
    let runner = world.runner.as_ref().filter(|runner| runner.id == apply.runner);
    let is_lost = runner.is_none();
    let close = |message| Step::CloseApply {
        run: apply.run.clone(),
        failure: Failure { stage: Stage::Interrupted, message },
        is_lost,
    };
    let is_queued_here = world.run.as_ref().is_some_and(|run| run.id == apply.run);
    match runner {
        None => close("its runner is missing, and may still be running on a lost node".into()),
        Some(runner) => match &runner.health {
            Health::Ended(cause) => close(format!("its runner {} ended: {cause}", runner.title)),
            // A runner reports each job before it asks for another.
            _ if world.runner_is_asking && !is_queued_here => {
                match world.ledger.state_digest() == apply.plan.basis.state {
                    true => Step::TakeBack(apply.run.clone()),
                    false => close("its runner went on without reporting it".into()),
                }
            }
            _ => Step::Wait(Wait::Applying),
        },
    }
}

/// A queued run can start at any moment, so nothing is done until it has been withdrawn, but to put one plan in
/// another's place.
fn keep_or_withdraw(world: &World, run: &Run) -> Step {
    match wanted(world) {
        Step::Plan if run.applies.is_none() => {
            let still_serves = world.basis().as_ref() == Some(&run.basis) && run.priority <= world.priority();
            if still_serves { Step::Wait(Wait::Planning) } else { Step::Plan }
        }
        Step::Apply(plan) if run.applies.as_ref() == Some(&plan.id) => Step::Wait(Wait::Applying),
        _ => Step::Withdraw,
    }
}

/// The step when no apply is in progress.
fn wanted(world: &World) -> Step {
    match (&world.lock, world.ledger.unfinished_write) {
        // The copy has all that mending needs, and no destroy is left for dependants to come before.
        _ if world.life == Life::Evacuating => return Step::Release,
        (Lock::Foreign { .. }, true) if world.may_break_lock => return Step::FreeLock,
        // The ledger stays, and the next object on the state mends it.
        (Lock::Foreign { .. }, true) if world.life == Life::Leaving => {}
        (Lock::Foreign { id, who }, true) => return locked(id, who),
        (_, true) => return Step::MendState,
        (Lock::Ours { .. }, false) => return Step::FreeLock,
        _ => {}
    }
    if world.is_ceded {
        return Step::Wait(Wait::Ceded);
    }
    if !world.dependants.is_empty() {
        let names = world.dependants.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ");
        let message = format!("Deletion in progress, but blocked. Please delete {names} to resume ...");
        return blocked(Problem::retry("DeletionBlockedByDependantsReason", message));
    }
    let must_relocate = world.wanted_place.is_some() && world.wanted_place != world.ledger.place;
    let has_seen_its_state = !must_relocate || world.ledger.place.is_none();
    if world.life == Life::Leaving
        || (world.life == Life::Destroying && has_seen_its_state && has_nothing_to_destroy(world))
    {
        return Step::Release;
    }
    if world.suspended {
        return Step::Wait(Wait::Suspended);
    }
    let step = match (&world.desired, &world.state, &world.writer, world.approval.mode.can_apply()) {
        (Err(obstacle), ..) => Step::Wait(Wait::Blocked(obstacle.clone())),
        _ if must_relocate => Step::Relocate,
        (_, Err(problem), ..) => blocked(problem.clone()),
        (_, _, Writer::Other(name), true) => blocked(Problem::stall(
            "StateInUse",
            format!("the Terraform object {name:?} writes this state: name another, or set planOnly on one of the two"),
        )),
        (_, _, Writer::Vacant { .. }, true) if !world.is_own_backend => Step::Claim(true),
        (_, _, Writer::This, false) => Step::Claim(false),
        (_, Ok(state), ..) if state.standing == Standing::Newer => Step::AdoptState,
        (Ok(desired), Ok(state), ..) => converge(world, desired, state),
    };
    let options = world.options();
    match (&step, &world.lock) {
        (_, Lock::Foreign { .. }) if world.may_break_lock => Step::FreeLock,
        (Step::AdoptState | Step::Plan, _) if options.plans_past_lock || options.breaks_glass => step,
        (Step::AdoptState | Step::Plan | Step::Apply(_), Lock::Foreign { id, who }) => locked(id, who),
        _ => step,
    }
}

fn converge(world: &World, desired: &Desired, state: &State) -> Step {
    let Some(finding) = world.finding().filter(|it| !world.was_checked_since(it)) else { return Step::Plan };
    let next_check = match &desired.schedule {
        Some(schedule) => schedule.next_after(finding.at).unwrap_or(Timestamp::MAX),
        None => later(finding.at, desired.interval),
    };
    let until = match &finding.verdict {
        _ if finding.problem().is_some() => later(finding.at, world.retry_delay(&finding).unwrap_or(Duration::MAX)),
        Verdict::Planned(plan) if !world.is_judged(plan) => return Step::Plan,
        Verdict::Planned(plan) => match world.kept_back_until(plan) {
            Some(opening) => opening.min(next_check),
            None if world.approves(plan) => return apply_or_confirm(world, plan),
            None => next_check,
        },
        _ if world.life == Life::Destroying => return finish_deletion(world),
        // Its outputs are not known.
        Verdict::Applied(_) if state.is_unseen => return Step::Plan,
        Verdict::Applied(_) if world.restless().is_some() => next_check.max(later(finding.at, RESTLESS_PAUSE)),
        _ => next_check,
    };
    let is_requested = world.request.is_some() && world.request != finding.request;
    if is_requested || world.now >= until {
        return Step::Plan;
    }
    Step::Wait(Wait::Rest { finding: Box::new(finding), until })
}

fn apply_or_confirm(world: &World, plan: &Plan) -> Step {
    let is_fresh = |saved: &&Plan| {
        let is_refreshed = saved.confirmed_approved || !world.options().refreshes_before_apply;
        is_refreshed && world.now < later(saved.confirmed_at, PLAN_LIFETIME)
    };
    let is_same =
        |saved: &&Plan| (&saved.id, &saved.basis, &saved.judgement) == (&plan.id, &plan.basis, &plan.judgement);
    let saved = world.ledger.plan.as_ref().filter(is_same);
    saved.filter(is_fresh).map_or(Step::Plan, |saved| Step::Apply(Box::new(saved.clone())))
}

fn has_nothing_to_destroy(world: &World) -> bool {
    let is_empty = world.state.as_ref().is_ok_and(|state| !state.has_resources);
    is_empty && !world.hold().is_some_and(|hold| hold.reason.doubts_state())
}

/// The destroy is done, or found nothing to do.
fn finish_deletion(world: &World) -> Step {
    match world.hold_to_show(None).filter(|hold| hold.reason.doubts_state()) {
        None => Step::Release,
        Some(hold) => {
            let message = format!(
                "The state has nothing left to destroy, but it is in doubt. {}. Put the right state back, or check the \
                 resources by hand and set the annotation {ABANDON_ANNOTATION}=true",
                hold.message
            );
            blocked(Problem::stall("DeletionHeld", message))
        }
    }
}

fn blocked(problem: Problem) -> Step {
    Step::Wait(Wait::Blocked(problem.into()))
}

fn locked(id: &str, who: &str) -> Step {
    Step::Wait(Wait::Locked { id: id.to_owned(), who: who.to_owned() })
}

pub fn later(time: Timestamp, by: Duration) -> Timestamp {
    time.checked_add(by).unwrap_or(Timestamp::MAX)
}

#[cfg(test)]
mod tests;
