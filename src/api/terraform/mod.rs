//! tofu-controller's `Terraform`.

mod backend;
mod checks;
mod runner_pod;
mod spec;
mod status;
mod support;
mod variables;

pub use backend::*;
pub use checks::*;
pub use runner_pod::*;
pub use spec::*;
pub use status::*;
pub use variables::*;

/// Holds the id of a plan to apply, as `spec.approvePlan` can.
pub const APPROVE_ANNOTATION: &str = "furrow.dev/approve";

/// A plan's id, a space and who approved it, for the history.
pub(crate) const APPROVER_ANNOTATION: &str = "furrow.dev/approver";

/// A new value stops the run in progress, and holds the next plan. After a space may come who asks.
pub const CANCEL_ANNOTATION: &str = "furrow.dev/cancel";

/// What to replace or import once, as a list in JSON.
pub const ONE_OFF_ANNOTATION: &str = "furrow.dev/one-off";

/// With the value of a reconcile request, lets floating provider and module versions move in that plan.
pub const REPLAN_ANNOTATION: &str = "furrow.dev/replan";

/// With the value `true`, lets a deleted object go without destroying its resources.
pub const ABANDON_ANNOTATION: &str = "furrow.dev/abandon";

/// With the value `true` on a suspended object, has furrow serve it beside a running tofu-controller.
pub const ADOPT_LABEL: &str = "furrow.dev/adopt";

/// With any value, does what `spec.breakTheGlass` does.
pub const BREAK_GLASS_ANNOTATION: &str = "break-the-glass.tf-controller/requestedAt";

/// The message of `Ready` during such a session. `tfctl break-glass` waits for exactly this.
pub const GLASS_IS_BROKEN: &str = "Breaking the glass ...";

/// The runner's ServiceAccount unless the spec names another.
pub(crate) const DEFAULT_SERVICE_ACCOUNT: &str = "tf-runner";
