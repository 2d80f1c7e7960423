//! The controller around `decide`: its reads, in their real order, and its writes, one at a time.

use super::model::{Actions, Model, Names, StateFile};
use super::runner::{Process, Upload};
use crate::protocol::{Effects, Stage, Summary};
use crate::run::{Health, Phase};
use crate::store::{Apply, Hold, HoldReason, Lock, Plan};
use crate::terraform::approval::Mode;
use crate::terraform::decide::{PLAN_LIFETIME, Step, Wait, decide, later};
use crate::terraform::fixtures;
use crate::terraform::world::{Life, Run, Verdict, World};

/// What a crash loses, with `last_check`.
#[derive(Default)]
pub struct Memory {
    pub order: Option<Order>,
    /// What has been read so far, and the next turn's part.
    pub reconcile: Option<(Box<Reading>, Turn)>,
    pub beginning: Option<Beginning>,
    pub upload: Upload,
    /// What the last reconcile came to.
    pub wait: Option<Wait>,
}

pub struct Reading {
    world: World,
    generation: u64,
    wanted: Names,
}

#[derive(Clone, Copy)]
pub enum Turn {
    ReadLedger,
    ReadState,
    ReadLockAndRunner,
    Act,
}

#[derive(Clone)]
pub struct Order {
    pub run: Run,
    /// The one that took it.
    pub runner: String,
    pub wanted: Names,
    pub state: Option<StateFile>,
    /// What a plan found. `None` once it has ended means that it failed.
    pub outcome: Option<Actions>,
    /// The plan to apply, and what it was held for.
    pub approved: Option<(Plan, Option<Hold>)>,
    sends_unchanged: bool,
    generation: u64,
}

/// An apply on its way to the commit point.
pub struct Beginning {
    order: Order,
    stage: BeginStage,
}

enum BeginStage {
    Lock,
    Confirm,
    Swap,
}

impl Beginning {
    pub fn new(order: Order) -> Self {
        Self { order, stage: BeginStage::Lock }
    }
}

impl Model {
    pub fn restart(&mut self) {
        (self.memory, self.truth.last_check) = (Memory::default(), None);
    }

    pub fn fail_over(&mut self) {
        self.old_leader = self.memory.beginning.take().or(self.old_leader.take());
        self.restart();
    }

    /// Runners have left it, so an apply that it begins reaches none.
    pub fn wake_old_leader(&mut self) {
        self.old_leader = self.old_leader.take().and_then(|mut it| self.begin(&mut it).is_none().then_some(it));
    }

    pub fn is_applying(&self) -> bool {
        self.memory.beginning.is_some() || self.truth.ledger.apply.is_some()
    }

    pub fn reconcile(&mut self) {
        if self.is_released {
            return;
        }
        let Some((mut read, turn)) = self.memory.reconcile.take() else {
            let wanted = if self.truth.life == Life::Destroying { Names::new() } else { self.wanted.clone() };
            let read = Reading { world: self.observe(), generation: self.generation, wanted };
            self.memory.reconcile = Some((Box::new(read), Turn::ReadLedger));
            return;
        };
        let world = &mut read.world;
        let next = match turn {
            Turn::ReadLedger => {
                world.ledger = self.truth.ledger.clone();
                Turn::ReadState
            }
            Turn::ReadState => {
                world.state = Ok(self.read_state(&world.ledger));
                Turn::ReadLockAndRunner
            }
            Turn::ReadLockAndRunner => {
                (world.lock, world.now) = (self.truth.lock.clone(), self.truth.now);
                world.runner = self.runner.as_ref().map(Process::as_found);
                Turn::Act
            }
            Turn::Act => return self.act(*read),
        };
        self.memory.reconcile = Some((read, next));
    }

