//! Clears away runners, plans and run histories whose object went without its finalizer having run.

use std::collections::BTreeSet;

use k8s_openapi::api::core::v1::Secret;
use kube::Api;
use kube::api::{ListParams, ObjectMeta};

use super::{Context, custody};
use crate::api::Terraform;
use crate::conditions::Problem;
use crate::object_key::{ObjectKey, is_valid_name};
use crate::run::Health;
use crate::store::{self, Role, Store};
use crate::{api_error, watch};

const FAILED: &str = "SweepFailed";

pub async fn sweep(context: &Context) {
    let orphans =
        find_orphans(context).await.inspect_err(|problem| tracing::warn!("can't look for leftovers: {problem}"));
    for key in orphans.unwrap_or_default() {
        clear_if_gone(context, &key).await;
    }
}

pub async fn clear_if_gone(context: &Context, key: &ObjectKey) {
    if let Err(problem) = clear(context, key).await {
        tracing::warn!(object = %key, "can't clear away what a deleted object left: {problem}");
    }
}

async fn find_orphans(context: &Context) -> Result<BTreeSet<ObjectKey>, Problem> {
    let failed = |error| api_error::problem(FAILED, "list objects", &error);
    let kept = ListParams::default().labels(&store::roles_selector(&[Role::Plan, Role::Runs]));
    let mut owners = BTreeSet::new();
    watch::each::<Secret>(&context.client, kept, |it| owners.extend(store::owner_of(it))).await.map_err(failed)?;
    owners.extend(context.runs.launcher.list().await?);
    owners.extend(context.memory.checks.lock().keys().cloned());
    owners.extend(context.runs.objects());
    let exists = |object: &ObjectMeta| _ = owners.remove(&ObjectKey::of(object));
    watch::each::<Terraform>(&context.client, ListParams::default(), exists).await.map_err(failed)?;
    owners.retain(|key| is_valid_name(&key.name));
    Ok(owners)
}

async fn clear(context: &Context, key: &ObjectKey) -> Result<(), Problem> {
    // Such as that of a preview's runner, which never was an object's.
    if !is_valid_name(&key.name) {
        return Ok(());
    }
    let object = Api::<Terraform>::namespaced(context.client.clone(), &key.namespace).get_metadata_opt(&key.name).await;
    if object.map_err(|error| api_error::problem(FAILED, "read the object", &error))?.is_some() {
        return Ok(());
    }
    let (store, ledger) = Store::open(&context.client, key).await?;
    let runner = context.runs.launcher.find(key).await?;
    let is_alive = runner.is_some_and(|runner| !matches!(runner.health, Health::Ended(_)));
    // It is left to hand in its state.
    if ledger.apply.is_some() && is_alive {
        return Ok(());
    }
    custody::end(context, key, &store, &ledger).await?;
    // Otherwise the next object on this state closes it.
    if ledger.apply.is_none() {
        store.close_ledger().await?;
    }
    context.runs.chronicle.erase(key).await?;
    context.forget(key);
    context.runs.launcher.retire(key).await?;
    store.delete_plan().await
}
