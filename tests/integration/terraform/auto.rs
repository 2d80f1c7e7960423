//! From a commit to infrastructure, and keeping it there.

use std::fs;

use serde_json::json;

use super::stack::{KIND, LEDGER, MODULE, NAME, PLAN, STATE, Stack, env_from, gunzip, pending};
use crate::support::{Run, condition, is_ready, wait_until};

#[test]
fn a_commit_is_applied_reported_and_stored_in_upstreams_layout() {
    let stack = Stack::applied(json!({}));
    let revision = stack.ns.get("GitRepository", NAME)["status"]["artifact"]["revision"].take();
    let object = stack.object();
    let (status, ready) = (&object["status"], condition(&object, "Ready"));
    assert_eq!(ready.reason, "TerraformAppliedSucceed");
    assert_eq!(ready.message, format!("Applied successfully: {}", revision.as_str().unwrap()));
    for field in ["lastAppliedRevision", "lastPlannedRevision", "lastAttemptedRevision"] {
        assert_eq!(status[field], revision, "{field}");
    }
    assert_eq!(status["availableOutputs"], json!(["note"]));
    assert_eq!(status["plan"]["summary"]["add"], 1);
    assert_eq!((pending(&object), condition(&object, "Reconciling").status.as_str()), (None, ""));
    assert_eq!(object["metadata"]["finalizers"], json!(["finalizers.tf.contrib.fluxcd.io"]));
    assert!(stack.ns.wait_event(KIND, NAME, "TerraformAppliedSucceed").message.contains("local_file.note (create)"));
    assert_eq!(stack.commands(), ["init", "plan", "apply"]);

    let plan = stack.ns.get("Secret", PLAN);
    assert_eq!(plan["metadata"]["annotations"]["savedPlan"], status["plan"]["lastApplied"]);
    assert_eq!(plan["metadata"]["labels"]["infra.contrib.fluxcd.io/plan-name"], NAME);
    assert!(gunzip(&stack.ns.secret_bytes(PLAN)["tfplan"]).starts_with(b"PK"), "a plan file is a zip");
    let labels = json!({
        "app.kubernetes.io/managed-by": "terraform",
        "tfstate": "true", "tfstateSecretSuffix": NAME, "tfstateWorkspace": "default",
    });
    assert_eq!(stack.ns.get("Secret", STATE)["metadata"]["labels"], labels);
    for secret in [STATE, LEDGER, PLAN] {
        assert!(stack.ns.get("Secret", secret)["metadata"]["ownerReferences"].is_null(), "{secret}");
    }
}

#[test]
fn a_push_starts_a_run_without_being_asked() {
    let stack = Stack::applied(json!({}));
    stack.ns.patch("GitRepository", NAME, json!({"spec": {"interval": "1s"}}));
    stack.ns.wait_ready("GitRepository", NAME);
    let commit = stack.repo.commit(&[("infra/edition", "2")]);
    assert_eq!(stack.wait_note("hello 2")["status"]["lastAppliedRevision"], format!("main@sha1:{commit}"));
    assert!(!stack.event_reasons().contains(&"DriftDetected".into()));
}

