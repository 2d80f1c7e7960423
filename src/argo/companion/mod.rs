//! `--argo companion`: Argo CD applies the manifests, and furrow generates the GitRepository.
//! It never writes an Application, so it reports by Events.

mod wakes;

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use futures::{StreamExt, future};
use kube::api::{DynamicObject, ListParams};
use kube::runtime::controller::{self, Action};
use kube::{Api, Resource};

use super::Context;
use super::application::{self, Application, Complaint, is_served};
use super::generated::{self, Generator, Progress};
use super::project::{self, Project};
use crate::api_error;
use crate::events::Notice;
use crate::object_key::ObjectKey;

const LOOK_FOR_CRDS: Duration = Duration::from_secs(5);
const FIRST_RETRY: Duration = Duration::from_secs(2);

struct Companion {
    context: Context,
    generator: Generator,
    troubles: Mutex<HashMap<ObjectKey, Trouble>>,
}

/// Why an Application has had no GitRepository for a while.
#[derive(Default)]
struct Trouble {
    uid: Option<String>,
    said: Option<Notice>,
    failures: u32,
}

pub async fn run(context: Context) {
    wait_for_crds(&context).await;
    let controller = wakes::controller(&context);
    let companion = Arc::new(Companion { generator: Generator::new(&context), context, troubles: Mutex::default() });
    let results = controller.run(
        |seen, companion| async move { companion.reconcile(&ObjectKey::of(&seen.metadata)).await },
        |seen, error, _| {
            let ObjectKey { namespace, name } = ObjectKey::of(&seen.metadata);
            tracing::warn!(kind = "Application", namespace, name, "can't reconcile: {}", api_error::describe(error));
            Action::requeue(FIRST_RETRY)
        },
        companion.clone(),
    );
    let each = results.for_each(|result| {
        match result {
            Err(controller::Error::ObjectNotFound(gone)) => {
                companion.troubles().remove(&ObjectKey::new(gone.namespace.unwrap_or_default(), gone.name));
            }
            Err(controller::Error::QueueError(error)) => tracing::warn!("can't watch for Applications: {error}"),
            _ => {}
        }
        future::ready(())
    });
    tokio::join!(each, companion.generator.run());
}

async fn wait_for_crds(context: &Context) {
    let api = Api::<DynamicObject>::all_with(context.client.clone(), &application::resource("Application"));
    let mut said = String::new();
    loop {
        let why = match api_error::found(api.list_metadata(&ListParams::default().limit(1)).await) {
            Ok(Some(_)) => return,
            Ok(None) => "Argo CD's CRDs are not installed".to_owned(),
            Err(error) => api_error::describe(&error),
        };
        if why != said {
            tracing::warn!("waiting to serve Applications: {why}");
            said = why;
        }
        tokio::time::sleep(LOOK_FOR_CRDS).await;
    }
}

impl Companion {
    async fn reconcile(&self, key: &ObjectKey) -> kube::Result<Action> {
        let resource = application::resource("Application");
        let api = Api::<DynamicObject>::namespaced_with(self.context.client.clone(), &key.namespace, &resource);
        let found = api.get_opt(&key.name).await?;
        let Some(raw) = found.filter(|raw| is_served(raw) && raw.metadata.deletion_timestamp.is_none()) else {
            self.troubles().remove(key);
            return Ok(Action::await_change());
        };
        let (reference, interval) = (raw.object_ref(&resource), self.context.args.argo_interval);
        let notice = match self.serve(raw).await {
            Ok(notice) => notice,
            Err(Complaint { kind, message }) => {
                Some(Notice::warning(kind, format!("generating its source: {message}")))
            }
        };
        let earlier = self.troubles().remove(key).filter(|it| it.uid == reference.uid).unwrap_or_default();
        let Some(notice) = notice else { return Ok(Action::requeue(interval)) };
        if earlier.said.as_ref() != Some(&notice) {
            self.context.events.publish(&reference, notice.clone()).await;
        }
        let failures = if notice.warning { earlier.failures.saturating_add(1) } else { 0 };
        let backoff = FIRST_RETRY.saturating_mul(2u32.saturating_pow(earlier.failures));
        let wait = if notice.warning { backoff.min(interval) } else { interval };
        self.troubles().insert(key.clone(), Trouble { uid: reference.uid, said: Some(notice), failures });
        Ok(Action::requeue(wait))
    }

    /// Gives what it waits for, if anything.
    async fn serve(&self, raw: DynamicObject) -> Result<Option<Notice>, Complaint> {
        let app = Application::read(raw)?;
        let is_chart = app.spec.sources.is_empty() && app.spec.source.as_ref().is_some_and(|it| !it.chart.is_empty());
        if is_chart || !generated::asks(&app) {
            return Ok(None);
        }
        project::check_supported(&app)?;
        let project = Project::load(&self.context.client, &self.context.args.argo_namespace, &app).await?;
        let Some(names) = own_sources(&app) else {
            let message = "waiting for Argo CD to read the manifests, which may have the GitRepository already";
            return Ok(Some(Notice::normal("WaitingForArgoCD", message)));
        };
        Ok((self.generator.advance(&app, &project, &names).await? == Progress::NoNamespace).then(|| {
            Notice::normal("WaitingForNamespace", format!("waiting for namespace {}", app.spec.destination.namespace))
        }))
    }

    fn troubles(&self) -> MutexGuard<'_, HashMap<ObjectKey, Trouble>> {
        self.troubles.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The GitRepositories among its manifests. `None` until Argo CD has compared the spec as it is now.
fn own_sources(app: &Application) -> Option<Vec<String>> {
    let (spec, status) = (&app.raw.data["spec"], &app.raw.data["status"]);
    let compared = &status["sync"]["comparedTo"];
    let fields = ["/source/repoURL", "/source/path", "/source/targetRevision", "/destination/namespace"];
    let is_current = fields.iter().all(|field| {
        let [now, then] = [spec, compared].map(|it| it.pointer(field).and_then(|it| it.as_str()).unwrap_or_default());
        now == then
    });
    let is_known = matches!(status["sync"]["status"].as_str(), Some("Synced" | "OutOfSync"));
    let own = status["resources"].as_array().into_iter().flatten().filter(|it| {
        it["group"] == generated::GROUP
            && it["kind"] == generated::KIND
            && it["namespace"] == app.spec.destination.namespace
    });
    (is_current && is_known).then(|| own.filter_map(|it| it["name"].as_str().map(str::to_owned)).collect())
}
