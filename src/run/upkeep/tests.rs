use super::*;
use crate::object_key::ObjectKey;
use crate::run::Priority;
use crate::run::queue::{Contact, Place, Queue};
use Fact::*;

const IDLE: i64 = 900;
const TIMEOUT: i64 = 300;

#[derive(Clone, Copy, Debug)]
enum Fact {
    NoRunner,
    Pending,
    Stuck,
    Stopping,
    Killed,
    Outdated,
    NoPlace,
    Reclaimed,
    IdleFor(i64),
    EndAfterRun,
    Launched,
    Applying,
    AssignedTo(&'static str),
    WaitedFor(i64),
    /// A runner, its open requests, and the seconds since it was heard.
    Heard(&'static str, usize, i64),
    InEarlierSession,
}

/// Without `facts`, the object has a place and the fit, running runner `r`, which no run is assigned to.
fn upkeep(phase: Option<Phase>, facts: &[Fact]) -> Upkeep {
    let ago = |seconds: i64| Timestamp::from_second(-seconds).unwrap();
    let [runner_idle, creation_timeout] = [IDLE, TIMEOUT].map(|seconds| Duration::from_secs(seconds.unsigned_abs()));
    let limits = Limits { concurrent: 1, max_runners: 1, runner_idle, creation_timeout };
    let (key, mut queue) = (ObjectKey::new("team", "app"), Queue::new(limits));
    queue.submit(&key, (), Priority::Routine, ago(0));
    let mut run = queue.snapshot(&key).run.unwrap();
    let mut runner = Runner {
        id: "r".into(),
        title: "pod p".into(),
        fingerprint: "fit".into(),
        health: Health::Running,
        is_retired: false,
        is_shielded: false,
    };
    let (mut place, mut contact) = (Place::default(), None::<Contact>);
    let (mut has_runner, mut has_place, mut end_after_run, mut is_applying) = (true, true, false, false);
    for fact in facts {
        match *fact {
            NoRunner => has_runner = false,
            Pending => runner.health = Health::Starting(Some("Unschedulable".into())),
            Stuck => runner.health = Health::Stuck("ErrImagePull".into()),
            Stopping => (runner.health, runner.is_retired) = (Health::Stopping, true),
            Killed => runner.health = Health::Ended("OOMKilled".into()),
            Outdated => runner.fingerprint = "old".into(),
            NoPlace => has_place = false,
            Reclaimed => place.reclaimed = true,
            IdleFor(seconds) => place.idle_since = Some(ago(seconds)),
            EndAfterRun => end_after_run = true,
            Applying => is_applying = true,
            Launched => run.launched = true,
            AssignedTo(id) => run.runner = Some(id.into()),
            WaitedFor(seconds) => run.since = ago(seconds),
            InEarlierSession => contact.iter_mut().for_each(|contact| contact.is_in_earlier_session = true),
            Heard(id, polls, seconds) => contact = Some(Contact::new(id, polls, ago(seconds))),
        }
    }
    run.phase = phase.unwrap_or(run.phase);
    let queue = &Snapshot { run: phase.map(|_| run), place: has_place.then_some(place), contact };
    let (runner, wanted) = (has_runner.then_some(&runner), phase.map(|_| "fit".into()));
    let time_limit = Some(TimeLimit { work: Duration::from_secs(3600), grace: Duration::from_secs(30) });
    let situation =
        Situation { now: ago(0), limits, queue, runner, wanted, end_after_run, time_limit, url: "https://furrow" };
    if is_applying { situation.during_apply() } else { situation.upkeep() }
}

/// A `Fail` in the table gives a part of the message.
#[track_caller]
fn assert_upkeep(phase: Option<Phase>, table: &[(&[Fact], Upkeep)]) {
    for (facts, expected) in table {
        match (upkeep(phase, facts), expected) {
            (Upkeep::Fail(message), Upkeep::Fail(part)) => assert!(message.contains(part), "{facts:?}: {message}"),
            (found, _) => assert_eq!(&found, expected, "{facts:?}"),
        }
    }
}

fn fail(part: &str) -> Upkeep {
    Upkeep::Fail(part.into())
}

#[test]
fn a_runner_that_stands_still_for_a_person_is_never_overdue() {
    let silent = [AssignedTo("r"), WaitedFor(TIMEOUT), Heard("r", 0, TIMEOUT)];
    let in_session = [&silent[..], &[InEarlierSession]].concat();
    assert_upkeep(Some(Phase::Queued), &[(&silent, fail("has not reached")), (&in_session, Upkeep::Leave)]);
}

#[test]
fn a_runner_without_work_stays_until_it_is_too_idle_or_unwanted() {
    let table: &[(&[Fact], _)] = &[
        (&[], Upkeep::Leave),
        (&[IdleFor(IDLE - 1)], Upkeep::Leave),
        (&[IdleFor(IDLE)], Upkeep::Retire),
        // The clock was set back.
        (&[IdleFor(-IDLE)], Upkeep::Leave),
        (&[Killed, IdleFor(1)], Upkeep::Leave),
        (&[Killed, IdleFor(IDLE)], Upkeep::Retire),
        (&[EndAfterRun], Upkeep::Retire),
        (&[Reclaimed], Upkeep::Retire),
        (&[Stopping, Reclaimed, EndAfterRun, IdleFor(IDLE)], Upkeep::Leave),
        (&[Stopping, Killed, EndAfterRun], Upkeep::Leave),
        (&[NoRunner], Upkeep::Vacate),
    ];
    assert_upkeep(None, table);
}

#[test]
fn a_queued_run_gets_a_fit_runner_in_a_place_of_its_own() {
    let table: &[(&[Fact], _)] = &[
        (&[NoRunner, NoPlace, WaitedFor(TIMEOUT)], Upkeep::Leave),
        (&[NoRunner], Upkeep::Launch),
        (&[NoRunner, Reclaimed], Upkeep::Vacate),
        (&[EndAfterRun], Upkeep::Assign("r".into())),
        (&[Pending, Launched], Upkeep::Assign("r".into())),
        (&[AssignedTo("gone"), WaitedFor(TIMEOUT)], Upkeep::Assign("r".into())),
        (&[AssignedTo("r")], Upkeep::Leave),
        (&[AssignedTo("r"), Outdated], Upkeep::Retire),
        (&[Reclaimed], Upkeep::Retire),
        (&[Stopping, Outdated], Upkeep::Leave),
    ];
    assert_upkeep(Some(Phase::Queued), table);
}

#[test]
fn a_broken_runner_fails_only_the_run_that_it_was_launched_for() {
    let table: &[(&[Fact], _)] = &[
        (&[Stuck], Upkeep::Retire),
        (&[Pending], Upkeep::Retire),
        (&[Pending, Heard("r", 1, 0)], Upkeep::Assign("r".into())),
        (&[Stopping, Killed], Upkeep::Leave),
        (&[Killed, AssignedTo("r")], Upkeep::Retire),
        (&[Stuck, Launched], fail("pod p can't start: ErrImagePull")),
        (&[Killed, Launched], fail("pod p ended before its job: OOMKilled")),
    ];
    assert_upkeep(Some(Phase::Queued), table);
}

#[test]
fn a_silent_runner_times_out_and_one_that_waits_its_turn_does_not() {
    let table: &[(&[Fact], _)] = &[
        (&[AssignedTo("r"), WaitedFor(TIMEOUT - 1)], Upkeep::Leave),
        (&[AssignedTo("r"), WaitedFor(TIMEOUT)], fail("has not reached the controller at https://furrow")),
        (&[AssignedTo("r"), WaitedFor(TIMEOUT), Pending, Launched], fail("has not started in 300s: Unschedulable")),
        (&[AssignedTo("r"), WaitedFor(TIMEOUT), Heard("r", 1, TIMEOUT)], Upkeep::Leave),
        (&[AssignedTo("r"), WaitedFor(TIMEOUT), Heard("r", 0, 1)], Upkeep::Leave),
        (&[AssignedTo("r"), WaitedFor(1), Heard("r", 0, TIMEOUT)], Upkeep::Leave),
        (&[AssignedTo("r"), WaitedFor(TIMEOUT), Heard("r", 0, TIMEOUT)], fail("has not reached")),
        (&[AssignedTo("r"), WaitedFor(TIMEOUT), Heard("another", 1, 0)], fail("has not reached")),
    ];
    assert_upkeep(Some(Phase::Queued), table);
}

#[test]
fn a_job_fails_when_its_runner_is_gone_and_is_otherwise_left_to_end() {
    let table: &[(&[Fact], _)] = &[
        (&[AssignedTo("r"), Outdated, Reclaimed, EndAfterRun, WaitedFor(IDLE)], Upkeep::Leave),
        (&[AssignedTo("r"), Stopping], Upkeep::Fail("the runner pod p was stopped during its job".into())),
        (&[AssignedTo("r"), Killed], fail("ended during its job: OOMKilled")),
        (&[AssignedTo("r"), NoRunner], fail("went away")),
        (&[AssignedTo("gone")], fail("went away")),
    ];
    assert_upkeep(Some(Phase::Running), table);
}

#[test]
fn nothing_is_touched_while_a_run_starts_or_waits_to_be_recorded() {
    for phase in [Phase::Starting, Phase::Ended] {
        assert_upkeep(Some(phase), &[(&[NoRunner], Upkeep::Leave), (&[Killed, Outdated, Reclaimed], Upkeep::Leave)]);
    }
}

#[test]
fn a_plan_whose_runner_ignores_its_time_limit_is_ended_and_an_apply_never_is() {
    let running = |facts: &[Fact]| upkeep(Some(Phase::Running), &[&[AssignedTo("r")], facts].concat());
    assert_eq!(running(&[WaitedFor(3689)]), Upkeep::Leave);
    assert!(matches!(running(&[WaitedFor(3690)]), Upkeep::Abort(_)));
    assert_eq!(running(&[WaitedFor(3690), Applying]), Upkeep::Leave);
    assert_eq!(running(&[Stopping, Applying]), Upkeep::Yield);
}
