//! Whether `automated` starts a sync. Pure, but for the clock.

use std::time::Duration;

use serde_json::{Value, json};

use super::compare::{Resource, Standing};
use super::operation::{Phase, State, left_of};
use super::removal;
use crate::argo::application::{Application, Complaint};

const FIRST_HEAL: Duration = Duration::from_secs(2);
const SLOWEST_HEAL: Duration = Duration::from_secs(300);
/// After this long without a sync, the next repair counts as the first.
const CALM: Duration = Duration::from_secs(330);
const RETRIES: i64 = 5;

pub enum Decision {
    Rest,
    Refuse(Complaint),
    Wait(Duration),
    Start(Value),
}

/// `heals` counts the repairs in a row, so that a fight with another controller slows down.
pub fn decide(
    app: &Application,
    last: Option<&State>,
    commit: &str,
    resources: &[Resource],
    heals: &mut u32,
) -> Decision {
    let policy = &app.spec.sync_policy;
    let Some(automated) = policy.automated.as_ref().filter(|automated| automated.enabled != Some(false)) else {
        return Decision::Rest;
    };
    let can_be_mended = |resource: &&Resource| match resource.standing {
        Standing::Extraneous => {
            let is_spared = removal::option(resource, "Prune", &policy.sync_options) == Some("false");
            automated.prune && !is_spared && !resource.is_terminating()
        }
        _ => true,
    };
    let amiss: Vec<&Resource> = resources.iter().filter(|it| it.is_out_of_sync()).filter(can_be_mended).collect();
    let is_namespace_stale = is_namespace_stale(app, last);
    if amiss.is_empty() && !is_namespace_stale {
        return Decision::Rest;
    }
    let refuse = |message| Decision::Refuse(Complaint { kind: "SyncError", message });
    if !amiss.is_empty() && !automated.allow_empty && resources.iter().all(|it| it.standing == Standing::Extraneous) {
        return refuse(format!(
            "Skipping sync attempt to {commit}: it would prune everything, and allowEmpty is not set"
        ));
    }
    let mut sync = json!({"revision": commit, "prune": automated.prune, "syncOptions": policy.sync_options});
    match last.filter(|last| was_attempted(app, last, commit)) {
        None => *heals = 0,
        Some(last) if last.phase != Phase::Succeeded && !is_dry(last) => {
            return refuse(format!("Failed sync attempt to {commit}: {}", last.message));
        }
        Some(_) if !automated.self_heal => return Decision::Rest,
        Some(last) => {
            let ended = last.finished_at.unwrap_or(last.started_at);
            if left_of(CALM, ended).is_zero() {
                *heals = 0;
            }
            let wait = left_of(FIRST_HEAL.saturating_mul(3_u32.saturating_pow(*heals)).min(SLOWEST_HEAL), ended);
            if !wait.is_zero() {
                return Decision::Wait(wait);
            }
            *heals = heals.saturating_add(1);
            let ids = amiss.iter().map(|resource| &resource.at.id);
            sync["resources"] = ids
                .map(|id| json!({"group": id.kind.group, "kind": id.kind.kind, "namespace": id.namespace, "name": id.name}))
                .collect();
        }
    }
    let retry = policy.retry.clone().unwrap_or_else(|| json!({"limit": RETRIES}));
    Decision::Start(json!({"sync": sync, "initiatedBy": {"automated": true}, "retry": retry}))
}

/// Whether `managedNamespaceMetadata` has changed since the last sync.
pub fn is_namespace_stale(app: &Application, last: Option<&State>) -> bool {
    let (Some(wanted), Some(last)) = (&app.spec.sync_policy.managed_namespace_metadata, last) else { return false };
    let is_written = last.phase == Phase::Succeeded && !is_dry(last);
    let written = last.sync_result.as_ref().filter(|_| is_written).map(|result| &result.managed_namespace_metadata);
    app.has_option("CreateNamespace=true") && written != Some(wanted)
}

fn is_dry(state: &State) -> bool {
    state.operation["sync"]["dryRun"] == true
}

fn was_attempted(app: &Application, last: &State, commit: &str) -> bool {
    let spec = &app.raw.data["spec"];
    // A dry run is no attempt, and has replaced the record of the last one.
    if is_dry(last) {
        let deployed = app.raw.data["status"]["history"].as_array().and_then(|history| history.last());
        return deployed.is_some_and(|entry| entry["revision"] == commit && entry["source"] == spec["source"]);
    }
    match &last.sync_result {
        Some(result) => {
            result.revision == commit
                && result.source == spec["source"]
                && result.managed_namespace_metadata == spec["syncPolicy"]["managedNamespaceMetadata"]
        }
        None => last.operation["sync"]["revision"] == commit,
    }
}
