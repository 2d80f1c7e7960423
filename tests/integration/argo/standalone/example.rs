//! An Application as a Flamingo user wrote it, from the first comparison to the instance in moto.

use std::fs;
use std::net::Ipv4Addr;

use serde_json::json;

use super::schema::Recorder;
use super::{APP, ARGOCD, App, TRACKING_ID, assert_ended, items};
use crate::argo::cluster_with;
use crate::support::{Moto, Namespace, Repo, Run, checkout, scratch};

const URL: &str = "ssh://git@git.example.com/team/terraform-infrastructure.git";

#[test]
fn the_example_waits_for_a_sync_and_then_makes_its_instance() {
    let (cluster, moto) = (cluster_with(&["--argo", "standalone"]), Moto::start(Ipv4Addr::LOCALHOST.into()));
    let open = |name| Namespace::open(&cluster.kubeconfig(), name);
    let (ns, argocd) = (open("dev-infra").with_timeout(Moto::PATIENCE), open(ARGOCD).with_timeout(Moto::PATIENCE));
    let app = App { name: "tf-application".into(), ns, argocd, repo: Repo::ssh(), cloud: scratch() };
    let (url, server) = (app.repo.url(), app.repo.ssh_server());
    let read = |path| fs::read_to_string(checkout().join("examples/ec2").join(path)).unwrap().replace(URL, &url);
    let commit = app.repo.commit(&[
        ("flux/git-repository.yaml", &read("flux/git-repository.yaml")),
        ("flux/terraform.yaml", &read("flux/terraform.yaml")),
        ("terraform/main.tf", &read("terraform/main.tf")),
        ("terraform/moto_override.tf", &moto.provider_override()),
    ]);
    app.argocd.apply(json!({
        "apiVersion": "v1", "kind": "Secret",
        "metadata": {"name": "repository", "labels": {"argocd.argoproj.io/secret-type": "repository"}},
        "stringData": {"url": url, "sshPrivateKey": server.identity()},
    }));
    app.argocd.apply(json!({
        "apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "argocd-ssh-known-hosts-cm"},
        "data": {"ssh_known_hosts": server.known_hosts()},
    }));
    let recorder = Recorder::start(&app);
    app.argocd.apply(include_str!("application.yaml").replace(URL, &url));

    app.wait_state("OutOfSync", "Missing");
    let status = app.refresh();
    assert_eq!((&status["sync"]["revision"], &status["operationState"]), (&json!(commit), &json!(null)));
    assert!(!cluster.kubectl().args(["get", "namespaces"]).succeeds().contains("dev-infra"));

    assert_ended(&app.sync(json!({})), "Succeeded", "successfully synced");
    app.ns.apply_secret("ssh-credentials", &server.secret());
    let keys = [("AWS_ACCESS_KEY_ID", "test-key-id"), ("AWS_SECRET_ACCESS_KEY", "test-secret-key")];
    app.ns.apply_secret("aws-credentials", &keys);
    app.ns.request_reconcile("GitRepository", "gitops-book-tf");
    let terraform = app.ns.wait_ready("Terraform", "gitops-book-tf");
    let status = app.wait_state("Synced", "Healthy");
    let instances = moto.instances();
    assert_eq!((instances.len(), instances[0].tags["Name"].as_str()), (1, "EC2Instance"));
    let id = "tf-application:infra.contrib.fluxcd.io/Terraform:dev-infra/gitops-book-tf";
    assert_eq!(terraform["metadata"]["annotations"][TRACKING_ID], id);
    assert_eq!((items(&status["resources"]).len(), &status["conditions"]), (2, &json!(null)));
    assert_eq!((&status["history"][0]["id"], &status["history"][0]["revision"]), (&json!(0), &json!(commit)));
    app.ns.wait_ready("GitRepository", "tf-application");
    app.argocd.wait_event(APP, &app.name, "OperationCompleted");
    assert!(recorder.check(&app).iter().any(|version| version["status"]["operationState"]["phase"] == "Running"));
}
