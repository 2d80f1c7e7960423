//! Who is to hear which alert of a feed, and what each has still to get. Pure.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

use crate::api::{NotifierEvent, NotifierType};
use crate::store::feed::{Alert, Entry, Feed, Reader, Topic};

const MOST_ENTRIES: usize = 200;
/// Half of what a Secret holds.
const MOST_BYTES: usize = 512 * 1024;

/// The Notifiers that exist and could select an object, by the names of their readers.
pub type Audience = BTreeMap<String, Interest>;

#[derive(Clone, Debug, PartialEq)]
pub enum Interest {
    Selects(NotifierType, Vec<NotifierEvent>),
    Passes,
    /// It stays as it was, so a Notifier that is broken for a while misses nothing.
    Unknown,
}

/// Brings the readers in line with the Notifiers. A new one is told of what is open.
pub fn admit(feed: &mut Feed, audience: &Audience, now: Timestamp) {
    feed.readers.retain(|id, _| audience.contains_key(id));
    for (id, interest) in audience {
        match interest {
            Interest::Selects(service, events) => {
                let reader = feed.readers.entry(id.clone()).or_default();
                if reader.service != *service {
                    *reader = Reader::default();
                    feed.backlog.iter_mut().for_each(|entry| _ = entry.waiting.remove(id));
                }
                (reader.service, reader.events, reader.is_leaving) = (*service, events.clone(), false);
            }
            Interest::Passes => feed.readers.get_mut(id).into_iter().for_each(|reader| reader.is_leaving = true),
            Interest::Unknown => {}
        }
    }
    for open in feed.open.clone().into_values() {
        enqueue(feed, &open, |reader| !reader.told.contains(&open.topic) && tell(reader, &open));
        enqueue(feed, &farewell(&open, now), |reader| {
            let is_dropped = reader.is_leaving || !asks_for(reader, &open);
            is_dropped && untell(reader, open.topic) && reader.service.tracks_incidents()
        });
    }
    tidy(feed);
}

/// Removes the reader of a Notifier that is gone, and gives what resolves the incidents that it may have open.
pub fn dismiss(feed: &mut Feed, id: &str, now: Timestamp) -> Vec<Alert> {
    let Some(reader) = feed.readers.remove(id) else { return Vec::new() };
    let ends = waiting_for(feed, id).filter(|entry| entry.alert.ends).map(|entry| entry.alert.clone());
    let open = reader.told.iter().filter_map(|topic| feed.open.get(topic)).map(|open| farewell(open, now));
    let resolves = ends.chain(open).filter(|_| reader.service.tracks_incidents()).collect();
    drop_finished(feed);
    resolves
}

fn farewell(open: &Alert, now: Timestamp) -> Alert {
    let summary = "this Notifier no longer follows it".to_owned();
    Alert { ends: true, at: now, summary, details: Vec::new(), omitted: 0, plan: None, ..open.clone() }
}

pub fn announce(feed: &mut Feed, alert: &Alert) {
    enqueue(feed, alert, |reader| tell(reader, alert));
}

fn enqueue(feed: &mut Feed, alert: &Alert, mut is_for: impl FnMut(&mut Reader) -> bool) {
    let readers = feed.readers.iter_mut();
    let waiting: BTreeSet<_> = readers.filter_map(|(id, reader)| is_for(reader).then(|| id.clone())).collect();
    if !waiting.is_empty() {
        feed.entries += 1;
        feed.backlog.push(Entry { number: feed.entries, alert: alert.clone(), waiting });
    }
}

/// Says whether `reader` is to get `alert`, and if so counts it as told.
fn tell(reader: &mut Reader, alert: &Alert) -> bool {
    let (tracks_incidents, is_wanted) =
        (reader.service.tracks_incidents(), !reader.is_leaving && asks_for(reader, alert));
    if alert.ends {
        let was_told = untell(reader, alert.topic);
        // An incident that was opened is closed, whatever the list of events says.
        return if tracks_incidents { was_told } else { is_wanted };
    }
    if alert.topic == Topic::Apply {
        return is_wanted && !tracks_incidents;
    }
    if !is_wanted || (alert.topic == Topic::Approval && reader.offered == alert.plan) {
        return false;
    }
    reader.told.insert(alert.topic);
    reader.offered = alert.plan.clone().or(reader.offered.take());
    true
}

/// Says whether it had been told.
fn untell(reader: &mut Reader, topic: Topic) -> bool {
    let was_told = reader.told.remove(&topic);
    // With the incident goes the command in it, so a plan that waits on needs one of its own.
    if was_told && topic != Topic::Failure && reader.service.tracks_incidents() {
        reader.offered = None;
    }
    was_told
}

fn asks_for(reader: &Reader, alert: &Alert) -> bool {
    alert.event().is_some_and(|event| reader.events.is_empty() || reader.events.contains(&event))
}

pub fn waiting_for<'a>(feed: &'a Feed, id: &'a str) -> impl DoubleEndedIterator<Item = &'a Entry> {
    feed.backlog.iter().filter(move |entry| entry.waiting.contains(id))
}

/// `missed` is how many folded alerts the receiver was told of with it.
pub fn delivered(feed: &mut Feed, id: &str, number: u64, missed: u64) {
    feed.backlog.iter_mut().filter(|entry| entry.number == number).for_each(|entry| _ = entry.waiting.remove(id));
    if let Some(reader) = feed.readers.get_mut(id) {
        reader.missed = reader.missed.saturating_sub(missed);
    }
    tidy(feed);
}

/// Drops what nobody waits for, and folds the longest queues until the feed is within its bounds.
pub fn tidy(feed: &mut Feed) {
    drop_finished(feed);
    let is_too_long =
        |feed: &Feed| feed.backlog.len() > MOST_ENTRIES || feed.backlog.iter().map(size).sum::<usize>() > MOST_BYTES;
    let mut ids: Vec<_> = feed.readers.keys().cloned().collect();
    ids.sort_by_cached_key(|id| waiting_for(feed, id).count());
    while is_too_long(feed)
        && let Some(id) = ids.pop()
    {
        fold(feed, &id);
        drop_finished(feed);
    }
}

/// No less than its JSON takes, where escapes can double a text.
fn size(Entry { alert, waiting, .. }: &Entry) -> usize {
    const OTHER_FIELDS: usize = 1_000;
    OTHER_FIELDS + alert.details.iter().chain(waiting).map(|text| 2 * text.len() + 3).sum::<usize>()
}

fn drop_finished(Feed { readers, backlog, .. }: &mut Feed) {
    backlog.retain_mut(|entry| {
        entry.waiting.retain(|id| readers.contains_key(id));
        !entry.waiting.is_empty()
    });
    readers.retain(|id, reader| !reader.is_leaving || backlog.iter().any(|entry| entry.waiting.contains(id)));
}

/// Of each topic it keeps the first end, which closes what the receiver has open, and the last word.
fn fold(feed: &mut Feed, id: &str) {
    let (mut first_ends, mut last) = (BTreeMap::new(), BTreeMap::new());
    for Entry { number, alert, .. } in waiting_for(feed, id) {
        if alert.ends {
            first_ends.entry(alert.topic).or_insert(*number);
        }
        last.insert(alert.topic, *number);
    }
    let kept: BTreeSet<_> = first_ends.into_values().chain(last.into_values()).collect();
    let others = feed.backlog.iter_mut().filter(|entry| !kept.contains(&entry.number));
    let folded: u64 = others.map(|entry| u64::from(entry.waiting.remove(id))).sum();
    if let Some(reader) = feed.readers.get_mut(id) {
        reader.missed += folded;
    }
}