    fn act(&mut self, read: Reading) {
        let (step, world) = (decide(&read.world), &read.world);
        self.seen.insert(step.name());
        self.memory.wait = None;
        match step {
            Step::Wait(wait) => {
                self.tend_runner(world);
                self.memory.wait = Some(wait);
            }
            Step::Plan => self.submit(read, None),
            Step::Apply(plan) => self.submit(read, Some(*plan)),
            Step::Withdraw => drop(self.memory.order.take_if(|order| order.run.phase == Phase::Queued)),
            Step::Record => self.record(read.world),
            Step::CloseApply { run, failure, is_lost, .. } => {
                self.close_apply(&run, failure.stage, is_lost);
                self.end_run(&run);
            }
            Step::TakeBack(run) => {
                self.seen.insert("an apply taken back");
                self.truth.ledger.take_back(&run);
            }
            Step::MendState if self.state_digest() == world.ledger.state_digest() => {
                self.truth.ledger.unfinished_write = false;
            }
            Step::MendState => self.publish(self.state_of(world.ledger.state_digest().as_ref())),
            Step::FreeLock => {
                assert!(matches!(world.lock, Lock::Ours { .. }), "a person's lock is freed");
                if self.truth.lock == world.lock {
                    self.truth.lock = Lock::Free;
                }
            }
            Step::AdoptState => {
                let (found, ledger) = (world.state.as_ref().unwrap(), &mut self.truth.ledger);
                if ledger.apply.is_none() && ledger.state == world.ledger.state {
                    ledger.is_inherited |= ledger.state.is_none() && found.has_resources;
                    self.record_state(self.state_of(found.digest.as_ref()));
                }
            }
            // Closing the ledger is refused.
            Step::Release if self.truth.ledger.apply.is_some() => {}
            Step::Release => {
                assert!(!matches!(world.lock, Lock::Ours { .. }), "the object is let go, and leaves its lock");
                assert!(self.cloud.is_empty(), "the object is let go, and leaves {:?}", self.cloud);
                (self.is_released, self.old_leader) = (true, None);
            }
            step => panic!("nothing calls for {step:?}"),
        }
    }

    fn tend_runner(&mut self, world: &World) {
        let Some(run) = world.run.as_ref().filter(|_| world.ledger.apply.is_none()) else { return };
        let runner = world.runner.as_ref().filter(|runner| runner.health == Health::Running);
        match (run.phase, self.memory.order.as_mut()) {
            (Phase::Queued, _) if runner.is_none() => self.runner = Some(Process::new(self.new_id())),
            (Phase::Running, Some(order)) if runner.is_none_or(|runner| runner.id != order.runner) => {
                order.run.phase = Phase::Ended;
            }
            _ => {}
        }
    }

    fn submit(&mut self, Reading { world, generation, wanted }: Reading, plan: Option<Plan>) {
        if let Some(order) = &self.memory.order {
            assert!(world.run.is_some() && plan.is_none() && order.approved.is_none(), "two runs at once");
            if order.run.phase != Phase::Queued {
                return;
            }
        }
        self.runs += 1;
        let run = fixtures::run(&world, plan.as_ref().map(|plan| plan.id.clone()), Phase::Queued);
        let is_first = world.ledger.settled.as_ref() != Some(&run.basis.inputs);
        self.memory.order = Some(Order {
            state: self.state_of(run.basis.state.as_ref()),
            run: Run { id: format!("run {}", self.runs), ..run },
            runner: String::new(),
            wanted,
            outcome: None,
            approved: plan.map(|plan| (plan, world.hold())),
            sends_unchanged: is_first && world.approves_any_plan() && world.life == Life::Alive,
            generation,
        });
    }

    fn record(&mut self, mut world: World) {
        let Some(order) = self.memory.order.take().filter(|it| world.basis().as_ref() == Some(&it.run.basis)) else {
            return;
        };
        let (basis, mut ledger) = (&order.run.basis, self.truth.ledger.clone());
        let verdict = match &order.outcome {
            None => Verdict::Failed(fixtures::failure()),
            Some(actions) if *actions == Actions::default() && !order.sends_unchanged => {
                ledger.withdraw_plan();
                ledger.settled = Some(basis.inputs.clone());
                if world.life == Life::Alive {
                    ledger.lift_answered_hold(&basis.inputs);
                }
                Verdict::NoDrift
            }
            Some(actions) => {
                let changes = [("all".to_owned(), format!("{actions:?}"))].into();
                let effects = Effects { changes, ..Effects::default() };
                let is_saved = ledger.plan.as_ref().is_some_and(|saved| saved.id == ledger.plan_id(basis, &effects));
                if !is_saved {
                    ledger.withdraw_plan();
                }
                let summary = Summary { add: actions.create.len() as u32, ..Summary::default() };
                let plan = Plan {
                    id: ledger.plan_id(basis, &effects),
                    basis: basis.clone(),
                    confirmed_at: world.now,
                    changes: (*actions != Actions::default()).then_some(summary),
                    ..Plan::default()
                };
                if ledger.applies == basis.applies && (!is_saved || world.approves(&plan)) {
                    let is_new = self.plans.insert(plan.id.clone(), actions.clone()).is_none();
                    assert!(is_saved || is_new, "the id of a plan that had stopped waiting has come back");
                    ledger.plan = Some(plan.clone());
                }
                Verdict::Planned(Box::new(plan))
            }
        };
        if ledger.applies == basis.applies {
            self.truth.ledger = ledger;
        }
        fixtures::check(&mut world, verdict);
        self.truth.last_check = world.last_check;
    }

