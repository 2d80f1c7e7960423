//! What controller and runner say to each other.
//!
//! The runner dials, over TLS, with its credential as a bearer token. Under `/v1/<namespace>/<name>`:
//!
//! | request | reply |
//! | --- | --- |
//! | `POST /next` | a [`Job`], 202 with a line for the log, or 204 after [`POLL_TIME`] |
//! | `GET /runs/<run>/artifact` | the source, as a gzipped tar file |
//! | `GET /runs/<run>/cancellation` | 200 once a person has cancelled the run, or 204 after [`POLL_TIME`] |
//! | `GET /providers/<path>` | what the provider cache has for a [`ProviderPath`] |
//! | `PUT /runs/<run>/state` | 204 once the state file in the body is stored |
//! | `PUT /runs/<run>/journal` | 204 once the apply's whole [`Journal`] so far, in the body, is stored |
//! | `PUT /runs/<run>/view` | 204 once a state that only the CLI can read, in the body, has been read |
//! | `PUT /runs/<run>/log` | 204 at once. The body is the [`RunLog`] so far, or with `?whole=true` all of it |
//! | `POST /runs/<run>/report` | 204 once the [`Report`] in the body is stored |
//!
//! 401 dismisses the runner and 410 ends the run. Any other failure means "try again", so every
//! request is safe to repeat. An applying runner outlives an upgrade of the controller: fields can
//! be added, with defaults, but not changed.

mod address;
mod drift;
mod extras;
mod journal;
mod log;
mod one_off;
mod providers;
mod setup;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use bytes::Bytes;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

pub use address::*;
pub use drift::*;
pub use extras::*;
pub use journal::*;
pub use log::*;
pub use one_off::*;
pub use providers::*;
pub use setup::*;

/// How long the controller keeps a request for work open. Proxies cut idle connections at a minute.
pub const POLL_TIME: Duration = Duration::from_secs(25);

/// The most that the controller holds in memory for a state, or for a plan with its files.
pub const LARGEST_FILE: usize = 64 << 20;

/// On a report: the seconds that each subcommand of the CLI took, as `init=0.5,plan=3`.
pub const PHASES_HEADER: &str = "furrow-phases";

/// Raise it when a job asks for more than an earlier runner does, so that warm ones are replaced.
pub const REVISION: u32 = 2;

/// How the failure of a cancelled run begins.
pub const CANCELLED: &str = "it was cancelled";

/// Environment variables that would send the CLI's state, or its arguments, past furrow.
pub fn is_reserved_variable(name: &str) -> bool {
    matches!(name, "TF_WORKSPACE" | "TF_DATA_DIR") || name.starts_with("TF_CLI_ARGS")
}

