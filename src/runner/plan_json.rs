//! The parts of `show -json` that furrow reads.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;
use serde_json::Value;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Plan {
    pub resource_changes: Vec<ResourceChange>,
    /// What refreshing found to have changed since the state was written.
    pub resource_drift: Vec<ResourceChange>,
    pub output_changes: BTreeMap<String, Change>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct ResourceChange {
    pub address: String,
    pub previous_address: Option<String>,
    pub module_address: Option<String>,
    #[serde(rename = "type")]
    pub resource_type: String,
    pub name: String,
    pub index: Value,
    pub deposed: Option<String>,
    pub change: Change,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Change {
    pub actions: Vec<String>,
    pub before: Value,
    pub after: Value,
    pub after_unknown: Value,
    pub before_sensitive: Value,
    pub after_sensitive: Value,
    pub importing: Option<Value>,
}

impl Change {
    pub fn does(&self, action: &str) -> bool {
        self.actions.iter().any(|planned| planned == action)
    }
}

#[derive(Debug, thiserror::Error)]
// Not serde's message, which can quote a value from the plan.
#[error("the CLI's JSON plan can't be read, at byte {0}")]
pub struct Unreadable(usize);

impl Plan {
    pub fn parse(json: &[u8]) -> Result<Self, Unreadable> {
        serde_json::from_slice(json).map_err(|error| Unreadable(error.column()))
    }
}

/// The names that any of these has a field of.
pub fn field_names<'a>(before: &'a Value, after: &'a Value, unknown: &'a Value) -> BTreeSet<&'a str> {
    let objects = [before, after, unknown].into_iter().filter_map(Value::as_object);
    objects.flat_map(|object| object.keys()).map(String::as_str).collect()
}
