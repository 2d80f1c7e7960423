//! Mirrors the state's outputs into the Secret that `writeOutputsToSecret` names.

use std::collections::BTreeMap;

use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::api::{ListParams, ObjectMeta, Patch, PatchParams};
use kube::{Api, Client, Resource, ResourceExt};
use serde_json::Value;
use serde_json::value::RawValue;

use super::KIND;
use crate::api::{OutputsSecret, Terraform};
use crate::api_error;
use crate::conditions::Problem;
use crate::live::{FIELD_MANAGER, Live};
use crate::object_key::check_name;
use crate::store::{self, Output, Role};

const FAILED: &str = "OutputsWritingFailed";
const LARGEST_SECRET: usize = 1 << 20;
/// As the state has it, with indentation and escapes.
const LARGEST_OUTPUT: usize = 8 * LARGEST_SECRET;

type Data = BTreeMap<String, ByteString>;

pub struct Written {
    pub keys: Vec<String>,
    /// This call changed the Secret.
    pub changed: bool,
}

/// `None` if there is nothing to write.
pub async fn mirror(
    client: &Client,
    object: &Live<Terraform>,
    outputs: &BTreeMap<String, Output>,
) -> Result<Option<Written>, Problem> {
    let Some(wanted) = object.spec.as_ref().ok().and_then(|spec| spec.write_outputs_to_secret.as_ref()) else {
        return Ok(None);
    };
    let secrets = Api::<Secret>::namespaced(client.clone(), &object.key().namespace);
    let name = check_name(&wanted.name, &format!("spec.writeOutputsToSecret.name is {:?}", wanted.name))?;
    let existing = secrets.get_opt(name).await.map_err(failed("read", name))?;
    if outputs.is_empty() {
        if existing.is_some_and(|secret| is_ours(&secret.metadata, object)) {
            delete(client, object).await?;
        }
        return Ok(None);
    }
    if existing.as_ref().is_some_and(|secret| !is_ours(&secret.metadata, object)) {
        let message = format!(
            "Secret {name:?} exists and is not this object's: delete it, or name another in spec.writeOutputsToSecret"
        );
        return Err(Problem::retry(FAILED, message));
    }

    let secret =
        Secret { metadata: metadata(object, wanted), data: Some(select(wanted, outputs)?), ..Secret::default() };
    let keys: Vec<String> = secret.data.iter().flat_map(Data::keys).cloned().collect();
    if existing.as_ref().is_some_and(|existing| is_current(existing, &secret)) {
        return Ok(Some(Written { keys, changed: false }));
    }
    let params = PatchParams::apply(FIELD_MANAGER).force();
    let written = secrets.patch(name, &params, &Patch::Apply(&secret)).await.map_err(failed("write", name))?;
    // An apply leaves the keys that another writer owns, such as tofu-controller before a takeover.
    let surplus = written.data.iter().flat_map(Data::keys).filter(|key| !keys.contains(key));
    let surplus: BTreeMap<_, _> = surplus.map(|key| (key, Value::Null)).collect();
    if !surplus.is_empty() {
        let removal = Patch::Merge(serde_json::json!({"data": surplus}));
        secrets.patch_metadata(name, &PatchParams::default(), &removal).await.map_err(failed("write", name))?;
    }
    delete_except(client, object, Some(name)).await?;
    let changed = existing.is_none_or(|existing| existing.data != secret.data);
    Ok(Some(Written { keys, changed }))
}

/// Deletes the Secret, under whatever names the spec has given it.
pub async fn delete(client: &Client, object: &Live<Terraform>) -> Result<(), Problem> {
    delete_except(client, object, None).await
}

