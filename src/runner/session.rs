//! One job in progress, and the steps that plans and applies share.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fmt::Display;
use std::time::{Duration, Instant};

use anyhow::ensure;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::engine::{self, BACKEND_SETTING, Engine, Finished, Output};
use super::link::Link;
use super::mask::Mask;
use super::module::{Initialized, Module};
use super::workspace::Workspace;
use super::{backend, providers, variables};
use crate::protocol::{DEFAULT_WORKSPACE, Failure, Job, Journal, Stage, is_seed, lock_in};

pub struct Session<'a> {
    pub job: &'a Job,
    pub link: &'a Link,
    pub workspace: &'a mut Workspace,
    pub mask: Mask,
    /// Ends this job in good order.
    pub stop: &'a CancellationToken,
    pub kill: &'a CancellationToken,
    pub journal: watch::Sender<Journal>,
    /// The time spent in each subcommand of the CLI.
    pub phases: RefCell<BTreeMap<String, Duration>>,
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
        let (job, module, stop) = (self.job, self.module(), self.stop);
        self.workspace.clear_for(job).map_err(at(Stage::Source))?;
        let fetched = stop.run_until_cancelled(self.fetch_source()).await;
        fetched.ok_or("the runner was stopped").map_err(at(Stage::Source))?.map_err(at(Stage::Source))?;
        self.workspace.mapped.write(&job.setup.files, &module.0).map_err(at(Stage::Source))?;
        module.furnish(job).map_err(at(Stage::Source))?;
        self.workspace.copy_variable_files(job).map_err(at(Stage::Variables))?;
        variables::write(&module, &job.setup.variables).map_err(|error| match error {
            variables::Error::Variables(message) => Failure { stage: Stage::Variables, message },
            variables::Error::Template(message) => Failure { stage: Stage::Template, message },
        })?;
        self.mask.add_sensitive(&module.0, &job.state.0);

        // Encryption refuses a state in plain text, so the CLI itself must write the first one.
        let pushes_seed = job.setup.backend.is_none() && is_seed(&job.state.0) && backend::may_encrypt(&module);
        if pushes_seed {
            backend::set_seed_aside(&module, &job.setup).map_err(at(Stage::Source))?;
        }

        let serves =
            |done: &Initialized| done.inputs == job.inputs && job.provider_lock.as_ref() == Some(&done.provider_lock);
        let initialized = match self.workspace.initialized.take().filter(serves) {
            Some(initialized) => initialized,
            None => self.init().await?,
        };
        self.workspace.initialized = Some(initialized.clone());
        if pushes_seed {
            self.cli(Stage::Init, &["state", "push", "-force", backend::SEED], Output::Show, &[0]).await?;
        }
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

    /// Says whether the CLI's `error` is about a lock that may be broken, and now is.
    pub async fn break_lock(&self, stage: Stage, error: &str) -> Result<bool, Failure> {
        let may_break = |(id, who): &(&str, &str)| self.job.setup.backend.iter().any(|own| own.unlock.allows(id, who));
        let Some((id, _)) = lock_in(error).filter(may_break) else { return Ok(false) };
        self.cli(stage, &["force-unlock", "-no-color", "-force", "--", id], Output::Show, &[0]).await?;
        Ok(true)
    }

    pub async fn spawn_cli(&self, arguments: &[&str], output: Output) -> std::io::Result<Finished> {
        let (Self { mask, stop, kill, journal, .. }, started) = (self, Instant::now());
        let engine = Engine { folder: &self.module().0, setup: &self.job.setup, mask, stop, kill, journal };
        let finished = engine.run(arguments, output).await;
        let subcommand = arguments.first().copied().unwrap_or_default();
        *self.phases.borrow_mut().entry(subcommand.to_owned()).or_default() += started.elapsed();
        finished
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

    async fn init(&mut self) -> Result<Initialized, Failure> {
        let (module, setup) = (self.module(), &self.job.setup);
        module.drop_fetched_modules().and_then(|()| backend::forget_choices(&module)).map_err(at(Stage::Init))?;
        let settings = setup.backend.iter().flat_map(|own| &own.settings);
        let settings: Vec<_> = settings.map(|(name, value)| format!("{BACKEND_SETTING}{name}={value}")).collect();
        let mut arguments = vec!["init", "-no-color", "-input=false"];
        arguments.extend((setup.upgrade && self.job.provider_lock.is_none()).then_some("-upgrade"));
        let is_read_only = setup.backend.as_ref().is_some_and(|own| own.is_read_only);
        arguments.extend(is_read_only.then_some("-lock=false"));
        arguments.extend(settings.iter().map(String::as_str));
        providers::init(self, &arguments).await?;
        backend::check_choice(&module, setup).map_err(at(Stage::Init))?;
        if backend::fixed_workspace(setup).is_none() && setup.workspace != DEFAULT_WORKSPACE {
            // Not `-or-create`, which older versions lack.
            let [select, new] = ["select", "new"].map(|verb| ["workspace", verb, "-no-color", "--", &setup.workspace]);
            if let Err(failure) = self.cli(Stage::Workspace, &select, Output::Show, &[0]).await {
                if is_read_only {
                    return Err(failure);
                }
                self.cli(Stage::Workspace, &new, Output::Show, &[0]).await?;
            }
        }
        let (engine, _) = engine::find_program().map_err(at(Stage::Init))?;
        module.after_init(&self.job.inputs, engine).map_err(at(Stage::Init))
    }
}
