//! What furrow reads in a state file.

use std::collections::BTreeMap;

use bytes::Bytes;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::json;
use serde_json::value::RawValue;

use super::Ledger;
use crate::digest::{self, Fingerprint};

#[derive(Clone)]
pub struct StateFile {
    pub bytes: Bytes,
    pub digest: String,
    pub lineage: String,
    pub serial: u64,
    pub has_resources: bool,
    pub outputs: BTreeMap<String, Output>,
}

#[derive(Clone, Deserialize)]
pub struct Output {
    /// Unparsed, since a tree of values can take many times the memory.
    pub value: Box<RawValue>,
    #[serde(rename = "type")]
    pub value_type: Box<RawValue>,
}

#[derive(Deserialize)]
struct Content {
    lineage: String,
    serial: u64,
    #[serde(default)]
    outputs: BTreeMap<String, Output>,
    resources: Option<Vec<Resource>>,
}

#[derive(Deserialize)]
struct Resource {
    mode: String,
    #[serde(default)]
    instances: Vec<IgnoredAny>,
}

#[derive(Debug, thiserror::Error)]
// Not serde's message, which can quote a value from the state.
#[error("it is not a state file (line {0}, column {1})")]
pub struct NotState(usize, usize);

impl StateFile {
    pub fn parse(bytes: Bytes) -> Result<Self, NotState> {
        let content: Content =
            serde_json::from_slice(&bytes).map_err(|error| NotState(error.line(), error.column()))?;
        let is_real = |resource: &Resource| resource.mode == "managed" && !resource.instances.is_empty();
        Ok(Self {
            digest: digest::sha256(&bytes),
            lineage: content.lineage,
            serial: content.serial,
            // An encrypted or very old state doesn't list them here, and is not taken for empty.
            has_resources: content.resources.is_none_or(|resources| resources.iter().any(is_real)),
            outputs: content.outputs,
            bytes,
        })
    }

    /// An empty state, the same for a plan and its apply. Started with no file at all, OpenTofu
    /// would keep only the last resource in what it writes during an apply.
    pub fn seed(ledger: &Ledger) -> Bytes {
        let hex = Fingerprint::default().add("lineage").add(ledger.applies.to_be_bytes()).finish_keyed(&ledger.key);
        let lineage = [&hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..32]].join("-");
        json!({"version": 4, "serial": 0, "lineage": lineage, "outputs": {}, "resources": []}).to_string().into()
    }
}
