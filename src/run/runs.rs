//! The queue, shared between reconciles and the runners' requests.
//!
//! It is only memory. After a restart, plans are made again and applies are found in the ledger.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use jiff::Timestamp;
use kube::Client;
use tokio::sync::Notify;
use tokio::sync::mpsc::UnboundedSender;

use super::chronicle::Chronicle;
use super::launcher::Shared;
use super::queue::{Contact, Limits, Phase, Queue, Run, Snapshot};
use super::upkeep::{Situation, Upkeep};
use super::uploads::{Sent, Uploads};
use super::{Launcher, Order, Priority, Purpose, RUNNER_FAILED, Runner, RunnerDefaults};
use crate::conditions::Problem;
use crate::metrics::Metrics;
use crate::object_key::ObjectKey;
use crate::protocol::Report;
use crate::store::StateView;

/// How a plan ended, or why an apply didn't begin. An apply that began ends in the ledger.
pub struct Outcome {
    pub order: Arc<Order>,
    pub ended_at: Timestamp,
    pub result: Result<Report, Problem>,
}

struct Inner {
    queue: Queue<Arc<Order>>,
    outcomes: HashMap<ObjectKey, Outcome>,
    /// Why the last state or journal that a runner sent could not be stored.
    refused_uploads: HashMap<(ObjectKey, Sent), Problem>,
    /// A line that is yet to reach a runner's log, and that runner's id.
    captions: HashMap<ObjectKey, (String, String)>,
    /// What a runner last saw in a backend of the object's own.
    views: HashMap<ObjectKey, Arc<StateView>>,
    /// The id of the last run that was told to stop.
    cancelled: HashMap<ObjectKey, String>,
}

/// What becomes of a runner while it has no run.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum BetweenRuns {
    StayWarm,
    End,
    /// A person may be at work in it.
    InUse,
}

pub struct Runs {
    pub(super) client: Client,
    /// The controller's own.
    pub(super) namespace: String,
    pub launcher: Launcher,
    pub(super) shared: Shared,
    limits: Limits,
    inner: Mutex<Inner>,
    /// Wakes the runners' open requests for work.
    pub(super) changed: Notify,
    pub(super) uploads: Uploads,
    /// Apart from those, so that a journal and a state don't wait for each other.
    pub(super) journals: Uploads,
    pub(super) logs: Uploads,
    pub chronicle: Chronicle,
    /// Asks for a reconcile.
    wake: UnboundedSender<ObjectKey>,
    metrics: Arc<Metrics>,
}

impl Runs {
    pub fn new(
        client: Client,
        namespace: &str,
        launcher: Launcher,
        shared: Shared,
        limits: Limits,
        wake: UnboundedSender<ObjectKey>,
        metrics: Arc<Metrics>,
    ) -> Self {
        let (outcomes, refused_uploads, captions, views, cancelled) = Default::default();
        let inner =
            Mutex::new(Inner { queue: Queue::new(limits), outcomes, refused_uploads, captions, views, cancelled });
        Self {
            chronicle: Chronicle::new(client.clone()),
            client,
            launcher,
            shared,
            namespace: namespace.to_owned(),
            limits,
            inner,
            changed: Notify::new(),
            uploads: Uploads::new(),
            journals: Uploads::new(),
            logs: Uploads::new(),
            wake,
            metrics,
        }
    }

    pub fn defaults(&self) -> &RunnerDefaults {
        &self.shared.defaults
    }

    pub fn snapshot(&self, key: &ObjectKey) -> Snapshot<Arc<Order>> {
        self.lock().queue.snapshot(key)
    }

    /// The objects that have a run or a place.
    pub fn objects(&self) -> Vec<ObjectKey> {
        let queue = &self.lock().queue;
        queue.runs.keys().chain(queue.places.keys()).cloned().collect()
    }

    /// The objects whose run is an apply.
    pub fn applying(&self) -> Vec<ObjectKey> {
        let runs = &self.lock().queue.runs;
        runs.iter().filter(|(_, run)| run.order.priority == Priority::Apply).map(|(key, _)| key.clone()).collect()
    }

    pub fn submit(&self, order: Order) {
        let (key, priority) = (order.blueprint.key.clone(), order.priority);
        self.edit(|inner| inner.queue.submit(&key, Arc::new(order), priority, Timestamp::now()));
    }

