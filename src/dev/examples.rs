//! The examples that the demo runs, built into the binary.

use anyhow::{Context, Result};
use kube::api::{ApiResource, DynamicObject, GroupVersionKind};
use kube::{Api, Client, ResourceExt};

use super::controller::NAMESPACE;

pub const NO_CLOUD: &str = "no-cloud";
pub const MANUAL_APPROVAL: &str = "manual-approval";

macro_rules! embed {
    ($($path:literal),* $(,)?) => {
        [$(($path, include_str!(concat!("../../", $path)))),*]
    };
}

/// Paths in the repository, and their text.
pub const MODULES: [(&str, &str); 2] =
    embed!["examples/no-cloud/terraform/main.tf", "examples/manual-approval/terraform/main.tf",];

/// Left out of the demo's repository: nothing there would apply a change to them.
const MANIFESTS: [(&str, &str); 4] = embed![
    "examples/no-cloud/flux/git-repository.yaml",
    "examples/no-cloud/flux/terraform.yaml",
    "examples/manual-approval/flux/git-repository.yaml",
    "examples/manual-approval/flux/terraform.yaml",
];

/// Shorter than a real cluster wants, since someone is watching.
pub const POLL_INTERVAL: &str = "2s";
pub const CHECK_INTERVAL: &str = "10s";

pub async fn apply(client: &Client, git_url: &str) -> Result<()> {
    for (path, text) in MANIFESTS {
        let mut object: DynamicObject = serde_yaml::from_str(text)?;
        let kind = GroupVersionKind::try_from(object.types.as_ref().context(path)?)?;
        let spec = &mut object.data["spec"];
        if kind.kind == "GitRepository" {
            spec["url"] = git_url.into();
            spec["interval"] = POLL_INTERVAL.into();
        } else if object.metadata.name.as_deref() == Some(NO_CLOUD) {
            spec["interval"] = CHECK_INTERVAL.into();
        }
        Api::namespaced_with(client.clone(), NAMESPACE, &ApiResource::from_gvk(&kind))
            .create(&Default::default(), &object)
            .await
            .with_context(|| format!("cannot create {} {}", kind.kind, object.name_any()))?;
    }
    Ok(())
}
