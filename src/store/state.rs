//! Reading and writing state.
//!
//! A write is four steps: an immutable version, the ledger (marked unfinished), the canonical
//! Secret, the ledger again. Stopped after any of them, it is either unbegun or can be mended.

use kube::api::ObjectMeta;

use super::ledger::{Hold, HoldReason, Ledger, Version};
use super::parts::{PART_SIZE, Packed, off_the_runtime, part_secret, unpack};
use super::{FAILED, Place, StateFile, Store, failed};
use crate::conditions::Problem;
use crate::protocol::LARGEST_FILE;

pub(super) const KEY: &str = "tfstate";
const UNREADABLE: &str = "StateUnreadable";

/// How the canonical Secret stands to what the ledger last recorded.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Standing {
    Recorded,
    /// It is the first that the ledger hears of, or follows from the recorded one.
    Newer,
    /// Which of the two is right can't be known.
    Diverged(Hold),
}

impl Store {
    /// Reads the canonical Secret, and its further parts.
    pub async fn read_state(&self) -> Result<Option<StateFile>, Problem> {
        if self.names.is_own_backend {
            return Ok(None);
        }
        let gzipped = self.read_state_parts().await?;
        if gzipped.is_empty() {
            return Ok(None);
        }
        let unreadable = |why: String| {
            let name = self.state_name();
            Problem::retry(UNREADABLE, format!("can't read the state in Secret {name:?}: {why}; restore it"))
        };
        off_the_runtime(gzipped.len(), || {
            let bytes = unpack(&gzipped, LARGEST_FILE).map_err(|error| unreadable(error.to_string()))?;
            let state = StateFile::parse(bytes.into()).map_err(|error| unreadable(error.to_string()))?;
            Ok(Some(StateFile { parts: gzipped.len().div_ceil(PART_SIZE), ..state }))
        })
    }

    pub(super) async fn read_state_parts(&self) -> Result<Vec<u8>, Problem> {
        let mut gzipped = Vec::new();
        for number in 0.. {
            let part = self.read_part(&self.names.state(number), KEY).await?.unwrap_or_default();
            gzipped.extend(&part);
            if part.len() < PART_SIZE || gzipped.len() > LARGEST_FILE {
                break;
            }
        }
        Ok(gzipped)
    }

    /// Takes what is no state for none.
    pub async fn read_state_if_whole(&self) -> Result<Option<StateFile>, Problem> {
        match self.read_state().await {
            Err(problem) if problem.reason == UNREADABLE => Ok(None),
            found => found,
        }
    }

    pub fn standing(&self, ledger: &Ledger, found: Option<&StateFile>) -> Standing {
        let diverged = |reason, recorded, what: &str| Standing::Diverged(self.hold(reason, recorded, what));
        match (&ledger.state, found) {
            (None, None) => Standing::Recorded,
            (None, Some(_)) => Standing::Newer,
            (Some(recorded), None) => diverged(HoldReason::StateVanished, recorded, "is gone"),
            (Some(recorded), Some(found)) if found.digest == recorded.stored.digest => Standing::Recorded,
            (Some(recorded), Some(found)) if found.lineage != recorded.lineage => {
                diverged(HoldReason::StateReplaced, recorded, "now holds a state of another lineage")
            }
            (Some(recorded), Some(found)) if found.serial > recorded.serial => Standing::Newer,
            (Some(recorded), Some(found)) => {
                let what = format!("was replaced by serial {}, which doesn't follow {}", found.serial, recorded.serial);
                diverged(HoldReason::StateReplaced, recorded, &what)
            }
        }
    }

    fn hold(&self, reason: HoldReason, recorded: &Version, what: &str) -> Hold {
        let (name, copy) = (self.state_name(), self.names.state_version(&recorded.stored.digest, 0));
        let message = format!(
            "Secret {name:?} {what}. Approving goes on from that. To go back instead, restore furrow's last state \
             from Secret {copy:?}"
        );
        Hold { reason, message }
    }

    /// Stores a state of the apply `run`. Returns false if that apply is no longer in progress.
    pub async fn write_state(&self, run: &str, state: &StateFile) -> Result<bool, Problem> {
        let ledger = self.read_ledger().await?;
        if let Some(theirs) = self.read_intruder(&ledger).await? {
            let what = "Someone wrote a state during an apply, past its lock, and the apply's state has replaced it";
            self.keep_and_hold(&theirs, None, HoldReason::StateReplaced, what).await?;
        }
        let packed = Packed::new(&state.bytes);
        let version = self.write_version(state, &packed, ledger.author(run)).await?;
        let record = |ledger: &mut Ledger| {
            let is_in_progress = ledger.apply.as_ref().is_some_and(|apply| apply.run == run);
            if is_in_progress {
                ledger.unfinished_write = true;
                ledger.discarding(|ledger| ledger.advance_state(Some(version.clone())));
            }
            is_in_progress.then(|| ledger.clone())
        };
        let Some(ledger) = self.update_ledger(record).await? else { return Ok(false) };
        self.publish(&packed).await?;
        // A long apply would otherwise pile them up. What is left is deleted after it.
        let _ = self.prune_versions(&ledger).await;
        Ok(true)
    }