    /// Withdraws the object's run, unless it has started.
    pub fn withdraw(&self, key: &ObjectKey) {
        self.edit(|inner| {
            if inner.queue.runs.get(key).is_some_and(|run| run.phase == Phase::Queued) {
                inner.queue.runs.remove(key);
            }
        });
    }

    /// Tells the runner of the run `id` to stop it.
    pub fn cancel(&self, key: &ObjectKey, id: &str) {
        self.edit(|inner| inner.cancelled.insert(key.clone(), id.to_owned()));
    }

    pub fn is_cancelled(&self, key: &ObjectKey, id: &str) -> bool {
        self.lock().cancelled.get(key).is_some_and(|cancelled| cancelled == id)
    }

    pub fn take_outcome(&self, key: &ObjectKey) -> Option<Outcome> {
        self.edit(|inner| inner.outcomes.remove(key).inspect(|_| drop(inner.queue.runs.remove(key))))
    }

    /// Gives up the turn that the object has kept since its plan ended.
    pub fn end_turn(&self, key: &ObjectKey) {
        if self.lock().queue.lingering.contains(key) {
            self.edit(|inner| inner.queue.lingering.remove(key));
        }
    }

    /// Drops all that is held for an object that is gone, or another shard's. An apply goes on by the ledger.
    pub fn forget(&self, key: &ObjectKey) {
        self.chronicle.forget(key);
        self.edit(|inner| {
            inner.outcomes.remove(key);
            inner.refused_uploads.retain(|(sender, _), _| sender != key);
            inner.captions.remove(key);
            inner.views.remove(key);
            inner.cancelled.remove(key);
            inner.queue.runs.remove(key);
            inner.queue.lingering.remove(key);
            inner.queue.places.remove(key);
            inner.queue.drop_stray_contact(key);
        });
    }

    /// Starts, replaces or ends the object's runner. Returns how soon it must be looked at again.
    ///
    /// `runner` must have been looked up after the run in `queue`. While the ledger shows an apply
    /// in progress, the runner is never touched.
    pub async fn tend(
        &self,
        key: &ObjectKey,
        queue: &Snapshot<Arc<Order>>,
        runner: Option<&Runner>,
        is_applying: bool,
        between_runs: BetweenRuns,
    ) -> Result<Option<Duration>, Problem> {
        let now = Timestamp::now();
        self.tend_shield(key, queue, runner, is_applying).await;
        let is_idle = queue.run.is_none() && !is_applying && between_runs != BetweenRuns::InUse;
        let idle_since = self.note_runner(key, runner, is_idle, now);
        let order = queue.run.as_ref().map(|run| &run.order);
        let wanted = order.map(|order| self.launcher.fingerprint(&order.blueprint, &self.shared));
        let situation = Situation {
            now,
            limits: self.limits,
            queue,
            runner,
            wanted,
            end_after_run: between_runs == BetweenRuns::End,
            time_limit: order.and_then(|order| order.job.time_limit),
            url: &self.shared.endpoint.url,
        };
        let upkeep = if is_applying { situation.during_apply() } else { situation.upkeep() };
        let again = matches!(upkeep, Upkeep::Launch | Upkeep::Retire);
        self.carry_out(key, upkeep, order).await?;
        if again {
            self.wake(key);
        }
        let idle_for = idle_since.map(|since| now.duration_since(since).unsigned_abs());
        Ok(idle_for.and_then(|idle_for| self.limits.runner_idle.checked_sub(idle_for)))
    }

