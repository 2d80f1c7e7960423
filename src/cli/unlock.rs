//! `furrow force-unlock`.

use anyhow::{Context, bail, ensure};
use kube::Client;
use serde_json::json;

use super::cluster::Target;
use super::output::say;
use super::prompt::Consent;
use super::wait::Wait;
use crate::api::ForceUnlock;
use crate::steer::{self, Object, Right};
use crate::store::{Lock, Store};

#[derive(clap::Args)]
pub struct Args {
    /// Free this lock and no other
    #[arg(long, value_name = "ID", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    lock_id: Option<String>,
    #[command(flatten)]
    consent: Consent,
    #[command(flatten)]
    wait: Wait,
    #[command(flatten)]
    target: Target,
}

pub async fn run(args: Args) -> anyhow::Result<()> {
    let (client, object) = args.target.find().await?;
    args.wait.require_possible(&client, &object).await?;
    let key = object.key();
    let on_leases = Right::on_leases("update", &key.namespace);
    match object.place().filter(|place| !place.is_own()) {
        Some(place) if on_leases.is_granted(&client).await? => {
            free(&args, &object, &Store::without_ledger(&client, &key).0.at(Some(&place))).await?;
        }
        _ => have_freed(&args, &client, &object).await?,
    }
    args.wait.wake(&client, &object).await
}

/// This leaves the spec alone, and needs no controller.
async fn free(args: &Args, object: &Object, store: &Store) -> anyhow::Result<()> {
    let (name, record) = (object.name(), store.read_lock().await?);
    let (id, who) = match &record.lock {
        Lock::Free => bail!("the state of {name} is not locked"),
        Lock::Foreign { id, who } if !record.is_held_by_furrow() => (id, who),
        _ => bail!(
            "furrow holds the lock for an apply of {}, and frees it by itself",
            record.writer.as_deref().unwrap_or(name)
        ),
    };
    if let Some(named) = &args.lock_id {
        ensure!(named == id, "the state of {name} is locked with {id} by {who}, and not with {named}");
    }
    args.confirm(&format!("the lock {id} of {who}")).await?;
    store.unlock(&record.lock).await?;
    match store.read_lock().await?.lock {
        Lock::Foreign { id: other, who } if other != *id => bail!("{who} has taken the lock {other} meanwhile"),
        still => ensure!(still != record.lock, "the lock's Lease was being changed: try again"),
    }
    say!("Freed the lock {id} of {who}");
    Ok(())
}

/// Through the spec, as tfctl does.
async fn have_freed(args: &Args, client: &Client, object: &Object) -> anyhow::Result<()> {
    let (name, reported) = (object.name(), object.status.lock.pending.as_ref());
    object.require_active()?;
    let id = args.lock_id.as_ref().or(reported);
    let id = id.with_context(|| format!("{name} reports no lock: if you know of one, give its --lock-id"))?;
    if let Some(reported) = reported {
        ensure!(reported == id, "the state of {name} is locked with {reported}, and not with {id}");
    }
    Right::on("patch", &object.key()).require(client).await?;
    args.confirm(&format!("the lock {id}")).await?;
    let mode = object.spec.tfstate.as_ref().and_then(|it| it.force_unlock).filter(|mode| *mode == ForceUnlock::Auto);
    let tfstate = json!({"forceUnlock": mode.unwrap_or(ForceUnlock::Yes), "lockIdentifier": id});
    steer::patch(client, &object.key(), json!({"spec": {"tfstate": tfstate}})).await?;
    say!("Set spec.tfstate, so that the controller frees the lock {id}");
    Ok(())
}

impl Args {
    /// Naming the lock is consent enough.
    async fn confirm(&self, lock: &str) -> anyhow::Result<()> {
        match self.lock_id {
            Some(_) => Ok(()),
            None => self.consent.ask(&format!("Free {lock}? If its run is alive, the state may be damaged.")).await,
        }
    }
}
