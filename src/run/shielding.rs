//! When a runner is shielded from eviction. A failure is only logged: no apply waits on it.

use std::sync::Arc;

use super::{Health, Order, Purpose, Runner, Runs, Snapshot};
use crate::conditions::Problem;
use crate::object_key::ObjectKey;

impl Runs {
    /// For an apply that is about to begin on the runner `id`, or has ended. A reconcile may fail before it tends.
    pub(super) async fn set_shield(&self, key: &ObjectKey, id: &str, on: bool) {
        let set = async {
            let Some(runner) = self.launcher.find(key).await?.filter(|runner| runner.id == id) else { return Ok(()) };
            self.launcher.shield(key, &runner, on).await
        };
        warn(key, set.await);
    }

    /// Keeps the shield true to the ledger, also one from before a restart.
    pub(super) async fn tend_shield(
        &self,
        key: &ObjectKey,
        queue: &Snapshot<Arc<Order>>,
        runner: Option<&Runner>,
        is_applying: bool,
    ) {
        let Some(runner) = runner.filter(|runner| !runner.is_retired) else { return };
        // The shield goes up before the ledger shows the apply.
        let may_begin = queue.run.as_ref().is_some_and(|run| matches!(run.order.purpose, Purpose::Apply(_)));
        if is_applying || !may_begin {
            let on = is_applying && !matches!(runner.health, Health::Ended(_));
            warn(key, self.launcher.shield(key, runner, on).await);
        }
    }
}

fn warn(key: &ObjectKey, result: Result<(), Problem>) {
    if let Err(problem) = result {
        tracing::warn!(object = %key, "the runner's protection from eviction is not as it should be: {problem}");
    }
}
