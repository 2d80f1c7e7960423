use proptest::prelude::*;

use super::*;
use crate::api::{ABANDON_ANNOTATION, APPROVE_ANNOTATION};
use crate::run::Phase::{Queued, Running};
use crate::store::HoldReason::Takeover;
use crate::terraform::decide::{Step, decide};
use crate::terraform::fixtures::Fact::*;
use crate::terraform::fixtures::{Fact, ID, INTERVAL, any_facts, at, bad_spec, failure, world};

const WAS_APPLIED: &[Fact] = &[Auto, Planned, ApplyBegun, ApplySucceeded];

fn reporter(last: &TerraformStatus, world: &World) -> Reporter {
    Reporter::new(last, Some(1), world.request.as_deref(), world.life != Life::Alive, world.now)
}

/// A reconcile reports only once there is nothing left but to wait.
fn report(last: &TerraformStatus, world: &World) -> Option<TerraformStatus> {
    let mut world = world.clone();
    let is_current = world.desired.as_ref().is_ok_and(|it| last.last_attempted_revision.as_ref() == Some(&it.revision));
    world.reported.failures = if is_current { last.reconciliation_failures } else { 0 };
    world.reported.last_check_at = last.last_check_at.as_ref().map(|time| time.0);
    let Step::Wait(wait) = decide(&world) else { return None };
    (!world.is_ceded).then(|| reporter(last, &world).waiting(&world, &wait, None))
}

/// Reports after each stage, whose facts add to those before it.
#[track_caller]
fn status_after(stages: &[&[Fact]]) -> TerraformStatus {
    (1..=stages.len()).fold(TerraformStatus::default(), |last, count| {
        report(&last, &world(&stages[..count].concat())).expect("each stage ends in a wait")
    })
}

fn truth<'a>(status: &'a TerraformStatus, kind: &str) -> Option<&'a str> {
    conditions::find(&status.conditions, kind).map(|condition| condition.status.as_str())
}

fn message<'a>(status: &'a TerraformStatus, kind: &str) -> &'a str {
    conditions::find(&status.conditions, kind).map_or("", |condition| &condition.message)
}

/// Ready's truth and reason, then whichever of Reconciling and Stalled are there.
fn describe(status: &TerraformStatus) -> String {
    let ready = conditions::find(&status.conditions, READY).unwrap();
    let others = [RECONCILING, STALLED].into_iter().filter(|kind| truth(status, kind).is_some());
    [ready.status.as_str(), &ready.reason].into_iter().chain(others).collect::<Vec<_>>().join(" ")
}

#[test]
fn each_wait_has_its_conditions() {
    let table: [(&[Fact], _); 13] = [
        (&[PlanRun(Queued)], "Unknown Progressing Reconciling"),
        (&[Unfetched], "Unknown Progressing Reconciling"),
        (&[Planned], "Unknown TerraformPlannedWithChanges Reconciling"),
        (&[Planned, ApplyBegun], "Unknown Progressing Reconciling"),
        (&[Suspended], "Unknown Suspended"),
        (WAS_APPLIED, "True TerraformAppliedSucceed"),
        (&[Checked], "True NoDrift"),
        (&[CheckFailed], "False Failed"),
        (&[Planned, ApplyBegun, ApplyFailed], "False Failed"),
        (&[Planned, Disabled], "False DriftDetected"),
        (&[ForeignLock], "False LockHeld"),
        (&[BadSpec], "False InvalidSpec Stalled"),
        (&[Destroying, Suspended], "False Suspended Stalled"),
    ];
    for (facts, conditions) in table {
        assert_eq!(describe(&status_after(&[facts])), conditions, "{facts:?}");
    }
}

