//! Work that runs by the clock. tokio-cron-scheduler is used nowhere else.

mod alarms;
mod cron;
mod scheduler;

use std::time::Duration;

use anyhow::Context;
use tokio_cron_scheduler::Job;

pub use alarms::Alarms;
pub use cron::Cron;

use self::scheduler::Scheduler;

/// Runs `work` now and then once each `period`, until dropped. Two runs never overlap.
pub async fn every(period: Duration, mut work: impl AsyncFnMut()) -> anyhow::Result<()> {
    let (tick, mut ticks) = tokio::sync::mpsc::channel(1);
    let scheduler = Scheduler::start().await?;
    // A tick that comes while one is waiting is dropped.
    scheduler.add(Job::new_repeated(period, move |_, _| _ = tick.try_send(()))?).await?;
    loop {
        work().await;
        ticks.recv().await.context("the scheduler has stopped")?;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(flavor = "multi_thread")]
    async fn runs_again_and_again() {
        let (ran, mut runs) = tokio::sync::mpsc::unbounded_channel();
        let schedule = every(Duration::from_secs(1), async || ran.send(()).unwrap());
        let three_runs = async {
            for _ in 0..3 {
                runs.recv().await;
            }
        };
        tokio::select! {
            result = schedule => panic!("the schedule ended: {result:?}"),
            result = tokio::time::timeout(Duration::from_secs(60), three_runs) => result.unwrap(),
        }
    }
}
