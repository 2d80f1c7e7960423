//! Reads a stream of documents as kubectl does. No error quotes a value, which may be a secret.

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet};

use serde::de::{DeserializeSeed, IgnoredAny};
use serde_json::Value;

use super::node::{Node, TOO_LARGE};
use super::scalar::is_in_anchor;

/// The API server takes no larger request.
const LARGEST_DOCUMENT: usize = 3 << 20;
const BUDGET: usize = 64 << 20;
/// The parser's time grows with the square of this, and it checks depth only afterwards.
const MOST_OPEN_BRACKETS: usize = 1000;
const MOST_ANCHOR_PROBES: usize = 32;

#[derive(Debug, thiserror::Error)]
#[error("line {line}: {reason}")]
pub struct Problem {
    pub line: usize,
    pub reason: String,
    /// The YAML may be sound, and is beyond what is read.
    pub is_limit: bool,
}

impl Problem {
    pub fn new(line: usize, reason: impl Into<String>) -> Self {
        Self { line, reason: reason.into(), is_limit: false }
    }

    fn limit(line: usize, reason: &str) -> Self {
        Self { line, reason: reason.into(), is_limit: true }
    }
}

/// UTF-8, or UTF-16 after a byte order mark.
pub fn decode(bytes: &[u8]) -> Result<String, Problem> {
    let utf16 = |rest: &[u8], unit: fn([u8; 2]) -> u16| {
        let (pairs, odd) = rest.as_chunks();
        let text = String::from_utf16(&pairs.iter().copied().map(unit).collect::<Vec<_>>());
        text.ok().filter(|_| odd.is_empty()).ok_or_else(|| Problem::limit(1, "the text is not valid UTF-16"))
    };
    match bytes {
        [0xff, 0xfe, rest @ ..] => utf16(rest, u16::from_le_bytes),
        [0xfe, 0xff, rest @ ..] => utf16(rest, u16::from_be_bytes),
        [0xef, 0xbb, 0xbf, rest @ ..] | rest => match str::from_utf8(rest) {
            Ok(text) => Ok(text.to_owned()),
            Err(error) => Err(Problem::new(1 + breaks(rest, error.valid_up_to()), "the text is not valid UTF-8")),
        },
    }
}

/// All that one reader reads shares one budget of memory.
pub struct Reader {
    budget: Cell<usize>,
}

impl Default for Reader {
    fn default() -> Self {
        Self { budget: Cell::new(BUDGET) }
    }
}

impl Reader {
    /// Each document that isn't empty, with the line that it starts on.
    pub fn documents<'a>(&'a self, text: &'a str) -> impl Iterator<Item = Result<(usize, Value), Problem>> + 'a {
        let mut next_line = 1;
        super::split_documents(text).into_iter().filter_map(move |document| {
            let line = next_line;
            next_line += breaks(document.as_bytes(), document.len());
            let start = line + document.lines().take_while(|it| is_blank(it)).count();
            match self.read(document, line) {
                Ok(Value::Null) => None,
                read => Some(read.map(|value| (start, value))),
            }
        })
    }

    fn read(&self, document: &str, line: usize) -> Result<Value, Problem> {
        if document.len() > LARGEST_DOCUMENT {
            return Err(Problem::limit(line, "the document is larger than 3 MiB"));
        }
        if document.split(['\n', '\r']).all(is_blank) {
            return Ok(Value::Null);
        }
        let line_at = |offset| line + breaks(document.as_bytes(), offset);
        if let Some(offset) = too_deep_at(document) {
            return Err(Problem::limit(line_at(offset), "brackets are nested too deeply"));
        }
        // kubectl ends the last line, which a block scalar shows.
        let document = &format!("{}\n", document.strip_suffix('\n').unwrap_or(document));
        let refusal = Cell::new(None);
        let node = Node { document, budget: &self.budget, refusal: &refusal };
        let value = node.deserialize(serde_yaml::Deserializer::from_str(document));
        let value = value.map_err(|error| explain(&error, refusal.get(), document, line))?;
        match repeated_anchor_at(document) {
            Some(offset) => Err(Problem::limit(line_at(offset), "an anchor is defined twice: give each its own name")),
            None => Ok(value),
        }
    }
}

fn is_blank(line: &str) -> bool {
    line.trim_start().chars().next().is_none_or(|first| first == '#')
}

fn breaks(text: &[u8], end: usize) -> usize {
    text.iter().take(end).filter(|byte| **byte == b'\n').count()
}

fn too_deep_at(document: &str) -> Option<usize> {
    let mut open = 0_usize;
    document.bytes().position(|byte| {
        match byte {
            b'[' | b'{' => open += 1,
            b']' | b'}' => open = open.saturating_sub(1),
            _ => {}
        }
        open > MOST_OPEN_BRACKETS
    })
}

/// Once an anchor's name is used again, serde_yaml can give its aliases another anchor's value.
fn repeated_anchor_at(document: &str) -> Option<usize> {
    let name_at = |offset: usize| document[offset + 1..].split(|it| !is_in_anchor(it)).next().unwrap_or_default();
    let marks = |mark: char| document.match_indices(mark).map(|(offset, _)| (name_at(offset), offset));
    let aliased: BTreeSet<_> = marks('*').map(|(name, _)| name).filter(|name| !name.is_empty()).collect();
    let mut places = BTreeMap::<_, Vec<_>>::new();
    for (name, offset) in marks('&').filter(|(name, _)| aliased.contains(name)) {
        places.entry(name).or_default().push(offset);
    }
    // `@` can't start a token, and is as good as `&` inside a string or a comment.
    let mut probes = 0;
    let mut is_anchor = |offset: &usize| {
        probes += 1;
        let probe = || format!("{}@{}", &document[..*offset], &document[offset + 1..]);
        probes > MOST_ANCHOR_PROBES || serde_yaml::from_str::<IgnoredAny>(&probe()).is_err()
    };
    places.into_values().filter(|it| it.len() > 1).find_map(|it| it.into_iter().filter(&mut is_anchor).nth(1))
}

fn explain(error: &serde_yaml::Error, refusal: Option<&str>, document: &str, first_line: usize) -> Problem {
    let line = first_line + error.location().map_or(0, |place| place.line() - 1);
    let message = error.to_string();
    if let Some(reason) = refusal {
        return Problem { line, reason: reason.into(), is_limit: reason == TOO_LARGE };
    }
    // Of serde_yaml's other messages, only this one has anything of the document in it.
    if message.contains("invalid value") {
        return Problem::new(line, "a value doesn't fit its tag");
    }
    if message.starts_with("repetition limit") {
        return Problem::limit(line, TOO_LARGE);
    }
    let number = |text: &str| text.split([' ', ',']).next()?.parse::<usize>().ok();
    if let Some((reason, offset)) = message.split_once(" at position ") {
        return Problem::new(first_line + breaks(document.as_bytes(), number(offset).unwrap_or(0)), reason);
    }
    let mut parts = message.split(" at line ");
    let reason = parts.next().unwrap_or_default();
    let context = parts.next().and_then(|it| it.split_once(", ")).zip(parts.next().and_then(number));
    match context {
        Some(((_, doing), from)) => {
            Problem::new(line, format!("{reason}, {doing} from line {}", first_line + from - 1))
        }
        None => Problem::new(line, reason),
    }
}
