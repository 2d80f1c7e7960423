use proptest::prelude::*;

use super::*;
use crate::api::{NotifierEvent, NotifierType};
use crate::notify::backlog::{Audience, Interest};
use crate::notify::facts::Labels;
use crate::protocol::{Drift, DriftedResource};

const NOTHING: [&str; 0] = [];

/// One object, with the readers `chat` and `pager` to begin with.
struct Scene {
    feed: Feed,
    audience: Audience,
    facts: Facts,
    ledger: LedgerFacts,
    seconds: i64,
}

impl Scene {
    fn new() -> Self {
        let mut scene = Self {
            feed: Feed::default(),
            audience: Audience::new(),
            facts: Facts { labels: Some(Labels::new()), ..Facts::default() },
            ledger: LedgerFacts::default(),
            seconds: 0,
        };
        scene.join("chat", NotifierType::Slack, &[]).join("pager", NotifierType::PagerDuty, &[]).note();
        scene
    }

    fn tick(&mut self) -> Timestamp {
        self.seconds += 1;
        Timestamp::from_second(self.seconds).unwrap()
    }

    fn join(&mut self, id: &str, service: NotifierType, events: &[NotifierEvent]) -> &mut Self {
        self.audience.insert(id.into(), Interest::Selects(service, events.into()));
        self
    }

    fn note(&mut self) {
        let now = self.tick();
        backlog::admit(&mut self.feed, &self.audience, now);
        take(&mut self.feed, &Facts { ledger: Some(self.ledger.clone()), ..self.facts.clone() }, now);
    }

    fn drift(&mut self, digest: &str) -> &mut Self {
        let since = self.ledger.episode.take().filter(|it| it.end.is_none()).map_or(self.tick(), |it| it.since);
        let drift = Drift { digest: digest.into(), resources: vec![DriftedResource::default()], ..Drift::default() };
        self.ledger.episode = Some(Episode { since, drift, end: None });
        self
    }

    fn offer(&mut self, id: &str) -> &mut Self {
        self.ledger.plan = Offer::Waiting { plan: Changes { id: id.into(), ..Changes::default() }, hold: None };
        self
    }

    fn apply(&mut self) -> &mut Self {
        let at = self.tick();
        self.ledger.applied = Some(Applied { run: at.to_string(), at, revision: "r".into(), plan: Changes::default() });
        self.ledger.episode.iter_mut().for_each(|it| _ = it.end.get_or_insert(EpisodeEnd { at, repaired_by: None }));
        self.ledger.plan = Offer::None;
        self
    }

    fn health(&mut self, health: Health) -> &mut Self {
        self.facts.health = health;
        self
    }

    fn fail(&mut self, message: &str) -> &mut Self {
        self.health(Health::Failing { reason: "Broken".into(), message: message.into() })
    }

    fn deliver(&mut self, id: &str) -> Vec<Alert> {
        let entries: Vec<_> = backlog::waiting_for(&self.feed, id).cloned().collect();
        entries.iter().for_each(|entry| backlog::delivered(&mut self.feed, id, entry.number, 0));
        entries.into_iter().map(|entry| entry.alert).collect()
    }

    /// Delivers, and gives each event with the plan whose command it carries.
    fn hear(&mut self, id: &str) -> Vec<String> {
        let name = |alert: &Alert| [alert.event_name()].into_iter().chain(alert.plan.clone()).collect::<Vec<_>>();
        self.deliver(id).iter().map(|alert| name(alert).join(" ")).collect()
    }
}

#[test]
fn an_episode_is_told_when_it_begins_changes_and_ends() {
    let mut scene = Scene::new();
    scene.join("approver", NotifierType::Slack, &[NotifierEvent::ApprovalNeeded]).note();
    scene.drift("a").ledger.plan = Offer::Unreported("1".into());
    scene.note();
    for (digest, plan) in [("a", "1"), ("a", "1"), ("b", "2"), ("b", "3")] {
        scene.drift(digest).offer(plan).note();
    }
    scene.apply().note();
    scene.note();
    let begun = ["DriftDetected 1", "DriftDetected 2", "ApprovalNeeded 3"];
    assert_eq!(scene.hear("chat"), [&begun[..], &["Applied", "DriftResolved"]].concat());
    assert_eq!(scene.hear("pager"), [&begun[..], &["ApprovalEnded", "DriftResolved"]].concat());
    assert_eq!(scene.hear("approver"), ["ApprovalNeeded 1", "ApprovalNeeded 2", "ApprovalNeeded 3"]);
    assert!(scene.feed.backlog.is_empty() && scene.feed.open.is_empty());
}

#[test]
fn an_episode_between_two_notes_is_told_whole_and_after_the_one_before() {
    let mut scene = Scene::new();
    scene.drift("a").apply().note();
    assert_eq!(scene.hear("chat"), ["DriftDetected", "Applied", "DriftResolved"]);
    scene.drift("a").note();
    scene.apply().drift("a").note();
    assert_eq!(scene.hear("chat"), ["DriftDetected", "Applied", "DriftResolved", "DriftDetected"]);
}

