//! One term as leader: wires the controllers together, from empty memory.

use std::path::PathBuf;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use anyhow::{Context, bail};
use kube::Config;
use tokio::runtime::{Handle, Runtime};
use tokio::sync::{mpsc, oneshot, watch};

use super::args::SourceMode;
use super::desk::{Desk, Services};
use super::{Args, client};
use crate::api::GitRepository;
use crate::leader::Fence;
use crate::metrics::Metrics;
use crate::notify::Alerts;
use crate::providers::Cache;
use crate::rivals::Rival;
use crate::run::{self, Endpoint, Launcher, Limits, PodLauncher, ProcessLauncher, RunnerDefaults, Runs};
use crate::source::flux::Mirror;
use crate::source::{Artifacts, Shelf};
use crate::terraform::Supply;
use crate::{argo, review, schedule, source, terraform};

const SWEEP_EVERY: Duration = Duration::from_secs(300);
/// Blocking tasks can't be stopped, and only fill caches.
const WIND_DOWN: Duration = Duration::from_secs(2);
/// That of a main thread.
const STACK_SIZE: usize = 8 << 20;

/// What every term starts from.
pub struct Setup {
    pub args: Args,
    pub config: Config,
    pub namespace: String,
    /// The shard's own.
    pub data_dir: PathBuf,
    /// For process runners. Shards share it, as they would see each other's pods.
    pub runners_dir: PathBuf,
    /// The chart may mount a volume here.
    pub providers_dir: PathBuf,
    pub defaults: RunnerDefaults,
    /// `None` if runners are processes.
    pub runner_image: Option<String>,
    pub endpoint: Endpoint,
    pub artifact_url: String,
    pub artifact_token: watch::Receiver<String>,
    pub desk: Desk,
}

/// Works until `fence` closes, and closes it on a failure. By the end, every task of the term is gone,
/// whoever spawned it, as they have a runtime of their own. That also keeps them from delaying a renewal.
pub async fn serve(setup: Arc<Setup>, fence: Fence) -> anyhow::Result<()> {
    let (report, ended) = oneshot::channel();
    let own_fence = fence.clone();
    let body = move || -> anyhow::Result<()> {
        let runtime = Runtime::new()?;
        let result = runtime.block_on(own_fence.guard(Box::pin(work(&setup, &own_fence))));
        own_fence.close();
        runtime.shutdown_timeout(WIND_DOWN);
        result.unwrap_or(Ok(()))
    };
    let result = match thread::Builder::new().stack_size(STACK_SIZE).spawn(move || report.send(body())) {
        Ok(_) => ended.await.context("the controller has panicked").flatten(),
        Err(error) => Err(error).context("can't start a thread"),
    };
    fence.close();
    result
}

async fn work(setup: &Setup, fence: &Fence) -> anyhow::Result<()> {
    let Setup { args, namespace, data_dir, .. } = setup;
    let client = client::connect(setup.config.clone(), fence.clone())?;
    let artifacts = Artifacts::new(data_dir.join("artifacts"), setup.artifact_url.clone())?;
    let (wake, mut wakes) = mpsc::unbounded_channel();
    let launcher_in = |folder, wake| match setup.runner_image.clone() {
        Some(image) => Launcher::Pod(PodLauncher { client: client.clone(), image }),
        None => Launcher::Process(ProcessLauncher { folder, wake, fence: fence.clone() }),
    };
    let launcher = launcher_in(setup.runners_dir.clone(), wake.clone());
    let metrics = Arc::new(Metrics::default());
    let alerts = Arc::new(Alerts::new(client.clone(), &args.alerts, namespace, &args.shard, metrics.clone())?);
    let events = alerts.events();
    let limits = Limits {
        concurrent: args.concurrent.get(),
        max_runners: args.max_runners.get(),
        runner_idle: args.runner_idle,
        creation_timeout: args.runner_creation_timeout,
    };
    let shared = || run::Shared {
        endpoint: setup.endpoint.clone(),
        defaults: setup.defaults.clone(),
        shard: args.shard.clone(),
    };
    let runs = Arc::new(Runs::new(client.clone(), namespace, launcher, shared(), limits, wake, metrics.clone()));
    let homes = [args.flux_namespaces.as_slice(), std::slice::from_ref(namespace)].concat();
    let (source_controller, tofu_controller) = (Rival::source_controller(homes.clone()), Rival::tofu_controller(homes));
    let shelf = |folder| {
        let copies = Mirror::new(data_dir.join(folder), args.max_artifact_size, None);
        let copies = copies.with_context(|| format!("can't empty the folder {folder} in --data-dir"))?;
        anyhow::Ok(Shelf::new(artifacts.clone(), args.shard.clone(), copies, setup.artifact_token.clone()))
    };
    let supply = match args.sources {
        SourceMode::Builtin => {
            Supply::Builtin { shelf: shelf("copies")?, source_controller: source_controller.clone() }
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
            shard: args.shard.clone(),
            allow_break_the_glass: args.allow_break_the_glass,
            hold_first_apply: args.hold_first_apply,
            cached_registries: args.providers.registries(),
            plan_timeout: args.plan_timeout,
            apply_timeout: args.apply_timeout,
        },
        memory: terraform::Memory::default(),
    });
    let includable = shelf("included")?;
    let sources = async || {
        let (client, shelf, events, metrics) = (client.clone(), includable.clone(), events.clone(), metrics.clone());
        let (work_dir, max_artifact_size) = (data_dir.clone(), args.max_artifact_size);
        let lender = argo::lender(&client, &args.argo);
        source::run(source::Context { client, shelf, work_dir, max_artifact_size, events, metrics, lender }).await;
    };
    let terraforms = terraform::run(context.clone(), futures::stream::poll_fn(move |task| wakes.poll_recv(task)));
    let applications = argo::run(argo::Context {
        client: client.clone(),
        args: args.argo.clone(),
        sources_are_flux: args.sources == SourceMode::Flux,
        work_dir: data_dir.join("argo"),
        max_artifact_size: args.max_artifact_size,
        events: events.clone(),
    });
    let providers = Cache::open(&args.providers, setup.providers_dir.clone(), metrics.clone())?;
    let previewer = launcher_in(data_dir.join("previews"), mpsc::unbounded_channel().0);
    let previews = run::Previews::new(previewer, shared(), args.review.at_once(), args.runner_creation_timeout);
    let includes = (args.sources == SourceMode::Builtin).then(|| includable.clone());
    let merges = source::Merges::new(&data_dir.join("merges"), args.max_artifact_size, includes);
    let planners = review::run(
        context.clone(),
        previews.clone(),
        merges,
        fence.clone(),
        setup.artifact_token.clone(),
        &args.review,
    );
    let sweep = async || {
        terraform::sweep(&context).await;
        previews.sweep().await;
    };
    setup.desk.lead(Services {
        fence: fence.clone(),
        runtime: Handle::current(),
        runners: run::router(runs, providers.clone()).merge(previews.clone().router(providers)),
        artifacts: artifacts.clone(),
        metrics: metrics.clone(),
    });

    tokio::select! {
        result = schedule::every(SWEEP_EVERY, sweep) => result,
        () = source_controller.defer_to::<GitRepository>(&client, &args.shard, &events, sources), if args.sources == SourceMode::Builtin => {
            bail!("the source controller has stopped")
        }
        () = applications => bail!("the Application controller has stopped"),
        () = planners => bail!("the planning of merge requests has stopped"),
        () = alerts.run() => bail!("the delivery of alerts has stopped"),
        () = tofu_controller.work_beside(&client, terraforms) => bail!("the Terraform controller has stopped"),
    }
}
