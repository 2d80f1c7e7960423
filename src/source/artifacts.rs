//! The artifact files on disk. They are a cache: each can be rebuilt from Git.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, SystemTime};

use futures::Stream;
use futures::channel::mpsc::{self, UnboundedSender};
use sha2::{Digest, Sha256};
use tempfile::{NamedTempFile, TempPath};

use crate::api::Artifact;
use crate::object_key::ObjectKey;

const KIND_FOLDER: &str = "gitrepository";
/// Files being written. It is beside the others so that a rename can finish one.
const UNFINISHED_FOLDER: &str = "unfinished";
const EXTENSION: &str = ".tar.gz";
/// How long after it was built an artifact may stay once it has been replaced.
const RETENTION: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileState {
    Whole,
    Missing,
    Corrupt,
}

#[derive(Clone)]
pub struct Artifacts {
    root: PathBuf,
    base_url: String,
    stored: Listeners,
    missed: Listeners,
}

impl Artifacts {
    pub fn new(root: PathBuf, base_url: String) -> io::Result<Self> {
        let root = std::path::absolute(root)?;
        remove_folder(&root.join(UNFINISHED_FOLDER))?;
        fs::create_dir_all(root.join(KIND_FOLDER))?;
        let base_url = base_url.trim_end_matches('/').to_owned();
        Ok(Self { root, base_url, stored: Listeners::default(), missed: Listeners::default() })
    }

    /// The local file of a GitRepository's artifact. If it isn't there, a rebuild is asked for.
    pub fn file(&self, key: &ObjectKey, artifact: &Artifact) -> Option<PathBuf> {
        let fits = |length| artifact.size.is_none_or(|size| u64::try_from(size) == Ok(length));
        let file = self.named_by(key, artifact).filter(|file| file.metadata().is_ok_and(|facts| fits(facts.len())));
        if file.is_none() {
            self.missed.tell(key);
        }
        file
    }

    /// Yields a GitRepository each time that a file is written for it.
    pub fn stored(&self) -> impl Stream<Item = ObjectKey> + Send + use<> {
        self.stored.listen()
    }

    /// Yields a GitRepository each time that its file is looked for in vain.
    pub(super) fn missed(&self) -> impl Stream<Item = ObjectKey> + Send + use<> {
        self.missed.listen()
    }

    /// Reads the whole file, to compare it with the artifact's digest.
    pub(super) fn check(&self, key: &ObjectKey, artifact: &Artifact) -> FileState {
        match self.named_by(key, artifact).map(|file| digest(&file)) {
            Some(Ok(digest)) if digest == artifact.digest => FileState::Whole,
            Some(Ok(_)) => FileState::Corrupt,
            Some(Err(_)) | None => FileState::Missing,
        }
    }

    /// An empty file to build an artifact in. It is removed unless it is stored.
    pub(super) fn unfinished(&self) -> io::Result<TempPath> {
        let folder = self.root.join(UNFINISHED_FOLDER);
        fs::create_dir_all(&folder)?;
        Ok(NamedTempFile::new_in(folder)?.into_temp_path())
    }

    /// The same, with the content of `file` and no new space, if that has `wanted` for its digest.
    pub(super) fn linked(&self, file: &Path, wanted: &str) -> Option<TempPath> {
        let link = self.unfinished().ok()?;
        fs::remove_file(&link).and_then(|()| fs::hard_link(file, &link)).ok()?;
        (digest(&link).ok()? == wanted).then_some(link)
    }

    pub(super) fn path(&self, artifact: &Artifact) -> PathBuf {
        self.root.join(&artifact.path)
    }

    /// Puts a finished file in its place, and gives `status.artifact.path`.
    pub(super) fn store(&self, key: &ObjectKey, stem: &str, built: TempPath) -> io::Result<String> {
        let name = format!("{stem}{EXTENSION}");
        let file = self.named(key, &name).ok_or(io::ErrorKind::InvalidFilename)?;
        file.parent().map_or(Ok(()), fs::create_dir_all)?;
        built.persist(file)?;
        self.stored.tell(key);
        Ok(format!("{KIND_FOLDER}/{key}/{name}"))
    }

    pub(super) fn url(&self, path: &str) -> String {
        format!("{}/{path}", self.base_url)
    }

    /// Keeps the current artifact, and the newest other one while it is young.
    pub(super) fn prune(&self, key: &ObjectKey, current: Option<&Artifact>, now: SystemTime) -> io::Result<()> {
        let current = current.and_then(|artifact| self.named_by(key, artifact));
        let mut others = Vec::new();
        for file in self.folder(key).iter().flat_map(|folder| children(folder)) {
            if Some(&file) != current.as_ref() {
                others.push((now.duration_since(file.metadata()?.modified()?).unwrap_or_default(), file));
            }
        }
        others.sort();
        let spared = others.first().is_some_and(|(age, _)| *age < RETENTION);
        others.iter().skip(spared.into()).try_for_each(|(_, file)| fs::remove_file(file))
    }

    pub(super) fn remove(&self, key: &ObjectKey) -> io::Result<()> {
        self.folder(key).map_or(Ok(()), |folder| remove_folder(&folder))
    }

    /// Every GitRepository that has a folder here.
    pub(super) fn owners(&self) -> Vec<ObjectKey> {
        let name = |path: &Path| Some(path.file_name()?.to_str()?.to_owned());
        let folders = children(&self.root.join(KIND_FOLDER)).flat_map(|namespace| children(&namespace));
        folders.filter_map(|folder| Some(ObjectKey::new(name(folder.parent()?)?, name(&folder)?))).collect()
    }

    /// Whoever may write a status can put any path there, so it counts only inside the object's own folder.
    fn named_by(&self, key: &ObjectKey, artifact: &Artifact) -> Option<PathBuf> {
        self.named(key, artifact.path.strip_prefix(&format!("{KIND_FOLDER}/{key}/"))?)
    }

