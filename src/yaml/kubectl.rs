//! Reads a stream of documents as kubectl does. No error quotes a value, which may be a secret.

use std::cell::Cell;

use serde::de::DeserializeSeed;
use serde_json::Value;

use super::node::{Node, Place, TOO_LARGE};
use super::{anchors, brackets};

/// The API server takes no larger request.
const LARGEST_DOCUMENT: usize = 3 << 20;
/// In bytes, of values built and of text parsed again.
const BUDGET: usize = 64 << 20;
/// In serde_yaml's own errors. After any other, its parser has read no further.
const NOT_OF_SYNTAX: [&str; 4] = ["recursion limit", "repetition limit", "invalid value", "more than one document"];

#[derive(Debug, thiserror::Error)]
#[error("line {line}: {reason}")]
pub struct Problem {
    pub line: usize,
    pub reason: String,
}

impl Problem {
    pub fn new(line: usize, reason: impl Into<String>) -> Self {
        Self { line, reason: reason.into() }
    }
}

/// UTF-8, or UTF-16 after a byte order mark.
pub fn decode(bytes: &[u8]) -> Result<String, Problem> {
    let utf16 = |rest: &[u8], unit: fn([u8; 2]) -> u16| {
        let (pairs, odd) = rest.as_chunks();
        let text = String::from_utf16(&pairs.iter().copied().map(unit).collect::<Vec<_>>());
        text.ok().filter(|_| odd.is_empty()).ok_or_else(|| Problem::new(1, "the text is not valid UTF-16"))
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
            // Files that were joined each bring their byte order mark.
            let unmarked = document.split_once("\n\u{feff}").filter(|(marker, _)| marker.trim().is_empty());
            let unmarked = unmarked.map(|(marker, rest)| format!("{marker}\n{rest}"));
            match self.read(unmarked.as_deref().unwrap_or(document), line) {
                Ok(Value::Null) => None,
                read => Some(read.map(|value| (start, value))),
            }
        })
    }

    fn read(&self, document: &str, line: usize) -> Result<Value, Problem> {
        if document.len() > LARGEST_DOCUMENT {
            return Err(Problem::new(line, "the document is larger than 3 MiB"));
        }
        if document.split(['\n', '\r']).all(is_blank) {
            return Ok(Value::Null);
        }
        for offset in brackets::suspects(document) {
            // A start of the document is cheap to parse, and its depth shows before its broken end does.
            if !self.spend(offset) {
                return Err(Problem::new(line + breaks(document.as_bytes(), offset), "there are too many brackets"));
            }
            if let Err((problem, true)) = self.parse(&document[..offset], line) {
                return Err(problem);
            }
        }
        // kubectl ends the last line, which a block scalar shows.
        let document = &format!("{}\n", document.strip_suffix('\n').unwrap_or(document));
        let document = anchors::rename_repeated(document, || self.spend(document.len()))
            .ok_or_else(|| Problem::new(line, "anchors are defined again too often: give each its own name"))?;
        self.parse(&document, line).map_err(|(problem, _)| problem)
    }

    /// With the problem comes whether it has hidden the depth of what follows it, or is that depth.
    fn parse(&self, document: &str, line: usize) -> Result<Value, (Problem, bool)> {
        let refusal = Cell::new(None);
        let node = Node { document, budget: &self.budget, refusal: &refusal, place: Place::Root };
        node.deserialize(serde_yaml::Deserializer::from_str(document)).map_err(|error| {
            let message = error.to_string();
            let hides = NOT_OF_SYNTAX.iter().any(|words| message.contains(words)) || refusal.get().is_some();
            (explain(&error, refusal.get(), document, line), hides)
        })
    }

    fn spend(&self, bytes: usize) -> bool {
        self.budget.get().checked_sub(bytes).map(|left| self.budget.set(left)).is_some()
    }
}

fn is_blank(line: &str) -> bool {
    line.trim_start().chars().next().is_none_or(|first| first == '#')
}

fn breaks(text: &[u8], end: usize) -> usize {
    text.iter().take(end).filter(|byte| **byte == b'\n').count()
}

fn explain(error: &serde_yaml::Error, refusal: Option<&str>, document: &str, first_line: usize) -> Problem {
    let line = first_line + error.location().map_or(0, |place| place.line() - 1);
    let message = error.to_string();
    if let Some(reason) = refusal {
        return Problem::new(line, reason);
    }
    // Of serde_yaml's other messages, only this one has anything of the document in it.
    if message.contains("invalid value") {
        return Problem::new(line, "a value doesn't fit its tag");
    }
    if message.starts_with("repetition limit") {
        return Problem::new(line, TOO_LARGE);
    }
    if message.starts_with("recursion limit") {
        return Problem::new(line, "the YAML is nested too deeply");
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
