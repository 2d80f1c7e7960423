//! A state file that can be edited. Values are never parsed, so no number is rounded and no field is lost.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, anyhow, bail, ensure};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::value::{RawValue, to_raw_value};

use super::address::{Address, Resource, Step};
use crate::steer::did_you_mean;
use crate::store::StateFile;

const FORMAT: u64 = 4;

type Fields = BTreeMap<String, Box<RawValue>>;

pub struct Document {
    /// All but `resources`.
    pub fields: Fields,
    pub instances: Vec<Instance>,
}

pub struct Instance {
    pub address: Address,
    /// Its resource's other fields, such as `provider`.
    shared: Fields,
    pub fields: Fields,
}

#[derive(Serialize)]
struct WrittenState<'a> {
    #[serde(flatten)]
    fields: &'a Fields,
    resources: Vec<WrittenResource>,
}

#[derive(Serialize)]
struct WrittenResource {
    #[serde(flatten)]
    fields: Fields,
    instances: Vec<Fields>,
}

impl Document {
    pub fn parse(state: &StateFile) -> anyhow::Result<Self> {
        ensure!(!state.is_encrypted, "the state is encrypted, so only the CLI can read it: see `furrow state pull`");
        let mut fields: Fields = serde_json::from_slice(&state.bytes).ok().context("the state is no JSON object")?;
        ensure!(
            get(&fields, "version")? == Some(FORMAT),
            "the state is not in format {FORMAT}, which is the one that furrow reads"
        );
        let mut instances = Vec::new();
        for mut shared in take::<Vec<Fields>>(&mut fields, "resources")?.unwrap_or_default() {
            let module = take::<String>(&mut shared, "module")?.filter(|module| !module.is_empty());
            let module = module.map(|it| it.parse::<Address>().map_err(|_| anyhow!("the state has a module {it:?}")));
            let modules = module.transpose()?.unwrap_or_default().modules;
            let mut text = |name| take::<String>(&mut shared, name)?.context("the state has a resource without a name");
            let (is_data, kind, name) = (text("mode")? == "data", text("type")?, text("name")?);
            // No CLI reads it any more, and a move could make it wrong.
            shared.remove("each");
            for mut fields in take::<Vec<Fields>>(&mut shared, "instances")?.unwrap_or_default() {
                let step = Step { name: name.clone(), key: take(&mut fields, "index_key")? };
                let resource = Some(Resource { is_data, kind: kind.clone(), step });
                let address = Address { modules: modules.clone(), resource };
                instances.push(Instance { address, shared: shared.clone(), fields });
            }
        }
        Ok(Self { fields, instances })
    }

    pub fn to_file(&self, serial: u64) -> anyhow::Result<StateFile> {
        let mut resources = BTreeMap::<Address, WrittenResource>::new();
        for Instance { address, shared, fields } in &self.instances {
            let Resource { is_data, kind, step } =
                address.resource.as_ref().context("an instance is of no resource")?;
            let (mut shared, mut fields) = (shared.clone(), fields.clone());
            let module = Address { modules: address.modules.clone(), resource: None }.to_string();
            let mode = if *is_data { "data" } else { "managed" };
            let names = [("module", module.as_str()), ("mode", mode), ("type", kind), ("name", &step.name)];
            for (field, text) in names.into_iter().filter(|(_, text)| !text.is_empty()) {
                shared.insert(field.into(), to_raw_value(text)?);
            }
            if let Some(key) = &step.key {
                fields.insert("index_key".into(), to_raw_value(key)?);
            }
            let written = WrittenResource { fields: shared, instances: Vec::new() };
            resources.entry(address.whole_resource()).or_insert(written).instances.push(fields);
        }
        let mut fields = self.fields.clone();
        fields.insert("serial".into(), to_raw_value(&serial)?);
        let text = serde_json::to_string_pretty(&WrittenState {
            fields: &fields,
            resources: resources.into_values().collect(),
        })?;
        Ok(StateFile::parse((text + "\n").into())?)
    }

    pub fn addresses(&self) -> BTreeSet<&Address> {
        self.instances.iter().map(|instance| &instance.address).collect()
    }

    /// The instances that `wanted` take in, or all if it is empty. Each must take in one.
    pub fn select(&self, wanted: &[Address]) -> anyhow::Result<Vec<Address>> {
        let all = self.addresses();
        if let Some(missing) = wanted.iter().find(|wanted| !all.iter().any(|it| wanted.contains(it))) {
            let known: Vec<_> = all.iter().map(ToString::to_string).collect();
            let hint = did_you_mean(&missing.to_string(), known.iter().map(String::as_str));
            bail!("the state has no {missing}{hint}");
        }
        Ok(all
            .into_iter()
            .filter(|it| wanted.is_empty() || wanted.iter().any(|wanted| wanted.contains(it)))
            .cloned()
            .collect())
    }

    pub fn remove(&mut self, wanted: &[Address]) -> anyhow::Result<Vec<Address>> {
        let removed = self.select(wanted)?;
        self.instances.retain(|instance| removed.binary_search(&instance.address).is_err());
        Ok(removed)
    }

