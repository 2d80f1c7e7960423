//! `furrow drift`.

use jiff::Timestamp;
use kube::Client;
use serde::Serialize;

use super::cluster::Selection;
use super::output::{Exit, Format, Tone, age, count, note, paint, say};
use crate::conditions::READY;
use crate::object_key::ObjectKey;
use crate::protocol::{DriftedAttribute, DriftedResource};
use crate::steer::{self, Object, Phase};

#[derive(clap::Args)]
#[command(after_help = "It reports the last check, and `furrow reconcile --wait` makes a new one.\n\
                        The exit code is 2 if anything has drifted, and 1 if nothing is known or on an error.")]
pub struct Args {
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    selection: Selection,
}

#[derive(Serialize)]
struct Drifted {
    #[serde(flatten)]
    key: ObjectKey,
    since: Option<Timestamp>,
    /// Their values are empty for someone who may read no Secret.
    resources: Vec<DriftedResource>,
    omitted: u32,
}

pub async fn run(args: Args) -> anyhow::Result<()> {
    let (client, objects) = args.selection.find().await?;
    let (mut found, mut clean) = (Vec::new(), 0);
    for object in &objects {
        match (read(&client, object).await, doubt(object)) {
            (Some(drifted), _) => found.push((object, drifted)),
            (None, Some(why)) => note!("{}: drift is not known, since {why}", args.selection.title(object)),
            (None, None) => clean += 1,
        }
    }
    if !args.format.print(&found.iter().map(|(_, drifted)| drifted).collect::<Vec<_>>())? {
        for (index, (object, drifted)) in found.iter().enumerate() {
            say!("{}{}", if index == 0 { "" } else { "\n" }, describe(&args.selection.title(object), object, drifted));
        }
        if found.is_empty() && clean > 0 {
            say!("No drift in {}", count(clean, "object"));
        }
    }
    match (found.len(), clean) {
        (0, 0) => Err(Exit(1).into()),
        (0, _) => Ok(()),
        _ => Err(Exit(2).into()),
    }
}

async fn read(client: &Client, object: &Object) -> Option<Drifted> {
    let (key, reported) = (object.key(), object.status.drift.as_ref()?);
    if let Ok(Some(episode)) = steer::drift(client, object).await {
        let (resources, omitted) = (episode.drift.resources, episode.drift.omitted);
        return Some(Drifted { key, since: Some(episode.since), resources, omitted });
    }
    let attribute = |path: &String| DriftedAttribute { path: path.clone(), ..DriftedAttribute::default() };
    let resources = reported.resources.iter().map(|it| DriftedResource {
        address: it.address.clone(),
        action: it.action.clone(),
        attributes: it.attributes.iter().map(attribute).collect(),
        omitted: 0,
    });
    let (since, omitted) = (reported.since.as_ref().map(|time| time.0), reported.omitted.try_into().unwrap_or(0));
    Some(Drifted { key, since, resources: resources.collect(), omitted })
}

/// Why a status without drift doesn't show that there is none.
fn doubt(object: &Object) -> Option<&'static str> {
    let status = &object.status;
    match object.situation().phase {
        _ if object.spec.disable_drift_detection => Some("it has disableDriftDetection"),
        Phase::Suspended => Some("it is suspended"),
        _ if status.last_check_at.is_none() => Some("it has not been checked"),
        Phase::Stalled | Phase::Failed | Phase::Locked => Some("its checks fail"),
        _ if object.is_glass_broken() => Some("a person works in its runner"),
        _ if object.condition(READY).is_some_and(|it| it.reason == "DependencyNotReady") => {
            Some("it waits for a dependency")
        }
        _ => None,
    }
}

fn describe(title: &str, object: &Object, drifted: &Drifted) -> String {
    let resources = count(drifted.resources.len() + drifted.omitted as usize, "resource");
    let since = drifted.since.map(|since| format!(", found {} ago", age(since))).unwrap_or_default();
    let mut lines = vec![format!("{}: drift in {resources}{since}", paint(Tone::Bold, title))];
    for DriftedResource { address, action, attributes, omitted } in &drifted.resources {
        let (tone, finding) = match action.as_str() {
            "create" => (Tone::Bad, "is missing"),
            "delete" => (Tone::Bad, "should not be there"),
            "replace" => (Tone::Bad, "has changed, and must be replaced"),
            _ => (Tone::Warn, "has changed"),
        };
        lines.push(format!("  {} {finding}", paint(tone, address)));
        lines.extend(attributes.iter().map(|DriftedAttribute { path, found, wanted }| match found.is_empty() {
            true => format!("      {path}"),
            // Both are masked or cut short.
            false if found == wanted => format!("      {path} differs: {found}"),
            false => {
                format!("      {path} is {}, and should be {}", paint(Tone::Bad, found), paint(Tone::Good, wanted))
            }
        }));
        lines.extend((*omitted > 0).then(|| format!("      and {omitted} more")));
    }
    lines.extend((drifted.omitted > 0).then(|| format!("  and {} more", drifted.omitted)));
    lines.extend(object.approvable().ok().map(|_| format!("  To repair it: {}", object.command("approve"))));
    lines.join("\n")
}
