use proptest::prelude::*;
use serde_json::{Value, json};

use super::*;

/// Ledgers like this one are stored in clusters. Never edit it: a new format gets a literal of its own.
const FORMAT_1: &str = r#"{
  "format": 1, "owner": "app", "key": "the-secret-key", "applies": 7, "withdrawals": 2, "unfinishedWrite": true,
  "place": {"workspace": "dev", "backend": {"Cluster": {"suffix": "s", "labels": {"a": "b"}}}}, "engine": "tofu",
  "state": {"stored": {"digest": "s3", "parts": 2}, "lineage": "l", "serial": 3, "parent": "s2"},
  "earlierStates": [{"stored": {"digest": "s2", "parts": 1}, "lineage": "l", "serial": 2, "parent": null}],
  "setAside": [
    {"version": {"stored": {"digest": "s9", "parts": 1}, "lineage": "l", "serial": 9, "parent": null}, "run": "run0"}
  ],
  "lostRuns": [{"run": "run0", "runner": "runner0"}],
  "plan": {
    "id": "plan-cccccccccccc", "basis": {"inputs": "i3", "state": "s3", "applies": 7}, "revision": "main@sha1:c",
    "request": "now", "foundAt": "2026-01-03T00:00:00Z", "confirmedAt": "2026-01-03T00:01:00.5Z",
    "engine": "tofu", "confirmedApproved": true,
    "destroy": true, "drift": true, "unstable": ["a.b.tags"],
    "changes": {"add": 1, "change": 2, "destroy": 3, "import": 4, "moved": 5, "forget": 6, "examples": ["create a.b"]},
    "file": {"digest": "f3", "parts": 1}, "companion": {"digest": "c3", "parts": 1}
  },
  "apply": {
    "run": "run2", "runner": "runner2", "beganAt": "2026-01-02T00:02:00Z",
    "hold": {"reason": "Takeover", "message": "why"},
    "plan": {
      "id": "plan-bbbbbbbbbbbb", "basis": {"inputs": "i2", "state": "s2", "applies": 6}, "revision": "main@sha1:b",
      "request": null, "foundAt": "2026-01-02T00:00:00Z", "confirmedAt": "2026-01-02T00:01:00Z",
      "engine": "tofu", "confirmedApproved": true,
      "destroy": false, "drift": false, "unstable": [], "changes": null,
      "file": {"digest": "f2", "parts": 1}, "companion": {"digest": "c2", "parts": 1}
    }
  },
  "lastApply": {
    "endedAt": "2026-01-01T00:03:00Z", "left": {"inputs": "i1", "state": "s2", "applies": 6},
    "unhealthy": "refused",
    "failure": {"reason": "TFExecApplyFailed", "message": "killed", "stalled": false},
    "apply": {
      "run": "run1", "runner": "runner1", "beganAt": "2026-01-01T00:02:00Z",
      "plan": {
        "id": "plan-aaaaaaaaaaaa", "basis": {"inputs": "i1", "state": null, "applies": 5}, "revision": "main@sha1:a",
        "request": null, "foundAt": "2026-01-01T00:00:00Z", "confirmedAt": "2026-01-01T00:01:00Z",
        "engine": "tofu", "confirmedApproved": true,
        "destroy": false, "drift": false, "unstable": [], "changes": null,
        "file": {"digest": "f1", "parts": 1}, "companion": {"digest": "c1", "parts": 1}
      }
    }
  },
  "hold": {"reason": "ApplyInterrupted", "message": "why"},
  "isInherited": true, "remoteLineage": "r",
  "settled": "i0", "providerLock": {"inputs": "i3", "text": "provider {}"}, "serviceAccount": "tf-runner"
}"#;

fn full() -> Ledger {
    Ledger::decode(FORMAT_1.as_bytes()).unwrap()
}

fn version(number: u8) -> Version {
    let stored = Stored { digest: format!("s{number}"), parts: 1 };
    Version { stored, lineage: "l".into(), serial: number.into(), parent: None, author: None, edit: None }
}

fn digests<'a>(versions: impl IntoIterator<Item = &'a Version>) -> Vec<String> {
    versions.into_iter().map(|version| version.stored.digest.clone()).collect()
}

