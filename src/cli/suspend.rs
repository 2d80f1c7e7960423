//! `furrow suspend` and `furrow resume`.

use super::cluster::{Failures, Many};
use super::output::say;
use super::wait::Wait;
use crate::steer::{self, Object, Phase};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    wait: Wait,
    #[command(flatten)]
    objects: Many,
}

pub async fn suspend(args: Args) -> anyhow::Result<()> {
    let (client, objects) = args.objects.find().await?;
    let (mut failures, mut suspended) = (Failures::default(), Vec::new());
    for object in &objects {
        let Some(now) = failures.note(steer::suspend(&client, &object.key()).await) else { continue };
        let title = args.objects.selection.title(object);
        match now.situation().phase {
            Phase::Applying => say!("{title} is suspended, and the apply in progress goes on to its end"),
            _ if object.is_suspended() => say!("{title} is suspended already"),
            _ => say!("{title} is suspended"),
        }
        suspended.push(now);
    }
    for object in suspended.iter().filter(|_| args.wait.wait) {
        let has_stopped = |now: &Object| now.condition("Suspended").is_some_and(|it| it.status == "True");
        let Some(now) = failures.note(args.wait.patience.until(&client, object, has_stopped).await) else { continue };
        let title = args.objects.selection.title(object);
        match now.condition("Apply").filter(|_| object.situation().phase == Phase::Applying) {
            Some(apply) => say!("{title} has no run in progress now. Its last apply: {}", apply.message),
            None => say!("{title} has no run in progress"),
        }
    }
    failures.end()
}

pub async fn resume(args: Args) -> anyhow::Result<()> {
    let (client, objects) = args.objects.find().await?;
    let (mut failures, mut resumed) = (Failures::default(), Vec::new());
    for object in &objects {
        let Some(now) = failures.note(steer::resume(&client, &object.key()).await) else { continue };
        let outcome = if object.is_suspended() { "is resumed" } else { "was not suspended" };
        say!("{} {outcome}", args.objects.selection.title(object));
        resumed.push(now);
    }
    for object in resumed.iter().filter(|_| args.wait.wait) {
        failures.note(args.wait.patience.report_check(&client, &args.objects.selection.title(object), object).await);
    }
    failures.end()
}
