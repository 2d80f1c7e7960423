//! What is remembered of a run, and which runs are. It is a stored format.

use std::fmt;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Apply, EndedApply, Plan};
use crate::protocol::Summary;
use crate::text;

const LONGEST_MESSAGE: usize = 2000;
const MOST_EXAMPLES: usize = 10;
const LONGEST_EXAMPLE: usize = 300;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RunRecord {
    pub id: String,
    pub kind: RunKind,
    pub revision: String,
    pub plan: Option<String>,
    pub summary: Option<Summary>,
    pub destroy: bool,
    pub drift: bool,
    /// It replaces or imports what a person asked for.
    pub one_off: bool,
    pub approval: Option<RunApproval>,
    pub started_at: Timestamp,
    pub ended_at: Option<Timestamp>,
    pub outcome: RunOutcome,
    /// Why it failed.
    pub message: Option<String>,
    /// How many earlier tries it stands for.
    pub repeats: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum RunKind {
    Plan,
    Apply,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum RunOutcome {
    Running,
    NoChanges,
    Planned,
    Applied,
    Failed,
    Cancelled,
    /// It ended without a word, or an apply without a final state.
    Interrupted,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RunApproval {
    pub how: ApprovedBy,
    /// What the approver says, or else the field manager that wrote the id. Only the audit log proves either.
    pub who: Option<String>,
    pub at: Option<Timestamp>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ApprovedBy {
    Auto,
    Spec,
    Annotation,
    Deletion,
}

impl fmt::Display for ApprovedBy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Auto => "auto",
            Self::Spec => "spec.approvePlan",
            Self::Annotation => "annotation",
            Self::Deletion => "deletion",
        })
    }
}

/// Each has places of its own, so that no flood of one kind pushes out another. The first is worth least.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Shelf {
    Other,
    FailedApplies,
    Applies,
}

impl Shelf {
    fn places(self) -> usize {
        match self {
            Self::Other | Self::FailedApplies => 10,
            Self::Applies => 20,
        }
    }
}

impl RunRecord {
    pub fn begun(id: &str, kind: RunKind, revision: &str, started_at: Timestamp) -> Self {
        Self {
            id: id.to_owned(),
            kind,
            revision: revision.to_owned(),
            plan: None,
            summary: None,
            destroy: false,
            drift: false,
            one_off: false,
            approval: None,
            started_at,
            ended_at: None,
            outcome: RunOutcome::Running,
            message: None,
            repeats: 0,
        }
    }

    pub fn with_plan(self, plan: &Plan) -> Self {
        let brief = |summary: &Summary| {
            let examples = summary.examples.iter().take(MOST_EXAMPLES);
            Summary { examples: examples.map(|it| text::cut(it.clone(), LONGEST_EXAMPLE)).collect(), ..*summary }
        };
        let summary = plan.changes.as_ref().map(brief);
        Self {
            plan: Some(plan.id.clone()),
            summary,
            destroy: plan.destroy,
            drift: plan.drift,
            one_off: plan.is_one_off(),
            ..self
        }
    }

    pub fn ended(self, at: Timestamp, outcome: RunOutcome, message: Option<&str>) -> Self {
        let message = message.map(|message| text::cut(message.to_owned(), LONGEST_MESSAGE));
        Self { ended_at: Some(at), outcome, message, ..self }
    }

    pub fn duration(&self, now: Timestamp) -> Duration {
        self.ended_at.unwrap_or(now).duration_since(self.started_at).try_into().unwrap_or_default()
    }

    pub(super) fn shelf(&self) -> Shelf {
        match (self.kind, self.outcome) {
            (RunKind::Plan, _) | (_, RunOutcome::NoChanges) => Shelf::Other,
            (_, RunOutcome::Applied) => Shelf::Applies,
            _ => Shelf::FailedApplies,
        }
    }
}

impl Apply {
    pub fn record(&self) -> RunRecord {
        let begun = RunRecord::begun(&self.run, RunKind::Apply, &self.plan.revision, self.began_at);
        RunRecord { approval: self.approval.clone(), ..begun.with_plan(&self.plan) }
    }
}

impl EndedApply {
    pub fn record(&self) -> RunRecord {
        let outcome = match (&self.failure, &self.apply.plan.changes) {
            (None, None) => RunOutcome::NoChanges,
            (None, Some(_)) => RunOutcome::Applied,
            _ if self.is_interrupted => RunOutcome::Interrupted,
            _ if self.apply.is_cancelled => RunOutcome::Cancelled,
            _ => RunOutcome::Failed,
        };
        let message = self.failure.as_ref().map(|failure| failure.message.as_str()).or(self.unhealthy.as_deref());
        self.apply.record().ended(self.ended_at, outcome, message)
    }
}

/// Puts `new` among `records`, which are newest first, and drops those that have no place left.
pub(super) fn remember(records: &mut Vec<RunRecord>, mut new: RunRecord) {
    if records.iter().any(|known| known.id == new.id) {
        return;
    }
    // Of a retry loop, the first try and the last are kept.
    let is_same_failure = |known: &RunRecord| {
        (known.outcome, new.outcome) == (RunOutcome::Failed, RunOutcome::Failed) && known.revision == new.revision
    };
    let mut of_its_kind = records.iter().enumerate().filter(|(_, known)| known.kind == new.kind);
    if let (Some((place, last)), Some((_, before))) = (of_its_kind.next(), of_its_kind.next())
        && is_same_failure(last)
        && is_same_failure(before)
    {
        new.repeats = records.remove(place).repeats.saturating_add(1);
    }
    records.insert(records.partition_point(|known| known.started_at > new.started_at), new);
    let mut taken = [0; 3];
    records.retain(|record| {
        taken[record.shelf() as usize] += 1;
        taken[record.shelf() as usize] <= record.shelf().places()
    });
}

#[cfg(test)]
mod tests {
    use super::*;

    fn add(records: &mut Vec<RunRecord>, second: i64, kind: RunKind, outcome: RunOutcome, revision: &str) {
        let at = Timestamp::from_second(second).unwrap();
        remember(records, RunRecord::begun(&second.to_string(), kind, revision, at).ended(at, outcome, None));
    }

    #[test]
    fn no_loop_of_failures_pushes_out_an_apply_or_its_own_first_try() {
        let mut records = Vec::new();
        add(&mut records, 0, RunKind::Apply, RunOutcome::Applied, "a");
        for second in 1..=100 {
            add(&mut records, 2 * second, RunKind::Plan, RunOutcome::Planned, "b");
            add(&mut records, 2 * second + 1, RunKind::Apply, RunOutcome::Failed, "b");
        }
        add(&mut records, 201, RunKind::Apply, RunOutcome::Failed, "b");
        let applies = records.iter().filter(|it| it.kind == RunKind::Apply).map(|it| (&*it.id, it.repeats));
        assert_eq!(applies.collect::<Vec<_>>(), [("201", 98), ("3", 0), ("0", 0)]);

        (300..400).for_each(|at| add(&mut records, at, RunKind::Apply, RunOutcome::Failed, &at.to_string()));
        (400..500).for_each(|at| add(&mut records, at, RunKind::Apply, RunOutcome::NoChanges, "c"));
        assert_eq!((records.len(), &*records[20].id), (21, "0"));
        (500..600).for_each(|at| add(&mut records, at, RunKind::Apply, RunOutcome::Applied, "d"));
        assert_eq!(records.len(), 40);
    }
}
