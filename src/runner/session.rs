//! One job in progress, and the steps that plans and applies share.

use std::fmt::Display;

use anyhow::ensure;
use tokio_util::sync::CancellationToken;

use super::engine::{Engine, Finished, Output};
use super::link::Link;
use super::mask::Mask;
use super::module::{Initialized, Module};
use super::workspace::Workspace;
use crate::protocol::{Failure, Job, Stage};

pub struct Session<'a> {
    pub job: &'a Job,
    pub link: &'a Link,
    pub workspace: &'a mut Workspace,
    pub mask: Mask,
    pub stop: &'a CancellationToken,
}

/// For `map_err`: makes any error a failure of `stage`.
pub fn at<E: Display>(stage: Stage) -> impl Fn(E) -> Failure {
    move |error| Failure { stage, message: format!("{error:#}") }
}

impl Session<'_> {
    pub fn module(&self) -> Module {
        self.workspace.module(self.job)
    }

    /// Brings the folder to the job's source and state, and runs `init` if it is due.
    pub async fn prepare(&mut self) -> Result<Initialized, Failure> {
        let stop = self.stop;
        let fetched = stop.run_until_cancelled(self.fetch_source()).await;
        fetched.ok_or("the runner was stopped").map_err(at(Stage::Source))?.map_err(at(Stage::Source))?;
        self.module().furnish(self.job).map_err(at(Stage::Source))?;

        let job = self.job;
        let serves =
            |done: &Initialized| done.inputs == job.inputs && job.provider_lock.as_ref() == Some(&done.provider_lock);
        let initialized = match self.workspace.initialized.take().filter(serves) {
            Some(initialized) => initialized,
            None => self.init().await?,
        };
        self.workspace.initialized = Some(initialized.clone());
        Ok(initialized)
    }

    /// Runs the CLI, and fails unless it exits with one of `good_codes`.
    pub async fn cli(
        &self,
        stage: Stage,
        arguments: &[&str],
        output: Output,
        good_codes: &[i32],
    ) -> Result<Finished, Failure> {
        let finished = self.spawn_cli(arguments, output).await.map_err(at(stage))?;
        match finished.status.code() {
            Some(code) if good_codes.contains(&code) => Ok(finished),
            _ => Err(Failure { stage, message: finished.complaint() }),
        }
    }

    pub async fn spawn_cli(&self, arguments: &[&str], output: Output) -> std::io::Result<Finished> {
        Engine { folder: &self.module().0, mask: &self.mask, stop: self.stop }.run(arguments, output).await
    }

    async fn fetch_source(&mut self) -> anyhow::Result<()> {
        let wanted = &self.job.artifact_digest;
        if self.workspace.holds(wanted) {
            return Ok(());
        }
        let file = self.workspace.download_path()?;
        let digest = self.link.download_artifact(&self.job.run, &file).await?;
        ensure!(digest == *wanted, "the artifact's digest is {digest}, not {wanted}");
        Ok(self.workspace.check_out(&file, wanted)?)
    }

    async fn init(&self) -> Result<Initialized, Failure> {
        self.module().drop_fetched_modules().map_err(at(Stage::Init))?;
        let mut arguments = vec!["init", "-no-color", "-input=false", "-reconfigure"];
        arguments.extend(self.job.provider_lock.is_none().then_some("-upgrade"));
        self.cli(Stage::Init, &arguments, Output::Show, &[0]).await?;
        self.module().after_init(&self.job.inputs).map_err(at(Stage::Init))
    }
}
