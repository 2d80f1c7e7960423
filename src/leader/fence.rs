//! What a leader checks before each act.

use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use rustix::time::{ClockId, clock_gettime};
use tokio::sync::watch;

/// Timers stand still while a machine is suspended, so none is trusted for longer.
const LOOK_EVERY: Duration = Duration::from_secs(1);

/// A time on a clock that counts through suspension, as `Instant` doesn't.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Moment(Duration);

impl Moment {
    pub const NEVER: Self = Self(Duration::MAX);
    const PAST: Self = Self(Duration::ZERO);

    pub fn after(wait: Duration) -> Self {
        Self(since_boot().saturating_add(wait))
    }

    fn time_left(&self) -> Duration {
        self.0.saturating_sub(since_boot())
    }
}

fn since_boot() -> Duration {
    clock_gettime(ClockId::Boottime).try_into().unwrap_or(Duration::MAX)
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("this controller is no longer the leader")]
pub struct Deposed;

/// Open for one term. Once it has closed it never opens again, so no term's work can reach into the next.
#[derive(Clone)]
pub struct Fence {
    deadline: Arc<watch::Sender<Moment>>,
}

impl Fence {
    pub fn until(deadline: Moment) -> Self {
        Self { deadline: Arc::new(watch::Sender::new(deadline)) }
    }

    pub fn is_open(&self) -> bool {
        !self.time_left().is_zero()
    }

    pub fn check(&self) -> Result<(), Deposed> {
        self.is_open().then_some(()).ok_or(Deposed)
    }

    pub(super) fn extend(&self, until: Moment) {
        self.deadline.send_modify(|deadline| {
            if !deadline.time_left().is_zero() {
                *deadline = until;
            }
        });
    }

    pub fn close(&self) {
        self.deadline.send_replace(Moment::PAST);
    }

    pub async fn closed(&self) {
        let mut changes = self.deadline.subscribe();
        while self.is_open() {
            let _ = tokio::time::timeout(self.time_left().min(LOOK_EVERY), changes.changed()).await;
        }
    }

    /// Checks before each step of `work`, its own retries included, and again before giving its result.
    pub async fn guard<T>(&self, work: impl Future<Output = T>) -> Result<T, Deposed> {
        let mut work = pin!(work);
        let step = std::future::poll_fn(|task| match self.check() {
            Ok(()) => work.as_mut().poll(task).map(|done| self.check().map(|()| done)),
            Err(deposed) => Poll::Ready(Err(deposed)),
        });
        tokio::select! { result = step => result, () = self.closed() => Err(Deposed) }
    }

    fn time_left(&self) -> Duration {
        self.deadline.borrow().time_left()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_late_renewal_does_not_open_it_again() {
        let fence = Fence::until(Moment::after(Duration::from_millis(10)));
        fence.closed().await;
        fence.extend(Moment::NEVER);
        assert!(!fence.is_open());
    }

    #[tokio::test]
    async fn work_takes_no_step_and_gives_no_result_once_it_has_closed() {
        let (fence, mut steps) = (Fence::until(Moment::NEVER), 0);
        assert_eq!(fence.guard(async { 7 }).await, Ok(7));
        let work = async {
            steps += 1;
            fence.close();
            tokio::task::yield_now().await;
            steps += 1;
        };
        assert_eq!((fence.guard(work).await, steps), (Err(Deposed), 1));

        let fence = Fence::until(Moment::NEVER);
        assert_eq!(fence.guard(async { fence.close() }).await, Err(Deposed));
    }
}
