//! The names and labels of what is stored. They are a stored format: other tools find state by them.

use std::collections::BTreeMap;

use kube::api::ObjectMeta;

use crate::object_key::ObjectKey;
use crate::text::{LONGEST_LABEL, LONGEST_NAME, fit_name};

pub const WORKSPACE: &str = "default";
pub const STATE_SUFFIX_LABEL: &str = "tfstateSecretSuffix";
pub const PLAN_NAME_LABEL: &str = "infra.contrib.fluxcd.io/plan-name";
/// A label with the object's name, shortened if need be, and an annotation with all of it.
pub const OBJECT: &str = "furrow.dev/object";
const ROLE_LABEL: &str = "furrow.dev/role";

/// What a Secret or pod of furrow's is for.
#[derive(Clone, Copy)]
pub enum Role {
    Ledger,
    StateVersion,
    Plan,
    Runner,
    Outputs,
}

impl Role {
    fn as_str(self) -> &'static str {
        match self {
            Self::Ledger => "ledger",
            Self::StateVersion => "state-version",
            Self::Plan => "plan",
            Self::Runner => "runner",
            Self::Outputs => "outputs",
        }
    }

    pub fn selector_for(self, object: &str) -> String {
        format!("{},{OBJECT}={}", role_selector(self), fit_name(object, LONGEST_LABEL))
    }

    /// Metadata that leads back to the Terraform object `object`, in place of an ownerReference.
    pub fn metadata(self, object: &str, name: String) -> ObjectMeta {
        ObjectMeta {
            name: Some(name),
            labels: Some(map([(ROLE_LABEL, self.as_str()), (OBJECT, &fit_name(object, LONGEST_LABEL))])),
            annotations: Some(map([(OBJECT, object)])),
            ..ObjectMeta::default()
        }
    }
}

pub fn role_selector(role: Role) -> String {
    format!("{ROLE_LABEL}={}", role.as_str())
}

/// The Terraform object that a Secret or pod was made for.
pub fn owner_of(metadata: &ObjectMeta) -> Option<ObjectKey> {
    Some(ObjectKey::new(metadata.namespace.as_ref()?, metadata.annotations.as_ref()?.get(OBJECT)?))
}

pub fn map<const N: usize>(pairs: [(&str, &str); N]) -> BTreeMap<String, String> {
    pairs.into_iter().map(|(key, value)| (key.to_owned(), value.to_owned())).collect()
}

#[derive(Clone)]
pub struct Names {
    pub object: String,
    /// The object's name as a label's value.
    pub label: String,
}

impl Names {
    pub fn new(object: &str) -> Self {
        Self { object: object.to_owned(), label: fit_name(object, LONGEST_LABEL) }
    }

    pub fn state(&self, part: usize) -> String {
        match part {
            0 => format!("tfstate-{WORKSPACE}-{}", self.label),
            _ => format!("{}-part-{part}", self.state(0)),
        }
    }

    /// Exactly the backend's own: Terraform takes a state with other labels for no state.
    pub fn state_labels(&self) -> BTreeMap<String, String> {
        map([
            ("app.kubernetes.io/managed-by", "terraform"),
            ("tfstate", "true"),
            (STATE_SUFFIX_LABEL, &self.label),
            ("tfstateWorkspace", WORKSPACE),
        ])
    }

    pub fn lease(&self) -> String {
        format!("lock-{}", self.state(0))
    }

    pub fn ledger(&self) -> String {
        format!("furrow-ledger-{WORKSPACE}-{}", self.label)
    }

    pub fn state_version(&self, digest: &str, part: usize) -> String {
        format!("furrow-state-{WORKSPACE}-{}-{digest:.16}-{part}", self.label)
    }

    pub fn plan(&self, part: usize, parts: usize) -> String {
        let number = if parts == 1 { String::new() } else { format!("-{part}") };
        fit_name(&format!("tfplan-{WORKSPACE}-{}{number}", self.object), LONGEST_NAME)
    }

    pub fn plan_companion(&self, part: usize) -> String {
        format!("furrow-plan-{WORKSPACE}-{}-{part}", self.label)
    }
}
