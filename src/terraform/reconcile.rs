//! One reconcile: steps until there is only waiting left, then reports what for.

use std::time::{Duration, Instant};

use kube::runtime::controller::Action;

use super::act::act;
use super::decide::{Step, Wait, decide};
use super::desire::settings::retry_interval;
use super::observe::{Observation, is_abandoned, is_ceded, observe};
use super::report::{LOOK_WHILE_RUNNING, publish, report_wait, reporter, warn_of};
use super::world::Obstacle;
use super::{Context, DEPENDANT_FINALIZER, FINALIZER, KIND, custody, in_use, notices, requests, status};
use crate::api::Terraform;
use crate::api_error;
use crate::conditions::Problem;
use crate::live::Live;
use crate::object_key::ObjectKey;
use crate::rivals::TELL_EVERY;
use crate::run::BetweenRuns;
use crate::store::{self, Ledger, Store};
use crate::watch::Look;

/// More than any real sequence takes. It stops a reconcile that keeps losing a race.
const MOST_STEPS: usize = 16;
const REFETCH_TIME: Duration = Duration::from_secs(30);

enum Progress {
    Waiting(Box<Observation>, Wait, Option<Duration>),
    Released(Box<Observation>),
    /// With where its state is now, if it had one.
    Evacuated(Box<Observation>, Option<String>),
}

pub async fn reconcile(context: &Context, key: &ObjectKey) -> kube::Result<Action> {
    let (started, mut look) = (Instant::now(), context.memory.pacer.look(key));
    let object = Live::<Terraform>::get(&context.client, key).await?;
    let object = object.filter(|object| context.options.shard.has(object.metadata()));
    let Some(mut object) = object.filter(|object| !object.is_deleting() || object.has_finalizer(FINALIZER)) else {
        context.forget(key);
        return Ok(Action::await_change());
    };
    context.memory.interests.reset(&object);
    in_use::claim(context, &object).await?;
    if is_ceded(context, &object) {
        return Ok(hand_back(context, &mut object).await);
    }
    object.set_finalizer(FINALIZER, true).await?;

    let progress = advance(context, &object).await;
    context.runs.end_turn(key);
    let next_look = match progress {
        Ok(Progress::Released(seen)) => {
            if let Some(notice) = notices::applied(&object.status, &seen.world) {
                context.events.publish(&object.reference(), notice).await;
            }
            return let_go(context, &mut object, Some(&seen.world.ledger)).await;
        }
        Ok(Progress::Evacuated(seen, copies)) => {
            let status = reporter(&object).evacuated(copies.as_deref());
            object.write_status(status).await?;
            return let_go(context, &mut object, Some(&seen.world.ledger)).await;
        }
        Ok(Progress::Waiting(_, Wait::Blocked(Obstacle::Passing(_)), _))
            if let Some(left) = keep_quiet(&object, &mut look) =>
        {
            return Ok(Action::requeue(left));
        }
        Ok(Progress::Waiting(seen, wait, runner_due)) => {
            tidy(context, key, &seen).await;
            let due = report_wait(context, &mut object, &seen, &wait).await?;
            requests::clear_served(&mut object, &seen.world).await?;
            due.into_iter().chain(runner_due).min()
        }
        // Without the ledger its state and plan are not cleaned up, and nothing is lost by that.
        Err(problem) if store::is_ledger_unusable(&problem) && object.is_deleting() && is_abandoned(&object) => {
            let (store, ledger) = Store::without_ledger(&context.client, key);
            warn_of(key, custody::end(context, key, &store, &ledger).await);
            warn_of(key, context.runs.chronicle.erase(key).await);
            return let_go(context, &mut object, None).await;
        }
        Err(problem) => {
            let status = reporter(&object).failed(&problem);
            publish(context, &mut object, status, None, Vec::new()).await?;
            Some(retry_interval(object.raw_spec_field("retryInterval")).min(LOOK_WHILE_RUNNING))
        }
    };
    let (status, suspended) = (&object.status, *object.raw_spec_field("suspend") == true);
    context.metrics.objects.reconciled(KIND, key, started.elapsed(), &status.conditions, suspended);
    context.metrics.objects.reported(key, status, status::awaits_approval(status));
    // The scheduler's timer wheel doesn't reach as far as an interval may.
    Ok(next_look.map_or_else(Action::await_change, |after| Action::requeue(after.min(Duration::from_secs(86_400)))))
}

/// After a restart, every source is fetched again. A short wait for that is worth no write to every status.
fn keep_quiet(object: &Live<Terraform>, look: &mut Look<'_>) -> Option<Duration> {
    let is_reported = object.status.observed_generation == object.metadata().generation;
    is_reported.then(|| look.put_off(REFETCH_TIME))?
}

