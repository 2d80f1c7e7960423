//! `--watch-label-selector`: the objects that are this controller's to serve.

use std::collections::{BTreeMap, BTreeSet};
use std::str::FromStr;

use kube::api::ObjectMeta;
use kube::core::{Expression, Selector, SelectorExt};

use crate::digest;
use crate::object_key::is_valid_name;
use crate::text::LONGEST_LABEL;

/// Every object, by default.
#[derive(Clone, Debug, Default)]
pub struct Shard(Selector);

impl Shard {
    pub fn selector(&self) -> &Selector {
        &self.0
    }

    pub fn is_whole(&self) -> bool {
        self.0.selects_all()
    }

    pub fn has(&self, object: &ObjectMeta) -> bool {
        self.0.matches(object.labels.as_ref().unwrap_or(&BTreeMap::new()))
    }

    /// Tells it from other shards. The one that has the objects without labels has no name, as it
    /// takes the place of a controller without a selector.
    pub fn name(&self) -> Option<String> {
        (!self.has(&ObjectMeta::default())).then(|| format!("{:.8}", digest::sha256(self.0.to_string())))
    }
}

impl FromStr for Shard {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text.trim().is_empty() {
            return Ok(Self::default());
        }
        let mut is_in_list = false;
        let terms = text.split(|letter| {
            is_in_list = letter == '(' || (is_in_list && letter != ')');
            letter == ',' && !is_in_list
        });
        let read = |term: &str| {
            let forms = "KEY, !KEY, KEY=VALUE, KEY!=VALUE, KEY in (A,B) or KEY notin (A,B)";
            expression(term.trim()).ok_or_else(|| format!("{:?} is none of {forms}", term.trim()))
        };
        let mut expressions = terms.map(read).collect::<Result<Vec<_>, _>>()?;
        // So that the name doesn't depend on their order.
        expressions.sort_by_key(ToString::to_string);
        Ok(Self(expressions.into_iter().collect()))
    }
}

fn expression(term: &str) -> Option<Expression> {
    if let Some((start, list)) = term.strip_suffix(')').and_then(|term| term.split_once('(')) {
        let (name, operator) = start.trim().split_once(char::is_whitespace)?;
        let values = list.split(',').map(value).collect::<Option<BTreeSet<_>>>()?;
        return match operator.trim() {
            "in" => Some(Expression::In(key(name)?, values)),
            "notin" => Some(Expression::NotIn(key(name)?, values)),
            _ => None,
        };
    }
    Some(match (term.split_once("!="), term.split_once("==").or(term.split_once('=')), term.strip_prefix('!')) {
        (Some((name, unwanted)), ..) => Expression::NotEqual(key(name)?, value(unwanted)?),
        (_, Some((name, wanted)), _) => Expression::Equal(key(name)?, value(wanted)?),
        (.., Some(name)) => Expression::DoesNotExist(key(name)?),
        _ => Expression::Exists(key(term)?),
    })
}

fn key(text: &str) -> Option<String> {
    let text = text.trim();
    let name = text.split_once('/').map_or(Some(text), |(prefix, name)| is_valid_name(prefix).then_some(name))?;
    is_word(name).then(|| text.to_owned())
}

fn value(text: &str) -> Option<String> {
    Some(text.trim().to_owned()).filter(|text| text.is_empty() || is_word(text))
}

fn is_word(text: &str) -> bool {
    let is_plain = |letter: char| letter.is_ascii_alphanumeric();
    let has_plain_ends = text.starts_with(is_plain) && text.ends_with(is_plain);
    has_plain_ends && text.len() <= LONGEST_LABEL && text.chars().all(|it| is_plain(it) || "-_.".contains(it))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shard(text: &str) -> Shard {
        text.parse().unwrap()
    }

    #[test]
    fn selects_as_kubernetes_does() {
        let labels = [("a.io/key", "one"), ("tier", "")].map(|(key, value)| (key.to_owned(), value.to_owned()));
        let object = ObjectMeta { labels: Some(labels.into()), ..ObjectMeta::default() };
        for text in ["", "a.io/key", "a.io/key = one", "a.io/key==one,tier=", "a.io/key in (one, two), !x", "x!=y"] {
            assert!(shard(text).has(&object), "{text}");
        }
        for text in ["!a.io/key", "a.io/key!=one", "a.io/key notin(two,one)", "tier,x", "x in (one)"] {
            assert!(!shard(text).has(&object), "{text}");
        }
    }

    #[test]
    fn names_the_term_that_it_cannot_read() {
        for term in ["a b", "a=b=c", "=b", "!", "a in (b", "a of (b)", "a>1", "A.io/b", "a=b&c", "é", ""] {
            let error = format!("fine,{term}").parse::<Shard>().unwrap_err();
            assert!(error.starts_with(&format!("{term:?} is none of")), "{error}");
        }
    }

    #[test]
    fn its_name_does_not_depend_on_spelling_and_never_changes() {
        for text in ["", "!key", "key notin (a)"] {
            assert_eq!(shard(text).name(), None);
        }
        assert_eq!(shard("b in (y,x), a==1").name(), shard("a=1,b in (x, y)").name());
        assert_eq!(shard("key=a").name().unwrap(), digest::sha256("key=a")[..8]);
    }
}