/// Stores a plan of the current basis, and returns the apply that would carry it out.
fn plan(ledger: &mut Ledger, run: &str) -> Apply {
    let basis =
        Basis { inputs: "inputs".into(), state: ledger.state_digest(), applies: ledger.applies, one_offs: Vec::new() };
    let plan = Plan { id: ledger.plan_id(&basis, &Effects::default()), basis, ..Plan::default() };
    ledger.plan = Some(plan.clone());
    Apply { run: run.into(), runner: "runner".into(), plan, hold: ledger.hold.clone(), ..Apply::default() }
}

fn effects(configuration: &str, changes: &[(&str, &str)]) -> Effects {
    let changes = changes.iter().map(|&(name, change)| (name.into(), change.into())).collect();
    Effects { configuration: configuration.into(), changes }
}

#[test]
fn a_plan_id_changes_with_each_ingredient() {
    let basis = Basis { inputs: "i".into(), state: Some("s".into()), applies: 1, one_offs: Vec::new() };
    let (ledger, same) = (full(), effects("c", &[("a.b", "create")]));
    let mut ids = vec![ledger.plan_id(&basis, &same), Ledger::new("app").plan_id(&basis, &same)];
    ids.push(Ledger { withdrawals: 3, ..full() }.plan_id(&basis, &same));
    let bases = [
        Basis { inputs: "j".into(), ..basis.clone() },
        Basis { state: Some("t".into()), ..basis.clone() },
        Basis { state: None, ..basis.clone() },
        Basis { inputs: "is".into(), state: None, ..basis.clone() },
        Basis { applies: 2, ..basis.clone() },
        Basis { one_offs: vec!["k".into()], ..basis.clone() },
    ];
    ids.extend(bases.map(|basis| ledger.plan_id(&basis, &same)));
    let others = [
        effects("d", &[("a.b", "create")]),
        effects("c", &[]),
        effects("c", &[("a.c", "create")]),
        effects("c", &[("a.b", "delete")]),
        effects("c", &[("a.bc", "reate")]),
        effects("c", &[("a.b", "create"), ("output.x", "update")]),
    ];
    ids.extend(others.map(|effects| ledger.plan_id(&basis, &effects)));
    assert_eq!(ids.iter().collect::<BTreeSet<_>>().len(), ids.len(), "{ids:?}");
}

/// If it did, an upgrade would void every approval that is on its way through review.
#[test]
fn a_plan_id_does_not_change_with_the_release_the_revision_or_the_rest_of_the_ledger() {
    let basis = Basis { inputs: "i".into(), state: Some("s".into()), applies: 1, one_offs: Vec::new() };
    for ledger in [full(), Ledger { key: full().key, withdrawals: 2, ..Ledger::new("app") }] {
        assert_eq!(ledger.plan_id(&basis, &effects("c", &[("a.b", "create")])), "plan-ae209f97eb9f");
    }
}

#[test]
fn beginning_an_apply_spends_the_plan() {
    let mut ledger = Ledger { settled: Some("inputs".into()), ..Ledger::new("app") };
    let apply = plan(&mut ledger, "run");
    assert!(ledger.begin_apply(apply.clone()));
    assert_eq!((ledger.applies, ledger.apply, ledger.plan, ledger.settled), (1, Some(apply), None, None));
}

#[test]
fn a_refused_apply_changes_nothing() {
    type Change = fn(&mut Ledger);
    let table: [(&str, Change); 6] = [
        ("a hold since", |ledger| ledger.hold = full().hold),
        ("no plan", |ledger| ledger.plan = None),
        ("another plan", |ledger| ledger.plan.as_mut().unwrap().id = "plan-other".into()),
        ("another file of the same id", |ledger| ledger.plan.as_mut().unwrap().file.digest = "other".into()),
        ("an apply since", |ledger| ledger.applies += 1),
        ("an apply in progress", |ledger| ledger.apply = full().apply),
    ];
    for (case, change) in table {
        let mut ledger = Ledger { apply: None, hold: None, ..full() };
        let apply = plan(&mut ledger, "run");
        change(&mut ledger);
        let before = ledger.clone();
        assert!(!ledger.begin_apply(apply), "{case}");
        assert_eq!(ledger, before, "{case}");
    }
}

