//! What tofu-controller's chart has granted, and furrow's runners don't need.

use k8s_openapi::api::rbac::v1::{ClusterRole, ClusterRoleBinding, PolicyRule, Subject};
use kube::{Api, Client, ResourceExt};

use crate::api::DEFAULT_SERVICE_ACCOUNT;
use crate::cli::check::Finding;
use crate::steer::Object;
use crate::text;

const LONGEST_LIST: usize = 300;

pub async fn runner_roles(client: &Client, objects: &[Object]) -> Vec<Finding> {
    match find(client, objects).await {
        Ok(found) if found.is_empty() => vec![Finding::ok("no runner's account has Secrets across the cluster")],
        Ok(found) => found,
        Err(error) => vec![Finding::unseen("ClusterRoleBindings", &error)],
    }
}

async fn find(client: &Client, objects: &[Object]) -> kube::Result<Vec<Finding>> {
    let is_runner = |subject: &&Subject| {
        let uses_it = |object: &Object| {
            object.spec.service_account_name.as_ref() == Some(&subject.name)
                && object.metadata.namespace == subject.namespace
        };
        subject.kind == "ServiceAccount" && (subject.name == DEFAULT_SERVICE_ACCOUNT || objects.iter().any(uses_it))
    };
    let mut findings = Vec::new();
    for binding in Api::<ClusterRoleBinding>::all(client.clone()).list(&Default::default()).await? {
        let title =
            |subject: &Subject| format!("{}/{}", subject.namespace.as_deref().unwrap_or_default(), subject.name);
        let accounts: Vec<_> = binding.subjects.iter().flatten().filter(is_runner).map(title).collect();
        if accounts.is_empty() {
            continue;
        }
        let (name, role) =
            (binding.name_any(), Api::<ClusterRole>::all(client.clone()).get_opt(&binding.role_ref.name).await?);
        if role.and_then(|role| role.rules).unwrap_or_default().iter().any(covers_secrets) {
            findings.push(Finding::warning(
                format!("ClusterRoleBinding {name} gives {} the Secrets of every namespace", text::list(&accounts, LONGEST_LIST)),
                format!("furrow's runners need none. If it outlives tofu-controller: kubectl delete clusterrolebinding {name}"),
            ));
        }
    }
    Ok(findings)
}

fn covers_secrets(rule: &PolicyRule) -> bool {
    let has = |list: &Option<Vec<String>>, wanted: &str| list.iter().flatten().any(|it| it == wanted || it == "*");
    has(&rule.api_groups, "")
        && has(&rule.resources, "secrets")
        && rule.resource_names.as_ref().is_none_or(Vec::is_empty)
}
