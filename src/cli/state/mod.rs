//! `furrow state`.

mod address;
mod change;
mod document;
mod opened;
mod read;
mod values;

use kube::Client;

use self::opened::Opened;
use super::cluster::Place;
use super::completion;
use crate::object_key::ObjectKey;
use crate::steer::{self, Object};

#[derive(clap::Args)]
#[command(after_help = "A VERSION is a serial, or the beginning of an id, from `furrow state history`.")]
pub struct Args {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    place: Place,
}

#[derive(clap::Subcommand)]
enum Command {
    /// List the addresses of its resources
    List(Of<read::Look>),
    /// Show the attributes of its resources, with sensitive values masked
    Show(Of<read::Look>),
    /// Print the state file as it is, with every secret in it
    Pull(Of<read::Pull>),
    /// List the versions that are kept
    History(Of<super::output::Format>),
    /// Show what differs between two versions
    Diff(Of<read::Diff>),
    /// Replace the state with a file
    Push(Of<change::Push>),
    /// Make an earlier version the state again
    Rollback(Of<change::Rollback>),
    /// Forget resources, without destroying them
    Rm(Of<change::Remove>),
    /// Give a resource or module another address
    Mv(Of<change::Move>),
}

#[derive(clap::Args)]
struct Of<T: clap::Args> {
    /// The Terraform object
    #[arg(add = completion::objects())]
    name: String,
    #[command(flatten)]
    args: T,
}

pub async fn run(args: Args) -> anyhow::Result<()> {
    let open = async |name: String| {
        let (client, namespace) = args.place.connect().await?;
        let object = steer::find(&client, &ObjectKey::new(namespace, name)).await?;
        Opened::new(client, object).await
    };
    match args.command {
        Command::List(it) => read::list(&open(it.name).await?, it.args).await,
        Command::Show(it) => read::show(&open(it.name).await?, it.args).await,
        Command::Pull(it) => read::pull(&open(it.name).await?, it.args).await,
        Command::History(it) => read::history(&open(it.name).await?, it.args).await,
        Command::Diff(it) => read::diff(&open(it.name).await?, it.args).await,
        Command::Push(it) => change::push(&open(it.name).await?, it.args).await,
        Command::Rollback(it) => change::rollback(&open(it.name).await?, it.args).await,
        Command::Rm(it) => change::remove(&open(it.name).await?, it.args).await,
        Command::Mv(it) => change::rename(&open(it.name).await?, it.args).await,
    }
}

/// Of the managed resources in the object's state.
pub async fn addresses(client: &Client, object: &Object) -> anyhow::Result<Vec<String>> {
    let Some(state) = Opened::new(client.clone(), object.clone()).await?.current().await? else {
        return Ok(Vec::new());
    };
    let document = document::Document::parse(&state)?;
    Ok(document.addresses().into_iter().filter(|it| !it.is_data()).map(ToString::to_string).collect())
}