    /// Gives each instance's old address and its new one.
    pub fn rename(&mut self, from: &Address, to: &Address) -> anyhow::Result<BTreeMap<Address, Address>> {
        ensure!(from != to, "the two addresses are the same");
        let moved = |old: Address| old.moved(from, to).map(|new| (old, new)).map_err(|why| anyhow!(why));
        let moves: BTreeMap<_, _> =
            self.select(std::slice::from_ref(from))?.into_iter().map(moved).collect::<Result<_, _>>()?;
        let (mut moving, staying): (Vec<_>, Vec<_>) =
            std::mem::take(&mut self.instances).into_iter().partition(|it| moves.contains_key(&it.address));
        if let Some(taken) = staying
            .iter()
            .find(|it| to.contains(&it.address) && !from.whole_resource().contains(&it.address) || it.address == *to)
        {
            bail!("the state has {} already", taken.address);
        }
        let remaining: BTreeSet<_> = staying.iter().map(|it| it.address.in_code()).collect();
        let is_renamed = |(old, new): &(Address, Address)| !remaining.contains(old) && !remaining.contains(new);
        let renamed = moves.iter().map(|(old, new)| (old.in_code(), new.in_code())).filter(is_renamed);
        let renamed = renamed.map(|(old, new)| (old.to_string(), new.to_string())).collect();
        moving.iter_mut().for_each(|instance| instance.address = moves[&instance.address].clone());
        // Those that stay come first, so a resource that gains an instance keeps its provider.
        self.instances = staying.into_iter().chain(moving).collect();
        self.rename_dependencies(&renamed)?;
        Ok(moves)
    }

    /// They order a destroy, so they must follow.
    fn rename_dependencies(&mut self, renamed: &BTreeMap<String, String>) -> anyhow::Result<()> {
        for Instance { fields, .. } in &mut self.instances {
            if let Some(names) = get::<Vec<String>>(fields, "dependencies")? {
                let names: Vec<_> = names.iter().map(|name| renamed.get(name).unwrap_or(name)).collect();
                fields.insert("dependencies".into(), to_raw_value(&names)?);
            }
        }
        Ok(())
    }
}

/// The error is not serde's, which can quote a value.
pub fn get<T: DeserializeOwned>(fields: &Fields, name: &str) -> anyhow::Result<Option<T>> {
    let read =
        |raw: &RawValue| serde_json::from_str(raw.get()).map_err(|_| anyhow!("the state has a malformed {name:?}"));
    fields.get(name).map_or(Ok(None), |raw| read(raw))
}

fn take<T: DeserializeOwned>(fields: &mut Fields, name: &str) -> anyhow::Result<Option<T>> {
    let value = get(fields, name);
    fields.remove(name);
    value
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    const STATE: &str = r#"{"version": 4, "serial": 7, "lineage": "l", "future": [1], "resources": [
        {"mode": "managed", "type": "t", "name": "a", "provider": "p", "instances": [
            {"index_key": 0, "attributes": {"n": 123456789012345678901234567890.10}},
            {"index_key": 1}, {"index_key": 1, "deposed": "00"}]},
        {"module": "module.m", "mode": "managed", "type": "t", "name": "b", "provider": "q",
         "instances": [{"dependencies": ["t.a", "t.z"]}]}]}"#;

    fn edited(edit: impl FnOnce(&mut Document) -> anyhow::Result<()>) -> anyhow::Result<(Value, String)> {
        let mut document = Document::parse(&StateFile::parse(STATE.into()).unwrap()).unwrap();
        edit(&mut document)?;
        let text = String::from_utf8(document.to_file(8)?.bytes.into()).unwrap();
        Ok((serde_json::from_str(&text).unwrap(), text))
    }

    fn renamed(from: &str, to: &str) -> anyhow::Result<Value> {
        Ok(edited(|it| it.rename(&from.parse().unwrap(), &to.parse().unwrap()).map(drop))?.0["resources"].take())
    }

    #[test]
    fn only_the_serial_changes_by_itself() {
        let (value, text) = edited(|_| Ok(())).unwrap();
        assert_eq!(value, serde_json::from_str::<Value>(&STATE.replace(": 7", ": 8")).unwrap());
        assert!(text.contains("123456789012345678901234567890.10"), "{text}");
    }

    #[test]
    fn a_deposed_object_goes_with_its_instance() {
        let (value, _) =
            edited(|it| it.remove(&["t.a[1]".parse().unwrap(), "module.m".parse().unwrap()]).map(drop)).unwrap();
        let resources = value["resources"].as_array().unwrap();
        assert_eq!((resources.len(), resources[0]["instances"].as_array().unwrap().len()), (1, 1));
    }

    #[test]
    fn dependencies_follow_a_whole_resource_and_a_resource_keeps_its_provider() {
        assert_eq!(renamed("t.a", "t.c").unwrap()[1]["instances"][0]["dependencies"], json!(["t.c", "t.z"]));
        assert_eq!(renamed("t.a[0]", "t.c").unwrap()[2]["instances"][0]["dependencies"], json!(["t.a", "t.z"]));
        let joined = renamed("module.m.t.b", "t.a[2]").unwrap();
        assert_eq!((&joined[0]["provider"], &joined[0]["instances"][3]["index_key"]), (&json!("p"), &json!(2)));
    }

    #[test]
    fn nothing_is_overwritten() {
        for (from, to, cause) in [
            ("t.a[0]", "t.a[1]", "has t.a[1] already"),
            ("module.m.t.b", "t.a", "has t.a[0] already"),
            ("module.m.t.c", "t.c", "Did you mean module.m.t.b?"),
        ] {
            let error = renamed(from, to).unwrap_err().to_string();
            assert!(error.contains(cause), "{error}");
        }
        assert!(renamed("t.a[0]", "t.a").is_ok());
    }
}
