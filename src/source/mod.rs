//! The GitRepository controller: it polls repositories, packs them into artifacts and serves those.
//!
//! A reconcile is observe, decide, act, report (`controller`, `decide`, `poller`, `status`). All
//! work on a repository (`fetch`, `pack`) happens in a child process, since libgit2 can't be
//! interrupted.

mod access;
mod address;
mod artifacts;
mod child;
mod contents;
mod controller;
mod credentials;
mod decide;
mod dependants;
mod direct;
mod fetch;
pub mod flux;
mod github_app;
mod includes;
mod known_hosts;
mod lending;
mod merges;
mod pack;
mod poller;
mod proxy;
mod reasons;
mod secret_keys;
mod server;
mod sharing;
mod shelf;
mod signature;
mod slots;
mod status;
mod target;
mod versions;

pub use artifacts::Artifacts;
pub use controller::{Context, run};
pub use direct::{Git, Remote, Tree};
pub use fetch::{Merged, Proposal, Revision, main as git_fetch};
pub use lending::{Keyring, Lender, Loan};
pub use merges::{Merges, Side, Sides, followed_branch};
pub use secret_keys::SecretKeys;
pub use shelf::{Found, Shelf};
