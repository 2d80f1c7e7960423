//! The end of a reconcile: outputs, alerts, the status and Events, and when to look again.

use std::time::Duration;

use jiff::Timestamp;

use super::decide::{Wait, later};
use super::messages::QUIET_TIME;
use super::observe::Observation;
use super::status::{Outputs, Reporter};
use super::{Context, KIND, notices, outputs};
use crate::api::{ABANDON_ANNOTATION, RECONCILE_REQUEST_ANNOTATION, Terraform, TerraformStatus};
use crate::conditions::Problem;
use crate::events::Notice;
use crate::live::Live;
use crate::object_key::ObjectKey;
use crate::store::{HoldReason, Ledger, Standing, StateView};

/// Runs and pods wake their object. This is for time limits, and for what no event tells.
pub const LOOK_WHILE_RUNNING: Duration = Duration::from_secs(10);

/// Returns how soon the object must be looked at again.
pub async fn report_wait(
    context: &Context,
    object: &mut Live<Terraform>,
    seen: &Observation,
    wait: &Wait,
) -> kube::Result<Option<Duration>> {
    let world = &seen.world;
    let outputs = match wait {
        Wait::Rest { .. } => mirror_outputs(context, object, seen).await,
        // The destroys of its dependants read them.
        Wait::Blocked(_) if !world.dependants.is_empty() => mirror_outputs(context, object, seen).await,
        _ => None,
    };
    let refused_upload = context.runs.refused_upload(&object.key()).filter(|_| *wait == Wait::Applying);
    let status = match refused_upload {
        Some(mut problem) => {
            if object.is_deleting() {
                problem.message += &format!(
                    "\nDeletion waits for the apply, even with {ABANDON_ANNOTATION}. Killing the runner gives up what it holds"
                );
            }
            reporter(object).failed(&problem)
        }
        None => reporter(object).waiting(world, wait, outputs.as_ref()),
    };
    let notices = notices::progress(&object.status, &status, world, outputs.as_ref());
    publish(context, object, status, Some(&world.ledger), notices).await?;

    let has_run = world.run.is_some();
    // A schedule, a window and a freeze go by the clock, which a timer falls behind when the machine sleeps.
    let by_clock =
        world.desired.as_ref().is_ok_and(|it| it.schedule.is_some() || it.closed.is_some() || it.frozen.is_some());
    let alarm = match wait {
        Wait::Rest { finding, until } if by_clock && finding.problem().is_none() => Some(*until),
        _ => None,
    };
    context.memory.alarms.set(&object.key(), alarm.filter(|at| *at != Timestamp::MAX));
    let due = match wait {
        Wait::Rest { .. } if alarm.is_some() => None,
        Wait::Rest { until, .. } => {
            Some(Duration::try_from(until.duration_since(Timestamp::now())).unwrap_or_default())
        }
        // There may be thousands of these, and each is woken when it gets a place.
        Wait::Planning if let Some(since) = seen.queue.unplaced_since() => {
            Duration::try_from(later(since, QUIET_TIME).duration_since(world.now)).ok()
        }
        Wait::Planning | Wait::Applying | Wait::Locked { .. } => Some(LOOK_WHILE_RUNNING.min(world.retry_interval)),
        Wait::Blocked(_) => Some(world.retry_interval),
        Wait::Ceded | Wait::Suspended => has_run.then_some(LOOK_WHILE_RUNNING),
    };
    let retry = outputs.is_some_and(|outputs| outputs.written.is_err()).then_some(world.retry_interval);
    Ok(due.into_iter().chain(retry).min())
}

/// `None` while the state is in doubt: the Secret then keeps what it has.
async fn mirror_outputs(context: &Context, object: &Live<Terraform>, seen: &Observation) -> Option<Outputs> {
    seen.world.state.as_ref().ok().filter(|state| state.standing == Standing::Recorded && !state.is_unseen)?;
    // A state that is newly pointed at, and empty, must not take away what dependants read.
    if seen.world.hold().is_some_and(|hold| matches!(hold.reason, HoldReason::StateMoved | HoldReason::StateVanished)) {
        return None;
    }
    let empty = StateView::default();
    let view = seen.remote_view.as_deref().or(seen.state.as_ref().map(|state| &state.view)).unwrap_or(&empty);
    let secrets = seen.materials.iter().flat_map(|materials| &materials.secrets);
    Some(Outputs {
        written: outputs::mirror(&context.client, object, &view.outputs).await,
        available: view.outputs.keys().cloned().collect(),
        inventory: seen.world.options().lists_inventory.then(|| view.inventory_without(secrets)),
    })
}

/// Events follow the status write, so that a write that is repeated doesn't repeat them.
pub async fn publish(
    context: &Context,
    object: &mut Live<Terraform>,
    status: TerraformStatus,
    ledger: Option<&Ledger>,
    mut notices: Vec<Notice>,
) -> kube::Result<()> {
    let is_destroy = object.is_deleting() || *object.raw_spec_field("destroy") == true;
    notices.extend(notices::failure(&object.status, &status, is_destroy));
    warn_of(&object.key(), context.alerts.note(object, &status, ledger).await);
    object.write_status(status).await?;
    for notice in notices {
        context.events.publish(&object.reference(), notice).await;
    }
    Ok(())
}

pub fn reporter(object: &Live<Terraform>) -> Reporter {
    let request = object.annotation(RECONCILE_REQUEST_ANNOTATION);
    Reporter::new(&object.status, object.metadata().generation, request, object.is_deleting(), Timestamp::now())
}

pub fn warn_of(key: &ObjectKey, result: Result<(), Problem>) {
    if let Err(problem) = result {
        tracing::warn!(kind = KIND, object = %key, "{problem}");
    }
}
