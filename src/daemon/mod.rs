//! `furrow controller`: starts up, then stands by and leads by turns.

mod args;
mod authority;
mod client;
mod desk;
mod identity;
mod logging;
mod servers;
mod term;
mod upstream_flags;

use std::fs::DirBuilder;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, bail};
use kube::api::ListParams;
use kube::{Api, Client, Config, CustomResourceExt};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use serde::de::DeserializeOwned;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

pub use args::Args;

use self::args::SourceMode;
use self::desk::Desk;
use self::identity::Identity;
use self::servers::{Listeners, Probes};
use self::term::Setup;
use crate::api::{GitRepository, Terraform};
use crate::api_error;
use crate::leader::{Candidate, Election, Fence, Moment};
use crate::run::{Endpoint, RunnerDefaults};
use crate::watch::Watched;

/// However short `--runner-idle` is, a runner sits out a restart of the controller.
const LEAST_PATIENCE: Duration = Duration::from_secs(300);
const RETRY_AT_START: Duration = Duration::from_secs(2);
const NO_CLUSTER: &str = "can't find a cluster: set KUBECONFIG, or run in a pod";

/// Runs until SIGTERM or SIGINT. Runners go on, and are found again by the next leader.
pub async fn run(args: Args) -> anyhow::Result<()> {
    logging::start(&args.log_level, args.log_encoding)?;
    args.upstream.check()?;
    args.election.check()?;
    let stop = stop_on_signal()?;
    allow_many_files();
    let (probes, listeners, desk) = (Probes::bind(&args)?, Listeners::bind(&args)?, Desk::default());
    tokio::select! {
        result = probes.serve(desk.clone()) => result,
        result = serve(args, listeners, desk, &stop) => result,
    }
}

async fn serve(args: Args, listeners: Listeners, desk: Desk, stop: &CancellationToken) -> anyhow::Result<()> {
    let defaults = args.runner_defaults.as_deref().map(RunnerDefaults::read).transpose()?.unwrap_or_default();
    let common_dir = private_folder(&args.data_dir)?;
    let own =
        |folder: &str| common_dir.join(args.shard.name().map_or(folder.into(), |name| format!("{folder}-{name}")));
    let data_dir = if args.shard.name().is_some() { private_folder(&own("shard"))? } else { common_dir.clone() };
    let (runners_dir, providers_dir) = (common_dir.join("runners"), own("providers"));
    let runner_url = args.runner_url(listeners.runners.local_addr()?)?;
    let artifact_url = args.artifact_url(listeners.artifacts.local_addr()?);
    let runner_image = args.runner_image()?;
    let config = Config::infer().await.context(NO_CLUSTER)?;
    let client = client::connect(config.clone(), Fence::until(Moment::NEVER)).context(NO_CLUSTER)?;
    let namespace = args.namespace.clone().or_else(|| args.upstream.namespace());
    let namespace = namespace.unwrap_or_else(|| config.default_namespace.clone());
    let candidate = Candidate::enrol(&data_dir.join("candidates")).context("can't use --data-dir")?;
    tracing::info!(version = env!("CARGO_PKG_VERSION"), runner_url = runner_url.as_str(), "starting");

    let meet_cluster = async || {
        if args.sources == SourceMode::Builtin {
            require_kind::<GitRepository>(&client).await?;
        }
        require_kind::<Terraform>(&client).await?;
        Identity::load(&client, &namespace, &runner_url, args.cert_validity_duration).await
    };
    let Some(identity) = stop.run_until_cancelled(outwait_outage(meet_cluster)).await.transpose()? else {
        return Ok(());
    };
    let patience = args.runner_idle.max(LEAST_PATIENCE);
    let endpoint = Endpoint { url: runner_url.into(), ca: identity.ca.subscribe(), patience };
    let hooks = crate::hooks::router(client.clone());
    let election = Election::new(client, &namespace, &args.shard, candidate, args.election);
    let servers = listeners.serve(identity.tls.clone(), identity.artifact_token.subscribe(), hooks, desk.clone());
    let artifact_token = identity.artifact_token.subscribe();
    let setup = Setup {
        args,
        config,
        namespace,
        data_dir,
        runners_dir,
        providers_dir,
        defaults,
        runner_image,
        endpoint,
        artifact_url,
        artifact_token,
        desk,
    };
    tokio::select! {
        result = servers => result,
        never = identity.follow() => match never {},
        result = take_turns(election, Arc::new(setup), stop) => result,
    }
}

