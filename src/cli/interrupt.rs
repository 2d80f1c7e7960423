//! For work that must be tidied up after, even if the person presses Ctrl-C or their terminal closes.

use std::io;

use tokio::signal::unix::{Signal, SignalKind, signal};

/// From the first one on, these signals no longer end the process by themselves.
pub struct Interrupts([Signal; 3]);

impl Interrupts {
    pub fn catch() -> io::Result<Self> {
        Ok(Self([signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?, signal(SignalKind::hangup())?]))
    }

    /// Drops `work` at a signal, also one that came earlier.
    pub async fn end<T>(&mut self, work: impl Future<Output = anyhow::Result<T>>) -> anyhow::Result<T> {
        let signals = futures::future::select_all(self.0.iter_mut().map(|signal| Box::pin(signal.recv())));
        tokio::select! {
            done = work => done,
            _ = signals => anyhow::bail!("interrupted"),
        }
    }
}
