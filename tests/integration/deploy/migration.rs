//! Coming from tofu-controller's chart, and going back, as docs/migrating.md says.

use super::*;
use crate::support::wait_until;

const ROLE_ARN: &str = "eks.amazonaws.com/role-arn";

fn with_values(values: Value) -> (TempDir, String) {
    let dir = scratch();
    let file = dir.path().join("values.json");
    fs::write(&file, values.to_string()).unwrap();
    (dir, format!("--values={}", file.display()))
}

#[test]
fn upstreams_usual_values_take_effect() {
    let (_dir, values) = with_values(json!({
        "replicaCount": 2, "certValidityDuration": "6h0m", "concurrency": 24, "allowCrossNamespaceRefs": true, "allowBreakTheGlass": true,
        "watchAllNamespaces": true, "logLevel": "debug", "logEncoding": "console", "eventsAddress": "http://events.test/",
        "kubeAPIQPS": 50, "caCertValidityDuration": "168h0m", "terminationGracePeriodSeconds": 250,
        "extraEnv": {"HTTPS_PROXY": "http://proxy.test", "N": 10_000_000}, "resources": {"limits": {"memory": "2Gi"}},
        "volumes": [{"name": "ca", "secret": {"secretName": "ca"}}], "volumeMounts": [{"name": "ca", "mountPath": "/ca"}],
        "serviceAccount": {"create": true, "name": "", "annotations": {"a": "b"}}, "rbac": {"create": true},
        "awsPackage": {"install": false}, "branchPlanner": {"enabled": false}, "metrics": {"enabled": true},
        "nodeSelector": {"pool": "ops"},
        "runner": {"creationTimeout": "7m0s", "grpc": {"maxMessageSize": 30}, "serviceAccount": {"annotations": {ROLE_ARN: "arn"}}},
    }));
    let rendered = template(&[IMAGE, &values]).succeeds();
    let pod = of_kind(&rendered, "Deployment")[0]["spec"]["template"]["spec"].take();
    assert_eq!(of_kind(&rendered, "Deployment")[0]["spec"]["replicas"], 2);
    let container = &pod["containers"][0];
    let arguments = Vec::<String>::deserialize(&container["args"]).unwrap();
    let expected = "--concurrent=24 --allow-cross-namespace-refs --allow-break-the-glass --log-level=debug \
                    --log-encoding=console --events-addr=http://events.test/ --runner-creation-timeout=7m0s \
                    --cert-validity-duration=6h0m";
    for flag in expected.split(' ') {
        assert!(arguments.iter().any(|argument| argument == flag), "{flag} is not in {arguments:?}");
    }
    furrow().args(arguments).arg("--help").succeeds();
    assert_eq!(container["env"][1], json!({"name": "N", "value": "10000000"}));
    assert_eq!(container["resources"]["limits"]["memory"], "2Gi");
    assert_eq!([&container["volumeMounts"][3]["name"], &pod["volumes"][3]["name"]], ["ca", "ca"]);
    assert_eq!(pod["nodeSelector"]["pool"], "ops");
    let defaults = of_kind(&rendered, "ConfigMap")[0]["data"]["runner-defaults.yaml"].take();
    assert_eq!(documents(defaults.as_str().unwrap())[0]["env"], json!({"HTTPS_PROXY": "http://proxy.test"}));

    let accounts = of_kind(&rendered, "ServiceAccount");
    let facts = |it: &Value| json!([it["namespace"], it["name"], it["annotations"][ROLE_ARN], it["annotations"]["a"]]);
    assert_eq!(
        accounts.iter().map(|account| facts(&account["metadata"])).collect::<Value>(),
        json!([
            ["ops", "furrow", null, "b"],
            ["flux-system", "tf-runner", "arn", null],
            ["ops", "tf-runner", "arn", null]
        ])
    );
    assert!(of_kind(&rendered, "Role").is_empty());
    assert_eq!(of_kind(&template(&[IMAGE]).succeeds(), "ServiceAccount").len(), 1);
}

#[test]
fn values_that_cannot_be_honoured_are_all_refused_by_name() {
    let values = [
        "watchAllNamespaces=false",
        "rbac.create=false",
        "serviceAccount.create=false",
        "serviceAccount.name=mine",
        "fullnameOverride=mine",
        "installCRDs=false",
        "image.repository=registry.test/tofu-controller",
        "runner.image.repository=registry.test/tf-runner",
        "awsPackage.install=true",
        "metrics.serviceMonitor.enabled=true",
        "eksSecurityGroupPolicy.create=true",
        "extraEnv.DISABLE_TF_K8S_BACKEND=1",
    ];
    let error = template(&["--set", &values.join(",")]).fails();
    for value in values {
        assert!(error.contains(&format!("\n- {}", value.split('=').next().unwrap())), "{value}: {error}");
    }
}

