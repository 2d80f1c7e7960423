//! The state, as furrow shares it with the plain CLI, and what happens when it is in doubt.

use serde_json::{Value, json};

use super::stack::{KIND, LEASE, LEDGER, NAME, RUNS, STATE, Stack, gunzip, pending};
use crate::support::{Run, condition, is_ready, wait_until};

fn put_back(stack: &Stack, secret: &Value) {
    let metadata = json!({"name": STATE, "labels": secret["metadata"]["labels"]});
    stack.ns.apply(json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": secret["data"]}));
}

#[test]
fn the_plain_cli_reads_it_and_what_that_writes_is_adopted() {
    let stack = Stack::applied(json!({}));
    let laptop = stack.laptop();
    assert!(laptop.tofu(&["plan", "-detailed-exitcode"]).succeeds().contains("No changes."));

    laptop.tofu(&["apply", "-auto-approve", "-var", "word=rogue"]).succeeds();
    assert_eq!(stack.note().unwrap(), "rogue 1");
    stack.check();
    stack.wait_note("hello 1");
    laptop.tofu(&["plan", "-detailed-exitcode"]).succeeds();
}

#[test]
fn an_apply_locks_the_plain_cli_out() {
    let stack = Stack::applied(json!({}));
    let laptop = stack.laptop();
    stack.hold_apply(|| drop(stack.push(&[("infra/edition", "2")])));
    let refusal = laptop.tofu(&["plan"]).fails();
    assert!(refusal.contains("Error acquiring the state lock") && refusal.contains("furrow"), "{refusal}");
    stack.release_apply();
    stack.wait_note("hello 2");
    assert!(stack.ns.get("Lease", LEASE)["spec"]["holderIdentity"].is_null());
}

#[test]
fn a_state_that_is_written_past_the_lock_during_an_apply_is_kept() {
    let stack = Stack::applied(json!({}));
    let laptop = stack.laptop();
    stack.hold_apply(|| drop(stack.push(&[("infra/edition", "2")])));
    laptop.tofu(&["state", "rm", "-lock=false", "local_file.note"]).succeeds();
    let theirs = stack.ns.secret_bytes(STATE);
    stack.release_apply();
    let hold = stack.wait_note("hello 2")["status"]["plan"]["hold"].take();
    let copy = hold["message"].as_str().unwrap().rsplit('"').nth(1).unwrap();
    assert_eq!(gunzip(&stack.ns.secret_bytes(copy)["tfstate"]), gunzip(&theirs["tfstate"]));
    assert_eq!(stack.state()["outputs"]["note"]["value"], "hello 2");
}

#[test]
fn someone_elses_lock_is_waited_for_and_named() {
    let stack = Stack::applied(json!({"retryInterval": "1s"}));
    let (laptop, id) = (stack.laptop(), "5c0ffee5-0000-4000-8000-000000000000");
    let info = json!({"ID": id, "Who": "someone@laptop"}).to_string();
    let lock =
        json!({"metadata": {"annotations": {"app.terraform.io/lock-info": info}}, "spec": {"holderIdentity": id}});
    stack.ns.patch("Lease", LEASE, lock);
    stack.push(&[("infra/edition", "2")]);
    assert!(stack.wait_failed("someone@laptop").message.contains(&format!("force-unlock {id}")));
    let object = stack.object();
    assert_eq!(object["status"]["lock"]["pending"], id);
    assert_eq!((condition(&object, "StateLocked").status.as_str(), stack.creations()), ("True", 1));

    laptop.tofu(&["force-unlock", "-force", id]).succeeds();
    assert_eq!(condition(&stack.wait_note("hello 2"), "StateLocked").status, "");
}

#[test]
fn a_persons_apply_is_left_alone_and_adopted_and_a_plan_from_before_it_is_not_applied() {
    let stack = Stack::applied(json!({"retryInterval": "1s"}));
    stack.edit(json!({"approvePlan": "manual"}));
    let laptop = stack.laptop();
    stack.push(&[("infra/edition", "2")]);
    let before = stack.wait_plan("");

    std::thread::scope(|scope| {
        let theirs = || laptop.tofu(&["apply", "-auto-approve", "-var", "word=theirs"]).succeeds();
        stack.hold_apply(|| drop(scope.spawn(theirs)));
        let holder = stack.ns.get("Lease", LEASE)["spec"]["holderIdentity"].take();
        stack.approve(&before);
        let waiting = stack.wait("wait for the lock", |it| it["status"]["lock"]["pending"] == holder);
        assert_eq!((condition(&waiting, "StateLocked").status.as_str(), stack.creations()), ("True", 2));
        stack.release_apply();
    });
    let after = stack.wait_plan(&before);
    assert_eq!((stack.note().unwrap().as_str(), stack.creations()), ("theirs 1", 2));
    let ledger: Value = serde_json::from_str(&stack.ns.secret(LEDGER)["ledger"]).unwrap();
    assert_eq!(ledger["state"]["serial"], stack.state()["serial"]);

    stack.approve(&after);
    stack.wait_note("hello 2");
}

#[test]
fn a_state_that_vanished_holds_the_plan_until_it_is_back() {
    let stack = Stack::applied(json!({"destroyResourcesOnDeletion": true}));
    let secret = stack.ns.get("Secret", STATE);
    stack.ns.remove("Secret", STATE);
    stack.check();
    let (_, message) = stack.wait_held("StateVanished");
    assert_eq!(stack.ns.wait_event(KIND, NAME, "StateVanished").type_, "Warning");
    let copy = message.rsplit('"').nth(1).unwrap();
    assert_eq!(stack.ns.get("Secret", copy)["data"], secret["data"], "{message}");

    stack.ns.delete(KIND, NAME);
    stack.wait_failed("in doubt");
    assert_eq!((stack.note().unwrap().as_str(), stack.creations()), ("hello 1", 1));
    put_back(&stack, &secret);
    stack.wait_gone();
    assert_eq!(stack.note(), None);
}

#[test]
fn losing_the_ledger_too_does_not_make_everything_again() {
    let stack = Stack::applied(json!({}));
    // They go one by one, and a controller that looked in between would make a new ledger from the state.
    stack.suspend();
    stack.ns.kubectl().args(["delete", "secrets", "--all"]).succeeds();
    stack.edit(json!({"suspend": false}));
    stack.check();
    stack.wait_held("StateVanished");
    stack.laptop();
    stack.check();
    stack.wait_held("StateVanished");
    assert_eq!(stack.creations(), 1);
}

#[test]
fn a_write_that_was_cut_short_is_finished_unless_someone_has_written_since() {
    let stack = Stack::applied(json!({}));
    let parent = stack.ns.get("Secret", STATE);
    stack.push(&[("infra/edition", "2")]);
    stack.wait_note("hello 2");
    let newest = stack.state();
    let cut_short = |interlude: &dyn Fn()| {
        put_back(&stack, &parent);
        interlude();
        let ledger = stack.ns.secret(LEDGER)["ledger"].replace(r#"Write":false"#, r#"Write":true"#);
        stack.ns.patch("Secret", LEDGER, json!({"stringData": {"ledger": ledger}}));
        stack.check()
    };
    assert!(is_ready(&cut_short(&|| {})));
    assert_eq!(stack.state(), newest);

    cut_short(&|| drop(stack.laptop().tofu(&["apply", "-auto-approve", "-var", "word=rogue"]).succeeds()));
    stack.wait_held("StateReplaced");
    assert_eq!(stack.state()["outputs"]["note"]["value"], "rogue 2");
}

#[test]
fn a_state_that_went_backwards_is_used_only_once_a_plan_of_it_is_approved() {
    let stack = Stack::applied(json!({}));
    let old = stack.ns.get("Secret", STATE);
    stack.push(&[("infra/edition", "2")]);
    stack.wait_note("hello 2");
    put_back(&stack, &old);
    stack.check();
    let (id, _) = stack.wait_held("StateReplaced");
    assert_eq!((stack.ns.get("Secret", STATE)["data"].take(), stack.creations()), (old["data"].clone(), 2));

    stack.approve(&id);
    assert!(stack.wait_applied(&id)["status"]["plan"]["hold"].is_null());
    assert!(is_ready(&stack.check()));
}

#[test]
fn a_damaged_state_or_ledger_stops_everything() {
    let stack = Stack::applied(json!({}));
    for (name, key, reason) in [(STATE, "tfstate", "StateUnreadable"), (LEDGER, "ledger", "LedgerUnreadable")] {
        let data = stack.ns.get("Secret", name)["data"].take();
        stack.ns.patch("Secret", name, json!({"stringData": {key: "garbage"}}));
        stack.ns.request_reconcile(KIND, NAME);
        assert_eq!(stack.wait_failed(name).reason, reason);
        assert_eq!(stack.ns.secret(name)[key], "garbage");
        stack.ns.patch("Secret", name, json!({"data": data}));
        assert!(is_ready(&stack.check()));
    }
    assert_eq!(stack.creations(), 1);

    stack.ns.patch("Secret", LEDGER, json!({"stringData": {"ledger": "garbage"}}));
    stack.ns.delete(KIND, NAME);
    stack.wait_failed("furrow.dev/abandon=true");
    stack.wait_run("Applied");
    stack.ns.annotate(KIND, NAME, "furrow.dev/abandon", "true");
    stack.wait_gone();
    assert_eq!(stack.ns.try_get("Secret", RUNS), None);
}

#[test]
fn the_first_change_to_a_state_from_elsewhere_is_held() {
    let stack = Stack::new();
    stack.laptop().tofu(&["apply", "-auto-approve"]).succeeds();
    let stack = stack.apply_first(json!({}));
    stack.push(&[("infra/edition", "2")]);
    let (id, _) = stack.wait_held("Takeover");
    assert!(condition(&stack.object(), "Ready").message.contains(&format!("furrow.dev/approve={id}")));
    stack.approve(&id);
    stack.wait_note("hello 2");
    stack.push(&[("infra/edition", "3")]);
    stack.wait_note("hello 3");
}

#[test]
fn a_module_with_a_backend_of_its_own_is_held() {
    let stack = Stack::new();
    stack.push(&[("infra/backend.tf", "terraform {\n  backend \"s3\" {}\n}\n")]);
    stack.create(json!({"approvePlan": "auto"}));
    let (id, message) = stack.wait_held("ModuleHasOwnState");
    assert!(message.contains("backend.tf"), "{message}");
    assert_eq!(pending(&stack.check()), Some(id.as_str()));

    // The first step of copying that state in.
    std::fs::remove_file(stack.repo.work_dir().join("infra/backend.tf")).unwrap();
    stack.laptop();
    stack.check();
    let (id, _) = stack.wait_held("ModuleHasOwnState");
    stack.approve(&id);
    stack.wait_note("hello 1");
}

#[test]
fn a_large_state_is_split_and_joined_again() {
    let stack = Stack::new();
    stack.push(&[("infra/bulk.tf", r#"resource "random_bytes" "bulk" { length = 700000 }"#)]);
    let stack = stack.apply_first(json!({}));
    let part = format!("{STATE}-part-1");
    let parts = [STATE, &part].map(|name| stack.ns.secret_bytes(name).remove("tfstate").unwrap());
    let state: Value = serde_json::from_slice(&gunzip(&parts.concat())).unwrap();
    assert_eq!(state["outputs"]["note"]["value"], "hello 1");
    let object = stack.check();
    assert_eq!(condition(&object, "Ready").reason, "NoDrift");
    assert!(condition(&object, "StateSplit").message.contains("OpenTofu"), "{object}");

    stack.fetch(&stack.repo.remove(&["infra/bulk.tf"]));
    stack.ns.wait_gone("Secret", &part);
    stack.wait("drop its warning", |it| is_ready(it) && condition(it, "StateSplit").status.is_empty());
    assert_eq!(stack.state()["resources"].as_array().unwrap().len(), 1);
}

#[test]
fn history_is_bounded_and_names_each_revision_and_plan() {
    let stack = Stack::applied(json!({}));
    let mut applies = Vec::new();
    for edition in 2..=6 {
        let revision = stack.push(&[("infra/edition", &edition.to_string())]);
        applies.push(json!([revision, stack.wait_note(&format!("hello {edition}"))["status"]["plan"]["lastApplied"]]));
    }
    let is_version = |secret: &Value| secret["metadata"]["labels"]["furrow.dev/role"] == "state-version";
    let author = |secret: Value| {
        json!(["revision", "plan"].map(|it| &secret["metadata"]["annotations"][format!("furrow.dev/{it}")]))
    };
    let authors = || stack.ns.list("Secret").into_iter().filter(is_version).map(author).collect::<Vec<_>>();
    wait_until("the oldest to go", || authors().len() == 4);
    assert!(applies[1..].iter().all(|apply| authors().contains(apply)), "{:?}", authors());
}