#[test]
fn a_wait_says_what_for_and_what_a_person_can_do() {
    let table: [(&[Fact], &str); 11] = [
        (&[Planned], &format!("set approvePlan: \"{ID}\"")),
        (&[Planned, ApprovedAnother], "\"plan-ffffffffffff\" approves nothing"),
        (&[Auto, Held(Takeover), Planned], &format!("{APPROVE_ANNOTATION}={ID}")),
        (&[Auto, Held(Takeover), Planned], "Because of Takeover"),
        (&[Planned, Disabled], "create aws_instance.web"),
        (&[ForeignLock], "tofu force-unlock uuid"),
        (&[Destroying, CheckFailed], ABANDON_ANNOTATION),
        (&[PlanRun(Queued), RunnerUnscheduled], "Unschedulable"),
        (&[PlanRun(Queued), RunnerMissing, After(120)], "--max-runners"),
        (&[PlanRun(Queued), RunnerAsks, After(120)], "--concurrent"),
        (&[Planned, ApplyBegun, After(120)], "pod app-tf-runner is still at work"),
    ];
    for (facts, words) in table {
        let status = status_after(&[facts]);
        assert!(message(&status, READY).contains(words), "{facts:?}: {}", message(&status, READY));
    }
}

#[test]
fn a_routine_check_writes_nothing_until_it_ends() {
    for before in [WAS_APPLIED, &[Checked], &[CheckFailed], &[Planned]] {
        let during = status_after(&[before, &[After(INTERVAL), PlanRun(Queued)], &[PlanRun(Running)]]);
        assert_eq!(during, status_after(&[before]), "{before:?}");
    }
}

#[test]
fn a_slow_check_is_explained_beside_ready() {
    let slow: &[Fact] = &[After(INTERVAL), PlanRun(Queued), RunnerUnscheduled];
    let status = status_after(&[WAS_APPLIED, slow]);
    assert_eq!(describe(&status), "True TerraformAppliedSucceed Reconciling");
    assert!(message(&status, RECONCILING).contains("Unschedulable"));

    let status = status_after(&[WAS_APPLIED, slow, &[Restarted, Checked]]);
    assert_eq!(describe(&status), "True NoDrift");
    assert_eq!(status.conditions[0].last_transition_time, status_time(at(0)));
    assert_eq!(status.last_check_at, Some(status_time(at(INTERVAL))));
}

#[test]
fn a_lock_fails_a_routine_check_only_once_it_has_lasted() {
    let locked: &[Fact] = &[After(INTERVAL), ForeignLock];
    assert_eq!(describe(&status_after(&[WAS_APPLIED, locked])), "True TerraformAppliedSucceed Reconciling");
    assert_eq!(describe(&status_after(&[WAS_APPLIED, locked, &[After(120)]])), "False LockHeld");
}

#[test]
fn an_apply_has_not_started_while_it_is_queued() {
    let queued: &[Fact] = &[NewInputs, Planned, ApplyRun(Queued)];
    assert_eq!(status_after(&[WAS_APPLIED, queued, &[After(10)]]), status_after(&[WAS_APPLIED, queued]));
    assert_eq!(truth(&status_after(&[&[Auto, Planned, ApplyRun(Queued)], &[Restarted, Manual]]), APPLY), None);
}

#[test]
fn an_apply_that_was_taken_back_has_not_started() {
    let begun = status_after(&[&[Auto, Planned, ApplyBegun]]);
    let taken_back = report(&begun, &world(&[Auto, Planned, FrozenUntil(None)])).unwrap();
    assert_eq!([truth(&begun, APPLY), truth(&taken_back, APPLY)], [Some("Unknown"), None]);
}

#[test]
fn new_inputs_take_back_ready_and_the_waiting_plan() {
    for before in [WAS_APPLIED, &[Planned]] {
        let status = status_after(&[before, &[NewInputs, PlanRun(Queued)]]);
        assert_eq!((describe(&status).as_str(), status.plan.pending), ("Unknown Progressing Reconciling", None));
    }
}

#[test]
fn a_plan_goes_from_pending_to_applied() {
    let waiting: &[Fact] = &[Held(Takeover), Planned];
    let plan = status_after(&[waiting]).plan;
    assert_eq!((plan.pending.as_deref(), plan.last_applied), (Some(ID), None));
    assert_eq!((plan.summary.unwrap().add, plan.hold.unwrap().reason.as_str()), (1, "Takeover"));

    let status = status_after(&[waiting, &[ApplyBegun], &[ApplySucceeded]]);
    assert_eq!(truth(&status, APPLY), Some("True"));
    assert_eq!((status.plan.pending, status.plan.last_applied.as_deref(), status.plan.hold), (None, Some(ID), None));

    let status = status_after(&[waiting, &[ApplyBegun], &[ApplyFailed]]);
    assert_eq!(truth(&status, APPLY), Some("False"));
    assert_eq!((status.plan.pending, status.plan.last_applied, status.last_applied_revision), (None, None, None));
}

