//! The one place that works out a Terraform object's status. Pure.

mod drift;
mod plan;
mod readiness;

use jiff::Timestamp;

pub use drift::{CONVERGED, DRIFTED};
pub use plan::WINDOW_CLOSED;

use super::approval::is_id;
use super::decide::{Wait, later};
use super::messages::{QUIET_TIME, applied_message, delay};
use super::outputs::Written;
use super::world::{Finding, Life, Obstacle, UNHEALTHY, Verdict, World};
use crate::api::{GLASS_IS_BROKEN, Inventory, InventoryEntry, TerraformStatus};
use crate::conditions::{self, Conditions, Problem, READY, RECONCILING, STALLED, Truth, status_time};
use crate::protocol::lock_in;
use crate::run::{Phase, WEBHOOK_FAILED};
use crate::store::{EndedApply, Plan, is_edit_lock};

pub const APPLY: &str = "Apply";
pub const PLAN: &str = "Plan";
const OUTPUT: &str = "Output";
const HEALTH_CHECK: &str = "HealthCheck";
const STATE_LOCKED: &str = "StateLocked";
const STATE_SPLIT: &str = "StateSplit";
const SUSPENDED: &str = "Suspended";

pub const PLANNED_WITH_CHANGES: &str = "TerraformPlannedWithChanges";
pub const DRIFT_DETECTED: &str = "DriftDetected";
pub const PLANNED_NO_CHANGES: &str = "TerraformPlannedNoChanges";
const APPLIED: &str = "TerraformAppliedSucceed";
const OUTPUTS_WRITTEN: &str = "TerraformOutputsWritten";
pub const LOCK_HELD: &str = "LockHeld";
const PROGRESSING: &str = "Progressing";

pub struct Outputs {
    pub available: Vec<String>,
    pub inventory: Option<Vec<InventoryEntry>>,
    pub written: Result<Option<Written>, Problem>,
}

/// Builds the next status from the last one.
pub struct Reporter {
    status: TerraformStatus,
    generation: Option<i64>,
    /// The reconcile request that the object carries.
    request: Option<String>,
    is_deleting: bool,
    now: Timestamp,
}

impl Reporter {
    pub fn new(
        last: &TerraformStatus,
        generation: Option<i64>,
        request: Option<&str>,
        is_deleting: bool,
        now: Timestamp,
    ) -> Self {
        Self { status: last.clone(), generation, request: request.map(str::to_owned), is_deleting, now }
    }

    /// For a reconcile that failed before it came to a decision.
    pub fn failed(mut self, problem: &Problem) -> TerraformStatus {
        self.not_ready(problem);
        self.status
    }

    /// The last word of an object that goes with its namespace.
    pub fn evacuated(mut self, copies: Option<&str>) -> TerraformStatus {
        let copied = copies.map(|copies| format!(" The state was copied to {copies}")).unwrap_or_default();
        let message = format!("The namespace is being deleted, so nothing is destroyed.{copied}");
        self.settle(Truth::False, "NamespaceDeleted", message);
        self.status
    }

    pub fn waiting(mut self, world: &World, wait: &Wait, outputs: Option<&Outputs>) -> TerraformStatus {
        self.ledger_facts(world);
        self.drift(world);
        self.convergence(world);
        self.state_size(world);
        if *wait != Wait::Suspended {
            self.conditions().remove(SUSPENDED);
        }
        self.lock(world, wait);
        match wait {
            // The status is the other controller's.
            Wait::Ceded => {}
            Wait::Suspended => self.suspended(world),
            Wait::Blocked(Obstacle::Problem(problem)) => {
                self.set_plan(None, world);
                self.not_ready(problem);
                self.answer_request();
            }
            Wait::Blocked(Obstacle::Passing(message)) => self.working_quietly(Some(message.clone())),
            Wait::Locked { id, who } => {
                let message =
                    format!("The state is locked by {who}. If that run is dead, free it with: tofu force-unlock {id}");
                // A person's own plan holds the lock for a moment, which is no failure of a routine check.
                let locked_at =
                    conditions::find(&self.status.conditions, STATE_LOCKED).map(|it| it.last_transition_time.0);
                let is_brief = locked_at.is_some_and(|since| self.now < later(since, QUIET_TIME));
                let is_harmless = world.is_routine() && !self.is_deleting && self.is(READY, "True");
                if is_brief && is_edit_lock(id) {
                    self.working_quietly(Some(format!("{who} is changing the state")));
                } else if is_brief && is_harmless {
                    self.working_quietly(Some(message));
                } else {
                    self.not_ready(&Problem::retry(LOCK_HELD, message));
                }
            }
            Wait::Planning => self.planning(world),
            Wait::Applying => self.applying(world),
            Wait::Rest { finding, .. } => self.resting(world, finding, outputs),
        }
        self.status
    }

