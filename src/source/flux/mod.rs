//! `--sources flux`: the artifacts of a real source-controller, kept as local files.
//!
//! `objects` reads what a source offers. `mirror` has it fetched in the background: `download`
//! checks it against its `checksum`, and `repack` rewrites it in the one form that runners unpack.

mod checksum;
mod download;
mod mirror;
mod objects;
mod repack;

pub use mirror::{Local, Mirror, Progress};
pub use objects::{KINDS, Offer, SourceKey, changes, read};
