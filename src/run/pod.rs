//! Runners as pods.

use std::collections::BTreeMap;

use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::{Pod, Secret, ServiceAccount};
use k8s_openapi::api::policy::v1::PodDisruptionBudget;
use kube::api::{DeleteParams, ListParams, Patch, Preconditions};
use kube::{Api, Client, Resource, ResourceExt};

use super::launcher::Shared;
use super::pod_spec::{self, CONFIG_KEY, FINGERPRINT_ANNOTATION, ID_ANNOTATION, Identity};
use super::{Blueprint, Health, RUNNER_FAILED, Runner, pod_health, pod_shield};
use crate::api::DEFAULT_SERVICE_ACCOUNT;
use crate::api_error;
use crate::conditions::Problem;
use crate::live::{patch_params, post_params};
use crate::object_key::{ObjectKey, check_name};
use crate::store::{self, Role};

pub struct PodLauncher {
    pub client: Client,
    /// Holds the runner binary, and is the main container's image unless a template names another.
    pub image: String,
}

impl PodLauncher {
    pub(super) async fn find(&self, key: &ObjectKey) -> Result<Option<Runner>, Problem> {
        Ok(self.own_pod(key).await?.map(|pod| {
            let annotation = |name| pod.annotations().get(name).cloned().unwrap_or_default();
            Runner {
                id: annotation(ID_ANNOTATION),
                title: format!("pod {}", pod.name_any()),
                fingerprint: annotation(FINGERPRINT_ANNOTATION),
                health: pod_health::of(&pod),
                is_retired: pod.metadata.deletion_timestamp.is_some(),
                is_shielded: pod_shield::is_on(&pod),
            }
        }))
    }

    pub(super) async fn has_namesake(&self, key: &ObjectKey) -> Result<bool, Problem> {
        let pod = self.pods(key).get_metadata_opt(&pod_spec::name(key)).await.map_err(failed("read the runner pod"))?;
        Ok(pod.is_some_and(|pod| store::owner_of(&pod.metadata).as_ref() != Some(key)))
    }

    pub(super) async fn list(&self) -> Result<Vec<ObjectKey>, Problem> {
        let runners = ListParams::default().labels(&store::role_selector(Role::Runner));
        let pods =
            Api::<Pod>::all(self.client.clone()).list_metadata(&runners).await.map_err(failed("list runner pods"))?;
        Ok(pods.iter().filter_map(|pod| store::owner_of(&pod.metadata)).collect())
    }

    pub(super) async fn launch(
        &self,
        blueprint: &Blueprint,
        shared: &Shared,
        fingerprint: &str,
    ) -> Result<(), Problem> {
        let key = &blueprint.key;
        pod_spec::check(&blueprint.template.spec)?;
        pod_spec::check_apart(&blueprint.key, &blueprint.template.spec)?;
        let (id, config) = shared.endpoint.enrol(key, pod_spec::work_dir(key));
        let identity = Identity { id: &id, fingerprint };
        let pod = pod_spec::build(blueprint, &shared.defaults, &self.image, &identity);
        let pod = match self.pods(key).create(&post_params(), &pod).await {
            Err(error) if api_error::is_conflict(&error) => {
                let message = format!("pod {} is not furrow's: delete it once it is idle", pod.name_any());
                return Err(Problem::retry(RUNNER_FAILED, message));
            }
            created => created.map_err(failed("create the runner pod"))?,
        };

        // Made second, so that it can be owned by the pod and go with it. The kubelet waits for it.
        let mut metadata = Role::Runner.metadata(&key.name, identity.secret_name(key));
        metadata.owner_references = pod.owner_ref(&()).map(|owner| vec![owner]);
        let data = Some(BTreeMap::from([(CONFIG_KEY.to_owned(), ByteString(config))]));
        let secret = Secret { metadata, data, immutable: Some(true), ..Secret::default() };
        let created = Api::namespaced(self.client.clone(), &key.namespace).create(&post_params(), &secret).await;
        if created.is_err() {
            self.retire(key).await?;
        }
        created.map(drop).map_err(failed("create the runner's Secret"))
    }

