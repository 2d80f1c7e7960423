//! Source objects of any kind, as far as their artifacts go.

use std::fmt;
use std::time::Duration;

use futures::{Stream, StreamExt};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::api::{ApiResource, DynamicObject, ObjectMeta};
use kube::core::PartialObjectMeta;
use kube::runtime::{WatchStreamExt, watcher};
use kube::{Api, Client};

use crate::api::{Artifact, SourceKind};
use crate::api_error;
use crate::conditions::{self, READY};
use crate::object_key::ObjectKey;

pub const KINDS: [SourceKind; 4] =
    [SourceKind::GitRepository, SourceKind::OciRepository, SourceKind::Bucket, SourceKind::ExternalArtifact];

/// Also how soon a CRD that is installed later is noticed.
const WATCH_AGAIN: Duration = Duration::from_secs(5);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct SourceKey {
    pub kind: SourceKind,
    pub key: ObjectKey,
}

impl fmt::Display for SourceKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.kind, self.key)
    }
}

pub struct Offer {
    pub metadata: ObjectMeta,
    pub artifact: Option<Artifact>,
    /// Why the source is not ready.
    pub complaint: Option<String>,
}

/// Reads past every cache. The error is a whole message.
pub async fn read(client: &Client, source: &SourceKey) -> Result<Offer, String> {
    let resource = source.kind.resource();
    let api = Api::<DynamicObject>::namespaced_with(client.clone(), &source.key.namespace, &resource);
    let object = api.get(&source.key.name).await.map_err(|error| match &error {
        // Only a kind that is served names the object that it lacks.
        kube::Error::Api(status) if status.code == 404 && !status.message.contains(&resource.plural) => {
            let ApiResource { kind, api_version, .. } = &resource;
            format!("{source} is not found: the cluster has no CRD for {kind} in {api_version}")
        }
        kube::Error::Api(status) if status.code == 404 => format!("{source} is not found"),
        _ => format!("can't read the source: {}", api_error::describe(&error)),
    })?;
    let status = &object.data["status"];
    let artifact = serde_path_to_error::deserialize(&status["artifact"])
        .map_err(|error| format!("status.artifact of {source} can't be read: {error}"))?;
    let conditions: Vec<Condition> = serde_json::from_value(status["conditions"].clone()).unwrap_or_default();
    let ready = conditions::find(&conditions, READY);
    let complaint = ready.filter(|it| it.status == "False").map(|it| it.message.clone());
    Ok(Offer { metadata: object.metadata, artifact, complaint })
}

/// Every change to objects of a kind, deletions and status writes included. Its CRD may come and go.
pub fn changes(client: &Client, kind: SourceKind) -> impl Stream<Item = ObjectMeta> + Send + use<> {
    let api = Api::<PartialObjectMeta<DynamicObject>>::all_with(client.clone(), &kind.resource());
    watcher(api, watcher::Config::default()).touched_objects().filter_map(move |change| async move {
        match change {
            Ok(object) => return Some(object.metadata),
            Err(
                watcher::Error::InitialListFailed(kube::Error::Api(status))
                | watcher::Error::WatchStartFailed(kube::Error::Api(status)),
            ) if status.code == 404 => {}
            // The watch fell behind, and lists again.
            Err(watcher::Error::WatchError(status)) if status.code == 410 => return None,
            Err(error) => tracing::warn!("can't watch {kind} objects: {error}"),
        }
        tokio::time::sleep(WATCH_AGAIN).await;
        None
    })
}
