//! An object's alerts follow it from shard to shard.

use serde_json::json;

use super::receiver::Receiver;
use super::{break_module, mend_module, notifier, wait_delivered};
use crate::support::wait_until;
use crate::terraform::shards::{move_to, serves, sharded};
use crate::terraform::stack::{KIND, NAME, Stack};

#[test]
fn a_move_there_and_back_repeats_nothing() {
    let ((cluster, other), hook) = (sharded(), Receiver::start());
    let stack = Stack::on(&cluster).apply_first(json!({}));
    notifier(&stack.ns, "on-call", &hook.url(), json!({"events": ["Failed", "Recovered"]}));
    break_module(&stack);
    wait_delivered(&stack.ns, "on-call", "Failed");

    move_to(&stack, KIND, Some("one"));
    wait_until("it to move", || serves(&other, KIND, NAME));
    mend_module(&stack);
    wait_delivered(&stack.ns, "on-call", "Recovered");

    move_to(&stack, KIND, None);
    wait_until("it to move back", || serves(cluster.controller(), KIND, NAME));
    break_module(&stack);
    hook.wait_reasons(&["Failed", "Recovered", "Failed"]);
}
