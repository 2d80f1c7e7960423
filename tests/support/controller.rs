//! `furrow controller --runner process`, which keeps its ports and data across restarts.

use std::collections::BTreeMap;
use std::fs;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::Command;
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

use serde_json::json;

use super::process::read_log;
use super::tools::offline_cli_env;
use super::{Daemon, Registry, Signal, free_address, furrow, http_get, is_running};

/// Reserved, and never listened on.
static NO_REGISTRY: LazyLock<SocketAddr> = LazyLock::new(free_address);

pub struct Controller {
    pub runner_addr: SocketAddr,
    pub artifact_addr: SocketAddr,
    pub metrics_addr: SocketAddr,
    pub health_addr: SocketAddr,
    pub hook_addr: SocketAddr,
    dir: PathBuf,
    data_dir: PathBuf,
    kubeconfig: PathBuf,
    /// Every start so far, since the runners of a killed controller belong to its daemon.
    starts: Mutex<Vec<Daemon>>,
}

impl Controller {
    /// The controller's own namespace.
    pub const NAMESPACE: &str = "default";

    pub(super) fn new(dir: PathBuf, kubeconfig: PathBuf) -> Self {
        fs::create_dir_all(dir.join("data")).unwrap();
        let mut defaults = json!({"env": BTreeMap::from(offline_cli_env())});
        // The machine may have a `terraform` of its own.
        defaults["env"]["FURROW_ENGINE"] = json!("tofu");
        fs::write(dir.join("runner-defaults.yaml"), defaults.to_string()).unwrap();
        Self {
            runner_addr: free_address(),
            artifact_addr: free_address(),
            metrics_addr: free_address(),
            health_addr: free_address(),
            hook_addr: free_address(),
            data_dir: dir.join("data"),
            dir,
            kubeconfig,
            starts: Mutex::default(),
        }
    }

    /// A second controller for the same cluster, not yet started, with ports and a log of its own.
    pub fn replica(&self, shares_data_dir: bool) -> Self {
        let mut replica =
            Self::new(self.dir.join(format!("replica-{}", free_address().port())), self.kubeconfig.clone());
        if shares_data_dir {
            replica.data_dir = self.data_dir();
        }
        replica
    }

    pub fn with_kubeconfig(self, kubeconfig: PathBuf) -> Self {
        Self { kubeconfig, ..self }
    }

    /// Starts it again after `kill` or `stop`, and waits until it is ready.
    #[track_caller]
    pub fn start(&self) {
        self.start_with(&[]);
    }

    /// The same with more flags, given as `["--name", "value"]` or `["--name=value"]`. One that
    /// the harness sets too, such as `--runner-defaults`, replaces the harness's.
    #[track_caller]
    pub fn start_with(&self, flags: &[&str]) {
        self.start_until("readyz", flags);
    }

    /// The same, but it waits for this probe.
    #[track_caller]
    pub fn start_until(&self, probe: &str, flags: &[&str]) {
        let mut starts = self.starts();
        assert!(!starts.last().is_some_and(Daemon::is_running), "it is running already");
        let daemon = Daemon::start(&self.command(flags), &self.dir.join("controller.log"));
        let url = format!("http://{}/{probe}", self.health_addr);
        daemon.wait_until(&format!("/{probe} answered"), || matches!(http_get(&url), Some((200, _))));
        starts.push(daemon);
    }

    fn command(&self, flags: &[&str]) -> Command {
        let path = |name| self.dir.join(name).display().to_string();
        let usual = [
            ("--runner", "process".to_owned()),
            ("--namespace", Self::NAMESPACE.to_owned()),
            ("--data-dir", self.data_dir.display().to_string()),
            ("--runner-defaults", path("runner-defaults.yaml")),
            ("--runner-addr", self.runner_addr.to_string()),
            ("--artifact-addr", self.artifact_addr.to_string()),
            ("--artifact-url", format!("http://{}", self.artifact_addr)),
            ("--metrics-addr", self.metrics_addr.to_string()),
            ("--health-addr", self.health_addr.to_string()),
            ("--hook-addr", self.hook_addr.to_string()),
        ];
        let mut command = furrow();
        command.env("KUBECONFIG", &self.kubeconfig);
        command.arg("controller").args(flags);
        // So that a runner without the mirror fails on loopback, and dials no real registry.
        if !flags.iter().any(|flag| flag.starts_with("--provider-registry")) {
            command.args(Registry::flags(&format!("http://{}", *NO_REGISTRY)));
        }
        for (name, value) in usual {
            if !flags.iter().any(|flag| flag.split('=').next() == Some(name)) {
                command.args([name, &value]);
            }
        }
        command
    }

    /// Sends SIGKILL and waits for the end. Runners live on.
    #[track_caller]
    pub fn kill(&self) {
        self.starts().last().unwrap().stop_with(Signal::KILL);
    }

    /// Sends SIGTERM and waits for the end. Runners live on.
    #[track_caller]
    pub fn stop(&self) {
        self.starts().last().unwrap().stop_with(Signal::TERM);
    }

    pub fn pid(&self) -> u32 {
        self.starts().last().unwrap().pid()
    }

    fn starts(&self) -> MutexGuard<'_, Vec<Daemon>> {
        self.starts.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// What it has logged, over all its starts.
    pub fn log(&self) -> String {
        read_log(&self.dir.join("controller.log"))
    }

    #[track_caller]
    pub fn metrics(&self) -> String {
        let url = format!("http://{}/metrics", self.metrics_addr);
        let (status, body) = http_get(&url).expect("no answer from /metrics");
        assert_eq!(status, 200);
        String::from_utf8(body).unwrap()
    }

    #[track_caller]
    pub fn is_leading(&self) -> bool {
        self.metrics().contains("\nfurrow_leader 1\n")
    }

    pub fn data_dir(&self) -> PathBuf {
        self.data_dir.clone()
    }

    /// The pid of an object's runner, if one is running.
    pub fn runner_pid(&self, namespace: &str, name: &str) -> Option<u32> {
        let text = read_log(&self.runners(namespace).join(name).join("pid"));
        text.trim().parse().ok().filter(|pid| is_running(*pid))
    }

    /// Empty if the object has had no runner.
    pub fn runner_log(&self, namespace: &str, name: &str) -> String {
        read_log(&self.runners(namespace).join(name).join("runner.log"))
    }

    fn runners(&self, namespace: &str) -> PathBuf {
        self.data_dir().join("runners").join(namespace)
    }

    pub(super) fn logs_about(&self, namespace: &str) -> String {
        let log = self.log();
        let relevant = |line: &&str| [namespace, "ERROR", "panicked"].iter().any(|word| line.contains(word));
        let mut report = section("controller", log.lines().filter(relevant));
        for runner in fs::read_dir(self.runners(namespace)).into_iter().flatten().flatten() {
            let name = runner.file_name().display().to_string();
            let log = self.runner_log(namespace, &name);
            report += &section(&format!("runner {name}"), log.lines());
        }
        report
    }
}

fn section<'a>(title: &str, lines: impl Iterator<Item = &'a str>) -> String {
    let lines: Vec<_> = lines.collect();
    let last = &lines[lines.len().saturating_sub(60)..];
    format!("--- {title}\n{}\n", last.join("\n"))
}
