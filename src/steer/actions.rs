//! Changing an object. Each change needs only the rights to get and patch it.

use jiff::Timestamp;
use kube::Client;
use kube::api::{Patch, PatchParams};
use serde_json::{Value, json};

use super::{Error, ErrorKind, Object, Result, api, find, username};
use crate::api::{
    ADOPT_LABEL, APPROVE_ANNOTATION, APPROVER_ANNOTATION, RECONCILE_REQUEST_ANNOTATION, REPLAN_ANNOTATION,
};
use crate::api_error;
use crate::object_key::{ObjectKey, is_valid_name};

/// Not `kubectl`, whose fields Flux takes back.
pub const FIELD_MANAGER: &str = "furrow-cli";
/// The controller's own writes to the status make a request conflict.
const ATTEMPTS: usize = 10;

/// Approves the plan `id`, if that is the one that waits. The annotation leaves `auto` on, and no sync undoes it.
pub async fn approve(client: &Client, key: &ObjectKey, id: &str) -> Result<Object> {
    let user = username(client).await;
    let sign = |object: &Object| {
        let id = object.approvable_as(id)?;
        let signature = user.as_ref().map(|user| format!("{id} {user}"));
        Ok(json!({APPROVE_ANNOTATION: id, APPROVER_ANNOTATION: signature}))
    };
    annotate(client, key, &format!("approve the plan of {key}"), sign).await
}

/// Writes the annotations that `change` gives, unless the object has changed since `change` saw it.
pub(super) async fn annotate(
    client: &Client,
    key: &ObjectKey,
    attempt: &str,
    mut change: impl FnMut(&Object) -> Result<Value>,
) -> Result<Object> {
    for _ in 0..ATTEMPTS {
        let object = find(client, key).await?;
        let metadata = json!({"resourceVersion": object.metadata.resource_version, "annotations": change(&object)?});
        match send(client, key, json!({"metadata": metadata})).await {
            Err(error) if api_error::is_conflict(&error) => {}
            sent => return sent.map_err(|error| Error::api(attempt, &error)),
        }
    }
    Err(Error::new(ErrorKind::Refused, format!("{key} keeps changing: try again")))
}

/// Gives the request, which `status.lastHandledReconcileAt` repeats once it is answered.
pub async fn reconcile(client: &Client, key: &ObjectKey) -> Result<String> {
    request(client, key, &[RECONCILE_REQUEST_ANNOTATION]).await
}

/// A reconcile in which floating provider and module versions move.
pub async fn replan(client: &Client, key: &ObjectKey) -> Result<String> {
    request(client, key, &[RECONCILE_REQUEST_ANNOTATION, REPLAN_ANNOTATION]).await
}

pub async fn suspend(client: &Client, key: &ObjectKey) -> Result<Object> {
    set_suspend(client, key, json!(true)).await
}

pub async fn resume(client: &Client, key: &ObjectKey) -> Result<Object> {
    set_suspend(client, key, Value::Null).await
}

pub async fn patch(client: &Client, key: &ObjectKey, merge_patch: Value) -> Result<Object> {
    if !is_valid_name(&key.namespace) || !is_valid_name(&key.name) {
        return find(client, key).await;
    }
    send(client, key, merge_patch).await.map_err(|error| Error::api(&format!("change {key}"), &error))
}

async fn set_suspend(client: &Client, key: &ObjectKey, value: Value) -> Result<Object> {
    let object = find(client, key).await?;
    if object.is_adopted() {
        let message = format!(
            "{} has the label {ADOPT_LABEL}, so its suspend stops tofu-controller and not furrow. Remove the label to \
             pause it, or end the migration: {}",
            key.name,
            object.command_with("migrate", "--finish")
        );
        return Err(Error::new(ErrorKind::Refused, message));
    }
    patch(client, key, json!({"spec": {"suspend": value}})).await
}

async fn request(client: &Client, key: &ObjectKey, annotations: &[&str]) -> Result<String> {
    find(client, key).await?.require_active()?;
    let token = Timestamp::now().to_string();
    let annotations: Value = annotations.iter().map(|name| (*name, token.as_str())).collect();
    patch(client, key, json!({"metadata": {"annotations": annotations}})).await?;
    Ok(token)
}

async fn send(client: &Client, key: &ObjectKey, merge_patch: Value) -> kube::Result<Object> {
    let params = PatchParams { field_manager: Some(FIELD_MANAGER.into()), ..PatchParams::default() };
    api(client, Some(&key.namespace)).patch(&key.name, &params, &Patch::Merge(merge_patch)).await.map(Object::from)
}