#[test]
fn only_a_commit_that_changes_the_inputs_starts_a_run() {
    let stack = Stack::new();
    let caller = format!("{MODULE}\nmodule \"shared\" {{ source = \"../shared\" }}");
    stack.push(&[("infra/main.tf", &caller), ("shared/main.tf", "")]);
    let stack = stack.apply_first(json!({}));

    let revision = stack.push(&[("README.md", "elsewhere"), ("other/main.tf", "not even HCL")]);
    stack.wait("move to the revision", |it| is_ready(it) && it["status"]["lastAppliedRevision"] == revision);
    assert_eq!(stack.commands(), ["init", "plan", "apply"]);

    stack.push(&[("shared/main.tf", r#"resource "terraform_data" "new" {}"#)]);
    stack.wait("apply the shared module", |_| stack.state()["resources"].as_array().unwrap().len() == 2);
}

#[test]
fn a_check_is_one_plan_that_writes_no_secret_and_leaves_ready_true() {
    let stack = Stack::applied(json!({"writeOutputsToSecret": {"name": "outputs"}}));
    stack.wait_run("Applied");
    let (before, secrets) = (condition(&stack.object(), "Ready"), stack.ns.list("Secret"));
    for _ in 0..2 {
        let token = stack.ns.request_reconcile(KIND, NAME);
        stack.wait("check", |it| {
            assert!(is_ready(it), "{it}");
            it["status"]["lastHandledReconcileAt"] == token
        });
    }
    let after = condition(&stack.object(), "Ready");
    assert_eq!((after.reason.as_str(), after.last_transition_time), ("NoDrift", before.last_transition_time));
    assert_eq!(stack.commands(), ["init", "plan", "apply", "plan", "plan"]);
    assert_eq!(stack.ns.list("Secret"), secrets);
}

#[test]
fn drift_is_found_on_the_interval_and_repaired_each_time() {
    let stack = Stack::applied(json!({"interval": "1s"}));
    for creations in [2, 3] {
        stack.vandalize();
        wait_until("the repair", || stack.creations() == creations);
        let object = stack.wait_note("hello 1");
        assert!(object["status"]["lastDriftDetectedAt"].is_string());
        assert!(object["status"]["lastAppliedByDriftDetectionAt"].is_string());
    }
    let event = stack.ns.wait_event(KIND, NAME, "DriftDetected");
    assert_eq!(event.type_, "Warning");
    assert!(event.message.contains("local_file.note"), "{event:?}");
}

#[test]
fn variables_keep_their_types_and_text_stays_text() {
    let stack = Stack::new();
    let outputs = r#"
        variable "anything" {}
        variable "from_env" {}
        output "anything" { value = var.anything }
        output "from_env" { value = var.from_env }"#;
    stack.push(&[("infra/more.tf", outputs)]);
    stack.ns.apply_secret("env", &[("TF_VAR_from_env", "first value")]);
    let anything = json!({"list": [1, 2.5, true], "text": "${file(\"/etc/passwd\")} %{ if } \"q\" \\ \n é 🌱 $(HOME)"});
    let (vars, template) = (stack.vars(json!({"anything": anything})), env_from("env"));
    let stack = stack.apply_first(json!({"vars": vars, "runnerPodTemplate": template}));
    assert_eq!(stack.state()["outputs"]["anything"]["value"], anything);

    stack.ns.apply_secret("env", &[("TF_VAR_from_env", "second value")]);
    stack.check();
    assert_eq!(stack.state()["outputs"]["from_env"]["value"], "second value");
}

#[test]
fn v1alpha1_is_served() {
    let stack = Stack::new();
    let mut manifest = stack.manifest(json!({"approvePlan": "auto"}));
    manifest["apiVersion"] = json!("infra.contrib.fluxcd.io/v1alpha1");
    stack.ns.apply(manifest);
    stack.wait_note("hello 1");
    let table = stack.ns.kubectl().args(["get", "tf", NAME]).succeeds();
    assert!(table.contains("READY") && table.contains("Applied successfully"), "{table}");
}

#[test]
fn nothing_runs_while_it_is_suspended() {
    let stack = Stack::applied(json!({}));
    stack.suspend();
    stack.push(&[("infra/edition", "2")]);
    stack.check();
    assert_eq!(stack.commands(), ["init", "plan", "apply"]);

    stack.edit(json!({"suspend": false}));
    assert_eq!(condition(&stack.wait_note("hello 2"), "Suspended").status, "");
}

#[test]
fn destroy_removes_everything_until_it_is_unset() {
    let stack = Stack::applied(json!({"writeOutputsToSecret": {"name": "outputs"}}));
    stack.edit(json!({"destroy": true}));
    let object = stack.ns.wait_ready(KIND, NAME);
    assert!(condition(&object, "Ready").message.starts_with("Destroy applied successfully"), "{object}");
    assert_eq!((stack.note(), stack.ns.try_get("Secret", "outputs")), (None, None));
    stack.ns.wait_event(KIND, NAME, "TerraformDestroySucceed");
    assert!(condition(&stack.check(), "Ready").message.starts_with("No objects need to be destroyed"));

    stack.edit(json!({"destroy": false}));
    stack.wait_note("hello 1");
}

#[test]
fn disable_only_reports_drift() {
    let stack = Stack::applied(json!({}));
    stack.edit(json!({"approvePlan": "disable"}));
    assert_eq!(condition(&stack.check(), "Ready").reason, "NoDrift");
    let plan = stack.ns.get("Secret", PLAN);

    stack.vandalize();
    let object = stack.check();
    let ready = condition(&object, "Ready");
    assert_eq!((ready.status.as_str(), ready.reason.as_str(), pending(&object)), ("False", "DriftDetected", None));
    assert!(ready.message.contains("local_file.note"), "{ready:?}");
    stack.ns.wait_event(KIND, NAME, "DriftDetected");
    assert_eq!((stack.note().unwrap().as_str(), stack.ns.get("Secret", PLAN)), ("vandalized", plan));

    fs::write(stack.file("note"), "hello 1").unwrap();
    assert!(is_ready(&stack.check()));
}

#[test]
fn an_empty_plan_of_new_inputs_reaches_the_state() {
    let stack = Stack::new();
    stack.push(&[("infra/more.tf", r#"resource "terraform_data" "after" {}"#)]);
    let stack = stack.apply_first(json!({}));
    let revision =
        stack.push(&[("infra/more.tf", r#"resource "terraform_data" "after" { depends_on = [local_file.note] }"#)]);
    let object = stack.wait("settle", |it| is_ready(it) && it["status"]["lastPlannedRevision"] == revision);
    assert_eq!(condition(&object, "Ready").reason, "TerraformPlannedNoChanges");
    assert_eq!(stack.state()["resources"][1]["instances"][0]["dependencies"], json!(["local_file.note"]));
}
