//! Reads all that a decision needs.

use std::sync::Arc;

use jiff::Timestamp;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::{Api, CustomResourceExt};

use super::approval::{Approval, Mode};
use super::desire::{Materials, backend, desire, settings};
use super::needs::Kind;
use super::world::{Life, Reported, Run, State, World, Writer};
use super::{Context, dependencies, glass, recall, requests};
use crate::api::{ABANDON_ANNOTATION, ADOPT_LABEL, APPROVE_ANNOTATION, RECONCILE_REQUEST_ANNOTATION, Terraform};
use crate::api_error;
use crate::conditions::Problem;
use crate::live::Live;
use crate::object_key::{ObjectKey, is_valid_name};
use crate::protocol::Task;
use crate::run::{Order, Purpose, Snapshot};
use crate::store::{self, Lock, Place, StateFile, StateView, Store};

/// The world, and the bulky things behind it that acting needs.
pub struct Observation {
    pub world: World,
    pub store: Store,
    pub queue: Snapshot<Arc<Order>>,
    pub state: Option<StateFile>,
    /// The UID of its namespace, if both are being deleted.
    pub ending_namespace: Option<String>,
    /// What a runner last saw of a state that only the CLI can read.
    pub remote_view: Option<Arc<StateView>>,
    /// There whenever `world.desired` is.
    pub materials: Option<Materials>,
}

/// The order of the reads matters. An apply moves the queue, then the lock, the ledger and the state,
/// and its runner exits last; a later read that is ahead of an earlier one is then always explained by it.
pub async fn observe(context: &Context, object: &Live<Terraform>) -> Result<Observation, Problem> {
    let key = object.key();
    let queue = context.runs.snapshot(&key);
    let (store, ledger) = Store::open(&context.client, &key).await?;
    let wanted_place = object.spec.as_ref().ok().and_then(|spec| Some(backend::choose(&key, spec).ok()?.place));
    let place = ledger.place.as_ref().or(wanted_place.as_ref());
    let (store, is_own_backend) = (store.at(place), place.is_some_and(Place::is_own));
    context.memory.interests.add(&key, Kind::Secret, ObjectKey::new(&key.namespace, store.state_name()));
    let (state, lock, runner, desired) = tokio::join!(
        store.read_state(),
        store.read_lock(),
        context.runs.launcher.find(&key),
        desire(context, object, &ledger)
    );
    let (lock, runner, approval) = (lock?, runner?, approval(object));
    let request = object.annotation(RECONCILE_REQUEST_ANNOTATION);
    let (desired, materials) = match desired {
        Ok((desired, materials)) => (Ok(desired), Some(materials)),
        Err(obstacle) => (Err(obstacle), None),
    };
    let is_opaque = is_own_backend || state.as_ref().is_ok_and(|it| it.as_ref().is_some_and(|it| it.is_encrypted));
    let remote_view = context.runs.view(&key).filter(|_| is_opaque);
    let ending_namespace = match object.is_deleting() {
        true => store::ending_namespace(&context.client, &key.namespace).await?,
        false => None,
    };
    let applied_elsewhere =
        ledger.applies == 0 && object.status.plan.last_applied.as_ref().is_some_and(|id| !id.is_empty());
    // Only a plan can say that another backend has nothing left.
    let may_have_resources = ledger.applies > 0 || ledger.settled.is_some() || applied_elsewhere || ledger.is_inherited;
    let mut world = World {
        life: if ending_namespace.is_some() { Life::Evacuating } else { life(context, object, approval.mode).await? },
        dependants: blocking_dependants(context, object).await?,
        is_ceded: is_ceded(context, object),
        suspended: *object.raw_spec_field("suspend") == true && !is_adopted(object),
        approval,
        holds_first_apply: context.options.hold_first_apply,
        retry_interval: settings::retry_interval(object.raw_spec_field("retryInterval")),
        request: request.filter(|_| request != object.status.last_handled_reconcile_at.as_deref()).map(str::to_owned),
        cancellation: requests::cancellation(object, &ledger),
        reported: reported(object, desired.as_ref().ok().map(|desired| desired.revision.as_str())),
        desired,
        state: state.as_ref().map_err(Problem::clone).map(|file| State {
            digest: file.as_ref().map(|file| file.digest.clone()),
            has_resources: file.as_ref().map_or(is_own_backend && may_have_resources, |file| file.view.has_resources),
            standing: store.standing(&ledger, file.as_ref()),
            is_unseen: is_opaque && remote_view.is_none(),
        }),
        is_own_backend,
        wanted_place,
        writer: writer(context, &key, lock.writer).await?,
        may_break_lock: may_break(context, object, &lock.lock).await?,
        lock: lock.lock,
        run: run_in(context, &key, &queue),
        runner_is_asking: (queue.contact.as_ref().zip(runner.as_ref()))
            .is_some_and(|(contact, runner)| contact.polls > 0 && contact.runner == runner.id),
        wants_session: glass::is_wanted(object),
        inherits_session: glass::is_inherited(object, runner.as_ref(), queue.contact.as_ref()),
        runner,
        last_check: context.memory.checks.lock().get(&key).cloned(),
        applied_elsewhere,
        ledger,
        now: Timestamp::now(),
    };
    if world.last_check.is_none() {
        world.last_check = recall::last_check(&object.status, &world);
        context.memory.checks.lock().extend(world.last_check.clone().map(|check| (key, check)));
    }
    Ok(Observation { world, store, queue, state: state.ok().flatten(), ending_namespace, remote_view, materials })
}

