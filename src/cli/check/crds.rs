//! Whether the cluster has the CRDs of this release.

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::{CustomResourceDefinition, JSONSchemaProps};
use kube::{Api, Client, CustomResourceExt, ResourceExt};

use super::{Finding, LONGEST_LIST};
use crate::api::{self, GitRepository, Terraform};
use crate::text;

const INSTALL: &str = "Install or upgrade the chart, or apply that CRD from `furrow crds`";

pub async fn check(client: &Client) -> Vec<Finding> {
    futures::future::join_all(api::crds().iter().map(|ours| check_one(client, ours))).await
}

pub async fn check_terraform(client: &Client) -> Vec<Finding> {
    let all = api::crds();
    let ours = all.iter().filter(|crd| crd.name_any() == Terraform::crd_name());
    futures::future::join_all(ours.map(|ours| check_one(client, ours))).await
}

async fn check_one(client: &Client, ours: &CustomResourceDefinition) -> Finding {
    let name = ours.name_any();
    let found = match Api::<CustomResourceDefinition>::all(client.clone()).get_opt(&name).await {
        Ok(Some(found)) => found,
        Ok(None) => return Finding::problem(format!("{name} is missing"), INSTALL),
        Err(error) => return Finding::unseen(&name, &error),
    };
    if found.metadata.deletion_timestamp.is_some() {
        return Finding::problem(
            format!("{name} is being deleted"),
            "Once it is gone, install it and its objects again",
        );
    }
    let Some(wanted) = ours.spec.versions.iter().find(|version| version.storage) else { return Finding::ok(name) };
    let Some(served) = found.spec.versions.iter().find(|version| version.served && version.name == wanted.name) else {
        return Finding::problem(format!("{name} doesn't serve {}", wanted.name), INSTALL);
    };
    let schemas = [wanted, served].map(|version| version.schema.as_ref()?.open_api_v3_schema.as_ref());
    let mut lacking = Vec::new();
    // Flux's own GitRepository is as good as furrow's.
    if let ([Some(wanted), Some(served)], false) = (schemas, name == GitRepository::crd_name()) {
        find_lacking(wanted, served, "", &mut lacking);
    }
    match lacking.is_empty() {
        true => Finding::ok(name),
        false => Finding::problem(
            format!(
                "{name} is tofu-controller's or an earlier furrow's: it would drop {}",
                text::list(&lacking, LONGEST_LIST)
            ),
            INSTALL,
        ),
    }
}

fn find_lacking(wanted: &JSONSchemaProps, served: &JSONSchemaProps, path: &str, lacking: &mut Vec<String>) {
    for (name, field) in wanted.properties.iter().flatten() {
        match served.properties.as_ref().and_then(|fields| fields.get(name)) {
            Some(found) => find_lacking(field, found, &format!("{path}{name}."), lacking),
            None if served.x_kubernetes_preserve_unknown_fields == Some(true) => {}
            None => lacking.push(format!("{path}{name}")),
        }
    }
}
