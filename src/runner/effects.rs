//! Reduces `show -json` to what a plan would do, leaving out whatever was merely refreshed.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::plan_json::{Plan, ResourceChange, field_names};
use crate::digest::Fingerprint;
use crate::protocol::{Effects, Summary};

const MOST_EXAMPLES: usize = 10;

type Digests = BTreeMap<String, String>;

pub fn read(plan: &Plan) -> (Summary, Digests) {
    let (mut summary, mut digests) = (Summary::default(), Digests::new());
    for resource in &plan.resource_changes {
        let change = &resource.change;
        if !change.does("no-op") || change.importing.is_some() || resource.previous_address.is_some() {
            count(&mut summary, resource);
            digest_resource(&mut digests, resource);
        }
    }
    for (name, change) in plan.output_changes.iter().filter(|(_, change)| !change.does("no-op")) {
        let mut digest = Fingerprint::default();
        digest.add(change.actions.join(","));
        add_differences(&mut digest, &change.before, &change.after, &change.after_unknown);
        digests.insert(format!("output.{name}"), digest.finish());
        summary.examples.push(format!("output.{name} ({})", change.actions.join(", ")));
    }
    summary.examples.truncate(MOST_EXAMPLES);
    (summary, digests)
}

/// Files the digests under new names. Entries that come to share a name all count in its digest.
pub fn rename(digests: Digests, new_name: impl Fn(&str) -> String) -> Digests {
    let mut renamed = BTreeMap::<String, Fingerprint>::new();
    for (name, digest) in digests {
        renamed.entry(new_name(&name)).or_default().add(&name).add(digest);
    }
    renamed.into_iter().map(|(name, digest)| (name, digest.finish())).collect()
}

/// The names under which two plans differ.
pub fn differences(a: &Effects, b: &Effects) -> BTreeSet<String> {
    let names = a.changes.keys().chain(b.changes.keys());
    names.filter(|name| a.changes.get(*name) != b.changes.get(*name)).cloned().collect()
}

fn count(summary: &mut Summary, resource: &ResourceChange) {
    let change = &resource.change;
    summary.add += u32::from(change.does("create"));
    summary.change += u32::from(change.does("update"));
    summary.destroy += u32::from(change.does("delete"));
    summary.forget += u32::from(change.does("forget"));
    summary.import += u32::from(change.importing.is_some());
    summary.moved += u32::from(resource.previous_address.is_some());
    let moves = [change.importing.as_ref().map(|_| "import"), resource.previous_address.as_ref().map(|_| "move")];
    let actions = change.actions.iter().map(String::as_str).filter(|action| *action != "no-op");
    let actions: Vec<&str> = moves.into_iter().flatten().chain(actions).collect();
    summary.examples.push(format!("{} ({})", resource.address, actions.join(", ")));
}

fn digest_resource(digests: &mut Digests, resource: &ResourceChange) {
    let change = &resource.change;
    let address = match &resource.deposed {
        Some(key) => format!("{} (deposed {key})", resource.address),
        None => resource.address.clone(),
    };
    let action = json!([change.actions, resource.previous_address, change.importing]);
    digests.insert(address.clone(), Fingerprint::default().add(action.to_string()).finish());
    // Of a resource that goes, the attributes are only what was last read.
    if change.after.is_null() {
        return;
    }
    for name in field_names(&change.before, &change.after, &change.after_unknown) {
        let mut digest = Fingerprint::default();
        if add_differences(&mut digest, &change.before[name], &change.after[name], &change.after_unknown[name]) {
            digests.insert(format!("{address}.{name}"), digest.finish());
        }
    }
}

/// Adds each part that changes, and says whether any does.
fn add_differences(digest: &mut Fingerprint, before: &Value, after: &Value, unknown: &Value) -> bool {
    let mut nested = |name: &str, before: &Value, after: &Value, unknown: &Value| {
        let mut inner = Fingerprint::default();
        let differs = add_differences(&mut inner, before, after, unknown);
        if differs {
            digest.add(name).add(inner.finish());
        }
        differs
    };
    let mut differs = false;
    match (before, after) {
        _ if *unknown == Value::Bool(true) => {
            digest.add("unknown");
            differs = true;
        }
        (Value::Object(_), Value::Object(_)) => {
            for name in field_names(before, after, unknown) {
                differs |= nested(name, &before[name], &after[name], &unknown[name]);
            }
        }
        (Value::Array(old), Value::Array(new)) if old.len() == new.len() => {
            for index in 0..new.len() {
                differs |= nested(&index.to_string(), &old[index], &new[index], &unknown[index]);
            }
        }
        _ if before != after => {
            digest.add(json!([before, after, unknown]).to_string());
            differs = true;
        }
        _ => {}
    }
    differs
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read_changes(resources: Value) -> (Summary, Digests) {
        read(&serde_json::from_value(json!({"resource_changes": resources})).unwrap())
    }

    fn digests(action: &str, before: Value, after: Value, unknown: Value) -> Digests {
        let change = json!({"actions": [action], "before": before, "after": after, "after_unknown": unknown});
        read_changes(json!([{"address": "a.b", "change": change}])).1
    }

    #[test]
    fn refreshed_values_do_not_count() {
        let update = |seen: u32| {
            let before = json!({"seen": seen, "etag": seen, "rule": [{"hits": seen, "port": 1}]});
            let after = json!({"seen": seen, "rule": [{"hits": seen, "port": 2}]});
            digests("update", before, after, json!({"etag": true}))
        };
        assert_eq!(update(1), update(2));
        assert_eq!(update(1).keys().collect::<Vec<_>>(), ["a.b", "a.b.etag", "a.b.rule"]);
        let delete = |seen: u32| digests("delete", json!({"seen": seen}), Value::Null, json!({}));
        assert_eq!(delete(1), delete(2));
    }

    #[test]
    fn both_ends_of_a_change_count() {
        let update =
            |old: &str, new: &str| digests("update", json!({"t": {"k": old}}), json!({"t": {"k": new}}), json!({}));
        assert_ne!(update("a", "b"), update("a", "c"));
        assert_ne!(update("a", "b"), update("c", "b"));
    }

    #[test]
    fn counts_every_kind_of_action() {
        let (summary, digests) = read_changes(json!([
            {"address": "x.same", "change": {"actions": ["no-op"]}},
            {"address": "x.replaced", "change": {"actions": ["delete", "create"]}},
            {"address": "x.moved", "previous_address": "x.old", "change": {"actions": ["no-op"]}},
            {"address": "x.imported", "change": {"actions": ["update"], "importing": {"id": "i"}}},
            {"address": "x.left", "change": {"actions": ["forget"]}},
        ]));
        let examples =
            ["x.replaced (delete, create)", "x.moved (move)", "x.imported (import, update)", "x.left (forget)"];
        let examples = examples.map(String::from).to_vec();
        assert_eq!(summary, Summary { add: 1, change: 1, destroy: 1, import: 1, moved: 1, forget: 1, examples });
        assert_eq!(digests.len(), 4);
    }

    #[test]
    fn masking_a_name_hides_no_change() {
        let masked = |name: &str| rename(Digests::from([(name.into(), "d".into())]), |_| "***".into());
        assert_ne!(masked("a"), masked("b"));
    }
}
