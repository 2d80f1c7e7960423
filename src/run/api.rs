//! The controller's end of the protocol.

use std::os::unix::fs::FileExt;
use std::sync::Arc;

use axum::body::Body;
use axum::extract::{FromRequestParts, Path, RawQuery};
use axum::http::header::AUTHORIZATION;
use axum::http::request::Parts;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post, put};
use axum::{Extension, Json, Router};
use kube::Api;
use serde::Deserialize;

use super::launcher::runner_id;
use super::queue::{Phase, Run};
use super::uploads::Sent;
use super::{Ending, GLASS_RUN_PREFIX, Order, Purpose, RUNNER_FAILED, Runs, commit};
use crate::api::Terraform;
use crate::api_error;
use crate::conditions::Problem;
use crate::object_key::{ObjectKey, is_valid_name};
use crate::protocol::{LARGEST_FILE, LARGEST_JOURNAL, LARGEST_LOG, PHASES_HEADER, POLL_TIME, Report, RunLog};
use crate::providers::Cache;
use crate::store::{Apply, EndedApply, Ledger, Place, RunDetail, StateFile, StateView, Store};

/// A report holds its plan in base64.
pub(super) const LARGEST_REPORT: usize = LARGEST_FILE / 2 * 3;
const DOWNLOAD_CHUNK: usize = 256 << 10;

pub fn router(runs: Arc<Runs>, providers: Arc<Cache>) -> Router {
    Router::new()
        .route("/v1/{namespace}/{name}/providers/{*path}", get(provider).layer(Extension(providers)))
        .route("/v1/{namespace}/{name}/next", post(next))
        .route("/v1/{namespace}/{name}/runs/{run}/artifact", get(artifact))
        .route("/v1/{namespace}/{name}/runs/{run}/cancellation", get(cancellation))
        .route("/v1/{namespace}/{name}/runs/{run}/state", put(state))
        .route("/v1/{namespace}/{name}/runs/{run}/journal", put(journal))
        .route("/v1/{namespace}/{name}/runs/{run}/view", put(view))
        .route("/v1/{namespace}/{name}/runs/{run}/log", put(log))
        .route("/v1/{namespace}/{name}/runs/{run}/report", post(report))
        .with_state(runs)
}

/// The id of the runner whose credential a request has.
pub(super) fn runner_in(headers: &HeaderMap) -> Option<String> {
    headers.get(AUTHORIZATION)?.to_str().ok()?.strip_prefix("Bearer ").map(runner_id)
}

enum Refusal {
    Dismissed,
    RunOver,
    TryAgain(String),
}

impl From<Problem> for Refusal {
    fn from(problem: Problem) -> Self {
        Self::TryAgain(problem.message)
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        match self {
            Self::Dismissed => StatusCode::UNAUTHORIZED.into_response(),
            Self::RunOver => StatusCode::GONE.into_response(),
            Self::TryAgain(why) => (StatusCode::SERVICE_UNAVAILABLE, why).into_response(),
        }
    }
}

/// A runner of the object in the path. It is checked before any body is read.
struct Caller {
    runs: Arc<Runs>,
    key: ObjectKey,
    runner: String,
    /// The run in the path.
    run: String,
}

#[derive(Deserialize)]
struct Address {
    namespace: String,
    name: String,
    run: Option<String>,
}

impl FromRequestParts<Arc<Runs>> for Caller {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, runs: &Arc<Runs>) -> Result<Self, Refusal> {
        let Path(Address { namespace, name, run }) =
            Path::from_request_parts(parts, runs).await.map_err(|_| Refusal::Dismissed)?;
        let runner = runner_in(&parts.headers).filter(|_| is_valid_name(&namespace) && is_valid_name(&name));
        let runner = runner.ok_or(Refusal::Dismissed)?;
        let key = ObjectKey { namespace, name };
        let caller = Self { runs: runs.clone(), key, runner, run: run.unwrap_or_default() };
        if caller.is_current_runner().await? || caller.has_recorded_apply(&caller.open_store().await?.1) {
            return Ok(caller);
        }
        Err(Refusal::Dismissed)
    }
}

