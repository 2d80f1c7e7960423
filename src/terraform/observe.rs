//! Reads all that a decision needs.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::{Api, CustomResourceExt};

use super::Context;
use super::approval::{Approval, Mode};
use super::sources::{ARTIFACT_FAILED, Checkout};
use super::world::{Desired, Life, Obstacle, Run, State, World};
use crate::api::{
    ABANDON_ANNOTATION, APPROVE_ANNOTATION, DEFAULT_SERVICE_ACCOUNT, RECONCILE_REQUEST_ANNOTATION, Terraform,
    TerraformSpec, unsupported_message,
};
use crate::conditions::Problem;
use crate::inputs::{self, Inputs, Module};
use crate::live::Live;
use crate::run::{Environment, Order, Purpose, Snapshot};
use crate::store::{Ledger, StateFile, Store};
use crate::{api_error, duration};

const DEFAULT_RETRY_INTERVAL: Duration = Duration::from_secs(15);
const SHORTEST_INTERVAL: Duration = Duration::from_secs(1);

/// The world, and the bulky things behind it that acting needs.
pub struct Observation {
    pub world: World,
    pub queue: Snapshot<Arc<Order>>,
    pub state: Option<StateFile>,
    /// There whenever `world.desired` is.
    pub materials: Option<Materials>,
}

pub struct Materials {
    pub spec: TerraformSpec,
    pub checkout: Checkout,
    pub module: Module,
    pub environment: Environment,
    pub service_account: Option<String>,
}

/// The order of the reads matters. An apply moves the queue, then the lock, the ledger and the state,
/// and its runner exits last; a later read that is ahead of an earlier one is then always explained by it.
pub async fn observe(context: &Context, object: &Live<Terraform>) -> Result<Observation, Problem> {
    let key = object.key();
    let store = Store::new(&context.client, &key);
    let queue = context.runs.snapshot(&key);
    let ledger = store.read_ledger().await?;
    let (state, lock, runner, desired) = tokio::join!(
        store.read_state(),
        store.read_lock(),
        context.runs.launcher.find(&key),
        desire(context, object, &ledger)
    );
    let runner = runner?;
    let approval = Approval::new(object.raw_spec_field("approvePlan").as_str(), object.annotation(APPROVE_ANNOTATION));
    let request = object.annotation(RECONCILE_REQUEST_ANNOTATION);
    let (desired, materials) = match desired {
        Ok((desired, materials)) => (Ok(desired), Some(materials)),
        Err(obstacle) => (Err(obstacle), None),
    };
    let world = World {
        life: life(context, object, approval.mode).await?,
        now: Timestamp::now(),
        suspended: *object.raw_spec_field("suspend") == true,
        approval,
        retry_interval: retry_interval(object),
        request: request.filter(|_| request != object.status.last_handled_reconcile_at.as_deref()).map(str::to_owned),
        desired,
        state: state.as_ref().map_err(Problem::clone).map(|file| State {
            digest: file.as_ref().map(|file| file.digest.clone()),
            has_resources: file.as_ref().is_some_and(|file| file.has_resources),
            standing: store.standing(&ledger, file.as_ref()),
        }),
        lock: lock?,
        run: run_in(&queue),
        runner_is_asking: (queue.contact.as_ref().zip(runner.as_ref()))
            .is_some_and(|(contact, runner)| contact.polls > 0 && contact.runner == runner.id),
        runner,
        last_check: context.checks.lock().get(&key).cloned(),
        applied_elsewhere: ledger.applies == 0
            && object.status.plan.last_applied.as_ref().is_some_and(|it| !it.is_empty()),
        ledger,
    };
    Ok(Observation { world, queue, state: state.ok().flatten(), materials })
}

/// Has a value even for a spec that is wrong, which is when it is needed.
pub fn retry_interval(object: &Live<Terraform>) -> Duration {
    let text = object.raw_spec_field("retryInterval").as_str();
    text.and_then(|text| interval("retryInterval", text).ok()).unwrap_or(DEFAULT_RETRY_INTERVAL)
}

