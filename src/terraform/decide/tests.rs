mod simulation;
mod steering;

use proptest::prelude::*;

use super::*;
use crate::policy::Closed;
use crate::run::Phase::{Ended, Queued, Running, Starting};
use crate::store::HoldReason::{ApplyInterrupted, ModuleHasOwnState, StateVanished, Takeover};
use crate::store::Judgement;
use crate::terraform::approval::Mode;
use crate::terraform::fixtures::Fact::*;
use crate::terraform::fixtures::{self, Fact, ID, INTERVAL, RETRY, any_facts, at, world};

fn describe(step: &Step) -> String {
    match step {
        Step::Apply(_) => "Apply".into(),
        Step::CloseApply { failure, .. } => format!("Close as {:?}", failure.stage),
        Step::Wait(Wait::Locked { who, .. }) => format!("Locked by {who}"),
        Step::Wait(Wait::Blocked(Obstacle::Problem(problem))) => format!("Blocked by {}", problem.reason),
        Step::Wait(Wait::Blocked(Obstacle::Passing(_))) => "Blocked for now".into(),
        Step::Wait(Wait::Rest { until, .. }) => format!("Rest until {}", until.duration_since(at(0)).as_secs()),
        Step::Wait(wait) => format!("{wait:?}"),
        step => format!("{step:?}"),
    }
}

#[track_caller]
fn assert_steps(table: &[(&[Fact], &str)]) {
    for (facts, step) in table {
        assert_eq!(describe(&decide(&world(facts))), *step, "{facts:?}");
    }
}

#[test]
fn a_session_lasts_while_it_is_wanted_also_after_a_restart() {
    assert_steps(&[
        (&[GlassRun(Running), SessionWanted], "Planning"),
        (&[GlassRun(Running)], "StopRunner"),
        (&[GlassRun(Running), Unfetched], "StopRunner"),
        (&[GlassRun(Running), RunnerStopping], "Planning"),
        (&[SessionInherited, SessionWanted], "Plan"),
        (&[SessionInherited, SessionWanted, GlassRun(Queued)], "Planning"),
        (&[SessionInherited, GlassRun(Queued)], "Withdraw"),
        (&[SessionInherited], "StopRunner"),
        (&[SessionInherited, Suspended], "StopRunner"),
        (&[SessionInherited, ApplyRun(Starting)], "Applying"),
    ]);
}

#[test]
fn a_finding_lasts_for_its_interval_and_its_basis() {
    assert_steps(&[
        (&[], "Plan"),
        (&[Checked, After(INTERVAL - 1)], "Rest until 600"),
        (&[Checked, After(INTERVAL)], "Plan"),
        (&[CheckFailed, After(RETRY - 1)], "Rest until 15"),
        (&[CheckFailed, After(RETRY)], "Plan"),
        (&[Checked, NewRevision], "Rest until 600"),
        (&[Checked, NewInputs], "Plan"),
        (&[CheckFailed, NewInputs], "Plan"),
        (&[Checked, VanishedState], "Plan"),
        (&[Planned, After(INTERVAL)], "Plan"),
    ]);
}

#[test]
fn a_request_is_answered_by_one_plan_made_after_it() {
    assert_steps(&[
        (&[Checked, Requested], "Plan"),
        (&[CheckFailed, Requested], "Plan"),
        (&[Planned, Requested], "Plan"),
        (&[Requested, Checked], "Rest until 600"),
        (&[Requested, Planned, ApplyBegun, ApplySucceeded], "Rest until 600"),
        (&[Planned, ApplyBegun, Requested, ApplySucceeded], "Plan"),
    ]);
}

#[test]
fn a_restart_forgets_checks_but_not_plans_or_applies() {
    assert_steps(&[
        (&[Checked, Restarted], "Plan"),
        (&[Planned, Restarted], "Rest until 600"),
        (&[Planned, Restarted, Approved], "Apply"),
        (&[Auto, Planned, ApplyBegun, After(100), ApplySucceeded, Restarted], "Rest until 700"),
        (&[Auto, Planned, ApplyBegun, After(100), ApplyFailed, Restarted], "Rest until 115"),
        // What the ledger has is then not the last word.
        (&[Auto, Planned, ApplyBegun, ApplySucceeded, After(100), CheckFailed, CheckReported, Restarted], "Plan"),
        (&[Planned, After(100), CheckFailed, CheckReported, Restarted], "Plan"),
        (&[Planned, CheckReported, After(100), Restarted], "Rest until 600"),
    ]);
}

