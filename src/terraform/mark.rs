//! Puts the finalizer `furrow.dev/in-use` on, and takes it off.

use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use kube::api::{ApiResource, DynamicObject, ObjectMeta};
use kube::{Api, Client, ResourceExt};

use super::needs::{Kind, Need};
use crate::api::{GitRepository, IN_USE_FINALIZER, Terraform};
use crate::api_error;
use crate::live::{finalizers_patch, patch_params};

/// Touches only what `is_meant`. Returns it as it is then, if it is there.
pub async fn set(
    client: &Client,
    need: &Need,
    wanted: bool,
    is_meant: fn(&ObjectMeta) -> bool,
) -> kube::Result<Option<ObjectMeta>> {
    let resource = match need.kind {
        Kind::Terraform => ApiResource::erase::<Terraform>(&()),
        Kind::GitRepository => ApiResource::erase::<GitRepository>(&()),
        Kind::Secret => ApiResource::erase::<Secret>(&()),
        Kind::ConfigMap => ApiResource::erase::<ConfigMap>(&()),
    };
    let api = Api::<DynamicObject>::namespaced_with(client.clone(), &need.key.namespace, &resource);
    let mut found = api.get_metadata_opt(&need.key.name).await?;
    // What is being deleted takes no new finalizer.
    let can_change = |it: &ObjectMeta| is_marked(it) != wanted && (!wanted || it.deletion_timestamp.is_none());
    if let Some(old) = found.take_if(|it| is_meant(&it.metadata) && can_change(&it.metadata)) {
        let others = old.finalizers().iter().map(String::as_str).filter(|name| *name != IN_USE_FINALIZER);
        let finalizers: Vec<&str> = others.chain(wanted.then_some(IN_USE_FINALIZER)).collect();
        let patch = finalizers_patch(&old.metadata, &finalizers);
        found = api_error::found(api.patch_metadata(&need.key.name, &patch_params(), &patch).await)?;
    }
    Ok(found.map(|it| it.metadata))
}

pub fn is_marked(metadata: &ObjectMeta) -> bool {
    metadata.finalizers.iter().flatten().any(|name| name == IN_USE_FINALIZER)
}
