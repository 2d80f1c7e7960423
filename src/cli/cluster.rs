//! The flags that say where a command acts, as kubectl has them.

use std::path::PathBuf;

use anyhow::Context;
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::{Client, Config};

use crate::object_key::is_valid_name;

#[derive(clap::Args)]
#[command(next_help_heading = "Cluster")]
pub struct Cluster {
    /// Only this namespace
    #[arg(short, long, value_parser = name)]
    pub namespace: Option<String>,
    /// Every namespace
    #[arg(short = 'A', long, conflicts_with = "namespace")]
    all_namespaces: bool,
    #[command(flatten)]
    connection: Connection,
}

#[derive(clap::Args)]
pub struct Connection {
    /// The kubeconfig's context to use
    #[arg(long)]
    context: Option<String>,
    /// The kubeconfig to use, in place of $KUBECONFIG or ~/.kube/config
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
}

impl Cluster {
    pub async fn connect(&self) -> anyhow::Result<Client> {
        self.connection.connect().await
    }
}

impl Connection {
    pub async fn connect(&self) -> anyhow::Result<Client> {
        let options = KubeConfigOptions { context: self.context.clone(), ..KubeConfigOptions::default() };
        let config = match (&self.kubeconfig, &self.context) {
            (Some(file), _) => Config::from_custom_kubeconfig(Kubeconfig::read_from(file)?, &options).await?,
            (None, Some(_)) => Config::from_kubeconfig(&options).await?,
            (None, None) => Config::infer().await.context("can't find a cluster: set KUBECONFIG, or run in a pod")?,
        };
        Ok(Client::try_from(config)?)
    }
}

/// For `value_parser`.
pub fn name(text: &str) -> Result<String, &'static str> {
    is_valid_name(text).then(|| text.to_owned()).ok_or("Kubernetes allows no such name")
}
