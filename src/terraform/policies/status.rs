//! Writes each PlanPolicy's status.

use std::collections::HashMap;

use jiff::Timestamp;
use kube::api::{DynamicObject, Patch};
use kube::{Api, ResourceExt};
use serde_json::json;
use tokio::sync::watch;

use super::{Entry, Listing, TRY_AGAIN};
use crate::api::PlanPolicyStatus;
use crate::conditions::{Conditions, Problem, READY, STALLED, Truth};
use crate::{api_error, live};

const INVALID: &str = "InvalidSpec";

pub(super) async fn keep_written(
    api: Api<DynamicObject>,
    mut listings: watch::Receiver<Option<Result<Listing, Problem>>>,
) {
    // The version of each policy that has been dealt with.
    let mut done = HashMap::new();
    loop {
        let listing = listings.borrow_and_update().clone().and_then(Result::ok).unwrap_or_default();
        done.retain(|name, version| listing.get(name).is_some_and(|it| it.stored.resource_version() == *version));
        for (name, entry) in &listing {
            if done.contains_key(name) {
                continue;
            }
            match api_error::found(write(&api, entry).await) {
                Ok(_) => drop(done.insert(name.clone(), entry.stored.resource_version())),
                Err(error) if api_error::is_conflict(&error) => {}
                Err(error) => {
                    tracing::warn!("can't write the status of PlanPolicy {name}: {}", api_error::describe(&error))
                }
            }
        }
        tokio::select! {
            _ = listings.changed() => {}
            () = tokio::time::sleep(TRY_AGAIN), if done.len() < listing.len() => {}
        }
    }
}

async fn write(api: &Api<DynamicObject>, entry: &Entry) -> kube::Result<()> {
    let policy = entry.policy.clone();
    let faults = tokio::task::spawn_blocking(move || policy.faults()).await;
    let faults = faults.unwrap_or_else(|error| vec![format!("it can't be checked: {error}")]);
    let stored: PlanPolicyStatus = serde_json::from_value(entry.stored.data["status"].clone()).unwrap_or_default();
    let generation = entry.stored.metadata.generation;
    let mut status = PlanPolicyStatus { observed_generation: generation, ..stored.clone() };
    let mut conditions = Conditions::new(&mut status.conditions, generation, Timestamp::now());
    if faults.is_empty() {
        conditions.set(READY, Truth::True, "Valid", "The policy is in force");
        conditions.remove(STALLED);
    } else {
        conditions.set(READY, Truth::False, INVALID, faults.join("; "));
        conditions.set(STALLED, Truth::True, INVALID, faults.join("; "));
    }
    if status != stored {
        let patch = json!({"metadata": {"resourceVersion": entry.stored.resource_version()}, "status": status});
        api.patch_status(&entry.stored.name_any(), &live::patch_params(), &Patch::Merge(patch)).await?;
    }
    Ok(())
}
