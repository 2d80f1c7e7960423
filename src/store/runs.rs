//! Past runs with their logs, in one Secret, and the run in progress in a smaller one. Nothing rests on them.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::names::Role;
use super::parts::{Packed, unpack};
use super::run_record::remember;
use super::{EndedApply, Ledger, RunKind, RunOutcome, RunRecord, Store, failed};
use crate::conditions::Problem;
use crate::live::post_params;
use crate::protocol::{LARGEST_LOG, RunLog};

/// Every value is gzipped JSON. A new format gets new keys.
const INDEX_KEY: &str = "v1.runs";
const LOG_PREFIX: &str = "v1.log.";
const LIVE_KEY: &str = "v1.live";
/// For all logs together, gzipped.
const ROOM_FOR_LOGS: usize = 512 << 10;
/// An apply that has ended counts as running for this long, unless the end of its log is stored sooner.
const TIME_TO_STORE: Duration = Duration::from_secs(10);
const LONGEST_SILENCE: Duration = Duration::from_secs(180);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RunDetail {
    pub record: RunRecord,
    pub log: RunLog,
}

#[derive(Serialize, Deserialize)]
struct Live {
    run: RunDetail,
    at: Timestamp,
}

type Data = BTreeMap<String, ByteString>;

/// All that is stored of an object's runs.
struct Runs {
    /// Newest first.
    records: Vec<RunRecord>,
    logs: Data,
    live: Option<Live>,
}

impl Store {
    /// Newest first.
    pub async fn runs(&self) -> Result<Vec<RunRecord>, Problem> {
        Ok(self.read_runs().await?.records)
    }

    /// By the beginning of its id, or of its plan's. `None` asks for the newest.
    pub async fn run(&self, which: Option<&str>) -> Result<Option<RunDetail>, Problem> {
        let (runs, which) = (self.read_runs().await?, which.unwrap_or_default());
        let has_plan = |record: &RunRecord| record.plan.as_ref().is_some_and(|plan| plan.starts_with(which));
        Ok((runs.find(|record| record.id.starts_with(which)))
            .or_else(|| runs.find(|record| record.kind == RunKind::Apply && has_plan(record)))
            .or_else(|| runs.find(has_plan)))
    }

    pub async fn apply_of(&self, plan_id: &str) -> Result<Option<RunDetail>, Problem> {
        Ok(self.read_runs().await?.find(|it| it.kind == RunKind::Apply && it.plan.as_deref() == Some(plan_id)))
    }

    pub async fn write_live_run(&self, run: RunDetail) -> Result<(), Problem> {
        let data = Data::from([(LIVE_KEY.to_owned(), encode(&Live { run, at: Timestamp::now() }))]);
        let metadata = Role::Runs.metadata(&self.names.object, self.names.live_run());
        self.write_secret(Secret { metadata, data: Some(data), ..Secret::default() }).await
    }

    /// Safe to repeat. It also adds the ledger's last apply, if a crash has kept that out.
    pub async fn add_runs(&self, ended: &[RunDetail]) -> Result<(), Problem> {
        let (ledger, name) = (self.read_ledger().await?, self.names.runs());
        let (live, old) = (self.read_live().await?, self.read_own_secret(&name).await?);
        let mut runs = Runs::new(old.as_ref(), live);
        let missed = runs.missed_apply(&ledger).filter(|missed| ended.iter().all(|run| run.record.id != missed.id));
        let missed = missed.map(|record| RunDetail { record, log: RunLog::default() });
        missed.iter().chain(ended).for_each(|run| runs.add(run));

        let is_over = |live: &Live| {
            ended
                .iter()
                .any(|run| run.record.started_at >= live.run.record.started_at || run.record.id == live.run.record.id)
        };
        let (is_live_over, is_new, data) =
            (runs.live.as_ref().is_some_and(is_over), old.is_none(), Some(runs.into_data()));
        let metadata = old.map_or_else(|| Role::Runs.metadata(&self.names.object, name.clone()), |old| old.metadata);
        let secret = Secret { metadata, data, ..Secret::default() };
        let written = match is_new {
            true => self.secrets.create(&post_params(), &secret).await,
            false => self.secrets.replace(&name, &post_params(), &secret).await,
        };
        written.map_err(failed("write Secret", &name))?;
        if is_live_over { self.delete_secret(&self.names.live_run()).await } else { Ok(()) }
    }

