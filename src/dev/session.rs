//! The steps of `furrow dev`, in order.

use std::convert::Infallible;

use anyhow::{Context, Result};

use super::examples::{self, MANUAL_APPROVAL, NO_CLOUD};
use super::folder::Folder;
use super::progress::Progress;
use super::servers::Servers;
use super::tools::{Need, Tools};
use super::{Options, control_plane, controller, git_server, repository, say, tour};
use crate::console::{Console, Scope};
use crate::steer;

/// Runs until it is ended from outside, or something fails.
pub async fn run(options: Options) -> Result<Infallible> {
    let folder = Folder::claim(&options.dir.context("a session needs --dir")?)?;
    let need = if options.control_plane_only { Need::ControlPlane } else { Need::Demo };
    let tools = Tools::provide(options.tools, need).await?;
    let (servers, mut deaths) = Servers::new(folder.logs());
    let session = async {
        match need {
            Need::ControlPlane => serve_control_plane(&folder, &tools, &servers).await,
            Need::Demo => serve_demo(&folder, &tools, &servers).await,
        }
    };
    tokio::select! {
        // A server's death explains whatever else fails with it.
        biased;
        Some(death) = deaths.recv() => Err(death),
        failure = session => failure,
    }
}

async fn serve_control_plane(folder: &Folder, tools: &Tools, servers: &Servers) -> Result<Infallible> {
    control_plane::start(folder, tools, servers).await?;
    say("The control plane is ready. Ctrl-C stops it. To use it:")?;
    say(format!("    {}", tour::exports(folder, tools)))?;
    std::future::pending().await
}

async fn serve_demo(folder: &Folder, tools: &Tools, servers: &Servers) -> Result<Infallible> {
    say(format!("Starting a control plane in {}", folder.root().display()))?;
    let client = control_plane::start(folder, tools, servers).await?;
    say("Starting the controller")?;
    controller::start(folder, tools, servers).await?;

    repository::create(folder, tools).await?;
    let url = git_server::start(folder.repository(), tools.program("git")).await?;
    say(format!("Applying the examples {NO_CLOUD} and {MANUAL_APPROVAL} from {url}"))?;
    examples::apply(&client, &url).await?;

    steer::repeat_in_commands("furrow", [("--kubeconfig", folder.kubeconfig().display().to_string())]);
    let console = Console::open(client.clone(), "furrow-dev".into(), Scope::default(), 0).await?;
    let console_url = console.url()?;
    let narrate = async {
        let mut progress = Progress::watch(client);
        let plan = progress.until_examples_settle().await?;
        say(tour::text(folder, tools, &plan, &console_url))?;
        progress.follow().await
    };
    tokio::select! {
        failure = console.serve() => failure,
        failure = narrate => failure,
    }
}
