//! Packs a Git tree as a gzipped tar file in Flux's layout. The same tree gives the same bytes.

mod exclusions;
mod links;
mod listing;

use std::collections::HashSet;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use flate2::Compression;
use flate2::write::GzEncoder;
use git2::{Oid, Repository, Tree};
use tar::{Builder, EntryType, Header};

use self::exclusions::Exclusions;
pub(super) use self::links::Links;
use self::listing::{Entry, Kind};

/// The most bytes that a download, or the files of an artifact together, may have.
pub const LARGEST_SIZE: usize = 1 << 30;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{}", .0.message())]
    Git(#[from] git2::Error),
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("the tree has an entry that Git would not check out: {0:?}")]
    IllegalEntry(PathBuf),
    #[error("the tree has {0}")]
    TooLarge(String),
    #[error("{0:?} has a bad pattern: {1}")]
    Pattern(PathBuf, ignore::Error),
}

pub fn write(repository: &Repository, tree: &Tree, output: impl Write) -> Result<(), Error> {
    let entries = listing::list(repository, tree)?;
    let entries = select(entries.iter().collect(), &read_exclusions(repository, &entries)?);
    let mut blobs = Blobs::new(repository);
    let mut archive = Builder::new(GzEncoder::new(output, Compression::default()));
    archive.append_data(&mut header(EntryType::Directory, 0o750, 0), ".", io::empty())?;
    for Entry { path, kind } in entries {
        match kind {
            Kind::Folder => archive.append_data(&mut header(EntryType::Directory, 0o750, 0), path, io::empty())?,
            Kind::Link(target) => archive.append_link(&mut header(EntryType::Symlink, 0o777, 0), path, target)?,
            Kind::File { blob, executable } => {
                let blob = blobs.read(*blob)?;
                let mut header = header(EntryType::Regular, if *executable { 0o700 } else { 0o600 }, blob.size());
                archive.append_data(&mut header, path, blob.content())?;
            }
        }
    }
    Ok(archive.into_inner()?.finish()?.flush()?)
}

fn read_exclusions(repository: &Repository, entries: &[Entry]) -> Result<Exclusions, Error> {
    let mut blobs = Blobs::new(repository);
    let mut files = Vec::new();
    for Entry { path, kind } in entries.iter().filter(|entry| entry.path.ends_with(exclusions::FILE_NAME)) {
        if let Kind::File { blob, .. } = kind {
            files.push((path.as_path(), String::from_utf8_lossy(blobs.read(*blob)?.content()).into_owned()));
        }
    }
    Exclusions::new(files)
}

/// Drops what is excluded and the links that lead out, but no folder that holds something kept.
fn select<'a>(mut entries: Vec<&'a Entry>, exclusions: &Exclusions) -> Vec<&'a Entry> {
    let mut kept = entries.clone();
    kept.retain(|entry| !exclusions.excludes(&entry.path, entry.kind == Kind::Folder));
    let links = Links::new(kept.iter().filter_map(|entry| match &entry.kind {
        Kind::Link(target) => Some((entry.path.as_path(), target.as_path())),
        _ => None,
    }));
    kept.retain(|entry| links.stays_inside(&entry.path));
    let wanted: HashSet<&Path> = kept.iter().flat_map(|entry| entry.path.ancestors()).collect();
    entries.retain(|entry| wanted.contains(entry.path.as_path()));
    entries
}

fn header(kind: EntryType, mode: u32, size: usize) -> Header {
    let mut header = Header::new_gnu();
    header.set_entry_type(kind);
    header.set_mode(mode);
    header.set_size(size as u64);
    header.set_uid(0);
    header.set_gid(0);
    header.set_mtime(0);
    header
}

/// Reads blobs up to a total size, since a tiny download can unpack to any.
struct Blobs<'a> {
    repository: &'a Repository,
    bytes_left: usize,
}

impl<'a> Blobs<'a> {
    fn new(repository: &'a Repository) -> Self {
        Self { repository, bytes_left: LARGEST_SIZE }
    }

    fn read(&mut self, id: Oid) -> Result<git2::Blob<'a>, Error> {
        let (size, _) = self.repository.odb()?.read_header(id)?;
        let too_large = || Error::TooLarge(format!("more than {} MiB of files", LARGEST_SIZE >> 20));
        self.bytes_left = self.bytes_left.checked_sub(size).ok_or_else(too_large)?;
        Ok(self.repository.find_blob(id)?)
    }
}

#[cfg(test)]
mod tests;
