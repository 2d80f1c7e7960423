//! Rewrites anyone's tarball as plain files, folders and links that stay inside it.
//!
//! Links come last, so that nothing is unpacked through one.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::io::{self, Read, Write};
use std::path::{Component, Path, PathBuf};

use flate2::Compression;
use flate2::read::MultiGzDecoder;
use flate2::write::GzEncoder;
use tar::{Archive, Builder, EntryType, Header};

use crate::source::pack::{LONGEST_PATH, Links};

/// The tar library reads long names and PAX records into memory.
const LARGEST_HEADER: u64 = 1 << 20;
/// Names are kept in memory, at their length and `COST_OF_A_NAME` each.
const MEMORY_FOR_NAMES: usize = 64 << 20;
const COST_OF_A_NAME: usize = 64;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("it can't be unpacked as a gzipped tar file: {0}")]
    Io(#[from] io::Error),
    #[error("its entry {0:?} leads out of the archive")]
    Escapes(PathBuf),
    #[error("it has {0:?} as two kinds of entry")]
    Ambiguous(PathBuf),
    #[error("its hard link {0:?} is not to an earlier file")]
    Dangling(PathBuf),
    #[error("unpacked, it is larger than --max-artifact-size, {0} bytes")]
    TooLarge(u64),
    #[error("it has a path or a link's target of more than {LONGEST_PATH} bytes")]
    TooLong,
    #[error("it has too many entries")]
    TooMany,
}

#[derive(Clone, PartialEq)]
enum Node {
    Folder,
    File,
    Link(PathBuf),
}

pub fn repack(input: impl Read, output: impl Write, limit: u64) -> Result<(), Error> {
    let allowance = Cell::new(LARGEST_HEADER);
    let mut archive = Archive::new(Rationed { inner: MultiGzDecoder::new(input), allowance: &allowance });
    let mut packed = Builder::new(GzEncoder::new(output, Compression::fast()));
    let (mut tree, mut bytes_left) = (Tree::default(), limit);
    for entry in archive.entries()? {
        let mut entry = entry?;
        let (size, kind) = (entry.size(), entry.header().entry_type());
        // Headers count, or an empty entry could cost a mebibyte of unpacking for nothing.
        let cost = size.saturating_add(LARGEST_HEADER - allowance.get());
        bytes_left = bytes_left.checked_sub(cost).ok_or(Error::TooLarge(limit))?;
        allowance.set(size.saturating_add(LARGEST_HEADER));
        // GNU tar gives a global header an absolute name.
        let path = if kind == EntryType::XGlobalHeader { PathBuf::new() } else { inside(&entry.path()?)? };
        tree.charge(&path)?;
        let target = entry.link_name()?.unwrap_or_default().into_owned();
        match kind {
            EntryType::Directory => tree.add(path, Node::Folder)?,
            EntryType::Regular | EntryType::Continuous | EntryType::GNUSparse => {
                tree.add(path.clone(), Node::File)?;
                let mode = if entry.header().mode()? & 0o100 == 0 { 0o600 } else { 0o700 };
                packed.append_data(&mut header(EntryType::Regular, mode, size), path, &mut entry)?;
            }
            EntryType::Symlink => tree.add(path, Node::Link(target))?,
            EntryType::Link => tree.add_hard_link(path, inside(&target)?)?,
            _ => {}
        }
        io::copy(&mut entry, &mut io::sink())?;
        allowance.set(LARGEST_HEADER);
    }
    tree.append_folders_and_links(&mut packed)?;
    Ok(packed.into_inner()?.finish()?.flush()?)
}

fn check_length(path: &Path) -> Result<(), Error> {
    (path.as_os_str().len() <= LONGEST_PATH).then_some(()).ok_or(Error::TooLong)
}

fn inside(path: &Path) -> Result<PathBuf, Error> {
    check_length(path)?;
    let parts = path.components().filter(|part| *part != Component::CurDir);
    parts
        .map(|part| matches!(part, Component::Normal(_)).then_some(part).ok_or_else(|| Error::Escapes(path.into())))
        .collect()
}

fn header(kind: EntryType, mode: u32, size: u64) -> Header {
    let mut header = Header::new_gnu();
    header.set_entry_type(kind);
    header.set_mode(mode);
    header.set_size(size);
    header.set_uid(0);
    header.set_gid(0);
    header
}

#[derive(Default)]
struct Tree {
    nodes: BTreeMap<PathBuf, Node>,
    memory: usize,
}

impl Tree {
    fn charge(&mut self, name: &Path) -> Result<(), Error> {
        self.memory += name.as_os_str().len() + COST_OF_A_NAME;
        (self.memory <= MEMORY_FOR_NAMES).then_some(()).ok_or(Error::TooMany)
    }

    /// As with tar, a later entry replaces an earlier one, but only one of its own kind.
    fn add(&mut self, path: PathBuf, node: Node) -> Result<(), Error> {
        for folder in path.ancestors().skip(1) {
            match self.nodes.get(folder) {
                Some(Node::Folder) => break,
                Some(_) => return Err(Error::Ambiguous(folder.into())),
                None => {
                    self.charge(folder)?;
                    self.nodes.insert(folder.into(), Node::Folder);
                }
            }
        }
        if let Node::Link(target) = &node {
            check_length(target)?;
            self.charge(target)?;
        }
        let earlier = if path.as_os_str().is_empty() { Some(&Node::Folder) } else { self.nodes.get(&path) };
        if earlier.is_some_and(|earlier| std::mem::discriminant(earlier) != std::mem::discriminant(&node)) {
            return Err(Error::Ambiguous(path));
        }
        self.nodes.insert(path, node);
        Ok(())
    }

    /// The content has gone by, so it becomes a symbolic link.
    fn add_hard_link(&mut self, path: PathBuf, target: PathBuf) -> Result<(), Error> {
        let node = match self.nodes.get(&target) {
            None | Some(Node::Folder) => return Err(Error::Dangling(path)),
            // What tar writes for a file that it is given twice.
            Some(_) if path == target => return Ok(()),
            Some(Node::File) => Node::Link(path.iter().skip(1).map(|_| Path::new("..")).chain([&*target]).collect()),
            Some(link) => link.clone(),
        };
        self.add(path, node)
    }

    fn append_folders_and_links(&self, packed: &mut Builder<impl Write>) -> io::Result<()> {
        let links = Links::new(self.nodes.iter().filter_map(|(path, node)| match node {
            Node::Link(target) => Some((path.as_path(), target.as_path())),
            _ => None,
        }));
        for (path, node) in self.nodes.iter().filter(|(path, _)| !path.as_os_str().is_empty()) {
            match node {
                Node::Folder => packed.append_data(&mut header(EntryType::Directory, 0o750, 0), path, io::empty())?,
                Node::Link(target) if !target.as_os_str().is_empty() && links.stays_inside(path) => {
                    packed.append_link(&mut header(EntryType::Symlink, 0o777, 0), path, target)?;
                }
                _ => {}
            }
        }
        Ok(())
    }
}

/// Fails once more is read than has been allowed.
struct Rationed<'a, R> {
    inner: R,
    allowance: &'a Cell<u64>,
}

impl<R: Read> Read for Rationed<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.inner.read(buffer)?;
        let left = self.allowance.get().checked_sub(length as u64);
        self.allowance.set(left.ok_or_else(|| io::Error::other("an entry's header is too large"))?);
        Ok(length)
    }
}

#[cfg(test)]
mod tests;