impl Caller {
    async fn is_current_runner(&self) -> Result<bool, Problem> {
        if self.runs.snapshot(&self.key).contact.is_some_and(|contact| contact.runner == self.runner) {
            return Ok(true);
        }
        Ok(self.runs.launcher.find(&self.key).await?.is_some_and(|runner| runner.id == self.runner))
    }

    /// A runner that dials one shard can finish its job there, but is of no use to another.
    async fn check_shard(&self) -> Result<(), Refusal> {
        let shard = &self.runs.shared.shard;
        if shard.is_whole() || self.runs.snapshot(&self.key).contact.is_some() {
            return Ok(());
        }
        let objects = Api::<Terraform>::namespaced(self.runs.client.clone(), &self.key.namespace);
        let found = objects.get_metadata_opt(&self.key.name).await;
        let found = found.map_err(|error| api_error::problem(RUNNER_FAILED, "read the object", &error))?;
        if found.is_some_and(|object| !shard.has(&object.metadata)) { Err(Refusal::Dismissed) } else { Ok(()) }
    }

    /// A runner on a node that was lost has no pod, and may still have a state to hand in.
    fn has_recorded_apply(&self, ledger: &Ledger) -> bool {
        ledger.apply.as_ref().is_some_and(|apply| self.made(apply))
            || ledger.lost_runs.iter().any(|lost| lost.runner == self.runner && lost.run == self.run)
    }

    fn made(&self, apply: &Apply) -> bool {
        apply.runner == self.runner && apply.run == self.run
    }

    /// The run that this runner was handed.
    fn handed(&self) -> Option<Run<Arc<Order>>> {
        self.runs
            .snapshot(&self.key)
            .run
            .filter(|run| run.phase == Phase::Running && run.runner.as_ref() == Some(&self.runner))
    }

    fn run_in_path(&self) -> Option<Run<Arc<Order>>> {
        self.handed().filter(|run| run.order.job.run == self.run)
    }

    async fn open_store(&self) -> Result<(Store, Ledger), Problem> {
        let (store, ledger) = Store::open(&self.runs.client, &self.key).await?;
        Ok((store.with_refuge(&self.runs.namespace), ledger))
    }
}

async fn next(caller: Caller) -> Response {
    if let Err(refusal) = caller.check_shard().await {
        return refusal.into_response();
    }
    let _open = caller.runs.open_poll(&caller.key, &caller.runner);
    let wait_for_job = async {
        loop {
            let changed = caller.runs.changed.notified();
            if let Some(line) = caller.runs.take_caption(&caller.key, &caller.runner) {
                return (StatusCode::ACCEPTED, line).into_response();
            }
            // A runner asks only when it has no job, so if it was handed one, the reply was lost.
            if let Some(run) = caller.handed() {
                return Json(run.order.whole_job()).into_response();
            }
            if let Some(order) = caller.runs.start(&caller.key, &caller.runner) {
                // In a task, so that a connection that drops can't stop it halfway.
                tokio::spawn(begin(caller.runs.clone(), caller.runner.clone(), order));
            }
            changed.await;
        }
    };
    tokio::time::timeout(POLL_TIME, wait_for_job).await.unwrap_or_else(|_| StatusCode::NO_CONTENT.into_response())
}

async fn begin(runs: Arc<Runs>, runner: String, order: Arc<Order>) {
    let (key, run) = (&order.blueprint.key, &order.job.run);
    let begun = match (order.load_state().await, &order.purpose) {
        (Ok(true), Purpose::Apply(approved)) => {
            runs.set_view(key, None);
            [Sent::State, Sent::Journal].into_iter().for_each(|sent| runs.note_upload(key, sent, None));
            runs.set_shield(key, &runner, true).await;
            commit::begin_apply(&runs.client, &runs.shared.shard, key, run, &runner, approved).await
        }
        (loaded, _) => loaded,
    };
    match begun {
        Ok(true) => {
            runs.edit_run(key, run, |run| {
                if run.phase == Phase::Starting {
                    run.phase = Phase::Running;
                }
            });
            if order.priority <= super::Priority::Change {
                runs.wake(key);
            }
        }
        Ok(false) => runs.end(key, run, None),
        Err(problem) => runs.end(key, run, Some(Err(problem))),
    }
}