async fn delete_except(client: &Client, object: &Live<Terraform>, kept: Option<&str>) -> Result<(), Problem> {
    let key = object.key();
    let secrets = Api::<Secret>::namespaced(client.clone(), &key.namespace);
    let found = secrets.list_metadata(&ListParams::default().labels(&Role::Outputs.selector_for(&key.name))).await;
    let found = found.map_err(|error| api_error::problem(FAILED, "list Secrets", &error))?;
    let ours = found.iter().filter(|secret| is_ours(&secret.metadata, object)).map(ResourceExt::name_any);
    for name in ours.filter(|name| Some(name.as_str()) != kept).collect::<Vec<_>>() {
        api_error::found(secrets.delete(&name, &Default::default()).await).map_err(failed("delete", &name))?;
    }
    Ok(())
}

/// By name, since a restored object has a new UID.
fn is_ours(metadata: &ObjectMeta, object: &Live<Terraform>) -> bool {
    let key = object.key();
    let is_owner = metadata.owner_references.iter().flatten().any(|owner| owner.kind == KIND && owner.name == key.name);
    is_owner || (Role::Outputs.is_of(metadata) && store::owner_of(metadata) == Some(key))
}

fn metadata(object: &Live<Terraform>, wanted: &OutputsSecret) -> ObjectMeta {
    let own = Role::Outputs.metadata(&object.key().name, wanted.name.clone());
    let owner = OwnerReference {
        api_version: Terraform::api_version(&()).into(),
        kind: KIND.into(),
        name: object.key().name,
        uid: object.metadata().uid.clone().unwrap_or_default(),
        controller: Some(true),
        block_owner_deletion: None,
    };
    ObjectMeta {
        labels: Some(wanted.labels.clone().into_iter().chain(own.labels.unwrap_or_default()).collect()),
        annotations: Some(wanted.annotations.clone().into_iter().chain(own.annotations.unwrap_or_default()).collect()),
        // The garbage collector would take it at once from an object that is deleted in the foreground.
        owner_references: (!object.is_deleting()).then(|| vec![owner]),
        name: own.name,
        ..ObjectMeta::default()
    }
}

/// With labels or annotations that aren't wanted, only the API server knows whether they are furrow's to remove.
fn is_current(existing: &Secret, wanted: &Secret) -> bool {
    let (old, new) = (&existing.metadata, &wanted.metadata);
    existing.data == wanted.data
        && (&old.labels, &old.annotations, &old.owner_references)
            == (&new.labels, &new.annotations, &new.owner_references)
}

/// A string is stored as it is. Any other value is JSON, with its type under `<key>__type`.
fn select(wanted: &OutputsSecret, outputs: &BTreeMap<String, Output>) -> Result<Data, Problem> {
    let entries: Vec<&String> =
        if wanted.outputs.is_empty() { outputs.keys().collect() } else { wanted.outputs.iter().collect() };
    let mut data = Data::new();
    for entry in entries {
        let (name, key) = entry.split_once(':').unwrap_or((entry, entry));
        let output = outputs.get(name).ok_or_else(|| Problem::retry(FAILED, format!("output not found: {name}")))?;
        let parse = |json: &RawValue| {
            let value = (json.get().len() <= LARGEST_OUTPUT).then(|| serde_json::from_str::<Value>(json.get()).ok());
            value.flatten().ok_or_else(|| Problem::retry(FAILED, format!("output {name} is too large for a Secret")))
        };
        let text = match parse(&output.value)? {
            Value::String(text) => text,
            other => {
                data.insert(format!("{key}__type"), ByteString(parse(&output.value_type)?.to_string().into()));
                other.to_string()
            }
        };
        data.insert(key.to_owned(), ByteString(text.into()));
        if data.values().map(|value| value.0.len()).sum::<usize>() > LARGEST_SECRET {
            let message = "the outputs are over a Secret's 1 MiB: name fewer in spec.writeOutputsToSecret.outputs";
            return Err(Problem::retry(FAILED, message));
        }
    }
    Ok(data)
}

fn failed(verb: &str, name: &str) -> impl FnOnce(kube::Error) -> Problem + use<> {
    let attempt = format!("{verb} Secret {name:?}");
    move |error| api_error::problem(FAILED, &attempt, &error)
}
