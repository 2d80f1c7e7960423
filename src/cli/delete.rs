//! `furrow delete`.

use kube::Client;
use kube::api::{DeleteParams, Preconditions};
use serde_json::json;

use super::cluster::{Failures, Many};
use super::follow::Follower;
use super::output::{Exit, say};
use super::prompt::Consent;
use super::wait::{Wait, report};
use crate::api::ABANDON_ANNOTATION;
use crate::steer::{self, Object, Right};
use crate::text;

const LONGEST_LIST: usize = 1000;

#[derive(clap::Args)]
#[command(after_help = "It asks first if resources will be destroyed or abandoned, or if no object is named.")]
pub struct Args {
    /// Leave the resources, whatever destroyResourcesOnDeletion says; this also ends a deletion that is stuck
    #[arg(long)]
    abandon: bool,
    #[command(flatten)]
    consent: Consent,
    #[command(flatten)]
    wait: Wait,
    #[command(flatten)]
    objects: Many,
}

pub async fn run(args: Args) -> anyhow::Result<()> {
    let (client, objects) = args.objects.find().await?;
    for object in &objects {
        for verb in ["delete"].into_iter().chain(args.abandon.then_some("patch")) {
            Right::on(verb, &object.key()).require(&client).await?;
        }
    }
    if let Some(question) = args.question(&objects) {
        args.consent.ask(&question).await?;
    }
    let (mut failures, mut deleted) = (Failures::default(), Vec::new());
    for object in &objects {
        if failures.note(delete(&client, object, args.abandon).await).is_some() {
            let fate = if args.destroys(object) { "are destroyed first" } else { "and its state stay" };
            say!("Deleting {}. Its resources {fate}", args.objects.selection.title(object));
            deleted.push(object);
        }
    }
    for object in deleted.into_iter().filter(|_| args.wait.wait) {
        failures.note(args.see_off(&client, object).await);
    }
    failures.end()
}

impl Args {
    fn destroys(&self, object: &Object) -> bool {
        would_destroy(object) && !self.abandon
    }

    fn question(&self, objects: &[Object]) -> Option<String> {
        let selection = &self.objects.selection;
        let titles = |is_meant: fn(&Object) -> bool| -> Vec<String> {
            objects.iter().filter(|object| is_meant(object)).map(|object| selection.title(object)).collect()
        };
        let (all, destroying) = (titles(|_| true), titles(would_destroy));
        let fate = if self.abandon { "leave behind" } else { "DESTROY" };
        let (delete, resources) = match all.as_slice() {
            [only] => (format!("Delete {only}"), "its resources".to_owned()),
            _ => (
                format!("Delete {} objects ({})", all.len(), text::list(&all, LONGEST_LIST)),
                format!("the resources of {}", text::list(&destroying, LONGEST_LIST)),
            ),
        };
        match destroying.is_empty() {
            true => selection.names.is_empty().then(|| format!("{delete}?")),
            false => Some(format!("{delete}, and {fate} {resources}?")),
        }
    }

    async fn see_off(&self, client: &Client, object: &Object) -> anyhow::Result<()> {
        let title = self.objects.selection.title(object);
        // Only a destroy can come to need a person. For any other, the status may be from before the deletion.
        let is_stuck = |now: &Object| self.destroys(object) && now.situation().needs_person;
        match Follower::new(client, object).until(self.wait.patience.timeout, is_stuck).await? {
            None => say!("{title} is deleted"),
            Some(stuck) => return report(&title, object, &stuck).and(Err(Exit(1).into())),
        }
        Ok(())
    }
}

fn would_destroy(object: &Object) -> bool {
    object.destroys_on_deletion() && object.annotation(ABANDON_ANNOTATION) != Some("true")
}

async fn delete(client: &Client, object: &Object, abandon: bool) -> steer::Result<()> {
    let (key, uid) = (object.key(), object.metadata.uid.clone());
    if abandon {
        steer::patch(client, &key, json!({"metadata": {"uid": uid, "annotations": {ABANDON_ANNOTATION: "true"}}}))
            .await?;
    }
    let params = DeleteParams::default().preconditions(Preconditions { uid, resource_version: None });
    let deleted = steer::api(client, Some(&key.namespace)).delete(&key.name, &params).await;
    crate::api_error::found(deleted).map(drop).map_err(|error| steer::Error::api(&format!("delete {key}"), &error))
}
