//! The fields of one object that furrow treats otherwise than tofu-controller does. Pure.

use serde::Serialize;

use crate::api::{ForceUnlock, PLANNER_COPY_LABEL, SourceKind};
use crate::steer::Object;
use crate::terraform::{choose_backend, is_plan_id};

#[derive(Serialize)]
pub struct Difference {
    pub field: String,
    pub text: String,
    /// The object does nothing until it is mended.
    pub stalls: bool,
}

pub fn of(object: &Object) -> Vec<Difference> {
    let stall = |field: &str, text: String| Difference { field: field.into(), text, stalls: true };
    let unsupported = object.spec.unsupported_fields().into_iter();
    let unsupported =
        unsupported.map(|field| stall(field, "not supported, so the object stalls until it is removed".into()));
    let backend = choose_backend(&object.key(), &object.spec).err().map(|it| stall("backendConfig", it.message));
    let changes = approval(object)
        .into_iter()
        .chain(inputs(object))
        .chain(runs(object))
        .chain(requests(object))
        .filter(|(applies, ..)| *applies);
    let changes = changes.map(|(_, field, text)| Difference { field: field.into(), text: text.into(), stalls: false });
    unsupported.chain(backend).chain(changes).collect()
}

/// Whether it applies, the field, and what changes.
type Row = (bool, &'static str, &'static str);

fn approval(object: &Object) -> Vec<Row> {
    let spec = &object.spec;
    let mode = spec.approve_plan.as_deref().unwrap_or_default().trim();
    let has_old_id = !["", "auto", "manual", "disable"].contains(&mode) && !is_plan_id(mode);
    let has_old_plan = object.status.plan.pending.as_deref().is_some_and(|id| !id.is_empty() && !is_plan_id(id));
    let is_manual = object.can_apply() && !object.applies_by_itself();
    vec![
        (object.is_suspended(), "suspend", "once the object is handed over, this no longer stops it"),
        (
            object.applies_by_itself(),
            "approvePlan",
            "the first plan with changes is held, and needs approval by its id",
        ),
        (has_old_id, "approvePlan", "an id of tofu-controller's approves nothing, and each of furrow's works once"),
        (has_old_plan, "status.plan.pending", "the waiting plan is made again, and gets a new id"),
        (
            is_manual && !spec.disable_drift_detection,
            "approvePlan",
            "drift gives a plan to approve, and no longer a failure",
        ),
        (spec.force && !object.can_apply(), "force", "it no longer beats planOnly or disable, so nothing is applied"),
        (
            spec.destroy_resources_on_deletion && !object.can_apply(),
            "destroyResourcesOnDeletion",
            "it no longer beats planOnly or disable, so nothing is destroyed",
        ),
        (
            object.destroys_on_deletion() && (spec.cloud.is_some() || spec.backend_config.iter().any(|it| it.disable)),
            "destroyResourcesOnDeletion",
            "it did nothing with this backend, and now destroys the resources",
        ),
        (spec.refresh_before_apply, "refreshBeforeApply", "it had no effect, and now plans again after the approval"),
    ]
}

fn inputs(object: &Object) -> Vec<Row> {
    let (spec, namespace) = (&object.spec, object.key().namespace);
    let reads_data =
        !spec.vars_from.is_empty() || !spec.read_inputs_from_secrets.is_empty() || !spec.file_mappings.is_empty();
    let reaches_out = object.dependencies().iter().chain([&object.source()]).any(|key| key.namespace != namespace);
    vec![
        (
            spec.vars.iter().any(|it| it.value_from.is_some()),
            "vars[].valueFrom",
            "it was ignored, and now sets the variable",
        ),
        (
            reads_data,
            "varsFrom, readInputsFromSecrets, fileMappings",
            "a changed value starts a run, and a missing key is an error",
        ),
        (spec.values.is_some(), "values", "each string is rendered on its own, and a lone reference keeps its type"),
        (spec.source_ref.kind != SourceKind::GitRepository, "sourceRef.kind", "the controller needs --sources flux"),
        (reaches_out, "sourceRef, dependsOn", "another namespace needs the controller's --allow-cross-namespace-refs"),
    ]
}

