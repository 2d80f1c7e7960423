//! Keeps each feed in a Secret in the controller's namespace. There it outlives its object's
//! namespace, and no tenant can forge or hold back what a ClusterNotifier is told.

use std::collections::BTreeMap;

use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use kube::api::{DeleteParams, ListParams, ObjectMeta, Preconditions};
use kube::{Api, Client};

use super::Feed;
use crate::api_error;
use crate::live::post_params;
use crate::object_key::ObjectKey;
use crate::store::names::map;
use crate::text::{LONGEST_NAME, fit_name};

const KEY: &str = "alerts";
/// A label that marks the Secret, and an annotation with the object's `namespace/name`.
const MARK: &str = "furrow.dev/alerts";

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unreadable {
    #[error("it is damaged, and is begun again")]
    Damaged,
    #[error("it has format {0}, from a newer furrow, and is left as it is: alerts may be repeated after a restart")]
    Newer(u32),
}

/// A Secret as it was last read or written.
#[derive(Clone, Debug)]
pub struct Stored {
    pub feed: Result<Feed, Unreadable>,
    version: Option<String>,
}

pub struct Feeds(Api<Secret>);

impl Feeds {
    pub fn new(client: Client, namespace: &str) -> Self {
        Self(Api::namespaced(client, namespace))
    }

    /// A namespace's name has no dot, so no two objects share one.
    pub fn name(key: &ObjectKey) -> String {
        fit_name(&format!("furrow-alerts-{}.{}", key.namespace, key.name), LONGEST_NAME)
    }

    pub async fn list(&self) -> kube::Result<Vec<(ObjectKey, Stored)>> {
        let owned = |secret: Secret| {
            let (namespace, name) = secret.metadata.annotations.as_ref()?.get(MARK)?.split_once('/')?;
            let key = ObjectKey::new(namespace, name);
            (secret.metadata.name == Some(Self::name(&key))).then(|| (key, stored(secret)))
        };
        Ok(self.0.list(&ListParams::default().labels(MARK)).await?.into_iter().filter_map(owned).collect())
    }

    pub async fn read(&self, key: &ObjectKey) -> kube::Result<Option<Stored>> {
        Ok(self.0.get_opt(&Self::name(key)).await?.map(stored))
    }

    /// Fails with a conflict unless the Secret is still as `over` has it, or still missing.
    pub async fn write(&self, key: &ObjectKey, feed: Feed, over: Option<&Stored>) -> kube::Result<Stored> {
        let name = Self::name(key);
        let mut secret = Secret {
            metadata: ObjectMeta {
                name: Some(name.clone()),
                labels: Some(map([(MARK, "true")])),
                annotations: Some(map([(MARK, &key.to_string())])),
                resource_version: over.and_then(|over| over.version.clone()),
                ..ObjectMeta::default()
            },
            data: Some(BTreeMap::from([(KEY.into(), ByteString(feed.encode()))])),
            ..Secret::default()
        };
        let replaced = match over {
            Some(_) => api_error::found(self.0.replace(&name, &post_params(), &secret).await)?,
            None => None,
        };
        secret.metadata.resource_version = None;
        let written = match replaced {
            Some(replaced) => replaced,
            None => self.0.create(&post_params(), &secret).await?,
        };
        Ok(Stored { feed: Ok(feed), version: written.metadata.resource_version })
    }

    pub async fn delete(&self, key: &ObjectKey, over: &Stored) -> kube::Result<()> {
        let unchanged = Preconditions { resource_version: over.version.clone(), uid: None };
        let deleted = self.0.delete(&Self::name(key), &DeleteParams::default().preconditions(unchanged)).await;
        api_error::found(deleted).map(drop)
    }
}

fn stored(secret: Secret) -> Stored {
    let bytes = secret.data.as_ref().and_then(|data| data.get(KEY)).map_or(&[][..], |bytes| &bytes.0);
    let feed = Feed::decode(bytes);
    if let Err(why) = &feed {
        tracing::warn!(secret = secret.metadata.name, "can't read a record of alerts: {why}");
    }
    Stored { feed, version: secret.metadata.resource_version }
}
