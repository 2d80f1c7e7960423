//! The kept versions of a state, for people.

use jiff::Timestamp;
use serde::Serialize;

use super::ledger::{Ledger, Version};
use super::state::KEY;
use super::{FAILED, StateFile, Store, failed};
use crate::conditions::Problem;

const ID_DIGITS: usize = 12;

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct StateVersion {
    /// The beginning of its digest.
    pub id: String,
    pub serial: u64,
    pub lineage: String,
    pub standing: VersionStanding,
    /// `None` if its Secret is gone.
    pub written_at: Option<Timestamp>,
    /// Of the apply that wrote it, if one did.
    pub revision: Option<String>,
    pub plan: Option<String>,
    /// Who made it by hand, and how.
    pub edit: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum VersionStanding {
    Current,
    Earlier,
    SetAside,
}

impl Store {
    /// The current one first, then the newest.
    pub async fn state_versions(&self, ledger: &Ledger) -> Result<Vec<StateVersion>, Problem> {
        let all = (ledger.state.iter().map(|version| (version, VersionStanding::Current)))
            .chain(ledger.earlier_states.iter().map(|version| (version, VersionStanding::Earlier)))
            .chain(ledger.set_aside.iter().map(|aside| (&aside.version, VersionStanding::SetAside)));
        let mut versions = Vec::new();
        for (Version { stored, serial, lineage, author, edit, .. }, standing) in all.collect::<Vec<_>>() {
            let name = self.names.state_version(&stored.digest, 0);
            let secret = self.secrets.get_metadata_opt(&name).await.map_err(failed("read Secret", &name))?;
            versions.push(StateVersion {
                id: format!("{:.ID_DIGITS$}", stored.digest),
                serial: *serial,
                lineage: lineage.clone(),
                standing,
                written_at: secret.and_then(|secret| Some(secret.metadata.creation_timestamp?.0)),
                revision: author.as_ref().map(|author| author.revision.clone()),
                plan: author.as_ref().map(|author| author.plan.clone()),
                edit: edit.clone(),
            });
        }
        Ok(versions)
    }

    /// The kept version whose digest begins with `id`.
    pub async fn read_version(&self, ledger: &Ledger, id: &str) -> Result<StateFile, Problem> {
        let version = ledger.kept_states().find(|version| version.stored.digest.starts_with(id));
        let stored = &version.ok_or_else(|| Problem::retry(FAILED, format!("no version {id} is kept")))?.stored;
        let name = |part| self.names.state_version(&stored.digest, part);
        let content = self.read_stored(stored, KEY, name).await?;
        content
            .and_then(|bytes| StateFile::parse(bytes.into()).ok())
            .ok_or_else(|| Problem::retry(FAILED, format!("the version in Secret {:?} is missing or damaged", name(0))))
    }

    /// What the canonical Secret holds, or will once an unfinished write is mended.
    pub async fn read_newest_state(&self, ledger: &Ledger) -> Result<Option<StateFile>, Problem> {
        match ledger.state_digest().filter(|_| ledger.unfinished_write) {
            Some(digest) => self.read_version(ledger, &digest).await.map(Some),
            None => self.read_state().await,
        }
    }
}
