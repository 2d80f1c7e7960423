//! What a plan may do, and when.

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, LabelSelector};
use kube::{CustomResource, CustomResourceExt};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::crds::selector_rules;
use super::schedule::{TIME_ZONE, cron_line};

api_struct! {
    /// Rules for plans, and windows for applies.
    #[derive(CustomResource)]
    #[kube(
        group = "furrow.dev",
        version = "v1alpha1",
        kind = "PlanPolicy",
        plural = "planpolicies",
        status = "PlanPolicyStatus",
        doc = "Rules for the plans of Terraform objects, and windows for their applies.",
        printcolumn = r#"{"name":"Ready","type":"string","jsonPath":".status.conditions[?(@.type==\"Ready\")].status"}"#,
        printcolumn = r#"{"name":"Status","type":"string","jsonPath":".status.conditions[?(@.type==\"Ready\")].message"}"#,
        printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#
    )]
    pub struct PlanPolicySpec {
        required {}
        optional {
            /// The namespaces that it binds, by their labels. The default is all.
            #[schemars(extend("x-kubernetes-validations" = selector_rules()))]
            namespace_selector: Option<LabelSelector>,
            /// The Terraform objects that it binds, by their labels. The default is all.
            #[schemars(extend("x-kubernetes-validations" = selector_rules()))]
            selector: Option<LabelSelector>,
            /// What a plan may not do.
            #[schemars(length(max = 64))]
            #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"]))]
            rules: Vec<PlanRule>,
            /// When an apply may begin.
            #[schemars(length(max = 32))]
            windows: Vec<ApplyWindow>,
        }
    }
}

api_struct! {
    /// A test of a plan.
    pub struct PlanRule {
        required {
            #[schemars(length(min = 1, max = 63))]
            name: String,
            /// CEL over `plan`, `changes`, `resource` and `object`. True triggers the rule.
            #[schemars(length(min = 1, max = 4096))]
            expression: String,
            action: RuleAction,
        }
        optional {
            /// Tells the object's owner what is wrong.
            #[schemars(length(max = 512))]
            message: Option<String>,
        }
    }
}

/// `hold` needs the plan's id as approval, even under `auto`. `deny` never applies it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum RuleAction {
    #[default]
    Hold,
    Deny,
}

api_struct! {
    /// A period that comes again and again.
    pub struct ApplyWindow {
        required {
            r#type: WindowType,
            /// When it begins: five fields, as in a CronJob.
            #[schemars(schema_with = "cron_line")]
            cron: String,
            /// How long it lasts, such as `8h`.
            #[schemars(length(max = 32), pattern(r"^([0-9]+(\.[0-9]+)?(s|m|h))+$"))]
            duration: String,
        }
        optional {
            /// Such as `Europe/Berlin`. The default is UTC.
            #[schemars(length(max = 64), pattern(TIME_ZONE))]
            time_zone: Option<String>,
        }
    }
}

/// An apply begins in no `deny` window, and in one of the policy's `allow` windows if it has any.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum WindowType {
    Allow,
    #[default]
    Deny,
}

api_struct! {
    pub struct PlanPolicyStatus {
        required {}
        optional {
            observed_generation: Option<i64>,
            /// `Ready` is false while a rule, window or selector can't be read, and names it.
            conditions: Vec<Condition>,
        }
    }
}

pub(super) fn definitions() -> Vec<CustomResourceDefinition> {
    vec![PlanPolicy::crd()]
}
