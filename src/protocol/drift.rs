//! What a plan would repair. It is kept in the ledger, and so a stored format.

use serde::{Deserialize, Serialize};

/// Bounded in size. Sensitive values and those of Secrets are masked already.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Drift {
    /// Of all of it, also what is masked or left out. Never shown, since it covers secret values.
    pub digest: String,
    /// The same, of the part that undoes changes made outside the CLI. Empty if none does.
    #[serde(default)]
    pub outside: String,
    pub resources: Vec<DriftedResource>,
    /// How many resources are left out.
    pub omitted: u32,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct DriftedResource {
    pub address: String,
    /// What the repair does: `create`, `update`, `replace` or `delete`.
    pub action: String,
    pub attributes: Vec<DriftedAttribute>,
    /// How many attributes are left out.
    pub omitted: u32,
}

/// The values are as the CLI would print them: JSON, `(sensitive value)` or `(known after apply)`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct DriftedAttribute {
    /// Such as `tags.Name`.
    pub path: String,
    /// What is there now.
    pub found: String,
    /// What the repair makes it.
    pub wanted: String,
}
