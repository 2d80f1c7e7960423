//! The plans of one commit, as a comment and as a commit status.

use std::cmp::Reverse;

use jiff::Timestamp;

use super::markdown::{FENCE_SIZE, code, defuse, fence, table};
use crate::object_key::ObjectKey;
use crate::protocol::Summary;
use crate::review::forge::{Check, Light};
use crate::review::planning::{Finding, Outcome};
use crate::text;

const HEAD: &str = "| Object | Add | Change | Destroy | Result |\n| --- | ---: | ---: | ---: | --- |";
const NO_OBJECT: &str = "The request changes no object's inputs";
/// Besides an object's name and its text.
const FOLD_SIZE: usize = "\n\n<details><summary><code></code></summary>\n\n\n\n</details>".len() + FENCE_SIZE;
const ROOM_FOR_NAMES: usize = 100;

/// At most `room` bytes.
pub fn plans(
    commit: &str,
    outcome: &Outcome,
    name_of: impl Fn(&ObjectKey) -> String,
    room: usize,
    now: Timestamp,
) -> String {
    let foot = format!(
        "\n\n<sub>Planned by furrow at {now:.0}. While the request is open, comment `!replan` to plan again.</sub>"
    );
    let plans = match outcome {
        Ok(plans) => plans,
        Err(problem) => {
            let title = format!("### `{commit:.7}` could not be planned\n\n");
            let why = fence(&defuse(&problem.message), room - title.len() - foot.len() - FENCE_SIZE);
            return format!("{title}{why}{foot}");
        }
    };
    let title = format!("### Plan for `{commit:.7}` on top of `{:.7}`\n\n", plans.onto);
    if plans.objects.is_empty() {
        return format!("{title}{NO_OBJECT}.{foot}");
    }
    let mut objects: Vec<_> = plans.objects.iter().map(|it| (name_of(&it.object), &it.finding)).collect();
    objects.sort_by_key(|(_, finding)| (Reverse(counts(finding)[2]), !fails(finding), details(finding).is_none()));
    let rows: Vec<String> = objects.iter().map(|(name, finding)| row(name, finding)).collect();
    // A fold's own text is about as long as its row, so this leaves half for the plans.
    let (table, shown) = table(HEAD, &rows, room / 6);

    let texts = objects[..shown].iter().filter_map(|(name, finding)| Some((name, defuse(&details(finding)?))));
    let (names, texts): (Vec<_>, Vec<_>) = texts.unzip();
    let fixed = title.len() + table.len() + foot.len() + names.iter().map(|name| name.len() + FOLD_SIZE).sum::<usize>();
    let share = fair_share(texts.iter().map(String::len).collect(), room.saturating_sub(fixed));
    let fold = |(name, text): (&&String, &String)| {
        format!("\n\n<details><summary><code>{name}</code></summary>\n\n{}\n\n</details>", fence(text, share))
    };
    format!("{title}{table}{}{foot}", names.iter().zip(&texts).map(fold).collect::<String>())
}

/// A held plan passes: it can still be approved.
pub fn verdict(outcome: &Outcome) -> Check {
    let objects = match outcome {
        Ok(plans) => &plans.objects,
        Err(problem) => {
            let why = problem.message.lines().next().unwrap_or_default();
            return Check::new(Light::Failure, format!("Not planned: {why}"));
        }
    };
    let failed: Vec<_> = objects.iter().filter(|it| fails(&it.finding)).map(|it| &it.object.name).collect();
    let [add, change, destroy] =
        [0, 1, 2].map(|column| objects.iter().map(|it| u64::from(counts(&it.finding)[column])).sum::<u64>());
    match (objects.is_empty(), failed.is_empty()) {
        (true, _) => Check::new(Light::Success, NO_OBJECT),
        (_, true) => Check::new(Light::Success, format!("{add} to add, {change} to change, {destroy} to destroy")),
        (_, false) => Check::new(Light::Failure, format!("Failed or denied: {}", text::list(&failed, ROOM_FOR_NAMES))),
    }
}

fn fails(finding: &Finding) -> bool {
    match finding {
        Finding::Changes { judgement, .. } => judgement.denied.is_some(),
        finding => matches!(finding, Finding::Failed(_)),
    }
}

fn counts(finding: &Finding) -> [u32; 3] {
    match finding {
        Finding::Changes { summary, .. } => [summary.add, summary.change, summary.destroy],
        _ => [0; 3],
    }
}

fn row(name: &str, finding: &Finding) -> String {
    let result = match finding {
        Finding::Suspended => return format!("| {} | | | | Not planned: it is suspended |", code(name)),
        Finding::Failed(_) => return format!("| {} | | | | **Failed** |", code(name)),
        Finding::Unchanged => "No changes".to_owned(),
        Finding::Changes { summary, judgement, .. } => match (&judgement.denied, &judgement.held) {
            (Some(why), _) => format!("**Denied by policy**: {}", code(why)),
            (_, Some(why)) => format!("**Held by policy**: {}", code(why)),
            _ if judgement.rules.is_empty() => format!("Planned{}", other_actions(summary)),
            _ => format!("Allowed by policy{}", other_actions(summary)),
        },
    };
    let [add, change, destroy] = counts(finding);
    let destroy = if destroy == 0 { "0".to_owned() } else { format!("**{destroy}**") };
    format!("| {} | {add} | {change} | {destroy} | {result} |", code(name))
}

fn other_actions(summary: &Summary) -> String {
    let actions = [(summary.import, "import"), (summary.moved, "move"), (summary.forget, "forget")];
    actions.iter().filter(|(count, _)| *count > 0).map(|(count, verb)| format!(", {count} to {verb}")).collect()
}

fn details(finding: &Finding) -> Option<String> {
    match finding {
        Finding::Changes { text, judgement, .. } => {
            // Its cell has only the start of it.
            let verdict = judgement.denied.iter().chain(&judgement.held).map(|why| format!("# Policy: {why}\n\n"));
            Some(verdict.collect::<String>() + text)
        }
        Finding::Failed(problem) => Some(problem.message.trim().to_owned()),
        Finding::Suspended | Finding::Unchanged => None,
    }
}

/// The size to cut each to, so that all fit in `room` and the short ones stay whole.
fn fair_share(mut sizes: Vec<usize>, mut room: usize) -> usize {
    sizes.sort_unstable();
    for (done, size) in sizes.iter().enumerate() {
        let share = room / (sizes.len() - done);
        if *size > share {
            return share;
        }
        room -= size;
    }
    usize::MAX
}
