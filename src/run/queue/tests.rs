use std::collections::BTreeSet;

use proptest::prelude::*;

use super::*;
use crate::run::Priority::{Apply, Change, Requested, Routine};

const NOW: Timestamp = Timestamp::UNIX_EPOCH;

fn queue(concurrent: usize, max_runners: usize) -> Queue<()> {
    Queue::new(Limits { concurrent, max_runners, runner_idle: Duration::MAX, creation_timeout: Duration::MAX })
}

/// `a1` is in the namespace `a`.
fn key(name: &str) -> ObjectKey {
    ObjectKey::new(&name[..1], name)
}

fn names(keys: impl IntoIterator<Item = ObjectKey>) -> Vec<String> {
    keys.into_iter().map(|key| key.name).collect()
}

impl Queue<()> {
    fn add(&mut self, name: &str, priority: Priority) {
        self.submit(&key(name), (), priority, NOW);
    }

    /// The run is given a runner, which asks for it.
    fn connect(&mut self, name: &str) {
        self.runs.get_mut(&key(name)).unwrap().runner = Some("runner".into());
        self.contacts.insert(key(name), Contact::new("runner", 1, NOW));
    }

    fn add_ready(&mut self, name: &str, priority: Priority) {
        self.add(name, priority);
        self.connect(name);
    }

    fn add_idle(&mut self, name: &str, since: i64) {
        self.places.insert(key(name), Place { idle_since: Timestamp::from_second(since).ok(), reclaimed: false });
    }

    /// Every runner asks, the last in line first, until no more may start.
    fn start_all(&mut self) -> Vec<String> {
        let mut keys: Vec<_> = self.runs.keys().cloned().collect();
        keys.sort_by_key(|key| std::cmp::Reverse(self.runs[key].ticket));
        names(std::iter::from_fn(|| keys.iter().find(|key| self.start(key, NOW).is_some()).cloned()))
    }

    fn busy(&self) -> usize {
        self.runs.values().filter(|run| matches!(run.phase, Phase::Starting | Phase::Running)).count()
    }

    /// Ends the started runs, whose runners stay warm.
    fn finish_all(&mut self) {
        for (key, _) in self.runs.extract_if(|_, run| run.phase != Phase::Queued) {
            self.places.entry(key).and_modify(|place| place.idle_since = Some(NOW));
        }
    }

    /// Does what reconciles do about places: leaves the reclaimed ones, and fills the rest with runners.
    fn tend_all(&mut self) {
        self.rebalance();
        for (key, _) in self.places.clone().into_iter().filter(|(_, place)| place.reclaimed) {
            self.vacate(&key);
            self.contacts.remove(&key);
        }
        self.rebalance();
        for name in names(self.runs.keys().filter(|key| self.places.contains_key(key)).cloned()) {
            self.connect(&name);
        }
    }
}

fn served_one_by_one(runs: &[(&str, Priority)]) -> Vec<String> {
    let mut queue = queue(1, 50);
    runs.iter().for_each(|&(name, priority)| queue.add_ready(name, priority));
    let next = |_| {
        queue.finish_all();
        queue.start_all().join(" and ")
    };
    runs.iter().map(next).collect()
}

#[test]
fn applies_go_before_changes_and_changes_before_checks() {
    let runs = [("b1", Routine), ("a1", Change), ("a2", Apply), ("a3", Change)];
    assert_eq!(served_one_by_one(&runs), ["a2", "a1", "a3", "b1"]);
}

#[test]
fn a_replaced_order_keeps_its_time_and_its_launch_unless_it_has_started() {
    let (mut queue, later) = (queue(1, 50), Timestamp::from_second(9).unwrap());
    ["a1", "a2"].iter().for_each(|name| queue.add_ready(name, Routine));
    queue.runs.get_mut(&key("a2")).unwrap().launched = true;
    queue.submit(&key("a2"), (), Requested, later);
    let run = &queue.runs[&key("a2")];
    assert_eq!((run.queued_at, run.launched, &run.runner), (NOW, true, &None));

    queue.connect("a2");
    assert_eq!(queue.start_all(), ["a2"]);
    queue.submit(&key("a2"), (), Change, later);
    let run = &queue.runs[&key("a2")];
    assert_eq!((run.priority, run.runner.is_some()), (Requested, true));
}

