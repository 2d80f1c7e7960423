//! What runs, writes and waits are spent, in counts. `make bench` has the times.

use std::fs;

use jiff::Timestamp;
use serde_json::{Value, json};

use super::stack::{KIND, NAME, Stack, last_check};
use crate::support::{Cluster, Controller, Run, is_ready, wait_until};

const EMPTY: &str = "resource \"terraform_data\" \"it\" { input = 1 }\n";

fn add(stack: &Stack, name: &str, mut spec: Value) {
    spec["vars"] = json!([]);
    let mut manifest = stack.manifest(spec);
    manifest["metadata"]["name"] = json!(name);
    stack.ns.apply(manifest);
}

fn metric(controller: &Controller, series: &str) -> f64 {
    let value = |line: &str| line.strip_prefix(series)?.strip_prefix(' ')?.parse().ok();
    controller.metrics().lines().find_map(value).unwrap_or_default()
}

/// Those that have begun since it started, and those that wait.
fn runs(controller: &Controller) -> f64 {
    metric(controller, "furrow_runs_queued") + metric(controller, "furrow_run_queue_wait_seconds_count")
}

/// Asks for checks until one is in a later second than the ledger's last entry.
fn check_later(stack: &Stack, name: &str) {
    let before = stack.ns.get(KIND, name)["status"]["lastCheckAt"].take();
    wait_until("a later check", || stack.ns.reconcile(KIND, name)["status"]["lastCheckAt"] != before);
}

#[test]
fn a_restart_on_an_empty_disk_runs_and_writes_only_what_is_due() {
    let cluster = Cluster::start();
    let (stack, controller) = (Stack::on(&cluster).apply_first(json!({})), cluster.controller());
    stack.push(&[("small/main.tf", EMPTY)]);
    add(&stack, "applied", json!({"path": "small", "approvePlan": "auto"}));
    add(&stack, "waiting", json!({"path": "small"}));
    stack.ns.wait_ready(KIND, "applied");
    stack.ns.wait_for(KIND, "waiting", "plan", |it| it["status"]["plan"]["pending"].is_string());
    check_later(&stack, "waiting");
    check_later(&stack, NAME);
    let restart = |meanwhile: &dyn Fn()| {
        controller.stop();
        fs::remove_dir_all(controller.data_dir().join("artifacts")).unwrap();
        meanwhile();
        controller.start();
    };

    let before = stack.ns.list(KIND);
    restart(&|| {});
    wait_until("a whole look at each", || controller.metrics().matches("\nfurrow_terraform_drifted{").count() == 3);
    assert_eq!((runs(controller), stack.ns.list(KIND)), (0.0, before));

    // As an earlier release wrote it.
    let no_digest = r#"--patch={"status": {"lastCheckDigest": null}}"#;
    restart(&|| {
        stack.ns.kubectl().args(["patch", KIND, NAME, "--subresource=status", "--type=merge", no_digest]).succeeds();
    });
    stack.ns.wait_for(KIND, NAME, "get a digest", |it| it["status"]["lastCheckDigest"].is_string());
    assert_eq!(runs(controller), 0.0);

    stack.vandalize();
    restart(&|| stack.edit(json!({"interval": "1s"})));
    stack.wait_note("hello 1");
}

#[test]
fn a_restart_repeats_a_check_that_failed_or_whose_drift_is_only_reported() {
    let cluster = Cluster::start();
    let (broken, drifted, controller) = (Stack::on(&cluster), Stack::on(&cluster), cluster.controller());
    let needed = broken.file("needed");
    fs::write(&needed, "").unwrap();
    broken.push(&[("infra/needs.tf", &format!("data \"local_file\" \"it\" {{ filename = {} }}", json!(needed)))]);
    let stacks = [broken, drifted].map(|stack| stack.apply_first(json!({"retryInterval": "1h"})));
    stacks[1].edit(json!({"approvePlan": "disable"}));
    stacks[1].vandalize();
    fs::remove_file(&needed).unwrap();
    stacks.iter().for_each(|stack| check_later(stack, NAME));

    let before = stacks.each_ref().map(|stack| stack.object());
    assert!(!before.iter().any(is_ready), "{before:?}");
    controller.stop();
    let last = before.iter().map(last_check).max().unwrap();
    wait_until("a later second", || Timestamp::now().as_second() > last.as_second());
    controller.start();
    for (stack, before) in stacks.iter().zip(&before) {
        let after = stack.ns.wait_for(KIND, NAME, "get another time", |it| last_check(it) != last_check(before));
        assert!(last_check(&after) > last_check(before) && !is_ready(&after), "{after}");
    }
}

