//! An artifact reduced to what is known about each file. It is read once, and serves every object.

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::path::{Component, Path, PathBuf};

use flate2::read::GzDecoder;
use sha2::{Digest, Sha256};

use super::file_facts::FileFacts;

/// Larger files are digested but not looked into.
const LARGEST_READ: u64 = 4 << 20;

#[derive(Debug)]
pub enum Entry {
    Folder,
    Link(PathBuf),
    File { executable: bool, facts: FileFacts },
}

#[derive(Debug)]
pub struct Index(BTreeMap<PathBuf, Entry>);

impl Index {
    /// Reads a gzipped tar file.
    pub fn read(archive: impl Read) -> io::Result<Self> {
        let mut entries = BTreeMap::from([(PathBuf::new(), Entry::Folder)]);
        for member in tar::Archive::new(GzDecoder::new(archive)).entries()? {
            let mut member = member?;
            let path: PathBuf =
                member.path()?.components().filter(|part| matches!(part, Component::Normal(_))).collect();
            let entry = match member.header().entry_type() {
                tar::EntryType::Directory => Entry::Folder,
                tar::EntryType::Symlink => Entry::Link(member.link_name()?.unwrap_or_default().into_owned()),
                _ => {
                    let name = path.file_name().unwrap_or_default().to_string_lossy();
                    let executable = member.header().mode()? & 0o100 != 0;
                    Entry::File { executable, facts: read_file(&name, member.size(), &mut member)? }
                }
            };
            for folder in path.ancestors().skip(1) {
                entries.entry(folder.to_owned()).or_insert(Entry::Folder);
            }
            entries.insert(path, entry);
        }
        Ok(Self(entries))
    }

    pub fn get(&self, path: &Path) -> Option<&Entry> {
        self.0.get(path)
    }

    /// `folder` and all that is beneath it.
    pub fn under<'a>(&'a self, folder: &Path) -> impl Iterator<Item = (&'a PathBuf, &'a Entry)> + use<'a> {
        let folder = folder.to_owned();
        self.0.range(folder.clone()..).take_while(move |(path, _)| path.starts_with(&folder))
    }
}

fn read_file(name: &str, size: u64, content: &mut impl Read) -> io::Result<FileFacts> {
    if size <= LARGEST_READ {
        let mut bytes = Vec::new();
        content.read_to_end(&mut bytes)?;
        return Ok(FileFacts::read(name, &bytes));
    }
    let (mut digest, mut buffer) = (Sha256::new(), vec![0; 64 << 10]);
    loop {
        match content.read(&mut buffer)? {
            0 => return Ok(FileFacts::unread(name, hex::encode(digest.finalize()))),
            length => digest.update(&buffer[..length]),
        }
    }
}
