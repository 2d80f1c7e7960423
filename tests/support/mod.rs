//! The test harness: real servers behind a small blocking API.
//!
//! ```ignore
//! let ns = Cluster::shared().namespace();
//! ns.apply(MANIFESTS);
//! let object = ns.wait_ready("Terraform", "hello");
//! ```

// Each test binary uses a part of it.
#![allow(dead_code, unused_imports)]

mod api_proxy;
mod browser;
mod cluster;
mod console;
mod controller;
mod demo;
pub mod forge;
mod git;
mod git_http;
mod git_proxy;
mod git_ssh;
mod moto;
mod namespace;
mod net;
mod object;
mod pgp;
mod process;
mod registry;
mod terminal;
mod tools;
mod upstream;
mod wait;
mod web;

pub use api_proxy::{Aim, ApiProxy, Fault, Tally};
pub use browser::Browser;
pub use cluster::Cluster;
pub use console::Console;
pub use controller::Controller;
pub use demo::Demo;
pub use git::Repo;
pub use git_http::{Behaviour, HttpOptions, HttpServer, Requests};
pub use git_proxy::Proxy;
pub use git_ssh::{SshKey, SshServer};
pub use moto::{Instance, Moto};
pub use namespace::{Namespace, connect, resource_of};
pub use net::{block_on, free_address, free_port, http, http_get};
pub use object::{Condition, Event, condition, is_ready};
pub use process::{Daemon, Run, is_running, scratch, send_signal};
pub use registry::Registry;
pub use rustix::process::Signal;
pub use terminal::Terminal;
pub use tools::{checkout, furrow, kubectl, tofu, tool, tools_dir};
pub use upstream::upstream_schema;
pub use wait::{TIMEOUT, eventually, eventually_within, wait_until};
pub use web::{HttpBackend, Scripted, Web};
