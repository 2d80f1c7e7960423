//! A folder of files that keeps under a size, by removing those that were used longest ago. Every call blocks.
//!
//! The folder is its own index: a file's access time is its last use, and a draft is as long as the room that it was given.

use std::fs::{self, File, FileTimes};
use std::io::{self, Seek, Write};
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};
use std::time::SystemTime;

use prometheus_client::metrics::gauge::Gauge;
use sha2::{Digest, Sha256};
use tempfile::NamedTempFile;

use crate::digest::sha256;
use crate::size;

const DRAFT_PREFIX: &str = "draft-";
const DOCUMENT_SUFFIX: &str = ".json";
/// Left free on the disk, which artifacts may share.
const HEADROOM: u64 = 100 << 20;

pub struct Disk {
    folder: PathBuf,
    limit: u64,
    /// The size of what is kept. It is locked while room is counted and taken.
    used: Mutex<Gauge>,
}

struct Entry {
    path: PathBuf,
    size: u64,
    /// `None` for a draft.
    last_used: Option<SystemTime>,
}

/// A package is stored under its SHA-256.
pub fn is_digest(name: &str) -> bool {
    name.len() == 64 && name.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
}

/// With a suffix, so that no checksum that a publisher claims can name it.
pub fn document_name(address: &str) -> String {
    sha256(address) + DOCUMENT_SUFFIX
}

impl Disk {
    pub fn new(folder: PathBuf, limit: u64, used: Gauge) -> Self {
        Self { folder, limit, used: Mutex::new(used) }
    }

    /// Removes what an earlier process left half written, or kept under a higher limit.
    pub fn tidy(&self) -> io::Result<()> {
        fs::create_dir_all(&self.folder)?;
        self.entries()?.iter().filter(|it| it.last_used.is_none()).try_for_each(|it| fs::remove_file(&it.path))?;
        self.make_room(0, || Ok(()))
    }

    /// Counts as a use.
    pub fn open(&self, name: &str) -> io::Result<File> {
        let file = File::open(self.folder.join(name))?;
        let _ = file.set_times(FileTimes::new().set_accessed(SystemTime::now()));
        Ok(file)
    }

    /// Opens the file whose name is its SHA-256, and removes it if that is no longer so.
    pub fn open_verified(&self, digest: &str) -> io::Result<File> {
        let (mut file, mut actual, mut chunk) = (self.open(digest)?, Sha256::new(), vec![0; 256 << 10]);
        while let length @ 1.. = io::Read::read(&mut file, &mut chunk)? {
            actual.update(&chunk[..length]);
        }
        if hex::encode(actual.finalize()) != digest {
            fs::remove_file(self.folder.join(digest))?;
            return Err(io::Error::other("the stored package was damaged"));
        }
        file.rewind().map(|()| file)
    }

    pub fn write(&self, name: &str, content: &[u8]) -> io::Result<()> {
        let mut draft = self.draft()?;
        self.reserve(&draft, content.len() as u64)?;
        draft.write_all(content)?;
        self.keep(&draft, content.len() as u64, name)
    }

    /// A file that nobody can open, and that goes when it is dropped unless it was kept.
    pub fn draft(&self) -> io::Result<NamedTempFile> {
        fs::create_dir_all(&self.folder)?;
        NamedTempFile::with_prefix_in(DRAFT_PREFIX, &self.folder)
    }

    /// Gives the draft room for `size` bytes in all.
    pub fn reserve(&self, draft: &NamedTempFile, size: u64) -> io::Result<()> {
        let more = size.saturating_sub(draft.as_file().metadata()?.len());
        self.make_room(more, || draft.as_file().set_len(size))
    }

    pub fn keep(&self, draft: &NamedTempFile, size: u64, name: &str) -> io::Result<()> {
        draft.as_file().set_len(size)?;
        draft.as_file().set_times(FileTimes::new().set_accessed(SystemTime::now()))?;
        let used = self.used.lock().unwrap_or_else(PoisonError::into_inner);
        fs::rename(draft.path(), self.folder.join(name))?;
        let kept = self.entries()?.into_iter().filter(|entry| entry.last_used.is_some());
        used.set(kept.map(|entry| entry.size).sum::<u64>() as i64);
        Ok(())
    }

