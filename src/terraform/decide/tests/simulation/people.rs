//! What people do: to the repository, to the object, and with a CLI of their own.

use super::model::{Actions, Model, Names, StateFile};
use crate::store::Lock;
use crate::terraform::fixtures::Fact;

#[derive(Clone, Debug)]
pub enum Deed {
    Commit(Names),
    /// The plan that the status shows, if there is one.
    Approve,
    /// A plan that was approved once before.
    ApproveAgain(usize),
    ApproveAnother,
    ApproveTooFewDigits,
    Revoke,
    Set(Fact),
    Suspend(bool),
    Lock,
    Unlock,
    /// Imports what the state lacks, and destroys this resource.
    Write(u8),
    /// Puts an older state back, or deletes the Secret if there are not that many.
    Restore(usize),
}

/// What a person saw when approving.
pub struct Reviewed {
    pub actions: Actions,
    pub was_in_doubt: bool,
}

impl Model {
    pub fn person_does(&mut self, deed: &Deed) {
        match deed {
            _ if self.is_released => {}
            Deed::Commit(names) => self.wanted = names.clone(),
            Deed::Approve => {
                let Some(id) = self.waiting_plan() else { return };
                let reviewed = Reviewed { actions: self.plans[&id].clone(), was_in_doubt: self.is_in_doubt() };
                self.reviewed.insert(id.clone(), reviewed);
                self.offer(Some(id));
            }
            Deed::ApproveAgain(number) => self.offer(self.reviewed.keys().nth(*number).cloned()),
            Deed::ApproveAnother => self.offer(Some("plan-ffffffffffff".into())),
            Deed::ApproveTooFewDigits => self.offer(self.waiting_plan().map(|id| id[.."plan-1234567".len()].into())),
            Deed::Revoke => self.offer(None),
            Deed::Set(fact) => {
                fact.befall(&mut self.truth);
                self.generation += 1;
            }
            Deed::Suspend(is_on) => {
                self.generation += u64::from(self.truth.suspended != *is_on);
                self.truth.suspended = *is_on;
            }
            Deed::Lock if self.truth.lock == Lock::Free => Fact::ForeignLock.befall(&mut self.truth),
            Deed::Unlock if matches!(self.truth.lock, Lock::Foreign { .. }) => self.truth.lock = Lock::Free,
            Deed::Lock | Deed::Unlock => {}
            // The CLI waits for furrow's lock.
            Deed::Write(_) | Deed::Restore(_) if matches!(self.truth.lock, Lock::Ours { .. }) => {}
            Deed::Write(name) => self.write_by_hand(*name),
            Deed::Restore(number) => {
                let Some(recorded) = &self.truth.ledger.state else { return };
                self.state = self.states.values().filter(|it| it.serial < recorded.serial).nth(*number).cloned();
            }
        }
    }

    fn waiting_plan(&self) -> Option<String> {
        let world = self.observe();
        let is_current = |basis| Some(basis) == world.basis().as_ref();
        let plan = world.ledger.plan.as_ref().filter(|plan| plan.changes.is_some() && is_current(&plan.basis));
        plan.map(|plan| plan.id.clone())
    }

    fn offer(&mut self, id: Option<String>) {
        self.truth.approval.ids = Vec::from_iter(id);
        self.generation += 1;
    }

    fn write_by_hand(&mut self, destroyed: u8) {
        let serial = self.state.as_ref().map_or(0, |state| state.serial) + 1;
        self.cloud.retain(|_, name| *name != destroyed);
        let state = StateFile { serial, resources: self.cloud.iter().map(|(id, name)| (*name, *id)).collect() };
        self.states.insert(state.digest(), state.clone());
        self.state = Some(state);
    }
}
