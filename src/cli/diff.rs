//! A plan's text, in colour.

use std::sync::LazyLock;

use regex::Regex;

use super::output::{Tone, paint, say};
use crate::plan_text::{self, Action, LineKind, SectionKind};
use crate::text;

const LONGEST_LIST: usize = 500;

pub fn print(text: &str) {
    let mut painted = Vec::new();
    for section in plan_text::parse(without_legend(text).trim_matches('\n')) {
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

/// A line for what it destroys, and one for what it replaces.
pub fn losses(text: &str) -> Vec<String> {
    let sections = plan_text::parse(text);
    let line = |(action, verb)| {
        let meant = sections.iter().filter(|it| it.kind == SectionKind::Change && it.action == Some(action));
        let addresses: Vec<_> = meant.filter_map(|it| it.address.as_deref()).collect();
        (!addresses.is_empty()).then(|| format!("It {verb} {}", text::list(&addresses, LONGEST_LIST)))
    };
    [(Action::Delete, "destroys"), (Action::Replace, "replaces")].into_iter().filter_map(line).collect()
}

/// Every plan opens with the same paragraphs. Only there are they left out, where no value can stand.
fn without_legend(text: &str) -> &str {
    static LEGEND: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"\A\n*(\w+ used the selected providers (.+\n)+\n)?\w+ will perform the following actions:\n")
            .expect("a valid pattern")
    });
    &text[LEGEND.find(text).map_or(0, |legend| legend.end())..]
}

#[cfg(test)]
mod tests {
    use super::*;

    const LEGEND: &str = "Terraform used the selected providers to generate the following execution\nplan.\n  - destroy\n\n\
                          Terraform will perform the following actions:\n";
    const CHANGES: &str =
        "\n  # t.a will be destroyed\n\n  # t.b[\"x y\"] must be replaced\n\n  # t.c will be created\n";

    #[test]
    fn the_legend_stays_where_it_parts_drift_from_changes_and_drift_is_no_loss() {
        assert_eq!(without_legend(&format!("\n{LEGEND}{CHANGES}")), CHANGES);
        let drifted = format!("Note: Objects have changed\n\n  # t.gone has been deleted\n\n{LEGEND}{CHANGES}");
        assert_eq!(without_legend(&drifted), drifted);
        assert_eq!(losses(&drifted), ["It destroys t.a", "It replaces t.b[\"x y\"]"]);
    }
}
