//! Which GitRepository an Application asks for, and whether it may have it.

use kube::api::DynamicObject;
use kube::{Api, Client};

use super::record::Record;
use crate::argo::application::{self, Application, Complaint, is_served};
use crate::argo::project::{self, Project};
use crate::object_key::ObjectKey;

pub const GROUP: &str = "source.toolkit.fluxcd.io";
pub const KIND: &str = "GitRepository";
const OPTION: &str = "AutoCreateFluxResources=true";
/// A GitRepository would go on fetching commits that these refuse.
const SIGNATURE_LIMITS: [&str; 2] = ["signatureKeys", "sourceIntegrity"];

pub fn asks(app: &Application) -> bool {
    is_served(&app.raw) && app.has_option(OPTION)
}

pub fn key(app: &Application) -> ObjectKey {
    ObjectKey::new(&app.spec.destination.namespace, app.key().name)
}

/// The recorded Application as it is now, if it still asks for that GitRepository.
pub async fn claimant(client: &Client, record: &Record) -> kube::Result<Option<Application>> {
    let ObjectKey { namespace, name } = &record.application;
    let api = Api::<DynamicObject>::namespaced_with(client.clone(), namespace, &application::resource("Application"));
    let app = crate::api_error::found(api.get(name).await)?.and_then(|raw| Application::read(raw).ok());
    Ok(app.filter(|app| asks(app) && key(app) == record.source && project::check_supported(app).is_ok()))
}

/// What loading the project leaves unchecked.
pub fn check(project: &Project, key: &ObjectKey) -> Result<(), Complaint> {
    project.permits(GROUP, KIND, Some(&key.namespace), &key.name).map_err(Complaint::invalid_spec)?;
    match project.further_limits().into_iter().find(|limit| SIGNATURE_LIMITS.contains(limit)) {
        Some(limit) => Err(Complaint::invalid_spec(format!(
            "the project has `{limit}`, which a generated GitRepository would not enforce: commit one with spec.verify"
        ))),
        None => Ok(()),
    }
}
