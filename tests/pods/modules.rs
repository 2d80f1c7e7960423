//! Modules that need something of their pod: ssh, the cluster's API, or another image.

use serde_json::{Value, json};

use crate::installation::{assert_no_right_is_missing, enforce_restricted, kubectl_on_running, namespace, node_ip};
use crate::support::{Namespace, Repo, Run};

/// Commits the files, and makes the source `code` of them. The repository must be kept.
pub fn source(ns: &Namespace, files: &[(&str, &str)]) -> Repo {
    let repo = Repo::ssh_on(node_ip());
    repo.commit(files);
    ns.apply_secret("ssh", &repo.ssh_server().secret());
    ns.apply(json!({
        "apiVersion": "source.toolkit.fluxcd.io/v1", "kind": "GitRepository", "metadata": {"name": "code"},
        "spec": {"url": repo.url(), "ref": {"branch": "main"}, "secretRef": {"name": "ssh"}, "interval": "1h"},
    }));
    repo
}

/// Makes an object for the folder `name`, whose outputs go to the Secret `name`.
pub fn make(ns: &Namespace, name: &str, mut spec: Value) {
    let usual = json!({
        "sourceRef": {"kind": "GitRepository", "name": "code"}, "path": name, "interval": "1h", "retryInterval": "3s",
        "approvePlan": "auto", "writeOutputsToSecret": {"name": name},
    });
    spec.as_object_mut().unwrap().extend(usual.as_object().unwrap().clone());
    ns.apply(json!({"apiVersion": "infra.contrib.fluxcd.io/v1alpha2", "kind": "Terraform", "metadata": {"name": name}, "spec": spec}));
}

#[test]
#[ignore = "needs the one-node cluster: make test-pods"]
fn a_module_is_fetched_over_ssh_with_a_mapped_key() {
    let (library, ns) = (Repo::ssh_on(node_ip()), namespace());
    enforce_restricted(ns.name());
    library.commit(&[("main.tf", r#"output "word" { value = "private" }"#)]);
    ns.apply_secret("library", &library.ssh_server().secret());
    let caller = format!(
        "module \"library\" {{ source = \"git::{}?ref=main\" }}\noutput \"word\" {{ value = module.library.word }}",
        library.url()
    );
    let _repo = source(&ns, &[("app/main.tf", &caller)]);
    let mapping = |key, path| json!({"secretRef": {"name": "library", "key": key}, "location": "home", "path": path});
    make(
        &ns,
        "app",
        json!({"fileMappings": [mapping("identity", ".ssh/id_ed25519"), mapping("known_hosts", ".ssh/known_hosts")]}),
    );
    ns.wait_ready("Terraform", "app");
    assert_eq!(ns.secret("app")["word"], "private");
}

#[test]
#[ignore = "needs the one-node cluster: make test-pods"]
fn the_kubernetes_provider_and_remote_state_work_under_an_account() {
    let ns = namespace();
    let reader = r#"
        variable "namespace" {}
        variable "prefix" {}
        data "terraform_remote_state" "first" {
          backend = "kubernetes"
          config  = { secret_suffix = "first", namespace = var.namespace, in_cluster_config = true }
        }
        resource "kubernetes_config_map_v1" "copy" {
          metadata {
            name      = "copy"
            namespace = var.namespace
          }
          data = { word = "${var.prefix}${data.terraform_remote_state.first.outputs.word}" }
        }"#;
    let _repo = source(&ns, &[("first/main.tf", r#"output "word" { value = "shared" }"#), ("second/main.tf", reader)]);
    for command in [
        "serviceaccount deployer",
        "role deployer --verb=get,list,create,update,patch,delete --resource=secrets,configmaps,leases",
        &format!("rolebinding deployer --role=deployer --serviceaccount={}:deployer", ns.name()),
        "configmap settings --from-literal=prefix=un",
    ] {
        ns.kubectl().arg("create").args(command.split(' ')).succeeds();
    }
    make(&ns, "first", json!({}));
    let second = json!({
        "serviceAccountName": "deployer", "dependsOn": [{"name": "first"}], "storeReadablePlan": "human",
        "destroyResourcesOnDeletion": true, "varsFrom": [{"kind": "ConfigMap", "name": "settings"}],
        "vars": [{"name": "namespace", "valueFrom": {"fieldRef": {"fieldPath": "metadata.namespace"}}}],
    });
    make(&ns, "second", second);
    ns.wait_ready("Terraform", "second");
    assert_eq!(ns.get("ConfigMap", "copy")["data"]["word"], "unshared");

    ns.delete("ConfigMap", "settings");
    ns.delete("Terraform", "second");
    for name in ["copy", "settings", "tfplan-default-second"] {
        ns.wait_gone("ConfigMap", name);
    }
    assert_no_right_is_missing();
}

#[test]
#[ignore = "needs the one-node cluster: make test-pods"]
fn an_image_with_only_terraform_serves_once_an_old_runner_pod_is_out_of_the_way() {
    let ns = namespace();
    enforce_restricted(ns.name());
    let module =
        "resource \"terraform_data\" \"it\" { input = \"bare\" }\noutput \"word\" { value = terraform_data.it.output }";
    let _repo = source(&ns, &[("app/main.tf", module)]);
    ns.wait_for("ServiceAccount", "default", "be made", |_| true);
    let context = json!({
        "runAsUser": 1, "runAsNonRoot": true, "allowPrivilegeEscalation": false,
        "capabilities": {"drop": ["ALL"]}, "seccompProfile": {"type": "RuntimeDefault"},
    });
    let container = json!({"name": "tf-runner", "image": "furrow.test/pause:test", "securityContext": context});
    let spec = json!({"containers": [container], "terminationGracePeriodSeconds": 0});
    ns.apply(json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "app-tf-runner"}, "spec": spec}));
    make(&ns, "app", json!({"runnerPodTemplate": {"spec": {"image": "furrow.test/bare-terraform:test"}}}));
    ns.wait_failed("Terraform", "app", "pod app-tf-runner is not furrow's");

    ns.delete("Pod", "app-tf-runner");
    ns.wait_ready("Terraform", "app");
    assert_eq!(ns.secret("app")["word"], "bare");
    assert!(
        kubectl_on_running(&ns, "app-tf-runner")
            .args(["logs", "app-tf-runner"])
            .succeeds()
            .contains("$ terraform apply")
    );
}
