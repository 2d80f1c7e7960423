//! Sprig's string and regular expression functions.

use gotmpl::Value;
use regex::{NoExpand, Regex};

use super::Function;
use super::value::{Args, Outcome, list, map, string};
use crate::protocol::LARGEST_FILE;

pub const FUNCTIONS: &[Function] = &[
    ("upper", 1, |a| Ok(string(a.text(0)?.to_uppercase()))),
    ("lower", 1, |a| Ok(string(a.text(0)?.to_lowercase()))),
    ("title", 1, |a| Ok(string(title(a.text(0)?)))),
    ("trim", 1, |a| Ok(string(a.text(0)?.trim()))),
    ("trimAll", 2, |a| Ok(string(a.text(1)?.trim_matches(a.text(0)?.chars().collect::<Vec<_>>().as_slice())))),
    ("trimPrefix", 2, |a| Ok(string(a.text(1)?.strip_prefix(a.text(0)?).unwrap_or(a.text(1)?)))),
    ("trimSuffix", 2, |a| Ok(string(a.text(1)?.strip_suffix(a.text(0)?).unwrap_or(a.text(1)?)))),
    ("nospace", 1, |a| Ok(string(a.text(0)?.replace(char::is_whitespace, "")))),
    ("contains", 2, |a| Ok(Value::Bool(a.text(1)?.contains(a.text(0)?)))),
    ("hasPrefix", 2, |a| Ok(Value::Bool(a.text(1)?.starts_with(a.text(0)?)))),
    ("hasSuffix", 2, |a| Ok(Value::Bool(a.text(1)?.ends_with(a.text(0)?)))),
    ("replace", 3, |a| Ok(string(a.text(2)?.replace(a.text(0)?, a.text(1)?)))),
    ("repeat", 2, |a| Ok(string(a.text(1)?.repeat(affordable(a.count(0)?, a.text(1)?.len())?)))),
    ("substr", 3, substr),
    ("trunc", 2, trunc),
    ("indent", 2, |a| indent(a).map(string)),
    ("nindent", 2, |a| Ok(string(format!("\n{}", indent(a)?)))),
    ("quote", 0, |a| Ok(join(a.0, " ", |text| serde_json::Value::String(text).to_string()))),
    ("squote", 0, |a| Ok(join(a.0, " ", |text| format!("'{text}'")))),
    ("cat", 0, |a| Ok(join(a.0, " ", |text| text))),
    ("join", 2, |a| Ok(join(a.list(1).unwrap_or(a.after(0)), a.text(0)?, |text| text))),
    ("splitList", 2, |a| Ok(list(split(a)?))),
    ("split", 2, |a| Ok(map(split(a)?.into_iter().enumerate().map(|(n, part)| (format!("_{n}").into(), part))))),
    ("toString", 1, |a| Ok(string(a.at(0).to_string()))),
    ("toStrings", 1, |a| Ok(list(a.list(0)?.iter().map(|item| string(item.to_string()))))),
    ("snakecase", 1, |a| Ok(string(words(a.text(0)?).join("_")))),
    ("kebabcase", 1, |a| Ok(string(words(a.text(0)?).join("-")))),
    ("camelcase", 1, |a| Ok(string(words(a.text(0)?).iter().map(|word| title(word)).collect::<String>()))),
    ("regexMatch", 2, |a| Ok(Value::Bool(regex(a)?.is_match(a.text(1)?)))),
    ("regexFind", 2, |a| Ok(string(regex(a)?.find(a.text(1)?).map_or("", |found| found.as_str())))),
    ("regexFindAll", 3, |a| Ok(list(regex(a)?.find_iter(a.text(1)?).take(most(a)).map(|m| string(m.as_str()))))),
    ("regexSplit", 3, |a| Ok(list(regex(a)?.splitn(a.text(1)?, most(a)).map(string)))),
    ("regexReplaceAll", 3, |a| Ok(string(regex(a)?.replace_all(a.text(1)?, a.text(2)?)))),
    ("regexReplaceAllLiteral", 3, |a| Ok(string(regex(a)?.replace_all(a.text(1)?, NoExpand(a.text(2)?))))),
    ("regexQuoteMeta", 1, |a| Ok(string(regex::escape(a.text(0)?)))),
];

fn affordable(count: usize, each: usize) -> Result<usize, String> {
    if count.saturating_mul(each) > LARGEST_FILE { Err("the result is too large".into()) } else { Ok(count) }
}

fn title(text: &str) -> String {
    let mut result = String::new();
    let mut in_word = false;
    for letter in text.chars() {
        if in_word {
            result.push(letter);
        } else {
            result.extend(letter.to_uppercase());
        }
        in_word = letter.is_alphanumeric() || letter == '_';
    }
    result
}

/// Lower-case words, split at separators and at changes of case.
fn words(text: &str) -> Vec<String> {
    let letters: Vec<char> = text.chars().collect();
    let mut spaced = String::new();
    for (place, letter) in letters.iter().enumerate() {
        let after_capital = place > 0 && letters[place - 1].is_uppercase();
        let before_small = letters.get(place + 1).is_some_and(|next| next.is_lowercase());
        if letter.is_uppercase() && (!after_capital || before_small) {
            spaced.push(' ');
        }
        spaced.extend(letter.to_lowercase());
    }
    spaced.split([' ', '_', '-']).filter(|word| !word.is_empty()).map(str::to_owned).collect()
}

fn substr(a: Args<'_>) -> Outcome {
    let (start, end) = (a.count(0).unwrap_or(0), a.count(1).unwrap_or(usize::MAX));
    Ok(string(a.text(2)?.chars().take(end).skip(start).collect::<String>()))
}

fn trunc(a: Args<'_>) -> Outcome {
    let letters = a.text(1)?.chars();
    let keep = usize::try_from(a.int(0).unsigned_abs()).unwrap_or(usize::MAX);
    let skip = if a.int(0) < 0 { letters.clone().count().saturating_sub(keep) } else { 0 };
    Ok(string(letters.skip(skip).take(keep).collect::<String>()))
}

fn indent(a: Args<'_>) -> Result<String, String> {
    let text = a.text(1)?;
    let margin = " ".repeat(affordable(a.count(0)?, text.split('\n').count())?);
    Ok(format!("{margin}{}", text.replace('\n', &format!("\n{margin}"))))
}

fn join(items: &[Value], separator: &str, dress: fn(String) -> String) -> Value {
    let parts: Vec<_> = items.iter().filter(|item| **item != Value::Nil).map(|item| dress(item.to_string())).collect();
    string(parts.join(separator))
}

fn split(a: Args<'_>) -> Result<Vec<Value>, String> {
    Ok(match a.text(0)? {
        "" => a.text(1)?.chars().map(|letter| string(letter.to_string())).collect(),
        separator => a.text(1)?.split(separator).map(string).collect(),
    })
}

fn regex(a: Args<'_>) -> Result<Regex, String> {
    Regex::new(a.text(0)?).map_err(|_| "the regular expression is not valid".to_owned())
}

/// A negative limit means all, and there can't be more parts than this.
fn most(a: Args<'_>) -> usize {
    let all = a.at(1).len().unwrap_or(0) + 2;
    a.count(2).map_or(all, |limit| limit.min(all))
}
