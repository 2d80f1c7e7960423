//! What makes the companion look at an Application.

use futures::StreamExt;
use k8s_openapi::api::core::v1::{Namespace, Secret};
use kube::Api;
use kube::api::DynamicObject;
use kube::runtime::reflector::{self, ObjectRef, Store};
use kube::runtime::{Controller, WatchStreamExt, watcher};
use serde_json::json;

use crate::api::GitRepository;
use crate::argo::Context;
use crate::argo::application::{self, is_served};
use crate::argo::generated::LABEL;
use crate::argo::repository::CREDENTIALS;
use crate::watch;

pub fn controller(context: &Context) -> Controller<DynamicObject> {
    let resource = application::resource("Application");
    let writer = reflector::store::Writer::new(resource.clone());
    let apps = writer.as_reader();
    let changes = watcher(Api::all_with(context.client.clone(), &resource), watcher::Config::default())
        .default_backoff()
        .modify(trim)
        .reflect(writer)
        .touched_objects()
        .filter(|seen| std::future::ready(seen.as_ref().map_or(true, is_served)));
    let all = watcher::Config::default;
    let credentials = all().labels(CREDENTIALS).fields(&format!("metadata.namespace={}", context.args.argo_namespace));
    let [for_namespace, for_source, for_secret] = [(); 3].map(|()| apps.clone());
    Controller::for_stream_with(changes, apps, resource)
        .watches_stream(watch::changes::<Namespace>(&context.client, all()), move |it| {
            served(&for_namespace, |app| destination(app) == it.metadata.name.as_deref())
        })
        .watches_stream(watch::changes::<GitRepository>(&context.client, all().labels(LABEL)), move |it| {
            served(&for_source, |app| {
                app.metadata.name == it.metadata.name && destination(app) == it.metadata.namespace.as_deref()
            })
        })
        .watches_stream(watch::changes::<Secret>(&context.client, credentials), move |_| served(&for_secret, |_| true))
}

/// The cache holds every Application of the cluster, so it keeps only what picks those to wake.
fn trim(app: &mut DynamicObject) {
    let spec = &app.data["spec"];
    app.data = json!({"spec": {"destination": spec["destination"], "syncPolicy": spec["syncPolicy"]}});
    (app.metadata.managed_fields, app.metadata.annotations) = (None, None);
}

fn destination(app: &DynamicObject) -> Option<&str> {
    app.data["spec"]["destination"]["namespace"].as_str()
}

fn served(apps: &Store<DynamicObject>, is_concerned: impl Fn(&DynamicObject) -> bool) -> Vec<ObjectRef<DynamicObject>> {
    let concerned = apps.state().into_iter().filter(|app| is_served(app) && is_concerned(app));
    concerned.map(|app| ObjectRef::from_obj_with(&*app, application::resource("Application"))).collect()
}