#[test]
fn a_revision_counts_as_applied_only_if_its_inputs_were() {
    let applied = |then: &[Fact]| status_after(&[WAS_APPLIED, then]).last_applied_revision.unwrap();
    assert_eq!(applied(&[NewRevision]), "main@2");
    assert_eq!(applied(&[NewRevision, NewInputs, Manual, Planned]), "main@1");
}

#[test]
fn failures_are_counted_once_each_until_a_success_or_a_revision() {
    let failures = |last: &[Fact]| {
        status_after(&[&[CheckFailed], &[After(1)], &[After(20), CheckFailed], last]).reconciliation_failures
    };
    assert_eq!(failures(&[After(1)]), 2);
    assert_eq!(failures(&[After(20), Checked]), 0);
    assert_eq!(failures(&[After(20), NewRevision, CheckFailed]), 1);
}

#[test]
fn a_request_is_answered_when_its_check_has_ended() {
    let asked: &[Fact] = &[Checked, Requested, PlanRun(Running)];
    assert_eq!(status_after(&[asked]).last_handled_reconcile_at, None);
    assert_eq!(status_after(&[asked, &[Restarted, Checked]]).last_handled_reconcile_at.as_deref(), Some("now"));
}

#[test]
fn outputs_that_can_not_be_written_make_it_not_ready() {
    let world = world(WAS_APPLIED);
    let Step::Wait(wait) = decide(&world) else { panic!("it should rest") };
    let with = |written| {
        let outputs = Outputs { available: vec!["url".into()], inventory: None, written };
        describe(&reporter(&TerraformStatus::default(), &world).waiting(&world, &wait, Some(&outputs)))
    };
    assert_eq!(with(Ok(Some(Written { keys: vec!["url".into()], changed: true }))), "True TerraformOutputsWritten");
    assert_eq!(with(Err(failure())), "False Failed");
}

#[test]
fn a_failed_reconcile_replaces_the_last_verdict_whole() {
    let failed = |before: &[Fact], problem| describe(&reporter(&status_after(&[before]), &world(&[])).failed(&problem));
    assert_eq!(failed(&[Planned], bad_spec()), "False InvalidSpec Stalled");
    assert_eq!(failed(&[BadSpec], failure()), "False Failed");
}

/// Each report of a series of unrelated worlds, so that any wait can follow any other.
fn reports(series: &[Vec<Fact>]) -> Vec<(World, TerraformStatus)> {
    let mut last = TerraformStatus::default();
    let reported = series.iter().map(|facts| world(facts)).filter_map(|world| {
        last = report(&last, &world)?;
        Some((world, last.clone()))
    });
    reported.collect()
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(1000))]

    #[test]
    fn the_conditions_agree_with_each_other(series in prop::collection::vec(any_facts(), 1..10)) {
        for (world, status) in reports(&series) {
            let [ready, reconciling, stalled, suspended] =
                [READY, RECONCILING, STALLED, SUSPENDED].map(|kind| truth(&status, kind));
            prop_assert!(!message(&status, READY).is_empty());
            prop_assert!(stalled.is_none() || ready == Some("False"));
            prop_assert!(stalled.is_none() || reconciling.is_none());
            prop_assert!(suspended.is_none() || (world.suspended && reconciling.is_none()));
            prop_assert_eq!(truth(&status, STATE_LOCKED).is_some(), status.lock.pending.is_some());
        }
    }

    #[test]
    fn reporting_the_same_world_again_changes_nothing(series in prop::collection::vec(any_facts(), 1..10)) {
        for (world, status) in reports(&series) {
            prop_assert_eq!(report(&status, &world), Some(status));
        }
    }
}
