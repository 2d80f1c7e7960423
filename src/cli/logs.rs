//! `furrow logs`. The log goes to standard output, and what is said about its run to standard error.

use std::time::Duration;

use anyhow::Context;
use jiff::Timestamp;
use kube::Client;
use serde_json::json;

use super::activity::Activity;
use super::cluster::Target;
use super::history::{approval, kind, outcome, short_id};
use super::output::{Format, Tone, age, note, paint, say, short_revision, span};
use crate::protocol::ResourcePhase;
use crate::steer::{self, Object, Phase};
use crate::store::{RunDetail, RunOutcome, RunRecord, Store};

/// The history is written in the background, and so may lag behind the status.
const QUIET_LOOKS: usize = 4;
/// An API server may restart while a person follows a long apply.
const MOST_FAILED_READS: usize = 60;
const LOOK_EVERY: Duration = Duration::from_millis(500);

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    target: Target,
    /// The beginning of a run's id, or of a plan's. The default is the newest run
    run: Option<String>,
    /// Go on until the run has ended. With no RUN, also through the runs that follow it at once
    #[arg(short, long, conflicts_with = "output")]
    follow: bool,
    /// Only the last lines of what is logged so far
    #[arg(long, value_name = "LINES", conflicts_with = "output")]
    tail: Option<usize>,
    #[command(flatten)]
    format: Format,
}

pub async fn run(args: Args) -> anyhow::Result<()> {
    let (client, object) = args.target.find().await?;
    let store = steer::open(&client, &object).await?.0;
    let found = store.run(args.run.as_deref()).await?;
    if args.follow && args.run.is_none() && follow_all(&client, &object, &store, found.as_ref(), args.tail).await? {
        return Ok(());
    }
    let run = found.with_context(|| match &args.run {
        Some(run) => format!("{} has no run or plan {run:?}: see {}", object.name(), object.command("history")),
        None => format!("{} has had no run yet: {}", object.name(), object.situation().headline()),
    })?;
    let mut data = json!(run.record);
    (data["log"], data["resources"]) = (json!(run.log.text()), json!(run.log.resources));
    if args.format.print(&data)? { Ok(()) } else { print(&store, run, args.follow, args.tail).await }
}

/// Prints each run from the one in progress on, until the object rests. Says whether there was any.
async fn follow_all(
    client: &Client,
    object: &Object,
    store: &Store,
    newest: Option<&RunDetail>,
    tail: Option<usize>,
) -> anyhow::Result<bool> {
    let newest = newest.map(|run| &run.record);
    let mut next = newest.filter(|run| run.outcome == RunOutcome::Running).cloned();
    let (mut last_start, mut has_printed) = (newest.map(|run| run.started_at), false);
    loop {
        if let Some(record) = next {
            last_start = Some(record.started_at);
            if let Some(run) = store.run(Some(&record.id)).await? {
                print(store, run, true, tail.filter(|_| newest.is_some_and(|it| it.id == record.id))).await?;
                has_printed = true;
            }
        }
        next = wait_for_next(client, object, store, last_start).await?;
        if next.is_none() {
            return Ok(has_printed);
        }
    }
}

/// The first run that began later than `after`. `None` once the object rests or is gone.
async fn wait_for_next(
    client: &Client,
    object: &Object,
    store: &Store,
    after: Option<Timestamp>,
) -> steer::Result<Option<RunRecord>> {
    let (mut quiet_looks, mut activity) = (0, Activity::default());
    let look = async |now: Option<&Object>| {
        let Some(now) = now else { return Some(None) };
        let next = store.runs().await.ok()?.into_iter().rfind(|run| Some(run.started_at) > after);
        let is_busy = !now.is_settled() && now.situation().phase != Phase::Locked;
        quiet_looks = if is_busy { 0 } else { quiet_looks + 1 };
        if is_busy {
            activity.say(format!("{}: {}", now.name(), now.situation().headline()));
        }
        (next.is_some() || quiet_looks >= QUIET_LOOKS).then_some(next)
    };
    steer::until(client, object, look).await
}

async fn print(store: &Store, mut run: RunDetail, follows: bool, mut tail: Option<usize>) -> anyhow::Result<()> {
    note!("{}", paint(Tone::Bold, heading(&run.record)));
    let (mut offset, mut failed_reads) = (0, 0);
    loop {
        let text;
        (text, offset) = run.log.since(offset);
        let skipped = tail.take().map_or(0, |kept| text.lines().count().saturating_sub(kept));
        text.lines().skip(skipped).for_each(|line| say!("{line}"));
        if !follows || run.record.outcome != RunOutcome::Running {
            print_end(&run, offset > 0);
            return Ok(());
        }
        tokio::time::sleep(LOOK_EVERY).await;
        match store.run(Some(&run.record.id)).await {
            Err(_) if failed_reads < MOST_FAILED_READS => failed_reads += 1,
            read => {
                let Some(newer) = read? else {
                    note!("The run is no longer in the history. That goes with its object");
                    return Ok(());
                };
                (run, failed_reads) = (newer, 0);
            }
        }
    }
}

fn heading(run: &RunRecord) -> String {
    let (id, revision, age) = (short_id(run), short_revision(&run.revision), age(run.started_at));
    let approved = run.approval.as_ref().map(|it| format!(". Approval: {}", approval(it))).unwrap_or_default();
    format!("Run {id}: {} for {revision}, begun {age} ago{approved}", kind(run))
}

fn print_end(RunDetail { record, log }: &RunDetail, has_log: bool) {
    if !has_log {
        note!(
            "{}",
            if record.outcome == RunOutcome::Running { "It has sent no log yet" } else { "Its log is not stored" }
        );
    }
    let plan = record.plan.as_ref().map(|id| format!(" {id}")).unwrap_or_default();
    note!("\n{}{plan} after {}", outcome(record), span(record.duration(Timestamp::now())));
    // Otherwise the runner has said it, in the log.
    record
        .message
        .iter()
        .filter(|_| !has_log || record.outcome != RunOutcome::Failed)
        .for_each(|why| note!("{}", why.lines().next().unwrap_or_default()));
    for resource in log.resources.iter().filter(|resource| resource.phase != ResourcePhase::Done) {
        note!("  {} ({}): {:?}", resource.address, resource.action, resource.phase);
    }
}
