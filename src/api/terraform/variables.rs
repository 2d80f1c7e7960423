//! The parts of the spec that feed values and files to a run.

use k8s_openapi::api::core::v1::EnvVarSource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::api::crds::any_json;

api_struct! {
    /// One input variable.
    pub struct Variable {
        required { name: String, }
        optional {
            /// Any JSON. Left out, the variable is null.
            #[schemars(schema_with = "any_json")]
            value: Option<Value>,
            /// Where to read the value.
            value_from: Option<EnvVarSource>,
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub enum DataKind {
    #[default]
    Secret,
    ConfigMap,
}

api_struct! {
    /// A Secret or ConfigMap whose keys are variables.
    pub struct VariablesReference {
        required {
            kind: DataKind,
            #[schemars(length(min = 1, max = 253))]
            name: String,
        }
        optional {
            /// Which keys, each as `key` or `key:variable`. The default is all.
            vars_keys: Vec<String>,
            /// Carries on if the object is missing.
            optional: bool,
        }
    }
}

api_struct! {
    /// A Secret that templates can read.
    pub struct InputsFromSecret {
        required {
            name: String,
            /// Its name in templates.
            #[serde(rename = "as")]
            alias: String,
        }
        optional {}
    }
}

api_struct! {
    /// A file written from a Secret.
    pub struct FileMapping {
        required {
            secret_ref: SecretKeyReference,
            /// What `path` is relative to.
            location: FileLocation,
            #[schemars(pattern(r"^(.?[/_a-zA-Z0-9]{1,})*$"))]
            path: String,
        }
        optional {}
    }
}

api_struct! {
    /// One key of a Secret in the same namespace.
    pub struct SecretKeyReference {
        required { name: String, }
        optional { key: Option<String>, }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum FileLocation {
    #[default]
    Home,
    Workspace,
}
