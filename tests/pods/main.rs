//! Tests with real pods. They run inside the one-node cluster, where `make test-pods` puts them.

#[path = "../support/mod.rs"]
mod support;

mod commands;
mod ec2;
mod installation;
mod modules;
mod review;
mod runner_pod;
mod survival;