#[test]
fn a_plan_waits_for_auto_or_its_id() {
    assert_steps(&[
        (&[Planned], "Rest until 600"),
        (&[Planned, ApprovedAnother], "Rest until 600"),
        (&[Planned, Approved, Disabled], "Rest until 600"),
        (&[Planned, Auto], "Apply"),
        (&[Planned, Approved, NewRevision], "Apply"),
        (&[Planned, ApprovedAnother, Approved], "Apply"),
    ]);
}

#[test]
fn an_approved_plan_that_is_old_lost_or_overtaken_is_made_again() {
    assert_steps(&[
        (&[Approved, Planned, After(299)], "Apply"),
        (&[Approved, Planned, After(300)], "Plan"),
        (&[Approved, Planned, PlanLost], "Plan"),
        (&[Approved, Planned, NewInputs], "Plan"),
        (&[Approved, Planned, VanishedState], "Plan"),
        (&[Approved, Planned, CheckFailed], "Rest until 15"),
        (&[Approved, Planned, Checked], "Rest until 600"),
    ]);
}

#[test]
fn a_check_that_finds_the_plan_again_does_not_renew_its_file() {
    let mut world = world(&[Approved, Planned, After(INTERVAL)]);
    let again = fixtures::plan(&world);
    fixtures::check(&mut world, Verdict::Planned(Box::new(again)));
    assert_eq!(decide(&world), Step::Plan);
}

#[test]
fn a_held_plan_needs_its_id_even_under_auto_or_deletion() {
    let holds: [(&[Fact], _); 4] = [
        (&[Held(Takeover)], Takeover),
        (&[Held(ApplyInterrupted)], ApplyInterrupted),
        (&[Held(Takeover), VanishedState], StateVanished),
        (&[NoState, OwnBackend], ModuleHasOwnState),
    ];
    for (held, reason) in holds {
        assert_eq!(world(held).hold().map(|hold| hold.reason), Some(reason));
        assert_steps(&[
            (&[held, &[Auto, Planned]].concat(), "Rest until 600"),
            (&[held, &[Auto, Planned, Approved]].concat(), "Apply"),
        ]);
    }
    assert_steps(&[
        (&[Held(Takeover), Destroying, Planned], "Rest until 600"),
        (&[Held(Takeover), Destroying, Planned, Approved], "Apply"),
        // Once there is a state, overriding the module's backend has been agreed to.
        (&[OwnBackend, Auto, Planned], "Apply"),
    ]);
}

#[test]
fn obstacles_and_suspension_stop_every_run() {
    assert_steps(&[
        (&[Auto, Planned, Suspended], "Suspended"),
        (&[BadSpec, Suspended], "Suspended"),
        (&[Auto, Planned, BadSpec], "Blocked by InvalidSpec"),
        (&[Auto, Planned, Unfetched], "Blocked for now"),
        (&[Auto, Planned, UnreadableState], "Blocked by Failed"),
    ]);
}

#[test]
fn the_state_is_put_in_order_before_anything_runs() {
    assert_steps(&[
        (&[UnfinishedWrite, OurLock], "MendState"),
        (&[UnfinishedWrite, Suspended, BadSpec], "MendState"),
        (&[UnfinishedWrite, Leaving], "MendState"),
        (&[OurLock, Suspended], "FreeLock"),
        (&[OurLock, Leaving], "FreeLock"),
        (&[Auto, Planned, NewerState], "AdoptState"),
    ]);
}

#[test]
fn a_foreign_lock_stops_only_what_uses_the_state() {
    assert_steps(&[
        (&[ForeignLock], "Locked by someone@laptop"),
        (&[ForeignLock, Auto, Planned], "Locked by someone@laptop"),
        (&[ForeignLock, NewerState], "Locked by someone@laptop"),
        (&[ForeignLock, UnfinishedWrite], "Locked by someone@laptop"),
        (&[ForeignLock, Checked], "Rest until 600"),
        (&[ForeignLock, Leaving], "Release"),
    ]);
}

#[test]
fn an_apply_is_followed_until_its_runner_can_not_finish_it() {
    let table: [(&[Fact], _); 10] = [
        (&[], "Applying"),
        (&[Suspended, BadSpec, Leaving], "Applying"),
        (&[UnfinishedWrite], "Applying"),
        (&[RunnerStopping], "Applying"),
        (&[ApplyRun(Starting), RunnerAsks], "Applying"),
        (&[ApplyRun(Ended)], "Record"),
        (&[RunnerAsks], "TakeBack(\"run\")"),
        (&[RunnerKilled, RunnerAsks], "Close as Interrupted"),
        (&[RunnerMissing], "Close as Interrupted"),
        (&[RunnerReplaced, RunnerAsks], "Close as Interrupted"),
    ];
    for (facts, step) in table {
        assert_steps(&[(&[&[Planned, OurLock, ApplyBegun], facts].concat(), step)]);
    }
}