fn runs(object: &Object) -> Vec<Row> {
    let spec = &object.spec;
    let custom = spec.backend_config.as_ref().and_then(|it| it.custom_configuration.as_deref()).unwrap_or_default();
    let has_backend =
        |kind: &str| custom.split_whitespace().collect::<String>().contains(&format!("backend\"{kind}\""));
    let breaks_any_lock = spec.tfstate.iter().any(|it| it.force_unlock == Some(ForceUnlock::Auto));
    vec![
        (
            has_backend("local"),
            "backendConfig",
            "a local backend is refused, unless it is on a volume that outlives the pod",
        ),
        (
            has_backend("kubernetes"),
            "backendConfig",
            "the runner's account needs rights to Secrets and Leases of its own",
        ),
        (
            spec.remediation.iter().any(|it| it.retries.unwrap_or(0) == 0),
            "remediation.retries",
            "with 0 it never ran, and now runs once",
        ),
        (breaks_any_lock, "tfstate.forceUnlock", "auto breaks only the lock of the object's own dead runner"),
        (!spec.health_checks.is_empty(), "healthChecks", "they run from the runner at each check, and decide Ready"),
        (!spec.webhooks.is_empty(), "webhooks", "they are called from the runner, and are not sent cloud.token"),
        (
            spec.write_outputs_to_secret.is_some(),
            "writeOutputsToSecret",
            "a Secret that the object doesn't own is not overwritten",
        ),
    ]
}

fn requests(object: &Object) -> Vec<Row> {
    let is_copy =
        object.metadata.labels.iter().flatten().any(|(label, value)| label == PLANNER_COPY_LABEL && value == "true");
    vec![
        (is_copy, "metadata.labels", "it is the branch planner's copy: furrow needs none, so delete it and its source"),
        (
            object.spec.branch_planner.as_ref().is_some_and(|it| it.enable_path_scope),
            "branchPlanner.enablePathScope",
            "a request is planned if it changes any input, also a local module outside path",
        ),
    ]
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn each_difference_is_named_only_where_it_applies() {
        let fields = |mut spec: Value| {
            spec["interval"] = json!("1h");
            spec["sourceRef"] = json!({"kind": "GitRepository", "name": "code"});
            let raw = json!({"metadata": {"name": "app", "namespace": "web"}, "spec": spec});
            let object = Object::from(serde_json::from_value::<kube::api::DynamicObject>(raw).unwrap());
            of(&object).into_iter().map(|it| it.field).collect::<Vec<_>>().join(" ")
        };
        for (spec, expected) in [
            (json!({"planOnly": true}), ""),
            (json!({"planOnly": true, "branchPlanner": {"enablePathScope": true}}), "branchPlanner.enablePathScope"),
            (
                json!({"planOnly": true, "force": true, "destroyResourcesOnDeletion": true}),
                "force destroyResourcesOnDeletion",
            ),
            (json!({"force": true, "destroyResourcesOnDeletion": true}), "approvePlan"),
            (
                json!({"force": true, "destroyResourcesOnDeletion": true, "backendConfig": {"disable": true}}),
                "approvePlan destroyResourcesOnDeletion",
            ),
            (json!({"approvePlan": "plan-main-0123456789", "disableDriftDetection": true}), "approvePlan"),
            (json!({"approvePlan": "plan-0123456789ab", "disableDriftDetection": true}), ""),
            (json!({"planOnly": true, "remediation": {}, "suspend": true}), "suspend remediation.retries"),
            (json!({"planOnly": true, "remediation": {"retries": 3}}), ""),
            (
                json!({"planOnly": true, "backendConfig": {"customConfiguration": "backend  \"local\" {}"}}),
                "backendConfig",
            ),
            (json!({"planOnly": true, "dependsOn": [{"name": "a", "namespace": "web"}]}), ""),
            (json!({"planOnly": true, "dependsOn": [{"name": "a", "namespace": "db"}]}), "sourceRef, dependsOn"),
        ] {
            assert_eq!(fields(spec.clone()), expected, "{spec}");
        }
    }

    #[test]
    fn a_copy_that_the_branch_planner_made_is_named() {
        let spec = json!({"interval": "1h", "planOnly": true, "sourceRef": {"kind": "GitRepository", "name": "code"}});
        let metadata = json!({"name": "app-pr-1", "namespace": "web", "labels": {PLANNER_COPY_LABEL: "true"}});
        let raw = serde_json::from_value::<kube::api::DynamicObject>(json!({"metadata": metadata, "spec": spec}));
        assert!(of(&Object::from(raw.unwrap()))[0].text.contains("the branch planner's copy"));
    }
}
