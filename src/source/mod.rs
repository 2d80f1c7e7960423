//! The GitRepository controller: it polls repositories, packs them into artifacts and serves those.
//!
//! A reconcile is observe, decide, act, report (`controller`, `decide`, `poller`, `status`). All
//! work on a repository (`fetch`, `pack`) happens in a child process, since libgit2 can't be
//! interrupted.

mod address;
mod artifacts;
mod controller;
mod credentials;
mod decide;
mod fetch;
pub mod flux;
mod known_hosts;
mod pack;
mod poller;
mod reasons;
mod server;
mod slots;
mod status;

pub use artifacts::Artifacts;
pub use controller::{Context, run};
pub use fetch::main as git_fetch;