async fn take_turns(mut election: Election, setup: Arc<Setup>, stop: &CancellationToken) -> anyhow::Result<()> {
    let mut result = Ok(());
    while let Some(fence) = stop.run_until_cancelled(election.win(|| setup.desk.stand_by())).await {
        let keep = async {
            stop.run_until_cancelled(election.keep(&fence)).await;
            fence.close();
        };
        (result, ()) = tokio::join!(term::serve(setup.clone(), fence.clone()), keep);
        if result.is_err() || stop.is_cancelled() {
            break;
        }
        setup.desk.stand_by();
        tracing::warn!("no longer leading: the Lease was not renewed in time, or another controller has it");
    }
    election.release().await;
    result
}

fn stop_on_signal() -> anyhow::Result<CancellationToken> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let stop = CancellationToken::new();
    let signalled = stop.clone();
    tokio::spawn(async move {
        tokio::select! { _ = terminate.recv() => {}, _ = interrupt.recv() => {} }
        tracing::info!("stopping");
        signalled.cancel();
    });
    Ok(stop)
}

/// Each queued run holds its artifact open, and the usual soft limit is 1,024.
fn allow_many_files() {
    let inherited = getrlimit(Resource::Nofile);
    if let Err(error) = setrlimit(Resource::Nofile, Rlimit { current: inherited.maximum, ..inherited }) {
        tracing::warn!("can't raise the limit on open files: {error}");
    }
}

/// It holds every tenant's source, and process runners' state.
fn private_folder(path: &Path) -> anyhow::Result<PathBuf> {
    let made = DirBuilder::new().recursive(true).mode(0o700).create(path).and_then(|()| path.canonicalize());
    made.with_context(|| format!("can't use --data-dir {}", path.display()))
}

/// A request that the API server refused, or didn't answer.
#[derive(Debug, thiserror::Error)]
#[error("can't {attempt}: {}", api_error::describe(.error))]
struct RequestFailed {
    attempt: String,
    error: kube::Error,
}

/// Repeats `attempt` while the API server is away. What that refuses is an error.
async fn outwait_outage<T>(attempt: impl AsyncFn() -> anyhow::Result<T>) -> anyhow::Result<T> {
    let is_outage = |failed: &RequestFailed| match &failed.error {
        kube::Error::Api(status) => status.code == 429 || status.code >= 500,
        _ => true,
    };
    let mut last_complaint = String::new();
    loop {
        match attempt().await {
            Err(error) if error.downcast_ref().is_some_and(is_outage) => {
                if std::mem::replace(&mut last_complaint, error.to_string()) != last_complaint {
                    tracing::warn!("waiting for the API server: {error}");
                }
            }
            result => return result,
        }
        tokio::time::sleep(RETRY_AT_START).await;
    }
}

async fn require_kind<K: Watched + CustomResourceExt + DeserializeOwned>(client: &Client) -> anyhow::Result<()> {
    let listed = Api::<K>::all(client.clone()).list_metadata(&ListParams::default().limit(1)).await;
    match api_error::found(listed) {
        Ok(Some(_)) => Ok(()),
        Ok(None) => bail!("the CRD {} is not installed: run `furrow crds | kubectl apply -f -`", K::crd_name()),
        Err(error) => Err(RequestFailed { attempt: format!("list {}", K::crd_name()), error }.into()),
    }
}
