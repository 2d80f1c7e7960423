//! The text of a request's one comment. Pure.
//!
//! It is a hidden marker, a lead that is there once the request has ended, a hidden divider, and the plans.

mod markdown;
mod plans;

pub use plans::{plans, verdict};

use self::markdown::{code, table};
use super::aftermath::{Compared, Fate};
use super::record::Merge;
use crate::object_key::ObjectKey;

pub const CLOSED: &str = "### Closed\n\nNothing of this request was applied. These were its last plans.";
pub const RETARGETED: &str =
    "### No longer planned\n\nThis request is not into the followed branch. These were its last plans.";
const MARKER_START: &str = "<!-- furrow planner ";
const DIVIDER: &str = "<!-- furrow plans -->\n";
const ROOM_FOR_FATES: usize = 6000;
/// For the marker and a lead.
const RESERVED: usize = ROOM_FOR_FATES + 1000;

pub fn marker(planner: &ObjectKey) -> String {
    format!("{MARKER_START}{planner} -->")
}

pub fn room_for_plans(longest_comment: usize) -> usize {
    longest_comment - RESERVED
}

pub fn whole(planner: &ObjectKey, lead: &str, plans: &str) -> String {
    let lead = if lead.is_empty() { String::new() } else { format!("\n{lead}\n\n---\n\n") };
    format!("{}\n{lead}{DIVIDER}\n{}", marker(planner), plans.trim())
}

/// A person may have edited the comment, and what is sent back is sent in furrow's name.
pub fn plans_in(body: &str) -> String {
    let body = body.replace('\r', "");
    body.split_once(DIVIDER)
        .map(|(_, plans)| plans.trim().replace("\n/", "\n /").trim_start_matches('/').to_owned())
        .unwrap_or_default()
}

/// Neither a quotation counts, nor another planner's comment.
pub fn asks_for_plan(body: &str) -> bool {
    let mut words = body.lines().filter(|line| !line.trim_start().starts_with('>')).flat_map(str::split_whitespace);
    !body.starts_with(MARKER_START) && words.any(|word| word.trim_end_matches(['.', ',', '!']) == "!replan")
}

/// The lead after a merge, from each object's name and fate.
pub fn merged(merge: &Merge, fates: &[(String, &Fate)], is_last: bool) -> String {
    let mut fates = fates.to_vec();
    // The table may be cut, so what needs a person comes first.
    fates.sort_by_key(|(_, fate)| (fate.is_final(), likeness(fate) != Some(Some(false))));
    let row = |(name, fate): &(String, &Fate)| {
        let likeness = match likeness(fate) {
            None => "",
            Some(Some(true)) => "Same as reviewed",
            Some(Some(false)) => "**Differs from the one reviewed**",
            Some(None) => "Not compared",
        };
        format!("| {} | {} | {likeness} |", code(name), outcome(fate))
    };
    let mut lead = format!("### Merged as {}", code(&format!("{:.7}", merge.commit)));
    if merge.outran_review {
        lead += "\n\n**Its last commit was merged before it was planned**, and may change other objects too.";
    }
    if !fates.is_empty() {
        let rows: Vec<String> = fates.iter().map(row).collect();
        lead += &format!("\n\n{}", table("| Object | Outcome | Plan |\n| --- | --- | --- |", &rows, ROOM_FOR_FATES).0);
    }
    if fates.iter().any(|(_, fate)| matches!(fate, Fate::Failed(_) | Fate::AwaitsApproval(_))) {
        lead += "\n\n`furrow approve NAME` shows a waiting plan and asks. `furrow describe NAME` has the whole of an error.";
    }
    if is_last && !fates.iter().all(|(_, fate)| fate.is_final()) {
        lead += "\n\nThis is no longer kept up to date.";
    }
    lead
}

/// `None` if there is no plan to compare yet.
fn likeness(fate: &Fate) -> Option<Option<bool>> {
    match fate {
        Fate::AwaitsApproval(plan) | Fate::AwaitsWindow(plan) | Fate::Frozen(plan) | Fate::Applied(plan) => {
            Some(plan.is_same)
        }
        Fate::NothingToApply(is_same) => Some(*is_same),
        _ => None,
    }
}

fn outcome(fate: &Fate) -> String {
    let to_do = |Compared { counts: [add, change, destroy], .. }: &Compared| {
        format!("{add} to add, {change} to change, {destroy} to destroy")
    };
    match fate {
        Fate::Underway => "In progress".into(),
        Fate::Suspended => "Suspended".into(),
        Fate::Failed(why) => format!("**Failed**: {}", code(why)),
        Fate::AwaitsApproval(plan) => format!("{} **waits for approval**: {}", code(&plan.id), to_do(plan)),
        Fate::AwaitsWindow(plan) => format!("{} waits for its apply window: {}", code(&plan.id), to_do(plan)),
        Fate::Frozen(plan) => format!("{} waits for a freeze to end: {}", code(&plan.id), to_do(plan)),
        Fate::Applied(Compared { id, counts: [add, change, destroy], .. }) => {
            format!("Applied {}: {add} added, {change} changed, {destroy} destroyed", code(id))
        }
        Fate::NothingToApply(_) => "Nothing to apply".into(),
        Fate::NeverApplies => "The object only plans".into(),
        Fate::Gone => "The object is gone, or no longer this planner's".into(),
    }
}

#[cfg(test)]
mod tests;
