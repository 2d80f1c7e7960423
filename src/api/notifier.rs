//! Where alerts go.

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, LabelSelector, Time};
use kube::{CustomResource, CustomResourceExt};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::LocalReference;
use super::crds::selector_rules;

api_struct! {
    /// Sends alerts about the Terraform objects in its namespace.
    #[derive(CustomResource)]
    #[kube(
        group = "furrow.dev",
        version = "v1alpha1",
        kind = "Notifier",
        namespaced,
        status = "NotifierStatus",
        doc = "Sends alerts about the Terraform objects in its namespace.",
        printcolumn = r#"{"name":"Type","type":"string","jsonPath":".spec.type"}"#,
        printcolumn = r#"{"name":"Ready","type":"string","jsonPath":".status.conditions[?(@.type==\"Ready\")].status"}"#,
        printcolumn = r#"{"name":"Status","type":"string","jsonPath":".status.conditions[?(@.type==\"Ready\")].message"}"#,
        printcolumn = r#"{"name":"Delivered","type":"date","jsonPath":".status.lastDelivery.at"}"#,
        printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#
    )]
    pub struct NotifierSpec {
        required {
            /// The service that receives the alerts.
            #[serde(rename = "type")]
            service: NotifierType,
            /// A Secret with the `address`, and a `token` where the type takes one.
            #[schemars(extend("x-kubernetes-validations" = secret_rules()))]
            secret_ref: LocalReference,
        }
        optional {
            /// Which Terraform objects, by their labels. The default is all.
            #[schemars(extend("x-kubernetes-validations" = selector_rules()))]
            selector: Option<LabelSelector>,
            /// What to send. The default is all.
            events: Vec<NotifierEvent>,
            /// Keeps alerts back until it is unset.
            suspend: bool,
        }
    }
}

api_struct! {
    /// Sends alerts about Terraform objects in any namespace.
    #[derive(CustomResource)]
    #[kube(
        group = "furrow.dev",
        version = "v1alpha1",
        kind = "ClusterNotifier",
        status = "NotifierStatus",
        doc = "Sends alerts about Terraform objects in any namespace.",
        printcolumn = r#"{"name":"Type","type":"string","jsonPath":".spec.type"}"#,
        printcolumn = r#"{"name":"Ready","type":"string","jsonPath":".status.conditions[?(@.type==\"Ready\")].status"}"#,
        printcolumn = r#"{"name":"Status","type":"string","jsonPath":".status.conditions[?(@.type==\"Ready\")].message"}"#,
        printcolumn = r#"{"name":"Delivered","type":"date","jsonPath":".status.lastDelivery.at"}"#,
        printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#
    )]
    pub struct ClusterNotifierSpec {
        required {
            /// The service that receives the alerts.
            #[serde(rename = "type")]
            service: NotifierType,
            /// A Secret in the controller's namespace, with the `address`, and a `token` where the type takes one.
            #[schemars(extend("x-kubernetes-validations" = secret_rules()))]
            secret_ref: LocalReference,
        }
        optional {
            /// Which namespaces, by their labels. The default is all.
            #[schemars(extend("x-kubernetes-validations" = selector_rules()))]
            namespace_selector: Option<LabelSelector>,
            /// Which Terraform objects, by their labels. The default is all.
            #[schemars(extend("x-kubernetes-validations" = selector_rules()))]
            selector: Option<LabelSelector>,
            /// What to send. The default is all.
            events: Vec<NotifierEvent>,
            /// Keeps alerts back until it is unset.
            suspend: bool,
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum NotifierType {
    #[default]
    Webhook,
    Slack,
    Teams,
    Discord,
    Alertmanager,
    PagerDuty,
}

impl NotifierType {
    /// As a spec has it.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Webhook => "webhook",
            Self::Slack => "slack",
            Self::Teams => "teams",
            Self::Discord => "discord",
            Self::Alertmanager => "alertmanager",
            Self::PagerDuty => "pagerduty",
        }
    }

    /// Whether the service keeps an alert open until it is resolved.
    pub(crate) fn tracks_incidents(self) -> bool {
        matches!(self, Self::Alertmanager | Self::PagerDuty)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub enum NotifierEvent {
    DriftDetected,
    DriftResolved,
    ApprovalNeeded,
    Applied,
    Failed,
    Recovered,
}

api_struct! {
    /// Whether alerts get through.
    pub struct NotifierStatus {
        required {}
        optional {
            /// The generation that the conditions speak of.
            observed_generation: Option<i64>,
            conditions: Vec<Condition>,
            last_delivery: Option<Delivery>,
            last_error: Option<DeliveryError>,
        }
    }
}

api_struct! {
    /// The last alert that the receiver accepted.
    pub struct Delivery {
        required {
            /// Such as `DriftDetected`.
            event: String,
            /// The Terraform object, as `namespace/name`.
            object: String,
        }
        optional { at: Option<Time>, }
    }
}

api_struct! {
    /// The last attempt that failed. It stays after a later one has succeeded.
    pub struct DeliveryError {
        required { message: String, }
        optional { at: Option<Time>, }
    }
}

fn secret_rules() -> Value {
    json!([{"rule": "size(self.name) > 0 && size(self.name) <= 253", "message": "must name a Secret"}])
}

pub(super) fn definitions() -> Vec<CustomResourceDefinition> {
    vec![Notifier::crd(), ClusterNotifier::crd()]
}
