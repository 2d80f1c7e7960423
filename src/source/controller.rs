//! Watches GitRepository objects, and takes each through observe, decide, act and report.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant, SystemTime};

use futures::{StreamExt, future, stream};
use jiff::Timestamp;
use k8s_openapi::api::core::v1::Secret;
use kube::core::PartialObjectMeta;
use kube::runtime::controller::{self, Action};
use kube::runtime::reflector::{ObjectRef, Store};
use kube::runtime::watcher;
use kube::{Api, Client};

use super::access::{self, Access};
use super::artifacts::{Artifacts, FileState};
use super::decide::{self, Poll, Step, World};
use super::dependants::Dependants;
use super::github_app::Tokens;
use super::includes;
use super::lending::{Keyring, Lender, Loan};
use super::poller::{NewArtifact, Poller};
use super::reasons::{ARTIFACT_VERIFICATION_FAILED, GIT_OPERATION_FAILED};
use super::shelf::Shelf;
use super::status::{self, Outcome};
use super::target::Target;
use crate::api::{Artifact, GitRepository, GitRepositoryStatus, IN_USE_FINALIZER, RECONCILE_REQUEST_ANNOTATION};
use crate::conditions::Problem;
use crate::events::{Events, Notice};
use crate::live::Live;
use crate::metrics::Metrics;
use crate::object_key::ObjectKey;
use crate::watch::Pacer;
use crate::{api_error, watch};

const KIND: &str = "GitRepository";
const FINALIZER: &str = "finalizers.fluxcd.io";
const RETRY_AFTER_CONFLICT: Duration = Duration::from_millis(200);
const RETRY_AFTER_API_ERROR: Duration = Duration::from_secs(5);
/// How often a running poll looks whether its spec has been replaced.
const EDIT_CHECK: Duration = Duration::from_millis(500);

type Watched = PartialObjectMeta<GitRepository>;

pub struct Context {
    pub client: Client,
    pub shelf: Shelf,
    /// Where fetches keep their scratch files.
    pub work_dir: PathBuf,
    pub max_artifact_size: u64,
    pub events: Events,
    pub metrics: Arc<Metrics>,
    pub lender: Option<Arc<dyn Lender>>,
}

struct Reconciler {
    context: Context,
    cache: Store<Watched>,
    poller: Poller,
    pacer: Pacer,
    dependants: Dependants,
    tokens: Tokens,
    /// The failed polls in a row of each object that is failing, and the generation that they were for.
    failures: Mutex<HashMap<ObjectKey, (Option<i64>, u32)>>,
}

/// Runs until it is dropped, which kills its child processes.
pub async fn run(context: Context) {
    let (dependants, pacer) = (Dependants::default(), Pacer::default());
    // Folders whose objects went while no controller ran come back below as "not found".
    pacer.add(context.shelf.artifacts.owners());
    let controller = watch::controller::<GitRepository>(&context.client, &context.shelf.shard, &pacer)
        .watches_stream(
            watch::changes::<Secret>(&context.client, watcher::Config::default()),
            waking(dependants.clone(), Dependants::of_secret),
        )
        .watches_stream(
            watch::changes::<GitRepository>(&context.client, watcher::Config::default()),
            waking(dependants.clone(), Dependants::of_source),
        );
    let reconciler = Arc::new(Reconciler {
        cache: controller.store(),
        poller: Poller::new(context.shelf.artifacts.clone(), &context.work_dir, context.max_artifact_size),
        pacer,
        dependants: dependants.clone(),
        tokens: Tokens::default(),
        failures: Mutex::default(),
        context,
    });
    // An included file that is rebuilt to the same bytes changes no status.
    let including = reconciler.context.shelf.news().flat_map(move |key| stream::iter(dependants.of_source(&key)));
    let missed = reconciler.context.shelf.artifacts.missed().filter({
        let reconciler = reconciler.clone();
        move |key| future::ready(!reconciler.failures().contains_key(key))
    });
    let results = controller.reconcile_on(stream::select(missed, including).map(|key| watch::object_ref(&key))).run(
        |object, reconciler| async move { reconciler.reconcile(&ObjectKey::of(&object.metadata)).await },
        |object, error, _| retry(&ObjectKey::of(&object.metadata), error),
        reconciler.clone(),
    );
    let each = results.for_each(|result| {
        match result {
            Err(controller::Error::ObjectNotFound(gone)) => {
                let key = ObjectKey::new(gone.namespace.unwrap_or_default(), gone.name);
                drop(reconciler.pacer.look(&key));
                reconciler.forget(&key);
            }
            Err(controller::Error::QueueError(error)) => {
                tracing::warn!("can't watch {KIND} objects or their Secrets: {error}")
            }
            _ => {}
        }
        future::ready(())
    });
    each.await;
}

fn waking<K>(
    dependants: Dependants,
    find: fn(&Dependants, &ObjectKey) -> Vec<ObjectKey>,
) -> impl Fn(PartialObjectMeta<K>) -> Vec<ObjectRef<Watched>> {
    move |changed| find(&dependants, &ObjectKey::of(&changed.metadata)).iter().map(watch::object_ref).collect()
}

