//! Keeps furrow off Applications while Argo CD's own application controller runs.
//!
//! Only Argo's namespace counts, or any tenant could stop furrow for all.

use std::collections::hash_map::{Entry, HashMap};
use std::time::{Duration, Instant};

use k8s_openapi::api::apps::v1::{Deployment, StatefulSet};
use k8s_openapi::api::core::v1::Pod;
use kube::api::{ApiResource, DynamicObject, ListParams};
use kube::{Api, Resource, ResourceExt};

use super::applications;
use crate::api_error;
use crate::argo::{Context, application};
use crate::events::Notice;
use crate::rivals::TELL_EVERY;

const SELECTOR: &str = "app.kubernetes.io/name=argocd-application-controller";
const LOOK_EVERY: Duration = Duration::from_secs(5);

/// Runs `serve` whenever Argo's controller is known not to be live.
pub async fn defer(context: &Context, serve: impl AsyncFn()) {
    loop {
        stand_back(context).await;
        let appears = async {
            while !matches!(look(context).await, Ok(Some(_))) {
                tokio::time::sleep(LOOK_EVERY).await;
            }
        };
        tokio::select! { () = serve() => return, () = appears => {} }
    }
}

async fn stand_back(context: &Context) {
    let mut last_complaint = String::new();
    let mut told = HashMap::<Option<String>, Instant>::new();
    loop {
        let complaint = match look(context).await {
            Ok(None) => return,
            Ok(Some(rival)) => {
                let complaint = format!(
                    "Argo CD's application controller is running ({rival}). Scale it to 0, or run furrow beside it \
                     with --argo companion"
                );
                told.retain(|_, at| at.elapsed() < TELL_EVERY);
                let listed = applications(context, None).list(&ListParams::default()).await;
                for app in listed.into_iter().flatten().filter(application::is_served) {
                    if let Entry::Vacant(entry) = told.entry(app.uid()) {
                        entry.insert(Instant::now());
                        let message = format!("furrow leaves this alone while {complaint}");
                        let reference = app.object_ref(&application::resource("Application"));
                        context
                            .events
                            .publish(&reference, Notice::warning("AnotherControllerIsRunning", message))
                            .await;
                    }
                }
                complaint
            }
            Err(error) => format!("can't look for Argo CD's application controller: {}", api_error::describe(&error)),
        };
        if complaint != last_complaint {
            tracing::warn!("serving no Applications: {complaint}");
        }
        last_complaint = complaint;
        tokio::time::sleep(LOOK_EVERY).await;
    }
}

/// Names what shows it to be live.
async fn look(context: &Context) -> kube::Result<Option<String>> {
    let namespace = &context.args.argo_namespace;
    for kind in
        [ApiResource::erase::<StatefulSet>(&()), ApiResource::erase::<Deployment>(&()), ApiResource::erase::<Pod>(&())]
    {
        let api = Api::<DynamicObject>::namespaced_with(context.client.clone(), namespace, &kind);
        if let Some(live) = api.list(&ListParams::default().labels(SELECTOR)).await?.into_iter().find(is_meant_to_run) {
            return Ok(Some(format!("{} {namespace}/{}", kind.kind, live.name_any())));
        }
    }
    Ok(None)
}

/// Readiness doesn't count, or furrow would take over and prune each time that Argo's controller restarts.
fn is_meant_to_run(object: &DynamicObject) -> bool {
    object.data["spec"]["replicas"] != 0
        && !matches!(object.data["status"]["phase"].as_str(), Some("Succeeded" | "Failed"))
}
