//! Definitions of Argo CD's kinds, for a cluster that has no Argo CD.
//!
//! What furrow acts on is spelled out, so that a misspelt field is refused. The rest is kept as it comes.

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use serde_json::{Value, json};

use super::application;

/// Application and AppProject.
pub fn crds() -> serde_json::Result<Vec<CustomResourceDefinition>> {
    let columns = json!([
        {"name": "Sync Status", "type": "string", "jsonPath": ".status.sync.status"},
        {"name": "Health Status", "type": "string", "jsonPath": ".status.health.status"},
        {"name": "Revision", "type": "string", "jsonPath": ".status.sync.revision", "priority": 10},
        {"name": "Project", "type": "string", "jsonPath": ".spec.project", "priority": 10},
    ]);
    let application = json!({"spec": application_spec(), "operation": operation(), "status": anything()});
    let project = json!({"spec": project_spec(), "status": anything()});
    let definitions = [
        definition("Application", ["app", "apps"], application, columns),
        definition("AppProject", ["appproj", "appprojs"], project, Value::Null),
    ];
    definitions.into_iter().map(serde_json::from_value).collect()
}

/// As Argo's, it has no status subresource: one patch ends an operation and reports on it.
fn definition(kind: &str, short_names: [&str; 2], mut fields: Value, columns: Value) -> Value {
    let resource = application::resource(kind);
    (fields["apiVersion"], fields["kind"], fields["metadata"]) = (text(), text(), json!({"type": "object"}));
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{}.{}", resource.plural, resource.group)},
        "spec": {
            "group": resource.group,
            "scope": "Namespaced",
            "names": {
                "kind": kind,
                "listKind": format!("{kind}List"),
                "plural": resource.plural,
                "singular": kind.to_lowercase(),
                "shortNames": short_names,
            },
            "versions": [{
                "name": resource.version,
                "served": true,
                "storage": true,
                "additionalPrinterColumns": columns,
                "schema": {"openAPIV3Schema": requiring(&["metadata", "spec"], object(fields))},
            }],
        },
    })
}

fn application_spec() -> Value {
    let automated = object(json!({"enabled": flag(), "prune": flag(), "selfHeal": flag(), "allowEmpty": flag()}));
    let fields = json!({
        "project": text(),
        "source": source(),
        "sources": list(source()),
        "sourceHydrator": anything(),
        "destination": destination(),
        "syncPolicy": object(json!({
            "automated": automated,
            "syncOptions": list(text()),
            "retry": retry(),
            "managedNamespaceMetadata": anything(),
        })),
        "ignoreDifferences": list(anything()),
        "info": list(anything()),
        "revisionHistoryLimit": integer(),
    });
    requiring(&["destination", "project"], object(fields))
}

fn source() -> Value {
    let fields = json!({
        "repoURL": text(),
        "path": text(),
        "targetRevision": text(),
        "tagPrefix": text(),
        "chart": text(),
        "name": text(),
        "ref": text(),
        "directory": object(json!({"recurse": flag(), "include": text(), "exclude": text(), "jsonnet": anything()})),
        "helm": anything(),
        "kustomize": anything(),
        "plugin": anything(),
    });
    requiring(&["repoURL"], object(fields))
}

fn destination() -> Value {
    object(json!({"server": text(), "name": text(), "namespace": text()}))
}

fn retry() -> Value {
    let backoff = object(json!({"duration": text(), "factor": integer(), "maxDuration": text()}));
    object(json!({"limit": integer(), "backoff": backoff, "refresh": flag()}))
}

fn operation() -> Value {
    let resource = object(json!({"group": text(), "kind": text(), "namespace": text(), "name": text()}));
    object(json!({
        "sync": object(json!({
            "revision": text(),
            "revisions": list(text()),
            "source": source(),
            "sources": list(source()),
            "prune": flag(),
            "dryRun": flag(),
            "resources": list(requiring(&["kind", "name"], resource)),
            "manifests": list(text()),
            "syncOptions": list(text()),
            "syncStrategy": anything(),
            "autoHealAttemptsCount": integer(),
        })),
        "initiatedBy": object(json!({"username": text(), "automated": flag()})),
        "info": list(anything()),
        "retry": retry(),
    }))
}

fn project_spec() -> Value {
    let kinds = |fields| list(requiring(&["group", "kind"], object(fields)));
    let namespaced = kinds(json!({"group": text(), "kind": text()}));
    let cluster_wide = kinds(json!({"group": text(), "kind": text(), "name": text()}));
    object(json!({
        "description": text(),
        "sourceRepos": list(text()),
        "sourceNamespaces": list(text()),
        "destinations": list(destination()),
        "namespaceResourceWhitelist": namespaced,
        "namespaceResourceBlacklist": namespaced,
        "clusterResourceWhitelist": cluster_wide,
        "clusterResourceBlacklist": cluster_wide,
        "permitOnlyProjectScopedClusters": flag(),
        "destinationServiceAccounts": list(anything()),
        "orphanedResources": anything(),
        "roles": list(anything()),
        "signatureKeys": list(anything()),
        "sourceIntegrity": anything(),
        "syncWindows": list(anything()),
    }))
}

fn object(fields: Value) -> Value {
    json!({"type": "object", "properties": fields})
}

fn requiring(names: &[&str], mut object: Value) -> Value {
    object["required"] = json!(names);
    object
}

fn anything() -> Value {
    json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true})
}

fn list(items: Value) -> Value {
    json!({"type": "array", "items": items})
}

fn text() -> Value {
    json!({"type": "string"})
}

fn flag() -> Value {
    json!({"type": "boolean"})
}

fn integer() -> Value {
    json!({"type": "integer", "format": "int64"})
}
