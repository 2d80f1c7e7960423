//! An object as the API server has it now, and the writes that a controller makes to it.

use k8s_openapi::api::core::v1::ObjectReference;
use kube::api::{ApiResource, DynamicObject, ListParams, ObjectMeta, Patch, PatchParams, PostParams};
use kube::core::object::{HasSpec, HasStatus};
use kube::{Api, Client, Resource, ResourceExt};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::api::RECONCILE_REQUEST_ANNOTATION;
use crate::api_error;
use crate::conditions::Problem;
use crate::object_key::ObjectKey;

pub const FIELD_MANAGER: &str = "furrow";
const PAGE: u32 = 200;

/// One of furrow's kinds.
pub trait Kind:
    Resource<DynamicType = ()>
    + HasSpec<Spec: DeserializeOwned>
    + HasStatus<Status: DeserializeOwned + Serialize + Default + PartialEq>
{
}

impl Kind for crate::api::GitRepository {}
impl Kind for crate::api::PullRequestPlanner {}
impl Kind for crate::api::Terraform {}

/// Every write fails with a conflict if the object has changed since it was read.
pub struct Live<K: Kind> {
    api: Api<DynamicObject>,
    raw: DynamicObject,
    /// A spec that can't be decoded is this object's problem, and no other's.
    pub spec: Result<K::Spec, Problem>,
    pub status: K::Status,
}

impl<K: Kind> Live<K> {
    /// Reads the object past every cache.
    pub async fn get(client: &Client, key: &ObjectKey) -> kube::Result<Option<Self>> {
        let found = Self::api(client, &key.namespace).get_opt(&key.name).await?;
        Ok(found.map(|raw| Self::decode(client, raw)))
    }

    /// Reads the objects in one namespace, or in all.
    pub async fn list(client: &Client, namespace: Option<&str>) -> kube::Result<Vec<Self>> {
        let api =
            namespace.map_or_else(|| Api::all_with(client.clone(), &Self::resource()), |it| Self::api(client, it));
        Ok(api.list(&Default::default()).await?.into_iter().map(|raw| Self::decode(client, raw)).collect())
    }

    /// Shows `visit` the matching objects in one namespace, with one page in memory at a time.
    pub async fn each(
        client: &Client,
        namespace: &str,
        params: ListParams,
        mut visit: impl FnMut(Self),
    ) -> kube::Result<()> {
        let (api, mut params) = (Self::api(client, namespace), params.limit(PAGE));
        loop {
            let page = api.list(&params).await?;
            page.items.into_iter().for_each(|raw| visit(Self::decode(client, raw)));
            match page.metadata.continue_.filter(|token| !token.is_empty()) {
                Some(token) => params = params.continue_token(&token),
                None => return Ok(()),
            }
        }
    }

    fn resource() -> ApiResource {
        ApiResource::erase::<K>(&())
    }

    fn api(client: &Client, namespace: &str) -> Api<DynamicObject> {
        Api::namespaced_with(client.clone(), namespace, &Self::resource())
    }

    fn decode(client: &Client, raw: DynamicObject) -> Self {
        Self {
            spec: serde_path_to_error::deserialize(&raw.data["spec"])
                .map_err(|error| Problem::stall("InvalidSpec", format!("the spec can't be read: {error}"))),
            status: serde_json::from_value(raw.data["status"].clone()).unwrap_or_default(),
            api: Self::api(client, &raw.namespace().unwrap_or_default()),
            raw,
        }
    }

    pub fn metadata(&self) -> &ObjectMeta {
        &self.raw.metadata
    }

    pub fn key(&self) -> ObjectKey {
        ObjectKey::of(self.metadata())
    }

    pub fn annotation(&self, name: &str) -> Option<&str> {
        self.raw.annotations().get(name).map(String::as_str)
    }

    pub fn label(&self, name: &str) -> Option<&str> {
        self.raw.labels().get(name).map(String::as_str)
    }

    /// The object as it is stored.
    pub fn to_json(&self) -> Value {
        serde_json::to_value(&self.raw).unwrap_or_default()
    }

