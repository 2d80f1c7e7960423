use std::fs;

use serde_json::{Value, json};

use super::{Session, User};
use crate::support::{checkout, condition};
use crate::terraform::stack::{MODULE, Stack};

#[test]
fn runs_are_followed_live_and_can_be_read_after_their_runner_has_gone() {
    let stack = Stack::new();
    let mut session = Session::of(&stack);
    stack.create(json!({"suspend": true}));
    stack.wait("be seen", |it| condition(it, "Suspended").status == "True");
    session.run(&["history app", "logs app"]);
    stack.edit(json!({"suspend": false}));
    let first = stack.wait_plan("");

    stack.hold_apply(|| drop(session.user.run(&format!("approve app --plan {first} --yes --no-wait")).succeeds()));
    let mut follower = session.user.terminal("logs app -f");
    follower.wait_for("Provisioning");
    stack.release_apply();
    let (code, screen) = follower.finish();
    let counts = ["Provisioning with", "Apply complete!", &format!("Applied {first} after")]
        .map(|it| screen.matches(it).count());
    assert_eq!((code, counts), (0, [1; 3]), "{screen}");

    stack.push(&[("infra/main.tf", "output \"broken\" { value = var.missing }")]);
    stack.wait_failed("undeclared");
    session.wait_run("Failed");
    assert!(session.user.run("logs app").succeeds().contains("Reference to undeclared input variable"));
    let noisy = MODULE.replace("sh ./made.sh", r"printf '\\033[2J' && sh ./made.sh");
    stack.push(&[("infra/main.tf", &noisy), ("infra/edition", "2")]);
    stack.wait_plan(&first);
    stack.edit(json!({"approvePlan": "auto", "alwaysCleanupRunnerPod": true}));
    stack.wait_note("hello 2");
    stack.wait("lose its runner", |_| stack.runner_pid().is_none());
    session.wait_run("Applied");
    let data: Value = serde_json::from_str(&session.user.run("logs app -o json").succeeds()).unwrap();
    assert!(data["log"].as_str().unwrap().contains("\x1b[2J") && data["resources"][0]["action"] == "replace", "{data}");
    let log = session.user.run("logs app").succeeds();
    assert!(log.contains(r"\u{1b}[2J") && !log.contains('\x1b'), "{log}");

    session.run(&["history app", &format!("logs app {first}"), "logs app ffff", "logs apl", "history apl"]);
    let rules = json!([{"apiGroups": ["infra.contrib.fluxcd.io"], "resources": ["terraforms"], "verbs": ["get"]}]);
    session.run_as(&User::with_rules(&stack.ns, rules), &["history app", "logs app"]);
    session.assert_snapshot("logs");
}

/// Never edit the sample: a new format gets its own.
#[test]
fn runs_of_format_1_are_read() {
    let stack = Stack::new();
    let secrets: Vec<Value> =
        serde_json::from_slice(&fs::read(checkout().join("tests/samples/runs-1.json")).unwrap()).unwrap();
    secrets.iter().for_each(|secret| stack.ns.apply(secret));
    stack.create(json!({"suspend": true}));
    let session = Session::of(&stack);
    // It was taken in mid-apply.
    let runs = session.wait_run("Interrupted");
    let outcomes: Vec<_> = runs[1..].iter().map(|run| run["outcome"].as_str().unwrap()).collect();
    assert_eq!(outcomes, ["Planned", "Cancelled", "Planned", "Applied", "Planned", "Applied", "Planned"]);
    assert_eq!(json!([runs[0]["approval"]["how"], runs[4]["oneOff"]]), json!(["Annotation", true]));
    for (run, words) in [(0, "Provisioning"), (2, "the run is cancelled"), (5, "will be replaced, as requested")] {
        let log = session.user.run(&format!("logs app {}", runs[run]["id"].as_str().unwrap())).succeeds();
        assert!(log.contains(words), "{log}");
    }
}
