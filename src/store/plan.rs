//! The saved plan, in tofu-controller's layout, with its companion beside it.

use kube::api::ListParams;

use super::ledger::Plan;
use super::names::{PLAN_NAME_LABEL, Role, WORKSPACE, map};
use super::parts::{Packed, part_secret};
use super::{FAILED, Store, failed};
use crate::conditions::Problem;
use crate::digest;
use crate::protocol::PlanFiles;

const PLAN_KEY: &str = "tfplan";
const COMPANION_KEY: &str = "companion";

impl Store {
    /// Stores the files, and notes in `plan` how to find them. They count once the ledger has `plan`.
    pub async fn write_plan(&self, plan: &mut Plan, files: &PlanFiles) -> Result<(), Problem> {
        let companion =
            serde_json::to_vec(&files.companion).map_err(|error| Problem::retry(FAILED, error.to_string()))?;
        let (file, companion) = (Packed::new(&files.plan.0), Packed::new(&companion));
        let mut secrets = Vec::new();
        for (number, part) in file.parts() {
            let mut metadata = Role::Plan.metadata(&self.names.object, self.names.plan(number, file.stored.parts));
            let labels =
                [(PLAN_NAME_LABEL, self.names.label.as_str()), ("infra.contrib.fluxcd.io/plan-workspace", WORKSPACE)];
            metadata.labels.get_or_insert_default().extend(map(labels));
            let is_split = file.stored.parts > 1;
            let annotations = metadata.annotations.get_or_insert_default();
            annotations.extend(map([
                ("savedPlan", &plan.id),
                ("infra.contrib.fluxcd.io/plan-full-name", &self.names.object),
                ("infra.contrib.fluxcd.io/plan-full-workspace", WORKSPACE),
                ("infra.contrib.fluxcd.io/plan-hash", &digest::sha256(if is_split { part } else { &files.plan.0 })),
            ]));
            annotations.extend(is_split.then(|| ("infra.contrib.fluxcd.io/plan-chunk".into(), number.to_string())));
            secrets.push(part_secret(metadata, PLAN_KEY, part));
        }
        for (number, part) in companion.parts() {
            let metadata = Role::Plan.metadata(&self.names.object, self.names.plan_companion(number));
            secrets.push(part_secret(metadata, COMPANION_KEY, part));
        }

        let written: Vec<String> = secrets.iter().filter_map(|secret| secret.metadata.name.clone()).collect();
        for secret in secrets {
            self.write_secret(secret).await?;
        }
        (plan.file, plan.companion) = (file.stored, companion.stored);
        self.delete_plan_except(&written).await
    }

    /// `None` if the Secrets no longer hold exactly that plan.
    pub async fn read_plan(&self, plan: &Plan) -> Result<Option<PlanFiles>, Problem> {
        let file = self.read_stored(&plan.file, PLAN_KEY, |part| self.names.plan(part, plan.file.parts)).await?;
        let companion =
            self.read_stored(&plan.companion, COMPANION_KEY, |part| self.names.plan_companion(part)).await?;
        let companion = companion.and_then(|json| serde_json::from_slice(&json).ok());
        Ok(file.zip(companion).map(|(file, companion)| PlanFiles { plan: file.into(), companion }))
    }

    pub async fn delete_plan(&self) -> Result<(), Problem> {
        self.delete_plan_except(&[]).await
    }

    async fn delete_plan_except(&self, kept: &[String]) -> Result<(), Problem> {
        let ours = ListParams::default().labels(&Role::Plan.selector_for(&self.names.object));
        let secrets =
            self.secrets.list_metadata(&ours).await.map_err(failed("list the plan of", &self.names.object))?;
        for name in secrets.into_iter().filter_map(|secret| secret.metadata.name).filter(|name| !kept.contains(name)) {
            self.delete_secret(&name).await?;
        }
        Ok(())
    }
}
