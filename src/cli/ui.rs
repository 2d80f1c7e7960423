//! `furrow ui`: serves the web console.

use std::path;

use kube::config::Kubeconfig;

use super::cluster::{Connection, Place};
use super::output::say;
use crate::console::{Cluster, Console, Scope};
use crate::steer::ErrorKind;

#[derive(clap::Args)]
#[command(
    after_help = "With neither -n nor -A it shows every namespace if you may see them, and else the kubeconfig's."
)]
pub struct Args {
    /// The port on 127.0.0.1 [default: any that is free]
    #[arg(long, default_value_t = 0, hide_default_value = true)]
    port: u16,
    /// Every namespace
    #[arg(short = 'A', long, conflicts_with = "namespace", help_heading = "Cluster")]
    all_namespaces: bool,
    /// Only objects with these labels, such as team=web,env!=prod
    #[arg(short = 'l', long, help_heading = "Cluster")]
    selector: Option<String>,
    #[command(flatten)]
    place: Place,
}

pub async fn run(args: Args) -> anyhow::Result<()> {
    let (client, namespace) = args.place.connect().await?;
    let mut scope = Scope { namespace: args.place.namespace, selector: args.selector };
    if !args.all_namespaces && scope.check(&client).await.is_err_and(|error| error.kind == ErrorKind::Forbidden) {
        scope.namespace = Some(namespace);
    }
    let shown = scope.namespace.as_ref().map_or("every namespace".into(), |it| format!("the namespace {it}"));
    let console = Console::open(client, describe(args.place.connection), scope, args.port).await?;
    let url = console.url()?;
    say!("The console shows {shown}. Whoever has this address acts with your rights:");
    say!("\n    {url}\n\nCtrl-C stops it.");
    match console.serve().await? {}
}

/// The context is named even if it is the current one, which may be another by the time that a command is pasted.
fn describe(Connection { context, kubeconfig }: Connection) -> Cluster {
    let current = || kubeconfig.as_ref().map_or_else(Kubeconfig::read, Kubeconfig::read_from).ok()?.current_context;
    let context = context.or_else(current);
    let file = kubeconfig.and_then(|file| path::absolute(file).ok());
    let flags = file.iter().map(|file| format!("--kubeconfig={}", file.display()));
    let flags = flags.chain(context.iter().map(|context| format!("--context={context}"))).collect();
    Cluster { name: context.unwrap_or_else(|| "in-cluster".into()), flags }
}
