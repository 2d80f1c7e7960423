//! The name under which a controller holds the Lease.

use std::fs::{self, File, TryLockError};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use crate::digest;

/// A name that no other living process has. It stands for a locked file on this boot of this machine, so
/// the next process to lock that file has the same name, and with it proof that the former one is dead.
pub struct Candidate {
    pub id: String,
    /// Closed on exec, so runners don't hold it.
    _lock: File,
}

impl Candidate {
    /// Controllers that share `folder` each lock a file of their own.
    pub fn enrol(folder: &Path) -> io::Result<Self> {
        fs::create_dir_all(folder)?;
        let mut seat = 0;
        loop {
            let file = File::options().create(true).append(true).open(folder.join(seat.to_string()))?;
            let proof = match file.try_lock() {
                Ok(()) => fingerprint(&file),
                Err(TryLockError::WouldBlock) => {
                    seat += 1;
                    continue;
                }
                Err(TryLockError::Error(error)) => Err(error),
            };
            // Without proof the name is a new one, which only costs a restart the wait for the Lease.
            let mark = proof.unwrap_or_else(|_| digest::random_token());
            let host = fs::read_to_string("/proc/sys/kernel/hostname").unwrap_or_default();
            return Ok(Self { id: format!("{}_{mark:.16}", host.trim()), _lock: file });
        }
    }
}

/// Not the file's content, which a copy of the folder would have too.
fn fingerprint(file: &File) -> io::Result<String> {
    let (boot, facts) = (fs::read_to_string("/proc/sys/kernel/random/boot_id")?, file.metadata()?);
    Ok(digest::sha256(format!("{boot} {} {}", facts.dev(), facts.ino()).as_str()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_passes_on_only_when_its_bearer_is_gone() {
        let (folder, other) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        let [first, beside, elsewhere] = [&folder, &folder, &other].map(|it| Candidate::enrol(it.path()).unwrap());
        assert!(first.id != beside.id && first.id != elsewhere.id);
        // Not by closing it: a child that another test is just starting may have it open.
        first._lock.unlock().unwrap();
        assert_eq!(Candidate::enrol(folder.path()).unwrap().id, first.id);
    }
}
