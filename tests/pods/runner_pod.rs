//! What the cluster allows a runner pod, and what an object says when it doesn't.

use std::process::Command;

use serde_json::{Value, json};

use crate::installation::{IMAGE, enforce_restricted, kubectl_on_running, namespace, node_ip};
use crate::support::{Namespace, Repo, Run, condition};

const NAME: &str = "hello";
const POD: &str = "hello-tf-runner";
const MODULE: &str = r#"
resource "terraform_data" "greeting" { input = "hello" }
output "greeting" { value = terraform_data.greeting.output }
"#;

/// Makes the object, with this pod spec as its template. The repository must be kept.
fn start(ns: &Namespace, pod_spec: Value) -> Repo {
    let repo = Repo::ssh_on(node_ip());
    repo.commit(&[("main.tf", MODULE)]);
    ns.apply_secret("ssh", &repo.ssh_server().secret());
    ns.apply(json!({
        "apiVersion": "source.toolkit.fluxcd.io/v1", "kind": "GitRepository", "metadata": {"name": NAME},
        "spec": {"url": repo.url(), "ref": {"branch": "main"}, "secretRef": {"name": "ssh"}, "interval": "1h"},
    }));
    ns.apply(json!({
        "apiVersion": "infra.contrib.fluxcd.io/v1alpha2", "kind": "Terraform", "metadata": {"name": NAME},
        "spec": {
            "sourceRef": {"kind": "GitRepository", "name": NAME},
            "interval": "1h",
            "retryInterval": "3s",
            "approvePlan": "auto",
            "writeOutputsToSecret": {"name": "outputs"},
            "runnerPodTemplate": {"spec": pod_spec},
        },
    }));
    repo
}

#[track_caller]
fn wait_applied(ns: &Namespace) {
    ns.wait_ready("Terraform", NAME);
    assert_eq!(ns.secret("outputs")["greeting"], "hello");
}

fn in_runner(ns: &Namespace, script: &str) -> String {
    kubectl_on_running(ns, POD).args(["exec", POD, "--", "sh", "-ec", script]).succeeds()
}

#[test]
#[ignore = "needs the one-node cluster: make test-pods"]
fn it_starts_under_the_restricted_level_and_a_quota_with_the_charts_defaults() {
    let ns = namespace();
    enforce_restricted(ns.name());
    let hard = json!({
        "requests.cpu": "1", "requests.memory": "1Gi", "requests.ephemeral-storage": "2Gi",
        "limits.cpu": "4", "limits.memory": "8Gi", "limits.ephemeral-storage": "16Gi", "pods": "0",
    });
    ns.apply(json!({"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "all"}, "spec": {"hard": hard}}));
    ns.wait_for("ResourceQuota", "all", "be enforced", |quota| quota["status"]["used"].is_object());

    let _repo = start(&ns, json!({}));
    ns.wait_event("Terraform", NAME, "RunnerQuotaExhausted");
    ns.patch("ResourceQuota", "all", json!({"spec": {"hard": {"pods": "1"}}}));
    wait_applied(&ns);

    let used = ns.get("ResourceQuota", "all")["status"]["used"].take();
    assert!(used.as_object().unwrap().values().all(|amount| amount != "0"), "{used}");
    let pod = ns.get("Pod", POD);
    assert_eq!(pod["spec"]["initContainers"][0]["resources"], pod["spec"]["containers"][0]["resources"]);
    assert_eq!(pod["metadata"]["labels"]["team"], "platform");
    assert_eq!(pod["spec"]["imagePullSecrets"], json!([{"name": "pull"}]));
    assert_eq!(pod["spec"]["tolerations"][0]["key"], "runners");
}

#[test]
#[ignore = "needs the one-node cluster: make test-pods"]
fn a_template_that_breaks_the_namespaces_level_is_refused_in_the_api_servers_words() {
    let ns = namespace();
    enforce_restricted(ns.name());
    let _repo = start(&ns, json!({"securityContext": {"runAsUser": 0}}));

    let ready = ns.wait_failed("Terraform", NAME, r#"violates PodSecurity "restricted:latest""#);
    assert!(ready.message.contains("runAsUser=0"), "{ready:?}");
    assert_eq!(ns.try_get("Pod", POD), None);

    ns.patch("Terraform", NAME, json!({"spec": {"runnerPodTemplate": null}}));
    wait_applied(&ns);
}

#[test]
#[ignore = "needs the one-node cluster: make test-pods"]
fn a_missing_image_is_named_and_the_object_heals_when_it_arrives() {
    const LATE: &str = "furrow.test/late:test";
    let ns = namespace();
    let _repo = start(&ns, json!({"image": LATE}));

    let ready = ns.wait_failed("Terraform", NAME, LATE);
    assert!(ready.message.contains("ImagePull"), "{ready:?}");

    Command::new("ctr").args(["--namespace", "k8s.io", "images", "tag", IMAGE, LATE]).succeeds();
    wait_applied(&ns);
    assert_eq!(ns.get("Pod", POD)["spec"]["containers"][0]["image"], LATE);
}

#[test]
#[ignore = "needs the one-node cluster: make test-pods"]
fn the_tf_runner_account_is_used_and_never_given_up_unnoticed() {
    let ns = namespace();
    let account = json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "tf-runner"}});
    ns.apply(&account);
    let _repo = start(&ns, json!({}));
    wait_applied(&ns);
    assert_eq!(ns.get("Pod", POD)["spec"]["serviceAccountName"], "tf-runner");
    in_runner(&ns, "test -s /var/run/secrets/kubernetes.io/serviceaccount/token");

    ns.delete("ServiceAccount", "tf-runner");
    ns.request_reconcile("Terraform", NAME);
    ns.wait_failed("Terraform", NAME, r#"ServiceAccount "tf-runner""#);
    assert_eq!(condition(&ns.get("Terraform", NAME), "Stalled").status, "True");
    assert!(ns.list("Pod").iter().all(|pod| pod["spec"]["serviceAccountName"] == "tf-runner"));

    ns.apply(&account);
    ns.request_reconcile("Terraform", NAME);
    wait_applied(&ns);
}

#[test]
#[ignore = "needs the one-node cluster: make test-pods"]
fn a_user_that_the_image_lacks_gets_a_passwd_entry_and_a_home() {
    let ns = namespace();
    let _repo = start(&ns, json!({"securityContext": {"runAsUser": 4321, "readOnlyRootFilesystem": true}}));
    wait_applied(&ns);

    let entry = in_runner(&ns, "getent passwd 4321");
    assert_eq!(entry.split(':').nth(5), Some(in_runner(&ns, "echo $HOME").trim()), "{entry}");
    // Without an entry ssh refuses to start, even only to print its settings.
    in_runner(&ns, r#"ssh -G localhost; touch "$HOME/writable" /tmp/writable"#);
}
