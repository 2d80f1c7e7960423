//! Objects that tofu-controller has served.

use jiff::Timestamp;
use serde_json::{Value, json};

use super::stack::{KIND, NAME, PLAN, STATE, Stack, pending};
use crate::support::{Cluster, Controller, Namespace, Run, condition, is_ready, wait_until};

const RIVAL_LEASE: &str = "1953de50.contrib.fluxcd.io";

/// Leaves what tofu-controller does after an apply, with the object suspended.
fn inherit(stack: &Stack, spec: Value) {
    stack.laptop().tofu(&["apply", "-auto-approve"]).succeeds();
    stack.ns.patch("Secret", STATE, json!({"metadata": {"labels": {"kustomize.toolkit.fluxcd.io/name": "infra"}}}));
    let mut manifest = stack.manifest(spec);
    manifest["spec"]["suspend"] = json!(true);
    manifest["metadata"]["finalizers"] = json!(["finalizers.tf.contrib.fluxcd.io", "tf.dependency.of.long-gone"]);
    stack.ns.apply(manifest);

    let condition = |kind, reason| json!({"type": kind, "status": "True", "reason": reason, "message": "", "lastTransitionTime": "2026-01-01T00:00:00Z"});
    let status = json!({"status": {
        "observedGeneration": 1, "lastAppliedRevision": "main@sha1:0123456789", "availableOutputs": ["note", "old"],
        "plan": {"lastApplied": "plan-main-0123456789"},
        "conditions": [condition("Ready", "NoDrift"), condition("Apply", "TerraformAppliedSucceed")],
    }});
    let patch = ["patch", "tf", NAME, "--subresource=status", "--type=merge", "-p", &status.to_string()];
    stack.ns.kubectl().args(patch).succeeds();
    let uid = stack.object()["metadata"]["uid"].take();
    let owner = json!({"apiVersion": "infra.contrib.fluxcd.io/v1alpha2", "kind": KIND, "name": NAME, "uid": uid, "controller": true});
    stack.ns.apply(json!({
        "apiVersion": "v1", "kind": "Secret", "metadata": {"name": "out", "labels": {"team": "a"}, "ownerReferences": [owner]},
        "stringData": {"note": "hello 1", "old": "of an output that is gone"},
    }));
}

#[test]
fn its_state_is_taken_over_with_no_change_and_it_deletes_cleanly() {
    let stack = Stack::new();
    let spec =
        json!({"approvePlan": "auto", "destroyResourcesOnDeletion": true, "writeOutputsToSecret": {"name": "out"}});
    inherit(&stack, spec);
    let state = stack.ns.get("Secret", STATE);
    stack.edit(json!({"suspend": false}));
    let object = stack.wait("be served", is_ready);
    assert_eq!(condition(&object, "Plan").reason, "TerraformPlannedNoChanges");
    assert_eq!((stack.ns.get("Secret", STATE), stack.commands()), (state, vec!["init".into(), "plan".into()]));
    assert!(stack.ns.secret("out").keys().eq(["note"]));
    assert_eq!(stack.ns.get("Secret", "out")["metadata"]["labels"]["team"], "a");

    stack.edit(json!({"workspace": "typo"}));
    stack.wait("be held", |it| pending(it).is_some());
    stack.edit(json!({"workspace": "default"}));
    stack.wait("find its state again", is_ready);

    // The destroy is its first plan with changes.
    stack.ns.delete(KIND, NAME);
    stack.approve(&stack.wait_held("Takeover").0);
    stack.wait_gone();
    assert_eq!((stack.note(), stack.ns.try_get("Secret", "out")), (None, None));
    assert_eq!(stack.ns.get("Secret", STATE)["metadata"]["labels"]["kustomize.toolkit.fluxcd.io/name"], "infra");
}

#[test]
fn beside_a_running_tofu_controller_only_adopted_objects_are_served() {
    let cluster = Cluster::start();
    let (stack, witness) = (Stack::on(&cluster), Stack::on(&cluster));
    // As it is while tofu-controller restarts.
    let lease = json!({
        "apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": {"name": RIVAL_LEASE},
        "spec": {"holderIdentity": "", "leaseDurationSeconds": 1, "renewTime": format!("{:.6}", Timestamp::now())},
    });
    // A tenant's own Lease stops nothing.
    witness.ns.apply(&lease);
    cluster.controller().kill();
    cluster.controller().start();
    let witness = witness.apply_first(json!({}));

    let own = Namespace::open(&cluster.kubeconfig(), Controller::NAMESPACE);
    own.apply(&lease);
    assert!(witness.ns.wait_event(KIND, NAME, "AnotherControllerIsRunning").message.contains("furrow.dev/adopt"));
    witness.ns.wait_gone("Secret", PLAN);
    let untouched = witness.object()["status"].take();
    witness.push(&[("infra/edition", "2")]);
    let label = |value: Value| stack.ns.patch(KIND, NAME, json!({"metadata": {"labels": {"furrow.dev/adopt": value}}}));
    witness.ns.patch(KIND, NAME, json!({"metadata": {"labels": {"furrow.dev/adopt": "true"}}}));

    inherit(&stack, json!({"approvePlan": "auto"}));
    stack.ns.wait_event(KIND, NAME, "AnotherControllerIsRunning");
    stack.push(&[("infra/edition", "2")]);
    label(json!("true"));
    stack.wait_held("Takeover");
    label(Value::Null);
    stack.wait("offer no plan of furrow's", |it| pending(it).is_none());

    label(json!("true"));
    let (id, _) = stack.wait_held("Takeover");
    stack.hold_apply(|| stack.approve(&id));
    label(Value::Null);
    stack.release_apply();
    stack.ns.wait_gone("Secret", PLAN);
    wait_until("the runner to leave", || stack.runner_pid().is_none());
    stack.laptop().tofu(&["plan", "-detailed-exitcode"]).succeeds();

    // Labelled, but not suspended, it was still the other controller's.
    assert_eq!((witness.object()["status"].take(), witness.note().unwrap().as_str()), (untouched, "hello 1"));
    own.delete("Lease", RIVAL_LEASE);
    witness.wait_note("hello 2");
    stack.wait("be paused", |it| condition(it, "Suspended").status == "True");
}
