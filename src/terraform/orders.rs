//! Puts plans and applies into the queue.

use std::fs::File;
use std::sync::OnceLock;

use jiff::Timestamp;

use super::approval::Mode;
use super::decide::{PLAN_LIFETIME, later};
use super::desire::Materials;
use super::observe::Observation;
use super::sources::ARTIFACT_FAILED;
use super::world::Desired;
use super::{Context, approver};
use crate::api::{REPLAN_ANNOTATION, Terraform};
use crate::conditions::{self, Problem, READY};
use crate::live::Live;
use crate::object_key::ObjectKey;
use crate::protocol::{Job, PlanFiles, PlanTask, Task, WaitingPlan};
use crate::run::{Approved, Consent, Order, Priority, Purpose};
use crate::store::{Basis, Ledger, Plan, Store};

/// What every order is made from.
struct Draft<'a> {
    key: &'a ObjectKey,
    seen: &'a Observation,
    desired: &'a Desired,
    materials: &'a Materials,
    basis: Basis,
    store: &'a Store,
    ledger: Ledger,
}

pub async fn plan(context: &Context, object: &Live<Terraform>, seen: &Observation) -> Result<(), Problem> {
    let key = object.key();
    let Some(draft) = Draft::new(&key, seen).await? else { return Ok(()) };
    let (world, ledger) = (&seen.world, &draft.ledger);
    let saved =
        ledger.plan.as_ref().filter(|saved| saved.basis == draft.basis && world.approval.mode != Mode::Disabled);
    // Policies judge the very plan that is applied.
    let waiting = match saved.filter(|saved| world.is_judged(saved)) {
        Some(saved) => (draft.read_plan(saved).await?)
            .map(|files| WaitingPlan { effects: files.companion.effects, unstable: saved.unstable.clone() }),
        None => None,
    };
    // Schema upgrades and new dependencies reach the state only when such a plan is applied.
    let is_first = ledger.settled.as_ref() != Some(&draft.basis.inputs);
    let send_unchanged =
        is_first && world.approves_any_plan() && !draft.desired.destroy && draft.desired.frozen.is_none();
    let interrupted = match ledger.interrupted.as_ref().filter(|interrupted| !interrupted.runs.is_empty()) {
        Some(_) => Some(draft.store.read_journal(ledger).await?),
        None => None,
    };
    let (destroy, send_json) = (draft.desired.destroy, world.rules().is_some());
    let one_offs = draft.desired.one_offs.clone();
    let task = match draft.desired.options.breaks_glass {
        true => Task::BreakGlass,
        false => Task::Plan(PlanTask { destroy, is_first, send_unchanged, waiting, interrupted, send_json, one_offs }),
    };

    // `tfctl replan` writes this reason. Versions that float then move, as they do for new inputs.
    let is_replan = conditions::find(&object.status.conditions, READY).is_some_and(|it| it.reason == "ReplanRequested")
        || world.request.as_deref().is_some_and(|request| object.annotation(REPLAN_ANNOTATION) == Some(request));
    let lock = ledger.provider_lock.as_ref().filter(|lock| lock.inputs == draft.basis.inputs && !is_replan);
    let lock = lock.map(|lock| lock.text.clone());
    let is_watched = (is_replan || !world.is_routine()) && matches!(task, Task::Plan(_));
    let mut order = draft.order(task, lock, Purpose::Plan, world.priority())?;
    order.job.is_watched = is_watched;
    context.runs.submit(order);
    Ok(())
}

pub async fn apply(
    context: &Context,
    object: &Live<Terraform>,
    seen: &Observation,
    plan: &Plan,
) -> Result<(), Problem> {
    let key = object.key();
    let Some(draft) = Draft::new(&key, seen).await? else { return Ok(()) };
    let Some(files) = draft.read_plan(plan).await? else { return Ok(()) };
    let closes_at = draft.materials.guard.closes_at(seen.world.now).filter(|_| plan.changes.is_some());
    let approved = Approved {
        plan: plan.clone(),
        hold: seen.world.hold(),
        not_after: later(plan.confirmed_at, PLAN_LIFETIME).min(closes_at.unwrap_or(Timestamp::MAX)),
        consent: Consent::of(object),
        approval: approver::of(object, &seen.world, plan),
    };
    let lock = Some(files.companion.provider_lock.clone());
    let task = Task::Apply { plan_id: plan.id.clone(), plan: Box::new(files) };
    context.runs.submit(draft.order(task, lock, Purpose::Apply(Box::new(approved)), Priority::Apply)?);
    Ok(())
}

impl<'a> Draft<'a> {
    async fn new(key: &'a ObjectKey, seen: &'a Observation) -> Result<Option<Self>, Problem> {
        let (Ok(desired), Some(materials), Some(basis)) = (&seen.world.desired, &seen.materials, seen.world.basis())
        else {
            return Ok(None);
        };
        let store = &seen.store;
        let note_account = |ledger: &mut Ledger| {
            ledger.service_account = materials.service_account.clone();
            ledger.clone()
        };
        let ledger = match seen.world.ledger.service_account == materials.service_account {
            true => seen.world.ledger.clone(),
            false => store.update_ledger(note_account).await?,
        };
        Ok(Some(Self { key, seen, desired, materials, basis, store, ledger }))
    }

    /// A plan whose Secrets were deleted or changed is struck from the ledger, and so made again.
    async fn read_plan(&self, plan: &Plan) -> Result<Option<PlanFiles>, Problem> {
        let files = self.store.read_plan(plan).await?;
        if files.is_none() {
            self.store.update_ledger(|ledger| drop(ledger.plan.take_if(|saved| saved == plan))).await?;
        }
        Ok(files)
    }

    fn order(
        self,
        task: Task,
        provider_lock: Option<String>,
        purpose: Purpose,
        priority: Priority,
    ) -> Result<Order, Problem> {
        let artifact = File::open(&self.materials.checkout.file)
            .map_err(|error| Problem::retry(ARTIFACT_FAILED, format!("can't open the artifact: {error}")))?;
        let job = Job {
            provider_lock,
            ..self.materials.job(self.desired, self.seen.world.approval.mode, &self.ledger, task)
        };
        let blueprint = self.materials.blueprint(self.key, &self.ledger);
        Ok(Order {
            job,
            basis: self.basis,
            purpose,
            priority,
            request: self.seen.world.request.clone(),
            artifact,
            store: self.store.clone(),
            stored_state: OnceLock::new(),
            blueprint,
        })
    }
}
