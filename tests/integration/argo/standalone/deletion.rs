//! The cascade finalizer, and the order of prunes.

use std::fs;

use serde_json::{Value, json};

use super::{APP, App, FINALIZER, OPTIONS, REFRESH, WAVE, annotated, assert_ended, config_map, merged, named, secret};
use crate::support::wait_until;

/// Its destroy says that it has begun, and waits while the gate is shut.
const GATED: &str = r#"resource "terraform_data" "gated" {
  input = var.cloud
  provisioner "local-exec" {
    when    = destroy
    command = "touch '${self.input}/destroying'; while [ -e '${self.input}/gate' ]; do sleep 0.05; done"
  }
}"#;

/// One Secret shares the Terraform object's wave, so Argo CD would delete the two together.
fn deployed() -> App {
    let app = App::new();
    app.repo.commit(&[("infra/gated.tf", GATED), ("flux/stays.json", &config_map("stays", "x").to_string())]);
    let vars = json!([{"kind": "Secret", "name": "vars"}]);
    let terraform = app.terraform(json!({"approvePlan": "auto", "destroyResourcesOnDeletion": true, "varsFrom": vars}));
    let unused = annotated(secret("unused", json!({})), WAVE, "1");
    app.commit(&[&app.source(), &secret("vars", json!({"word": "howdy"})), &annotated(terraform, WAVE, "1"), &unused]);
    app.create_automated(json!({"prune": true}));
    wait_until("the note was made", || app.note().is_some_and(|note| note == "howdy 1"));
    app.wait_state("Synced", "Healthy");
    fs::write(app.cloud.path().join("gate"), "").unwrap();
    app
}

const THE_REST: [(&str, &str); 3] = [("GitRepository", "code"), ("Secret", "vars"), ("Secret", "unused")];

#[track_caller]
fn assert_destroyed_first(app: &App) {
    wait_until("the destroy had begun", || app.cloud.path().join("destroying").exists());
    app.wait("show the deletion", |status| named(&status["resources"], "infra")["health"]["status"] == "Progressing");
    for (kind, name) in THE_REST {
        assert_eq!(app.ns.get(kind, name)["metadata"]["deletionTimestamp"], Value::Null, "{kind} {name}");
    }
    fs::remove_file(app.cloud.path().join("gate")).unwrap();
    THE_REST.iter().for_each(|(kind, name)| app.ns.wait_gone(kind, name));
    assert_eq!((app.note(), app.ns.try_get("Terraform", "infra")), (None, None));
}

#[test]
fn a_cascade_destroys_the_infrastructure_before_source_and_secrets_go() {
    let app = deployed();
    app.patch(json!({"spec": {"source": {"path": "gone"}}}));
    app.argocd.delete(APP, &app.name);
    assert_destroyed_first(&app);
    app.argocd.wait_gone(APP, &app.name);
    assert_eq!(app.word("stays"), None);
}

#[test]
fn so_does_a_prune() {
    let app = deployed();
    app.repo.remove(&["flux/all.yaml"]);
    app.argocd.annotate(APP, &app.name, REFRESH, "hard");
    app.wait_running("waiting for deletion of Terraform");
    assert_destroyed_first(&app);
    assert_ended(&app.ended(), "Succeeded", "");
    assert!(app.word("stays").is_some());
}

#[test]
fn a_cascade_keeps_what_asks_to_be_kept_and_waits_for_a_confirmation() {
    let app = App::new();
    let with = |name, option| annotated(config_map(name, "x"), OPTIONS, option);
    app.commit(&[
        &config_map("plain", "x"),
        &with("kept", "Delete=false"),
        &annotated(config_map("fluxs", "x"), "kustomize.toolkit.fluxcd.io/prune", "disabled"),
        &with("dear", "Prune=false, Delete=confirm"),
    ]);
    app.create(json!({"metadata": {"finalizers": [format!("{FINALIZER}/background")]}}));
    app.sync(json!({}));
    app.argocd.delete(APP, &app.name);
    app.wait_condition("DeletionError", "waiting for confirmation");
    assert!(app.word("plain").is_some());
    app.argocd.annotate(APP, &app.name, "argocd.argoproj.io/deletion-approved", &jiff::Timestamp::now().to_string());
    app.argocd.wait_gone(APP, &app.name);
    assert_eq!(["plain", "kept", "fluxs", "dear"].map(|name| app.word(name).is_some()), [false, true, true, false]);
}

#[test]
fn a_cascade_deletes_only_what_the_project_permits_in_this_cluster() {
    let app = App::new();
    app.commit(&[&config_map("a", "x"), &secret("forbidden", json!({}))]);
    app.create(json!({"metadata": {"finalizers": [FINALIZER]}}));
    app.sync(json!({}));
    app.patch(json!({"spec": {"project": app.name, "destination": {"server": "https://other.test"}}}));
    app.argocd.delete(APP, &app.name);
    app.wait_condition("DeletionError", "other.test");
    app.patch(json!({"spec": {"destination": {"server": "https://kubernetes.default.svc"}}}));
    app.wait_condition("DeletionError", "does not exist");
    assert!(app.word("a").is_some());

    app.argocd.apply(json!({
        "apiVersion": "argoproj.io/v1alpha1", "kind": "AppProject", "metadata": {"name": app.name},
        "spec": {
            "destinations": [{"server": "*", "namespace": "*"}],
            "namespaceResourceBlacklist": [{"group": "", "kind": "Secret"}],
        },
    }));
    app.argocd.wait_gone(APP, &app.name);
    assert_eq!((app.word("a"), app.ns.try_get("Secret", "forbidden").is_some()), (None, true));
}

#[test]
fn what_the_spec_guards_now_is_not_pruned_by_an_earlier_operation_or_one_with_its_own_options() {
    let app = App::new();
    let late = annotated(config_map("late", "x"), WAVE, "1");
    app.commit(&[&config_map("dear", "x")]);
    app.create_automated(json!({"prune": true}));
    app.wait_state("Synced", "Healthy");
    app.commit(&[&merged(app.source(), json!({"spec": {"suspend": true}})), &late]);
    app.argocd.annotate(APP, &app.name, REFRESH, "normal");
    app.wait_running("Suspended");
    app.patch(json!({"spec": {"syncPolicy": {"automated": null}}}));
    app.ns.patch("GitRepository", "code", json!({"spec": {"suspend": false}}));
    assert_ended(&app.ended(), "Succeeded", "");
    assert!(app.word("dear").is_some());

    app.commit(&[&late]);
    app.patch(json!({"spec": {"syncPolicy": {"syncOptions": ["FluxSubsystem=true", "Prune=false"]}}}));
    assert_ended(&app.sync(json!({"prune": true, "syncOptions": ["ApplyOutOfSyncOnly=true"]})), "Succeeded", "");
    assert!(app.word("dear").is_some());
}
