//! The CLI's plan text, cut into resources and with each line classified. Pure.
//!
//! Values can hold anything, so a line is judged by the column of its sign, which a value can't choose.

use serde::Serialize;

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Section {
    pub kind: SectionKind,
    pub address: Option<String>,
    pub action: Option<Action>,
    pub lines: Vec<Line>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum SectionKind {
    Prose,
    Change,
    /// What changed outside the CLI.
    Drift,
    Summary,
    Outputs,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    Create,
    Update,
    Replace,
    Delete,
    Read,
    Import,
    Move,
    Forget,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Line {
    pub kind: LineKind,
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum LineKind {
    Plain,
    Heading,
    Note,
    Add,
    Remove,
    Change,
    Replace,
    Read,
}

/// How the words after an address begin, in OpenTofu and in Terraform.
const PHRASES: [(&str, SectionKind, Action); 14] = [
    ("will be created", SectionKind::Change, Action::Create),
    ("will be updated", SectionKind::Change, Action::Update),
    ("must be replaced", SectionKind::Change, Action::Replace),
    ("will be replaced", SectionKind::Change, Action::Replace),
    ("is tainted, so", SectionKind::Change, Action::Replace),
    ("will be destroyed", SectionKind::Change, Action::Delete),
    ("will be read", SectionKind::Change, Action::Read),
    ("will be imported", SectionKind::Change, Action::Import),
    ("has moved to", SectionKind::Change, Action::Move),
    ("will be removed from", SectionKind::Change, Action::Forget),
    ("will no longer be managed", SectionKind::Change, Action::Forget),
    ("has changed", SectionKind::Drift, Action::Update),
    ("has been changed", SectionKind::Drift, Action::Update),
    ("has been deleted", SectionKind::Drift, Action::Delete),
];

/// Every line of `text` is in exactly one section, in order.
pub fn parse(text: &str) -> Vec<Section> {
    let mut sections: Vec<Section> = Vec::new();
    let mut classifier = Classifier::default();
    for text in text.lines() {
        let opened = opening(text, sections.last());
        let is_heading = opened.as_ref().is_some_and(|section| section.kind != SectionKind::Prose);
        if let Some(section) = opened {
            sections.push(section);
            classifier = Classifier::default();
        }
        let Some(section) = sections.last_mut() else { continue };
        let kind = match section.kind {
            _ if is_heading => LineKind::Heading,
            SectionKind::Prose | SectionKind::Summary => LineKind::Plain,
            _ => classifier.classify(text),
        };
        section.lines.push(Line { kind, text: text.to_owned() });
    }
    sections
}

/// The section that `line` begins, if it doesn't belong to `current`.
fn opening(line: &str, current: Option<&Section>) -> Option<Section> {
    let bare = |kind| Some(Section { kind, address: None, action: None, lines: Vec::new() });
    // Terraform sets the heading of a forgotten resource one column further left.
    let heading = line.strip_prefix("  # ").or_else(|| line.strip_prefix(" # ")).filter(|it| !it.starts_with('('));
    if let Some(heading) = heading {
        let (address, words) = split_address(heading);
        let words = words.strip_prefix("(deposed object").and_then(|it| it.split_once(") ")).map_or(words, |it| it.1);
        let known = PHRASES.iter().find(|(phrase, ..)| words.starts_with(phrase));
        let (kind, action) = known.map_or((SectionKind::Change, None), |(_, kind, action)| (*kind, Some(*action)));
        return Some(Section { kind, address: Some(address.to_owned()), action, lines: Vec::new() });
    }
    let is_indented =
        line.is_empty() || line.starts_with([' ', '\t']) || line.starts_with("-/+") || line.starts_with("+/-");
    match current.map(|section| section.kind) {
        _ if line.starts_with("Plan: ") => bare(SectionKind::Summary),
        _ if line == "Changes to Outputs:" => bare(SectionKind::Outputs),
        Some(SectionKind::Prose) => None,
        Some(_) if is_indented => None,
        _ => bare(SectionKind::Prose),
    }
}

/// A key in quotes may hold spaces, and words that read like an action.
fn split_address(heading: &str) -> (&str, &str) {
    let (mut is_quoted, mut is_escaped) = (false, false);
    for (index, character) in heading.char_indices() {
        match character {
            ' ' if !is_quoted => return (&heading[..index], &heading[index + 1..]),
            '"' if !is_escaped => is_quoted = !is_quoted,
            _ => {}
        }
        is_escaped = character == '\\' && !is_escaped;
    }
    (heading, "")
}

#[derive(Default)]
struct Classifier {
    heredoc: Option<Heredoc>,
}

/// A string of several lines. They are set four columns right of its name, with any sign two columns before them.
struct Heredoc {
    name_column: usize,
    kind: LineKind,
}

impl Classifier {
    fn classify(&mut self, line: &str) -> LineKind {
        let content = line.trim_start_matches(' ');
        let column = line.len() - content.len();
        let (kind, name_column) = match content.split_once(' ').and_then(|(word, _)| Some((sign(word)?, word.len()))) {
            Some((kind, width)) => (kind, column + width + 1),
            None => (LineKind::Plain, column),
        };
        if let Some(heredoc) = self.heredoc.take().filter(|it| content.is_empty() || column > it.name_column) {
            let kind = match heredoc.kind {
                LineKind::Add | LineKind::Remove => heredoc.kind,
                _ if column == heredoc.name_column + 2 => sign(content.get(..1).unwrap_or_default()).unwrap_or(kind),
                _ => LineKind::Plain,
            };
            self.heredoc = Some(heredoc);
            return kind;
        }
        let unmarked = content.strip_suffix(" # forces replacement");
        if unmarked.unwrap_or(content).ends_with("<<-EOT") {
            self.heredoc = Some(Heredoc { name_column, kind });
        }
        match kind {
            _ if unmarked.is_some() => LineKind::Replace,
            LineKind::Plain if content.starts_with('#') => LineKind::Note,
            kind => kind,
        }
    }
}

fn sign(word: &str) -> Option<LineKind> {
    match word {
        "+" => Some(LineKind::Add),
        "-" => Some(LineKind::Remove),
        "~" => Some(LineKind::Change),
        "-/+" | "+/-" => Some(LineKind::Replace),
        "<=" => Some(LineKind::Read),
        _ => None,
    }
}
