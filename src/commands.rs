//! The command line of the `furrow` binary.

use std::env;
use std::ffi::OsString;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser};

use crate::cli::{completion, help, invocation};
use crate::{api, argo, cli, daemon, dev, runner, source, yaml};

/// Keeps infrastructure equal to the OpenTofu or Terraform code in Git.
#[derive(Parser)]
#[command(name = "furrow", version)]
enum Command {
    /// Run the controller
    Controller(Box<daemon::Args>),
    /// Print the CustomResourceDefinitions
    Crds {
        /// Add Argo CD's Application and AppProject, for --argo standalone
        #[arg(long)]
        argo: bool,
    },
    /// Try furrow without a cluster: a local control plane, the controller and two examples
    Dev(dev::Args),
    #[command(flatten)]
    Cli(Box<cli::Command>),
    /// Poll one repository for the controller
    #[command(hide = true)]
    GitFetch,
    /// Take jobs from the controller
    #[command(hide = true)]
    Runner { config: PathBuf },
    /// Copy the runner into a pod's shared folder
    #[command(hide = true)]
    InstallRunner { folder: PathBuf, home: PathBuf },
}

/// Runs the `furrow` binary with the arguments of this process.
pub fn main() -> ExitCode {
    install_tls_provider();
    if completion::answer(Command::command) {
        return ExitCode::SUCCESS;
    }
    let command = match parse(invocation::subcommand_first(env::args_os().collect())) {
        Ok(command) => command,
        Err(code) => return code,
    };
    let is_for_people = matches!(command, Command::Cli(_));
    match run(command) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) if is_for_people => cli::output::failure(&error),
        Err(error) => {
            eprintln!("furrow: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn parse(arguments: Vec<OsString>) -> Result<Command, ExitCode> {
    let command = help::grouped(Command::command()).bin_name(invocation::program_name());
    let matches = command.try_get_matches_from(&arguments);
    matches.and_then(|matches| Command::from_arg_matches(&matches)).map_err(|error| {
        let _ = error.print();
        match error.use_stderr() {
            false => ExitCode::SUCCESS,
            // There, 2 means drift.
            true if arguments.get(1).is_some_and(|command| command == "drift") => ExitCode::FAILURE,
            true => ExitCode::from(2),
        }
    })
}

fn run(command: Command) -> anyhow::Result<()> {
    match command {
        Command::Controller(args) => block_on(daemon::run(*args)),
        Command::Runner { config } => block_on(runner::run(&config)),
        Command::InstallRunner { folder, home } => runner::install(&folder, &home),
        Command::Crds { argo } => print_crds(argo),
        Command::Dev(args) => block_on(dev::run(args)),
        Command::Cli(command) => block_on(cli::run(*command)),
        Command::GitFetch => source::git_fetch(),
    }
}

fn block_on(work: impl Future<Output = anyhow::Result<()>>) -> anyhow::Result<()> {
    let runtime = tokio::runtime::Runtime::new()?;
    let result = runtime.block_on(work);
    // Blocking tasks only fill caches, so the exit doesn't wait for them.
    runtime.shutdown_background();
    result
}

fn print_crds(with_argo: bool) -> anyhow::Result<()> {
    let mut crds = api::crds();
    if with_argo {
        crds.extend(argo::crds()?);
    }
    let mut text = String::new();
    for crd in crds {
        text += "---\n";
        text += &yaml::to_document(&crd)?;
    }
    match io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => Ok(result?),
    }
}

#[allow(deprecated, reason = "the replacement, aws-lc-rs, is a second C library to build")]
fn install_tls_provider() {
    // It fails only if the program that calls `main` has chosen a provider already.
    let _ = rustls::crypto::ring::default_provider().install_default();
}
