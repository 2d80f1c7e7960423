//! Keeps what the job in progress prints, and sends it to the controller. No job fails of that.

use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use tokio_util::sync::CancellationToken;

use super::link::Link;
use super::mask::Mask;
use super::progress::Line;
use super::tally::Tally;
use crate::protocol::{Job, Report, RunLog};

/// Each sending is a write to the cluster, so the pause grows with the run.
const SHORTEST_PAUSE: Duration = Duration::from_secs(2);
const LONGEST_PAUSE: Duration = Duration::from_secs(15);
const PAUSES_PER_RUN: u32 = 30;
/// Readers take a plan that is silent for much longer to be dead.
const LONGEST_SILENCE: Duration = Duration::from_secs(45);

/// One for the process, as its standard output is.
static TRANSCRIPT: LazyLock<Mutex<Transcript>> = LazyLock::new(Mutex::default);

#[derive(Default)]
struct Transcript {
    log: RunLog,
    tally: Tally,
    is_unsent: bool,
}

/// `println!`, for a line that belongs in the run's log.
macro_rules! say {
    ($($argument:tt)*) => {
        $crate::runner::transcript::print(&(format!($($argument)*) + "\n"))
    };
}
pub(super) use say;

pub fn print(text: &str) {
    print!("{text}");
    let mut transcript = lock();
    transcript.log.push(text);
    transcript.is_unsent = true;
}

pub fn note_progress(line: &Line, mask: &Mask) {
    if let Some(event) = line.event() {
        let mut transcript = lock();
        transcript.tally.note(&event, mask);
        transcript.is_unsent = true;
    }
}

/// Does `work`, and shows its log meanwhile if the job is watched.
pub async fn keep<T>(link: &Link, job: &Job, work: impl Future<Output = T>) -> T {
    *lock() = Transcript::default();
    let ended = CancellationToken::new();
    let working = async {
        let done = work.await;
        ended.cancel();
        done
    };
    tokio::join!(working, send_while_live(link, job, &ended)).0
}

/// An upload is never dropped halfway: the controller takes one at a time, and would refuse the whole log for it.
async fn send_while_live(link: &Link, job: &Job, ended: &CancellationToken) {
    let (started, mut sent_at) = (Instant::now(), Instant::now());
    let pause = || tokio::time::sleep((started.elapsed() / PAUSES_PER_RUN).clamp(SHORTEST_PAUSE, LONGEST_PAUSE));
    while job.is_watched && ended.run_until_cancelled(pause()).await.is_some() {
        if std::mem::take(&mut lock().is_unsent) || sent_at.elapsed() > LONGEST_SILENCE {
            match link.send_log(&job.run, &so_far(), false).await {
                true => sent_at = Instant::now(),
                false => lock().is_unsent = true,
            }
        }
    }
}

/// `None` for a routine check that found all well, of which nothing is kept.
pub fn whole(job: &Job, report: &Report) -> Option<RunLog> {
    let is_clean = matches!(report, Report::Unchanged { plan: None, unhealthy: None, .. });
    (job.is_watched || !is_clean).then(so_far)
}

fn so_far() -> RunLog {
    let transcript = lock();
    let RunLog { head, omitted, tail, .. } = transcript.log.clone();
    RunLog { head, omitted, tail, ..transcript.tally.log() }.bounded()
}

fn lock() -> MutexGuard<'static, Transcript> {
    TRANSCRIPT.lock().unwrap_or_else(PoisonError::into_inner)
}