    /// What holds whatever the object is waiting for, so that none of it is missed between two reports.
    fn ledger_facts(&mut self, world: &World) {
        let ledger = &world.ledger;
        world.known_plans().for_each(|plan| self.note_plan(plan));
        if ledger.apply.is_none() && ledger.last_apply.is_none() && self.is(APPLY, "Unknown") {
            // The first apply was taken back.
            self.conditions().remove(APPLY);
        }
        let Some(last) = ledger.last_apply.as_ref().filter(|_| ledger.apply.is_none()) else { return };
        let plan = &last.apply.plan;
        if let Some(failure) = &last.failure {
            return self.conditions().set(APPLY, Truth::False, "TerraformAppliedFail", &failure.message);
        }
        if plan.changes.is_some() && self.status.plan.last_applied.as_ref() != Some(&plan.id) {
            self.status.plan.last_applied = Some(plan.id.clone());
            self.status.last_applied_revision = Some(plan.revision.clone());
            if plan.drift {
                self.status.last_applied_by_drift_detection_at = Some(status_time(last.ended_at));
            }
        }
        match plan.changes {
            Some(_) => self.conditions().set(APPLY, Truth::True, APPLIED, applied_message(plan)),
            None if self.is(APPLY, "True") => {}
            None => self.conditions().remove(APPLY),
        }
    }

    fn state_size(&mut self, world: &World) {
        let message = "The state is over 1 MiB gzipped, so it is split over several Secrets. furrow and Terraform can \
                       read it, but OpenTofu's kubernetes backend can't";
        match world.ledger.state.as_ref().is_some_and(|version| version.stored.parts > 1) {
            true => self.conditions().set(STATE_SPLIT, Truth::True, "StateTooLarge", message),
            false => self.conditions().remove(STATE_SPLIT),
        }
    }

    fn note_plan(&mut self, plan: &Plan) {
        let found_at = Some(status_time(plan.found_at));
        self.status.last_plan_at = self.status.last_plan_at.take().max(found_at.clone());
        if plan.drift {
            self.status.last_drift_detected_at = self.status.last_drift_detected_at.take().max(found_at);
        }
    }

    fn lock(&mut self, world: &World, wait: &Wait) {
        let now_pending = match wait {
            Wait::Locked { id, .. } => Some(id.clone()),
            Wait::Rest { finding, .. } => finding.problem().and_then(|it| Some(lock_in(&it.message)?.0.to_owned())),
            // A lock in another backend is known only by what the last plan said.
            Wait::Planning if world.is_own_backend => self.status.lock.pending.clone(),
            _ => None,
        };
        match &now_pending {
            Some(id) => self.conditions().set(
                STATE_LOCKED,
                Truth::True,
                LOCK_HELD,
                format!("Terraform Locked with Lock Identifier: {id}"),
            ),
            None => self.conditions().remove(STATE_LOCKED),
        }
        let lock = &mut self.status.lock;
        if lock.pending != now_pending {
            let is_locked = now_pending.is_some();
            lock.last_applied = std::mem::replace(&mut lock.pending, now_pending).filter(|_| is_locked);
        }
    }

