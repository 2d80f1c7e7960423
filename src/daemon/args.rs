//! The flags of `furrow controller`.

use std::net::{Ipv4Addr, SocketAddr};
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use clap::{ArgAction, ValueEnum};
use url::Url;

use super::logging::Encoding;
use super::servers::Address;
use super::upstream_flags::UpstreamFlags;
use crate::shard::Shard;
use crate::{argo, duration, leader, notify, review, size};

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum RunnerKind {
    /// A pod in the object's namespace
    Pod,
    /// A child process, which isolates nothing
    Process,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum SourceMode {
    /// furrow fetches each GitRepository
    Builtin,
    /// Flux's source-controller fetches every kind, and furrow downloads its artifacts
    Flux,
}

#[derive(clap::Args)]
pub struct Args {
    /// Where the CLI runs
    #[arg(long, value_enum, default_value = "pod")]
    pub runner: RunnerKind,
    /// An image with furrow and the CLI in it, for runner pods
    #[arg(long, value_name = "IMAGE")]
    runner_image: Option<String>,
    /// Where to listen for runners
    #[arg(long, value_name = "ADDRESS", default_value = ":9443")]
    pub runner_addr: Address,
    /// What runners dial, such as https://furrow.furrow-system.svc:9443 [default for processes: loopback]
    #[arg(long, value_name = "URL")]
    runner_url: Option<Url>,
    /// How long a runner stays warm without work
    #[arg(long, value_name = "DURATION", default_value = "15m", value_parser = duration::parse)]
    pub runner_idle: Duration,
    /// How long a runner may take to start and connect
    #[arg(long, value_name = "DURATION", default_value = "5m", value_parser = duration::parse)]
    pub runner_creation_timeout: Duration,
    /// How long a plan may take, unless its object says. 0 is no limit
    #[arg(long, value_name = "DURATION", default_value = "1h", value_parser = duration::parse)]
    pub plan_timeout: Duration,
    /// How long an apply may take, unless its object says. 0 is no limit
    #[arg(long, value_name = "DURATION", default_value = "12h", value_parser = duration::parse)]
    pub apply_timeout: Duration,
    /// How long the certificate that runners are shown is valid. It is renewed in place
    #[arg(long, value_name = "DURATION", default_value = "168h", value_parser = duration::parse)]
    pub cert_validity_duration: Duration,
    /// A YAML file of settings for every runner
    #[arg(long, value_name = "FILE")]
    pub runner_defaults: Option<PathBuf>,
    /// How many runners may exist at once
    #[arg(long, value_name = "N", default_value = "50")]
    pub max_runners: NonZeroUsize,
    /// How many plans and applies may run at once
    #[arg(long, value_name = "N", default_value = "4")]
    pub concurrent: NonZeroUsize,
    /// The controller's own namespace [default: that of its kubeconfig or pod]
    #[arg(long)]
    pub namespace: Option<String>,
    /// Serve only the Terraform and GitRepository objects that match, such as sharding.fluxcd.io/key=one
    #[arg(long = "watch-label-selector", value_name = "SELECTOR", default_value = "", hide_default_value = true)]
    pub shard: Shard,
    /// Where else to look for a running tofu-controller or source-controller, besides its own namespace
    #[arg(long, value_name = "NAMESPACES", default_value = "flux-system", value_delimiter = ',')]
    pub flux_namespaces: Vec<String>,
    /// A folder for artifacts and Git caches, which may be lost at any restart
    #[arg(long, value_name = "FOLDER", default_value = ".furrow")]
    pub data_dir: PathBuf,
    /// The most that a source's download, or an artifact's files, may come to
    #[arg(long, value_name = "SIZE", default_value = "1Gi", value_parser = size::parse)]
    pub max_artifact_size: u64,
    /// Where to serve artifacts
    #[arg(long, value_name = "ADDRESS", default_value = ":9090")]
    pub artifact_addr: Address,
    /// The start of each status.artifact.url [default: loopback]
    #[arg(long, value_name = "URL")]
    artifact_url: Option<Url>,
    /// Where to serve /metrics
    #[arg(long, value_name = "ADDRESS", default_value = ":8080")]
    pub metrics_addr: Address,
    /// Where to serve /healthz and /readyz
    #[arg(long, value_name = "ADDRESS", default_value = ":9440")]
    pub health_addr: Address,
    /// Where to take push hooks [default: :9292, if that is free]
    #[arg(long, value_name = "ADDRESS")]
    pub hook_addr: Option<Address>,
    /// Who fetches sources
    #[arg(long, value_enum, default_value = "builtin")]
    pub sources: SourceMode,
    #[command(flatten)]
    pub providers: crate::providers::Args,
    #[command(flatten)]
    pub argo: argo::Args,
    /// Let a Terraform object use a source in another namespace
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, action = ArgAction::Set)]
    #[arg(default_missing_value = "true")]
    allow_cross_namespace_refs: Option<bool>,
    /// Let an object ask for a shell in its runner
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, action = ArgAction::Set)]
    #[arg(default_value = "false", default_missing_value = "true")]
    pub allow_break_the_glass: bool,
    /// Hold each object's first plan with changes until it is approved by its id
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, action = ArgAction::Set)]
    #[arg(default_value = "false", default_missing_value = "true")]
    pub hold_first_apply: bool,
    /// How much to log
    #[arg(long, value_name = "LEVEL", default_value = "info", value_parser = ["error", "warn", "info", "debug", "trace"])]
    pub log_level: String,
    /// The form of log lines
    #[arg(long, value_enum, value_name = "ENCODING", default_value = "text")]
    pub log_encoding: Encoding,
    #[command(flatten)]
    pub election: leader::Flags,
    #[command(flatten)]
    pub alerts: notify::Args,
    #[command(flatten)]
    pub review: review::Args,
    #[command(flatten)]
    pub upstream: UpstreamFlags,
}

impl Args {
    pub fn allows_cross_namespace_refs(&self) -> bool {
        self.allow_cross_namespace_refs.unwrap_or_else(|| self.upstream.allows_cross_namespace_refs())
    }

    /// `None` if runners are processes.
    pub fn runner_image(&self) -> anyhow::Result<Option<String>> {
        let image =
            || self.runner_image.clone().context("--runner pod needs --runner-image, an image with furrow in it");
        (self.runner == RunnerKind::Pod).then(image).transpose()
    }

    pub fn runner_url(&self, listening: SocketAddr) -> anyhow::Result<Url> {
        let url = match (&self.runner_url, self.runner) {
            (Some(url), _) => url.clone(),
            (None, RunnerKind::Process) => format!("https://{}", from_this_machine(listening)).parse()?,
            (None, RunnerKind::Pod) => {
                bail!("--runner pod needs --runner-url, the address at which pods reach this controller")
            }
        };
        ensure!(url.scheme() == "https", "--runner-url must start with https://, and {url} doesn't");
        Ok(url)
    }

    pub fn artifact_url(&self, listening: SocketAddr) -> String {
        let given = self.artifact_url.as_ref().map(|url| url.as_str().trim_end_matches('/').to_owned());
        given.unwrap_or_else(|| format!("http://{}", from_this_machine(listening)))
    }
}

fn from_this_machine(listening: SocketAddr) -> SocketAddr {
    if listening.ip().is_unspecified() { (Ipv4Addr::LOCALHOST, listening.port()).into() } else { listening }
}