    pub async fn delete_runs(&self) -> Result<(), Problem> {
        for name in [self.names.live_run(), self.names.runs()] {
            let found = self.secrets.get_metadata_opt(&name).await.map_err(failed("read Secret", &name))?;
            if found.is_some_and(|found| Role::Runs.is_of(&found.metadata)) {
                self.delete_secret(&name).await?;
            }
        }
        Ok(())
    }

    /// In the order in which a run passes through the three, so that it is found in one at least.
    async fn read_runs(&self) -> Result<Runs, Problem> {
        let (ledger, live) = (self.read_ledger().await?, self.read_live().await?);
        let mut runs = Runs::new(self.read_own_secret(&self.names.runs()).await?.as_ref(), live);
        runs.add_unstored(&ledger, Timestamp::now());
        Ok(runs)
    }

    async fn read_live(&self) -> Result<Option<Live>, Problem> {
        let secret = self.read_own_secret(&self.names.live_run()).await?;
        Ok(secret.and_then(|secret| decode(secret.data?.get(LIVE_KEY)?)))
    }

    async fn read_own_secret(&self, name: &str) -> Result<Option<Secret>, Problem> {
        Ok(self.read_secret(name).await?.filter(|secret| Role::Runs.is_of(&secret.metadata)))
    }
}

impl Runs {
    /// What is damaged is as if it had never been stored.
    fn new(secret: Option<&Secret>, live: Option<Live>) -> Self {
        let mut logs = secret.and_then(|secret| secret.data.clone()).unwrap_or_default();
        let records = logs.remove(INDEX_KEY).and_then(|index| decode(&index)).unwrap_or_default();
        Self { records, logs, live }
    }

    fn find(&self, is_it: impl Fn(&RunRecord) -> bool) -> Option<RunDetail> {
        let record = self.records.iter().find(|record| is_it(record))?.clone();
        let stored = self.logs.get(&log_key(&record)).and_then(decode);
        Some(RunDetail { log: stored.or_else(|| self.live_log(&record).cloned()).unwrap_or_default(), record })
    }

    fn live_log(&self, record: &RunRecord) -> Option<&RunLog> {
        self.live.as_ref().filter(|live| live.run.record.id == record.id).map(|live| &live.run.log)
    }

    /// Of a runner that died, the log is what it last showed.
    fn add(&mut self, RunDetail { record, log }: &RunDetail) {
        let log = Some(log).filter(|log| !log.head.is_empty()).or_else(|| self.live_log(record)).map(encode);
        self.logs.extend(log.map(|log| (log_key(record), log)));
        remember(&mut self.records, record.clone());
    }

    fn missed_apply(&self, ledger: &Ledger) -> Option<RunRecord> {
        let last = ledger.last_apply.as_ref().map(EndedApply::record)?;
        // One that changed nothing may have lost its place already.
        let is_passed = |known: &RunRecord| known.started_at > last.started_at && known.shelf() == last.shelf();
        (!self.records.iter().any(|known| known.id == last.id || is_passed(known))).then_some(last)
    }

    fn add_unstored(&mut self, ledger: &Ledger, now: Timestamp) {
        let is_within = |limit: Duration, at: Timestamp| now.duration_since(at).unsigned_abs() < limit;
        let missed = self.missed_apply(ledger).map(|record| match record.ended_at {
            Some(at) if is_within(TIME_TO_STORE, at) => {
                RunRecord { ended_at: None, outcome: RunOutcome::Running, message: None, ..record }
            }
            _ => record,
        });
        let applies = missed.into_iter().chain(ledger.apply.as_ref().map(|apply| apply.record()));
        let mut unstored: Vec<_> = applies.filter(|new| self.records.iter().all(|it| it.id != new.id)).collect();
        if let Some(Live { run: RunDetail { record, .. }, at }) = &self.live
            && record.kind == RunKind::Plan
            && self.records.iter().chain(&unstored).all(|it| it.id != record.id && it.started_at < record.started_at)
        {
            unstored.push(match is_within(LONGEST_SILENCE, *at) {
                true => record.clone(),
                false => record.clone().ended(*at, RunOutcome::Interrupted, Some("nothing more was heard of it")),
            });
        }
        self.records.extend(unstored);
        self.records.sort_by_key(|record| std::cmp::Reverse(record.started_at));
    }

