//! The runner, and what the controller does for its requests.

use super::controller::{Beginning, Order};
use super::model::{Actions, Model, Names, StateFile};
use crate::run::{Health, Phase, Runner};
use crate::store::Lock;
use crate::terraform::fixtures;

pub struct Process {
    id: String,
    is_killed: bool,
    job: Option<Job>,
}

enum Job {
    Plan(Box<Order>),
    Apply(Applying),
}

struct Applying {
    run: String,
    left: Actions,
    state: StateFile,
    is_sent: bool,
}

/// The next write for a state that the runner is sending.
#[derive(Clone, Copy, Default)]
pub enum Upload {
    #[default]
    Record,
    Publish,
    Finish,
}

impl Process {
    pub fn new(id: u32) -> Self {
        Self { id: format!("runner {id}"), is_killed: false, job: None }
    }

    pub fn as_found(&self) -> Runner {
        let health = if self.is_killed { Health::Ended("OOMKilled".into()) } else { Health::Running };
        Runner { id: self.id.clone(), ..fixtures::runner(health) }
    }

    pub fn is_asking(&self) -> bool {
        !self.is_killed && self.job.is_none()
    }
}

impl Model {
    /// A runner that is lost can't even be found.
    pub fn kill_runner(&mut self, is_lost: bool) {
        self.runner = self.runner.take().filter(|_| !is_lost).map(|it| Process { is_killed: true, job: None, ..it });
        self.memory.upload = Upload::default();
    }

    pub fn work(&mut self) {
        if let Some(mut beginning) = self.memory.beginning.take() {
            match self.begin(&mut beginning) {
                None => self.memory.beginning = Some(beginning),
                Some(true) => self.memory.order.iter_mut().for_each(|order| order.run.phase = Phase::Running),
                Some(false) => self.memory.order = None,
            }
            return;
        }
        let Some(mut runner) = self.runner.take_if(|runner| !runner.is_killed && !self.is_released) else { return };
        runner.job = match runner.job.take() {
            None => self.ask(&runner.id),
            Some(Job::Plan(order)) => {
                self.plan(&order);
                None
            }
            Some(Job::Apply(applying)) => self.apply(applying).map(Job::Apply),
        };
        self.runner = Some(runner);
    }

    fn ask(&mut self, runner: &str) -> Option<Job> {
        let order = self.memory.order.as_mut()?;
        if order.run.phase == Phase::Queued {
            order.runner = runner.to_owned();
            order.run.phase = if order.approved.is_some() { Phase::Starting } else { Phase::Running };
            self.memory.beginning = order.approved.is_some().then(|| Beginning::new(order.clone()));
            return None;
        }
        let order = (order.run.phase == Phase::Running && order.runner == runner).then(|| order.clone())?;
        let Some((plan, _)) = &order.approved else { return Some(Job::Plan(Box::new(order))) };

        assert!(self.begun.insert(plan.id.clone()), "a plan is applied twice");
        assert_eq!(self.state, order.state, "a plan of another state is applied");
        let untracked = self.untracked();
        if !untracked.is_empty() {
            let was_told = self.reviewed.get(&plan.id).is_some_and(|reviewed| reviewed.was_in_doubt);
            assert!(was_told, "{untracked:?} may be made twice, and no person was told");
            // The person has dealt with them, as the hold asks.
            self.cloud.retain(|id, _| !untracked.contains(id));
            self.seen.insert("a held plan applied");
        }
        let (left, state) = (self.plans[&plan.id].clone(), order.state.unwrap_or_default());
        Some(Job::Apply(Applying { run: order.run.id, left, state, is_sent: true }))
    }

    fn plan(&mut self, order: &Order) {
        let resources = order.state.iter().flat_map(|state| &state.resources);
        let existing: Names = resources.filter(|(_, id)| self.cloud.contains_key(id)).map(|(name, _)| *name).collect();
        let actions = Actions { create: &order.wanted - &existing, delete: &existing - &order.wanted };
        if let Some(queued) = self.memory.order.as_mut().filter(|queued| queued.run.id == order.run.id) {
            (queued.run.phase, queued.outcome) = (Phase::Ended, Some(actions));
        }
    }

    /// Takes one step, and gives the job back unless that was its last.
    fn apply(&mut self, mut job: Applying) -> Option<Applying> {
        let is_recorded = self.truth.ledger.apply.as_ref().is_some_and(|apply| apply.run == job.run);
        if !job.is_sent {
            assert!(is_recorded, "an apply was closed while its runner had a state to send");
            job.is_sent = self.store(&job.state);
            return Some(job);
        }
        if let Some(name) = job.left.delete.pop_first() {
            self.cloud.remove(&job.state.resources.remove(&name).unwrap());
        } else if let Some(name) = job.left.create.pop_first() {
            let id = self.new_id();
            assert!(self.cloud.values().all(|it| *it != name), "{name} is made twice");
            self.cloud.insert(id, name);
            job.state.resources.insert(name, id);
        } else if is_recorded {
            self.truth.ledger.end_apply(&job.run, None, None, self.truth.now);
            return Some(job);
        } else {
            self.end_run(&job.run);
            return None;
        }
        assert!(is_recorded && self.truth.lock == Lock::Ours { run: job.run.clone() }, "an apply runs unguarded");
        (job.state.serial, job.is_sent) = (job.state.serial + 1, false);
        Some(job)
    }

    /// Makes one write, and says whether it was the last.
    fn store(&mut self, state: &StateFile) -> bool {
        self.memory.upload = match self.memory.upload {
            Upload::Record => {
                self.record_state(Some(state.clone()));
                self.truth.ledger.unfinished_write = true;
                Upload::Publish
            }
            Upload::Publish => {
                self.publish(Some(state.clone()));
                Upload::Finish
            }
            Upload::Finish => {
                self.truth.ledger.unfinished_write = false;
                Upload::Record
            }
        };
        matches!(self.memory.upload, Upload::Record)
    }
}
