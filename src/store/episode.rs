//! One stretch of drift, from the plan that finds it to its end. It is part of the ledger.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::protocol::Drift;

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
