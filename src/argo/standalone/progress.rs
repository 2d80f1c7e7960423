//! Carries an operation on: ends it, waits out a retry, or makes an attempt at the commit that it is pinned to.

use std::time::Duration;

use serde_json::{Value, json};

use super::desired::{self, Revision};
use super::memory::{LOOK_AGAIN, Memory};
use super::operation::{Phase, Request, State, SyncResult};
use super::sync::{Attempt, Progress};
use super::{Shared, compare};
use crate::argo::application::{Application, Complaint, Source};

/// Gives the time until it should be called again.
pub async fn carry_on(
    shared: &Shared<'_>,
    app: &Result<Application, Complaint>,
    state: &mut State,
    memory: &mut Memory,
) -> Duration {
    let read = app.as_ref().map_err(Complaint::to_string).and_then(|app| Ok((app, Request::read(&state.operation)?)));
    match read {
        Err(why) => state.finish(Phase::Error, why),
        Ok((app, _)) if state.phase == Phase::Terminating || app.raw.data["operation"].is_null() => {
            state.finish(Phase::Failed, "Operation terminated".into());
        }
        Ok((app, request)) => match superseded_by(shared, app, state, memory).await {
            Some(commit) => {
                state.finish(Phase::Failed, format!("Operation terminated: the source has moved to {commit}"))
            }
            None if state.retry_in().is_some_and(|wait| !wait.is_zero()) => {}
            None => match attempt(shared, app, request, state, memory).await {
                Ok(Ok(Progress::Done)) => state.finish(Phase::Succeeded, "successfully synced (all tasks run)".into()),
                Ok(Ok(Progress::Waiting(why))) => state.message = why,
                Ok(Err(why)) => state.fail(Phase::Failed, &why),
                Err(complaint) => state.fail(Phase::Error, &format!("{}: {complaint}", complaint.kind)),
            },
        },
    }
    state.retry_in().filter(|_| !state.phase.is_final()).unwrap_or(LOOK_AGAIN)
}

/// An automated sync gives way to a newer commit, which may hold the approval or the mend that it is waiting for.
async fn superseded_by(shared: &Shared<'_>, app: &Application, state: &State, memory: &mut Memory) -> Option<String> {
    let pinned = state.operation["sync"]["revision"].as_str().filter(|_| state.is_automated())?;
    let (source, _) = desired::admit(shared, app).await.ok()?;
    let commit = memory.poll(shared, app, source).await.ok()?.commit;
    let is_edited = state.sync_result.as_ref().is_some_and(|result| result.source != app.raw.data["spec"]["source"]);
    (commit != pinned || is_edited).then_some(commit)
}

/// The outer error is for what keeps the attempt from being made.
async fn attempt(
    shared: &Shared<'_>,
    app: &Application,
    mut request: Request,
    state: &mut State,
    memory: &mut Memory,
) -> Result<Result<Progress, String>, Complaint> {
    if state.finished_at.take().is_some() {
        state.sync_result.iter_mut().for_each(|result| result.resources.clear());
        memory.poll_soon();
    }
    if request.sync_options.is_empty() {
        request.sync_options = app.spec.sync_policy.sync_options.clone();
    }
    // What the spec guards now holds for an operation that was asked for before, or with options of its own.
    let policy = &app.spec.sync_policy;
    let guards = policy.sync_options.iter().filter(|it| ["Prune=false", "Prune=confirm"].contains(&it.as_str()));
    request.sync_options = guards.cloned().chain(request.sync_options).collect();
    if state.is_automated() {
        request.prune &= policy.automated.as_ref().is_some_and(|it| it.prune && it.enabled != Some(false));
    }
    desired::check_options(request.sync_options.iter().map(String::as_str)).map_err(Complaint::invalid_spec)?;
    let (raw_source, wanted) = match &state.sync_result {
        Some(result) => (&result.source, &result.revision),
        None if request.source.is_null() => (&app.raw.data["spec"]["source"], &request.revision),
        None => (&request.source, &request.revision),
    };
    let synced = with_source(app, raw_source)?;
    let (source, project) = desired::admit(shared, &synced).await?;
    let revision = pin(shared, app, source, wanted, memory).await?;
    let result = state.sync_result.get_or_insert_with(|| SyncResult {
        revision: revision.commit.clone(),
        source: synced.raw.data["spec"]["source"].clone(),
        managed_namespace_metadata: json!(app.spec.sync_policy.managed_namespace_metadata),
        resources: Vec::new(),
    });
    let desired = desired::prepare(shared, &synced, &project, &revision)?;
    let resources = compare::compare(shared, &synced, &project, &desired, &mut memory.in_sync).await?;
    let (project, request, desired, resources) = (&project, &request, &desired, resources.as_slice());
    let (is_of_spec, started_at) = (app.spec.source.as_ref() == Some(source), state.started_at);
    let attempt = Attempt { shared, app: &synced, project, request, desired, resources, is_of_spec, started_at };
    Ok(attempt.advance(result).await)
}

/// An operation may bring its own source, which the project must permit like any other.
fn with_source(app: &Application, source: &Value) -> Result<Application, Complaint> {
    let mut raw = app.raw.clone();
    raw.data["spec"]["source"] = source.clone();
    Application::read(raw)
}

/// The source at the revision `wanted`, or at its own if that is empty.
async fn pin(
    shared: &Shared<'_>,
    app: &Application,
    source: &Source,
    wanted: &str,
    memory: &mut Memory,
) -> Result<Revision, Complaint> {
    let is_wanted = |known: &&Revision| known.source == *source && known.commit == wanted;
    let known = memory.pinned.iter().chain(memory.head()).find(is_wanted).cloned();
    let revision = match known {
        Some(known) => known,
        None if wanted.is_empty() && app.spec.source.as_ref() == Some(source) => {
            memory.poll(shared, app, source).await?
        }
        None => {
            let target_revision = if wanted.is_empty() { source.target_revision.clone() } else { wanted.to_owned() };
            let loaded = desired::load(shared, app, &Source { target_revision, ..source.clone() }, None).await?;
            Revision { source: source.clone(), ..loaded }
        }
    };
    Ok(memory.pinned.insert(revision).clone())
}