#[test]
fn a_runner_is_known_while_it_asks_or_its_object_has_a_place() {
    let mut queue = queue(1, 50);
    queue.add_idle("a1", 0);
    for (name, polls) in [("a1", 0), ("a2", 1), ("a3", 0)] {
        queue.contacts.insert(key(name), Contact::new("runner", polls, NOW));
        queue.drop_stray_contact(&key(name));
        assert_eq!(queue.contacts.contains_key(&key(name)), name != "a3");
    }
}

#[test]
fn namespaces_take_turns() {
    let runs = ["a1", "a2", "a3", "b1", "b2", "c1"].map(|name| (name, Routine));
    assert_eq!(served_one_by_one(&runs), ["a1", "b1", "c1", "a2", "b2", "a3"]);
}

#[test]
fn a_run_counts_against_the_limit_from_its_start_to_its_end() {
    let mut queue = queue(2, 50);
    ["a1", "a2", "a3"].iter().for_each(|name| queue.add_ready(name, Change));
    assert_eq!(BTreeSet::from_iter(queue.start_all()), ["a1".into(), "a2".into()].into());
    assert_eq!(queue.queued(), 1);
    for (phase, started) in [(Phase::Running, ""), (Phase::Ended, "a3")] {
        queue.runs.get_mut(&key("a1")).unwrap().phase = phase;
        assert_eq!(queue.start_all().concat(), started);
    }
}

#[test]
fn a_run_whose_own_runner_is_not_asking_neither_starts_nor_holds_others_up() {
    let contact = |runner: &str, polls| Some(Contact::new(runner, polls, NOW));
    for contact in [None, contact("runner", 0), contact("another", 1)] {
        let mut queue = queue(1, 50);
        queue.add_ready("a1", Routine);
        queue.contacts = contact.map(|contact| (key("a1"), contact)).into_iter().collect();
        queue.add_ready("a2", Routine);
        assert_eq!(queue.start_all(), ["a2"]);
    }
}

#[test]
fn a_second_order_does_not_replace_or_restart_a_run() {
    let mut queue = queue(2, 50);
    queue.add_ready("a1", Routine);
    assert_eq!(queue.start_all(), ["a1"]);
    queue.add_ready("a1", Apply);
    assert!(queue.start_all().is_empty());
}

#[test]
fn free_places_go_to_the_first_in_line() {
    let mut queue = queue(1, 2);
    [("a1", Routine), ("a2", Change), ("a3", Apply)].iter().for_each(|&(name, priority)| queue.add(name, priority));
    assert_eq!(names(queue.rebalance()), ["a3", "a2"]);
    assert_eq!(queue.rebalance(), []);
    queue.runs.remove(&key("a3"));
    queue.places.remove(&key("a3"));
    assert_eq!(names(queue.rebalance()), ["a1"]);
}

#[test]
fn each_waiting_run_reclaims_one_place_the_longest_idle() {
    let mut queue = queue(1, 3);
    [("a1", 30), ("a2", 10), ("a3", 20)].iter().for_each(|&(name, since)| queue.add_idle(name, since));
    assert_eq!(queue.rebalance(), []);
    for (waiting, reclaimed) in [("b1", "a2"), ("b2", "a3")] {
        queue.add(waiting, Routine);
        assert_eq!(names(queue.rebalance()), [reclaimed]);
        assert_eq!(queue.rebalance(), []);
    }
    queue.places.remove(&key("a2"));
    assert_eq!(names(queue.rebalance()), ["b1"]);
}

#[test]
fn only_a_check_that_has_not_started_gives_its_place_to_a_change() {
    let mut queue = queue(1, 3);
    ["a1", "a2", "a3"].iter().for_each(|name| queue.add_ready(name, Routine));
    queue.rebalance();
    assert_eq!(queue.start_all(), ["a1"]);
    queue.add("b1", Requested);
    assert_eq!(queue.rebalance(), []);
    for (waiting, reclaimed) in [("b2", "a3"), ("b3", "a2"), ("b4", "")] {
        queue.add(waiting, Change);
        assert_eq!(names(queue.rebalance()).concat(), reclaimed);
    }
}

