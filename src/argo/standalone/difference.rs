//! Whether an apply would change an object, less what `ignoreDifferences` names. Pure.

use serde_json::Value;

use super::tracking::Id;

const BOOKKEEPING: [&str; 4] =
    ["/status", "/metadata/managedFields", "/metadata/resourceVersion", "/metadata/generation"];

pub fn check_rules(rules: &[Value]) -> Result<(), String> {
    for rule in rules {
        if strings(&rule["jqPathExpressions"]).next().is_some() {
            return Err("furrow does not support ignoreDifferences.jqPathExpressions: use jsonPointers".into());
        }
        if let Some(pointer) = strings(&rule["jsonPointers"]).find(|pointer| !pointer.starts_with('/')) {
            return Err(format!("{pointer:?} in ignoreDifferences is no JSON pointer: it must begin with /"));
        }
    }
    Ok(())
}

/// `predicted` is what a dry run made of `live`.
pub fn differs(id: &Id, live: &Value, predicted: &Value, rules: &[Value]) -> bool {
    let comparable = |object: &Value| {
        let mut object = object.clone();
        for rule in rules.iter().filter(|rule| covers(rule, id)) {
            strings(&rule["jsonPointers"]).for_each(|pointer| remove(&mut object, pointer));
            for entry in live["metadata"]["managedFields"].as_array().into_iter().flatten() {
                if strings(&rule["managedFieldsManagers"]).any(|manager| entry["manager"] == manager) {
                    remove_managed(&mut object, &entry["fieldsV1"]);
                }
            }
        }
        BOOKKEEPING.iter().for_each(|pointer| remove(&mut object, pointer));
        // A map that held only what is ignored is no difference.
        if let Some(fields) = object.as_object_mut() {
            fields.retain(|_, value| value.as_object().is_none_or(|map| !map.is_empty()));
        }
        if let Some(fields) = object["metadata"].as_object_mut() {
            fields.retain(|_, value| value.as_object().is_none_or(|map| !map.is_empty()));
        }
        object
    };
    comparable(live) != comparable(predicted)
}

fn covers(rule: &Value, id: &Id) -> bool {
    let field = |name: &str| rule[name].as_str().unwrap_or_default();
    [("group", &id.kind.group), ("kind", &id.kind.kind)].iter().all(|(name, is)| ["*", is].contains(&field(name)))
        && [("namespace", &id.namespace), ("name", &id.name)].iter().all(|(name, is)| ["", is].contains(&field(name)))
}

fn strings(list: &Value) -> impl Iterator<Item = &str> {
    list.as_array().into_iter().flatten().filter_map(Value::as_str)
}

fn remove(object: &mut Value, pointer: &str) {
    let Some((parent, last)) = pointer.rsplit_once('/') else { return };
    match object.pointer_mut(parent) {
        Some(Value::Object(fields)) => drop(fields.remove(&last.replace("~1", "/").replace("~0", "~"))),
        Some(Value::Array(items)) => {
            if let Some(at) = last.parse::<usize>().ok().filter(|at| *at < items.len()) {
                items.remove(at);
            }
        }
        _ => {}
    }
}

/// Removes the leaves of a set of managed fields.
fn remove_managed(object: &mut Value, managed: &Value) {
    for (step, below) in managed.as_object().into_iter().flatten() {
        let is_leaf = below.as_object().is_none_or(|steps| steps.is_empty());
        match (step.split_once(':'), &mut *object) {
            (Some(("f", name)), Value::Object(fields)) if is_leaf => drop(fields.remove(name)),
            (Some(("f", name)), Value::Object(fields)) => {
                fields.get_mut(name).into_iter().for_each(|field| remove_managed(field, below));
            }
            (Some(("k" | "v", key)), Value::Array(items)) => {
                let key: Value = serde_json::from_str(key).unwrap_or_default();
                let is_it = |item: &Value| match key.as_object() {
                    Some(fields) => fields.iter().all(|(name, value)| item[name] == *value),
                    None => *item == key,
                };
                items.retain(|item| !(is_leaf && is_it(item)));
                items.iter_mut().filter(|item| is_it(item)).for_each(|item| remove_managed(item, below));
            }
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::argo::args::GroupKind;

    #[test]
    fn a_rule_hides_only_the_fields_and_objects_that_it_names() {
        let id = Id { kind: GroupKind::new("apps", "Deployment"), namespace: "ns".into(), name: "web".into() };
        let managed = json!([
            {"manager": "bot", "fieldsV1": {"f:spec": {"f:a/b": {r#"k:{"name":"x"}"#: {"f:image": {}}}}}},
            {"manager": "other", "fieldsV1": {"f:spec": {"f:replicas": {}}}},
        ]);
        let spec = |image| json!({"replicas": 1, "a/b": [{"name": "x", "image": image}]});
        let live = json!({"metadata": {"managedFields": managed}, "spec": spec("new"), "status": {"ready": 1}});
        let predicted = json!({"metadata": {"generation": 2}, "spec": spec("old")});
        for (rule, expected) in [
            (json!({"group": "apps", "kind": "Deployment", "jsonPointers": ["/spec/a~1b/0/image"]}), false),
            (json!({"group": "*", "kind": "*", "name": "web", "jsonPointers": ["/spec/a~1b/0"]}), false),
            (json!({"group": "*", "kind": "*", "managedFieldsManagers": ["bot"]}), false),
            (json!({"group": "*", "kind": "*", "managedFieldsManagers": ["other"]}), true),
            (json!({"group": "*", "kind": "*", "jsonPointers": ["/spec/replicas", "/spec/a~1b/7"]}), true),
            (json!({"group": "*", "kind": "*", "name": "db", "jsonPointers": ["/spec"]}), true),
            (json!({"kind": "Deployment", "jsonPointers": ["/spec"]}), true),
        ] {
            assert_eq!(differs(&id, &live, &predicted, std::slice::from_ref(&rule)), expected, "{rule}");
        }
    }
}
