//! What may be applied at all, whatever a project says.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::argo::args::GroupKind;

const TERRAFORM: (&str, &str) = ("infra.contrib.fluxcd.io", "Terraform");
const BUILT_IN: [(&str, &str); 9] = [
    TERRAFORM,
    ("source.toolkit.fluxcd.io", "GitRepository"),
    ("furrow.dev", "Notifier"),
    ("furrow.dev", "ClusterNotifier"),
    ("furrow.dev", "PlanPolicy"),
    ("furrow.dev", "PullRequestPlanner"),
    ("", "Secret"),
    ("", "ConfigMap"),
    ("", "ServiceAccount"),
];
/// Within a wave these go first, in this order.
const FIRST: [&str; 9] = [
    "Namespace",
    "ServiceAccount",
    "Secret",
    "ConfigMap",
    "CustomResourceDefinition",
    "ClusterRole",
    "ClusterRoleBinding",
    "Role",
    "RoleBinding",
];

const OWN_SECRET_PREFIXES: [&str; 10] = [
    "furrow-generated-",
    "furrow-ledger-",
    "furrow-journal-",
    "furrow-state-",
    "furrow-plan-",
    "furrow-runs-",
    "furrow-live-",
    "furrow-alerts-",
    "furrow-rescued-",
    "furrow-runner-",
];
const OWN_SECRET_LABELS: [&str; 4] =
    ["tfstateSecretSuffix", "infra.contrib.fluxcd.io/plan-name", "furrow.dev/role", "furrow.dev/alerts"];

pub fn allowed(more: &[GroupKind]) -> BTreeSet<GroupKind> {
    BUILT_IN.iter().map(|(group, kind)| GroupKind::new(group, kind)).chain(more.iter().cloned()).collect()
}

impl GroupKind {
    pub(super) fn is(&self, group: &str, kind: &str) -> bool {
        self.group == group && self.kind == kind
    }

    pub(super) fn is_terraform(&self) -> bool {
        self.is(TERRAFORM.0, TERRAFORM.1)
    }

    pub(super) fn is_built_in(&self) -> bool {
        BUILT_IN.iter().any(|(group, kind)| self.is(group, kind))
    }

    /// Terraform objects go last, so that their first run finds its source and its policies.
    pub(super) fn rank(&self) -> usize {
        FIRST.iter().position(|kind| *kind == self.kind).unwrap_or(FIRST.len() + usize::from(self.is_terraform()))
    }
}

/// Whether it is a Secret in which furrow keeps state, plans, outputs or its identity, or would pass for one.
pub fn is_furrows_own(kind: &GroupKind, object: &Value) -> bool {
    let name = object["metadata"]["name"].as_str().unwrap_or_default();
    let holds = |key: &str| name.starts_with(key) && object["data"].get(key).is_some();
    kind.is("", "Secret")
        && (name == "furrow-identity"
            || OWN_SECRET_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
            || OWN_SECRET_LABELS.iter().any(|label| object["metadata"]["labels"].get(label).is_some())
            || holds("tfstate")
            || holds("tfplan"))
}
