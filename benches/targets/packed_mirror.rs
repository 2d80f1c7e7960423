//! A provider as a registry hands it out: a zip file, which each `init` in a new folder must unpack and hash.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use serde_json::json;
use tempfile::TempDir;

use crate::support::{Run, scratch, tools_dir};

const PROVIDER: &str = "registry.opentofu.org/hashicorp/aws";

pub struct PackedMirror(TempDir);

impl PackedMirror {
    pub fn of_aws(version: &str) -> Self {
        let mirror = Self(scratch());
        let platforms = tools_dir().join("bench-providers").join(PROVIDER).join(version);
        let platform = fs::read_dir(platforms).unwrap().next().unwrap().unwrap();
        let folder = mirror.0.path().join(PROVIDER);
        fs::create_dir_all(&folder).unwrap();
        let archive = folder.join(format!("terraform-provider-aws_{version}_{}.zip", platform.file_name().display()));
        let program = platform.path().join(format!("terraform-provider-aws_v{version}"));
        Command::new("python3").args(["-m", "zipfile", "-c"]).args([archive, program]).succeeds();
        let config =
            format!("provider_installation {{\n  filesystem_mirror {{ path = {} }}\n}}\n", json!(mirror.0.path()));
        fs::write(mirror.config(), config).unwrap();
        mirror
    }

    /// The CLI configuration that installs from it.
    pub fn config(&self) -> PathBuf {
        self.0.path().join("tofurc")
    }
}
