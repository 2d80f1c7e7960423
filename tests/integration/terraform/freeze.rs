//! Freezes and cancellations that meet an apply as it begins. The others are tested with their commands.

use std::fs;

use serde_json::{Value, json};

use super::stack::{KIND, LEASE, LEDGER, NAME, Stack};
use crate::support::{Aim, Cluster, Fault, Run, condition, scratch, wait_until};

fn freeze(stack: &Stack) {
    stack
        .ns
        .apply(json!({"apiVersion": "furrow.dev/v1alpha1", "kind": "Freeze", "metadata": {"name": "it"}, "spec": {}}));
}

/// Its controller may list freezes, and not watch them.
fn deaf_cluster(folder: &std::path::Path) -> Cluster {
    let cluster = Cluster::without_controller();
    let others = ["", "infra.contrib.fluxcd.io", "source.toolkit.fluxcd.io", "coordination.k8s.io", "events.k8s.io"];
    let role = json!({
        "apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole", "metadata": {"name": "deaf"},
        "rules": [
            {"apiGroups": others, "resources": ["*"], "verbs": ["*"]},
            {"apiGroups": ["furrow.dev"], "resources": ["planpolicies", "notifiers", "clusternotifiers"], "verbs": ["*"]},
            {"apiGroups": ["furrow.dev"], "resources": ["freezes", "clusterfreezes"], "verbs": ["list"]},
        ],
    });
    fs::write(folder.join("role.json"), role.to_string()).unwrap();
    cluster.kubectl().args(["create", "-f"]).arg(folder.join("role.json")).succeeds();
    cluster.kubectl().args("create clusterrolebinding deaf --clusterrole=deaf --user=furrow".split(' ')).succeeds();
    let mut kubeconfig: Value = serde_yaml::from_slice(&fs::read(cluster.kubeconfig()).unwrap()).unwrap();
    kubeconfig["users"][0]["user"]["as"] = json!("furrow");
    fs::write(folder.join("kubeconfig"), kubeconfig.to_string()).unwrap();
    cluster.with_controller(folder.join("kubeconfig"), &["--concurrent=1"])
}

#[test]
fn a_queued_apply_is_stopped_at_the_commit_point() {
    let folder = scratch();
    let cluster = deaf_cluster(folder.path());
    let (queued, ahead) = (Stack::on(&cluster), Stack::on(&cluster));
    queued.create(json!({}));
    let id = queued.wait_plan("");
    ahead.hold_apply(|| ahead.create(json!({"approvePlan": "auto"})));
    queued.approve(&id);
    queued.wait("queue", |it| condition(it, "Ready").message == "Applying");

    freeze(&queued);
    ahead.release_apply();
    let object = queued.wait("leave the queue", |it| condition(it, "Ready").reason != "Progressing");
    assert_eq!((condition(&object, "Ready").reason.as_str(), queued.creations()), ("Frozen", 0));

    queued.ns.delete("Freeze", "it");
    queued.ns.request_reconcile(KIND, NAME);
    queued.wait_applied(&id);
}

#[test]
fn a_freeze_or_a_cancellation_that_overtakes_the_write_to_the_ledger_stops_the_apply() {
    let (cluster, proxy) = Cluster::behind_proxy();
    let stack = Stack::on(&cluster);
    let overtake = |begin: &dyn Fn(), stop: &dyn Fn()| {
        proxy.plant(stack.ns.name(), Fault::Stall, Aim::Path(LEDGER));
        begin();
        wait_until("the write", || !proxy.tally(stack.ns.name()).struck.is_empty());
        assert!(stack.ns.get("Lease", LEASE)["spec"]["holderIdentity"].is_string());
        stop();
        proxy.clear(stack.ns.name());
    };
    let applies = || serde_json::from_str::<Value>(&stack.ns.secret(LEDGER)["ledger"]).unwrap()["applies"].take();
    stack.create(json!({}));
    let id = stack.wait_plan("");

    overtake(&|| stack.approve(&id), &|| freeze(&stack));
    let object = stack.wait("be frozen", |it| condition(it, "Ready").reason == "Frozen");
    assert_eq!((&object["status"]["plan"]["pending"], applies(), stack.creations()), (&json!(id), json!(0), 0));

    overtake(&|| stack.ns.delete("Freeze", "it"), &|| stack.ns.annotate(KIND, NAME, "furrow.dev/cancel", "now"));
    let next = stack.wait_plan(&id);
    assert_eq!((stack.wait_held("Cancelled").0, applies(), stack.creations()), (next.clone(), json!(0), 0));
    stack.approve(&next);
    stack.wait_applied(&next);
}
