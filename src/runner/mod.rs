//! Carries out jobs with the CLI, one at a time, for one object. Knows nothing of Kubernetes.

mod apply;
mod backend;
mod cancellation;
mod drift;
mod effects;
mod engine;
mod glass;
mod health;
mod install;
mod link;
mod mapped;
mod mask;
mod module;
mod one_off;
mod outcome;
mod plan;
mod plan_json;
mod progress;
mod providers;
mod recovery;
mod session;
mod tally;
mod template;
mod time_limit;
mod transcript;
mod variables;
mod webhook;
mod workspace;

use std::io::Write;
use std::path::Path;

use anyhow::Context;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

pub use install::install;
pub use mask::Mask;

use self::link::Link;
use self::session::Session;
use self::transcript::say;
use self::workspace::Workspace;
use crate::protocol::{Job, Report, RunnerConfig, Task};

/// Takes jobs until it is stopped or dismissed.
pub async fn run(config_file: &Path) -> anyhow::Result<()> {
    take_jobs(config_file).await.inspect_err(|error| {
        // In a container, this file's text becomes the reason that it ended. Elsewhere there is none.
        let file = std::fs::OpenOptions::new().write(true).open("/dev/termination-log");
        let _ = file.and_then(|mut file| write!(file, "{error:#}"));
    })
}

async fn take_jobs(config_file: &Path) -> anyhow::Result<()> {
    // A child process leaves the controller's session, so that the controller's Ctrl-C spares it.
    // In a container it leads one already, and this fails.
    let _ = rustix::process::setsid();
    let stop = stop_on_signal()?;
    let config = std::fs::read(config_file).with_context(|| format!("can't read {}", config_file.display()))?;
    let config: RunnerConfig = serde_json::from_slice(&config).context("can't read the runner's configuration")?;
    let link = Link::new(&config)?;
    let mut workspace = Workspace::new(config.work_dir);

    while let Some(next) = stop.run_until_cancelled(link.next_job(config.patience)).await {
        let job = next?;
        let mut session = Session {
            job: &job,
            link: &link,
            workspace: &mut workspace,
            mask: Mask::new(&secrets(&job)),
            stop: &stop.child_token(),
            kill: &CancellationToken::new(),
            journal: Default::default(),
            phases: Default::default(),
        };
        let report = transcript::keep(&link, &job, carry_out(&mut session)).await;
        deliver(&session, &report, &stop).await;
        reap_orphans();
    }
    println!("furrow: stopped");
    Ok(())
}

fn secrets(job: &Job) -> Vec<String> {
    let own = job.secret_variables.iter().filter_map(|name| std::env::var(name).ok());
    job.secrets.iter().cloned().chain(own).collect()
}

async fn carry_out(session: &mut Session<'_>) -> Report {
    let (job, link, signals) = (session.job, session.link, (session.stop, session.kill));
    let work = async {
        match &job.task {
            Task::Plan(task) => plan::run(session, task).await,
            Task::Apply { plan_id, plan } => apply::run(session, plan_id, plan).await,
            Task::BreakGlass => glass::run(session).await,
        }
    };
    let work = time_limit::keep(job.time_limit, &job.task, signals, work);
    let result = cancellation::heed(link, &job.run, signals.0, Box::pin(work)).await;
    result.unwrap_or_else(|mut failure| {
        // Many failures are the CLI asking for `init`.
        session.workspace.forget_init();
        failure.message = session.mask.apply(&failure.message);
        say!("furrow: failed: {}", failure.message.lines().next().unwrap_or_default());
        Report::Failed(failure)
    })
}

async fn deliver(session: &Session<'_>, report: &Report, stop: &CancellationToken) {
    let (job, phases) = (session.job, session.phases.take());
    let log = transcript::whole(job, report);
    let sending = session.link.send_report(&job.run, report, &phases, log.as_ref());
    let sent = match job.task {
        // A plan can be made again. The end of an apply is worth the whole grace period.
        Task::Plan(_) | Task::BreakGlass => stop.run_until_cancelled(sending).await,
        Task::Apply { .. } => Some(sending.await),
    };
    if let Some(Err(refusal)) = sent {
        println!("furrow: {refusal}");
    }
}

fn stop_on_signal() -> anyhow::Result<CancellationToken> {
    let stop = CancellationToken::new();
    for kind in [SignalKind::terminate(), SignalKind::interrupt()] {
        let (mut signals, stop) = (signal(kind)?, stop.clone());
        tokio::spawn(async move {
            signals.recv().await;
            stop.cancel();
        });
    }
    Ok(stop)
}

/// As a container's first process, the runner inherits whatever the CLI's children leave behind.
fn reap_orphans() {
    while let Ok(Some(_)) = rustix::process::wait(rustix::process::WaitOptions::NOHANG) {}
}
