//! How runners come and go, and what a restart or a kill does to an apply.

use std::fs;

use serde_json::{Value, json};

use super::stack::{KIND, LEASE, MODULE, NAME, Stack, gunzip, pending};
use crate::support::{Cluster, Signal, block_on, condition, is_ready, send_signal, wait_until};

#[test]
fn a_runner_stays_warm_unless_the_object_says_otherwise() {
    let stack = Stack::applied(json!({}));
    let warm = stack.runner_pid().unwrap();
    stack.push(&[("infra/edition", "2")]);
    stack.wait_note("hello 2");
    assert_eq!(stack.runner_pid(), Some(warm));

    stack.edit(json!({"alwaysCleanupRunnerPod": true}));
    wait_until("the runner to end", || stack.runner_pid().is_none());
    stack.push(&[("infra/edition", "3")]);
    stack.wait_note("hello 3");
    wait_until("the runner to end", || stack.runner_pid().is_none());
}

#[test]
fn a_process_gets_the_templates_environment_and_not_the_controllers() {
    let stack = Stack::new();
    stack.push(&[("infra/made.sh", r#"env >"$1/env""#)]);
    let env = json!([{"name": "A", "value": "1"}, {"name": "B", "value": "$(A)2"}, {"name": "DISABLE_TF_LOGS", "value": "1"}]);
    let stack = stack.apply_first(json!({"runnerPodTemplate": {"spec": {"env": env, "image": "unused"}}}));
    let env = fs::read_to_string(stack.file("env")).unwrap();
    assert!(env.lines().any(|line| line == "B=12") && !env.contains("KUBECONFIG"), "{env}");
    assert!(stack.commands().len() == 3 && !stack.runner_log().contains("local_file"));
    assert!(stack.ns.wait_event(KIND, NAME, "RunnerTemplateUnused").message.contains("spec.image"));
}

#[test]
fn objects_take_turns_when_runners_are_scarce_and_idle_ones_end() {
    let cluster = Cluster::start_with(&["--max-runners=1", "--runner-idle=3s"]);
    let (first, second) = (Stack::on(&cluster), Stack::on(&cluster));
    first.hold_apply(|| first.create(json!({"approvePlan": "auto"})));
    second.create(json!({"approvePlan": "auto"}));
    wait_until("the run to queue", || cluster.controller().metrics().contains("furrow_runs_queued 1"));
    assert_eq!(second.runner_pid(), None);

    first.release_apply();
    first.wait_note("hello 1");
    second.wait_note("hello 1");
    wait_until("both runners to end", || first.runner_pid().or(second.runner_pid()).is_none());
    assert!(is_ready(&first.check()));

    // An object whose finalizer is removed by hand keeps no place.
    cluster.controller().stop();
    cluster.controller().start_with(&["--max-runners=1"]);
    first.check();
    first.ns.patch(KIND, NAME, json!({"metadata": {"finalizers": null}}));
    first.ns.delete(KIND, NAME);
    second.push(&[("infra/edition", "2")]);
    second.wait_note("hello 2");
    wait_until("its runner to end", || first.runner_pid().is_none());
}

#[test]
fn an_apply_and_a_waiting_plan_outlive_the_controller() {
    let cluster = Cluster::start();
    let (applying, waiting) = (Stack::on(&cluster), Stack::on(&cluster));
    waiting.create(json!({}));
    let id = waiting.wait_plan("");
    applying.hold_apply(|| applying.create(json!({"approvePlan": "auto"})));

    cluster.controller().kill();
    cluster.controller().start();
    assert_eq!(pending(&waiting.check()), Some(id.as_str()));
    cluster.controller().kill();
    applying.release_apply();
    wait_until("the CLI to end", || applying.runner_log().contains("Apply complete!"));
    waiting.approve(&id);
    cluster.controller().start();

    applying.wait_note("hello 1");
    waiting.wait_applied(&id);
    assert_eq!(applying.state()["outputs"]["note"]["value"], "hello 1");
    assert_eq!((applying.creations(), waiting.creations()), (1, 1));
}

#[test]
fn a_stopped_runner_hands_in_its_state() {
    let stack = Stack::new();
    let first = "resource \"random_pet\" \"first\" {}";
    let ordered = MODULE.replace("  provisioner", "  depends_on = [random_pet.first]\n  provisioner");
    stack.push(&[("infra/first.tf", first), ("infra/main.tf", &ordered)]);
    stack.hold_apply(|| stack.create(json!({"approvePlan": "auto"})));
    send_signal(stack.runner_pid().unwrap(), Signal::TERM);
    stack.wait_failed("error running Apply");
    stack.release_apply();
    let pet = |state: Value| state["resources"][1]["instances"][0]["attributes"]["id"].as_str().unwrap().to_owned();
    let made = pet(stack.state());
    assert!(stack.ns.get("Lease", LEASE)["spec"]["holderIdentity"].is_null());

    stack.check();
    stack.wait_note("hello 1");
    assert_eq!(pet(stack.state()), made);
}

#[test]
fn a_runner_that_was_given_up_for_lost_can_still_hand_in_its_state() {
    let stack = Stack::new();
    stack.hold_apply(|| stack.create(json!({"approvePlan": "auto"})));
    // As a pod that is deleted by force while its node is cut off.
    let record = stack.cluster.controller().data_dir().join("runners").join(stack.ns.name()).join("app/record.json");
    fs::remove_file(record).unwrap();
    stack.edit(json!({"suspend": true}));
    stack.wait("give it up", |it| condition(it, "Apply").message.contains("may still be running"));
    stack.release_apply();
    wait_until("the runner to end", || stack.runner_pid().is_none());

    stack.edit(json!({"suspend": false, "retryInterval": "1s"}));
    let (_, message) = stack.wait_held("ApplyInterrupted");
    let late = stack.ns.secret_bytes(message.split('"').nth(1).expect(&message));
    assert!(String::from_utf8(gunzip(&late["tfstate"])).unwrap().contains("hello 1"));
    assert_eq!(stack.creations(), 1);
}

#[test]
fn a_credential_is_good_for_its_own_object_and_no_state_outside_an_apply() {
    let (mine, other) = (Stack::applied(json!({})), Stack::applied(json!({})));
    let config = mine.cluster.controller().data_dir().join("runners").join(mine.ns.name()).join("app/runner.json");
    let config: Value = serde_json::from_slice(&fs::read(config).unwrap()).unwrap();
    let text = |field: &str| config[field].as_str().unwrap();
    let ca = reqwest::Certificate::from_pem(text("ca").as_bytes()).unwrap();
    let client = reqwest::Client::builder().no_proxy().tls_certs_only([ca]).build().unwrap();
    let state = mine.state();
    let send_state = |url: &str, credential: &str| {
        let forged = json!({"version": 4, "serial": 99, "lineage": state["lineage"], "resources": []});
        let request = client.put(format!("{url}/runs/0123456789abcdef/state")).bearer_auth(credential).json(&forged);
        block_on(async { request.send().await }).unwrap().status().as_u16()
    };
    assert_eq!(send_state(text("url"), "guess"), 401);
    assert_eq!(send_state(&text("url").replace(mine.ns.name(), other.ns.name()), text("credential")), 401);
    assert_eq!(send_state(text("url"), text("credential")), 410);
    assert_eq!(mine.state(), state);
}

#[test]
fn a_runner_that_cannot_reach_the_controller_is_reported_with_the_address() {
    let nowhere = format!("https://{}", crate::support::free_address());
    let cluster = Cluster::start_with(&["--runner-url", &nowhere, "--runner-creation-timeout=1s"]);
    let stack = Stack::on(&cluster);
    stack.create(json!({"retryInterval": "1s"}));
    assert_eq!(stack.wait_failed(&format!("has not reached the controller at {nowhere}")).reason, "RunnerFailed");
}
