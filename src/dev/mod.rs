//! `furrow dev`: a local control plane, the controller and the examples, with no cluster needed.
//!
//! It runs as three processes, so that nothing is left running whichever of them dies. The one
//! that the user started waits for Ctrl-C. Under it is a [`keeper`], and under that the session,
//! which starts the servers and never has to stop them.

mod control_plane;
mod controller;
mod credentials;
mod examples;
mod folder;
mod git_server;
mod keeper;
mod progress;
mod repository;
mod servers;
mod session;
mod tools;
mod tour;

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::{self, Command};
use std::{env, fmt, future};

use anyhow::{Context, Result};
use tempfile::TempDir;

use keeper::{ExitCode, Keeper};

#[derive(Debug, clap::Args)]
#[command(args_conflicts_with_subcommands = true)]
pub struct Args {
    #[command(flatten)]
    options: Options,
    #[command(subcommand)]
    part: Option<Part>,
}

#[derive(Debug, clap::Args)]
struct Options {
    /// Keep the kubeconfig, the logs and the Git repository in this folder, which must be new,
    /// empty or from an earlier run [default: a temporary folder, removed at the end]
    #[arg(long, value_name = "DIR")]
    dir: Option<PathBuf>,
    /// Where etcd, the Kubernetes servers, kubectl, Git and OpenTofu are, or are fetched to
    /// [default: furrow/tools in your cache folder]
    #[arg(long, value_name = "DIR", env = "FURROW_TOOLS")]
    tools: Option<PathBuf>,
    /// Start only the control plane, with furrow's CRDs
    #[arg(long)]
    control_plane_only: bool,
}

#[derive(Debug, clap::Subcommand)]
enum Part {
    #[command(hide = true)]
    Keep(keeper::Args),
    #[command(hide = true)]
    Session(Options),
}

pub async fn run(args: Args) -> Result<()> {
    let code = match args.part {
        None => run_kept_session(args.options).await?,
        Some(Part::Keep(args)) => keeper::run(args).await?,
        Some(Part::Session(options)) => match session::run(options).await? {},
    };
    if code != 0 {
        // The child that failed has said why.
        process::exit(code);
    }
    Ok(())
}

async fn run_kept_session(options: Options) -> Result<ExitCode> {
    let keeper = Keeper::new()?;
    let furrow = env::current_exe()?;
    let mut command = Command::new(&furrow);
    command.args(["dev", "keep"]);

    // Removed here or by the keeper, whichever lives to do it.
    let temporary;
    let dir = match &options.dir {
        Some(dir) => dir,
        None => {
            temporary = temporary_folder()?;
            command.arg("--remove").arg(temporary.path());
            temporary.path()
        }
    };
    command.arg("--").arg(&furrow).args(["dev", "session"]);
    command.arg("--dir").arg(std::path::absolute(dir)?);
    if let Some(tools) = &options.tools {
        command.arg("--tools").arg(std::path::absolute(tools)?);
    }
    if options.control_plane_only {
        command.arg("--control-plane-only");
    }

    let (lifeline, _held) = io::pipe()?;
    command.stdin(lifeline);
    keeper.keep(&mut command, future::pending(), 5 * keeper::GRACE).await
}

fn temporary_folder() -> Result<TempDir> {
    use std::os::unix::fs::PermissionsExt;
    tempfile::Builder::new()
        .prefix("furrow-dev-")
        .permissions(PermissionsExt::from_mode(0o700))
        .tempdir()
        .context("cannot make a temporary folder")
}

/// Prints a line. Unlike `println!`, it doesn't panic when nobody reads any more.
fn say(line: impl fmt::Display) -> Result<()> {
    writeln!(io::stdout(), "{line}").context("cannot write to standard output")
}
