//! The Secrets that Flux's source-controller needs beside a generated GitRepository.

use std::collections::BTreeMap;

use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::api::ObjectMeta;
use kube::{Api, Client};

use super::record::as_read;
use super::{LABEL, claim, failed, is_labelled};
use crate::api_error;
use crate::argo::application::Complaint;
use crate::argo::project::Project;
use crate::live::post_params;
use crate::object_key::ObjectKey;
use crate::source::Keyring;
use crate::text::{LONGEST_NAME, fit_name};

/// A Secret that a GitRepository may need.
pub struct Needed<'a> {
    /// The field of the spec that names it.
    pub field: &'static str,
    pub name: String,
    /// Empty if it isn't needed.
    pub keys: &'a BTreeMap<String, String>,
}

pub fn needed<'a>(source: &ObjectKey, keyring: &'a Keyring) -> [Needed<'a>; 2] {
    [("secretRef", "-argo-credentials", &keyring.keys), ("proxySecretRef", "-argo-proxy", &keyring.proxy)].map(
        |(field, suffix, keys)| Needed {
            field,
            name: format!("{}{suffix}", fit_name(&source.name, LONGEST_NAME - suffix.len())),
            keys,
        },
    )
}

/// Makes, updates or removes the copies. Unless `may_copy`, it only looks for Secrets that a person made.
pub async fn tend(
    client: &Client,
    source: &ObjectMeta,
    keyring: &Keyring,
    project: &Project,
    may_copy: bool,
) -> Result<(), Complaint> {
    let key = ObjectKey::of(source);
    let api = Api::<Secret>::namespaced(client.clone(), &key.namespace);
    for Needed { name, keys, .. } in needed(&key, keyring) {
        let found = api.get_opt(&name).await.map_err(failed)?;
        let is_copy = found.as_ref().map(|secret| is_labelled(&secret.metadata));
        let shown = format!("Secret {}/{name}", key.namespace);
        if may_copy && !keys.is_empty() {
            if is_copy == Some(false) {
                return Err(Complaint::comparison(format!(
                    "{shown} is not furrow's, so no credentials are copied to it"
                )));
            }
            project.permits("", "Secret", Some(&key.namespace), &name).map_err(Complaint::invalid_spec)?;
            write(&api, &name, keys, source, found).await.map_err(failed)?;
            continue;
        }
        remove_copy(&api, &name, found).await.map_err(failed)?;
        if !keys.is_empty() && is_copy != Some(false) {
            let keys = keys.keys().map(|key| format!("`{key}`")).collect::<Vec<_>>().join(", ");
            return Err(Complaint::comparison(format!(
                "Flux's source-controller can't read Argo CD's credentials: create {shown} with {keys}, \
                 or start furrow with --argo-copy-credentials"
            )));
        }
    }
    Ok(())
}

pub async fn remove(client: &Client, source: &ObjectKey) -> kube::Result<()> {
    let api = Api::<Secret>::namespaced(client.clone(), &source.namespace);
    for Needed { name, .. } in needed(source, &Keyring::default()) {
        remove_copy(&api, &name, api.get_opt(&name).await?).await?;
    }
    Ok(())
}

async fn remove_copy(api: &Api<Secret>, name: &str, found: Option<Secret>) -> kube::Result<()> {
    let Some(copy) = found.filter(|secret| is_labelled(&secret.metadata)) else { return Ok(()) };
    api_error::found(api.delete(name, &as_read(&copy.metadata.resource_version)).await).map(drop)
}

async fn write(
    api: &Api<Secret>,
    name: &str,
    keys: &BTreeMap<String, String>,
    source: &ObjectMeta,
    found: Option<Secret>,
) -> kube::Result<()> {
    let mut secret = found.clone().unwrap_or_default();
    secret.metadata.name = Some(name.to_owned());
    secret.metadata.labels.get_or_insert_default().insert(LABEL.into(), "true".into());
    secret.metadata.owner_references = Some(vec![OwnerReference {
        api_version: format!("{}/v1", claim::GROUP),
        kind: claim::KIND.into(),
        name: source.name.clone().unwrap_or_default(),
        uid: source.uid.clone().unwrap_or_default(),
        ..OwnerReference::default()
    }]);
    secret.data = Some(keys.iter().map(|(key, value)| (key.clone(), ByteString(value.as_bytes().into()))).collect());
    match found {
        None => api.create(&post_params(), &secret).await.map(drop),
        Some(found) if found == secret => Ok(()),
        Some(_) => api.replace(name, &post_params(), &secret).await.map(drop),
    }
}
