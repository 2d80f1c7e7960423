//! `furrow history`.

use jiff::Timestamp;

use super::cluster::Inquiry;
use super::output::{Tone, age, note, paint, short_revision, span};
use super::table::Table;
use crate::protocol::Summary;
use crate::steer;
use crate::store::{RunApproval, RunKind, RunOutcome, RunRecord};

const NONE: &str = "-";

pub async fn run(args: Inquiry) -> anyhow::Result<()> {
    let (client, object) = args.target.find().await?;
    let runs = steer::open(&client, &object).await?.0.runs().await?;
    if args.format.print(&runs)? {
        return Ok(());
    }
    if runs.is_empty() {
        note!("{} has had no run yet", object.name());
        return Ok(());
    }
    let mut table = Table::new(["RUN", "KIND", "OUTCOME", "REVISION", "PLAN", "CHANGES", "AGE", "TOOK", "APPROVED"]);
    for run in &runs {
        table.row([
            short_id(run),
            kind(run),
            outcome(run),
            short_revision(&run.revision).to_owned(),
            run.plan.clone().unwrap_or(NONE.into()),
            run.summary.as_ref().map_or(NONE.into(), changes),
            age(run.started_at),
            span(run.duration(Timestamp::now())),
            run.approval.as_ref().map_or(NONE.into(), approval),
        ]);
    }
    table.print();
    Ok(())
}

pub fn short_id(run: &RunRecord) -> String {
    format!("{:.8}", run.id)
}

pub fn kind(run: &RunRecord) -> String {
    let kind = if run.kind == RunKind::Plan { "plan" } else { "apply" };
    let purposes = [(run.destroy, "destroy"), (run.one_off, "one-off"), (run.drift, "drift")];
    purposes.iter().find(|(is, _)| *is).map_or(kind.into(), |(_, purpose)| format!("{kind} ({purpose})"))
}

pub fn outcome(run: &RunRecord) -> String {
    let tone = match run.outcome {
        RunOutcome::Running | RunOutcome::Planned => Tone::Info,
        RunOutcome::NoChanges | RunOutcome::Applied => Tone::Good,
        RunOutcome::Cancelled => Tone::Warn,
        RunOutcome::Failed | RunOutcome::Interrupted => Tone::Bad,
    };
    let times = if run.repeats > 0 { format!(" ({} times)", u64::from(run.repeats) + 1) } else { String::new() };
    paint(tone, format!("{:?}{times}", run.outcome))
}

pub fn approval(RunApproval { how, who, at }: &RunApproval) -> String {
    let who = who.as_ref().map(|who| format!(" by {who}")).unwrap_or_default();
    format!("{how}{who}{}", at.map(|at| format!(", {} ago", age(at))).unwrap_or_default())
}

fn changes(Summary { add, change, destroy, import, moved, forget, .. }: &Summary) -> String {
    let rare = [(import, "import"), (moved, "move"), (forget, "forget")].into_iter().filter(|(count, _)| **count > 0);
    rare.fold(format!("+{add} ~{change} -{destroy}"), |all, (count, verb)| format!("{all}, {count} to {verb}"))
}
