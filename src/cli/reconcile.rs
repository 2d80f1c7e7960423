//! `furrow reconcile` and `furrow replan`.

use std::time::Duration;

use anyhow::{Context, bail};
use jiff::Timestamp;
use kube::Client;
use kube::api::{Patch, PatchParams};
use serde_json::json;

use super::activity::Activity;
use super::cluster::{Failures, Many};
use super::output::say;
use super::plan;
use super::source::{self, Source};
use super::wait::{Wait, report};
use crate::api::RECONCILE_REQUEST_ANNOTATION;
use crate::steer::{self, FIELD_MANAGER, Object};

const LOOK_EVERY: Duration = Duration::from_millis(250);

#[derive(clap::Args)]
pub struct Args {
    /// Have the source fetched first, and wait for that
    #[arg(long)]
    with_source: bool,
    #[command(flatten)]
    wait: Wait,
    #[command(flatten)]
    objects: Many,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Reconcile,
    Replan,
}

pub async fn run(args: Args, kind: Kind) -> anyhow::Result<()> {
    let (client, objects) = args.objects.find().await?;
    let (mut failures, mut asked, mut fetched) = (Failures::default(), Vec::new(), Vec::new());
    for object in &objects {
        let request = async {
            object.require_active()?;
            let source = (object.spec.source_ref.kind, object.source());
            if args.with_source && !fetched.contains(&source) {
                fetch(&client, object, args.wait.patience.timeout).await?;
                fetched.push(source);
            }
            let (request, what) = match kind {
                Kind::Reconcile => (steer::reconcile(&client, &object.key()).await?, "reconcile"),
                Kind::Replan => (steer::replan(&client, &object.key()).await?, "replan"),
            };
            say!("Asked for a {what} of {}", args.objects.selection.title(object));
            anyhow::Ok((object, request))
        };
        asked.extend(failures.note(request.await));
    }
    for (object, request) in asked.into_iter().filter(|_| args.wait.wait) {
        let outcome = async {
            let now = args.wait.patience.answer(&client, object, &request).await?;
            let title = args.objects.selection.title(&now);
            match kind {
                Kind::Reconcile => report(&title, object, &now),
                Kind::Replan => plan::show_or_report(&client, &title, object, &now).await,
            }
        };
        failures.note(outcome.await);
    }
    failures.end()
}

async fn fetch(client: &Client, object: &Object, limit: Duration) -> anyhow::Result<()> {
    let (key, request) = (object.source(), Timestamp::now().to_string());
    let api = source::api(client, object).with_context(|| format!("no source can be named {key}"))?;
    let patch = Patch::Merge(json!({"metadata": {"annotations": {RECONCILE_REQUEST_ANNOTATION: request}}}));
    let params = PatchParams { field_manager: Some(FIELD_MANAGER.into()), ..PatchParams::default() };
    let asked = api.patch(&key.name, &params, &patch).await;
    let asked = asked.map_err(|error| steer::Error::api(&format!("ask for a fetch of {key}"), &error))?;
    if asked.data["spec"]["suspend"] == true {
        bail!("the source {key} is suspended");
    }
    let answer = async {
        let mut activity = Activity::default();
        loop {
            activity.say(format!("waiting for {key} to be fetched"));
            match Source::of(client, object).await {
                source if source.handled_request.as_ref() == Some(&request) => return source,
                _ => tokio::time::sleep(LOOK_EVERY).await,
            }
        }
    };
    let limit = if limit.is_zero() { Duration::MAX } else { limit };
    let source =
        tokio::time::timeout(limit, answer).await.ok().with_context(|| format!("timed out waiting for {key}"))?;
    if let Some(problem) = &source.problem {
        bail!("can't fetch {key}: {problem}");
    }
    say!("Fetched {}", source.line(&object.key().namespace));
    Ok(())
}
