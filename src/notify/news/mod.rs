//! Finds what is news in the facts, and opens and ends a feed's topics by it. Pure.

use jiff::Timestamp;

use super::backlog;
use super::details::{Details, count, one_line};
use super::facts::{Applied, Changes, Facts, Health, LedgerFacts, Offer};
use crate::digest;
use crate::store::feed::{Alert, Feed, Seen, Topic};
use crate::store::{Episode, EpisodeEnd};

const CAUSES_KEPT: usize = 16;
const LONGEST_NAME: usize = 120;

pub fn take(feed: &mut Feed, facts: &Facts, now: Timestamp) {
    let mut news = News { feed, facts, now };
    if let Some(ledger) = &facts.ledger {
        news.ledger(ledger);
    }
    news.health();
    if let Some(Offer::Waiting { plan, hold }) = facts.ledger.as_ref().map(|ledger| &ledger.plan) {
        news.waiting(plan, hold.as_deref());
    }
    if facts.is_gone() {
        news.gone();
    }
    backlog::tidy(feed);
}

struct News<'a> {
    feed: &'a mut Feed,
    facts: &'a Facts,
    now: Timestamp,
}

impl News<'_> {
    fn ledger(&mut self, ledger: &LedgerFacts) {
        let episode = ledger.episode.as_ref();
        let seen = self.feed.seen.take().unwrap_or_else(|| Seen {
            episode: episode.filter(|episode| episode.end.is_some()).map(|episode| episode.since),
            drift_digest: String::new(),
            apply: ledger.applied.as_ref().map(|applied| applied.run.clone()),
        });
        let mut applied = ledger.applied.as_ref().filter(|applied| Some(&applied.run) != seen.apply.as_ref());
        self.feed.seen = Some(Seen { apply: applied.map(|it| it.run.clone()).or(seen.apply.clone()), ..seen.clone() });

        if self.feed.open.get(&Topic::Approval).is_some_and(|open| open.plan.as_deref() != ledger.plan.id()) {
            self.end(Topic::Approval, "the plan no longer waits for approval", self.now);
        }
        if let Some(earlier) = applied.take_if(|applied| episode.is_none_or(|episode| applied.at < episode.since)) {
            self.applied(earlier);
        }
        let is_same_episode = episode.is_some_and(|episode| Some(episode.since) == seen.episode);
        if !is_same_episode {
            self.end(Topic::Drift, "the drift is over", self.now);
        }
        if let Some(episode) = episode {
            let is_as_told = self.feed.open.contains_key(&Topic::Drift) && episode.drift.digest == seen.drift_digest;
            // The alert is to carry the command, so it waits until the status says whether there is one.
            let can_tell = !matches!(ledger.plan, Offer::Unreported(_));
            let is_news = if episode.end.is_some() { !is_same_episode } else { !is_as_told && can_tell };
            if is_news {
                self.drifted(episode);
            }
        }
        if let Some(applied) = applied {
            self.applied(applied);
        }
        if let Some(EpisodeEnd { at, repaired_by }) = episode.and_then(|episode| episode.end.as_ref()) {
            let how =
                repaired_by.as_ref().map_or("is gone, without an apply".into(), |id| format!("was repaired by {id}"));
            self.end(Topic::Drift, &format!("the drift {how}"), *at);
        }
        // For whoever is told of the drift later.
        let command = self.offered();
        self.feed.open.entry(Topic::Drift).and_modify(|open| open.plan = command);
    }

    fn drifted(&mut self, episode: &Episode) {
        let details = Details::of_drift(&episode.drift);
        let resources = count(details.items.len() as u64 + details.omitted, "resource");
        let (summary, at) = match self.feed.open.contains_key(&Topic::Drift) {
            true => (format!("the drift has changed, and is now in {resources}"), self.now),
            false => (format!("drift in {resources}"), episode.since),
        };
        let plan = self.offered().filter(|_| episode.end.is_none());
        self.open(Alert { plan, ..self.alert(Topic::Drift, summary, details, at) });
        let seen = self.feed.seen.get_or_insert_default();
        (seen.episode, seen.drift_digest) = (Some(episode.since), episode.drift.digest.clone());
    }

    /// The plan that waits, or that did before the present run.
    fn offered(&self) -> Option<String> {
        match self.facts.ledger.as_ref().map(|ledger| &ledger.plan) {
            Some(Offer::Waiting { plan, .. }) => Some(plan.id.clone()),
            _ => self.feed.open.get(&Topic::Approval).and_then(|open| open.plan.clone()),
        }
    }

    fn applied(&mut self, Applied { at, revision, plan, .. }: &Applied) {
        let summary = format!("{} was applied ({})", name(plan), counts(plan));
        let alert = self.alert(Topic::Apply, summary, Details::of_plan(plan, None), *at);
        backlog::announce(self.feed, &Alert { revision: Some(one_line(revision, LONGEST_NAME)), ..alert });
    }

    fn waiting(&mut self, plan: &Changes, hold: Option<&str>) {
        if !self.feed.open.contains_key(&Topic::Approval) {
            let summary = format!("{} waits for approval ({})", name(plan), counts(plan));
            let alert = self.alert(Topic::Approval, summary, Details::of_plan(plan, hold), self.now);
            self.open(Alert { plan: Some(plan.id.clone()), ..alert });
        }
    }

    fn health(&mut self) {
        match &self.facts.health {
            Health::Unknown => {}
            Health::Well => {
                self.feed.causes.clear();
                self.end(Topic::Failure, "recovered", self.now);
            }
            Health::Failing { reason, message } => self.failed(reason, message),
            // It can last for good, so other failures must be able to end, and to be news again.
            Health::Restless { reason, message } => {
                let lasting = cause(reason, message);
                if self.feed.causes.iter().any(|cause| *cause != lasting) {
                    self.feed.causes.retain(|cause| *cause == lasting);
                    self.end(Topic::Failure, "recovered, though the module never converges", self.now);
                }
                self.failed(reason, message);
            }
        }
    }

    fn failed(&mut self, reason: &str, message: &str) {
        let cause = cause(reason, message);
        if !self.feed.causes.contains(&cause) {
            self.feed.causes.insert(0, cause);
            self.feed.causes.truncate(CAUSES_KEPT);
            let summary = format!("failed with {}", one_line(reason, LONGEST_NAME));
            self.open(self.alert(Topic::Failure, summary, Details::of_message(message), self.now));
        }
    }

    fn gone(&mut self) {
        for topic in [Topic::Drift, Topic::Approval, Topic::Failure] {
            self.end(topic, "the object was deleted, and is no longer watched", self.now);
        }
        (self.feed.seen, self.feed.causes) = (None, Vec::new());
        self.feed.readers.values_mut().for_each(|reader| reader.is_leaving = true);
    }

    fn alert(&self, topic: Topic, summary: String, details: Details, at: Timestamp) -> Alert {
        let open = self.feed.open.get(&topic);
        Alert {
            topic,
            ends: false,
            since: open.map_or(at, |open| open.since),
            at,
            uid: open.map_or(&self.facts.uid, |open| &open.uid).clone(),
            revision: self.facts.revision.as_deref().map(|revision| one_line(revision, LONGEST_NAME)),
            summary,
            details: details.items,
            omitted: details.omitted,
            plan: None,
        }
    }

    fn open(&mut self, alert: Alert) {
        backlog::announce(self.feed, &alert);
        self.feed.open.insert(alert.topic, alert);
    }

    fn end(&mut self, topic: Topic, summary: &str, at: Timestamp) {
        if self.feed.open.contains_key(&topic) {
            let alert = Alert { ends: true, ..self.alert(topic, summary.to_owned(), Details::default(), at) };
            self.feed.open.remove(&topic);
            backlog::announce(self.feed, &alert);
        }
    }
}

/// Words with a digit in them don't count, since times and request ids differ on every retry.
fn cause(reason: &str, message: &str) -> String {
    let words = message.split_whitespace().filter(|word| !word.contains(|c: char| c.is_ascii_digit()));
    digest::sha256([reason].into_iter().chain(words).collect::<Vec<_>>().join(" "))
}

fn name(plan: &Changes) -> String {
    if plan.destroy { format!("the destroy {}", plan.id) } else { plan.id.clone() }
}

fn counts(Changes { summary, .. }: &Changes) -> String {
    let usual = [(summary.add, "add"), (summary.change, "change"), (summary.destroy, "destroy")];
    let rare = [(summary.import, "import"), (summary.moved, "move"), (summary.forget, "forget")];
    let shown = usual.into_iter().chain(rare.into_iter().filter(|(count, _)| *count > 0));
    shown.map(|(count, verb)| format!("{count} to {verb}")).collect::<Vec<_>>().join(", ")
}

#[cfg(test)]
mod tests;
