//! What to do about a GitRepository, and when to look again. No client, clock or file.

use std::time::Duration;

use jiff::Timestamp;

use super::address::Address;
use super::artifacts::FileState;
use super::reasons::{INVALID_SPEC, UNSUPPORTED_FIELD};
use crate::api::{self, GitRepositorySpec, GitRepositoryStatus};
use crate::conditions::Problem;
use crate::duration;

const DEFAULT_BRANCH: &str = "master";
const DEFAULT_TIMEOUT: &str = "60s";
const FIRST_RETRY: Duration = Duration::from_millis(750);
const LONGEST_RETRY: Duration = Duration::from_secs(15 * 60);
const JITTER: f64 = 0.05;

/// What a reconcile found, read once.
#[derive(Clone, Debug)]
pub struct World {
    pub spec: Result<GitRepositorySpec, Problem>,
    pub status: GitRepositoryStatus,
    pub generation: Option<i64>,
    pub reconcile_request: Option<String>,
    /// The state of the file that `status.artifact` names.
    pub file: FileState,
    pub now: Timestamp,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    Poll(Poll),
    /// Suspended: only the file is checked.
    Rest,
    Stall(Problem),
}

/// A spec that has been checked.
#[derive(Clone, Debug, PartialEq)]
pub struct Poll {
    pub address: Address,
    pub branch: String,
    pub secret: Option<String>,
    pub interval: Duration,
    pub timeout: Duration,
    /// The revision that needs no fetch, since its file is whole.
    pub stored_revision: Option<String>,
}

pub fn decide(world: &World) -> Step {
    match &world.spec {
        Err(problem) => Step::Stall(problem.clone()),
        Ok(spec) if spec.suspend => Step::Rest,
        Ok(spec) => poll(spec, world).map_or_else(Step::Stall, Step::Poll),
    }
}

fn poll(spec: &GitRepositorySpec, world: &World) -> Result<Poll, Problem> {
    if let Some(message) = api::unsupported_message(&spec.unsupported_fields()) {
        return Err(Problem::stall(UNSUPPORTED_FIELD, message));
    }
    let branch = spec.reference.as_ref().and_then(|reference| reference.branch.as_deref());
    let stored = world.status.artifact.as_ref().filter(|_| world.file == FileState::Whole);
    Ok(Poll {
        address: Address::parse(&spec.url)?,
        branch: branch.filter(|branch| !branch.is_empty()).unwrap_or(DEFAULT_BRANCH).to_owned(),
        secret: secret_name(spec)?,
        interval: positive_duration("interval", &spec.interval)?,
        timeout: positive_duration("timeout", spec.timeout.as_deref().unwrap_or(DEFAULT_TIMEOUT))?,
        stored_revision: stored.map(|artifact| artifact.revision.clone()),
    })
}

/// The name goes into the path of a request, where a `/` would lead to another namespace.
fn secret_name(spec: &GitRepositorySpec) -> Result<Option<String>, Problem> {
    let Some(name) = spec.secret_ref.as_ref().map(|secret| &secret.name) else { return Ok(None) };
    let is_alphanumeric = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    if name.starts_with(is_alphanumeric) && name.chars().all(|c| is_alphanumeric(c) || c == '-' || c == '.') {
        return Ok(Some(name.clone()));
    }
    Err(Problem::stall(INVALID_SPEC, format!("spec.secretRef.name: {name:?} is not the name of a Secret")))
}

fn positive_duration(field: &str, text: &str) -> Result<Duration, Problem> {
    match duration::parse(text) {
        Ok(Duration::ZERO) => Err(Problem::stall(INVALID_SPEC, format!("spec.{field} must be more than zero"))),
        Ok(duration) => Ok(duration),
        Err(error) => Err(Problem::stall(INVALID_SPEC, format!("spec.{field}: {error}"))),
    }
}

/// How long to wait after `failures` failed polls in a row. `chance` is between 0 and 1, and
/// keeps objects that were made together from polling together.
pub fn next_look(world: &World, step: &Step, failures: u32, chance: f64) -> Option<Duration> {
    match step {
        Step::Stall(_) => None,
        Step::Rest => positive_duration("interval", &world.spec.as_ref().ok()?.interval).ok(),
        Step::Poll(poll) => Some(match failures.checked_sub(1) {
            None => poll.interval.mul_f64(1.0 - JITTER + 2.0 * JITTER * chance),
            Some(repeats) => {
                FIRST_RETRY.saturating_mul(2u32.saturating_pow(repeats)).min(poll.interval).min(LONGEST_RETRY)
            }
        }),
    }
}

