//! Whether runners can reach the controller: by its Service and the NetworkPolicies, and by what objects report.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::api::core::v1::{Namespace, Service};
use k8s_openapi::api::discovery::v1::EndpointSlice;
use k8s_openapi::api::networking::v1::NetworkPolicy;
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use kube::api::ListParams;
use kube::{Api, Client, ResourceExt};
use url::Url;

use super::controller::Controller;
use super::network::{Direction, End, Port, allows};
use super::{Finding, LONGEST_LIST, names};
use crate::cli::output::age;
use crate::object_key::is_valid_name;
use crate::run::{RUNNER_FAILED, runner_labels};
use crate::steer::Object;
use crate::text;

const SET_URL: &str = "Leave the chart's runner.url empty, or point it at the controller's Service";

pub async fn check(client: &Client, controller: &Controller, objects: &[Object]) -> Vec<Finding> {
    if controller.flag("--runner") == Some("process") {
        return Vec::new();
    }
    match by_service(client, controller).await {
        Ok((finding, Some(port))) => {
            let by_policies = by_policies(client, controller, &port, objects).await;
            vec![finding, by_policies.unwrap_or_else(|error| Finding::unseen("NetworkPolicies", &error))]
        }
        Ok((finding, None)) => vec![finding],
        Err(error) => vec![Finding::unseen("the controller's Service", &error)],
    }
}

/// What has come of it so far.
pub fn in_practice(objects: &[Object]) -> Option<Finding> {
    let waits = |object: &Object| {
        let mut conditions = object.status.conditions.iter();
        conditions.any(|it| it.reason == RUNNER_FAILED || it.message.contains("to start and connect"))
    };
    if let Some(stuck) = names(objects, waits) {
        let mend = "Its status has the cause, and the pod's log says if it can't connect: furrow describe NAME";
        return Some(Finding::problem(format!("the runner of {stuck} doesn't get to work"), mend));
    }
    Some(match objects.iter().filter_map(|object| object.status.last_check_at.as_ref()).max() {
        Some(time) => Finding::ok(format!("a runner last finished a job {} ago", age(time.0))),
        None => Finding::unknown("no runner has finished a job yet"),
    })
}

/// With the port of the controller's pods, if the Service leads there.
async fn by_service(client: &Client, controller: &Controller) -> kube::Result<(Finding, Option<Port>)> {
    let problem = |message: String, mend: &str| Ok((Finding::problem(message, mend), None));
    let Some(url) = controller.flag("--runner-url").and_then(|url| Url::parse(url).ok()) else {
        return problem(format!("{} has no valid --runner-url", controller.key), SET_URL);
    };
    let labels: Vec<_> = url.host_str().unwrap_or_default().split('.').collect();
    let ([name, namespace] | [name, namespace, "svc", ..]) = labels[..] else {
        return Ok((Finding::unknown(format!("runners dial {url}, which is no Service that can be looked at")), None));
    };
    let service = match is_valid_name(name) && is_valid_name(namespace) {
        true => Api::<Service>::namespaced(client.clone(), namespace).get_opt(name).await?,
        false => None,
    };
    let Some(spec) = service.and_then(|service| service.spec) else {
        return problem(format!("runners dial {url}, and there is no Service {namespace}/{name}"), SET_URL);
    };
    let dialled = url.port_or_known_default().map(i32::from);
    let Some(port) = spec.ports.iter().flatten().find(|port| Some(port.port) == dialled) else {
        return problem(format!("runners dial {url}, and Service {namespace}/{name} has no such port"), SET_URL);
    };
    let of_service = ListParams::default().labels(&format!("kubernetes.io/service-name={name}"));
    let slices = Api::<EndpointSlice>::namespaced(client.clone(), namespace).list(&of_service).await?;
    let mut endpoints = slices.iter().flat_map(|slice| &slice.endpoints);
    let finding = match endpoints.any(|it| it.conditions.as_ref().is_none_or(|it| it.ready != Some(false))) {
        true => Finding::ok(format!("runners dial {url}, which leads to a ready pod")),
        false => Finding::problem(
            format!("runners dial {url}, and Service {namespace}/{name} has no ready pod"),
            "See that the controller is ready, and that the Service's selector matches its pods",
        ),
    };
    let target = port.target_port.clone().unwrap_or(IntOrString::Int(port.port));
    let declared = controller.container.ports.iter().flatten().find(|it| match &target {
        IntOrString::Int(number) => it.container_port == *number,
        IntOrString::String(name) => it.name.as_ref() == Some(name),
    });
    let number =
        declared.map_or(if let IntOrString::Int(number) = target { number } else { port.port }, |it| it.container_port);
    Ok((finding, Some(Port { number, name: declared.and_then(|it| it.name.clone()) })))
}

async fn by_policies(
    client: &Client,
    controller: &Controller,
    port: &Port,
    objects: &[Object],
) -> kube::Result<Finding> {
    let policies = Api::<NetworkPolicy>::all(client.clone()).list(&ListParams::default()).await?.items;
    let namespaces = Api::<Namespace>::all(client.clone()).list_metadata(&ListParams::default()).await?;
    let labels: BTreeMap<_, _> = namespaces.iter().map(|it| (it.name_any(), it.labels())).collect();
    let end = |namespace: &String, pod_labels| {
        let namespace_labels = labels.get(namespace).map(|it| (*it).clone()).unwrap_or_default();
        End { namespace: namespace.clone(), namespace_labels, pod_labels }
    };
    let (server, shard) = (end(&controller.key.namespace, controller.pod_labels.clone()), controller.shard());
    let mut blocked = BTreeSet::new();
    for object in objects.iter().filter(|object| shard.has(&object.metadata)) {
        let (key, template) = (object.key(), object.spec.runner_pod_template.clone().unwrap_or_default());
        let runner = end(&key.namespace, runner_labels(&key, &BTreeMap::new(), &template.metadata.labels));
        if !allows(&policies, Direction::Egress, &runner, &server, port) {
            blocked.insert(format!("out of {}", runner.namespace));
        }
        if !allows(&policies, Direction::Ingress, &server, &runner, port) {
            blocked.insert(format!("into {}", server.namespace));
        }
    }
    Ok(match Vec::from_iter(blocked).as_slice() {
        [] => Finding::ok("no NetworkPolicy is in their way"),
        blocked => Finding::problem(
            format!("NetworkPolicies let no runner {} on port {}", text::list(blocked, LONGEST_LIST), port.number),
            "Set the chart's networkPolicy.enabled=true, and list those namespaces in networkPolicy.runnerNamespaces",
        ),
    })
}
