//! Deleting an object, with and without its resources.

use serde_json::{Value, json};

use super::stack::{KIND, LEASE, LEDGER, MODULE, NAME, PLAN, STATE, Stack, env_from};
use crate::support::{Cluster, Run, condition, wait_until};

const IN_USE: &str = "furrow.dev/in-use";

fn destroying() -> Value {
    json!({"destroyResourcesOnDeletion": true})
}

fn is_in_use(object: &Value) -> bool {
    object["metadata"]["finalizers"].as_array().is_some_and(|all| all.contains(&json!(IN_USE)))
}

#[test]
fn by_default_the_resources_and_the_state_stay_for_the_next_object() {
    let stack = Stack::applied(json!({"writeOutputsToSecret": {"name": "outputs"}}));
    let state = stack.ns.secret_bytes(STATE);
    stack.ns.delete(KIND, NAME);
    stack.wait_gone();
    assert_eq!((stack.note().unwrap().as_str(), stack.ns.secret_bytes(STATE)), ("hello 1", state));
    assert!(!stack.ns.list("Secret").iter().any(is_in_use));
    assert_eq!((stack.ns.try_get("Secret", PLAN), stack.ns.try_get("Secret", "outputs")), (None, None));
    wait_until("the runner to end", || stack.runner_pid().is_none());

    let stack = stack.apply_first(json!({}));
    assert_eq!(stack.creations(), 1);
}

#[test]
fn the_resources_are_destroyed_when_asked_even_in_manual_mode() {
    let stack = Stack::applied(destroying());
    stack.edit(json!({"approvePlan": "manual"}));
    stack.ns.kubectl().args(["delete", "terraform", NAME, "--cascade=foreground", "--timeout=90s"]).succeeds();
    assert_eq!((stack.note(), stack.state()["resources"].take()), (None, json!([])));
    stack.ns.wait_event(KIND, NAME, "TerraformDestroySucceed");
}

#[test]
fn an_object_that_never_applied_goes_at_once_and_leaves_nothing() {
    let missing_source = json!({"kind": "GitRepository", "name": "missing"});
    let foreign_source = json!({"apiVersion": "example.com/v1", "kind": "GitRepository", "name": NAME});
    let specs = [
        (json!({"sourceRef": missing_source}), "ArtifactFailed"),
        (json!({"vars": []}), "TFExecPlanFailed"),
        (json!({"planOnly": true, "sourceRef": foreign_source}), "UnsupportedField"),
        (json!({"suspend": true}), "Suspended"),
        (json!({}), "TerraformPlannedWithChanges"),
    ];
    let stack = Stack::new();
    for (mut spec, reason) in specs {
        spec["destroyResourcesOnDeletion"] = json!(true);
        stack.create(spec);
        stack.wait(&format!("show {reason}"), |it| condition(it, "Ready").reason == reason);
        stack.ns.delete(KIND, NAME);
        stack.wait_gone();
        assert_eq!(stack.ns.list("Secret"), Vec::<Value>::new(), "{reason}");
    }
}

#[test]
fn an_apply_in_progress_ends_first() {
    let stack = Stack::new();
    stack.hold_apply(|| stack.create(json!({"approvePlan": "auto"})));
    stack.ns.delete(KIND, NAME);
    stack.wait("see its deletion", |it| it["status"]["observedGeneration"] == it["metadata"]["generation"]);
    stack.release_apply();
    stack.wait_gone();
    assert_eq!(stack.state()["outputs"]["note"]["value"], "hello 1");
}

#[test]
fn a_destroy_that_cannot_run_says_why_and_can_be_abandoned() {
    let stack = Stack::new();
    let protected = MODULE.replace("  provisioner", "  lifecycle { prevent_destroy = true }\n  provisioner");
    stack.push(&[("infra/main.tf", &protected)]);
    let stack = stack.apply_first(destroying());
    stack.ns.delete(KIND, NAME);
    assert!(stack.wait_failed("prevent_destroy").message.contains("furrow.dev/abandon=true"));
    stack.edit(json!({"suspend": true}));
    stack.wait_failed("spec.suspend is set");

    stack.ns.annotate(KIND, NAME, "furrow.dev/abandon", "true");
    stack.wait_gone();
    assert_eq!(stack.note().unwrap(), "hello 1");
    stack.ns.get("Secret", LEDGER);
}

