//! Losing a cluster or a namespace, and getting it back.

mod archive;
mod rescued;

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};

use super::stack::{KIND, LEDGER, NAME, STATE, Stack, pending};
use crate::support::{Cluster, Namespace, Run, furrow, is_ready, wait_until};

/// `furrow`, for the cluster that `ns` is in.
fn cli(ns: &Namespace, arguments: &[&str]) -> Command {
    let mut command = furrow();
    command.args(arguments).arg("--kubeconfig").arg(ns.kubeconfig());
    command
}

#[track_caller]
fn back_up(stack: &Stack) -> PathBuf {
    let file = stack.file("backup.tar.gz");
    cli(&stack.ns, &["backup", "-n", stack.ns.name()]).arg(&file).succeeds();
    file
}

fn restore(ns: &Namespace, file: &Path) -> Command {
    let mut command = cli(ns, &["restore"]);
    command.arg(file);
    command
}

/// The object and all that furrow stored for it go. The cloud stays.
#[track_caller]
fn lose_everything(stack: &Stack) {
    stack.ns.delete(KIND, NAME);
    stack.wait_gone();
    stack.ns.kubectl().args(["delete", "secrets,leases", "--all"]).succeeds();
}

/// The same repository and cloud, on a cluster that doesn't have the namespace yet.
fn move_to<'a>(cluster: &'a Cluster, Stack { ns, repo, cloud, .. }: Stack) -> Stack<'a> {
    Stack { ns: Namespace::open(&cluster.kubeconfig(), ns.name()), repo, cloud, cluster }
}

#[track_caller]
fn create_namespace(stack: &Stack) {
    stack.ns.kubectl().args(["create", "namespace", stack.ns.name()]).succeeds();
}

/// What Flux or Argo CD brings back from Git.
#[track_caller]
fn create_objects(stack: &Stack) {
    stack.ns.apply(json!({
        "apiVersion": "source.toolkit.fluxcd.io/v1", "kind": "GitRepository", "metadata": {"name": NAME},
        "spec": {"url": stack.repo.url(), "ref": {"branch": "main"}, "interval": "1h"},
    }));
    stack.create(json!({"approvePlan": "auto", "writeOutputsToSecret": {"name": "out"}}));
}

/// As Velero does: by name, with new UIDs, and leaving alone what exists.
#[track_caller]
fn create_again(stack: &Stack, secrets: &[Value]) {
    for secret in secrets {
        let [name, labels, annotations] = ["name", "labels", "annotations"].map(|field| &secret["metadata"][field]);
        if stack.ns.try_get("Secret", name.as_str().unwrap()).is_none() {
            stack.ns.apply(json!({
                "apiVersion": "v1", "kind": "Secret", "data": secret["data"], "immutable": secret["immutable"],
                "metadata": {"name": name, "labels": labels, "annotations": annotations},
            }));
        }
    }
}

#[track_caller]
fn assert_carries_on(stack: &Stack) {
    stack.wait("be ready with no plan", |it| is_ready(it) && pending(it).is_none());
    assert_eq!((stack.creations(), stack.ns.secret("out")["note"].as_str()), (1, "hello 1"));
}

#[test]
fn a_fresh_cluster_creates_nothing_again_whichever_comes_first() {
    let old = [(); 4].map(|()| Stack::new());
    old.iter().for_each(|stack| stack.create(json!({"approvePlan": "auto"})));
    old.iter().for_each(|stack| drop(stack.wait_note("hello 1")));
    let file = old[0].file("all.tar.gz");
    cli(&old[0].ns, &["backup"]).arg(&file).succeeds();
    let secrets = old.each_ref().map(|stack| stack.secrets());

    let cluster = Cluster::start_with(&["--hold-first-apply"]);
    let new = old.map(|stack| move_to(&cluster, stack));
    let [restored_first, restored_last, copied_first, copied_last] = &new;
    let restore_only = |stack: &Stack| restore(&stack.ns, &file).args(["-n", stack.ns.name()]).succeeds();

    assert!(restore_only(restored_first).contains(&format!("namespace {}: created", restored_first.ns.name())));
    new[1..].iter().for_each(create_namespace);
    create_again(copied_first, &secrets[2]);
    new.iter().for_each(create_objects);
    restored_last.wait_held("FirstApply");
    restore_only(restored_last);
    copied_last.wait_held("FirstApply");
    create_again(copied_last, &secrets[3]);
    new.iter().for_each(assert_carries_on);

    for stack in [restored_first, restored_last] {
        assert!(restore_only(stack).contains(&format!("{STATE}: there already")));
        stack.push(&[("infra/edition", "2")]);
    }
    for stack in [restored_first, restored_last] {
        stack.wait_note("hello 2");
    }
}

