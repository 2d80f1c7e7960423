//! A freeze that the controller hears nothing of. The others are tested with their commands.

use std::fs;

use serde_json::{Value, json};

use super::stack::{KIND, NAME, Stack};
use crate::support::{Cluster, Run, condition, scratch};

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

    let freeze = json!({"apiVersion": "furrow.dev/v1alpha1", "kind": "Freeze", "metadata": {"name": "it"}, "spec": {}});
    queued.ns.apply(freeze);
    ahead.release_apply();
    let object = queued.wait("leave the queue", |it| condition(it, "Ready").reason != "Progressing");
    assert_eq!((condition(&object, "Ready").reason.as_str(), queued.creations()), ("Frozen", 0));

    queued.ns.delete("Freeze", "it");
    queued.ns.request_reconcile(KIND, NAME);
    queued.wait_applied(&id);
}
