//! Rules for plans, and windows for applies.

mod clock;

use std::fs;

use serde_json::{Value, json};

use super::stack::{KIND, MODULE, NAME, Stack, pending};
use crate::support::{Cluster, Condition, Run, checkout, condition, eventually, is_ready, scratch};

/// Beside the note, which any change replaces, something that is updated in place.
fn push_setting(stack: &Stack, value: &str) {
    let module = format!("{MODULE}resource \"terraform_data\" \"setting\" {{ input = \"{value}\" }}\n");
    stack.push(&[("infra/main.tf", &module)]);
}

fn setting(stack: &Stack) -> Value {
    let state = stack.state();
    let found = state["resources"].as_array().unwrap().iter().find(|resource| resource["name"] == "setting");
    found.map(|it| it["instances"][0]["attributes"]["input"]["value"].clone()).unwrap_or_default()
}

#[track_caller]
fn wait_setting(stack: &Stack, value: &str) {
    stack.wait(&format!("set {value:?}"), |it| is_ready(it) && setting(stack) == value);
}

fn manifest(name: &str, spec: Value) -> Value {
    json!({"apiVersion": "furrow.dev/v1alpha1", "kind": "PlanPolicy", "metadata": {"name": name}, "spec": spec})
}

fn rule(name: &str, action: &str, expression: &str) -> Value {
    json!({"name": name, "action": action, "expression": expression, "message": format!("{name} says no")})
}

/// Creates or replaces the policy that is named after the stack's namespace, and binds no other.
#[track_caller]
fn apply_policy(stack: &Stack, mut spec: Value) {
    spec["namespaceSelector"]["matchLabels"]["kubernetes.io/metadata.name"] = json!(stack.ns.name());
    fs::write(stack.file("policy.json"), manifest(stack.ns.name(), spec).to_string()).unwrap();
    stack.cluster.kubectl().args(["apply", "-f"]).arg(stack.file("policy.json")).succeeds();
}

/// The same, and gives `Ready` once the controller has seen it.
#[track_caller]
fn set_policy(stack: &Stack, spec: Value) -> Condition {
    apply_policy(stack, spec);
    eventually("the policy's status", || {
        let policy = stack.cluster.kubectl().args(["get", "planpolicy", stack.ns.name(), "-o=json"]).succeeds();
        let policy: Value = serde_json::from_str(&policy).unwrap();
        (policy["status"]["observedGeneration"] == policy["metadata"]["generation"])
            .then(|| condition(&policy, "Ready"))
    })
}

#[track_caller]
fn wait_reason(stack: &Stack, reason: &str) -> Condition {
    condition(&stack.wait(&format!("show {reason}"), |it| condition(it, "Ready").reason == reason), "Ready")
}

#[test]
fn under_auto_a_policy_lets_an_update_through_holds_a_replacement_and_denies_an_approved_plan() {
    let stack = Stack::new();
    push_setting(&stack, "first");
    let example = fs::read_to_string(checkout().join("examples/policies/hold-destructive.yaml")).unwrap();
    let destroys = serde_yaml::from_str::<Value>(&example).unwrap()["spec"]["rules"][0].take();
    let forbids = rule("forbids", "deny", "resource.change.?after.?input.orValue('') == 'forbidden'");
    assert_eq!(set_policy(&stack, json!({"rules": [destroys, forbids]})).status, "True");
    let stack = stack.apply_first(json!({}));

    push_setting(&stack, "second");
    wait_setting(&stack, "second");

    stack.push(&[("infra/edition", "2")]);
    let (id, why) = stack.wait_held("Policy");
    let policy = stack.ns.name();
    let told = "a person must approve what destroys or replaces (local_file.note)";
    assert_eq!(why, format!("PlanPolicy {policy}, rule destroys: {told}"));
    assert_eq!((pending(&stack.check()), stack.creations()), (Some(id.as_str()), 1));
    stack.approve(&id);
    stack.wait_note("hello 2");

    // A denied plan offers no id, so this one is learnt while the object is not selected.
    let exempt = json!({"matchExpressions": [{"key": "exempt", "operator": "DoesNotExist"}]});
    set_policy(&stack, json!({"selector": exempt, "rules": [forbids]}));
    stack.ns.patch(KIND, NAME, json!({"metadata": {"labels": {"exempt": "yes"}}, "spec": {"approvePlan": "manual"}}));
    push_setting(&stack, "forbidden");
    let id = stack.wait_plan(&id);
    let metadata = json!({"labels": {"exempt": null}, "annotations": {"furrow.dev/approve": id}});
    stack.ns.patch(KIND, NAME, json!({"metadata": metadata, "spec": {"approvePlan": "auto", "force": true}}));
    let denied = stack.wait_failed("rule forbids: forbids says no (terraform_data.setting)");
    assert_eq!(denied.reason, "PolicyDenied");
    assert_eq!(condition(&stack.check(), "Ready").reason, "PolicyDenied");
    assert_eq!(setting(&stack), "second");

    // The approval was good all along.
    stack.edit(json!({"approvePlan": "manual", "force": false}));
    stack.cluster.kubectl().args(["delete", "planpolicy", policy]).succeeds();
    stack.wait_applied(&id);
    assert_eq!(setting(&stack), "forbidden");
}

