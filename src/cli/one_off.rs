//! `furrow replace` and `furrow import`.

use anyhow::{Context, bail, ensure};

use super::cluster::Target;
use super::output::say;
use super::wait::Patience;
use super::{plan, state};
use crate::protocol::{Address, OneOff, OneOffAction};
use crate::steer;

const LONGEST_ID: usize = 2048;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    target: Target,
    /// One resource instance, such as aws_instance.web or 'module.app.aws_instance.web["a"]'
    #[arg(required_unless_present = "withdraw")]
    address: Option<String>,
    /// Take back the request for this address, or with none, all that this command made
    #[arg(long)]
    withdraw: bool,
    /// Don't wait for the plan
    #[arg(long, conflicts_with = "timeout")]
    no_wait: bool,
    #[command(flatten)]
    patience: Patience,
}

#[derive(clap::Args)]
pub struct ImportArgs {
    #[command(flatten)]
    request: Args,
    /// What the provider knows the resource by
    #[arg(required_unless_present = "withdraw")]
    id: Option<String>,
}

pub async fn replace(args: Args) -> anyhow::Result<()> {
    run(args, OneOffAction::Replace).await
}

pub async fn import(ImportArgs { request, id }: ImportArgs) -> anyhow::Result<()> {
    let id = id.unwrap_or_default();
    ensure!(request.withdraw || (1..=LONGEST_ID).contains(&id.len()), "an id has from 1 to {LONGEST_ID} bytes");
    run(request, OneOffAction::Import { id }).await
}

async fn run(args: Args, action: OneOffAction) -> anyhow::Result<()> {
    let read = |text: &String| text.parse::<Address>().with_context(|| format!("can't {} {text}", action.verb()));
    let address = args.address.as_ref().map(read).transpose()?;
    let (client, object) = args.target.find().await?;
    let key = object.key();
    let Some(address) = address.clone().filter(|_| !args.withdraw) else {
        let is_meant =
            |it: &OneOff| it.verb() == action.verb() && address.as_ref().is_none_or(|only| *only == it.address);
        let withdrawn = steer::withdraw_one_offs(&client, &key, is_meant).await?;
        withdrawn.iter().for_each(|one_off| say!("Withdrew the request to {one_off}"));
        return Ok(());
    };
    if let Some(outdated) = steer::outdated_controller(&client).await {
        bail!("{outdated}: upgrade it");
    }
    // Someone who may not read the state learns it from the plan.
    if let Ok(known) = state::addresses(&client, &object).await {
        check_against_state(&action, &address.to_string(), &known)?;
    }
    let asked = steer::ask_one_off(&client, &key, action, address).await?;
    if args.no_wait {
        say!("Asked for a plan to {asked}");
        return Ok(());
    }
    let now = args.patience.answer(&client, &object, &asked.at.to_string()).await?;
    let situation = now.situation();
    if situation.phase.is_failure() {
        // Left in place, it would keep every other plan from being made.
        steer::withdraw_one_offs(&client, &key, |one_off| *one_off == asked).await?;
        let why = situation.headline().trim_start_matches("error running Plan: ").trim_start_matches("Error: ");
        bail!("{why}. The request is withdrawn. For the log: {}", now.command("logs"));
    }
    plan::show_or_report(&client, now.name(), &object, &now).await
}

fn check_against_state(action: &OneOffAction, address: &str, known: &[String]) -> anyhow::Result<()> {
    match (action, known.iter().any(|it| it == address)) {
        (OneOffAction::Replace, false) => match known.iter().find(|it| it.starts_with(&format!("{address}["))) {
            Some(instance) => bail!("{address} has instances: name one, such as {instance}"),
            None => {
                bail!("the state has no {address}{}", steer::did_you_mean(address, known.iter().map(String::as_str)))
            }
        },
        (OneOffAction::Import { .. }, true) => bail!("the state has {address} already, so there is nothing to import"),
        _ => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_resource_with_instances_is_not_taken_for_a_slip() {
        let refusal = check_against_state(&OneOffAction::Replace, "t.c", &["t.a".into(), "t.c[0]".into()]);
        assert_eq!(refusal.unwrap_err().to_string(), "t.c has instances: name one, such as t.c[0]");
    }
}