async fn artifact(caller: Caller) -> Result<Body, Refusal> {
    let order = caller.run_in_path().ok_or(Refusal::RunOver)?.order;
    Ok(Body::from_stream(futures::stream::try_unfold(0, move |offset: u64| {
        let order = order.clone();
        let read = move || -> std::io::Result<Option<(Vec<u8>, u64)>> {
            let mut chunk = vec![0; DOWNLOAD_CHUNK];
            let length = order.artifact.read_at(&mut chunk, offset)?;
            chunk.truncate(length);
            Ok((length > 0).then_some((chunk, offset + length as u64)))
        };
        async { tokio::task::spawn_blocking(read).await? }
    })))
}

async fn cancellation(caller: Caller) -> Result<StatusCode, Refusal> {
    if caller.run.starts_with(GLASS_RUN_PREFIX) && caller.handed().is_none() && caller.check_shard().await.is_ok() {
        // This request may be overtaken by the one for work that follows the session.
        caller.runs.hear(&caller.key, &caller.runner, |contact| contact.is_in_earlier_session = contact.polls == 0);
    }
    // It may have been cancelled before a restart, or by another shard.
    if caller.run_in_path().is_none_or(|run| matches!(run.order.purpose, Purpose::Apply(_))) {
        let ledger = caller.open_store().await?.1;
        let apply = ledger.apply.as_ref().filter(|apply| caller.made(apply));
        // A plan from before a restart is recorded nowhere, and the next run waits for its runner.
        if apply.map_or(ledger.open_cancellation().is_some(), |apply| apply.is_cancelled) {
            return Ok(StatusCode::OK);
        }
    }
    let cancelled = async {
        loop {
            let changed = caller.runs.changed.notified();
            if caller.runs.is_cancelled(&caller.key, &caller.run) {
                return StatusCode::OK;
            }
            changed.await;
        }
    };
    Ok(tokio::time::timeout(POLL_TIME, cancelled).await.unwrap_or(StatusCode::NO_CONTENT))
}

async fn provider(
    _: Caller,
    Extension(cache): Extension<Arc<Cache>>,
    Path((_, _, path)): Path<(String, String, String)>,
) -> Response {
    cache.answer(&path).await
}

async fn state(caller: Caller, body: Body) -> Result<StatusCode, Refusal> {
    let ((store, ledger), key) = (caller.open_store().await?, &caller.key);
    let was_handed_apply = caller.run_in_path().is_some_and(|run| matches!(run.order.purpose, Purpose::Apply(_)));
    if !caller.has_recorded_apply(&ledger) && !was_handed_apply {
        return Err(Refusal::RunOver);
    }
    let is_in_progress = ledger.apply.as_ref().is_some_and(|apply| caller.made(apply));
    let stored = async {
        let refused = |why: String| Problem::retry(RUNNER_FAILED, format!("the state is refused: {why}"));
        let upload = caller.runs.uploads.read(key, body, LARGEST_FILE).await.map_err(refused)?;
        let state = StateFile::parse(upload.bytes.clone()).map_err(|error| refused(error.to_string()))?;
        if ledger.place.as_ref().is_some_and(Place::is_own) {
            store.rescue_state(&caller.run, &state).await?;
        } else if !(is_in_progress && store.write_state(&caller.run, &state).await?) {
            store.set_state_aside(&caller.run, &state).await?;
            caller.runs.wake(key);
        }
        Ok(StatusCode::NO_CONTENT)
    };
    let stored: Result<_, Problem> = stored.await;
    caller.runs.note_upload(key, Sent::State, stored.as_ref().err());
    Ok(stored?)
}

async fn journal(caller: Caller, body: Body) -> Result<StatusCode, Refusal> {
    let (store, ledger) = caller.open_store().await?;
    if !caller.has_recorded_apply(&ledger) || ledger.journalled_runs().all(|run| *run != caller.run) {
        return Err(Refusal::RunOver);
    }
    let upload = caller.runs.journals.read(&caller.key, body, LARGEST_JOURNAL).await.map_err(Refusal::TryAgain)?;
    let journal = serde_json::from_slice(&upload.bytes).map_err(|_| Refusal::TryAgain("it is not a journal".into()))?;
    let stored = store.write_journal(&ledger, &caller.run, &journal).await;
    caller.runs.note_upload(&caller.key, Sent::Journal, stored.as_ref().err());
    Ok(stored.map(|()| StatusCode::NO_CONTENT)?)
}

