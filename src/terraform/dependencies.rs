//! `dependsOn`: who must be ready before an object runs, and who must be gone before it goes.

use std::collections::{HashMap, VecDeque};

use k8s_openapi::api::core::v1::Secret;
use kube::Api;

use super::Context;
use crate::api::{Terraform, TerraformSpec};
use crate::api_error;
use crate::conditions::{self, Problem};
use crate::live::Live;
use crate::object_key::{ObjectKey, check_name, is_valid_name};

pub const NOT_READY: &str = "DependencyNotReady";
/// How far the search for a cycle goes, since each step is a request. It is past what one spec may name.
const MOST_VISITED: usize = 250;

pub fn of(user: &ObjectKey, spec: &TerraformSpec) -> Vec<ObjectKey> {
    let namespace =
        |given: &Option<String>| given.clone().filter(|it| !it.is_empty()).unwrap_or(user.namespace.clone());
    spec.depends_on
        .iter()
        .map(|dependency| ObjectKey::new(namespace(&dependency.namespace), &dependency.name))
        .collect()
}

/// Fails unless each dependency is ready, and at `revision` if it has the same source.
pub async fn check(context: &Context, key: &ObjectKey, spec: &TerraformSpec, revision: &str) -> Result<(), Problem> {
    let direct = of(key, spec);
    for dependency in &direct {
        for name in [&dependency.namespace, &dependency.name] {
            check_name(name, &format!("spec.dependsOn has {name:?}"))?;
        }
        if !may_refer(context, key, dependency) {
            let message =
                format!("cannot access Terraform/{dependency}, cross-namespace references have been disabled");
            return Err(Problem::stall("AccessDenied", message));
        }
    }
    let reached = reach(context, key, &direct).await?;
    if let Some(cycle) = reached.path_to(key) {
        return Err(Problem::stall("DependencyCycle", format!("dependsOn goes in a circle: {cycle}")));
    }
    let source =
        |key, spec: &TerraformSpec| (spec.source_ref.kind, context.sources.permitted(key, &spec.source_ref).ok());
    for name in &direct {
        let wait = |message: String| Err(Problem::retry(NOT_READY, message));
        let Some(dependency) = reached.objects.get(name) else {
            return wait(format!("unable to get '{name}' dependency: it is not found"));
        };
        let (status, generation) = (&dependency.status, dependency.metadata().generation);
        let is_ready = conditions::is_ready(&status.conditions);
        let (Ok(other), true) = (&dependency.spec, is_ready && status.observed_generation == generation) else {
            return wait(format!("dependency '{name}' is not ready"));
        };
        let revisions = [&status.last_applied_revision, &status.last_planned_revision].map(Option::as_deref);
        if source(name, other) == source(key, spec) && !revisions.contains(&Some(revision)) {
            return wait(format!("dependency '{name}' is not updated yet"));
        }
        let outputs = other.write_outputs_to_secret.as_ref().map(|secret| &secret.name);
        if let Some(secret) = outputs.filter(|secret| is_valid_name(secret) && !status.available_outputs.is_empty()) {
            let found =
                Api::<Secret>::namespaced(context.client.clone(), &name.namespace).get_metadata_opt(secret).await;
            if found.map_err(failed)?.is_none() {
                let secret = ObjectKey::new(&name.namespace, secret);
                return wait(format!("dependency output secret: '{secret}' of '{name}' is not ready yet"));
            }
        }
    }
    Ok(())
}

/// The objects that exist and depend on `object`. One in a cycle with it is left out, or neither could go.
pub async fn dependants(context: &Context, object: &Live<Terraform>) -> Result<Vec<ObjectKey>, Problem> {
    let key = object.key();
    let namespace = (!context.sources.allow_cross_namespace).then_some(key.namespace.as_str());
    let all = api_error::found(Live::<Terraform>::list(&context.client, namespace).await).map_err(failed)?;
    let mut all = all.unwrap_or_default();
    all.retain(|other| other.spec.as_ref().is_ok_and(|spec| of(&other.key(), spec).contains(&key)));
    let mut dependants: Vec<_> = all.iter().map(Live::key).collect();
    if let (Ok(spec), false) = (&object.spec, dependants.is_empty()) {
        let reached = reach(context, &key, &of(&key, spec)).await?;
        dependants.retain(|dependant| !reached.came_from.contains_key(dependant));
    }
    Ok(dependants)
}

/// All that an object depends on, at any depth.
struct Reached {
    start: ObjectKey,
    objects: HashMap<ObjectKey, Live<Terraform>>,
    came_from: HashMap<ObjectKey, ObjectKey>,
}

impl Reached {
    fn path_to(&self, end: &ObjectKey) -> Option<String> {
        let mut path = vec![end, self.came_from.get(end)?];
        while let Some(before) = path.last().filter(|last| ***last != self.start).and_then(|it| self.came_from.get(it))
        {
            path.push(before);
        }
        Some(path.iter().rev().map(ToString::to_string).collect::<Vec<_>>().join(" -> "))
    }
}

async fn reach(context: &Context, start: &ObjectKey, direct: &[ObjectKey]) -> Result<Reached, Problem> {
    let mut reached = Reached { start: start.clone(), objects: HashMap::new(), came_from: HashMap::new() };
    let mut edges: VecDeque<_> = direct.iter().map(|next| (start.clone(), next.clone())).collect();
    while let Some((from, next)) = edges.pop_front() {
        let has_room = reached.came_from.len() < MOST_VISITED;
        if reached.came_from.contains_key(&next) || !may_refer(context, &from, &next) || !has_room {
            continue;
        }
        reached.came_from.insert(next.clone(), from);
        let Some(object) = Live::<Terraform>::get(&context.client, &next).await.map_err(failed)? else { continue };
        edges.extend(object.spec.iter().flat_map(|spec| of(&next, spec)).map(|after| (next.clone(), after)));
        reached.objects.insert(next, object);
    }
    Ok(reached)
}

fn may_refer(context: &Context, user: &ObjectKey, dependency: &ObjectKey) -> bool {
    let is_named = is_valid_name(&dependency.name) && is_valid_name(&dependency.namespace);
    is_named && (user.namespace == dependency.namespace || context.sources.allow_cross_namespace)
}

fn failed(error: kube::Error) -> Problem {
    api_error::problem(NOT_READY, "read the dependencies", &error)
}
