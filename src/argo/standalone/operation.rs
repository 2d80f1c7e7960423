//! `operation` and `status.operationState`, in Argo CD's own format. They hold all that a sync needs to go on.

use std::time::Duration;

use jiff::Timestamp;
use kube::api::DynamicObject;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::objects::Address;
use super::status::now;
use super::tracking::Id;
use crate::{duration, text};

const LONGEST_MESSAGE: usize = 2_000;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Request {
    pub revision: String,
    pub prune: bool,
    pub dry_run: bool,
    pub sync_options: Vec<String>,
    /// Empty for all.
    pub resources: Vec<Selected>,
    pub source: Value,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Selected {
    group: String,
    kind: String,
    namespace: String,
    name: String,
}

impl Selected {
    pub fn is(&self, id: &Id) -> bool {
        id.kind.is(&self.group, &self.kind)
            && id.name == self.name
            && (self.namespace.is_empty() || id.namespace == self.namespace)
    }
}

impl std::fmt::Display for Selected {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}/{} {}", self.group, self.kind, self.name)
    }
}

impl Request {
    pub fn read(operation: &Value) -> Result<Self, String> {
        let sync = operation.get("sync").ok_or("the operation has no sync")?;
        for field in ["manifests", "sources", "revisions", "syncStrategy/apply/force", "syncStrategy/hook/force"] {
            if sync.pointer(&format!("/{field}")).is_some_and(|it| *it == true || it.get(0).is_some()) {
                return Err(format!("furrow does not support operation.sync.{}", field.replace('/', ".")));
            }
        }
        backoff(&operation["retry"], 0)?;
        serde_path_to_error::deserialize(sync).map_err(|error| format!("operation.sync can't be read: {error}"))
    }

    pub fn selects(&self, id: &Id) -> bool {
        self.resources.is_empty() || self.resources.iter().any(|selected| selected.is(id))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize)]
pub enum Phase {
    Running,
    Terminating,
    Succeeded,
    Failed,
    Error,
}

impl Phase {
    pub fn is_final(self) -> bool {
        !matches!(self, Self::Running | Self::Terminating)
    }
}

#[derive(Clone, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct State {
    pub operation: Value,
    pub phase: Phase,
    #[serde(default)]
    pub message: String,
    pub started_at: Timestamp,
    /// While it is running, the end of an attempt that is to be repeated.
    pub finished_at: Option<Timestamp>,
    pub retry_count: Option<i64>,
    pub sync_result: Option<SyncResult>,
}

#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct SyncResult {
    pub revision: String,
    pub source: Value,
    pub managed_namespace_metadata: Value,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub resources: Vec<Outcome>,
}

#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Outcome {
    group: String,
    version: String,
    kind: String,
    namespace: String,
    name: String,
    status: String,
    message: String,
    hook_phase: String,
    sync_phase: String,
}

impl SyncResult {
    pub fn status_of(&self, id: &Id) -> Option<&str> {
        self.resources.iter().find(|outcome| outcome.is(id)).map(|outcome| outcome.status.as_str())
    }

    pub fn has_any(&self, status: &str) -> bool {
        self.resources.iter().any(|outcome| outcome.status == status)
    }

    pub fn record(&mut self, at: &Address, status: &str, message: &str) {
        self.resources.retain(|outcome| !outcome.is(&at.id));
        self.resources.push(Outcome {
            group: at.id.kind.group.clone(),
            version: at.resource.version.clone(),
            kind: at.id.kind.kind.clone(),
            namespace: at.id.namespace.clone(),
            name: at.id.name.clone(),
            status: status.into(),
            message: text::cut(message.into(), LONGEST_MESSAGE / 4),
            hook_phase: if status == "SyncFailed" { "Failed" } else { "Succeeded" }.into(),
            sync_phase: "Sync".into(),
        });
    }
}

impl Outcome {
    fn is(&self, id: &Id) -> bool {
        id.kind.is(&self.group, &self.kind) && id.namespace == self.namespace && id.name == self.name
    }
}

impl State {
    pub fn of(app: &DynamicObject) -> Option<Self> {
        Self::deserialize(&app.data["status"]["operationState"]).ok()
    }

    pub fn start(operation: Value) -> Self {
        let (phase, message, started_at) = (Phase::Running, "the sync has started".into(), now());
        Self { operation, phase, message, started_at, finished_at: None, retry_count: None, sync_result: None }
    }

    pub fn is_automated(&self) -> bool {
        self.operation["initiatedBy"]["automated"] == true
    }

    pub fn finish(&mut self, phase: Phase, message: String) {
        (self.phase, self.message, self.finished_at) = (phase, text::cut(message, LONGEST_MESSAGE), Some(now()));
    }

    /// Ends the attempt, and the operation too unless it has a retry left.
    pub fn fail(&mut self, phase: Phase, why: &str) {
        let (retries, limit) = (self.retry_count.unwrap_or(0), self.operation["retry"]["limit"].as_i64().unwrap_or(0));
        if limit < 0 || retries < limit {
            let count = retries.saturating_add(1);
            self.retry_count = Some(count);
            self.finish(Phase::Running, format!("{why}. Retrying, attempt #{count}"));
        } else if retries > 0 {
            self.finish(phase, format!("{why} (retried {retries} times)"));
        } else {
            self.finish(phase, why.into());
        }
    }

    /// How long until the next attempt, if one has failed.
    pub fn retry_in(&self) -> Option<Duration> {
        let earlier = self.retry_count.unwrap_or(1).saturating_sub(1);
        Some(left_of(backoff(&self.operation["retry"], earlier).ok()?, self.finished_at?))
    }
}

/// What is left of a wait that began at `since`.
pub fn left_of(wait: Duration, since: Timestamp) -> Duration {
    wait.saturating_sub(Timestamp::now().duration_since(since).try_into().unwrap_or_default())
}

/// The wait after `earlier` retries.
fn backoff(retry: &Value, earlier: i64) -> Result<Duration, String> {
    let read = |field: &str, default: &str| {
        let text = retry["backoff"][field].as_str().filter(|text| !text.is_empty()).unwrap_or(default);
        // Argo takes a bare number for seconds.
        let parsed = duration::parse(text).or_else(|error| duration::parse(&format!("{text}s")).map_err(|_| error));
        parsed.map_err(|error| format!("retry.backoff.{field}: {error}"))
    };
    let (first, longest) = (read("duration", "5s")?, read("maxDuration", "3m")?);
    let factor = retry["backoff"]["factor"].as_f64().unwrap_or(2.0).max(1.0);
    let wait = Duration::try_from_secs_f64(first.as_secs_f64() * factor.powf(earlier as f64));
    Ok(wait.unwrap_or(longest).min(longest))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_backoff_grows_to_its_limit() {
        let own = json!({"backoff": {"duration": "1", "factor": 3, "maxDuration": "1m"}});
        for (retry, earlier, seconds) in
            [(&Value::Null, 0, 5), (&Value::Null, 2, 20), (&Value::Null, i64::MAX, 180), (&own, 2, 9), (&own, 4, 60)]
        {
            assert_eq!(backoff(retry, earlier), Ok(Duration::from_secs(seconds)));
        }
        assert!(backoff(&json!({"backoff": {"duration": "soon"}}), 0).unwrap_err().contains("retry.backoff.duration"));
    }
}
