//! Requests about an Application's objects. No error from here quotes a Secret.

use std::hash::{BuildHasher, RandomState};

use kube::api::{ApiResource, DeleteParams, DynamicObject, Patch, PatchParams, Preconditions};
use kube::{Api, Client};
use serde_json::{Value, json};
use tokio::sync::{Mutex, MutexGuard};

use super::tracking::Id;
use crate::api_error;

/// Not that of furrow's other writes, whose fields an apply would take for ones that have left Git.
const FIELD_MANAGER: &str = "furrow-argo";
const TURNS: usize = 64;

/// An object, and the version to speak of it in.
#[derive(Clone)]
pub struct Address {
    pub id: Id,
    pub resource: ApiResource,
}

#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Failure {
    /// `None` if the API server didn't answer.
    pub code: Option<u16>,
    pub message: String,
}

impl Failure {
    /// The API server has judged the request, and would judge it so again.
    pub fn is_refusal(&self) -> bool {
        self.code.is_some_and(|code| !matches!(code, 401 | 429 | 502..))
    }
}

impl From<Failure> for String {
    fn from(failure: Failure) -> Self {
        failure.message
    }
}

pub struct Objects {
    client: Client,
    turns: [Mutex<()>; TURNS],
    hasher: RandomState,
}

impl Objects {
    pub fn new(client: Client) -> Self {
        Self { client, turns: std::array::from_fn(|_| Mutex::new(())), hasher: RandomState::new() }
    }

    /// Held from reading whose an object is until writing it, so that two Applications can't both find it free.
    pub async fn turn(&self, id: &Id) -> MutexGuard<'_, ()> {
        self.turns[self.hasher.hash_one(id) as usize % TURNS].lock().await
    }

    pub async fn get(&self, at: &Address) -> Result<Option<Value>, Failure> {
        let found = api_error::found(self.api(at).get(&at.id.name).await);
        Ok(found.map_err(|error| failure("read", &at.id, &error))?.map(|object| json!(object)))
    }

    pub async fn apply(&self, at: &Address, object: &Value, is_dry: bool) -> Result<Value, Failure> {
        self.apply_as(FIELD_MANAGER, at, object, is_dry).await
    }

    pub async fn apply_as(&self, manager: &str, at: &Address, object: &Value, is_dry: bool) -> Result<Value, Failure> {
        let params = PatchParams { dry_run: is_dry, ..PatchParams::apply(manager).force() };
        let applied = self.api(at).patch(&at.id.name, &params, &Patch::Apply(object)).await;
        applied.map(|object| json!(object)).map_err(|error| failure("apply", &at.id, &error))
    }

    /// Deletes `live`, and no later object of its name.
    pub async fn delete(&self, at: &Address, live: &Value, params: DeleteParams) -> Result<(), Failure> {
        let uid = live["metadata"]["uid"].as_str().map(str::to_owned);
        let params = params.preconditions(Preconditions { uid, resource_version: None });
        let deleted = api_error::found(self.api(at).delete(&at.id.name, &params).await);
        deleted.map(drop).map_err(|error| failure("delete", &at.id, &error))
    }

    fn api(&self, at: &Address) -> Api<DynamicObject> {
        match at.id.namespace() {
            Some(namespace) => Api::namespaced_with(self.client.clone(), namespace, &at.resource),
            None => Api::all_with(self.client.clone(), &at.resource),
        }
    }
}

fn failure(verb: &str, id: &Id, error: &kube::Error) -> Failure {
    let status = if let kube::Error::Api(status) = error { Some(status) } else { None };
    let why = match status {
        // Validation and admission quote values, in whatever encoding they like.
        Some(status) if id.kind.is("", "Secret") && status.code != 404 => {
            let causes = status.details.iter().flat_map(|details| &details.causes);
            let fields = causes.filter(|cause| !cause.field.is_empty()).map(|cause| format!(" at {}", cause.field));
            let (code, reason, fields) = (status.code, &status.reason, fields.collect::<String>());
            format!("the API server answered {code} {reason}{fields} (its words could quote the Secret)")
        }
        _ => api_error::describe(error),
    };
    Failure { code: status.map(|status| status.code), message: format!("can't {verb} {id}: {why}") }
}
