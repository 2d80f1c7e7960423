//! A plan's text, in colour.

use super::output::{Tone, paint, say};
use crate::plan_text::{self, Action, LineKind};

pub fn print(text: &str) {
    let mut painted = Vec::new();
    for section in plan_text::parse(text.trim_matches('\n')) {
        let destroys = matches!(section.action, Some(Action::Delete | Action::Replace));
        painted.extend(section.lines.into_iter().map(|line| match line.kind {
            LineKind::Plain => line.text,
            LineKind::Heading if destroys => paint(Tone::Bold, paint(Tone::Bad, line.text)),
            LineKind::Heading => paint(Tone::Bold, line.text),
            LineKind::Note => paint(Tone::Dim, line.text),
            LineKind::Add => paint(Tone::Good, line.text),
            LineKind::Remove | LineKind::Replace => paint(Tone::Bad, line.text),
            LineKind::Change => paint(Tone::Warn, line.text),
            LineKind::Read => paint(Tone::Info, line.text),
        }));
    }
    say!("{}", painted.join("\n"));
}
