//! What a run depends on. A commit or an edit that leaves these alone starts no run, and replaces
//! no waiting plan.

mod file_facts;
mod index;
mod module;

use std::collections::BTreeMap;

use serde_json::json;

pub use index::Index;
pub use module::Module;

use crate::api::TerraformSpec;
use crate::digest::Fingerprint;
use crate::protocol::Setup;

/// Fields that say when or whether to run, not what a plan holds.
const APPROVAL_AND_TIMING: [&str; 22] = [
    "alwaysCleanupRunnerPod",
    "applyTimeout",
    "approvePlan",
    "breakTheGlass",
    "dependsOn",
    "destroyResourcesOnDeletion",
    "disableDriftDetection",
    "driftSchedule",
    "enableInventory",
    "force",
    "holdDestructive",
    "interval",
    "maxRetryInterval",
    "planOnly",
    "planTimeout",
    "refreshBeforeApply",
    "remediation",
    "retryInterval",
    "retryStrategy",
    "runnerTerminationGracePeriodSeconds",
    "suspend",
    "tfstate",
];

/// Everything that decides what a plan holds, the state and the real world aside.
pub struct Inputs<'a> {
    pub spec: &'a TerraformSpec,
    /// True also while the object is being deleted.
    pub destroy: bool,
    pub breaks_glass: bool,
    pub module: &'a Module,
    pub setup: &'a Setup,
    /// The runner's environment. Only `TF_VAR_*` counts, so that credentials can rotate.
    pub environment: &'a BTreeMap<String, String>,
}

impl Inputs<'_> {
    pub fn fingerprint(&self) -> Fingerprint {
        let mut spec = serde_json::to_value(self.spec).unwrap_or_default();
        if let Some(fields) = spec.as_object_mut() {
            fields.retain(|name, _| !APPROVAL_AND_TIMING.contains(&name.as_str()));
        }
        spec.sort_all_objects();
        let mut fingerprint = Fingerprint::default();
        fingerprint.add(spec.to_string()).add([self.destroy.into(), self.breaks_glass.into()]);
        let Setup { variables, files, backend, .. } = self.setup;
        let from_references = json!([variables, files, backend.as_ref().map(|own| &own.settings)]);
        fingerprint.add(&self.module.files_digest).add(from_references.to_string());
        for (name, value) in self.environment.iter().filter(|(name, _)| name.starts_with("TF_VAR_")) {
            fingerprint.add(name).add(value);
        }
        fingerprint
    }
}

/// Whether a variable or the environment may name a file outside the module.
pub fn reach_outside(setup: &Setup, environment: &BTreeMap<String, String>) -> bool {
    let variables = json!(setup.variables).to_string();
    environment.values().chain([&variables]).any(|value| file_facts::names_parent_folder(value))
}

#[cfg(test)]
mod tests;
