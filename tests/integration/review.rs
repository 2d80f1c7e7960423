//! Plans on merge requests, commit statuses and push hooks.

mod bad_forge;
mod confinement;
mod gitea;
mod hooks;
mod lifecycle;
mod operator;
mod plans;
mod project;
mod runners;
