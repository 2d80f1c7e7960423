//! Users' text for an alert: bounded, and with nothing in it that could begin a line of its own. Pure.

use super::facts::Changes;
use crate::protocol::{Drift, DriftedResource};
use crate::text;

const MOST_BYTES: usize = 16_000;
/// So that one resource, with the rest of its alert, fits the smallest limit of any service.
const MOST_BYTES_OF_RESOURCE: usize = 1_200;
const LONGEST_VALUE: usize = 200;
const LONGEST_LINE: usize = 800;

#[derive(Default)]
pub struct Details {
    pub items: Vec<String>,
    pub omitted: u64,
}

impl Details {
    pub fn of_drift(drift: &Drift) -> Self {
        Self::first_of(drift.resources.iter().map(resource), drift.resources.len() as u64 + u64::from(drift.omitted))
    }

    pub fn of_plan(plan: &Changes, hold: Option<&str>) -> Self {
        let hold = hold.map(|why| format!("Held: {why}")).unwrap_or_default();
        // A line for each sentence, or a long list would cut off the warnings that follow it.
        let sentences = hold.split_inclusive(". ").map(str::trim_end);
        let lines = sentences.chain(plan.summary.examples.iter().map(String::as_str));
        Self::of_lines(&lines.collect::<Vec<_>>())
    }

    pub fn of_message(message: &str) -> Self {
        Self::of_lines(&message.lines().filter(|line| !line.trim().is_empty()).collect::<Vec<_>>())
    }

    fn of_lines(lines: &[impl AsRef<str>]) -> Self {
        Self::first_of(lines.iter().map(|line| one_line(line.as_ref(), LONGEST_LINE)), lines.len() as u64)
    }

    fn first_of(items: impl Iterator<Item = String>, total: u64) -> Self {
        let items = within(MOST_BYTES, items);
        Self { omitted: total - items.len() as u64, items }
    }
}

fn resource(resource: &DriftedResource) -> String {
    let short = |text: &String| one_line(text, LONGEST_VALUE);
    let head = format!("{} ({})", one_line(&resource.address, 2 * LONGEST_VALUE), one_line(&resource.action, 20));
    let attributes = resource
        .attributes
        .iter()
        .map(|it| format!("  {}: found {}, wanted {}", short(&it.path), short(&it.found), short(&it.wanted)));
    let mut lines = within(MOST_BYTES_OF_RESOURCE, [head].into_iter().chain(attributes));
    let omitted = (resource.attributes.len() + 1 - lines.len()) as u64 + u64::from(resource.omitted);
    lines.extend((omitted > 0).then(|| format!("  ... and {} left out", count(omitted, "more attribute"))));
    lines.join("\n")
}

fn within(mut room: usize, items: impl Iterator<Item = String>) -> Vec<String> {
    items.take_while(|item| room.checked_sub(item.len() + 1).map(|left| room = left).is_some()).collect()
}

/// Without control characters, line breaks, or marks that turn the direction of text.
pub fn one_line(text: &str, limit: usize) -> String {
    let is_unsafe = |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    text::cut(text.replace(is_unsafe, " "), limit)
}

pub fn count(number: u64, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
