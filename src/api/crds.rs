//! Turns the types into CustomResourceDefinitions.

use std::collections::BTreeMap;

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::{
    CustomResourceDefinition, CustomResourceDefinitionVersion, JSON, JSONSchemaProps, JSONSchemaPropsOrArray,
    JSONSchemaPropsOrBool,
};
use kube::CustomResourceExt;
use serde_json::json;

use super::{GitRepository, PullRequestPlanner, Terraform, freeze, notifier, plan_policy};

/// Fields that hold Kubernetes' own types. Their help text would make the CRD too large for
/// `kubectl apply`.
const EMBEDDED_TYPES: [&str; 12] = [
    "affinity",
    "conditions",
    "env",
    "envFrom",
    "hostAliases",
    "initContainers",
    "resources",
    "securityContext",
    "tolerations",
    "valueFrom",
    "volumeMounts",
    "volumes",
];

/// References in those types. Kubernetes lets their `name` be left out, though its own schema requires it.
const REFERENCES: [&str; 7] =
    ["configMap", "configMapKeyRef", "configMapRef", "nodePublishSecretRef", "secret", "secretKeyRef", "secretRef"];

/// The definitions of every kind that furrow serves.
pub fn crds() -> Vec<CustomResourceDefinition> {
    let mut terraform = finish(Terraform::crd());
    let older: Vec<_> = terraform.spec.versions.iter().map(v1alpha1).collect();
    terraform.spec.versions.splice(0..0, older);
    let own = [notifier::definitions(), plan_policy::definitions(), freeze::definitions()]
        .into_iter()
        .flatten()
        .chain([PullRequestPlanner::crd()])
        .map(finish);
    [finish(GitRepository::crd()), terraform].into_iter().chain(own).collect()
}

/// v1alpha1 has the whole v1alpha2 schema: with less, an edit through it would drop newer fields.
fn v1alpha1(current: &CustomResourceDefinitionVersion) -> CustomResourceDefinitionVersion {
    CustomResourceDefinitionVersion {
        name: "v1alpha1".into(),
        storage: false,
        deprecated: Some(true),
        deprecation_warning: Some("v1alpha1 Terraform is deprecated, upgrade to v1alpha2".into()),
        ..current.clone()
    }
}

fn finish(mut crd: CustomResourceDefinition) -> CustomResourceDefinition {
    let versions = crd.spec.versions.iter_mut();
    for root in versions.filter_map(|version| version.schema.as_mut()?.open_api_v3_schema.as_mut()) {
        tidy(root, false);
        if let Some(status) = root.properties.as_mut().and_then(|fields| fields.get_mut("status")) {
            // Tools that judge health read this as "not reconciled yet".
            status.default = Some(JSON(json!({"observedGeneration": -1})));
        }
    }
    crd
}

fn tidy(schema: &mut JSONSchemaProps, embedded: bool) {
    // A field left blank in YAML is null. Not being nullable, it counts as unset and gets its default.
    schema.nullable = None;
    if let Some(values) = &mut schema.enum_ {
        values.retain(|value| !value.0.is_null());
    }
    for (name, field) in schema.properties.iter_mut().flat_map(BTreeMap::iter_mut) {
        if embedded {
            field.description = None;
            if REFERENCES.contains(&name.as_str()) {
                field.required.iter_mut().for_each(|required| required.retain(|name| name != "name"));
                field.required.take_if(|required| required.is_empty());
            }
        }
        tidy(field, embedded || EMBEDDED_TYPES.contains(&name.as_str()));
    }
    let items = match (&mut schema.items, &mut schema.additional_properties) {
        (Some(JSONSchemaPropsOrArray::Schema(items)), _) | (_, Some(JSONSchemaPropsOrBool::Schema(items))) => items,
        _ => return,
    };
    if embedded {
        items.description = None;
    }
    tidy(items, embedded);
}

/// The schema of a field that holds any JSON.
pub(super) fn any_json(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
    schemars::json_schema!({"x-kubernetes-preserve-unknown-fields": true})
}

/// What admission checks of a label selector.
pub(super) fn selector_rules() -> serde_json::Value {
    json!([{
        "rule": "!has(self.matchExpressions) || self.matchExpressions.all(it, has(it.values) && size(it.values) > 0 \
                 ? it.operator == 'In' || it.operator == 'NotIn' \
                 : it.operator == 'Exists' || it.operator == 'DoesNotExist')",
        "message": "an operator is In or NotIn with values, or Exists or DoesNotExist without",
    }])
}
