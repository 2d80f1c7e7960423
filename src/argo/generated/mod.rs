//! The GitRepository that `AutoCreateFluxResources=true` asks for.

mod claim;
mod copies;
mod lending;
mod record;
mod sweep;

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use k8s_openapi::api::core::v1::Namespace;
use kube::api::{ApiResource, DynamicObject, ObjectMeta, Patch};
use kube::{Api, Client, Resource};
use serde_json::{Value, json};
use tokio::sync::Notify;

pub use self::claim::{GROUP, KIND, asks, key};
pub use self::lending::lender;
use self::record::{Record, Records};
use super::Context;
use super::application::{self, Application, Complaint, Source};
use super::project::{self, Project};
use super::repository::{self, Location};
use crate::api::{GitReference, GitRepository};
use crate::api_error;
use crate::events::{Events, Notice};
use crate::live::{Live, patch_params, post_params};
use crate::object_key::{ObjectKey, is_valid_name};
use crate::source::{Git, Keyring, Remote};

/// Tells furrow's objects from others'. Anyone can set it, so it grants nothing.
pub const LABEL: &str = "furrow.dev/generated";
const TRACKING_ANNOTATION: &str = "argocd.argoproj.io/tracking-id";
const TRACKING_LABEL: &str = "app.kubernetes.io/instance";
const INTERVAL: &str = "10m";

pub struct Generator {
    client: Client,
    events: Events,
    records: Records,
    git: Git,
    argo_namespace: String,
    sources_are_flux: bool,
    may_copy: bool,
    interval: Duration,
    /// A new source may replace one in another namespace.
    created: Notify,
    /// What each source's revision last turned out to be, and when.
    resolved: Mutex<HashMap<ObjectKey, (Source, GitReference, Instant)>>,
}

#[derive(PartialEq)]
pub enum Progress {
    Done,
    NoNamespace,
}

impl Generator {
    pub fn new(context: &Context) -> Self {
        Self {
            client: context.client.clone(),
            events: context.events.clone(),
            records: Records::new(&context.client, &context.args.argo_namespace),
            git: Git::new(&context.work_dir.join("references"), context.max_artifact_size),
            argo_namespace: context.args.argo_namespace.clone(),
            sources_are_flux: context.sources_are_flux,
            may_copy: context.args.argo_copy_credentials,
            interval: context.args.argo_interval,
            created: Notify::new(),
            resolved: Mutex::default(),
        }
    }

    /// `rendered_names` are the GitRepositories that the Application itself has in its destination namespace.
    pub async fn ensure(
        &self,
        app: &Application,
        project: &Project,
        rendered_names: &[String],
    ) -> Result<(), Complaint> {
        self.advance(app, project, rendered_names).await.map(drop)
    }

    /// The Application that a GitRepository was generated for, if it was.
    pub async fn made_for(&self, source: &ObjectKey) -> Result<Option<ObjectKey>, Complaint> {
        Ok(self.records.get(source).await.map_err(failed)?.map(|record| record.application))
    }

    /// As `ensure`, and says what it waits for.
    pub async fn advance(
        &self,
        app: &Application,
        project: &Project,
        rendered_names: &[String],
    ) -> Result<Progress, Complaint> {
        if !asks(app) || app.raw.metadata.deletion_timestamp.is_some() {
            return Ok(Progress::Done);
        }
        let key = key(app);
        if !is_valid_name(&key.namespace) {
            return Err(Complaint::invalid_spec("a generated GitRepository needs a valid spec.destination.namespace"));
        }
        let found = Live::<GitRepository>::get(&self.client, &key).await.map_err(failed)?;
        let record = self.records.get(&key).await.map_err(failed)?;
        let is_foreign = found.as_ref().is_some_and(|it| !is_generated(it.metadata()));
        if let (Some(record), Some(source), true) = (&record, &found, is_foreign) {
            self.cede(record, source).await.map_err(failed)?;
        }
        if rendered_names.contains(&key.name) {
            return Ok(Progress::Done);
        }
        claim::check(project, &key)?;
        if is_foreign || (found.is_some() && record.is_none()) {
            return Err(Complaint::comparison(format!(
                "GitRepository {key} exists and furrow didn't generate it, so it is left alone"
            )));
        }
        if let Some(Record { application, .. }) = record.as_ref().filter(|it| it.application != app.key()) {
            return Err(Complaint::comparison(format!(
                "GitRepository {key} was generated for Application {application}"
            )));
        }
        if found.is_none() && !self.has_namespace(&key).await.map_err(failed)? {
            return Ok(Progress::NoNamespace);
        }
        if !found.as_ref().is_some_and(Live::is_deleting) {
            self.generate(app, project, record, found).await?;
        }
        Ok(Progress::Done)
    }

    async fn generate(
        &self,
        app: &Application,
        project: &Project,
        stored: Option<Record>,
        found: Option<Live<GitRepository>>,
    ) -> Result<(), Complaint> {
        let (key, source) = (key(app), project::check_supported(app)?);
        let location = Location::parse(&source.repo_url)?;
        let keyring = repository::keyring(&self.client, &self.argo_namespace, &app.spec.project, &location).await?;
        let remote = Remote { url: &location.url(), keyring: &keyring, namespace: &key.namespace };
        let record = Record {
            source: key.clone(),
            application: app.key(),
            project: app.spec.project.clone(),
            repo_url: source.repo_url.clone(),
            reference: self.resolve(&key, source, &remote).await?,
            revision: stored.as_ref().filter(|it| it.repo_url == source.repo_url).and_then(|it| it.revision.clone()),
            resource_version: stored.as_ref().and_then(|it| it.resource_version.clone()),
        };
        // The record first, so that a crash leaves nothing that furrow doesn't know for its own.
        if stored.as_ref() != Some(&record) {
            self.records.write(&record).await.map_err(failed)?;
        }
        let shared = if self.sources_are_flux { &keyring } else { &Keyring::default() };
        let spec = spec(&record, remote.url, shared);
        let written = self.write(app, spec, found).await.map_err(failed)?;
        copies::tend(&self.client, &written, shared, project, self.may_copy).await
    }

