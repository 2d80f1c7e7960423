//! The status and the Events that follow from a reconcile. No client, clock or file.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;

use super::artifacts::FileState;
use super::decide::{self, World};
use super::reasons::*;
use crate::api::{Artifact, GitRepositoryStatus};
use crate::conditions::{self, Conditions, Problem, READY, RECONCILING, STALLED, Truth};
use crate::events::Notice;

const ARTIFACT_IN_STORAGE: &str = "ArtifactInStorage";
const FETCH_FAILED: &str = "FetchFailed";
const INCLUDE_UNAVAILABLE: &str = "IncludeUnavailable";
pub const SOURCE_VERIFIED: &str = "SourceVerified";
const STORAGE_OPERATION_FAILED: &str = "StorageOperationFailed";
/// The conditions that exist only while they are true.
const TROUBLES: [&str; 5] = [RECONCILING, STALLED, FETCH_FAILED, INCLUDE_UNAVAILABLE, STORAGE_OPERATION_FAILED];
const LONGEST_SUBJECT: usize = 50;

#[derive(Clone, Debug, PartialEq)]
pub enum Outcome {
    /// The stored artifact is what the spec asks for.
    Unchanged(Artifact),
    Built {
        artifact: Artifact,
        subject: String,
        /// Who signed what, if the spec asks.
        verified: Option<String>,
    },
    Failed(Problem),
    Rested,
}

/// What to show during the first poll of a spec. Routine polls and retries show nothing.
pub fn while_polling(world: &World) -> Option<GitRepositoryStatus> {
    if ready(&world.status).is_some_and(|ready| ready.observed_generation == world.generation) {
        return None;
    }
    let mut status = world.status.clone();
    let mut conditions = Conditions::new(&mut status.conditions, world.generation, world.now);
    let message = "waiting for the Git server, for spec.timeout at most";
    conditions.set(READY, Truth::Unknown, PROGRESSING, message);
    set_troubles(&mut conditions, &[(RECONCILING, PROGRESSING, message)]);
    Some(status)
}

pub fn after(world: &World, outcome: &Outcome) -> GitRepositoryStatus {
    let mut status = world.status.clone();
    let mut conditions = Conditions::new(&mut status.conditions, world.generation, world.now);
    if world.spec.as_ref().is_ok_and(|spec| spec.verify.is_none()) {
        conditions.remove(SOURCE_VERIFIED);
    }
    match outcome {
        Outcome::Unchanged(artifact) | Outcome::Built { artifact, .. } => {
            succeed(&mut conditions, artifact);
            if let Outcome::Built { verified: Some(message), .. } = outcome {
                conditions.set(SOURCE_VERIFIED, Truth::True, SUCCEEDED, message);
            }
            status.artifact = Some(keeping_time(artifact, world.status.artifact.as_ref()));
            record_inputs(&mut status, world);
        }
        Outcome::Failed(problem) => {
            fail(&mut conditions, problem);
            report_file(&mut conditions, world);
        }
        Outcome::Rested => {
            rest(&mut conditions, world);
            report_file(&mut conditions, world);
        }
    }
    if !matches!(outcome, Outcome::Failed(problem) if !problem.stalled) {
        status.observed_generation = world.generation;
    }
    status.last_handled_reconcile_at = world.reconcile_request.clone().or(status.last_handled_reconcile_at);
    status
}

fn record_inputs(status: &mut GitRepositoryStatus, world: &World) {
    let Ok(spec) = &world.spec else { return };
    status.observed_ignore = spec.ignore.clone();
    status.observed_include = spec.include.clone();
    status.observed_recurse_submodules = spec.recurse_submodules;
    status.observed_sparse_checkout = spec.sparse_checkout.clone();
    status.included_artifacts = world.included.iter().flatten().map(|included| included.artifact.clone()).collect();
    status.source_verification_mode = decide::verification_mode(spec).map(|mode| mode.name().to_owned());
}

/// A file that is rebuilt to the same bytes is the same artifact, and costs no write.
fn keeping_time(new: &Artifact, old: Option<&Artifact>) -> Artifact {
    let same = old.filter(|old| old.revision == new.revision && old.digest == new.digest);
    Artifact { last_update_time: same.unwrap_or(new).last_update_time.clone(), ..new.clone() }
}

fn succeed(conditions: &mut Conditions, artifact: &Artifact) {
    conditions.set(READY, Truth::True, SUCCEEDED, stored_message(artifact));
    conditions.set(ARTIFACT_IN_STORAGE, Truth::True, SUCCEEDED, stored_message(artifact));
    set_troubles(conditions, &[]);
}

