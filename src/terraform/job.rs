//! What a runner is given and made from, for an object's own runs and for previews alike.

use super::approval::Mode;
use super::desire::Materials;
use super::world::Desired;
use crate::digest;
use crate::object_key::ObjectKey;
use crate::protocol::{Blob, Job, Task};
use crate::run::{Blueprint, GLASS_RUN_PREFIX};
use crate::store::{Ledger, StateFile};

const RUN_ID_DIGITS: usize = 16;

impl Materials {
    /// With an empty state, and no provider lock.
    pub fn job(&self, desired: &Desired, mode: Mode, ledger: &Ledger, task: Task) -> Job {
        let mut setup = self.setup.clone();
        if mode == Mode::Disabled {
            // They judge plans that could be applied.
            setup.webhooks.clear();
        }
        let prefix = if matches!(task, Task::BreakGlass) { GLASS_RUN_PREFIX } else { "" };
        Job {
            run: format!("{prefix}{:.RUN_ID_DIGITS$}", digest::random_token()),
            revision: desired.revision.clone(),
            artifact_digest: self.checkout.artifact.digest.clone(),
            path: self.module.folder.clone(),
            inputs: desired.inputs.clone(),
            setup,
            state: Blob(StateFile::seed(ledger)),
            provider_lock: None,
            secrets: self.secrets.iter().cloned().collect(),
            secret_variables: self.environment.secret_variables.iter().cloned().collect(),
            time_limit: match task {
                Task::Plan(_) => self.time_limits.plan,
                Task::Apply { .. } => self.time_limits.apply,
                Task::BreakGlass => None,
            },
            is_watched: true,
            task,
        }
    }

    pub fn blueprint(&self, key: &ObjectKey, ledger: &Ledger) -> Blueprint {
        Blueprint {
            key: key.clone(),
            template: self.spec.runner_pod_template.clone().unwrap_or_default(),
            environment: self.environment.clone(),
            service_account: self.service_account.clone(),
            grace_period_seconds: self.spec.runner_termination_grace_period_seconds,
            digest_key: ledger.key.clone(),
        }
    }
}
