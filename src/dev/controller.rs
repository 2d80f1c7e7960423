//! Starts `furrow controller` with process runners.

use std::path::PathBuf;
use std::{env, iter};

use anyhow::{Context, Result};
use serde_json::json;
use tokio::process::Command;

use super::folder::{Folder, write_private};
use super::servers::{Servers, free_addresses};
use super::tools::Tools;

const NAME: &str = "controller";
pub const NAMESPACE: &str = "default";

pub async fn start(folder: &Folder, tools: &Tools, servers: &Servers) -> Result<()> {
    let [runner, artifact, metrics, health] = free_addresses()?;
    let inherited = env::var_os("PATH").unwrap_or_default();
    let path = env::join_paths(iter::once(tools.bin()).chain(env::split_paths(&inherited)))
        .with_context(|| format!("cannot put {} on PATH", tools.bin().display()))?;

    let mut command = Command::new(env::current_exe()?);
    command
        .args(["controller", "--runner=process", "--namespace", NAMESPACE])
        .arg("--data-dir")
        .arg(folder.controller().join("data"))
        .arg("--runner-defaults")
        .arg(write_runner_defaults(folder, tools)?)
        .arg(format!("--runner-addr={runner}"))
        .arg(format!("--artifact-addr={artifact}"))
        .arg(format!("--artifact-url=http://{artifact}"))
        .arg("--hook-addr=127.0.0.1:0")
        .arg(format!("--metrics-addr={metrics}"))
        .arg(format!("--health-addr={health}"))
        .env("KUBECONFIG", folder.kubeconfig())
        .env("PATH", path);
    // The API server and the repository are on loopback, where no proxy can reach them.
    for name in ["HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY"] {
        command.env_remove(name).env_remove(name.to_lowercase());
    }
    servers.start(NAME, &mut command)?;

    // Plain HTTP needs no roots, and the machine may have none.
    let client = reqwest::Client::builder().no_proxy().tls_certs_only([]).build()?;
    let readyz = format!("http://{health}/readyz");
    let is_ready = async || Ok(client.get(&readyz).send().await?.error_for_status()?);
    servers.wait_for(NAME, is_ready).await?;
    println!("The controller's metrics are at http://{metrics}/metrics");
    Ok(())
}

fn write_runner_defaults(folder: &Folder, tools: &Tools) -> Result<PathBuf> {
    let cli_config = folder.controller().join("tofurc");
    write_private(&cli_config, &tools.cli_config())?;
    let mut defaults = json!({"env": {"TF_CLI_CONFIG_FILE": cli_config, "FURROW_ENGINE": "tofu"}});
    // Providers outside the mirror may need the user's proxy.
    for name in ["HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY"] {
        if let Ok(value) = env::var(name).or_else(|_| env::var(name.to_lowercase())) {
            defaults["env"][name] = value.into();
        }
    }
    let path = folder.controller().join("runner-defaults.yaml");
    write_private(&path, &defaults.to_string())?;
    Ok(path)
}
