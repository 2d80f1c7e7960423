//! Whether the controller has the rights that it needs, and what the user's allow.

use k8s_openapi::api::authorization::v1::SubjectAccessReview;
use kube::{Api, Client, CustomResourceExt};

use super::controller::Controller;
use super::{Finding, LONGEST_LIST};
use crate::api::Terraform;
use crate::steer::{self, Right};
use crate::text;

const TERRAFORM: &str = "infra.contrib.fluxcd.io";
const SOURCE: &str = "source.toolkit.fluxcd.io";
const LEASES: &str = "coordination.k8s.io";

/// A group, its resources and their verbs.
type Rule = (&'static str, &'static str, &'static str);

/// What the chart's ClusterRole grants in every mode.
const NEEDED: [Rule; 16] = [
    (TERRAFORM, "terraforms", "get list watch patch"),
    (TERRAFORM, "terraforms/status", "update"),
    (SOURCE, "gitrepositories", "get list watch patch"),
    ("", "secrets", "get list watch create update patch delete"),
    ("", "configmaps pods", "get list watch create patch delete"),
    ("", "serviceaccounts", "get"),
    ("", "namespaces", "get list watch"),
    ("policy", "poddisruptionbudgets", "create delete"),
    ("furrow.dev", "notifiers clusternotifiers planpolicies", "get list watch"),
    ("furrow.dev", "freezes clusterfreezes", "list watch"),
    ("furrow.dev", "notifiers/status clusternotifiers/status planpolicies/status", "update patch"),
    ("furrow.dev", "pullrequestplanners", "get list watch patch"),
    ("furrow.dev", "pullrequestplanners/status", "update"),
    (LEASES, "leases", "get list create update"),
    ("events.k8s.io", "events", "create"),
    ("apiextensions.k8s.io", "customresourcedefinitions", "get"),
];
const TO_FETCH: [Rule; 1] = [(SOURCE, "gitrepositories/status", "update")];
const FOR_FLUX: [Rule; 1] = [(SOURCE, "ocirepositories buckets externalartifacts", "get list watch")];

const ABILITIES: [(&str, &[Rule]); 4] = [
    ("see objects", &[(TERRAFORM, "terraforms", "get list watch")]),
    ("read plans, logs and state", &[("", "secrets", "get")]),
    ("approve, reconcile and suspend", &[(TERRAFORM, "terraforms", "patch")]),
    ("change state", &[("", "secrets", "create update patch"), (LEASES, "leases", "get create update")]),
];

pub async fn check(client: &Client, controller: Option<&Controller>, namespace: &str) -> Vec<Finding> {
    let mut findings = Vec::new();
    if let Some(controller) = controller {
        findings.push(
            of_controller(client, controller)
                .await
                .unwrap_or_else(|error| Finding::unseen("the controller's rights", &error)),
        );
    }
    findings.extend(of_user(client, namespace).await.unwrap_or_else(|error| vec![Finding::unknown(error.message)]));
    findings
}

async fn of_controller(client: &Client, controller: &Controller) -> kube::Result<Finding> {
    let (namespace, account) = (&controller.key.namespace, &controller.account);
    let sources = if controller.flag("--sources") == Some("flux") { &FOR_FLUX[..] } else { &TO_FETCH };
    let lacks = async |right: Right<'_>| {
        let mut review = SubjectAccessReview::default();
        review.spec.user = Some(format!("system:serviceaccount:{namespace}:{account}"));
        let groups = ["system:authenticated", "system:serviceaccounts", &format!("system:serviceaccounts:{namespace}")];
        review.spec.groups = Some(groups.map(str::to_owned).into());
        let name = (right.resource == "customresourcedefinitions").then(Terraform::crd_name);
        review.spec.resource_attributes = Some(Right { name, ..right }.attributes());
        let answer = Api::all(client.clone()).create(&Default::default(), &review).await?;
        Ok::<_, kube::Error>(
            answer.status.is_none_or(|it| !it.allowed).then(|| format!("{} {}", right.verb, right.resource)),
        )
    };
    let answers = futures::future::try_join_all(rights(&NEEDED, None).chain(rights(sources, None)).map(&lacks)).await?;
    let lacking: Vec<_> = answers.into_iter().flatten().collect();
    Ok(match lacking.is_empty() {
        true => Finding::ok(format!("ServiceAccount {namespace}/{account} has the rights that the controller needs")),
        false => Finding::problem(
            format!("ServiceAccount {namespace}/{account} may not {}", text::list(&lacking, LONGEST_LIST)),
            "Upgrade the chart, which writes the ClusterRole furrow and its binding again",
        ),
    })
}

async fn of_user(client: &Client, namespace: &str) -> steer::Result<Vec<Finding>> {
    let (mut able, mut findings) = (Vec::new(), Vec::new());
    for (ability, rules) in ABILITIES {
        let mut lacking = Vec::new();
        for right in rights(rules, Some(namespace)) {
            lacking.extend((!right.is_granted(client).await?).then(|| format!("{} {}", right.verb, right.resource)));
        }
        match lacking.is_empty() {
            true => able.push(ability),
            false => findings.push(Finding::warning(
                format!("in {namespace} you can't {ability}"),
                format!("That takes the right to {}", lacking.join(", ")),
            )),
        }
    }
    findings
        .splice(..0, (!able.is_empty()).then(|| Finding::ok(format!("in {namespace} you can {}", able.join("; ")))));
    Ok(findings)
}

fn rights<'a>(rules: &'a [Rule], namespace: Option<&'a str>) -> impl Iterator<Item = Right<'a>> {
    rules.iter().flat_map(move |&(group, resources, verbs)| {
        resources.split(' ').flat_map(move |resource| {
            verbs.split(' ').map(move |verb| Right { verb, group, resource, namespace, name: None })
        })
    })
}
