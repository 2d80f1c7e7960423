//! Status conditions, and the problems that they report.

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use serde::{Deserialize, Serialize};

use crate::text;

pub const READY: &str = "Ready";
pub const RECONCILING: &str = "Reconciling";
pub const STALLED: &str = "Stalled";

const LONGEST_MESSAGE: usize = 20_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Truth {
    True,
    False,
    Unknown,
}

impl Truth {
    fn as_str(self) -> &'static str {
        match self {
            Self::True => "True",
            Self::False => "False",
            Self::Unknown => "Unknown",
        }
    }
}

/// Why something can't go on, in the form that a condition or an Event takes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
pub struct Problem {
    pub reason: String,
    pub message: String,
    /// Trying again can't help: a person must change something.
    pub stalled: bool,
}

impl Problem {
    pub fn retry(reason: &str, message: impl Into<String>) -> Self {
        let message = text::cut(message.into(), LONGEST_MESSAGE);
        Self { reason: reason.to_owned(), message, stalled: false }
    }

    pub fn stall(reason: &str, message: impl Into<String>) -> Self {
        Self { stalled: true, ..Self::retry(reason, message) }
    }
}

/// Edits an object's conditions. A transition time moves only when the truth value does.
pub struct Conditions<'a> {
    list: &'a mut Vec<Condition>,
    generation: Option<i64>,
    now: Timestamp,
}

impl<'a> Conditions<'a> {
    pub fn new(list: &'a mut Vec<Condition>, generation: Option<i64>, now: Timestamp) -> Self {
        Self { list, generation, now }
    }

    pub fn set(&mut self, kind: &str, truth: Truth, reason: &str, message: impl Into<String>) {
        let mut condition = Condition {
            type_: kind.to_owned(),
            status: truth.as_str().to_owned(),
            reason: reason.to_owned(),
            message: text::cut(message.into(), LONGEST_MESSAGE),
            observed_generation: self.generation,
            last_transition_time: status_time(self.now),
        };
        match self.list.iter_mut().find(|old| old.type_ == kind) {
            Some(old) => {
                if old.status == condition.status {
                    condition.last_transition_time = old.last_transition_time.clone();
                }
                *old = condition;
            }
            None if kind == READY => self.list.insert(0, condition),
            None => self.list.push(condition),
        }
    }

    pub fn remove(&mut self, kind: &str) {
        self.list.retain(|condition| condition.type_ != kind);
    }
}

pub fn find<'a>(list: &'a [Condition], kind: &str) -> Option<&'a Condition> {
    list.iter().find(|condition| condition.type_ == kind)
}

pub fn is_ready(list: &[Condition]) -> bool {
    find(list, READY).is_some_and(|ready| ready.status == Truth::True.as_str())
}

/// A time in whole seconds, as the API server returns it, so that an unchanged status compares equal.
pub fn status_time(time: Timestamp) -> Time {
    Time(Timestamp::from_second(time.as_second()).unwrap_or(time))
}
