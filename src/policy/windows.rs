//! When an apply may begin.

use jiff::{SignedDuration, Timestamp};

use super::cant_read;
use crate::api::{ApplyWindow, WindowType};
use crate::duration;
use crate::schedule::Cron;

/// Windows may join up for ever, so a search gives up after this many. It is a week of minutes.
const LONGEST_SEARCH: usize = 7 * 24 * 60;
/// And after this long, since rare windows are slow to find.
const HORIZON: SignedDuration = SignedDuration::from_hours(10 * 366 * 24);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Closed {
    /// When every policy is open. `None` if no such time is in sight.
    pub until: Option<Timestamp>,
    pub message: String,
}

#[derive(Debug)]
struct Window {
    starts: Cron,
    length: SignedDuration,
}

impl Window {
    fn read(window: &ApplyWindow) -> Result<Self, String> {
        let starts = Cron::parse(&window.cron, window.time_zone.as_deref()).map_err(|error| error.to_string())?;
        let length = duration::parse(&window.duration).map_err(|error| error.to_string())?;
        let length = SignedDuration::try_from(length).ok().filter(|length| length.as_secs() > 0);
        Ok(Self { starts, length: length.ok_or("its duration is under a second")? })
    }

    /// The end of an occurrence that `time` lies in. The next may overlap it.
    fn covers_until(&self, time: Timestamp) -> Option<Timestamp> {
        let start = self.starts.next_after(time.checked_sub(self.length).unwrap_or(Timestamp::MIN))?;
        (start <= time).then(|| start.checked_add(self.length).unwrap_or(Timestamp::MAX))
    }
}

/// The windows of one policy.
#[derive(Debug, Default)]
pub struct Calendar {
    policy: String,
    allow: Vec<Window>,
    deny: Vec<Window>,
    faults: Vec<String>,
}

impl Calendar {
    pub fn new(policy: &str, windows: Vec<Result<ApplyWindow, String>>) -> Self {
        let mut calendar = Self { policy: policy.to_owned(), ..Self::default() };
        for (at, window) in windows.into_iter().enumerate() {
            let named = |why| cant_read(&format!("windows[{at}]"), why);
            match window.and_then(|window| Ok((window.r#type, Window::read(&window).map_err(named)?))) {
                Ok((WindowType::Allow, window)) => calendar.allow.push(window),
                Ok((WindowType::Deny, window)) => calendar.deny.push(window),
                Err(fault) => calendar.faults.push(fault),
            }
        }
        calendar
    }

    pub fn faults(&self) -> &[String] {
        &self.faults
    }

    /// If it is closed at `time`, the earliest that it may open.
    fn closed_until(&self, time: Timestamp) -> Option<Timestamp> {
        let is_allowed = self.allow.is_empty() || covered_until(&self.allow, time).is_some();
        let next_allowed = (!is_allowed).then(|| next_start(&self.allow, time).unwrap_or(Timestamp::MAX));
        covered_until(&self.deny, time).max(next_allowed)
    }

    pub fn closes_at(&self, now: Timestamp) -> Option<Timestamp> {
        if !self.faults.is_empty() || self.closed_until(now).is_some() {
            return Some(now);
        }
        let denied = next_start(&self.deny, now);
        let ends = std::iter::successors(covered_until(&self.allow, now), |end| {
            let matters = end.duration_since(now) < HORIZON && denied.is_none_or(|denied| *end < denied);
            covered_until(&self.allow, *end).filter(|_| matters)
        });
        ends.take(LONGEST_SEARCH).last().into_iter().chain(denied).min()
    }
}

fn covered_until(windows: &[Window], time: Timestamp) -> Option<Timestamp> {
    windows.iter().filter_map(|window| window.covers_until(time)).max()
}

fn next_start(windows: &[Window], time: Timestamp) -> Option<Timestamp> {
    windows.iter().filter_map(|window| window.starts.next_after(time)).min()
}

pub fn closed(calendars: &[&Calendar], now: Timestamp) -> Option<Closed> {
    if let Some((policy, fault)) = calendars.iter().find_map(|it| Some((&it.policy, it.faults.first()?))) {
        let message = format!("PlanPolicy {policy} allows no apply until it is mended: {fault}");
        return Some(Closed { until: None, message });
    }
    let mut is_in_the_way = vec![false; calendars.len()];
    let until = next_opening(calendars, now, &mut is_in_the_way);
    let names = calendars.iter().zip(is_in_the_way).filter(|(_, is)| *is).map(|(it, _)| it.policy.as_str());
    let who = match &names.collect::<Vec<_>>()[..] {
        [] => return None,
        [only] => format!("PlanPolicy {only} allows"),
        several => format!("PlanPolicies {} allow", several.join(", ")),
    };
    let message = match until {
        Some(until) => format!("{who} no apply until {until}"),
        None => format!("{who} no apply, and no opening is in sight"),
    };
    Some(Closed { until, message })
}

/// Marks each calendar that is closed on the way there.
fn next_opening(calendars: &[&Calendar], now: Timestamp, is_in_the_way: &mut [bool]) -> Option<Timestamp> {
    let mut time = now;
    for _ in 0..LONGEST_SEARCH {
        let ends: Vec<_> = calendars.iter().map(|calendar| calendar.closed_until(time)).collect();
        is_in_the_way.iter_mut().zip(&ends).for_each(|(is, end)| *is |= end.is_some());
        let Some(end) = ends.into_iter().flatten().max() else { return Some(time) };
        time = Some(end).filter(|end| end.duration_since(now) < HORIZON)?;
    }
    None
}
