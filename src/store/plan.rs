//! The saved plan and its readable forms, in tofu-controller's layout, with its companion beside it.

use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use kube::ResourceExt;
use kube::api::{ListParams, ObjectMeta, Patch, PatchParams};
use serde::Serialize;

use super::ledger::Plan;
use super::names::{PLAN_NAME_LABEL, Role, map};
use super::parts::{PART_SIZE, Packed, part_secret};
use super::{FAILED, Store, failed};
use crate::conditions::Problem;
use crate::live::FIELD_MANAGER;
use crate::protocol::{PlanCompanion, PlanFiles, Readable, Summary};
use crate::text::{LONGEST_LABEL, fit_name};
use crate::{api_error, digest};

const PLAN_KEY: &str = "tfplan";
const COMPANION_KEY: &str = "companion";
const JSON_ENDING: &str = ".json";
/// A new plan's Secrets are written before the ledger names them, so a reader may come between the two.
const READS: usize = 5;
const BETWEEN_READS: Duration = Duration::from_millis(200);

/// A saved plan, for people.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct PlanText {
    pub id: String,
    pub revision: String,
    pub found_at: Timestamp,
    pub destroy: bool,
    pub summary: Summary,
    /// Masked. `None` if an earlier release saved the plan, or its Secret is gone.
    pub text: Option<String>,
}

impl Store {
    /// The saved plan, if it has changes. The ledger has the text's digest, so it is never another plan's.
    pub async fn waiting_plan(&self) -> Result<Option<PlanText>, Problem> {
        let mut reads = 0;
        loop {
            let Some(plan) = self.read_ledger().await?.plan else { return Ok(None) };
            let Some(summary) = plan.changes.clone() else { return Ok(None) };
            let companion = self.read_companion(&plan).await?;
            reads += 1;
            if companion.is_some() || reads == READS {
                let (Plan { id, revision, found_at, destroy, .. }, text) = (plan, companion.and_then(|it| it.text));
                return Ok(Some(PlanText { id, revision, found_at, destroy, summary, text }));
            }
            tokio::time::sleep(BETWEEN_READS).await;
        }
    }

    /// Stores the files, and notes in `plan` how to find them. They count once the ledger has `plan`.
    pub async fn write_plan(&self, plan: &mut Plan, files: &PlanFiles, form: Option<Readable>) -> Result<(), Problem> {
        let companion =
            serde_json::to_vec(&files.companion).map_err(|error| Problem::retry(FAILED, error.to_string()))?;
        let (file, companion) = (Packed::new(&files.plan.0), Packed::new(&companion));
        let mut secrets = self.plan_secrets(&plan.id, "", &file);
        for (number, part) in companion.parts() {
            let metadata = Role::Plan.metadata(&self.names.object, self.names.plan_companion(number));
            secrets.push(part_secret(metadata, COMPANION_KEY, part));
        }
        let mut config_maps = Vec::new();
        match (form, &files.readable) {
            (Some(Readable::Json), Some(json)) => {
                secrets.extend(self.plan_secrets(&plan.id, JSON_ENDING, &Packed::new(&json.0)));
            }
            (Some(Readable::Text), Some(text)) => config_maps = self.text_parts(&plan.id, &text.0),
            _ => {}
        }

        let kept_secrets: Vec<String> = secrets.iter().map(ResourceExt::name_any).collect();
        let kept_maps: Vec<String> = config_maps.iter().map(ResourceExt::name_any).collect();
        for secret in secrets {
            self.write_secret(secret).await?;
        }
        for config_map in config_maps {
            self.write_config_map(config_map).await?;
        }
        (plan.file, plan.companion) = (file.stored, companion.stored);
        plan.has_text = files.companion.text.is_some();
        self.delete_plan_except(&kept_secrets, &kept_maps).await
    }

    /// What an apply needs of it. `None` if the Secrets no longer hold exactly that plan.
    pub async fn read_plan(&self, plan: &Plan) -> Result<Option<PlanFiles>, Problem> {
        let file = self.read_stored(&plan.file, PLAN_KEY, |part| self.names.plan("", part, plan.file.parts)).await?;
        let companion = self.read_companion(plan).await?.map(|companion| PlanCompanion { text: None, ..companion });
        Ok(file.zip(companion).map(|(file, companion)| PlanFiles { plan: file.into(), companion, readable: None }))
    }