fn fail(conditions: &mut Conditions, problem: &Problem) {
    let (reason, message) = (problem.reason.as_str(), problem.message.as_str());
    let mut troubles = vec![match problem.stalled {
        true => (STALLED, reason, message),
        false => (RECONCILING, PROGRESSING_WITH_RETRY, "the last poll failed, and will be retried"),
    }];
    match reason {
        INVALID_SPEC | UNSUPPORTED_FIELD => {}
        NOT_FOUND | NO_ARTIFACT | INCLUDE_CYCLE => troubles.push((INCLUDE_UNAVAILABLE, reason, message)),
        VERIFICATION_ERROR
        | INVALID_GIT_OBJECT
        | INVALID_TAG_SIGNATURE
        | INVALID_COMMIT_SIGNATURE
        | INVALID_VERIFICATION_MODE => conditions.set(SOURCE_VERIFIED, Truth::False, reason, message),
        ARCHIVE_OPERATION_FAILED | DIRECTORY_CREATION_FAILED | ILLEGAL_PATH | COPY_FAILURE => {
            troubles.push((STORAGE_OPERATION_FAILED, reason, message))
        }
        _ => troubles.push((FETCH_FAILED, reason, message)),
    }
    conditions.set(READY, Truth::False, reason, message);
    set_troubles(conditions, &troubles);
}

/// A suspended object keeps its last verdict, unless its file has gone since.
fn rest(conditions: &mut Conditions, world: &World) {
    conditions.remove(RECONCILING);
    let failure = ready(&world.status).filter(|ready| ready.status == "False" && ready.reason != ARTIFACT_MISSING);
    match (&world.status.artifact, failure) {
        (Some(artifact), _) if world.file != FileState::Whole => {
            let message = format!("{}: set spec.suspend to false to rebuild it", missing_message(artifact));
            conditions.set(READY, Truth::False, ARTIFACT_MISSING, message);
            set_troubles(conditions, &[]);
        }
        (_, Some(failure)) => conditions.set(READY, Truth::False, &failure.reason, &failure.message),
        (Some(artifact), None) => succeed(conditions, artifact),
        (None, None) => {
            conditions.set(READY, Truth::Unknown, SUSPENDED, "nothing is fetched until spec.suspend is false");
        }
    }
}

fn report_file(conditions: &mut Conditions, world: &World) {
    match &world.status.artifact {
        None => conditions.remove(ARTIFACT_IN_STORAGE),
        Some(artifact) if world.file == FileState::Whole => {
            conditions.set(ARTIFACT_IN_STORAGE, Truth::True, SUCCEEDED, stored_message(artifact));
        }
        Some(artifact) => {
            conditions.set(ARTIFACT_IN_STORAGE, Truth::False, ARTIFACT_MISSING, missing_message(artifact))
        }
    }
}

/// Sets each of these, given as type, reason and message, and removes the other troubles.
fn set_troubles(conditions: &mut Conditions, troubles: &[(&str, &str, &str)]) {
    for kind in TROUBLES {
        match troubles.iter().find(|trouble| trouble.0 == kind) {
            Some((_, reason, message)) => conditions.set(kind, Truth::True, reason, *message),
            None => conditions.remove(kind),
        }
    }
}

fn stored_message(artifact: &Artifact) -> String {
    format!("stored artifact for revision '{}'", artifact.revision)
}

fn missing_message(artifact: &Artifact) -> String {
    format!("the artifact for revision '{}' is no longer in storage", artifact.revision)
}

fn ready(status: &GitRepositoryStatus) -> Option<&Condition> {
    conditions::find(&status.conditions, READY)
}

/// The Event for what changed. A failure that repeats is told once.
pub fn notice(world: &World, outcome: &Outcome, status: &GitRepositoryStatus) -> Option<Notice> {
    let failure = |status| ready(status).filter(|ready| ready.status == "False").map(|r| (&r.reason, &r.message));
    let old_digest = world.status.artifact.as_ref().map(|artifact| &artifact.digest);
    match (outcome, failure(&world.status), failure(status)) {
        (Outcome::Built { artifact, subject, .. }, ..) if old_digest != Some(&artifact.digest) => {
            Some(Notice::normal(NEW_ARTIFACT, format!("stored artifact for commit '{}'", shorten(subject))))
        }
        (Outcome::Built { artifact, .. } | Outcome::Unchanged(artifact), Some(_), _) => {
            Some(Notice::normal(SUCCEEDED, stored_message(artifact)))
        }
        (_, before, Some((reason, message))) if before != Some((reason, message)) => {
            Some(Notice::warning(reason, message))
        }
        _ => None,
    }
}

fn shorten(subject: &str) -> String {
    let end = subject.char_indices().nth(LONGEST_SUBJECT).map_or(subject.len(), |(index, _)| index);
    crate::text::cut(subject.to_owned(), end)
}

#[cfg(test)]
mod tests {
    use jiff::SignedDuration;
    use serde_json::json;

    use super::super::decide::tests::{artifact, world};
    use super::*;

    fn built(digest: &str) -> Outcome {
        Outcome::Built { artifact: artifact("main@sha1:a", digest), subject: "é".repeat(51), verified: None }
    }

    fn refused() -> Outcome {
        Outcome::Failed(Problem::retry(GIT_OPERATION_FAILED, "refused"))
    }

