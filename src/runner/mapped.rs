//! Files that come from Secrets.

use std::fs::{DirBuilder, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use super::module::remove;
use crate::protocol::MappedFile;

/// Where the last job's files are.
#[derive(Default)]
pub struct Mapped(Vec<PathBuf>);

impl Mapped {
    /// Removes those that are not among `files`, and says whether there were any.
    pub fn remove_others(&mut self, files: &[MappedFile], module: &Path) -> io::Result<bool> {
        let kept = files.iter().map(|file| path_of(file, module)).collect::<io::Result<Vec<_>>>()?;
        let others: Vec<_> = self.0.extract_if(.., |path| !kept.contains(path)).collect();
        others.iter().try_for_each(|path| remove(path)).map(|()| !others.is_empty())
    }

    pub fn write(&mut self, files: &[MappedFile], module: &Path) -> io::Result<()> {
        for file in files {
            let path = path_of(file, module)?;
            write_private(&path, &file.content.0)
                .map_err(|error| io::Error::other(format!("can't write the mapped file {:?}: {error}", file.path)))?;
            if !self.0.contains(&path) {
                self.0.push(path);
            }
        }
        Ok(())
    }
}

fn path_of(file: &MappedFile, module: &Path) -> io::Result<PathBuf> {
    let home = || std::env::home_dir().ok_or_else(|| io::Error::other("the runner has no HOME"));
    Ok(if file.in_home { home()? } else { module.to_owned() }.join(&file.path))
}

fn write_private(path: &Path, content: &[u8]) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path.parent().unwrap_or(path))?;
    if !path.symlink_metadata().is_ok_and(|about| about.is_dir()) {
        remove(path)?;
    }
    OpenOptions::new().write(true).create_new(true).mode(0o600).open(path)?.write_all(content)
}
