//! What an object has made of a revision, as its status tells. Pure.

use super::dependencies::NOT_READY;
use super::observe::is_adopted;
use super::status::{DRIFT_DETECTED, LOCK_HELD, PLANNED_WITH_CHANGES, WINDOW_CLOSED, awaits_approval};
use super::world::UNHEALTHY;
use crate::api::{Terraform, TerraformStatus};
use crate::conditions::{self, READY};
use crate::freeze::FROZEN;
use crate::live::Live;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Stance {
    Working,
    Suspended,
    AwaitsApproval,
    AwaitsWindow,
    Frozen,
    /// It has changes, and never applies any.
    OnlyPlans,
    /// The infrastructure matches.
    Done,
    Failed(String),
}

impl Stance {
    /// While the revision `is_new`, a failure from before it is not held against it.
    pub fn of(object: &Live<Terraform>, revision: &str, is_new: bool) -> Self {
        match Self::told(&object.status, revision, is_new) {
            Self::Done => Self::Done,
            _ if Self::is_suspended(object) => Self::Suspended,
            stance => stance,
        }
    }

    pub fn is_suspended(object: &Live<Terraform>) -> bool {
        *object.raw_spec_field("suspend") == true && !is_adopted(object)
    }

    fn told(status: &TerraformStatus, revision: &str, is_new: bool) -> Self {
        let Some(ready) = conditions::find(&status.conditions, READY) else { return Self::Working };
        let is_attempted = status.last_attempted_revision.as_deref() == Some(revision);
        match (ready.status.as_str(), ready.reason.as_str()) {
            ("False", UNHEALTHY) if is_attempted => Self::Failed(ready.message.clone()),
            // What has gone wrong since is no fault of the revision.
            _ if status.last_applied_revision.as_deref() == Some(revision) => Self::Done,
            ("False", LOCK_HELD | NOT_READY) => Self::Working,
            ("False", DRIFT_DETECTED) if is_attempted => Self::OnlyPlans,
            // An object that can't even begin, as for a missing path, attempts no revision.
            ("False", _) if is_attempted || !is_new => Self::Failed(ready.message.clone()),
            _ if !is_attempted => Self::Working,
            ("True", _) => Self::Done,
            _ if awaits_approval(status) => Self::AwaitsApproval,
            (_, PLANNED_WITH_CHANGES) => Self::OnlyPlans,
            (_, WINDOW_CLOSED) => Self::AwaitsWindow,
            (_, FROZEN) => Self::Frozen,
            _ => Self::Working,
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn status(truth: &str, reason: &str, attempted: &str) -> TerraformStatus {
        let ready = json!({
            "type": READY, "status": truth, "reason": reason, "message": "why", "lastTransitionTime": "2026-01-01T00:00:00Z",
        });
        serde_json::from_value(json!({"conditions": [ready], "lastAttemptedRevision": attempted})).unwrap()
    }

    #[test]
    fn a_verdict_on_an_earlier_revision_says_nothing_of_this_one() {
        let failed = Stance::Failed("why".into());
        for (truth, reason, now, earlier) in [
            ("True", "NoDrift", Stance::Done, Stance::Working),
            ("Unknown", WINDOW_CLOSED, Stance::AwaitsWindow, Stance::Working),
            ("Unknown", FROZEN, Stance::Frozen, Stance::Working),
            ("Unknown", PLANNED_WITH_CHANGES, Stance::OnlyPlans, Stance::Working),
            ("False", NOT_READY, Stance::Working, Stance::Working),
            ("False", "TFExecApplyFailed", failed.clone(), Stance::Working),
        ] {
            assert_eq!(Stance::told(&status(truth, reason, "new"), "new", true), now);
            assert_eq!(Stance::told(&status(truth, reason, "old"), "new", true), earlier);
        }
        assert_eq!(Stance::told(&status("False", "ArtifactFailed", "old"), "new", false), failed);
    }

    #[test]
    fn a_later_failure_does_not_undo_an_applied_revision() {
        let mut status = status("False", "DriftDetectionFailed", "new");
        status.last_applied_revision = Some("new".into());
        assert_eq!(Stance::told(&status, "new", false), Stance::Done);
    }
}
