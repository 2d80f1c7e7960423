//! The commands that people use. They act with the user's own rights.

mod activity;
mod approve;
mod backup;
mod cancel;
mod check;
mod cluster;
pub mod completion;
mod create;
mod delete;
mod describe;
mod diff;
mod drift;
mod encryption;
mod follow;
mod freeze;
mod get;
mod glass;
pub mod help;
mod history;
mod interrupt;
pub mod invocation;
mod logs;
mod manifest;
mod migrate;
mod one_off;
pub mod output;
mod plan;
mod prompt;
mod reconcile;
mod restore;
mod source;
mod state;
mod suspend;
mod sync;
mod table;
mod tree;
mod ui;
mod unlock;
mod wait;

#[derive(clap::Subcommand)]
pub enum Command {
    /// List Terraform objects, and where each stands
    Get(get::Args),
    /// Say what an object waits for, and what to do
    Describe(cluster::Inquiry),
    /// Show an object's source, dependencies and resources
    Tree(cluster::Inquiry),
    /// Show what has drifted, and exit with 2 if anything has
    Drift(drift::Args),
    /// Show the plan that waits
    Plan(cluster::Inquiry),
    /// Show the plan that waits, approve it, and follow its apply
    Approve(approve::Args),
    /// List an object's past runs
    History(cluster::Inquiry),
    /// Print a run's log, or follow it
    Logs(logs::Args),
    /// Stop the run in progress, and hold the next plan
    Cancel(cancel::Args),
    /// Let no apply begin, while checks and alerts go on
    Freeze(freeze::Args),
    /// Undo freeze
    Thaw(freeze::Extent),
    /// Ask for a one-off plan that replaces a resource
    Replace(one_off::Args),
    /// Ask for a one-off plan that imports a resource
    Import(one_off::ImportArgs),
    /// Ask for a plan now
    Reconcile(reconcile::Args),
    /// Ask for a plan in which providers and modules may move to newer versions
    Replan(reconcile::Args),
    /// Start no more runs
    Suspend(suspend::Args),
    /// Undo suspend
    Resume(suspend::Args),
    /// Make a Terraform object, or print its manifest
    Create(create::Args),
    /// Delete Terraform objects
    Delete(delete::Args),
    /// Read or change an object's state, and its earlier versions
    State(state::Args),
    /// Free a state's lock that a dead run has left
    ForceUnlock(unlock::Args),
    /// Pause an object, and open a shell in its runner
    #[command(aliases = ["break-the-glass", "bg", "btg"])]
    BreakGlass(glass::Args),
    /// Serve the web console on this machine
    Ui(ui::Args),
    /// Look the installation over, and say how to mend it
    Check(check::Args),
    /// Say what a takeover from tofu-controller would change, or make it
    Migrate(migrate::Args),
    /// Write every state, ledger and history to one archive
    Backup(backup::Args),
    /// Put states back from an archive, or from the copies of a deleted namespace
    Restore(restore::Args),
    /// Sync an Argo CD Application that furrow serves, and follow it
    Sync(sync::Args),
    /// Print the script that makes a shell complete commands and names
    Completion(completion::Args),
}

pub async fn run(command: Command) -> anyhow::Result<()> {
    match command {
        Command::Get(args) => get::run(args).await,
        Command::Describe(args) => describe::run(args).await,
        Command::Tree(args) => tree::run(args).await,
        Command::Drift(args) => drift::run(args).await,
        Command::Plan(args) => plan::run(args).await,
        Command::Approve(args) => approve::run(args).await,
        Command::History(args) => history::run(args).await,
        Command::Logs(args) => logs::run(args).await,
        Command::Cancel(args) => cancel::run(args).await,
        Command::Freeze(args) => freeze::freeze(args).await,
        Command::Thaw(args) => freeze::thaw(args).await,
        Command::Replace(args) => one_off::replace(args).await,
        Command::Import(args) => one_off::import(args).await,
        Command::Reconcile(args) => reconcile::run(args, reconcile::Kind::Reconcile).await,
        Command::Replan(args) => reconcile::run(args, reconcile::Kind::Replan).await,
        Command::Suspend(args) => suspend::suspend(args).await,
        Command::Resume(args) => suspend::resume(args).await,
        Command::Create(args) => create::run(args).await,
        Command::Delete(args) => delete::run(args).await,
        Command::State(args) => state::run(args).await,
        Command::ForceUnlock(args) => unlock::run(args).await,
        Command::BreakGlass(args) => glass::run(args).await,
        Command::Ui(args) => ui::run(args).await,
        Command::Check(args) => check::run(args).await,
        Command::Migrate(args) => migrate::run(args).await,
        Command::Backup(args) => backup::run(args).await,
        Command::Restore(args) => restore::run(args).await,
        Command::Sync(args) => sync::run(args).await,
        Command::Completion(args) => completion::run(&args),
    }
}
