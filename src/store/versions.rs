//! The immutable copies of a state.

use super::ledger::{Author, Ledger, Version};
use super::names::{Role, map};
use super::parts::{PART_SIZE, Packed, Stored, part_secret};
use super::state::KEY;
use super::{FAILED, StateFile, Store, failed};
use crate::conditions::Problem;
use crate::digest;

impl Ledger {
    /// The apply `run`, as the author of a state.
    pub(super) fn author(&self, run: &str) -> Option<Author> {
        let mut begun = self.apply.iter().chain(self.last_apply.as_ref().map(|last| &last.apply));
        let plan = &begun.find(|apply| apply.run == run)?.plan;
        Some(Author { revision: plan.revision.clone(), plan: plan.id.clone() })
    }
}

impl Store {
    /// It counts once the ledger has it.
    pub(super) async fn write_version(
        &self,
        state: &StateFile,
        packed: &Packed,
        author: Option<Author>,
    ) -> Result<Version, Problem> {
        let mut about = map([("furrow.dev/serial", &state.serial.to_string())]);
        about.extend(
            author.iter().flat_map(|it| map([("furrow.dev/revision", &it.revision), ("furrow.dev/plan", &it.plan)])),
        );
        for (name, (_, part)) in self.version_names(&packed.stored).into_iter().zip(packed.parts()) {
            // Named for its content, one that is there is this very part.
            match self.secrets.get_metadata_opt(&name).await.map_err(failed("read Secret", &name))? {
                Some(found) if found.metadata.deletion_timestamp.is_none() => continue,
                Some(_) if self.ending_namespace().await?.is_some() => continue,
                Some(_) => return Err(Problem::retry(FAILED, format!("Secret {name:?} is being deleted"))),
                None => {}
            }
            let mut secret = part_secret(Role::StateVersion.metadata(&self.names.object, name.clone()), KEY, part);
            secret.metadata.annotations.get_or_insert_default().extend(about.clone());
            secret.immutable = Some(true);
            self.create_secret(&secret).await?;
        }
        let (stored, lineage) = (packed.stored.clone(), state.lineage.clone());
        Ok(Version { stored, lineage, serial: state.serial, parent: None, author, edit: None })
    }

    /// Copies the canonical Secrets as they are, and names the first copy. It is no version, so nothing deletes it.
    pub(super) async fn keep_damaged_state(&self) -> Result<Option<String>, Problem> {
        let bytes = self.read_state_parts().await?;
        let names =
            self.version_names(&Stored { digest: digest::sha256(&bytes), parts: bytes.len().div_ceil(PART_SIZE) });
        for (name, part) in names.iter().zip(bytes.chunks(PART_SIZE)) {
            let metadata = Role::StateVersion.metadata(&self.names.object, name.clone());
            self.create_secret(&part_secret(metadata, KEY, part)).await?;
        }
        Ok(names.into_iter().next())
    }

    /// Deletes the versions that `ledger` has dropped. No apply may be in progress, as it could make one again.
    pub async fn prune_versions(&self, ledger: &Ledger) -> Result<(), Problem> {
        if ledger.dropped_states.is_empty() {
            return Ok(());
        }
        for name in ledger.dropped_states.iter().flat_map(|stored| self.version_names(stored)).collect::<Vec<_>>() {
            self.delete_secret(&name).await?;
        }
        self.update_ledger(|now| now.dropped_states.retain(|stored| !ledger.dropped_states.contains(stored))).await
    }

    pub(super) fn version_names(&self, stored: &Stored) -> Vec<String> {
        (0..stored.parts).map(|part| self.names.state_version(&stored.digest, part)).collect()
    }
}
