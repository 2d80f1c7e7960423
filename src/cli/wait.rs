//! `--wait`, and the report of what has happened.

use std::time::Duration;

use anyhow::Context;
use kube::Client;

use super::follow::Follower;
use super::output::{Exit, Tone, indented, note, paint, say, short_revision};
use crate::api::RECONCILE_REQUEST_ANNOTATION;
use crate::duration;
use crate::steer::{self, Advice, Object, Phase, Right, Situation};

#[derive(clap::Args)]
pub struct Patience {
    /// How long to wait for each object, which then goes on by itself; 0 is no limit
    #[arg(long, value_name = "DURATION", default_value = "1h", value_parser = duration::parse)]
    pub timeout: Duration,
}

#[derive(clap::Args)]
pub struct Wait {
    /// Wait, and report what happened
    #[arg(short, long)]
    pub wait: bool,
    #[command(flatten)]
    pub patience: Patience,
}

impl Wait {
    /// What `wake` needs, for before the change.
    pub async fn require_possible(&self, client: &Client, object: &Object) -> steer::Result<()> {
        if !self.wait {
            return Ok(());
        }
        object.require_active()?;
        Right::on("patch", &object.key()).require(client).await
    }

    /// For after a change that the controller doesn't watch for. It looks again by itself, only later.
    pub async fn wake(&self, client: &Client, object: &Object) -> anyhow::Result<()> {
        if self.wait {
            return self.patience.report_check(client, object.name(), object).await;
        }
        let _ = steer::reconcile(client, &object.key()).await;
        Ok(())
    }
}

impl Patience {
    /// Has the object checked, and reports that. Its status may be from before what has just been done to it.
    pub async fn report_check(&self, client: &Client, title: &str, object: &Object) -> anyhow::Result<()> {
        let request = steer::reconcile(client, &object.key()).await?;
        report(title, object, &self.answer(client, object, &request).await?)
    }

    /// Gives the object once `request` is answered, and all that comes by itself has come.
    pub async fn answer(&self, client: &Client, object: &Object, request: &str) -> anyhow::Result<Object> {
        let is_answered = |now: &Object| {
            // Someone else's later request may have taken this one's place.
            let latest = now.annotation(RECONCILE_REQUEST_ANNOTATION);
            let handled = now.status.last_handled_reconcile_at.as_deref();
            (handled == Some(request) || handled == latest) && now.is_settled()
        };
        self.until(client, object, is_answered).await
    }

    /// Fails if the object is deleted first.
    pub async fn until(
        &self,
        client: &Client,
        object: &Object,
        has_ended: impl FnMut(&Object) -> bool,
    ) -> anyhow::Result<Object> {
        let last = Follower::new(client, object).until(self.timeout, has_ended).await?;
        last.with_context(|| format!("{} was deleted meanwhile", object.name()))
    }
}

/// Says where the object stands, and what was applied since `before`. Fails if it or an apply has failed, but not for a
/// plan that waits.
pub fn report(title: &str, before: &Object, now: &Object) -> anyhow::Result<()> {
    let Situation { phase, mut message, advice: all_advice, .. } = now.situation();
    // Whether the last run was a first plan or a later check is chance.
    if now.condition("Plan").is_some_and(|plan| plan.reason == "TerraformPlannedNoChanges") && phase == Phase::Ready {
        let revision = short_revision(now.status.last_planned_revision.as_deref().unwrap_or_default());
        message = format!("the plan for {revision} has no changes");
    }
    // By now the status may speak of a later check.
    if let Some(id) = now.applied_since(before) {
        let revision = short_revision(now.status.last_applied_revision.as_deref().unwrap_or_default());
        match format!("{id} is applied, for {revision}") {
            applied if phase == Phase::Ready => message = applied,
            applied => say!("{title}: {applied}"),
        }
    }
    let line = |word: String, text: &str| format!("{title}: {word}: {}", indented(text).trim_start());
    let passed_failure = now.apply_failure_since(before).filter(|_| !phase.is_failure());
    let mut lines = Vec::from_iter(passed_failure.map(|why| line(paint(Tone::Bad, "the apply failed"), why)));
    lines.push(line(paint(phase.into(), phase), &message));
    lines.extend(all_advice.iter().map(advice));
    if passed_failure.is_some() || phase.is_failure() || phase == Phase::Suspended {
        note!("{}", lines.join("\n"));
        return Err(Exit(1).into());
    }
    say!("{}", lines.join("\n"));
    Ok(())
}

pub fn advice(Advice { text, command }: &Advice) -> String {
    let command = command.as_ref().map(|command| format!(": {}", paint(Tone::Bold, command)));
    format!("  {text}{}", command.unwrap_or_default())
}
