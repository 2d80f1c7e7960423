//! The two ends of an apply: the one point at which it begins, and how it is closed.

use jiff::Timestamp;
use kube::Client;

use super::{APPLY_FAILED, Approved, Consent, problem_of};
use crate::api::Terraform;
use crate::conditions::Problem;
use crate::live::Live;
use crate::object_key::ObjectKey;
use crate::protocol::{Failure, Journal, Stage};
use crate::shard::Shard;
use crate::store::{Apply, Hold, HoldReason, Ledger, RunRecord, Store};
use crate::{api_error, freeze, text};

const LONGEST_COMPLAINT: usize = 4096;

/// Takes the lock, reads the approval, the freezes and the state afresh, and writes the apply into the ledger.
///
/// Returns false if anything has moved. A lock that is then left is freed by the next reconcile.
pub async fn begin_apply(
    client: &Client,
    shard: &Shard,
    key: &ObjectKey,
    run: &str,
    runner: &str,
    approved: &Approved,
) -> Result<bool, Problem> {
    let ((store, _), plan) = (Store::open(client, key).await?, &approved.plan);
    if Timestamp::now() > approved.not_after || !store.try_lock(run, &plan.id).await? {
        return Ok(false);
    }
    let state = store.read_state().await?;
    if state.as_ref().map(|state| &state.digest) != plan.basis.state.as_ref()
        || !still_allowed(client, shard, key, approved).await?
    {
        return Ok(false);
    }
    let apply = Apply {
        run: run.to_owned(),
        runner: runner.to_owned(),
        plan: plan.clone(),
        began_at: Timestamp::now(),
        hold: approved.hold.clone(),
        approval: Some(approved.approval.clone()),
        is_cancelled: false,
    };
    // If the state had diverged, approving a plan of it has chosen it.
    if !store.adopt_state(state.as_ref(), |ledger| ledger.begin_apply(apply.clone())).await? {
        return Ok(false);
    }
    // That write may have taken long. Whatever came before it, a freeze, a cancellation or a move to a shard that has
    // freed the lock, is seen now. Whatever comes after it finds the apply in the ledger.
    let is_allowed = still_allowed(client, shard, key, approved).await;
    if is_allowed != Ok(true) {
        store.update_ledger(|ledger| ledger.take_back(run)).await?;
    }
    is_allowed
}

pub enum Ending<'a> {
    Applied {
        unhealthy: Option<&'a str>,
    },
    /// `is_lost` says that its runner was not seen to end.
    Failed {
        failure: &'a Failure,
        is_lost: bool,
    },
}

/// Closes the apply `run`, if it is still in progress. Returns what the history says of it.
pub async fn end_apply(store: &Store, run: &str, ending: Ending<'_>) -> Result<Option<RunRecord>, Problem> {
    let (failure, is_lost, unhealthy) = match ending {
        Ending::Applied { unhealthy } => (None, false, unhealthy),
        Ending::Failed { failure, is_lost } => (Some(failure), is_lost, None),
    };
    let hold = failure.filter(|failure| failure.stage == Stage::Interrupted).map(|failure| Hold {
        reason: HoldReason::ApplyInterrupted,
        message: format!(
            "An apply ended without a final state ({}), so what this plan creates may exist already",
            failure.message.lines().next().unwrap_or_default()
        ),
    });
    let journal = match hold {
        Some(_) => store.read_journal(&store.read_ledger().await?).await?,
        None => Journal::default(),
    };
    let is_interrupted = hold.is_some();
    let end = |ledger: &mut Ledger| {
        let is_in_progress = ledger.apply.as_ref().is_some_and(|apply| apply.run == run);
        if is_lost {
            ledger.lose_run(run);
        }
        // Updates and deletions are found again by the next plan. Creations are not.
        let creates = |apply: &Apply| apply.plan.changes.as_ref().is_some_and(|changes| changes.add > 0);
        let hold = hold.clone().filter(|_| is_lost || ledger.apply.as_ref().is_some_and(creates));
        if hold.is_some() && is_in_progress {
            ledger.note_interruption(run, &journal);
        }
        ledger.end_apply(run, failure.map(problem_of), hold, Timestamp::now());
        let last = ledger.last_apply.as_mut().filter(|last| last.apply.run == run)?;
        last.is_interrupted |= is_interrupted && is_in_progress;
        if let Some(why) = unhealthy {
            last.unhealthy = Some(text::cut(why.to_owned(), LONGEST_COMPLAINT));
        }
        Some(last.record())
    };
    store.update_ledger(end).await
}

async fn still_allowed(client: &Client, shard: &Shard, key: &ObjectKey, approved: &Approved) -> Result<bool, Problem> {
    let (is_approved, frozen) =
        tokio::try_join!(still_approved(client, shard, key, approved), freeze::in_force(client, key))?;
    Ok(is_approved && frozen.is_none())
}

async fn still_approved(client: &Client, shard: &Shard, key: &ObjectKey, approved: &Approved) -> Result<bool, Problem> {
    let object = Live::<Terraform>::get(client, key).await;
    let object = object.map_err(|error| api_error::problem(APPLY_FAILED, "confirm the approval", &error))?;
    Ok(object.is_some_and(|object| shard.has(object.metadata()) && Consent::of(&object) == approved.consent))
}
