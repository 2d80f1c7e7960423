//! The last check as the status reports it, so that a restart makes no run that isn't due. Pure.
//!
//! A status that is stale or forged can put a check off by one interval, and do no more.

use super::status::{NO_DRIFT, PLANNED_WITH_CHANGES};
use super::world::{Finding, Verdict, World};
use crate::api::TerraformStatus;
use crate::conditions::{self, READY, status_time};

/// `None` where the ledger's own record is as new, or only a run can say what was found.
pub fn last_check(status: &TerraformStatus, world: &World) -> Option<Finding> {
    let (basis, at) = (world.basis()?, status.last_check_at.as_ref()?.0);
    let ready = conditions::find(&status.conditions, READY)?;
    let recorded = world.finding();
    let is_news = at <= world.now && recorded.as_ref().is_none_or(|recorded| status_time(recorded.at).0 < at);
    if !is_news || status.last_check_digest != Some(world.ledger.basis_digest(&basis)) {
        return None;
    }
    let verdict = match recorded.map(|recorded| recorded.verdict) {
        Some(Verdict::Planned(plan)) => {
            let still_waits = ready.reason == PLANNED_WITH_CHANGES && status.plan.pending.as_ref() == Some(&plan.id);
            still_waits.then_some(Verdict::Planned(plan))?
        }
        _ if ready.status != "True" || status.drift.is_some() || status.plan.summary.is_some() => return None,
        _ if ready.reason == NO_DRIFT => Verdict::NoDrift,
        _ => Verdict::NoChanges,
    };
    Some(Finding { basis, at, request: None, verdict, unhealthy: None })
}
