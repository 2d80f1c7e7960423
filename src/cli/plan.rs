//! `furrow plan`.

use std::time::{Duration, Instant};

use kube::Client;
use serde_json::json;

use super::cluster::Inquiry;
use super::diff;
use super::output::{Tone, age, indented, paint, say, short_revision};
use super::wait::report;
use crate::steer::{self, ErrorKind, Object};
use crate::store::PlanText;

/// The status names a new plan only after it is stored.
const STATUS_LAG: Duration = Duration::from_secs(10);
const LOOK_EVERY: Duration = Duration::from_millis(250);

pub async fn run(args: Inquiry) -> anyhow::Result<()> {
    let (client, object) = args.target.find().await?;
    let (object, plan) = read(&client, object).await?;
    let mut data = json!(plan);
    data["hold"] = json!(object.status.plan.hold);
    if !args.format.print(&data)? {
        print_with_advice(&object, &plan);
    }
    Ok(())
}

/// Prints the plan that a request has led to, and how to approve it. With none that can be read, it only reports.
pub async fn show_or_report(client: &Client, title: &str, before: &Object, now: &Object) -> anyhow::Result<()> {
    let has_failed = |now: &Object| now.situation().phase.is_failure() || now.apply_failure_since(before).is_some();
    match read(client, now.clone()).await {
        Ok((now, plan)) if !has_failed(&now) && !now.is_suspended() => {
            print_with_advice(&now, &plan);
            Ok(())
        }
        _ => report(title, before, now),
    }
}

/// The waiting plan, and the object as it was when it named that plan.
pub async fn read(client: &Client, mut object: Object) -> steer::Result<(Object, PlanText)> {
    let began = Instant::now();
    loop {
        match steer::waiting_plan(client, &object).await {
            Err(error) if error.kind == ErrorKind::PlanChanged && began.elapsed() < STATUS_LAG => {}
            read => return Ok((object, read?)),
        }
        tokio::time::sleep(LOOK_EVERY).await;
        object = steer::find(client, &object.key()).await?;
    }
}

/// What a person must not miss comes last, where a long plan doesn't push it out of sight.
pub fn print(object: &Object, plan: &PlanText) {
    let (id, revision) = (paint(Tone::Bold, &plan.id), short_revision(&plan.revision));
    say!("{id} of {}, for {revision}, made {} ago\n", object.key(), age(plan.found_at));
    match &plan.text {
        Some(text) => diff::print(text),
        None => {
            plan.summary.examples.iter().for_each(|example| say!("  {example}"));
            say!("\nIts text is not stored. To have it made: {}", object.command_with("reconcile", "--wait"));
        }
    }
    let situation = object.situation();
    say!("\n{}", paint(situation.phase.into(), indented(&situation.message).trim_start()));
    match &plan.text {
        _ if plan.destroy => say!("  {}", paint(Tone::Bad, "It destroys everything that the object has made")),
        Some(text) => diff::losses(text).iter().for_each(|line| say!("  {}", paint(Tone::Bad, line))),
        None => {}
    }
}

fn print_with_advice(object: &Object, plan: &PlanText) {
    print(object, plan);
    if object.approvable().is_ok() && !object.approves(&plan.id) {
        say!("To approve it: {}", object.command_with("approve", &format!("--plan {}", plan.id)));
    }
}
