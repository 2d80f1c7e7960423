//! A run that a reconcile has asked for.

use std::fs::File;

use jiff::Timestamp;

use super::Blueprint;
use crate::api::{ABANDON_ANNOTATION, ADOPT_LABEL, APPROVE_ANNOTATION, BREAK_GLASS_ANNOTATION, Terraform};
use crate::live::Live;
use crate::protocol::Job;
use crate::store::{Basis, Hold, Plan};

pub struct Order {
    pub job: Job,
    pub basis: Basis,
    pub purpose: Purpose,
    pub priority: Priority,
    /// The reconcile request that it answers.
    pub request: Option<String>,
    /// Held open, so that the source may delete the file meanwhile.
    pub artifact: File,
    pub blueprint: Blueprint,
}

pub enum Purpose {
    Plan,
    Apply(Box<Approved>),
}

/// An approval as it was seen. The apply begins only if all of it still holds.
pub struct Approved {
    pub plan: Plan,
    /// What the plan was held for.
    pub hold: Option<Hold>,
    pub not_after: Timestamp,
    pub consent: Consent,
}

/// All of an object that has a say in whether a plan may be applied.
#[derive(PartialEq, Eq)]
pub struct Consent {
    /// It covers `approvePlan`, `suspend` and deletion.
    generation: Option<i64>,
    marks: [Option<String>; 4],
}

impl Consent {
    pub fn of(object: &Live<Terraform>) -> Self {
        let annotations = [APPROVE_ANNOTATION, ABANDON_ANNOTATION, BREAK_GLASS_ANNOTATION];
        let [approve, abandon, glass] = annotations.map(|name| object.annotation(name));
        let marks = [approve, abandon, glass, object.label(ADOPT_LABEL)].map(|mark| mark.map(str::to_owned));
        Self { generation: object.metadata().generation, marks }
    }
}

/// The first goes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Priority {
    Apply,
    Change,
    Routine,
}