    async fn carry_out(&self, key: &ObjectKey, upkeep: Upkeep, order: Option<&Arc<Order>>) -> Result<(), Problem> {
        match (upkeep, order) {
            (Upkeep::Vacate, _) if self.lock().queue.places.contains_key(key) => {
                self.edit(|inner| inner.queue.vacate(key));
            }
            // The run may have been taken since the snapshot. Once unassigned, it can't be.
            (Upkeep::Retire, _) if self.unassign(key) => self.launcher.retire(key).await?,
            (Upkeep::Launch, Some(order)) => match self.launcher.launch(&order.blueprint, &self.shared).await {
                Ok(()) => drop(self.edit_run(key, &order.job.run, |run| run.launched = true)),
                Err(problem) => self.end(key, &order.job.run, Some(Err(problem))),
            },
            (Upkeep::Assign(runner), Some(order)) => {
                self.edit_run(key, &order.job.run, |run| {
                    if run.phase == Phase::Queued {
                        (run.runner, run.since) = (Some(runner), Timestamp::now());
                    }
                });
            }
            (Upkeep::Fail(message), Some(order)) => {
                self.end(key, &order.job.run, Some(Err(Problem::retry(RUNNER_FAILED, message))))
            }
            (Upkeep::Abort(message), Some(order)) => {
                self.end(key, &order.job.run, Some(Err(Problem::retry(RUNNER_FAILED, message))));
                self.launcher.retire(key).await?;
            }
            (Upkeep::Yield, Some(order)) => self.end(key, &order.job.run, None),
            _ => {}
        }
        Ok(())
    }

    /// Keeps the queue true to the runner that exists, also one from before a restart.
    fn note_runner(
        &self,
        key: &ObjectKey,
        runner: Option<&Runner>,
        is_idle: bool,
        now: Timestamp,
    ) -> Option<Timestamp> {
        if runner.is_none() && !self.lock().queue.contacts.contains_key(key) {
            return None;
        }
        self.edit(|Inner { queue, .. }| {
            if queue.contacts.get(key).is_some_and(|contact| runner.is_none_or(|runner| runner.id != contact.runner)) {
                queue.contacts.remove(key);
            }
            runner?;
            let place = queue.places.entry(key.clone()).or_default();
            place.idle_since = is_idle.then(|| place.idle_since.unwrap_or(now));
            place.idle_since
        })
    }

    fn unassign(&self, key: &ObjectKey) -> bool {
        self.edit(|inner| match inner.queue.runs.get_mut(key) {
            Some(run) if run.phase != Phase::Queued => false,
            Some(run) => {
                run.runner = None;
                true
            }
            None => true,
        })
    }

    /// Ends the run `id`. With no result, it is simply dropped.
    pub fn end(&self, key: &ObjectKey, id: &str, result: Option<Result<Report, Problem>>) {
        self.edit(|Inner { queue, outcomes, .. }| {
            let Some(run) = queue.runs.get_mut(key).filter(|run| run.order.job.run == id && run.phase != Phase::Ended)
            else {
                return;
            };
            match result {
                Some(result) => {
                    if std::mem::replace(&mut run.phase, Phase::Ended) == Phase::Running {
                        queue.lingering.insert(key.clone());
                    }
                    outcomes
                        .insert(key.clone(), Outcome { order: run.order.clone(), ended_at: Timestamp::now(), result });
                }
                None => drop(queue.runs.remove(key)),
            }
        });
        self.wake(key);
    }

    /// Has the object's present runner print a line, before its next job.
    pub fn print_in_log(&self, key: &ObjectKey, line: String) {
        self.edit(|Inner { queue, captions, .. }| {
            captions.extend(queue.contacts.get(key).map(|contact| (key.clone(), (line, contact.runner.clone()))));
        });
    }

    pub(super) fn take_caption(&self, key: &ObjectKey, runner: &str) -> Option<String> {
        self.lock().captions.remove(key).filter(|(_, meant_for)| meant_for == runner).map(|(line, _)| line)
    }

    pub fn view(&self, key: &ObjectKey) -> Option<Arc<StateView>> {
        self.lock().views.get(key).cloned()
    }

    pub fn set_view(&self, key: &ObjectKey, view: Option<StateView>) {
        let views = &mut self.lock().views;
        views.remove(key);
        views.extend(view.map(|view| (key.clone(), Arc::new(view))));
    }

    pub fn refused_upload(&self, key: &ObjectKey) -> Option<Problem> {
        let refused = &self.lock().refused_uploads;
        [(Sent::State, "state"), (Sent::Journal, "journal")].into_iter().find_map(|(sent, what)| {
            let Problem { reason, message, .. } = refused.get(&(key.clone(), sent))?;
            Some(Problem::retry(reason, format!("The runner holds a {what} that can't be stored yet: {message}")))
        })
    }