    /// The newest log always has room. The others get it by their worth, and then by their age.
    fn into_data(mut self) -> Data {
        let mut claims: Vec<_> = self.records.iter().enumerate().collect();
        claims.sort_by_key(|(place, record)| (*place > 0, std::cmp::Reverse(record.shelf())));
        let (mut data, mut room) = (Data::from([(INDEX_KEY.to_owned(), encode(&self.records))]), ROOM_FOR_LOGS);
        for (key, log) in claims.iter().filter_map(|(_, record)| self.logs.remove_entry(&log_key(record))) {
            if let Some(left) = room.checked_sub(log.0.len()) {
                room = left;
                data.insert(key, log);
            }
        }
        data
    }
}

fn log_key(record: &RunRecord) -> String {
    format!("{LOG_PREFIX}{}", record.id)
}

fn encode(value: &impl Serialize) -> ByteString {
    let json = serde_json::to_vec(value).unwrap_or_default();
    ByteString(Packed::new(&json).parts().flat_map(|(_, part)| part).copied().collect())
}

fn decode<T: DeserializeOwned>(gzipped: &ByteString) -> Option<T> {
    serde_json::from_slice(&unpack(&gzipped.0, 2 * LARGEST_LOG).ok()?).ok()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::digest;

    fn run(second: i64, kind: RunKind, outcome: RunOutcome, text: &str) -> RunDetail {
        let (at, mut log) = (Timestamp::from_second(second).unwrap(), RunLog::default());
        log.push(text);
        RunDetail { record: RunRecord::begun(&second.to_string(), kind, "main", at).ended(at, outcome, None), log }
    }

    #[test]
    fn logs_that_do_not_compress_stay_within_their_room_and_those_of_applies_go_last() {
        let noise: String = (0..3000).map(|number: u32| digest::sha256(number.to_be_bytes())).collect();
        let mut secret = Secret::default();
        for second in 0..10 {
            let mut runs = Runs::new(Some(&secret), None);
            runs.add(&match second {
                0 => run(second, RunKind::Apply, RunOutcome::Applied, &noise),
                _ => run(second, RunKind::Plan, RunOutcome::Planned, &noise),
            });
            secret.data = Some(runs.into_data());
        }
        let runs = Runs::new(Some(&secret), None);
        assert!(runs.logs.values().map(|log| log.0.len()).sum::<usize>() <= ROOM_FOR_LOGS);
        let has_log = |id: &str| runs.find(|record| record.id == id).unwrap().log.text() == noise;
        assert_eq!(["9", "1", "0"].map(has_log), [true, false, true]);
    }

    #[test]
    fn a_live_plan_runs_until_it_falls_silent_or_a_later_run_is_known() {
        let outcomes = |now, later: Option<RunDetail>| {
            let mut live = run(100, RunKind::Plan, RunOutcome::Running, "");
            live.record.ended_at = None;
            let mut runs = Runs::new(None, Some(Live { at: live.record.started_at, run: live }));
            later.iter().for_each(|later| runs.add(later));
            runs.add_unstored(&Ledger::new("app"), Timestamp::from_second(now).unwrap());
            runs.records.iter().map(|record| record.outcome).collect::<Vec<_>>()
        };
        assert_eq!(outcomes(110, None), [RunOutcome::Running]);
        assert_eq!(outcomes(1000, None), [RunOutcome::Interrupted]);
        assert_eq!(outcomes(110, Some(run(105, RunKind::Plan, RunOutcome::Planned, ""))), [RunOutcome::Planned]);
    }
}
