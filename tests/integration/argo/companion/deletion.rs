//! Whatever goes first, a destroy has its source, and nothing is left after it.

use std::fs;
use std::path::Path;

use super::*;
use crate::argo::cluster_with;
use crate::support::{scratch, wait_until};

const MODULE: &str = r#"
variable "file" { type = string }
resource "terraform_data" "thing" {
  input = var.file
  provisioner "local-exec" { command = "touch '${self.input}'" }
  provisioner "local-exec" {
    when    = destroy
    command = "rm '${self.input}'"
  }
}
"#;

/// Applies what Argo CD would, and waits until `file` is made.
fn deploy(app: &App, source: &str, file: &Path) {
    app.ns.apply_secret("settings", &[("file", file.to_str().unwrap())]);
    let spec = json!({
        "interval": "1h", "approvePlan": "auto", "destroyResourcesOnDeletion": true,
        "sourceRef": {"kind": SOURCE, "name": source}, "varsFrom": [{"kind": "Secret", "name": "settings"}],
    });
    let metadata = json!({"name": "stack"});
    app.ns.apply(json!({"apiVersion": "infra.contrib.fluxcd.io/v1alpha2", "kind": "Terraform", "metadata": metadata, "spec": spec}));
    app.ns.wait_ready("Terraform", "stack");
    assert!(file.exists());
    for (kind, name) in [(SOURCE, source), ("Secret", "settings")] {
        app.ns.wait_for(kind, name, "be in use", |it| it["metadata"]["finalizers"].to_string().contains("in-use"));
    }
}

fn wait_nothing_is_left(app: &App) {
    let names = |kind| app.ns.list(kind).into_iter().map(|it| it["metadata"]["name"].as_str().unwrap().to_owned());
    wait_until("the objects to be gone", || names("Terraform").chain(names(SOURCE)).count() == 0);
    // The state, with its ledger and versions, outlives its object.
    wait_until("the Secrets to be gone", || names("Secret").all(|name| name != "settings" && name != "login"));
    assert!(app.ns.list("Secret").iter().all(|it| it["metadata"]["finalizers"].is_null()));
    wait_until("the record to be gone", || {
        let records = app
            .argocd
            .kubectl()
            .args(["get", "secrets", "-l", "furrow.dev/generated-record", "-o"])
            .arg(r#"go-template={{range .items}}{{index .data "record.json" | base64decode}}{{end}}"#)
            .succeeds();
        !records.contains(&app.name)
    });
}

#[test]
fn deleting_everything_at_once_destroys_first_and_leaves_nothing() {
    for is_generated in [false, true] {
        let (app, repo, dir) = (App::new(companion()), private_repo(), scratch());
        let (commit, file) = (repo.commit(&[("main.tf", MODULE)]), dir.path().join("made"));
        app.register("repository", &repo.url(), &LOGIN);
        app.create(&repo.url());
        app.wait_fetched(&commit);
        let mut own = source_manifest("own", &repo.url());
        own["spec"]["secretRef"] = json!({"name": "login"});
        app.ns.apply_secret("login", &LOGIN);
        app.ns.apply(own);
        deploy(&app, if is_generated { &app.name } else { "own" }, &file);

        let all = ["secret/login", "secret/settings", "gitrepository/own", "terraform/stack"];
        app.ns.kubectl().arg("delete").args(all).args(["--cascade=foreground", "--wait=false"]).succeeds();
        app.argocd.delete(APP, &app.name);
        wait_nothing_is_left(&app);
        assert!(!file.exists());
    }
}

#[test]
fn without_its_application_a_source_keeps_its_last_commit_for_a_destroy_after_a_restart() {
    let cluster = cluster_with(&["--argo", "companion"]);
    let (app, repo, dir) = (App::new(&cluster), private_repo(), scratch());
    let (commit, file) = (repo.commit(&[("main.tf", MODULE)]), dir.path().join("made"));
    app.register("repository", &repo.url(), &LOGIN);
    app.create(&repo.url());
    deploy(&app, &app.name, &file);

    app.argocd.remove(APP, &app.name);
    app.ns.wait_event(SOURCE, &app.name, "ApplicationGone");
    repo.commit(&[("main.tf", "not for the tenant's eyes")]);
    let source = app.ns.reconcile(SOURCE, &app.name);
    assert!(is_ready(&source) && revision(&source) == format!("main@sha1:{commit}"), "{source}");

    cluster.controller().kill();
    fs::remove_dir_all(cluster.controller().data_dir().join("artifacts")).unwrap();
    app.ns.delete("Terraform", "stack");
    app.ns.delete("Secret", "settings");
    cluster.controller().start_with(&["--argo", "companion"]);
    wait_nothing_is_left(&app);
    assert!(!file.exists());
}
