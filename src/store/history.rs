//! Which state versions the ledger keeps. Each change returns those that it no longer does.

use super::ledger::{Aside, Hold, HoldReason, Ledger, Version};
use super::parts::Stored;
use super::{Place, StateView};

const EARLIER_STATES_KEPT: usize = 3;

impl Ledger {
    /// Makes `next` the current state.
    pub(super) fn advance_state(&mut self, next: Option<Version>) -> Vec<Version> {
        let parent = self.state_digest();
        let digest = next.as_ref().map(|version| version.stored.digest.clone());
        if digest == parent {
            return Vec::new();
        }
        let (is_progress, is_chosen_over) = match &self.apply {
            Some(apply) if apply.plan.basis.state == parent => (false, false),
            // Only the commit point moves to the state that the plan was made from.
            Some(apply) if apply.plan.basis.state == digest && !self.unfinished_write => (false, true),
            // An apply sends many states, which must not push out the one from before it.
            Some(_) => (true, false),
            None => (false, false),
        };
        // A state that comes back keeps its author.
        let author = || self.kept_states().find(|kept| Some(&kept.stored.digest) == digest.as_ref())?.author.clone();
        let next = next.map(|version| Version { author: version.author.clone().or_else(author), ..version });
        let previous = std::mem::replace(&mut self.state, next.map(|version| Version { parent, ..version }));
        self.earlier_states.retain(|version| Some(&version.stored.digest) != digest.as_ref());
        let dropped = match previous {
            Some(previous) if is_progress => vec![previous],
            Some(previous) if is_chosen_over => self.keep_aside(previous, None),
            previous => {
                self.earlier_states.splice(0..0, previous);
                self.earlier_states.split_off(self.earlier_states.len().min(EARLIER_STATES_KEPT))
            }
        };
        self.without_kept(dropped)
    }

    pub(super) fn relocate(&mut self, place: &Place, is_inherited: bool) -> Vec<Version> {
        if self.apply.is_some() || self.unfinished_write {
            return Vec::new();
        }
        let former = self.place.replace(place.clone());
        self.is_inherited |= is_inherited;
        if former.is_none_or(|former| former.is_same_state(place)) {
            return Vec::new();
        }
        if self.applies > 0 || self.state.is_some() {
            self.hold_for_move("The spec now points at another state");
        }
        self.withdraw_plan();
        (self.settled, self.last_apply, self.remote_lineage) = (None, None, None);
        self.advance_state(None)
    }

    /// Takes in what a runner found in the object's own backend, whose settings furrow can't judge.
    pub fn note_remote(&mut self, view: &StateView) {
        if self.remote_lineage.is_some() && self.remote_lineage != view.lineage {
            self.hold_for_move("The backend now has another state, or none");
            (self.settled, self.last_apply) = (None, None);
        }
        self.is_inherited |= self.applies == 0 && view.has_resources;
        self.remote_lineage = view.lineage.clone().filter(|_| view.has_resources);
    }

    fn hold_for_move(&mut self, what: &str) {
        let message = format!("{what}. Nothing was copied to it, so what this plan creates may exist already");
        self.hold.take_if(|hold| !hold.reason.doubts_state());
        match &mut self.hold {
            None => self.hold = Some(Hold { reason: HoldReason::StateMoved, message }),
            Some(hold) if hold.reason == HoldReason::StateMoved || hold.message.contains(what) => {}
            Some(hold) => hold.message += &format!(". {message}"),
        }
        // What was made for one state must not be imported into another. It is still named.
        self.interrupted.iter_mut().for_each(|interrupted| interrupted.runs.clear());
    }

    /// A state of a lost `run` takes the place of that run's earlier one.
    pub(super) fn keep_aside(&mut self, version: Version, run: Option<&str>) -> Vec<Version> {
        let is_replaced = |aside: &mut Aside| {
            aside.run.as_deref() == run && (run.is_some() || aside.version.stored == version.stored)
        };
        let replaced = self.set_aside.extract_if(.., is_replaced).map(|aside| aside.version).collect();
        self.set_aside.push(Aside { version, run: run.map(str::to_owned) });
        self.without_kept(replaced)
    }

    fn without_kept(&self, mut versions: Vec<Version>) -> Vec<Version> {
        versions.retain(|version| !self.keeps(&version.stored));
        versions
    }

    pub fn kept_states(&self) -> impl Iterator<Item = &Version> {
        self.state.iter().chain(&self.earlier_states).chain(self.set_aside.iter().map(|it| &it.version))
    }

    fn keeps(&self, stored: &Stored) -> bool {
        self.kept_states().any(|kept| kept.stored.digest == stored.digest)
    }

    /// Makes `change`, and notes what it drops, so that no crash leaves a Secret that nothing names.
    pub(super) fn discarding(&mut self, change: impl FnOnce(&mut Self) -> Vec<Version>) {
        let mut dropped = std::mem::take(&mut self.dropped_states);
        dropped.extend(change(self).into_iter().map(|version| version.stored));
        dropped.retain(|stored| !self.keeps(stored));
        self.dropped_states = dropped;
    }
}
