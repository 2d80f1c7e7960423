//! What is stored of runs, and what that costs.

use std::fs;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::stack::{KIND, LIVE_RUN, MODULE, NAME, RUNS, Stack, gunzip};
use crate::support::{Aim, Cluster, Fault, eventually, wait_until};

fn stored(stack: &Stack, secret: &str, key: &str) -> Option<Value> {
    let gzipped = BASE64_STANDARD.decode(stack.ns.try_get("Secret", secret)?["data"][key].as_str()?).unwrap();
    serde_json::from_slice(&gunzip(&gzipped)).ok()
}

fn log_of(stack: &Stack, run: &Value) -> Value {
    stored(stack, RUNS, &format!("v1.log.{}", run["id"].as_str().unwrap())).unwrap()
}

fn wait_live(stack: &Stack, words: &str) -> Value {
    eventually("the live log", || stored(stack, LIVE_RUN, "v1.live").filter(|it| it.to_string().contains(words)))
}

#[test]
fn a_run_is_seen_live_and_outlives_its_runner_and_controller_but_not_its_object() {
    let cluster = Cluster::start_with(&[]);
    let stack = Stack::on(&cluster);
    stack.create(json!({}));
    let id = stack.wait_plan("");
    let text = stored(&stack, "furrow-plan-app-0", "companion").unwrap()["text"].take();
    assert!(text.as_str().unwrap().starts_with("OpenTofu used the selected providers"), "{text}");
    assert!(text.as_str().unwrap().ends_with("+ note = \"hello 1\"\n"), "{text}");

    stack.hold_apply(|| stack.approve(&id));
    let resource = wait_live(&stack, "Provisioning")["run"]["log"]["resources"][0].take();
    assert_eq!((&resource["address"], &resource["phase"]), (&json!("local_file.note"), &json!("Running")));
    cluster.controller().kill();
    stack.release_apply();
    cluster.controller().start();
    let runs = stack.wait_run("Applied");
    assert_eq!(json!([runs[0]["plan"], runs[0]["approval"]["how"], runs[1]["plan"]]), json!([id, "Annotation", id]));
    let log = log_of(&stack, &runs[0]);
    assert!(log["head"].as_str().unwrap().contains("Apply complete!") && log["resources"][0]["phase"] == "Done");

    stack.push(&[("infra/edition", "2")]);
    let id = stack.wait_plan(&id);
    stack.hold_apply(|| stack.approve(&id));
    cluster.controller().kill();
    stack.ns.annotate(KIND, NAME, "furrow.dev/cancel", "now");
    cluster.controller().start();
    assert_eq!(stack.wait_run("Cancelled")[0]["plan"], id);

    stack.check();
    stack.hold_apply(|| stack.approve(&stack.wait_plan(&id)));
    wait_live(&stack, "Destruction complete");
    stack.kill_runner();
    let log = log_of(&stack, &stack.wait_run("Interrupted")[0]);
    assert!(log["head"].as_str().unwrap().contains("Destruction complete"), "{log}");
    assert_eq!(log["resources"][0]["action"], "replace");

    stack.ns.delete(KIND, NAME);
    stack.wait_gone();
    assert_eq!([RUNS, LIVE_RUN].map(|name| stack.ns.try_get("Secret", name)), [None, None]);
}

#[test]
fn a_plan_from_before_a_restart_can_be_cancelled() {
    let cluster = Cluster::start_with(&[]);
    let stack = Stack::on(&cluster);
    let pipe = stack.file("pipe");
    rustix::fs::mknodat(rustix::fs::CWD, &pipe, rustix::fs::FileType::Fifo, 0o600.into(), 0).unwrap();
    stack.push(&[("infra/main.tf", &format!("{MODULE}\noutput \"slow\" {{ value = file(\"${{var.cloud}}/pipe\") }}"))]);
    stack.create(json!({"approvePlan": "auto"}));
    // It opens once the CLI is reading, which then waits for it to close.
    let writer = fs::File::options().write(true).open(&pipe).unwrap();
    cluster.controller().kill();
    stack.ns.annotate(KIND, NAME, "furrow.dev/cancel", "now");
    cluster.controller().start();

    wait_until("the runner to hear", || stack.runner_log().contains("the run is cancelled"));
    fs::remove_file(&pipe).unwrap();
    fs::write(&pipe, "").unwrap();
    drop(writer);
    stack.wait_held("Cancelled");
    assert_eq!(stack.note(), None);
}

#[test]
fn a_slow_clean_check_writes_only_the_status_and_a_history_that_hangs_stops_no_run() {
    let (cluster, proxy) = Cluster::behind_proxy();
    let stack = Stack::on(&cluster);
    // A named pipe keeps a plan waiting until something is written into it.
    fs::write(stack.file("slow"), "").unwrap();
    stack.push(&[(
        "infra/main.tf",
        &format!("{MODULE}\ndata \"local_file\" \"slow\" {{ filename = \"${{var.cloud}}/slow\" }}"),
    )]);
    let stack = stack.apply_first(json!({}));
    stack.wait_run("Applied");
    stack.check();
    fs::remove_file(stack.file("slow")).unwrap();
    assert!(std::process::Command::new("mkfifo").arg(stack.file("slow")).status().unwrap().success());

    let (commands, _) = (stack.commands(), proxy.clear(stack.ns.name()));
    let token = stack.ns.request_reconcile(KIND, NAME);
    let pipe = fs::File::options().write(true).open(stack.file("slow")).unwrap();
    // Longer than a watched run goes without sending its log.
    std::thread::sleep(Duration::from_secs(4));
    fs::remove_file(stack.file("slow")).unwrap();
    fs::write(stack.file("slow"), "").unwrap();
    drop(pipe);
    stack.wait("check", |it| it["status"]["lastHandledReconcileAt"] == token);
    let writes = proxy.clear(stack.ns.name()).writes;
    assert!(writes.len() == 1 && format!("{writes:?}").contains("status"), "{writes:?}");
    assert_eq!(stack.commands()[commands.len()..], ["plan"]);

    proxy.plant(stack.ns.name(), Fault::Hang, Aim::Path(RUNS));
    stack.push(&[("infra/edition", "2")]);
    stack.wait_note("hello 2");
    assert!(!proxy.clear(stack.ns.name()).struck.is_empty());
    assert_eq!(stored(&stack, RUNS, "v1.runs").unwrap().as_array().unwrap().len(), 2);
}
