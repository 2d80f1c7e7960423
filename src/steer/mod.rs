//! What the command line and the console do to Terraform objects, with the user's own rights.

mod actions;
mod advice;
mod command_line;
mod error;
mod find;
mod freezes;
mod leaders;
mod object;
mod requests;
mod rights;
mod situation;
mod stored;

pub use actions::{FIELD_MANAGER, approve, patch, reconcile, replan, resume, suspend};
pub use advice::Advice;
pub use command_line::{command_line, repeat_in_commands, shell_word};
pub use error::{Error, ErrorKind, Result};
pub use find::{api, did_you_mean, find, find_raw, list, list_raw, until};
pub use freezes::{freeze, freezes_around, freezes_of, thaw};
pub use leaders::{leaders, leases, outdated, outdated_controller};
pub use object::Object;
pub use requests::{ask_one_off, cancel, withdraw_one_offs};
pub use rights::{Right, username};
pub use situation::{Phase, Situation};
pub use stored::{drift, open, state_versions, waiting_plan};
