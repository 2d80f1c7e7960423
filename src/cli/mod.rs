//! The commands that people use. They act with the user's own rights.

#[derive(clap::Subcommand)]
pub enum Command {}

pub async fn run(command: Command) -> anyhow::Result<()> {
    match command {}
}