#[test]
fn an_ended_apply_records_what_it_left_and_settles_only_if_it_succeeded() {
    let (failure, hold) = (Problem::retry("Failed", "killed"), full().hold);
    for (failure, hold, settled) in [(None, None, Some("inputs")), (Some(failure), hold, None)] {
        let mut ledger = Ledger::new("app");
        let apply = plan(&mut ledger, "run");
        ledger.begin_apply(apply.clone());
        ledger.advance_state(Some(version(1)));
        ledger.end_apply("run", failure.clone(), hold.clone(), Timestamp::MAX);
        let left = Basis { inputs: "inputs".into(), state: Some("s1".into()), applies: 1, one_offs: Vec::new() };
        assert_eq!(
            ledger.last_apply,
            Some(EndedApply { apply, ended_at: Timestamp::MAX, left, failure, unhealthy: None, is_interrupted: false })
        );
        assert_eq!((ledger.apply, ledger.hold, ledger.settled.as_deref()), (None, hold, settled));
    }
}

#[test]
fn a_late_report_ends_no_other_apply_and_lifts_no_hold() {
    for before in [full(), Ledger { apply: None, ..full() }] {
        let mut ledger = before.clone();
        ledger.end_apply("run1", None, None, Timestamp::MAX);
        assert_eq!(ledger, before);
    }
}

#[test]
fn the_state_and_its_hold_outlive_the_owner_and_the_key_does_not() {
    let (old, new) = (full(), full().outlive_owner());
    assert_ne!(new.key, old.key);
    assert_eq!((&new.plan, &new.settled, &new.service_account), (&None, &None, &None));
    let kept = |it: Ledger| {
        (it.owner, it.applies, it.state, it.unfinished_write, it.earlier_states, it.set_aside, it.lost_runs, it.hold)
    };
    assert_eq!(kept(new), kept(old));
}

#[test]
fn each_state_names_its_parent_and_the_oldest_is_dropped() {
    let mut ledger = Ledger::new("app");
    let dropped: Vec<_> = (1..=5).flat_map(|number| ledger.advance_state(Some(version(number)))).collect();
    assert_eq!(ledger.state, Some(Version { parent: Some("s4".into()), ..version(5) }));
    assert_eq!(digests(&ledger.earlier_states), ["s4", "s3", "s2"]);
    assert_eq!(digests(&dropped), ["s1"]);

    let before = ledger.clone();
    assert_eq!(ledger.advance_state(Some(version(5))), []);
    assert_eq!(ledger, before);
}

#[test]
fn an_apply_adds_one_state_to_the_history_however_many_it_sends() {
    let mut ledger = Ledger::new("app");
    ledger.advance_state(Some(version(1)));
    let apply = plan(&mut ledger, "run");
    ledger.begin_apply(apply);
    let dropped: Vec<_> = (2..=7).flat_map(|number| ledger.advance_state(Some(version(number)))).collect();
    assert_eq!(digests(ledger.state.iter().chain(&ledger.earlier_states)), ["s7", "s1"]);
    assert_eq!(digests(&dropped), ["s2", "s3", "s4", "s5", "s6"]);
}

#[test]
fn a_state_that_an_approval_passed_over_is_kept_for_good() {
    for chosen in [None, Some(version(1))] {
        let mut ledger = Ledger::new("app");
        ledger.advance_state(Some(version(9)));
        let mut apply = plan(&mut ledger, "run");
        apply.plan.basis.state = digests(&chosen).pop();
        ledger.plan = Some(apply.plan.clone());
        assert!(ledger.begin_apply(apply));
        let mut dropped = ledger.advance_state(chosen);
        ledger.end_apply("run", None, None, Timestamp::MAX);
        dropped.extend((2..=8).flat_map(|number| ledger.advance_state(Some(version(number)))));
        assert_eq!(digests(ledger.set_aside.iter().map(|aside| &aside.version)), ["s9"]);
        assert!(!digests(&dropped).contains(&"s9".into()));
    }
}

