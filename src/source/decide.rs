//! What to do about a GitRepository, and when to look again. No client, clock or file.

use std::time::Duration;

use jiff::Timestamp;

use super::address::Address;
use super::artifacts::FileState;
use super::contents::{Contents, Included};
use super::reasons::{INVALID_PROVIDER_CONFIGURATION, INVALID_SPEC, INVALID_VERIFICATION_MODE, UNSUPPORTED_FIELD};
use super::status::SOURCE_VERIFIED;
use super::target::Target;
use crate::api::{GitProvider, GitRepositorySpec, GitRepositoryStatus, GitVerificationMode, LocalReference};
use crate::conditions::{self, Problem};
use crate::{duration, object_key};

const DEFAULT_TIMEOUT: &str = "60s";
/// A poll holds one of the slots that all namespaces share.
const LONGEST_TIMEOUT: Duration = Duration::from_secs(30 * 60);
const FIRST_RETRY: Duration = Duration::from_millis(750);
const LONGEST_RETRY: Duration = Duration::from_secs(15 * 60);
/// A change to the included source ends the wait sooner.
const INCLUDE_RETRY: Duration = Duration::from_secs(30);

/// What a reconcile found, read once.
#[derive(Clone, Debug)]
pub struct World {
    pub spec: Result<GitRepositorySpec, Problem>,
    pub status: GitRepositoryStatus,
    pub generation: Option<i64>,
    pub reconcile_request: Option<String>,
    /// The state of the file that `status.artifact` names.
    pub file: FileState,
    /// One for each of `spec.include`.
    pub included: Result<Vec<Included>, Problem>,
    pub now: Timestamp,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    Poll(Box<Poll>),
    /// Suspended: only the file is checked.
    Rest,
    /// No poll can be made, for good or until an included source is there.
    Fail(Problem),
}

/// A spec that has been checked.
#[derive(Clone, Debug, PartialEq)]
pub struct Poll {
    pub address: Address,
    pub target: Target,
    pub contents: Contents,
    pub secret: Option<String>,
    pub github_app: bool,
    pub proxy_secret: Option<String>,
    /// With the name of the Secret that has the keys.
    pub verify: Option<(GitVerificationMode, String)>,
    pub interval: Duration,
    pub timeout: Duration,
    /// The revision that needs no fetch, since its file is whole and was built as the spec now says.
    pub stored_revision: Option<String>,
}

pub fn decide(world: &World) -> Step {
    match &world.spec {
        Err(problem) => Step::Fail(problem.clone()),
        Ok(spec) if spec.suspend => Step::Rest,
        Ok(spec) => poll(spec, world).map_or_else(Step::Fail, |poll| Step::Poll(Box::new(poll))),
    }
}

fn poll(spec: &GitRepositorySpec, world: &World) -> Result<Poll, Problem> {
    let (address, target) = (Address::parse(&spec.url)?, Target::new(spec.reference.as_ref())?);
    if spec.proxy_secret_ref.is_some() && !address.is_https() {
        // libgit2 would go past the proxy in silence.
        return Err(Problem::stall(
            UNSUPPORTED_FIELD,
            "spec.proxySecretRef: furrow can use a proxy only for https:// URLs",
        ));
    }
    let mode = verification_mode(spec);
    if mode.is_some_and(GitVerificationMode::covers_tag) && !target.is_tag() {
        let message = "spec.verify.mode asks for a tag's signature, but spec.ref names no tag";
        return Err(Problem::stall(INVALID_VERIFICATION_MODE, message));
    }
    let keys = secret_name("verify.secretRef", spec.verify.as_ref().map(|verify| &verify.secret_ref))?;
    let stored = world.status.artifact.as_ref().filter(|_| world.file == FileState::Whole && is_as_built(spec, world));
    Ok(Poll {
        secret: secret_name("secretRef", spec.secret_ref.as_ref())?,
        github_app: is_github_app(spec, &address)?,
        proxy_secret: secret_name("proxySecretRef", spec.proxy_secret_ref.as_ref())?,
        verify: mode.zip(keys),
        interval: positive_duration("interval", &spec.interval)?,
        timeout: timeout(spec)?,
        contents: Contents::new(spec, world.included.as_ref().map_err(Clone::clone)?)?,
        stored_revision: stored.map(|artifact| artifact.revision.clone()),
        address,
        target,
    })
}

pub fn verification_mode(spec: &GitRepositorySpec) -> Option<GitVerificationMode> {
    spec.verify.as_ref().map(|verify| verify.mode.unwrap_or(GitVerificationMode::Head))
}

/// Whether the stored artifact was built from the same settings and includes, and verified for this spec.
fn is_as_built(spec: &GitRepositorySpec, World { status, included, generation, .. }: &World) -> bool {
    let verified = conditions::find(&status.conditions, SOURCE_VERIFIED)
        .is_some_and(|verified| verified.status == "True" && verified.observed_generation == *generation);
    let digests = included.iter().flatten().map(|included| &included.artifact.digest);
    (spec.verify.is_none() || verified)
        && spec.ignore == status.observed_ignore
        && spec.include == status.observed_include
        && spec.recurse_submodules == status.observed_recurse_submodules
        && spec.sparse_checkout == status.observed_sparse_checkout
        && digests.eq(status.included_artifacts.iter().map(|artifact| &artifact.digest))
}

