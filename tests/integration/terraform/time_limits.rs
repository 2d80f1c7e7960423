//! Plans and applies that take too long.

use std::fs;

use serde_json::json;

use super::stack::{LEASE, MODULE, Stack};
use crate::support::{Signal, send_signal};

#[test]
fn an_apply_is_stopped_in_good_order() {
    let stack = Stack::new();
    stack.create(json!({}));
    let id = stack.wait_plan("");
    stack.edit(json!({"applyTimeout": "30s"}));
    stack.hold_apply(|| stack.approve(&id));
    assert_eq!(
        stack.wait_failed("timed out after 30s, and was stopped: spec.applyTimeout").reason,
        "TFExecApplyFailed"
    );
    assert_eq!(stack.state()["resources"][0]["instances"][0]["status"], "tainted");
    assert!(stack.ns.get("Lease", LEASE)["spec"]["holderIdentity"].is_null());
    assert!(stack.object()["status"]["plan"]["hold"].is_null());
}

#[test]
fn a_cli_that_does_not_stop_is_killed_and_the_runner_carries_on() {
    let stack = Stack::new();
    // Reading a pipe that has no writer never ends, whatever signal comes.
    let pipe = stack.file("pipe");
    rustix::fs::mknodat(rustix::fs::CWD, &pipe, rustix::fs::FileType::Fifo, 0o600.into(), 0).unwrap();
    stack
        .push(&[("infra/main.tf", &format!("{MODULE}\noutput \"stuck\" {{ value = file(\"${{var.cloud}}/pipe\") }}"))]);
    stack.create(json!({"approvePlan": "auto", "planTimeout": "5s", "runnerTerminationGracePeriodSeconds": 1}));
    stack.wait_failed("timed out after 5s, and was stopped: spec.planTimeout");
    let runner = stack.runner_pid();

    fs::remove_file(&pipe).unwrap();
    fs::write(&pipe, "").unwrap();
    stack.edit(json!({"planTimeout": "0s"}));
    stack.check();
    stack.wait_note("hello 1");
    assert_eq!(stack.runner_pid(), runner);
}

#[test]
fn a_cli_that_is_killed_alone_gives_a_hold_with_the_cause() {
    let stack = Stack::new();
    stack.hold_apply(|| stack.create(json!({"approvePlan": "auto", "retryInterval": "1s"})));
    send_signal(stack.cli_pid(), Signal::KILL);
    let (_, message) = stack.wait_held("ApplyInterrupted");
    assert!(
        message.contains("killed by SIGKILL") && message.contains("before you approve: local_file.note"),
        "{message}"
    );
}
