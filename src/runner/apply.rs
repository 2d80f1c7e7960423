//! An apply job: applies a saved plan, and sends up each state that the CLI writes.

use std::time::Duration;

use bytes::Bytes;
use tokio_util::sync::CancellationToken;

use super::engine::Output;
use super::link::Refusal;
use super::module::{PLAN_FILE, STATE_FILE};
use super::session::{Session, at};
use crate::protocol::{Failure, PlanFiles, Report, Stage, is_state};

const STATE_POLL: Duration = Duration::from_secs(1);
/// The CLI's exit code for errors that it handled, after which its state is complete.
const HANDLED_ERROR: i32 = 1;

pub async fn run(session: &mut Session<'_>, plan_id: &str, plan: &PlanFiles) -> Result<Report, Failure> {
    println!("\nfurrow: applying {plan_id} for {}", session.job.revision);
    if session.prepare().await?.configuration != plan.companion.effects.configuration {
        let message = "a fetched module or provider has changed since the plan was made".to_owned();
        return Err(Failure { stage: Stage::Init, message });
    }
    session.workspace.unpack(&plan.companion.written.0[..], |_| true).map_err(at(Stage::Source))?;
    session.module().write(PLAN_FILE, &plan.plan.0).map_err(at(Stage::Source))?;

    let mut courier = Courier { session, sent: session.job.state.0.clone() };
    let ended = CancellationToken::new();
    let applying = async {
        let finished = session.spawn_cli(&["apply", "-no-color", "-input=false", PLAN_FILE], Output::Show).await;
        ended.cancel();
        finished
    };
    let (finished, ()) = tokio::join!(applying, courier.follow(&ended));
    let has_final_state = courier.send_if_new().await.map_err(at(Stage::Interrupted))?;

    let finished = finished.map_err(at(Stage::Apply))?;
    let stage = match finished.status.code() {
        Some(0) if has_final_state => return Ok(Report::Applied),
        Some(HANDLED_ERROR) if has_final_state && !finished.could_not_write_state() => Stage::Apply,
        _ => Stage::Interrupted,
    };
    Err(Failure { stage, message: finished.complaint() })
}

struct Courier<'a> {
    session: &'a Session<'a>,
    sent: Bytes,
}

impl Courier<'_> {
    /// An upload is never dropped halfway, so that none can arrive after a later one.
    async fn follow(&mut self, ended: &CancellationToken) {
        while ended.run_until_cancelled(tokio::time::sleep(STATE_POLL)).await.is_some() {
            if let Err(refusal) = self.send_if_new().await {
                // What the CLI goes on to make could not be recorded.
                println!("furrow: {refusal}; stopping");
                self.session.stop.cancel();
                return;
            }
        }
    }

    /// Says whether the file was a whole state. The CLI rewrites it in place, so it often isn't.
    async fn send_if_new(&mut self) -> Result<bool, Refusal> {
        let file = self.session.module().read(STATE_FILE).ok();
        let Some(state) = file.filter(|file| is_state(file)) else {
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
