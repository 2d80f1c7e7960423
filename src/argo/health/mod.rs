//! The health of a resource, as Argo CD judges it with the shipped Lua.

mod terraform;

use serde_json::Value;

use crate::conditions::{READY, RECONCILING};

/// From best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Status {
    Healthy,
    Suspended,
    Progressing,
    Missing,
    Degraded,
    Unknown,
}

impl Status {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Healthy => "Healthy",
            Self::Suspended => "Suspended",
            Self::Progressing => "Progressing",
            Self::Missing => "Missing",
            Self::Degraded => "Degraded",
            Self::Unknown => "Unknown",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Health {
    pub status: Status,
    pub message: String,
}

const UNSEEN: &str = "Waiting for the controller to see this spec";

/// `None` for a kind that has no check.
pub fn of(object: &Value) -> Option<Health> {
    let (group, _) = text(&object["apiVersion"]).split_once('/')?;
    let check = match (group, text(&object["kind"])) {
        ("infra.contrib.fluxcd.io", "Terraform") => terraform::check,
        ("source.toolkit.fluxcd.io", "GitRepository") => git_repository,
        _ => return None,
    };
    // Argo CD runs no script for these.
    let is_deleted = !object["metadata"]["deletionTimestamp"].is_null();
    let (status, message) = if is_deleted { (Status::Progressing, pending_deletion(object)) } else { check(object) };
    Some(Health { status, message })
}

fn pending_deletion(object: &Value) -> String {
    let ready = condition(object, READY);
    match text(&ready["status"]) {
        "False" | "Unknown" => format!("Pending deletion\n{}", text(&ready["message"])),
        _ => "Pending deletion".into(),
    }
}

/// Argo CD's built-in check, except that a verdict on an older spec doesn't count.
fn git_repository(object: &Value) -> (Status, String) {
    if object["spec"]["suspend"] == true {
        return (Status::Suspended, "spec.suspend is set, so nothing is fetched".into());
    }
    let ready = condition(object, READY);
    // A failure that is retried leaves `status.observedGeneration` behind, so the condition's is read.
    if ready.is_null() || is_behind(&ready["observedGeneration"], object) {
        return (Status::Progressing, UNSEEN.into());
    }
    let is_true = |kind| condition(object, kind)["status"] == "True";
    let status = match text(&ready["status"]) {
        "Unknown" if is_true(RECONCILING) => Status::Progressing,
        "True" if is_true("ArtifactInStorage") => Status::Healthy,
        _ => Status::Degraded,
    };
    (status, text(&ready["message"]).into())
}

fn is_behind(observed: &Value, object: &Value) -> bool {
    observed.as_i64().zip(object["metadata"]["generation"].as_i64()).is_some_and(|(seen, present)| seen < present)
}

/// Null if there is none.
fn condition<'a>(object: &'a Value, kind: &str) -> &'a Value {
    let mut conditions = object["status"]["conditions"].as_array().into_iter().flatten();
    conditions.find(|condition| condition["type"] == kind).unwrap_or(&Value::Null)
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

#[cfg(test)]
mod tests;
