//! The chart with `sharding.shards`.

use super::*;

const SHARDS: &str = "--set=sharding.shards={one,two},controller.replicas=2,networkPolicy.enabled=true";

#[test]
fn each_shard_has_its_own_pods_service_and_selector() {
    let rendered = template(&[IMAGE, SHARDS, "--set=argo.mode=companion"]).succeeds();
    let (deployments, services) = (of_kind(&rendered, "Deployment"), of_kind(&rendered, "Service"));
    let key = "sharding.fluxcd.io/key";
    let expected =
        [("furrow", format!("!{key}")), ("furrow-one", format!("{key}=one")), ("furrow-two", format!("{key}=two"))];
    assert_eq!([deployments.len(), services.len(), of_kind(&rendered, "PodDisruptionBudget").len()], [3; 3]);
    for (name, selector) in expected {
        let named = |all: &[Value]| all.iter().find(|it| it["metadata"]["name"] == name).unwrap().clone();
        let (deployment, service) = (named(&deployments), named(&services));
        let wanted = service["spec"]["selector"].as_object().unwrap();
        let is_selected =
            |it: &&Value| wanted.iter().all(|(key, value)| it["spec"]["template"]["metadata"]["labels"][key] == *value);
        assert_eq!(deployments.iter().filter(is_selected).collect::<Vec<_>>(), [&deployment]);
        assert_eq!(deployment["spec"]["selector"]["matchLabels"], service["spec"]["selector"]);

        let arguments =
            Vec::<String>::deserialize(&deployment["spec"]["template"]["spec"]["containers"][0]["args"]).unwrap();
        for expected in [
            format!("--watch-label-selector={selector}"),
            format!("--runner-url=https://{name}.ops.svc:9443"),
            format!("--artifact-url=http://{name}.ops.svc:9090"),
        ] {
            assert!(arguments.contains(&expected), "{expected} is not in {arguments:?}");
        }
        assert_eq!(arguments.contains(&"--argo=companion".into()), name == "furrow");
        furrow().args(arguments).arg("--help").succeeds();
    }
    let policy = of_kind(&rendered, "NetworkPolicy").remove(0);
    assert_eq!(policy["spec"]["podSelector"]["matchExpressions"][0]["values"], json!(["controller", "shard"]));
}

#[test]
fn values_that_the_controller_would_refuse_are_refused_at_once() {
    let registry = r"providerCache.registries.registry\.opentofu\.org";
    for (value, cause) in [
        ("controller.extraArgs={--watch-label-selector=a}".into(), "remove --watch-label-selector"),
        ("sharding.key=-team".into(), "key"),
        ("sharding.key=a..b/team".into(), "key"),
        (format!("{registry}=https://user:word@proxy.test"), "registries"),
        (format!("{registry}=https://proxy.test/?a"), "registries"),
        ("providerCache.downloadHosts={192.0.2.1}".into(), "downloadHosts"),
    ] {
        let complaint = template(&[IMAGE, SHARDS, &format!("--set={value}")]).fails();
        assert!(complaint.contains(cause), "{value}: {complaint}");
    }
    let good = format!("--set=sharding.key=a.b/team,{registry}=https://proxy.test:8443/tofu/");
    template(&[IMAGE, SHARDS, &good, "--set=providerCache.downloadHosts={*.a.test,b.test,*}"]).succeeds();
}

#[test]
fn the_api_server_takes_them_and_one_address_for_all_runners_is_refused() {
    let (ns, folder) = (Cluster::shared().namespace(), scratch());
    let mut template = tool("helm");
    template.args(["template", "furrow", "--namespace", ns.name(), IMAGE, SHARDS]).arg(chart());
    for name in ["deployment", "service", "network-policies"] {
        template.arg(format!("--show-only=templates/{name}.yaml"));
    }
    let file = folder.path().join("shards.yaml");
    fs::write(&file, template.succeeds()).unwrap();
    assert_eq!(ns.kubectl().args(["apply", "--dry-run=server", "-f"]).arg(file).succeeds().lines().count(), 10);
    assert!(template.arg("--set=runner.url=https://furrow.test").fails().contains("leave runner.url empty"));
}
