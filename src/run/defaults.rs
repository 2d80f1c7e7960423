//! Settings that the operator gives every runner.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, bail};
use k8s_openapi::api::core::v1::{LocalObjectReference, ResourceRequirements, Toleration};
use serde::{Deserialize, Serialize};

use crate::protocol::is_reserved_variable;
use crate::yaml;

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct RunnerDefaults {
    pub resources: ResourceRequirements,
    pub image_pull_secrets: Vec<LocalObjectReference>,
    pub image_pull_policy: Option<String>,
    pub labels: BTreeMap<String, String>,
    pub annotations: BTreeMap<String, String>,
    pub tolerations: Vec<Toleration>,
    pub node_selector: BTreeMap<String, String>,
    /// Whatever a template sets wins over these.
    pub env: BTreeMap<String, String>,
}

impl RunnerDefaults {
    pub fn read(file: &Path) -> anyhow::Result<Self> {
        let read = || -> anyhow::Result<Self> {
            let defaults = yaml::parse::<Option<Self>>(&std::fs::read_to_string(file)?)?.unwrap_or_default();
            if let Some(name) = defaults.env.keys().find(|name| is_reserved_variable(name)) {
                bail!("env: furrow sets {name} itself");
            }
            Ok(defaults)
        };
        read().with_context(|| format!("can't read the runner defaults in {}", file.display()))
    }
}
