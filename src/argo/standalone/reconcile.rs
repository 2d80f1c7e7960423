//! One pass over an Application: carry its operation on, compare, decide whether to sync, report.

use std::time::Duration;

use kube::ResourceExt;
use serde_json::{Value, json};

use super::automation::{self, Decision};
use super::compare::{self, Resource, Standing};
use super::memory::{LOOK_AGAIN, Memory, interval};
use super::operation::{Phase, Request, State};
use super::progress::carry_on;
use super::status::{self, REFRESH, Stored};
use super::{Shared, cascade, desired};
use crate::argo::application::{Application, Complaint};
use crate::argo::health::Status;
use crate::events::Notice;
use crate::object_key::ObjectKey;

const SKIP: &str = "argocd.argoproj.io/skip-reconcile";

/// Gives the time until the next pass, if nothing happens before.
pub async fn reconcile(shared: &Shared<'_>, stored: &mut Stored<'_>, memory: &mut Memory) -> kube::Result<Duration> {
    if stored.raw.annotations().get(SKIP).is_some_and(|value| value == "true") {
        return Ok(interval(shared));
    }
    if stored.raw.metadata.deletion_timestamp.is_some() {
        if stored.raw.finalizers().iter().any(|name| cascade::is_finalizer(name)) {
            cascade::advance(shared, stored).await?;
        }
        return Ok(LOOK_AGAIN);
    }
    match stored.raw.annotations().get(REFRESH).map(String::as_str) {
        Some("hard") => memory.forget_manifests(),
        Some(_) => memory.poll_soon(),
        None => {}
    }
    start_operation(stored, memory).await?;

    let (app, mut draft) = (Application::read(stored.raw.clone()), stored.draft());
    let mut state = State::of(&stored.raw);
    let (mut wait, mut notice) = (interval(shared), None);
    if let Some(state) = state.as_mut().filter(|state| !state.phase.is_final()) {
        wait = wait.min(carry_on(shared, &app, state, memory).await);
        if state.phase.is_final() {
            notice = Some(conclude(&mut draft, state, app.as_ref().ok()));
            (memory.pinned, memory.generated) = (None, None);
        }
        draft["status"]["operationState"] = json!(state);
    }

    let compared = match &app {
        Ok(app) => observe(shared, app, memory).await.map(|observed| (app, observed)),
        Err(complaint) => Err(complaint.clone()),
    };
    let (status, spec) = (&mut draft["status"], &stored.raw.data["spec"]);
    let compared_to = json!({"source": spec["source"], "destination": spec["destination"]});
    let complaints = match compared {
        Ok((app, Observed { commit, source_type, resources, mut complaints })) => {
            let is_behind =
                resources.iter().any(Resource::is_out_of_sync) || automation::is_namespace_stale(app, state.as_ref());
            let sync = if is_behind { "OutOfSync" } else { "Synced" };
            status["sync"] = json!({"status": sync, "revision": commit, "comparedTo": compared_to});
            status["sourceType"] = json!(source_type);
            status::set_resources(status, &resources, None);
            // An operation's end is written by itself, so that whoever follows it sees it.
            if notice.is_some() {
                wait = Duration::ZERO;
            } else if draft["operation"].is_null() {
                match automation::decide(app, state.as_ref(), &commit, &resources, &mut memory.heals) {
                    Decision::Rest => {}
                    Decision::Refuse(complaint) => complaints.insert(0, complaint),
                    Decision::Wait(time) => wait = wait.min(time),
                    Decision::Start(operation) => (draft["operation"], wait) = (operation, Duration::ZERO),
                }
            }
            complaints
        }
        Err(complaint) => {
            status["sync"] = json!({"status": "Unknown", "comparedTo": compared_to});
            let owned = compare::owned(shared, &ObjectKey::of(&stored.raw.metadata), Standing::Unknown, |_| true).await;
            let owned = owned.unwrap_or_default();
            let is_unknown = owned.is_empty() || complaint.kind != "ComparisonError";
            status::set_resources(status, &owned, is_unknown.then_some(Status::Unknown));
            wait = wait.min(LOOK_AGAIN);
            vec![complaint]
        }
    };
    report(stored, draft, &complaints, notice).await?;
    Ok(memory.until_poll().map_or(wait, |time| time.min(wait)))
}