#[test]
fn a_queued_run_is_replaced_or_withdrawn_unless_it_is_still_the_one_wanted() {
    assert_steps(&[
        (&[PlanRun(Queued)], "Planning"),
        (&[PlanRun(Queued), NewRevision], "Planning"),
        (&[PlanRun(Queued), NewInputs], "Plan"),
        (&[PlanRun(Queued), Suspended], "Withdraw"),
        // The same plan, further ahead.
        (&[Checked, After(INTERVAL), PlanRun(Queued), Requested], "Plan"),
        (&[Planned, After(INTERVAL), PlanRun(Queued), Approved], "Plan"),
        (&[PlanRun(Queued), Leaving], "Withdraw"),
        (&[Planned, PlanRun(Queued), Approved], "Withdraw"),
        (&[Auto, Planned, ApplyRun(Queued)], "Applying"),
        (&[Auto, Planned, ApplyRun(Queued), Manual], "Withdraw"),
        (&[Auto, Planned, ApplyRun(Queued), After(300)], "Withdraw"),
        // The lock may be this very run's, taken since the queue was read.
        (&[Auto, Planned, ApplyRun(Queued), OurLock], "Withdraw"),
    ]);
}

#[test]
fn a_started_plan_holds_up_only_other_runs_and_a_started_apply_everything() {
    assert_steps(&[
        (&[PlanRun(Running), NewInputs], "Planning"),
        (&[Planned, PlanRun(Running), Approved], "Planning"),
        (&[Checked, PlanRun(Starting)], "Planning"),
        (&[PlanRun(Running), Suspended], "Suspended"),
        (&[PlanRun(Running), Leaving], "Release"),
        (&[PlanRun(Ended), Leaving], "Record"),
        (&[Auto, Planned, ApplyRun(Starting), OurLock, Leaving], "Applying"),
    ]);
}

#[test]
fn deletion_waits_only_for_what_there_may_be_to_destroy() {
    assert_steps(&[
        (&[Leaving, Suspended, BadSpec, UnreadableState, Held(ApplyInterrupted)], "Release"),
        (&[Destroying, NoState, Suspended, BadSpec], "Release"),
        (&[Destroying, NoState, Held(Takeover)], "Release"),
        (&[Destroying, NoState, AppliedElsewhere, BadSpec], "Blocked by InvalidSpec"),
        (&[Destroying, UnreadableState], "Blocked by Failed"),
        (&[Destroying, Suspended], "Suspended"),
        (&[Destroying], "Plan"),
        (&[Destroying, Planned], "Apply"),
        (&[Destroying, Planned, ApplyBegun, ApplyFailed], "Rest until 15"),
        (&[Destroying, Planned, ApplyBegun, ApplySucceeded], "Release"),
        (&[Destroying, Checked], "Release"),
        (&[Destroying, VanishedState, Checked], "Blocked by DeletionHeld"),
        (&[Destroying, NoState, Held(ApplyInterrupted), Checked], "Blocked by DeletionHeld"),
    ]);
}

#[test]
fn only_inputs_that_were_planned_last_are_routine() {
    let table: [(&[Fact], _); 7] = [
        (&[], false),
        (&[Checked, NewRevision], true),
        (&[CheckFailed], true),
        (&[Planned, Restarted], true),
        (&[Planned, ApplyBegun, ApplyFailed], true),
        (&[Checked, NewInputs], false),
        (&[Planned, ApplyBegun, ApplySucceeded, NewInputs], false),
    ];
    for (facts, is_routine) in table {
        assert_eq!(world(facts).is_routine(), is_routine, "{facts:?}");
    }
}

#[test]
fn a_time_out_of_range_is_never() {
    assert_eq!(later(at(0), Duration::MAX), Timestamp::MAX);
}

