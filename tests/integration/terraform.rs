//! The Terraform controller and its runners, with real Git and OpenTofu.

mod approval;
mod auto;
mod bad_input;
mod daemon;
mod deletion;
mod outputs;
mod runners;
mod stack;
mod state;
