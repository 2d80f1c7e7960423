//! What policies, their windows and freezes mean for a plan. Only a freeze stops one with no changes.

use jiff::Timestamp;

use super::approval::Mode;
use super::world::World;
use crate::freeze::Frozen;
use crate::policy::{Closed, Guard, Verdict};
use crate::protocol::Blob;
use crate::runner::Mask;
use crate::store::{Judgement, Plan};

/// `None` if no rule binds the object. Without the JSON no rule can be evaluated, which holds the plan.
pub async fn judge(guard: &Guard, json: Option<Blob>, secrets: &[String]) -> Option<Judgement> {
    let (rules, guard, mask) = (guard.digest()?, guard.clone(), Mask::new(secrets));
    let verdict = tokio::task::spawn_blocking(move || guard.judge(&json.unwrap_or_default().0, &mask)).await;
    let (held, denied) = match verdict.unwrap_or_else(|_| Verdict::Hold("a policy could not be evaluated".into())) {
        Verdict::Allow => (None, None),
        Verdict::Hold(why) => (Some(why), None),
        Verdict::Deny(why) => (None, Some(why)),
    };
    Some(Judgement { rules, held, denied })
}

impl Plan {
    pub fn denial(&self) -> Option<&str> {
        self.judgement.as_ref()?.denied.as_deref()
    }
}

impl World {
    /// The digest of the rules that a plan with changes must be judged by.
    pub fn rules(&self) -> Option<&String> {
        self.desired.as_ref().ok()?.rules.as_ref().filter(|_| self.approval.mode != Mode::Disabled)
    }

    pub fn is_judged(&self, plan: &Plan) -> bool {
        plan.changes.is_none() || plan.judgement.as_ref().map(|judgement| &judgement.rules) == self.rules()
    }

    /// If a freeze or a window keeps this approved plan back, the time when that may change.
    pub fn kept_back_until(&self, plan: &Plan) -> Option<Timestamp> {
        let until = self.freeze_against(plan).map(|it| it.until).or_else(|| Some(self.window_against(plan)?.until))?;
        Some(until.unwrap_or(Timestamp::MAX))
    }

    pub fn freeze_against(&self, plan: &Plan) -> Option<&Frozen> {
        self.desired.as_ref().ok()?.frozen.as_ref().filter(|_| self.approves(plan))
    }

    pub fn window_against(&self, plan: &Plan) -> Option<&Closed> {
        self.desired.as_ref().ok()?.closed.as_ref().filter(|_| plan.changes.is_some() && self.approves(plan))
    }
}