#[test]
fn a_plan_that_is_confirmed_by_another_run_is_not_offered_again() {
    let mut scene = Scene::new();
    scene.offer("1").note();
    scene.ledger.plan = Offer::Stored("1".into());
    scene.note();
    scene.offer("1").note();
    assert_eq!([scene.hear("chat"), scene.hear("pager")], [["ApprovalNeeded 1"], ["ApprovalNeeded 1"]]);
}

#[test]
fn a_long_hold_keeps_its_last_warning() {
    let mut scene = Scene::new();
    let hold = format!("It made these: {}. Look for a.b before you approve", "a.made (id 1), ".repeat(100));
    scene.ledger.plan = Offer::Waiting { plan: Changes::default(), hold: Some(hold) };
    scene.note();
    let details = &scene.deliver("chat")[0].details;
    assert!(details[0].starts_with("Held: It made these: a.made"), "{details:?}");
    assert_eq!(details[1..], ["Look for a.b before you approve"]);
}

#[test]
fn a_failure_is_told_once_for_each_cause() {
    let mut scene = Scene::new();
    for message in ["denied, request a1f3", "denied, request 77be", "no quota", "denied, request 0c"] {
        scene.fail(message).note();
        scene.health(Health::Unknown).note();
    }
    scene.health(Health::Well).note();
    scene.fail("no quota").note();
    assert_eq!(scene.hear("chat"), ["Failed", "Failed", "Recovered", "Failed"]);
}

#[test]
fn a_module_that_never_converges_hides_no_other_failure_or_recovery() {
    let mut scene = Scene::new();
    let restless = Health::Restless { reason: "NotConverging".into(), message: "why".into() };
    scene.health(restless.clone()).note();
    scene.note();
    assert_eq!(scene.hear("chat"), ["Failed"]);
    for _ in 0..2 {
        scene.fail("no quota").note();
        scene.health(restless.clone()).note();
        scene.note();
        assert_eq!(scene.hear("chat"), ["Failed", "Recovered"]);
    }
}

#[test]
fn a_newcomer_hears_what_is_open_and_no_history() {
    let mut scene = Scene::new();
    scene.drift("a").apply().feed = Feed::default();
    scene.note();
    assert_eq!(scene.hear("chat"), NOTHING);
    scene.drift("b").offer("1").note();
    scene.offer("2").fail("why").note();
    scene.join("late", NotifierType::Teams, &[]).note();
    assert_eq!(scene.hear("late"), ["DriftDetected 2", "Failed"]);
}

#[test]
fn no_incident_stays_open_when_the_object_goes_or_is_no_longer_selected() {
    let mut scene = Scene::new();
    scene.join("other", NotifierType::Alertmanager, &[NotifierEvent::DriftDetected]).drift("a").fail("why").note();
    scene.audience.insert("pager".into(), Interest::Passes);
    scene.note();
    assert_eq!(scene.hear("pager"), ["DriftDetected", "Failed", "DriftResolved", "Recovered"]);
    scene.facts.labels = None;
    scene.note();
    assert_eq!(scene.hear("other"), ["DriftDetected", "DriftResolved"]);
    assert_eq!(scene.hear("chat").len(), 4);
    assert!(scene.feed.readers.is_empty());
}

#[test]
fn a_long_backlog_is_folded_for_the_reader_that_is_behind() {
    let mut scene = Scene::new();
    scene.drift("a").note();
    let mut heard = 0;
    for round in 0..300 {
        scene.fail(&format!("{}\n", "\"".repeat(700)).repeat(round % 2 * 25)).note();
        scene.health(Health::Well).note();
        heard += scene.hear("chat").len();
        assert!(round % 100 != 99 || scene.feed.encode().len() <= 512 * 1024);
    }
    assert_eq!((heard, scene.feed.readers["chat"].missed), (601, 0));
    let (missed, rest) = (scene.feed.readers["pager"].missed, scene.hear("pager"));
    assert!(missed > 0 && missed + rest.len() as u64 == 601);
    assert_eq!([&rest[0], &rest[rest.len() - 1]], ["DriftDetected", "Recovered"]);
}

proptest! {
    #[test]
    fn a_pager_ends_up_with_just_what_is_open(steps in proptest::collection::vec(0..9u8, 0..40)) {
        let (mut scene, mut incidents) = (Scene::new(), std::collections::BTreeSet::new());
        for (number, step) in steps.into_iter().chain([6, 8]).enumerate() {
            match step {
                0 => _ = scene.drift(&number.to_string()),
                1 => _ = scene.offer(&number.to_string()),
                2 => _ = scene.apply(),
                3 => _ = scene.fail("why"),
                4 => _ = scene.health(Health::Well),
                5 => _ = scene.audience.insert("pager".into(), Interest::Passes),
                6 => scene.join("pager", NotifierType::PagerDuty, &[]).note(),
                7 => scene.note(),
                _ => for alert in scene.deliver("pager") {
                    _ = if alert.ends { incidents.remove(&alert.topic) } else { incidents.insert(alert.topic) };
                },
            }
        }
        let mut open: std::collections::BTreeSet<_> = scene.feed.open.keys().copied().collect();
        // The drift's incident may stand for its repair's.
        if incidents.contains(&Topic::Drift) && !incidents.contains(&Topic::Approval) {
            open.remove(&Topic::Approval);
        }
        prop_assert_eq!(incidents, open);
    }
}
