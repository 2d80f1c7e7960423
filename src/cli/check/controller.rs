//! Finds the controllers, and whether each is at work.

use std::collections::BTreeMap;

use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::api::core::v1::Container;
use kube::api::ListParams;
use kube::{Api, Client, ResourceExt};

use super::Finding;
use crate::object_key::ObjectKey;
use crate::shard::Shard;
use crate::steer::{self, leaders};

/// A Deployment of `furrow controller`.
pub struct Controller {
    pub key: ObjectKey,
    pub account: String,
    pub pod_labels: BTreeMap<String, String>,
    pub container: Container,
}

impl Controller {
    fn of(deployment: &Deployment) -> Option<Self> {
        let template = &deployment.spec.as_ref()?.template;
        let pod = template.spec.as_ref()?;
        let container = pod.containers.iter().find(|it| it.args.iter().flatten().any(|word| word == "controller"))?;
        Some(Self {
            key: ObjectKey::of(&deployment.metadata),
            account: pod.service_account_name.clone().unwrap_or_else(|| "default".into()),
            pod_labels: template.metadata.as_ref().and_then(|it| it.labels.clone()).unwrap_or_default(),
            container: container.clone(),
        })
    }

    pub fn flag(&self, name: &str) -> Option<&str> {
        let words = self.container.args.as_deref()?;
        let joined = words.iter().find_map(|word| word.strip_prefix(name)?.strip_prefix('='));
        joined.or_else(|| Some(words.windows(2).find(|pair| pair[0] == name)?[1].as_str()))
    }

    pub fn shard(&self) -> Shard {
        self.flag("--watch-label-selector").and_then(|selector| selector.parse().ok()).unwrap_or_default()
    }

    /// Where it keeps its Lease.
    pub fn home(&self) -> &str {
        self.flag("--namespace").unwrap_or(&self.key.namespace)
    }
}

pub async fn find(client: &Client, namespace: Option<&str>) -> (Vec<Controller>, Vec<Finding>) {
    let api =
        namespace.map_or_else(|| Api::<Deployment>::all(client.clone()), |it| Api::namespaced(client.clone(), it));
    let deployments = match api.list(&ListParams::default().labels("app.kubernetes.io/name=furrow")).await {
        Ok(list) => list.items,
        Err(error) => return (Vec::new(), vec![Finding::unseen("Deployments", &error)]),
    };
    let (mut controllers, mut findings) = (Vec::new(), Vec::new());
    for (deployment, controller) in deployments.iter().filter_map(|it| Some((it, Controller::of(it)?))) {
        findings.extend(check(client, deployment, &controller).await);
        controllers.push(controller);
    }
    if controllers.is_empty() {
        findings.push(match leaders(client, namespace, &Shard::default()).await {
            Ok(leaders) if leaders.is_empty() => {
                Finding::problem("no controller is found", "Install the chart, or name its --controller-namespace")
            }
            Ok(leaders) => outdated(&leaders).unwrap_or_else(|| {
                let lease = ObjectKey::of(&leaders[0].metadata);
                Finding::ok(format!("a controller renews Lease {lease}, and has no Deployment of the chart's"))
            }),
            Err(error) => Finding::unseen("Leases", &error),
        });
    }
    (controllers, findings)
}

async fn check(client: &Client, deployment: &Deployment, controller: &Controller) -> Vec<Finding> {
    let key @ ObjectKey { namespace, name } = &controller.key;
    let ready = deployment.status.as_ref().and_then(|status| status.ready_replicas).unwrap_or_default();
    let wanted = deployment.spec.as_ref().and_then(|spec| spec.replicas).unwrap_or(1);
    let replicas = format!("Deployment {key} has {ready} of {wanted} replicas ready");
    let see_pods = format!("See why: kubectl -n {namespace} describe deployment {name}, and its pods");
    let mut findings = vec![match ready {
        0 => Finding::problem(replicas, see_pods),
        _ if ready < wanted => Finding::warning(replicas, see_pods),
        _ => Finding::ok(replicas),
    }];
    if ready > 0 && controller.flag("--enable-leader-election") != Some("false") {
        findings.push(match leaders(client, Some(controller.home()), &controller.shard()).await {
            Ok(leaders) if leaders.is_empty() => Finding::problem(
                format!("no replica of {key} leads"),
                format!("Read its log: kubectl -n {namespace} logs deployment/{name}"),
            ),
            Ok(leaders) => outdated(&leaders).unwrap_or_else(|| {
                Finding::ok(format!("its leader renews Lease {}", ObjectKey::of(&leaders[0].metadata)))
            }),
            Err(error) => Finding::unseen("Leases", &error),
        });
    }
    let own = env!("CARGO_PKG_VERSION");
    if let Some(version) = deployment.labels().get("app.kubernetes.io/version").filter(|version| *version != own) {
        findings.push(Finding::warning(
            format!("it is furrow {version}, and this command is {own}"),
            "Upgrade the older of the two",
        ));
    }
    findings
}

fn outdated(leaders: &[Lease]) -> Option<Finding> {
    Some(Finding::problem(steer::outdated(leaders)?, "Upgrade it"))
}
