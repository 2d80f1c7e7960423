//! What the ledger keeps of drift, and of modules that never converge.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Ledger;
use crate::protocol::Drift;

/// One stretch of drift, from the plan that finds it to its end.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Episode {
    /// Tells it from every other episode of its object.
    pub since: Timestamp,
    /// As it was last found.
    pub drift: Drift,
    pub end: Option<EpisodeEnd>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct EpisodeEnd {
    pub at: Timestamp,
    /// The plan that repaired it. `None` if it went without an apply.
    pub repaired_by: Option<String>,
}

/// Of a plan that the first check after an apply found.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Echo {
    /// How many applies in a row were followed by a change to these resources.
    pub count: u32,
    /// A digest of their addresses.
    pub resources: String,
    /// A digest of the changes.
    pub changes: String,
}

/// Inputs that plan a change after every apply.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Restless {
    pub inputs: String,
    /// What keeps changing, for people.
    pub what: String,
    /// The digest of the changes from outside that keep coming back. Empty if none do.
    pub outside: String,
}

impl Ledger {
    pub fn open_drift(&self) -> Option<&Episode> {
        self.drift.as_ref().filter(|episode| episode.end.is_none())
    }

    /// Begins an episode, or brings the open one up to date.
    pub fn note_drift(&mut self, drift: &Drift, now: Timestamp) {
        if self.open_drift().is_none_or(|open| open.drift.digest != drift.digest) {
            let since = self.open_drift().map_or(now, |open| open.since);
            self.drift = Some(Episode { since, drift: drift.clone(), end: None });
        }
    }

    pub fn end_drift(&mut self, repaired_by: Option<&str>, at: Timestamp) {
        if let Some(episode) = &mut self.drift {
            episode.end.get_or_insert(EpisodeEnd { at, repaired_by: repaired_by.map(str::to_owned) });
        }
    }
}
