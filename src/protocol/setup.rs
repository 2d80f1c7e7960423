//! What an object asks of each of its runs.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Blob, HealthCheck, Variables, Webhook};

pub const DEFAULT_WORKSPACE: &str = "default";
/// Rendered over `main.tf` by the runner.
pub const MAIN_TEMPLATE: &str = "main.tf.tpl";

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Setup {
    pub variables: Variables,
    /// Relative to the artifact's root.
    pub variable_files: Vec<String>,
    pub files: Vec<MappedFile>,
    pub cli_config: Option<Blob>,
    /// The registries that the provider cache serves, and where each is reached.
    pub cached_registries: BTreeMap<String, String>,
    pub workspace: String,
    /// Without one, the CLI runs on the job's state, and the runner sends up what it writes.
    pub backend: Option<OwnBackend>,
    /// Lets `init` move past a committed lock file.
    pub upgrade: bool,
    pub targets: Vec<String>,
    pub parallelism: Option<u32>,
    pub readable: Option<Readable>,
    pub health_checks: Vec<HealthCheck>,
    /// Further names for outputs in health checks: each key, and its output.
    pub output_keys: BTreeMap<String, String>,
    pub webhooks: Vec<Webhook>,
    /// The object, as webhooks are sent it.
    pub object: Value,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct MappedFile {
    /// Otherwise it is in the module's folder.
    pub in_home: bool,
    /// Relative, and with no `..`.
    pub path: String,
    pub content: Blob,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Readable {
    Text,
    Json,
}

/// A backend that the CLI talks to itself.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct OwnBackend {
    /// HCL for the inside of a `terraform` block. Without it, the module's own backend is used.
    pub block: Option<String>,
    pub is_cloud: bool,
    pub settings: BTreeMap<String, String>,
    /// Flags of `plan` about the lock.
    pub lock_flags: Vec<String>,
    pub unlock: Unlock,
    /// The folders whose files outlive the runner, and so may hold a `local` backend.
    pub lasting_folders: Vec<String>,
    /// No workspace is made in it, and no run is left there.
    #[serde(default)]
    pub is_read_only: bool,
}

/// Which lock may be broken.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Unlock {
    /// The one with this id.
    pub id: Option<String>,
    /// Any that was taken in the pod of this name, of which there is only ever one.
    pub pod: Option<String>,
}

impl Unlock {
    pub fn allows(&self, id: &str, who: &str) -> bool {
        /// The kubelet cuts a pod's name to this for its host name.
        const LONGEST_HOST: usize = 63;
        let is_holder =
            |pod: &String| who.rsplit_once('@').is_some_and(|(_, host)| host == pod && pod.len() < LONGEST_HOST);
        self.id.as_deref() == Some(id) || self.pod.as_ref().is_some_and(is_holder)
    }
}

/// The id and the holder of the lock that an error of the CLI complains of.
pub fn lock_in(error: &str) -> Option<(&str, &str)> {
    let info = error.split_once("Error acquiring the state lock")?.1.split_once("Lock Info:")?.1;
    let field = |name| info.lines().find_map(|line| line.trim().strip_prefix(name)).map(str::trim);
    Some((field("ID:").filter(|id| !id.is_empty())?, field("Who:").unwrap_or_default()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_objects_own_pod_is_known_to_be_dead() {
        let unlock = Unlock { id: None, pod: Some("app-tf-runner".into()) };
        assert!(unlock.allows("id", "runner@app-tf-runner"));
        for who in ["someone@laptop", "runner@other-app-tf-runner", "app-tf-runner", ""] {
            assert!(!unlock.allows("id", who), "{who}");
        }
    }
}
