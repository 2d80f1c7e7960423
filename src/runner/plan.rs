//! A plan job.

use std::collections::BTreeSet;
use std::time::Duration;

use super::effects::{self, differences};
use super::engine::{Finished, Output};
use super::module::{Initialized, PLAN_FILE, remove};
use super::one_off::{self, ONE_OFF_FILE};
use super::plan_json::Plan;
use super::session::{Session, at};
use super::transcript::say;
use super::webhook::{self, Verdict};
use super::{drift, outcome, recovery};
use crate::protocol::{
    Blob, Effects, Failure, LARGEST_FILE, PlanCompanion, PlanFiles, PlanTask, Readable, Report, Review, Stage, Summary,
    WaitingPlan, is_encrypted,
};

/// The exit code of a plan with changes, under `-detailed-exitcode`.
const HAS_CHANGES: i32 = 2;
/// `plantimestamp()` counts in seconds.
const CLOCK_TICK: Duration = Duration::from_secs(1);
const LONGEST_TEXT: usize = 8 << 20;

struct Changes {
    summary: Summary,
    effects: Effects,
    review: Review,
    text: Vec<u8>,
    json: Vec<u8>,
}

/// A plan with changes, in each of its forms.
pub struct Shown {
    pub plan: Plan,
    text: Vec<u8>,
    json: Vec<u8>,
}

pub async fn run(session: &mut Session<'_>, task: &PlanTask) -> Result<Report, Failure> {
    say!("\nfurrow: planning {}", session.job.revision);
    let initialized = session.prepare().await?;
    let before = session.workspace.snapshot().map_err(at(Stage::Plan))?;
    let mut changes = plan(session, task, &initialized).await?;
    let setup = &session.job.setup;
    let state = match setup.backend.is_some() || is_encrypted(&session.job.state.0) {
        true => outcome::pull_state(session).await?,
        false => session.job.state.0.clone(),
    };

    let mut unstable = None;
    if let Some(waiting) = &task.waiting {
        unstable = find_unstable(session, task, &initialized, waiting, &mut changes).await?;
    }
    if changes.is_some() || (task.is_first && !task.destroy) {
        consult_webhooks(session, changes.as_ref()).await?;
    }
    if let Some(attributes) = unstable {
        return Ok(Report::Unstable { attributes });
    }

    let files = |effects: Effects, text: Option<String>, readable: Option<Vec<u8>>, beside: usize| {
        let plan = session.module().read(PLAN_FILE).map_err(at(Stage::Plan))?;
        let written = session.workspace.pack_written_since(&before).map_err(at(Stage::Plan))?;
        if plan.len() + written.len() + readable.as_ref().map_or(0, Vec::len) + beside > LARGEST_FILE {
            let message = format!("the plan and the files that it wrote are over {} MiB", LARGEST_FILE >> 20);
            return Err(Failure { stage: Stage::Plan, message });
        }
        let (provider_lock, engine) = (initialized.provider_lock.clone(), initialized.engine.into());
        let companion = PlanCompanion { effects, provider_lock, engine, written: written.into(), text };
        Ok(Box::new(PlanFiles { plan: plan.into(), companion, readable: readable.map(Blob::from) }))
    };
    Ok(match changes {
        Some(Changes { summary, effects, mut review, text, json }) => {
            review.json = task.send_json.then(|| json.clone().into());
            let beside = if task.send_json { json.len() } else { 0 };
            let essence = Some(essence(&String::from_utf8_lossy(&text)));
            let readable = setup.readable.map(|form| if form == Readable::Json { json } else { text });
            Report::Changes { summary, plan: files(effects, essence, readable, beside)?, review: Box::new(review) }
        }
        None => {
            let none = Effects { configuration: initialized.configuration.clone(), ..Effects::default() };
            let plan = task.send_unchanged.then(|| files(none, None, None, 0)).transpose()?;
            // A plan that is sent is applied next, and the checks follow that.
            let unhealthy = if plan.is_none() { outcome::unhealthy(session, &state).await } else { None };
            Report::Unchanged { provider_lock: initialized.provider_lock, plan, unhealthy }
        }
    })
}

/// The attributes that differ in every plan, if `changes` differs from the waiting plan in those alone.
async fn find_unstable(
    session: &Session<'_>,
    task: &PlanTask,
    initialized: &Initialized,
    waiting: &WaitingPlan,
    changes: &mut Option<Changes>,
) -> Result<Option<BTreeSet<String>>, Failure> {
    let is_comparable =
        |it: &&Changes| it.effects != waiting.effects && it.effects.configuration == waiting.effects.configuration;
    let Some(first) = changes.as_ref().filter(is_comparable) else { return Ok(None) };
    let differs_only_in =
        |it: &Changes, names: &BTreeSet<_>| differences(&it.effects, &waiting.effects).is_subset(names);
    let mut unstable = waiting.unstable.clone();
    if !differs_only_in(first, &unstable) {
        say!("\nfurrow: this differs from the waiting plan; planning again to see if every plan does");
        tokio::time::sleep(CLOCK_TICK).await;
        let second = plan(session, task, initialized).await?;
        unstable.extend(second.iter().flat_map(|second| differences(&first.effects, &second.effects)));
        *changes = second;
    }
    Ok(changes.as_ref().is_some_and(|newest| differs_only_in(newest, &unstable)).then_some(unstable))
}

