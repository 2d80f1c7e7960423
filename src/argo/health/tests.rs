use serde_json::json;

use super::*;
use crate::yaml;

fn object(api_version: &str, kind: &str, spec: &Value, status: &Value) -> Value {
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"generation": 2}, "spec": spec, "status": status})
}

fn terraform(spec: &Value, status: &Value) -> Value {
    object("infra.contrib.fluxcd.io/v1alpha1", "Terraform", spec, status)
}

#[test]
fn each_state_of_a_terraform_object_has_its_health() {
    let states: Vec<Value> = yaml::parse(include_str!("states.yaml")).unwrap();
    assert!(states.len() > 20);
    for mut state in states {
        state["status"].as_object_mut().unwrap().entry("observedGeneration").or_insert(json!(2));
        let Health { status, message } = of(&terraform(&state["spec"], &state["status"])).unwrap();
        assert_eq!(json!({"status": status.as_str(), "message": message}), state["health"], "{}", state["name"]);
    }
}

#[test]
fn a_source_is_judged_as_argo_judges_it() {
    let judge = |suspend: bool, generation: i64, conditions: &[(&str, &str)]| {
        let each =
            |(kind, truth): &(&str, &str)| json!({"type": kind, "status": truth, "observedGeneration": generation});
        let status = json!({"observedGeneration": 1, "conditions": conditions.iter().map(each).collect::<Value>()});
        let source = object("source.toolkit.fluxcd.io/v1", "GitRepository", &json!({"suspend": suspend}), &status);
        of(&source).unwrap().status
    };
    let stored = ("ArtifactInStorage", "True");
    assert_eq!(judge(false, 2, &[(READY, "True"), stored]), Status::Healthy);
    assert_eq!(judge(true, 2, &[(READY, "True"), stored]), Status::Suspended);
    assert_eq!(judge(false, 1, &[(READY, "True"), stored]), Status::Progressing);
    assert_eq!(judge(false, 2, &[]), Status::Progressing);
    assert_eq!(judge(false, 2, &[(READY, "Unknown"), (RECONCILING, "True")]), Status::Progressing);
    assert_eq!(judge(false, 2, &[(READY, "False"), (RECONCILING, "True"), stored]), Status::Degraded);
    assert_eq!(judge(false, 2, &[(READY, "True")]), Status::Degraded);
}

#[test]
fn a_deletion_is_progress_and_says_what_it_waits_for() {
    let status = json!({"conditions": [{"type": READY, "status": "False", "message": "Locked"}]});
    let mut deleted = terraform(&json!({}), &status);
    deleted["metadata"]["deletionTimestamp"] = json!("2027-01-01T00:00:00Z");
    assert_eq!(of(&deleted), Some(Health { status: Status::Progressing, message: "Pending deletion\nLocked".into() }));
}

#[test]
fn other_kinds_have_no_check() {
    for (api_version, kind) in [("v1", "Secret"), ("example.com/v1", "Terraform")] {
        assert_eq!(of(&object(api_version, kind, &Value::Null, &Value::Null)), None);
    }
}
