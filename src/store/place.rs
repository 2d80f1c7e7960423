//! Where an object keeps its state. It is part of the ledger, and so a stored format.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Place {
    pub workspace: String,
    pub backend: Backend,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Backend {
    /// A Secret in the object's namespace, which furrow reads and writes.
    Cluster { suffix: String, labels: BTreeMap<String, String> },
    /// One that only the CLI talks to, known by a digest of its block.
    Own { digest: String },
}

impl Place {
    pub fn is_own(&self) -> bool {
        matches!(self.backend, Backend::Own { .. })
    }

    /// Labels don't make it another state.
    pub fn is_same_state(&self, other: &Self) -> bool {
        match (&self.backend, &other.backend) {
            _ if self.workspace != other.workspace => false,
            (Backend::Cluster { suffix, .. }, Backend::Cluster { suffix: other, .. }) => suffix == other,
            (backend, other) => backend == other,
        }
    }
}
