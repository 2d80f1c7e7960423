//! The parts of the spec that say where state is kept.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::DataKind;

api_struct! {
    /// Settings of the `kubernetes` backend, or another backend in its place.
    pub struct BackendConfig {
        required {}
        optional {
            /// Uses the module's own backend.
            disable: bool,
            /// HCL to put inside the `terraform` block.
            custom_configuration: Option<String>,
            /// The end of the state Secret's name.
            secret_suffix: Option<String>,
            /// Reaches the cluster with the runner's ServiceAccount.
            in_cluster_config: bool,
            /// A kubeconfig file in the runner.
            config_path: Option<String>,
            /// Labels for the state Secret.
            labels: BTreeMap<String, String>,
        }
    }
}

api_struct! {
    /// A Secret or ConfigMap whose keys are backend settings.
    pub struct BackendConfigReference {
        required {
            kind: DataKind,
            #[schemars(length(min = 1, max = 253))]
            name: String,
        }
        optional {
            /// Which keys. The default is all.
            keys: Vec<String>,
            /// Carries on if the object is missing.
            optional: bool,
        }
    }
}

api_struct! {
    /// The content of a `cloud` block.
    pub struct Cloud {
        required {
            organization: String,
            workspaces: CloudWorkspaces,
        }
        optional {
            hostname: Option<String>,
            token: Option<String>,
        }
    }
}

api_struct! {
    /// Which workspaces of the organization to use.
    pub struct CloudWorkspaces {
        required {}
        optional {
            name: Option<String>,
            tags: Vec<String>,
        }
    }
}

api_struct! {
    /// What to do about the state's lock.
    pub struct StateLocking {
        required {}
        optional {
            /// Whether to break a lock: `yes` breaks the one in `lockIdentifier`, `auto` any.
            force_unlock: Option<ForceUnlock> = "no",
            /// The id of the lock to break.
            lock_identifier: Option<String>,
            /// How long a plan waits for the lock.
            lock_timeout: Option<String> = "0s",
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum ForceUnlock {
    Yes,
    #[default]
    No,
    Auto,
}
