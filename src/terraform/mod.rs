//! The Terraform controller. A reconcile is observe → decide → act → report, and never waits for the CLI.

mod act;
mod approval;
mod approver;
mod custody;
mod decide;
mod dependencies;
mod desire;
mod drift;
#[cfg(test)]
mod fixtures;
mod freezes;
mod glass;
mod holds;
mod in_use;
mod interests;
mod job;
mod judging;
mod mark;
mod messages;
mod needs;
mod notices;
mod observe;
mod orders;
mod outputs;
mod policies;
mod proposed;
mod recall;
mod reconcile;
mod record;
mod remember;
mod report;
mod requests;
mod sources;
mod stance;
mod status;
mod sweep;
mod world;

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use futures::{Stream, StreamExt};
use k8s_openapi::api::core::v1::Pod;
use kube::Client;
use kube::runtime::controller::{self, Action};
use kube::runtime::watcher;

pub use approval::{Approval, is_id as is_plan_id};
pub use dependencies::of as dependencies_of;
pub use desire::backend::choose as choose_backend;
pub use needs::secrets as secrets_of;
pub use proposed::Code;
pub use sources::{Sources, Supply};
pub use stance::Stance;
pub use sweep::sweep;

use self::custody::Custody;
use self::freezes::Freezes;
use self::in_use::InUse;
use self::interests::Interests;
use self::policies::Policies;
use self::world::Finding;
use crate::api::Terraform;
use crate::events::Events;
use crate::metrics::Metrics;
use crate::notify::Alerts;
use crate::object_key::ObjectKey;
use crate::rivals::Rival;
use crate::run::{Launcher, Runs};
use crate::schedule::Alarms;
use crate::shard::Shard;
use crate::store::{self, Role};
use crate::watch::Pacer;
use crate::{api_error, watch};

/// tofu-controller's, so that either controller can finish a deletion.
const FINALIZER: &str = "finalizers.tf.contrib.fluxcd.io";
/// tofu-controller marks each dependency so, and furrow only removes the marks.
const DEPENDANT_FINALIZER: &str = "tf.dependency.of.";
const KIND: &str = "Terraform";
/// Reconciles only talk to the API server, so this doesn't limit runs.
const RECONCILES_AT_ONCE: u16 = 16;

pub struct Context {
    pub client: Client,
    pub runs: Arc<Runs>,
    pub sources: Sources,
    pub events: Events,
    pub metrics: Arc<Metrics>,
    pub alerts: Arc<Alerts>,
    pub tofu_controller: Rival,
    pub options: Options,
    pub memory: Memory,
}

/// What the controller keeps between reconciles. All of it is found again after a restart.
#[derive(Default)]
pub struct Memory {
    checks: Checks,
    alarms: Alarms,
    custody: Custody,
    policies: Policies,
    freezes: Freezes,
    in_use: InUse,
    interests: Interests,
    pacer: Pacer,
}

/// What the operator has decided for every object.
pub struct Options {
    /// The controller's own.
    pub namespace: String,
    pub shard: Shard,
    pub allow_break_the_glass: bool,
    pub hold_first_apply: bool,
    pub cached_registries: std::collections::BTreeMap<String, String>,
    pub plan_timeout: Duration,
    pub apply_timeout: Duration,
}

/// Each object's last check. After a restart it is recalled from the status, or made again.
#[derive(Default)]
struct Checks(Mutex<HashMap<ObjectKey, Finding>>);

impl Checks {
    fn lock(&self) -> MutexGuard<'_, HashMap<ObjectKey, Finding>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Context {
    fn forget(&self, key: &ObjectKey) {
        self.runs.forget(key);
        self.sources.forget(key);
        self.memory.in_use.forget(key);
        self.memory.freezes.forget(key);
        self.memory.interests.forget(key);
        self.memory.checks.lock().remove(key);
        self.alerts.forget(key);
        self.memory.alarms.set(key, None);
        self.metrics.objects.forget(KIND, key);
        self.metrics.objects.forget_status(key);
    }
}

/// Runs until it is dropped. `wakes` names objects whose run or runner has moved on.
pub async fn run(context: Arc<Context>, wakes: impl Stream<Item = ObjectKey> + Send + 'static) {
    let client = &context.client;
    let on_source = context.clone();
    let sources =
        context.sources.changes(client).flat_map(move |it| futures::stream::iter(on_source.sources.users_of(&it)));
    let mut controller = watch::controller::<Terraform>(client, &context.options.shard, &context.memory.pacer)
        .with_config(controller::Config::default().concurrency(RECONCILES_AT_ONCE))
        .reconcile_on(futures::stream::select(wakes, sources).map(|key| watch::object_ref(&key)));
    let served = controller.store();
    let look_at_all = || {
        context.memory.pacer.add(served.state().iter().map(|object| ObjectKey::of(&object.metadata)));
        // A queued apply may have to be withdrawn.
        context.runs.applying().iter().for_each(|key| context.runs.wake(key));
    };
    if matches!(context.runs.launcher, Launcher::Pod(_)) {
        let runners = watcher::Config::default().labels(&store::role_selector(Role::Runner));
        controller = controller.watches_stream(watch::changes::<Pod>(client, runners), |pod| {
            store::owner_of(&pod.metadata).as_ref().map(watch::object_ref)
        });
    }
    let reconcile = |object: Arc<kube::core::PartialObjectMeta<Terraform>>, context: Arc<Context>| async move {
        reconcile::reconcile(&context, &ObjectKey::of(&object.metadata)).await
    };
    let retry = |object: Arc<kube::core::PartialObjectMeta<Terraform>>, error: &kube::Error, _| {
        if api_error::is_conflict(error) {
            return Action::requeue(Duration::from_millis(100));
        }
        tracing::warn!(kind = KIND, object = %ObjectKey::of(&object.metadata), "{}", api_error::describe(error));
        Action::requeue(Duration::from_secs(5))
    };
    let results = controller.run(reconcile, retry, context.clone());
    let reconciling = results.for_each(async |result| match result {
        Err(controller::Error::QueueError(error)) => {
            tracing::warn!(kind = KIND, "a watch failed, and will be started again: {error}");
        }
        // Such as one whose runner's place another object is waiting for, or one that is now another shard's.
        Err(controller::Error::ObjectNotFound(gone)) => {
            let (context, key) = (context.clone(), ObjectKey::new(gone.namespace.unwrap_or_default(), gone.name));
            drop(context.memory.pacer.look(&key));
            context.forget(&key);
            tokio::spawn(async move { sweep::clear_if_gone(&context, &key).await });
        }
        _ => {}
    });
    tokio::select! {
        () = reconciling => {}
        () = in_use::run(&context) => {}
        () = custody::run(&context) => {}
        () = freezes::run(&context) => {}
        () = interests::run(&context) => {}
        () = context.memory.policies.run(client, &look_at_all) => {}
        () = context.tofu_controller.changes().for_each(async |()| look_at_all()) => {}
        () = context.memory.alarms.run(|key| context.runs.wake(key)) => {}
    }
}
