//! What Git asks for: fetched, rendered, and checked against all that limits an Application.

use std::collections::BTreeMap;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use kube::api::ApiResource;
use serde_json::{Value, json};

use super::objects::Address;
use super::tracking::{self, Id, SYNC_OPTIONS, SYNC_WAVE, TRACKING_ID};
use super::{Shared, difference, kinds};
use crate::argo::application::{Application, Complaint, Source};
use crate::argo::args::GroupKind;
use crate::argo::project::{self, Project};
use crate::argo::render::{self, Manifest, Rendered};
use crate::object_key::is_valid_name;

/// To ignore one of these would write something else than was asked for.
const REFUSED_OPTIONS: [&str; 3] = ["Replace=true", "Force=true", "RespectIgnoreDifferences=true"];
const HOOKS: [&str; 2] = ["argocd.argoproj.io/hook", "helm.sh/hook"];
/// What `kubectl get` prints and only the API server sets.
const SERVER_SET: [&str; 7] =
    ["uid", "resourceVersion", "generation", "creationTimestamp", "deletionTimestamp", "managedFields", "selfLink"];

/// A source at one commit.
#[derive(Clone)]
pub struct Revision {
    pub source: Source,
    pub commit: String,
    pub rendered: Result<Arc<Rendered>, Complaint>,
}

pub struct Target {
    pub at: Address,
    pub wave: i64,
    pub object: Value,
}

pub struct Desired {
    /// In the order to apply them in.
    pub targets: Vec<Target>,
    pub warnings: Vec<Complaint>,
}

/// Checks all that can be checked without the repository.
pub async fn admit<'a>(shared: &Shared<'_>, app: &'a Application) -> Result<(&'a Source, Project), Complaint> {
    let source = project::check_supported(app)?;
    let project = Project::load(&shared.context.client, &shared.context.args.argo_namespace, app).await?;
    let (limits, namespace) = (project.further_limits().join(", "), &app.spec.destination.namespace);
    if !limits.is_empty() {
        return Err(Complaint::invalid_spec(format!("the project sets {limits}, which furrow can't enforce")));
    }
    if !namespace.is_empty() && !is_valid_name(namespace) {
        return Err(Complaint::invalid_spec(format!("destination.namespace {namespace:?} is not a valid name")));
    }
    check_options(app.spec.sync_policy.sync_options.iter().map(String::as_str)).map_err(Complaint::invalid_spec)?;
    difference::check_rules(&app.spec.ignore_differences).map_err(Complaint::invalid_spec)?;
    Ok((source, project))
}

pub fn check_options<'a>(options: impl Iterator<Item = &'a str>) -> Result<(), String> {
    let options: Vec<&str> = options.collect();
    match options.iter().find(|option| REFUSED_OPTIONS.contains(option)) {
        Some(option) => Err(format!("furrow does not support the sync option {option}")),
        None => check_guards(options.into_iter()),
    }
}

/// Argo CD ignores `Prune=False`, and deletes what that was to keep.
pub fn check_guards<'a>(options: impl Iterator<Item = &'a str>) -> Result<(), String> {
    for (given, value) in options.filter_map(|option| option.split_once('=')) {
        if let Some(name) = ["Prune", "Delete"].into_iter().find(|name| name.eq_ignore_ascii_case(given.trim()))
            && (given != name || !["true", "false", "confirm"].contains(&value))
        {
            return Err(format!(
                "the sync option {given}={value} would be ignored: write {name}=false or {name}=confirm"
            ));
        }
    }
    Ok(())
}

/// Fetches and renders, unless the source is still at `known`.
pub async fn load(
    shared: &Shared<'_>,
    app: &Application,
    source: &Source,
    known: Option<&Revision>,
) -> Result<Revision, Complaint> {
    let known = known.filter(|known| known.source == *source);
    let Some(snapshot) = shared.fetcher.fetch(app, source, known.map(|known| known.commit.as_str())).await? else {
        return known.cloned().ok_or_else(|| Complaint::comparison("the fetch gave no commit"));
    };
    let (commit, rendered_source) = (snapshot.commit.clone(), source.clone());
    let rendered = tokio::task::spawn_blocking(move || render::render(&snapshot.files, &rendered_source)).await;
    let rendered = rendered.map_err(|_| Complaint::comparison("rendering was cut short")).flatten();
    Ok(Revision { source: source.clone(), commit, rendered: rendered.map(Arc::new) })
}

/// Fails if any one object is not permitted.
pub fn prepare(
    shared: &Shared<'_>,
    app: &Application,
    project: &Project,
    revision: &Revision,
) -> Result<Desired, Complaint> {
    let (mut targets, mut warnings) = (BTreeMap::new(), Vec::new());
    for Manifest { file, object } in &revision.rendered.clone()?.objects {
        let target = target(shared, app, project, object.clone());
        let target = target.map_err(|why| Complaint::invalid_spec(format!("{file}: {why}")))?;
        if let Some(Target { at, .. }) = targets.insert(target.at.id.clone(), target) {
            let message = format!("{} appears more than once, and the one in {file} counts", at.id);
            warnings.push(Complaint { kind: "RepeatedResourceWarning", message });
        }
    }
    let mut targets: Vec<Target> = targets.into_values().collect();
    targets.sort_by_key(|target| (target.wave, target.at.id.kind.rank()));
    Ok(Desired { targets, warnings })
}

