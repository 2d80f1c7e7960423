//! Finds all that is stored for a backup, and puts it back.

mod bundle;
mod file;
mod put_back;
mod rescue;
mod survey;

pub use bundle::Bundle;
pub use file::{Reader, Writer};
pub use put_back::{Outcome, put_back};
pub use survey::{Collector, namespaces};
