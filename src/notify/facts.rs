//! What one reconcile says about an object, as far as alerts go.

use std::collections::BTreeMap;

use jiff::Timestamp;

use crate::api::{Terraform, TerraformStatus};
use crate::conditions::{self, READY, status_time};
use crate::freeze::FROZEN;
use crate::live::Live;
use crate::protocol::Summary;
use crate::store::{Episode, Ledger, Plan};

pub type Labels = BTreeMap<String, String>;

const PLAN_WAITS: &str = "TerraformPlannedWithChanges";
/// Reasons of Ready that say that a plan succeeded, and is not applied for now.
const PLANNED: [&str; 4] = [PLAN_WAITS, "ApplyWindowClosed", FROZEN, "DriftDetected"];
/// Reasons of Ready that say that the object waits for something else.
const WAITS: [&str; 3] = ["DependencyNotReady", "DeletionBlockedByDependantsReason", "LockHeld"];
/// Reasons of Ready under which an approval would do nothing.
const UNAPPROVABLE: [&str; 4] = ["PolicyDenied", "ApplyWindowClosed", FROZEN, "DriftDetected"];

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Facts {
    pub uid: String,
    /// `None` once the object is gone.
    pub labels: Option<Labels>,
    pub revision: Option<String>,
    pub health: Health,
    /// `None` if the ledger could not be read.
    pub ledger: Option<LedgerFacts>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Health {
    Well,
    Failing {
        reason: String,
        message: String,
    },
    /// Nothing is wrong, except that the module never converges.
    Restless {
        reason: String,
        message: String,
    },
    /// A retry or a wait, which neither begins a failure nor ends one.
    #[default]
    Unknown,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct LedgerFacts {
    pub episode: Option<Episode>,
    /// The last apply, if it succeeded and changed something that doesn't change every time.
    pub applied: Option<Applied>,
    pub plan: Offer,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Applied {
    pub run: String,
    pub at: Timestamp,
    pub revision: String,
    pub plan: Changes,
}

/// Whether there is a plan for a person to approve.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Offer {
    #[default]
    None,
    /// The plan with this id is stored, and the status doesn't ask for its approval at the moment.
    Stored(String),
    /// The same, but the status has yet to say what becomes of it.
    Unreported(String),
    Waiting {
        plan: Changes,
        hold: Option<String>,
    },
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Changes {
    pub id: String,
    pub destroy: bool,
    pub summary: Summary,
}

impl Facts {
    pub fn of(object: &Live<Terraform>, status: &TerraformStatus, ledger: Option<&Ledger>) -> Self {
        let is_set = |field| *object.raw_spec_field(field) == true;
        let can_apply = !is_set("planOnly") && *object.raw_spec_field("approvePlan") != "disable";
        let offer = |ledger: &Ledger| match &ledger.plan {
            Some(plan) if can_apply => offer(plan, status, is_set("suspend")),
            _ => Offer::None,
        };
        Self {
            uid: object.metadata().uid.clone().unwrap_or_default(),
            labels: Some(object.metadata().labels.clone().unwrap_or_default()),
            revision: status.last_attempted_revision.clone(),
            health: health(status),
            ledger: ledger.map(|ledger| LedgerFacts {
                episode: ledger.drift.clone(),
                applied: applied(ledger),
                plan: offer(ledger),
            }),
        }
    }

    pub fn last(object: &Live<Terraform>, ledger: Option<&Ledger>) -> Self {
        let mut facts = Self { labels: None, health: Health::Unknown, ..Self::of(object, &object.status, ledger) };
        facts.ledger.iter_mut().for_each(|ledger| ledger.plan = Offer::None);
        facts
    }

    pub fn is_gone(&self) -> bool {
        self.labels.is_none()
    }
}

impl Offer {
    pub fn id(&self) -> Option<&str> {
        match self {
            Self::None => None,
            Self::Stored(id) | Self::Unreported(id) | Self::Waiting { plan: Changes { id, .. }, .. } => Some(id),
        }
    }
}

fn health(status: &TerraformStatus) -> Health {
    let Some(ready) = conditions::find(&status.conditions, READY) else { return Health::Unknown };
    let denied = |kind| conditions::find(&status.conditions, kind).filter(|it| it.status == "False");
    let has_planned = PLANNED.contains(&ready.reason.as_str());
    let failure = denied(READY).filter(|_| !has_planned && !WAITS.contains(&ready.reason.as_str()));
    // A plan that succeeds says nothing about what failed after the last one.
    let works = ready.status == "True" || (has_planned && denied("Apply").or(denied("HealthCheck")).is_none());
    match (failure, denied("Converged")) {
        (Some(it), _) => Health::Failing { reason: it.reason.clone(), message: it.message.clone() },
        _ if !works => Health::Unknown,
        (None, Some(it)) => Health::Restless { reason: it.reason.clone(), message: it.message.clone() },
        (None, None) => Health::Well,
    }
}

fn offer(plan: &Plan, status: &TerraformStatus, is_suspended: bool) -> Offer {
    let Some(changes) = changes(plan) else { return Offer::None };
    let ready = conditions::find(&status.conditions, READY);
    let reason = ready.map_or("", |ready| &ready.reason);
    let is_pending = status.plan.pending.as_ref() == Some(&plan.id);
    let is_at_work = !is_suspended && ready.is_none_or(|ready| ready.status != "False");
    if UNAPPROVABLE.contains(&reason) {
        Offer::None
    } else if is_pending && reason == PLAN_WAITS {
        Offer::Waiting { plan: changes, hold: status.plan.hold.as_ref().map(|hold| hold.message.clone()) }
    } else if !is_pending && is_at_work && status.last_check_at <= Some(status_time(plan.found_at)) {
        Offer::Unreported(changes.id)
    } else {
        Offer::Stored(changes.id)
    }
}

fn applied(ledger: &Ledger) -> Option<Applied> {
    let last = ledger.last_apply.as_ref().filter(|last| last.failure.is_none() && !last.apply.plan.is_restless)?;
    let (run, plan) = (last.apply.run.clone(), &last.apply.plan);
    Some(Applied { run, at: last.ended_at, revision: plan.revision.clone(), plan: changes(plan)? })
}

fn changes(plan: &Plan) -> Option<Changes> {
    Some(Changes { id: plan.id.clone(), destroy: plan.destroy, summary: plan.changes.clone()? })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::conditions::{Conditions, Truth};

    fn status(conditions: &[(&str, Truth, &str)]) -> TerraformStatus {
        let mut status = TerraformStatus::default();
        let mut list = Conditions::new(&mut status.conditions, None, Timestamp::UNIX_EPOCH);
        conditions.iter().for_each(|(kind, truth, reason)| list.set(kind, *truth, reason, "why"));
        status
    }

    #[test]
    fn a_wait_or_drift_is_no_failure_and_a_denial_is() {
        let of = |truth, reason| health(&status(&[(READY, truth, reason)]));
        for reason in ["PolicyDenied", "TFExecPlanFailed"] {
            assert_eq!(of(Truth::False, reason), Health::Failing { reason: reason.into(), message: "why".into() });
        }
        assert_eq!(of(Truth::False, "DependencyNotReady"), Health::Unknown);
        assert_eq!(of(Truth::Unknown, "Progressing"), Health::Unknown);
        assert_eq!(of(Truth::False, "DriftDetected"), Health::Well);
        assert_eq!(of(Truth::Unknown, "ApplyWindowClosed"), Health::Well);
        assert_eq!(of(Truth::Unknown, PLAN_WAITS), Health::Well);
        let after_failed_apply = status(&[(READY, Truth::Unknown, PLAN_WAITS), ("Apply", Truth::False, "Failed")]);
        assert_eq!(health(&after_failed_apply), Health::Unknown);
        let restless = status(&[(READY, Truth::True, "Applied"), ("Converged", Truth::False, "NotConverging")]);
        assert_eq!(health(&restless), Health::Restless { reason: "NotConverging".into(), message: "why".into() });
        let retry = status(&[(READY, Truth::Unknown, "Progressing"), ("Converged", Truth::False, "NotConverging")]);
        assert_eq!(health(&retry), Health::Unknown);
    }

    #[test]
    fn a_plan_is_offered_only_while_approving_it_would_apply_it() {
        let plan = Plan { id: "plan-1".into(), changes: Some(Summary::default()), ..Plan::default() };
        let of = |truth, reason, pending: Option<&str>| {
            let mut status = status(&[(READY, truth, reason)]);
            status.plan.pending = pending.map(str::to_owned);
            offer(&plan, &status, false)
        };
        assert!(matches!(of(Truth::Unknown, PLAN_WAITS, Some("plan-1")), Offer::Waiting { .. }));
        assert_eq!(of(Truth::Unknown, "ApplyWindowClosed", Some("plan-1")), Offer::None);
        assert_eq!(of(Truth::False, "PolicyDenied", Some("plan-1")), Offer::None);
        assert_eq!(of(Truth::Unknown, "Progressing", Some("plan-1")), Offer::Stored("plan-1".into()));
        assert_eq!(of(Truth::False, "ArtifactFailed", None), Offer::Stored("plan-1".into()));
        assert_eq!(of(Truth::True, "NoDrift", None), Offer::Unreported("plan-1".into()));
    }
}
