//! What is held in memory for one object. Pure.

use std::collections::VecDeque;
use std::sync::Arc;

use jiff::Timestamp;

use super::directory::Directory;
use super::facts::Facts;
use super::{backlog, news};
use crate::store::feed::{Feed, Stored, Unreadable};

/// For as long as the Notifiers can't be listed.
const MOST_UNTAKEN: usize = 100;

/// An object that no Notifier selects has a feed too, with no readers and no Secret. So a Notifier
/// that comes later can be told of what is open.
#[derive(Default)]
pub struct Slot {
    pub feed: Feed,
    pub stored: Option<Stored>,
    /// A write failed, and may have been made all the same.
    pub is_unsure: bool,
    /// Held while the Secret is written.
    pub turn: Arc<tokio::sync::Mutex<()>>,
    /// What waits until it is known who is to hear it.
    untaken: VecDeque<(Facts, Timestamp)>,
    /// `None` for an object that this controller hasn't reconciled, or has let go of.
    newest: Option<Facts>,
}

impl Slot {
    pub fn note(&mut self, facts: Facts, now: Timestamp) {
        if self.newest.as_ref() == Some(&facts) {
            return;
        }
        if self.untaken.len() == MOST_UNTAKEN {
            // The first tells history from news.
            self.untaken.remove(1);
        }
        self.untaken.push_back((facts.clone(), now));
        self.newest = Some(facts);
    }

    pub fn let_go(&mut self) {
        self.newest.take_if(|facts| !facts.is_gone());
    }

    /// Whether this controller delivers its alerts: it serves the object, or the object is gone.
    pub fn is_ours(&self) -> bool {
        self.newest.is_some()
    }

    pub fn advance(&mut self, directory: &Directory, namespace: &str, now: Timestamp) {
        let is_left = self.newest.as_ref().is_none_or(Facts::is_gone);
        // The namespace of an object that has gone may never be heard of again.
        let audience = |facts: &Facts| {
            let as_it_was = || directory.audience(namespace, None).filter(|_| is_left);
            directory.audience(namespace, facts.labels.as_ref()).or_else(as_it_was)
        };
        while let Some((facts, at)) = self.untaken.front() {
            let Some(audience) = audience(facts) else { return };
            backlog::admit(&mut self.feed, &audience, *at);
            news::take(&mut self.feed, facts, *at);
            self.untaken.pop_front();
        }
        if let Some(audience) = self.newest.as_ref().and_then(audience) {
            backlog::admit(&mut self.feed, &audience, now);
        }
    }

    /// Goes on from a Secret that someone else wrote: an earlier leader, or another controller.
    pub fn adopt(&mut self, stored: Stored, now: Timestamp) {
        if let Ok(feed) = &stored.feed {
            self.feed = feed.clone();
            if self.untaken.is_empty() {
                self.untaken.extend(self.newest.clone().map(|facts| (facts, now)));
            }
        }
        self.stored = Some(stored);
    }

    /// What the Secret should hold, if there should be one.
    pub fn wanted(&self) -> Option<&Feed> {
        (!self.feed.readers.is_empty()).then_some(&self.feed)
    }

    pub fn needs_saving(&self) -> bool {
        match self.stored.as_ref().map(|stored| &stored.feed) {
            None => self.wanted().is_some(),
            Some(Ok(feed)) => self.wanted() != Some(feed),
            Some(Err(Unreadable::Damaged)) => true,
            Some(Err(Unreadable::Newer(_))) => false,
        }
    }

    pub fn is_finished(&self) -> bool {
        let is_empty = self.untaken.is_empty() && self.stored.is_none() && self.wanted().is_none();
        is_empty && self.newest.as_ref().is_none_or(Facts::is_gone)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::notify::directory::tests::notifier;
    use crate::notify::directory::{Change, Kind};
    use crate::notify::facts::{Health, Labels};

    #[test]
    fn a_short_failure_waits_until_the_notifiers_are_known() {
        let (mut slot, mut directory, now) = (Slot::default(), Directory::default(), Timestamp::UNIX_EPOCH);
        for health in [Health::Failing { reason: "Broken".into(), message: "it broke".into() }, Health::Well] {
            slot.note(Facts { labels: Some(Labels::new()), health, ..Facts::default() }, now);
            slot.advance(&directory, "a", now);
            assert!(!slot.needs_saving());
        }
        directory.change(Change::All(Kind::ClusterNotifier, Vec::new()));
        directory.change(Change::All(Kind::Notifier, vec![notifier(Some("a"), "it", json!({"type": "slack"}))]));
        slot.advance(&directory, "a", now);
        let events: Vec<_> = slot.feed.backlog.iter().map(|entry| entry.alert.event_name()).collect();
        assert_eq!(events, ["Failed", "Recovered"]);
        assert!(slot.needs_saving());
    }
}
