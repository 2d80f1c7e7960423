//! Says what a plan does about each thing that an interrupted apply may have made.

use std::collections::{BTreeMap, HashMap};

use crate::protocol::{Creation, Journal};
use crate::runner::mask::Mask;
use crate::runner::plan_json::{Change, Plan};
use crate::runner::transcript::say;
use crate::text;

const LONGEST_LIST: usize = 2500;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Fate {
    Imported,
    Replaced,
    MadeAgain,
    Stray,
    Begun,
    Unheard,
}

impl Fate {
    fn heading(self) -> &'static str {
        match self {
            Self::Imported => "It made these, and the plan imports them",
            Self::Replaced => "It made these, and the plan imports them only to destroy them and make them again",
            Self::MadeAgain => "It made these, but they can't be imported, so the plan makes them again",
            Self::Stray => "It made these, and neither the state nor the plan has them",
            Self::Begun => "It had begun to make these, so look for them before you approve",
            Self::Unheard => "There is no record that it began these, but records can lag, so look for them too",
        }
    }
}

/// The log gets the whole lists.
pub fn account(plan: &Plan, journal: &Journal, mask: &Mask) -> String {
    let current = plan.resource_changes.iter().filter(|resource| resource.deposed.is_none());
    let changes: HashMap<&String, &Change> = current.clone().map(|it| (&it.address, &it.change)).collect();
    let mut lists = BTreeMap::<Fate, Vec<String>>::new();
    for (address, creation) in &journal.0 {
        if let Some(fate) = fate(creation, changes.get(address).copied()) {
            lists.entry(fate).or_default().push(creation.label.clone());
        }
    }
    for resource in current.filter(|it| it.change.does("create") && !journal.0.contains_key(&it.address)) {
        lists.entry(Fate::Unheard).or_default().push(mask.apply(&resource.address));
    }
    for (fate, list) in &lists {
        say!("\nfurrow: an apply was interrupted. {}:\n  {}", fate.heading(), list.join("\n  "));
    }
    let sentences = lists.iter().map(|(fate, list)| format!("{}: {}", fate.heading(), text::list(list, LONGEST_LIST)));
    sentences.collect::<Vec<_>>().join(". ")
}

/// `None` if the state has it.
fn fate(creation: &Creation, planned: Option<&Change>) -> Option<Fate> {
    let is_recorded = |change: &Change| match &creation.id {
        Some(id) => change.before["id"] == **id || change.does("no-op") || change.does("update"),
        None => !change.does("create"),
    };
    match planned {
        Some(change) if change.importing.is_some() && change.does("delete") => Some(Fate::Replaced),
        Some(change) if change.importing.is_some() => Some(Fate::Imported),
        Some(change) if is_recorded(change) => None,
        _ if !creation.is_finished => Some(Fate::Begun),
        Some(change) if change.does("create") => Some(Fate::MadeAgain),
        _ => Some(Fate::Stray),
    }
}
