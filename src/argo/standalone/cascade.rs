//! Deletes an Application's objects before the Application. It needs the project, and not the repository.

use kube::ResourceExt;
use serde_json::json;

use super::compare::{self, Resource, Standing};
use super::objects::Address;
use super::operation::{Phase, State};
use super::status::{self, Stored};
use super::{Shared, desired, removal, tracking};
use crate::argo::application::{Application, Complaint};
use crate::argo::health::Status;
use crate::argo::project::{self, Project};
use crate::events::Notice;
use crate::object_key::ObjectKey;

const FINALIZER: &str = "resources-finalizer.argocd.argoproj.io";

pub fn is_finalizer(name: &str) -> bool {
    matches!(name.strip_prefix(FINALIZER), Some("" | "/foreground" | "/background"))
}

/// Goes as far as it can without waiting.
pub async fn advance(shared: &Shared<'_>, stored: &mut Stored<'_>) -> kube::Result<()> {
    let options = &stored.raw.data["spec"]["syncPolicy"]["syncOptions"];
    let options: Vec<String> = serde_json::from_value(options.clone()).unwrap_or_default();
    let mut next = stored.draft();
    let owned = deletable(shared, stored, &options).await;
    let result = match &owned {
        Ok(owned) => {
            let doomed: Vec<&Resource> = owned.iter().filter(|resource| !is_kept(resource, &options)).collect();
            if doomed.is_empty() {
                return stored.remove_finalizers(is_finalizer).await;
            }
            status::set_resources(&mut next["status"], owned, Some(Status::Progressing));
            delete_some(shared, stored, &doomed, &options).await
        }
        Err(why) => Err(why.clone()),
    };
    let complaint = result.err().map(|message| Complaint { kind: "DeletionError", message });
    status::set_conditions(&mut next["status"], complaint.as_slice());
    if let Some(mut state) = State::of(&stored.raw).filter(|state| !state.phase.is_final()) {
        state.finish(Phase::Failed, "Operation terminated: the Application is being deleted".into());
        next["status"]["operationState"] = json!(state);
    }
    next["operation"] = json!(null);
    stored.write(next).await
}

/// As in Argo CD, what the project doesn't permit is left. A tracking id alone may be a namesake's from before.
async fn deletable(shared: &Shared<'_>, stored: &Stored<'_>, options: &[String]) -> Result<Vec<Resource>, String> {
    let mut owned = compare::owned(shared, &ObjectKey::of(&stored.raw.metadata), Standing::Unknown, |_| true).await?;
    if owned.iter().all(|resource| is_kept(resource, options)) {
        return Ok(owned);
    }
    let project = async {
        let app = Application::read(stored.raw.clone())?;
        project::check_cluster(&app)?;
        desired::check_guards(options.iter().map(String::as_str)).map_err(Complaint::invalid_spec)?;
        Project::of(&shared.context.client, &shared.context.args.argo_namespace, &app).await
    };
    let project =
        project.await.map_err(|why| format!("{why}. Mend that, or remove the finalizer to keep the objects"))?;
    owned.retain(|Resource { at: Address { id, .. }, .. }| {
        project.permits(&id.kind.group, &id.kind.kind, id.namespace(), &id.name).is_ok()
    });
    Ok(owned)
}

fn is_kept(resource: &Resource, options: &[String]) -> bool {
    let policy = resource.live.as_ref().and_then(|live| tracking::annotation(live, "helm.sh/resource-policy"));
    policy == Some("keep")
        || resource.at.id.kind.is("apiextensions.k8s.io", "CustomResourceDefinition")
        || removal::option(resource, "Delete", options) == Some("false")
}

async fn delete_some(
    shared: &Shared<'_>,
    stored: &Stored<'_>,
    doomed: &[&Resource],
    options: &[String],
) -> Result<(), String> {
    let since = stored.raw.metadata.deletion_timestamp.as_ref().map(|time| time.0).unwrap_or_default();
    if let Some(why) = removal::unconfirmed(doomed, "Delete", options, &stored.raw, since) {
        return Err(why);
    }
    let in_background = stored.raw.finalizers().contains(&format!("{FINALIZER}/background"));
    let mut batch = removal::next_batch(doomed);
    batch.retain(|resource| !resource.is_terminating());
    for resource in &batch {
        let Some(live) = &resource.live else { continue };
        shared.objects.delete(&resource.at, live, removal::params(resource, in_background)).await?;
    }
    if !batch.is_empty() {
        let message = format!("Deleting {}. The Application stays until all is gone", removal::names(&batch));
        stored.publish(Notice::normal("ResourceDeleted", message)).await;
    }
    Ok(())
}
