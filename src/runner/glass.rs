//! Breaking the glass: the runner stands still while a person works in its folder.

use std::time::Duration;

use super::session::{Session, at};
use super::transcript::say;
use crate::protocol::{Failure, Report, Stage};

const LOOK_EVERY: Duration = Duration::from_millis(500);

pub async fn run(session: &mut Session<'_>) -> Result<Report, Failure> {
    say!("\nfurrow: breaking the glass at {}", session.job.revision);
    // What fails here may be just what the person has come to look into.
    if let Err(failure) = session.prepare().await {
        say!("furrow: {}", session.mask.apply(failure.message.lines().next().unwrap_or_default()));
    }
    // In a pod this is `/tmp/.break-glass`, which `tfctl break-glass` removes.
    let marker = session.workspace.beside().join(".break-glass");
    std::fs::write(&marker, "").map_err(at(Stage::Glass))?;
    say!("furrow: work in {}, and remove {} when you are done", session.module().0.display(), marker.display());
    while marker.exists() && session.stop.run_until_cancelled(tokio::time::sleep(LOOK_EVERY)).await.is_some() {}
    // Or the next session would be entered before its module is set up.
    let _ = std::fs::remove_file(&marker);
    // Nothing that was edited by hand may reach a plan.
    session.workspace.discard();
    Err(Failure { stage: Stage::Glass, message: "the session has ended".into() })
}
