//! Keeps one local file for each source that is in use. Nobody waits for a download.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, BufWriter};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use futures::Stream;
use tempfile::{NamedTempFile, TempPath};
use tokio::sync::{Semaphore, watch};
use tokio::task::JoinSet;

use super::SourceKey;
use super::download::{Error, download};
use super::repack::{self, repack};
use crate::api::Artifact;
use crate::source::artifacts::{self, Listeners};

const DOWNLOADS_AT_ONCE: usize = 4;
const FIRST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
/// Each of these attempts costs a whole download.
const LONGEST_PAUSE_AFTER_WRONG_DIGEST: Duration = Duration::from_secs(600);

/// The file is removed when the last holder lets go.
pub struct Local {
    pub file: TempPath,
    /// Of this file, as `sha256:<hex>`.
    pub digest: String,
}

#[derive(Clone)]
pub enum Progress {
    Underway,
    Ready(Arc<Local>),
    Failed(String),
}

pub struct Mirror {
    fetcher: Arc<Fetcher>,
    copies: Mutex<HashMap<SourceKey, Wanted>>,
}

struct Wanted {
    artifact: Artifact,
    pass: Option<String>,
    progress: watch::Receiver<Progress>,
    /// Dropping it ends the download.
    _task: JoinSet<()>,
}

struct Fetcher {
    folder: PathBuf,
    limit: u64,
    host: Option<String>,
    turns: Arc<Semaphore>,
    news: Listeners<SourceKey>,
}

impl Mirror {
    /// Empties `folder`. `limit` is for an artifact both packed and unpacked; `host` replaces that of each URL.
    pub fn new(folder: PathBuf, limit: u64, host: Option<String>) -> io::Result<Self> {
        artifacts::remove_folder(&folder)?;
        let turns = Arc::new(Semaphore::new(DOWNLOADS_AT_ONCE));
        let fetcher = Fetcher { folder, limit, host, turns, news: Listeners::default() };
        Ok(Self { fetcher: Arc::new(fetcher), copies: Mutex::default() })
    }

    /// Starts a download if one is needed, in place of any other for this source. `pass` is its bearer token.
    pub fn get(&self, source: &SourceKey, artifact: &Artifact, pass: Option<String>) -> Progress {
        let mut copies = self.lock();
        if let Some(wanted) = copies.get(source).filter(|wanted| wanted.artifact.digest == artifact.digest) {
            match wanted.progress.borrow().clone() {
                Progress::Ready(local) if local.file.exists() => return Progress::Ready(local),
                Progress::Ready(_) => {}
                unfinished if wanted.artifact == *artifact && wanted.pass == pass => return unfinished,
                _ => {}
            }
        }
        let (report, progress) = watch::channel(Progress::Underway);
        let mut task = JoinSet::new();
        task.spawn(self.fetcher.clone().persist(source.clone(), artifact.clone(), pass.clone(), report));
        copies.insert(source.clone(), Wanted { artifact: artifact.clone(), pass, progress, _task: task });
        Progress::Underway
    }

    pub fn forget(&self, source: &SourceKey) {
        self.lock().remove(source);
    }

    /// Yields a source each time that an attempt ends. Its users then read it again, which is the
    /// answer to a 404.
    pub fn news(&self) -> impl Stream<Item = SourceKey> + Send + use<> {
        self.fetcher.news.listen()
    }

    fn lock(&self) -> MutexGuard<'_, HashMap<SourceKey, Wanted>> {
        self.copies.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Fetcher {
    async fn persist(
        self: Arc<Self>,
        source: SourceKey,
        artifact: Artifact,
        pass: Option<String>,
        report: watch::Sender<Progress>,
    ) {
        let mut pause = FIRST_PAUSE;
        loop {
            let (progress, longest_pause) = match self.fetch(&artifact, pass.as_deref()).await {
                Ok(local) => (Progress::Ready(Arc::new(local)), None),
                // Most likely it has just been replaced, or source-controller is rebuilding it.
                Err(Error::NotFound(_)) if pause == FIRST_PAUSE => (Progress::Underway, Some(LONGEST_PAUSE)),
                // Shards are upgraded together, and each must fetch its sources again.
                Err(Error::NotFound(_) | Error::Failed(_)) if pass.is_some() && pause < LONGEST_PAUSE => {
                    (Progress::Underway, Some(LONGEST_PAUSE))
                }
                Err(error) => {
                    let longest_pause = match error {
                        Error::NotFound(_) | Error::Failed(_) => Some(LONGEST_PAUSE),
                        Error::WrongDigest { .. } => Some(LONGEST_PAUSE_AFTER_WRONG_DIGEST),
                        Error::Refused(_) => None,
                    };
                    (Progress::Failed(error.to_string()), longest_pause)
                }
            };
            report.send_replace(progress);
            self.news.tell(&source);
            let Some(longest_pause) = longest_pause else { return };
            tokio::time::sleep(pause.min(longest_pause)).await;
            pause = (pause * 2).min(longest_pause);
        }
    }

    async fn fetch(&self, artifact: &Artifact, pass: Option<&str>) -> Result<Local, Error> {
        let turn = self.turns.clone().acquire_owned().await;
        let (theirs, ours, limit) = (self.new_file()?, self.new_file()?, self.limit);
        download(artifact, self.host.as_deref(), pass, limit, &theirs).await?;
        let rewrite = move || {
            let _turn = turn;
            repack(File::open(&theirs)?, BufWriter::new(File::create(&ours)?), limit).map_err(|error| match error {
                // The disk's fault, not the artifact's.
                repack::Error::Io(error) if error.raw_os_error().is_some() => error.into(),
                error => Error::Refused(error.to_string()),
            })?;
            Ok(Local { digest: artifacts::digest(&ours)?, file: ours })
        };
        tokio::task::spawn_blocking(rewrite).await.map_err(|error| Error::Failed(error.to_string()))?
    }

    fn new_file(&self) -> io::Result<TempPath> {
        fs::create_dir_all(&self.folder)?;
        Ok(NamedTempFile::new_in(&self.folder)?.into_temp_path())
    }
}
