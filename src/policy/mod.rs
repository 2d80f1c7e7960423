//! What a plan may do, and when it may be applied. Pure.
//!
//! Whatever can't be read or evaluated stops the apply, and says so.

mod expression;
mod facts;
mod meter;
mod rules;
#[cfg(test)]
mod tests;
mod windows;

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::core::{Selector, SelectorExt};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

pub use rules::Verdict;
pub use windows::Closed;

use self::rules::Rule;
use self::windows::Calendar;
use crate::api::{ApplyWindow, PlanRule};
use crate::digest::Fingerprint;
use crate::object_key::ObjectKey;
use crate::runner::Mask;

pub type Labels = BTreeMap<String, String>;

/// One PlanPolicy. Its parts are read one by one, so that a bad part lifts no other.
#[derive(Debug)]
pub struct Policy {
    name: String,
    namespaces: Selector,
    objects: Selector,
    rules: Vec<Rule>,
    calendar: Calendar,
    /// The selectors and rules that can't be decoded.
    unreadable: Vec<String>,
}

impl Policy {
    pub fn read(name: &str, spec: &Value) -> Self {
        let mut unreadable = Vec::new();
        if !spec.is_object() {
            unreadable.push("the spec can't be read".to_owned());
        }
        let [namespaces, objects] = ["namespaceSelector", "selector"].map(|field| {
            let selector = decode::<Option<LabelSelector>>(&spec[field], field).and_then(|selector| {
                Selector::try_from(selector.unwrap_or_default()).map_err(|error| cant_read(field, error))
            });
            // Nobody can tell whom it was meant for, so it selects all.
            selector.map_err(|fault| unreadable.push(fault)).unwrap_or_default()
        });
        let rules = decode_each::<PlanRule>(spec, "rules").into_iter();
        let rules = rules.filter_map(|rule| rule.map_err(|fault| unreadable.push(fault)).ok());
        let rules = rules.map(|rule| Rule::of_policy(name, rule)).collect();
        let calendar = Calendar::new(name, decode_each::<ApplyWindow>(spec, "windows"));
        Self { name: name.to_owned(), namespaces, objects, rules, calendar, unreadable }
    }

    pub fn selects_object(&self, labels: &Labels) -> bool {
        self.objects.matches(labels)
    }

    pub fn selects_namespace(&self, labels: &Labels) -> bool {
        self.namespaces.matches(labels)
    }

    pub fn selects_all_namespaces(&self) -> bool {
        self.namespaces.selects_all()
    }

    /// What its author must mend. It compiles the rules, so it blocks.
    pub fn faults(&self) -> Vec<String> {
        let others = self.unreadable.iter().chain(self.calendar.faults()).cloned();
        self.rules.iter().filter_map(Rule::fault).chain(others).collect()
    }
}

fn decode<T: DeserializeOwned>(value: &Value, field: &str) -> Result<T, String> {
    serde_path_to_error::deserialize(value).map_err(|error| cant_read(field, error))
}

fn decode_each<T: DeserializeOwned>(spec: &Value, field: &str) -> Vec<Result<T, String>> {
    match decode::<Option<Vec<Value>>>(&spec[field], field) {
        Ok(items) => items.iter().flatten().enumerate().map(|(at, it)| decode(it, &format!("{field}[{at}]"))).collect(),
        Err(fault) => vec![Err(fault)],
    }
}

fn cant_read(field: &str, why: impl std::fmt::Display) -> String {
    format!("spec.{field} can't be read: {why}")
}

/// All that binds one object.
#[derive(Clone, Debug, Default)]
pub struct Guard {
    policies: Vec<Arc<Policy>>,
    own_rule: Option<Rule>,
    /// The variable `object`.
    object: Value,
}

impl Guard {
    /// `policies` are those that select the object.
    pub fn new(key: &ObjectKey, labels: &Labels, hold_destructive: bool, mut policies: Vec<Arc<Policy>>) -> Self {
        policies.sort_by(|a, b| a.name.cmp(&b.name));
        let object = json!({"name": key.name, "namespace": key.namespace, "labels": labels});
        Self { policies, own_rule: hold_destructive.then(Rule::hold_destructive), object }
    }

    /// Of all that a verdict depends on besides the plan. `None` if every plan is allowed.
    pub fn digest(&self) -> Option<String> {
        self.has_rules().then(|| {
            let mut digest = Fingerprint::default();
            for part in self.rules().map(|rule| rule.identity(&self.object)).chain(self.unreadable()) {
                digest.add(part);
            }
            digest.finish()
        })
    }

    /// Judges the output of `show -json`. It blocks. No message holds a value from the plan but its addresses,
    /// which are masked: the key of a `for_each` can come from a Secret.
    pub fn judge(&self, plan_json: &[u8], mask: &Mask) -> Verdict {
        if !self.has_rules() {
            return Verdict::Allow;
        }
        rules::judge(&self.rules().collect::<Vec<_>>(), self.unreadable().collect(), plan_json, &self.object, mask)
    }

    /// Why no apply may begin at `now`, if none may.
    pub fn closed(&self, now: Timestamp) -> Option<Closed> {
        windows::closed(&self.calendars(), now)
    }

    /// When the open period ends: `now` if it is closed, and `None` if there are no windows. Of a period
    /// whose end is out of sight, a time up to which it is surely open.
    pub fn closes_at(&self, now: Timestamp) -> Option<Timestamp> {
        self.calendars().iter().filter_map(|calendar| calendar.closes_at(now)).min()
    }

    fn has_rules(&self) -> bool {
        self.rules().next().is_some() || self.unreadable().next().is_some()
    }

    fn rules(&self) -> impl Iterator<Item = &Rule> {
        self.policies.iter().flat_map(|policy| &policy.rules).chain(&self.own_rule)
    }

    fn unreadable(&self) -> impl Iterator<Item = String> {
        self.policies.iter().flat_map(|it| it.unreadable.iter().map(|fault| format!("PlanPolicy {}: {fault}", it.name)))
    }

    fn calendars(&self) -> Vec<&Calendar> {
        self.policies.iter().map(|policy| &policy.calendar).collect()
    }
}
