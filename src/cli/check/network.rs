//! Whether NetworkPolicies let a TCP connection through. Pure.

use std::collections::BTreeMap;

use k8s_openapi::api::networking::v1::{NetworkPolicy, NetworkPolicyPeer, NetworkPolicyPort, NetworkPolicySpec};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use kube::core::{Selector, SelectorExt};

type Labels = BTreeMap<String, String>;

pub struct End {
    pub namespace: String,
    pub namespace_labels: Labels,
    pub pod_labels: Labels,
}

pub struct Port {
    pub number: i32,
    pub name: Option<String>,
}

#[derive(Clone, Copy, Debug)]
pub enum Direction {
    Ingress,
    Egress,
}

/// By the policies that select `own`.
pub fn allows(policies: &[NetworkPolicy], direction: Direction, own: &End, other: &End, port: &Port) -> bool {
    let beside = policies.iter().filter(|policy| policy.metadata.namespace.as_ref() == Some(&own.namespace));
    let binds = |spec: &&NetworkPolicySpec| {
        spec.policy_types.iter().flatten().any(|it| *it == format!("{direction:?}"))
            && selects(&spec.pod_selector, &own.pod_labels)
    };
    let binding: Vec<_> = beside.filter_map(|policy| policy.spec.as_ref()).filter(binds).collect();
    let fits = |peers: &Option<Vec<NetworkPolicyPeer>>, ports: &Option<Vec<NetworkPolicyPort>>| {
        any_or_all(peers, |peer| is_peer(peer, own, other)) && any_or_all(ports, |allowed| is_port(allowed, port))
    };
    binding.is_empty()
        || binding.iter().any(|spec| match direction {
            Direction::Ingress => spec.ingress.iter().flatten().any(|rule| fits(&rule.from, &rule.ports)),
            Direction::Egress => spec.egress.iter().flatten().any(|rule| fits(&rule.to, &rule.ports)),
        })
}

/// An empty list stands for everything.
fn any_or_all<T>(list: &Option<Vec<T>>, fits: impl Fn(&T) -> bool) -> bool {
    list.as_ref().is_none_or(|list| list.is_empty() || list.iter().any(fits))
}

/// The pods' addresses are not known, so a block of them gets the benefit of the doubt.
fn is_peer(peer: &NetworkPolicyPeer, own: &End, other: &End) -> bool {
    let is_in_namespace = match &peer.namespace_selector {
        None => own.namespace == other.namespace,
        selector => selects(selector, &other.namespace_labels),
    };
    peer.ip_block.is_some() || (is_in_namespace && selects(&peer.pod_selector, &other.pod_labels))
}

fn is_port(allowed: &NetworkPolicyPort, port: &Port) -> bool {
    allowed.protocol.as_deref().is_none_or(|protocol| protocol == "TCP")
        && match &allowed.port {
            None => true,
            Some(IntOrString::Int(first)) => (*first..=allowed.end_port.unwrap_or(*first)).contains(&port.number),
            Some(IntOrString::String(name)) => port.name.as_ref() == Some(name),
        }
}

fn selects(selector: &Option<LabelSelector>, labels: &Labels) -> bool {
    Selector::try_from(selector.clone().unwrap_or_default()).is_ok_and(|selector| selector.matches(labels))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_rule_must_fit_both_peer_and_port() {
        let end = |name: &str| {
            let labels = Labels::from([("is".to_owned(), name.to_owned())]);
            End { namespace: name.into(), namespace_labels: labels.clone(), pod_labels: labels }
        };
        let (is, port) =
            (|name| json!({"matchLabels": {"is": name}}), Port { number: 9443, name: Some("runners".into()) });
        for (pods, rules, is_allowed) in [
            (json!({}), json!([]), false),
            (is("another"), json!([]), true),
            (is("team"), json!([{}]), true),
            (json!({}), json!([{"ports": [{"port": 443}, {"port": 9443, "protocol": "UDP"}]}]), false),
            (json!({}), json!([{"ports": [{"port": 9000, "endPort": 9500}]}]), true),
            (json!({}), json!([{"ports": [{"port": "runners"}], "to": [{"namespaceSelector": is("ops")}]}]), true),
            (json!({}), json!([{"to": [{"podSelector": is("ops")}]}]), false),
            (json!({}), json!([{"to": [{"namespaceSelector": {}, "podSelector": is("another")}]}]), false),
        ] {
            let spec = json!({"podSelector": pods, "policyTypes": ["Egress"], "egress": rules});
            let policies = [serde_json::from_value(json!({"metadata": {"namespace": "team"}, "spec": spec})).unwrap()];
            assert_eq!(allows(&policies, Direction::Egress, &end("team"), &end("ops"), &port), is_allowed, "{spec}");
            assert!(allows(&policies, Direction::Ingress, &end("team"), &end("ops"), &port));
        }
    }
}
