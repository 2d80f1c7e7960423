//! A run that a reconcile has asked for.

use std::fs::File;

use jiff::Timestamp;

use super::Blueprint;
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
    /// The generation covers `approvePlan`, `suspend` and deletion.
    pub generation: Option<i64>,
    pub approve_annotation: Option<String>,
    pub abandon_annotation: Option<String>,
}

/// The first goes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Priority {
    Apply,
    Change,
    Routine,
}
