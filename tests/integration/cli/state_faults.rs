//! A change of the state that is cut short at each of its writes.

use std::fs;
use std::process::Stdio;

use serde_json::json;

use super::user::User;
use crate::support::{Aim, ApiProxy, Fault, is_ready, wait_until};
use crate::terraform::stack::{LEASE, Stack};

/// The lock, the version, the ledger, the state, the ledger again, and the lock again.
const WRITES: usize = 6;
/// From this one on, the new state counts.
const COMMIT: usize = 3;

#[test]
fn the_state_is_the_old_one_or_the_new_one_and_nothing_is_held() {
    let stack = Stack::applied(json!({}));
    let (user, namespace) = (User::of(&stack.ns), stack.ns.name());
    let proxy = ApiProxy::start(stack.ns.kubeconfig(), &user.file("proxied"));
    let push = format!("state push app next.tfstate --yes --kubeconfig proxied -n {namespace}");
    let is_locked = || stack.ns.get("Lease", LEASE)["spec"]["holderIdentity"].is_string();
    for (fault, write) in [Fault::Hang, Fault::LoseReply].into_iter().flat_map(|it| (1..=WRITES).map(move |n| (it, n)))
    {
        let mut next = stack.state();
        let serial = next["serial"].as_u64().unwrap();
        next["serial"] = json!(serial + 100);
        fs::write(user.file("next.tfstate"), next.to_string()).unwrap();
        proxy.plant(namespace, fault, Aim::Nth(write));
        let mut command = user.command(&push).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        wait_until("the write", || !proxy.tally(namespace).struck.is_empty());
        if fault == Fault::Hang {
            command.kill().unwrap();
        }
        command.wait().unwrap();
        let case = format!("{fault:?} at {:?}", proxy.clear(namespace).struck);

        assert_eq!(is_locked(), fault == Fault::Hang && write > 1, "{case}");
        if is_locked() {
            user.run("force-unlock app --yes").succeeds();
        }
        let object = stack.check();
        assert!(is_ready(&object) && object["status"]["plan"]["hold"].is_null(), "{case}: {object}");
        let is_new = stack.state()["serial"].as_u64().unwrap() >= serial + 100;
        assert_eq!(is_new, write > COMMIT || (write == COMMIT && fault == Fault::LoseReply), "{case}");
    }
    assert_eq!(stack.creations(), 1);
}
