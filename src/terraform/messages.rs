//! The longer texts of the status. They name resources and attributes, and never their values.

use std::collections::BTreeSet;
use std::time::Duration;

use super::approval::{Mode, is_id};
use super::decide::later;
use super::world::World;
use crate::api::APPROVE_ANNOTATION;
use crate::run::{Health, Phase};
use crate::store::Plan;
use crate::text;

/// What a run waits for is said only once it has taken this long, unless the cause is known.
pub const QUIET_TIME: Duration = Duration::from_secs(120);
const LONGEST_LIST: usize = 500;

pub fn applied_message(plan: &Plan) -> &'static str {
    if plan.destroy { "Destroy applied successfully" } else { "Applied successfully" }
}

pub fn describe_changes(plan: &Plan) -> String {
    let changes = plan.changes.clone().unwrap_or_default();
    let mut counts = format!("{} to add, {} to change, {} to destroy", changes.add, changes.change, changes.destroy);
    for (count, verb) in [(changes.import, "import"), (changes.moved, "move"), (changes.forget, "forget")] {
        if count > 0 {
            counts += &format!(", {count} to {verb}");
        }
    }
    format!("{counts}: {}", list(&changes.examples))
}

/// Goes under a plan's text, so that what a person reads and what they approve are one thing.
pub fn plan_caption(plan: &Plan) -> String {
    match plan.unstable.is_empty() {
        true => format!("the plan above is {}", plan.id),
        false => {
            format!("{} stands as saved; the plan above differs from it only in {}", plan.id, list(&plan.unstable))
        }
    }
}

/// Has tofu-controller's sentence, which scripts look for.
pub fn approval_prompt(world: &World, plan: &Plan) -> String {
    let id = &plan.id;
    let prompt = match world.approval.mode {
        Mode::PlanOnly => return "Plan generated: This object is in the plan only mode.".into(),
        // Writing the id into the spec would end `auto`.
        Mode::Auto => format!("Plan generated: set the annotation {APPROVE_ANNOTATION}={id} to approve this plan."),
        _ => format!("Plan generated: set approvePlan: \"{id}\" to approve this plan."),
    };
    let mut message = world
        .hold_to_show(Some(plan))
        .map_or_else(|| prompt.clone(), |hold| format!("Held: {}. {prompt}", hold.message));
    if let Some(closed) = world.desired.as_ref().ok().and_then(|desired| desired.closed.as_ref()) {
        message += &format!(" {}.", closed.message);
    }
    if let Some(frozen) = world.desired.as_ref().ok().and_then(|desired| desired.frozen.as_ref()) {
        message += &format!(" It will then wait, as {frozen}.");
    }
    let last_applied = world.ledger.last_apply.as_ref().map(|last| &last.apply.plan.id);
    for offered in world.approval.ids.iter().collect::<BTreeSet<_>>() {
        let why = match is_id(offered) {
            true if last_applied.is_some_and(|used| used.starts_with(offered.as_str())) => continue,
            true => "it is not this plan's id",
            false => "an id is `plan-` and at least 8 digits, and the modes are auto, manual and disable",
        };
        message += &format!(" {:?} approves nothing: {why}.", text::cut(offered.clone(), 64));
    }
    if !plan.unstable.is_empty() {
        message +=
            &format!(" It will be applied as saved, since these differ in every plan: {}.", list(&plan.unstable));
    }
    message
}

/// What the run is waiting for, once that is worth saying.
pub fn delay(world: &World) -> Option<String> {
    let since = world.run.as_ref().map(|run| run.since).or(world.ledger.apply.as_ref().map(|apply| apply.began_at))?;
    let is_cancelled = world.ledger.apply.as_ref().is_some_and(|apply| apply.is_cancelled);
    if is_cancelled || world.run.as_ref().is_some_and(|run| run.is_cancelled) {
        return Some(
            "The run is cancelled, and the CLI has yet to stop. Deleting its runner sets a limit to that".into(),
        );
    }
    let is_queued = world.run.as_ref().is_some_and(|run| run.phase == Phase::Queued);
    let is_retired = world.runner.as_ref().is_some_and(|runner| runner.is_retired);
    let message = match world.runner.as_ref().map(|runner| (&runner.title, &runner.health)) {
        Some((title, Health::Starting(Some(cause)))) => {
            return Some(format!("Waiting for the runner {title}: {cause}"));
        }
        None => "Waiting for a runner: all of --max-runners are in use".into(),
        Some((title, health)) if is_retired || *health == Health::Stopping => {
            format!("Waiting for the runner {title} to stop. If its node is lost, delete the pod with --force")
        }
        Some(_) if is_queued && world.runner_is_asking => {
            "Waiting for its turn: --concurrent runs are in progress".into()
        }
        Some((title, _)) if is_queued => format!("Waiting for the runner {title} to start and connect"),
        Some((title, _)) => format!("The runner {title} is still at work: see its log, or stop it to end the run"),
    };
    (world.now >= later(since, QUIET_TIME)).then_some(message)
}

fn list<'a>(items: impl IntoIterator<Item = &'a String>) -> String {
    text::cut(items.into_iter().map(String::as_str).collect::<Vec<_>>().join(", "), LONGEST_LIST)
}
