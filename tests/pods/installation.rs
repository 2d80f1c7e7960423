//! furrow, installed by its chart in the cluster that this binary runs in.

use std::net::IpAddr;
use std::path::PathBuf;
use std::process::Command;
use std::sync::{LazyLock, OnceLock};
use std::time::Duration;
use std::{env, fs};

use serde_json::json;
use tempfile::TempDir;
use tokio::sync::RwLock;

use crate::support::{Namespace, Run, checkout, kubectl, scratch, tool};

pub const IMAGE: &str = "furrow.test/furrow:test";
pub const NAMESPACE: &str = "furrow-system";
/// Pods and the AWS provider start slowly on a small machine.
pub const PATIENCE: Duration = Duration::from_secs(240);

/// Pods reach a server that is bound here.
pub fn node_ip() -> IpAddr {
    let ip = env::var("FURROW_TEST_NODE_IP").expect("this test needs the one-node cluster: run `make test-pods`");
    ip.parse().unwrap()
}

fn kubeconfig() -> PathBuf {
    // Outside the test cluster, KUBECONFIG would be somebody's real one.
    node_ip();
    env::var_os("KUBECONFIG").unwrap().into()
}

static CONTROLLER: RwLock<()> = RwLock::const_new(());

/// A fresh namespace, with no `tf-runner` account, that furrow is watching. A test may have only one.
pub fn namespace() -> Namespace {
    namespace_holding(CONTROLLER.blocking_read())
}

/// The same for a test that disturbs the controller: no other runs while it exists.
pub fn sole_namespace() -> Namespace {
    namespace_holding(CONTROLLER.blocking_write())
}

fn namespace_holding(turn: impl Send + Sync + 'static) -> Namespace {
    static INSTALLED: OnceLock<Result<(), String>> = OnceLock::new();
    if let Err(error) = INSTALLED.get_or_init(install) {
        panic!("{error}\n{}", controller_log());
    }
    Namespace::create(&kubeconfig()).with_timeout(PATIENCE).with_logs(move |ns| {
        let _held = &turn;
        let runners = logs(ns.name(), "app.kubernetes.io/name=tf-runner");
        format!("--- controller\n{}--- runners\n{runners}", controller_log())
    })
}

fn install() -> Result<(), String> {
    kubectl(&kubeconfig()).args(["create", "namespace", NAMESPACE]).succeeds();
    enforce_restricted(NAMESPACE);
    let (repository, tag) = IMAGE.split_once(':').unwrap();
    let values = json!({
        "image": {"repository": repository, "tag": tag},
        "controller": {"allowBreakTheGlass": true},
        "runner": {"defaults": {
            // The test image's base holds a provider mirror.
            "env": {"TF_CLI_CONFIG_FILE": "/opt/tofurc", "AWS_EC2_METADATA_DISABLED": "true"},
            "labels": {"team": "platform"},
            "imagePullSecrets": [{"name": "pull"}],
            "tolerations": [{"key": "runners", "operator": "Exists"}],
        }},
    });
    let dir = scratch();
    fs::write(dir.path().join("values.json"), values.to_string()).unwrap();
    let output = helm("install").current_dir(dir.path()).args(["--values", "values.json"]).output().unwrap();
    output.status.success().then_some(()).ok_or_else(|| String::from_utf8_lossy(&output.stderr).into_owned())
}

/// Installs or upgrades the release, and waits until it is ready.
pub fn helm(verb: &str) -> Command {
    static CACHE: LazyLock<TempDir> = LazyLock::new(scratch);
    let mut helm = tool("helm");
    helm.env("KUBECONFIG", kubeconfig()).env("HELM_CACHE_HOME", CACHE.path());
    helm.args([verb, "furrow", "--namespace", NAMESPACE, "--wait", "--timeout", "3m"]);
    helm.arg(checkout().join("deploy/chart"));
    helm
}

/// `kubectl`, once the pod's status says that it runs. That can be after its first job has ended.
#[track_caller]
pub fn kubectl_on_running(ns: &Namespace, pod: &str) -> Command {
    ns.wait_for("Pod", pod, "run", |pod| pod["status"]["containerStatuses"][0]["state"]["running"].is_object());
    ns.kubectl()
}

pub fn enforce_restricted(namespace: &str) {
    let label = "pod-security.kubernetes.io/enforce=restricted";
    kubectl(&kubeconfig()).args(["label", "namespace", namespace, label]).succeeds();
}

#[track_caller]
pub fn assert_no_right_is_missing() {
    // The API server names the account when it refuses it something.
    let log = controller_log();
    assert!(!log.contains("system:serviceaccount:furrow-system:furrow"), "the chart lacks a right:\n{log}");
}

fn controller_log() -> String {
    logs(NAMESPACE, "app.kubernetes.io/name=furrow")
}

/// Gives kubectl's complaint in place of a log, since a failing test prints this.
fn logs(namespace: &str, selector: &str) -> String {
    let mut command = kubectl(&kubeconfig());
    command.args(["logs", "--namespace", namespace, "--selector", selector, "--all-containers", "--tail=-1"]);
    let output = command.output().unwrap();
    String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned()
}
