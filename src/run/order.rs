//! A run that a reconcile has asked for.

use std::fs::File;
use std::sync::OnceLock;

use jiff::Timestamp;

use super::Blueprint;
use crate::api::{
    ABANDON_ANNOTATION, ADOPT_LABEL, APPROVE_ANNOTATION, BREAK_GLASS_ANNOTATION, CANCEL_ANNOTATION, ONE_OFF_ANNOTATION,
    Terraform,
};
use crate::conditions::Problem;
use crate::live::Live;
use crate::protocol::{Blob, Job, Task};
use crate::store::{Basis, Hold, Plan, RunApproval, RunKind, RunRecord, Store};

pub struct Order {
    /// Its state is the one for an object that has none.
    pub job: Job,
    pub basis: Basis,
    pub purpose: Purpose,
    pub priority: Priority,
    /// The reconcile request that it answers.
    pub request: Option<String>,
    /// Held open, so that the source may delete the file meanwhile.
    pub artifact: File,
    pub blueprint: Blueprint,
    pub store: Store,
    /// Read when its turn comes, so that a long queue holds no states.
    pub stored_state: OnceLock<Blob>,
}

impl Order {
    /// Says whether the state is still the one that the order is for.
    pub(super) async fn load_state(&self) -> Result<bool, Problem> {
        let Some(digest) = &self.basis.state else { return Ok(true) };
        let state = self.store.read_state().await?.filter(|state| state.digest == *digest);
        Ok(state.map(|state| self.stored_state.get_or_init(|| Blob(state.bytes))).is_some())
    }

    pub(super) fn whole_job(&self) -> Job {
        Job { state: self.stored_state.get().unwrap_or(&self.job.state).clone(), ..self.job.clone() }
    }

    /// As the history has it while it runs.
    pub fn record(&self, started_at: Timestamp) -> RunRecord {
        let begun = |kind| RunRecord::begun(&self.job.run, kind, &self.job.revision, started_at);
        match &self.purpose {
            Purpose::Plan => {
                let destroy = matches!(&self.job.task, Task::Plan(task) if task.destroy);
                RunRecord { destroy, one_off: !self.basis.one_offs.is_empty(), ..begun(RunKind::Plan) }
            }
            Purpose::Apply(approved) => {
                let approval = Some(approved.approval.clone());
                RunRecord { approval, ..begun(RunKind::Apply).with_plan(&approved.plan) }
            }
        }
    }
}

pub enum Purpose {
    Plan,
    Apply(Box<Approved>),
}

/// An approval as it was seen. The apply begins only if all of it still holds.
pub struct Approved {
    pub plan: Plan,
    /// What the plan was held for.
    pub hold: Option<Hold>,
    pub not_after: Timestamp,
    pub consent: Consent,
    pub approval: RunApproval,
}

/// All of an object that has a say in whether a plan may be applied.
#[derive(PartialEq, Eq)]
pub struct Consent {
    /// It covers `approvePlan`, `suspend` and deletion.
    generation: Option<i64>,
    marks: Vec<Option<String>>,
}

impl Consent {
    pub fn of(object: &Live<Terraform>) -> Self {
        let annotations =
            [APPROVE_ANNOTATION, ABANDON_ANNOTATION, BREAK_GLASS_ANNOTATION, CANCEL_ANNOTATION, ONE_OFF_ANNOTATION];
        let marks = annotations.into_iter().map(|name| object.annotation(name)).chain([object.label(ADOPT_LABEL)]);
        Self { generation: object.metadata().generation, marks: marks.map(|mark| mark.map(str::to_owned)).collect() }
    }
}

/// The first goes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Priority {
    Apply,
    Change,
    /// A check that a person asked for.
    Requested,
    Routine,
}