#[cfg(test)]
pub mod tests {
    use serde_json::{Value, json};

    use super::*;

    /// A new object, with `fields` added to a plain spec.
    pub fn world(mut fields: Value) -> World {
        let spec = fields.as_object_mut().unwrap();
        spec.entry("url").or_insert(json!("https://git.example.com/a.git"));
        spec.entry("interval").or_insert(json!("100s"));
        World {
            spec: Ok(serde_json::from_value(fields).unwrap()),
            status: GitRepositoryStatus { observed_generation: Some(-1), ..Default::default() },
            generation: Some(1),
            reconcile_request: None,
            file: FileState::Missing,
            now: Timestamp::UNIX_EPOCH,
        }
    }

    pub fn artifact(revision: &str, digest: &str) -> api::Artifact {
        let time = "2020-01-01T00:00:00Z";
        let fields = json!({"path": "p", "url": "u", "revision": revision, "digest": digest, "lastUpdateTime": time});
        serde_json::from_value(fields).unwrap()
    }

    fn polled(world: &World) -> Poll {
        let Step::Poll(poll) = decide(world) else { panic!("no poll for {world:?}") };
        poll
    }

    #[test]
    fn the_defaults_are_fluxs() {
        for fields in [json!({}), json!({"ref": {"branch": ""}})] {
            let poll = polled(&world(fields));
            assert_eq!((poll.branch.as_str(), poll.timeout.as_secs()), ("master", 60));
        }
    }

    #[test]
    fn only_a_whole_file_spares_a_fetch() {
        let mut world = world(json!({}));
        world.status.artifact = Some(artifact("main@sha1:a", "sha256:a"));
        for (file, stored) in [(FileState::Whole, true), (FileState::Missing, false), (FileState::Corrupt, false)] {
            world.file = file;
            assert_eq!(polled(&world).stored_revision.as_deref(), stored.then_some("main@sha1:a"));
        }
    }

    #[test]
    fn a_spec_that_cannot_work_stalls() {
        for (fields, reason, words) in [
            (json!({"ref": {"tag": "v1"}, "ignore": "*"}), UNSUPPORTED_FIELD, "spec.ref.tag, spec.ignore"),
            (json!({"url": "http://"}), "URLInvalid", "spec.url"),
            (json!({"interval": "0s"}), INVALID_SPEC, "spec.interval must be more than zero"),
            (json!({"timeout": "99999999999m"}), INVALID_SPEC, "spec.timeout"),
            (json!({"secretRef": {"name": "../../other/secrets/git"}}), INVALID_SPEC, "spec.secretRef.name"),
            (json!({"secretRef": {"name": ""}}), INVALID_SPEC, "spec.secretRef.name"),
        ] {
            let world = world(fields);
            let step = decide(&world);
            assert!(matches!(&step, Step::Stall(p) if p.reason == reason && p.message.contains(words)), "{step:?}");
            assert_eq!(next_look(&world, &step, 0, 0.5), None);
        }
    }

    #[test]
    fn a_suspended_object_rests_whatever_else_it_says() {
        assert_eq!(decide(&world(json!({"suspend": true, "url": "http://"}))), Step::Rest);
    }

    #[test]
    fn retries_back_off_but_never_past_the_interval() {
        let millis = |interval, failures, chance| {
            let world = world(json!({"interval": interval}));
            (next_look(&world, &decide(&world), failures, chance).unwrap().as_secs_f64() * 1000.0).round() as u64
        };
        assert_eq!([0.0, 1.0].map(|chance| millis("100s", 0, chance)), [95_000, 105_000]);
        assert_eq!(
            [1, 2, 3, 9, u32::MAX].map(|failures| millis("100s", failures, 1.0)),
            [750, 1500, 3000, 100_000, 100_000]
        );
        assert_eq!(millis("24h", 50, 1.0), 900_000);
    }
}