#[test]
fn a_state_that_changed_while_the_controller_was_down_is_last_check_once() {
    let cluster = Cluster::start();
    let (stack, controller) = (Stack::on(&cluster).apply_first(json!({})), cluster.controller());
    check_later(&stack, NAME);
    controller.stop();
    let laptop = stack.laptop();
    laptop.tofu(&["apply", "-auto-approve", "-var=word=other"]).succeeds();
    assert_eq!(stack.note().unwrap(), "other 1");
    controller.start();
    stack.wait_note("hello 1");
}

#[test]
fn a_commit_plans_only_the_modules_that_it_touches() {
    let cluster = Cluster::start();
    let (stack, controller) = (Stack::on(&cluster), cluster.controller());
    let user = "module \"shared\" { source = \"../shared\" }\n";
    stack.push(&[("a/main.tf", user), ("b/main.tf", user), ("c/main.tf", EMPTY), ("shared/main.tf", EMPTY)]);
    let names = ["a", "b", "c"];
    names.iter().for_each(|name| add(&stack, name, json!({"path": name, "approvePlan": "auto"})));
    names.iter().for_each(|name| _ = stack.ns.wait_ready(KIND, name));
    let plans = || metric(controller, "furrow_run_duration_seconds_count{job=\"plan\",result=\"succeeded\"}");
    for (path, expected) in [("c/main.tf", 1.0), ("shared/main.tf", 2.0), ("README.md", 0.0)] {
        let (before, revision) = (plans(), stack.push(&[(path, &EMPTY.replace('1', "2"))]));
        for name in names {
            stack
                .ns
                .wait_for(KIND, name, "follow", |it| is_ready(it) && it["status"]["lastAppliedRevision"] == revision);
        }
        assert_eq!(plans() - before, expected, "{path}");
    }
}

#[test]
fn a_clean_check_is_one_process_and_one_write() {
    let (cluster, proxy) = Cluster::behind_proxy();
    let stack = Stack::on(&cluster).apply_first(json!({}));
    stack.wait_run("Applied");
    stack.check();
    let before = stack.commands().len();
    proxy.clear(stack.ns.name());
    for _ in 0..3 {
        stack.check();
    }
    assert_eq!(stack.commands()[before..], ["plan"; 3]);
    let writes = proxy.tally(stack.ns.name()).writes;
    assert!(writes.len() == 3 && writes.iter().all(|write| write.contains("/status")), "{writes:?}");
}

#[test]
fn late_checks_show_as_lag_and_let_a_commit_go_first() {
    let cluster = Cluster::start_with(&["--concurrent=1", "--max-runners=3"]);
    let (crowd, controller) = (Stack::on(&cluster), cluster.controller());
    let other = Stack::on(&cluster).apply_first(json!({}));
    crowd.push(&[("small/main.tf", EMPTY)]);
    let names = ["a", "b", "c", "d"];
    names.iter().for_each(|name| add(&crowd, name, json!({"path": "small", "approvePlan": "auto"})));
    names.iter().for_each(|name| _ = crowd.ns.wait_ready(KIND, name));

    crowd.hold_apply(|| crowd.create(json!({"approvePlan": "auto"})));
    let requests = names.map(|name| crowd.ns.request_reconcile(KIND, name));
    wait_until("the checks to be late", || {
        metric(controller, "furrow_runs_queued") == 4.0 && metric(controller, "furrow_run_queue_lag_seconds") >= 2.0
    });
    other.hold_apply(|| {
        other.push(&[("infra/edition", "2")]);
        wait_until("the commit to queue", || metric(controller, "furrow_runs_queued") == 5.0);
        crowd.release_apply();
    });
    assert_eq!(metric(controller, "furrow_runs_queued"), 4.0);

    other.release_apply();
    for (name, request) in names.iter().zip(requests) {
        crowd.ns.wait_for(KIND, name, "be checked", |it| it["status"]["lastHandledReconcileAt"] == request);
    }
    assert_eq!(metric(controller, "furrow_run_queue_lag_seconds"), 0.0);
}
