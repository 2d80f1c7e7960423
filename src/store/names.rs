//! The names and labels of what is stored. They are a stored format: other tools find state by them.

use std::collections::BTreeMap;

use kube::api::ObjectMeta;

use super::{Backend, Place};
use crate::object_key::{ObjectKey, is_valid_name};
use crate::protocol::DEFAULT_WORKSPACE;
use crate::text::{LONGEST_LABEL, LONGEST_NAME, fit_name};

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
    Journal,
    Plan,
    Runs,
    Runner,
    Outputs,
}

impl Role {
    fn as_str(self) -> &'static str {
        match self {
            Self::Ledger => "ledger",
            Self::StateVersion => "state-version",
            Self::Journal => "journal",
            Self::Plan => "plan",
            Self::Runs => "runs",
            Self::Runner => "runner",
            Self::Outputs => "outputs",
        }
    }

    pub fn is_of(self, metadata: &ObjectMeta) -> bool {
        metadata.labels.iter().flatten().any(|(label, role)| label == ROLE_LABEL && role == self.as_str())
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

pub fn roles_selector(roles: &[Role]) -> String {
    format!("{ROLE_LABEL} in ({})", roles.iter().map(|role| role.as_str()).collect::<Vec<_>>().join(","))
}

/// Whether a Secret is a state, or a ledger or history beside one.
pub fn is_record(metadata: &ObjectMeta) -> bool {
    let is_state = metadata.labels.as_ref().is_some_and(|labels| labels.contains_key(STATE_SUFFIX_LABEL));
    is_state || [Role::Ledger, Role::StateVersion, Role::Journal].iter().any(|role| role.is_of(metadata))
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
    pub workspace: String,
    pub suffix: String,
    /// The state is not in the cluster.
    pub is_own_backend: bool,
    extra_labels: BTreeMap<String, String>,
}

impl Names {
    pub fn new(object: &str, place: Option<&Place>) -> Self {
        let label = fit_name(object, LONGEST_LABEL);
        let (suffix, extra_labels) = match place.map(|place| &place.backend) {
            Some(Backend::Cluster { suffix, labels }) => (suffix.clone(), labels.clone()),
            _ => (label.clone(), BTreeMap::new()),
        };
        let workspace = place.map_or(DEFAULT_WORKSPACE, |place| &place.workspace).to_owned();
        let is_own_backend = place.is_some_and(Place::is_own);
        Self { object: object.to_owned(), label, workspace, suffix, is_own_backend, extra_labels }
    }

    pub fn state(&self, part: usize) -> String {
        match part {
            0 => format!("tfstate-{}-{}", self.workspace, self.suffix),
            _ => format!("{}-part-{part}", self.state(0)),
        }
    }

    /// Exactly the backend's own: Terraform takes a state with other labels for no state.
    pub fn state_labels(&self) -> BTreeMap<String, String> {
        let own = map([
            ("app.kubernetes.io/managed-by", "terraform"),
            ("tfstate", "true"),
            (STATE_SUFFIX_LABEL, &self.suffix),
            ("tfstateWorkspace", &self.workspace),
        ]);
        self.extra_labels.clone().into_iter().chain(own).collect()
    }

    pub fn lease(&self) -> String {
        format!("lock-{}", self.state(0))
    }

    pub fn ledger(&self) -> String {
        format!("furrow-ledger-{}", self.label)
    }

    pub fn journal(&self) -> String {
        format!("furrow-journal-{}", self.label)
    }

    pub fn runs(&self) -> String {
        format!("furrow-runs-{}", self.label)
    }

    pub fn live_run(&self) -> String {
        format!("furrow-live-{}", self.label)
    }

    pub fn state_version(&self, digest: &str, part: usize) -> String {
        format!("furrow-state-{}-{digest:.16}-{part}", self.label)
    }

    /// `ending` is `.json` for the JSON plan.
    pub fn plan(&self, ending: &str, part: usize, parts: usize) -> String {
        let number = if parts == 1 { String::new() } else { format!("-{part}") };
        fit_name(&format!("tfplan-{}-{}{ending}{number}", self.plan_workspace(), self.object), LONGEST_NAME)
    }

    /// Another backend's workspace can have characters that a Secret's name can't.
    pub fn plan_workspace(&self) -> String {
        let plain = self.workspace.to_ascii_lowercase().replace(|c: char| !c.is_ascii_alphanumeric(), "-");
        let plain = if is_valid_name(&self.workspace) { &self.workspace } else { plain.trim_matches('-') };
        fit_name(plain, LONGEST_LABEL)
    }

    pub fn plan_companion(&self, part: usize) -> String {
        format!("furrow-plan-{}-{part}", self.label)
    }
}
