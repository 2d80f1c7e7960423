//! Only the plan that was approved is applied, and only once.

use serde_json::json;

use super::stack::{KIND, NAME, PLAN, SCRIPT, STATE, Stack, env_from, pending};
use crate::support::{Signal, condition, is_ready, send_signal, wait_until};

/// In manual mode, with its first plan waiting.
fn waiting() -> (Stack<'static>, String) {
    let stack = Stack::new();
    stack.create(json!({}));
    let id = stack.wait_plan("");
    (stack, id)
}

/// With its first plan applied, and the approval left in both the spec and the annotation.
fn approved() -> (Stack<'static>, String) {
    let (stack, id) = waiting();
    stack.edit(json!({"approvePlan": id}));
    stack.approve(&id);
    stack.wait_applied(&id);
    (stack, id)
}

/// Waits for a plan other than `old`, and sees that a whole further check leaves it waiting.
#[track_caller]
fn assert_waits_anew(stack: &Stack, old: &str) -> String {
    let applies = || stack.commands().iter().filter(|command| *command == "apply").count();
    let (id, before) = (stack.wait_plan(old), (stack.note(), stack.creations(), applies()));
    let object = stack.check();
    assert_eq!(pending(&object), Some(id.as_str()));
    assert_eq!((stack.note(), stack.creations(), applies()), before);
    id
}

#[test]
fn nothing_is_applied_before_approval() {
    let (stack, id) = waiting();
    let digits = id.strip_prefix("plan-").unwrap();
    assert!(digits.len() == 12 && digits.chars().all(|digit| digit.is_ascii_hexdigit()), "{id}");
    let ready = condition(&stack.object(), "Ready");
    assert_eq!(ready.status, "Unknown");
    assert_eq!(ready.message, format!("Plan generated: set approvePlan: \"{id}\" to approve this plan."));
    assert!(stack.ns.wait_event(KIND, NAME, "TerraformPlanSucceed").message.contains(&id));
    wait_until("the id to be under the plan", || stack.runner_log().ends_with(&format!("the plan above is {id}\n")));

    for wrong in ["manual", "plan-000000000000", &id[..12], "plan-main-0123456789", "Auto"] {
        stack.edit(json!({"approvePlan": wrong}));
        let ready = condition(&stack.check(), "Ready");
        assert!(ready.message.contains(&id), "{ready:?}");
        assert_eq!(ready.message.contains("approves nothing"), wrong != "manual", "{ready:?}");
    }
    stack.approve("auto");
    assert_eq!(pending(&stack.check()), Some(id.as_str()));
    assert_eq!((stack.note(), stack.ns.try_get("Secret", STATE)), (None, None));

    stack.approve(&id[..13]);
    stack.wait_applied(&id);
    assert_eq!(stack.creations(), 1);
}

#[test]
fn an_approval_committed_inside_the_path_applies_exactly_once() {
    let stack = Stack::new();
    let yaml = |approval: &str| serde_yaml::to_string(&stack.manifest(json!({"approvePlan": approval}))).unwrap();
    stack.push(&[("infra/terraform.yaml", &yaml(""))]);
    stack.ns.apply(yaml(""));
    let id = stack.wait_plan("");

    // As Flux would: the source sees the commit, then the manifest is applied.
    let revision = stack.push(&[("infra/terraform.yaml", &yaml(&id))]);
    let object = stack.wait("see the commit", |it| it["status"]["lastAttemptedRevision"] == revision);
    assert_eq!(pending(&object), Some(id.as_str()));
    stack.ns.apply(yaml(&id));

    assert_eq!(stack.wait_applied(&id)["status"]["lastAppliedRevision"], revision);
    assert!(is_ready(&stack.check()));
    assert_eq!(stack.creations(), 1);
    assert_eq!(stack.commands(), ["init", "plan", "apply", "plan"]);
}

#[test]
fn a_used_approval_does_not_fit_a_new_commit_a_variable_or_a_destroy() {
    let (stack, used) = approved();
    stack.push(&[("infra/edition", "2")]);
    let for_commit = assert_waits_anew(&stack, &used);
    stack.edit(json!({"vars": stack.vars(json!({"word": "bye"}))}));
    let for_variable = assert_waits_anew(&stack, &for_commit);
    stack.edit(json!({"destroy": true}));
    let for_destroy = assert_waits_anew(&stack, &for_variable);
    assert_eq!(stack.object()["status"]["plan"]["isDestroyPlan"], true);
    assert_eq!((stack.note().unwrap().as_str(), stack.creations()), ("hello 1", 1));

    stack.approve(&for_destroy);
    stack.wait_applied(&for_destroy);
    assert_eq!(stack.note(), None);
}