/// One `plan`, and `show` only if there is something to show.
async fn plan(session: &Session<'_>, task: &PlanTask, initialized: &Initialized) -> Result<Option<Changes>, Failure> {
    let planned = match run_plan(session, task).await {
        Err(failure) if session.break_lock(Stage::Plan, &failure.message).await? => run_plan(session, task).await?,
        planned => planned?,
    };
    let shown = match (show(session, planned).await?, &task.interrupted) {
        (Some(bare), Some(journal)) => recovery::plan(session, task, journal, bare).await?,
        (shown, _) => shown,
    };
    one_off::check(&task.one_offs, shown.as_ref().map(|shown| &shown.plan))?;
    let Some(Shown { plan, text, json }) = shown else { return Ok(None) };
    let recovery = task.interrupted.as_ref().map(|journal| recovery::account(&plan, journal, &session.mask));
    let review = Review { recovery, one_offs: task.one_offs.len(), ..drift::review(&plan, &session.mask) };
    let (mut summary, changes) = effects::read(&plan);
    // An address can hold a variable's value, as the key of a `for_each`.
    summary.examples.iter_mut().for_each(|example| *example = session.mask.apply(example));
    let changes = effects::rename(changes, |name| session.mask.apply(name));
    let effects = Effects { configuration: initialized.configuration.clone(), changes };
    Ok(Some(Changes { summary, effects, review, text, json }))
}

/// `None` if it has no changes.
pub async fn show(session: &Session<'_>, planned: Finished) -> Result<Option<Shown>, Failure> {
    if planned.status.success() {
        return Ok(None);
    }
    let json = show_json(session).await?;
    Ok(Some(Shown { plan: Plan::parse(&json).map_err(at(Stage::Plan))?, text: planned.stdout, json }))
}

pub async fn run_plan(session: &Session<'_>, task: &PlanTask) -> Result<Finished, Failure> {
    let setup = &session.job.setup;
    let flags: Vec<String> = (setup.targets.iter().map(|target| format!("-target={target}")))
        .chain(one_off::flags(&task.one_offs))
        .chain(setup.backend.iter().flat_map(|own| own.lock_flags.clone()))
        .collect();
    let mut arguments = vec!["plan", "-no-color", "-input=false", "-detailed-exitcode", "-out", PLAN_FILE];
    arguments.extend(task.destroy.then_some("-destroy").into_iter().chain(flags.iter().map(String::as_str)));
    let imports = one_off::blocks(&task.one_offs);
    if !imports.is_empty() {
        session.module().write(ONE_OFF_FILE, imports).map_err(at(Stage::Plan))?;
    }
    let planned = session.cli(Stage::Plan, &arguments, Output::ShowAndKeep, &[0, HAS_CHANGES]).await;
    remove(&session.module().0.join(ONE_OFF_FILE)).map_err(at(Stage::Plan))?;
    planned
}

/// The CLI's text, less the refreshing before the plan.
fn essence(text: &str) -> String {
    const CHATTER: [&str; 5] = [
        ": Refreshing state...",
        ": Reading...",
        ": Still reading...",
        ": Read complete after",
        ": Preparing import...",
    ];
    let is_chatter = |line: &&str| line.trim().is_empty() || CHATTER.iter().any(|words| line.contains(words));
    let mut essence: String = text.trim_end().split_inclusive('\n').skip_while(is_chatter).collect();
    if essence.len() > LONGEST_TEXT {
        essence.truncate(essence.floor_char_boundary(LONGEST_TEXT));
        essence += "\n\nfurrow: the plan goes on, but its text is too long to keep";
    }
    essence + "\n"
}

async fn show_json(session: &Session<'_>) -> Result<Vec<u8>, Failure> {
    Ok(session.cli(Stage::Plan, &["show", "-no-color", "-json", PLAN_FILE], Output::Capture, &[0]).await?.stdout)
}

async fn consult_webhooks(session: &Session<'_>, changes: Option<&Changes>) -> Result<(), Failure> {
    let setup = &session.job.setup;
    if setup.webhooks.is_empty() {
        return Ok(());
    }
    let json = match changes {
        Some(changes) => &changes.json,
        None => &show_json(session).await?,
    };
    let verdict = session.stop.run_until_cancelled(webhook::consult(&setup.webhooks, &setup.object, json)).await;
    match verdict.unwrap_or_else(|| Err("the runner was stopped".into())).map_err(at(Stage::Webhook))? {
        Verdict::Passed => Ok(()),
        Verdict::Rejected(message) => Err(Failure { stage: Stage::Rejected, message }),
    }
}
