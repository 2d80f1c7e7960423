//! The Application's status, as Argo CD writes it, and the one place that writes it.

use jiff::Timestamp;
use kube::api::{DynamicObject, Patch};
use kube::{Api, Resource as _, ResourceExt};
use serde_json::{Map, Value, json};

use super::applications;
use super::compare::{Resource, Standing};
use super::operation::State;
use crate::argo::Context;
use crate::argo::application::{self, Complaint};
use crate::argo::health::{self, Health, Status};
use crate::events::Notice;
use crate::live::{finalizers_patch, patch_params};
use crate::text;

pub const REFRESH: &str = "argocd.argoproj.io/refresh";
const HISTORY: usize = 10;
const MOST_CONDITIONS: usize = 20;
const LONGEST_MESSAGE: usize = 2_000;

/// An Application as last read or written. Every write fails with a conflict if it has changed since.
pub struct Stored<'a> {
    context: &'a Context,
    api: Api<DynamicObject>,
    pub raw: DynamicObject,
}

impl<'a> Stored<'a> {
    pub fn new(context: &'a Context, raw: DynamicObject) -> Self {
        Self { context, api: applications(context, raw.metadata.namespace.as_deref()), raw }
    }

    /// All that furrow may write, to change and give to `write`.
    pub fn draft(&self) -> Value {
        let (data, refresh) = (&self.raw.data, self.raw.annotations().get(REFRESH));
        let status = data["status"].as_object().cloned().unwrap_or_default();
        json!({"metadata": {"annotations": {REFRESH: refresh}}, "operation": data["operation"], "status": status})
    }

    pub fn would_change(&self, draft: &Value) -> bool {
        merge_patch(&self.draft(), draft).is_some()
    }

    pub async fn write(&mut self, draft: Value) -> kube::Result<()> {
        let Some(mut patch) = merge_patch(&self.draft(), &draft) else { return Ok(()) };
        patch["metadata"]["resourceVersion"] = json!(self.raw.metadata.resource_version);
        self.raw = self.api.patch(&self.raw.name_any(), &patch_params(), &Patch::Merge(patch)).await?;
        Ok(())
    }

    pub async fn remove_finalizers(&mut self, is_removed: fn(&str) -> bool) -> kube::Result<()> {
        let kept: Vec<&String> = self.raw.finalizers().iter().filter(|name| !is_removed(name)).collect();
        let patch = finalizers_patch(&self.raw.metadata, &kept);
        self.api.patch(&self.raw.name_any(), &patch_params(), &patch).await.map(drop)
    }

    pub async fn publish(&self, notice: Notice) {
        self.context.events.publish(&self.raw.object_ref(&application::resource("Application")), notice).await;
    }
}

/// To the second, as Argo keeps times.
pub fn now() -> Timestamp {
    Timestamp::from_second(Timestamp::now().as_second()).unwrap_or_default()
}

/// The patch from one to the other, if they differ. A null is the same as an absent field.
fn merge_patch(from: &Value, to: &Value) -> Option<Value> {
    let (Value::Object(old), Value::Object(new)) = (from, to) else {
        return Some(without_nulls(to)).filter(|to| *to != without_nulls(from));
    };
    let changed = |key: &String| Some((key.clone(), merge_patch(&from[key], &to[key])?));
    let patch: Map<_, _> =
        old.keys().filter(|key| !new.contains_key(*key)).chain(new.keys()).filter_map(changed).collect();
    (!patch.is_empty()).then(|| patch.into())
}

fn without_nulls(value: &Value) -> Value {
    match value {
        Value::Object(fields) => {
            let set = fields.iter().filter(|(_, value)| !value.is_null());
            set.map(|(key, value)| (key.clone(), without_nulls(value))).collect()
        }
        Value::Array(items) => items.iter().map(without_nulls).collect(),
        other => other.clone(),
    }
}

/// Argo leaves an empty list out.
fn list(items: Vec<Value>) -> Value {
    if items.is_empty() { Value::Null } else { items.into() }
}

