//! The folder with the programs and providers that a session runs.

use std::env;
use std::fs;
use std::path::{self, Path, PathBuf};

use anyhow::{Context, Result, ensure};
use tokio::process::Command;

use super::control_plane;

const FETCH_SCRIPT: &str = include_str!("../../scripts/tools/fetch.py");

#[derive(Clone, Copy)]
pub enum Need {
    ControlPlane,
    Demo,
}

pub struct Tools {
    dir: PathBuf,
}

impl Tools {
    /// A folder that the user chose is left alone if it has what is needed. furrow's own is also
    /// brought to the pinned versions.
    pub async fn provide(chosen: Option<PathBuf>, need: Need) -> Result<Self> {
        let is_chosen = chosen.is_some();
        let dir = path::absolute(chosen.map_or_else(cache_dir, Ok)?)?;
        let tools = Self { dir };
        match tools.first_missing(need) {
            None if is_chosen => {}
            None => tools.fetch().await?,
            Some(missing) => {
                super::say(format!("Fetching the tools into {}", tools.dir.display()))?;
                let context = || format!("{} is missing", missing.display());
                tools.fetch().await.with_context(context)?;
            }
        }
        Ok(tools)
    }

    fn first_missing(&self, need: Need) -> Option<PathBuf> {
        let mut needed = Vec::from(control_plane::PROGRAMS.map(|name| self.program(name)));
        if let Need::Demo = need {
            needed.extend(["git", "kubectl", "tofu"].map(|name| self.program(name)));
            // A fetch writes this after the providers.
            needed.push(self.dir.join("tofurc"));
        }
        needed.into_iter().find(|path| !path.exists())
    }

    async fn fetch(&self) -> Result<()> {
        let status = Command::new("python3")
            // Without this, `-c` would import modules from the current folder.
            .current_dir("/")
            .args(["-c", FETCH_SCRIPT, "demo", "--dir"])
            .arg(&self.dir)
            .status()
            .await
            .context("fetching the tools needs python3")?;
        ensure!(status.success(), "fetching the tools failed ({status})");
        Ok(())
    }

    pub fn bin(&self) -> PathBuf {
        self.dir.join("bin")
    }

    pub fn program(&self, name: &str) -> PathBuf {
        self.bin().join(name)
    }

    /// A CLI configuration that takes from the mirror the providers that it has, and the others
    /// from their registries.
    pub fn cli_config(&self) -> String {
        let mirror = self.dir.join("providers");
        let providers =
            subfolders(&mirror).flat_map(|host| subfolders(&host)).flat_map(|namespace| subfolders(&namespace));
        let addresses: Vec<_> =
            providers.filter_map(|provider| Some(hcl_string(provider.strip_prefix(&mirror).ok()?))).collect();
        if addresses.is_empty() {
            return String::new();
        }
        let (path, addresses) = (hcl_string(&mirror), addresses.join(", "));
        format!(
            "provider_installation {{
  filesystem_mirror {{
    path    = {path}
    include = [{addresses}]
  }}
  direct {{
    exclude = [{addresses}]
  }}
}}
"
        )
    }
}

fn cache_dir() -> Result<PathBuf> {
    let cache = env::var_os("XDG_CACHE_HOME")
        .map(PathBuf::from)
        .filter(|dir| dir.is_absolute())
        .or_else(|| Some(env::home_dir()?.join(".cache")))
        .context("there is no home folder to keep the tools in; give --tools")?;
    Ok(cache.join("furrow/tools"))
}

fn subfolders(dir: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = fs::read_dir(dir).into_iter().flatten().flatten();
    entries.map(|entry| entry.path()).filter(|path| path.is_dir())
}

/// The CLI configuration's strings are JSON's.
fn hcl_string(path: &Path) -> String {
    serde_json::Value::from(path.to_string_lossy()).to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_mirrored_providers_are_kept_from_their_registry() {
        let dir = tempfile::tempdir().unwrap();
        let tools = Tools { dir: dir.path().into() };
        assert_eq!(tools.cli_config(), "");

        fs::create_dir_all(dir.path().join("providers/example.com/acme/thing/1.0.0")).unwrap();
        let config = tools.cli_config();
        assert!(config.contains(r#"include = ["example.com/acme/thing"]"#), "{config}");
        assert!(config.contains(r#"exclude = ["example.com/acme/thing"]"#), "{config}");
    }
}
