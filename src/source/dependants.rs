//! Which GitRepository objects to poll when a Secret or an included source changes.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::api::GitRepositorySpec;
use crate::object_key::ObjectKey;

#[derive(Clone, Default)]
pub struct Dependants(Arc<Mutex<HashMap<ObjectKey, Needs>>>);

/// Names in the object's own namespace.
struct Needs {
    secrets: Vec<String>,
    sources: Vec<String>,
}

impl Dependants {
    /// Call it before reading what `spec` names, so that no change falls between the two.
    pub fn record(&self, key: &ObjectKey, spec: Option<&GitRepositorySpec>) {
        let Some(spec) = spec else {
            self.lock().remove(key);
            return;
        };
        let needs = Needs { secrets: spec.secret_names(), sources: spec.included_names() };
        self.lock().insert(key.clone(), needs);
    }

    pub fn included_by(&self, key: &ObjectKey) -> Vec<ObjectKey> {
        let all = self.lock();
        all.get(key).iter().flat_map(|needs| &needs.sources).map(|name| ObjectKey::new(&key.namespace, name)).collect()
    }

    pub fn of_secret(&self, secret: &ObjectKey) -> Vec<ObjectKey> {
        self.of(secret, |needs| &needs.secrets)
    }

    pub fn of_source(&self, source: &ObjectKey) -> Vec<ObjectKey> {
        self.of(source, |needs| &needs.sources)
    }

    fn of(&self, changed: &ObjectKey, names: fn(&Needs) -> &Vec<String>) -> Vec<ObjectKey> {
        let all = self.lock();
        let neighbours = all.iter().filter(|(key, _)| key.namespace == changed.namespace);
        neighbours.filter(|(_, needs)| names(needs).contains(&changed.name)).map(|(key, _)| key.clone()).collect()
    }

    fn lock(&self) -> MutexGuard<'_, HashMap<ObjectKey, Needs>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
