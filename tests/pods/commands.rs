//! The commands that look at the installation, or reach into a runner's pod.

use std::process::Command;

use serde_json::{Value, json};

use crate::installation::{assert_no_right_is_missing, enforce_restricted, namespace, sole_namespace};
use crate::modules::{make, source};
use crate::support::{Namespace, Run, Terminal, furrow, is_ready};

const KIND: &str = "Terraform";
const MODULE: &str = r#"resource "terraform_data" "it" { input = "hello" }"#;

/// The words of `line` come first, so that more arguments can follow a `--`.
fn command(ns: &Namespace, line: &str) -> Command {
    let mut command = furrow();
    command.args(line.split(' ')).args(["--namespace", ns.name()]).env("KUBECONFIG", ns.kubeconfig());
    command
}

#[test]
#[ignore = "needs the one-node cluster: make test-pods"]
fn check_finds_nothing_wrong_with_the_charts_installation() {
    let ns = sole_namespace();
    let _repo = source(&ns, &[("app/main.tf", MODULE)]);
    make(&ns, "app", json!({}));
    ns.wait_ready(KIND, "app");

    let findings: Vec<Value> = serde_json::from_str(&command(&ns, "check -o json").succeeds()).unwrap();
    assert!(findings.iter().all(|it| it["verdict"] == "ok"), "{findings:#?}");
    for words in ["its leader renews", "leads to a ready pod", "a runner last finished a job"] {
        assert!(findings.iter().any(|it| it["message"].as_str().unwrap().contains(words)), "{findings:#?}");
    }
}

#[test]
#[ignore = "needs the one-node cluster: make test-pods"]
fn breaking_the_glass_reaches_the_module_and_its_state_and_leaves_no_edit() {
    let ns = namespace();
    enforce_restricted(ns.name());
    for line in [
        "serviceaccount mender",
        "role mender --verb=get,list,create,update --resource=secrets,leases",
        &format!("rolebinding mender --role=mender --serviceaccount={}:mender", ns.name()),
    ] {
        ns.kubectl().arg("create").args(line.split(' ')).succeeds();
    }
    let _repo = source(&ns, &[("app/main.tf", MODULE)]);
    make(&ns, "app", json!({"serviceAccountName": "mender"}));
    let applied = ns.wait_ready(KIND, "app")["status"]["plan"]["lastApplied"].take();
    let run = |script| command(&ns, "break-glass app").args(["--", "sh", "-ec", script]).succeeds();

    assert_eq!(run("tofu state list; rm main.tf"), "terraform_data.it\n");
    assert_eq!(run("cat main.tf; tofu state list"), format!("{MODULE}terraform_data.it\n"));

    let mut shell = Terminal::start(command(&ns, "break-glass app"));
    shell.wait_for("$ ");
    shell.type_line("echo $((6 * 7)) in $(basename $PWD); exit 3");
    let (code, screen) = shell.finish();
    assert!(code == 3 && screen.contains("42 in app") && screen.contains("app runs again"), "{code}: {screen}");

    command(&ns, "replan app --wait").succeeds();
    assert_eq!(ns.wait_ready(KIND, "app")["status"]["plan"]["lastApplied"], applied);
    assert_no_right_is_missing();
}

#[test]
#[ignore = "needs the one-node cluster: make test-pods"]
fn a_cancelled_apply_keeps_its_state_and_its_log_outlives_the_pod() {
    const SLOW: &str = r#"
        resource "terraform_data" "quick" {}
        resource "terraform_data" "slow" {
          input = terraform_data.quick.id
          provisioner "local-exec" { command = "echo half$(echo way); exec sleep 3600" }
        }"#;
    let ns = namespace();
    let _repo = source(&ns, &[("app/main.tf", SLOW)]);
    make(&ns, "app", json!({}));
    ns.wait_for(KIND, "app", "be halfway through its apply", |_| {
        String::from_utf8_lossy(&command(&ns, "logs app").output().unwrap().stdout).contains("halfway")
    });

    let told = command(&ns, "cancel app").succeeds();
    assert!(told.contains("The apply has stopped, and its state is stored."), "{told}");
    assert!(command(&ns, "state list app").succeeds().contains("terraform_data.quick"));
    command(&ns, "suspend app").succeeds();
    ns.kubectl().args(["delete", "pod", "app-tf-runner", "--ignore-not-found"]).succeeds();
    assert!(command(&ns, "logs app").succeeds().contains("halfway"));
    assert!(!is_ready(&ns.get(KIND, "app")));
    assert_no_right_is_missing();
}
