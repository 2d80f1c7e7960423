//! Keeps a task for each planner of this shard, and wakes it when what it reads changes.

use std::collections::{BTreeMap, BTreeSet};
use std::pin::pin;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use futures::{StreamExt, stream};
use kube::api::ObjectMeta;
use kube::runtime::watcher::{self, Event};
use tokio::sync::Notify;
use tokio::task::JoinSet;
use tokio::time::timeout;

use super::rounds::Rounds;
use super::{Context, planner, upstream};
use crate::api::{GitRepository, PullRequestPlanner, Terraform};
use crate::object_key::ObjectKey;
use crate::watch;

/// The timer wheel doesn't reach as far as an interval may.
const LONGEST_PAUSE: Duration = Duration::from_secs(86_400);

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Charge {
    Planner(ObjectKey),
    Upstream(upstream::Entry),
}

pub struct Roster {
    context: Arc<Context>,
    workers: Mutex<BTreeMap<Charge, Worker>>,
    first_hired: Notify,
}

struct Worker {
    bell: Arc<Notify>,
    /// It waits for what a Terraform object does. Otherwise a routine check would cost it a round.
    is_expectant: Arc<AtomicBool>,
    _task: JoinSet<()>,
}

impl Roster {
    pub fn new(context: Arc<Context>) -> Self {
        Self { context, workers: Mutex::default(), first_hired: Notify::new() }
    }

    pub async fn follow_planners(&self) {
        let config = watcher::Config::default().labels_from(self.context.terraform.options.shard.selector());
        let mut events = pin!(watch::events::<PullRequestPlanner>(&self.context.client, config));
        let (mut listed, mut is_failing) = (BTreeSet::new(), false);
        let charge = |metadata: &ObjectMeta| Charge::Planner(ObjectKey::of(metadata));
        while let Some(event) = events.next().await {
            match event {
                Ok(Event::Init) => listed.clear(),
                Ok(Event::InitApply(planner)) => _ = listed.insert(charge(&planner.metadata)),
                Ok(Event::InitDone) => {
                    is_failing = false;
                    self.dismiss(|it| matches!(it, Charge::Planner(_)) && !listed.contains(it));
                    listed.iter().for_each(|it| self.hire(it).notify_one());
                }
                Ok(Event::Apply(planner)) => self.hire(&charge(&planner.metadata)).notify_one(),
                Ok(Event::Delete(planner)) => self.dismiss(|it| *it == charge(&planner.metadata)),
                // The kind may be installed later.
                Err(watcher::Error::InitialListFailed(kube::Error::Api(status))) if status.code == 404 => {}
                Err(error) => {
                    if !std::mem::replace(&mut is_failing, true) {
                        tracing::warn!("can't watch PullRequestPlanners: {error}");
                    }
                }
            }
        }
    }

    /// It is for the shard that has the objects without a label.
    pub async fn follow_upstream(&self) {
        let is_ours = self.context.terraform.options.shard.name().is_none();
        let Some(config_map) = upstream::config_map(&self.context).filter(|_| is_ours) else { return };
        let (mut changes, mut complaint) = (pin!(upstream::changes(&self.context, &config_map)), None);
        loop {
            match upstream::entries(&self.context, &config_map).await {
                Ok(entries) => {
                    complaint = None;
                    self.dismiss(|it| matches!(it, Charge::Upstream(entry) if !entries.contains(entry)));
                    entries.into_iter().for_each(|entry| drop(self.hire(&Charge::Upstream(entry))));
                }
                Err(problem) => {
                    if complaint.replace(problem.clone()).as_ref() != Some(&problem) {
                        tracing::warn!("can't follow ConfigMap {config_map}: {problem}");
                    }
                }
            }
            let _ = timeout(upstream::interval(&self.context).min(LONGEST_PAUSE), changes.next()).await;
        }
    }

    /// A controller without planners pays for no watch.
    pub async fn follow_objects(&self) {
        self.first_hired.notified().await;
        let (client, all) = (&self.context.client, watcher::Config::default);
        let sources =
            watch::changes::<GitRepository>(client, all()).map(|it| Some((it.ok()?.metadata.namespace?, true)));
        let objects = watch::changes::<Terraform>(client, all()).map(|it| Some((it.ok()?.metadata.namespace?, false)));
        let mut changes = pin!(stream::select(sources, objects));
        while let Some(change) = changes.next().await {
            let Some((namespace, is_source)) = change else { continue };
            for (charge, worker) in self.workers().iter() {
                if charge.reads(&namespace) && (is_source || worker.is_expectant.load(Ordering::SeqCst)) {
                    worker.bell.notify_one();
                }
            }
        }
    }

    /// Gives the bell of its worker, which may have been at work already.
    fn hire(&self, charge: &Charge) -> Arc<Notify> {
        self.first_hired.notify_one();
        let start = || {
            if let Charge::Upstream(entry) = charge {
                tracing::info!(source = %entry.source, "planning merge requests, as tofu-controller's branch planner was set to");
            }
            let (bell, is_expectant, mut task) =
                (Arc::<Notify>::default(), Arc::<AtomicBool>::default(), JoinSet::new());
            let work = work(self.context.clone(), charge.clone(), bell.clone(), is_expectant.clone());
            let fence = self.context.fence.clone();
            task.spawn(async move { _ = fence.guard(Box::pin(work)).await });
            Worker { bell, is_expectant, _task: task }
        };
        self.workers().entry(charge.clone()).or_insert_with(start).bell.clone()
    }

    fn dismiss(&self, is_gone: impl Fn(&Charge) -> bool) {
        for (charge, _) in self.workers().extract_if(.., |charge, _| is_gone(charge)) {
            if let Charge::Planner(key) = charge {
                self.context.terraform.metrics.objects.forget(planner::KIND, &key);
            }
        }
    }

    fn workers(&self) -> MutexGuard<'_, BTreeMap<Charge, Worker>> {
        self.workers.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Charge {
    fn reads(&self, namespace: &str) -> bool {
        match self {
            Self::Planner(key) => key.namespace == namespace,
            Self::Upstream(entry) => entry.reads(namespace),
        }
    }
}

async fn work(context: Arc<Context>, charge: Charge, bell: Arc<Notify>, is_expectant: Arc<AtomicBool>) {
    let mut rounds = Rounds::new(context.clone(), bell.clone());
    loop {
        // Until the round has shown otherwise, so that no change during it is missed.
        is_expectant.store(true, Ordering::SeqCst);
        let pause = match &charge {
            Charge::Planner(key) => planner::look(&context, key, &mut rounds).await,
            Charge::Upstream(entry) => upstream::look(&context, entry, &mut rounds).await,
        };
        is_expectant.store(rounds.is_expectant(), Ordering::SeqCst);
        let rest = rounds.rest();
        tokio::time::sleep(rest).await;
        let _ = timeout(pause.saturating_sub(rest).min(LONGEST_PAUSE), bell.notified()).await;
    }
}