#[test]
fn a_hold_outlasts_an_apply_that_failed_and_a_ledger_that_was_deleted() {
    let failed = world(&[Auto, Held(Takeover), Planned, ApplyBegun, ApplyFailed, NewInputs, Planned]);
    for world in [failed, world(&[Auto, NoState, AppliedElsewhere, Planned])] {
        assert!(matches!(decide(&world), Step::Wait(Wait::Rest { .. })), "{world:?}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(4000))]

    #[test]
    fn only_a_fresh_approved_plan_of_the_current_basis_is_applied(facts in any_facts()) {
        let world = world(&facts);
        let Step::Apply(plan) = decide(&world) else { return Ok(()) };
        let (ledger, state) = (&world.ledger, world.state.as_ref().unwrap());
        let is_automatic = world.approval.mode == Mode::Auto || world.life == Life::Destroying;
        let is_held = ledger.hold.is_some()
            || ledger.open_cancellation().is_some()
            || !world.one_offs().is_empty()
            || state.standing != Standing::Recorded
            || (state.digest.is_none() && world.desired.as_ref().unwrap().own_state.is_some());
        prop_assert!(world.approval.ids.contains(&ID.to_owned()) || (is_automatic && !is_held));
        prop_assert!(world.approval.mode.can_apply() && !world.suspended && world.life != Life::Leaving);
        prop_assert!(world.cancellation.is_none() && world.desired.as_ref().unwrap().frozen.is_none());
        prop_assert!(!world.is_ceded && world.writer == Writer::This);
        prop_assert!(world.lock == Lock::Free && world.run.is_none());
        prop_assert!(ledger.apply.is_none() && !ledger.unfinished_write);
        prop_assert!(world.now.duration_since(plan.confirmed_at).as_secs() < 300);
        prop_assert_eq!(world.basis(), Some(plan.basis.clone()));
        prop_assert_eq!(ledger.plan.as_ref(), Some(&*plan));
    }

    #[test]
    fn an_apply_that_has_begun_or_may_yet_keeps_its_object_lock_and_state(facts in any_facts()) {
        let world = world(&facts);
        if world.ledger.apply.is_some() || world.run.as_ref().is_some_and(|run| run.applies.is_some()) {
            let step = decide(&world);
            let leaves_it_alone =
                matches!(step, Step::Record | Step::Cancel | Step::Withdraw | Step::CloseApply { .. } | Step::TakeBack(_) | Step::Wait(Wait::Applying));
            prop_assert!(leaves_it_alone, "{step:?}");
        }
    }

    #[test]
    fn a_destroy_is_not_given_up_while_the_state_is_in_doubt(facts in any_facts()) {
        let world = world(&[&[Destroying], &facts[..]].concat());
        if world.life == Life::Destroying && decide(&world) == Step::Release {
            prop_assert!(world.state.is_ok_and(|state| !matches!(state.standing, Standing::Diverged(_))));
            prop_assert!(!world.ledger.unfinished_write);
            prop_assert_ne!(world.ledger.hold.map(|hold| hold.reason), Some(ApplyInterrupted));
        }
    }

    #[test]
    fn a_rest_ends_in_the_future_and_a_plan_follows_it(facts in any_facts()) {
        let mut world = world(&facts);
        let Step::Wait(Wait::Rest { until, .. }) = decide(&world) else { return Ok(()) };
        prop_assert!(until > world.now);
        (world.now, world.lock) = (until, Lock::Free);
        prop_assert_eq!(decide(&world), Step::Plan);
    }
}

#[test]
fn a_policy_or_a_window_keeps_an_approved_plan_back() {
    let step = |facts: &[Fact], judged_by: &str, (held, denied): (bool, bool), opens: Option<u64>| {
        let mut world = world(&[facts, &[Planned, Restarted]].concat());
        let desired = world.desired.as_mut().unwrap();
        desired.rules = Some("rules".into());
        desired.closed = opens.map(|opens| Closed { until: Some(at(opens)), message: String::new() });
        let (held, denied) = (held.then(String::new), denied.then(String::new));
        world.ledger.plan.as_mut().unwrap().judgement = Some(Judgement { rules: judged_by.into(), held, denied });
        describe(&decide(&world))
    };
    assert_eq!(step(&[Auto], "rules", (false, false), None), "Apply");
    assert_eq!(step(&[Auto, Approved], "older rules", (false, false), None), "Plan");
    assert_eq!(step(&[Auto], "rules", (true, false), None), "Rest until 600");
    assert_eq!(step(&[Destroying], "rules", (true, false), None), "Rest until 600");
    assert_eq!(step(&[Auto, Approved], "rules", (true, false), None), "Apply");
    assert_eq!(step(&[Auto, Approved], "rules", (false, true), None), "Rest until 600");
    assert_eq!(step(&[Approved], "rules", (false, false), Some(100)), "Rest until 100");
    assert_eq!(step(&[Approved], "rules", (false, false), Some(9000)), "Rest until 600");
}

#[test]
fn a_lock_and_a_write_that_was_cut_short_keep_no_object_that_only_leaves() {
    let mut world = world(&[ForeignLock, UnfinishedWrite]);
    for (life, step) in
        [(Life::Destroying, "Locked by someone@laptop"), (Life::Leaving, "Release"), (Life::Evacuating, "Release")]
    {
        world.life = life;
        assert_eq!(describe(&decide(&world)), step);
    }
}