/// Reads the fields one by one, so that it has an answer for a spec that is wrong elsewhere.
pub fn approval(object: &Live<Terraform>) -> Approval {
    let is_set = |field| *object.raw_spec_field(field) == true;
    let approval = Approval::new(object.raw_spec_field("approvePlan").as_str(), object.annotation(APPROVE_ANNOTATION));
    let mode = match approval.mode {
        Mode::Disabled if !is_set("disableDriftDetection") => Mode::Disabled,
        Mode::Disabled => Mode::PlanOnly,
        _ if is_set("planOnly") => Mode::PlanOnly,
        _ if is_set("force") => Mode::Auto,
        mode => mode,
    };
    Approval { mode, ..approval }
}

pub fn is_abandoned(object: &Live<Terraform>) -> bool {
    object.annotation(ABANDON_ANNOTATION) == Some("true")
}

/// Whether the object is a running tofu-controller's to serve.
pub fn is_ceded(context: &Context, object: &Live<Terraform>) -> bool {
    context.tofu_controller.describe().is_some() && !(is_adopted(object) && *object.raw_spec_field("suspend") == true)
}

/// Its `suspend` is then meant for tofu-controller.
pub fn is_adopted(object: &Live<Terraform>) -> bool {
    object.label(ADOPT_LABEL) == Some("true")
}

fn reported(object: &Live<Terraform>, revision: Option<&str>) -> Reported {
    let status = &object.status;
    let is_current = status.observed_generation == object.metadata().generation
        && status.last_attempted_revision.as_deref() == revision;
    Reported {
        failures: if is_current { status.reconciliation_failures } else { 0 },
        last_check_at: status.last_check_at.as_ref().map(|time| time.0),
    }
}

fn run_in(context: &Context, key: &ObjectKey, queue: &Snapshot<Arc<Order>>) -> Option<Run> {
    queue.run.as_ref().map(|run| Run {
        id: run.order.job.run.clone(),
        basis: run.order.basis.clone(),
        applies: match &run.order.purpose {
            Purpose::Plan => None,
            Purpose::Apply(approved) => Some(approved.plan.id.clone()),
        },
        breaks_glass: matches!(run.order.job.task, Task::BreakGlass),
        is_cancelled: context.runs.is_cancelled(key, &run.order.job.run),
        priority: run.order.priority,
        phase: run.phase,
        since: run.since,
    })
}

async fn writer(context: &Context, key: &ObjectKey, named: Option<String>) -> Result<Writer, Problem> {
    let Some(name) = named else { return Ok(Writer::Vacant { former: None }) };
    if name == key.name {
        return Ok(Writer::This);
    }
    let objects = Api::<Terraform>::namespaced(context.client.clone(), &key.namespace);
    context.memory.interests.add(key, Kind::Terraform, ObjectKey::new(&key.namespace, &name));
    let failed = |error| api_error::problem("StateInUse", "see who writes the state", &error);
    let exists = is_valid_name(&name) && objects.get_metadata_opt(&name).await.map_err(failed)?.is_some();
    Ok(if exists { Writer::Other(name) } else { Writer::Vacant { former: Some(name) } })
}

async fn may_break(context: &Context, object: &Live<Terraform>, lock: &Lock) -> Result<bool, Problem> {
    let (Lock::Foreign { id, who }, Ok(spec)) = (lock, &object.spec) else { return Ok(false) };
    let key = object.key();
    // tofu-controller's runner has the same name as furrow's, and may be the live holder.
    Ok(settings::unlock(&key, spec).allows(id, who) && !context.runs.launcher.has_namesake(&key).await?)
}

async fn blocking_dependants(context: &Context, object: &Live<Terraform>) -> Result<Vec<ObjectKey>, Problem> {
    if !object.is_deleting() || is_abandoned(object) {
        return Ok(Vec::new());
    }
    let dependants = dependencies::dependants(context, object).await?;
    let mut unwatched = false;
    for dependant in &dependants {
        unwatched |= context.memory.interests.add(&object.key(), Kind::Terraform, dependant.clone());
    }
    // One may have gone before it was watched for.
    if unwatched { dependencies::dependants(context, object).await } else { Ok(dependants) }
}

async fn life(context: &Context, object: &Live<Terraform>, mode: Mode) -> Result<Life, Problem> {
    if !object.is_deleting() {
        return Ok(Life::Alive);
    }
    let asks_for_destroy = *object.raw_spec_field("destroyResourcesOnDeletion") == true;
    if !asks_for_destroy || !mode.can_apply() || is_abandoned(object) {
        return Ok(Life::Leaving);
    }
    // Deleting the CRD deletes every object. That is an uninstall, not an order to destroy everything.
    let crd = Api::<CustomResourceDefinition>::all(context.client.clone()).get_metadata(Terraform::crd_name()).await;
    let crd =
        crd.map_err(|error| api_error::problem("DeletionBlocked", "see whether the CRD is being deleted", &error))?;
    Ok(if crd.metadata.deletion_timestamp.is_some() { Life::Leaving } else { Life::Destroying })
}
