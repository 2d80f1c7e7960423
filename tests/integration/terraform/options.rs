//! Fields that change how, or whether, a plan is made and applied.

use std::fs;

use serde_json::{Value, json};

use super::stack::{KIND, LEASE, NAME, PLAN, STATE, Stack, gunzip, pending};
use crate::support::{Cluster, Run, condition, is_ready, wait_until};

fn engine(name: &str) -> Value {
    json!({"spec": {"env": [{"name": "FURROW_ENGINE", "value": name}]}})
}

#[test]
fn targets_limit_a_run_and_the_inventory_lists_what_it_made() {
    let stack = Stack::new();
    stack.push(&[("infra/more.tf", r#"resource "terraform_data" "left_out" {}"#)]);
    let stack = stack.apply_first(json!({"targets": ["local_file.note"], "parallelism": 1, "enableInventory": true}));
    let id = stack.state()["resources"][0]["instances"][0]["attributes"]["id"].take();
    assert_eq!(stack.object()["status"]["inventory"]["entries"], json!([{"n": "note", "t": "local_file", "id": id}]));
    assert!(stack.runner_log().contains("$ tofu apply -no-color -input=false -parallelism=1"));

    stack.edit(json!({"targets": null, "enableInventory": false}));
    assert!(stack.wait("apply the rest", is_ready)["status"]["inventory"].is_null());
    assert_eq!(stack.state()["resources"].as_array().unwrap().len(), 2);
}

#[test]
fn a_readable_plan_is_stored_in_the_form_asked_for() {
    let stack = Stack::new();
    stack.create(json!({"storeReadablePlan": "human"}));
    let id = stack.wait_plan("");
    let text = stack.ns.get("ConfigMap", PLAN);
    assert_eq!(text["metadata"]["annotations"]["savedPlan"], id);
    assert!(text["data"]["tfplan"].as_str().unwrap().contains("local_file.note will be created"));

    stack.edit(json!({"storeReadablePlan": "json"}));
    stack.wait_plan(&id);
    let json: Value =
        serde_json::from_slice(&gunzip(&stack.ns.secret_bytes("tfplan-default-app.json")["tfplan"])).unwrap();
    assert_eq!(json["resource_changes"][0]["address"], "local_file.note");
    assert_eq!(stack.ns.try_get("ConfigMap", PLAN), None);

    stack.ns.delete(KIND, NAME);
    stack.wait_gone();
    assert_eq!(stack.ns.list("Secret"), Vec::<Value>::new());
}

#[test]
fn force_approves_and_plan_only_beats_everything() {
    let stack = Stack::new();
    stack.create(json!({"force": true, "destroyResourcesOnDeletion": true, "enterprise": {"unused": true}}));
    stack.wait_note("hello 1");

    stack.edit(json!({"planOnly": true, "approvePlan": "auto", "vars": stack.vars(json!({"word": "bye"}))}));
    stack.approve(&stack.wait_plan(""));
    assert!(condition(&stack.check(), "Ready").message.ends_with("This object is in the plan only mode."));
    stack.ns.delete(KIND, NAME);
    stack.wait_gone();
    assert_eq!(stack.note().unwrap(), "hello 1");
}

#[test]
fn with_drift_detection_off_a_change_is_repaired_but_not_called_drift() {
    let stack = Stack::applied(json!({"disableDriftDetection": true}));
    stack.vandalize();
    stack.check();
    assert!(stack.wait_note("hello 1")["status"]["lastDriftDetectedAt"].is_null());
    assert!(!stack.event_reasons().contains(&"DriftDetected".into()));
}

#[test]
fn a_check_that_fails_has_its_own_reason() {
    let stack = Stack::new();
    stack.push(&[("infra/more.tf", r#"data "local_file" "needed" { filename = "${var.cloud}/needed" }"#)]);
    fs::write(stack.file("needed"), "").unwrap();
    let stack = stack.apply_first(json!({}));
    fs::remove_file(stack.file("needed")).unwrap();
    assert_eq!(condition(&stack.check(), "Ready").reason, "DriftDetectionFailed");
}

#[test]
fn refresh_before_apply_plans_again_once_it_is_approved() {
    let stack = Stack::new();
    stack.create(json!({"refreshBeforeApply": true}));
    let id = stack.wait_plan("");
    stack.approve(&id);
    stack.wait_applied(&id);
    assert_eq!(stack.commands(), ["init", "plan", "plan", "apply"]);
}

#[test]
fn without_upgrade_on_init_a_committed_lock_file_holds() {
    let stack = Stack::new();
    let lock = "provider \"registry.opentofu.org/hashicorp/local\" {\n  version = \"1.0.0\"\n}\n";
    stack.push(&[("infra/.terraform.lock.hcl", lock)]);
    stack.create(json!({"approvePlan": "auto", "upgradeOnInit": false}));
    assert_eq!(stack.wait_failed("1.0.0").reason, "TFExecInitFailed");
    stack.edit(json!({"upgradeOnInit": true}));
    stack.wait_note("hello 1");
}

#[test]
fn a_replan_as_tfctl_asks_for_it_runs_init_again() {
    let stack = Stack::new();
    stack.create(json!({}));
    let id = stack.wait_plan("");
    let ready = json!([
        {"op": "replace", "path": "/status/conditions/0/reason", "value": "ReplanRequested"},
        {"op": "remove", "path": "/status/plan/pending"},
    ]);
    stack
        .ns
        .kubectl()
        .args(["patch", "tf", NAME, "--subresource=status", "--type=json", "-p", &ready.to_string()])
        .succeeds();
    stack.check();
    assert_eq!(stack.wait_plan(""), id);
    assert_eq!(stack.commands(), ["init", "plan", "init", "plan"]);
}

#[test]
fn retries_end_at_their_limit_until_there_is_a_new_revision() {
    let stack = Stack::new();
    stack.push(&[("infra/made.sh", "echo made >>\"$1/creations\"; exit 1")]);
    let backoff = "ExponentialBackoff";
    stack.create(json!({
        "approvePlan": "auto", "remediation": {"retries": 2}, "retryStrategy": backoff, "maxRetryInterval": "1s",
    }));
    let object = stack.wait("give up", |it| condition(it, "Stalled").reason == "RetryLimitReached");
    assert_eq!((object["status"]["reconciliationFailures"].as_i64(), stack.creations()), (Some(2), 2));

    stack.push(&[("infra/made.sh", "")]);
    assert_eq!(condition(&stack.wait("heal", is_ready), "Stalled").status, "");
}

#[test]
fn force_unlock_breaks_the_named_lock_or_a_dead_runners_and_no_other() {
    let stack = Stack::applied(json!({}));
    let lock = |id: &str, who: &str, edition: &str| {
        let annotations = json!({"app.terraform.io/lock-info": json!({"ID": id, "Who": who}).to_string()});
        stack.ns.patch(
            "Lease",
            LEASE,
            json!({"metadata": {"annotations": annotations}, "spec": {"holderIdentity": id}}),
        );
        stack.push(&[("infra/edition", edition)]);
    };
    stack.edit(json!({"tfstate": {"forceUnlock": "auto"}}));
    lock("dead", "runner@app-tf-runner", "2");
    stack.wait_note("hello 2");
    assert!(stack.ns.wait_event(KIND, NAME, "ForceUnlock").message.contains("dead"));

    lock("live", "someone@laptop", "3");
    stack.wait_failed("someone@laptop");
    stack.edit(json!({"tfstate": {"forceUnlock": "yes", "lockIdentifier": "another"}, "plan": {"lock": false}}));
    let plans = || stack.commands().iter().filter(|command| *command == "plan").count();
    stack.wait("plan, and wait to apply", |it| plans() == 3 && condition(it, "Ready").reason == "LockHeld");
    assert_eq!(stack.note().unwrap(), "hello 2");
    stack.edit(json!({"tfstate": {"lockIdentifier": "live"}}));
    stack.wait_note("hello 3");
}

#[test]
fn terraform_works_too_and_a_change_of_engine_is_held() {
    let stack = Stack::applied(json!({"workspace": "dev", "runnerPodTemplate": engine("terraform")}));
    assert!(stack.runner_log().contains("$ terraform apply"));
    assert_eq!(condition(&stack.check(), "Ready").reason, "NoDrift");

    stack.edit(json!({"runnerPodTemplate": engine("tofu"), "vars": stack.vars(json!({"word": "bye"}))}));
    let (id, message) = stack.wait_held("EngineChanged");
    assert!(message.contains("by terraform"), "{message}");
    stack.approve(&id);
    stack.wait_note("bye 1");
}

#[test]
fn breaking_the_glass_needs_the_flag() {
    let stack = Stack::new();
    stack.create(json!({"approvePlan": "auto", "breakTheGlass": true}));
    stack.wait_failed("Breaking the glass is not allowed");
}

#[test]
fn the_operator_can_hold_first_applies_and_allow_breaking_the_glass() {
    const ANNOTATION: &str = "break-the-glass.tf-controller/requestedAt";
    let flags = ["--allow-break-the-glass", "--hold-first-apply"];
    let cluster = Cluster::start_with(&flags);
    let stack = Stack::on(&cluster);
    stack.create(json!({"approvePlan": "auto"}));
    stack.approve(&stack.wait_held("FirstApply").0);
    stack.wait_note("hello 1");

    let folder = cluster.controller().data_dir().join("runners").join(stack.ns.name()).join(NAME);
    let break_glass = || {
        stack.wait("pause", |it| condition(it, "Ready").message == "Breaking the glass ...");
        wait_until("the marker", || folder.join(".break-glass").exists());
    };
    stack.ns.annotate(KIND, NAME, ANNOTATION, "now");
    break_glass();
    let backend = fs::read_to_string(folder.join("work/infra/zzz_furrow_override.tf")).unwrap();
    assert!(backend.contains("backend \"kubernetes\""), "a person would work on a copy of the state: {backend}");
    fs::write(folder.join("work/infra/edition"), "edited by hand").unwrap();
    fs::remove_file(folder.join(".break-glass")).unwrap();
    stack.wait_failed("the session has ended");
    stack.ns.patch(KIND, NAME, json!({"metadata": {"annotations": {ANNOTATION: null}}}));
    assert_eq!((pending(&stack.check()), stack.note().unwrap().as_str()), (None, "hello 1"));

    stack.edit(json!({"breakTheGlass": true}));
    break_glass();
    // The session outlasts the controller, even if the status no longer speaks of it.
    fs::write(folder.join("work/infra/edition"), "edited by hand").unwrap();
    let runner = stack.runner_pid();
    cluster.controller().kill();
    let forget = r#"[{"op": "replace", "path": "/status/conditions/0/message", "value": "Waiting"}]"#;
    stack.ns.kubectl().args(["patch", "tf", NAME, "--subresource=status", "--type=json", "--patch", forget]).succeeds();
    assert_eq!(condition(&stack.object(), "Ready").message, "Waiting");
    stack.edit(json!({"suspend": true, "alwaysCleanupRunnerPod": true}));
    cluster.controller().start_with(&flags);
    stack.ns.reconcile(KIND, NAME);
    stack.edit(json!({"suspend": false}));
    break_glass();
    assert_eq!(stack.runner_pid(), runner);
    assert_eq!(fs::read_to_string(folder.join("work/infra/edition")).unwrap(), "edited by hand");
    stack.edit(json!({"breakTheGlass": false, "vars": stack.vars(json!({"word": "bye"}))}));
    stack.wait_note("bye 1");
}

#[test]
fn the_longest_name_works() {
    let (stack, name) = (Stack::new(), vec!["n".repeat(62); 4].join(".") + ".n");
    assert_eq!(name.len(), 253);
    let spec = json!({"approvePlan": "auto", "destroyResourcesOnDeletion": true, "storeReadablePlan": "json"});
    let mut manifest = stack.manifest(spec);
    (manifest["metadata"]["name"], manifest["spec"]["writeOutputsToSecret"]) = (json!(name), json!({"name": name}));
    stack.ns.apply(manifest);
    stack.ns.wait_event(KIND, &name, "TerraformAppliedSucceed");
    assert_eq!(stack.ns.secret(&name)["note"], "hello 1");
    stack.ns.delete(KIND, &name);
    stack.ns.wait_gone(KIND, &name);
    assert_eq!(stack.note(), None);
}

#[test]
fn a_plan_and_a_state_of_20_mb_work() {
    let mut stack = Stack::new();
    // One step here is some 25 s of work, on a processor that other tests share.
    stack.ns = stack.ns.with_timeout(4 * crate::support::TIMEOUT);
    // Kept in the state as it is, and too random to compress much.
    let bulk: String =
        (0..320_000).map(|n| hex::encode(<sha2::Sha256 as sha2::Digest>::digest(format!("{n}")))).collect();
    let module = "resource \"terraform_data\" \"bulk\" { triggers_replace = sensitive(file(\"bulk\")) }";
    stack.push(&[("infra/bulk", &bulk), ("infra/bulk.tf", module)]);
    let stack = stack.apply_first(json!({}));
    for last_part in [format!("{PLAN}-9"), format!("{STATE}-part-9")] {
        stack.ns.get("Secret", &last_part);
    }
    assert_eq!(condition(&stack.check(), "Ready").reason, "NoDrift");
}
