//! Runs plans of code that has not been merged.
//!
//! They share nothing with an object's own runs but the launchers' code. A preview has its own turns, so it
//! delays no apply. Its runner is made for one job, under a key that is no object's name, which the runners' API
//! refuses. The only routes that know its credential are those of `api`, and these have no client for Kubernetes.
//! Of the report, the plan file is dropped here, so no caller could apply it.

mod api;
mod line;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Duration;

use tokio::sync::{OwnedSemaphorePermit, mpsc};
use tokio::time::Instant;

use self::line::Line;
use super::upkeep::time_to_report;
use super::uploads::Uploads;
use super::{Blueprint, Endpoint, Health, Launcher, RUNNER_FAILED, Shared, problem_of};
use crate::conditions::Problem;
use crate::digest;
use crate::object_key::ObjectKey;
use crate::protocol::{Blob, Job, PlanTask, Report, Summary, Task};
use crate::text::fit_name;

/// Comes between the object's name and the rest of a preview's key. No object's name can have it.
pub(super) const KEY_SEPARATOR: char = '_';
/// Leaves room in a file's name for the rest of the key.
const LONGEST_OBJECT: usize = 220;
const LOOK_EVERY: Duration = Duration::from_secs(2);
/// It has no state to save.
const GRACE_SECONDS: i64 = 5;
const LOOKS_AT_A_LEAVER: usize = 30;
const OUTDATED: &str =
    "the runner is from a release that plans no merge requests: give --runner-image the controller's own";

pub struct Previews {
    launcher: Launcher,
    shared: Shared,
    /// In the key of each of this shard's runners.
    mark: String,
    creation_timeout: Duration,
    line: Line,
    seats: Mutex<HashMap<ObjectKey, Arc<Seat>>>,
    uploads: Uploads,
}

/// What to plan. The job's task is made a plan, whatever it was.
pub struct Preview {
    pub job: Job,
    pub artifact: PathBuf,
    /// That of the object.
    pub blueprint: Blueprint,
}

/// What people and policies read of a plan with changes.
pub struct Previewed {
    pub summary: Summary,
    /// The digest of what it would do.
    pub effects: String,
    pub text: String,
    pub json: Option<Blob>,
}

struct Seat {
    job: Job,
    artifact: PathBuf,
    /// The runner's id.
    runner: OnceLock<String>,
    taken_at: OnceLock<Instant>,
    reports: mpsc::Sender<Report>,
}

/// The right to one runner. Dropping it ends that.
pub struct Turn {
    previews: Arc<Previews>,
    key: ObjectKey,
    permit: Option<OwnedSemaphorePermit>,
}

impl Previews {
    pub fn new(launcher: Launcher, shared: Shared, at_once: usize, creation_timeout: Duration) -> Arc<Self> {
        let url = format!("{}/preview", shared.endpoint.url.trim_end_matches('/'));
        Arc::new(Self {
            launcher,
            mark: format!("{KEY_SEPARATOR}pr{}-", shared.shard.name().unwrap_or_default()),
            shared: Shared { endpoint: Endpoint { url, ..shared.endpoint }, ..shared },
            creation_timeout,
            line: Line::new(at_once),
            seats: Mutex::default(),
            uploads: Uploads::new(),
        })
    }

    pub async fn turn(self: &Arc<Self>, object: &ObjectKey) -> Turn {
        let name = format!("{}{}{:.8}", fit_name(&object.name, LONGEST_OBJECT), self.mark, digest::random_token());
        let permit = self.line.wait(&object.namespace).await;
        Turn { previews: self.clone(), key: ObjectKey::new(&object.namespace, name), permit }
    }

    /// Ends the runners that an earlier leader of this shard left.
    pub async fn sweep(&self) {
        let all =
            self.launcher.list().await.inspect_err(|problem| tracing::warn!("can't look for previews: {problem}"));
        let mut left = all.unwrap_or_default();
        left.retain(|key| key.name.contains(&self.mark) && !self.seats().contains_key(key));
        futures::future::join_all(left.iter().map(|key| self.see_off(key))).await;
    }

