//! Worlds for the tests of `decide` and `status`, each built from a list of facts.

use std::time::Duration;

use jiff::Timestamp;
use proptest::prelude::*;

use super::approval::{Approval, Mode};
use super::decide::later;
use super::world::{Desired, Finding, Life, Obstacle, Options, Reported, Run, State, Verdict, World, Writer};
use crate::conditions::{Problem, status_time};
use crate::freeze::{Frozen, Scope};
use crate::protocol::{OneOff, OneOffAction, Summary};
use crate::run::{Health, Phase, Priority, Runner};
use crate::store::{Apply, Basis, Cancellation, Hold, HoldReason, Ledger, Lock, Plan, Standing};

pub const ID: &str = "plan-0123456789ab";
pub const INTERVAL: u64 = 600;
pub const RETRY: u64 = 15;

/// Declares `Fact`, with what each does to the world.
macro_rules! facts {
    ($world:ident; $($name:ident $(($value:ident: $type:ty = $samples:expr))? => $effect:expr,)*) => {
        #[derive(Clone, Copy, Debug)]
        pub enum Fact { $($name $(($type))?,)* }

        impl Fact {
            pub fn befall(self, $world: &mut World) {
                match self { $(Self::$name $(($value))? => $effect,)* }
            }
        }

        pub fn any_fact() -> impl Strategy<Value = Fact> {
            let mut all = Vec::new();
            $(all.extend(facts!(@samples $name $($samples)?));)*
            prop::sample::select(all)
        }
    };
    (@samples $name:ident) => { [Fact::$name] };
    (@samples $name:ident $samples:expr) => { $samples.map(Fact::$name) };
}

const HOLDS: [HoldReason; 2] = [HoldReason::Takeover, HoldReason::ApplyInterrupted];
const PHASES: [Phase; 4] = [Phase::Queued, Phase::Starting, Phase::Running, Phase::Ended];