    /// Where an object's artifact of that name would be, unless no artifact can have that name.
    pub(super) fn named(&self, key: &ObjectKey, name: &str) -> Option<PathBuf> {
        let is_plain = name.strip_suffix(EXTENSION)?.bytes().all(|byte| byte.is_ascii_hexdigit() || byte == b'-');
        self.folder(key).filter(|_| is_plain).map(|folder| folder.join(name))
    }

    fn folder(&self, key: &ObjectKey) -> Option<PathBuf> {
        let is_plain = |name: &str| !name.is_empty() && !name.starts_with('.') && !name.contains('/');
        (is_plain(&key.namespace) && is_plain(&key.name))
            .then(|| self.root.join(KIND_FOLDER).join(&key.namespace).join(&key.name))
    }
}

/// A file's digest, as `status.artifact.digest` has it.
pub(super) fn digest(file: &Path) -> io::Result<String> {
    let mut reader = BufReader::with_capacity(64 * 1024, File::open(file)?);
    let mut hasher = Sha256::new();
    loop {
        let chunk = reader.fill_buf()?;
        if chunk.is_empty() {
            return Ok(format!("sha256:{}", hex::encode(hasher.finalize())));
        }
        hasher.update(chunk);
        let length = chunk.len();
        reader.consume(length);
    }
}

/// A folder that isn't there is no error.
pub(super) fn remove_folder(folder: &Path) -> io::Result<()> {
    match fs::remove_dir_all(folder) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        result => result,
    }
}

fn children(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

/// A broadcast that loses nothing, however many objects change at once.
#[derive(Clone)]
pub(super) struct Listeners<T = ObjectKey>(Arc<Mutex<Vec<UnboundedSender<T>>>>);

impl<T> Default for Listeners<T> {
    fn default() -> Self {
        Self(Arc::default())
    }
}

impl<T: Clone> Listeners<T> {
    pub(super) fn listen(&self) -> mpsc::UnboundedReceiver<T> {
        let (sender, receiver) = mpsc::unbounded();
        self.0.lock().unwrap_or_else(PoisonError::into_inner).push(sender);
        receiver
    }

    pub(super) fn tell(&self, key: &T) {
        let mut senders = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        senders.retain(|sender| sender.unbounded_send(key.clone()).is_ok());
    }
}

#[cfg(test)]
mod tests {
    use futures::{FutureExt, StreamExt};
    use tempfile::TempDir;

    use super::super::decide::tests::artifact;
    use super::*;

    fn empty() -> (TempDir, Artifacts, ObjectKey) {
        let root = TempDir::new().unwrap();
        let artifacts = Artifacts::new(root.path().into(), "http://furrow/".into()).unwrap();
        (root, artifacts, ObjectKey::new("team", "code"))
    }

    fn store(artifacts: &Artifacts, key: &ObjectKey, commit: &str) -> Artifact {
        let file = artifacts.unfinished().unwrap();
        fs::write(&file, commit).unwrap();
        let digest = format!("sha256:{}", crate::digest::sha256(commit));
        Artifact { path: artifacts.store(key, commit, file).unwrap(), ..artifact("", &digest) }
    }

    #[test]
    fn tells_of_files_that_come_and_files_that_are_missed() {
        let (_root, artifacts, key) = empty();
        let (mut stored, mut missed) = (artifacts.stored(), artifacts.missed());
        let artifact = store(&artifacts, &key, "aa");
        assert_eq!(artifacts.url(&artifact.path), "http://furrow/gitrepository/team/code/aa.tar.gz");
        assert_eq!(stored.next().now_or_never(), Some(Some(key.clone())));
        assert_eq!(artifacts.owners(), std::slice::from_ref(&key));
        assert_eq!(artifacts.check(&key, &artifact), FileState::Whole);

        fs::write(artifacts.file(&key, &artifact).unwrap(), "bb").unwrap();
        assert_eq!(artifacts.check(&key, &artifact), FileState::Corrupt);
        assert_eq!(missed.next().now_or_never(), None);

        artifacts.remove(&key).unwrap();
        assert_eq!((artifacts.check(&key, &artifact), artifacts.file(&key, &artifact)), (FileState::Missing, None));
        assert_eq!(missed.next().now_or_never(), Some(Some(key)));
    }

    #[test]
    fn a_status_cannot_name_another_objects_file() {
        let (_root, artifacts, key) = empty();
        store(&artifacts, &key, "aa");
        let theirs = store(&artifacts, &ObjectKey::new("other", "code"), "aa");
        let absolute = artifacts.root.join(&theirs.path).display().to_string();
        for path in [&theirs.path, "gitrepository/team/code/../../other/code/aa.tar.gz", &absolute] {
            assert_eq!(artifacts.file(&key, &Artifact { path: path.into(), ..theirs.clone() }), None, "{path}");
        }
    }

    #[test]
    fn keeps_the_current_file_and_one_young_one() {
        let (_root, artifacts, key) = empty();
        let now = SystemTime::now();
        let files = [("aa", 900), ("bb", 20), ("cc", 10)].map(|(commit, age)| {
            let artifact = store(&artifacts, &key, commit);
            let file = File::open(artifacts.file(&key, &artifact).unwrap()).unwrap();
            file.set_modified(now - Duration::from_secs(age)).unwrap();
            artifact
        });
        let left_at = |time| {
            artifacts.prune(&key, Some(&files[0]), time).unwrap();
            files.each_ref().map(|artifact| artifacts.file(&key, artifact).is_some())
        };
        assert_eq!(left_at(now), [true, false, true]);
        assert_eq!(left_at(now + RETENTION), [true, false, false]);
    }
}
