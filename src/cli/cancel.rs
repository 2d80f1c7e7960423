//! `furrow cancel`.

use anyhow::bail;

use super::cluster::Target;
use super::follow::Follower;
use super::output::{Tone, paint, say};
use super::wait::Patience;
use crate::api::CANCEL_ANNOTATION;
use crate::protocol::CANCELLED;
use crate::steer::{self, Object};

#[derive(clap::Args)]
pub struct Args {
    /// Don't wait for the run to stop
    #[arg(long, conflicts_with = "timeout")]
    no_wait: bool,
    #[command(flatten)]
    patience: Patience,
    #[command(flatten)]
    target: Target,
}

pub async fn run(args: Args) -> anyhow::Result<()> {
    let (client, object) = args.target.find().await?;
    if let Some(outdated) = steer::outdated_controller(&client).await {
        bail!("{outdated}: upgrade it, or delete the runner's pod");
    }
    let object = steer::cancel(&client, &object.key()).await?;
    say!("Asked {} to stop", object.name());
    if args.no_wait {
        return Ok(());
    }
    let is_served = |now: &Object| now.annotation(CANCEL_ANNOTATION).is_none();
    match Follower::new(&client, &object).until(args.patience.timeout, is_served).await? {
        Some(now) => {
            say!("{}", outcome(&object, &now));
            say!("The next plan is held for approval. To make it now: {}", now.command_with("reconcile", "--wait"));
        }
        None => say!("{}", paint(Tone::Warn, format!("{} was deleted before it could be stopped", object.name()))),
    }
    Ok(())
}

fn outcome(before: &Object, now: &Object) -> String {
    let is_interrupted = now.status.plan.hold.as_ref().is_some_and(|hold| hold.reason == "ApplyInterrupted");
    match (now.apply_failure_since(before), now.applied_since(before)) {
        (Some(_), _) if is_interrupted => paint(Tone::Bad, "The apply ended without a final state."),
        (Some(failure), _) if failure.contains(CANCELLED) => "The apply has stopped, and its state is stored.".into(),
        (Some(_), _) => paint(Tone::Warn, "The apply failed before it could be stopped."),
        (None, Some(id)) => paint(Tone::Warn, format!("{id} was applied before it could be stopped.")),
        (None, None) => "Nothing was applied.".into(),
    }
}
