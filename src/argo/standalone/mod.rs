//! `--argo standalone`: furrow does the work of Argo CD's application controller.
//!
//! Each Application has a worker of its own, so none waits for another's repository. What a sync has done is in the
//! Application's status, and what it owns is marked on the objects, so a worker's memory is only a cache.

mod automation;
mod cascade;
mod compare;
mod desired;
mod difference;
mod index;
mod kinds;
mod memory;
mod objects;
mod operation;
mod progress;
mod reconcile;
mod removal;
mod rival;
mod status;
mod sync;
mod tracking;
mod workers;

use std::time::Duration;

use futures::StreamExt;
use kube::Api;
use kube::api::{DynamicObject, ListParams};
use kube::runtime::{WatchStreamExt, watcher};

use self::index::Index;
use self::objects::Objects;
use self::workers::Wakes;
use super::generated::Generator;
use super::repository::Fetcher;
use super::{Context, application};
use crate::api_error;

const LOOK_FOR_CRDS_EVERY: Duration = Duration::from_secs(5);

/// What the workers share.
struct Shared<'a> {
    context: &'a Context,
    fetcher: Fetcher,
    generator: Generator,
    objects: Objects,
    index: Index,
    wakes: Wakes,
}

pub async fn run(context: Context) {
    wait_for_crds(&context).await;
    rival::defer(&context, async || serve(&context).await).await;
}

async fn serve(context: &Context) {
    let shared = Shared {
        context,
        fetcher: Fetcher::new(context),
        generator: Generator::new(context),
        objects: Objects::new(context.client.clone()),
        index: Index::new(&context.args),
        wakes: Wakes::default(),
    };
    let project_changes = watcher(projects(context), watcher::Config::default()).default_backoff().touched_objects();
    let follow_projects = project_changes.for_each(async |change| match change {
        Ok(_) => shared.wakes.wake_all(),
        Err(error) => tracing::warn!(kind = "AppProject", "a watch failed, and will be started again: {error}"),
    });
    tracing::info!("serving Argo CD Applications");
    tokio::select! {
        () = workers::run(&shared) => {}
        () = shared.index.run(&context.client, &shared.wakes) => {}
        () = shared.generator.run() => {}
        () = follow_projects => {}
    }
}

async fn wait_for_crds(context: &Context) {
    let mut last_complaint = String::new();
    loop {
        let one = ListParams::default().limit(1);
        let listed = applications(context, None).list_metadata(&one).await;
        let complaint = match api_error::found(listed.and(projects(context).list_metadata(&one).await)) {
            Ok(Some(_)) => return,
            Ok(None) => "Argo CD's CRDs are not installed: run `furrow crds --argo | kubectl apply -f -`".to_owned(),
            Err(error) => api_error::describe(&error),
        };
        if complaint != last_complaint {
            tracing::warn!("waiting to serve Applications: {complaint}");
        }
        last_complaint = complaint;
        tokio::time::sleep(LOOK_FOR_CRDS_EVERY).await;
    }
}

fn applications(context: &Context, namespace: Option<&str>) -> Api<DynamicObject> {
    let (client, resource) = (context.client.clone(), application::resource("Application"));
    match namespace {
        Some(namespace) => Api::namespaced_with(client, namespace, &resource),
        None => Api::all_with(client, &resource),
    }
}

fn projects(context: &Context) -> Api<DynamicObject> {
    Api::namespaced_with(context.client.clone(), &context.args.argo_namespace, &application::resource("AppProject"))
}
