//! Follows an operation until the controller ends it.

use std::pin::pin;
use std::time::Duration;

use anyhow::{Context, bail};
use futures::{StreamExt, stream};
use kube::api::{DynamicObject, WatchEvent, WatchParams};
use kube::{Api, ResourceExt};
use serde_json::Value;
use tokio::time::{sleep, timeout};

use crate::api_error;
use crate::cli::output::note;

/// A controller that is at work begins well within this.
const PATIENCE: Duration = Duration::from_secs(10);
const PAUSE: Duration = Duration::from_secs(1);

/// Gives the Application as it was when its operation ended.
pub async fn to_its_end(
    api: &Api<DynamicObject>,
    mut app: DynamicObject,
    limit: Duration,
) -> anyhow::Result<DynamicObject> {
    let limit = if limit.is_zero() { Duration::MAX } else { limit };
    match timeout(limit, follow(api, &mut app)).await {
        Ok(ended) => ended.map(|()| app),
        Err(_) if state(&app).is_null() => bail!("timed out. {} {}", unclaimed(&app), way_out(&app)),
        Err(_) => bail!("timed out, and the sync goes on. {}", way_out(&app)),
    }
}

async fn follow(api: &Api<DynamicObject>, app: &mut DynamicObject) -> anyhow::Result<()> {
    // Every version is seen, as automation may begin the next operation at once.
    let mut versions = pin!(versions_after(api, app));
    let mut patience = pin!(sleep(PATIENCE));
    let mut is_overdue = false;
    while !app.data["operation"].is_null() {
        tokio::select! {
            next = versions.next() => {
                let next = next.context("the Application was deleted during the sync")?;
                let message = &state(&next)["message"];
                let is_news = !next.data["operation"].is_null() && *message != state(app)["message"];
                if let Some(message) = message.as_str().filter(|message| is_news && !message.is_empty()) {
                    note!("{}", printable(message));
                }
                *app = next;
            }
            () = &mut patience, if !is_overdue && state(app).is_null() => {
                is_overdue = true;
                note!("{} Still waiting.", unclaimed(app));
            }
        }
    }
    Ok(())
}

/// Ends when the Application is gone.
fn versions_after<'a>(
    api: &'a Api<DynamicObject>,
    app: &DynamicObject,
) -> impl futures::Stream<Item = DynamicObject> + use<'a> {
    stream::unfold(app.clone(), move |last| async move {
        let next = next_version(api, &last).await.filter(|next| next.uid() == last.uid())?;
        Some((next.clone(), next))
    })
}

async fn next_version(api: &Api<DynamicObject>, last: &DynamicObject) -> Option<DynamicObject> {
    let name = last.name_any();
    let only_it = WatchParams::default().fields(&format!("metadata.name={name}")).disable_bookmarks();
    loop {
        if let Ok(events) = api.watch(&only_it, &last.resource_version().unwrap_or_default()).await {
            match pin!(events).next().await {
                Some(Ok(WatchEvent::Added(app) | WatchEvent::Modified(app))) => return Some(app),
                Some(Ok(WatchEvent::Deleted(_))) => return None,
                _ => {}
            }
        }
        // The watch broke, is too old, or is not allowed.
        sleep(PAUSE).await;
        match api_error::found(api.get(&name).await) {
            Ok(app) => return app,
            Err(error) => note!("Can't read the Application, and will try again: {}", api_error::describe(&error)),
        }
    }
}

/// A message quotes file names and a run's output, which must not steer the terminal.
pub fn printable(message: &str) -> String {
    message.replace(|letter: char| letter.is_control() && letter != '\n', " ")
}

pub fn state(app: &DynamicObject) -> &Value {
    &app.data["status"]["operationState"]
}

fn unclaimed(app: &DynamicObject) -> String {
    let cause = match app.annotations().get("argocd.argoproj.io/skip-reconcile").is_some_and(|it| it == "true") {
        true => "the annotation argocd.argoproj.io/skip-reconcile pauses the Application",
        false => "it needs Argo CD's application controller, or furrow with --argo standalone",
    };
    format!("Nothing has picked up the sync: {cause}.")
}

/// How to be rid of the operation that the Application has.
pub fn way_out(app: &DynamicObject) -> String {
    let (verb, patch) = match state(app)["phase"].as_str() {
        Some("Running" | "Terminating") => ("stop", r#"{"status":{"operationState":{"phase":"Terminating"}}}"#),
        _ => ("withdraw", r#"{"operation":null}"#),
    };
    let (namespace, name) = (app.namespace().unwrap_or_default(), app.name_any());
    format!("To {verb} it: kubectl -n {namespace} patch applications.argoproj.io {name} --type merge -p '{patch}'")
}
