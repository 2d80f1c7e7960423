//! Freezes, cancellations and one-off plans.

use super::*;
use crate::store::HoldReason;

fn shown_hold(facts: &[Fact]) -> Option<HoldReason> {
    let world = world(facts);
    world.hold_to_show(world.ledger.plan.as_ref()).map(|hold| hold.reason)
}

#[test]
fn a_freeze_stops_applies_and_destroys_and_nothing_else() {
    let frozen = FrozenUntil(None);
    assert_steps(&[
        (&[frozen], "Plan"),
        (&[frozen, Auto, Planned], "Rest until 600"),
        (&[frozen, Planned, Approved], "Rest until 600"),
        (&[frozen, Destroying, Planned], "Rest until 600"),
        (&[frozen, Auto, Planned, After(INTERVAL)], "Plan"),
        (&[frozen, Auto, Planned, Requested], "Plan"),
        (&[frozen, Leaving], "Release"),
        (&[Auto, Planned, ApplyRun(Queued), frozen], "Withdraw"),
        (&[Auto, Planned, ApplyBegun, frozen], "Applying"),
        (&[frozen, Auto, Planned, Thawed], "Apply"),
        (&[frozen, Auto, Planned, After(300), Thawed], "Plan"),
        (&[FrozenUntil(Some(100)), Auto, Planned], "Rest until 100"),
        (&[FrozenUntil(Some(100)), Auto, Planned, After(100)], "Apply"),
        (&[FrozenUntil(Some(100)), Planned], "Rest until 600"),
    ]);
    let mut empty = world(&[frozen, Auto, Planned, Restarted]);
    empty.ledger.plan.as_mut().unwrap().changes = None;
    assert_eq!(describe(&decide(&empty)), "Rest until 600");
}

#[test]
fn a_cancellation_comes_before_any_run_and_holds_the_next_plan() {
    assert_steps(&[
        (&[Auto, Planned, CancelAsked], "Cancel"),
        (&[Auto, Planned, ApplyRun(Queued), CancelAsked], "Cancel"),
        (&[PlanRun(Running), Suspended, BadSpec, CancelAsked], "Cancel"),
        (&[Auto, Planned, ApplyBegun, Leaving, CancelAsked], "Cancel"),
        (&[PlanRun(Ended), CancelAsked], "Record"),
        (&[Leaving, CancelAsked], "Release"),
        (&[Auto, Planned, ApplyBegun, Cancelled], "Applying"),
        (&[Auto, Planned, ApplyBegun, Cancelled, ApplyFailed], "Rest until 16"),
        (&[Auto, Planned, ApplyBegun, Cancelled, ApplyFailed, Planned], "Rest until 601"),
        (&[Auto, Planned, ApplyBegun, Cancelled, ApplySucceeded, NewInputs, Planned], "Rest until 601"),
        (&[Destroying, Cancelled, Planned], "Rest until 601"),
        (&[Auto, Cancelled, Planned, Approved], "Apply"),
        (&[Auto, Cancelled, Planned, ApplyBegun, ApplyFailed, Planned], "Rest until 601"),
        (&[Auto, Cancelled, Planned, ApplyBegun, ApplySucceeded, NewInputs, Planned], "Apply"),
        // Nothing that was found before it counts.
        (&[Planned, Approved, Cancelled], "Plan"),
        (&[Auto, Planned, ApplyBegun, ApplySucceeded, Planned, Cancelled, Restarted], "Plan"),
    ]);
    assert_eq!(shown_hold(&[Cancelled]), Some(HoldReason::Cancelled));
    assert_eq!(shown_hold(&[Cancelled, Held(ApplyInterrupted)]), Some(ApplyInterrupted));
}

#[test]
fn an_approval_from_before_a_cancellation_is_void_and_a_plan_with_no_changes_ends_its_hold() {
    let mut never_handed_over = world(&[Planned, Approved, ApplyBegun, Cancelled]).ledger;
    never_handed_over.take_back("run");
    for mut ledger in [never_handed_over, world(&[Planned, Approved, Cancelled]).ledger] {
        assert_eq!((&ledger.plan, ledger.withdrawals), (&None, 1));
        assert!(ledger.open_cancellation().is_some());
        ledger.lift_answered_hold("inputs");
        assert_eq!(ledger.open_cancellation(), None);
    }
}

#[test]
fn a_one_off_plan_needs_its_id_happens_once_and_can_be_withdrawn() {
    let table: [(&[Fact], _); 10] = [
        (&[], "Plan"),
        (&[Planned], "Rest until 600"),
        (&[Planned, Restarted], "Rest until 600"),
        (&[Planned, Approved], "Apply"),
        (&[Planned, Approved, FrozenUntil(None)], "Rest until 600"),
        (&[Planned, Approved, ReplaceWithdrawn], "Plan"),
        (&[Planned, Approved, ApplyRun(Queued), ReplaceWithdrawn], "Withdraw"),
        (&[Planned, ApplyBegun, ApplySucceeded], "Rest until 600"),
        (&[Planned, ApplyBegun, ApplySucceeded, Planned], "Apply"),
        (&[Planned, ApplyBegun, ApplyFailed, Planned], "Rest until 600"),
    ];
    let asked = [Auto, Planned, ApplyBegun, ApplySucceeded, ReplaceAsked];
    for (facts, step) in table {
        assert_steps(&[(&[&asked, facts].concat(), step)]);
    }
    for end in [ApplySucceeded, ApplyFailed] {
        assert!(world(&[ReplaceAsked, Planned, ApplyBegun, end, ReplaceAsked]).one_offs().is_empty());
    }
    assert_eq!(shown_hold(&[Auto, ReplaceAsked, Planned]), Some(HoldReason::OneOff));
    let waiting = world(&asked);
    assert!(!waiting.is_routine() && !waiting.is_drift_check("inputs"));
}

#[test]
fn the_plan_after_an_edit_of_the_state_needs_its_id_until_one_is_applied() {
    assert_steps(&[
        (&[Auto, Edited, Planned], "Rest until 600"),
        (&[Destroying, Edited, Planned], "Rest until 600"),
        (&[Auto, Edited, Planned, Approved], "Apply"),
        (&[Auto, Edited, Planned, ApplyBegun, ApplyFailed, Planned], "Rest until 600"),
        (&[Auto, Edited, Planned, ApplyBegun, ApplySucceeded, Planned], "Apply"),
    ]);
    assert_eq!(shown_hold(&[Auto, Edited, Planned]), Some(HoldReason::StateEdited));
}