facts! { world;
    After(seconds: u64 = [RETRY, 300, INTERVAL]) => world.now = later(world.now, Duration::from_secs(seconds)),
    Auto => set_mode(world, Mode::Auto),
    Manual => set_mode(world, Mode::Manual),
    // Observing never gives `Destroying` in a mode that can't apply.
    Disabled => if world.life != Life::Destroying { set_mode(world, Mode::Disabled) },
    PlanOnly => if world.life != Life::Destroying { set_mode(world, Mode::PlanOnly) },
    Ceded => world.is_ceded = true,
    OtherWriter => world.writer = Writer::Other("other".into()),
    Destroying => if world.approval.mode.can_apply() { world.life = Life::Destroying },
    Leaving => world.life = Life::Leaving,
    Approved => world.approval.ids.push(ID.into()),
    ApprovedAnother => world.approval.ids.push("plan-ffffffffffff".into()),
    Suspended => world.suspended = true,
    Requested => world.request = Some("now".into()),
    AppliedElsewhere => world.applied_elsewhere = true,

    NewInputs => world.desired.iter_mut().for_each(|desired| desired.inputs += "+"),
    NewRevision => world.desired.iter_mut().for_each(|desired| desired.revision = "main@2".into()),
    OwnBackend => world.desired.iter_mut().for_each(|desired| desired.own_state = Some("backend.tf".into())),
    BadSpec => world.desired = Err(bad_spec().into()),
    Unfetched => world.desired = Err(Obstacle::Passing("Waiting for the source".into())),

    FrozenUntil(seconds: Option<u64> = [None, Some(100)]) => world.desired.iter_mut().for_each(|desired| {
        desired.frozen = Some(Frozen { scope: Scope::Cluster, name: "it".into(), until: seconds.map(at), by: None, reason: None })
    }),
    Thawed => world.desired.iter_mut().for_each(|desired| desired.frozen = None),
    CancelAsked => world.cancellation = Some(cancellation(world)),
    Cancelled => {
        world.now = later(world.now, Duration::from_secs(1));
        world.ledger.cancel(&cancellation(world));
        world.cancellation = None
    },
    ReplaceAsked => if world.approval.mode.can_apply() {
        let one_off = OneOff { action: OneOffAction::Replace, address: "a.b".parse().unwrap(), at: world.now, by: None };
        world.desired.iter_mut().for_each(|desired| desired.one_offs = vec![one_off.clone()])
    },
    ReplaceWithdrawn => world.desired.iter_mut().for_each(|desired| desired.one_offs.clear()),

    Edited => (world.ledger.is_edited, world.ledger.plan) = (true, None),
    NoState => find_state(world, None, Standing::Recorded),
    NewerState => find_state(world, Some("newer"), Standing::Newer),
    VanishedState => find_state(world, None, Standing::Diverged(hold(HoldReason::StateVanished))),
    UnreadableState => world.state = Err(failure()),
    UnfinishedWrite => world.ledger.unfinished_write = true,
    Held(reason: HoldReason = HOLDS) => world.ledger.hold = Some(hold(reason)),
    OurLock => world.lock = Lock::Ours { run: "run".into() },
    ForeignLock => world.lock = Lock::Foreign { id: "uuid".into(), who: "someone@laptop".into() },

    Checked => check(world, Verdict::NoDrift),
    CheckFailed => check(world, Verdict::Failed(failure())),
    Planned => {
        world.ledger.plan = Some(plan(world));
        check(world, Verdict::Planned(Box::new(plan(world))))
    },
    PlanLost => world.ledger.plan = None,
    ApplyBegun => if let Some(plan) = world.ledger.plan.clone() {
        let hold = world.hold();
        world.ledger.begin_apply(Apply { run: "run".into(), runner: "runner".into(), plan, began_at: world.now, hold, ..Apply::default() });
    },
    ApplySucceeded => world.ledger.end_apply("run", None, None, world.now),
    ApplyFailed => world.ledger.end_apply("run", Some(failure()), None, world.now),
    CheckReported => world.reported.last_check_at = Some(status_time(world.now).0),
    Restarted => (world.last_check, world.run) = (None, None),

    PlanRun(phase: Phase = PHASES) => world.run = Some(run(world, None, phase)),
    ApplyRun(phase: Phase = PHASES) => world.run = Some(run(world, Some(ID.into()), phase)),
    GlassRun(phase: Phase = PHASES) => world.run = Some(Run { breaks_glass: true, ..run(world, None, phase) }),
    SessionWanted => world.wants_session = true,
    SessionInherited => world.inherits_session = true,
    RunnerAsks => world.runner_is_asking = true,
    RunnerMissing => world.runner = None,
    RunnerReplaced => world.runner.iter_mut().for_each(|runner| runner.id = "another".into()),
    RunnerStopping => world.runner = Some(runner(Health::Stopping)),
    RunnerKilled => world.runner = Some(runner(Health::Ended("OOMKilled".into()))),
    RunnerUnscheduled => world.runner = Some(runner(Health::Starting(Some("Unschedulable".into())))),
}

/// An object in manual mode, with a state and a warm runner, that nothing is known about but `facts`.
pub fn world(facts: &[Fact]) -> World {
    let mut world = World {
        now: at(0),
        life: Life::Alive,
        dependants: Vec::new(),
        is_ceded: false,
        suspended: false,
        holds_first_apply: false,
        is_own_backend: false,
        wanted_place: None,
        writer: Writer::This,
        may_break_lock: false,
        reported: Reported::default(),
        approval: Approval::new(None, None),
        retry_interval: Duration::from_secs(RETRY),
        request: None,
        cancellation: None,
        desired: Ok(Desired {
            inputs: "inputs".into(),
            revision: "main@1".into(),
            destroy: false,
            interval: Duration::from_secs(INTERVAL),
            schedule: None,
            rules: None,
            closed: None,
            frozen: None,
            one_offs: Vec::new(),
            own_state: None,
            options: Options::default(),
        }),
        ledger: ledger(),
        state: Ok(State { digest: None, has_resources: true, standing: Standing::Recorded, is_unseen: false }),
        lock: Lock::Free,
        run: None,
        runner: Some(runner(Health::Running)),
        runner_is_asking: false,
        wants_session: false,
        inherits_session: false,
        last_check: None,
        applied_elsewhere: false,
    };
    store_state(&mut world, "state");
    for fact in facts {
        fact.befall(&mut world);
        // What observing leaves out.
        let (now, spent) = (world.now, &world.ledger.spent_one_offs);
        if let Ok(desired) = &mut world.desired {
            desired.frozen.take_if(|frozen| !frozen.stops(&Scope::Cluster, now));
            desired.one_offs.retain(|one_off| !spent.contains(&one_off.key()));
        }
    }
    world
}

