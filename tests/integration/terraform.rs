//! The Terraform controller and its runners, with real Git and OpenTofu.

mod approval;
mod auto;
mod backends;
mod bad_input;
mod checks;
mod daemon;
mod deletion;
mod dependencies;
mod flux;
mod options;
mod outputs;
mod runners;
mod stack;
mod state;
mod takeover;
mod upstream_flags;
mod variables;
