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
    pub fn replace(&mut self, files: &[MappedFile], module: &Path) -> io::Result<()> {
        self.0.drain(..).try_for_each(|path| remove(&path))?;
        for file in files {
            let home = || std::env::home_dir().ok_or_else(|| io::Error::other("the runner has no HOME"));
            let path = if file.in_home { home()? } else { module.to_owned() }.join(&file.path);
            write_private(&path, &file.content.0)
                .map_err(|error| io::Error::other(format!("can't write the mapped file {:?}: {error}", file.path)))?;
            self.0.push(path);
        }
        Ok(())
    }
}

fn write_private(path: &Path, content: &[u8]) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path.parent().unwrap_or(path))?;
    if !path.symlink_metadata().is_ok_and(|about| about.is_dir()) {
        remove(path)?;
    }
    OpenOptions::new().write(true).create_new(true).mode(0o600).open(path)?.write_all(content)
}
