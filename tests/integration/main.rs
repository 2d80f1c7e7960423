//! Tests against a real etcd, API server and controller manager, with process runners.

#[path = "../support/mod.rs"]
mod support;

mod argo;
mod cli;
mod console;
mod control_plane;
mod deploy;
mod dev;
mod examples;
mod install;
mod monitoring;
mod review;
mod schemas;
mod source;
mod terraform;
