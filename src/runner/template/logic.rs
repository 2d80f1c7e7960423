//! Defaults, kinds and comparisons.

use std::cmp::Ordering;

use gotmpl::Value;

use super::Function;
use super::value::{Args, Outcome, string};

pub const FUNCTIONS: &[Function] = &[
    ("default", 1, |a| Ok(a.at(usize::from(a.at(1).is_truthy())).clone())),
    ("empty", 1, |a| Ok(Value::Bool(!a.at(0).is_truthy()))),
    ("coalesce", 0, |a| Ok(a.0.iter().find(|item| item.is_truthy()).cloned().unwrap_or(Value::Nil))),
    ("all", 0, |a| Ok(Value::Bool(a.0.iter().all(Value::is_truthy)))),
    ("any", 0, |a| Ok(Value::Bool(a.0.iter().any(Value::is_truthy)))),
    ("ternary", 3, |a| Ok(a.at(usize::from(!a.at(2).is_truthy())).clone())),
    ("fail", 1, |a| Err(a.text(0)?.to_owned())),
    ("kindOf", 1, |a| Ok(string(kind(a.at(0))))),
    ("kindIs", 2, |a| Ok(Value::Bool(kind(a.at(1)) == a.text(0)?))),
    // Go reads every JSON number as a float, so existing templates compare whole numbers with `1.0`.
    ("eq", 2, |a| equals_any(a).map(Value::Bool)),
    ("ne", 2, |a| equals_any(a).map(|equal| Value::Bool(!equal))),
    ("lt", 2, |a| ordered(a, Ordering::is_lt)),
    ("le", 2, |a| ordered(a, Ordering::is_le)),
    ("gt", 2, |a| ordered(a, Ordering::is_gt)),
    ("ge", 2, |a| ordered(a, Ordering::is_ge)),
];

fn kind(value: &Value) -> &'static str {
    match value {
        Value::Nil => "invalid",
        Value::List(_) => "slice",
        other => other.type_name(),
    }
}

fn compare(left: &Value, right: &Value) -> Result<Ordering, String> {
    let order = left.partial_cmp(right).or_else(|| left.as_float()?.partial_cmp(&right.as_float()?));
    order.ok_or_else(|| format!("can't compare {} with {}", left.type_name(), right.type_name()))
}

fn ordered(a: Args<'_>, test: fn(Ordering) -> bool) -> Outcome {
    compare(a.at(0), a.at(1)).map(test).map(Value::Bool)
}

fn equals_any(a: Args<'_>) -> Result<bool, String> {
    a.after(0).iter().try_fold(false, |found, right| match (a.at(0), right) {
        _ if found => Ok(true),
        (Value::Nil, _) | (_, Value::Nil) | (Value::Bool(_), Value::Bool(_)) => Ok(a.at(0) == right),
        (left, right) => compare(left, right).map(Ordering::is_eq),
    })
}