fn retry(key: &ObjectKey, error: &kube::Error) -> Action {
    if api_error::is_conflict(error) {
        return Action::requeue(RETRY_AFTER_CONFLICT);
    }
    warn(key, &format!("can't reconcile: {}", api_error::describe(error)));
    Action::requeue(RETRY_AFTER_API_ERROR)
}

fn warn(key: &ObjectKey, message: &str) {
    tracing::warn!(kind = KIND, namespace = key.namespace, name = key.name, "{message}");
}

impl Reconciler {
    async fn reconcile(&self, key: &ObjectKey) -> kube::Result<Action> {
        let (started, _look) = (Instant::now(), self.pacer.look(key));
        let Some(mut live) = self.admit(key).await? else { return Ok(Action::await_change()) };
        let world = self.observe(&live).await;
        let step = decide::decide(&world);
        let Some(outcome) = self.act(&mut live, &world, &step).await? else {
            return Ok(Action::requeue(RETRY_AFTER_CONFLICT));
        };
        self.report(&mut live, &world, &outcome).await?;
        let suspended = *live.raw_spec_field("suspend") == true;
        self.context.metrics.objects.reconciled(KIND, key, started.elapsed(), &live.status.conditions, suspended);
        let failures = self.count_failures(key, &world, &outcome);
        if matches!(outcome, Outcome::Failed(Problem { stalled: true, .. })) {
            return Ok(Action::await_change());
        }
        let chance = f64::from(getrandom::u32().unwrap_or_default()) / f64::from(u32::MAX);
        Ok(decide::next_look(&world, &step, failures, chance).map_or_else(Action::await_change, Action::requeue))
    }

    /// Reads the object and sees to its finalizer. Gives `None` if it needs no artifact any more.
    async fn admit(&self, key: &ObjectKey) -> kube::Result<Option<Live<GitRepository>>> {
        let live = Live::<GitRepository>::get(&self.context.client, key).await?;
        let Some(mut live) = live.filter(|live| self.context.shelf.shard.has(live.metadata())) else {
            self.forget(key);
            return Ok(None);
        };
        let deleting = live.is_deleting();
        let needed = !deleting || live.has_finalizer(IN_USE_FINALIZER);
        if !needed {
            self.forget(key);
        }
        live.set_finalizer(FINALIZER, !deleting).await?;
        Ok(needed.then_some(live))
    }

    fn forget(&self, key: &ObjectKey) {
        self.failures().remove(key);
        self.poller.forget(key);
        self.dependants.included_by(key).iter().for_each(|included| self.context.shelf.forget(included));
        self.dependants.record(key, None);
        self.context.metrics.objects.forget(KIND, key);
        if let Err(error) = self.context.shelf.artifacts.remove(key) {
            warn(key, &format!("can't remove its artifacts: {error}"));
        }
    }

    async fn observe(&self, live: &Live<GitRepository>) -> World {
        let (artifacts, key, artifact) =
            (self.context.shelf.artifacts.clone(), live.key(), live.status.artifact.clone());
        let file = tokio::task::spawn_blocking(move || tend_files(&artifacts, &key, artifact.as_ref())).await;
        let active = live.spec.as_ref().ok().filter(|spec| !spec.suspend);
        self.dependants.record(&live.key(), active);
        let included = match active {
            Some(spec) => includes::find(&self.context.client, &self.context.shelf, &live.key(), spec).await,
            None => Ok(Vec::new()),
        };
        World {
            included,
            spec: live.spec.clone(),
            status: live.status.clone(),
            generation: live.metadata().generation,
            reconcile_request: live.annotation(RECONCILE_REQUEST_ANNOTATION).map(str::to_owned),
            file: file.unwrap_or(FileState::Missing),
            now: Timestamp::now(),
        }
    }

    /// Gives `None` if the spec changed meanwhile, so that neither a mended URL nor a deletion
    /// waits for a server that hangs.
    async fn act(&self, live: &mut Live<GitRepository>, world: &World, step: &Step) -> kube::Result<Option<Outcome>> {
        let poll = match step {
            Step::Poll(poll) => poll,
            Step::Rest => return Ok(Some(Outcome::Rested)),
            Step::Fail(problem) => return Ok(Some(Outcome::Failed(problem.clone()))),
        };
        if let Some(status) = status::while_polling(world) {
            live.write_status(status).await?;
        }
        let key = live.key();
        Ok(tokio::select! {
            polled = self.poll(&key, world, poll) => Some(polled.unwrap_or_else(Outcome::Failed)),
            () = self.replaced(live) => None,
        })
    }

