//! The long-running programs of a session, each with a log file. The keeper ends them.

use std::fs::{self, File};
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Error, Result, anyhow};
use tokio::process::Command;
use tokio::sync::mpsc;

/// Generous, since a busy machine is slow and a server that dies is noticed at once.
const START_TIMEOUT: Duration = Duration::from_secs(180);
const LOG_LINES_SHOWN: usize = 15;

pub struct Servers {
    logs: PathBuf,
    deaths: mpsc::UnboundedSender<Error>,
}

impl Servers {
    /// Also gives a channel on which each server's end arrives, as an error that explains it.
    pub fn new(logs: PathBuf) -> (Self, mpsc::UnboundedReceiver<Error>) {
        let (deaths, receiver) = mpsc::unbounded_channel();
        (Self { logs, deaths }, receiver)
    }

    pub fn start(&self, name: &'static str, command: &mut Command) -> Result<()> {
        let path = self.log(name);
        let log = File::create(&path).with_context(|| format!("cannot write {}", path.display()))?;
        let program = command.as_std().get_program().display().to_string();
        let mut child = command
            .stdin(Stdio::null())
            .stdout(log.try_clone()?)
            .stderr(log)
            .spawn()
            .with_context(|| format!("cannot run {program}"))?;
        let deaths = self.deaths.clone();
        tokio::spawn(async move {
            let how = match child.wait().await {
                Ok(status) => status.to_string(),
                Err(error) => error.to_string(),
            };
            let _ = deaths.send(anyhow!("{name} stopped ({how}). {}", log_end(&path)));
        });
        Ok(())
    }

    /// Repeats `attempt` until it succeeds, which shows that the server `name` is ready.
    pub async fn wait_for<T>(&self, name: &str, attempt: impl AsyncFn() -> Result<T>) -> Result<T> {
        let mut last_error = anyhow!("no answer");
        let attempts = async {
            loop {
                match attempt().await {
                    Ok(value) => return value,
                    Err(error) => last_error = error,
                }
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
        };
        let outcome = tokio::time::timeout(START_TIMEOUT, attempts).await;
        outcome.map_err(|_| {
            let log = log_end(&self.log(name));
            anyhow!("{name} is not ready after {START_TIMEOUT:?} ({last_error:#}). {log}")
        })
    }

    pub fn log(&self, name: &str) -> PathBuf {
        self.logs.join(format!("{name}.log"))
    }
}

fn log_end(path: &Path) -> String {
    let bytes = fs::read(path).unwrap_or_default();
    let text = String::from_utf8_lossy(&bytes);
    let lines: Vec<_> = text.lines().collect();
    match &lines[lines.len().saturating_sub(LOG_LINES_SHOWN)..] {
        [] => "Its log is empty.".to_owned(),
        last => format!("Its log ends:\n  {}", last.join("\n  ")),
    }
}

/// Loopback addresses that differ from each other and are free now.
pub fn free_addresses<const N: usize>() -> Result<[SocketAddr; N]> {
    let mut addresses = [SocketAddr::from((Ipv4Addr::LOCALHOST, 0)); N];
    let mut held = Vec::new();
    for address in &mut addresses {
        let listener = TcpListener::bind(*address).context("cannot listen on loopback")?;
        *address = listener.local_addr()?;
        held.push(listener);
    }
    Ok(addresses)
}
