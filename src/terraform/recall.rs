//! The last check as the status reports it, so that a restart makes no run that isn't due. Pure.
//!
//! A status that is stale or forged can put a check off by one interval, and do no more.

use super::status::{PLAN, PLANNED_NO_CHANGES, PLANNED_WITH_CHANGES};
use super::world::{Finding, Verdict, World};
use crate::api::TerraformStatus;
use crate::conditions;

/// `None` where the ledger's own record is as new, or only a run can say what was found.
pub fn last_check(status: &TerraformStatus, world: &World) -> Option<Finding> {
    let (basis, at) = (world.basis()?, status.last_check_at.as_ref()?.0);
    let recorded = world.finding();
    let is_news = world.is_later_check(at, recorded.as_ref());
    let has_succeeded = status.last_successful_reconcile_at == status.last_check_at;
    let is_of_basis = match &status.last_check_digest {
        Some(digest) => *digest == world.ledger.basis_digest(&basis),
        // An earlier release wrote none. The ledger then shows whether the basis has been planned.
        None => recorded.is_some(),
    };
    if !is_news || !has_succeeded || !is_of_basis {
        return None;
    }
    // Not `Ready`, which a source that is away for a moment overwrites.
    let found = conditions::find(&status.conditions, PLAN)?;
    let verdict = match (found.reason.as_str(), recorded.map(|recorded| recorded.verdict)) {
        (reason, Some(Verdict::Planned(plan))) => (reason == PLANNED_WITH_CHANGES).then_some(Verdict::Planned(plan))?,
        (PLANNED_NO_CHANGES, _) if status.last_plan_at == status.last_check_at => Verdict::NoChanges,
        (PLANNED_NO_CHANGES, _) => Verdict::NoDrift,
        _ => return None,
    };
    Some(Finding { basis, at, request: None, verdict, unhealthy: None })
}
