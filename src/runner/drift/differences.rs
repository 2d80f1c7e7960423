//! The attributes in which the two sides of a change differ.

use serde_json::{Value, json};

use crate::runner::plan_json::{Change, field_names};

pub struct Difference<'a> {
    /// Each step as it is written, such as `.tags`, `[0]` or `["a b"]`.
    pub path: Vec<String>,
    pub before: &'a Value,
    /// `None` if it isn't known until the apply.
    pub after: Option<&'a Value>,
    pub is_sensitive: bool,
}

impl Difference<'_> {
    /// Whether one is a part of the other.
    pub fn overlaps(&self, other: &Difference) -> bool {
        self.path.starts_with(&other.path) || other.path.starts_with(&self.path)
    }
}

/// The same place in a change's two sides, and in its three trees of marks.
#[derive(Clone, Copy)]
struct Place<'a>([&'a Value; 5]);

pub fn differences(change: &Change) -> Vec<Difference<'_>> {
    let Change { before, after, after_unknown, before_sensitive, after_sensitive, .. } = change;
    let mut found = Vec::new();
    walk(Place([before, after, after_unknown, before_sensitive, after_sensitive]), false, &mut Vec::new(), &mut found);
    found
}

/// `is_lone_key` says that only one side's map has this place.
fn walk<'a>(Place(trees): Place<'a>, is_lone_key: bool, path: &mut Vec<String>, found: &mut Vec<Difference<'a>>) {
    let [before, after, unknown, marks @ ..] = trees;
    let is_unknown = *unknown == true;
    // The keys of a sensitive map are sensitive too.
    let is_opaque = is_unknown || marks.iter().any(|mark| **mark == true);
    let is_map = |value: &Value| value.is_object() || value.is_null();
    let mut descend = |step: String, place: Place<'a>, is_lone_key: bool| {
        path.push(step);
        walk(place, is_lone_key, path, found);
        path.pop();
    };
    match (before, after) {
        _ if !is_opaque && is_map(before) && is_map(after) => {
            for name in field_names(before, after, unknown) {
                let is_lone_key = before.get(name).is_some() != after.get(name).is_some();
                descend(step(name), Place(trees.map(|tree| &tree[name])), is_lone_key);
            }
        }
        (Value::Array(old), Value::Array(new)) if !is_opaque && old.len() == new.len() => {
            for index in 0..new.len() {
                descend(format!("[{index}]"), Place(trees.map(|tree| &tree[index])), false);
            }
        }
        // Providers turn a null into an empty value and back as they please, but a tag with no value is a tag.
        _ if !is_unknown && (before == after || (!is_lone_key && is_empty(before) && is_empty(after))) => {}
        _ => found.push(Difference {
            path: path.clone(),
            before,
            after: (!is_unknown).then_some(after),
            is_sensitive: marks.into_iter().any(has_mark),
        }),
    }
}

fn step(name: &str) -> String {
    let is_plain = !name.is_empty() && name.chars().all(|it| it.is_ascii_alphanumeric() || "_-".contains(it));
    if is_plain { format!(".{name}") } else { format!("[{}]", json!(name)) }
}

fn is_empty(value: &Value) -> bool {
    [json!(null), json!(""), json!([]), json!({}), json!(false), json!(0)].contains(value)
}

fn has_mark(marks: &Value) -> bool {
    *marks == true || children(marks).any(has_mark)
}

/// The strings and numbers in each part of `value` that `marks` calls sensitive.
pub fn sensitive_parts(value: &Value, marks: &Value, parts: &mut Vec<String>) {
    match (value, marks) {
        (Value::String(text), Value::Bool(true)) => parts.push(text.clone()),
        (Value::Number(number), Value::Bool(true)) => parts.push(number.to_string()),
        (_, Value::Bool(true)) => children(value).for_each(|child| sensitive_parts(child, marks, parts)),
        (_, Value::Object(marks)) => marks.iter().for_each(|(name, it)| sensitive_parts(&value[name], it, parts)),
        (_, Value::Array(marks)) => {
            marks.iter().enumerate().for_each(|(at, it)| sensitive_parts(&value[at], it, parts))
        }
        _ => {}
    }
}

fn children(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten().chain(value.as_object().into_iter().flat_map(|fields| fields.values()))
}