#[test]
fn each_lost_run_keeps_its_last_state() {
    let mut ledger = Ledger::new("app");
    let sent = [(1, "a"), (2, "b"), (3, "a"), (3, "a")];
    let dropped = sent.map(|(number, run)| ledger.keep_aside(version(number), Some(run))).concat();
    assert_eq!(digests(ledger.set_aside.iter().map(|aside| &aside.version)), ["s2", "s3"]);
    assert_eq!(digests(&dropped), ["s1"]);
}

#[test]
fn an_empty_plan_lifts_an_interruptions_hold_only_for_the_same_inputs_and_a_runner_seen_to_end() {
    for (inputs, is_lost, is_lifted) in [("inputs", false, true), ("reverted", false, false), ("inputs", true, false)] {
        let mut ledger = Ledger::new("app");
        let apply = plan(&mut ledger, "run");
        ledger.begin_apply(apply);
        if is_lost {
            ledger.lose_run("run");
        }
        ledger.end_apply("run", Some(Problem::retry("Failed", "killed")), full().hold, Timestamp::MAX);
        ledger.lift_answered_hold(inputs);
        assert_eq!(ledger.hold.is_none(), is_lifted, "{inputs} {is_lost}");
    }
}

/// Fields that a later release adds are no loss.
fn assert_kept(old: &Value, new: &Value) {
    match (old, new) {
        (Value::Object(old), _) => old.iter().for_each(|(name, old)| assert_kept(old, &new[name])),
        (Value::Array(old), Value::Array(new)) if old.len() == new.len() => {
            old.iter().zip(new).for_each(|(old, new)| assert_kept(old, new));
        }
        _ => assert_eq!(old, new),
    }
}

#[test]
fn format_2_is_read_with_nothing_lost() {
    let sample = include_str!("../../../tests/samples/ledger-2.json");
    for reason in ["Cancelled", "OneOff", "StateEdited"] {
        let sample = sample.replace("StateEdited", reason);
        let stored_again = Ledger::decode(sample.as_bytes()).unwrap().encode();
        assert_kept(&serde_json::from_str(&sample).unwrap(), &serde_json::from_slice(&stored_again).unwrap());
    }
}

#[test]
fn format_1_is_read_with_nothing_lost() {
    assert_kept(&serde_json::from_str(FORMAT_1).unwrap(), &json!(full()));
    let own = r#"{"workspace":"default","backend":{"Own":{"digest":"d"}}}"#;
    assert_eq!(serde_json::to_string(&serde_json::from_str::<Place>(own).unwrap()).unwrap(), own);
    for reason in [
        "StateVanished",
        "StateReplaced",
        "StateMoved",
        "StateNotSaved",
        "ModuleHasOwnState",
        "Takeover",
        "EngineChanged",
        "FirstApply",
    ] {
        let ledger = Ledger::decode(FORMAT_1.replace("ApplyInterrupted", reason).as_bytes()).unwrap();
        assert_eq!(json!(ledger.hold.unwrap().reason), reason);
    }
}

#[test]
fn a_ledger_has_the_later_format_only_while_an_earlier_release_would_misread_it() {
    let format = |ledger: &Ledger| {
        assert_eq!(&Ledger::decode(&ledger.encode()).unwrap(), ledger);
        serde_json::from_slice::<Value>(&ledger.encode()).unwrap()["format"].as_u64().unwrap()
    };
    let mut ledger = Ledger::new("app");
    let mut apply = plan(&mut ledger, "run");
    assert_eq!((format(&full()), format(&ledger)), (1, 1));
    apply.plan.basis.one_offs = vec!["key".into()];
    ledger.plan = Some(apply.plan.clone());
    assert_eq!(format(&ledger), 2);
    assert!(ledger.begin_apply(apply));
    ledger.end_apply("run", Some(Problem::retry("Failed", "it failed")), None, Timestamp::MAX);
    assert_eq!(format(&ledger), 2);

    let cancellation = Cancellation { request: "now".into(), by: None, at: Timestamp::MAX, is_holding: true };
    for _ in 0..2 {
        let apply = Apply { hold: Some(cancellation.hold()), ..plan(&mut ledger, "run") };
        assert!(ledger.begin_apply(apply));
        assert_eq!(format(&ledger), 2);
        ledger.end_apply("run", None, None, Timestamp::MAX);
        assert_eq!(format(&ledger), 1);
        ledger.cancel(&cancellation);
        assert_eq!(format(&ledger), 2);
    }
}