    async fn read_companion(&self, plan: &Plan) -> Result<Option<PlanCompanion>, Problem> {
        let json = self.read_stored(&plan.companion, COMPANION_KEY, |part| self.names.plan_companion(part)).await?;
        Ok(json.and_then(|json| serde_json::from_slice(&json).ok()))
    }

    pub async fn delete_plan(&self) -> Result<(), Problem> {
        self.delete_plan_except(&[], &[]).await
    }

    fn plan_secrets(&self, id: &str, ending: &str, packed: &Packed) -> Vec<Secret> {
        let parts = packed.stored.parts;
        let secret = |(number, part)| {
            let hash = if parts > 1 { digest::sha256(part) } else { packed.stored.digest.clone() };
            part_secret(self.plan_metadata(id, ending, (number, parts), &hash), PLAN_KEY, part)
        };
        packed.parts().map(secret).collect()
    }

    fn text_parts(&self, id: &str, text: &[u8]) -> Vec<ConfigMap> {
        let text = String::from_utf8_lossy(text);
        let (mut rest, mut parts) = (&*text, Vec::new());
        while !rest.is_empty() {
            let part;
            (part, rest) = rest.split_at(rest.floor_char_boundary(PART_SIZE));
            parts.push(part);
        }
        let config_map = |(number, part): (usize, &&str)| ConfigMap {
            metadata: self.plan_metadata(id, "", (number, parts.len()), &digest::sha256(part)),
            data: Some(map([(PLAN_KEY, part)])),
            ..ConfigMap::default()
        };
        parts.iter().enumerate().map(config_map).collect()
    }

    fn plan_metadata(&self, id: &str, ending: &str, (number, parts): (usize, usize), hash: &str) -> ObjectMeta {
        let (names, full_name) = (&self.names, format!("{}{ending}", self.names.object));
        let mut metadata = Role::Plan.metadata(&names.object, names.plan(ending, number, parts));
        metadata.labels.get_or_insert_default().extend(map([
            (PLAN_NAME_LABEL, &fit_name(&full_name, LONGEST_LABEL)),
            ("infra.contrib.fluxcd.io/plan-workspace", &names.plan_workspace()),
        ]));
        let annotations = metadata.annotations.get_or_insert_default();
        annotations.extend(map([
            ("savedPlan", id),
            ("infra.contrib.fluxcd.io/plan-full-name", &full_name),
            ("infra.contrib.fluxcd.io/plan-full-workspace", &names.workspace),
            ("infra.contrib.fluxcd.io/plan-hash", hash),
        ]));
        annotations.extend((parts > 1).then(|| ("infra.contrib.fluxcd.io/plan-chunk".into(), number.to_string())));
        metadata
    }

    async fn write_config_map(&self, config_map: ConfigMap) -> Result<(), Problem> {
        let name = config_map.name_any();
        let old = self.config_maps.get_metadata_opt(&name).await.map_err(failed("read ConfigMap", &name))?;
        old.iter().try_for_each(|old| self.refuse_if_foreign(&old.metadata))?;
        let params = PatchParams::apply(FIELD_MANAGER).force();
        let written = self.config_maps.patch_metadata(&name, &params, &Patch::Apply(config_map)).await;
        written.map(drop).map_err(failed("write ConfigMap", &name))
    }

    async fn delete_plan_except(&self, secrets: &[String], config_maps: &[String]) -> Result<(), Problem> {
        let ours = ListParams::default().labels(&Role::Plan.selector_for(&self.names.object));
        let listing = || failed("list the plan of", &self.names.object);
        let found = self.secrets.list_metadata(&ours).await.map_err(listing())?;
        for name in found.items.iter().map(ResourceExt::name_any).collect::<Vec<_>>() {
            if !secrets.contains(&name) {
                self.delete_secret(&name).await?;
            }
        }
        let found = self.config_maps.list_metadata(&ours).await.map_err(listing())?;
        for name in found.items.iter().map(ResourceExt::name_any).collect::<Vec<_>>() {
            if !config_maps.contains(&name) {
                let deleted = self.config_maps.delete(&name, &Default::default()).await;
                api_error::found(deleted).map_err(failed("delete ConfigMap", &name))?;
            }
        }
        Ok(())
    }
}