#[test]
fn one_turn_is_kept_for_a_while_for_a_more_urgent_run_whose_runner_is_starting() {
    let mut queue = queue(2, 50);
    ["a1", "a2"].iter().for_each(|name| queue.add_ready(name, Requested));
    ["b1", "b2"].iter().for_each(|name| queue.add(name, Change));
    queue.rebalance();
    assert_eq!(queue.start_all(), ["a1"]);
    assert!(queue.start(&key("a2"), NOW + HEAD_START).is_some());
}

#[test]
fn more_runners_than_the_limit_as_after_a_restart_are_worked_off() {
    let mut queue = queue(1, 1);
    ["a1", "a2", "a3"].iter().for_each(|name| queue.add_idle(name, 0));
    queue.add("b1", Routine);
    (0..3).for_each(|_| queue.tend_all());
    assert_eq!(names(queue.places.into_keys()), ["b1"]);
}

fn any_name() -> impl Strategy<Value = String> {
    "[abc][123]"
}

#[test]
fn a_namespace_whose_pods_never_start_does_not_keep_the_places() {
    let mut queue = queue(1, 1);
    queue.add_ready("b1", Routine);
    queue.start_all();
    queue.finish_all();
    let granted = (0..3).flat_map(|_| {
        ["b1", "a1", "a2"].iter().for_each(|name| queue.add(name, Routine));
        let granted = queue.rebalance();
        granted.iter().for_each(|key| _ = (queue.runs.remove(key), queue.places.remove(key)));
        names(granted)
    });
    assert_eq!(granted.collect::<Vec<_>>(), ["a1", "b1", "a2"]);
}

#[test]
fn the_turn_of_a_plan_is_kept_for_its_apply() {
    let mut queue = queue(1, 9);
    queue.lingering.insert(key("a1"));
    queue.add_ready("b1", Change);
    assert_eq!(queue.start_all(), [""; 0]);
    queue.add_ready("a1", Apply);
    assert_eq!(queue.start_all(), ["a1"]);
    queue.finish_all();
    assert_eq!(queue.start_all(), ["b1"]);
}

proptest! {
    #[test]
    fn the_limits_hold_no_turn_is_wasted_and_every_run_starts(
        concurrent in 1..4usize,
        max_runners in 1..5usize,
        steps in prop::collection::vec((0..6, any_name(), prop::sample::select(vec![Apply, Change, Routine])), 0..80),
    ) {
        let mut queue = queue(concurrent, max_runners);
        for (step, name, priority) in steps {
            match step {
                0 => queue.tend_all(),
                1 => queue.finish_all(),
                2 => drop(queue.start(&key(&name), NOW)),
                3 => {
                    queue.start_all();
                    let is_any_ready = queue.runs.iter().any(|(key, run)| queue.is_ready(key, run));
                    let is_awaited = |run: &Run<()>| run.phase == Phase::Queued && run.priority != Routine;
                    let kept = usize::from(queue.runs.values().any(is_awaited));
                    prop_assert!(queue.busy() + kept >= concurrent || !is_any_ready);
                }
                _ => queue.add(&name, priority),
            }
            queue.rebalance();
            prop_assert!(queue.busy() <= concurrent && queue.places.len() <= max_runners);
        }
        for _ in 0..queue.queued() {
            queue.finish_all();
            queue.tend_all();
            queue.start_all();
        }
        prop_assert_eq!(queue.queued(), 0);
    }

    #[test]
    fn nothing_starves_while_its_equals_keep_coming_back(
        concurrent in 1..4usize,
        max_runners in 1..5usize,
        objects in prop::collection::btree_set(any_name(), 1..9),
    ) {
        let (mut queue, mut unserved) = (queue(concurrent, max_runners), objects.clone());
        // One round for each object of a namespace, in each namespace's turn, and for the places held at first.
        for _ in 0..3 * 3 + max_runners {
            objects.iter().for_each(|name| queue.add(name, Routine));
            queue.tend_all();
            queue.start_all().iter().for_each(|name| _ = unserved.remove(name));
            queue.finish_all();
            queue.rebalance();
        }
        prop_assert_eq!(unserved, BTreeSet::new());
    }
}
