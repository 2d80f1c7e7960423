//! The real `decide` and ledger in a simulated world, whose actors take turns one read or write at a time.
//!
//! The model checks the promises as it goes: only the approved plan is applied, and once; and nothing
//! exists outside the state unless a hold says so.

mod controller;
mod model;
mod people;
mod runner;

use std::cell::RefCell;
use std::collections::BTreeSet;

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{RngSeed, TestRunner};

use self::model::{Model, Names};
use self::people::Deed;
use crate::store::Lock;
use crate::terraform::decide::Wait;
use crate::terraform::fixtures::{Fact, INTERVAL, RETRY};
use crate::terraform::world::{Life, Obstacle};

/// `PROPTEST_RNG_SEED` and `PROPTEST_CASES` set others.
const SEED: u64 = 1;
const HISTORIES: u32 = 1000;
/// Far more than the longest way to rest takes.
const MOST_TURNS: usize = 400;

#[derive(Clone, Debug)]
enum Event {
    /// Every actor has this many turns.
    Calm(usize),
    /// The reconcile alone, so that the others are slow.
    Reconcile(usize),
    /// The runner and its requests alone, so that what a reconcile has read goes stale.
    Work(usize),
    /// Calm, until an apply is about to begin or has.
    UntilApply,
    Pass(u64),
    Person(Deed),
    Drift(u8),
    Crash,
    /// A new leader takes over, and the old one stands still wherever it was in beginning an apply.
    Failover,
    OldLeaderWakes,
    KillRunner,
    LoseRunner,
}

impl Model {
    fn after(events: &[Event]) -> Self {
        let mut model = Self::new();
        for event in events {
            model.undergo(event);
        }
        model
    }

    fn undergo(&mut self, event: &Event) {
        match event {
            _ if self.is_released => {}
            Event::Calm(turns) => (0..*turns).for_each(|_| self.take_turns()),
            Event::Reconcile(turns) => (0..*turns).for_each(|_| self.reconcile()),
            Event::Work(turns) => (0..*turns).for_each(|_| self.work()),
            Event::UntilApply => {
                self.memory.wait = None;
                while !self.is_released && !self.is_applying() && !self.is_at_rest() {
                    self.take_turns();
                }
            }
            Event::Pass(seconds) => Fact::After(*seconds).befall(&mut self.truth),
            Event::Person(deed) => self.person_does(deed),
            Event::Drift(name) => self.cloud.retain(|_, it| it != name),
            Event::Crash => self.restart(),
            Event::Failover => self.fail_over(),
            Event::OldLeaderWakes => self.wake_old_leader(),
            Event::KillRunner => self.kill_runner(false),
            Event::LoseRunner => self.kill_runner(true),
        }
        self.assert_nothing_is_lost();
    }

    fn take_turns(&mut self) {
        self.reconcile();
        self.work();
        self.turns_without_rest = if self.is_at_rest() || self.is_released { 0 } else { self.turns_without_rest + 1 };
        assert!(self.turns_without_rest < 10 * MOST_TURNS, "it never comes to rest: {:?}", self.observe());
    }

    fn is_at_rest(&self) -> bool {
        self.memory.wait.as_ref().is_some_and(|wait| !matches!(wait, Wait::Planning | Wait::Applying))
    }

    /// Goes on until a reconcile that began after this call finds nothing to do.
    fn settle(&mut self) {
        (self.memory.wait, self.memory.reconcile) = (None, None);
        for _ in 0..MOST_TURNS {
            if self.is_released || self.is_at_rest() {
                return self.assert_nothing_is_lost();
            }
            self.take_turns();
        }
        panic!("it never comes to rest: {:?}", self.observe());
    }

    fn settle_after(&mut self, seconds: u64) {
        Fact::After(seconds).befall(&mut self.truth);
        self.settle();
    }

    /// The disturbances stop, and a person approves the one plan that may then be waiting.
    fn recover(&mut self) {
        while self.old_leader.is_some() {
            self.wake_old_leader();
        }
        [Deed::Unlock, Deed::Suspend(false), Deed::Set(Fact::Manual)].iter().for_each(|deed| self.person_does(deed));
        self.settle();
        self.settle_after(INTERVAL);
        self.person_does(&Deed::Approve);
        self.settle();
    }

    fn assert_converged(&self) {
        if self.is_released {
            return;
        }
        let (world, wait) = (self.observe(), self.memory.wait.as_ref());
        assert_eq!(world.lock, Lock::Free);
        assert!(world.ledger.apply.is_none() && !world.ledger.unfinished_write);
        if world.life == Life::Destroying {
            let is_held = matches!(wait, Some(Wait::Blocked(Obstacle::Problem(it))) if it.reason == "DeletionHeld");
            return assert!(is_held, "{wait:?}");
        }
        assert!(matches!(wait, Some(Wait::Rest { finding, .. }) if finding.problem().is_none()), "{wait:?}");
        let untracked = self.untracked();
        let mut names: Vec<_> = self.cloud.iter().filter(|(id, _)| !untracked.contains(id)).map(|it| *it.1).collect();
        names.sort();
        assert_eq!(names, Vec::from_iter(self.wanted.clone()));
    }
}

