//! Clears the way for the import of a replacement.
//!
//! The state still has the object that was replaced, and the CLI skips an import to an address that
//! it has. Refreshing has found that object gone, so the plan starts from the same state without it.

use std::collections::BTreeMap;
use std::io;

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::{RawValue, to_raw_value};

use crate::protocol::is_encrypted;
use crate::runner::backend;
use crate::runner::plan_json::ResourceChange;
use crate::runner::session::Session;

/// Values stay as they are written, since parsing would round large numbers.
type Fields = BTreeMap<String, Box<RawValue>>;

#[derive(Deserialize)]
struct Instance {
    #[serde(default)]
    index_key: Value,
    deposed: Option<String>,
}

/// Changes only the runner's copy, and does nothing to a state that only the CLI can write.
pub fn forget<'a>(session: &Session<'_>, gone: impl Iterator<Item = &'a ResourceChange>) -> io::Result<()> {
    let job = session.job;
    if job.setup.backend.is_some() || is_encrypted(&job.state.0) {
        return Ok(());
    }
    // Not serde's message, which can quote a value from the state.
    let edited =
        without(&job.state.0, &gone.collect::<Vec<_>>()).map_err(|_| io::Error::other("the state is not JSON"))?;
    edited.map_or(Ok(()), |state| session.module().write(&backend::state_file(&job.setup), state))
}

/// `None` if it has none of them.
fn without(state: &[u8], gone: &[&ResourceChange]) -> serde_json::Result<Option<Vec<u8>>> {
    let mut state: Fields = serde_json::from_slice(state)?;
    let (mut resources, mut is_edited): (Vec<Fields>, _) = (field(&state, "resources")?, false);
    for resource in &mut resources {
        let module: Option<String> = field(resource, "module")?;
        let names: [String; 3] = [field(resource, "mode")?, field(resource, "type")?, field(resource, "name")?];
        let is_this =
            |it: &&&ResourceChange| it.module_address == module && names == ["managed", &it.resource_type, &it.name];
        let keys: Vec<&Value> = gone.iter().filter(is_this).map(|it| &it.index).collect();
        let is_gone = |it: Instance| it.deposed.is_none() && keys.contains(&&it.index_key);
        let mut instances: Vec<Box<RawValue>> = field(resource, "instances")?;
        is_edited |= instances.extract_if(.., |raw| serde_json::from_str(raw.get()).is_ok_and(is_gone)).count() > 0;
        resource.insert("instances".into(), to_raw_value(&instances)?);
    }
    state.insert("resources".into(), to_raw_value(&resources)?);
    is_edited.then(|| serde_json::to_vec(&state)).transpose()
}

fn field<'a, T: Deserialize<'a> + Default>(fields: &'a Fields, name: &str) -> serde_json::Result<T> {
    fields.get(name).map_or_else(|| Ok(T::default()), |raw| serde_json::from_str(raw.get()))
}