#[test]
fn an_unreadable_ledger_says_what_to_do_and_never_quotes_the_key() {
    let with = |field: &str, value: Value| {
        let mut ledger = json!(full());
        ledger[field] = value;
        ledger.to_string()
    };
    let table = [
        (String::new(), "restore it"),
        (FORMAT_1[..200].to_owned(), "restore it"),
        (json!({"format": 1, "key": "the-secret-key"}).to_string(), "restore it"),
        (json!("the-secret-key").to_string(), "restore it"),
        (with("format", json!("the-secret-key")), "restore it"),
        (with("applies", json!("the-secret-key")), "restore it"),
        (with("format", json!(STEERED_FORMAT + 1)), "upgrade the controller"),
        (json!({"format": STEERED_FORMAT + 1, "key": ["the-secret-key"]}).to_string(), "upgrade the controller"),
    ];
    for (text, advice) in table {
        let error = Ledger::decode(text.as_bytes()).unwrap_err();
        assert!(error.contains(advice) && !error.contains("the-secret-key"), "{text}: {error}");
    }
}

proptest! {
    /// Stale leaders repeat any of their writes, in any order.
    #[test]
    fn no_plan_id_begins_twice(writes in prop::collection::vec((0..4, any::<prop::sample::Index>()), 0..60)) {
        let mut ledger = Ledger::new("app");
        let (mut known, mut begun) = (vec![plan(&mut ledger, "0")], BTreeSet::new());
        for (write, which) in writes {
            let (apply, was_applying) = (which.get(&known).clone(), ledger.apply.is_some());
            match write {
                0 => known.push(plan(&mut ledger, &known.len().to_string())),
                1 => ledger.plan = Some(apply.plan),
                2 => ledger.end_apply(&apply.run, None, None, Timestamp::MAX),
                _ if ledger.begin_apply(apply.clone()) => prop_assert!(!was_applying && begun.insert(apply.plan.id)),
                _ => {}
            }
        }
        prop_assert_eq!(ledger.applies, begun.len() as u64);
    }

    #[test]
    fn history_is_bounded_and_a_state_is_either_kept_or_dropped(
        states in prop::collection::vec(prop::option::weighted(0.9, 0..8u8), 0..30),
    ) {
        let (mut ledger, mut secrets) = (Ledger::new("app"), BTreeSet::new());
        for next in states.into_iter().map(|number| number.map(version)) {
            let previous = ledger.state_digest();
            secrets.extend(digests(&next));
            for dropped in digests(&ledger.advance_state(next.clone())) {
                prop_assert!(Some(&dropped) != previous.as_ref() && secrets.remove(&dropped));
            }
            let mut kept = digests(ledger.state.iter().chain(&ledger.earlier_states));
            kept.sort();
            prop_assert_eq!(kept, Vec::from_iter(secrets.clone()));
            prop_assert_eq!(digests(&ledger.state), digests(&next));
            prop_assert!(ledger.earlier_states.len() <= 3);
        }
    }
}

#[test]
fn one_that_names_endless_parts_is_refused() {
    let endless =
        FORMAT_1.replace(r#""digest": "s2", "parts": 1"#, &format!(r#""digest": "s2", "parts": {}"#, usize::MAX));
    assert!(Ledger::decode(endless.as_bytes()).unwrap_err().contains("names over"));
}

#[test]
fn an_interrupted_applys_ids_are_not_imported_into_another_state() {
    let mut ledger = Ledger { apply: None, unfinished_write: false, ..full() };
    ledger.interrupted = Some(Interrupted { runs: vec!["run1".into()], account: "It made: a.b".into() });
    let elsewhere = Place { workspace: "prod".into(), ..ledger.place.clone().unwrap() };
    ledger.relocate(&elsewhere, false);
    assert_eq!(ledger.interrupted, Some(Interrupted { runs: Vec::new(), account: "It made: a.b".into() }));
    assert!(ledger.hold.unwrap().message.starts_with("why. The spec now points at another state"));
}
