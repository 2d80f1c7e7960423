//! The two ends of an apply: the one point at which it begins, and how it is closed.

use jiff::Timestamp;
use kube::Client;

use super::{Approved, problem_of};
use crate::api::{ABANDON_ANNOTATION, APPROVE_ANNOTATION, Terraform};
use crate::api_error;
use crate::conditions::Problem;
use crate::live::Live;
use crate::object_key::ObjectKey;
use crate::protocol::{Failure, Stage};
use crate::store::{Apply, Hold, HoldReason, Ledger, Store};

/// Takes the lock, reads the approval and the state afresh, and writes the apply into the ledger.
///
/// Returns false if anything has moved. A lock that is then left is freed by the next reconcile.
pub async fn begin_apply(
    client: &Client,
    key: &ObjectKey,
    run: &str,
    runner: &str,
    approved: &Approved,
) -> Result<bool, Problem> {
    let (store, plan) = (Store::new(client, key), &approved.plan);
    if Timestamp::now() > approved.not_after || !store.try_lock(run, &plan.id).await? {
        return Ok(false);
    }
    let state = store.read_state().await?;
    if state.as_ref().map(|state| &state.digest) != plan.basis.state.as_ref()
        || !still_approved(client, key, approved).await?
    {
        return Ok(false);
    }
    let apply = Apply {
        run: run.to_owned(),
        runner: runner.to_owned(),
        plan: plan.clone(),
        began_at: Timestamp::now(),
        hold: approved.hold.clone(),
    };
    // If the state had diverged, approving a plan of it has chosen it.
    store.adopt_state(state.as_ref(), |ledger| ledger.begin_apply(apply.clone())).await
}

/// Closes the apply `run`, if it is still in progress.
///
/// `is_lost` says that its runner was not seen to end.
pub async fn end_apply(store: &Store, run: &str, failure: Option<&Failure>, is_lost: bool) -> Result<(), Problem> {
    let hold = failure.filter(|failure| failure.stage == Stage::Interrupted).map(|failure| Hold {
        reason: HoldReason::ApplyInterrupted,
        message: format!(
            "An apply ended without a final state ({}), so what this plan creates may exist already",
            failure.message.lines().next().unwrap_or_default()
        ),
    });
    let end = |ledger: &mut Ledger| {
        if is_lost {
            ledger.lose_run(run);
        }
        // Updates and deletions are found again by the next plan. Creations are not.
        let creates = |apply: &Apply| apply.plan.changes.as_ref().is_some_and(|changes| changes.add > 0);
        let hold = hold.clone().filter(|_| is_lost || ledger.apply.as_ref().is_some_and(creates));
        ledger.end_apply(run, failure.map(problem_of), hold, Timestamp::now());
    };
    store.update_ledger(end).await
}

async fn still_approved(client: &Client, key: &ObjectKey, approved: &Approved) -> Result<bool, Problem> {
    let object = Live::<Terraform>::get(client, key).await;
    let object = object.map_err(|error| api_error::problem("TFExecApplyFailed", "confirm the approval", &error))?;
    Ok(object.is_some_and(|object| {
        object.metadata().generation == approved.generation
            && object.annotation(APPROVE_ANNOTATION) == approved.approve_annotation.as_deref()
            && object.annotation(ABANDON_ANNOTATION) == approved.abandon_annotation.as_deref()
    }))
}
