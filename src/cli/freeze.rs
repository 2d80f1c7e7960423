//! `furrow freeze` and `furrow thaw`.

use std::time::Duration;

use anyhow::{bail, ensure};
use jiff::Timestamp;
use kube::Client;

use super::cluster::{self, Place, require_choice};
use super::completion;
use super::output::{Tone, paint, say};
use crate::duration;
use crate::freeze::{Frozen, Scope};
use crate::object_key::ObjectKey;
use crate::steer::{self, Object};

#[derive(clap::Args)]
pub struct Extent {
    /// Terraform objects
    #[arg(value_name = "NAME", conflicts_with_all = ["all", "all_namespaces", "selector"], add = completion::objects())]
    names: Vec<String>,
    /// The objects that have these labels now, such as team=web
    #[arg(short = 'l', long, conflicts_with = "all", value_parser = cluster::selector)]
    selector: Option<String>,
    /// The namespace, with the objects that are made in it later
    #[arg(long)]
    all: bool,
    /// The whole cluster
    #[arg(short = 'A', long, conflicts_with = "namespace")]
    all_namespaces: bool,
    #[command(flatten)]
    place: Place,
}

#[derive(clap::Args)]
pub struct Args {
    /// End it after this long, such as 2h
    #[arg(long = "for", value_name = "DURATION", value_parser = duration::parse)]
    length: Option<Duration>,
    /// Why, for the status of each object that waits
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
    #[command(flatten)]
    extent: Extent,
}

impl Extent {
    async fn connect(&self) -> anyhow::Result<(Client, Vec<Scope>)> {
        require_choice(self.all || self.all_namespaces || self.selector.is_some() || !self.names.is_empty())?;
        let (client, namespace) = self.place.connect().await?;
        let scopes = match (&self.selector, self.all_namespaces, self.all) {
            (Some(selector), ..) => {
                let found = steer::list(&client, (!self.all_namespaces).then_some(&namespace), Some(selector)).await?;
                ensure!(!found.is_empty(), "there are no Terraform objects with {selector}");
                found.iter().map(|object| Scope::Object(object.key())).collect()
            }
            (_, true, _) => vec![Scope::Cluster],
            (_, _, true) => vec![Scope::Namespace(namespace)],
            _ => self.names.iter().map(|name| Scope::Object(ObjectKey::new(&namespace, name))).collect(),
        };
        Ok((client, scopes))
    }
}

pub async fn freeze(args: Args) -> anyhow::Result<()> {
    ensure!(args.length.is_none_or(|length| length.as_secs() > 0), "--for must be a second at least");
    let (client, scopes) = args.extent.connect().await?;
    for scope in &scopes {
        require_object(&client, scope).await?;
    }
    let until = args.length.map(|length| Timestamp::from_second((Timestamp::now() + length).as_second() + 1));
    let until = until.transpose()?;
    for scope in &scopes {
        steer::freeze(&client, scope, until, args.reason.as_deref()).await?;
        let end = until.map(|until| format!(" until {until}")).unwrap_or_default();
        say!("Froze {scope}{end}. To thaw it: {}", steer::command_line(&scope.thaw_command()));
    }
    if let Some(outdated) = steer::outdated_controller(&client).await {
        bail!("applies go on, since {outdated}: upgrade it, or suspend the objects");
    }
    say!("No apply begins meanwhile. Plans, checks and drift alerts go on.");
    // Whoever may not list them has still frozen them.
    let namespace = scopes.first().and_then(Scope::namespace).filter(|_| !args.extent.all_namespaces);
    let objects = steer::list(&client, namespace, None).await.unwrap_or_default();
    for object in objects.iter().filter(|it| scopes.iter().any(|scope| scope.covers(&Scope::Object(it.key())))) {
        if has_begun(&client, object).await {
            let warning = format!("The apply of {} has begun, and goes on.", object.key());
            say!("{} To stop it: {}", paint(Tone::Warn, warning), object.command("cancel"));
        }
    }
    Ok(())
}

/// The status lags behind the ledger, which not everyone may read.
async fn has_begun(client: &Client, object: &Object) -> bool {
    !object.is_settled()
        && steer::open(client, object).await.map_or(object.is_applying(), |(_, ledger)| ledger.apply.is_some())
}

pub async fn thaw(extent: Extent) -> anyhow::Result<()> {
    let (client, scopes) = extent.connect().await?;
    let mut freezes = Vec::new();
    for scope in &scopes {
        let own = steer::freezes_of(&client, scope).await?;
        if own.is_empty() && extent.selector.is_none() {
            require_object(&client, scope).await?;
            match steer::freezes_around(&client, scope).await.first() {
                Some(other) => bail!("{scope} has no freeze of its own, but {}", explain(other)),
                None => bail!("{scope} has no freeze of its own"),
            }
        }
        freezes.extend((!own.is_empty()).then_some((scope, own)));
    }
    ensure!(!freezes.is_empty(), "none of those objects has a freeze of its own");
    let mut others = Vec::new();
    for (scope, own) in freezes {
        for frozen in &own {
            steer::thaw(&client, frozen).await?;
        }
        say!("Thawed {scope}");
        for other in steer::freezes_around(&client, scope).await {
            if !others.contains(&other) {
                others.push(other);
            }
        }
    }
    others.iter().for_each(|other| say!("{} {}", paint(Tone::Warn, "But"), explain(other)));
    Ok(())
}

pub fn explain(frozen: &Frozen) -> String {
    format!("{frozen}. To thaw it: {}", steer::command_line(&frozen.scope.thaw_command()))
}

async fn require_object(client: &Client, scope: &Scope) -> steer::Result<()> {
    match scope {
        Scope::Object(key) => steer::find(client, key).await.map(drop),
        Scope::Namespace(_) | Scope::Cluster => Ok(()),
    }
}
