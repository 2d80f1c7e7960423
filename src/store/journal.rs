//! The journals of the apply in progress and of interrupted ones, in one Secret with a key for each run.

use std::collections::BTreeMap;

use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use serde::{Deserialize, Serialize};

use super::names::Role;
use super::parts::{Packed, unpack};
use super::{FAILED, Ledger, Store};
use crate::conditions::Problem;
use crate::protocol::{Journal, LARGEST_JOURNAL};
use crate::text;

/// Each key is this and a run's id. A new format gets a new prefix.
const FORMAT_1: &str = "v1.";
const RUNS_KEPT: usize = 8;
const LONGEST_LIST: usize = 2500;

/// Applies that ended without a final state, until one has succeeded. It is part of the ledger.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Interrupted {
    /// Oldest first.
    pub runs: Vec<String>,
    /// What they may have made, for people.
    pub account: String,
}

impl Ledger {
    /// `journal` is that of `run` and the earlier ones. A plan gives a better account.
    pub fn note_interruption(&mut self, run: &str, journal: &Journal) {
        let sentence = |(is_finished, heading): (bool, &str)| {
            let creations = journal.0.values().filter(|creation| creation.is_finished == is_finished);
            let labels: Vec<_> = creations.map(|creation| &creation.label).collect();
            (!labels.is_empty()).then(|| format!("{heading}: {}", text::list(&labels, LONGEST_LIST)))
        };
        let sentences = [(true, "It made"), (false, "It had begun to make")].into_iter().filter_map(sentence);
        let Interrupted { runs, account } = self.interrupted.get_or_insert_default();
        *account = sentences.collect::<Vec<_>>().join(". ");
        runs.push(run.to_owned());
        runs.drain(..runs.len().saturating_sub(RUNS_KEPT));
    }

    pub fn journalled_runs(&self) -> impl Iterator<Item = &String> {
        self.interrupted.iter().flat_map(|it| &it.runs).chain(self.apply.as_ref().map(|apply| &apply.run))
    }
}

impl Store {
    /// Drops those that `ledger` has no more need of.
    pub async fn write_journal(&self, ledger: &Ledger, run: &str, journal: &Journal) -> Result<(), Problem> {
        let json = serde_json::to_vec(journal).map_err(|error| Problem::retry(FAILED, error.to_string()))?;
        let mut data = if ledger.interrupted.is_some() { self.read_journal_data().await? } else { BTreeMap::new() };
        data.insert(key(run), ByteString(Packed::new(&json).parts().flat_map(|(_, part)| part).copied().collect()));
        data.retain(|name, _| ledger.journalled_runs().any(|run| key(run) == *name));
        let metadata = Role::Journal.metadata(&self.names.object, self.names.journal());
        self.write_secret(Secret { metadata, data: Some(data), ..Secret::default() }).await
    }

    /// Those of the interrupted applies and the one in progress, as one. A damaged one is as one that lags.
    pub async fn read_journal(&self, ledger: &Ledger) -> Result<Journal, Problem> {
        let (data, mut whole) = (self.read_journal_data().await?, Journal::default());
        ledger.journalled_runs().filter_map(|run| decode(&data.get(&key(run))?.0)).for_each(|it| whole.extend(it));
        Ok(whole)
    }

    pub async fn delete_journal(&self) -> Result<(), Problem> {
        self.delete_secret(&self.names.journal()).await
    }

    async fn read_journal_data(&self) -> Result<BTreeMap<String, ByteString>, Problem> {
        Ok(self.read_secret(&self.names.journal()).await?.and_then(|secret| secret.data).unwrap_or_default())
    }
}

fn key(run: &str) -> String {
    format!("{FORMAT_1}{run}")
}

fn decode(gzipped: &[u8]) -> Option<Journal> {
    serde_json::from_slice(&unpack(gzipped, LARGEST_JOURNAL).ok()?).ok()
}
