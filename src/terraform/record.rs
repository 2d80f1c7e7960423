//! Turns the outcome of a run into a finding, and stores the plan that it made.

use std::collections::BTreeSet;

use super::approval::Mode;
use super::drift::{self, Episode};
use super::observe::Observation;
use super::world::{Finding, Verdict, World};
use super::{Context, judging, messages, remember};
use crate::conditions::Problem;
use crate::object_key::ObjectKey;
use crate::policy::Guard;
use crate::protocol::{Failure, PlanFiles, PlanTask, Report, Review, Stage, Summary, Task};
use crate::run::{self, Outcome, RUNNER_FAILED};
use crate::store::{Ledger, Plan, ProviderLock, Store};

/// If the plan can't be stored, that is the finding, and it is planned again after `retryInterval`.
pub async fn record(context: &Context, key: &ObjectKey, seen: &Observation) {
    let world = &seen.world;
    let Some(outcome) = context.runs.take_outcome(key) else { return };
    // Dropping it leaves the last finding, which is right if the object goes back to that basis.
    let finding = match world.basis().is_some_and(|basis| basis != outcome.order.basis) {
        true => None,
        false => Some(find(context, key, seen, &outcome).await),
    };
    let started_at = world.run.as_ref().map_or(outcome.ended_at, |run| run.since);
    let is_cancelled = world.run.as_ref().is_some_and(|run| run.is_cancelled);
    match remember::record_of(&outcome, started_at, finding.as_ref(), is_cancelled) {
        Some(record) => context.runs.chronicle.add(key, record),
        None => context.runs.chronicle.pass_over(key),
    }
    context.memory.checks.lock().extend(finding.map(|finding| (key.clone(), finding)));
}

async fn find(context: &Context, key: &ObjectKey, seen: &Observation, outcome: &Outcome) -> Finding {
    let (world, order) = (&seen.world, &outcome.order);
    let recorder = Recorder { store: &seen.store, world, outcome, guard: seen.materials.as_ref().map(|it| &it.guard) };
    let verdict = recorder.verdict().await.unwrap_or_else(Verdict::Failed);
    if let Verdict::Planned(plan) = &verdict
        && plan.changes.is_some()
        && world.approval.mode != Mode::Disabled
    {
        context.runs.print_in_log(key, messages::plan_caption(plan));
    }
    let unhealthy = match &outcome.result {
        Ok(Report::Unchanged { unhealthy, .. }) => unhealthy.clone(),
        _ => None,
    };
    let (basis, request) = (order.basis.clone(), order.request.clone());
    Finding { basis, at: outcome.ended_at, request, verdict, unhealthy }
}

struct Recorder<'a> {
    store: &'a Store,
    world: &'a World,
    outcome: &'a Outcome,
    guard: Option<&'a Guard>,
}