/// Sets `resources` and `health`. `overall` stands in for the health of the worst resource.
pub fn set_resources(status: &mut Value, resources: &[Resource], overall: Option<Status>) {
    let mut sorted: Vec<_> = resources.iter().map(|resource| (resource, health_of(resource))).collect();
    sorted.sort_by_key(|&(resource, _)| &resource.at.id);
    let present = sorted.iter().filter(|(resource, _)| resource.live.is_some());
    let is_all_missing = !resources.is_empty() && present.clone().next().is_none();
    let worst = present.filter_map(|(_, health)| health.as_ref()).map(|health| health.status).max();
    let worst = if is_all_missing { Status::Missing } else { worst.unwrap_or(Status::Healthy) };
    let overall = overall.unwrap_or(worst).as_str();
    if status["health"]["status"] != overall {
        status["health"] = json!({"status": overall, "lastTransitionTime": now()});
    }
    status["resources"] = list(sorted.iter().map(|(resource, health)| entry(resource, health.as_ref())).collect());
    // Or Argo's own tools would look for each resource's health in their cache.
    status["resourceHealthSource"] = Value::Null;
}

fn health_of(resource: &Resource) -> Option<Health> {
    resource.live.as_ref().map_or(Some(Health { status: Status::Missing, message: String::new() }), health::of)
}

fn entry(resource: &Resource, health: Option<&Health>) -> Value {
    let id = &resource.at.id;
    let set = |text: &str| (!text.is_empty()).then(|| text::cut(text.to_owned(), LONGEST_MESSAGE / 4));
    let status = match resource.standing {
        Standing::Synced => "Synced",
        Standing::Unknown => "Unknown",
        _ => "OutOfSync",
    };
    json!({
        "group": set(&id.kind.group),
        "version": resource.at.resource.version,
        "kind": id.kind.kind,
        "namespace": id.namespace(),
        "name": id.name,
        "status": status,
        "health": health.map(|health| json!({"status": health.status.as_str(), "message": set(&health.message)})),
        "requiresPruning": (resource.standing == Standing::Extraneous).then_some(true),
        "syncWave": (resource.wave != 0).then_some(resource.wave),
    })
}

/// A condition that stays keeps its time.
pub fn set_conditions(status: &mut Value, complaints: &[Complaint]) {
    let before = status["conditions"].as_array().cloned().unwrap_or_default();
    let condition = |complaint: &Complaint| {
        let message = text::cut(complaint.message.clone(), LONGEST_MESSAGE);
        let same = before.iter().find(|old| old["type"] == complaint.kind && old["message"] == message);
        same.cloned()
            .unwrap_or_else(|| json!({"type": complaint.kind, "message": message, "lastTransitionTime": now()}))
    };
    status["conditions"] = list(complaints.iter().take(MOST_CONDITIONS).map(condition).collect());
}

pub fn add_history(status: &mut Value, state: &State, limit: Option<i64>) {
    let Some(result) = &state.sync_result else { return };
    let mut history = status["history"].as_array().cloned().unwrap_or_default();
    history.push(json!({
        "id": history.last().and_then(|last| last["id"].as_i64()).map_or(0, |id| id.saturating_add(1)),
        "revision": result.revision,
        "source": result.source,
        "deployStartedAt": state.started_at,
        "deployedAt": state.finished_at,
        "initiatedBy": state.operation["initiatedBy"],
    }));
    let limit = limit.map_or(HISTORY, |limit| limit.try_into().unwrap_or_default());
    status["history"] = list(history.split_off(history.len().saturating_sub(limit)));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_patch_holds_only_what_changed() {
        let from = json!({"same": [{"a": 1}], "gone": 1, "deep": {"old": 1, "kept": 2}});
        let to = json!({"same": [{"a": 1, "b": null}], "deep": {"kept": 2, "unset": null}, "new": {"sync": {}}});
        assert_eq!(merge_patch(&from, &to), Some(json!({"gone": null, "deep": {"old": null}, "new": {"sync": {}}})));
        assert_eq!(merge_patch(&to, &without_nulls(&to)), None);
    }
}