/// Sees an apply of furrow's to its end, then gets out of the other controller's way.
async fn hand_back(context: &Context, object: &mut Live<Terraform>) -> Action {
    let key = object.key();
    let is_done = async {
        if Store::open(&context.client, &key).await?.1.place.is_none() {
            return Ok(true);
        }
        let Progress::Waiting(seen, Wait::Ceded, _) = advance(context, object).await? else { return Ok(false) };
        context.runs.launcher.retire(&key).await?;
        custody::give_up(context, &key.namespace, custody::names(&seen)).await?;
        seen.store.update_ledger(Ledger::withdraw_plan).await?;
        seen.store.delete_plan().await?;
        let written = object.write_status(status::handed_back(&object.status)).await;
        written.map_err(|error| api_error::problem("ReconciliationFailed", "write the status", &error))?;
        Ok::<_, Problem>(true)
    };
    match is_done.await.inspect_err(|problem| tracing::warn!(kind = KIND, object = %key, "{problem}")) {
        Ok(true) => {
            context.forget(&key);
            if let Some(notice) = context.tofu_controller.notice() {
                context.events.publish(&object.reference(), notice).await;
            }
            Action::requeue(TELL_EVERY)
        }
        _ => {
            context.runs.end_turn(&key);
            Action::requeue(LOOK_WHILE_RUNNING)
        }
    }
}

async fn let_go(context: &Context, object: &mut Live<Terraform>, ledger: Option<&Ledger>) -> kube::Result<Action> {
    warn_of(&object.key(), context.alerts.note_last(object, ledger).await);
    object.remove_finalizers(|name| name == FINALIZER || name.starts_with(DEPENDANT_FINALIZER)).await?;
    context.forget(&object.key());
    Ok(Action::await_change())
}

async fn advance(context: &Context, object: &Live<Terraform>) -> Result<Progress, Problem> {
    let key = object.key();
    for _ in 0..MOST_STEPS {
        let seen = Box::new(observe(context, object).await?);
        let step = decide(&seen.world);
        if let Step::Wait(wait) = step {
            let (runner, is_applying) = (seen.world.runner.as_ref(), seen.world.ledger.apply.is_some());
            let due = context.runs.tend(&key, &seen.queue, runner, is_applying, between_runs(object, &seen)).await?;
            return Ok(Progress::Waiting(seen, wait, due));
        }
        tracing::debug!(kind = KIND, object = %key, step = step.name());
        match (act(context, object, &seen, &step).await, step) {
            (Ok(()), Step::Release) => return release(context, object, seen).await,
            // The ledger stays, and the next object on the state tries again.
            (Err(_), Step::MendState) if object.is_deleting() && is_abandoned(object) => {
                act(context, object, &seen, &Step::Release).await?;
                return release(context, object, seen).await;
            }
            (result, _) => result?,
        }
    }
    Err(Problem::retry(
        "ReconciliationFailed",
        "the state, its lock or its ledger keeps changing: is another controller at work?",
    ))
}

async fn release(context: &Context, object: &Live<Terraform>, seen: Box<Observation>) -> Result<Progress, Problem> {
    let Some(uid) = &seen.ending_namespace else { return Ok(Progress::Released(seen)) };
    let ledger = &seen.world.ledger;
    if seen.world.state.as_ref().is_ok_and(|state| state.digest.is_none()) && !ledger.is_worth_saving() {
        return Ok(Progress::Evacuated(seen, None));
    }
    match custody::evacuate(context, &object.key(), &seen.store, uid).await {
        Ok(copies) => Ok(Progress::Evacuated(seen, copies)),
        Err(_) if is_abandoned(object) => Ok(Progress::Evacuated(seen, None)),
        Err(Problem { reason, message, .. }) => {
            Err(Problem::retry(&reason, format!("The state must be copied before its namespace goes: {message}")))
        }
    }
}

/// Nothing waits for this, and the next reconcile does what is left.
async fn tidy(context: &Context, key: &ObjectKey, seen: &Observation) {
    warn_of(key, custody::keep(context, &key.namespace, custody::names(seen)).await);
    let world = &seen.world;
    if world.ledger.apply.is_none() && world.run.as_ref().is_none_or(|run| run.applies.is_none()) {
        warn_of(key, seen.store.prune_versions(&world.ledger).await);
    }
}

fn between_runs(object: &Live<Terraform>, seen: &Observation) -> BetweenRuns {
    // Just after a restart, the runner may not have said yet what it is doing.
    if seen.world.wants_session && (seen.world.inherits_session || seen.queue.contact.is_none()) {
        return BetweenRuns::InUse;
    }
    if wants_no_warm_runner(object) { BetweenRuns::End } else { BetweenRuns::StayWarm }
}

/// tofu-controller's CRD wrote `true` into every stored object, so it counts only if someone set it.
fn wants_no_warm_runner(object: &Live<Terraform>) -> bool {
    let mut managed = object.metadata().managed_fields.iter().flatten().filter_map(|entry| entry.fields_v1.as_ref());
    *object.raw_spec_field("alwaysCleanupRunnerPod") == true
        && managed.any(|fields| fields.0["f:spec"].get("f:alwaysCleanupRunnerPod").is_some())
}
