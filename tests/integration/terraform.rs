//! The Terraform controller and its runners, with real Git and OpenTofu.

mod approval;
mod auto;
mod bad_input;
mod daemon;
mod deletion;
mod flux;
mod outputs;
mod runners;
mod stack;
mod state;
mod upstream_flags;
