//! tofu-controller's flags and switches. Those that are accepted run a whole controller in `flux`.

use crate::support::{Run, furrow, scratch};

#[test]
fn what_cannot_be_honoured_is_refused_by_name() {
    let flags = ["--watch-all-namespaces=false"];
    let variables =
        ["DISABLE_TF_K8S_BACKEND", "DISABLE_WEBHOOK_TLS_VERIFY", "INSECURE_LOCAL_RUNNER", "RUNNER_POD_IMAGE"];
    let dir = scratch();
    let mut command = furrow();
    command.current_dir(dir.path()).env("KUBECONFIG", "absent").arg("controller");
    command.args(["runner", "artifact", "metrics", "health", "hook"].map(|name| format!("--{name}-addr=127.0.0.1:0")));
    let error = command.args(flags).envs(variables.map(|name| (name, "1"))).fails();
    for name in flags.iter().chain(&variables) {
        assert!(error.contains(name), "{name}: {error}");
    }
}

#[test]
fn they_are_left_out_of_the_help() {
    let help = furrow().args(["controller", "--help"]).succeeds();
    assert!(help.contains("--hold-first-apply") && !help.contains("grpc") && !help.contains("watch-all"), "{help}");
}