#[test]
fn hold_destructive_holds_a_replacement_and_a_deletion_with_no_policy() {
    let stack = Stack::applied(json!({"holdDestructive": true, "destroyResourcesOnDeletion": true}));
    stack.push(&[("infra/edition", "2")]);
    let (id, why) = stack.wait_held("Policy");
    assert_eq!(why, "spec.holdDestructive: the plan destroys or replaces resources (local_file.note)");
    assert_eq!(stack.creations(), 1);
    stack.approve(&id);
    stack.wait_note("hello 2");

    stack.ns.delete(KIND, NAME);
    let (id, _) = stack.wait_held("Policy");
    assert!(stack.note().is_some());
    stack.approve(&id);
    stack.wait_gone();
    assert_eq!(stack.note(), None);
}

#[test]
fn a_denial_and_a_closed_window_each_stop_the_destroy_of_a_deleted_object() {
    let stack = Stack::applied(json!({"destroyResourcesOnDeletion": true}));
    set_policy(&stack, json!({"rules": [rule("keep", "deny", "'delete' in resource.change.actions")]}));
    stack.ns.delete(KIND, NAME);
    assert_eq!(stack.wait_failed("keep says no (local_file.note)").reason, "PolicyDenied");
    set_policy(&stack, json!({"windows": [{"type": "deny", "cron": "@daily", "duration": "24h"}]}));
    assert!(wait_reason(&stack, "ApplyWindowClosed").message.contains("no opening is in sight"));
    assert!(stack.note().is_some());
    set_policy(&stack, json!({}));
    stack.wait_gone();
    assert_eq!(stack.note(), None);
}

#[test]
fn a_rule_that_fails_holds_the_plan_and_tells_no_value() {
    let stack = Stack::new();
    let ready = set_policy(&stack, json!({"rules": [rule("typo", "deny", "size(chnages) > 9")]}));
    assert_eq!((ready.status.as_str(), ready.reason.as_str()), ("False", "InvalidSpec"));
    assert!(ready.message.starts_with("rule typo can't be compiled: chnages is none of"), "{ready:?}");
    stack.create(json!({"approvePlan": "auto", "vars": stack.vars(json!({"word": "hunter2"}))}));
    assert!(stack.wait_held("Policy").1.contains(&ready.message));

    let ready =
        set_policy(&stack, json!({"rules": [rule("number", "deny", "int(resource.change.after.content) > 9")]}));
    assert_eq!(ready.status, "True");
    let why = "rule number can't be evaluated for local_file.note: the function int failed";
    let object = stack.wait("be held anew", |it| it["status"]["plan"]["hold"]["message"].to_string().contains(why));
    let told = format!("{} {:?}", object["status"], stack.ns.events(KIND, NAME));
    assert!(!told.contains("hunter2") && stack.note().is_none(), "{told}");
    stack.approve(pending(&object).unwrap());
    stack.wait_note("hunter2 1");
}

