//! The runner's end of the protocol. Each call is repeated until the controller has answered it.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, bail, ensure};
use bytes::Bytes;
use reqwest::{Certificate, Client, RequestBuilder, Response, StatusCode};
use sha2::{Digest, Sha256};
use tokio::io::AsyncWriteExt;

use crate::protocol::{Job, LARGEST_FILE, PHASES_HEADER, POLL_TIME, Report, RunLog, RunnerConfig};

const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(3);
/// Nothing is lost with a view, so its run is not held up for long.
const VIEW_PATIENCE: Duration = Duration::from_secs(30);
/// The same goes for the provider cache.
const CACHE_PATIENCE: Duration = Duration::from_secs(10);
/// The controller answers before it stores a log.
const LOG_PATIENCE: Duration = Duration::from_secs(3);

/// An answer that asking again won't change.
#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    #[error("the controller no longer knows this runner")]
    Dismissed,
    #[error("the controller no longer wants this run")]
    RunOver,
    #[error("the controller has not answered for {0:?}")]
    Unanswered(Duration),
}

pub struct Link {
    client: Client,
    url: String,
    credential: String,
}

impl Link {
    pub fn new(config: &RunnerConfig) -> anyhow::Result<Self> {
        let client = Client::builder()
            .no_proxy()
            .tls_certs_only([Certificate::from_pem(config.ca.as_bytes())?])
            .connect_timeout(Duration::from_secs(10))
            .read_timeout(Duration::from_secs(300))
            .build()?;
        Ok(Self { client, url: config.url.clone(), credential: config.credential.clone() })
    }

    pub async fn next_job(&self, patience: Duration) -> Result<Job, Refusal> {
        loop {
            let poll = async || {
                let request = self.client.post(format!("{}/next", self.url)).timeout(POLL_TIME * 3);
                let response = self.send(request).await?;
                match response.status() {
                    StatusCode::OK => return Ok(Some(response.json().await?)),
                    StatusCode::ACCEPTED => println!("\nfurrow: {}", response.text().await?),
                    _ => {}
                }
                Ok(None)
            };
            if let Some(job) = self.persist(patience, poll).await? {
                return Ok(job);
            }
        }
    }

    /// Writes the run's artifact to `file`, and returns its digest.
    pub async fn download_artifact(&self, run: &str, file: &Path) -> anyhow::Result<String> {
        let request = async || self.send(self.client.get(self.run_url(run, "artifact"))).await;
        let mut response = self.persist(Duration::MAX, request).await?;
        let mut output = tokio::fs::File::create(file).await?;
        let mut digest = Sha256::new();
        while let Some(chunk) = response.chunk().await.context("the download was cut off")? {
            digest.update(&chunk);
            output.write_all(&chunk).await?;
        }
        output.flush().await?;
        Ok(format!("sha256:{}", hex::encode(digest.finalize())))
    }

    /// Has `read` take the provider cache's answer. `None` means that the registry has no such thing.
    pub async fn ask_cache<T>(
        &self,
        path: &str,
        read: impl AsyncFn(Response) -> anyhow::Result<T>,
    ) -> anyhow::Result<Option<T>> {
        let request = async || {
            let response = self.send(self.client.get(format!("{}/providers/{path}", self.url))).await?;
            Ok(match response.status() {
                StatusCode::OK => Ok(Some(read(response).await?)),
                StatusCode::NO_CONTENT => Ok(None),
                _ => Err(anyhow::Error::msg(response.text().await?)),
            })
        };
        self.persist(CACHE_PATIENCE, request).await?
    }

    pub async fn send_state(&self, run: &str, state: Bytes) -> Result<(), Refusal> {
        let request = async || self.send(self.client.put(self.run_url(run, "state")).body(state.clone())).await;
        self.persist(Duration::MAX, request).await.map(drop)
    }

    pub async fn send_view(&self, run: &str, state: Bytes) -> anyhow::Result<()> {
        ensure!(state.len() <= LARGEST_FILE, "the state is over {} MiB", LARGEST_FILE >> 20);
        let request = async || self.send(self.client.put(self.run_url(run, "view")).body(state.clone())).await;
        Ok(self.persist(VIEW_PATIENCE, request).await.map(drop)?)
    }

    /// Each attempt sends the journal as it is by then.
    pub async fn send_journal(
        &self,
        run: &str,
        journal: impl Fn() -> Vec<u8>,
        patience: Duration,
    ) -> Result<(), Refusal> {
        let request = async || self.send(self.client.put(self.run_url(run, "journal")).body(journal())).await;
        self.persist(patience, request).await.map(drop)
    }

    /// Asks once. The controller keeps the request open for a while.
    pub async fn is_cancelled(&self, run: &str) -> bool {
        let request = self.client.get(self.run_url(run, "cancellation")).timeout(POLL_TIME * 2);
        self.send(request).await.is_ok_and(|response| response.status() == StatusCode::OK)
    }

    /// Tries once, and says whether it arrived.
    pub async fn send_log(&self, run: &str, log: &RunLog, is_whole: bool) -> bool {
        let request = self.client.put(self.run_url(run, &format!("log?whole={is_whole}")));
        self.send(request.timeout(LOG_PATIENCE).json(log)).await.is_ok()
    }

    /// The log goes before each attempt, since a controller that has restarted has lost it.
    pub async fn send_report(
        &self,
        run: &str,
        report: &Report,
        phases: &BTreeMap<String, Duration>,
        log: Option<&RunLog>,
    ) -> Result<(), Refusal> {
        let phases: Vec<_> = phases.iter().map(|(phase, took)| format!("{phase}={:.3}", took.as_secs_f64())).collect();
        let post = || self.client.post(self.run_url(run, "report")).header(PHASES_HEADER, phases.join(","));
        let request = async || {
            if let Some(log) = log {
                self.send_log(run, log, true).await;
            }
            self.send(post().json(report)).await
        };
        self.persist(Duration::MAX, request).await.map(drop)
    }

    fn run_url(&self, run: &str, what: &str) -> String {
        format!("{}/runs/{run}/{what}", self.url)
    }

    async fn send(&self, request: RequestBuilder) -> anyhow::Result<Response> {
        let response = request.bearer_auth(&self.credential).send().await?;
        match response.status() {
            status if status.is_success() => Ok(response),
            StatusCode::UNAUTHORIZED => Err(Refusal::Dismissed.into()),
            StatusCode::GONE => Err(Refusal::RunOver.into()),
            status => bail!("{status}: {}", response.text().await.unwrap_or_default()),
        }
    }

    async fn persist<T>(&self, patience: Duration, attempt: impl AsyncFn() -> anyhow::Result<T>) -> Result<T, Refusal> {
        let started = Instant::now();
        let (mut pause, mut last_complaint) = (FIRST_PAUSE, String::new());
        loop {
            let complaint = match attempt().await.map_err(anyhow::Error::downcast::<Refusal>) {
                Ok(answer) => return Ok(answer),
                Err(Ok(refusal)) => return Err(refusal),
                Err(Err(error)) => format!("{error:#}"),
            };
            if complaint != last_complaint {
                println!("furrow: waiting for the controller: {complaint}");
                last_complaint = complaint;
            }
            if started.elapsed() > patience {
                return Err(Refusal::Unanswered(patience));
            }
            tokio::time::sleep(pause).await;
            pause = (pause * 2).min(LONGEST_PAUSE);
        }
    }
}