fn any_event() -> impl Strategy<Value = Event> {
    let deed = prop_oneof![
        6 => prop::collection::btree_set(0..3u8, 0..=3).prop_map(|names: Names| Deed::Commit(names)),
        8 => Just(Deed::Approve),
        2 => (0..4usize).prop_map(Deed::ApproveAgain),
        2 => select(vec![Deed::ApproveAnother, Deed::ApproveTooFewDigits, Deed::Revoke]),
        4 => select(vec![Fact::Auto, Fact::Auto, Fact::Auto, Fact::Manual, Fact::Manual, Fact::PlanOnly]).prop_map(Deed::Set),
        3 => prop::bool::weighted(0.3).prop_map(Deed::Suspend),
        4 => select(vec![Deed::Lock, Deed::Unlock, Deed::Unlock, Deed::Unlock]),
        2 => (0..4u8).prop_map(Deed::Write),
        1 => (0..4usize).prop_map(Deed::Restore),
    ];
    prop_oneof![
        12 => (1..16usize).prop_map(Event::Calm),
        8 => (1..12usize).prop_map(Event::Reconcile),
        10 => (1..7usize).prop_map(Event::Work),
        16 => Just(Event::UntilApply),
        4 => select(vec![RETRY, RETRY, 300, INTERVAL]).prop_map(Event::Pass),
        30 => deed.prop_map(Event::Person),
        2 => (0..3u8).prop_map(Event::Drift),
        3 => Just(Event::Crash),
        4 => Just(Event::Failover),
        3 => Just(Event::OldLeaderWakes),
        3 => Just(Event::KillRunner),
        1 => Just(Event::LoseRunner),
    ]
}

/// A third of them have the object deleted somewhere.
fn any_history() -> impl Strategy<Value = Vec<Event>> {
    (prop::collection::vec(any_event(), 0..80), 0..120usize).prop_map(|(mut events, place)| {
        if place < events.len() {
            events.insert(place, Event::Person(Deed::Set(Fact::Destroying)));
        }
        events
    })
}

/// Returns all that was seen to happen.
fn for_each_history(count: u32, check: impl Fn(&mut Model)) -> BTreeSet<&'static str> {
    let mut config = ProptestConfig { failure_persistence: None, ..ProptestConfig::default() };
    if config.rng_seed == RngSeed::Random {
        config.rng_seed = RngSeed::Fixed(SEED);
    }
    if std::env::var_os("PROPTEST_CASES").is_none() {
        config.cases = count;
    }
    let seen = RefCell::new(BTreeSet::new());
    let result = TestRunner::new(config).run(&any_history(), |events| {
        let mut model = Model::after(&events);
        check(&mut model);
        seen.borrow_mut().append(&mut model.seen);
        Ok(())
    });
    result.unwrap_or_else(|failure| panic!("{failure}"));
    seen.into_inner()
}

#[test]
fn the_promises_hold_through_any_history_and_then_it_converges_and_goes_quiet() {
    let seen = for_each_history(HISTORIES, |model| {
        model.recover();
        model.assert_converged();
        if model.truth.life == Life::Alive {
            model.settle_after(INTERVAL);
            let stored = |model: &Model| (model.truth.ledger.clone(), model.state.clone(), model.cloud.clone());
            let (before, runs) = (stored(model), model.runs);
            for (pause, checks) in [(INTERVAL - 1, 0), (1, 1), (0, 1), (INTERVAL, 2)] {
                model.settle_after(pause);
                assert_eq!((model.runs - runs, &stored(model)), (checks, &before));
            }
        }
    });
    // Else the histories are too tame to show anything.
    let expected = [
        "record",
        "close apply",
        "mend state",
        "free lock",
        "adopt state",
        "withdraw",
        "release",
        "a resource outside the state",
        "an apply taken back",
        "a held plan applied",
        "a plan applied by its id",
        "a plan applied under auto",
        "a begin refused by what it read",
        "a begin refused by the ledger",
    ];
    assert_eq!(expected.into_iter().filter(|it| !seen.contains(it)).collect::<Vec<_>>(), [""; 0], "never happened");
}

#[test]
fn an_approval_left_in_place_does_not_repair_the_same_drift_again() {
    let seen = for_each_history(HISTORIES / 10, |model| {
        model.person_does(&Deed::Commit(Names::from([0])));
        model.recover();
        for approves in [true, false].into_iter().filter(|_| model.truth.life == Life::Alive).collect::<Vec<_>>() {
            model.cloud.clear();
            model.settle_after(INTERVAL);
            if approves {
                model.person_does(&Deed::Approve);
                model.settle();
            }
            assert_eq!(model.cloud.len(), usize::from(approves));
            model.seen.insert("drift");
        }
    });
    assert!(seen.contains("drift"));
}
