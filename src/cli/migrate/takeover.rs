//! Takes one object from a running tofu-controller.

use std::time::Instant;

use anyhow::bail;
use k8s_openapi::api::core::v1::Pod;
use kube::api::{DeleteParams, ObjectMeta, Preconditions};
use kube::{Api, Client};
use serde_json::json;

use crate::api::ADOPT_LABEL;
use crate::api_error;
use crate::cli::activity::Activity;
use crate::cli::wait::Patience;
use crate::conditions::READY;
use crate::run::pod_name;
use crate::steer::{self, Object};
use crate::store::{self, Lock, Store};

/// Each step is safe to repeat, so one that is cut short can be run again.
pub async fn hand_over(client: &Client, object: &Object, patience: &Patience) -> anyhow::Result<Object> {
    let (key, began, mut activity) = (object.key(), Instant::now(), Activity::default());
    steer::patch(client, &key, json!({"spec": {"suspend": true}})).await?;
    let idle = steer::until(client, object, async |now: Option<&Object>| {
        let text = match work_in_progress(client, now.unwrap_or(object)).await {
            Ok(Some(work)) => format!("{}: {work}", key.name),
            Ok(None) => return Some(Ok(())),
            Err(error) => return Some(Err(error.message)),
        };
        activity.say(text.clone());
        (!patience.timeout.is_zero() && began.elapsed() >= patience.timeout).then(|| Err(format!("timed out: {text}")))
    });
    if let Err(why) = idle.await? {
        bail!("{why}. It is suspended, and not handed over: run this again");
    }
    // furrow's runner needs the name.
    if let Some(pod) = old_runner(client, object).await? {
        let params = DeleteParams::default().preconditions(Preconditions { uid: pod.uid, resource_version: None });
        let deleted = Api::<Pod>::namespaced(client.clone(), &key.namespace).delete(&pod_name(&key), &params).await;
        api_error::found(deleted).map_err(|error| steer::Error::api("delete tofu-controller's runner", &error))?;
    }
    Ok(steer::patch(client, &key, json!({"metadata": {"labels": {ADOPT_LABEL: "true"}}})).await?)
}

/// In one write, so that the object never stops.
pub async fn finish(client: &Client, object: &Object) -> steer::Result<Object> {
    steer::patch(client, &object.key(), json!({"metadata": {"labels": {ADOPT_LABEL: null}}, "spec": {"suspend": null}}))
        .await
}

/// Without its runner, nothing of tofu-controller's can be at work, whatever the status says.
async fn work_in_progress(client: &Client, object: &Object) -> steer::Result<Option<String>> {
    if old_runner(client, object).await?.is_none() {
        return Ok(None);
    }
    if let Some(ready) = object.condition(READY).filter(|ready| ready.reason == "Progressing") {
        return Ok(Some(format!("tofu-controller is at work ({})", ready.message)));
    }
    let store = Store::without_ledger(client, &object.key()).0.at(object.place().as_ref());
    Ok(match store.read_lock().await?.lock {
        Lock::Foreign { who, .. } => Some(format!("its state is locked by {who}")),
        _ => None,
    })
}

async fn old_runner(client: &Client, object: &Object) -> steer::Result<Option<ObjectMeta>> {
    let key = object.key();
    let pod = Api::<Pod>::namespaced(client.clone(), &key.namespace).get_metadata_opt(&pod_name(&key)).await;
    let pod = pod.map_err(|error| steer::Error::api("look for tofu-controller's runner", &error))?;
    Ok(pod.map(|pod| pod.metadata).filter(|pod| store::owner_of(pod).is_none()))
}
