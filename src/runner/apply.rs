//! An apply job: applies a saved plan, and sends up each state that the CLI writes.

use std::time::Duration;

use bytes::Bytes;
use tokio_util::sync::CancellationToken;

use super::backend::{self, ERRORED_STATE};
use super::engine::{Finished, Output};
use super::link::Refusal;
use super::module::PLAN_FILE;
use super::outcome;
use super::session::{Session, at};
use super::transcript::say;
use crate::protocol::{Failure, PlanFiles, Report, Stage, is_encrypted, is_state};

const STATE_POLL: Duration = Duration::from_secs(1);
/// Several journals share a Secret.
const SURELY_STORED: usize = 128 << 10;
/// The CLI's exit code for errors that it handled, after which its state is complete.
const HANDLED_ERROR: i32 = 1;

pub async fn run(session: &mut Session<'_>, plan_id: &str, plan: &PlanFiles) -> Result<Report, Failure> {
    say!("\nfurrow: applying {plan_id} for {}", session.job.revision);
    if session.prepare().await?.configuration != plan.companion.effects.configuration {
        let message = "a fetched module, a provider or the CLI has changed since the plan was made".to_owned();
        return Err(Failure { stage: Stage::Init, message });
    }
    session.workspace.unpack(&plan.companion.written.0[..], |_| true).map_err(at(Stage::Source))?;
    session.module().write(PLAN_FILE, &plan.plan.0).map_err(at(Stage::Source))?;

    let session = &*session;
    let applying = async {
        match session.job.setup.backend {
            None => apply_on_file(session).await.map(Some),
            Some(_) => apply_on_backend(session).await.map(|()| None),
        }
    };
    let state = match with_journal(session, applying).await? {
        Some(state) if !is_encrypted(&state) => Some(state),
        // The apply stands without it: a controller that has seen no state asks for a check.
        _ => outcome::pull_state(session).await.ok(),
    };
    let unhealthy = match state {
        Some(state) => outcome::unhealthy(session, &state).await,
        None => None,
    };
    Ok(Report::Applied { unhealthy })
}

/// Sends the journal each time that it grows. With a final state there is no more need of it.
async fn with_journal<T>(
    session: &Session<'_>,
    applying: impl Future<Output = Result<T, Failure>>,
) -> Result<T, Failure> {
    let content = || serde_json::to_vec(&*session.journal.borrow()).unwrap_or_default();
    let mut changes = session.journal.subscribe();
    let sending = async {
        while changes.changed().await.is_ok() {
            let _ = session.link.send_journal(&session.job.run, content, Duration::MAX).await;
        }
        std::future::pending().await
    };
    let result = tokio::select! { result = applying => result, never = sending => never };
    if result.as_ref().is_err_and(|failure| failure.stage == Stage::Interrupted) {
        // One that may be too large to store must not keep the report back for ever.
        let patience = if content().len() > SURELY_STORED { Duration::from_secs(60) } else { Duration::MAX };
        let _ = session.link.send_journal(&session.job.run, content, patience).await;
    }
    result
}

/// Returns the final state.
async fn apply_on_file(session: &Session<'_>) -> Result<Bytes, Failure> {
    let file = backend::state_file(&session.job.setup);
    let mut courier = Courier { session, file: &file, sent: session.job.state.0.clone() };
    let ended = CancellationToken::new();
    let applying = async {
        let finished = apply(session).await;
        ended.cancel();
        finished
    };
    let (finished, ()) = tokio::join!(applying, courier.follow(&ended));
    let has_final_state = courier.send_if_new().await.map_err(at(Stage::Interrupted))?;
    judge(&finished?, has_final_state).map(|()| courier.sent)
}

async fn apply_on_backend(session: &Session<'_>) -> Result<(), Failure> {
    let mut finished = apply(session).await?;
    if !finished.status.success() && session.break_lock(Stage::Apply, &finished.complaint()).await? {
        finished = apply(session).await?;
    }
    let mut courier = Courier { session, file: ERRORED_STATE, sent: Bytes::new() };
    let was_refused = courier.send_if_new().await.map_err(at(Stage::Interrupted))?;
    judge(&finished, !was_refused)
}

async fn apply(session: &Session<'_>) -> Result<Finished, Failure> {
    let parallelism = session.job.setup.parallelism.map(|most| format!("-parallelism={most}"));
    let mut arguments = vec!["apply", "-no-color", "-input=false"];
    let lock_flags = session.job.setup.backend.iter().flat_map(|own| &own.lock_flags).map(String::as_str);
    arguments.extend(lock_flags.filter(|flag| flag.starts_with("-lock-timeout")));
    // With `cloud` the apply runs elsewhere, and goes on whatever becomes of this runner.
    let is_local = session.job.setup.backend.as_ref().is_none_or(|own| !own.is_cloud);
    arguments.extend(parallelism.as_deref().into_iter().chain(is_local.then_some("-json")).chain([PLAN_FILE]));
    session
        .spawn_cli(&arguments, if is_local { Output::Progress } else { Output::Show })
        .await
        .map_err(at(Stage::Apply))
}

fn judge(finished: &Finished, is_state_stored: bool) -> Result<(), Failure> {
    let stage = match finished.status.code() {
        Some(0) if is_state_stored => return Ok(()),
        Some(HANDLED_ERROR) if is_state_stored && !finished.may_have_lost_work() => Stage::Apply,
        _ => Stage::Interrupted,
    };
    Err(Failure { stage, message: finished.complaint() })
}

struct Courier<'a> {
    session: &'a Session<'a>,
    file: &'a str,
    sent: Bytes,
}

impl Courier<'_> {
    /// An upload is never dropped halfway, so that none can arrive after a later one.
    async fn follow(&mut self, ended: &CancellationToken) {
        while ended.run_until_cancelled(tokio::time::sleep(STATE_POLL)).await.is_some() {
            if let Err(refusal) = self.send_if_new().await {
                // What the CLI goes on to make could not be recorded.
                say!("furrow: {refusal}; stopping");
                self.session.stop.cancel();
                return;
            }
        }
    }

    /// Says whether the file was a whole state. The CLI rewrites it in place, so it often isn't.
    async fn send_if_new(&mut self) -> Result<bool, Refusal> {
        let Some(state) = self.session.module().read(self.file).ok().filter(|file| is_state(file)) else {
            return Ok(false);
        };
        if state != self.sent {
            let state = Bytes::from(state);
            self.session.link.send_state(&self.session.job.run, state.clone()).await?;
            self.sent = state;
        }
        Ok(true)
    }
}