    fn suspended(&mut self, world: &World) {
        let message = "spec.suspend is set, so nothing runs";
        self.conditions().set(SUSPENDED, Truth::True, SUSPENDED, message);
        let ready = conditions::find(&self.status.conditions, READY);
        if world.life == Life::Destroying {
            self.not_ready(&Problem::stall(SUSPENDED, format!("{message}: unset it")));
        } else if ready.is_none_or(|ready| ready.reason == PROGRESSING) {
            self.conditions().set(READY, Truth::Unknown, SUSPENDED, message);
        }
        self.conditions().remove(RECONCILING);
        self.answer_request();
    }

    fn planning(&mut self, world: &World) {
        if world.inherits_session
            || world.run.as_ref().is_some_and(|run| run.breaks_glass && run.phase == Phase::Running)
        {
            self.set_plan(None, world);
            return self.progressing(GLASS_IS_BROKEN, None);
        }
        if world.is_routine() {
            return self.working_quietly(delay(world));
        }
        self.set_plan(None, world);
        self.attempt(world);
        let doing = if self.is_deleting { "Deletion in progress" } else { "Terraform Planning" };
        self.progressing(doing, delay(world));
    }

    fn applying(&mut self, world: &World) {
        let plan = world.ledger.apply.as_ref().map(|apply| &apply.plan).or(world.ledger.plan.as_ref());
        self.set_plan(plan, world);
        self.attempt(world);
        if plan.is_some_and(|plan| plan.changes.is_some()) {
            self.conditions().set(PLAN, Truth::True, PLANNED_WITH_CHANGES, "Plan generated");
            if world.ledger.apply.is_some() {
                self.conditions().set(APPLY, Truth::Unknown, PROGRESSING, "Apply started");
            }
        }
        self.progressing(if plan.is_some_and(|plan| plan.destroy) { "Destroying" } else { "Applying" }, delay(world));
    }

    fn resting(&mut self, world: &World, finding: &Finding, outputs: Option<&Outputs>) {
        let at = Some(status_time(finding.at));
        self.attempt(world);
        self.status.last_check_at = at.clone();
        self.status.last_check_digest = Some(world.ledger.basis_digest(&finding.basis));
        self.answer_request();
        let written = outputs.map_or(Ok(false), |outputs| self.outputs(outputs));
        self.health(world, finding);
        if let Some(problem) = finding.problem() {
            return self.run_failed(world, finding, problem);
        }
        let revision = self.status.last_attempted_revision.clone().unwrap_or_default();
        self.status.reconciliation_failures = 0;
        self.status.last_successful_reconcile_at = at.clone();
        self.status.last_planned_revision = Some(revision.clone());
        self.status.last_planned_generation = self.generation;
        let inputs_were_applied =
            |last: &EndedApply| last.failure.is_none() && last.left.inputs == finding.basis.inputs;
        if world.ledger.last_apply.as_ref().is_some_and(inputs_were_applied) {
            self.status.last_applied_revision = Some(revision.clone());
        }

        let is_destroy = world.desired.as_ref().is_ok_and(|desired| desired.destroy);
        let no_changes = if is_destroy { "No objects need to be destroyed" } else { "Plan no changes" };
        let (reason, message) = match &finding.verdict {
            Verdict::Planned(plan) if plan.changes.is_some() => return self.plan_waits(world, plan),
            Verdict::Applied(plan) if plan.changes.is_some() => (APPLIED, applied_message(plan)),
            Verdict::NoDrift => ("NoDrift", "No drift"),
            _ => (PLANNED_NO_CHANGES, no_changes),
        };
        match &finding.verdict {
            Verdict::Applied(plan) if plan.changes.is_some() => {
                self.set_plan(Some(plan), world);
                self.status.plan.pending = None;
            }
            _ => {
                self.set_plan(None, world);
                self.conditions().set(PLAN, Truth::False, PLANNED_NO_CHANGES, no_changes);
            }
        }
        if finding.verdict == Verdict::NoChanges {
            self.status.last_plan_at = at;
        }
        match written {
            Err(problem) => self.not_ready(&problem),
            Ok(true) if finding.verdict != Verdict::NoDrift => {
                self.ready(OUTPUTS_WRITTEN, format!("Outputs written: {revision}"))
            }
            Ok(_) => self.ready(reason, format!("{message}: {revision}")),
        }
    }

