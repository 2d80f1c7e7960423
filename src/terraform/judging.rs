//! What policies and their windows mean for a plan. One with no changes is not theirs to stop.

use super::approval::Mode;
use super::world::World;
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

    /// What keeps an approved plan from being applied now.
    pub fn window_against(&self, plan: &Plan) -> Option<&Closed> {
        self.desired.as_ref().ok()?.closed.as_ref().filter(|_| plan.changes.is_some() && self.approves(plan))
    }
}