#[test]
fn a_lock_that_was_left_is_named_and_broken_only_on_request() {
    let stack = Stack::applied(destroying());
    stack.ns.patch("Lease", LEASE, json!({"spec": {"holderIdentity": "dead-run"}}));
    stack.ns.delete(KIND, NAME);
    assert!(stack.wait_failed("tofu force-unlock dead-run").message.contains("furrow.dev/abandon=true"));
    assert_eq!(stack.note().unwrap(), "hello 1");

    stack.edit(json!({"tfstate": {"forceUnlock": "yes", "lockIdentifier": "dead-run"}}));
    stack.wait_gone();
    assert_eq!(stack.note(), None);
}

#[test]
fn a_suspended_object_goes_at_once_unless_it_must_destroy() {
    let stack = Stack::applied(json!({}));
    stack.edit(json!({"suspend": true}));
    stack.ns.delete(KIND, NAME);
    stack.wait_gone();

    let stack = stack.apply_first(destroying());
    stack.edit(json!({"suspend": true}));
    stack.ns.delete(KIND, NAME);
    stack.wait_failed("spec.suspend is set");
    assert_eq!(stack.note().unwrap(), "hello 1");
    stack.edit(json!({"suspend": false}));
    stack.wait_gone();
    assert_eq!(stack.note(), None);
}

#[test]
fn what_the_destroy_needs_waits_for_it() {
    let stack = Stack::new();
    stack.ns.apply_secret("env", &[]);
    let stack = stack.apply_first(json!({"destroyResourcesOnDeletion": true, "runnerPodTemplate": env_from("env")}));
    // As `kubectl delete -f` does.
    stack.ns.delete("Secret", "env");
    stack.ns.delete("GitRepository", NAME);
    stack.ns.delete(KIND, NAME);
    stack.wait_gone();
    assert_eq!(stack.note(), None);
    stack.ns.wait_gone("GitRepository", NAME);
    stack.ns.wait_gone("Secret", "env");
}

#[test]
fn a_deleted_source_is_fetched_again_for_a_destroy_after_a_restart() {
    let cluster = Cluster::start();
    let stack = Stack::on(&cluster).apply_first(destroying());
    cluster.controller().kill();
    std::fs::remove_dir_all(cluster.controller().data_dir().join("artifacts")).unwrap();
    stack.ns.delete("GitRepository", NAME);
    stack.ns.delete(KIND, NAME);
    cluster.controller().start();
    stack.wait_gone();
    assert_eq!(stack.note(), None);
    stack.ns.wait_gone("GitRepository", NAME);
}

#[test]
fn what_no_destroy_needs_is_let_go() {
    let stack = Stack::new();
    stack.ns.apply_secret("env", &[]);
    let stack = stack.apply_first(json!({"runnerPodTemplate": env_from("env")}));
    assert!(!is_in_use(&stack.ns.get("Secret", "env")));
    stack.edit(destroying());
    stack.ns.wait_for("Secret", "env", "be kept", is_in_use);

    stack.ns.delete("Secret", "env");
    stack.ns.wait_gone("Secret", "env");
    assert!(is_in_use(&stack.ns.get("GitRepository", NAME)));

    stack.edit(json!({"destroyResourcesOnDeletion": false}));
    stack.ns.wait_for("GitRepository", NAME, "be let go", |source| !is_in_use(source));
}

#[test]
fn deleting_the_crd_destroys_nothing() {
    let cluster = Cluster::start();
    let stack = Stack::on(&cluster).apply_first(destroying());
    cluster.kubectl().args(["delete", "crd", "terraforms.infra.contrib.fluxcd.io", "--timeout=90s"]).succeeds();
    assert_eq!(stack.note().unwrap(), "hello 1");
    assert_eq!(stack.state()["resources"].as_array().unwrap().len(), 1);
    stack.ns.wait_for("GitRepository", NAME, "be let go", |source| !is_in_use(source));
}
