//! What the two ways of starting a runner have in common.

use std::path::PathBuf;
use std::time::Duration;

use tokio::sync::watch;

use super::{Blueprint, PodLauncher, ProcessLauncher, RunnerDefaults, pod_spec};
use crate::api::RunnerPodTemplate;
use crate::conditions::Problem;
use crate::digest;
use crate::object_key::ObjectKey;
use crate::protocol::RunnerConfig;
use crate::shard::Shard;

/// A runner that exists.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Runner {
    /// A digest of its credential.
    pub id: String,
    /// What a person calls it, such as `pod x-tf-runner`.
    pub title: String,
    pub fingerprint: String,
    pub health: Health,
    /// It has been told to go, whether or not it has ended.
    pub is_retired: bool,
    /// Drains and autoscalers are told to leave it.
    pub is_shielded: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Health {
    /// With what it is held up by, if anything.
    Starting(Option<String>),
    /// It won't start until something is mended.
    Stuck(String),
    Running,
    Stopping,
    Ended(String),
}

pub fn runner_id(credential: &str) -> String {
    digest::sha256(credential)
}

/// How runners reach the controller.
#[derive(Clone)]
pub struct Endpoint {
    pub url: String,
    /// It can be replaced at any time.
    pub ca: watch::Receiver<String>,
    /// How long a runner without work waits for a controller that doesn't answer.
    pub patience: Duration,
}

impl Endpoint {
    /// A new runner's id, and the content of its configuration file.
    pub(super) fn enrol(&self, key: &ObjectKey, work_dir: PathBuf) -> (String, Vec<u8>) {
        let config = RunnerConfig {
            url: format!("{}/v1/{key}", self.url.trim_end_matches('/')),
            ca: self.ca.borrow().clone(),
            credential: digest::random_token(),
            work_dir,
            patience: self.patience,
        };
        (runner_id(&config.credential), serde_json::to_vec(&config).unwrap_or_default())
    }
}

pub enum Launcher {
    Pod(PodLauncher),
    Process(ProcessLauncher),
}

impl Launcher {
    /// Looks past every cache.
    pub async fn find(&self, key: &ObjectKey) -> Result<Option<Runner>, Problem> {
        match self {
            Self::Pod(pods) => pods.find(key).await,
            Self::Process(processes) => Ok(processes.find(key)),
        }
    }

    /// Whether a pod that is not furrow's, such as tofu-controller's, runs under the runner's name.
    pub async fn has_namesake(&self, key: &ObjectKey) -> Result<bool, Problem> {
        match self {
            Self::Pod(pods) => pods.has_namesake(key).await,
            Self::Process(_) => Ok(false),
        }
    }

    /// The objects that have a runner.
    pub async fn list(&self) -> Result<Vec<ObjectKey>, Problem> {
        match self {
            Self::Pod(pods) => pods.list().await,
            Self::Process(processes) => Ok(processes.list()),
        }
    }

    /// Asks the runner to stop, or clears away one that has.
    pub async fn retire(&self, key: &ObjectKey) -> Result<(), Problem> {
        match self {
            Self::Pod(pods) => pods.retire(key).await,
            Self::Process(processes) => processes.retire(key),
        }
    }

    /// Keeps drains and autoscalers off the runner, or lets them have it again.
    pub async fn shield(&self, key: &ObjectKey, runner: &Runner, on: bool) -> Result<(), Problem> {
        match self {
            Self::Pod(pods) if runner.is_shielded != on => pods.shield(key, &runner.id, on).await,
            Self::Pod(_) | Self::Process(_) => Ok(()),
        }
    }

    /// The account to run as, given the one that the spec names and the one last run under.
    pub async fn service_account(
        &self,
        key: &ObjectKey,
        named: &str,
        last: Option<&str>,
    ) -> Result<Option<String>, Problem> {
        match self {
            Self::Pod(pods) => pods.service_account(key, named, last).await,
            Self::Process(_) => Ok(last.map(str::to_owned)),
        }
    }

    /// The fields of a template that are set, and mean nothing to this launcher.
    pub fn unused_fields(&self, template: &RunnerPodTemplate) -> Vec<String> {
        let Self::Process(_) = self else { return Vec::new() };
        let template = serde_json::to_value(template).unwrap_or_default();
        let fields = |part: &'static str| {
            template[part].as_object().into_iter().flatten().map(move |(name, _)| format!("{part}.{name}"))
        };
        fields("metadata").chain(fields("spec")).filter(|name| name != "spec.env" && name != "spec.envFrom").collect()
    }

    /// The folders whose files outlive a runner.
    pub fn lasting_folders(&self, template: Option<&RunnerPodTemplate>) -> Vec<String> {
        match self {
            Self::Pod(_) => template.map(|template| pod_spec::lasting_folders(&template.spec)).unwrap_or_default(),
            Self::Process(_) => vec!["/".into()],
        }
    }

    pub(super) async fn launch(&self, blueprint: &Blueprint, shared: &Shared) -> Result<(), Problem> {
        let fingerprint = self.fingerprint(blueprint, shared);
        match self {
            Self::Pod(pods) => pods.launch(blueprint, shared, &fingerprint).await,
            Self::Process(processes) => processes.launch(blueprint, &shared.endpoint, fingerprint),
        }
    }

    pub(super) fn fingerprint(&self, blueprint: &Blueprint, shared: &Shared) -> String {
        let program = match self {
            Self::Pod(pods) => &pods.image,
            Self::Process(_) => "process",
        };
        blueprint.fingerprint(&shared.endpoint, &shared.defaults, program)
    }
}

/// What every runner is launched with.
pub struct Shared {
    pub endpoint: Endpoint,
    pub defaults: RunnerDefaults,
    /// Whose objects it may work for.
    pub shard: Shard,
}
