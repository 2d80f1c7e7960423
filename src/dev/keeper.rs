//! Runs a command so that no process that it starts is left behind.
//!
//! A keeper is a subreaper: a descendant whose parent dies becomes its child, even from another
//! session, as a process runner is. So ending its children until it has none ends the whole tree,
//! and it never signals a process that isn't its own.

use std::collections::HashSet;
use std::ffi::OsString;
use std::os::fd::AsFd;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{fs, io};

use anyhow::{Context, Result, bail};
use rustix::io::Errno;
use rustix::process::{self, Pid, Signal, WaitOptions, WaitStatus};
use tokio::net::unix::pipe;
use tokio::signal::unix::{self, SignalKind, signal};

/// How long a process has between SIGTERM and SIGKILL.
pub const GRACE: Duration = Duration::from_secs(2);

pub type ExitCode = i32;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// A folder to remove once everything has ended.
    #[arg(long, value_name = "DIR")]
    remove: Option<PathBuf>,
    /// The program to run.
    program: OsString,
    /// Its arguments.
    #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
    arguments: Vec<OsString>,
}

/// Keeps a command for as long as standard input, a pipe, stays open. The kernel closes the pipe
/// however its writer dies, so this holds even when the writer is killed.
pub async fn run(args: Args) -> Result<ExitCode> {
    let keeper = Keeper::new()?;
    // Out of reach of what is sent to the caller's process group. A group's leader can't leave
    // and needn't.
    let _ = process::setsid();
    let lifeline = pipe::Receiver::from_owned_fd(io::stdin().as_fd().try_clone_to_owned()?)
        .context("standard input must be a pipe")?;

    let mut command = Command::new(&args.program);
    command.args(&args.arguments).stdin(Stdio::null());
    let outcome = keeper.keep(&mut command, closed(lifeline), GRACE).await;
    if let Some(dir) = &args.remove {
        fs::remove_dir_all(dir).with_context(|| format!("cannot remove {}", dir.display()))?;
    }
    outcome
}

async fn closed(mut pipe: pipe::Receiver) {
    let _ = tokio::io::copy(&mut pipe, &mut tokio::io::sink()).await;
}

pub struct Keeper {
    interrupt: unix::Signal,
    terminate: unix::Signal,
    hangup: unix::Signal,
    child_ended: unix::Signal,
}

impl Keeper {
    /// From here on, a signal to stop is remembered instead of ending this process.
    pub fn new() -> Result<Self> {
        process::set_child_subreaper(Some(process::getpid())).context("cannot adopt orphaned processes")?;
        Ok(Self {
            interrupt: signal(SignalKind::interrupt())?,
            terminate: signal(SignalKind::terminate())?,
            hangup: signal(SignalKind::hangup())?,
            child_ended: signal(SignalKind::child())?,
        })
    }

    /// Runs `command` until it exits, `stop` completes or a signal comes, then ends every
    /// descendant. Gives the command's exit code, or success if it was stopped.
    pub async fn keep(
        mut self,
        command: &mut Command,
        stop: impl Future<Output = ()>,
        grace: Duration,
    ) -> Result<ExitCode> {
        let program = command.get_program().display().to_string();
        let child = command.spawn().with_context(|| format!("cannot run {program}"))?;
        let status = tokio::select! {
            biased;
            _ = self.interrupt.recv() => None,
            _ = self.terminate.recv() => None,
            _ = self.hangup.recv() => None,
            () = stop => None,
            status = exit_of(Pid::from_child(&child), &mut self.child_ended) => Some(status),
        };
        end_descendants(grace).await?;

        let Some(status) = status else {
            return Ok(0);
        };
        if let Some(signal) = status.terminating_signal() {
            bail!("{program} was ended by signal {signal}");
        }
        Ok(status.exit_status().unwrap_or(1))
    }
}

/// Waits for one child, and meanwhile reaps the adopted ones.
async fn exit_of(child: Pid, child_ended: &mut unix::Signal) -> WaitStatus {
    loop {
        match process::wait(WaitOptions::NOHANG) {
            Ok(Some((pid, status))) if pid == child => return status,
            Ok(Some(_)) => {}
            Ok(None) | Err(_) => _ = child_ended.recv().await,
        }
    }
}

async fn end_descendants(grace: Duration) -> Result<()> {
    let deadline = Instant::now() + grace;
    let mut asked = HashSet::new();
    while reap() {
        // Nothing is reaped inside this loop, so none of these ids can pass to a stranger.
        for child in children()? {
            if Instant::now() >= deadline {
                let _ = process::kill_process(child, Signal::KILL);
            } else if asked.insert(child) {
                let _ = process::kill_process(child, Signal::TERM);
            }
        }
        tokio::time::sleep(Duration::from_millis(25)).await;
    }
    Ok(())
}

/// Reaps the children that have ended, and tells whether any is left.
fn reap() -> bool {
    loop {
        match process::wait(WaitOptions::NOHANG) {
            Ok(Some(_)) | Err(Errno::INTR) => {}
            Ok(None) => return true,
            Err(_) => return false,
        }
    }
}

fn children() -> Result<Vec<Pid>> {
    let own = process::getpid();
    let child = |entry: fs::DirEntry| {
        let pid = Pid::from_raw(entry.file_name().to_str()?.parse().ok()?)?;
        let stat = fs::read(entry.path().join("stat")).ok()?;
        (parent_in(&String::from_utf8_lossy(&stat))? == own).then_some(pid)
    };
    let processes = fs::read_dir("/proc").context("cannot list processes in /proc")?;
    Ok(processes.flatten().filter_map(child).collect())
}

/// Reads `PID (NAME) STATE PARENT ...`, where the name may hold anything.
fn parent_in(stat: &str) -> Option<Pid> {
    let (_, fields) = stat.rsplit_once(')')?;
    Pid::from_raw(fields.split_whitespace().nth(1)?.parse().ok()?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_process_name_cannot_pose_as_the_parent() {
        assert_eq!(parent_in("7 (a) S 1 (b) R 42 7 7"), Pid::from_raw(42));
        assert_eq!(parent_in("1 (init) S 0 1 1"), None);
    }
}
