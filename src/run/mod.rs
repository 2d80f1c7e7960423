//! Gets jobs done: the queue, the runners that take from it, and the API that they call.

mod api;
mod blueprint;
mod chronicle;
mod commit;
mod defaults;
mod environment;
mod launcher;
mod order;
mod pod;
mod pod_health;
mod pod_shield;
mod pod_spec;
mod preview;
mod process;
mod queue;
mod runs;
mod shielding;
mod upkeep;
mod uploads;

pub use api::router;
pub use blueprint::Blueprint;
pub use commit::{Ending, end_apply};
pub use defaults::RunnerDefaults;
pub use environment::Environment;
pub use launcher::{Endpoint, Health, Launcher, Runner, Shared};
pub use order::{Approved, Consent, Order, Priority, Purpose};
pub use pod::PodLauncher;
pub use pod_spec::{MAIN_CONTAINER, labels as runner_labels, name as pod_name, work_dir as pod_work_dir};
pub use preview::{Preview, Previewed, Previews, Turn};
pub use process::ProcessLauncher;
pub use queue::{Contact, Limits, Phase, Snapshot};
pub use runs::{BetweenRuns, Outcome, Runs};

use crate::conditions::Problem;
use crate::protocol::{Failure, Stage};

/// Begins the id of a run that breaks the glass, so that a later controller can tell what the runner is busy with.
pub const GLASS_RUN_PREFIX: &str = "glass-";

/// The reason for anything that keeps a runner from doing its job.
pub const RUNNER_FAILED: &str = "RunnerFailed";
pub const PLAN_FAILED: &str = "TFExecPlanFailed";
pub const APPLY_FAILED: &str = "TFExecApplyFailed";
pub const WEBHOOK_FAILED: &str = "PostPlanningWebhookFailed";

/// A runner's failure, under tofu-controller's reasons.
pub fn problem_of(failure: &Failure) -> Problem {
    let (reason, doing) = match failure.stage {
        Stage::Source => ("ArtifactFailed", "error preparing the source: "),
        Stage::Variables => ("VarsGenerationFailed", ""),
        Stage::Template => ("TemplateGenerationFailed", ""),
        Stage::Init => ("TFExecInitFailed", "error running Init: "),
        Stage::Workspace => ("SelectWorkspaceFailed", ""),
        Stage::Plan => (PLAN_FAILED, "error running Plan: "),
        Stage::Webhook | Stage::Rejected => (WEBHOOK_FAILED, ""),
        Stage::Output => ("TFExecOutputFailed", "error running Output: "),
        Stage::Glass => ("BreakTheGlassEnded", "Breaking the glass: "),
        Stage::Apply | Stage::Interrupted => (APPLY_FAILED, "error running Apply: "),
    };
    Problem::retry(reason, format!("{doing}{}", failure.message))
}
