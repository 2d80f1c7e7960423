//! What is remembered of each request, in a ConfigMap of its own.
//!
//! No safety rests on it. Without it an open request is planned again and its comment is found; only the report
//! on a merge is lost.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use k8s_openapi::api::core::v1::ConfigMap;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::api::{ListParams, ObjectMeta, Patch};
use kube::{Api, Client, ResourceExt};
use serde::{Deserialize, Serialize};

use super::aftermath::Fate;
use super::duty::Duty;
use super::forge::Check;
use crate::api_error;
use crate::conditions::Problem;
use crate::digest::{self, Fingerprint};
use crate::live::patch_params;
use crate::object_key::ObjectKey;

const FORMAT: u32 = 1;
const KEY: &str = "record";
const LABEL: &str = "furrow.dev/planner";
const FAILED: &str = "StorageOperationFailed";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Record {
    format: u32,
    /// A digest of the planner and its repository, for which the number counts.
    scope: String,
    pub number: u64,
    /// The newest `!replan` that was answered, or 0. `None` until the comments have been read.
    pub heard: Option<u64>,
    /// The newest that was granted, or 0.
    pub asked: u64,
    /// What the comment shows.
    pub review: Option<Review>,
    /// The last commit status that was set.
    pub posted: Option<Posted>,
    pub merge: Option<Merge>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Review {
    pub basis: Basis,
    /// Commits of the followed branch that are no news to it.
    pub tips: BTreeSet<String>,
    pub check: Check,
    /// Those whose inputs the request changes.
    pub objects: Vec<Reviewed>,
    /// Something failed that may not fail again.
    pub retry_at: Option<Timestamp>,
}

/// When any of it changes, a plan in progress is of no use.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Basis {
    pub commit: String,
    pub asked: u64,
    /// A digest of the planner's objects.
    pub objects: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Reviewed {
    pub object: ObjectKey,
    pub stamp: String,
    /// How many applies had begun.
    pub applies: u64,
    pub effects: Effects,
    /// After the merge.
    pub fate: Fate,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Effects {
    Unknown,
    None,
    /// `key` tells which key it was made under.
    Digest {
        key: String,
        digest: String,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Posted {
    pub commit: String,
    pub reference: String,
    pub check: Check,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Merge {
    pub commit: String,
    pub seen_at: Timestamp,
    /// The source has that commit, or a later one.
    pub is_fetched: bool,
    /// The request's last commit is not the one that was planned.
    pub outran_review: bool,
}

impl Effects {
    /// Under the controllers' own `key`, since a ConfigMap is no secret and the plan's values may be. The ledger's
    /// would not do: an object has none until its first plan.
    pub fn of(key: &str, object: &ObjectKey, digest: &str) -> Self {
        let keyed =
            |text: &str| Fingerprint::default().add("effects").add(object.to_string()).add(text).finish_keyed(key);
        Self::Digest { key: format!("{:.8}", keyed("")), digest: format!("{:.16}", keyed(digest)) }
    }

    /// `None` if that can't be told.
    pub fn equal(&self, other: &Self) -> Option<bool> {
        match (self, other) {
            (Self::Unknown, _) | (_, Self::Unknown) => None,
            (Self::Digest { key, .. }, Self::Digest { key: later, .. }) if key != later => None,
            _ => Some(self == other),
        }
    }
}

impl Record {
    fn decode(text: &str) -> Option<Self> {
        serde_json::from_str::<Self>(text).ok().filter(|record| record.format == FORMAT)
    }
}

/// Those of one planner.
pub struct Records {
    api: Api<ConfigMap>,
    planner: String,
    scope: String,
    owner: OwnerReference,
}

impl Records {
    pub fn new(client: &Client, duty: &Duty) -> Self {
        let text = |field: &Option<String>| field.clone().unwrap_or_default();
        let owner = OwnerReference {
            api_version: text(&duty.owner.api_version),
            kind: text(&duty.owner.kind),
            name: text(&duty.owner.name),
            uid: text(&duty.owner.uid),
            ..OwnerReference::default()
        };
        Self {
            api: Api::namespaced(client.clone(), &duty.key.namespace),
            planner: format!("{:.12}", digest::sha256(&duty.key.name)),
            scope: format!(
                "{:.16}",
                Fingerprint::default().add(&owner.uid).add(duty.site.in_repository(&[]).as_str()).finish()
            ),
            owner,
        }
    }

    pub fn are(&self, other: &Self) -> bool {
        self.scope == other.scope
    }

    pub fn blank(&self, number: u64) -> Record {
        Record { format: FORMAT, scope: self.scope.clone(), number, ..Record::default() }
    }

    /// With the names of those that are of another repository, or can't be read.
    pub async fn load(&self) -> Result<(Vec<Record>, Vec<String>), Problem> {
        let listed = self.api.list(&ListParams::default().labels(&format!("{LABEL}={}", self.planner))).await;
        let (mut records, mut strays) = (Vec::new(), Vec::new());
        for stored in listed.map_err(|error| api_error::problem(FAILED, "list the records of requests", &error))? {
            let record = stored.data.as_ref().and_then(|data| Record::decode(data.get(KEY)?));
            match record.filter(|record| record.scope == self.scope) {
                Some(record) => records.push(record),
                None => strays.push(stored.name_any()),
            }
        }
        Ok((records, strays))
    }

    pub async fn save(&self, record: &Record) -> Result<(), Problem> {
        let name = self.name(record.number);
        let metadata = ObjectMeta {
            name: Some(name.clone()),
            labels: Some(BTreeMap::from([(LABEL.into(), self.planner.clone())])),
            owner_references: Some(vec![self.owner.clone()]),
            ..ObjectMeta::default()
        };
        let data = BTreeMap::from([(KEY.into(), serde_json::to_string(record).unwrap_or_default())]);
        let patch = Patch::Apply(ConfigMap { metadata, data: Some(data), ..ConfigMap::default() });
        let saved = self.api.patch(&name, &patch_params().force(), &patch).await;
        saved.map(drop).map_err(|error| api_error::problem(FAILED, &format!("write ConfigMap {name:?}"), &error))
    }

    pub async fn delete(&self, number: u64) -> Result<(), Problem> {
        self.delete_named(&self.name(number)).await
    }

    pub async fn delete_named(&self, name: &str) -> Result<(), Problem> {
        let deleted = api_error::found(self.api.delete(name, &Default::default()).await);
        deleted.map(drop).map_err(|error| api_error::problem(FAILED, &format!("delete ConfigMap {name:?}"), &error))
    }

    fn name(&self, number: u64) -> String {
        format!("furrow-review-{}-{number}", self.planner)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn plans_are_compared_only_under_one_key() {
        let of = |key, digest| Effects::of(key, &ObjectKey::new("ns", "app"), digest);
        let others = [of("key", "a"), of("key", "b"), Effects::None, of("rotated", "a"), Effects::Unknown];
        assert_eq!(others.map(|it| of("key", "a").equal(&it)), [Some(true), Some(false), Some(false), None, None]);
    }

    #[test]
    fn the_first_format_opens_whole_and_a_newer_one_is_not_guessed_at() {
        let sample = include_str!("../../tests/samples/review-1.json");
        let record = Record::decode(sample).unwrap();
        assert_eq!(serde_json::to_value(&record).unwrap(), serde_json::from_str::<serde_json::Value>(sample).unwrap());
        assert_eq!(Record::decode(&serde_json::to_string(&Record { format: 2, ..record }).unwrap()), None);
    }
}
