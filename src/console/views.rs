//! What the page is told. Its side is in `page/types.d.ts`. Pure.

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use serde::Serialize;

use super::Scope;
use crate::api::{self, PlanSummary};
use crate::freeze::Frozen;
use crate::plan_text::{self, Section};
use crate::protocol::{DriftedAttribute, DriftedResource, ResourceProgress, Summary};
use crate::steer::{Advice, Object, Phase};
use crate::store::{Episode, EpisodeEnd, PlanText, RunDetail, RunRecord, StateVersion, VersionStanding};
use crate::text;

const LONGEST_HEADLINE: usize = 300;

#[derive(Clone, Serialize)]
pub struct Session {
    pub user: Option<String>,
    pub cluster: String,
    #[serde(flatten)]
    pub scope: Scope,
}

/// All that the overview and the graph need of an object, and all that is kept of it in memory.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Row {
    pub key: String,
    pub version: String,
    phase: Phase,
    needs_person: bool,
    headline: String,
    source: String,
    path: String,
    revision: Option<String>,
    plan: Option<String>,
    counts: Option<PlanSummary>,
    drifted: i64,
    depends_on: Vec<String>,
    labels: Vec<String>,
    checked_at: Option<Timestamp>,
}

impl Row {
    pub fn of(object: &Object) -> Self {
        let (Object { metadata, spec, status }, situation) = (object, object.situation());
        Self {
            key: object.key().to_string(),
            version: metadata.resource_version.clone().unwrap_or_default(),
            phase: situation.phase,
            needs_person: situation.needs_person,
            headline: text::cut(situation.headline().to_owned(), LONGEST_HEADLINE),
            source: format!("{} {}", spec.source_ref.kind, spec.source_ref.name),
            path: spec.path.clone().unwrap_or_else(|| "./".into()),
            revision: status.last_applied_revision.clone(),
            plan: status.plan.pending.clone(),
            counts: status.plan.summary.clone().filter(|_| status.plan.pending.is_some()),
            drifted: status.drift.as_ref().map_or(0, |it| it.omitted.saturating_add(it.resources.len() as i64)),
            depends_on: object.dependencies().iter().map(ToString::to_string).collect(),
            labels: metadata.labels.iter().flatten().map(|(name, value)| format!("{name}={value}")).collect(),
            checked_at: status.last_check_at.as_ref().map(|time| time.0),
        }
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Detail {
    row: Row,
    message: String,
    freezes: Vec<String>,
    advice: Vec<Advice>,
    approvable: Option<String>,
    forbidden: Option<String>,
    is_suspended: bool,
    last_applied: Option<String>,
    approval: &'static str,
    interval: String,
    workspace: Option<String>,
    outputs: Vec<String>,
    conditions: Vec<Condition>,
}

impl Detail {
    /// `forbidden` says why the user can't change it.
    pub fn of(object: &Object, forbidden: Option<String>, freezes: &[Frozen]) -> Self {
        let (Object { spec, status, .. }, situation) = (object, object.situation());
        Self {
            row: Row::of(object),
            message: situation.message.lines().chain(object.delay()).collect::<Vec<_>>().join("\n"),
            // The status names a freeze only from the object's next reconcile on.
            freezes: freezes.iter().map(ToString::to_string).filter(|it| !situation.message.contains(it)).collect(),
            advice: situation.advice,
            approvable: object.approvable().ok().filter(|id| !object.approves(id)).map(str::to_owned),
            forbidden,
            is_suspended: object.is_suspended(),
            last_applied: status.plan.last_applied.clone(),
            approval: match (object.can_apply(), object.applies_by_itself()) {
                (false, _) => "Never applies",
                (true, false) => "Manual",
                (true, true) => "Automatic",
            },
            interval: spec.interval.clone(),
            workspace: spec.workspace.clone(),
            outputs: status.available_outputs.clone(),
            conditions: status.conditions.clone(),
        }
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Plan {
    id: String,
    revision: Option<String>,
    found_at: Option<Timestamp>,
    is_destroy: bool,
    counts: Option<PlanSummary>,
    sections: Vec<Section>,
    unreadable: Option<String>,
}

impl Plan {
    pub fn of(plan: PlanText) -> Self {
        Self {
            id: plan.id,
            revision: Some(plan.revision),
            found_at: Some(plan.found_at),
            is_destroy: plan.destroy,
            counts: Some(counts(&plan.summary)),
            sections: plan.text.as_deref().map(plan_text::parse).unwrap_or_default(),
            unreadable: plan.text.is_none().then(|| "it was saved without its text, which a replan mends".into()),
        }
    }

    /// As much as a person may know who can't read it.
    pub fn in_status(Object { status, .. }: &Object, why: String) -> Option<Self> {
        Some(Self {
            id: status.plan.pending.clone()?,
            revision: status.last_planned_revision.clone(),
            found_at: status.last_plan_at.as_ref().map(|time| time.0),
            is_destroy: status.plan.is_destroy_plan,
            counts: status.plan.summary.clone(),
            sections: Vec::new(),
            unreadable: Some(why),
        })
    }
}

#[derive(Serialize)]
pub struct Drift {
    since: Option<Timestamp>,
    end: Option<EpisodeEnd>,
    resources: Vec<DriftedResource>,
    omitted: i64,
    unreadable: Option<String>,
}

impl Drift {
    /// Without its digests, which cover secret values.
    pub fn of(Episode { since, drift, end }: Episode) -> Self {
        Self { since: Some(since), end, resources: drift.resources, omitted: drift.omitted.into(), unreadable: None }
    }

    /// The status has the attributes' paths, and no values.
    pub fn in_status(object: &Object, why: String) -> Option<Self> {
        let api::DriftStatus { resources, since, omitted, .. } = object.status.drift.clone()?;
        let attribute = |path| DriftedAttribute { path, ..DriftedAttribute::default() };
        let resource = |api::DriftedResource { address, action, attributes, .. }| DriftedResource {
            address,
            action,
            attributes: attributes.into_iter().map(attribute).collect(),
            omitted: 0,
        };
        let resources = resources.into_iter().map(resource).collect();
        Some(Self { since: since.map(|time| time.0), end: None, resources, omitted, unreadable: Some(why) })
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Run {
    counts: Option<PlanSummary>,
    approved_by: Option<String>,
    #[serde(flatten)]
    record: RunRecord,
}

impl Run {
    pub fn of(record: RunRecord) -> Self {
        let approved_by = record.approval.as_ref().map(|approval| approval.how.to_string());
        Self { counts: record.summary.as_ref().map(counts), approved_by, record }
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Log {
    run: Run,
    text: String,
    resources: Vec<ResourceProgress>,
    /// These two count those that are not listed too.
    done: usize,
    total: usize,
}

impl Log {
    pub fn of(RunDetail { record, log }: RunDetail) -> Self {
        let (done, total) = log.progress();
        Self { run: Run::of(record), text: log.text(), done, total, resources: log.resources }
    }
}

#[derive(Serialize)]
pub struct Versions {
    versions: Vec<StateVersion>,
    advice: Vec<Advice>,
}

impl Versions {
    pub fn of(object: &Object, versions: Vec<StateVersion>) -> Self {
        let earlier = versions.iter().find(|version| version.standing == VersionStanding::Earlier);
        let advise = |(text, verb): (&str, &str)| {
            Some(Advice { text: text.into(), command: Some(object.command_with(verb, &earlier?.id)) })
        };
        let offers = [("See what the last change did", "state diff"), ("Undo it in the state", "state rollback")];
        Self { advice: offers.into_iter().filter_map(advise).collect(), versions }
    }
}

fn counts(summary: &Summary) -> PlanSummary {
    let Summary { add, change, destroy, import, moved, forget, .. } = *summary;
    let [add, change, destroy, import, moved, forget] = [add, change, destroy, import, moved, forget].map(i64::from);
    PlanSummary { add, change, destroy, import, moved, forget }
}