    /// Removes nothing unless that makes enough room.
    fn make_room(&self, size: u64, take: impl FnOnce() -> io::Result<()>) -> io::Result<()> {
        let used = self.used.lock().unwrap_or_else(PoisonError::into_inner);
        let (mut entries, disk) = (self.entries()?, rustix::fs::statvfs(&self.folder)?);
        let over_limit = total(&entries).saturating_add(size).saturating_sub(self.limit);
        let over_disk = size.saturating_add(HEADROOM).saturating_sub(disk.f_bavail.saturating_mul(disk.f_frsize));
        let mut short = over_limit.max(over_disk);
        entries.retain(|entry| entry.last_used.is_some());
        if short > total(&entries) {
            let limit = format!("--provider-cache-size is {}", size::show(self.limit));
            return Err(io::Error::other(if over_limit >= over_disk { limit } else { "the disk is full".into() }));
        }
        entries.sort_by_key(|entry| entry.last_used);
        used.set(total(&entries) as i64);
        for entry in &entries {
            if short == 0 {
                break;
            }
            fs::remove_file(&entry.path)?;
            used.dec_by(entry.size as i64);
            short = short.saturating_sub(entry.size);
        }
        take()
    }

    /// Other files in the folder are neither counted nor removed.
    fn entries(&self) -> io::Result<Vec<Entry>> {
        let read = |entry: fs::DirEntry| {
            let (name, about) = (entry.file_name().into_string().ok()?, entry.metadata().ok()?);
            let is_kept = is_digest(name.strip_suffix(DOCUMENT_SUFFIX).unwrap_or(&name));
            let last_used = is_kept.then(|| about.accessed().unwrap_or(SystemTime::UNIX_EPOCH));
            let is_ours = last_used.is_some() || name.starts_with(DRAFT_PREFIX);
            is_ours.then(|| Entry { path: entry.path(), size: about.len(), last_used })
        };
        Ok(fs::read_dir(&self.folder)?.flatten().filter_map(read).collect())
    }
}

fn total(entries: &[Entry]) -> u64 {
    entries.iter().map(|entry| entry.size).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_least_recently_used_go_first_and_drafts_count() {
        let (folder, used) = (tempfile::tempdir().unwrap(), Gauge::default());
        let disk = Disk::new(folder.path().into(), 30, used.clone());
        let kept = || ["a", "b", "c", "d"].map(|name| folder.path().join(sha256(name)).exists());
        fs::write(folder.path().join("foreign"), [0; 99]).unwrap();
        ["a", "b", "c"].into_iter().for_each(|name| disk.write(&sha256(name), &[0; 10]).unwrap());
        disk.open(&sha256("a")).unwrap();
        disk.write(&sha256("d"), &[0; 10]).unwrap();
        assert_eq!((kept(), used.get()), ([true, false, true, true], 30));

        let draft = disk.draft().unwrap();
        disk.reserve(&draft, 20).unwrap();
        assert!(disk.write(&sha256("b"), &[0; 11]).unwrap_err().to_string().contains("is 30 bytes"));
        assert_eq!((kept(), used.get()), ([false, false, false, true], 10));

        disk.tidy().unwrap();
        assert_eq!((draft.path().exists(), used.get()), (false, 10));
        assert!(folder.path().join("foreign").exists());
    }

    #[test]
    fn what_the_disk_has_no_room_for_evicts_nothing() {
        let folder = tempfile::tempdir().unwrap();
        let disk = Disk::new(folder.path().into(), u64::MAX, Gauge::default());
        disk.write(&document_name("a"), b"{}").unwrap();
        assert_eq!(disk.reserve(&disk.draft().unwrap(), 1 << 60).unwrap_err().to_string(), "the disk is full");
        disk.open(&document_name("a")).unwrap();
    }

    #[test]
    fn a_lower_limit_holds_from_the_start() {
        let (folder, used) = (tempfile::tempdir().unwrap(), Gauge::default());
        let disk = |limit| Disk::new(folder.path().into(), limit, used.clone());
        ["a", "b", "c"].into_iter().for_each(|name| disk(30).write(&document_name(name), &[0; 10]).unwrap());
        disk(15).tidy().unwrap();
        assert_eq!((fs::read_dir(folder.path()).unwrap().count(), used.get()), (1, 10));
    }
}
