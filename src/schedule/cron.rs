//! Cron lines as a Kubernetes CronJob reads them.
//!
//! The scheduler's own parser reads another dialect, and its jobs keep the offset that they were made with.

use chrono::{DateTime, Datelike, MappedLocalTime, NaiveDate, NaiveDateTime, Offset, TimeZone};
use chrono_tz::{GapInfo, Tz};
use jiff::Timestamp;

/// The longest wait for a 29 February.
const LONGEST_WAIT_IN_DAYS: usize = 8 * 366;
const DAY: i64 = 24 * 3600;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum InvalidSchedule {
    #[error("the cron line {line:?} {fault}")]
    Line { line: String, fault: String },
    #[error("{0:?} is not a time zone: write it as Europe/Berlin or UTC")]
    Zone(String),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Cron {
    minutes: Values,
    hours: Values,
    days: Values,
    months: Values,
    weekdays: Values,
    zone: Tz,
}

impl Cron {
    /// The zone is UTC unless given. Its rules are compiled in.
    pub fn parse(cron: &str, time_zone: Option<&str>) -> Result<Self, InvalidSchedule> {
        let zone = time_zone.filter(|name| !name.is_empty()).unwrap_or("UTC");
        let zone = zone.parse().map_err(|_| InvalidSchedule::Zone(zone.to_owned()))?;
        Self::read(cron.trim(), zone).map_err(|fault| InvalidSchedule::Line { line: cron.to_owned(), fault })
    }

    fn read(line: &str, zone: Tz) -> Result<Self, String> {
        let line = match line {
            "@yearly" | "@annually" => "0 0 1 1 *",
            "@monthly" => "0 0 1 * *",
            "@weekly" => "0 0 * * 0",
            "@daily" | "@midnight" => "0 0 * * *",
            "@hourly" => "0 * * * *",
            _ if line.starts_with('@') => return Err("is not @hourly, @daily, @weekly, @monthly or @yearly".into()),
            _ if line.contains("TZ=") => return Err("names a time zone: use the field timeZone".into()),
            _ => line,
        };
        let fields: Vec<&str> = line.split_whitespace().collect();
        let [minutes, hours, days, months, weekdays] = fields[..] else {
            return Err(format!("needs 5 fields (minute, hour, day, month, weekday), and has {}", fields.len()));
        };
        let cron = Self {
            minutes: MINUTE.read(minutes)?,
            hours: HOUR.read(hours)?,
            days: DAY_OF_MONTH.read(days)?,
            months: MONTH.read(months)?,
            weekdays: WEEKDAY.read(weekdays)?,
            zone,
        };
        cron.next_after(Timestamp::UNIX_EPOCH).map(|_| cron).ok_or_else(|| "names a day that never comes".into())
    }

    /// The first time strictly after `time`.
    ///
    /// A time that the clocks skip comes as the gap ends. One that they repeat comes only the first time,
    /// unless the line names every hour: that one keeps its rhythm.
    pub fn next_after(&self, time: Timestamp) -> Option<Timestamp> {
        let after = time.as_second() - i64::from(time.subsec_nanosecond() < 0);
        // Where the clocks are about to go back, an earlier reading is still to come.
        let from = utc(after + self.offset_at(after)?.min(self.offset_at(after + DAY)?))?;
        let is_hourly = self.hours.iter().count() == 24;
        let mut repeat = None;
        for reading in self.readings_after(from) {
            let first = match self.zone.from_local_datetime(&reading) {
                MappedLocalTime::Single(only) => only,
                MappedLocalTime::Ambiguous(first, second) => {
                    repeat = repeat.or(Some(second.timestamp()).filter(|second| is_hourly && *second > after));
                    first
                }
                MappedLocalTime::None => GapInfo::new(&reading, &self.zone)?.end?,
            };
            if first.timestamp() > after {
                return Timestamp::from_second(first.timestamp().min(repeat.unwrap_or(i64::MAX))).ok();
            }
        }
        None
    }

    fn offset_at(&self, second: i64) -> Option<i64> {
        Some(self.zone.offset_from_utc_datetime(&utc(second)?).fix().local_minus_utc().into())
    }

    /// The readings of a wall clock that match, in order.
    fn readings_after(&self, from: NaiveDateTime) -> impl Iterator<Item = NaiveDateTime> {
        let dates = from.date().iter_days().take(LONGEST_WAIT_IN_DAYS).filter(|date| self.matches(*date));
        dates.flat_map(move |date| {
            let hours = self.hours.iter().filter(move |hour| date.and_hms_opt(*hour, 59, 0) > Some(from));
            let times = hours.flat_map(move |hour| self.minutes.iter().map(move |minute| (hour, minute)));
            times.filter_map(move |(hour, minute)| date.and_hms_opt(hour, minute, 0)).filter(move |it| *it > from)
        })
    }

    fn matches(&self, date: NaiveDate) -> bool {
        let (day, weekday) = (self.days.has(date.day()), self.weekdays.has(date.weekday().num_days_from_sunday()));
        let is_day = if self.days.is_star || self.weekdays.is_star { day && weekday } else { day || weekday };
        is_day && self.months.has(date.month())
    }
}

fn utc(second: i64) -> Option<NaiveDateTime> {
    DateTime::from_timestamp(second, 0).map(|time| time.naive_utc())
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct Values {
    bits: u64,
    /// It has a `*` or `?` with no step above 1.
    is_star: bool,
}

impl Values {
    fn has(self, value: u32) -> bool {
        self.bits & (1 << value) != 0
    }

    fn iter(self) -> impl Iterator<Item = u32> {
        (0..60).filter(move |value| self.has(*value))
    }
}

struct Field {
    name: &'static str,
    least: u32,
    most: u32,
    /// From `least` on.
    words: &'static [&'static str],
}

const MINUTE: Field = Field { name: "minute", least: 0, most: 59, words: &[] };
const HOUR: Field = Field { name: "hour", least: 0, most: 23, words: &[] };
const DAY_OF_MONTH: Field = Field { name: "day", least: 1, most: 31, words: &[] };
const MONTH: Field = Field {
    name: "month",
    least: 1,
    most: 12,
    words: &["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"],
};
const WEEKDAY: Field =
    Field { name: "weekday", least: 0, most: 6, words: &["sun", "mon", "tue", "wed", "thu", "fri", "sat"] };

impl Field {
    fn read(&self, text: &str) -> Result<Values, String> {
        let mut values = Values::default();
        for part in text.split(',').filter(|part| !part.is_empty()) {
            let (range, step) = part.split_once('/').map_or((part, None), |(range, step)| (range, Some(step)));
            let is_star = matches!(range, "*" | "?");
            let (first, last) = match range.split_once('-') {
                _ if is_star => (self.least, self.most),
                Some((first, last)) => (self.value(first)?, self.value(last)?),
                None if step.is_some() => (self.value(range)?, self.most),
                None => (self.value(range)?, self.value(range)?),
            };
            if first > last {
                return Err(format!("has the range {range:?}, which runs backwards"));
            }
            let step = step.map_or(Some(1), |step| step.parse().ok()).filter(|step: &usize| *step > 0);
            let step = step.ok_or_else(|| format!("has {part:?}, whose step is not a number above 0"))?;
            values.bits |= (first..=last).step_by(step).fold(0, |bits, value| bits | (1 << value));
            values.is_star |= is_star && step == 1;
        }
        if values.bits == 0 { Err(format!("has no {}", self.name)) } else { Ok(values) }
    }

    fn value(&self, text: &str) -> Result<u32, String> {
        let Self { name, least, most, words } = self;
        let named = (*least..).zip(*words).find(|(_, word)| word.eq_ignore_ascii_case(text)).map(|(value, _)| value);
        let value = named.or_else(|| text.parse().ok()).filter(|value| (least..=most).contains(&value));
        value.ok_or_else(|| format!("has the {name} {text:?}, which is not from {least} to {most}"))
    }
}

#[cfg(test)]
mod tests;
