//! What a planner is asked to do, whether by a PullRequestPlanner or by tofu-controller's ConfigMap.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::core::v1::ObjectReference;
use kube::api::ListParams;
use kube::core::Selector;
use serde_json::json;

use super::Context;
use super::forge::Site;
use crate::api::{GitRepository, PLANNER_COPY_LABEL, Terraform};
use crate::conditions::Problem;
use crate::live::Live;
use crate::object_key::ObjectKey;
use crate::terraform::Stance;
use crate::text::fit_name;
use crate::{api_error, digest};

pub const LISTING_FAILED: &str = "ReconciliationFailed";
/// An object has this long to notice a revision.
const NEW_FOR: SignedDuration = SignedDuration::from_secs(15);
/// Leaves room in the 255 characters of a status's name.
const LONGEST_NAME: usize = 160;

pub struct Duty {
    /// It is in the source's namespace.
    pub key: ObjectKey,
    /// Its records go with this object.
    pub owner: ObjectReference,
    pub source: Live<GitRepository>,
    pub scopes: BTreeSet<Scope>,
    pub selector: Selector,
    pub site: Site,
    pub secret: ObjectKey,
    pub interval: Duration,
    pub allows_forks: bool,
    /// When it changes, the forge is asked at once.
    pub edition: String,
}

/// One Terraform object, or all in a namespace.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Scope {
    pub namespace: String,
    pub name: Option<String>,
}

/// The little that a round needs of an object.
pub struct Subject {
    /// A digest of which files it takes from the source.
    pub files: String,
    pub stamp: String,
    pub stance: Stance,
}

impl Duty {
    pub fn revision(&self) -> Option<&str> {
        self.source.status.artifact.as_ref().map(|artifact| artifact.revision.as_str())
    }

    /// The one that the source last fetched.
    pub fn commit(&self) -> Option<&str> {
        self.revision()?.rsplit([':', '/']).next()
    }

    /// The name of its commit status for `what`.
    pub fn check_name(&self, what: &str) -> String {
        format!("furrow/{}/{}/{what}", self.key.namespace, fit_name(&self.key.name, LONGEST_NAME))
    }

    pub fn name_of(&self, object: &ObjectKey) -> String {
        if object.namespace == self.key.namespace { object.name.clone() } else { object.to_string() }
    }

    /// Its objects, and how many were read to find them.
    pub async fn subjects(&self, context: &Context) -> Result<(BTreeMap<ObjectKey, Subject>, u32), Problem> {
        let fetched_at = self.source.status.artifact.as_ref().map(|artifact| artifact.last_update_time.0);
        let is_new = fetched_at.is_none_or(|at| Timestamp::now().duration_since(at) < NEW_FOR);
        let (source, mut subjects) = (self.source.key(), BTreeMap::new());
        let note = |object: &Live<Terraform>, used: ObjectKey| {
            if used == source {
                let files = json!([object.raw_spec_field("path"), object.raw_spec_field("tfVarsFiles")]);
                let stance = Stance::of(object, self.revision().unwrap_or_default(), is_new);
                subjects.insert(
                    object.key(),
                    Subject { files: digest::sha256(files.to_string()), stamp: stamp(object), stance },
                );
            }
        };
        let count = each_object(context, &self.scopes, &self.selector, note).await?;
        Ok((subjects, count))
    }
}

/// Changes when a plan that was made for the object no longer holds: after an edit or an apply.
pub fn stamp(object: &Live<Terraform>) -> String {
    let applied = object.status.plan.last_applied.as_deref().unwrap_or_default();
    format!("{}/{applied}", object.metadata().generation.unwrap_or_default())
}

/// Shows `visit` each object that can be planned, with its source. Gives how many it read.
pub async fn each_object(
    context: &Context,
    scopes: &BTreeSet<Scope>,
    selector: &Selector,
    mut visit: impl FnMut(&Live<Terraform>, ObjectKey),
) -> Result<u32, Problem> {
    let mut count = 0;
    for scope in scopes {
        let mut params = ListParams::default().labels_from(selector);
        params.field_selector = scope.name.as_ref().map(|name| format!("metadata.name={name}"));
        let listed = Live::each(&context.client, &scope.namespace, params, |object: Live<Terraform>| {
            count += 1;
            let counts = !object.is_deleting() && object.label(PLANNER_COPY_LABEL) != Some("true");
            if let Some(source) = context.terraform.git_source_of(&object).filter(|_| counts) {
                visit(&object, source);
            }
        });
        listed.await.map_err(|error| api_error::problem(LISTING_FAILED, "list the Terraform objects", &error))?;
    }
    Ok(count)
}

pub async fn read_source(context: &Context, key: &ObjectKey) -> Result<Live<GitRepository>, Problem> {
    const FAILED: &str = "SourceUnavailable";
    let found = Live::get(&context.client, key).await;
    let found = found.map_err(|error| api_error::problem(FAILED, &format!("read GitRepository {key}"), &error))?;
    found.ok_or_else(|| Problem::retry(FAILED, format!("GitRepository {key} is not found")))
}
