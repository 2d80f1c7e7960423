//! The parts of Argo CD's Application that furrow reads. The kind is Argo's, so it is no part of `api`.

use kube::api::{ApiResource, DynamicObject, GroupVersionKind};
use serde::Deserialize;
use serde_json::Value;

use crate::object_key::ObjectKey;

const SERVED: &str = "FluxSubsystem=true";

pub fn resource(kind: &str) -> ApiResource {
    ApiResource::from_gvk(&GroupVersionKind::gvk("argoproj.io", "v1alpha1", kind))
}

#[derive(Clone, Debug)]
pub struct Application {
    /// As it is stored, with its status and operation.
    pub raw: DynamicObject,
    pub spec: Spec,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Spec {
    pub project: String,
    pub source: Option<Source>,
    pub sources: Vec<Value>,
    pub source_hydrator: Option<Value>,
    pub destination: Destination,
    pub sync_policy: SyncPolicy,
    pub ignore_differences: Vec<Value>,
    pub revision_history_limit: Option<i64>,
}

#[derive(Clone, Debug, Default, Deserialize, PartialEq)]
#[serde(default, rename_all = "camelCase")]
pub struct Source {
    #[serde(rename = "repoURL")]
    pub repo_url: String,
    pub path: String,
    pub target_revision: String,
    pub chart: String,
    pub tag_prefix: String,
    pub directory: Option<Value>,
    pub helm: Option<Value>,
    pub kustomize: Option<Value>,
    pub plugin: Option<Value>,
}

#[derive(Clone, Debug, Default, Deserialize, PartialEq)]
#[serde(default)]
pub struct Destination {
    pub server: String,
    pub name: String,
    pub namespace: String,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct SyncPolicy {
    pub automated: Option<Automated>,
    pub sync_options: Vec<String>,
    pub retry: Option<Value>,
    pub managed_namespace_metadata: Option<Value>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Automated {
    pub enabled: Option<bool>,
    pub prune: bool,
    pub self_heal: bool,
    pub allow_empty: bool,
}

/// An entry of `status.conditions`, such as an `InvalidSpecError`.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Complaint {
    pub kind: &'static str,
    pub message: String,
}

impl Complaint {
    pub fn invalid_spec(message: impl Into<String>) -> Self {
        Self { kind: "InvalidSpecError", message: message.into() }
    }

    pub fn unknown(message: impl Into<String>) -> Self {
        Self { kind: "UnknownError", message: message.into() }
    }

    pub fn comparison(message: impl Into<String>) -> Self {
        Self { kind: "ComparisonError", message: message.into() }
    }
}

/// Whether it asks for furrow. No other Application is ever touched.
pub fn is_served(raw: &DynamicObject) -> bool {
    let options = raw.data["spec"]["syncPolicy"]["syncOptions"].as_array();
    options.is_some_and(|options| options.iter().any(|option| option == SERVED))
}

impl Application {
    pub fn read(raw: DynamicObject) -> Result<Self, Complaint> {
        let spec = serde_path_to_error::deserialize(&raw.data["spec"]);
        Ok(Self {
            spec: spec.map_err(|error| Complaint::invalid_spec(format!("the spec can't be read: {error}")))?,
            raw,
        })
    }

    pub fn key(&self) -> ObjectKey {
        ObjectKey::of(&self.raw.metadata)
    }

    pub fn has_option(&self, option: &str) -> bool {
        self.spec.sync_policy.sync_options.iter().any(|given| given == option)
    }
}
