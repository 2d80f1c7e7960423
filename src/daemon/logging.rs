//! The controller's log, on standard error.

use std::io::{self, IsTerminal};

use anyhow::anyhow;
use tracing_subscriber::EnvFilter;

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Encoding {
    #[value(alias = "console")]
    Text,
    Json,
}

/// The level is for furrow alone: at `debug`, libraries print the bodies of requests, Secrets included.
pub fn start(level: &str, encoding: Encoding) -> anyhow::Result<()> {
    let filter = EnvFilter::try_new(format!("error,furrow={level}"))?;
    let log = tracing_subscriber::fmt().with_env_filter(filter).with_writer(io::stderr).with_target(false);
    let started = match encoding {
        Encoding::Text => log.with_ansi(io::stderr().is_terminal()).try_init(),
        Encoding::Json => log.json().flatten_event(true).try_init(),
    };
    started.map_err(|error| anyhow!("can't start logging: {error}"))
}
