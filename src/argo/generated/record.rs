//! What furrow generated, and for whom. It is a Secret in Argo CD's namespace, where no tenant can write.

use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use kube::api::{DeleteParams, ListParams, ObjectMeta, Preconditions};
use kube::{Api, Client};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::api::GitReference;
use crate::api_error;
use crate::live::post_params;
use crate::object_key::ObjectKey;

const LABEL: &str = "furrow.dev/generated-record";
const KEY: &str = "record.json";
const VERSION: u32 = 1;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Record {
    /// The GitRepository.
    pub source: ObjectKey,
    pub application: ObjectKey,
    pub project: String,
    /// As the Application has it.
    pub repo_url: String,
    pub reference: GitReference,
    /// The last that was fetched with Argo CD's credentials.
    pub revision: Option<String>,
    /// Of the Secret that it was read from. A write fails if that has changed.
    #[serde(skip)]
    pub resource_version: Option<String>,
}

#[derive(Serialize, Deserialize)]
struct Versioned {
    version: u32,
    #[serde(flatten)]
    record: Record,
}

pub struct Records(Api<Secret>);

impl Records {
    pub fn new(client: &Client, argo_namespace: &str) -> Self {
        Self(Api::namespaced(client.clone(), argo_namespace))
    }

    pub async fn get(&self, source: &ObjectKey) -> kube::Result<Option<Record>> {
        Ok(self.0.get_opt(&name(source)).await?.and_then(decode))
    }

    pub async fn list(&self) -> kube::Result<Vec<Record>> {
        Ok(self.0.list(&ListParams::default().labels(LABEL)).await?.into_iter().filter_map(decode).collect())
    }

    pub async fn write(&self, record: &Record) -> kube::Result<()> {
        let json = serde_json::to_vec(&Versioned { version: VERSION, record: record.clone() });
        let secret = Secret {
            metadata: ObjectMeta {
                name: Some(name(&record.source)),
                labels: Some([(LABEL.into(), "true".into())].into()),
                resource_version: record.resource_version.clone(),
                ..ObjectMeta::default()
            },
            data: Some([(KEY.into(), ByteString(json.map_err(kube::Error::SerdeError)?))].into()),
            ..Secret::default()
        };
        match record.resource_version {
            Some(_) => self.0.replace(&name(&record.source), &post_params(), &secret).await.map(drop),
            None => self.0.create(&post_params(), &secret).await.map(drop),
        }
    }

    pub async fn remove(&self, record: &Record) -> kube::Result<()> {
        api_error::found(self.0.delete(&name(&record.source), &as_read(&record.resource_version)).await).map(drop)
    }
}

/// Deletes only what has not changed since it was read.
pub fn as_read(resource_version: &Option<String>) -> DeleteParams {
    DeleteParams::background().preconditions(Preconditions { resource_version: resource_version.clone(), uid: None })
}

fn name(source: &ObjectKey) -> String {
    format!("furrow-generated-{:.32}", hex::encode(Sha256::digest(source.to_string())))
}

/// One that can't be read grants nothing, and is neither replaced nor removed.
fn decode(secret: Secret) -> Option<Record> {
    let read = serde_json::from_slice::<Versioned>(&secret.data?.get(KEY)?.0).ok().filter(|it| it.version == VERSION);
    if read.is_none() {
        tracing::warn!(name = secret.metadata.name, "can't read the record of a generated GitRepository");
    }
    Some(Record { resource_version: secret.metadata.resource_version, ..read?.record })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_format_still_opens() {
        const FROZEN: &str = r#"{"version":1,"source":{"namespace":"dev","name":"app"},
            "application":{"namespace":"argocd","name":"app"},"project":"default","repoUrl":"git@host:a.git",
            "reference":{"branch":"main"},"revision":"main@sha1:0123456789012345678901234567890123456789"}"#;
        let open = |text: &str| {
            decode(Secret { data: Some([(KEY.into(), ByteString(text.into()))].into()), ..Secret::default() })
        };
        let record = open(FROZEN).unwrap();
        assert_eq!(name(&record.source), "furrow-generated-3b2f10fece053dda0828bfda4afa924c");
        assert_eq!((&*record.repo_url, record.reference.branch.as_deref()), ("git@host:a.git", Some("main")));
        assert!(record.revision.is_some());
        assert!(open(&FROZEN.replace(":1,", ":2,")).is_none());
    }
}
