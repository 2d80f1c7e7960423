//! Reading and writing state.
//!
//! A write is four steps: an immutable version, the ledger (marked unfinished), the canonical
//! Secret, the ledger again. Stopped after any of them, it is either unbegun or can be mended.

use kube::api::ObjectMeta;

use super::ledger::{Hold, HoldReason, Ledger, Version};
use super::names::Role;
use super::parts::{PART_SIZE, Packed, part_secret, unpack};
use super::{FAILED, StateFile, Store, failed};
use crate::api_error;
use crate::conditions::Problem;
use crate::live::post_params;

const KEY: &str = "tfstate";
const EARLIER_STATES_KEPT: usize = 3;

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
        let mut gzipped = Vec::new();
        for number in 0.. {
            let part = self.read_part(&self.names.state(number), KEY).await?.unwrap_or_default();
            gzipped.extend(&part);
            if part.len() < PART_SIZE {
                break;
            }
        }
        if gzipped.is_empty() {
            return Ok(None);
        }
        let unreadable = |why: String| {
            let name = self.state_name();
            Problem::retry("StateUnreadable", format!("can't read the state in Secret {name:?}: {why}; restore it"))
        };
        let bytes = unpack(&gzipped).map_err(|error| unreadable(error.to_string()))?;
        StateFile::parse(bytes.into()).map(Some).map_err(|error| unreadable(error.to_string()))
    }

    pub fn standing(&self, ledger: &Ledger, found: Option<&StateFile>) -> Standing {
        let diverged = |reason, recorded: &Version, what: String| {
            let (name, copy) = (self.state_name(), self.names.state_version(&recorded.stored.digest, 0));
            let message = format!("Secret {name:?} {what}. The last state that furrow wrote is in Secret {copy:?}");
            Standing::Diverged(Hold { reason, message })
        };
        match (&ledger.state, found) {
            (None, None) => Standing::Recorded,
            (None, Some(_)) => Standing::Newer,
            (Some(recorded), None) => diverged(HoldReason::StateVanished, recorded, "is gone".into()),
            (Some(recorded), Some(found)) if found.digest == recorded.stored.digest => Standing::Recorded,
            (Some(recorded), Some(found)) if found.lineage != recorded.lineage => {
                diverged(HoldReason::StateReplaced, recorded, "now holds a state of another lineage".into())
            }
            (Some(recorded), Some(found)) if found.serial > recorded.serial => Standing::Newer,
            (Some(recorded), Some(found)) => {
                let what = format!("was replaced by serial {}, which doesn't follow {}", found.serial, recorded.serial);
                diverged(HoldReason::StateReplaced, recorded, what)
            }
        }
    }

    /// Stores a state of the apply `run`. Returns false if that apply is no longer in progress.
    pub async fn write_state(&self, run: &str, state: &StateFile) -> Result<bool, Problem> {
        let packed = Packed::new(&state.bytes);
        let version = self.write_version(state, &packed).await?;
        let record = |ledger: &mut Ledger| {
            ledger.apply.as_ref().filter(|apply| apply.run == run)?;
            ledger.unfinished_write = true;
            Some(ledger.advance_state(Some(version.clone())))
        };
        let Some(dropped) = self.update_ledger(record).await? else { return Ok(false) };
        self.publish(&packed).await?;
        self.delete_versions(dropped).await;
        Ok(true)
    }

    /// Finishes a write that the ledger shows unfinished.
    pub async fn mend_state(&self, ledger: &Ledger) -> Result<(), Problem> {
        let Some(Version { stored, .. }) = &ledger.state else { return Ok(()) };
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
            Some(state) => Some(self.write_version(state, &Packed::new(&state.bytes)).await?),
            None => None,
        };
        let dropped = self.update_ledger(|ledger| also(ledger).then(|| ledger.advance_state(version.clone()))).await?;
        let adopted = dropped.is_some();
        self.delete_versions(dropped.unwrap_or_default()).await;
        Ok(adopted)
    }

    /// Keeps a state without making it the current one. Returns the name of its Secret.
    pub async fn set_state_aside(&self, state: &StateFile) -> Result<String, Problem> {
        let version = self.write_version(state, &Packed::new(&state.bytes)).await?;
        self.update_ledger(|ledger| ledger.late_state = Some(version.clone())).await?;
        Ok(self.names.state_version(&state.digest, 0))
    }

    async fn write_version(&self, state: &StateFile, packed: &Packed) -> Result<Version, Problem> {
        for (number, part) in packed.parts() {
            let name = self.names.state_version(&state.digest, number);
            let mut secret = part_secret(Role::StateVersion.metadata(&self.names.object, name.clone()), KEY, part);
            secret.immutable = Some(true);
            match self.secrets.create(&post_params(), &secret).await {
                // Named for its content, it is this very part.
                Err(error) if api_error::is_conflict(&error) => {}
                created => drop(created.map_err(failed("write Secret", &name))?),
            }
        }
        Ok(Version {
            stored: packed.stored.clone(),
            lineage: state.lineage.clone(),
            serial: state.serial,
            parent: None,
        })
    }

    async fn publish(&self, packed: &Packed) -> Result<(), Problem> {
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

    async fn delete_versions(&self, versions: Vec<Version>) {
        for Version { stored, .. } in versions {
            for part in 0..stored.parts {
                if let Err(problem) = self.delete_secret(&self.names.state_version(&stored.digest, part)).await {
                    tracing::warn!("an old state version is left behind: {problem}");
                }
            }
        }
    }
}

impl Ledger {
    /// Makes `next` the current state, and returns the versions that are no longer kept.
    pub(super) fn advance_state(&mut self, next: Option<Version>) -> Vec<Version> {
        let parent = self.state_digest();
        let digest = next.as_ref().map(|version| version.stored.digest.clone());
        if digest == parent {
            return Vec::new();
        }
        let previous = std::mem::replace(&mut self.state, next.map(|version| Version { parent, ..version }));
        self.earlier_states.splice(0..0, previous);
        self.earlier_states.retain(|version| Some(&version.stored.digest) != digest.as_ref());
        self.earlier_states.split_off(self.earlier_states.len().min(EARLIER_STATES_KEPT))
    }
}
