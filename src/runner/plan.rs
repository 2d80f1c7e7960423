//! A plan job.

use std::collections::BTreeSet;
use std::time::Duration;

use super::effects::{self, differences};
use super::engine::Output;
use super::module::{Initialized, PLAN_FILE};
use super::session::{Session, at};
use crate::protocol::{
    Effects, Failure, LARGEST_FILE, PlanCompanion, PlanFiles, PlanTask, Report, Stage, Summary, WaitingPlan,
};

/// The exit code of a plan with changes, under `-detailed-exitcode`.
const HAS_CHANGES: i32 = 2;
/// `plantimestamp()` counts in seconds.
const CLOCK_TICK: Duration = Duration::from_secs(1);

struct Changes {
    summary: Summary,
    effects: Effects,
}

pub async fn run(session: &mut Session<'_>, task: &PlanTask) -> Result<Report, Failure> {
    println!("\nfurrow: planning {}", session.job.revision);
    let initialized = session.prepare().await?;
    let before = session.workspace.snapshot().map_err(at(Stage::Plan))?;
    let mut changes = plan(session, task, &initialized).await?;

    if let (Some(first), Some(waiting)) = (&changes, &task.waiting)
        && first.effects != waiting.effects
        && first.effects.configuration == waiting.effects.configuration
    {
        let mut unstable = waiting.unstable.clone();
        if !differs_only_in(&first.effects, waiting, &unstable) {
            println!("\nfurrow: this differs from the waiting plan; planning again to see if every plan does");
            tokio::time::sleep(CLOCK_TICK).await;
            let second = plan(session, task, &initialized).await?;
            unstable.extend(second.iter().flat_map(|second| differences(&first.effects, &second.effects)));
            changes = second;
        }
        if changes.as_ref().is_some_and(|newest| differs_only_in(&newest.effects, waiting, &unstable)) {
            return Ok(Report::Unstable { attributes: unstable });
        }
    }

    let files = |effects: Effects| {
        let plan = session.module().read(PLAN_FILE).map_err(at(Stage::Plan))?;
        let written = session.workspace.pack_written_since(&before).map_err(at(Stage::Plan))?;
        if plan.len() + written.len() > LARGEST_FILE {
            let message = format!("the plan and the files that it wrote are over {} MiB", LARGEST_FILE >> 20);
            return Err(Failure { stage: Stage::Plan, message });
        }
        let provider_lock = initialized.provider_lock.clone();
        let companion = PlanCompanion { effects, provider_lock, written: written.into() };
        Ok(Box::new(PlanFiles { plan: plan.into(), companion }))
    };
    Ok(match changes {
        Some(Changes { summary, effects }) => Report::Changes { summary, plan: files(effects)? },
        None => {
            let none = Effects { configuration: initialized.configuration.clone(), ..Effects::default() };
            let plan = task.send_unchanged.then(|| files(none)).transpose()?;
            Report::Unchanged { provider_lock: initialized.provider_lock, plan }
        }
    })
}

/// One `plan`, and `show` only if there is something to show.
async fn plan(session: &Session<'_>, task: &PlanTask, initialized: &Initialized) -> Result<Option<Changes>, Failure> {
    let mut arguments = vec!["plan", "-no-color", "-input=false", "-detailed-exitcode", "-out", PLAN_FILE];
    arguments.extend(task.destroy.then_some("-destroy"));
    let planned = session.cli(Stage::Plan, &arguments, Output::Show, &[0, HAS_CHANGES]).await?;
    if planned.status.success() {
        return Ok(None);
    }
    let shown = session.cli(Stage::Plan, &["show", "-no-color", "-json", PLAN_FILE], Output::Capture, &[0]).await?;
    let (mut summary, changes) = effects::read(&shown.stdout).map_err(at(Stage::Plan))?;
    // An address can hold a variable's value, as the key of a `for_each`.
    summary.examples.iter_mut().for_each(|example| *example = session.mask.apply(example));
    let changes = effects::rename(changes, |name| session.mask.apply(name));
    Ok(Some(Changes { summary, effects: Effects { configuration: initialized.configuration.clone(), changes } }))
}

fn differs_only_in(effects: &Effects, waiting: &WaitingPlan, unstable: &BTreeSet<String>) -> bool {
    differences(effects, &waiting.effects).is_subset(unstable)
}
