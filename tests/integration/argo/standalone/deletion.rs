//! The cascade finalizer, and the order of prunes.

use std::fs;

use serde_json::{Value, json};

use super::{APP, App, FINALIZER, OPTIONS, REFRESH, WAVE, annotated, assert_ended, config_map, named, secret};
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
    app.patch(json!({"spec": {"project": "gone", "source": {"path": "gone"}}}));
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
        &with("dear", "Prune=false, Delete=confirm"),
    ]);
    app.create(json!({"metadata": {"finalizers": [format!("{FINALIZER}/background")]}}));
    app.sync(json!({}));
    app.argocd.delete(APP, &app.name);
    app.wait_condition("DeletionError", "waiting for confirmation");
    assert!(app.word("plain").is_some());
    app.argocd.annotate(APP, &app.name, "argocd.argoproj.io/deletion-approved", &jiff::Timestamp::now().to_string());
    app.argocd.wait_gone(APP, &app.name);
    assert_eq!(["plain", "kept", "dear"].map(|name| app.word(name).is_some()), [false, true, false]);
}
