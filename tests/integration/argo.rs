//! Argo CD Applications, in both modes.

mod companion;
mod lua;
mod standalone;
mod sync_command;

use std::sync::OnceLock;

use serde_json::json;

use crate::support::{Cluster, Namespace, Run, furrow, scratch};

/// Argo CD's namespace.
pub const ARGOCD: &str = "argocd";

/// The cluster that tests of `--argo standalone` share.
pub fn standalone() -> &'static Cluster {
    static SHARED: OnceLock<Cluster> = OnceLock::new();
    SHARED.get_or_init(|| cluster_with(&["--argo", "standalone"]))
}

/// The cluster that tests of `--argo companion` share.
pub fn companion() -> &'static Cluster {
    static SHARED: OnceLock<Cluster> = OnceLock::new();
    SHARED.get_or_init(|| cluster_with(&["--argo", "companion"]))
}

/// A cluster with Argo's CRDs, namespace and `default` project, whose controller has these flags.
pub fn cluster_with(flags: &[&str]) -> Cluster {
    let cluster = Cluster::without_controller();
    install_argo(&cluster);
    let kubeconfig = cluster.kubeconfig();
    cluster.with_controller(kubeconfig, flags)
}

pub fn install_argo(cluster: &Cluster) {
    let dir = scratch();
    let crds = dir.path().join("crds.yaml");
    let all = furrow().args(["crds", "--argo"]).succeeds();
    std::fs::write(&crds, all.strip_prefix(&furrow().arg("crds").succeeds()).unwrap()).unwrap();
    cluster.kubectl().args(["create", "--filename"]).arg(&crds).succeeds();
    cluster.kubectl().args(["create", "namespace", ARGOCD]).succeeds();
    let everything = json!([{"group": "*", "kind": "*"}]);
    let project = json!({
        "apiVersion": "argoproj.io/v1alpha1",
        "kind": "AppProject",
        "metadata": {"name": "default"},
        "spec": {
            "sourceRepos": ["*"],
            "destinations": [{"server": "*", "namespace": "*"}],
            "clusterResourceWhitelist": everything,
        },
    });
    cluster.kubectl().args(["wait", "--for=condition=Established", "--timeout=90s", "-f"]).arg(&crds).succeeds();
    Namespace::open(&cluster.kubeconfig(), ARGOCD).apply(project);
}
