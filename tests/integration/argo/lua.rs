//! The health check and the actions that are shipped for Argo CD.

pub mod argo_cd;

use std::fs;

use serde_json::{Value, json};

use crate::support::{Cluster, Run, checkout, condition};
use crate::terraform::stack::{KIND, NAME, Stack};

#[track_caller]
fn assert_health(object: &Value, status: &str, words: &[&str]) {
    let health = argo_cd::health(object);
    assert_eq!(health["status"], status, "{health}");
    for words in words {
        assert!(health["message"].as_str().unwrap().contains(words), "{words:?} is not in {health}");
    }
}

#[track_caller]
fn enabled(object: &Value) -> Vec<String> {
    let actions = argo_cd::discover(object);
    let enabled = actions.as_object().unwrap().iter().filter(|(_, action)| action["disabled"] == false);
    let mut names: Vec<_> = enabled.map(|(name, _)| name.clone()).collect();
    names.sort();
    names
}

/// Gives the patch, once it is sent.
#[track_caller]
fn act(stack: &Stack, name: &str, parameters: Value) -> Value {
    let patch = argo_cd::act(name, &stack.object(), &parameters).unwrap();
    stack.ns.patch(KIND, NAME, patch.clone());
    patch
}

#[track_caller]
fn refusal(object: &Value, parameters: Value) -> String {
    argo_cd::act("approve", object, &parameters).unwrap_err()
}

fn wait_reason(stack: &Stack, reason: &str) -> Value {
    stack.wait(&format!("show {reason}"), |it| {
        condition(it, "Ready").reason == reason && it["status"]["observedGeneration"] == it["metadata"]["generation"]
    })
}

#[test]
fn the_sandbox_closes_what_argo_closes() {
    let run = |code: &str| argo_cd::run(&format!("return {{{code}}}"), &json!({"a": "é\"\n"}), &Value::Null);
    assert_eq!(run("obj.a, table.concat({1, 2})"), Ok(json!(["é\"\n", "12"])));
    for closed in ["string.len('a')", "obj.a:sub(1)", "math.abs(1)", "io.read()", "os.clock()", "require('string')"] {
        assert!(run(closed).is_err(), "{closed}");
    }
}

#[test]
fn the_patch_and_the_values_hold_the_same_and_the_patch_keeps_other_settings() {
    let settings = argo_cd::shipped("argocd-cm-patch.yaml")["data"].take();
    assert_eq!(argo_cd::shipped("values.yaml")["configs"]["cm"], settings);

    let ns = Cluster::shared().namespace();
    ns.apply(json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "argocd-cm"}, "data": {"url": "a"}}));
    let patch = checkout().join("deploy/argo-cd/argocd-cm-patch.yaml");
    ns.kubectl().args(["patch", "configmap", "argocd-cm", "--patch-file"]).arg(patch).succeeds();
    let (health, actions) = (argo_cd::HEALTH, argo_cd::ACTIONS);
    let expected = json!({"url": "a", health: settings[health], actions: settings[actions]});
    assert_eq!(ns.get("ConfigMap", "argocd-cm")["data"], expected);
}

/// The controller's own check is tested on the same table.
#[test]
fn each_state_has_the_health_that_the_controller_gives_it() {
    let table = fs::read(checkout().join("src/argo/health/states.yaml")).unwrap();
    let states: Vec<Value> = serde_yaml::from_slice(&table).unwrap();
    assert!(states.len() > 20);
    for mut state in states {
        state["status"].as_object_mut().unwrap().entry("observedGeneration").or_insert(json!(2));
        let spec = state.get("spec").cloned().unwrap_or(json!({}));
        let object = json!({"metadata": {"generation": 2}, "spec": spec, "status": state["status"]});
        assert_eq!(argo_cd::health(&object), state["health"], "{}", state["name"]);

        let is_offered = enabled(&object).contains(&"approve".into());
        let approval = argo_cd::act("approve", &object, &json!({"plan": state["status"]["plan"]["pending"]}));
        assert_eq!(approval.is_ok(), is_offered, "{}", state["name"]);
    }
}

