use std::fs;

use serde_json::json;

use super::{Session, User, wait_reason};
use crate::support::{Cluster, Run, condition};
use crate::terraform::stack::{KIND, NAME, Stack};

#[test]
fn a_freeze_stops_applies_and_destroys_but_not_checks_and_outlasts_a_sync() {
    // A freeze of the cluster would stop every other test.
    let cluster = Cluster::start();
    let spec = json!({"approvePlan": "auto", "destroyResourcesOnDeletion": true});
    let stack = Stack::on(&cluster);
    let mut session = Session::of(&stack);
    stack.hold_apply(|| stack.create(spec.clone()));
    stack.wait("apply", |it| condition(it, "Apply").status == "Unknown");
    session.run(&["freeze", "freeze apl", "freeze app --for 0s", "freeze --all -n nowhere", "thaw app", "thaw apl"]);
    session.run(&["freeze app --for 2h --reason moving"]);
    stack.release_apply();
    stack.wait_note("hello 1");

    stack.vandalize();
    let object = stack.check();
    assert_eq!([condition(&object, "Ready").reason, condition(&object, "Drifted").status], ["Frozen", "True"]);
    stack.ns.wait_event(KIND, NAME, "DriftDetected");
    session.text += &format!("Ready: {}\n\n", condition(&object, "Ready").message);
    // As Argo CD's Replace=true does, which keeps nothing that the manifest lacks.
    fs::write(stack.file("app.json"), stack.manifest(spec.clone()).to_string()).unwrap();
    stack.ns.kubectl().args(["replace", "-f"]).arg(stack.file("app.json")).succeeds();
    assert_eq!(condition(&stack.check(), "Ready").reason, "Frozen");

    session.run(&["freeze -A --reason audit"]);
    let later = Stack::on(&cluster);
    later.create(spec);
    wait_reason(&later, "Frozen");
    let tenant = User::with_rules(&stack.ns, json!([{"apiGroups": ["*"], "resources": ["*"], "verbs": ["*"]}]));
    session.run_as(&tenant, &["thaw -A", "freeze -A --for 1s", "freeze app --for 1s", "freeze --all", "thaw --all"]);
    session.run(&["thaw app", "thaw app"]);
    stack.wait("name the other", |it| condition(it, "Ready").message.contains("the cluster is frozen"));
    assert_eq!((stack.note().as_deref(), later.note()), (Some("vandalized"), None));
    session.run(&["thaw -A"]);
    stack.wait_note("hello 1");
    later.wait_note("hello 1");

    session.user.run("freeze --all").succeeds();
    stack.ns.delete(KIND, NAME);
    assert_eq!(wait_reason(&stack, "Frozen")["status"]["plan"]["isDestroyPlan"], true);
    assert!(stack.note().is_some());
    session.user.run("freeze --all --for 2s").succeeds();
    stack.wait_gone();
    assert_eq!(stack.note(), None);

    cluster.kubectl().args(["delete", "crd", "freezes.furrow.dev", "clusterfreezes.furrow.dev"]).succeeds();
    later.push(&[("infra/edition", "2")]);
    later.wait_note("hello 2");
    session.run(&["freeze -A", "thaw --all"]);
    session.assert_snapshot("freeze");
}
