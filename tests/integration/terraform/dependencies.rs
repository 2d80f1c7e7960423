//! `dependsOn`.

use std::fs;

use serde_json::{Value, json};

use super::stack::{KIND, NAME, Stack};
use crate::support::{Run, condition, is_ready};

/// Passes its three values on, and notes when it is destroyed.
const LINK: &str = r#"
variable "cloud" {}
variable "name" {}
variable "zones" { type = list(string) }
variable "sizes" { type = map(number) }
variable "hops" { type = number }
resource "terraform_data" "link" {
  input = { name = var.name, cloud = var.cloud }
  provisioner "local-exec" {
    when    = destroy
    command = "echo ${self.input.name} >>'${self.input.cloud}/destroyed'"
  }
}
output "zones" { value = concat(var.zones, [var.name]) }
output "sizes" { value = merge(var.sizes, { (var.name) = var.hops }) }
output "hops" { value = var.hops + 1 }
"#;

fn make(stack: &Stack, name: &str, spec: Value) {
    let mut manifest = stack.manifest(spec);
    manifest["metadata"]["name"] = json!(name);
    stack.ns.apply(manifest);
}

fn link(stack: &Stack, name: &str, after: Option<&str>, mut values: Value) {
    values["name"] = json!(name);
    let spec = json!({
        "path": "link", "approvePlan": "auto", "destroyResourcesOnDeletion": true, "vars": stack.vars(values),
        "writeOutputsToSecret": {"name": name},
        "dependsOn": Vec::from_iter(after.map(|name| json!({"name": name}))),
        "varsFrom": Vec::from_iter(after.map(|name| json!({"kind": "Secret", "name": name}))),
    });
    make(stack, name, spec);
}

#[test]
fn a_chain_passes_values_down_follows_its_head_and_is_destroyed_tail_first() {
    let stack = Stack::new();
    stack.push(&[("link/main.tf", LINK)]);
    link(&stack, "tail", Some("middle"), json!({}));
    link(&stack, "middle", Some("head"), json!({}));
    assert_eq!(stack.ns.wait_failed(KIND, "middle", "/head' dependency: it is not found").reason, "DependencyNotReady");
    stack.ns.wait_failed(KIND, "tail", "/middle' is not ready");
    assert_eq!(stack.ns.wait_event(KIND, "tail", "DependencyNotReady").type_, "Normal");

    for hops in [0, 10] {
        link(&stack, "head", None, json!({"zones": ["a b"], "sizes": {}, "hops": hops}));
        stack.ns.wait_for(KIND, "tail", "follow", |it| {
            is_ready(it) && stack.ns.secret("tail")["hops"] == (hops + 3).to_string()
        });
        let outputs = stack.ns.secret("tail");
        assert_eq!(outputs["zones"], r#"["a b","head","middle","tail"]"#);
        assert_eq!(outputs["sizes"], json!({"head": hops, "middle": hops + 1, "tail": hops + 2}).to_string());
    }

    let outputs = stack.ns.get("Secret", "head")["metadata"]["uid"].take();
    // As Argo CD deletes. Without the finalizer, it is as if the Secret's 30 seconds had passed.
    stack.ns.kubectl().args(["delete", "tf", "head", "--cascade=foreground", "--wait=false"]).succeeds();
    let secret =
        stack.ns.wait_for("Secret", "head", "lose its owner", |it| it["metadata"]["ownerReferences"].is_null());
    if secret["metadata"]["deletionTimestamp"].is_string() {
        stack.ns.patch("Secret", "head", json!({"metadata": {"finalizers": null}}));
        stack.ns.wait_for("Secret", "head", "come back", |it| it["metadata"]["uid"] != outputs);
    }
    let blocked = stack.ns.wait_failed(KIND, "head", "/middle to resume");
    assert_eq!(blocked.reason, "DeletionBlockedByDependantsReason");
    stack.ns.kubectl().args(["delete", "gitrepo,tf", "--all", "--cascade=foreground", "--timeout=90s"]).succeeds();
    assert_eq!(fs::read_to_string(stack.file("destroyed")).unwrap(), "tail\nmiddle\nhead\n");
}

#[test]
fn a_dependant_takes_a_commit_only_after_its_dependency() {
    let stack = Stack::applied(json!({}));
    stack.push(&[("other/main.tf", r#"output "edition" { value = 1 }"#)]);
    make(&stack, "after", json!({"path": "other", "vars": [], "approvePlan": "auto", "dependsOn": [{"name": NAME}]}));
    let applied = stack.ns.wait_ready(KIND, "after")["status"]["lastAppliedRevision"].take();

    let files = [("infra/edition", "2"), ("other/main.tf", r#"output "edition" { value = 2 }"#)];
    stack.hold_apply(|| drop(stack.push(&files)));
    let waiting = stack.ns.wait_for(KIND, "after", "wait", |it| condition(it, "Ready").reason == "DependencyNotReady");
    assert_eq!(waiting["status"]["lastAppliedRevision"], applied);
    stack.release_apply();
    assert_ne!(stack.ns.wait_ready(KIND, "after")["status"]["lastAppliedRevision"], applied);
}

#[test]
fn a_cycle_is_named_and_can_be_deleted() {
    let stack = Stack::new();
    for (name, after) in [("a", "b"), ("b", "c"), ("c", "a"), ("own", "own")] {
        make(&stack, name, json!({"dependsOn": [{"name": after}]}));
    }
    let path = |names: &[&str]| {
        names.iter().map(|name| format!("{}/{name}", stack.ns.name())).collect::<Vec<_>>().join(" -> ")
    };
    assert_eq!(stack.ns.wait_failed(KIND, "a", &path(&["a", "b", "c", "a"])).reason, "DependencyCycle");
    stack.ns.wait_failed(KIND, "own", &path(&["own", "own"]));
    stack.ns.kubectl().args(["delete", "tf", "--all", "--timeout=90s"]).succeeds();

    stack.create(json!({"dependsOn": [{"name": "a", "namespace": "default"}]}));
    assert_eq!(stack.wait_failed("cannot access Terraform/default/a").reason, "AccessDenied");
}
