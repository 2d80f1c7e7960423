//! Replicas, upgrades and NetworkPolicies.

use super::*;

#[test]
fn two_replicas_are_spread_and_have_a_budget_and_need_the_election() {
    let (one, two) = (template(&[IMAGE]).succeeds(), template(&[IMAGE, "--set=controller.replicas=2"]).succeeds());
    assert!(of_kind(&one, "PodDisruptionBudget").is_empty() && of_kind(&one, "NetworkPolicy").is_empty());
    let deployment = of_kind(&two, "Deployment")[0]["spec"].take();
    assert_eq!(deployment["replicas"], 2);
    assert_eq!(of_kind(&two, "PodDisruptionBudget")[0]["spec"]["selector"], deployment["selector"]);
    assert_eq!(deployment["template"]["spec"]["topologySpreadConstraints"][0]["labelSelector"], deployment["selector"]);

    let alone = "--set=replicaCount=2,controller.extraArgs={--enable-leader-election=false}";
    assert!(template(&[IMAGE, alone]).fails().contains("needs leader election"));
}

#[test]
fn an_update_rolls_only_over_pods_that_elect_and_the_policies_are_accepted() {
    let target = Target::new();
    let upgrade = |values: &str| {
        let mut helm = target.helm();
        helm.args(["upgrade", "--install", "--create-namespace", IMAGE, "--set", values, "furrow"])
            .arg(chart())
            .succeeds();
        target.kubectl(&["get", "--namespace=ops", "deployment/furrow", "--output=jsonpath={.spec.strategy.type}"])
    };
    // This control plane has no Deployment controller.
    let report_rollout = |old_pods: u32| {
        let generation = target.kubectl(&[
            "get",
            "--namespace=ops",
            "deployment/furrow",
            "--output=jsonpath={.metadata.generation}",
        ]);
        let status = json!({"observedGeneration": generation.parse::<u32>().unwrap(), "replicas": 1, "updatedReplicas": 1 - old_pods});
        let patch = format!("--patch={}", json!({"status": status}));
        target.kubectl(&[
            "patch",
            "--namespace=ops",
            "deployment/furrow",
            "--subresource=status",
            "--type=merge",
            &patch,
        ]);
    };
    let (unelected, elected) = ("controller.extraArgs={--enable-leader-election=false}", "controller.replicas=1");

    assert_eq!(upgrade(unelected), "Recreate");
    report_rollout(0);
    assert_eq!(upgrade(elected), "Recreate");
    report_rollout(1);
    assert_eq!(upgrade(elected), "Recreate");
    report_rollout(0);
    for namespace in ["team", "flux-system"] {
        target.kubectl(&["create", "namespace", namespace]);
    }
    let policies =
        "networkPolicy.enabled=true,networkPolicy.runnerNamespaces={team},networkPolicy.fluxNamespace=flux-system";
    assert_eq!(upgrade(&format!("controller.replicas=2,{policies}")), "RollingUpdate");

    let spec = |namespace: &str, name: &str| -> Value {
        let text =
            target.kubectl(&["get", "--namespace", namespace, "networkpolicy", name, "--output=jsonpath={.spec}"]);
        serde_json::from_str(&text).unwrap()
    };
    let (own, runners, flux) =
        (spec("ops", "furrow"), spec("team", "furrow-runners"), spec("flux-system", "furrow-to-flux"));
    let home = json!({"matchLabels": {"kubernetes.io/metadata.name": "ops"}});
    let controller = json!([{"namespaceSelector": home, "podSelector": own["podSelector"]}]);
    assert_eq!([&runners["egress"][0]["to"], &flux["ingress"][0]["from"]], [&controller, &controller]);
    assert_eq!(own["ingress"][0]["from"][0]["podSelector"], runners["podSelector"]);
    assert_eq!(own["ingress"][0]["ports"], runners["egress"][0]["ports"]);

    assert_eq!(upgrade(unelected), "Recreate");
}