    /// Takes one step towards the commit point. At the end, says whether the apply has begun.
    pub fn begin(&mut self, Beginning { order, stage }: &mut Beginning) -> Option<bool> {
        let ((plan, hold), run) = (order.approved.clone().unwrap(), order.run.id.clone());
        match stage {
            BeginStage::Lock => {
                if self.truth.lock != Lock::Free || self.truth.now > later(plan.confirmed_at, PLAN_LIFETIME) {
                    return Some(false);
                }
                (self.truth.lock, *stage) = (Lock::Ours { run }, BeginStage::Confirm);
            }
            BeginStage::Confirm => {
                if self.state_digest() != plan.basis.state || self.generation != order.generation {
                    self.seen.insert("a begin refused by what it read");
                    return Some(false);
                }
                self.assert_approved(&plan.id);
                *stage = BeginStage::Swap;
            }
            BeginStage::Swap => {
                let was_idle = self.truth.ledger.apply.is_none();
                let apply = Apply {
                    run,
                    runner: order.runner.clone(),
                    plan,
                    began_at: self.truth.now,
                    hold,
                    ..Apply::default()
                };
                if !self.truth.ledger.begin_apply(apply) {
                    self.seen.insert("a begin refused by the ledger");
                    return Some(false);
                }
                assert!(was_idle, "two applies at once");
                self.record_state(order.state.clone());
                return Some(true);
            }
        }
        None
    }

    /// The first promise, judged without `decide` or `Approval`.
    fn assert_approved(&mut self, id: &str) {
        let World { approval, life, suspended, .. } = &self.truth;
        assert!(!suspended && matches!(approval.mode, Mode::Auto | Mode::Manual), "nothing may be applied");
        if approval.ids.iter().any(|it| it == id) {
            assert_eq!(self.reviewed[id].actions, self.plans[id], "this is not what was approved");
            self.seen.insert("a plan applied by its id");
        } else {
            assert!(approval.mode == Mode::Auto || *life == Life::Destroying, "{id} is not approved");
            self.seen.insert("a plan applied under auto");
        }
    }

    fn close_apply(&mut self, run: &str, stage: Stage, is_lost: bool) {
        let ledger = &mut self.truth.ledger;
        let creates = ledger.apply.iter().flat_map(|apply| &apply.plan.changes).any(|changes| changes.add > 0);
        let is_held = stage == Stage::Interrupted && (is_lost || creates);
        if is_lost {
            ledger.lose_run(run);
        }
        let hold = is_held.then(|| fixtures::hold(HoldReason::ApplyInterrupted));
        ledger.end_apply(run, Some(fixtures::failure()), hold, self.truth.now);
    }

    pub fn end_run(&mut self, run: &str) {
        self.memory.order.take_if(|order| order.run.id == run && order.run.phase != Phase::Ended);
    }

    /// Writes the canonical Secret.
    pub fn publish(&mut self, state: Option<StateFile>) {
        let recorded = self.truth.ledger.state.as_ref().unwrap();
        assert!(matches!(self.truth.lock, Lock::Ours { .. }), "a state is written without the lock");
        let is_ours = [self.truth.ledger.state_digest(), recorded.parent.clone()].contains(&self.state_digest());
        assert!(is_ours, "a person's state is overwritten");
        self.state = state;
    }
}
