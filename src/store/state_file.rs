//! What furrow reads in a state file.

use std::collections::BTreeMap;

use bytes::Bytes;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::json;
use serde_json::value::RawValue;

use super::Ledger;
use crate::api::InventoryEntry;
use crate::digest::{self, Fingerprint};
use crate::text;

/// An object must fit in etcd.
const LARGEST_INVENTORY: usize = 512 << 10;
const LONGEST_ID: usize = 2048;
/// As in the runner's mask.
const SHORTEST_SECRET: usize = 5;

#[derive(Clone)]
pub struct StateFile {
    pub bytes: Bytes,
    pub digest: String,
    pub lineage: String,
    pub serial: u64,
    /// `view` is then no more than a guess.
    pub is_encrypted: bool,
    /// How many Secrets it was read from.
    pub parts: usize,
    pub view: StateView,
}

/// What is reported of a state.
#[derive(Clone, Default)]
pub struct StateView {
    /// `None` where there is no state yet.
    pub lineage: Option<String>,
    pub has_resources: bool,
    pub outputs: BTreeMap<String, Output>,
    pub inventory: Vec<InventoryEntry>,
}

impl StateView {
    /// A provider may build an id from a Secret's value, which nothing marks as sensitive.
    pub fn inventory_without<'a>(&self, secrets: impl Iterator<Item = &'a String>) -> Vec<InventoryEntry> {
        let secrets: Vec<_> = secrets.map(|it| it.trim()).filter(|it| it.len() >= SHORTEST_SECRET).collect();
        let mut inventory = self.inventory.clone();
        for entry in inventory.iter_mut().filter(|entry| secrets.iter().any(|secret| entry.id.contains(secret))) {
            entry.id.clear();
        }
        inventory
    }
}

#[derive(Clone, Deserialize)]
pub struct Output {
    /// Unparsed, since a tree of values can take many times the memory.
    pub value: Box<RawValue>,
    #[serde(rename = "type")]
    pub value_type: Box<RawValue>,
}

#[derive(Deserialize)]
struct Content<'a> {
    lineage: String,
    serial: u64,
    #[serde(default)]
    outputs: BTreeMap<String, Output>,
    encrypted_data: Option<IgnoredAny>,
    #[serde(borrow)]
    resources: Option<Vec<Resource<'a>>>,
}

#[derive(Deserialize)]
struct Resource<'a> {
    mode: String,
    name: String,
    #[serde(rename = "type")]
    resource_type: String,
    #[serde(default, borrow)]
    instances: Vec<&'a RawValue>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Instance {
    attributes: Identifiers,
    sensitive_attributes: Option<Box<RawValue>>,
}

#[derive(Default, Deserialize)]
struct Identifiers {
    arn: Option<String>,
    id: Option<String>,
}

#[derive(Debug, thiserror::Error)]
// Not serde's message, which can quote a value from the state.
#[error("it is not a state file (line {0}, column {1})")]
pub struct NotState(usize, usize);

impl StateFile {
    pub fn parse(bytes: Bytes) -> Result<Self, NotState> {
        let content: Content =
            serde_json::from_slice(&bytes).map_err(|error| NotState(error.line(), error.column()))?;
        let is_real = |resource: &&Resource| resource.mode == "managed" && !resource.instances.is_empty();
        let view = StateView {
            lineage: Some(content.lineage.clone()),
            // An encrypted or very old state doesn't list them here, and is not taken for empty.
            has_resources: content.resources.as_ref().is_none_or(|all| all.iter().any(|it| is_real(&it))),
            inventory: inventory(content.resources.iter().flatten().filter(is_real)),
            outputs: content.outputs,
        };
        let (lineage, serial, is_encrypted) = (content.lineage, content.serial, content.encrypted_data.is_some());
        Ok(Self { digest: digest::sha256(&bytes), lineage, serial, is_encrypted, parts: 0, view, bytes })
    }

    /// An empty state, the same for a plan and its apply. Started with no file at all, OpenTofu
    /// would keep only the last resource in what it writes during an apply.
    pub fn seed(ledger: &Ledger) -> Bytes {
        let hex = Fingerprint::default().add("lineage").add(ledger.applies.to_be_bytes()).finish_keyed(&ledger.key);
        let lineage = [&hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..32]].join("-");
        json!({"version": 4, "serial": 0, "lineage": lineage, "outputs": {}, "resources": []}).to_string().into()
    }
}

fn inventory<'a>(resources: impl Iterator<Item = &'a Resource<'a>>) -> Vec<InventoryEntry> {
    let entries = resources.flat_map(|resource| {
        resource.instances.iter().map(|instance| InventoryEntry {
            name: resource.name.clone(),
            resource_type: resource.resource_type.clone(),
            id: identifier(instance),
        })
    });
    let mut size = 0;
    let fits = |entry: &InventoryEntry| {
        size += entry.name.len() + entry.resource_type.len() + entry.id.len() + r#"{"n":"","t":"","id":""},"#.len();
        size <= LARGEST_INVENTORY
    };
    entries.take_while(fits).collect()
}

fn identifier(instance: &RawValue) -> String {
    let Instance { attributes, sensitive_attributes } = serde_json::from_str(instance.get()).unwrap_or_default();
    let sensitive = sensitive_attributes.as_deref().map_or("", RawValue::get);
    let shown = |name: &str, value: Option<String>| value.filter(|_| !sensitive.contains(&format!("\"{name}\"")));
    text::cut(shown("arn", attributes.arn).or(shown("id", attributes.id)).unwrap_or_default(), LONGEST_ID)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_inventory_prefers_the_arn_and_shows_nothing_sensitive() {
        let instances = json!([
            {"attributes": {"arn": "arn:1", "id": "1"}},
            {"attributes": {"id": "2"}},
            {"attributes": {"id": "3"}, "sensitive_attributes": [[{"type": "get_attr", "value": "id"}]]},
            {"attributes": {"id": 4}},
        ]);
        let resource = |mode| json!({"mode": mode, "type": "t", "name": "n", "instances": instances});
        let state = json!({"lineage": "l", "serial": 1, "resources": [resource("data"), resource("managed")]});
        let inventory = StateFile::parse(state.to_string().into()).unwrap().view.inventory;
        assert_eq!(inventory.iter().map(|entry| entry.id.as_str()).collect::<Vec<_>>(), ["arn:1", "2", "", ""]);
    }
}
