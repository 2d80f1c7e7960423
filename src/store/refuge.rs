//! A namespace that is being deleted takes no new Secret, so a state goes to the controller's namespace.

use k8s_openapi::api::core::v1::{Namespace, Secret};
use kube::{Api, Client};

use super::{FAILED, Store};
use crate::api_error;
use crate::conditions::Problem;

/// The namespace's UID, if it is being deleted.
pub async fn ending_namespace(client: &Client, name: &str) -> Result<Option<String>, Problem> {
    match Api::<Namespace>::all(client.clone()).get_metadata_opt(name).await {
        Ok(found) => Ok(found.and_then(|it| it.metadata.deletion_timestamp.and(it.metadata.uid))),
        // An earlier release's role lacks this right, and its deletions must still finish.
        Err(error) if api_error::is_forbidden(&error) => {
            tracing::warn!("no state is saved from a deleted namespace: {}", api_error::describe(&error));
            Ok(None)
        }
        Err(error) => Err(api_error::problem(FAILED, "see whether the namespace is being deleted", &error)),
    }
}

impl Store {
    pub(super) async fn ending_namespace(&self) -> Result<Option<String>, Problem> {
        ending_namespace(&self.secrets.clone().into_client(), self.secrets.namespace().unwrap_or_default()).await
    }

    /// Puts a Secret that was refused among the copies of the others. Returns false if that isn't called for.
    pub(super) async fn shelter(&self, secret: &Secret) -> Result<bool, Problem> {
        let Some(refuge) = &self.refuge else { return Ok(false) };
        let Some(uid) = self.ending_namespace().await? else { return Ok(false) };
        self.write_copy(secret, &uid, refuge).await.map(|()| true)
    }
}
