//! `automated`, `prune`, `selfHeal` and `allowEmpty`.

use serde_json::{Value, json};

use super::schema::Recorder;
use super::{APP, App, OPTIONS, annotated, assert_ended, config_map, items, message, named, secret};
use crate::support::wait_until;

#[test]
fn a_commit_a_pruned_file_and_a_hand_edit_are_each_followed() {
    let app = App::new();
    let recorder = Recorder::start(&app);
    let (extra, keys) = (config_map("extra", "x"), secret("keys", json!({"kept": "1", "dropped": "2"})));
    app.repo.commit(&[("flux/extra.yaml", &extra.to_string())]);
    let first = app.commit(&[&config_map("a", "one"), &keys]);
    app.create_automated(json!({"prune": true, "selfHeal": true}));
    app.wait_state("Synced", "Healthy");

    let second = app.commit(&[&config_map("a", "two"), &secret("keys", json!({"kept": "1"}))]);
    assert_eq!(app.refresh()["sync"]["status"], "Synced");
    assert_eq!((app.word("a").unwrap().as_str(), app.ns.secret("keys").len()), ("two", 1));

    let third = app.repo.remove(&["flux/extra.yaml"]);
    let status = app.refresh();
    assert_eq!(named(&status["operationState"]["syncResult"]["resources"], "extra")["status"], "Pruned");
    assert_eq!(app.word("extra"), None);

    app.ns.patch("ConfigMap", "a", json!({"data": {"word": "edited", "not-in-git": "stays"}}));
    wait_until("the edit was undone", || app.word("a").unwrap() == "two");
    assert_eq!(app.ns.get("ConfigMap", "a")["data"]["not-in-git"], "stays");
    app.ns.delete("Secret", "keys");
    app.ns.wait_for("Secret", "keys", "come back", |_| true);
    app.wait_state("Synced", "Healthy");
    let history = app.refresh()["history"].take();
    let deployed: Vec<_> = items(&history).iter().map(|entry| json!([entry["id"], entry["revision"]])).collect();
    assert_eq!(json!(deployed), json!([[0, first], [1, second], [2, third]]));
    recorder.check(&app);
}

#[test]
fn a_waiting_plan_is_suspended_a_failed_one_degraded_and_what_a_person_sets_is_not_healed() {
    let app = App::new();
    let recorder = Recorder::start(&app);
    app.commit(&[&app.source(), &app.terraform(json!({}))]);
    app.create_automated(json!({"selfHeal": true}));
    let status = app.wait_state("Synced", "Suspended");
    let plan = app.ns.get("Terraform", "infra")["status"]["plan"]["pending"].as_str().unwrap().to_owned();
    assert!(message(&named(&status["resources"], "infra")["health"]).contains(&plan), "{status}");

    let by_hand =
        json!({"metadata": {"annotations": {"furrow.dev/approve": plan}}, "spec": {"suspend": true, "interval": "2h"}});
    app.ns.patch("Terraform", "infra", by_hand);
    let healed = app.ns.wait_for("Terraform", "infra", "be healed", |object| object["spec"]["interval"] == "1h");
    assert_eq!(healed["spec"]["suspend"], true);
    assert_eq!(healed["metadata"]["annotations"]["furrow.dev/approve"], plan);
    app.ns.patch("Terraform", "infra", json!({"spec": {"suspend": false}}));
    app.wait_state("Synced", "Healthy");
    assert_eq!(app.note().unwrap(), "hello 1");

    app.repo.commit(&[("infra/broken.tf", "resource {")]);
    app.ns.request_reconcile("GitRepository", "code");
    let status = app.wait_state("Synced", "Degraded");
    assert_eq!(named(&status["resources"], "infra")["health"]["status"], "Degraded");
    recorder.check(&app);
}

