//! Reports drift, and a module that never converges.

use super::{DRIFT_DETECTED, Reporter};
use crate::api::{DriftStatus, DriftedResource};
use crate::conditions::{Truth, status_time};
use crate::protocol::{self, Drift};
use crate::terraform::decide::RESTLESS_PAUSE;
use crate::terraform::world::World;
use crate::text;

pub const DRIFTED: &str = "Drifted";
pub const CONVERGED: &str = "Converged";
const LONGEST_LIST: usize = 600;

impl Reporter {
    pub(super) fn drift(&mut self, world: &World) {
        let ledger = &world.ledger;
        let open = ledger.open_drift();
        self.status.drift = open.map(|episode| DriftStatus {
            since: Some(status_time(episode.since)),
            resources: episode.drift.resources.iter().map(resource).collect(),
            omitted: episode.drift.omitted.into(),
        });
        let found_at = ledger.drift.as_ref().map(|episode| status_time(episode.since));
        self.status.last_drift_detected_at = self.status.last_drift_detected_at.take().max(found_at);
        let is_known = ledger.settled.is_some() || ledger.drift.is_some() || self.is(DRIFTED, "False");
        match open {
            Some(episode) => self.conditions().set(DRIFTED, Truth::True, DRIFT_DETECTED, describe(&episode.drift)),
            None if is_known && !world.options().ignores_drift => {
                self.conditions().set(DRIFTED, Truth::False, "NoDrift", "No drift")
            }
            None => self.conditions().remove(DRIFTED),
        }
    }

    /// `Ready` is left alone: some modules are meant to run every time, and others depend on them.
    pub(super) fn convergence(&mut self, world: &World) {
        let Some(restless) = &world.ledger.restless else { return self.conditions().remove(CONVERGED) };
        let message = format!(
            "The module never converges: each apply is followed by another change to {}. That is not called drift, \
             and after an apply it isn't checked for {} minutes. Look for timestamp(), uuid(), or a value that the \
             provider or another tool rewrites",
            restless.what,
            RESTLESS_PAUSE.as_secs() / 60
        );
        self.conditions().set(CONVERGED, Truth::False, "NotConverging", message);
    }
}

fn resource(resource: &protocol::DriftedResource) -> DriftedResource {
    let attributes = resource.attributes.iter().map(|attribute| attribute.path.clone()).collect();
    DriftedResource { address: resource.address.clone(), action: resource.action.clone(), attributes }
}

fn describe(drift: &Drift) -> String {
    let line = |DriftedResource { address, action, attributes }| match attributes.is_empty() {
        true => format!("{address} ({action})"),
        false => format!("{address} ({action}: {})", attributes.join(", ")),
    };
    let lines: Vec<String> = drift.resources.iter().map(resource).map(line).collect();
    match (lines.len() + drift.omitted as usize, text::list(&lines, LONGEST_LIST)) {
        (1, list) => format!("1 resource has drifted: {list}"),
        (count, list) if drift.omitted == 0 => format!("{count} resources have drifted: {list}"),
        (count, list) => format!("{count} resources have drifted. The first {}: {list}", lines.len()),
    }
}