impl Recorder<'_> {
    async fn verdict(&self) -> Result<Verdict, Problem> {
        match self.outcome.result.as_ref().map_err(Problem::clone)? {
            report if report.ignores_one_offs(self.outcome.order.basis.one_offs.len()) => Err(Problem::retry(
                RUNNER_FAILED,
                "the runner is from a release that makes no one-off plans: give --runner-image the controller's own",
            )),
            Report::Unchanged { provider_lock, plan: None, .. } => self.unchanged(provider_lock).await,
            Report::Unchanged { plan: Some(files), .. } => self.planned(None, files).await,
            Report::Changes { summary, plan, review } => self.planned(Some((summary, review)), plan).await,
            Report::Unstable { attributes } => self.unstable(attributes).await,
            Report::Failed(Failure { stage: Stage::Plan, message }) if self.is_drift_check() => {
                Err(Problem::retry("DriftDetectionFailed", format!("error running Plan: {message}")))
            }
            Report::Failed(failure) => {
                // A plan that a webhook now rejects must not be applied after a restart either.
                if failure.stage == Stage::Rejected {
                    self.update(None, Ledger::withdraw_plan).await?;
                    self.store.delete_plan().await?;
                }
                let problem = run::problem_of(failure);
                let advice = self.world.one_off_hold().map(|hold| format!("\n{}", hold.message)).unwrap_or_default();
                Err(Problem { message: problem.message + &advice, ..problem })
            }
            Report::Applied { .. } => Err(Problem::retry(RUNNER_FAILED, "the runner reported an apply for a plan job")),
        }
    }

    async fn unchanged(&self, provider_lock: &str) -> Result<Verdict, Problem> {
        let inputs = &self.outcome.order.basis.inputs;
        let is_destroy = self.is_destroy();
        let settle = |ledger: &mut Ledger| {
            if ledger.is_edited_since(&self.outcome.order.basis) {
                return;
            }
            ledger.withdraw_plan();
            ledger.settled = Some(inputs.clone());
            ledger.end_drift(None, self.outcome.ended_at);
            ledger.restless = None;
            if !is_destroy {
                ledger.lift_answered_hold(inputs);
            }
        };
        self.update(Some(provider_lock), settle).await?;
        Ok(if self.is_drift_check() && !is_destroy { Verdict::NoDrift } else { Verdict::NoChanges })
    }

    async fn planned(&self, changes: Option<(&Summary, &Review)>, files: &PlanFiles) -> Result<Verdict, Problem> {
        let (world, order, now) = (self.world, &self.outcome.order, self.outcome.ended_at);
        let mut ledger = world.ledger.clone();
        let id_under = |ledger: &Ledger| ledger.plan_id(&order.basis, &files.companion.effects);
        let is_saved = ledger.plan.as_ref().is_some_and(|saved| saved.id == id_under(&ledger));
        if !is_saved {
            ledger.withdraw_plan();
        }
        let id = id_under(&ledger);
        let same = world.known_plans().find(|known| known.id == id);
        let reading = changes.filter(|_| !self.is_destroy());
        let reading = reading.map(|(summary, review)| drift::read(world, &order.basis, &id, summary, review));
        let is_restless = reading.as_ref().is_some_and(|reading| reading.is_restless);
        // Rules that came after the order get a plan of their own.
        let judgement = match (changes, self.guard.filter(|_| self.task().is_some_and(|task| task.send_json))) {
            (Some((_, review)), Some(guard)) => judging::judge(guard, review.json.clone(), &order.job.secrets).await,
            _ => None,
        };
        let mut plan = Plan {
            id,
            basis: order.basis.clone(),
            revision: order.job.revision.clone(),
            request: order.request.clone(),
            found_at: same.map_or(now, |same| same.found_at),
            confirmed_at: now,
            destroy: self.is_destroy(),
            judgement,
            echo: reading.as_ref().and_then(|reading| reading.echo.clone()),
            is_restless,
            effects: Some(files.companion.effects.digest()),
            drift: changes.is_some()
                && !is_restless
                && self.is_drift_check()
                && !world.hold().is_some_and(|it| it.reason.doubts_state()),
            engine: files.companion.engine.clone(),
            changes: changes.map(|(summary, _)| summary.clone()),
            ..Plan::default()
        };
        plan.confirmed_approved = world.approves(&plan) && world.kept_back_until(&plan).is_none();
        let is_judged_anew = ledger.plan.as_ref().is_some_and(|saved| saved.judgement != plan.judgement);
        let gains_text = files.companion.text.is_some() && ledger.plan.as_ref().is_some_and(|saved| !saved.has_text);
        // While a plan waits, a check that finds it again writes nothing.
        let must_save = world.approval.mode != Mode::Disabled
            && (!is_saved || is_judged_anew || gains_text || plan.confirmed_approved);
        if must_save {
            self.store.write_plan(&mut plan, files, order.job.setup.readable).await?;
        }
        let keep = |ledger: &mut Ledger| {
            if !is_saved {
                ledger.withdraw_plan();
            }
            if must_save {
                ledger.plan = Some(plan.clone());
            }
            match reading.as_ref().map(|reading| &reading.episode) {
                Some(Episode::Open(drift)) => ledger.note_drift(drift, now),
                Some(Episode::Unchanged) => {}
                None if plan.destroy => {}
                Some(Episode::Over) | None => ledger.end_drift(None, now),
            }
            ledger.restless = reading.as_ref().and_then(|reading| reading.restless.clone());
            if let Some((summary, review)) = changes {
                ledger.interrupted.iter_mut().zip(&review.recovery).for_each(|(it, new)| it.account = new.clone());
                if (summary.add, summary.import) == (0, 0) && !plan.destroy {
                    ledger.lift_interruption(&order.basis.inputs);
                }
            }
        };
        self.update(Some(&files.companion.provider_lock), keep).await?;
        Ok(Verdict::Planned(Box::new(plan)))
    }

    async fn unstable(&self, attributes: &BTreeSet<String>) -> Result<Verdict, Problem> {
        let order = &self.outcome.order;
        let saved = self.world.ledger.plan.as_ref().filter(|saved| saved.basis == order.basis);
        let saved =
            saved.ok_or_else(|| Problem::retry(RUNNER_FAILED, "the waiting plan went missing during a check"))?;
        let (unstable, request) = (attributes.clone(), order.request.clone());
        let (confirmed_at, confirmed_approved) = (self.outcome.ended_at, self.world.approves(saved));
        let plan = Plan { unstable, request, confirmed_at, confirmed_approved, ..saved.clone() };
        if plan.unstable != saved.unstable || confirmed_approved {
            self.update(None, |ledger| ledger.plan = Some(plan.clone())).await?;
        }
        Ok(Verdict::Planned(Box::new(plan)))
    }

    /// Changes the ledger, unless an apply has begun since the plan did.
    async fn update(&self, provider_lock: Option<&str>, change: impl Fn(&mut Ledger)) -> Result<(), Problem> {
        let basis = &self.outcome.order.basis;
        let lock = provider_lock.map(|text| ProviderLock { inputs: basis.inputs.clone(), text: text.to_owned() });
        let guarded = |ledger: &mut Ledger| {
            if ledger.applies == basis.applies {
                ledger.provider_lock = lock.clone().or(ledger.provider_lock.take());
                change(ledger);
            }
        };
        self.store.update_ledger(guarded).await
    }

    fn is_drift_check(&self) -> bool {
        self.world.is_drift_check(&self.outcome.order.basis.inputs)
    }

    fn is_destroy(&self) -> bool {
        self.task().is_some_and(|task| task.destroy)
    }

    fn task(&self) -> Option<&PlanTask> {
        match &self.outcome.order.job.task {
            Task::Plan(task) => Some(task),
            Task::Apply { .. } | Task::BreakGlass => None,
        }
    }
}
