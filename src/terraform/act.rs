//! Carries a step out. Each is safe to repeat.

use super::decide::Step;
use super::observe::Observation;
use super::world::{Life, Writer};
use super::{Context, custody, orders, outputs, record};
use crate::api::Terraform;
use crate::conditions::Problem;
use crate::events::Notice;
use crate::live::Live;
use crate::object_key::ObjectKey;
use crate::run::{self, Ending};
use crate::store::{Hold, HoldReason, Ledger, Lock, StateFile, Store};

pub async fn act(context: &Context, object: &Live<Terraform>, seen: &Observation, step: &Step) -> Result<(), Problem> {
    let key = object.key();
    let (store, world) = (&seen.store, &seen.world);
    match step {
        Step::Record => record::record(context, &key, seen).await,
        Step::Cancel => cancel(context, &key, seen).await?,
        Step::CloseApply { run, failure, is_lost } => {
            if let Some(record) = run::end_apply(store, run, Ending::Failed { failure, is_lost: *is_lost }).await? {
                context.runs.chronicle.add(&key, record);
            }
            context.runs.end(&key, run, None);
        }
        Step::TakeBack(run) => store.update_ledger(|ledger| ledger.take_back(run)).await?,
        Step::MendState => store.mend_state(&world.ledger).await?,
        Step::FreeLock => {
            store.unlock(&world.lock).await?;
            if let Lock::Foreign { id, who } = &world.lock {
                let message = format!("Terraform Force Unlock with Lock Identifier: {id}, of {who}");
                context.events.publish(&object.reference(), Notice::warning("ForceUnlock", message)).await;
            }
        }
        Step::Relocate => relocate(context, &key, seen).await?,
        Step::Claim(true) => match &world.writer {
            Writer::Vacant { former } => store.claim(former.as_deref()).await?,
            Writer::This | Writer::Other(_) => {}
        },
        Step::Claim(false) => store.give_up_claim().await?,
        Step::StopRunner => context.runs.launcher.retire(&key).await?,
        Step::AdoptState => adopt_state(store, seen).await?,
        Step::Withdraw => context.runs.withdraw(&key),
        Step::Plan => {
            orders::plan(context, object, seen).await?;
            warn_of_unused_fields(context, object, seen).await;
        }
        Step::Apply(plan) => orders::apply(context, object, seen, plan).await?,
        // The namespace takes all the rest with it.
        Step::Release if world.life == Life::Evacuating => context.runs.launcher.retire(&key).await?,
        Step::Release => {
            custody::give_up(context, &key.namespace, custody::names(seen)).await?;
            store.prune_versions(&world.ledger).await?;
            if world.ledger.interrupted.is_none() {
                store.delete_journal().await?;
            }
            store.close_ledger().await?;
            store.give_up_claim().await?;
            context.runs.launcher.retire(&key).await?;
            store.delete_plan().await?;
            context.runs.chronicle.erase(&key).await?;
            outputs::delete(&context.client, object).await?;
        }
        Step::Wait(_) => {}
    }
    Ok(())
}

/// An apply is marked in the ledger first, so that its end is recorded as what it is.
async fn cancel(context: &Context, key: &ObjectKey, seen: &Observation) -> Result<(), Problem> {
    let Some(cancellation) = &seen.world.cancellation else { return Ok(()) };
    context.runs.withdraw(key);
    seen.world.run.iter().filter(|run| run.applies.is_none()).for_each(|plan| context.runs.cancel(key, &plan.id));
    let apply = seen.store.update_ledger(|ledger| ledger.cancel(cancellation)).await?;
    apply.iter().for_each(|run| context.runs.cancel(key, run));
    Ok(())
}

/// Once for each change of the inputs, not for each check.
async fn warn_of_unused_fields(context: &Context, object: &Live<Terraform>, seen: &Observation) {
    let template = seen.materials.as_ref().and_then(|materials| materials.spec.runner_pod_template.as_ref());
    let unused = template.map(|template| context.runs.launcher.unused_fields(template)).unwrap_or_default();
    if !unused.is_empty() && !seen.world.is_routine() {
        let message = format!("With --runner process, these of runnerPodTemplate do nothing: {}", unused.join(", "));
        context.events.publish(&object.reference(), Notice::warning("RunnerTemplateUnused", message)).await;
    }
}

async fn relocate(context: &Context, key: &ObjectKey, seen: &Observation) -> Result<(), Problem> {
    let world = &seen.world;
    let Some(place) = &world.wanted_place else { return Ok(()) };
    if world.ledger.place.as_ref().is_some_and(|former| !former.is_same_state(place)) {
        custody::give_up(context, &key.namespace, custody::names(seen)).await?;
        seen.store.give_up_claim().await?;
        context.runs.set_view(key, None);
    }
    if world.ledger.place.is_none() && !seen.state.as_ref().is_some_and(|it| it.view.has_resources) {
        hold_if_remade(context, &seen.store).await?;
    }
    // A state in the cluster shows for itself that it is from elsewhere, when it is adopted.
    seen.store.relocate(place, place.is_own() && world.applied_elsewhere).await
}

/// The copy is not put back unasked: the name may have gone to another tenant.
async fn hold_if_remade(context: &Context, store: &Store) -> Result<(), Problem> {
    let Some(copies) = store.find_copy(&context.options.namespace).await? else { return Ok(()) };
    let message = format!(
        "An earlier namespace of this name was deleted with this state in it, so what this plan creates may exist \
         already. That state is in {copies}"
    );
    let hold = Hold { reason: HoldReason::NamespaceRemade, message };
    store.update_ledger(|ledger| _ = ledger.hold.get_or_insert(hold.clone())).await
}

async fn adopt_state(store: &Store, seen: &Observation) -> Result<(), Problem> {
    let ledger = &seen.world.ledger;
    let recorded = ledger.state_digest();
    let was_ours = |state: &StateFile| ledger.earlier_states.iter().any(|earlier| earlier.lineage == state.lineage);
    let is_inherited =
        recorded.is_none() && seen.state.as_ref().is_some_and(|it| it.view.has_resources && !was_ours(it));
    let unless_moved = |ledger: &mut Ledger| {
        let stands_still = ledger.apply.is_none() && ledger.state_digest() == recorded;
        ledger.is_inherited |= stands_still && is_inherited;
        stands_still
    };
    store.adopt_state(seen.state.as_ref(), unless_moved).await.map(drop)
}