    pub fn is_deleting(&self) -> bool {
        self.metadata().deletion_timestamp.is_some()
    }

    pub fn has_finalizer(&self, finalizer: &str) -> bool {
        self.raw.finalizers().iter().any(|name| name == finalizer)
    }

    /// A field of the spec as it is stored, for when the spec as a whole can't be decoded.
    pub fn raw_spec_field(&self, field: &str) -> &Value {
        &self.raw.data["spec"][field]
    }

    pub fn reference(&self) -> ObjectReference {
        self.raw.object_ref(&Self::resource())
    }

    /// Adds or removes a finalizer, if that changes anything.
    pub async fn set_finalizer(&mut self, finalizer: &str, present: bool) -> kube::Result<()> {
        if self.has_finalizer(finalizer) == present {
            return Ok(());
        }
        let mut finalizers = self.raw.finalizers().to_vec();
        finalizers.retain(|name| name != finalizer);
        finalizers.extend(present.then(|| finalizer.to_owned()));
        self.write_finalizers(finalizers).await
    }

    /// Removes, in one write, each finalizer that `is_removed`.
    pub async fn remove_finalizers(&mut self, is_removed: fn(&str) -> bool) -> kube::Result<()> {
        let mut finalizers = self.raw.finalizers().to_vec();
        finalizers.retain(|name| !is_removed(name));
        self.write_finalizers(finalizers).await
    }

    async fn write_finalizers(&mut self, finalizers: Vec<String>) -> kube::Result<()> {
        let patch = finalizers_patch(self.metadata(), &finalizers);
        self.raw = self.api.patch(&self.raw.name_any(), &patch_params(), &patch).await?;
        Ok(())
    }

    /// Sets an annotation, or with `None` removes it.
    pub async fn annotate(&mut self, name: &str, value: Option<&str>) -> kube::Result<()> {
        let metadata = json!({"resourceVersion": self.metadata().resource_version, "annotations": {name: value}});
        let patch = Patch::Merge(json!({"metadata": metadata}));
        self.raw = self.api.patch(&self.raw.name_any(), &patch_params(), &patch).await?;
        Ok(())
    }

    /// Asks for a reconcile now. Unlike the other writes, it can't conflict.
    pub async fn nudge(&self) -> kube::Result<()> {
        let request = json!({"metadata": {"annotations": {RECONCILE_REQUEST_ANNOTATION: jiff::Timestamp::now()}}});
        self.api.patch(&self.raw.name_any(), &patch_params(), &Patch::Merge(request)).await.map(drop)
    }

    /// Writes the status, if it differs from the stored one.
    pub async fn write_status(&mut self, status: K::Status) -> kube::Result<()> {
        if status == self.status {
            return Ok(());
        }
        let mut next = self.raw.clone();
        next.data["status"] = serde_json::to_value(&status).map_err(kube::Error::SerdeError)?;
        self.raw = self.api.replace_status(&next.name_any(), &post_params(), &next).await?;
        self.status = status;
        Ok(())
    }
}

/// Whether the cluster has the kind. `None` if discovery fails.
pub async fn is_served(client: &Client, kind: &ApiResource) -> Option<bool> {
    let group = api_error::found(client.list_api_group_resources(&kind.api_version).await).ok()?;
    Some(group.is_some_and(|group| group.resources.iter().any(|it| it.name == kind.plural)))
}

pub fn post_params() -> PostParams {
    PostParams { field_manager: Some(FIELD_MANAGER.into()), ..PostParams::default() }
}

pub fn patch_params() -> PatchParams {
    PatchParams { field_manager: Some(FIELD_MANAGER.into()), ..PatchParams::default() }
}

/// Replaces the finalizers, and fails with a conflict if the object has changed since `read`.
pub fn finalizers_patch(read: &ObjectMeta, finalizers: &[impl Serialize]) -> Patch<Value> {
    Patch::Merge(json!({"metadata": {"resourceVersion": read.resource_version, "finalizers": finalizers}}))
}
