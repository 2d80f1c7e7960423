//! What is looked at once the infrastructure matches the code: the state, and the health checks.

use std::collections::BTreeMap;

use bytes::Bytes;
use serde::Deserialize;
use serde_json::Value;

use super::engine::Output;
use super::health;
use super::session::{Session, at};
use super::transcript::say;
use crate::protocol::{Failure, Stage};

#[derive(Default, Deserialize)]
#[serde(default)]
struct State {
    outputs: BTreeMap<String, StateOutput>,
}

#[derive(Deserialize)]
struct StateOutput {
    value: Value,
}

/// Reads a state that is encrypted or in the object's own backend, and shows it to the controller, which keeps no copy.
pub async fn pull_state(session: &Session<'_>) -> Result<Bytes, Failure> {
    let state = Bytes::from(session.cli(Stage::Output, &["state", "pull"], Output::Capture, &[0]).await?.stdout);
    session.link.send_view(&session.job.run, state.clone()).await.map_err(at(Stage::Output))?;
    Ok(state)
}

/// Why the first health check that fails does.
pub async fn unhealthy(session: &Session<'_>, state: &[u8]) -> Option<String> {
    let setup = &session.job.setup;
    if setup.health_checks.is_empty() {
        return None;
    }
    let text = |value: Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    let state: State = serde_json::from_slice(state).unwrap_or_default();
    let mut outputs: BTreeMap<_, _> = state.outputs.into_iter().map(|(name, it)| (name, text(it.value))).collect();
    let renamed = setup.output_keys.iter().filter_map(|(key, name)| Some((key.clone(), outputs.get(name)?.clone())));
    outputs.extend(renamed.collect::<Vec<_>>());

    let checked = session.stop.run_until_cancelled(health::check(&setup.health_checks, &outputs)).await;
    let complaint = checked.unwrap_or_else(|| Err("the runner was stopped".into())).err();
    let complaint = complaint.map(|complaint| session.mask.apply(&complaint));
    say!("\nfurrow: {}", complaint.as_deref().unwrap_or("the health checks passed"));
    complaint
}
