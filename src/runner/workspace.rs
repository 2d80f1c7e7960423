//! The runner's working folder: the source, and what runs add to it.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, BufReader, Read};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use walkdir::{DirEntry, WalkDir};

use super::mapped::Mapped;
use super::module::{Initialized, Module, OWN_FOLDER, remove};
use super::providers::Verified;
use crate::protocol::{Job, MAIN_TEMPLATE};

/// Each file's change time and size.
pub struct Snapshot(BTreeMap<PathBuf, (i64, i64, u64)>);

pub struct Workspace {
    root: PathBuf,
    artifact_digest: Option<String>,
    artifact_files: Vec<PathBuf>,
    pub initialized: Option<Initialized>,
    pub mapped: Mapped,
    pub verified: Verified,
    /// The last job's module.
    path: Option<String>,
}

impl Workspace {
    pub fn new(root: PathBuf) -> Self {
        Self {
            root,
            artifact_digest: None,
            artifact_files: Vec::new(),
            initialized: None,
            mapped: Mapped::default(),
            verified: Verified::default(),
            path: None,
        }
    }

    pub fn module(&self, job: &Job) -> Module {
        Module(self.root.join(&job.path))
    }

    /// As files that the CLI loads by itself, and last. With `-var-file`, some versions would want
    /// them again at apply and others would refuse that.
    pub fn copy_variable_files(&self, job: &Job) -> io::Result<()> {
        const PREFIX: &str = "zzz_furrow_variables_";
        let module = self.module(job);
        for entry in fs::read_dir(&module.0)? {
            let entry = entry?;
            if entry.file_name().to_string_lossy().starts_with(PREFIX) {
                remove(&entry.path())?;
            }
        }
        for (number, file) in job.setup.variable_files.iter().enumerate() {
            let stem = Path::new(file).file_prefix().unwrap_or_default().to_string_lossy();
            let ending = if file.ends_with(".json") { ".json" } else { "" };
            let name = format!("{PREFIX}{number:04}_{stem:.40}.auto.tfvars{ending}");
            let content = fs::read(self.root.join(file))?;
            module.write(&name, content.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&content))?;
        }
        Ok(())
    }

    /// Starts afresh if files that furrow wrote for earlier jobs could hide committed ones, or join them.
    pub fn clear_for(&mut self, job: &Job) -> io::Result<()> {
        let module = self.module(job);
        let was_mapped = self.mapped.remove_others(&job.setup.files, &module.0)?;
        let has_moved = self.path.replace(job.path.clone()).is_some_and(|last| last != job.path);
        if was_mapped || has_moved {
            self.discard();
        } else if !self.holds(&job.artifact_digest) && module.0.join(MAIN_TEMPLATE).exists() {
            remove(&module.0.join("main.tf"))?;
        }
        Ok(())
    }

    pub fn forget_init(&mut self) {
        self.initialized = None;
    }

    pub fn holds(&self, artifact_digest: &str) -> bool {
        self.artifact_digest.as_deref() == Some(artifact_digest)
    }

    pub fn download_path(&self) -> io::Result<tempfile::TempPath> {
        Ok(tempfile::NamedTempFile::new_in(self.beside())?.into_temp_path())
    }

    /// The folder that the workspace is in.
    pub fn beside(&self) -> &Path {
        self.root.parent().unwrap_or(&self.root)
    }

    /// The next job starts from an empty folder.
    pub fn discard(&mut self) {
        self.artifact_digest = None;
    }

    /// Swaps the last artifact's files for this one's. Providers and files that runs made stay.
    pub fn check_out(&mut self, archive: &Path, digest: &str) -> io::Result<()> {
        let first = self.artifact_digest.take().is_none();
        if first || self.swap_files(archive).is_err() {
            // Something that a run left may be in the way.
            remove(&self.root)?;
            self.artifact_files.clear();
            self.forget_init();
            self.swap_files(archive)?;
        }
        self.artifact_digest = Some(digest.to_owned());
        Ok(())
    }

    fn swap_files(&mut self, archive: &Path) -> io::Result<()> {
        for file in self.artifact_files.drain(..) {
            remove(&self.root.join(file))?;
        }
        let committed_by_mistake = |path: &Path| path.iter().any(|part| part == ".terraform" || part == OWN_FOLDER);
        self.artifact_files = self.unpack(BufReader::new(File::open(archive)?), |path| !committed_by_mistake(path))?;
        Ok(())
    }

    /// Returns the files and links that it wrote.
    pub fn unpack(&self, archive: impl Read, wanted: impl Fn(&Path) -> bool) -> io::Result<Vec<PathBuf>> {
        fs::create_dir_all(&self.root)?;
        let mut archive = tar::Archive::new(GzDecoder::new(archive));
        archive.set_preserve_mtime(false);
        let mut files = Vec::new();
        for entry in archive.entries()? {
            let mut entry = entry?;
            let path = entry.path()?.into_owned();
            if wanted(&path) && entry.unpack_in(&self.root)? && !entry.header().entry_type().is_dir() {
                files.push(path);
            }
        }
        Ok(files)
    }

    pub fn snapshot(&self) -> io::Result<Snapshot> {
        let is_bulk =
            |entry: &DirEntry| [OWN_FOLDER, ".terraform/providers"].iter().any(|it| entry.path().ends_with(it));
        let mut files = BTreeMap::new();
        for entry in WalkDir::new(&self.root).into_iter().filter_entry(|entry| !is_bulk(entry)) {
            let entry = entry?;
            if entry.file_type().is_file() || entry.file_type().is_symlink() {
                let about = entry.metadata()?;
                files.insert(entry.into_path(), (about.ctime(), about.ctime_nsec(), about.len()));
            }
        }
        Ok(Snapshot(files))
    }

    /// Packs what was written since `before`, such as the output of an `archive_file`.
    pub fn pack_written_since(&self, before: &Snapshot) -> io::Result<Vec<u8>> {
        let mut archive = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::fast()));
        archive.follow_symlinks(false);
        for (path, _) in self.snapshot()?.0.iter().filter(|(path, now)| before.0.get(*path) != Some(now)) {
            archive.append_path_with_name(path, path.strip_prefix(&self.root).map_err(io::Error::other)?)?;
        }
        archive.into_inner()?.finish()
    }
}