    pub(super) fn note_upload(&self, key: &ObjectKey, sent: Sent, problem: Option<&Problem>) {
        let before = match problem {
            Some(problem) => self.lock().refused_uploads.insert((key.clone(), sent), problem.clone()),
            None => self.lock().refused_uploads.remove(&(key.clone(), sent)),
        };
        if before.as_ref() != problem {
            self.wake(key);
        }
    }

    pub(super) fn count_run(&self, run: &Run<Arc<Order>>, report: &Report, phases: &str) {
        let timed = phases.split(',').filter_map(|phase| phase.split_once('='));
        for (phase, seconds) in timed.filter_map(|(phase, seconds)| Some((phase, seconds.parse().ok()?))) {
            self.metrics.spent(phase, Duration::try_from_secs_f64(seconds).unwrap_or_default());
        }
        let job = if matches!(run.order.purpose, Purpose::Plan) { "plan" } else { "apply" };
        let took = Timestamp::now().duration_since(run.since).unsigned_abs();
        self.metrics.ran(job, !matches!(report, Report::Failed(_)), took);
    }

    /// Notes a word from the runner, and wakes its object if that is news.
    pub(super) fn hear(&self, key: &ObjectKey, runner: &str, note: impl FnOnce(&mut Contact)) {
        let is_news = self.edit(|Inner { queue, .. }| {
            let known = queue.contacts.remove(key).filter(|contact| contact.runner == runner);
            let mut contact = Contact::new(runner, known.as_ref().map_or(0, |known| known.polls), Timestamp::now());
            note(&mut contact);
            let is_news = known.is_none_or(|known| known.is_in_earlier_session != contact.is_in_earlier_session);
            queue.contacts.insert(key.clone(), contact);
            is_news
        });
        if is_news {
            self.wake(key);
        }
    }

    /// Counts a request for work as open, until the returned value is dropped.
    pub(super) fn open_poll(self: &Arc<Self>, key: &ObjectKey, runner: &str) -> OpenPoll {
        self.hear(key, runner, |contact| contact.polls += 1);
        OpenPoll { runs: self.clone(), key: key.clone(), runner: runner.to_owned() }
    }

    /// The object's run, if its turn has come and `runner` is the one to take it.
    pub(super) fn start(&self, key: &ObjectKey, runner: &str) -> Option<Arc<Order>> {
        let mut inner = self.lock();
        let queued_at = inner.queue.runs.get(key).filter(|run| run.runner.as_deref() == Some(runner))?.queued_at;
        let order = inner.queue.start(key, Timestamp::now())?;
        self.metrics.waited(Timestamp::now().duration_since(queued_at).unsigned_abs());
        // The next in line may have been waiting only for this one.
        self.changed.notify_waiters();
        Some(order)
    }

    pub(super) fn edit_run<T>(
        &self,
        key: &ObjectKey,
        id: &str,
        change: impl FnOnce(&mut Run<Arc<Order>>) -> T,
    ) -> Option<T> {
        self.edit(|inner| inner.queue.runs.get_mut(key).filter(|run| run.order.job.run == id).map(change))
    }

    pub fn wake(&self, key: &ObjectKey) {
        // It fails only during shutdown.
        let _ = self.wake.send(key.clone());
    }

    /// It goes through the whole queue, so a reconcile that changes nothing does without it.
    fn edit<T>(&self, change: impl FnOnce(&mut Inner) -> T) -> T {
        let mut inner = self.lock();
        let result = change(&mut inner);
        inner.queue.rebalance().iter().for_each(|key| self.wake(key));
        self.metrics.queue_changed(inner.queue.queued(), inner.queue.oldest(), inner.queue.places.len());
        self.changed.notify_waiters();
        result
    }

    fn lock(&self) -> MutexGuard<'_, Inner> {
        self.inner.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub(super) struct OpenPoll {
    runs: Arc<Runs>,
    key: ObjectKey,
    runner: String,
}

impl Drop for OpenPoll {
    fn drop(&mut self) {
        self.runs.edit(|inner| {
            if let Some(contact) =
                inner.queue.contacts.get_mut(&self.key).filter(|contact| contact.runner == self.runner)
            {
                (contact.polls, contact.last_heard) = (contact.polls.saturating_sub(1), Timestamp::now());
            }
            inner.queue.drop_stray_contact(&self.key);
        });
    }
}
