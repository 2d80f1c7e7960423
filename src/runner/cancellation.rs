//! Stops a job that a person has cancelled. The CLI is asked, and never killed for this.

use std::time::Duration;

use tokio_util::sync::CancellationToken;

use super::link::Link;
use super::transcript::say;
use crate::protocol::{CANCELLED, Failure, Report};

/// Also before the first request, so that a quick check makes none.
const PAUSE: Duration = Duration::from_secs(1);

/// Waits for `work` to end whatever happens, since only it can hand in the state.
pub async fn heed(
    link: &Link,
    run: &str,
    stop: &CancellationToken,
    mut work: impl Future<Output = Result<Report, Failure>> + Unpin,
) -> Result<Report, Failure> {
    let cancelled = async {
        loop {
            tokio::time::sleep(PAUSE).await;
            if link.is_cancelled(run).await {
                break;
            }
        }
    };
    tokio::select! {
        result = &mut work => return result,
        () = cancelled => {}
    }
    say!("\nfurrow: the run is cancelled; waiting for the CLI to stop");
    stop.cancel();
    work.await.map_err(|failure| Failure { message: format!("{CANCELLED}\n{}", failure.message), ..failure })
}
