//! A namespace that is deleted with a state in it, and made again.

use serde_json::{Value, json};

use super::stack::{KIND, MODULE, NAME, STATE, Stack, gunzip};
use crate::support::{Cluster, Controller, Namespace, Run, Signal, furrow, send_signal, wait_until};

fn delete_namespace(stack: &Stack) {
    stack.cluster.kubectl().args(["delete", "namespace", stack.ns.name(), "--wait=false"]).succeeds();
}

fn wait_namespace_gone(stack: &Stack) {
    let name = format!("namespace/{}", stack.ns.name());
    stack.cluster.kubectl().args(["wait", "--for=delete", &name, "--timeout=90s"]).succeeds();
}

fn make_again(stack: &Stack, mut source: Value) {
    stack.cluster.kubectl().args(["create", "namespace", stack.ns.name()]).succeeds();
    (source["metadata"], source["status"]) = (json!({"name": NAME}), Value::Null);
    stack.ns.apply(source);
    stack.create(json!({"approvePlan": "auto"}));
}

/// The state that was copied to the controller's namespace.
fn rescued_state(stack: &Stack) -> Value {
    let home = std::mem::ManuallyDrop::new(Namespace::open(stack.ns.kubeconfig(), Controller::NAMESPACE));
    let names = home.list("Secret").into_iter().map(|secret| secret["metadata"]["name"].as_str().unwrap().to_owned());
    let copies: Vec<_> = names.filter(|name| name.contains(stack.ns.name()) && name.ends_with(STATE)).collect();
    assert_eq!(copies.len(), 1, "{copies:?}");
    serde_json::from_slice(&gunzip(&home.secret_bytes(&copies[0])["tfstate"])).unwrap()
}

#[test]
fn the_state_is_copied_out_and_its_successor_waits_for_it() {
    let stack = Stack::applied(json!({"destroyResourcesOnDeletion": true}));
    let (state, source) = (stack.state(), stack.ns.get("GitRepository", NAME));
    // So that its last status can be read.
    let finalizers = [&stack.object()["metadata"]["finalizers"][0], &json!("example.com/test")].map(Value::clone);
    stack.ns.patch(KIND, NAME, json!({"metadata": {"finalizers": finalizers}}));
    delete_namespace(&stack);
    let last = stack.wait_failed("nothing is destroyed");
    assert!(last.message.contains("copied to the Secrets furrow-rescued-"), "{}", last.message);
    stack.wait("be let go", |it| it["metadata"]["finalizers"] == json!(["example.com/test"]));
    stack.ns.patch(KIND, NAME, json!({"metadata": {"finalizers": null}}));
    wait_namespace_gone(&stack);
    assert_eq!((rescued_state(&stack), stack.note().unwrap().as_str()), (state.clone(), "hello 1"));

    make_again(&stack, source);
    let (_, message) = stack.wait_held("NamespaceRemade");
    let advice = message.split('`').nth(1).expect(&message);
    furrow().env("KUBECONFIG", stack.ns.kubeconfig()).args(advice.split(' ').skip(1)).succeeds();
    stack.wait_note("hello 1");
    assert_eq!((&stack.state()["resources"], stack.creations()), (&state["resources"], 1));
}

#[test]
fn a_first_apply_that_is_under_way_hands_in_its_state() {
    let stack = Stack::new();
    let ordered = MODULE.replace("  provisioner", "  depends_on = [terraform_data.first]\n  provisioner");
    stack.push(&[("infra/main.tf", &format!("resource \"terraform_data\" \"first\" {{}}\n{ordered}"))]);
    stack.hold_apply(|| stack.create(json!({"approvePlan": "auto"})));
    stack.ns.wait_for("Secret", "furrow-ledger-app", "be kept", |it| it["metadata"]["finalizers"].is_array());
    delete_namespace(&stack);
    stack.wait("be deleted", |it| it["metadata"]["deletionTimestamp"].is_string());
    // As the namespace's deletion does to a pod.
    send_signal(stack.runner_pid().unwrap(), Signal::TERM);
    wait_namespace_gone(&stack);
    let state = rescued_state(&stack);
    let names: Vec<_> = state["resources"].as_array().unwrap().iter().map(|it| &it["name"]).collect();
    assert_eq!(names, ["note", "first"]);
    wait_until("the runner to end", || stack.runner_pid().is_none());
}

#[test]
fn a_state_is_copied_even_if_its_object_is_let_go_by_hand() {
    let cluster = Cluster::start();
    let stack = Stack::on(&cluster).apply_first(json!({}));
    let state = stack.state();
    cluster.controller().stop();
    delete_namespace(&stack);
    stack.wait("be deleted", |it| it["metadata"]["deletionTimestamp"].is_string());
    stack.ns.patch(KIND, NAME, json!({"metadata": {"finalizers": null}}));
    cluster.controller().start();
    wait_namespace_gone(&stack);
    assert_eq!(rescued_state(&stack), state);
}

#[test]
fn a_first_apply_that_is_killed_holds_its_successor() {
    let stack = Stack::new();
    stack.hold_apply(|| stack.create(json!({"approvePlan": "auto"})));
    stack.ns.wait_for("Secret", "furrow-ledger-app", "be kept", |it| it["metadata"]["finalizers"].is_array());
    let source = stack.ns.get("GitRepository", NAME);
    delete_namespace(&stack);
    stack.wait("be deleted", |it| it["metadata"]["deletionTimestamp"].is_string());
    stack.kill_runner();
    wait_namespace_gone(&stack);
    make_again(&stack, source);
    stack.wait_held("NamespaceRemade");
    assert_eq!(stack.creations(), 1);
}
