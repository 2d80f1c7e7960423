//! Syncs that a person asks for, and waves.

use serde_json::{Value, json};

use super::schema::Recorder;
use super::{APP, App, OPTIONS, TRACKING_ID, WAVE, annotated, assert_ended, config_map, items, merged};
use crate::support::{Run, wait_until};

#[test]
fn an_operation_can_be_dry_partial_at_a_revision_or_pruning() {
    let app = App::new();
    let recorder = Recorder::start(&app);
    let old = app.commit(&[&config_map("a", "old"), &config_map("b", "old")]);
    app.create(json!({"spec": {"revisionHistoryLimit": 2}}));
    let dry = app.sync(json!({"dryRun": true}));
    assert_ended(&dry, "Succeeded", "");
    assert_eq!((items(&dry["operationState"]["syncResult"]["resources"]).len(), app.word("a")), (2, None));

    let partial = app.sync(json!({"resources": [{"kind": "ConfigMap", "name": "b"}]}));
    assert_eq!((app.word("a"), app.word("b").is_some(), &partial["history"]), (None, true, &Value::Null));
    assert_ended(&app.sync(json!({"resources": [{"kind": "ConfigMap", "name": "typo"}]})), "Failed", "typo");

    let new = app.commit(&[&config_map("a", "new")]);
    let status = app.sync(json!({"revision": old}));
    assert_eq!((app.word("a").unwrap().as_str(), &status["sync"]["revision"]), ("old", &json!(new)));
    assert_eq!(app.sync(json!({}))["sync"]["status"], "OutOfSync");
    assert_eq!((app.word("a").unwrap().as_str(), app.word("b").is_some()), ("new", true));
    app.sync(json!({"prune": true, "dryRun": true}));
    assert!(app.word("b").is_some());

    let status = app.sync(json!({"prune": true, "syncOptions": ["ApplyOutOfSyncOnly=true"]}));
    assert_eq!((app.word("b"), &status["sync"]["status"]), (None, &json!("Synced")));
    assert_eq!(items(&status["operationState"]["syncResult"]["resources"]).len(), 1, "{status}");
    assert_eq!(items(&status["history"]).iter().map(|entry| entry["id"].as_i64().unwrap()).collect::<Vec<_>>(), [1, 2]);
    assert_ended(&app.sync(json!({"revision": "no-such-branch"})), "Error", "no-such-branch");
    assert_ended(&app.sync(json!({"manifests": ["{}"]})), "Error", "operation.sync.manifests");
    recorder.check(&app);
}

#[test]
fn a_wave_waits_for_health_and_can_be_terminated_or_fail() {
    let app = App::new();
    let suspended = merged(app.source(), json!({"spec": {"suspend": true}}));
    let late = annotated(config_map("late", "x"), WAVE, "1");
    app.commit(&[&suspended, &late]);
    app.create(json!({}));
    app.start(json!({}));
    app.wait_running("waiting for healthy state of GitRepository");
    app.patch(json!({"status": {"operationState": {"phase": "Terminating"}}}));
    assert_ended(&app.ended(), "Failed", "terminated");

    app.commit(&[&merged(app.source(), json!({"spec": {"ref": {"branch": "absent"}}})), &late]);
    assert_ended(&app.sync(json!({})), "Failed", "is Degraded");
    assert_eq!(app.word("late"), None);
}

#[test]
fn an_automated_sync_that_waits_gives_way_to_a_newer_commit() {
    let app = App::new();
    let late = annotated(config_map("late", "x"), WAVE, "1");
    app.commit(&[&merged(app.source(), json!({"spec": {"suspend": true}})), &late]);
    app.create_automated(json!({}));
    app.wait_running("Suspended");
    app.commit(&[&app.source(), &late]);
    app.refresh();
    app.wait_state("Synced", "Healthy");
}

#[test]
fn a_prune_that_asks_for_it_waits_for_a_fresh_confirmation() {
    let (app, approved) = (App::new(), "argocd.argoproj.io/deletion-approved");
    app.commit(&[&config_map("a", "x"), &annotated(config_map("dear", "x"), OPTIONS, "Prune=confirm")]);
    app.create(json!({"metadata": {"annotations": {approved: "2020-01-01T00:00:00Z"}}}));
    app.sync(json!({}));
    app.commit(&[&config_map("a", "x")]);
    app.start(json!({"prune": true}));
    app.wait_running("waiting for confirmation");
    assert!(app.word("dear").is_some());
    app.argocd.annotate(APP, &app.name, approved, &jiff::Timestamp::now().to_string());
    assert_ended(&app.ended(), "Succeeded", "");
    assert_eq!(app.word("dear"), None);
}

#[test]
fn the_namespace_is_made_untracked_and_follows_its_managed_metadata() {
    let app = App::new();
    let name = format!("{}-made", app.name);
    let read =
        || serde_json::from_str::<Value>(&app.ns.kubectl().args(["get", "ns", &name, "-ojson"]).succeeds()).unwrap();
    app.commit(&[&config_map("a", "x")]);
    app.create(json!({"spec": {"destination": {"namespace": name}}}));
    assert_ended(&app.sync(json!({})), "Failed", "not found");

    let (options, managed) = (["FluxSubsystem=true", "CreateNamespace=true"], json!({"labels": {"team": "red"}}));
    app.patch(
        json!({"spec": {"syncPolicy": {"syncOptions": options, "managedNamespaceMetadata": managed, "automated": {}}}}),
    );
    app.wait_state("Synced", "Healthy");
    let metadata = read()["metadata"].take();
    assert_eq!((&metadata["labels"]["team"], &metadata["annotations"][TRACKING_ID]), (&json!("red"), &Value::Null));
    app.patch(json!({"spec": {"syncPolicy": {"managedNamespaceMetadata": {"labels": {"team": "blue"}}}}}));
    wait_until("the label had changed", || read()["metadata"]["labels"]["team"] == "blue");
}

#[test]
fn a_wave_waits_for_a_plan_to_be_approved() {
    let app = App::new();
    app.commit(&[&app.source(), &app.terraform(json!({})), &annotated(config_map("late", "x"), WAVE, "1")]);
    app.create(json!({"operation": {"sync": {}}}));
    app.wait_running("infra (Suspended)");
    assert_eq!(app.word("late"), None);
    let plan = app.ns.get("Terraform", "infra")["status"]["plan"]["pending"].take();
    app.ns.annotate("Terraform", "infra", "furrow.dev/approve", plan.as_str().unwrap());
    assert_ended(&app.ended(), "Succeeded", "");
    assert!(app.note().is_some() && app.word("late").is_some());
}

#[test]
fn an_operations_own_source_is_synced_and_leaves_the_generated_one_alone() {
    let app = App::new();
    app.commit(&[&config_map("a", "x")]);
    let options = ["FluxSubsystem=true", "AutoCreateFluxResources=true"];
    app.create(json!({"spec": {"syncPolicy": {"syncOptions": options}}}));
    app.sync(json!({}));
    let generation = || app.ns.get("GitRepository", &app.name)["metadata"]["generation"].take();
    let before = generation();

    let listed = config_map("b", "listed").to_string();
    let second =
        app.repo.commit(&[("other/kustomization.yaml", "resources: [b.manifest]"), ("other/b.manifest", &listed)]);
    let source = json!({"repoURL": app.repo.url(), "targetRevision": second, "path": "other"});
    assert_ended(&app.sync(json!({"source": source})), "Succeeded", "");
    assert_eq!((app.word("b").unwrap().as_str(), generation()), ("listed", before));
}