    async fn resolve(&self, key: &ObjectKey, source: &Source, remote: &Remote<'_>) -> Result<GitReference, Complaint> {
        if let Some((_, reference, _)) = self.recent().get(key).filter(|(asked, ..)| asked == source) {
            return Ok(reference.clone());
        }
        let reference = self.git.reference(remote, repository::revision(source)).await;
        let reference = reference.map_err(|problem| Complaint::comparison(problem.message))?;
        self.recent().insert(key.clone(), (source.clone(), reference.clone(), Instant::now()));
        Ok(reference)
    }

    fn recent(&self) -> MutexGuard<'_, HashMap<ObjectKey, (Source, GitReference, Instant)>> {
        let mut resolved = self.resolved.lock().unwrap_or_else(PoisonError::into_inner);
        resolved.retain(|_, (_, _, at)| at.elapsed() < self.interval);
        resolved
    }

    async fn write(
        &self,
        app: &Application,
        mut spec: Value,
        found: Option<Live<GitRepository>>,
    ) -> kube::Result<ObjectMeta> {
        let key = key(app);
        let (verb, written) = match found {
            Some(found) if has(&found.to_json()["spec"], &spec) => return Ok(found.metadata().clone()),
            Some(found) => {
                let patch = json!({"metadata": {"resourceVersion": found.metadata().resource_version}, "spec": spec});
                ("updated", self.api(&key).patch(&key.name, &patch_params(), &Patch::Merge(patch)).await?)
            }
            None => {
                self.created.notify_one();
                spec["interval"] = INTERVAL.into();
                let mut new = DynamicObject::new(&key.name, &resource()).data(json!({"spec": spec}));
                new.metadata.labels = Some([(LABEL.into(), "true".into())].into());
                ("created", self.api(&key).create(&post_params(), &new).await?)
            }
        };
        let notice = Notice::normal("SourceGenerated", format!("{verb} GitRepository {key}"));
        self.events.publish(&app.raw.object_ref(&application::resource("Application")), notice).await;
        Ok(written.metadata)
    }

    /// Gives up a GitRepository that someone else has taken.
    async fn cede(&self, record: &Record, source: &Live<GitRepository>) -> kube::Result<()> {
        let key = &record.source;
        if is_labelled(source.metadata()) {
            let patch = Patch::Merge(json!({"metadata": {"labels": {LABEL: null}}}));
            self.api(key).patch(&key.name, &patch_params(), &patch).await?;
        }
        copies::remove(&self.client, key).await?;
        self.records.remove(record).await
    }

    async fn has_namespace(&self, key: &ObjectKey) -> kube::Result<bool> {
        let found = Api::<Namespace>::all(self.client.clone()).get_opt(&key.namespace).await?;
        Ok(found.is_some_and(|namespace| namespace.metadata.deletion_timestamp.is_none()))
    }

    fn api(&self, key: &ObjectKey) -> Api<DynamicObject> {
        Api::namespaced_with(self.client.clone(), &key.namespace, &resource())
    }
}

/// The fields that furrow keeps, with null for those that must be absent. The others, such as `suspend`, are people's.
fn spec(record: &Record, url: &str, shared: &Keyring) -> Value {
    let GitReference { branch, tag, semver, name, commit } = &record.reference;
    let mut spec = json!({
        "url": url,
        "ref": {"branch": branch, "tag": tag, "semver": semver, "name": name, "commit": commit},
        "provider": shared.is_github_app().then_some("github"),
        "recurseSubmodules": null,
        "include": null,
    });
    for needed in copies::needed(&record.source, shared) {
        spec[needed.field] = json!((!needed.keys.is_empty()).then(|| json!({"name": needed.name})));
    }
    spec
}

/// Whether a merge patch would change nothing.
fn has(stored: &Value, patch: &Value) -> bool {
    match patch.as_object() {
        Some(fields) => fields.iter().all(|(name, value)| has(&stored[name], value)),
        None => stored == patch,
    }
}

fn resource() -> ApiResource {
    ApiResource::erase::<GitRepository>(&())
}

fn is_labelled(metadata: &ObjectMeta) -> bool {
    metadata.labels.as_ref().is_some_and(|labels| labels.contains_key(LABEL))
}

/// With Argo CD's marks it is a manifest of some Application, even if it began as furrow's.
fn is_generated(metadata: &ObjectMeta) -> bool {
    let mut marks = metadata.labels.iter().chain(&metadata.annotations).flat_map(|marks| marks.keys());
    is_labelled(metadata) && !marks.any(|mark| mark == TRACKING_LABEL || mark == TRACKING_ANNOTATION)
}

fn failed(error: kube::Error) -> Complaint {
    Complaint::comparison(format!("can't tend the generated GitRepository: {}", api_error::describe(&error)))
}
