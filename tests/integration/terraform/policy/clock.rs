//! What needs a real minute to pass, or a controller that stops. It is one test, so as to wait only once.

use std::fs;

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::{apply_policy, rule, set_policy, wait_reason};
use crate::support::{Cluster, Controller, Run, condition, furrow, is_ready, wait_until};
use crate::terraform::stack::{KIND, NAME, Stack, last_check};

fn minute_after(seconds: i64) -> Timestamp {
    Timestamp::from_second((Timestamp::now().as_second() + seconds) / 60 * 60 + 60).unwrap()
}

fn written_at(stack: &Stack) -> Timestamp {
    fs::metadata(stack.file("note")).unwrap().modified().unwrap().try_into().unwrap()
}

/// Once a year, at `time`.
fn cron(time: Timestamp) -> String {
    time.strftime("%M %H %d %m *").to_string()
}

/// With an interval so short that any use of it would show.
fn schedule(stack: &Stack, time: Timestamp) {
    stack.edit(json!({"interval": "1s", "driftSchedule": {"cron": cron(time)}}));
}

#[test]
fn schedules_and_windows_keep_time_and_a_restart_misses_nothing() {
    let cluster = Cluster::start();
    let [checked, delayed] = [Stack::new(), Stack::new()];
    let [missed, not_due] = [Stack::on(&cluster), Stack::on(&cluster)];
    let applied = [&checked, &missed, &not_due];
    applied.iter().for_each(|stack| stack.create(json!({"approvePlan": "auto"})));
    applied.iter().for_each(|stack| drop(stack.wait_note("hello 1")));
    delayed.create(json!({}));
    let id = delayed.wait_plan("");
    // The status counts whole seconds, and must show that the check came after the apply.
    let applied_by = Timestamp::now().as_second();
    wait_until("the next second", || Timestamp::now().as_second() > applied_by);
    let [_, earlier] = [&missed, &not_due].map(|stack| last_check(&stack.check()));
    cluster.controller().stop();

    let window = |time| json!({"windows": [{"type": "allow", "cron": cron(time), "duration": "1h"}]});
    let tomorrow = minute_after(24 * 3600);
    set_policy(&delayed, window(tomorrow));
    delayed.approve(&id);
    let closed = wait_reason(&delayed, "ApplyWindowClosed");
    assert!(closed.status == "Unknown" && closed.message.contains(&format!("no apply until {tomorrow}")), "{closed:?}");
    assert_ne!(condition(&delayed.object(), "Drifted").status, "True");

    // Far enough off that what comes early would show.
    let minute = minute_after(10);
    set_policy(&delayed, window(minute));
    checked.vandalize();
    schedule(&checked, minute);
    schedule(&missed, minute);
    schedule(&not_due, tomorrow);

    wait_until("the minute", || Timestamp::now() >= minute);
    for stack in [&checked, &delayed] {
        stack.wait_note("hello 1");
        assert!(written_at(stack) >= minute, "written at {}, before {minute}", written_at(stack));
    }

    cluster.controller().start();
    let made_up = last_check(&missed.wait("make up its check", |it| is_ready(it) && last_check(it) >= minute));
    not_due.wait("be ready", is_ready);
    let stack = Stack::on(&cluster).apply_first(json!({}));
    wait_until("the interval to pass", || Timestamp::now() > made_up + SignedDuration::from_secs(3));
    assert_eq!((last_check(&missed.object()), last_check(&not_due.object())), (made_up, earlier));

    drop((missed, not_due));
    cluster.controller().stop();
    nothing_slips_past_policies_that_are_not_listed_yet(&stack);
}

fn nothing_slips_past_policies_that_are_not_listed_yet(stack: &Stack) {
    let kubectl = |words: &str| stack.cluster.kubectl().args(words.split(' ')).succeeds();
    kubectl("delete crd planpolicies.furrow.dev freezes.furrow.dev clusterfreezes.furrow.dev");
    let controller = without_rights_to_policies(stack);
    controller.start();
    stack.push(&[("infra/edition", "2")]);
    stack.wait_note("hello 2");

    fs::write(stack.file("crds.yaml"), furrow().arg("crds").succeeds()).unwrap();
    let mut apply = stack.cluster.kubectl();
    apply.args(["apply", "--server-side", "--force-conflicts", "-f"]).arg(stack.file("crds.yaml")).succeeds();
    wait_until("the CRD to be noticed", || controller.log().contains("can't list PlanPolicies"));
    stack.push(&[("infra/edition", "3")]);
    assert_eq!(stack.wait_failed("can't list PlanPolicies").reason, "PoliciesUnavailable");

    apply_policy(stack, json!({"rules": [rule("all", "deny", "true")]}));
    kubectl("create clusterrolebinding everything --clusterrole=cluster-admin --user=furrow");
    stack.wait_failed("all says no");

    controller.stop();
    stack.edit(json!({"vars": stack.vars(json!({"word": "goodbye"}))}));
    let request = stack.ns.request_reconcile(KIND, NAME);
    controller.start();
    let object = stack.wait("plan again", |it| it["status"]["lastHandledReconcileAt"] == request);
    assert_eq!((condition(&object, "Ready").reason.as_str(), stack.creations()), ("PolicyDenied", 2));
}

/// As under the role of a release that had no policies.
fn without_rights_to_policies(stack: &Stack) -> Controller {
    let groups = ["", "infra.contrib.fluxcd.io", "source.toolkit.fluxcd.io", "coordination.k8s.io", "events.k8s.io"];
    let role = json!({
        "apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole", "metadata": {"name": "older"},
        "rules": [{"apiGroups": groups, "resources": ["*"], "verbs": ["*"]}],
    });
    fs::write(stack.file("role.json"), role.to_string()).unwrap();
    stack.cluster.kubectl().args(["create", "-f"]).arg(stack.file("role.json")).succeeds();
    stack
        .cluster
        .kubectl()
        .args("create clusterrolebinding older --clusterrole=older --user=furrow".split(' '))
        .succeeds();
    let mut kubeconfig: Value = serde_yaml::from_slice(&fs::read(stack.cluster.kubeconfig()).unwrap()).unwrap();
    kubeconfig["users"][0]["user"]["as"] = json!("furrow");
    fs::write(stack.file("kubeconfig"), kubeconfig.to_string()).unwrap();
    stack.cluster.controller().replica(true).with_kubeconfig(stack.file("kubeconfig"))
}
