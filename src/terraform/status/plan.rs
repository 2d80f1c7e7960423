//! Reports a plan, and what it waits for.

use super::{DRIFT_DETECTED, PLAN, PLANNED_WITH_CHANGES, PROGRESSING, Reporter};
use crate::api::{PlanHold, PlanSummary};
use crate::conditions::{Problem, RECONCILING, Truth};
use crate::freeze::FROZEN;
use crate::protocol::Summary;
use crate::store::Plan;
use crate::terraform::approval::Mode;
use crate::terraform::messages::{approval_prompt, describe_changes};
use crate::terraform::world::World;

pub const WINDOW_CLOSED: &str = "ApplyWindowClosed";

impl Reporter {
    pub(super) fn plan_waits(&mut self, world: &World, plan: &Plan) {
        self.set_plan(Some(plan), world);
        if world.approval.mode == Mode::Disabled {
            (self.status.plan.pending, self.status.plan.hold) = (None, None);
            self.conditions().remove(PLAN);
            return self
                .not_ready(&Problem::retry(DRIFT_DETECTED, format!("Drift detected: {}", describe_changes(plan))));
        }
        self.conditions().set(PLAN, Truth::True, PLANNED_WITH_CHANGES, "Plan generated");
        if let Some(denial) = plan.denial() {
            let message =
                format!("Denied, and no approval changes that: {denial}. The plan: {}", describe_changes(plan));
            return self.not_ready(&Problem::retry("PolicyDenied", message));
        }
        let frozen = world.freeze_against(plan).map(|frozen| (FROZEN, frozen.explain()));
        if let Some((reason, why)) =
            frozen.or_else(|| Some((WINDOW_CLOSED, world.window_against(plan)?.message.clone())))
        {
            let message = format!("{} is approved, and waits: {why}", plan.id);
            self.status.plan.hold = None;
            self.settle(Truth::Unknown, reason, message.clone());
            return self.conditions().set(RECONCILING, Truth::True, PROGRESSING, message);
        }
        let message = approval_prompt(world, plan);
        self.settle(Truth::Unknown, PLANNED_WITH_CHANGES, message);
        match world.approval.mode {
            Mode::PlanOnly => self.conditions().remove(RECONCILING),
            _ => self.conditions().set(
                RECONCILING,
                Truth::True,
                PROGRESSING,
                format!("Waiting for approval of {}", plan.id),
            ),
        }
    }

    pub(super) fn set_plan(&mut self, plan: Option<&Plan>, world: &World) {
        let changes = plan.and_then(|plan| plan.changes.as_ref());
        let status = &mut self.status.plan;
        status.pending = plan.filter(|_| changes.is_some()).map(|plan| plan.id.clone());
        status.is_destroy_plan = plan.is_some_and(|plan| plan.destroy);
        status.is_drift_detection_plan = plan.is_some_and(|plan| plan.drift);
        status.summary = changes.map(summary);
        // During an apply, the state and the ledger are on the move and may seem to disagree.
        let hold = world.hold_to_show(plan).filter(|_| world.ledger.apply.is_none());
        status.hold = hold.map(|hold| PlanHold { reason: format!("{:?}", hold.reason), message: hold.message });
    }
}

fn summary(changes: &Summary) -> PlanSummary {
    PlanSummary {
        add: changes.add.into(),
        change: changes.change.into(),
        destroy: changes.destroy.into(),
        import: changes.import.into(),
        moved: changes.moved.into(),
        forget: changes.forget.into(),
    }
}
