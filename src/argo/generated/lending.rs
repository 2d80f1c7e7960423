//! Lets the built-in source controller fetch a generated GitRepository with Argo CD's credentials.
//!
//! A tenant can write anything into a GitRepository, so only the record and the live Application count.

use std::sync::Arc;

use futures::FutureExt;
use futures::future::BoxFuture;
use kube::Client;

use super::claim;
use super::record::{Record, Records};
use crate::api::GitRepositorySpec;
use crate::api_error;
use crate::argo::application::Complaint;
use crate::argo::project::{self, Project};
use crate::argo::repository::{self, Location};
use crate::argo::{Args, Mode};
use crate::conditions::Problem;
use crate::object_key::ObjectKey;
use crate::source::{Lender, Loan};

const REASON: &str = "AuthenticationFailed";

struct Argo {
    client: Client,
    namespace: String,
    records: Records,
}

pub fn lender(client: &Client, args: &Args) -> Option<Arc<dyn Lender>> {
    let records = Records::new(client, &args.argo_namespace);
    let argo = Argo { client: client.clone(), namespace: args.argo_namespace.clone(), records };
    (args.mode != Mode::Off).then(|| Arc::new(argo) as _)
}

impl Lender for Argo {
    fn lend<'a>(
        &'a self,
        key: &'a ObjectKey,
        spec: &'a GitRepositorySpec,
    ) -> BoxFuture<'a, Result<Option<Loan>, Problem>> {
        async move {
            if spec.secret_ref.is_some() {
                return Ok(None);
            }
            let Some(record) = self.records.get(key).await.map_err(failed)? else { return Ok(None) };
            self.loan(&record, spec).await.map(Some).map_err(|why| {
                Problem::retry(REASON, format!("can't fetch it for Application {}: {why}", record.application))
            })
        }
        .boxed()
    }

    fn fetched<'a>(
        &'a self,
        key: &'a ObjectKey,
        spec: &'a GitRepositorySpec,
        revision: &'a str,
    ) -> BoxFuture<'a, Result<(), Problem>> {
        async move {
            let record = self.records.get(key).await.map_err(failed)?;
            match record.filter(|it| it.revision.as_deref() != Some(revision) && edited_field(it, spec).is_none()) {
                Some(it) => self.records.write(&Record { revision: Some(revision.into()), ..it }).await.map_err(failed),
                None => Ok(()),
            }
        }
        .boxed()
    }
}

impl Argo {
    async fn loan(&self, record: &Record, spec: &GitRepositorySpec) -> Result<Loan, Complaint> {
        if let Some(field) = edited_field(record, spec) {
            let why = format!("spec.{field} is not as furrow generated it, so it gets none of Argo CD's credentials");
            return Err(Complaint::comparison(why));
        }
        let app = claim::claimant(&self.client, record).await.map_err(super::failed)?.filter(|app| {
            let is_same = project::check_supported(app).is_ok_and(|source| source.repo_url == record.repo_url);
            is_same && app.spec.project == record.project && app.raw.metadata.deletion_timestamp.is_none()
        });
        let only = match app {
            Some(app) => {
                claim::check(&Project::load(&self.client, &self.namespace, &app).await?, &record.source)?;
                None
            }
            // A destroy may need the source again. This commit shows the tenant nothing new.
            None => Some(
                record.revision.clone().ok_or_else(|| Complaint::comparison("it no longer asks for this source"))?,
            ),
        };
        let location = Location::parse(&record.repo_url)?;
        Ok(Loan {
            keyring: repository::keyring(&self.client, &self.namespace, &record.project, &location).await?,
            only,
        })
    }
}

/// The first field that would take the credentials, or what they fetch, beyond what the Application names.
fn edited_field(record: &Record, spec: &GitRepositorySpec) -> Option<&'static str> {
    let edits = [
        ("url", !Location::parse(&record.repo_url).is_ok_and(|location| location.url() == spec.url)),
        ("ref", spec.reference.as_ref() != Some(&record.reference)),
        ("recurseSubmodules", spec.recurse_submodules),
        ("include", !spec.include.is_empty()),
        ("proxySecretRef", spec.proxy_secret_ref.is_some()),
    ];
    edits.into_iter().find_map(|(field, is_edited)| is_edited.then_some(field))
}

fn failed(error: kube::Error) -> Problem {
    api_error::problem(REASON, "reach the records of generated sources", &error)
}
