//! All that there is: the object, what is stored, the cloud, and what each actor has in hand.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::json;

use super::controller::{Beginning, Memory};
use super::people::Reviewed;
use super::runner::Process;
use crate::store::{HoldReason, Ledger, Standing};
use crate::terraform::fixtures;
use crate::terraform::world::{Life, State, World};

/// Resources, as a module names them.
pub type Names = BTreeSet<u8>;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct StateFile {
    pub serial: u64,
    /// The id of each, by its name.
    pub resources: BTreeMap<u8, u32>,
}

impl StateFile {
    pub fn digest(&self) -> String {
        format!("{} {:?}", self.serial, self.resources)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Actions {
    pub create: Names,
    pub delete: Names,
}

pub struct Model {
    /// The time, the object, the ledger and the lock as they are. [`Self::observe`] fills in the rest.
    pub truth: World,
    /// Counts changes to the object.
    pub generation: u64,
    /// What the last commit asks for.
    pub wanted: Names,
    /// The canonical Secret.
    pub state: Option<StateFile>,
    /// Every state that there has been, by its digest.
    pub states: BTreeMap<String, StateFile>,
    /// Every plan that was ever saved, by its id.
    pub plans: BTreeMap<String, Actions>,
    /// The name of each resource that exists, by its id.
    pub cloud: BTreeMap<u32, u8>,
    pub is_released: bool,

    pub memory: Memory,
    pub old_leader: Option<Beginning>,
    pub runner: Option<Process>,
    pub reviewed: BTreeMap<String, Reviewed>,

    /// The plans that a runner has been given to apply.
    pub begun: BTreeSet<String>,
    pub runs: u32,
    pub turns_without_rest: usize,
    pub seen: BTreeSet<&'static str>,
    last_id: u32,
}

impl Model {
    /// A new object in manual mode.
    pub fn new() -> Self {
        let mut truth = fixtures::world(&[]);
        // With a fixed key, a history always gives the same plan ids.
        (truth.ledger.state, truth.ledger.key) = (None, "key".into());
        Self {
            truth,
            generation: 0,
            wanted: Names::from([0, 1]),
            state: None,
            states: BTreeMap::new(),
            plans: BTreeMap::new(),
            cloud: BTreeMap::new(),
            is_released: false,
            memory: Memory::default(),
            old_leader: None,
            runner: None,
            reviewed: BTreeMap::new(),
            begun: BTreeSet::new(),
            runs: 0,
            turns_without_rest: 0,
            seen: BTreeSet::new(),
            last_id: 0,
        }
    }

    pub fn new_id(&mut self) -> u32 {
        self.last_id += 1;
        self.last_id
    }

    /// The world, read all at once.
    pub fn observe(&self) -> World {
        let mut world = self.truth.clone();
        world.run = self.memory.order.as_ref().map(|order| order.run.clone());
        world.runner = self.runner.as_ref().map(Process::as_found);
        world.runner_is_asking = self.runner.as_ref().is_some_and(Process::is_asking);
        world.state = Ok(self.read_state(&world.ledger));
        let is_destroy = world.life == Life::Destroying;
        for desired in world.desired.iter_mut() {
            (desired.inputs, desired.destroy) = (format!("{:?} {is_destroy}", self.wanted), is_destroy);
        }
        world
    }

    pub fn read_state(&self, ledger: &Ledger) -> State {
        let digest = self.state_digest();
        let standing = match (&ledger.state, &self.state) {
            _ if digest == ledger.state_digest() => Standing::Recorded,
            (Some(_), None) => Standing::Diverged(fixtures::hold(HoldReason::StateVanished)),
            (Some(recorded), Some(found)) if found.serial <= recorded.serial => {
                Standing::Diverged(fixtures::hold(HoldReason::StateReplaced))
            }
            _ => Standing::Newer,
        };
        let has_resources = self.state.as_ref().is_some_and(|state| !state.resources.is_empty());
        State { digest, has_resources, standing, ..self.truth.state.clone().unwrap() }
    }

    pub fn state_digest(&self) -> Option<String> {
        self.state.as_ref().map(StateFile::digest)
    }

    pub fn state_of(&self, digest: Option<&String>) -> Option<StateFile> {
        digest.map(|digest| self.states[digest].clone())
    }

    /// Makes `state` the ledger's.
    pub fn record_state(&mut self, state: Option<StateFile>) {
        let parent = self.truth.ledger.state_digest();
        if parent != state.as_ref().map(StateFile::digest) {
            let version = state.as_ref().map(|state| {
                let stored = json!({"digest": state.digest(), "parts": 1});
                json!({"stored": stored, "lineage": "lineage", "serial": state.serial, "parent": parent})
            });
            self.truth.ledger.state = serde_json::from_value(json!(version)).unwrap();
            self.states.extend(state.map(|state| (state.digest(), state)));
        }
    }

    /// The ids of the resources that the canonical state lacks.
    pub fn untracked(&self) -> Vec<u32> {
        let is_tracked = |id: &u32| self.state.iter().any(|state| state.resources.values().any(|it| it == id));
        self.cloud.keys().copied().filter(|id| !is_tracked(id)).collect()
    }

    pub fn is_in_doubt(&self) -> bool {
        self.observe().hold().is_some_and(|hold| hold.reason.doubts_state())
    }

    /// The second promise.
    pub fn assert_nothing_is_lost(&mut self) {
        let (ledger, untracked) = (&self.truth.ledger, self.untracked());
        if ledger.apply.is_none() && !ledger.unfinished_write && !untracked.is_empty() {
            assert!(self.is_in_doubt(), "{untracked:?} are in no state, and nothing is held");
            self.seen.insert("a resource outside the state");
        }
    }
}