#[test]
fn approve_applies_only_the_plan_that_it_names_and_outlasts_self_heal() {
    let stack = Stack::new();
    let git = json!({"approvePlan": "manual"});
    stack.create(git.clone());
    let earlier = stack.wait_plan("");
    stack.push(&[("infra/edition", "2")]);
    let id = stack.wait_plan(&earlier);
    let waiting = stack.object();
    assert_health(&waiting, "Suspended", &[&format!("{id} waits for approval: 1 to add, 0 to change, 0 to destroy")]);
    assert_eq!(enabled(&waiting), ["approve", "replan", "suspend"]);
    assert_eq!(argo_cd::discover(&waiting)["approve"]["params"], json!([{"name": "plan"}]));

    // Before 3.1, Argo CD has no `actionParams`.
    for nothing in [Value::Null, json!({}), json!({"plan": ""})] {
        assert!(refusal(&waiting, nothing).contains("give the id of the plan"));
    }
    assert!(refusal(&waiting, json!({"plan": earlier})).contains("is not the whole id of the waiting plan"));

    assert_eq!(act(&stack, "suspend", json!({})), json!({"spec": {"suspend": true}}));
    let suspended = stack.wait("be suspended", |it| condition(it, "Suspended").status == "True");
    assert_health(&suspended, "Suspended", &["spec.suspend"]);
    assert_eq!(enabled(&suspended), ["approve", "resume"]);
    let patch = act(&stack, "approve", json!({"plan": id}));
    assert_eq!(patch, json!({"metadata": {"annotations": {"furrow.dev/approve": id}}}));

    // Self-heal applies what Git has, in either of these ways.
    stack.create(git.clone());
    fs::write(stack.file("git.json"), stack.manifest(git).to_string()).unwrap();
    stack.ns.kubectl().args(["apply", "-f"]).arg(stack.file("git.json")).succeeds();
    assert_eq!(stack.check()["spec"]["suspend"], true);
    assert_eq!(stack.note(), None);

    act(&stack, "resume", json!({}));
    let applied = stack.wait_applied(&id);
    assert_eq!(stack.note().as_deref(), Some("hello 2"));
    assert_health(&applied, "Healthy", &["Applied successfully"]);
    assert_eq!(enabled(&applied), ["replan", "suspend"]);
    assert!(refusal(&applied, json!({"plan": id})).contains("no plan waits"));

    stack.vandalize();
    act(&stack, "replan", json!({}));
    let repair = stack.wait_plan(&id);
    assert_health(&stack.object(), "Suspended", &[&repair, "1 resource has drifted: local_file.note"]);
}

#[test]
fn the_statuses_that_the_controller_writes_have_their_health() {
    let stack = Stack::new();
    stack.hold_apply(|| stack.create(json!({"approvePlan": "auto", "holdDestructive": true})));
    let applying = stack.wait("apply", |it| condition(it, "Ready").message == "Applying");
    assert_health(&applying, "Progressing", &["Applying"]);
    stack.release_apply();
    assert_health(&stack.wait_note("hello 1"), "Healthy", &[]);

    let edited = stack.ns.patch(KIND, NAME, json!({"spec": {"vars": stack.vars(json!({"word": "bye"}))}}));
    assert_health(&edited, "Progressing", &["to see this spec"]);
    let (id, why) = stack.wait_held("Policy");
    let held = format!("{id} is held for approval: 1 to add, 0 to change, 1 to destroy");
    assert_health(&stack.object(), "Suspended", &[&held, &why]);

    stack.edit(json!({"planOnly": true}));
    let plan_only = wait_reason(&stack, "TerraformPlannedWithChanges");
    assert_health(&plan_only, "Suspended", &["is not applied under planOnly: 1 to add"]);
    assert!(refusal(&plan_only, json!({"plan": plan_only["status"]["plan"]["pending"]})).contains("no plan waits"));

    stack.edit(json!({"planOnly": null, "approvePlan": "disable"}));
    assert_health(&wait_reason(&stack, "DriftDetected"), "Degraded", &["has drifted: local_file.note"]);

    stack.push(&[("infra/broken.tf", "output \"a\" { value = var.absent }")]);
    stack.wait_failed("absent");
    assert_health(&stack.object(), "Degraded", &["absent"]);

    stack.edit(json!({"dependsOn": [{"name": "network"}]}));
    assert_health(&wait_reason(&stack, "DependencyNotReady"), "Progressing", &["network"]);
}

#[test]
fn a_closed_window_suspends_and_a_denial_degrades() {
    let stack = Stack::new();
    let set_policy = |mut spec: Value| {
        spec["namespaceSelector"]["matchLabels"]["kubernetes.io/metadata.name"] = json!(stack.ns.name());
        let metadata = json!({"name": stack.ns.name()});
        let policy =
            json!({"apiVersion": "furrow.dev/v1alpha1", "kind": "PlanPolicy", "metadata": metadata, "spec": spec});
        fs::write(stack.file("policy.json"), policy.to_string()).unwrap();
        stack.cluster.kubectl().args(["apply", "-f"]).arg(stack.file("policy.json")).succeeds();
    };
    let later = (jiff::Timestamp::now() + jiff::SignedDuration::from_hours(12)).strftime("%M %H * * *").to_string();
    set_policy(json!({"windows": [{"type": "allow", "cron": later, "duration": "1h"}]}));
    stack.create(json!({}));
    let id = stack.wait_plan("");
    stack.wait("see the window", |it| condition(it, "Ready").message.contains("allows no apply"));
    act(&stack, "approve", json!({"plan": id}));
    let waits = format!("{id} waits for an apply window: 1 to add");
    assert_health(&wait_reason(&stack, "ApplyWindowClosed"), "Suspended", &[&waits]);

    set_policy(json!({"rules": [{"name": "never", "action": "deny", "expression": "true", "message": "not here"}]}));
    let denied = wait_reason(&stack, "PolicyDenied");
    assert_health(&denied, "Degraded", &["not here"]);
    assert_eq!(enabled(&denied), ["replan", "suspend"]);
}
