//! What counts as drift, and how it is reported.

use std::fs;

use serde_json::{Value, json};

use super::stack::{KIND, LEDGER, MODULE, NAME, Stack};
use crate::support::{condition, is_ready, wait_until};

fn drifted(object: &Value) -> String {
    condition(object, "Drifted").status
}

fn manual() -> Stack<'static> {
    let stack = Stack::applied(json!({}));
    stack.edit(json!({"approvePlan": "manual"}));
    stack
}

fn metric(stack: &Stack, name: &str) -> Option<String> {
    let start = format!("{name}{{namespace=\"{}\",name=\"{NAME}\"}} ", stack.ns.name());
    stack.cluster.controller().metrics().lines().find_map(|line| Some(line.strip_prefix(&start)?.to_owned()))
}

#[test]
fn an_episode_outlasts_new_inputs_and_failures_and_ends_with_its_repair() {
    let stack = manual();
    assert_eq!(drifted(&stack.object()), "False");
    stack.vandalize();
    let drift = stack.check()["status"]["drift"].clone();
    assert_eq!(drift["resources"], json!([{"address": "local_file.note", "action": "create"}]));
    for name in ["furrow_terraform_drifted", "furrow_terraform_plan_waiting"] {
        wait_until(name, || metric(&stack, name).as_deref() == Some("1"));
    }

    stack.push(&[("infra/broken.tf", "not HCL")]);
    stack.wait_failed("broken.tf");
    assert_eq!(stack.object()["status"]["drift"], drift);
    stack.push(&[("infra/broken.tf", "resource \"terraform_data\" \"new\" {}"), ("infra/made.sh", "exit 1")]);
    let id = stack.wait_plan("");
    assert_eq!(stack.object()["status"]["drift"], drift);
    stack.approve(&id);
    stack.wait_failed("error running Apply");
    stack.push(&[("infra/made.sh", "true")]);
    let id = stack.wait_plan(&id);
    assert_eq!(stack.object()["status"]["drift"], drift);

    stack.approve(&id);
    let object = stack.wait_applied(&id);
    assert_eq!((drifted(&object).as_str(), &object["status"]["drift"]), ("False", &Value::Null));
    stack.ns.wait_event(KIND, NAME, "DriftResolved");
    assert_eq!(stack.event_reasons().iter().filter(|reason| *reason == "DriftDetected").count(), 1);
    wait_until("the gauge to fall", || metric(&stack, "furrow_terraform_drifted").as_deref() == Some("0"));
    stack.ns.delete(KIND, NAME);
    let series = format!("kind=\"{KIND}\",name=\"{NAME}\",namespace=\"{}\"", stack.ns.name());
    wait_until("its series to go", || {
        metric(&stack, "furrow_terraform_drifted").is_none() && !stack.cluster.controller().metrics().contains(&series)
    });
}

#[test]
fn a_commit_and_a_failed_applys_remainder_are_no_drift_and_hide_none() {
    let stack = manual();
    let failing = "resource \"terraform_data\" \"new\" {\n provisioner \"local-exec\" { command = \"exit 1\" }\n}";
    stack.push(&[("infra/new.tf", failing)]);
    let first = stack.wait_plan("");
    assert_eq!(drifted(&stack.check()), "False");
    stack.approve(&first);
    stack.wait_failed("error running Apply");
    assert_eq!(drifted(&stack.check()), "False");

    stack.vandalize();
    let object = stack.check();
    assert_eq!(condition(&object, "Drifted").message, "1 resource has drifted: local_file.note (create)");
    fs::write(stack.file("note"), "hello 1").unwrap();
    assert_eq!(drifted(&stack.check()), "False");
}

#[test]
fn a_change_in_what_the_module_reads_is_drift_with_its_values_masked() {
    let module = r#"
        variable "cloud" { type = string }
        data "local_file" "word" { filename = "${var.cloud}/word" }
        resource "terraform_data" "a" {
          triggers_replace = { plain = length(data.local_file.word.content), secret = sensitive(data.local_file.word.content) }
        }
    "#;
    let stack = Stack::new();
    fs::write(stack.file("word"), "hunter2").unwrap();
    stack.push(&[("infra/main.tf", module)]);
    stack.create(json!({"approvePlan": "auto"}));
    stack.wait("be ready", is_ready);
    stack.edit(json!({"approvePlan": "manual"}));
    fs::write(stack.file("word"), "hunter222").unwrap();
    let attributes = ["triggers_replace.plain", "triggers_replace.secret"];
    let expected = json!([{"address": "terraform_data.a", "action": "replace", "attributes": attributes}]);
    assert_eq!(stack.check()["status"]["drift"]["resources"], expected);
    let ledger = &stack.ns.secret(LEDGER)["ledger"];
    assert!(ledger.contains(r#""found":"7","wanted":"9""#) && !ledger.contains("hunter"), "{ledger}");
}

#[test]
fn a_module_that_never_converges_is_reported_once_and_left_in_peace() {
    let stack = Stack::new();
    let always = "resource \"terraform_data\" \"always\" { triggers_replace = timestamp() }";
    stack.push(&[("infra/always.tf", always)]);
    stack.create(json!({"approvePlan": "auto", "interval": "1s"}));
    let object = stack.wait("give up", |it| is_ready(it) && condition(it, "Converged").reason == "NotConverging");
    assert!(condition(&object, "Converged").message.contains("terraform_data.always"));
    // The clock for this test: several of another object's checks at the same interval.
    let clock = Stack::applied(json!({"interval": "1s"}));
    wait_until("three checks", || clock.commands().iter().filter(|command| *command == "plan").count() > 3);
    assert_eq!(stack.commands().iter().filter(|command| *command == "apply").count(), 2);

    stack.edit(json!({"approvePlan": "manual"}));
    stack.vandalize();
    assert_eq!(stack.check()["status"]["drift"]["resources"].as_array().unwrap().len(), 1);
    let reasons = stack.event_reasons();
    assert_eq!(reasons.iter().filter(|reason| *reason == "NotConverging").count(), 1, "{reasons:?}");

    stack.push(&[("infra/always.tf", ""), ("infra/main.tf", MODULE)]);
    stack.wait("converge", |it| condition(it, "Converged").status.is_empty());
}
