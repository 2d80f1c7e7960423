//! A person's change to a state. It is written in the steps of any other, so the controller mends one that is cut short.

use super::ledger::{Basis, Hold, HoldReason, Ledger, Version};
use super::parts::Packed;
use super::{FAILED, Place, StateFile, Store};
use crate::conditions::Problem;
use crate::text;

const LONGEST_NOTE: usize = 300;

pub struct Edit<'a> {
    /// The digest of the state that the person was shown.
    pub replaces: Option<&'a str>,
    pub state: &'a StateFile,
    /// The person chose this state as a whole, which settles any doubt about which is the right one.
    pub is_chosen: bool,
    pub place: &'a Place,
    pub who: &'a str,
    /// Such as `state rm aws_vpc.main`.
    pub what: &'a str,
}

impl Store {
    /// Makes the edit's state the current one, under the lock. The one that it replaces is kept: as a version, or if
    /// it is damaged, in the Secret that is returned.
    pub async fn edit_state(&self, edit: &Edit<'_>) -> Result<Option<String>, Problem> {
        let note = text::cut(format!("{}: {}", edit.who, edit.what), LONGEST_NOTE);
        self.locked_for_edit(edit.who, &note, self.write_edit(edit, &note)).await
    }

    async fn write_edit(&self, edit: &Edit<'_>, note: &str) -> Result<Option<String>, Problem> {
        let moved = || Problem::retry(FAILED, "the state has changed meanwhile, so it is left as it is: try again");
        let ledger = self.read_ledger().await?;
        // Its lock was freed by force.
        if ledger.apply.is_some() {
            return Err(Problem::retry(FAILED, "an apply is in progress: try again when it has ended"));
        }
        if ledger.unfinished_write {
            self.mend_state(&ledger).await?;
        }
        let found = self.read_state_if_whole().await?;
        if found.as_ref().map(|found| found.digest.as_str()) != edit.replaces {
            return Err(moved());
        }
        // The ledger may not have heard of it yet, or may doubt it.
        let (replaced, damaged) = match &found {
            Some(found) => (Some(self.write_version(found, &Packed::new(&found.bytes), None).await?), None),
            None => (None, self.keep_damaged_state().await?),
        };
        let packed = Packed::new(&edit.state.bytes);
        let version = Version { edit: Some(note.to_owned()), ..self.write_version(edit.state, &packed, None).await? };
        if !self.update_ledger(|now| now.take_edit(edit, ledger.applies, replaced.as_ref(), &version)).await? {
            return Err(moved());
        }
        self.publish(&packed).await.map_err(|Problem { message, .. }| {
            Problem::retry(
                FAILED,
                format!("the new state is recorded, and the controller will finish writing it: {message}"),
            )
        })?;
        Ok(damaged)
    }
}

impl Ledger {
    /// Where code and state now disagree, the next plan creates or destroys, and a slip of the hand may be why.
    pub fn edit_hold(&self) -> Option<Hold> {
        let note = self.state.as_ref().and_then(|version| version.edit.as_ref());
        let note = note.map(|note| format!(" ({note})")).unwrap_or_default();
        let message = format!("The state was changed by hand{note}, and the code differs from it");
        self.is_edited.then_some(Hold { reason: HoldReason::StateEdited, message })
    }

    /// Whether a plan from `basis` knows nothing of the last edit.
    pub fn is_edited_since(&self, basis: &Basis) -> bool {
        self.is_edited && self.state_digest() != basis.state
    }

    /// One write, so that no crash leaves a doubted state recorded as the right one. The lock may have been freed by
    /// force since the state was read, when the count of applies was `applies`.
    fn take_edit(&mut self, edit: &Edit<'_>, applies: u64, replaced: Option<&Version>, version: &Version) -> bool {
        if self.applies != applies || self.place.as_ref().is_some_and(|place| !place.is_same_state(edit.place)) {
            return false;
        }
        let is_known = self.kept_states().any(|kept| kept.lineage == version.lineage);
        self.is_inherited |= edit.state.view.has_resources && !is_known;
        self.place.get_or_insert_with(|| edit.place.clone());
        for next in replaced.into_iter().chain([version]) {
            self.discarding(|ledger| ledger.advance_state(Some(next.clone())));
        }
        self.hold.take_if(|hold| {
            edit.is_chosen && matches!(hold.reason, HoldReason::StateReplaced | HoldReason::StateVanished)
        });
        self.withdraw_plan();
        // What the next plan finds comes of the edit, and is no drift.
        (self.unfinished_write, self.is_edited, self.settled) = (true, true, None);
        true
    }
}

#[cfg(test)]
mod tests {
    use jiff::Timestamp;

    use super::*;
    use crate::store::{Apply, Plan};

    #[test]
    fn an_edit_that_an_apply_has_overtaken_is_refused() {
        let state = StateFile::parse(r#"{"version": 4, "serial": 2, "lineage": "l"}"#.into()).unwrap();
        let place = r#"{"workspace": "default", "backend": {"Cluster": {"suffix": "app", "labels": {}}}}"#;
        let place = &serde_json::from_str(place).unwrap();
        let edit = Edit { replaces: None, state: &state, is_chosen: false, place, who: "", what: "" };
        let stored = Packed::new(&state.bytes).stored;
        let version = Version { stored, lineage: "l".into(), serial: 2, parent: None, author: None, edit: None };
        let mut ledger = Ledger::new("app");
        ledger.plan = Some(Plan::default());
        assert!(ledger.begin_apply(Apply::default()));
        assert!(!ledger.take_edit(&edit, 0, None, &version));
        ledger.end_apply("", None, None, Timestamp::MAX);
        assert!(!ledger.take_edit(&edit, 0, None, &version) && ledger.state.is_none());
        assert!(ledger.take_edit(&edit, 1, None, &version) && ledger.state == Some(version));
        assert!(ledger.is_edited_since(&Basis::default()));
        assert!(!ledger.is_edited_since(&Basis { state: ledger.state_digest(), ..Basis::default() }));
        assert!(ledger.encode().starts_with(br#"{"format":2,"#) && ledger.outlive_owner().edit_hold().is_some());
        ledger.lift_answered_hold("inputs");
        assert!(ledger.encode().starts_with(br#"{"format":1,"#) && ledger.edit_hold().is_none());

        for is_chosen in [false, true] {
            ledger.hold = Some(Hold { reason: HoldReason::StateReplaced, message: String::new() });
            assert!(ledger.take_edit(&Edit { is_chosen, ..edit }, 1, None, &ledger.state.clone().unwrap()));
            assert_eq!(ledger.hold.is_none(), is_chosen);
        }
    }
}
