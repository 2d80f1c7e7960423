//! The folder that holds everything that a session writes.

use std::fs::{self, DirBuilder, File, OpenOptions, TryLockError};
use std::io::{ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

/// Shows that the folder is furrow's, and is locked while a session uses it.
const MARKER: &str = ".furrow-dev";

pub struct Folder {
    root: PathBuf,
    _lock: File,
}

impl Folder {
    /// Takes a folder that is new, empty or left by an earlier session. That session's cluster
    /// is cleared away; its repository and clone hold the user's work, and stay.
    pub fn claim(path: &Path) -> Result<Self> {
        Self::lock(path).and_then(Self::cleared).with_context(|| format!("cannot use the folder {}", path.display()))
    }

    fn lock(path: &Path) -> Result<Self> {
        make_private(path)?;
        let root = path.canonicalize()?;
        ensure!(root.to_str().is_some(), "its path is not UTF-8");
        let marker = root.join(MARKER);
        ensure!(
            marker.exists() || fs::read_dir(&root)?.next().is_none(),
            "it holds files that are not furrow's; give --dir a new or empty folder"
        );
        let lock = File::create(marker)?;
        match lock.try_lock() {
            Ok(()) => Ok(Self { root, _lock: lock }),
            Err(TryLockError::WouldBlock) => bail!("another `furrow dev` is using it"),
            Err(TryLockError::Error(error)) => Err(error.into()),
        }
    }

    fn cleared(self) -> Result<Self> {
        for dir in [self.control_plane(), self.controller(), self.logs(), self.files()] {
            match fs::remove_dir_all(&dir) {
                Err(error) if error.kind() != ErrorKind::NotFound => return Err(error.into()),
                _ => make_private(&dir)?,
            }
        }
        Ok(self)
    }

    pub fn kubeconfig(&self) -> PathBuf {
        self.root.join("kubeconfig")
    }

    pub fn control_plane(&self) -> PathBuf {
        self.root.join("control-plane")
    }

    pub fn controller(&self) -> PathBuf {
        self.root.join("controller")
    }

    pub fn logs(&self) -> PathBuf {
        self.root.join("logs")
    }

    /// Where the no-cloud example keeps its file.
    pub fn files(&self) -> PathBuf {
        self.root.join("files")
    }

    pub fn repository(&self) -> PathBuf {
        self.root.join("examples.git")
    }

    pub fn working_copy(&self) -> PathBuf {
        self.root.join("clone")
    }

    pub fn root(&self) -> &Path {
        &self.root
    }
}

fn make_private(dir: &Path) -> std::io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(dir)
}

/// Writes a file that only its owner can read, with the folders above it.
pub fn write_private(path: &Path, text: &str) -> Result<()> {
    let write = || {
        path.parent().map_or(Ok(()), make_private)?;
        let mut options = OpenOptions::new();
        options.write(true).create(true).truncate(true).mode(0o600);
        options.open(path)?.write_all(text.as_bytes())
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}
