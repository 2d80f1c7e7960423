//! Flattens a Git tree, which a server may have made by hand, into paths that are safe to unpack.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use git2::{Oid, Repository, Tree, TreeEntry};

use super::{Error, LONGEST_PATH, check_length};

/// Trees can share subtrees, so a few objects can stand for any number of paths.
pub const MOST_ENTRIES: usize = 500_000;
const MOST_BYTES_OF_NAMES: usize = 64 << 20;
const DEEPEST: usize = 200;

pub struct Entry {
    pub path: PathBuf,
    pub kind: Kind,
}

#[derive(PartialEq)]
pub enum Kind {
    Folder,
    File { blob: Oid, executable: bool },
    Link(PathBuf),
}

struct Listing<'a> {
    repository: &'a Repository,
    submodules: &'a HashMap<PathBuf, Oid>,
    entries: Vec<Entry>,
    bytes_of_names: usize,
}

/// Every entry in lexical order, each folder before what it holds.
pub fn list(repository: &Repository, tree: &Tree, submodules: &HashMap<PathBuf, Oid>) -> Result<Vec<Entry>, Error> {
    let mut listing = Listing { repository, submodules, entries: Vec::new(), bytes_of_names: 0 };
    listing.add_tree(tree, Path::new(""))?;
    Ok(listing.entries)
}

impl Listing<'_> {
    fn add_tree(&mut self, tree: &Tree, folder: &Path) -> Result<(), Error> {
        if folder.iter().count() > DEEPEST {
            return Err(Error::TooLarge(format!("folders more than {DEEPEST} deep")));
        }
        let mut children: Vec<TreeEntry> = tree.iter().collect();
        children.sort_by(|a, b| a.name_bytes().cmp(b.name_bytes()));
        let mut previous = None;
        for child in &children {
            let name = child.name_bytes();
            let path = folder.join(OsStr::from_bytes(name));
            check_length(&path)?;
            // With a name used twice, a folder's files would be written through a link.
            if matches!(name, b"" | b"." | b"..") || name.contains(&b'/') || previous.replace(name) == Some(name) {
                return Err(Error::IllegalEntry(path));
            }
            if !name.eq_ignore_ascii_case(b".git") {
                self.add_child(child, path)?;
            }
        }
        Ok(())
    }

    fn add_child(&mut self, child: &TreeEntry, path: PathBuf) -> Result<(), Error> {
        match child.filemode() {
            0o040000 => {
                self.add(path.clone(), Kind::Folder)?;
                self.add_tree(&self.repository.find_tree(child.id())?, &path)
            }
            // A submodule, which is empty unless it was fetched.
            0o160000 => {
                self.add(path.clone(), Kind::Folder)?;
                let Some(tree) = self.submodules.get(&path) else { return Ok(()) };
                self.add_tree(&self.repository.find_tree(*tree)?, &path)
            }
            0o120000 => self.link_target(child.id())?.map_or(Ok(()), |target| self.add(path, Kind::Link(target))),
            mode => self.add(path, Kind::File { blob: child.id(), executable: mode == 0o100755 }),
        }
    }

    /// `None` if no link can have that target.
    fn link_target(&self, blob: Oid) -> Result<Option<PathBuf>, Error> {
        let (size, _) = self.repository.odb()?.read_header(blob)?;
        if !(1..=LONGEST_PATH).contains(&size) {
            return Ok(None);
        }
        let blob = self.repository.find_blob(blob)?;
        Ok((!blob.content().contains(&0)).then(|| OsStr::from_bytes(blob.content()).into()))
    }

    fn add(&mut self, path: PathBuf, kind: Kind) -> Result<(), Error> {
        self.bytes_of_names += path.as_os_str().len();
        if let Kind::Link(target) = &kind {
            self.bytes_of_names += target.as_os_str().len();
        }
        if self.entries.len() == MOST_ENTRIES || self.bytes_of_names > MOST_BYTES_OF_NAMES {
            let limits = format!("more than {MOST_ENTRIES} entries, or {} MiB of names", MOST_BYTES_OF_NAMES >> 20);
            return Err(Error::TooLarge(limits));
        }
        self.entries.push(Entry { path, kind });
        Ok(())
    }
}
