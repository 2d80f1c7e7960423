//! What people ask for once: a cancellation, a one-off plan or an edit. The ledger sees to it that it is once.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Hold, HoldReason, Ledger, Plan};
use crate::protocol::MOST_ONE_OFFS;

const SPENT_KEPT: usize = 2 * MOST_ONE_OFFS;

/// It is part of the ledger, and so a stored format.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Cancellation {
    /// A digest of the annotation.
    pub request: String,
    pub by: Option<String>,
    pub at: Timestamp,
    /// Apart from the ledger's hold, so that it neither hides that one nor ends with it.
    pub is_holding: bool,
}

impl Ledger {
    /// Returns the apply that must stop. The saved plan goes, so that no approval given before counts.
    pub fn cancel(&mut self, cancellation: &Cancellation) -> Option<String> {
        self.cancellation = Some(cancellation.clone());
        self.withdraw_plan();
        let apply = self.apply.as_mut()?;
        apply.is_cancelled = true;
        Some(apply.run.clone())
    }

    /// The one that holds the next plan.
    pub fn open_cancellation(&self) -> Option<&Cancellation> {
        self.cancellation.as_ref().filter(|cancellation| cancellation.is_holding)
    }

    /// A release without these requests would apply a plan that they hold, or take their holds for damage.
    pub(super) fn is_steered(&self) -> bool {
        let applies = self.apply.iter().chain(self.last_apply.as_ref().map(|last| &last.apply));
        self.open_cancellation().is_some()
            || self.is_edited
            || self.plan.as_ref().is_some_and(Plan::is_one_off)
            || self.hold.iter().chain(applies.flat_map(|apply| &apply.hold)).any(Hold::is_asked_for)
    }

    pub(super) fn lift_requested_holds(&mut self) {
        self.is_edited = false;
        self.cancellation.iter_mut().for_each(|cancellation| cancellation.is_holding = false);
    }

    /// Whether or not its apply succeeded: half a replacement must not be made twice.
    pub(super) fn spend_one_offs(&mut self, applied: &Plan) {
        self.spent_one_offs.splice(..0, applied.basis.one_offs.iter().cloned());
        self.spent_one_offs.truncate(SPENT_KEPT);
    }
}

impl Cancellation {
    pub fn hold(&self) -> Hold {
        let message = format!("A run was cancelled by {}", self.by.as_deref().unwrap_or("someone"));
        Hold { reason: HoldReason::Cancelled, message }
    }
}

impl Hold {
    pub(super) fn is_asked_for(&self) -> bool {
        matches!(self.reason, HoldReason::Cancelled | HoldReason::OneOff | HoldReason::StateEdited)
    }
}

impl Plan {
    pub fn is_one_off(&self) -> bool {
        !self.basis.one_offs.is_empty()
    }

    pub(super) fn hold_after_failure(&self) -> Option<Hold> {
        let message =
            "The apply of a one-off plan failed, so this plan may create what that one was to replace or import";
        self.is_one_off().then(|| Hold { reason: HoldReason::OneOff, message: message.into() })
    }
}