/// A chart that holds the CRD and the runners' account as templates, as older ones of tofu-controller do.
fn old_chart() -> TempDir {
    let dir = scratch();
    let crd = fluxs_crd()
        .replace(GIT_REPOSITORIES, TERRAFORMS)
        .replace("source.toolkit", "infra.contrib")
        .replace("gitrepositories", "terraforms")
        .replace("GitRepository", "Terraform")
        .replace("\"v1\"", "\"v1alpha2\"");
    let metadata = json!({"name": "tf-runner", "namespace": "team", "annotations": {ROLE_ARN: "arn"}});
    let account = json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata});
    fs::create_dir(dir.path().join("templates")).unwrap();
    for (file, text) in [
        ("Chart.yaml", "{apiVersion: v2, name: old, version: 1.0.0}".to_owned()),
        ("values.yaml", "{installCRDs: true, runner: {serviceAccount: {create: true}}}".to_owned()),
        ("templates/crd.yaml", format!("{{{{ if .Values.installCRDs }}}}{crd}{{{{ end }}}}")),
        ("templates/account.yaml", format!("{{{{ if .Values.runner.serviceAccount.create }}}}{account}{{{{ end }}}}")),
    ] {
        fs::write(dir.path().join(file), text).unwrap();
    }
    dir
}

#[test]
fn the_crd_and_the_runners_account_survive_the_way_in_and_the_way_out() {
    const KEEP: &str = "helm.sh/resource-policy=keep";
    const TAKE: [&str; 2] = ["--take-ownership", "--force-conflicts"];
    let (target, old) = (Target::new(), old_chart());
    let upgrade = |release: &str, chart: &Path, flags: &[&str]| {
        let mut helm = target.helm();
        helm.args(["upgrade", "--install", "--create-namespace", release]).arg(chart).args(flags);
        helm
    };
    let identities = || {
        let wanted = r"--output=jsonpath={.metadata.uid} {.metadata.annotations.eks\.amazonaws\.com/role-arn}";
        ["terraform/kept", "serviceaccount/tf-runner"]
            .map(|it| target.kubectl(&["get", "--namespace=team", it, wanted]))
    };
    let can = |account: &str, request: &str| {
        let mut kubectl = target.cluster.kubectl();
        kubectl.args(["auth", "can-i", &format!("--as=system:serviceaccount:{account}")]).args(request.split(' '));
        kubectl.output().unwrap().stdout.starts_with(b"yes")
    };
    target.kubectl(&["create", "namespace", "team"]);
    upgrade("old", old.path(), &[]).succeeds();
    target.crd(TERRAFORMS);
    target.submit(&["create", "--namespace=team"], OBJECT);
    let before = identities();

    target.kubectl(&["annotate", "crd", TERRAFORMS, KEEP]);
    upgrade("old", old.path(), &["--reuse-values", "--set=installCRDs=false"]).succeeds();
    let beside = [IMAGE, "--set=sources=flux,runner.serviceAccount.create=false"];
    assert!(upgrade("furrow", &chart(), &beside).fails().contains("invalid ownership metadata"));
    upgrade("furrow", &chart(), &beside).args(TAKE).succeeds();
    assert!(target.crd(TERRAFORMS)["spec"].to_string().contains("lastCheckAt"), "the CRD is still the old one");

    target.kubectl(&["annotate", "--namespace=team", "serviceaccount", "tf-runner", KEEP]);
    upgrade("old", old.path(), &["--reuse-values", "--set=runner.serviceAccount.create=false"]).succeeds();
    target.helm().args(["uninstall", "old"]).succeeds();
    let account =
        json!({"create": true, "allowedNamespaces": ["team"], "annotations": {ROLE_ARN: "arn"}, "role": true});
    let (_dir, values) = with_values(json!({"runner": {"serviceAccount": account}}));
    upgrade("furrow", &chart(), &["--reuse-values", &values]).args(TAKE).succeeds();
    assert_eq!(identities(), before);

    wait_until("the Role to count", || can("team:tf-runner", "list secrets --namespace=team"));
    assert!(can("team:tf-runner", "update leases.coordination.k8s.io --namespace=team"));
    assert!(!can("team:tf-runner", "get secrets --namespace=ops"));

    upgrade("old", old.path(), &["--set=installCRDs=false", "--skip-crds"]).args(TAKE).succeeds();
    target.helm().args(["uninstall", "furrow"]).succeeds();
    assert_eq!(identities(), before);

    // Why the way in has an upgrade before the uninstall: `helm uninstall` doesn't read the live annotation.
    upgrade("old", old.path(), &["--set=installCRDs=true"]).args(TAKE).succeeds();
    target.kubectl(&["annotate", "--overwrite", "crd", TERRAFORMS, KEEP]);
    target.helm().args(["uninstall", "old"]).succeeds();
    wait_until("the CRD to go", || target.kubectl(&["get", "--ignore-not-found", "crd", TERRAFORMS]).is_empty());
}

#[test]
fn fluxs_kinds_are_granted_only_when_they_are_used() {
    let source_rules = |mode: &str| {
        let role = of_kind(&template(&[IMAGE, "--set", mode]).succeeds(), "ClusterRole").remove(0);
        let rules =
            role["rules"].as_array().unwrap().iter().filter(|it| it["apiGroups"][0] == "source.toolkit.fluxcd.io");
        rules.map(|rule| json!([rule["resources"], rule["verbs"]])).collect::<Vec<_>>()
    };
    let builtin = source_rules("sources=builtin").into_iter().map(|rule| rule[0].clone());
    assert_eq!(Value::from_iter(builtin), json!([["gitrepositories"], ["gitrepositories/status"]]));
    let read =
        json!([["gitrepositories", "ocirepositories", "buckets", "externalartifacts"], ["get", "list", "watch"]]);
    // To ask for a poll.
    assert_eq!(source_rules("sources=flux"), [read, json!([["gitrepositories"], ["patch"]])]);
}