    async fn poll(&self, key: &ObjectKey, world: &World, poll: &Poll) -> Result<Outcome, Problem> {
        let polled = self.fetch(key, world, poll).await;
        self.context.metrics.polled(match &polled {
            Ok(None) => "unchanged",
            Ok(Some(_)) => "fetched",
            Err(_) => "failed",
        });
        match (polled?, &world.status.artifact) {
            (Some(NewArtifact { artifact, subject, verified }), _) => {
                Ok(Outcome::Built { artifact, subject, verified })
            }
            // --artifact-url may have changed since it was built.
            (None, Some(old)) => {
                Ok(Outcome::Unchanged(Artifact { url: self.context.shelf.artifacts.url(&old.path), ..old.clone() }))
            }
            (None, None) => Err(Problem::retry(GIT_OPERATION_FAILED, "the Git process built no artifact")),
        }
    }

    async fn fetch(&self, key: &ObjectKey, world: &World, poll: &Poll) -> Result<Option<NewArtifact>, Problem> {
        let (Some(lender), Ok(spec)) = (&self.context.lender, &world.spec) else {
            return self.fetch_with(key, poll, None).await;
        };
        let Some(Loan { keyring, only }) = lender.lend(key, spec).await? else {
            return self.fetch_with(key, poll, None).await;
        };
        let poll = Poll { target: only.map_or_else(|| poll.target.clone(), Target::Earlier), ..poll.clone() };
        let polled = self.fetch_with(key, &poll, Some(&keyring)).await.map_err(|problem| keyring.reword(problem))?;
        if let Some(revision) = polled.as_ref().map(|new| &new.artifact.revision).or(poll.stored_revision.as_ref()) {
            lender.fetched(key, spec, revision).await?;
        }
        Ok(polled)
    }

    async fn fetch_with(
        &self,
        key: &ObjectKey,
        poll: &Poll,
        lent: Option<&Keyring>,
    ) -> Result<Option<NewArtifact>, Problem> {
        let secrets = Api::namespaced(self.context.client.clone(), &key.namespace);
        let Access { credentials, verification, app } = access::read(&secrets, poll, lent, &self.tokens).await?;
        let polled = self.poller.poll(key, poll, credentials, verification).await;
        self.tokens.review(app, &polled);
        polled
    }

    /// Ends once the watch has seen a newer spec, a deletion or another object of this name.
    async fn replaced(&self, live: &Live<GitRepository>) {
        let (reference, read) = (watch::object_ref(&live.key()), live.metadata());
        let is_current =
            |seen: Arc<Watched>| seen.metadata.uid == read.uid && seen.metadata.generation <= read.generation;
        while self.cache.get(&reference).is_some_and(is_current) {
            tokio::time::sleep(EDIT_CHECK).await;
        }
    }

    async fn report(&self, live: &mut Live<GitRepository>, world: &World, outcome: &Outcome) -> kube::Result<()> {
        let world = World { now: Timestamp::now(), ..world.clone() };
        let status = status::after(&world, outcome);
        let notice = status::notice(&world, outcome, &status);
        self.write_status(live, status).await?;
        let repaired = (world.file == FileState::Corrupt && matches!(outcome, Outcome::Built { .. })).then(|| {
            Notice::warning(
                ARTIFACT_VERIFICATION_FAILED,
                "the stored artifact did not match its digest, and was rebuilt",
            )
        });
        for notice in repaired.into_iter().chain(notice) {
            self.context.events.publish(&live.reference(), notice).await;
        }
        Ok(())
    }

    /// A label or annotation that changed during a long fetch doesn't make its result wrong.
    async fn write_status(&self, live: &mut Live<GitRepository>, status: GitRepositoryStatus) -> kube::Result<()> {
        let conflict = match live.write_status(status.clone()).await {
            Err(error) if api_error::is_conflict(&error) => error,
            other => return other,
        };
        let version = |live: &Live<GitRepository>| (live.metadata().uid.clone(), live.metadata().generation);
        let fresh = Live::get(&self.context.client, &live.key()).await?;
        *live = fresh.filter(|fresh| version(fresh) == version(live)).ok_or(conflict)?;
        live.write_status(status).await
    }

    fn count_failures(&self, key: &ObjectKey, world: &World, outcome: &Outcome) -> u32 {
        let mut failures = self.failures();
        let earlier = failures.remove(key).filter(|(generation, _)| *generation == world.generation);
        if !matches!(outcome, Outcome::Failed(_)) {
            return 0;
        }
        let count = earlier.map_or(1, |(_, count)| count.saturating_add(1));
        failures.insert(key.clone(), (world.generation, count));
        count
    }

    fn failures(&self) -> MutexGuard<'_, HashMap<ObjectKey, (Option<i64>, u32)>> {
        self.failures.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Old files go before a poll and not after, so that a reader of the one just replaced can finish.
fn tend_files(artifacts: &Artifacts, key: &ObjectKey, current: Option<&Artifact>) -> FileState {
    if let Err(error) = artifacts.prune(key, current, SystemTime::now()) {
        warn(key, &format!("can't remove its old artifacts: {error}"));
    }
    current.map_or(FileState::Missing, |artifact| artifacts.check(key, artifact))
}
