//! Packs a Git tree as a gzipped tar file in Flux's layout. The same tree gives the same bytes.

mod exclusions;
mod includes;
mod links;
mod listing;

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use flate2::Compression;
use flate2::write::GzEncoder;
use git2::{Oid, Repository, Tree};
use tar::{Builder, EntryType, Header};

use self::exclusions::Exclusions;
pub(super) use self::links::{LONGEST_PATH, Links};
use self::listing::{Entry, Kind};
use super::contents::Contents;
use crate::size;

/// Above this, files are mostly binaries, on which harder compression spends minutes for little.
const COMPRESS_FAST_ABOVE: u64 = 32 << 20;
/// libgit2 reads a file whole, so polls take turns with those above this size.
const LARGE_FILE: usize = 16 << 20;

pub struct Recipe<'a> {
    pub contents: &'a Contents,
    /// The tree of each submodule that was fetched, by its path.
    pub submodules: &'a HashMap<PathBuf, Oid>,
    pub largest_size: u64,
    /// Locked while a large file is in memory.
    pub large_file_lock: &'a Path,
}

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
    #[error("spec.sparseCheckout names {0:?}, which is not a folder in it")]
    NoSuchFolder(PathBuf),
    #[error("can't include GitRepository {0:?}: {1}")]
    Include(String, Box<Error>),
    #[error("its artifact has no {0:?}")]
    NoSuchPath(PathBuf),
    #[error("{0:?} would be both a folder and a file or link")]
    Clash(PathBuf),
}

pub fn write(repository: &Repository, tree: &Tree, recipe: &Recipe, output: impl Write) -> Result<(), Error> {
    let entries = sparse(listing::list(repository, tree, recipe.submodules)?, recipe.contents)?;
    let entries = includes::add(repository, entries, &recipe.contents.includes, recipe.largest_size)?;
    let entries = select(entries.iter().collect(), &read_exclusions(repository, &entries, recipe)?);
    let size = total_size(repository, entries.iter().copied(), recipe.largest_size)?;
    let compression = if size > COMPRESS_FAST_ABOVE { Compression::fast() } else { Compression::default() };
    Ok(archive(repository, entries, recipe, GzEncoder::new(output, compression))?.finish()?.flush()?)
}

/// A plain tar file that leaves nothing out. It is for reading, never for unpacking: its links may lead anywhere.
pub fn write_whole(repository: &Repository, tree: &Tree, recipe: &Recipe, output: impl Write) -> Result<(), Error> {
    let entries = listing::list(repository, tree, recipe.submodules)?;
    total_size(repository, entries.iter(), recipe.largest_size)?;
    Ok(archive(repository, entries.iter().collect(), recipe, output)?.flush()?)
}

fn archive<W: Write>(repository: &Repository, entries: Vec<&Entry>, recipe: &Recipe, output: W) -> Result<W, Error> {
    let mut archive = Builder::new(output);
    archive.append_data(&mut header(EntryType::Directory, 0o750, 0), ".", io::empty())?;
    for Entry { path, kind } in entries {
        match kind {
            Kind::Folder => archive.append_data(&mut header(EntryType::Directory, 0o750, 0), path, io::empty())?,
            Kind::Link(target) => archive.append_link(&mut header(EntryType::Symlink, 0o777, 0), path, target)?,
            Kind::File { blob, executable } => {
                let is_large = repository.odb()?.read_header(*blob)?.0 > LARGE_FILE;
                let _turn = is_large.then(|| lock(recipe.large_file_lock)).transpose()?;
                let blob = repository.find_blob(*blob)?;
                let mut header = header(EntryType::Regular, if *executable { 0o700 } else { 0o600 }, blob.size());
                archive.append_data(&mut header, path, blob.content())?;
            }
        }
    }
    Ok(archive.into_inner()?)
}

fn lock(path: &Path) -> io::Result<File> {
    let file = File::open(path)?;
    file.lock().map(|()| file)
}

fn check_length(path: &Path) -> Result<(), Error> {
    let fits = path.as_os_str().len() <= LONGEST_PATH;
    fits.then_some(()).ok_or_else(|| Error::TooLarge(format!("a path of more than {LONGEST_PATH} bytes")))
}

fn sparse(mut entries: Vec<Entry>, contents: &Contents) -> Result<Vec<Entry>, Error> {
    entries.retain(|entry| contents.reaches(&entry.path));
    let has = |folder: &Path| entries.iter().any(|entry| entry.path == folder && entry.kind == Kind::Folder);
    match contents.sparse.iter().find(|folder| !folder.as_os_str().is_empty() && !has(folder)) {
        Some(folder) => Err(Error::NoSuchFolder(folder.clone())),
        None => Ok(entries),
    }
}

fn read_exclusions(repository: &Repository, entries: &[Entry], recipe: &Recipe) -> Result<Exclusions, Error> {
    let found = entries.iter().filter(|entry| entry.path.ends_with(exclusions::FILE_NAME));
    total_size(repository, found.clone(), recipe.largest_size)?;
    let mut files = Vec::new();
    for Entry { path, kind } in found {
        if let Kind::File { blob, .. } = kind {
            files.push((path.as_path(), String::from_utf8_lossy(repository.find_blob(*blob)?.content()).into_owned()));
        }
    }
    Exclusions::new(files, recipe.contents.ignore.as_deref())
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

/// Adds up sizes without reading the files, since a tiny download can unpack to any size.
fn total_size<'a>(repository: &Repository, entries: impl Iterator<Item = &'a Entry>, limit: u64) -> Result<u64, Error> {
    let (objects, mut budget) = (repository.odb()?, Budget::new(limit));
    for entry in entries {
        if let Kind::File { blob, .. } = entry.kind {
            budget.spend(objects.read_header(blob)?.0 as u64)?;
        }
    }
    Ok(budget.spent)
}

struct Budget {
    limit: u64,
    spent: u64,
}

impl Budget {
    fn new(limit: u64) -> Self {
        Self { limit, spent: 0 }
    }

    fn spend(&mut self, bytes: u64) -> Result<(), Error> {
        self.spent = self.spent.saturating_add(bytes);
        if self.spent > self.limit {
            return Err(Error::TooLarge(format!(
                "more than {} of files (--max-artifact-size)",
                size::show(self.limit)
            )));
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests;