#[test]
fn an_unused_approval_does_not_fit_what_changed_after_the_review() {
    let (stack, mut reviewed) = waiting();
    let edited_script = format!("{SCRIPT}touch \"$1/smuggled\"\n");
    stack.ns.apply_secret("env", &[("TF_VAR_word", "sneaky")]);
    let changes: [&dyn Fn(); 5] = [
        // This leaves the CLI's plan exactly as it was.
        &|| drop(stack.push(&[("infra/made.sh", &edited_script)])),
        &|| drop(stack.push(&[("infra/edition", "2")])),
        &|| stack.edit(json!({"runnerPodTemplate": env_from("env")})),
        &|| stack.ns.apply_secret("env", &[("TF_VAR_word", "sneakier")]),
        &|| stack.edit(json!({"vars": stack.vars(json!({"word": "bye"}))})),
    ];
    for change in changes {
        // Suspended, so that the change and the approval are seen at once.
        stack.edit(json!({"suspend": true}));
        change();
        stack.edit(json!({"suspend": false, "approvePlan": reviewed}));
        reviewed = assert_waits_anew(&stack, &reviewed);
    }
    assert_eq!(stack.creations(), 0);
}

#[test]
fn the_same_drift_needs_approval_each_time() {
    let (stack, mut used) = approved();
    for creations in [2, 3] {
        stack.vandalize();
        stack.check();
        used = assert_waits_anew(&stack, &used);
        assert_eq!(stack.note().unwrap(), "vandalized");
        assert_eq!(stack.object()["status"]["plan"]["isDriftDetectionPlan"], true);
        stack.approve(&used);
        stack.wait_applied(&used);
        assert_eq!((stack.note().unwrap().as_str(), stack.creations()), ("hello 1", creations));
    }
}

#[test]
fn an_object_made_again_is_not_approved_by_its_old_manifest() {
    let (stack, used) = approved();
    stack.edit(json!({"destroyResourcesOnDeletion": true}));
    stack.ns.delete(KIND, NAME);
    stack.wait_gone();
    stack.create(json!({"approvePlan": used}));
    let unused = assert_waits_anew(&stack, &used);

    stack.ns.delete(KIND, NAME);
    stack.wait_gone();
    stack.create(json!({"approvePlan": unused}));
    assert_waits_anew(&stack, &unused);
    assert_eq!((stack.note(), stack.creations()), (None, 1));
}

#[test]
fn rotating_credentials_keeps_the_plan() {
    let stack = Stack::new();
    stack.ns.apply_secret("env", &[("TOKEN", "first token")]);
    stack.create(json!({"runnerPodTemplate": env_from("env")}));
    let (id, runner) = (stack.wait_plan(""), stack.runner_pid());
    stack.ns.apply_secret("env", &[("TOKEN", "second token")]);
    assert_eq!(pending(&stack.check()), Some(id.as_str()));
    assert_ne!(stack.runner_pid(), runner, "the runner kept the old credentials");
}

#[test]
fn a_plan_whose_cause_has_gone_stops_waiting_and_its_id_does_not_come_back() {
    let (stack, used) = approved();
    stack.vandalize();
    stack.check();
    let withdrawn = stack.wait_plan(&used);
    std::fs::write(stack.file("note"), "hello 1").unwrap();
    let object = stack.check();
    assert!(is_ready(&object) && pending(&object).is_none(), "{object}");

    stack.approve(&withdrawn);
    stack.vandalize();
    stack.check();
    assert_waits_anew(&stack, &withdrawn);
}

#[test]
fn a_plan_secret_that_was_changed_is_never_applied() {
    let (stack, id) = waiting();
    stack.ns.patch("Secret", PLAN, json!({"stringData": {"tfplan": "something else"}}));
    stack.approve(&id);
    stack.wait_applied(&id);
    assert_eq!(stack.commands(), ["init", "plan", "plan", "apply"]);
}

#[test]
fn a_new_runner_applies_the_saved_plan_with_the_files_that_planning_wrote() {
    let stack = Stack::new();
    let archive = r#"
        data "archive_file" "code" {
          type        = "zip"
          source_file = "edition"
          output_path = "build/code.zip"
        }
        resource "local_file" "upload" {
          source   = data.archive_file.code.output_path
          filename = "${var.cloud}/code.zip"
        }"#;
    stack.push(&[("infra/archive.tf", archive)]);
    stack.create(json!({}));
    let id = stack.wait_plan("");
    send_signal(stack.runner_pid().unwrap(), Signal::KILL);
    wait_until("the runner to end", || stack.runner_pid().is_none());

    stack.approve(&id);
    stack.wait_applied(&id);
    assert_eq!(stack.commands(), ["init", "apply"]);
    assert!(std::fs::read(stack.file("code.zip")).unwrap().starts_with(b"PK"));
}

#[test]
fn a_plan_that_differs_every_time_can_still_be_approved() {
    let stack = Stack::new();
    stack.push(&[("infra/clock.tf", r#"resource "terraform_data" "clock" { input = plantimestamp() }"#)]);
    stack.create(json!({"interval": "2s"}));
    let id = stack.wait_plan("");
    let object = stack.wait("name the attribute", |it| {
        condition(it, "Ready").message.contains("differ in every plan: terraform_data.clock.input")
    });
    assert_eq!(pending(&object), Some(id.as_str()));
    stack.approve(&id);
    stack.wait("apply it", |it| it["status"]["plan"]["lastApplied"] == id);
}