    /// Ends a reconcile, moves the clock on, and gives the Event's reason.
    fn reconcile(world: &mut World, outcome: &Outcome) -> Option<String> {
        let status = after(world, outcome);
        let notice = notice(world, outcome, &status);
        if matches!(outcome, Outcome::Built { .. }) {
            world.file = FileState::Whole;
        }
        world.status = status;
        world.now += SignedDuration::from_secs(60);
        notice.map(|notice| notice.reason)
    }

    fn healthy() -> World {
        let mut world = world(json!({}));
        assert_eq!(reconcile(&mut world, &built("sha256:a")).as_deref(), Some(NEW_ARTIFACT));
        world
    }

    fn summary(status: &GitRepositoryStatus) -> String {
        let each = status.conditions.iter().map(|c| format!("{}={}/{}", c.type_, c.status, c.reason));
        each.collect::<Vec<_>>().join(" ")
    }

    const HEALTHY: &str = "Ready=True/Succeeded ArtifactInStorage=True/Succeeded";

    #[test]
    fn only_a_new_spec_shows_progress() {
        let status = while_polling(&world(json!({}))).unwrap();
        assert_eq!(summary(&status), "Ready=Unknown/Progressing Reconciling=True/Progressing");
        assert_eq!(status.observed_generation, Some(-1));
        assert_eq!(while_polling(&healthy()), None);
        assert!(while_polling(&World { generation: Some(2), ..healthy() }).is_some());
    }

    #[test]
    fn a_repeated_outcome_changes_nothing() {
        let stalled = Outcome::Failed(Problem::stall(URL_INVALID, "no"));
        let unchanged = Outcome::Unchanged(artifact("main@sha1:a", "sha256:a"));
        for outcome in [built("sha256:b"), unchanged, refused(), stalled, Outcome::Rested] {
            for file in [FileState::Whole, FileState::Missing] {
                let mut world = World { file, ..healthy() };
                reconcile(&mut world, &outcome);
                let before = world.status.clone();
                assert_eq!(reconcile(&mut world, &outcome), None, "{outcome:?}");
                assert_eq!(world.status, before, "{outcome:?}");
            }
        }
    }

    #[test]
    fn a_rebuilt_file_changes_nothing() {
        let world = World { file: FileState::Missing, ..healthy() };
        let later =
            Artifact { last_update_time: conditions::status_time(world.now), ..artifact("main@sha1:a", "sha256:a") };
        assert_eq!(
            after(&world, &Outcome::Built { artifact: later, subject: String::new(), verified: None }),
            world.status
        );
    }

    #[test]
    fn a_failure_keeps_the_artifact_and_the_observed_generation() {
        let mut world = World { generation: Some(2), reconcile_request: Some("now".into()), ..healthy() };
        assert_eq!(reconcile(&mut world, &refused()).as_deref(), Some(GIT_OPERATION_FAILED));
        assert_eq!(
            summary(&world.status),
            "Ready=False/GitOperationFailed ArtifactInStorage=True/Succeeded \
             Reconciling=True/ProgressingWithRetry FetchFailed=True/GitOperationFailed"
        );
        assert_eq!(world.status.artifact, healthy().status.artifact);
        assert_eq!(world.status.observed_generation, Some(1));
        assert_eq!(world.status.last_handled_reconcile_at.as_deref(), Some("now"));

        assert_eq!(reconcile(&mut world, &built("sha256:a")).as_deref(), Some(SUCCEEDED));
        assert_eq!((summary(&world.status).as_str(), world.status.observed_generation), (HEALTHY, Some(2)));
    }

    #[test]
    fn a_stall_is_observed_and_not_retried() {
        let status = after(&world(json!({})), &Outcome::Failed(Problem::stall(UNSUPPORTED_FIELD, "no")));
        assert_eq!(summary(&status), "Ready=False/UnsupportedField Stalled=True/UnsupportedField");
        assert_eq!(status.observed_generation, Some(1));
    }

    #[test]
    fn a_suspended_object_says_when_it_has_no_file() {
        assert_eq!(summary(&after(&world(json!({})), &Outcome::Rested)), "Ready=Unknown/Suspended");
        let mut world = World { file: FileState::Missing, ..healthy() };
        assert_eq!(reconcile(&mut world, &Outcome::Rested).as_deref(), Some(ARTIFACT_MISSING));
        assert_eq!(summary(&world.status), "Ready=False/ArtifactMissing ArtifactInStorage=False/ArtifactMissing");
        world.file = FileState::Whole;
        assert_eq!(summary(&after(&world, &Outcome::Rested)), HEALTHY);
    }

    #[test]
    fn a_long_subject_is_cut() {
        let (world, outcome) = (world(json!({})), built("sha256:a"));
        let notice = notice(&world, &outcome, &after(&world, &outcome)).unwrap();
        assert_eq!(notice.message, format!("stored artifact for commit '{}...'", "é".repeat(50)));
    }
}