    /// Finishes a write that the ledger shows unfinished.
    pub async fn mend_state(&self, ledger: &Ledger) -> Result<(), Problem> {
        let Some(newest @ Version { stored, .. }) = &ledger.state else { return Ok(()) };
        if self.read_intruder(ledger).await?.is_some() {
            let hold = self.hold(HoldReason::StateReplaced, newest, "was written by someone else during an apply");
            let keep_both = |ledger: &mut Ledger| {
                if ledger.apply.is_none() && ledger.state.as_ref() == Some(newest) {
                    ledger.discarding(|ledger| ledger.keep_aside(newest.clone(), None));
                    (ledger.unfinished_write, ledger.hold) = (false, Some(hold.clone()));
                }
            };
            return self.update_ledger(keep_both).await;
        }
        let name = |part| self.names.state_version(&stored.digest, part);
        let content = self.read_stored(stored, KEY, name).await?.ok_or_else(|| {
            Problem::retry(
                FAILED,
                format!("the newest state, in Secret {:?}, is missing or damaged: restore it", name(0)),
            )
        })?;
        self.publish(&Packed::new(&content)).await
    }

    /// Records what the canonical Secret holds as the current state, if `also` agrees. Both happen
    /// in one write.
    pub async fn adopt_state(
        &self,
        state: Option<&StateFile>,
        mut also: impl FnMut(&mut Ledger) -> bool,
    ) -> Result<bool, Problem> {
        let version = match state {
            Some(state) => Some(self.write_version(state, &Packed::new(&state.bytes), None).await?),
            None => None,
        };
        let adopt =
            |ledger: &mut Ledger| also(ledger).then(|| ledger.discarding(|it| it.advance_state(version.clone())));
        Ok(self.update_ledger(adopt).await?.is_some())
    }

    /// Keeps a state of the lost `run` without making it the current one, and holds the next plan.
    pub async fn set_state_aside(&self, run: &str, state: &StateFile) -> Result<(), Problem> {
        let what =
            "An apply that was given up for lost has sent a state after all, so what this plan creates may exist";
        self.keep_and_hold(state, Some(run), HoldReason::ApplyInterrupted, what).await
    }

    /// Keeps a state that the object's own backend refused, and holds the next plan.
    pub async fn rescue_state(&self, run: &str, state: &StateFile) -> Result<(), Problem> {
        let what = "The backend refused the state of an apply, so what this plan creates may exist. Push that state";
        self.keep_and_hold(state, Some(run), HoldReason::StateNotSaved, what).await
    }

    /// Makes `place` the object's. If that is another state, the next plan with changes is held.
    pub async fn relocate(&self, place: &Place, is_inherited: bool) -> Result<(), Problem> {
        self.update_ledger(|ledger| ledger.discarding(|ledger| ledger.relocate(place, is_inherited))).await
    }

    /// What the canonical Secret holds, if furrow didn't put it there.
    async fn read_intruder(&self, ledger: &Ledger) -> Result<Option<StateFile>, Problem> {
        // A write in several parts may have been cut short.
        let found = self.read_state_if_whole().await?;
        let parent = ledger.state.as_ref().filter(|_| ledger.unfinished_write).and_then(|it| it.parent.clone());
        Ok(found.filter(|found| ![ledger.state_digest(), parent].contains(&Some(found.digest.clone()))))
    }

    async fn keep_and_hold(
        &self,
        state: &StateFile,
        run: Option<&str>,
        reason: HoldReason,
        what: &str,
    ) -> Result<(), Problem> {
        let ledger = self.read_ledger().await?;
        let version =
            self.write_version(state, &Packed::new(&state.bytes), run.and_then(|run| ledger.author(run))).await?;
        let message = format!("{what}. It is kept in Secret {:?}", self.names.state_version(&state.digest, 0));
        let keep = |ledger: &mut Ledger| {
            ledger.hold = Some(Hold { reason, message: message.clone() });
            ledger.discarding(|ledger| ledger.keep_aside(version.clone(), run));
        };
        self.update_ledger(keep).await
    }

    pub(super) async fn publish(&self, packed: &Packed) -> Result<(), Problem> {
        for (number, part) in packed.parts() {
            let (name, labels) = (Some(self.names.state(number)), Some(self.names.state_labels()));
            self.write_secret(part_secret(ObjectMeta { name, labels, ..ObjectMeta::default() }, KEY, part)).await?;
        }
        self.delete_parts_from(packed.stored.parts).await?;
        self.update_ledger(|ledger| {
            if ledger.state_digest().as_ref() == Some(&packed.stored.digest) {
                ledger.unfinished_write = false;
            }
        })
        .await
    }

    /// Deletes the last first, so that an interruption leaves no gap to hide one behind.
    async fn delete_parts_from(&self, first: usize) -> Result<(), Problem> {
        let mut surplus = Vec::new();
        for name in (first..).map(|number| self.names.state(number)) {
            match self.secrets.get_metadata_opt(&name).await.map_err(failed("read Secret", &name))? {
                Some(part) if self.refuse_if_foreign(&part.metadata).is_ok() => surplus.push(name),
                _ => break,
            }
        }
        for name in surplus.iter().rev() {
            self.delete_secret(name).await?;
        }
        Ok(())
    }
}
