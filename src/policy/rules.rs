//! From rules and a plan to a verdict.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

use serde_json::{Value, json};

use super::expression::Expression;
use super::facts::{Facts, OBJECT};
use super::meter;
use crate::api::{PlanRule, RuleAction};
use crate::runner::Mask;
use crate::text;

/// Of CPU time, for one rule on one plan.
const TIME_LIMIT: Duration = Duration::from_secs(5);
const ADDRESSES_SHOWN: usize = 5;
const LONGEST_ADDRESS: usize = 200;
const FINDINGS_SHOWN: usize = 5;
const CRASHED: &str = "the interpreter failed";

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    Allow,
    /// Only its id approves the plan.
    Hold(String),
    /// Nothing approves the plan.
    Deny(String),
}

#[derive(Clone, Debug)]
pub struct Rule {
    /// What a verdict calls it.
    title: String,
    spec: PlanRule,
}

/// What one rule makes of a plan. It can both trigger on one resource and fail on another.
#[derive(Default)]
pub(super) struct Outcome<'a> {
    /// With the addresses at fault.
    triggered: Option<Vec<&'a str>>,
    pub(super) failure: Option<String>,
}

impl Rule {
    pub fn of_policy(policy: &str, spec: PlanRule) -> Self {
        Self { title: format!("PlanPolicy {policy}, rule {}", spec.name), spec }
    }

    pub fn hold_destructive() -> Self {
        let spec = PlanRule {
            expression: "'delete' in resource.change.actions".into(),
            action: RuleAction::Hold,
            message: Some("the plan destroys or replaces resources".into()),
            ..PlanRule::default()
        };
        Self { title: "spec.holdDestructive".into(), spec }
    }

    /// All that its outcome depends on besides the plan.
    pub fn identity(&self, object: &Value) -> String {
        json!([self.title, self.spec, self.spec.expression.contains(OBJECT).then_some(object)]).to_string()
    }

    pub fn fault(&self) -> Option<String> {
        let why = meter::isolated(|| Expression::compile(&self.spec.expression).err());
        Some(format!("rule {} can't be compiled: {}", self.spec.name, why.unwrap_or(Some(CRASHED.into()))?))
    }

    pub(super) fn test<'a>(&self, facts: &'a Facts, time_limit: Duration, mask: &Mask) -> Outcome<'a> {
        let mut outcome = Outcome::default();
        let expression = match Expression::compile(&self.spec.expression) {
            Ok(expression) => expression,
            Err(why) => return Outcome { failure: Some(format!("can't be compiled: {why}")), ..outcome },
        };
        let scopes: Vec<_> = if expression.is_per_resource() {
            facts.each().map(|(address, scope)| (Some(address), scope)).collect()
        } else {
            vec![(None, facts.whole())]
        };
        meter::start_rule(time_limit);
        for (address, scope) in scopes {
            match catch_unwind(AssertUnwindSafe(|| expression.evaluate(&scope))).unwrap_or_else(|_| Err(CRASHED.into()))
            {
                Ok(false) => {}
                Ok(true) => outcome.triggered.get_or_insert_default().extend(address),
                Err(_) if outcome.failure.is_some() => {}
                Err(why) => {
                    let place = address.map(|address| format!(" for {}", shown(address, mask))).unwrap_or_default();
                    outcome.failure = Some(format!("can't be evaluated{place}: {why}"));
                }
            }
            if meter::excess().is_some() {
                break;
            }
        }
        outcome
    }

    fn finding(&self, addresses: &[&str], mask: &Mask) -> String {
        let message = self.spec.message.as_deref().map(str::trim).filter(|message| !message.is_empty());
        let message = message.map(|message| format!(": {message}")).unwrap_or_default();
        match some_of(addresses.iter().map(|address| shown(address, mask)), ADDRESSES_SHOWN, ", ") {
            Some(addresses) => format!("{}{message} ({addresses})", self.title),
            None => format!("{}{message}", self.title),
        }
    }
}

/// `holds` are the reasons to hold the plan that are known already.
pub fn judge(rules: &[&Rule], mut holds: Vec<String>, plan_json: &[u8], object: &Value, mask: &Mask) -> Verdict {
    let mut denials = Vec::new();
    let facts = meter::isolated(|| Facts::read(plan_json, object)).flatten();
    let Some(facts) = facts else {
        return Verdict::Hold("the plan's JSON can't be read, so no rule can pass it".into());
    };
    for rule in rules {
        let outcome = meter::isolated(|| rule.test(&facts, TIME_LIMIT, mask))
            .unwrap_or_else(|| Outcome { triggered: None, failure: Some(format!("can't be evaluated: {CRASHED}")) });
        let findings = if rule.spec.action == RuleAction::Deny { &mut denials } else { &mut holds };
        findings.extend(outcome.triggered.map(|addresses| rule.finding(&addresses, mask)));
        holds.extend(outcome.failure.map(|failure| format!("{} {failure}", rule.title)));
    }
    let [denied, held] = [denials, holds].map(|findings| some_of(findings.into_iter(), FINDINGS_SHOWN, "; "));
    denied.map(Verdict::Deny).or(held.map(Verdict::Hold)).unwrap_or(Verdict::Allow)
}

fn shown(address: &str, mask: &Mask) -> String {
    text::cut(mask.apply(address), LONGEST_ADDRESS)
}

fn some_of(items: impl ExactSizeIterator<Item = String>, most: usize, separator: &str) -> Option<String> {
    let count = items.len();
    let first = items.take(most).collect::<Vec<_>>().join(separator);
    match count {
        0 => None,
        _ if count <= most => Some(first),
        _ => Some(format!("{first}{separator}and {} more", count - most)),
    }
}
