//! The bare CLI in a folder of its own: the baseline.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use tempfile::TempDir;

use crate::report::seconds;
use crate::site::Site;
use crate::support::{Run, scratch, tool};

pub struct Bare {
    folder: TempDir,
    environment: BTreeMap<&'static str, String>,
}

impl Bare {
    pub fn new(site: &Site, module: &str) -> Self {
        let bare = Self { folder: scratch(), environment: site.environment.clone() };
        bare.write("main.tf", module);
        bare
    }

    pub fn applied(site: &Site, module: &str) -> Self {
        let bare = Self::new(site, module);
        bare.run(&["init", "apply -auto-approve"]);
        bare
    }

    /// With the state and the lock file, but not initialized.
    pub fn fresh_copy(&self) -> Self {
        let copy = Self { folder: scratch(), environment: self.environment.clone() };
        for name in ["main.tf", "terraform.tfstate", ".terraform.lock.hcl"] {
            fs::copy(self.folder.path().join(name), copy.folder.path().join(name)).unwrap();
        }
        copy
    }

    pub fn with_config(mut self, file: &Path) -> Self {
        self.environment.insert("TF_CLI_CONFIG_FILE", file.display().to_string());
        self
    }

    pub fn write(&self, name: &str, text: &str) {
        fs::write(self.folder.path().join(name), text).unwrap();
    }

    /// Runs the commands in turn, and gives the seconds that they took.
    pub fn run(&self, commands: &[&str]) -> f64 {
        seconds(|| {
            for command in commands {
                let mut tofu = tool("tofu");
                tofu.current_dir(self.folder.path()).envs(&self.environment).args(command.split(' ')).succeeds();
            }
        })
    }
}
