//! The demo's Git repository, and the user's clone of it.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde_json::json;
use tokio::process::Command;

use super::examples::{MODULES, NO_CLOUD};
use super::folder::{Folder, write_private};
use super::tools::Tools;

/// Lets the user commit whatever their own configuration lacks or demands.
const CLONE_SETTINGS: [(&str, &str); 3] =
    [("user.name", "furrow dev"), ("user.email", "dev@furrow.invalid"), ("commit.gpgsign", "false")];

/// Makes whichever of the two an earlier session hasn't left.
pub async fn create(folder: &Folder, tools: &Tools) -> Result<()> {
    let git = Git(&tools.program("git"));
    let (origin, clone) = (folder.repository(), folder.working_copy());
    let origin_path = origin.to_string_lossy();

    // Each is made aside and moved into place, so that Ctrl-C leaves no half of one.
    let aside = tempfile::tempdir_in(folder.controller())?;
    let aside = aside.path();
    if !origin.exists() {
        let seed = aside.join("seed");
        write_examples(&seed, folder)?;
        git.run(&seed, &["init", "--initial-branch=main"]).await?;
        git.configure(&seed).await?;
        git.run(&seed, &["add", "."]).await?;
        git.run(&seed, &["commit", "-m", "Add the examples"]).await?;
        git.run(aside, &["clone", "--bare", "seed", "origin"]).await?;
        std::fs::rename(aside.join("origin"), &origin)?;
    }
    if !clone.exists() {
        // By path, so that the server needn't let anyone push.
        git.run(aside, &["clone", &origin_path, "clone"]).await?;
        git.configure(&aside.join("clone")).await?;
        std::fs::rename(aside.join("clone"), &clone)?;
    }
    Ok(())
}

fn write_examples(root: &Path, folder: &Folder) -> Result<()> {
    for (path, text) in MODULES {
        write_private(&root.join(path), text)?;
    }
    let variables = root.join(format!("examples/{NO_CLOUD}/terraform/terraform.tfvars.json"));
    write_private(&variables, &format!("{:#}\n", json!({"directory": folder.files()})))
}

struct Git<'a>(&'a Path);

impl Git<'_> {
    async fn configure(&self, dir: &Path) -> Result<()> {
        for (name, value) in CLONE_SETTINGS {
            self.run(dir, &["config", name, value]).await?;
        }
        Ok(())
    }

    async fn run(&self, dir: &Path, args: &[&str]) -> Result<()> {
        let output = command(self.0).current_dir(dir).args(args).output().await;
        let output = output.with_context(|| format!("cannot run {}", self.0.display()))?;
        let error = String::from_utf8_lossy(&output.stderr);
        ensure!(output.status.success(), "git {} failed: {}", args.join(" "), error.trim());
        Ok(())
    }
}

/// Git, untouched by the user's configuration and `GIT_*` variables.
pub fn command(git: &Path) -> Command {
    let mut command = Command::new(git);
    command.env_clear().env("PATH", std::env::var_os("PATH").unwrap_or_default()).env("GIT_CONFIG_NOSYSTEM", "1");
    command
}
