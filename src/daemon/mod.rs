//! `furrow controller`: wires the controllers and their servers together.

mod args;
mod identity;
mod logging;
mod servers;
mod upstream_flags;

use std::fs::DirBuilder;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, bail};
use kube::api::ListParams;
use kube::{Api, Client, CustomResourceExt};
use serde::de::DeserializeOwned;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc;

pub use args::Args;

use self::args::{RunnerKind, SourceMode};
use self::identity::Identity;
use self::servers::Listeners;
use crate::api::{GitRepository, Terraform};
use crate::metrics::Metrics;
use crate::notify::Alerts;
use crate::object_key::ObjectKey;
use crate::rivals::Rival;
use crate::run::{Endpoint, Launcher, Limits, PodLauncher, ProcessLauncher, RunnerDefaults, Runs};
use crate::source::Artifacts;
use crate::source::flux::Mirror;
use crate::terraform::Supply;
use crate::watch::Watched;
use crate::{api_error, schedule, source, terraform};

const SWEEP_EVERY: Duration = Duration::from_secs(300);
/// However short `--runner-idle` is, a runner sits out a restart of the controller.
const LEAST_PATIENCE: Duration = Duration::from_secs(300);

/// Runs until SIGTERM or SIGINT. Runners go on, and are found again by the next start.
pub async fn run(args: Args) -> anyhow::Result<()> {
    logging::start(&args.log_level, args.log_encoding)?;
    args.upstream.check()?;
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    tokio::select! {
        result = serve(args) => return result,
        _ = terminate.recv() => {}
        _ = interrupt.recv() => {}
    }
    tracing::info!("stopping");
    Ok(())
}

async fn serve(args: Args) -> anyhow::Result<()> {
    let defaults = args.runner_defaults.as_deref().map(RunnerDefaults::read).transpose()?.unwrap_or_default();
    let data_dir = private_folder(&args.data_dir)?;
    let listeners = Listeners::bind(&args)?;
    let runner_url = args.runner_url(listeners.runners.local_addr()?)?;
    let artifacts = Artifacts::new(data_dir.join("artifacts"), args.artifact_url(listeners.artifacts.local_addr()?))?;
    let client = Client::try_default().await.context("can't find a cluster: set KUBECONFIG, or run in a pod")?;
    let (wake, mut wakes) = mpsc::unbounded_channel();
    let launcher = launcher(&args, &client, &data_dir, wake.clone())?;
    if args.sources == SourceMode::Builtin {
        require_kind::<GitRepository>(&client).await?;
    }
    require_kind::<Terraform>(&client).await?;
    let namespace = args.namespace.clone().or_else(|| args.upstream.namespace());
    let namespace = namespace.as_deref().unwrap_or(client.default_namespace());
    let identity = Identity::load(&client, namespace).await?;

    let metrics = Arc::new(Metrics::default());
    let alerts = Arc::new(Alerts::new(client.clone(), &args.alerts, namespace, metrics.clone())?);
    let events = alerts.events();
    let tls = identity.server_config(&runner_url).await?;
    let endpoint = Endpoint { url: runner_url.into(), ca: identity.ca, patience: args.runner_idle.max(LEAST_PATIENCE) };
    let limits = Limits {
        concurrent: args.concurrent.get(),
        max_runners: args.max_runners.get(),
        runner_idle: args.runner_idle,
        creation_timeout: args.runner_creation_timeout,
    };
    tracing::info!(version = env!("CARGO_PKG_VERSION"), runner_url = endpoint.url, "starting");
    let runs = Arc::new(Runs::new(client.clone(), launcher, (endpoint, defaults), limits, wake, metrics.clone()));
    let homes = [args.flux_namespaces.as_slice(), &[namespace.to_owned()]].concat();
    let (source_controller, tofu_controller) = (Rival::source_controller(homes.clone()), Rival::tofu_controller(homes));
    let supply = match args.sources {
        SourceMode::Builtin => {
            Supply::Builtin { artifacts: artifacts.clone(), source_controller: source_controller.clone() }
        }
        SourceMode::Flux => {
            let mirror = Mirror::new(data_dir.join("flux"), args.max_artifact_size, args.upstream.artifact_host());
            Supply::Flux(mirror.context("can't empty the folder flux in --data-dir")?)
        }
    };
    let context = Arc::new(terraform::Context {
        client: client.clone(),
        runs: runs.clone(),
        sources: terraform::Sources::new(supply, args.allows_cross_namespace_refs()),
        events: events.clone(),
        alerts: alerts.clone(),
        metrics: metrics.clone(),
        tofu_controller: tofu_controller.clone(),
        options: terraform::Options {
            namespace: namespace.to_owned(),
            allow_break_the_glass: args.allow_break_the_glass,
            hold_first_apply: args.hold_first_apply,
            plan_timeout: args.plan_timeout,
            apply_timeout: args.apply_timeout,
        },
        memory: terraform::Memory::default(),
    });
    let sources = async || {
        let (client, artifacts, events, metrics) = (client.clone(), artifacts.clone(), events.clone(), metrics.clone());
        let (work_dir, max_artifact_size) = (data_dir.clone(), args.max_artifact_size);
        source::run(source::Context { client, artifacts, work_dir, max_artifact_size, events, metrics }).await;
    };
    let terraforms = terraform::run(context.clone(), futures::stream::poll_fn(move |task| wakes.poll_recv(task)));

    tokio::select! {
        result = listeners.serve(tls, runs, artifacts.router(identity.artifact_token), metrics.clone()) => result,
        result = schedule::every(SWEEP_EVERY, async || terraform::sweep(&context).await) => result,
        () = source_controller.defer_to::<GitRepository>(&client, &events, sources), if args.sources == SourceMode::Builtin => {
            bail!("the source controller has stopped")
        }
        () = alerts.run() => bail!("the delivery of alerts has stopped"),
        () = tofu_controller.work_beside(&client, terraforms) => bail!("the Terraform controller has stopped"),
    }
}

fn launcher(
    args: &Args,
    client: &Client,
    data_dir: &Path,
    wake: mpsc::UnboundedSender<ObjectKey>,
) -> anyhow::Result<Launcher> {
    Ok(match args.runner {
        RunnerKind::Pod => {
            let image =
                args.runner_image.clone().context("--runner pod needs --runner-image, an image with furrow in it")?;
            Launcher::Pod(PodLauncher { client: client.clone(), image })
        }
        RunnerKind::Process => Launcher::Process(ProcessLauncher { folder: data_dir.join("runners"), wake }),
    })
}

/// It holds every tenant's source, and process runners' state.
fn private_folder(path: &Path) -> anyhow::Result<PathBuf> {
    let made = DirBuilder::new().recursive(true).mode(0o700).create(path).and_then(|()| path.canonicalize());
    made.with_context(|| format!("can't use --data-dir {}", path.display()))
}

async fn require_kind<K: Watched + CustomResourceExt + DeserializeOwned>(client: &Client) -> anyhow::Result<()> {
    let listed = Api::<K>::all(client.clone()).list_metadata(&ListParams::default().limit(1)).await;
    match api_error::found(listed) {
        Ok(Some(_)) => Ok(()),
        Ok(None) => bail!("the CRD {} is not installed: run `furrow crds | kubectl apply -f -`", K::crd_name()),
        Err(error) => bail!("can't list {}: {}", K::crd_name(), api_error::describe(&error)),
    }
}
