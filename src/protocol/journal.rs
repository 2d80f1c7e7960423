//! What an apply has begun to create. It can lag, so it proves that a thing exists and never that it doesn't.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

pub const LARGEST_JOURNAL: usize = 4 << 20;

/// By resource address. It is stored as it is sent, and so a stored format.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Journal(pub BTreeMap<String, Creation>);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Creation {
    /// The address and any id, masked, for people.
    pub label: String,
    pub is_finished: bool,
    pub id: Option<String>,
}

impl Journal {
    /// Takes in a later apply's. One that only began again doesn't undo one that finished.
    pub fn extend(&mut self, later: Self) {
        for (address, creation) in later.0 {
            if creation.is_finished || !self.0.contains_key(&address) {
                self.0.insert(address, creation);
            }
        }
    }
}
