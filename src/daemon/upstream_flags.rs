//! tofu-controller's flags and environment switches. Each is honoured, or noted in the log as having
//! no effect, or refused by name.

use std::env;

use anyhow::bail;
use clap::builder::BoolishValueParser;
use clap::{Arg, ArgMatches, Command};

const NO_CROSS_NAMESPACE_REFS: &str = "no-cross-namespace-refs";

/// They tune machinery that furrow doesn't have.
const IDLE_OPTIONS: [&str; 13] = [
    "ca-cert-validity-duration",
    "cert-rotation-check-frequency",
    "cluster-domain",
    "graceful-shutdown-timeout",
    "http-retry",
    "kube-api-burst",
    "kube-api-qps",
    "quota-retry-delay",
    "quota-retry-jitter-factor",
    "requeue-dependency",
    "runner-grpc-max-message-size",
    "runner-grpc-port",
    "runner-rpc-timeout",
];
const IDLE_SWITCHES: [&str; 3] = ["quota-retry-enabled", "use-pod-subdomain-resolution", "use-priority-queue"];

/// A switch, the value that can't be honoured, and what to do instead.
const REFUSED_SWITCHES: [(&str, bool, &str); 1] = [("watch-all-namespaces", false, "furrow serves every namespace")];

/// Variables that are on when they are `1`.
const REFUSED_VARIABLES: [(&str, &str); 3] = [
    ("DISABLE_TF_K8S_BACKEND", "set spec.backendConfig.disable on each object that brings its own backend"),
    ("DISABLE_WEBHOOK_TLS_VERIFY", "furrow always checks a webhook's certificate"),
    ("INSECURE_LOCAL_RUNNER", "use --runner process"),
];

pub struct UpstreamFlags(ArgMatches);

impl UpstreamFlags {
    /// Fails with all that can't be honoured, and warns of what has no effect.
    pub fn check(&self) -> anyhow::Result<()> {
        let mut refusals = Vec::new();
        for (name, refused, advice) in REFUSED_SWITCHES {
            if self.0.get_one(name) == Some(&refused) {
                refusals.push(format!("--{name}={refused} is not supported: {advice}"));
            }
        }
        for (name, advice) in REFUSED_VARIABLES {
            if variable(name).as_deref() == Some("1") {
                refusals.push(format!("{name}=1 is not supported: {advice}"));
            }
        }
        if variable("RUNNER_POD_IMAGE").is_some() {
            let advice = "--runner-image takes an image with furrow in it, \
                          and spec.runnerPodTemplate.spec.image any image with a CLI";
            refusals.push(format!("RUNNER_POD_IMAGE is not supported: {advice}"));
        }
        if !refusals.is_empty() {
            bail!(refusals.join("\n"));
        }

        for name in IDLE_OPTIONS.iter().chain(&IDLE_SWITCHES).filter(|name| self.0.contains_id(name)) {
            tracing::warn!("--{name} has no effect in furrow");
        }
        Ok(())
    }

    pub fn allows_cross_namespace_refs(&self) -> bool {
        self.0.get_one(NO_CROSS_NAMESPACE_REFS) == Some(&false)
    }

    /// The controller's own namespace.
    pub fn namespace(&self) -> Option<String> {
        variable("RUNTIME_NAMESPACE")
    }

    /// Replaces the host of each artifact's URL, for a controller outside the cluster.
    pub fn artifact_host(&self) -> Option<String> {
        variable("SOURCE_CONTROLLER_LOCALHOST")
    }
}

fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}

impl clap::Args for UpstreamFlags {
    fn augment_args(command: Command) -> Command {
        let option = |name: &'static str| Arg::new(name).long(name).hide(true);
        let switch = |name| {
            let optional_value = option(name).num_args(0..=1).require_equals(true).default_missing_value("true");
            optional_value.value_parser(BoolishValueParser::new())
        };
        command
            .args(IDLE_OPTIONS.map(option))
            .args(IDLE_SWITCHES.map(switch))
            .args(REFUSED_SWITCHES.map(|(name, ..)| switch(name)))
            .arg(switch(NO_CROSS_NAMESPACE_REFS))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl clap::FromArgMatches for UpstreamFlags {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        Ok(Self(matches.clone()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        self.0 = matches.clone();
        Ok(())
    }
}
