//! Tests with real pods. They run inside the one-node cluster, where `make test-pods` puts them.

#[path = "../support/mod.rs"]
mod support;

mod ec2;
mod installation;
mod modules;
mod runner_pod;
mod survival;
