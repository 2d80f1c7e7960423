//! Why a plan needs approval by its id, even under `auto`. Pure.

use super::world::{State, World};
use crate::store::{Cancellation, Hold, HoldReason, Plan, Standing};

impl World {
    /// All that a person must know before approving `plan`.
    pub fn hold_to_show(&self, plan: Option<&Plan>) -> Option<Hold> {
        let by_policy = plan.and_then(|plan| plan.judgement.as_ref()?.held.clone());
        let by_policy = by_policy.map(|message| Hold { reason: HoldReason::Policy, message });
        let one_off = self.one_off_hold().filter(|_| plan.is_some_and(Plan::is_one_off));
        let account = self.ledger.interrupted.as_ref().map(|it| &it.account).filter(|it| !it.is_empty());
        let and = |hold: Hold, more: &String| Hold { message: format!("{}. {more}", hold.message), ..hold };
        let of_object = self.hold().map(|hold| account.into_iter().fold(hold, and));
        [of_object, one_off, by_policy].into_iter().flatten().reduce(|first, next| and(first, &next.message))
    }

    /// Of several, the one that casts most doubt on the state.
    pub fn hold(&self) -> Option<Hold> {
        let (ledger, state) = (&self.ledger, self.state.as_ref().ok());
        if let Some(State { standing: Standing::Diverged(hold), .. }) = state {
            return Some(hold.clone());
        }
        let hold = |reason, message: String| Hold { reason, message };
        // The plain CLI's `init` writes an empty state where it finds none.
        let is_absent = !self.is_own_backend
            && state.is_some_and(|state| state.digest.is_none() || (!state.has_resources && ledger.applies == 0));
        let vanished = (is_absent && self.applied_elsewhere).then(|| {
            let message = "The status shows an earlier apply, but its state is not there, so what this plan creates \
                           may exist already";
            hold(HoldReason::StateVanished, message.into())
        });
        let own_state = self.desired.as_ref().ok().and_then(|desired| desired.own_state.as_ref());
        let overridden = own_state.filter(|_| is_absent).map(|file| {
            let message = format!(
                "The module brings a backend or state of its own, in {file}. furrow uses a new, empty state in its \
                 place, so what this plan creates may exist already. To use the module's, set spec.backendConfig.disable"
            );
            hold(HoldReason::ModuleHasOwnState, message)
        });
        let takeover = ledger.is_inherited.then(|| {
            hold(
                HoldReason::Takeover,
                "The state was there before furrow, and this is furrow's first change to it".into(),
            )
        });
        let engines = ledger.engine.as_ref().zip(ledger.plan.as_ref().map(|plan| &plan.engine));
        let engine_changed = engines.filter(|(old, new)| old != new).map(|(old, new)| {
            hold(HoldReason::EngineChanged, format!("The last apply was by {old}, and this plan is by {new}"))
        });
        let is_first = self.holds_first_apply && ledger.engine.is_none() && ledger.last_apply.is_none();
        let first = is_first.then(|| hold(HoldReason::FirstApply, "The controller has --hold-first-apply".into()));
        let cancelled = ledger.open_cancellation().map(Cancellation::hold);
        let requested = ledger.edit_hold().or(cancelled);
        vanished.or(ledger.hold.clone()).or(overridden).or(takeover).or(engine_changed).or(first).or(requested)
    }
}