fn is_github_app(spec: &GitRepositorySpec, address: &Address) -> Result<bool, Problem> {
    match spec.provider.unwrap_or_default() {
        GitProvider::Generic => Ok(false),
        GitProvider::Github if spec.secret_ref.is_some() && !address.is_ssh() => Ok(true),
        GitProvider::Github => Err(Problem::stall(
            INVALID_PROVIDER_CONFIGURATION,
            "spec.provider `github` needs an HTTP(S) spec.url, and a spec.secretRef with the App's keys",
        )),
        GitProvider::Aws | GitProvider::Azure => Err(Problem::stall(
            UNSUPPORTED_FIELD,
            "spec.provider: furrow can't log in with an `aws` or `azure` identity: use `generic` and spec.secretRef",
        )),
    }
}

/// The name goes into the path of a request, where a `/` would lead to another namespace.
fn secret_name(field: &str, secret: Option<&LocalReference>) -> Result<Option<String>, Problem> {
    match secret.map(|secret| &secret.name) {
        Some(name) if !object_key::is_valid_name(name) => {
            Err(Problem::stall(INVALID_SPEC, format!("spec.{field}.name: {name:?} is not the name of a Secret")))
        }
        name => Ok(name.cloned()),
    }
}

fn timeout(spec: &GitRepositorySpec) -> Result<Duration, Problem> {
    let timeout = positive_duration("timeout", spec.timeout.as_deref().unwrap_or(DEFAULT_TIMEOUT))?;
    if timeout > LONGEST_TIMEOUT {
        let minutes = LONGEST_TIMEOUT.as_secs() / 60;
        return Err(Problem::stall(INVALID_SPEC, format!("spec.timeout must be at most {minutes}m")));
    }
    Ok(timeout)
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
        Step::Fail(problem) => (!problem.stalled).then_some(INCLUDE_RETRY),
        Step::Rest => positive_duration("interval", &world.spec.as_ref().ok()?.interval).ok(),
        Step::Poll(poll) => Some(match failures.checked_sub(1) {
            None => duration::jittered(poll.interval, chance),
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
            included: Ok(Vec::new()),
            now: Timestamp::UNIX_EPOCH,
        }
    }

    pub fn artifact(revision: &str, digest: &str) -> crate::api::Artifact {
        let time = "2020-01-01T00:00:00Z";
        let fields = json!({"path": "p", "url": "u", "revision": revision, "digest": digest, "lastUpdateTime": time});
        serde_json::from_value(fields).unwrap()
    }

    fn polled(world: &World) -> Poll {
        let Step::Poll(poll) = decide(world) else { panic!("no poll for {world:?}") };
        *poll
    }

    #[test]
    fn the_defaults_are_fluxs() {
        for fields in [json!({}), json!({"ref": {"branch": ""}})] {
            let poll = polled(&world(fields));
            let master = Target::Reference { name: "refs/heads/master".into(), label: "master".into() };
            assert_eq!((poll.target, poll.timeout.as_secs()), (master, 60));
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
            (json!({"provider": "azure"}), UNSUPPORTED_FIELD, "spec.provider"),
            (json!({"provider": "github"}), INVALID_PROVIDER_CONFIGURATION, "spec.secretRef"),
            (json!({"url": "ssh://h/a", "proxySecretRef": {"name": "p"}}), UNSUPPORTED_FIELD, "only for https://"),
            (json!({"url": "http://h/a", "proxySecretRef": {"name": "p"}}), UNSUPPORTED_FIELD, "only for https://"),
            (json!({"proxySecretRef": {"name": "a/b"}}), INVALID_SPEC, "spec.proxySecretRef.name"),
            (json!({"verify": {"secretRef": {"name": "a/b"}}}), INVALID_SPEC, "spec.verify.secretRef.name"),
            (json!({"verify": {"mode": "Tag", "secretRef": {"name": "k"}}}), INVALID_VERIFICATION_MODE, "no tag"),
            (json!({"ref": {"commit": "abc1234"}}), INVALID_SPEC, "40 hex digits"),
            (json!({"ref": {"name": "main"}}), INVALID_SPEC, "spec.ref.name"),
            (json!({"ref": {"semver": "latest"}}), INVALID_SPEC, "spec.ref.semver"),
            (json!({"sparseCheckout": ["../a"]}), INVALID_SPEC, "leads out"),
            (json!({"url": "http://"}), "URLInvalid", "spec.url"),
            (json!({"interval": "0s"}), INVALID_SPEC, "spec.interval must be more than zero"),
            (json!({"timeout": "30m1s"}), INVALID_SPEC, "spec.timeout must be at most 30m"),
            (json!({"timeout": "99999999999m"}), INVALID_SPEC, "spec.timeout"),
            (json!({"secretRef": {"name": "../../other/secrets/git"}}), INVALID_SPEC, "spec.secretRef.name"),
            (json!({"secretRef": {"name": ""}}), INVALID_SPEC, "spec.secretRef.name"),
        ] {
            let world = world(fields);
            let step = decide(&world);
            assert!(matches!(&step, Step::Fail(p) if p.reason == reason && p.message.contains(words)), "{step:?}");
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