async fn report(
    stored: &mut Stored<'_>,
    mut draft: Value,
    complaints: &[Complaint],
    notice: Option<Notice>,
) -> kube::Result<()> {
    status::set_conditions(&mut draft["status"], complaints);
    draft["metadata"]["annotations"][REFRESH] = Value::Null;
    if !stored.would_change(&draft) {
        return Ok(());
    }
    let before = stored.raw.data["status"]["conditions"].as_array().cloned().unwrap_or_default();
    let is_new = |complaint: &&Complaint| !before.iter().any(|condition| condition["type"] == complaint.kind);
    draft["status"]["reconciledAt"] = json!(status::now());
    stored.write(draft).await?;
    let warning = complaints.iter().find(is_new).map(|complaint| Notice::warning(complaint.kind, &complaint.message));
    for notice in notice.into_iter().chain(warning) {
        stored.publish(notice).await;
    }
    Ok(())
}

/// Writes `Running` before anything is done.
async fn start_operation(stored: &mut Stored<'_>, memory: &mut Memory) -> kube::Result<()> {
    let operation = &stored.raw.data["operation"];
    let is_begun = State::of(&stored.raw).is_some_and(|state| !state.phase.is_final() && state.operation == *operation);
    if operation.is_null() || is_begun {
        return Ok(());
    }
    let (state, mut draft) = (State::start(operation.clone()), stored.draft());
    let message = match operation["initiatedBy"]["username"].as_str() {
        _ if state.is_automated() => "An automated sync has started".to_owned(),
        Some(user) => format!("{user} has started a sync"),
        None => "A sync has started".to_owned(),
    };
    if !state.is_automated() {
        memory.poll_soon();
    }
    memory.pinned = None;
    draft["status"]["operationState"] = json!(state);
    stored.write(draft).await?;
    stored.publish(Notice::normal("OperationStarted", message)).await;
    Ok(())
}

fn conclude(draft: &mut Value, state: &State, app: Option<&Application>) -> Notice {
    draft["operation"] = Value::Null;
    let to = state.sync_result.as_ref().map(|result| format!(" to {}", result.revision)).unwrap_or_default();
    if state.phase != Phase::Succeeded {
        return Notice::warning("OperationCompleted", format!("The sync{to} failed: {}", state.message));
    }
    if Request::read(&state.operation).is_ok_and(|request| !request.dry_run && request.resources.is_empty()) {
        status::add_history(&mut draft["status"], state, app.and_then(|app| app.spec.revision_history_limit));
    }
    Notice::normal("OperationCompleted", format!("The sync{to} succeeded"))
}

struct Observed {
    commit: String,
    source_type: &'static str,
    resources: Vec<Resource>,
    complaints: Vec<Complaint>,
}

async fn observe(shared: &Shared<'_>, app: &Application, memory: &mut Memory) -> Result<Observed, Complaint> {
    let (source, project) = desired::admit(shared, app).await?;
    let revision = memory.poll(shared, app, source).await?;
    let desired = desired::prepare(shared, app, &project, &revision)?;
    let resources = compare::compare(shared, app, &project, &desired, &mut memory.in_sync).await?;

    // Once a sync has made the generated source, it follows the spec, even where no manifest changes.
    let (spec, is_deployed) = (&app.raw.data["spec"], resources.iter().any(|it| it.standing == Standing::Synced));
    if is_deployed && memory.generated.as_ref().is_none_or(|(made_for, _)| made_for != spec) {
        let names = compare::repositories(app, &resources);
        memory.generated = Some((spec.clone(), shared.generator.ensure(app, &project, &names).await.err()));
    }
    let mut complaints: Vec<Complaint> = memory.generated.iter().filter_map(|(_, failed)| failed.clone()).collect();
    complaints.extend(resources.iter().filter_map(|resource| match &resource.standing {
        Standing::Taken(why) => Some(Complaint { kind: "SharedResourceWarning", message: why.clone() }),
        _ => None,
    }));
    complaints.extend(desired.warnings);
    Ok(Observed { commit: revision.commit, source_type: revision.rendered?.source_type, resources, complaints })
}
