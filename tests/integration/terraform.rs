//! The Terraform controller and its runners, with real Git and OpenTofu.

mod alerts;
mod approval;
mod auto;
mod backends;
mod backup;
mod bad_input;
mod chaos;
mod checks;
mod daemon;
mod deletion;
mod dependencies;
mod flux;
mod leader;
mod options;
mod outputs;
mod policy;
mod runners;
mod secrecy;
mod stack;
mod state;
mod takeover;
mod tenancy;
mod upstream_flags;
mod variables;
