//! The runner that an object asks for.

use serde_json::json;

use super::{Endpoint, Environment, RunnerDefaults};
use crate::api::RunnerPodTemplate;
use crate::digest::Fingerprint;
use crate::object_key::ObjectKey;
use crate::protocol;

#[derive(Clone)]
pub struct Blueprint {
    pub key: ObjectKey,
    pub template: RunnerPodTemplate,
    pub environment: Environment,
    /// `None` runs it as `default`, with no token.
    pub service_account: Option<String>,
    pub grace_period_seconds: Option<i64>,
    /// The ledger's key: the fingerprint is shown, and covers the values of Secrets.
    pub digest_key: String,
}

impl Blueprint {
    /// Differs if a runner that was launched from another blueprint, or other settings, must go.
    pub(super) fn fingerprint(&self, endpoint: &Endpoint, defaults: &RunnerDefaults, program: &str) -> String {
        let own = json!([self.template, self.environment.values, self.service_account, self.grace_period_seconds]);
        let release = (env!("CARGO_PKG_VERSION"), protocol::REVISION);
        let shared = json!([endpoint.url, *endpoint.ca.borrow(), defaults, program, release]);
        Fingerprint::default().add(own.to_string()).add(shared.to_string()).finish_keyed(&self.digest_key)
    }
}