fn target(shared: &Shared<'_>, app: &Application, project: &Project, mut object: Value) -> Result<Target, String> {
    let destination = &app.spec.destination.namespace;
    let at = address(shared, &object, destination)?;
    let id = &at.id;
    project.permits(&id.kind.group, &id.kind.kind, id.namespace(), &id.name)?;
    if let Some(hook) = HOOKS.iter().find(|hook| tracking::annotation(&object, hook).is_some()) {
        return Err(format!("{id} has the annotation {hook}, and furrow runs no hooks"));
    }
    check_options(tracking::listed(&object, SYNC_OPTIONS)).map_err(|why| format!("{id}: {why}"))?;
    let annotations = &object["metadata"]["annotations"];
    if !annotations.is_null() && !annotations.is_object() {
        return Err(format!("{id}: metadata.annotations is not a map"));
    }
    if annotations.get(SYNC_WAVE).is_some_and(|wave| wave.as_str().is_none_or(|it| it.parse::<i64>().is_err())) {
        return Err(format!("{id}: {SYNC_WAVE} is not an integer in quotes"));
    }
    if id.kind.is("", "Secret") {
        fold_string_data(&mut object).map_err(|why| format!("{id}: {why}"))?;
    }
    if kinds::is_furrows_own(&id.kind, &object) {
        return Err(format!("{id} has the name or labels of a Secret that furrow keeps itself"));
    }
    object.as_object_mut().and_then(|fields| fields.remove("status"));
    if let Some(metadata) = object["metadata"].as_object_mut() {
        metadata.retain(|field, _| field != "namespace" && !SERVER_SET.contains(&field.as_str()));
        metadata.extend(id.namespace().map(|namespace| ("namespace".to_owned(), json!(namespace))));
    }
    let tracking_id = id.tracking_id(&app.key(), &shared.context.args.argo_namespace, destination);
    object["metadata"]["annotations"][TRACKING_ID] = json!(tracking_id);
    Ok(Target { wave: tracking::wave(&object), at, object })
}

fn address(shared: &Shared<'_>, object: &Value, destination: &str) -> Result<Address, String> {
    let text = |pointer| object.pointer(pointer).and_then(Value::as_str).unwrap_or_default();
    let (api_version, name) = (text("/apiVersion"), text("/metadata/name"));
    let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
    let kind = GroupKind::new(group, text("/kind"));
    let served = shared.index.served(&kind)?;
    let namespace = match &object["metadata"]["namespace"] {
        _ if !served.is_namespaced => "",
        Value::String(namespace) if !namespace.is_empty() => namespace.as_str(),
        Value::String(_) | Value::Null => destination,
        _ => return Err(format!("the namespace of {} {name:?} is not a string", kind.kind)),
    };
    if served.is_namespaced && namespace.is_empty() {
        return Err(format!("{} {name:?} has no namespace, and neither has the destination", kind.kind));
    }
    // All three become parts of a URL. RBAC's names have colons and capitals.
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-._:@".contains(c);
    let is_name = name.chars().all(is_plain) && name.contains(|c| c != '.');
    for (field, value, is_valid) in [
        ("name", name, is_name),
        ("namespace", namespace, namespace.is_empty() || is_valid_name(namespace)),
        ("apiVersion", api_version, is_valid_name(version) && !api_version.starts_with('/')),
    ] {
        if !is_valid {
            return Err(format!("{value:?} is not a valid {field} for a {}", kind.kind));
        }
    }
    let resource = ApiResource { version: version.into(), api_version: api_version.into(), ..served.resource };
    Ok(Address { id: Id { kind, namespace: namespace.into(), name: name.into() }, resource })
}

/// The API server stores no `stringData`, so a key that left it would otherwise never be removed.
fn fold_string_data(secret: &mut Value) -> Result<(), String> {
    let plain = secret.as_object_mut().and_then(|fields| fields.remove("stringData")).unwrap_or_default();
    for (field, map) in [("data", &secret["data"]), ("stringData", &plain)] {
        if !map.is_null() && !map.is_object() {
            return Err(format!("{field} is not a map"));
        }
        for (key, value) in map.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null()) {
            let text = value.as_str().ok_or_else(|| format!("{field}.{key} is not a string: put it in quotes"))?;
            if field == "data" && !text.chars().all(|c| c.is_ascii_alphanumeric() || "+/=\r\n".contains(c)) {
                return Err(format!("data.{key} is not base64"));
            }
        }
    }
    for (key, value) in plain.as_object().into_iter().flatten() {
        secret["data"][key] = json!(BASE64_STANDARD.encode(value.as_str().unwrap_or_default()));
    }
    Ok(())
}
