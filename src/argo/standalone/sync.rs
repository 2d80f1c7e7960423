//! One attempt at a sync. It goes as far as it can without waiting, and the next reconcile takes it up from its result.

use jiff::Timestamp;
use k8s_openapi::api::core::v1::Namespace;
use kube::api::ApiResource;
use serde_json::{Value, json};

use super::compare::{self, Resource, Standing};
use super::desired::{Desired, Target};
use super::objects::Address;
use super::operation::{Request, Selected, SyncResult};
use super::tracking::{Id, TRACKING_ID};
use super::{Shared, removal};
use crate::argo::application::Application;
use crate::argo::args::GroupKind;
use crate::argo::health::{self, Status};
use crate::argo::project::Project;
use crate::text;

/// The namespace may be in Git too, and must not lose those fields.
const NAMESPACE_MANAGER: &str = "furrow-argo-namespace";

pub enum Progress {
    Done,
    Waiting(String),
}

pub struct Attempt<'a> {
    pub shared: &'a Shared<'a>,
    pub app: &'a Application,
    pub project: &'a Project,
    pub request: &'a Request,
    pub desired: &'a Desired,
    /// As `compare` gives them for `desired`.
    pub resources: &'a [Resource],
    /// The operation brings no other source than the spec's.
    pub is_of_spec: bool,
    pub started_at: Timestamp,
}

type Task<'a> = (&'a Target, &'a Resource);

