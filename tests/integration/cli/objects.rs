//! An object's life, from `create` to `delete`.

use std::fs;

use serde_json::{Value, json};

use super::user::User;
use crate::support::{condition, is_ready, wait_until};
use crate::terraform::stack::{KIND, NAME, Stack};

#[test]
fn an_object_is_made_watched_steered_and_deleted() {
    let stack = Stack::new();
    let user = User::of(&stack.ns);
    let watch = user.terminal("get --watch");
    watch.wait_for("STATUS");
    let create =
        format!("create app --source app --path ./infra --interval 1h --var cloud={}", stack.cloud.path().display());
    let create = create + " --approve-plan auto --destroy-on-deletion";
    let mut seen =
        user.transcript(&[&format!("{create} --export"), &format!("{create} --wait"), &create, "get", "drift"]);
    assert_eq!(stack.note().unwrap(), "hello 1");
    watch.wait_for("Applied successfully");

    stack.repo.commit(&[("infra/edition", "2")]);
    seen +=
        &user.transcript(&["reconcile app --with-source --wait", "suspend app --wait", "reconcile app", "drift app"]);
    assert_eq!(stack.note().unwrap(), "hello 2");
    watch.wait_for("Suspended");
    stack.edit(json!({"approvePlan": "manual"}));
    seen += &user.transcript(&["resume --all --wait"]);

    stack.vandalize();
    seen += &user
        .transcript(&["reconcile app --wait", "create web --source OCIRepository/none --depends-on app --suspend"]);
    stack.ns.wait_event(KIND, NAME, "DriftDetected");
    seen += &user.transcript(&["drift", "tree app", "tree web"]);
    let described = user.run("describe app").succeeds();
    let (steady, events) = described.split_once("Events:").unwrap();
    assert!(events.contains("DriftDetected"), "{events}");
    seen += &format!("$ furrow describe app\n{steady}");
    let drift: Value = serde_json::from_str(&user.run("drift -o json").stdout).unwrap();
    assert_eq!(drift[0]["resources"][0]["address"], "local_file.note");

    let inits = || stack.runner_log().matches("$ tofu init").count();
    let before = inits();
    seen += &user.transcript(&["replan app --wait"]);
    assert_eq!(inits(), before + 1, "{}", stack.runner_log());
    fs::write(stack.file("note"), "hello 2").unwrap();

    seen += &user.transcript(&["delete app", "delete web --wait"]);
    assert!(stack.object()["metadata"]["deletionTimestamp"].is_null());
    let mut deletion = user.terminal("delete app --wait");
    deletion.wait_for("Delete app, and DESTROY its resources?");
    deletion.type_line("yes");
    let (code, screen) = deletion.finish();
    assert!(code == 0 && screen.ends_with("app is deleted\n"), "{screen}");
    assert_eq!((stack.note(), stack.ns.try_get(KIND, NAME)), (None, None));
    wait_until("the watch to show both deleted", || watch.screen().matches("Deleted").count() == 2);
    user.assert_snapshot("life", seen);
}

#[test]
fn waiting_reports_failures_locks_and_stuck_deletions() {
    let stack = Stack::applied(json!({"destroyResourcesOnDeletion": true}));
    let user = User::of(&stack.ns);
    let lock = |id: &str| {
        let info = json!({"Who": "someone@laptop"}).to_string();
        let lease =
            json!({"metadata": {"annotations": {"app.terraform.io/lock-info": info}}, "spec": {"holderIdentity": id}});
        stack.ns.patch("Lease", "lock-tfstate-default-app", lease);
        stack.ns.request_reconcile(KIND, NAME);
        stack.wait("see the lock", |it| it["status"]["lock"]["pending"] == id);
    };
    let mut seen = user.transcript(&["force-unlock app"]);
    stack.edit(json!({"dependsOn": [{"name": "absent"}]}));
    stack.wait("wait for it", |it| condition(it, "Ready").reason == "DependencyNotReady");
    seen += &user.transcript(&["drift app"]);
    stack.edit(json!({"dependsOn": null}));
    stack.check();
    lock("dead-run");
    let reader = json!([
        {"apiGroups": ["infra.contrib.fluxcd.io"], "resources": ["terraforms"], "verbs": ["get"]},
        {"apiGroups": ["coordination.k8s.io"], "resources": ["leases"], "verbs": ["*"]},
    ]);
    seen += &User::with_rules(&stack.ns, reader).transcript(&["force-unlock app --yes --wait"]);
    let refused = [
        "reconcile app --wait --timeout 1s",
        "state rm app local_file.note -y",
        "force-unlock app --lock-id other",
        "force-unlock app",
    ];
    seen += &user.transcript(&refused);
    seen += &user.transcript(&["force-unlock app --yes --wait"]);
    assert!(stack.object()["spec"]["tfstate"].is_null());

    lock("another");
    let rule =
        json!({"apiGroups": ["infra.contrib.fluxcd.io"], "resources": ["terraforms"], "verbs": ["get", "patch"]});
    seen += &User::with_rules(&stack.ns, json!([rule])).transcript(&["force-unlock app --lock-id another --wait"]);
    assert_eq!(condition(&stack.object(), "StateLocked").status, "");

    stack.hold_apply(|| drop(stack.push(&[("infra/edition", "2")])));
    stack.wait("report the apply", |it| condition(it, "Apply").status == "Unknown");
    seen += &user.transcript(&["force-unlock app --yes", "state rollback app --yes", "suspend app"]);
    stack.release_apply();
    user.run("suspend app --wait").succeeds();
    assert_eq!(stack.note().unwrap(), "hello 2");

    stack.edit(json!({"path": "./typo"}));
    seen += &user.transcript(&[
        "resume app --wait",
        "break-glass app",
        "delete app --yes --wait",
        "delete app --abandon --yes --wait",
        "state list app",
    ]);
    assert_eq!((stack.note().unwrap().as_str(), stack.ns.try_get(KIND, NAME)), ("hello 2", None));
    stack.create(json!({"suspend": true}));
    assert_eq!(user.run("state list app").succeeds(), "local_file.note\n");
    user.assert_snapshot("trouble", seen);
}

#[test]
fn drift_shows_both_values_to_those_who_may_read_the_state_and_no_sensitive_one() {
    let module = r#"
        variable "cloud" { type = string }
        data "local_file" "word" { filename = "${var.cloud}/word" }
        resource "terraform_data" "a" {
          triggers_replace = { size = length(data.local_file.word.content), word = sensitive(data.local_file.word.content) }
        }
    "#;
    let stack = Stack::new();
    let user = User::of(&stack.ns);
    fs::write(stack.file("word"), "hunter2").unwrap();
    stack.push(&[("infra/main.tf", module)]);
    stack.create(json!({"approvePlan": "auto"}));
    stack.wait("be ready", is_ready);
    stack.edit(json!({"approvePlan": "disable"}));
    fs::write(stack.file("word"), "hunter222").unwrap();
    let seen = user.transcript(&["reconcile app --wait", "get", "drift", "drift app -o yaml", "approve app"]);
    assert!(!seen.contains("hunter"), "{seen}");
    let rule = json!({"apiGroups": ["infra.contrib.fluxcd.io"], "resources": ["terraforms"], "verbs": ["get"]});
    user.assert_snapshot("drift", seen + &User::with_rules(&stack.ns, json!([rule])).transcript(&["drift app"]));
}