/// Most lists have a plan in them, so that many are one fact away from an apply.
pub fn any_facts() -> impl Strategy<Value = Vec<Fact>> {
    use Fact::*;
    let cores: [&[Fact]; 5] =
        [&[], &[Planned], &[Auto, Planned], &[Planned, Approved], &[Auto, Planned, ApplyBegun, ApplySucceeded]];
    let some = |most| prop::collection::vec(any_fact(), 0..=most);
    (some(2), prop::sample::select(cores.to_vec()), some(4))
        .prop_map(|(before, core, after)| [&before[..], core, &after[..]].concat())
}

/// With the claim on the state that the mode leads to.
fn set_mode(world: &mut World, mode: Mode) {
    world.approval.mode = mode;
    if !matches!(world.writer, Writer::Other(_)) {
        world.writer = if mode.can_apply() { Writer::This } else { Writer::Vacant { former: None } };
    }
}

pub fn store_state(world: &mut World, digest: &str) {
    let version = serde_json::json!({"stored": {"digest": digest, "parts": 1}, "lineage": "lineage", "serial": 1});
    world.ledger.state = serde_json::from_value(version).unwrap();
    find_state(world, Some(digest), Standing::Recorded);
}

fn find_state(world: &mut World, digest: Option<&str>, standing: Standing) {
    world.state =
        Ok(State { digest: digest.map(str::to_owned), has_resources: digest.is_some(), standing, is_unseen: false });
}

pub fn at(seconds: u64) -> Timestamp {
    later(Timestamp::constant(1_800_000_000, 500), Duration::from_secs(seconds))
}

pub fn plan(world: &World) -> Plan {
    Plan {
        id: ID.into(),
        basis: basis(world),
        revision: "main@1".into(),
        request: world.request.clone(),
        found_at: world.now,
        confirmed_at: world.now,
        changes: Some(Summary { add: 1, examples: vec!["create aws_instance.web".into()], ..Summary::default() }),
        ..Plan::default()
    }
}

pub fn check(world: &mut World, verdict: Verdict) {
    world.last_check =
        Some(Finding { basis: basis(world), at: world.now, request: world.request.clone(), verdict, unhealthy: None });
}

pub fn run(world: &World, applies: Option<String>, phase: Phase) -> Run {
    let priority = if applies.is_some() { Priority::Apply } else { world.priority() };
    Run {
        id: "run".into(),
        basis: basis(world),
        applies,
        breaks_glass: false,
        is_cancelled: false,
        priority,
        phase,
        since: world.now,
    }
}

pub fn runner(health: Health) -> Runner {
    Runner {
        id: "runner".into(),
        title: "pod app-tf-runner".into(),
        fingerprint: String::new(),
        health,
        is_retired: false,
        is_shielded: false,
    }
}

pub fn hold(reason: HoldReason) -> Hold {
    Hold { reason, message: format!("Because of {reason:?}") }
}

pub fn bad_spec() -> Problem {
    Problem::stall("InvalidSpec", "the spec is wrong")
}

pub fn failure() -> Problem {
    Problem::retry("Failed", "it failed")
}

fn cancellation(world: &World) -> Cancellation {
    Cancellation { request: "request".into(), by: Some("someone".into()), at: world.now, is_holding: true }
}

fn basis(world: &World) -> Basis {
    world.basis().unwrap_or_default()
}

/// With one key, so that the statuses of two worlds can be compared.
fn ledger() -> Ledger {
    let mut ledger = Ledger::new("app");
    ledger.key = "key".into();
    ledger
}
