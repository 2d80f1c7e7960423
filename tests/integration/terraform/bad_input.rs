//! Each fault is named, leaves the state alone, and heals once it is mended.

use std::fs;

use serde_json::json;

use super::stack::{KIND, MODULE, NAME, SCRIPT, STATE, Stack, env_from};
use crate::support::{Cluster, Run, condition, is_ready};

#[test]
fn a_broken_commit_is_reported_in_the_clis_words() {
    let stack = Stack::applied(json!({}));
    let state = stack.ns.get("Secret", STATE);
    let faults = [
        ("resource \"a\" {", "TFExecInitFailed", "Unclosed configuration block"),
        (r#"output "x" { value = var.undeclared }"#, "TFExecPlanFailed", "Reference to undeclared input variable"),
        (r#"variable "needed" {}"#, "TFExecPlanFailed", "No value for required variable"),
        (r#"resource "nosuch_thing" "x" {}"#, "TFExecInitFailed", "hashicorp/nosuch"),
    ];
    for (text, reason, words) in faults {
        stack.push(&[("infra/broken.tf", text)]);
        assert_eq!(stack.wait_failed(words).reason, reason, "{text}");
        stack.ns.wait_event(KIND, NAME, reason);
    }
    assert_eq!(stack.ns.get("Secret", STATE), state);

    stack.fetch(&stack.repo.remove(&["infra/broken.tf"]));
    assert!(stack.wait("heal", is_ready)["status"]["reconciliationFailures"].is_null());
    assert_eq!(stack.creations(), 1);
}

#[test]
fn a_bad_path_destroys_nothing() {
    let stack = Stack::new();
    stack.push(&[("docs/README.md", "no configuration"), ("nested/deeper/main.tf", "")]);
    let stack = stack.apply_first(json!({}));
    let faults = [
        ("./missing", "does not exist"),
        ("docs", "has no configuration files"),
        ("nested", "has no configuration files"),
        ("../infra", "leaves the repository"),
        ("infra/../../..", "leaves the repository"),
        ("infra/main.tf", "is not a folder"),
    ];
    for (path, words) in faults {
        stack.edit(json!({"path": path}));
        assert_eq!(stack.wait_failed(&format!("{path:?} {words}")).reason, "ArtifactFailed");
    }
    stack.edit(json!({"path": "infra"}));
    stack.wait("heal", is_ready);

    stack.fetch(&stack.repo.remove(&["infra/main.tf"]));
    stack.wait_failed("has no configuration files");
    stack.push(&[("infra/main.tf", MODULE)]);
    stack.wait("heal", is_ready);
    assert_eq!((stack.note().unwrap().as_str(), stack.creations()), ("hello 1", 1));
}

#[test]
fn a_source_that_is_missing_or_failing_is_named() {
    let stack = Stack::new();
    stack.create(json!({"approvePlan": "auto", "sourceRef": {"kind": "GitRepository", "name": "late"}}));
    stack.wait_failed("late is not found");
    stack.ns.apply(json!({
        "apiVersion": "source.toolkit.fluxcd.io/v1", "kind": "GitRepository", "metadata": {"name": "late"},
        "spec": {"url": stack.repo.url(), "ref": {"branch": "unborn"}, "interval": "1h"},
    }));
    stack.wait_failed("unborn");
    stack.ns.patch("GitRepository", "late", json!({"spec": {"ref": {"branch": "main"}}}));
    stack.wait_note("hello 1");
}

#[test]
fn a_source_in_another_namespace_is_refused() {
    let (stack, other) = (Stack::new(), Stack::new());
    stack.create(json!({"sourceRef": {"kind": "GitRepository", "name": NAME, "namespace": other.ns.name()}}));
    assert_eq!(stack.wait_failed("cross-namespace references have been disabled").reason, "AccessDenied");
}

#[test]
fn a_missing_secret_heals_by_itself() {
    let stack = Stack::new();
    stack.create(json!({"approvePlan": "auto", "retryInterval": "1s", "runnerPodTemplate": env_from("late")}));
    stack.wait_failed(r#"Secret "late""#);
    stack.ns.apply_secret("late", &[]);
    stack.wait_note("hello 1");
}

#[test]
fn a_failed_apply_keeps_what_it_made_and_is_retried() {
    let stack = Stack::new();
    let script = format!("{SCRIPT}[ -e \"$1/mended\" ] || {{ echo 'the cloud says no' >&2; exit 1; }}\n");
    stack.push(&[("infra/made.sh", &script), ("infra/more.tf", r#"resource "random_pet" "kept" {}"#)]);
    stack.create(json!({"approvePlan": "auto"}));
    assert_eq!(stack.wait_failed("the cloud says no").reason, "TFExecApplyFailed");
    assert_eq!(condition(&stack.object(), "Apply").reason, "TerraformAppliedFail");
    let pet = stack.state()["resources"][1]["instances"][0]["attributes"]["id"].take();
    assert!(pet.is_string());
    assert_eq!(stack.creations(), 1, "it did not wait for retryInterval");

    stack.edit(json!({"retryInterval": "1s"}));
    stack.wait("fail again", |it| it["status"]["reconciliationFailures"].as_i64() >= Some(2));
    fs::write(stack.file("mended"), "").unwrap();
    stack.wait("heal", is_ready);
    assert_eq!(stack.state()["resources"][1]["instances"][0]["attributes"]["id"], pet);
    assert!(!stack.event_reasons().contains(&"DriftDetected".into()), "a failed apply's remainder is no drift");
}

#[test]
fn a_field_that_is_not_honoured_stalls_its_object() {
    let stack = Stack::new();
    let foreign = json!({"apiVersion": "example.com/v1", "kind": "GitRepository", "name": NAME});
    stack.create(json!({"approvePlan": "auto", "sourceRef": foreign, "branchPlanner": {"enablePathScope": true}}));
    assert_eq!(stack.wait_failed("spec.sourceRef.apiVersion").reason, "UnsupportedField");
    assert_eq!(condition(&stack.object(), "Stalled").status, "True");
    stack.edit(json!({"sourceRef": {"apiVersion": null}, "interval": "soon"}));
    assert_eq!(stack.wait_failed("spec.interval").reason, "InvalidSpec");
    assert_eq!(stack.runner_pid(), None);

    stack.edit(json!({"interval": "1h"}));
    assert_eq!(condition(&stack.wait_note("hello 1"), "Stalled").status, "");
}

#[test]
fn a_variable_that_would_send_state_elsewhere_is_refused() {
    let stack = Stack::new();
    let template = json!({"spec": {"env": [{"name": "TF_CLI_ARGS_apply", "value": "-state=elsewhere"}]}});
    stack.create(json!({"approvePlan": "auto", "runnerPodTemplate": template}));
    stack.wait_failed("TF_CLI_ARGS_apply");
}

#[test]
fn a_spec_that_would_exhaust_the_controller_is_refused() {
    let stack = Stack::new();
    let env: Vec<_> =
        (0..60).map(|n| json!({"name": format!("V{}", n + 1), "value": format!("$(V{n})$(V{n})")})).collect();
    stack.create(json!({"runnerPodTemplate": {"spec": {"env": env}}}));
    stack.wait_failed("is over 2 MiB");

    stack.create(json!({"varsFrom": vec![json!({"kind": "Secret", "name": "absent", "optional": true}); 201]}));
    stack.wait_failed("over 200 references");
}

#[test]
fn an_object_that_cannot_be_decoded_stops_no_other() {
    // Its own cluster, since such an object needs a looser CRD, as an older controller may have left.
    let cluster = Cluster::start();
    let loosen = json!([{
        "op": "test", "path": "/spec/versions/1/name", "value": "v1alpha2",
    }, {
        "op": "replace", "path": "/spec/versions/1/schema/openAPIV3Schema/properties/spec/properties/vars",
        "value": {"x-kubernetes-preserve-unknown-fields": true},
    }]);
    let crd = "crd/terraforms.infra.contrib.fluxcd.io";
    cluster.kubectl().args(["patch", crd, "--type=json", "--patch", &loosen.to_string()]).succeeds();
    let (broken, sound) = (Stack::on(&cluster), Stack::on(&cluster));
    crate::support::wait_until("the CRD to change", || {
        broken.ns.try_apply(broken.manifest(json!({"vars": 7}))).is_ok()
    });
    assert_eq!(broken.wait_failed("vars").reason, "InvalidSpec");

    cluster.controller().kill();
    cluster.controller().start();
    sound.apply_first(json!({}));
    broken.ns.delete(KIND, NAME);
    broken.wait_gone();
}

#[test]
fn a_secret_that_the_cli_wraps_over_lines_is_masked() {
    let stack = Stack::new();
    let refusal = r#"output "x" {
      value = 1
      precondition {
        condition     = var.word == ""
        error_message = "The cloud has refused the password, which was given as ${var.word}."
      }
    }"#;
    stack.push(&[("infra/more.tf", refusal)]);
    stack.ns.apply_secret("env", &[("TF_VAR_word", "correct horse battery staple and other words")]);
    stack.create(json!({"runnerPodTemplate": env_from("env")}));
    let message = stack.wait_failed("which was given as").message;
    assert!(message.contains("given as ***.") && !stack.runner_log().contains("staple"), "{message}");
}

#[test]
fn the_value_of_a_secret_is_shown_nowhere() {
    const TOKEN: &str = "correct-horse-battery";
    let stack = Stack::new();
    let script = "echo \"token: $TOKEN\"; echo \"refused: $TOKEN\" >&2; exit 1";
    stack.push(&[("infra/made.sh", script)]);
    stack.ns.apply_secret("env", &[("TOKEN", TOKEN), ("TF_VAR_word", TOKEN)]);
    stack.create(json!({"approvePlan": "auto", "runnerPodTemplate": env_from("env")}));
    stack.wait_failed("refused: ***");
    stack.ns.wait_event(KIND, NAME, "TFExecApplyFailed");

    let controller = stack.cluster.controller();
    let events = json!(stack.ns.list("Event")).to_string();
    assert!(stack.runner_log().contains("token: ***"));
    for text in [stack.object().to_string(), events, stack.runner_log(), controller.log(), controller.metrics()] {
        assert!(!text.contains(TOKEN), "{text}");
    }
}
