//! An alert as plain text, as long as a service allows. Pure.

use super::details::count;
use crate::api::APPROVE_ANNOTATION;
use crate::object_key::ObjectKey;
use crate::store::feed::{Alert, Topic};

#[derive(Clone, Copy)]
pub struct Message<'a> {
    pub object: &'a ObjectKey,
    pub alert: &'a Alert,
    /// How many earlier alerts were folded away.
    missed: u64,
    most_details: usize,
}

impl<'a> Message<'a> {
    pub fn new(object: &'a ObjectKey, alert: &'a Alert, missed: u64) -> Self {
        Self { object, alert, missed, most_details: alert.details.len() }
    }

    pub fn without_details(self) -> Self {
        Self { most_details: 0, ..self }
    }

    /// Holds no text of a user's but the object's name, which Kubernetes keeps plain.
    pub fn title(&self) -> String {
        format!("Terraform {}: {}", self.object, self.alert.summary)
    }

    pub fn command(&self) -> Option<String> {
        let (ObjectKey { namespace, name }, plan) = (self.object, self.alert.plan.as_ref()?);
        Some(format!("kubectl -n {namespace} annotate --overwrite terraform {name} {APPROVE_ANNOTATION}={plan}"))
    }

    /// Whether something is wrong, and not just waiting or over.
    pub fn is_bad_news(&self) -> bool {
        !self.alert.ends && matches!(self.alert.topic, Topic::Drift | Topic::Failure)
    }

    /// What goes under the title, with as many details as `fits` allows. It is never empty.
    pub fn body(&self, fits: impl Fn(&str) -> bool) -> String {
        let counts: Vec<_> = (1..=self.most_details).collect();
        self.body_with(counts.partition_point(|shown| fits(&self.body_with(*shown))))
    }

    fn body_with(&self, shown: usize) -> String {
        let Alert { topic, details, omitted, revision, at, .. } = self.alert;
        // Indented, so that none can pass for a line of furrow's.
        let mut lines: Vec<_> = details[..shown].iter().flat_map(|it| it.lines()).map(|it| format!("  {it}")).collect();
        let left_out = (details.len() - shown) as u64 + omitted;
        let noun = if *topic == Topic::Drift { "more resource" } else { "more line" };
        lines.extend((left_out > 0).then(|| format!("... and {} left out", count(left_out, noun))));
        lines.extend(revision.iter().map(|revision| format!("Revision: {revision}")));
        lines.push(format!("Time: {at:.0}"));
        if self.missed > 0 {
            let missed = count(self.missed, "older alert");
            lines.push(format!("Skipped while they could not be delivered: {missed} about this object"));
        }
        lines.extend(self.command().map(|command| format!("To approve the plan, run:\n{command}")));
        lines.join("\n")
    }
}