    /// Says why no report will come, if none will.
    async fn check(&self, key: &ObjectKey, seat: &Seat, launched_at: Instant) -> Result<(), Problem> {
        let failed = |message: String| Err(Problem::retry(RUNNER_FAILED, message));
        let allowed = seat.job.time_limit.map(time_to_report);
        let is_overdue = match seat.taken_at.get() {
            Some(taken_at) => allowed.is_some_and(|allowed| taken_at.elapsed() > allowed),
            None => launched_at.elapsed() > self.creation_timeout,
        };
        let runner = match self.launcher.find(key).await {
            Ok(Some(runner)) => runner,
            Ok(None) => return failed("the runner went away".into()),
            Err(problem) => return if is_overdue { Err(problem) } else { Ok(()) },
        };
        seat.runner.get_or_init(|| runner.id);
        match runner.health {
            Health::Stuck(cause) => failed(format!("the runner can't start: {cause}")),
            Health::Ended(cause) => failed(format!("the runner ended before its report: {cause}")),
            Health::Stopping => failed("the runner was stopped".into()),
            _ if !is_overdue => Ok(()),
            _ if seat.taken_at.get().is_some() => failed("the runner has not answered since its job timed out".into()),
            Health::Starting(cause) => {
                failed(format!("the runner has not started in time: {}", cause.as_deref().unwrap_or("see its Events")))
            }
            Health::Running => failed("the runner has not reached the controller: see any NetworkPolicy".into()),
        }
    }

    async fn see_off(&self, key: &ObjectKey) {
        for _ in 0..LOOKS_AT_A_LEAVER {
            let _ = self.launcher.retire(key).await;
            tokio::time::sleep(LOOK_EVERY / 4).await;
            if matches!(self.launcher.find(key).await, Ok(None)) {
                return;
            }
        }
    }

    fn seats(&self) -> MutexGuard<'_, HashMap<ObjectKey, Arc<Seat>>> {
        self.seats.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Turn {
    /// `None` if the plan has no changes.
    pub async fn plan(self, Preview { job, artifact, blueprint }: Preview) -> Result<Option<Previewed>, Problem> {
        let (previews, key, (reports, mut received)) = (&self.previews, &self.key, mpsc::channel(1));
        let (runner, taken_at) = (OnceLock::new(), OnceLock::new());
        let seat = Arc::new(Seat { job: confine(job), artifact, runner, taken_at, reports });
        previews.seats().insert(key.clone(), seat.clone());
        let blueprint = Blueprint { key: key.clone(), grace_period_seconds: Some(GRACE_SECONDS), ..blueprint };
        previews.launcher.launch(&blueprint, &previews.shared).await?;
        let launched_at = Instant::now();
        let report = loop {
            let checked = previews.check(key, &seat, launched_at).await;
            match tokio::time::timeout(LOOK_EVERY, received.recv()).await {
                Ok(Some(report)) => break report,
                _ => checked?,
            }
        };
        match report {
            Report::Unchanged { .. } => Ok(None),
            Report::Changes { summary, plan, review } => Ok(Some(Previewed {
                summary,
                effects: plan.companion.effects.digest(),
                text: plan.companion.text.ok_or_else(|| Problem::retry(RUNNER_FAILED, OUTDATED))?.trim_end().to_owned(),
                json: review.json,
            })),
            Report::Failed(failure) => Err(problem_of(&failure)),
            _ => Err(Problem::retry(RUNNER_FAILED, "the runner's report is not that of a plan")),
        }
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        let (previews, key, permit) = (self.previews.clone(), self.key.clone(), self.permit.take());
        previews.seats().remove(&key);
        if let Ok(runtime) = tokio::runtime::Handle::try_current() {
            runtime.spawn(async move {
                previews.see_off(&key).await;
                drop(permit);
            });
        }
    }
}

/// Leaves of a job only what reads.
fn confine(mut job: Job) -> Job {
    let (destroy, send_json) = match &job.task {
        Task::Plan(task) => (task.destroy, task.send_json),
        _ => (false, false),
    };
    job.task = Task::Plan(PlanTask { destroy, send_json, ..PlanTask::default() });
    (job.setup.readable, job.is_watched) = (None, false);
    job.setup.health_checks.clear();
    if let Some(own) = &mut job.setup.backend {
        (own.lock_flags, own.unlock, own.is_read_only) = (vec!["-lock=false".into()], Default::default(), true);
    }
    job
}
