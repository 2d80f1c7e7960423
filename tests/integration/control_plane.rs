//! `furrow dev --control-plane-only`, on which the other tests stand.

use serde_json::json;

use crate::support::{Cluster, Run};

#[test]
fn it_serves_the_crds_enforces_rbac_and_collects_garbage() {
    let cluster = Cluster::without_controller();
    let ns = cluster.namespace();
    assert!(ns.list("Terraform").is_empty());
    assert!(ns.list("GitRepository").is_empty());

    let refusal = ns.kubectl().args(["get", "secrets", "--as=nobody"]).fails();
    assert!(refusal.contains("forbidden"), "{refusal}");

    ns.apply(
        "
apiVersion: source.toolkit.fluxcd.io/v1
kind: GitRepository
metadata: {name: owner}
spec: {url: 'https://git.example.com/a.git', interval: 1m}
",
    );
    let owner = ns.get("GitRepository", "owner");
    ns.apply_secret("owned", &[("key", "value")]);
    assert_eq!(ns.secret("owned")["key"], "value");
    let reference = json!({
        "apiVersion": owner["apiVersion"], "kind": owner["kind"],
        "name": "owner", "uid": owner["metadata"]["uid"],
    });
    ns.patch("Secret", "owned", json!({"metadata": {"ownerReferences": [reference]}}));
    ns.delete("GitRepository", "owner");
    ns.wait_gone("Secret", "owned");
}
