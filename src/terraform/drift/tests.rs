use super::*;
use crate::protocol::DriftedAttribute;
use crate::store::HoldReason::ApplyInterrupted;
use crate::terraform::fixtures::Fact::{self, *};
use crate::terraform::fixtures::{at, world};

const APPLIED: &[Fact] = &[Planned, ApplyBegun, ApplySucceeded];

fn drift(digest: &str, outside: &str, path: &str) -> Drift {
    let attributes = vec![DriftedAttribute { path: path.into(), ..DriftedAttribute::default() }];
    let resources = vec![DriftedResource { address: "a.b".into(), attributes, ..DriftedResource::default() }];
    Drift { digest: digest.into(), outside: outside.into(), resources, omitted: 0 }
}

/// A plan that changes `path`, and repairs `tags.Name` if `outside` is not empty.
fn review(digest: &str, outside: &str, path: &str) -> Review {
    let repair = if outside.is_empty() { Drift::default() } else { drift(outside, outside, "tags.Name") };
    Review { planned: drift(digest, outside, path), outside: repair, ..Review::default() }
}

fn reading(world: &World, review: &Review) -> Reading {
    read(world, &world.basis().unwrap(), "plan-new", &Summary::default(), review)
}

#[test]
fn with_inputs_that_stand_still_all_is_drift_and_otherwise_only_repairs() {
    let (repair, commit) = (review("all", "repair", "size"), review("all", "", "size"));
    let episode = |facts: &[Fact], review| reading(&world(&[APPLIED, facts].concat()), review).episode;
    assert_eq!(episode(&[], &commit), Episode::Open(commit.planned.clone()));
    assert_eq!(episode(&[NewInputs], &commit), Episode::Over);
    assert_eq!(episode(&[NewInputs], &repair), Episode::Open(repair.outside.clone()));
    assert_eq!(episode(&[Planned, ApplyBegun, ApplyFailed], &commit), Episode::Over);
    assert_eq!(episode(&[Held(ApplyInterrupted)], &repair), Episode::Unchanged);
}

#[test]
fn new_inputs_end_an_episode_only_if_its_repair_is_no_longer_planned() {
    let mut world = world(&[APPLIED, &[NewInputs]].concat());
    world.ledger.note_drift(&drift("all", "repair", "tags.Name"), at(0));
    assert_eq!(reading(&world, &review("more", "repair", "size")).episode, Episode::Unchanged);
    assert_eq!(reading(&world, &review("more", "", "tags.Name")).episode, Episode::Unchanged);
    assert_eq!(reading(&world, &review("more", "", "size")).episode, Episode::Over);
    assert!(matches!(reading(&world, &review("more", "other", "size")).episode, Episode::Open(_)));
}

/// After how many applies, each followed by `next`, the module is said never to converge.
fn applies_until_restless(between: &[Fact], next: impl Fn(u32) -> Review) -> Option<u32> {
    let mut world = world(APPLIED);
    (1..10).find(|round| {
        between.iter().for_each(|fact| fact.befall(&mut world));
        let Reading { echo, restless, is_restless, episode } = reading(&world, &next(*round));
        assert_eq!((is_restless, episode == Episode::Over), (restless.is_some(), restless.is_some()));
        Planned.befall(&mut world);
        world.ledger.plan.as_mut().unwrap().echo = echo;
        [ApplyBegun, ApplySucceeded].iter().for_each(|fact| fact.befall(&mut world));
        is_restless
    })
}

#[test]
fn a_change_that_comes_straight_back_is_no_drift() {
    assert_eq!(applies_until_restless(&[], |_| Review { is_all_unknown: true, ..review("a", "", "id") }), Some(1));
    assert_eq!(applies_until_restless(&[], |_| review("same", "", "policy")), Some(2));
    assert_eq!(applies_until_restless(&[], |round| review(&round.to_string(), "", "time")), Some(3));
    assert_eq!(applies_until_restless(&[], |_| review("same", "repair", "tags.Name")), Some(4));
}

#[test]
fn drift_that_varies_or_follows_a_clean_check_is_drift_every_time() {
    assert_eq!(applies_until_restless(&[], |round| review(&round.to_string(), "repair", "tags.Name")), None);
    assert_eq!(applies_until_restless(&[Checked], |_| review("same", "repair", "tags.Name")), None);
}
