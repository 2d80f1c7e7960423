//! `furrow approve`.

use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow, bail, ensure};
use kube::Client;

use super::cluster::Target;
use super::follow::Follower;
use super::manifest::Manifest;
use super::output::{Exit, Tone, paint, say};
use super::plan;
use super::prompt::Consent;
use super::wait::{Patience, report};
use crate::steer::{self, ErrorKind, Object, Phase, Right};
use crate::store::PlanText;

/// The plan is approved, and something other than a person keeps its apply from beginning.
const NOT_YET: Exit = Exit(3);

#[derive(clap::Args)]
#[command(after_help = "The exit code is 3 if the plan is approved, but must wait for an apply window or a thaw.")]
pub struct Args {
    /// Approve this plan and no other
    #[arg(long, value_name = "ID")]
    plan: Option<String>,
    /// Write the approval into this manifest, for committing, and leave the cluster alone
    #[arg(short = 'f', long = "filename", value_name = "FILE", conflicts_with = "no_wait")]
    file: Option<PathBuf>,
    /// Don't follow the apply
    #[arg(long, conflicts_with = "timeout")]
    no_wait: bool,
    #[command(flatten)]
    patience: Patience,
    #[command(flatten)]
    consent: Consent,
    #[command(flatten)]
    target: Target,
}

pub async fn run(args: Args) -> anyhow::Result<()> {
    let (client, object) = args.target.find().await?;
    let id = match args.waiting_id(&object) {
        Err(error) if error.kind == ErrorKind::PlanChanged => {
            return changed(&args, &client, &object, error.message).await;
        }
        id => id?.to_owned(),
    };
    if let Some(file) = &args.file {
        return write(&args, &client, object, file).await;
    }
    Right::on("patch", &object.key()).require(&client).await?;
    let id = match (args.consent.yes, &args.plan) {
        (true, Some(_)) => id,
        (true, None) => bail!("--yes needs --plan, so that no plan is approved unread: {id} is waiting"),
        (false, _) => ask(&args, &client, &object).await?,
    };
    let approved = loop {
        match steer::approve(&client, &object.key(), &id).await {
            Err(error) if matches!(error.kind, ErrorKind::PlanChanged | ErrorKind::NoPlan) => {}
            approved => break approved?,
        }
        // While it plans again no plan waits, and the result may be the very one that was read.
        let now = args.patience.until(&client, &object, Object::is_settled).await;
        let now = now.map_err(|error| anyhow!("{id} is not approved: {error:#}"))?;
        if now.approvable_as(&id).is_err() {
            return changed(&args, &client, &now, format!("{id} is not approved: it no longer waits")).await;
        }
    };
    say!("Approved {id}");
    if args.no_wait { Ok(()) } else { follow(&args, &client, &approved, &id).await }
}

impl Args {
    fn waiting_id<'a>(&self, object: &'a Object) -> steer::Result<&'a str> {
        self.plan.as_ref().map_or_else(|| object.approvable(), |id| object.approvable_as(id))
    }

    /// The plan may have moved on since the object was read.
    async fn read_plan(&self, client: &Client, object: Object) -> steer::Result<(Object, PlanText)> {
        let (object, plan) = plan::read(client, object).await?;
        self.waiting_id(&object)?;
        Ok((object, plan))
    }
}

/// Gives the id of the plan that was shown.
async fn ask(args: &Args, client: &Client, object: &Object) -> anyhow::Result<String> {
    ensure!(args.consent.require().is_ok(), "there is no terminal to ask at: add --plan ID --yes");
    let (object, plan) = match args.read_plan(client, object.clone()).await {
        Err(error) if error.kind == ErrorKind::Forbidden => {
            bail!("can't show the plan: {error}. If you have read it elsewhere, add --plan ID --yes")
        }
        read => read?,
    };
    plan::print(&object, &plan);
    args.consent.ask(&format!("Apply {} to {}?", plan.id, object.key())).await?;
    Ok(plan.id)
}

/// It asks nothing: the approval is the commit.
async fn write(args: &Args, client: &Client, mut object: Object, file: &Path) -> anyhow::Result<()> {
    let about_file = || file.display().to_string();
    let manifest = Manifest::find(file, &object.key()).with_context(about_file)?;
    if args.plan.is_none() {
        let plan;
        (object, plan) = args.read_plan(client, object).await?;
        plan::print(&object, &plan);
    }
    let id = args.waiting_id(&object)?;
    let field = manifest.approve(id, object.applies_by_itself()).with_context(about_file)?;
    say!("Wrote {id} into {field} in {}. Commit that to approve the plan.", file.display());
    Ok(())
}

async fn follow(args: &Args, client: &Client, approved: &Object, id: &str) -> anyhow::Result<()> {
    let follower = Follower::new(client, approved).of_plan(id);
    let Some(now) = follower.until(args.patience.timeout, Object::is_settled).await? else {
        ensure!(approved.is_deleting(), "{} was deleted meanwhile", approved.name());
        say!("{} is deleted", approved.name());
        return Ok(());
    };
    let (plan, phase) = (&now.status.plan, now.situation().phase);
    let has_run = plan.last_applied.as_deref() == Some(id) || now.apply_failure_since(approved).is_some();
    if has_run || phase.is_failure() || phase == Phase::Suspended {
        return report(now.name(), approved, &now);
    }
    if plan.pending.as_deref() == Some(id) {
        report(now.name(), approved, &now)?;
        return Err(NOT_YET.into());
    }
    let why = match &plan.hold {
        Some(hold) if hold.reason == "Cancelled" => "it was cancelled",
        _ => "planning again gave another result",
    };
    changed(args, client, &now, format!("{id} was not applied: {why}")).await
}

/// Shows what waits now, and fails with `why`.
async fn changed(args: &Args, client: &Client, now: &Object, why: String) -> anyhow::Result<()> {
    match plan::read(client, now.clone()).await {
        Ok((now, plan)) => {
            say!("{}", paint(Tone::Warn, "The plan has changed. This one waits now:"));
            plan::print(&now, &plan);
            let file = args.file.iter().map(|file| format!(" -f {}", steer::shell_word(&file.to_string_lossy())));
            let rest = format!("--plan {}{}", plan.id, file.collect::<String>());
            bail!("{why}. To approve the new one: {}", now.command_with("approve", &rest))
        }
        Err(error) if error.kind == ErrorKind::NoPlan => bail!("{why}, and {error}"),
        Err(_) => bail!("{why}"),
    }
}
