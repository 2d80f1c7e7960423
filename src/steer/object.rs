//! A Terraform object as a person meets it.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::api::{DynamicObject, ObjectMeta};
use serde::Deserialize;

use super::command_line;
use crate::api::{ADOPT_LABEL, APPROVE_ANNOTATION, TerraformSpec, TerraformStatus};
use crate::conditions;
use crate::object_key::ObjectKey;
use crate::store::Place;
use crate::terraform::{Approval, choose_backend, dependencies_of};

#[derive(Clone, Debug)]
pub struct Object {
    pub metadata: ObjectMeta,
    pub spec: TerraformSpec,
    pub status: TerraformStatus,
}

/// One object that can't be decoded must not hide the others. Its status says what is wrong with it.
impl From<DynamicObject> for Object {
    fn from(raw: DynamicObject) -> Self {
        let unreadable = |_| TerraformSpec { suspend: raw.data["spec"]["suspend"] == true, ..Default::default() };
        Self {
            spec: TerraformSpec::deserialize(&raw.data["spec"]).unwrap_or_else(unreadable),
            status: TerraformStatus::deserialize(&raw.data["status"]).unwrap_or_default(),
            metadata: ObjectMeta { managed_fields: None, ..raw.metadata },
        }
    }
}

impl Object {
    pub fn key(&self) -> ObjectKey {
        ObjectKey::of(&self.metadata)
    }

    pub fn name(&self) -> &str {
        self.metadata.name.as_deref().unwrap_or_default()
    }

    pub fn annotation(&self, name: &str) -> Option<&str> {
        self.metadata.annotations.as_ref()?.get(name).map(String::as_str)
    }

    pub fn condition(&self, kind: &str) -> Option<&Condition> {
        conditions::find(&self.status.conditions, kind)
    }

    pub fn is_deleting(&self) -> bool {
        self.metadata.deletion_timestamp.is_some()
    }

    /// Whether it was taken from tofu-controller, which its `suspend` is then meant for.
    pub fn is_adopted(&self) -> bool {
        self.metadata.labels.iter().flatten().any(|(name, value)| name == ADOPT_LABEL && value == "true")
    }

    pub fn is_suspended(&self) -> bool {
        self.spec.suspend && !self.is_adopted()
    }

    /// Whether the status speaks of the present spec.
    pub fn is_observed(&self) -> bool {
        self.status.observed_generation >= self.metadata.generation
    }

    /// Whether the spec or the annotation names the plan `id`.
    pub fn approves(&self, id: &str) -> bool {
        Approval::new(self.spec.approve_plan.as_deref(), self.annotation(APPROVE_ANNOTATION)).names(id)
    }

    /// The last plan whose apply has succeeded, unless `before` had seen that.
    pub fn applied_since(&self, before: &Self) -> Option<&str> {
        let last = self.status.plan.last_applied.as_deref();
        last.filter(|_| last != before.status.plan.last_applied.as_deref())
    }

    /// Why the last apply has failed, unless `before` had seen that.
    pub fn apply_failure_since(&self, before: &Self) -> Option<&str> {
        let failure = self.condition("Apply").filter(|apply| apply.status == "False")?;
        let is_old = |old: &Condition| {
            (&old.last_transition_time, &old.message) == (&failure.last_transition_time, &failure.message)
        };
        (!before.condition("Apply").is_some_and(is_old)).then_some(&failure.message)
    }

    /// Whether the spec lets any plan be applied.
    pub fn can_apply(&self) -> bool {
        !self.spec.plan_only && Approval::new(self.spec.approve_plan.as_deref(), None).mode.can_apply()
    }

    /// Whether a plan that is not held needs no approval.
    pub fn applies_by_itself(&self) -> bool {
        self.can_apply() && (self.spec.force || self.spec.approve_plan.as_deref().map(str::trim) == Some("auto"))
    }

    pub fn destroys_on_deletion(&self) -> bool {
        self.spec.destroy_resources_on_deletion && self.can_apply()
    }

    /// Where the spec says that the state is.
    pub fn place(&self) -> Option<Place> {
        choose_backend(&self.key(), &self.spec).ok().map(|choice| choice.place)
    }

    pub fn source(&self) -> ObjectKey {
        let source = &self.spec.source_ref;
        let namespace = source.namespace.clone().filter(|it| !it.is_empty());
        ObjectKey::new(namespace.unwrap_or_else(|| self.key().namespace), &source.name)
    }

    pub fn dependencies(&self) -> Vec<ObjectKey> {
        dependencies_of(&self.key(), &self.spec)
    }

    /// The command line that does `verb` to this object.
    pub fn command(&self, verb: &str) -> String {
        self.command_with(verb, "")
    }

    /// With more words after the object's name.
    pub fn command_with(&self, verb: &str, rest: &str) -> String {
        let ObjectKey { namespace, name } = self.key();
        command_line(&format!("{} -n {namespace}", format!("{verb} {name} {rest}").trim_end()))
    }
}
