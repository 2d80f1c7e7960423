//! The folder that the CLI runs in: furrow's files there, and what `init` leaves.

use std::path::{Path, PathBuf};
use std::{fs, io};

use walkdir::{DirEntry, WalkDir};

use super::backend;
use super::one_off::ONE_OFF_FILE;
use super::recovery::IMPORTS_FILE;
use crate::digest::Fingerprint;
use crate::protocol::Job;

pub const PLAN_FILE: &str = ".furrow/tfplan";
pub const OWN_FOLDER: &str = ".furrow";
pub const LOCK_FILE: &str = ".terraform.lock.hcl";
const MODULES_FOLDER: &str = ".terraform/modules";
pub const CLI_CONFIG_FILE: &str = ".furrow/cli.tfrc";

/// What the last good `init` ran for, and what it left.
#[derive(Clone)]
pub struct Initialized {
    pub inputs: String,
    pub provider_lock: String,
    pub engine: &'static str,
    /// A digest of those two and the fetched modules.
    pub configuration: String,
}

pub struct Module(pub PathBuf);

impl Module {
    /// Writes the job's backend, CLI configuration and lock.
    pub fn furnish(&self, job: &Job) -> io::Result<()> {
        remove(&self.0.join(OWN_FOLDER))?;
        fs::create_dir(self.0.join(OWN_FOLDER))?;
        [IMPORTS_FILE, ONE_OFF_FILE].iter().try_for_each(|file| remove(&self.0.join(file)))?;
        backend::furnish(self, job)?;
        job.setup.cli_config.iter().try_for_each(|config| self.write(CLI_CONFIG_FILE, &config.0))?;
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
    pub fn after_init(&self, inputs: &str, engine: &'static str) -> io::Result<Initialized> {
        let provider_lock = match fs::read_to_string(self.0.join(LOCK_FILE)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => String::new(),
            lock => lock?,
        };
        let configuration = self.fetched_modules()?.add(&provider_lock).add(engine).finish();
        Ok(Initialized { inputs: inputs.to_owned(), provider_lock, engine, configuration })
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
