//! Serves Argo CD Applications that set `FluxSubsystem=true`, beside Argo CD or in its place.

pub mod application;
mod args;
mod companion;
mod crds;
mod generated;
mod health;
mod project;
mod render;
mod repository;
mod standalone;

use std::path::PathBuf;

use kube::Client;

pub use args::{Args, Mode};
pub use crds::crds;
pub use generated::lender;

use crate::events::Events;

pub struct Context {
    pub client: Client,
    pub args: Args,
    /// Flux's source-controller fetches GitRepositories.
    pub sources_are_flux: bool,
    /// Where fetches keep their scratch files.
    pub work_dir: PathBuf,
    pub max_artifact_size: u64,
    pub events: Events,
}

/// Runs until it is dropped.
pub async fn run(context: Context) {
    match context.args.mode {
        Mode::Off => std::future::pending().await,
        Mode::Companion => companion::run(context).await,
        Mode::Standalone => standalone::run(context).await,
    }
}
