//! The CRDs against upstream's schemas, which are read from beside the checkout.

use std::fs;

use furrow::api::{GitRepository, Terraform};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use crate::argo::install_argo;
use crate::support::{Cluster, Run, scratch, upstream_schema};

/// At least the length of the longest enum.
const ROUNDS: usize = 4;

/// An object with every property; or, if not `full`, with every struct but only the scalars that are required.
/// Each round takes another value of each enum and of each union.
fn example(name: &str, schema: &Value, round: usize, full: bool) -> Value {
    if let Some(values) = schema["enum"].as_array() {
        assert!(values.len() <= ROUNDS, "{name} needs more rounds");
        return values[round % values.len()].clone();
    }
    match (schema["type"].as_str(), name) {
        (Some("object"), _) => {
            let is_required = |name: &str| schema["required"].as_array().is_some_and(|it| it.contains(&json!(name)));
            let mut object = Map::new();
            for (name, field) in schema["properties"].as_object().into_iter().flatten() {
                if full || is_required(name) || field["type"] == "object" || field["type"] == "array" {
                    object.insert(name.clone(), example(name, field, round, full));
                }
            }
            if schema["additionalProperties"].is_object() {
                object.insert("key".into(), example("key", &schema["additionalProperties"], round, full));
            }
            object.into()
        }
        (Some("array"), _) => json!([example(name, &schema["items"], round, full)]),
        (Some("boolean"), _) => json!(round.is_multiple_of(2)),
        (Some("integer"), _) => json!(7),
        (Some(_), _) if schema["format"] == "date-time" => json!("2026-01-02T03:04:05Z"),
        (Some(_), "interval" | "timeout") => json!("1m30s"),
        (Some(_), "url") => json!("https://git.test/a"),
        (Some(_), "digest") => json!("sha256:00"),
        (Some(_), _) => json!("text"),
        (None, _) if schema["x-kubernetes-int-or-string"] == true => [json!(7), json!("7Mi")][round % 2].clone(),
        (None, _) => [json!({"a": [1, {"b": "c"}]}), json!([true]), json!("text"), json!(1.5)][round % 4].clone(),
    }
}

fn assert_kept(sent: &Value, stored: &Value, path: &str) {
    match sent {
        Value::Object(fields) if stored.is_object() => {
            fields.iter().for_each(|(name, it)| assert_kept(it, &stored[name], &format!("{path}.{name}")));
        }
        Value::Array(items) => items.iter().enumerate().for_each(|(at, it)| assert_kept(it, &stored[at], path)),
        _ => assert_eq!(sent, stored, "{path}"),
    }
}

fn check<K: DeserializeOwned>(cluster: &Cluster, group: &str, kind: &str, versions: &Value) {
    let (dir, mut objects) = (scratch(), Vec::new());
    for (version, schema) in versions.as_object().unwrap() {
        for (round, full) in (0..ROUNDS).map(|round| (round, true)).chain([(0, false)]) {
            let mut object = example("", schema, round, full);
            object["apiVersion"] = json!(format!("{group}/{version}"));
            object["kind"] = json!(kind);
            object["metadata"] = json!({"name": format!("{version}-{round}-{full}")});
            // Upstream's one rule across fields.
            if kind == "GitRepository" && !matches!(object["spec"]["provider"].as_str(), Some("aws" | "azure")) {
                object["spec"].as_object_mut().unwrap().remove("serviceAccountName");
            }
            objects.push(object);
        }
    }
    let file = dir.path().join("objects.json");
    fs::write(&file, json!({"apiVersion": "v1", "kind": "List", "items": objects}).to_string()).unwrap();
    let apply = |flags: &[&str]| {
        let mut kubectl = cluster.kubectl();
        kubectl.args(["apply", "--server-side", "--validate=strict", "--output=json", "--filename"]).arg(&file);
        serde_json::from_str::<Value>(&kubectl.args(flags).succeeds()).unwrap()
    };
    let created = apply(&[]);
    // Argo's kinds have no status subresource.
    let stored = if group == "argoproj.io" { created } else { apply(&["--subresource=status"]) };
    for (at, sent) in objects.iter().enumerate() {
        assert_kept(sent, &stored["items"][at], kind);
        let decoded = serde_path_to_error::deserialize::<_, K>(&stored["items"][at]);
        decoded.unwrap_or_else(|error| panic!("furrow can't read {kind} {}: {error}", sent["metadata"]));
    }
}

#[test]
fn the_crds_accept_and_keep_every_property_of_upstreams() {
    let schemas = ["terraform.json", "gitrepository.json", "application.json", "appproject.json"]
        .map(|name| upstream_schema(name, "the check of the CRDs against upstream's"));
    let [Some(terraform), Some(repository), Some(application), Some(project)] = schemas else { return };
    let cluster = Cluster::without_controller();
    check::<Terraform>(&cluster, "infra.contrib.fluxcd.io", "Terraform", &terraform);
    check::<GitRepository>(&cluster, "source.toolkit.fluxcd.io", "GitRepository", &repository);
    install_argo(&cluster);
    check::<Value>(&cluster, "argoproj.io", "Application", &application);
    check::<Value>(&cluster, "argoproj.io", "AppProject", &project);
}
