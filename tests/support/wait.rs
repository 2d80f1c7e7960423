//! Waiting for a condition.

use std::thread::sleep;
use std::time::{Duration, Instant};

/// Long enough for a busy machine. Only a failing test waits it out.
pub const TIMEOUT: Duration = Duration::from_secs(90);

/// Repeats `attempt` until it gives a value. `what` completes "timed out waiting for".
#[track_caller]
pub fn eventually<T>(what: &str, attempt: impl FnMut() -> Option<T>) -> T {
    eventually_within(TIMEOUT, what, attempt)
}

#[track_caller]
pub fn eventually_within<T>(limit: Duration, what: &str, attempt: impl FnMut() -> Option<T>) -> T {
    match poll(limit, attempt) {
        Some(value) => value,
        None => panic!("timed out after {limit:?} waiting for {what}"),
    }
}

#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    eventually(what, || holds().then_some(()));
}

pub(super) fn poll<T>(limit: Duration, mut attempt: impl FnMut() -> Option<T>) -> Option<T> {
    let start = Instant::now();
    loop {
        let outcome = attempt();
        if outcome.is_some() || start.elapsed() >= limit {
            return outcome;
        }
        // A long wait polls less often, to leave the processor to what it waits for.
        sleep((start.elapsed() / 5).clamp(Duration::from_millis(50), Duration::from_millis(250)));
    }
}