    pub(super) async fn retire(&self, key: &ObjectKey) -> Result<(), Problem> {
        let Some(pod) = self.own_pod(key).await? else { return Ok(()) };
        let mut params =
            DeleteParams::default().preconditions(Preconditions { uid: pod.uid(), resource_version: None });
        if matches!(pod_health::of(&pod), Health::Starting(_) | Health::Stuck(_)) {
            // It has no state to save.
            params = params.grace_period(1);
        }
        let deleted = self.pods(key).delete(&pod.name_any(), &params).await;
        api_error::found(deleted).map(drop).map_err(failed("delete the runner pod"))
    }

    /// The pod is changed last, so a change that was cut short is made again.
    pub(super) async fn shield(&self, key: &ObjectKey, id: &str, on: bool) -> Result<(), Problem> {
        let is_due =
            |pod: &Pod| pod.annotations().get(ID_ANNOTATION).is_some_and(|it| it == id) && pod_shield::is_on(pod) != on;
        let Some(pod) = self.own_pod(key).await?.filter(is_due) else { return Ok(()) };
        let budgets = Api::<PodDisruptionBudget>::namespaced(self.client.clone(), &key.namespace);
        let budgeted = if on {
            match budgets.create(&post_params(), &pod_shield::budget(key, id, &pod)).await {
                Err(error) if api_error::is_conflict(&error) => Ok(()),
                created => created.map(drop).map_err(failed("create the runner's PodDisruptionBudget")),
            }
        } else {
            let deleted = budgets.delete(&pod_shield::budget_name(key, id), &DeleteParams::default()).await;
            api_error::found(deleted).map(drop).map_err(failed("delete the runner's PodDisruptionBudget"))
        };
        // The annotations help without a budget, and a budget that is left covers nothing without the label.
        let patch = Patch::Merge(pod_shield::patch(&pod, id, on));
        let patched = self.pods(key).patch_metadata(&pod.name_any(), &patch_params(), &patch).await;
        api_error::found(patched).map_err(failed("mark the runner pod")).and(budgeted)
    }

    pub(super) async fn service_account(
        &self,
        key: &ObjectKey,
        named: &str,
        last: Option<&str>,
    ) -> Result<Option<String>, Problem> {
        let accounts = Api::<ServiceAccount>::namespaced(self.client.clone(), &key.namespace);
        let named = check_name(named, &format!("spec.serviceAccountName is {named:?}"))?;
        if accounts.get_metadata_opt(named).await.map_err(failed("read the runner's ServiceAccount"))?.is_some() {
            return Ok(Some(named.to_owned()));
        }
        const MISSING: &str = "ServiceAccountMissing";
        if last == Some(named) {
            // Falling back would change the runner's cloud identity unnoticed.
            let message = format!(
                "ServiceAccount {named:?}, which this object has run under, is gone: restore it, or name another in spec.serviceAccountName"
            );
            return Err(Problem::stall(MISSING, message));
        }
        match named {
            DEFAULT_SERVICE_ACCOUNT => Ok(None),
            _ => Err(Problem::retry(MISSING, format!("ServiceAccount {named:?} is not found"))),
        }
    }

    /// A pod of that name that furrow didn't make is not touched; creating ours then says that it is in the way.
    async fn own_pod(&self, key: &ObjectKey) -> Result<Option<Pod>, Problem> {
        let pod = self.pods(key).get_opt(&pod_spec::name(key)).await.map_err(failed("read the runner pod"))?;
        Ok(pod.filter(|pod| store::owner_of(&pod.metadata).as_ref() == Some(key)))
    }

    fn pods(&self, key: &ObjectKey) -> Api<Pod> {
        Api::namespaced(self.client.clone(), &key.namespace)
    }
}

fn failed(attempt: &str) -> impl FnOnce(kube::Error) -> Problem {
    move |error| api_error::problem(RUNNER_FAILED, attempt, &error)
}
