//! The Events that a change of status is worth. Pure.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;

use super::dependencies;
use super::messages::{applied_message, describe_changes};
use super::status::{CONVERGED, DRIFT_DETECTED, DRIFTED, Outputs, PLANNED_WITH_CHANGES};
use super::world::World;
use crate::api::TerraformStatus;
use crate::conditions::{self, READY, status_time};
use crate::events::Notice;
use crate::run::{APPLY_FAILED, RUNNER_FAILED};
use crate::store::{HoldReason, Plan};

/// For the last apply, if it succeeded and `reported` doesn't know of it yet.
pub fn applied(reported: &TerraformStatus, world: &World) -> Option<Notice> {
    let plan = &world.ledger.last_apply.as_ref().filter(|last| last.failure.is_none())?.apply.plan;
    let is_news =
        world.ledger.apply.is_none() && plan.changes.is_some() && reported.plan.last_applied.as_ref() != Some(&plan.id);
    let reason = if plan.destroy { "TerraformDestroySucceed" } else { "TerraformAppliedSucceed" };
    is_news
        .then(|| Notice::normal(reason, format!("{}\n{}, {}", applied_message(plan), plan.id, describe_changes(plan))))
}

pub fn progress(old: &TerraformStatus, new: &TerraformStatus, world: &World, outputs: Option<&Outputs>) -> Vec<Notice> {
    let mut notices = Vec::new();
    let is_the_drift = |plan: &&Plan| plan.drift && new.last_drift_detected_at == Some(status_time(plan.found_at));
    if old.last_drift_detected_at != new.last_drift_detected_at
        && let Some(plan) = world.known_plans().find(is_the_drift)
    {
        notices.push(Notice::warning(DRIFT_DETECTED, format!("Drift detected.\n{}", describe_changes(plan))));
    } else if let Some(drifted) = conditions::find(&new.conditions, DRIFTED).filter(|_| new.drift.is_some())
        && old.drift != new.drift
    {
        notices.push(Notice::warning(DRIFT_DETECTED, format!("Drift detected.\n{}", drifted.message)));
    }
    notices.extend(applied(old, world));
    if old.drift.is_some() && new.drift.is_none() {
        notices.push(Notice::normal("DriftResolved", "The drift is over"));
    }
    if let (None, Some(now)) =
        (conditions::find(&old.conditions, CONVERGED), conditions::find(&new.conditions, CONVERGED))
    {
        notices.push(Notice::warning(&now.reason, &now.message));
    }
    // A state that was replaced is news even if it plans no change.
    let is_replaced = world.hold().is_some_and(|hold| hold.reason == HoldReason::StateReplaced);
    if let Some(hold) = new
        .plan
        .hold
        .as_ref()
        .filter(|_| new.plan.pending.is_some() || (is_replaced && conditions::is_ready(&new.conditions)))
        && (&old.plan.hold, &old.plan.pending) != (&new.plan.hold, &new.plan.pending)
    {
        notices.push(Notice::warning(&hold.reason, format!("The plan is held. {}", hold.message)));
    }
    if let Some(Outputs { written: Ok(Some(written)), .. }) = outputs
        && written.changed
    {
        let message = format!("Outputs written.\n{} output(s): {}", written.keys.len(), written.keys.join(", "));
        notices.push(Notice::normal("TerraformOutputsWritten", message));
    }
    if let Some(ready) =
        ready(new).filter(|ready| ready.reason == PLANNED_WITH_CHANGES && old.plan.pending != new.plan.pending)
    {
        let changes =
            world.known_plans().find(|plan| Some(&plan.id) == new.plan.pending.as_ref()).map(describe_changes);
        notices.push(Notice::normal(
            "TerraformPlanSucceed",
            format!("Planned.\n{}\n{}", ready.message, changes.unwrap_or_default()),
        ));
    }
    notices
}

/// One for each new cause, not for each retry.
pub fn failure(old: &TerraformStatus, new: &TerraformStatus, is_destroy: bool) -> Option<Notice> {
    let now = ready(new).filter(|ready| ready.status == "False" && ready.reason != DRIFT_DETECTED)?;
    let is_news = ready(old).is_none_or(|before| (&before.reason, &before.message) != (&now.reason, &now.message));
    let reason = match now.reason.as_str() {
        APPLY_FAILED if is_destroy => "TFExecDestroyFailed",
        RUNNER_FAILED if now.message.contains("exceeded quota") => "RunnerQuotaExhausted",
        reason => reason,
    };
    is_news.then(|| Notice { warning: reason != dependencies::NOT_READY, ..Notice::normal(reason, &now.message) })
}

fn ready(status: &TerraformStatus) -> Option<&Condition> {
    conditions::find(&status.conditions, READY)
}
