//! Copies part of another artifact into a listing.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufReader};
use std::path::{Path, PathBuf};

use flate2::bufread::GzDecoder;
use git2::{ObjectType, Repository};
use tar::{Archive, EntryType};

use super::listing::{Entry, Kind, MOST_ENTRIES};
use super::{Budget, Error, check_length};
use crate::source::artifacts;
use crate::source::contents::Include;

/// Folders are merged and files replaced. The included files become blobs of `repository`.
pub fn add(
    repository: &Repository,
    entries: Vec<Entry>,
    includes: &[Include],
    limit: u64,
) -> Result<Vec<Entry>, Error> {
    let mut merged = entries.into_iter().map(|entry| (entry.path, entry.kind)).collect();
    let mut budget = Budget::new(limit);
    for include in includes {
        copy(repository, include, &mut merged, &mut budget)
            .map_err(|error| Error::Include(include.repository.clone(), Box::new(error)))?;
    }
    Ok(merged.into_iter().map(|(path, kind)| Entry { path, kind }).collect())
}

fn copy(
    repository: &Repository,
    Include { source, from, to, .. }: &Include,
    merged: &mut BTreeMap<PathBuf, Kind>,
    budget: &mut Budget,
) -> Result<(), Error> {
    if artifacts::digest(&source.file)? != source.digest {
        return Err(io::Error::other("its artifact does not match its digest").into());
    }
    let (objects, mut found) = (repository.odb()?, false);
    for entry in Archive::new(GzDecoder::new(BufReader::new(File::open(&source.file)?))).entries()? {
        let mut entry = entry?;
        let path = entry.path()?.into_owned();
        let Ok(inside) = path.strip_prefix(".").unwrap_or(&path).strip_prefix(from) else { continue };
        found = true;
        let kind = match entry.header().entry_type() {
            EntryType::Directory => Kind::Folder,
            EntryType::Symlink => Kind::Link(entry.link_name()?.unwrap_or_default().into_owned()),
            _ => {
                budget.spend(entry.size())?;
                let mut writer = objects.writer(entry.size() as usize, ObjectType::Blob)?;
                io::copy(&mut entry, &mut writer)?;
                Kind::File { blob: writer.finalize()?, executable: entry.header().mode()? & 0o100 != 0 }
            }
        };
        place(merged, &to.iter().chain(inside).collect::<PathBuf>(), kind)?;
    }
    if found { Ok(()) } else { Err(Error::NoSuchPath(from.clone())) }
}

/// Nothing goes under a link, where unpacking would write it to some other place.
fn place(merged: &mut BTreeMap<PathBuf, Kind>, path: &Path, kind: Kind) -> Result<(), Error> {
    check_length(path)?;
    let Some(parent) = path.parent() else {
        return if kind == Kind::Folder { Ok(()) } else { Err(Error::Clash(".".into())) };
    };
    for folder in parent.ancestors().filter(|folder| !folder.as_os_str().is_empty()) {
        if *merged.entry(folder.to_owned()).or_insert(Kind::Folder) != Kind::Folder {
            return Err(Error::Clash(folder.to_owned()));
        }
    }
    let is_folder = kind == Kind::Folder;
    if merged.insert(path.to_owned(), kind).is_some_and(|old| (old == Kind::Folder) != is_folder) {
        return Err(Error::Clash(path.to_owned()));
    }
    if merged.len() > MOST_ENTRIES { Err(Error::TooLarge(format!("more than {MOST_ENTRIES} entries"))) } else { Ok(()) }
}
