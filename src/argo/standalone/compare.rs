//! Git against the cluster. A dry run tells what an apply would change, so only fields in Git count.

use std::collections::{HashMap, HashSet};

use serde_json::{Value, json};

use super::desired::{Desired, Target};
use super::objects::Address;
use super::tracking::{self, Id};
use super::{Shared, applications, difference, kinds};
use crate::argo::application::{Application, Complaint};
use crate::argo::generated;
use crate::argo::project::Project;
use crate::object_key::ObjectKey;
use crate::{api_error, digest};

/// How Argo CD marked its objects before 3.0.
const INSTANCE_LABEL: &str = "app.kubernetes.io/instance";
/// For an object that changes between the read and the dry run.
const TRIES: usize = 5;

#[derive(Clone, PartialEq)]
pub enum Standing {
    Synced,
    /// Or missing.
    Differs,
    /// It is in Git, but not this Application's to write, for this reason.
    Taken(String),
    /// It is this Application's, and not in Git.
    Extraneous,
    /// It is this Application's, and Git can't be read.
    Unknown,
}

pub struct Resource {
    pub at: Address,
    pub wave: i64,
    pub live: Option<Value>,
    pub standing: Standing,
}

impl Resource {
    pub fn is_out_of_sync(&self) -> bool {
        let is_ignored = |live| {
            tracking::listed(live, "argocd.argoproj.io/compare-options").any(|option| option == "IgnoreExtraneous")
        };
        match self.standing {
            Standing::Synced | Standing::Unknown => false,
            Standing::Differs | Standing::Taken(_) => true,
            Standing::Extraneous => !self.live.as_ref().is_some_and(is_ignored),
        }
    }

    pub fn is_terminating(&self) -> bool {
        self.live.as_ref().is_some_and(tracking::is_terminating)
    }
}

/// The names of the Application's own GitRepositories in its destination, those not yet pruned included.
pub fn repositories(app: &Application, resources: &[Resource]) -> Vec<String> {
    let here =
        resources.iter().map(|resource| &resource.at.id).filter(|id| id.namespace == app.spec.destination.namespace);
    here.filter(|id| id.kind.is(generated::GROUP, generated::KIND)).map(|id| id.name.clone()).collect()
}

/// The objects last found in sync, each with a digest of what that rested on. It saves their dry runs.
#[derive(Default)]
pub struct InSync(HashMap<Id, String>);

/// One for each target, in their order, and then the extraneous ones.
pub async fn compare(
    shared: &Shared<'_>,
    app: &Application,
    project: &Project,
    desired: &Desired,
    in_sync: &mut InSync,
) -> Result<Vec<Resource>, Complaint> {
    let mut resources = Vec::new();
    for target in &desired.targets {
        resources.push(compare_one(shared, app, target, in_sync).await.map_err(Complaint::comparison)?);
    }
    let wanted: HashSet<&Id> = desired.targets.iter().map(|target| &target.at.id).collect();
    in_sync.0.retain(|id, _| wanted.contains(id));
    let is_extraneous = |id: &Id| {
        !wanted.contains(id) && project.permits(&id.kind.group, &id.kind.kind, id.namespace(), &id.name).is_ok()
    };
    let extraneous = owned(shared, &app.key(), Standing::Extraneous, is_extraneous).await;
    resources.extend(extraneous.map_err(Complaint::comparison)?);
    Ok(resources)
}

/// The objects that are the Application's to delete, by the cluster's tracking ids alone.
pub async fn owned(
    shared: &Shared<'_>,
    app: &ObjectKey,
    standing: Standing,
    is_of_interest: impl Fn(&Id) -> bool,
) -> Result<Vec<Resource>, String> {
    let mut resources = Vec::new();
    for (id, resource) in shared.index.owned_by(app)?.into_iter().filter(|(id, _)| is_of_interest(id)) {
        let at = Address { id, resource };
        let Some(live) = shared.objects.get(&at).await? else { continue };
        let is_ours = at.id.owner_of(&live, &shared.context.args.argo_namespace).as_ref() == Some(app);
        let is_a_child = live["metadata"]["ownerReferences"].get(0).is_some();
        if is_ours && !is_a_child && !kinds::is_furrows_own(&at.id.kind, &live) {
            resources.push(Resource { at, wave: tracking::wave(&live), live: Some(live), standing: standing.clone() });
        }
    }
    Ok(resources)
}

async fn compare_one(
    shared: &Shared<'_>,
    app: &Application,
    target: &Target,
    in_sync: &mut InSync,
) -> Result<Resource, String> {
    let (Target { at, wave, object }, rules) = (target, &app.spec.ignore_differences);
    let resource = |live, standing| Ok(Resource { at: at.clone(), wave: *wave, live, standing });
    let mut tries = 0;
    loop {
        tries += 1;
        let Some(live) = shared.objects.get(at).await? else { return resource(None, Standing::Differs) };
        if let Some(why) = why_taken(shared, &app.key(), target, &live).await? {
            return resource(None, Standing::Taken(why));
        }
        let version = &live["metadata"]["resourceVersion"];
        let basis = digest::sha256(json!([version, object, rules]).to_string());
        if in_sync.0.get(&at.id) == Some(&basis) {
            return resource(Some(live), Standing::Synced);
        }
        match shared.objects.apply(at, object, true).await {
            Ok(predicted) if !difference::differs(&at.id, &live, &predicted, rules) => {
                in_sync.0.insert(at.id.clone(), basis);
                return resource(Some(live), Standing::Synced);
            }
            Ok(predicted) if predicted["metadata"]["resourceVersion"] != *version && tries < TRIES => {}
            Err(failure) if !failure.is_refusal() => return Err(failure.message),
            // A sync will say why it is refused.
            _ => return resource(Some(live), Standing::Differs),
        }
    }
}

/// Why `app` may not write over `live`. What a deleted Application left behind is free.
pub async fn why_taken(
    shared: &Shared<'_>,
    app: &ObjectKey,
    target: &Target,
    live: &Value,
) -> Result<Option<String>, String> {
    let (id, argo_namespace) = (&target.at.id, &shared.context.args.argo_namespace);
    if kinds::is_furrows_own(&id.kind, live) {
        return Ok(Some(format!("{id} is one that furrow keeps itself")));
    }
    if id.kind.kind == generated::KIND && live["metadata"]["labels"].get(generated::LABEL).is_some() {
        let made_for = shared.generator.made_for(&ObjectKey::new(&id.namespace, &id.name)).await;
        if let Some(owner) = made_for.map_err(|complaint| complaint.message)?.filter(|owner| owner != app) {
            return Ok(Some(format!("{id} was generated for Application {owner}")));
        }
    }
    let label = &live["metadata"]["labels"][INSTANCE_LABEL];
    let label = label.as_str().filter(|_| *label != target.object["metadata"]["labels"][INSTANCE_LABEL]);
    let owner = id.owner_of(live, argo_namespace).or_else(|| tracking::application_key(label?, argo_namespace));
    let Some(owner) = owner.filter(|owner| owner != app) else { return Ok(None) };
    let found = applications(shared.context, Some(&owner.namespace)).get_metadata_opt(&owner.name).await;
    let found = found.map_err(|error| format!("can't read Application {owner}: {}", api_error::describe(&error)))?;
    Ok(found.map(|_| format!("{id} belongs to Application {owner}")))
}
