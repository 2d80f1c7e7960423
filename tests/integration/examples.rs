//! The examples that need no cloud, changed only in their Git URL. The pod tests run `ec2`.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use crate::support::{Cluster, Namespace, Repo, Run, checkout, is_ready, scratch};

const PLACEHOLDER_URL: &str = "https://git.example.com/team/furrow.git";

fn read(path: &str) -> String {
    fs::read_to_string(checkout().join(path)).unwrap()
}

/// Commits the example's module where this repository has it.
fn commit_module(repo: &Repo, example: &str) -> String {
    let path = format!("examples/{example}/terraform/main.tf");
    repo.commit(&[(&path, &read(&path))])
}

fn apply_manifests(ns: &Namespace, repo: &Repo, example: &str) {
    let source = read(&format!("examples/{example}/flux/git-repository.yaml"));
    assert!(source.contains(PLACEHOLDER_URL));
    ns.apply(source.replace(PLACEHOLDER_URL, &repo.url()));
    ns.apply(read(&format!("examples/{example}/flux/terraform.yaml")));
}

fn wait_for_text(ns: &Namespace, file: &Path, text: &str) {
    ns.wait_for("Terraform", "no-cloud", "write its greeting", |object| {
        is_ready(object) && fs::read_to_string(file).is_ok_and(|found| found == text)
    });
}

#[test]
fn no_cloud_writes_its_file_and_outputs_repairs_drift_and_cleans_up() {
    let (repo, files) = (Repo::http(), scratch());
    let ns = Cluster::shared().namespace();
    // A process runner has no /tmp of its own.
    let variables = json!({"directory": files.path()}).to_string();
    repo.commit(&[("examples/no-cloud/terraform/terraform.tfvars.json", &variables)]);
    let commit = commit_module(&repo, "no-cloud");
    apply_manifests(&ns, &repo, "no-cloud");

    let object = ns.wait_ready("Terraform", "no-cloud");
    assert_eq!(object["status"]["lastAppliedRevision"], format!("main@sha1:{commit}"));
    let outputs = ns.secret("no-cloud-outputs");
    let greeting = format!("Hello, world, from {}!\n", outputs["sender"]);
    let file = files.path().join("greeting.txt");
    assert_eq!(outputs["greeting"], greeting);
    assert_eq!(fs::read_to_string(&file).unwrap(), greeting);

    fs::write(&file, "vandalized").unwrap();
    ns.request_reconcile("Terraform", "no-cloud");
    wait_for_text(&ns, &file, &greeting);

    fs::remove_file(&file).unwrap();
    ns.request_reconcile("Terraform", "no-cloud");
    wait_for_text(&ns, &file, &greeting);

    // In the order of `kubectl delete -f flux/`.
    ns.delete("GitRepository", "no-cloud");
    ns.delete("Terraform", "no-cloud");
    ns.wait_gone("Terraform", "no-cloud");
    assert!(!file.exists());
    ns.wait_gone("GitRepository", "no-cloud");
}

const MANUAL: &str = "manual-approval";

fn wait_for_plan(ns: &Namespace) -> String {
    let pending = |object: &Value| object["status"]["plan"]["pending"].as_str().map(str::to_owned);
    let object = ns.wait_for("Terraform", MANUAL, "have a plan", |object| pending(object).is_some());
    pending(&object).unwrap()
}

fn wait_for_password(ns: &Namespace, plan: &str) -> String {
    ns.wait_for("Terraform", MANUAL, "apply the plan", |object| {
        is_ready(object) && object["status"]["plan"]["lastApplied"] == plan
    });
    ns.secret("database-password")["password"].clone()
}

#[test]
fn manual_approval_makes_and_rotates_its_password_only_when_approved() {
    let repo = Repo::http();
    let ns = Cluster::shared().namespace();
    commit_module(&repo, MANUAL);
    apply_manifests(&ns, &repo, MANUAL);

    let creation = wait_for_plan(&ns);
    ns.reconcile("Terraform", MANUAL);
    assert_eq!(ns.try_get("Secret", "database-password"), None);
    ns.annotate("Terraform", MANUAL, "furrow.dev/approve", &creation);
    let password = wait_for_password(&ns, &creation);
    assert_eq!(password.len(), 24);

    ns.patch("Terraform", MANUAL, json!({"spec": {"vars": [{"name": "rotation", "value": 2}]}}));
    let rotation = wait_for_plan(&ns);
    assert_ne!(rotation, creation);
    ns.reconcile("Terraform", MANUAL);
    assert_eq!(ns.secret("database-password")["password"], password);

    ns.patch("Terraform", MANUAL, json!({"spec": {"approvePlan": rotation}}));
    assert_ne!(wait_for_password(&ns, &rotation), password);
}

/// What they do to plans is tested beside `policy`.
#[test]
fn the_api_server_takes_the_policies() {
    let mut kubectl = Cluster::shared().kubectl();
    let created =
        kubectl.args(["create", "--dry-run=server", "-f"]).arg(checkout().join("examples/policies")).succeeds();
    assert_eq!(created.lines().filter(|line| line.starts_with("planpolicy.furrow.dev/")).count(), 5, "{created}");
}
