//! Sprig's list and dictionary functions. Values are immutable, so each returns a new one.

use gotmpl::Value;

use super::Function;
use super::value::{Args, Map, Outcome, list, map, string};

pub const FUNCTIONS: &[Function] = &[
    ("list", 0, |a| Ok(list(a.0.to_vec()))),
    ("tuple", 0, |a| Ok(list(a.0.to_vec()))),
    ("first", 1, |a| Ok(or_nil(a.list(0)?.first()))),
    ("last", 1, |a| Ok(or_nil(a.list(0)?.last()))),
    ("rest", 1, |a| Ok(list(a.list(0)?.iter().skip(1).cloned()))),
    ("initial", 1, |a| Ok(list(a.list(0)?.iter().rev().skip(1).rev().cloned()))),
    ("append", 2, |a| Ok(list(a.list(0)?.iter().chain([a.at(1)]).cloned()))),
    ("prepend", 2, |a| Ok(list([a.at(1)].into_iter().chain(a.list(0)?).cloned()))),
    ("concat", 0, |a| Ok(list((0..a.0.len()).map(|n| a.list(n)).collect::<Result<Vec<_>, _>>()?.concat()))),
    ("reverse", 1, |a| Ok(list(a.list(0)?.iter().rev().cloned()))),
    ("uniq", 1, uniq),
    ("without", 1, |a| Ok(list(a.list(0)?.iter().filter(|item| !a.after(0).contains(item)).cloned()))),
    ("has", 2, |a| Ok(Value::Bool(*a.at(1) != Value::Nil && a.list(1)?.contains(a.at(0))))),
    ("compact", 1, |a| Ok(list(a.list(0)?.iter().filter(|item| item.is_truthy()).cloned()))),
    ("sortAlpha", 1, sort_alpha),
    ("dict", 0, |a| Ok(map(a.0.chunks(2).map(|pair| (pair[0].to_string().into(), or_blank(pair.get(1))))))),
    ("get", 2, |a| Ok(or_blank(a.map(0)?.get(a.text(1)?)))),
    ("hasKey", 2, |a| Ok(Value::Bool(*a.at(0) != Value::Nil && a.map(0)?.contains_key(a.text(1)?)))),
    ("keys", 1, |a| Ok(list(maps(a, 0)?.into_iter().flat_map(Map::keys).cloned().map(Value::String)))),
    ("values", 1, |a| Ok(list(a.map(0)?.values().cloned()))),
    ("pick", 1, |a| select(a, true)),
    ("omit", 1, |a| select(a, false)),
    ("pluck", 1, pluck),
    ("dig", 3, dig),
    ("merge", 1, |a| merge_all(a, false)),
    ("mergeOverwrite", 1, |a| merge_all(a, true)),
    ("deepCopy", 1, |a| Ok(a.at(0).clone())),
];

fn or_nil(value: Option<&Value>) -> Value {
    value.cloned().unwrap_or(Value::Nil)
}

fn or_blank(value: Option<&Value>) -> Value {
    value.cloned().unwrap_or_else(|| string(""))
}

fn maps(a: Args<'_>, first: usize) -> Result<Vec<&Map>, String> {
    (first..a.0.len()).filter(|place| *a.at(*place) != Value::Nil).map(|place| a.map(place)).collect()
}

fn uniq(a: Args<'_>) -> Outcome {
    let items = a.list(0)?;
    Ok(list(items.iter().enumerate().filter(|(n, item)| !items[..*n].contains(item)).map(|(_, item)| item.clone())))
}

fn sort_alpha(a: Args<'_>) -> Outcome {
    let mut texts: Vec<_> = a.list(0)?.iter().map(Value::to_string).collect();
    texts.sort();
    Ok(list(texts.into_iter().map(string)))
}

fn select(a: Args<'_>, named: bool) -> Outcome {
    Ok(map(a.map(0)?.clone().into_iter().filter(|(key, _)| a.after(0).contains(&string(key.clone())) == named)))
}

fn pluck(a: Args<'_>) -> Outcome {
    let key = a.text(0)?;
    Ok(list(maps(a, 1)?.into_iter().filter_map(|entries| entries.get(key)).cloned()))
}

fn dig(a: Args<'_>) -> Outcome {
    let [keys @ .., fallback, root] = a.0 else { return Err("needs keys, a default and a map".into()) };
    Ok(keys.iter().try_fold(root, |within, key| within.field(key.as_str()?)).unwrap_or(fallback).clone())
}

fn merge_all(a: Args<'_>, overwrite: bool) -> Outcome {
    Ok(map(maps(a, 0)?.into_iter().fold(Map::new(), |into, from| merge(into, from, overwrite))))
}

fn merge(mut into: Map, from: &Map, overwrite: bool) -> Map {
    for (key, new) in from {
        let merged = match (into.get(key), new) {
            (Some(Value::Map(old)), Value::Map(new)) => map(merge(Map::clone(old), new, overwrite)),
            (Some(old), _) if !overwrite && old.is_truthy() => continue,
            _ => new.clone(),
        };
        into.insert(key.clone(), merged);
    }
    into
}
