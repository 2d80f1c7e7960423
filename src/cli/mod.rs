//! The commands that people use. They act with the user's own rights.

mod backup;
mod cluster;
mod encryption;
mod restore;
mod sync;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Write every state, ledger and history to one archive
    Backup(backup::Args),
    /// Put states back from an archive, or from the copies of a deleted namespace
    Restore(restore::Args),
    /// Sync an Argo CD Application that furrow serves, and follow it
    Sync(sync::Args),
}

pub async fn run(command: Command) -> anyhow::Result<()> {
    match command {
        Command::Backup(args) => backup::run(args).await,
        Command::Restore(args) => restore::run(args).await,
        Command::Sync(args) => sync::run(args).await,
    }
}