#[test]
fn a_verdict_masks_a_secret_in_an_address() {
    let stack = Stack::new();
    let module = "variable \"key\" {}\nresource \"terraform_data\" \"a\" { for_each = toset([var.key]) }";
    stack.push(&[("infra/main.tf", module)]);
    stack.ns.apply_secret("vars", &[("key", "hunter2")]);
    set_policy(&stack, json!({"rules": [rule("new", "hold", "'create' in resource.change.actions")]}));
    stack.create(json!({"approvePlan": "auto", "vars": [], "varsFrom": [{"kind": "Secret", "name": "vars"}]}));
    let why = stack.wait_held("Policy").1;
    assert!(why.ends_with(r#"new says no (terraform_data.a["***"])"#), "{why}");
}

#[test]
fn a_waiting_plan_is_judged_when_a_policy_comes_to_bind_it() {
    let stack = Stack::new();
    let label = |change: &str| stack.cluster.kubectl().args(["label", "namespace", stack.ns.name(), change]).succeeds();
    label("stage=live");
    stack.create(json!({}));
    let id = stack.wait_plan("");

    let rules = [rule("by-name", "deny", "object.name == 'app' && size(changes) == 1")];
    set_policy(&stack, json!({"namespaceSelector": {"matchLabels": {"stage": "live"}}, "rules": rules}));
    assert_eq!(stack.wait_failed("by-name says no").reason, "PolicyDenied");
    stack.approve(&id);
    stack.check();
    assert_eq!(stack.note(), None);

    label("stage-");
    stack.wait_applied(&id);
}

#[test]
fn a_window_that_cannot_be_read_stays_closed_until_it_is_mended() {
    let stack = Stack::new();
    let window = |zone| json!({"windows": [{"type": "allow", "cron": "@hourly", "duration": "2h", "timeZone": zone}]});
    let fault = r#"spec.windows[0] can't be read: "Europe/Berlim" is not a time zone"#;
    assert!(set_policy(&stack, window("Europe/Berlim")).message.contains(fault));
    stack.create(json!({"approvePlan": "auto"}));
    assert!(wait_reason(&stack, "ApplyWindowClosed").message.contains(fault));
    assert_eq!(stack.note(), None);
    set_policy(&stack, window("Europe/Berlin"));
    stack.wait_note("hello 1");
}

#[test]
fn a_bad_drift_schedule_shows_on_the_object() {
    let stack = Stack::new();
    stack.create(json!({"driftSchedule": {"cron": "0 0 30 2 *"}}));
    assert!(stack.wait_failed("names a day that never comes").message.contains("spec.driftSchedule"));
    stack.edit(json!({"driftSchedule": {"cron": "@daily", "timeZone": "Mars/Olympus"}}));
    stack.wait_failed(r#""Mars/Olympus" is not a time zone"#);
}

#[test]
fn admission_refuses_what_the_schema_can_tell() {
    let cluster = Cluster::shared();
    let dir = scratch();
    let dry_run = |manifest: Value| {
        let file = dir.path().join("manifest.json");
        fs::write(&file, manifest.to_string()).unwrap();
        let output = cluster.kubectl().args(["create", "--dry-run=server", "-f"]).arg(file).output().unwrap();
        String::from_utf8(output.stderr).unwrap()
    };
    let window = |cron, duration| json!({"windows": [{"type": "deny", "cron": cron, "duration": duration}]});
    let selector = |operator| json!({"selector": {"matchExpressions": [{"key": "a", "operator": operator}]}});
    for good in [window("*/5 9-17 ? * MON,fri", "1h30m"), window("@daily", "1h"), selector("Exists"), json!({})] {
        assert_eq!(dry_run(manifest("good", good)), "");
    }
    for (spec, words) in [
        (window("0 0 0 * * *", "1h"), "write five fields"),
        (window("TZ=UTC 0 * * *", "1h"), "a time zone in timeZone"),
        (window("@daily", "1d"), "spec.windows[0].duration"),
        (selector("In"), "In or NotIn with values"),
        (json!({"rules": [rule("a", "warn", "true")]}), r#"supported values: "hold", "deny""#),
        (json!({"rules": [rule("a", "hold", "true"), rule("a", "deny", "true")]}), "Duplicate value"),
    ] {
        let error = dry_run(manifest("bad", spec));
        assert!(error.contains(words), "{error}");
    }
    let stack = Stack::new();
    for (schedule, words) in [
        (json!({"cron": "@every 1h"}), "write five fields"),
        (json!({"cron": "@daily", "timeZone": "+02:00"}), "spec.driftSchedule.timeZone"),
    ] {
        let error = dry_run(stack.manifest(json!({"driftSchedule": schedule})));
        assert!(error.contains(words), "{error}");
    }
}