    fn run_failed(&mut self, world: &World, finding: &Finding, problem: Problem) {
        self.set_plan(None, world);
        self.status.reconciliation_failures = world.failures(finding);
        if problem.reason == WEBHOOK_FAILED {
            self.conditions().set(PLAN, Truth::False, WEBHOOK_FAILED, &problem.message);
        }
        let is_last = world.retry_delay(finding).is_none();
        self.not_ready(&Problem { stalled: is_last, ..problem });
        if is_last {
            let message = "Resource reached maximum number of retries.";
            self.conditions().set(STALLED, Truth::True, "RetryLimitReached", message);
        }
    }

    fn health(&mut self, world: &World, finding: &Finding) {
        let is_checked = world.desired.as_ref().is_ok_and(|it| it.options.has_health_checks && !it.destroy);
        match (&finding.unhealthy, &finding.verdict) {
            _ if !is_checked => self.conditions().remove(HEALTH_CHECK),
            (Some(why), _) => self.conditions().set(HEALTH_CHECK, Truth::False, UNHEALTHY, why),
            (None, Verdict::Planned(_) | Verdict::Failed(_)) => {}
            (None, _) => {
                self.conditions().set(HEALTH_CHECK, Truth::True, "HealthChecksSucceed", "Health checks succeeded")
            }
        }
    }

    /// Says whether the outputs are in their Secret.
    fn outputs(&mut self, outputs: &Outputs) -> Result<bool, Problem> {
        self.status.available_outputs = outputs.available.clone();
        self.status.inventory = outputs.inventory.clone().map(|entries| Inventory { entries });
        let mut conditions = self.conditions();
        match &outputs.written {
            Err(problem) => conditions.set(OUTPUT, Truth::False, &problem.reason, &problem.message),
            Ok(Some(_)) => conditions.set(OUTPUT, Truth::True, OUTPUTS_WRITTEN, "Outputs written"),
            Ok(None) if outputs.available.is_empty() => conditions.remove(OUTPUT),
            Ok(None) => conditions.set(OUTPUT, Truth::True, "TerraformOutputsAvailable", "Outputs available"),
        }
        outputs.written.as_ref().map(Option::is_some).map_err(Problem::clone)
    }

    fn attempt(&mut self, world: &World) {
        let Ok(desired) = &world.desired else { return };
        let revision = Some(desired.revision.clone());
        if self.status.last_attempted_revision != revision || self.status.observed_generation != self.generation {
            self.status.reconciliation_failures = 0;
        }
        self.status.last_attempted_revision = revision;
    }

    fn answer_request(&mut self) {
        self.status.last_handled_reconcile_at = self.request.clone().or(self.status.last_handled_reconcile_at.take());
    }

    fn is(&self, kind: &str, truth: &str) -> bool {
        conditions::find(&self.status.conditions, kind).is_some_and(|condition| condition.status == truth)
    }

    fn conditions(&mut self) -> Conditions<'_> {
        Conditions::new(&mut self.status.conditions, self.generation, self.now)
    }
}

/// A plan under `planOnly` waits for nothing.
pub fn awaits_approval(status: &TerraformStatus) -> bool {
    let asks = conditions::find(&status.conditions, READY).is_some_and(|ready| ready.reason == PLANNED_WITH_CHANGES);
    asks && status.plan.pending.is_some() && conditions::find(&status.conditions, RECONCILING).is_some()
}

/// Without a waiting plan of furrow's, which tofu-controller would take for its own and not find.
pub fn handed_back(last: &TerraformStatus) -> TerraformStatus {
    let mut status = last.clone();
    if status.plan.pending.take_if(|id| is_id(id)).is_some() {
        (status.plan.summary, status.plan.hold, status.last_planned_revision) = (None, None, None);
    }
    status
}

#[cfg(test)]
mod tests;
