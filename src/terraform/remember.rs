//! What the history says of a run that ended outside the ledger. Pure.

use jiff::Timestamp;

use super::world::{Finding, Verdict};
use crate::protocol::Task;
use crate::run::Outcome;
use crate::store::{RunOutcome, RunRecord};

/// `finding` is `None` if its result was of no more use. A routine check gets a record only if it has news.
pub fn record_of(
    outcome: &Outcome,
    started_at: Timestamp,
    finding: Option<&Finding>,
    is_cancelled: bool,
) -> Option<RunRecord> {
    let (job, at) = (&outcome.order.job, outcome.ended_at);
    let begun = outcome.order.record(started_at);
    let Some(finding) = finding else {
        let why = "the inputs or the state changed meanwhile";
        return job.is_watched.then(|| begun.ended(at, RunOutcome::Cancelled, Some(why)));
    };
    match (&finding.verdict, finding.problem()) {
        _ if matches!(job.task, Task::BreakGlass) => None,
        (Verdict::Failed(_), _) if is_cancelled => Some(begun.ended(at, RunOutcome::Cancelled, None)),
        (_, Some(problem)) => Some(begun.ended(at, RunOutcome::Failed, Some(&problem.message))),
        (Verdict::Planned(plan), _) if plan.changes.is_some() => {
            (job.is_watched || plan.found_at == at).then(|| begun.with_plan(plan).ended(at, RunOutcome::Planned, None))
        }
        _ => job.is_watched.then(|| begun.ended(at, RunOutcome::NoChanges, None)),
    }
}