#[test]
fn what_was_approved_and_applied_after_the_backup_is_not_applied_again() {
    let stack = Stack::applied(json!({}));
    stack.edit(json!({"approvePlan": "manual"}));
    stack.push(&[("infra/edition", "2")]);
    let used = stack.wait_plan("");
    let (file, mut secrets) = (back_up(&stack), stack.secrets());
    stack.edit(json!({"approvePlan": used}));
    stack.wait_applied(&used);

    let newest = stack.state();
    assert!(restore(&stack.ns, &file).fails().contains("conflict: the cluster has a newer state"));
    assert_eq!(stack.state(), newest);
    stack.edit(json!({"suspend": true}));
    stack.ns.remove("Secret", STATE);
    assert!(restore(&stack.ns, &file).fails().contains("conflict: the ledger records another state"));

    lose_everything(&stack);
    restore(&stack.ns, &file).succeeds();
    stack.create(json!({"approvePlan": used}));
    let (id, message) = stack.wait_held("StateMoved");
    assert!(id != used && message.contains("restored from a backup of 20"), "{id}: {message}");
    stack.edit(json!({"approvePlan": "auto"}));
    assert_eq!((pending(&stack.check()), stack.creations()), (Some(id.as_str()), 2));

    // What the runbook has Velero restore.
    lose_everything(&stack);
    secrets
        .retain(|it| it["metadata"]["labels"]["furrow.dev/role"].as_str().is_none_or(|role| role == "state-version"));
    create_again(&stack, &secrets);
    stack.create(json!({"approvePlan": used}));
    let (id, _) = stack.wait_held("Takeover");
    assert_eq!((id == used, stack.creations()), (false, 2));
}

#[test]
fn a_backup_from_the_middle_of_an_apply_ends_in_a_hold() {
    let stack = Stack::new();
    stack.hold_apply(|| stack.create(json!({"approvePlan": "auto"})));
    let file = back_up(&stack);
    stack.release_apply();
    stack.wait_note("hello 1");

    lose_everything(&stack);
    wait_until("the runner to end", || stack.runner_pid().is_none());
    restore(&stack.ns, &file).succeeds();
    assert!(restore(&stack.ns, &file).succeeds().contains("there already"));
    stack.create(json!({"approvePlan": "auto", "retryInterval": "1s"}));
    stack.wait_held("ApplyInterrupted");
    assert_eq!(stack.creations(), 1);
}

#[test]
fn a_write_that_was_under_way_is_finished_and_a_restore_that_was_cut_short_is_too() {
    let stack = Stack::applied(json!({}));
    let parent = stack.ns.get("Secret", STATE)["data"].take();
    stack.push(&[("infra/edition", "2")]);
    stack.wait_note("hello 2");
    stack.ns.delete(KIND, NAME);
    stack.wait_gone();
    let mut ledger: Value = serde_json::from_str(&stack.ns.secret(LEDGER)["ledger"]).unwrap();
    let (newest, history) = (stack.state(), stack.secrets().len());
    ledger["unfinishedWrite"] = json!(true);
    ledger["state"]["parent"] = ledger["earlierStates"][0]["stored"]["digest"].clone();
    stack.ns.patch("Secret", LEDGER, json!({"stringData": {"ledger": ledger.to_string()}}));
    stack.ns.patch("Secret", STATE, json!({"data": parent}));
    let file = back_up(&stack);

    stack.ns.kubectl().args(["delete", "secrets", "--all"]).succeeds();
    restore(&stack.ns, &file).succeeds();
    // What each earlier end would have left: the state is written last, and the ledger before it.
    for unwritten in [&[STATE][..], &[STATE, LEDGER]] {
        unwritten.iter().for_each(|name| stack.ns.remove("Secret", name));
        assert!(restore(&stack.ns, &file).succeeds().contains(": restored"));
        assert_eq!((stack.state(), stack.secrets().len()), (newest.clone(), history));
    }
    stack.create(json!({"approvePlan": "auto"}));
    stack.wait("be ready", is_ready);
    assert_eq!(stack.creations(), 2);
}
