//! The controller's flags about Argo CD.

use std::time::Duration;

use clap::ValueEnum;

use crate::duration;

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Mode {
    /// Applications are left alone
    Off,
    /// Argo CD applies the manifests, and furrow makes the GitRepository
    Companion,
    /// No Argo CD application controller runs, and furrow does its work
    Standalone,
}

#[derive(Clone, clap::Args)]
#[group(id = "applications")]
pub struct Args {
    /// How Argo CD Applications are served
    #[arg(long = "argo", value_name = "MODE", value_enum, default_value = "off")]
    pub mode: Mode,
    /// Where Argo CD's Applications, projects and credentials are
    #[arg(long, value_name = "NAMESPACE", default_value = "argocd")]
    pub argo_namespace: String,
    /// With --sources flux, copy Argo CD's credentials to where a generated GitRepository is
    #[arg(long)]
    pub argo_copy_credentials: bool,
    /// More kinds that --argo standalone may apply, such as rbac.authorization.k8s.io/Role or Service
    #[arg(long, value_name = "KINDS", value_delimiter = ',')]
    pub argo_allow_kinds: Vec<String>,
    /// How often --argo standalone polls an Application's repository
    #[arg(long, value_name = "DURATION", default_value = "2m", value_parser = duration::parse)]
    pub argo_interval: Duration,
}
