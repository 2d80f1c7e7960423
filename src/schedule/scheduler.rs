//! A scheduler that ends when it is dropped.

use anyhow::Context;
use tokio::sync::oneshot;
use tokio_cron_scheduler::{Job, JobScheduler};

/// The library's tasks keep one another alive even after its `shutdown`, so they get a runtime of their own.
pub struct Scheduler {
    jobs: JobScheduler,
    _stop: oneshot::Sender<()>,
}

impl Scheduler {
    pub async fn start() -> anyhow::Result<Self> {
        let (stop, stopped) = oneshot::channel();
        let (tell, told) = oneshot::channel();
        let serve = move || match tokio::runtime::Builder::new_current_thread().enable_time().build() {
            Ok(runtime) => runtime.block_on(async {
                let _ = tell.send(started().await);
                let _ = stopped.await;
            }),
            Err(error) => drop(tell.send(Err(error.into()))),
        };
        std::thread::Builder::new().name("scheduler".into()).spawn(serve).context("can't start the scheduler")?;
        Ok(Self { jobs: told.await?.context("can't start the scheduler")?, _stop: stop })
    }

    pub async fn add(&self, job: Job) -> anyhow::Result<()> {
        self.jobs.add(job).await.map(drop).context("can't schedule a job")
    }
}

async fn started() -> anyhow::Result<JobScheduler> {
    let jobs = JobScheduler::new().await?;
    jobs.start().await?;
    Ok(jobs)
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[tokio::test]
    async fn lets_go_of_its_jobs_when_dropped() {
        let (held, mut released) = tokio::sync::mpsc::channel::<()>(1);
        let scheduler = Scheduler::start().await.unwrap();
        let job = Job::new_one_shot(Duration::from_secs(3600), move |_, _| _ = held.try_send(())).unwrap();
        scheduler.add(job).await.unwrap();
        drop(scheduler);
        assert_eq!(tokio::time::timeout(Duration::from_secs(60), released.recv()).await, Ok(None));
    }
}
