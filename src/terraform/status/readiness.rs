//! Sets Ready, and keeps Reconciling and Stalled in agreement with it.

use super::{LOCK_HELD, PROGRESSING, Reporter, SUSPENDED};
use crate::api::ABANDON_ANNOTATION;
use crate::conditions::{self, Problem, READY, RECONCILING, STALLED, Truth};

impl Reporter {
    /// Leaves Ready as it is, if it holds a verdict that still stands.
    pub(super) fn working_quietly(&mut self, delay: Option<String>) {
        let ready = conditions::find(&self.status.conditions, READY);
        let is_verdict =
            ready.is_some_and(|ready| ![PROGRESSING, SUSPENDED, LOCK_HELD].contains(&ready.reason.as_str()));
        let is_first_of_deletion = self.is_deleting && self.is(READY, "True");
        if !is_verdict || self.is(STALLED, "True") || is_first_of_deletion {
            self.progressing("Reconciliation in progress", delay);
        } else if let Some(delay) = delay {
            self.conditions().set(RECONCILING, Truth::True, PROGRESSING, delay);
        }
    }

    pub(super) fn progressing(&mut self, doing: &str, delay: Option<String>) {
        let message = delay.map_or_else(|| doing.to_owned(), |delay| format!("{doing}. {delay}"));
        self.settle(Truth::Unknown, PROGRESSING, message.clone());
        self.conditions().set(RECONCILING, Truth::True, PROGRESSING, message);
    }

    pub(super) fn ready(&mut self, reason: &str, message: String) {
        self.settle(Truth::True, reason, message);
    }

    pub(super) fn not_ready(&mut self, problem: &Problem) {
        let mut message = problem.message.clone();
        if self.is_deleting && !message.contains(ABANDON_ANNOTATION) {
            message += &format!(
                "\nDeletion waits for this. To leave the resources behind, set the annotation {ABANDON_ANNOTATION}=true"
            );
        }
        self.settle(Truth::False, &problem.reason, message.clone());
        match problem.stalled {
            true => self.conditions().set(STALLED, Truth::True, &problem.reason, message),
            false => self.conditions().remove(STALLED),
        }
    }

    pub(super) fn settle(&mut self, truth: Truth, reason: &str, message: String) {
        self.status.observed_generation = self.generation;
        let mut conditions = self.conditions();
        conditions.set(READY, truth, reason, message);
        // Setting a condition again keeps its time and its place, so only one that won't be is removed.
        if truth != Truth::Unknown {
            conditions.remove(RECONCILING);
        }
        if truth != Truth::False {
            conditions.remove(STALLED);
        }
    }
}
