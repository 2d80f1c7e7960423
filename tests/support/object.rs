//! Typed views of parts of Kubernetes objects.

use serde::Deserialize;
use serde_json::Value;

#[derive(Clone, Debug, Default, Deserialize, PartialEq)]
#[serde(default, rename_all = "camelCase")]
pub struct Condition {
    pub status: String,
    pub reason: String,
    pub message: String,
    pub observed_generation: Option<i64>,
    pub last_transition_time: String,
}

/// The condition of that type. All its fields are empty if the object has none.
pub fn condition(object: &Value, type_: &str) -> Condition {
    let mut conditions = object["status"]["conditions"].as_array().into_iter().flatten();
    conditions
        .find(|condition| condition["type"] == type_)
        .map(|condition| Condition::deserialize(condition).unwrap())
        .unwrap_or_default()
}

/// Whether `Ready` is true, and speaks of the present spec.
pub fn is_ready(object: &Value) -> bool {
    let ready = condition(object, "Ready");
    let generation = object["metadata"]["generation"].as_i64();
    let observed = ready.observed_generation.or(object["status"]["observedGeneration"].as_i64());
    ready.status == "True" && observed == generation
}

#[derive(Clone, Debug, PartialEq)]
pub struct Event {
    /// `Normal` or `Warning`.
    pub type_: String,
    pub reason: String,
    pub message: String,
    /// How often it happened.
    pub count: i64,
}

impl Event {
    pub(super) fn from_core_v1(event: &Value) -> Self {
        let text = |field| event[field].as_str().unwrap_or_default().to_owned();
        let count = event["series"]["count"].as_i64().or(event["count"].as_i64());
        Self { type_: text("type"), reason: text("reason"), message: text("message"), count: count.unwrap_or(1) }
    }
}
