//! A real control plane, with or without furrow's controller.

use std::path::PathBuf;
use std::process::Command;
use std::sync::{Arc, OnceLock};

use tempfile::TempDir;

use super::{ApiProxy, Controller, Daemon, Namespace, furrow, kubectl, scratch, tools_dir};

pub struct Cluster {
    // Dropped in this order.
    controller: Option<Arc<Controller>>,
    control_plane: Daemon,
    dir: TempDir,
}

impl Cluster {
    /// The cluster that this binary's tests share, each in its own namespace. A test that
    /// disturbs the controller starts a cluster of its own.
    pub fn shared() -> &'static Self {
        static SHARED: OnceLock<Cluster> = OnceLock::new();
        SHARED.get_or_init(Self::start)
    }

    pub fn start() -> Self {
        Self::start_with(&[])
    }

    /// A cluster whose controller has these flags besides the usual ones.
    pub fn start_with(flags: &[&str]) -> Self {
        let cluster = Self::without_controller();
        let kubeconfig = cluster.kubeconfig();
        cluster.with_controller(kubeconfig, flags)
    }

    /// A cluster whose controller reaches the API server through a proxy. The test itself goes past it.
    pub fn behind_proxy() -> (Self, ApiProxy) {
        let cluster = Self::without_controller();
        let proxied = cluster.dir.path().join("proxied-kubeconfig");
        let proxy = ApiProxy::start(&cluster.kubeconfig(), &proxied);
        (cluster.with_controller(proxied, &[]), proxy)
    }

    pub fn with_controller(mut self, kubeconfig: PathBuf, flags: &[&str]) -> Self {
        let controller = Controller::new(self.dir.path().join("controller"), kubeconfig);
        controller.start_with(flags);
        self.controller = Some(Arc::new(controller));
        self
    }

    /// etcd, the API server and the controller manager, with furrow's CRDs.
    pub fn without_controller() -> Self {
        let dir = scratch();
        let mut command = furrow();
        command.args(["dev", "--control-plane-only"]);
        command.arg("--dir").arg(dir.path().join("cluster"));
        command.arg("--tools").arg(tools_dir());
        let daemon = Daemon::start(&command, &dir.path().join("cluster.log"));
        daemon.wait_until("the control plane was ready", || daemon.log().contains("The control plane is ready"));
        Self { controller: None, control_plane: daemon, dir }
    }

    pub fn kubeconfig(&self) -> PathBuf {
        self.dir.path().join("cluster/kubeconfig")
    }

    pub fn kubectl(&self) -> Command {
        kubectl(&self.kubeconfig())
    }

    #[track_caller]
    pub fn api_server_pid(&self) -> u32 {
        self.control_plane.pid_of("kube-apiserver ")
    }

    #[track_caller]
    pub fn controller(&self) -> &Controller {
        self.controller.as_ref().expect("this cluster has no controller")
    }

    /// A fresh namespace. If the test fails, it shows what the controller and its runners logged.
    pub fn namespace(&self) -> Namespace {
        let namespace = Namespace::create(&self.kubeconfig());
        match self.controller.clone() {
            Some(controller) => namespace.with_logs(move |ns| controller.logs_about(ns.name())),
            None => namespace,
        }
    }
}
