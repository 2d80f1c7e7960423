//! What a release stored must open in every later one. Never edit a sample: a new format gets its own.

use std::fs;

use serde_json::{Value, json};

use super::stack::{Stack, pending};
use crate::support::{Run, checkout, condition, furrow};

/// In each sample, edition 1 was applied.
const MODULE: &str = r#"
resource "terraform_data" "first" {}
resource "terraform_data" "second" { count = file("edition") - 1 }
resource "terraform_data" "last" {
  count            = file("edition") - 1
  triggers_replace = terraform_data.second[0].id
  provisioner "local-exec" { command = "sleep $${PAUSE:-0}" }
}
"#;

fn sample(name: &str) -> Vec<Value> {
    serde_json::from_slice(&fs::read(checkout().join("tests/samples").join(name)).unwrap()).unwrap()
}

fn saved_plan(secrets: &[Value]) -> &str {
    secrets.iter().find_map(|secret| secret["metadata"]["annotations"]["savedPlan"].as_str()).unwrap()
}

#[test]
fn a_ledger_state_history_journal_and_plan_of_format_1_are_carried_on_from() {
    let secrets = sample("secrets-1.json");
    let plan = saved_plan(&secrets);
    let stack = Stack::new();
    stack.push(&[("infra/main.tf", MODULE), ("infra/edition", "2")]);
    stack.ns.apply_secret("env", &[]);
    secrets.iter().for_each(|secret| stack.ns.apply(secret));
    let first = stack.state()["resources"][0].clone();
    stack.create(json!({"vars": [], "approvePlan": "auto", "runnerPodTemplate": super::stack::env_from("env")}));

    let object = stack.check();
    assert_eq!(pending(&object), Some(plan), "{}", condition(&object, "Ready").message);
    let (_, message) = stack.wait_held("ApplyInterrupted");
    stack.approve(plan);
    stack.wait_applied(plan);
    let resources = stack.state()["resources"].take();
    let imported = resources[2]["instances"][0]["attributes"]["id"].as_str().unwrap();
    assert!(message.contains(&format!("imports them: terraform_data.second[0] (id {imported})")), "{message}");
    assert_eq!(resources[0], first);
}

/// This sample has none of the ledger's optional fields.
#[test]
fn a_plan_that_waits_at_an_upgrade_keeps_its_id() {
    let (secrets, stack) = (sample("secrets-1-plain.json"), Stack::new());
    stack.push(&[("infra/main.tf", MODULE), ("infra/edition", "2")]);
    secrets.iter().for_each(|secret| stack.ns.apply(secret));
    let first = stack.state()["resources"][0].clone();
    stack.create(json!({"vars": []}));
    assert_eq!(pending(&stack.check()), Some(saved_plan(&secrets)));
    stack.approve(saved_plan(&secrets));
    stack.wait_applied(saved_plan(&secrets));
    assert_eq!(stack.state()["resources"][0], first);
}

#[test]
fn copies_from_a_deleted_namespace_of_format_1_are_brought_back() {
    let (copies, stack) = (sample("rescued-1.json"), Stack::new());
    copies.iter().for_each(|copy| stack.ns.apply(copy));
    let origin = copies[0]["metadata"]["labels"]["furrow.dev/from-namespace"].as_str().unwrap();
    stack.cluster.kubectl().args(["create", "namespace", origin]).succeeds();
    let restore = ["restore", "--rescued-in", stack.ns.name(), "-n", origin];
    furrow().env("KUBECONFIG", stack.ns.kubeconfig()).args(restore).succeeds();
    let restored = crate::support::Namespace::open(stack.ns.kubeconfig(), origin);
    assert_eq!(restored.list("Secret").len(), copies.len());
    let state = super::stack::gunzip(&restored.secret_bytes("tfstate-default-app")["tfstate"]);
    assert_eq!(serde_json::from_slice::<Value>(&state).unwrap()["resources"][0]["name"], "first");
}
