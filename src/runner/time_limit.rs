//! Keeps a job to its time limit. It is the runner's own clock, so it holds while the controller is away.

use jiff::SignedDuration;
use tokio_util::sync::CancellationToken;

use super::transcript::say;
use crate::protocol::{Failure, Report, Task, TimeLimit};

/// Waits for `work` to end whatever happens, since only it can hand in the state.
pub async fn keep(
    limit: Option<TimeLimit>,
    task: &Task,
    (stop, kill): (&CancellationToken, &CancellationToken),
    work: impl Future<Output = Result<Report, Failure>>,
) -> Result<Report, Failure> {
    let Some(limit) = limit else { return work.await };
    let mut work = std::pin::pin!(work);
    if let Ok(result) = tokio::time::timeout(limit.work, &mut work).await {
        return result;
    }
    let field = if matches!(task, Task::Apply { .. }) { "applyTimeout" } else { "planTimeout" };
    let length = SignedDuration::try_from(limit.work).unwrap_or(SignedDuration::MAX);
    let why = format!("it timed out after {length:#}, and was stopped: spec.{field} sets the limit");
    say!("\nfurrow: {why}");
    stop.cancel();
    let result = match tokio::time::timeout(limit.grace, &mut work).await {
        Ok(result) => result,
        Err(_) => {
            kill.cancel();
            work.await
        }
    };
    result.map_err(|failure| Failure { message: format!("{why}\n{}", failure.message), ..failure })
}