/// The file that a launcher gives its runner.
#[derive(Serialize, Deserialize)]
pub struct RunnerConfig {
    /// The controller's address, up to and including `/v1/<namespace>/<name>`.
    pub url: String,
    /// The one certificate authority to trust, as PEM.
    pub ca: String,
    pub credential: String,
    pub work_dir: PathBuf,
    /// How long to go without work and without a controller before exiting.
    pub patience: Duration,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Job {
    pub run: String,
    pub revision: String,
    /// `sha256:<hex>` of the artifact.
    pub artifact_digest: String,
    /// The module's folder in the artifact.
    pub path: String,
    /// Changes when `init` must run again.
    pub inputs: String,
    pub setup: Setup,
    pub state: Blob,
    /// The lock file to keep to. Without one, `init` moves to the newest versions allowed.
    pub provider_lock: Option<String>,
    /// Values that must not be printed or reported.
    pub secrets: Vec<String>,
    /// Variables that come from Secrets. A pod that starts late can have newer values than `secrets`.
    pub secret_variables: Vec<String>,
    pub task: Task,
    #[serde(default)]
    pub time_limit: Option<TimeLimit>,
    /// Its log is sent while it runs, and kept whatever it finds. A routine check's is neither.
    #[serde(default)]
    pub is_watched: bool,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct TimeLimit {
    /// The CLI is asked to stop after this long.
    pub work: Duration,
    /// It is killed after this much more.
    pub grace: Duration,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum Task {
    Plan(PlanTask),
    Apply { plan_id: String, plan: Box<PlanFiles> },
    BreakGlass,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct PlanTask {
    pub destroy: bool,
    /// These inputs have not been found to match the infrastructure yet.
    pub is_first: bool,
    /// Sends the plan even if it changes nothing, so that it can be applied.
    pub send_unchanged: bool,
    /// A plan made from the same inputs and state, which this one may only confirm.
    pub waiting: Option<WaitingPlan>,
    /// Of applies that ended without a final state. The plan imports what they made.
    #[serde(default)]
    pub interrupted: Option<Journal>,
    /// A policy will judge the plan.
    #[serde(default)]
    pub send_json: bool,
    /// The plan fails unless it does each of these.
    #[serde(default)]
    pub one_offs: Vec<OneOff>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct WaitingPlan {
    pub effects: Effects,
    /// Attributes that are known to differ in every plan.
    pub unstable: BTreeSet<String>,
}

/// What a plan would do, as digests.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Effects {
    /// Of the provider lock, the fetched modules and the CLI's name.
    pub configuration: String,
    /// By resource address, `address.attribute` or `output.name`.
    pub changes: BTreeMap<String, String>,
}

impl Effects {
    /// The same for two plans that do the same, whatever code and state they were made from.
    pub fn digest(&self) -> String {
        crate::digest::sha256(serde_json::to_vec(&self.changes).unwrap_or_default())
    }
}

/// All that an apply needs of a plan.
#[derive(Clone, Serialize, Deserialize)]
pub struct PlanFiles {
    /// The CLI's plan file.
    pub plan: Blob,
    pub companion: PlanCompanion,
    /// For people, if it was asked for. An apply doesn't need it.
    pub readable: Option<Blob>,
}

/// What is kept beside the CLI's plan file.
#[derive(Clone, Serialize, Deserialize)]
pub struct PlanCompanion {
    pub effects: Effects,
    pub provider_lock: String,
    /// `terraform` or `tofu`.
    pub engine: String,
    /// The files that planning wrote, as a gzipped tar file.
    pub written: Blob,
    /// The plan for people, masked.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Summary {
    pub add: u32,
    pub change: u32,
    pub destroy: u32,
    pub import: u32,
    pub moved: u32,
    pub forget: u32,
    /// The first few resources and outputs, each with its action.
    pub examples: Vec<String>,
}

/// What is looked at in a new plan, and not kept with it.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Review {
    /// Every change to a resource.
    pub planned: Drift,
    /// Those that undo a change made outside the CLI.
    pub outside: Drift,
    /// All that changes is values that are unknown until the apply, as with `timestamp()`.
    pub is_all_unknown: bool,
    /// What the plan does about each thing that an interrupted apply may have made, in words.
    pub recovery: Option<String>,
    pub json: Option<Blob>,
    /// How many one-off requests the plan carries out.
    pub one_offs: usize,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum Report {
    /// Nothing to do. `plan` is there if it was asked for.
    Unchanged {
        provider_lock: String,
        plan: Option<Box<PlanFiles>>,
        /// Why a health check failed.
        unhealthy: Option<String>,
    },
    Changes {
        summary: Summary,
        plan: Box<PlanFiles>,
        #[serde(default)]
        review: Box<Review>,
    },
    /// The waiting plan stands: the new one differs only in these attributes, as every plan does.
    Unstable {
        attributes: BTreeSet<String>,
    },
    /// The final state was sent before this.
    Applied {
        unhealthy: Option<String>,
    },
    Failed(Failure),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Failure {
    pub stage: Stage,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Stage {
    Source,
    Variables,
    Template,
    Init,
    Workspace,
    Plan,
    /// A webhook gave no verdict.
    Webhook,
    Rejected,
    Output,
    Glass,
    /// The apply failed, and its final state was sent.
    Apply,
    /// The apply ended without a final state, so it may have made things that no state records.
    Interrupted,
}

/// Bytes, as base64 in JSON.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Blob(pub Bytes);

impl From<Vec<u8>> for Blob {
    fn from(bytes: Vec<u8>) -> Self {
        Self(bytes.into())
    }
}

impl fmt::Debug for Blob {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "<{} bytes>", self.0.len())
    }
}

impl Serialize for Blob {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&BASE64_STANDARD.encode(&self.0))
    }
}

impl<'de> Deserialize<'de> for Blob {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        BASE64_STANDARD.decode(String::deserialize(deserializer)?).map(Self::from).map_err(de::Error::custom)
    }
}

#[derive(Deserialize)]
struct StateHeader {
    serial: u64,
    #[serde(rename = "lineage")]
    _lineage: String,
    encrypted_data: Option<de::IgnoredAny>,
}

/// Whether `bytes` is whole JSON with the fields of a state file. The controller refuses anything else.
pub fn is_state(bytes: &[u8]) -> bool {
    serde_json::from_slice::<StateHeader>(bytes).is_ok()
}

pub fn is_encrypted(state: &[u8]) -> bool {
    serde_json::from_slice::<StateHeader>(state).is_ok_and(|header| header.encrypted_data.is_some())
}

/// Whether it is the empty state that the controller gives an object that has none.
pub fn is_seed(state: &[u8]) -> bool {
    serde_json::from_slice::<StateHeader>(state).is_ok_and(|it| it.serial == 0 && it.encrypted_data.is_none())
}
