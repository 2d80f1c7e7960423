//! An object's source, whichever kind it is of.

use kube::api::DynamicObject;
use kube::{Api, Client};
use serde::Serialize;

use super::output::{Tone, paint, short_revision};
use crate::api::SourceKind;
use crate::api_error;
use crate::object_key::{ObjectKey, is_valid_name};
use crate::steer::Object;

#[derive(Serialize)]
pub struct Source {
    pub kind: SourceKind,
    #[serde(flatten)]
    pub key: ObjectKey,
    pub revision: Option<String>,
    /// Why it is not ready, or can't be seen.
    pub problem: Option<String>,
    #[serde(skip)]
    pub handled_request: Option<String>,
}

impl Source {
    pub async fn of(client: &Client, object: &Object) -> Self {
        let (kind, key) = (object.spec.source_ref.kind, object.source());
        let found = match api(client, object) {
            Some(api) => api.get_opt(&key.name).await.map_err(|error| api_error::describe(&error)),
            None => Ok(None),
        };
        let status = found.and_then(|found| Ok(found.ok_or("it is not found")?.data["status"].clone()));
        let text = |pointer| Some(status.as_ref().ok()?.pointer(pointer)?.as_str()?.to_owned());
        let problem = status.as_ref().map_or_else(
            |why| Some(why.clone()),
            |status| match status["conditions"].as_array().into_iter().flatten().find(|it| it["type"] == "Ready") {
                Some(ready) if ready["status"] == "True" => None,
                ready => {
                    Some(ready.and_then(|it| it["message"].as_str()).unwrap_or("it is not fetched yet").to_owned())
                }
            },
        );
        Self {
            kind,
            key,
            revision: text("/artifact/revision"),
            problem,
            handled_request: text("/lastHandledReconcileAt"),
        }
    }

    /// For someone who looks from `namespace`.
    pub fn line(&self, namespace: &str) -> String {
        let name = if self.key.namespace == namespace { self.key.name.clone() } else { self.key.to_string() };
        let revision = self.revision.as_deref().map(|it| format!(" at {}", short_revision(it))).unwrap_or_default();
        let problem = self.problem.as_deref().and_then(|problem| problem.lines().next());
        let problem = problem.map(|problem| format!(": {}", paint(Tone::Bad, problem))).unwrap_or_default();
        format!("{} {name}{revision}{problem}", self.kind)
    }
}

/// `None` if no source can have the name that the spec gives.
pub fn api(client: &Client, object: &Object) -> Option<Api<DynamicObject>> {
    let ObjectKey { namespace, name } = object.source();
    (is_valid_name(&namespace) && is_valid_name(&name))
        .then(|| Api::namespaced_with(client.clone(), &namespace, &object.spec.source_ref.kind.resource()))
}