async fn view(caller: Caller, body: Body) -> Result<StatusCode, Refusal> {
    let (store, ledger) = caller.open_store().await?;
    if caller.run_in_path().is_none() && !ledger.apply.as_ref().is_some_and(|apply| caller.made(apply)) {
        return Err(Refusal::RunOver);
    }
    let upload = caller.runs.uploads.read(&caller.key, body, LARGEST_FILE).await.map_err(Refusal::TryAgain)?;
    // A backend that has no state yet gives nothing.
    let view = match upload.bytes.trim_ascii() {
        [] => StateView::default(),
        _ => StateFile::parse(upload.bytes.clone()).map_err(|error| Refusal::TryAgain(error.to_string()))?.view,
    };
    if ledger.place.as_ref().is_some_and(Place::is_own) {
        store.update_ledger(|ledger| ledger.note_remote(&view)).await?;
    }
    caller.runs.set_view(&caller.key, Some(view));
    Ok(StatusCode::NO_CONTENT)
}

async fn log(caller: Caller, RawQuery(query): RawQuery, body: Body) -> Result<StatusCode, Refusal> {
    let (record, is_watched) = match caller.run_in_path() {
        Some(run) => (run.order.record(run.since), run.order.job.is_watched),
        // An apply outlives the controller that began it.
        None => {
            let apply = caller.open_store().await?.1.apply.filter(|apply| caller.made(apply));
            (apply.ok_or(Refusal::RunOver)?.record(), true)
        }
    };
    let upload = caller.runs.logs.read(&caller.key, body, LARGEST_LOG).await.map_err(Refusal::TryAgain)?;
    let log: RunLog = serde_json::from_slice(&upload.bytes).map_err(|_| Refusal::TryAgain("it is not a log".into()))?;
    if query.as_deref() == Some("whole=true") {
        caller.runs.chronicle.hold_log(&caller.key, &caller.run, log.bounded());
    } else if is_watched {
        caller.runs.chronicle.show(&caller.key, RunDetail { record, log: log.bounded() });
    }
    Ok(StatusCode::NO_CONTENT)
}

async fn report(caller: Caller, headers: HeaderMap, body: Body) -> Result<StatusCode, Refusal> {
    let phases = headers.get(PHASES_HEADER).and_then(|phases| phases.to_str().ok()).unwrap_or_default();
    let upload = caller.runs.uploads.read(&caller.key, body, LARGEST_REPORT).await.map_err(Refusal::TryAgain)?;
    let report = serde_json::from_slice(&upload.bytes).map_err(|_| Refusal::TryAgain("it is not a report".into()))?;
    let handed = caller.run_in_path();
    if let Some(run) = handed.as_ref().filter(|run| matches!(run.order.purpose, Purpose::Plan)) {
        caller.runs.count_run(run, &report, phases);
        caller.runs.end(&caller.key, &caller.run, Some(Ok(report)));
        return Ok(StatusCode::NO_CONTENT);
    }
    let (store, ledger) = caller.open_store().await?;
    let ending = match &report {
        Report::Applied { unhealthy } => Some(Ending::Applied { unhealthy: unhealthy.as_deref() }),
        Report::Failed(failure) => Some(Ending::Failed { failure, is_lost: false }),
        _ => None,
    };
    let remember = |record: Option<_>| record.into_iter().for_each(|it| caller.runs.chronicle.add(&caller.key, it));
    match ending.filter(|_| caller.has_recorded_apply(&ledger)) {
        Some(ending) => {
            remember(commit::end_apply(&store, &caller.run, ending).await?);
            caller.runs.set_shield(&caller.key, &caller.runner, false).await;
        }
        None if handed.is_none() => return Err(Refusal::RunOver),
        // An earlier try has closed it, and heard no answer.
        None => remember(ledger.last_apply.as_ref().filter(|it| caller.made(&it.apply)).map(EndedApply::record)),
    }
    handed.inspect(|run| caller.runs.count_run(run, &report, phases));
    caller.runs.end(&caller.key, &caller.run, None);
    Ok(StatusCode::NO_CONTENT)
}
