//! `furrow migrate`.

mod differences;
mod leftovers;
mod takeover;

use anyhow::{bail, ensure};
use kube::Client;
use serde_json::json;

use super::check::{self, Verdict};
use super::cluster::{Failures, Selection};
use super::output::{Format, Tone, count, paint, say};
use super::prompt::Consent;
use super::wait::Wait;
use crate::rivals::Rival;
use crate::steer::{self, Object, Right};

#[derive(clap::Args)]
#[command(after_help = "Without names it only lists. With names it hands those objects to furrow, after asking.")]
pub struct Args {
    /// Only list, even with names
    #[arg(long, conflicts_with = "finish")]
    dry_run: bool,
    /// Once tofu-controller is gone, take suspend and the label off the objects that were handed over
    #[arg(long, conflicts_with = "output")]
    finish: bool,
    #[command(flatten)]
    consent: Consent,
    #[command(flatten)]
    wait: Wait,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    selection: Selection,
}

pub async fn run(args: Args) -> anyhow::Result<()> {
    let (client, objects) = args.selection.find().await?;
    let rival = check::rivals::live_lease(&client, &Rival::tofu_controller(Vec::new())).await;
    let rival = rival.map_err(|error| steer::Error::api("tell whether tofu-controller is running", &error));
    if args.finish {
        if let Some(lease) = rival? {
            bail!(
                "tofu-controller renews Lease {lease}, and would take the objects back: remove it, and then that Lease"
            );
        }
        return finish(&args, &client, &objects).await;
    }
    if args.selection.names.is_empty() || args.dry_run {
        return list(&args, &client, &objects).await;
    }
    ensure!(args.format.output.is_none(), "-o is for listing: add --dry-run");
    ensure!(!matches!(rival, Ok(None)), "tofu-controller is not running, so furrow serves every object as it is");
    if let Some(finding) = check::crds::check_terraform(&client).await.iter().find(|it| it.verdict == Verdict::Problem)
    {
        bail!("{}. Install furrow first", finding.message);
    }
    for object in &objects {
        let key = object.key();
        Right::on("patch", &key).require(&client).await?;
        for verb in ["get", "delete"] {
            Right::core(verb, "pods", &key.namespace).require(&client).await?;
        }
    }
    args.consent.require()?;
    objects.iter().for_each(|object| print(&args.selection.title(object), object));
    args.consent.ask(&format!("Hand {} to furrow?", count(objects.len(), "object"))).await?;
    let mut failures = Failures::default();
    for object in &objects {
        failures.note(adopt(&args, &client, object).await);
    }
    failures.end()
}

async fn list(args: &Args, client: &Client, objects: &[Object]) -> anyhow::Result<()> {
    let mut cluster = check::crds::check_terraform(client).await;
    cluster.retain(|finding| finding.verdict != Verdict::Ok);
    cluster.extend(leftovers::runner_roles(client, objects).await);
    let entry = |object: &Object| {
        let (key, changes) = (object.key(), differences::of(object));
        json!({"namespace": key.namespace, "name": key.name, "adopted": object.is_adopted(), "changes": changes})
    };
    if args.format.print(&json!({"objects": objects.iter().map(entry).collect::<Vec<_>>(), "cluster": cluster}))? {
        return Ok(());
    }
    objects.iter().for_each(|object| print(&args.selection.title(object), object));
    check::print("The cluster", &cluster);
    if let Some(next) = objects.iter().find(|object| !object.is_adopted()) {
        say!("Nothing is changed. To hand one over: {}", next.command("migrate"));
    }
    Ok(())
}

fn print(title: &str, object: &Object) {
    say!("{}{}", paint(Tone::Bold, title), if object.is_adopted() { " (handed over)" } else { "" });
    let differences = differences::of(object);
    for difference in &differences {
        let tone = if difference.stalls { Tone::Bad } else { Tone::Warn };
        say!("  {}: {}", paint(tone, &difference.field), difference.text);
    }
    if differences.is_empty() {
        say!("  None of its fields behaves differently");
    }
    say!();
}

async fn adopt(args: &Args, client: &Client, object: &Object) -> anyhow::Result<()> {
    let name = object.name();
    if object.is_adopted() && object.spec.suspend {
        say!("{name} is furrow's already");
        return Ok(());
    }
    let adopted = takeover::hand_over(client, object, &args.wait.patience).await?;
    say!("{name} is furrow's. If it comes from Git, set spec.suspend and the label furrow.dev/adopt=true there too");
    if !args.wait.wait {
        return Ok(());
    }
    args.wait.patience.report_check(client, name, &adopted).await
}

async fn finish(args: &Args, client: &Client, objects: &[Object]) -> anyhow::Result<()> {
    ensure!(objects.iter().any(Object::is_adopted), "none of these objects has the label furrow.dev/adopt");
    let mut failures = Failures::default();
    for object in objects.iter().filter(|object| object.is_adopted()) {
        if failures.note(takeover::finish(client, object).await).is_some() {
            say!("{} has neither suspend nor the label now", args.selection.title(object));
        }
    }
    failures.end()
}
