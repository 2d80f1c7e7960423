//! Asking before a change.

use std::io::{self, IsTerminal};

use anyhow::{Context, ensure};
use rustix::termios::{QueueSelector, tcflush};

use super::output::{Tone, begin_line, note, paint};

#[derive(clap::Args)]
pub struct Consent {
    /// Don't ask
    #[arg(short, long, global = true)]
    pub yes: bool,
}

impl Consent {
    /// Fails if there will be nobody to ask.
    pub fn require(&self) -> anyhow::Result<()> {
        ensure!(self.yes || io::stdin().is_terminal(), "there is no terminal to ask at: add --yes");
        Ok(())
    }

    /// Fails unless the answer is yes.
    pub async fn ask(&self, question: &str) -> anyhow::Result<()> {
        if self.yes {
            return Ok(());
        }
        ensure!(io::stdin().is_terminal(), "there is no terminal to ask at, so add --yes to agree to this: {question}");
        // What was typed before the question is no answer to it.
        let _ = tcflush(io::stdin(), QueueSelector::IFlush);
        begin_line(&format!("{} [y/N] ", paint(Tone::Bold, question)));
        let answer = tokio::task::spawn_blocking(|| io::stdin().lines().next()).await?;
        let answer = answer.transpose().context("can't read the answer")?.unwrap_or_else(|| {
            note!();
            String::new()
        });
        ensure!(
            ["y", "yes"].contains(&answer.trim().to_lowercase().as_str()),
            "the answer was not yes, so nothing is changed"
        );
        Ok(())
    }
}
