//! Reads the Secrets and ConfigMaps that a spec refers to.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use kube::{Api, Client};

use crate::api::DataKind;
use crate::api_error;
use crate::conditions::Problem;
use crate::object_key::check_name;

pub type Data = BTreeMap<String, Vec<u8>>;

/// One field's way to them.
#[derive(Clone, Copy)]
pub struct Referenced<'a> {
    pub client: &'a Client,
    pub namespace: &'a str,
    /// Such as `spec.varsFrom`.
    pub field: &'a str,
    /// The reason of its problems.
    pub reason: &'a str,
}

impl Referenced<'_> {
    /// `optional` forgives an object that isn't there, and no other error.
    pub async fn read(&self, kind: DataKind, name: &str, optional: bool) -> Result<Option<Data>, Problem> {
        let what = format!("{kind:?} {name:?}");
        check_name(name, &format!("{} names {what}", self.field))?;
        let failed = |error| api_error::problem(self.reason, &format!("read {what}"), &error);
        let bytes =
            |data: Option<BTreeMap<_, k8s_openapi::ByteString>>| data.into_iter().flatten().map(|(k, v)| (k, v.0));
        let found = match kind {
            DataKind::Secret => {
                let secret = Api::<Secret>::namespaced(self.client.clone(), self.namespace).get_opt(name).await;
                secret.map_err(failed)?.map(|secret| bytes(secret.data).collect())
            }
            DataKind::ConfigMap => {
                let found = Api::<ConfigMap>::namespaced(self.client.clone(), self.namespace).get_opt(name).await;
                found.map_err(failed)?.map(|ConfigMap { data, binary_data, .. }| {
                    data.into_iter().flatten().map(|(key, text)| (key, text.into())).chain(bytes(binary_data)).collect()
                })
            }
        };
        self.require(found, optional, &what)
    }

    pub async fn read_key(
        &self,
        kind: DataKind,
        name: &str,
        key: &str,
        optional: bool,
    ) -> Result<Option<Vec<u8>>, Problem> {
        let data = self.read(kind, name, optional).await?.unwrap_or_default();
        self.key_of(&data, kind, name, key, optional)
    }

    pub fn key_of(
        &self,
        data: &Data,
        kind: DataKind,
        name: &str,
        key: &str,
        optional: bool,
    ) -> Result<Option<Vec<u8>>, Problem> {
        self.require(data.get(key).cloned(), optional, &format!("key {key:?} of {kind:?} {name:?}"))
    }

    fn require<T>(&self, found: Option<T>, optional: bool, what: &str) -> Result<Option<T>, Problem> {
        if found.is_none() && !optional {
            return Err(Problem::retry(self.reason, format!("{what}, which {} names, is not found", self.field)));
        }
        Ok(found)
    }
}

pub fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}
