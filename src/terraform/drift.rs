//! What a new plan says about drift, and whether the module ever converges. Pure.

use super::approval::Mode;
use super::world::World;
use crate::digest::Fingerprint;
use crate::protocol::{Drift, DriftedResource, Review, Summary};
use crate::store::{Basis, Echo, Restless};
use crate::text;

const LONGEST_LIST: usize = 500;

#[derive(Debug, PartialEq, Eq)]
pub enum Episode {
    /// The plan can't tell.
    Unchanged,
    Open(Drift),
    Over,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Reading {
    pub episode: Episode,
    pub echo: Option<Echo>,
    pub restless: Option<Restless>,
    /// The plan holds nothing but what keeps changing.
    pub is_restless: bool,
}

impl World {
    pub fn restless(&self) -> Option<&Restless> {
        let inputs = &self.desired.as_ref().ok()?.inputs;
        self.ledger.restless.as_ref().filter(|restless| restless.inputs == *inputs)
    }

    /// Whether any change is drift. Under `disable` nothing is ever applied, so it always is.
    pub fn is_drift_check(&self, inputs: &str) -> bool {
        let inputs_stood_still = self.ledger.settled.as_deref() == Some(inputs) && self.one_offs().is_empty();
        self.approval.mode == Mode::Disabled || (inputs_stood_still && !self.options().ignores_drift)
    }
}

/// Of the plan `id`, which has changes and is no destroy.
pub fn read(world: &World, basis: &Basis, id: &str, summary: &Summary, review: &Review) -> Reading {
    let echo = echo(world, basis, id, review);
    let known = world.ledger.restless.clone().filter(|restless| restless.inputs == basis.inputs);
    let restless = known.or_else(|| {
        let (what, outside) = (text::list(&summary.examples, LONGEST_LIST), review.planned.outside.clone());
        never_converges(world, echo.as_ref()?, review).then(|| Restless { inputs: basis.inputs.clone(), what, outside })
    });
    let outside = &review.planned.outside;
    let is_restless = basis.one_offs.is_empty()
        && restless.as_ref().is_some_and(|restless| outside.is_empty() || *outside == restless.outside);
    let open = world.ledger.open_drift().map(|episode| &episode.drift);
    let found = |drift: &Drift| if drift.digest.is_empty() { Episode::Over } else { Episode::Open(drift.clone()) };
    let episode = match open {
        _ if world.options().ignores_drift || is_restless => Episode::Over,
        _ if world.hold().is_some_and(|hold| hold.reason.doubts_state()) => Episode::Unchanged,
        _ if world.is_drift_check(&basis.inputs) && restless.is_none() => found(&review.planned),
        // With new inputs, or what a failed apply left, only the repairs among the changes are drift.
        Some(open) if !outside.is_empty() && open.outside == *outside => Episode::Unchanged,
        Some(open) if outside.is_empty() && is_still_planned(open, &review.planned) => Episode::Unchanged,
        _ => found(&review.outside),
    };
    Reading { episode, echo, restless, is_restless }
}

/// `None` unless this is the first check since an apply that succeeded, or finds the same again.
fn echo(world: &World, basis: &Basis, id: &str, review: &Review) -> Option<Echo> {
    if let Some(known) = world.known_plans().find(|known| known.id == id) {
        return known.echo.clone();
    }
    let is_first_check = world.last_check.as_ref().is_none_or(|check| check.basis != *basis);
    let last = world.ledger.last_apply.as_ref().filter(|last| last.failure.is_none() && last.left == *basis)?;
    let mut resources = Fingerprint::default();
    review.planned.resources.iter().for_each(|resource| _ = resources.add(&resource.address));
    let resources = resources.finish();
    let before = last.apply.plan.echo.as_ref().filter(|before| before.resources == resources).map_or(0, |it| it.count);
    is_first_check.then(|| Echo { count: before.saturating_add(1), resources, changes: review.planned.digest.clone() })
}

/// The more a change could be real drift, the more often it must come straight back.
fn never_converges(world: &World, echo: &Echo, review: &Review) -> bool {
    let applied = world.ledger.last_apply.as_ref().and_then(|last| last.apply.plan.echo.as_ref());
    let is_same = !echo.changes.is_empty() && applied.is_some_and(|applied| applied.changes == echo.changes);
    match review.planned.outside.is_empty() {
        true => review.is_all_unknown || is_same || echo.count >= 3,
        false => is_same && echo.count >= 4,
    }
}

/// An apply stores what it refreshed, also when it fails. The CLI then no longer says that it changed outside.
fn is_still_planned(open: &Drift, planned: &Drift) -> bool {
    let repairs = |old: &DriftedResource, new: &DriftedResource| {
        let shares_attribute = old.attributes.iter().any(|old| new.attributes.iter().any(|new| old.path == new.path));
        old.address == new.address && (shares_attribute || old.attributes.is_empty() || new.action == "create")
    };
    planned.omitted > 0 || open.resources.iter().any(|old| planned.resources.iter().any(|new| repairs(old, new)))
}

#[cfg(test)]
mod tests;
