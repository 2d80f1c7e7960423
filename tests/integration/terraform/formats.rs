//! What a release stored must open in every later one. Never edit a sample: a new format gets its own.

use std::fs;

use serde_json::{Value, json};

use super::stack::{Stack, pending};
use crate::support::{checkout, condition};

/// The sample is of its second apply, which was killed while `last` was being made, and of the plan after that.
const MODULE: &str = r#"
resource "terraform_data" "first" {}
resource "terraform_data" "second" { count = file("edition") - 1 }
resource "terraform_data" "last" {
  count            = file("edition") - 1
  triggers_replace = terraform_data.second[0].id
  provisioner "local-exec" { command = "sleep $${PAUSE:-0}" }
}
"#;

#[test]
fn a_ledger_state_history_journal_and_plan_of_format_1_are_carried_on_from() {
    let file = checkout().join("tests/samples/secrets-1.json");
    let secrets: Vec<Value> = serde_json::from_slice(&fs::read(file).unwrap()).unwrap();
    let plan = secrets.iter().find_map(|secret| secret["metadata"]["annotations"]["savedPlan"].as_str()).unwrap();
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
