//! Describes a plan's changes as drift: which attributes differ, and their two values.

mod differences;

use std::collections::HashMap;

use serde_json::{Value, json};

use self::differences::{Difference, differences, sensitive_parts};
use super::mask::Mask;
use super::plan_json::{Change, Plan, ResourceChange};
use crate::digest::Fingerprint;
use crate::protocol::{Drift, DriftedAttribute, DriftedResource, Review};
use crate::text;

const MOST_RESOURCES: usize = 50;
const MOST_ATTRIBUTES: usize = 10;
const LONGEST_NAME: usize = 300;
const LONGEST_VALUE: usize = 200;
/// It is kept in the ledger, which every reconcile reads.
const LARGEST: usize = 16 << 10;
const SENSITIVE: &str = "(sensitive value)";

struct Changed<'a> {
    resource: &'a ResourceChange,
    action: &'static str,
    differences: Vec<Difference<'a>>,
}

pub fn review(plan: &Plan, mask: &Mask) -> Review {
    let refreshed: HashMap<&str, &Change> = plan.resource_drift.iter().map(|it| (&*it.address, &it.change)).collect();
    let planned: Vec<_> = plan.resource_changes.iter().filter_map(changed).collect();
    let outside = planned.iter().filter_map(|it| undoing_part(it.resource, refreshed.get(&*it.resource.address)?));
    let outside: Vec<_> = outside.collect();
    let is_unknown = |it: &Changed| !it.differences.is_empty() && it.differences.iter().all(|it| it.after.is_none());

    let outside_digest = digest(&outside);
    let describe = |changes: &[Changed]| {
        let resources = describe(changes, mask);
        let omitted = (changes.len() - resources.len()) as u32;
        Drift { digest: digest(changes), outside: outside_digest.clone(), resources, omitted }
    };
    Review {
        is_all_unknown: !planned.is_empty() && planned.iter().all(is_unknown),
        planned: describe(&planned),
        outside: describe(&outside),
        ..Review::default()
    }
}

fn changed(resource: &ResourceChange) -> Option<Changed<'_>> {
    let change = &resource.change;
    let (action, mut differences) = match (change.does("create"), change.does("delete")) {
        (true, true) => ("replace", differences(change)),
        (true, false) => ("create", Vec::new()),
        (false, true) => ("delete", Vec::new()),
        _ if change.does("update") => ("update", differences(change)),
        _ => return None,
    };
    // Beside a known difference, the unknown ones are only its consequences.
    if differences.iter().any(|it| it.after.is_some()) {
        differences.retain(|it| it.after.is_some());
    }
    Some(Changed { resource, action, differences })
}

/// The part of a planned change that undoes what refreshing found.
fn undoing_part<'a>(resource: &'a ResourceChange, refreshed: &Change) -> Option<Changed<'a>> {
    let mut planned = changed(resource)?;
    if refreshed.does("delete") {
        return (planned.action == "create").then_some(planned);
    }
    let moved = differences(refreshed);
    planned.differences.retain(|it| it.after.is_some() && moved.iter().any(|moved| moved.overlaps(it)));
    (!planned.differences.is_empty()).then_some(planned)
}

fn digest(changes: &[Changed]) -> String {
    let mut digest = Fingerprint::default();
    for Changed { resource, action, differences } in changes {
        digest.add(&resource.address).add(action);
        for Difference { path, before, after, .. } in differences {
            // What an unknown value replaces is only what was last read.
            digest.add(json!([path, after.map(|after| [*before, after])]).to_string());
        }
    }
    if changes.is_empty() { String::new() } else { digest.finish() }
}

fn describe(changes: &[Changed], mask: &Mask) -> Vec<DriftedResource> {
    let mut size = 0;
    let fits = |resource: &DriftedResource| {
        let attributes = resource.attributes.iter().map(|it| it.path.len() + it.found.len() + it.wanted.len());
        size += resource.address.len() + attributes.sum::<usize>();
        size <= LARGEST
    };
    changes.iter().take(MOST_RESOURCES).map(|changed| describe_one(changed, mask)).take_while(fits).collect()
}

fn describe_one(Changed { resource, action, differences }: &Changed, mask: &Mask) -> DriftedResource {
    // A provider's copy of a sensitive value, as in `tags_all`, isn't marked.
    let (change, mut sensitive) = (&resource.change, Vec::new());
    for side in [&change.before, &change.after] {
        sensitive_parts(side, &change.before_sensitive, &mut sensitive);
        sensitive_parts(side, &change.after_sensitive, &mut sensitive);
    }
    let copies = Mask::new(&sensitive);
    let masked = |text: &str, limit| text::cut(copies.apply(&mask.apply(text)), limit);
    let attribute = |it: &Difference| {
        let is_copy = |value: &Value| value.as_str().is_some_and(|text| sensitive.iter().any(|it| it == text));
        let shown = |value: &Value| match it.is_sensitive || is_copy(value) {
            true => SENSITIVE.to_owned(),
            false => masked(&value.to_string(), LONGEST_VALUE),
        };
        DriftedAttribute {
            path: masked(it.path.concat().trim_start_matches('.'), LONGEST_NAME),
            found: shown(it.before),
            wanted: it.after.map_or_else(|| "(known after apply)".into(), shown),
        }
    };
    DriftedResource {
        address: text::cut(mask.apply(&resource.address), LONGEST_NAME),
        action: (*action).to_owned(),
        attributes: differences.iter().take(MOST_ATTRIBUTES).map(attribute).collect(),
        omitted: differences.len().saturating_sub(MOST_ATTRIBUTES) as u32,
    }
}

#[cfg(test)]
mod tests;