impl Attempt<'_> {
    pub async fn advance(&self, result: &mut SyncResult) -> Result<Progress, String> {
        let mut tasks: Vec<Task> = self.desired.targets.iter().zip(self.resources).collect();
        tasks.retain(|(target, _)| self.request.selects(&target.at.id));
        if result.resources.is_empty() {
            self.begin(&tasks, result).await?;
        }
        if !result.has_any("Pruned")
            && let Progress::Waiting(why) = self.apply_waves(&tasks, result).await?
        {
            return Ok(Progress::Waiting(why));
        }
        self.prune(result).await
    }

    fn has_option(&self, option: &str) -> bool {
        self.request.sync_options.iter().any(|given| given == option)
    }

    fn is_skipped(&self, resource: &Resource) -> bool {
        resource.standing == Standing::Synced && self.has_option("ApplyOutOfSyncOnly=true")
    }

    /// Tries everything out, and makes the namespace and the generated source.
    async fn begin(&self, tasks: &[Task<'_>], result: &mut SyncResult) -> Result<(), String> {
        let is_unknown = |it: &&Selected| !self.resources.iter().any(|known| it.is(&known.at.id));
        if let Some(unknown) = self.request.resources.iter().find(is_unknown) {
            return Err(format!("the operation names {unknown}, which is not a resource of this Application"));
        }
        let allows_empty = self.app.spec.sync_policy.automated.as_ref().is_some_and(|it| it.allow_empty);
        if self.desired.targets.is_empty() && !self.resources.is_empty() && self.request.prune && !allows_empty {
            return Err("the path has no manifests, and furrow prunes everything only with automated.allowEmpty".into());
        }
        let destination = &self.app.spec.destination.namespace;
        let namespace = self.namespace_to_write().await?;
        let in_git =
            |name: &str| tasks.iter().any(|(it, _)| it.at.id.kind.is("", "Namespace") && it.at.id.name == name);
        let is_coming = |name: &str| in_git(name) || (namespace.is_some() && name == destination);
        let untried = self.dry_run(tasks, is_coming, result).await?;
        if let Some((at, object)) = &namespace {
            self.shared.objects.apply_as(NAMESPACE_MANAGER, at, object, self.request.dry_run).await?;
        }
        if self.request.dry_run {
            return Ok(());
        }
        // The API server judges nothing in a namespace that isn't there.
        self.dry_run(&untried, in_git, result).await?;
        if in_git(destination) { Ok(()) } else { self.generate().await }
    }

    async fn generate(&self) -> Result<(), String> {
        // Terraform objects would apply the other source's code, until the next comparison turned it back.
        if !self.is_of_spec {
            return Ok(());
        }
        let names = compare::repositories(self.app, self.resources);
        self.shared.generator.ensure(self.app, self.project, &names).await.map_err(|complaint| complaint.message)
    }

    async fn namespace_to_write(&self) -> Result<Option<(Address, Value)>, String> {
        let (name, managed) =
            (&self.app.spec.destination.namespace, &self.app.spec.sync_policy.managed_namespace_metadata);
        if !self.has_option("CreateNamespace=true") || name.is_empty() {
            return Ok(None);
        }
        let id = Id { kind: GroupKind::new("", "Namespace"), namespace: String::new(), name: name.clone() };
        let at = Address { id, resource: ApiResource::erase::<Namespace>(&()) };
        if managed.is_none() && self.shared.objects.get(&at).await?.is_some() {
            return Ok(None);
        }
        self.project.permits("", "Namespace", None, name)?;
        let map = |field: &str| managed.as_ref().and_then(|it| it[field].as_object()).cloned().unwrap_or_default();
        let mut annotations = map("annotations");
        annotations.remove(TRACKING_ID);
        let metadata = json!({"name": name, "labels": map("labels"), "annotations": annotations});
        Ok(Some((at, json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}))))
    }

    /// Gives the tasks that can't be tried because their namespace `is_coming`.
    async fn dry_run<'t>(
        &self,
        tasks: &[Task<'t>],
        is_coming: impl Fn(&str) -> bool,
        result: &mut SyncResult,
    ) -> Result<Vec<Task<'t>>, String> {
        let (mut untried, mut refusals) = (Vec::new(), Vec::new());
        for &(target, resource) in tasks.iter().filter(|(_, resource)| !self.is_skipped(resource)) {
            let refusal = match &resource.standing {
                Standing::Taken(why) => why.clone(),
                _ => match self.shared.objects.apply(&target.at, &target.object, true).await {
                    Ok(_) => continue,
                    Err(failure) if failure.code == Some(404) && is_coming(&target.at.id.namespace) => {
                        untried.push((target, resource));
                        continue;
                    }
                    Err(failure) => failure.message,
                },
            };
            result.record(&target.at, "SyncFailed", &refusal);
            refusals.push(refusal);
        }
        if refusals.is_empty() {
            Ok(untried)
        } else {
            Err(format!("nothing was applied: {}", text::list(&refusals, 1_500)))
        }
    }

    async fn apply_waves(&self, tasks: &[Task<'_>], result: &mut SyncResult) -> Result<Progress, String> {
        let waves: Vec<&[Task]> = tasks.chunk_by(|(a, _), (b, _)| a.wave == b.wave).collect();
        let has_begun = |wave: &&[Task]| wave.iter().any(|(target, _)| result.status_of(&target.at.id).is_some());
        let reached = waves.iter().rposition(has_begun).unwrap_or(0);
        for (number, wave) in waves.iter().enumerate().skip(reached) {
            let mut awaited = Vec::new();
            for (target, resource) in *wave {
                let live = if self.is_skipped(resource) || result.status_of(&target.at.id).is_some() {
                    resource.live.clone()
                } else {
                    let applied = self.apply(target).await;
                    let verb = if resource.live.is_some() { "configured" } else { "created" };
                    match &applied {
                        Ok(_) => result.record(&target.at, "Synced", &self.worded(verb)),
                        Err(why) => result.record(&target.at, "SyncFailed", why),
                    }
                    Some(applied?)
                };
                awaited.push((&target.at.id, live));
            }
            if number + 1 < waves.len()
                && !self.request.dry_run
                && let Progress::Waiting(why) = judge(&awaited)?
            {
                return Ok(Progress::Waiting(why));
            }
        }
        Ok(Progress::Done)
    }

    async fn apply(&self, target: &Target) -> Result<Value, String> {
        if self.request.dry_run {
            return Ok(Value::Null);
        }
        let (Shared { objects, index, .. }, id, key) = (self.shared, &target.at.id, self.app.key());
        let turn = objects.turn(id).await;
        if let Some(live) = objects.get(&target.at).await?
            && let Some(why) = compare::why_taken(self.shared, &key, target, &live).await?
        {
            return Err(why);
        }
        index.set_owner(id.clone(), Some(key));
        let applied = objects.apply(&target.at, &target.object, false).await?;
        drop(turn);
        if id.kind.is("", "Namespace") && id.name == self.app.spec.destination.namespace {
            self.generate().await?;
        }
        Ok(applied)
    }

    /// Comes last, so that nothing in Git still refers to what goes.
    async fn prune(&self, result: &mut SyncResult) -> Result<Progress, String> {
        let options = &self.request.sync_options;
        let mut doomed = Vec::new();
        // One that is already on its way out is awaited, selected or not.
        let counts = |resource: &&Resource| resource.is_terminating() || self.request.selects(&resource.at.id);
        for resource in self.resources.iter().filter(|it| it.standing == Standing::Extraneous).filter(counts) {
            if resource.is_terminating() && self.request.prune {
                doomed.push(resource);
            } else if !self.request.prune {
                result.record(&resource.at, "PruneSkipped", "ignored (requires pruning)");
            } else if removal::option(resource, "Prune", options) == Some("false") {
                result.record(&resource.at, "PruneSkipped", "ignored (no prune)");
            } else {
                doomed.push(resource);
            }
        }
        if self.request.dry_run {
            doomed.iter().for_each(|resource| result.record(&resource.at, "Pruned", &self.worded("pruned")));
            return Ok(Progress::Done);
        }
        if let Some(why) = removal::unconfirmed(&doomed, "Prune", options, &self.app.raw, self.started_at) {
            return Ok(Progress::Waiting(why));
        }
        let batch = removal::next_batch(&doomed);
        for resource in batch.iter().filter(|resource| !resource.is_terminating()) {
            let Some(live) = &resource.live else { continue };
            let params = removal::params(resource, self.has_option("PrunePropagationPolicy=background"));
            if let Err(failure) = self.shared.objects.delete(&resource.at, live, params).await {
                result.record(&resource.at, "SyncFailed", &failure.message);
                return Err(failure.message);
            }
            result.record(&resource.at, "Pruned", "pruned");
        }
        if batch.len() == doomed.len() {
            return Ok(Progress::Done);
        }
        Ok(Progress::Waiting(format!("waiting for deletion of {}", removal::names(&batch))))
    }

    fn worded(&self, verb: &str) -> String {
        if self.request.dry_run { format!("{verb} (dry run)") } else { verb.into() }
    }
}

/// Whether the next wave may begin.
fn judge(wave: &[(&Id, Option<Value>)]) -> Result<Progress, String> {
    let mut awaited = Vec::new();
    for (id, live) in wave {
        let live = live.as_ref().ok_or_else(|| format!("{id} was deleted during the sync"))?;
        match health::of(live) {
            Some(health) if health.status == Status::Degraded => {
                return Err(format!("{id} is Degraded: {}", health.message));
            }
            Some(health) if health.status != Status::Healthy => {
                awaited.push(format!("{id} ({})", health.status.as_str()))
            }
            _ => {}
        }
    }
    if awaited.is_empty() {
        return Ok(Progress::Done);
    }
    Ok(Progress::Waiting(format!("waiting for healthy state of {}", text::list(&awaited, 400))))
}