pub fn is_abandoned(object: &Live<Terraform>) -> bool {
    object.annotation(ABANDON_ANNOTATION) == Some("true")
}

fn run_in(queue: &Snapshot<Arc<Order>>) -> Option<Run> {
    queue.run.as_ref().map(|run| Run {
        id: run.order.job.run.clone(),
        basis: run.order.basis.clone(),
        applies: match &run.order.purpose {
            Purpose::Plan => None,
            Purpose::Apply(approved) => Some(approved.plan.id.clone()),
        },
        phase: run.phase,
        since: run.since,
    })
}

async fn life(context: &Context, object: &Live<Terraform>, mode: Mode) -> Result<Life, Problem> {
    if !object.is_deleting() {
        return Ok(Life::Alive);
    }
    let asks_for_destroy = *object.raw_spec_field("destroyResourcesOnDeletion") == true;
    if !asks_for_destroy || mode == Mode::Disabled || is_abandoned(object) {
        return Ok(Life::Leaving);
    }
    // Deleting the CRD deletes every object. That is an uninstall, not an order to destroy everything.
    let crd = Api::<CustomResourceDefinition>::all(context.client.clone()).get_metadata(Terraform::crd_name()).await;
    let crd =
        crd.map_err(|error| api_error::problem("DeletionBlocked", "see whether the CRD is being deleted", &error))?;
    Ok(if crd.metadata.deletion_timestamp.is_some() { Life::Leaving } else { Life::Destroying })
}

async fn desire(
    context: &Context,
    object: &Live<Terraform>,
    ledger: &Ledger,
) -> Result<(Desired, Materials), Obstacle> {
    let (key, spec) = (object.key(), object.spec.clone()?);
    let interval = validate(&spec)?;
    let checkout = context.sources.checkout(&context.client, &key, &spec.source_ref).await?;
    let template = spec.runner_pod_template.clone().unwrap_or_default();
    let environment = Environment::resolve(&context.client, &key, &context.runs.defaults().env, &template.spec).await?;
    let named = spec.service_account_name.as_deref().filter(|name| !name.is_empty()).unwrap_or(DEFAULT_SERVICE_ACCOUNT);
    let service_account = context.runs.launcher.service_account(&key, named, ledger.service_account.as_deref()).await?;

    let (path, revision) = (spec.path.as_deref().unwrap_or("."), checkout.artifact.revision.clone());
    let module = Module::find(&checkout.index, path, inputs::reach_outside(&spec, &environment.values))
        .map_err(|error| Problem::retry(ARTIFACT_FAILED, format!("spec.path {path:?} {error}, at {revision}")))?;
    let destroy = spec.destroy || object.is_deleting();
    let inputs =
        Inputs { spec: &spec, destroy, module: &module, environment: &environment.values }.fingerprint().finish();
    let desired = Desired { inputs, revision, destroy, interval, own_state: module.own_state.clone() };
    Ok((desired, Materials { spec, checkout, module, environment, service_account }))
}

/// Returns the interval.
fn validate(spec: &TerraformSpec) -> Result<Duration, Problem> {
    if let Some(message) = unsupported_message(&spec.unsupported_fields()) {
        return Err(Problem::stall("UnsupportedField", message));
    }
    if let Some(text) = &spec.retry_interval {
        interval("retryInterval", text)?;
    }
    interval("interval", &spec.interval)
}

fn interval(field: &str, text: &str) -> Result<Duration, Problem> {
    let invalid = |why: String| Problem::stall("InvalidSpec", format!("spec.{field}: {why}"));
    let parsed = duration::parse(text).map_err(|error| invalid(error.to_string()))?;
    (parsed >= SHORTEST_INTERVAL)
        .then_some(parsed)
        .ok_or_else(|| invalid(format!("{text:?} is under {SHORTEST_INTERVAL:?}")))
}
