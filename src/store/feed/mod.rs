//! An object's alerts, until they are delivered. It is a stored format.

mod secret;

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

pub use secret::{Feeds, Stored, Unreadable};

use crate::api::{NotifierEvent, NotifierType};

const FORMAT: u32 = 1;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Feed {
    /// `None` until the ledger has been seen once. What it holds then is history.
    pub seen: Option<Seen>,
    /// Digests of the causes that the open failure has had.
    pub causes: Vec<String>,
    pub open: BTreeMap<Topic, Alert>,
    /// By the Notifier's kind and name.
    pub readers: BTreeMap<String, Reader>,
    /// Oldest first.
    pub backlog: Vec<Entry>,
    /// How many entries there have been.
    pub entries: u64,
}

/// What of the ledger is no longer news.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Seen {
    /// When the newest episode of drift began.
    pub episode: Option<Timestamp>,
    pub drift_digest: String,
    /// The run of the last apply that succeeded.
    pub apply: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Topic {
    Drift,
    Approval,
    Failure,
    /// It is over as soon as it is told.
    Apply,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Alert {
    pub topic: Topic,
    /// It says that its topic is over.
    pub ends: bool,
    /// When the topic was opened.
    pub since: Timestamp,
    pub at: Timestamp,
    /// The object's, when the topic was opened. It tells a receiver one cluster's object from another's.
    pub uid: String,
    pub revision: Option<String>,
    /// One line, in furrow's own words.
    pub summary: String,
    /// Users' text. For drift, one item is one resource.
    pub details: Vec<String>,
    /// How many more items there were.
    pub omitted: u64,
    /// The plan that a person can approve.
    pub plan: Option<String>,
}

impl Alert {
    /// The end of a wait for approval has none: it only closes an incident.
    pub fn event(&self) -> Option<NotifierEvent> {
        match (self.topic, self.ends) {
            (Topic::Drift, false) => Some(NotifierEvent::DriftDetected),
            (Topic::Drift, true) => Some(NotifierEvent::DriftResolved),
            (Topic::Approval, false) => Some(NotifierEvent::ApprovalNeeded),
            (Topic::Approval, true) => None,
            (Topic::Failure, false) => Some(NotifierEvent::Failed),
            (Topic::Failure, true) => Some(NotifierEvent::Recovered),
            (Topic::Apply, _) => Some(NotifierEvent::Applied),
        }
    }

    pub fn event_name(&self) -> String {
        self.event().map_or_else(|| "ApprovalEnded".into(), |event| format!("{event:?}"))
    }
}

/// One Notifier's place in the feed.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Reader {
    pub service: NotifierType,
    /// Empty for all.
    pub events: Vec<NotifierEvent>,
    /// The open topics that it has had, or has waiting.
    pub told: BTreeSet<Topic>,
    /// The last plan whose command it was given.
    pub offered: Option<String>,
    /// How many alerts were folded away since it was last told of that.
    pub missed: u64,
    /// It gets nothing new, and goes once nothing waits for it.
    pub is_leaving: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Entry {
    pub number: u64,
    pub alert: Alert,
    /// The readers that it has not been delivered to.
    pub waiting: BTreeSet<String>,
}

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    format: u32,
    feed: T,
}

impl Feed {
    pub fn encode(&self) -> Vec<u8> {
        serde_json::to_vec(&Versioned { format: FORMAT, feed: self }).expect("a feed's maps have text for keys")
    }

    fn decode(bytes: &[u8]) -> Result<Self, Unreadable> {
        #[derive(Deserialize)]
        struct Header {
            format: u32,
        }
        match serde_json::from_slice::<Header>(bytes).map_err(|_| Unreadable::Damaged)?.format {
            FORMAT => serde_json::from_slice::<Versioned<_>>(bytes).map(|it| it.feed).map_err(|_| Unreadable::Damaged),
            other => Err(Unreadable::Newer(other)),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::*;

    const SAMPLE: &str = include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/samples/alerts-1.json"));

    #[test]
    fn the_first_format_opens_and_loses_nothing() {
        let feed = Feed::decode(SAMPLE.as_bytes()).unwrap();
        assert_eq!(feed.open[&Topic::Drift].plan.as_deref(), Some("plan-0123456789ab"));
        assert_eq!(feed.readers["ClusterNotifier/platform"].service, NotifierType::PagerDuty);
        assert_eq!(feed.backlog[0].alert.event(), Some(NotifierEvent::Recovered));
        let json = |bytes: &[u8]| serde_json::from_slice::<Value>(bytes).unwrap();
        assert_eq!(json(&feed.encode()), json(SAMPLE.as_bytes()));
    }

    #[test]
    fn a_newer_format_is_told_from_damage() {
        assert_eq!(Feed::decode(br#"{"format": 2}"#), Err(Unreadable::Newer(2)));
        for damaged in ["", r#"{"format": 1}"#, &SAMPLE[..200]] {
            assert_eq!(Feed::decode(damaged.as_bytes()), Err(Unreadable::Damaged));
        }
    }
}
