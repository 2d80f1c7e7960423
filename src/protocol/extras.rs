//! What tenants write that only their own runner may evaluate: templates, health checks, webhooks.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Variables {
    /// `spec.values`, not yet rendered.
    pub values: Option<Value>,
    /// The data for `values`: by `as`, then by key.
    pub template_data: BTreeMap<String, BTreeMap<String, Value>>,
    /// `vars` and `varsFrom`, merged.
    pub given: BTreeMap<String, Value>,
    /// The names in `given` whose source can only hold text.
    pub textual: BTreeSet<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct HealthCheck {
    pub name: String,
    pub target: Target,
    pub timeout: Duration,
}

/// A template over the outputs.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Target {
    Tcp(String),
    Http(String),
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Webhook {
    pub url: String,
    pub payload: Payload,
    pub test_expression: String,
    pub error_message_template: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Payload {
    #[default]
    SpecAndPlan,
    SpecOnly,
    PlanOnly,
}
