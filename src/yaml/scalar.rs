//! What a scalar means to kubectl, which is on YAML 1.1 where serde_yaml is on 1.2.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

static FLOAT: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?$").expect("a valid pattern"));

/// The value of an unquoted scalar that serde_yaml took for a string, unless it is one.
pub fn resolve(plain: &str) -> Option<Value> {
    match plain {
        "y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" => Some(true.into()),
        "n" | "N" | "no" | "No" | "NO" | "off" | "Off" | "OFF" => Some(false.into()),
        _ if plain.starts_with(|first: char| first.is_ascii_digit() || "+-.".contains(first)) => {
            let number = plain.replace('_', "");
            integer(&number).or_else(|| float(number.parse().ok().filter(|_| FLOAT.is_match(&number))?))
        }
        _ => None,
    }
}

fn integer(text: &str) -> Option<Value> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text).to_ascii_lowercase();
    let prefixes = [("0x", 16), ("0o", 8), ("0b", 2), ("0", 8), ("", 10)];
    let (digits, radix) = prefixes.iter().find_map(|(prefix, radix)| Some((unsigned.strip_prefix(prefix)?, *radix)))?;
    let size = u64::from_str_radix(digits, radix).ok().filter(|_| !digits.starts_with('+'))?;
    if text.starts_with('-') { i64::try_from(-i128::from(size)).ok().map(Value::from) } else { Some(size.into()) }
}

/// A whole number loses its point on the way through JSON. `None`: JSON has no such number.
pub fn float(number: f64) -> Option<Value> {
    let is_whole = number.fract() == 0.0 && number.abs() < i64::MAX as f64;
    if is_whole { Some((number as i64).into()) } else { serde_json::Number::from_f64(number).map(Value::Number) }
}

/// How a scalar was written.
#[derive(PartialEq)]
pub enum Style {
    Plain,
    Text,
    Binary,
}

/// serde_yaml doesn't tell, but it lends each one-line plain scalar straight from the document, so
/// its surroundings can be seen. A quote never follows a plain scalar, for it would be part of it.
pub fn style(document: &str, lent: &str) -> Style {
    let Some(start) = lent.as_bytes().first().and_then(|first| document.as_bytes().element_offset(first)) else {
        return Style::Text;
    };
    let bytes = document.as_bytes();
    let is_quoted = matches!(bytes.get(start + lent.len()), Some(b'"' | b'\''));
    let end = start.saturating_sub(is_quoted.into());
    let before = String::from_utf8_lossy(&bytes[end.saturating_sub(128)..end]);
    let before = before.trim_end_matches([' ', '\t']);
    let before = before.trim_end_matches(is_in_anchor).strip_suffix('&').unwrap_or(before).trim_end_matches(' ');
    if before.ends_with("!!binary") {
        Style::Binary
    } else if is_quoted || before.ends_with("!!str") {
        Style::Text
    } else {
        Style::Plain
    }
}

pub fn is_in_anchor(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || "-_".contains(letter)
}
