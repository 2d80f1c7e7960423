//! The controller's flags about Argo CD.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use clap::ValueEnum;

use crate::duration;
use crate::object_key::is_valid_name;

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
    pub argo_allow_kinds: Vec<GroupKind>,
    /// How often --argo standalone polls an Application's repository
    #[arg(long, value_name = "DURATION", default_value = "2m", value_parser = duration::parse)]
    pub argo_interval: Duration,
}

/// Written `GROUP/KIND`, or `KIND` in the core group.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct GroupKind {
    pub group: String,
    pub kind: String,
}

impl GroupKind {
    pub fn new(group: &str, kind: &str) -> Self {
        Self { group: group.into(), kind: kind.into() }
    }
}

impl FromStr for GroupKind {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (group, kind) = text.split_once('/').unwrap_or(("", text));
        let is_kind =
            kind.starts_with(|c: char| c.is_ascii_uppercase()) && kind.chars().all(|c| c.is_ascii_alphanumeric());
        let is_valid = is_kind && (group.is_empty() || is_valid_name(group));
        is_valid.then(|| Self::new(group, kind)).ok_or("write a kind as apps/Deployment or Service, with no version")
    }
}

impl fmt::Display for GroupKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let slash = if self.group.is_empty() { "" } else { "/" };
        write!(f, "{}{slash}{}", self.group, self.kind)
    }
}