#[test]
fn without_self_heal_and_prune_differences_are_only_shown() {
    let app = App::new();
    app.commit(&[&config_map("a", "one"), &config_map("b", "one")]);
    app.create_automated(json!({}));
    app.wait_state("Synced", "Healthy");
    app.ns.patch("ConfigMap", "a", json!({"data": {"word": "edited"}}));
    app.wait_state("OutOfSync", "Healthy");
    assert_eq!((app.refresh()["sync"]["status"].take(), app.word("a").unwrap()), (json!("OutOfSync"), "edited".into()));

    app.patch(json!({"spec": {"ignoreDifferences": [{"kind": "ConfigMap", "jsonPointers": ["/data/word"]}]}}));
    app.wait_state("Synced", "Healthy");
    app.commit(&[&config_map("a", "one")]);
    let status = app.refresh();
    assert_eq!(
        (&named(&status["resources"], "b")["requiresPruning"], items(&status["history"]).len()),
        (&json!(true), 1)
    );
    assert!(app.word("b").is_some());
}

#[test]
fn what_to_prune_is_known_after_the_status_is_lost() {
    let app = App::new();
    let spared = annotated(config_map("spared", "x"), OPTIONS, "Prune=false");
    app.commit(&[&config_map("a", "x"), &config_map("b", "x"), &spared]);
    app.create_automated(json!({"prune": true}));
    app.wait_state("Synced", "Healthy");
    // As a tool that mirrors objects leaves it.
    let mut copy = config_map("copy", "x");
    copy["metadata"]["annotations"] = app.ns.get("ConfigMap", "b")["metadata"]["annotations"].take();
    app.ns.apply(copy);

    app.commit(&[&config_map("a", "x")]);
    app.patch(json!({"status": null}));
    let status = app.refresh();
    assert_eq!(["a", "b", "spared", "copy"].map(|name| app.word(name).is_some()), [true, false, true, true]);
    assert_eq!(named(&status["operationState"]["syncResult"]["resources"], "spared")["status"], "PruneSkipped");
    assert_eq!(status["sync"]["status"], "OutOfSync");
}

#[test]
fn a_broken_or_empty_render_prunes_nothing_until_empty_is_allowed() {
    let app = App::new();
    app.commit(&[&config_map("a", "x")]);
    app.create_automated(json!({"prune": true, "selfHeal": true}));
    app.wait_state("Synced", "Healthy");

    app.repo.commit(&[("flux/all.yaml", "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: a\n bad: [\n")]);
    assert_eq!(app.refresh()["sync"]["status"], "Unknown");
    app.wait_condition("ComparisonError", "all.yaml");
    assert_ended(&app.sync(json!({"prune": true})), "Error", "all.yaml");
    app.repo.commit(&[("flux/all.yaml", "# nothing\n")]);
    app.refresh();
    app.wait_condition("SyncError", "allowEmpty");
    app.repo.remove(&["flux"]);
    app.refresh();
    app.wait_condition("ComparisonError", "flux");
    app.repo.commit(&[("flux/all.yaml", "")]);
    assert_ended(&app.sync(json!({"prune": true})), "Failed", "allowEmpty");
    assert!(app.word("a").is_some());

    app.patch(json!({"spec": {"syncPolicy": {"automated": {"allowEmpty": true}}}}));
    app.repo.commit(&[("flux/all.yaml", "---\n")]);
    assert_eq!((app.refresh()["conditions"].take(), app.word("a")), (Value::Null, None));
}

#[test]
fn a_failed_sync_is_retried_as_told_and_then_left_until_the_next_commit() {
    let app = App::new();
    app.commit(&[&config_map("good", "x"), &config_map("Not_A_Name", "x")]);
    let retry = json!({"limit": 2, "backoff": {"duration": "1s", "factor": 1}});
    app.create(json!({"spec": {"syncPolicy": {"automated": {"selfHeal": true}, "retry": retry}}}));
    let status = app.wait_condition("SyncError", "Not_A_Name");
    assert_ended(&status, "Failed", "retried 2 times");
    assert_eq!((app.refresh()["operationState"].take(), app.word("good")), (status["operationState"].clone(), None));
    assert_eq!(app.argocd.events(APP, &app.name).iter().filter(|it| it.reason == "OperationStarted").count(), 1);

    app.commit(&[&config_map("good", "x")]);
    let status = app.refresh();
    assert_eq!((&status["sync"]["status"], &status["conditions"]), (&json!("Synced"), &Value::Null));
}
