//! The parts of the spec that judge a plan or its result.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

api_struct! {
    /// A check that something answers after an apply.
    pub struct HealthCheck {
        required {
            #[schemars(length(min = 1, max = 253))]
            name: String,
            #[serde(rename = "type")]
            protocol: HealthCheckProtocol,
        }
        optional {
            /// What an `http` check gets.
            url: Option<String>,
            /// The `host:port` that a `tcp` check connects to.
            address: Option<String>,
            timeout: Option<String> = "20s",
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum HealthCheckProtocol {
    #[default]
    Tcp,
    Http,
}

api_struct! {
    /// A service that is sent each plan and can reject it.
    pub struct Webhook {
        required {
            #[schemars(extend("default" = "post-planning"))]
            stage: WebhookStage,
            url: String,
            /// A template over the reply that gives `true` to pass the plan.
            test_expression: String,
        }
        optional {
            enabled: Option<bool> = true,
            /// `SpecAndPlan`, `SpecOnly` or `PlanOnly`.
            payload_type: Option<String> = "SpecAndPlan",
            /// A template over the reply that says why the plan was rejected.
            error_message_template: Option<String>,
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum WebhookStage {
    #[default]
    PostPlanning,
}
