//! GitRepositories that would make the same request with the same credentials take turns, and share what is found.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::Instant;

use serde_json::json;

use super::credentials::Credentials;
use super::decide::Poll;
use super::fetch::Built;
use super::signature::Verification;
use crate::conditions::Problem;
use crate::digest;
use crate::object_key::ObjectKey;

pub type Group = tokio::sync::Mutex<Findings>;

#[derive(Default)]
pub struct Findings {
    /// When the server was last asked, and the revision that it named.
    pub answer: Option<(Instant, Result<String, Problem>)>,
    /// The newest artifact, and a member's file of it. That may be gone.
    pub newest: Option<(Built, PathBuf)>,
}

#[derive(Default)]
pub struct Groups(Mutex<Index>);

#[derive(Default)]
struct Index {
    by_member: HashMap<ObjectKey, Arc<Group>>,
    by_request: HashMap<String, Weak<Group>>,
}

impl Groups {
    /// Makes `key` a member of the group for this request, and of no other.
    pub fn join(
        &self,
        key: &ObjectKey,
        poll: &Poll,
        credentials: &Credentials,
        verification: Option<&Verification>,
    ) -> Arc<Group> {
        let Credentials { login, known_hosts, authorities, proxy } = credentials;
        let access = json!([poll.address.to_string(), login, known_hosts, authorities, proxy, poll.timeout]);
        let request = digest::sha256(json!([access, poll.target, poll.contents, verification]).to_string());
        let mut index = self.lock();
        let group = index.by_request.get(&request).and_then(Weak::upgrade).unwrap_or_else(|| {
            index.by_request.retain(|_, group| group.strong_count() > 0);
            Arc::default()
        });
        index.by_request.insert(request, Arc::downgrade(&group));
        index.by_member.insert(key.clone(), group.clone());
        group
    }

    pub fn leave(&self, key: &ObjectKey) {
        self.lock().by_member.remove(key);
    }

    fn lock(&self) -> MutexGuard<'_, Index> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
