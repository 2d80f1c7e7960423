//! `furrow ui`: serves the web console.

use std::path;

use super::cluster::{Connection, Place, selector};
use super::output::say;
use crate::console::{Console, Scope};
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
    #[arg(short = 'l', long, help_heading = "Cluster", value_parser = selector)]
    selector: Option<String>,
    #[command(flatten)]
    place: Place,
}

pub async fn run(mut args: Args) -> anyhow::Result<()> {
    pin(&mut args.place.connection);
    let (client, namespace) = args.place.connect().await?;
    let mut scope = Scope { namespace: args.place.namespace, selector: args.selector };
    if !args.all_namespaces && scope.check(&client).await.is_err_and(|error| error.kind == ErrorKind::Forbidden) {
        scope.namespace = Some(namespace);
    }
    let shown = scope.namespace.as_ref().map_or("every namespace".into(), |it| format!("the namespace {it}"));
    let cluster = args.place.connection.context.unwrap_or_else(|| "in-cluster".into());
    let console = Console::open(client, cluster, scope, args.port).await?;
    let url = console.url()?;
    say!("The console shows {shown}. Whoever has this address acts with your rights:");
    say!("\n    {url}\n\nCtrl-C stops it.");
    match console.serve().await? {}
}

/// A command from the page is pasted later and in another folder, and must still reach this cluster.
fn pin(connection: &mut Connection) {
    if connection.context.is_none() {
        let current = connection.read_kubeconfig().ok().and_then(|kubeconfig| kubeconfig.current_context);
        connection.context = current.filter(|name| !name.is_empty());
    }
    connection.kubeconfig = connection.kubeconfig.take().map(|file| path::absolute(&file).unwrap_or(file));
}
