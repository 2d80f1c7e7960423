//! furrow keeps infrastructure equal to the OpenTofu or Terraform code in Git.
//!
//! The library exports the Kubernetes kinds and the binary's entry point.

pub mod api;

mod api_error;
mod argo;
mod cli;
mod commands;
mod conditions;
mod console;
mod daemon;
mod dev;
mod digest;
mod duration;
mod events;
mod freeze;
mod hooks;
mod inputs;
mod leader;
mod live;
mod metrics;
mod notify;
mod object_key;
mod outbound;
mod plan_text;
mod policy;
mod protocol;
mod providers;
mod referenced;
mod review;
mod rivals;
mod run;
mod runner;
mod schedule;
mod shard;
mod shares;
mod size;
mod source;
mod steer;
mod store;
mod terraform;
mod text;
mod watch;
mod yaml;

pub use commands::main;
