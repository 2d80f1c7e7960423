//! The folder that the CLI runs in: furrow's files there, and what `init` leaves.

use std::path::{Path, PathBuf};
use std::{fs, io};

use serde_json::Value;
use walkdir::{DirEntry, WalkDir};

use crate::digest::Fingerprint;
use crate::protocol::Job;

// Paths that the CLI sees are relative: a saved plan records its backend's path.
pub const STATE_FILE: &str = ".furrow/terraform.tfstate";
pub const PLAN_FILE: &str = ".furrow/tfplan";
pub const OWN_FOLDER: &str = ".furrow";
const LOCK_FILE: &str = ".terraform.lock.hcl";
const MODULES_FOLDER: &str = ".terraform/modules";
const VARIABLES_FILE: &str = "generated.auto.tfvars.json";
/// Of several override files, the last by name wins.
const OVERRIDE_FILE: &str = "zzz_furrow_override.tf";

/// What the last good `init` ran for, and what it left.
#[derive(Clone)]
pub struct Initialized {
    pub inputs: String,
    pub provider_lock: String,
    /// A digest of the lock and the fetched modules.
    pub configuration: String,
}

pub struct Module(pub PathBuf);

impl Module {
    /// Writes the job's state, backend, variables and lock.
    pub fn furnish(&self, job: &Job) -> io::Result<()> {
        remove(&self.0.join(OWN_FOLDER))?;
        // `init` would offer to migrate a committed state.
        remove(&self.0.join("terraform.tfstate"))?;
        fs::create_dir(self.0.join(OWN_FOLDER))?;
        self.write(STATE_FILE, &job.state.0)?;
        self.write(
            OVERRIDE_FILE,
            format!("terraform {{\n  backend \"local\" {{\n    path = \"{STATE_FILE}\"\n  }}\n}}\n"),
        )?;
        self.write(VARIABLES_FILE, serde_json::to_vec(&job.variables)?)?;
        match job.provider_lock.as_deref() {
            None => Ok(()),
            Some("") => remove(&self.0.join(LOCK_FILE)),
            Some(lock) => self.write(LOCK_FILE, lock),
        }
    }

    /// Replaces the file, so that nothing is written through a committed link.
    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> io::Result<()> {
        remove(&self.0.join(name))?;
        fs::write(self.0.join(name), content)
    }

    pub fn read(&self, name: &str) -> io::Result<Vec<u8>> {
        fs::read(self.0.join(name))
    }

    /// `init` would keep a module whose branch has moved, and the files that runs wrote into it.
    pub fn drop_fetched_modules(&self) -> io::Result<()> {
        remove(&self.0.join(MODULES_FOLDER))
    }

    /// Reads what `init` has just left.
    pub fn after_init(&self, inputs: &str) -> io::Result<Initialized> {
        let chosen: Value = serde_json::from_slice(&self.read(".terraform/terraform.tfstate")?)?;
        if chosen["backend"]["type"] != "local" || chosen["backend"]["config"]["path"] != STATE_FILE {
            return Err(io::Error::other(format!(
                "an override file sets a backend in place of furrow's: rename it to sort before {OVERRIDE_FILE}"
            )));
        }
        let provider_lock = match fs::read_to_string(self.0.join(LOCK_FILE)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => String::new(),
            lock => lock?,
        };
        let configuration = self.fetched_modules()?.add(&provider_lock).finish();
        Ok(Initialized { inputs: inputs.to_owned(), provider_lock, configuration })
    }

    fn fetched_modules(&self) -> io::Result<Fingerprint> {
        let folder = self.0.join(MODULES_FOLDER);
        let mut fingerprint = Fingerprint::default();
        if !folder.exists() {
            return Ok(fingerprint);
        }
        // Both of these differ between two fetches of the same code.
        let varies = |entry: &DirEntry| entry.file_name() == ".git" || entry.path() == folder.join("modules.json");
        for entry in WalkDir::new(&folder).sort_by_file_name().into_iter().filter_entry(|entry| !varies(entry)) {
            let entry = entry?;
            if entry.file_type().is_file() {
                let name = entry.path().strip_prefix(&folder).map_err(io::Error::other)?;
                fingerprint.add(name.as_os_str().as_encoded_bytes()).add(fs::read(entry.path())?);
            }
        }
        Ok(fingerprint)
    }
}

/// Removes a file, link or folder, if it is there.
pub fn remove(path: &Path) -> io::Result<()> {
    match path.symlink_metadata() {
        Ok(about) if about.is_dir() => fs::remove_dir_all(path),
        Ok(_) => fs::remove_file(path),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        Err(error) => Err(error),
    }
}
