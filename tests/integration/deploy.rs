//! The chart and install.yaml: what they render, and what they do to a real API server.

mod argo;
mod availability;
mod migration;
mod review;
mod shards;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde::Deserialize;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{Cluster, Run, checkout, furrow, scratch, tool};

const TERRAFORMS: &str = "terraforms.infra.contrib.fluxcd.io";
const GIT_REPOSITORIES: &str = "gitrepositories.source.toolkit.fluxcd.io";
const IMAGE: &str = "--set=image.repository=registry.test/furrow";
const OBJECT: &str = "
apiVersion: infra.contrib.fluxcd.io/v1alpha2
kind: Terraform
metadata: {name: kept}
spec: {interval: 1h, sourceRef: {kind: GitRepository, name: kept}}
";

fn chart() -> PathBuf {
    checkout().join("deploy/chart")
}

fn install_yaml() -> PathBuf {
    checkout().join("deploy/install.yaml")
}

fn copy_of_deploy() -> TempDir {
    let dir = scratch();
    Command::new("cp").arg("-r").arg(chart()).arg(checkout().join("deploy/argo-cd")).arg(dir.path()).succeeds();
    dir
}

fn documents(yaml: &str) -> Vec<Value> {
    let all = serde_yaml::Deserializer::from_str(yaml).map(|document| Value::deserialize(document).unwrap());
    all.filter(|document| !document.is_null()).collect()
}

fn of_kind(yaml: &str, kind: &str) -> Vec<Value> {
    documents(yaml).into_iter().filter(|document| document["kind"] == kind).collect()
}

fn template(flags: &[&str]) -> Command {
    let mut command = tool("helm");
    command.args(["template", "furrow", "--namespace=ops"]).arg(chart()).args(flags);
    command
}

fn pod_template(flags: &[&str]) -> Value {
    of_kind(&template(flags).arg(IMAGE).succeeds(), "Deployment")[0]["spec"]["template"].take()
}

/// Those that other controllers serve too.
fn rendered_crds(flags: &[&str]) -> Vec<String> {
    let crds = of_kind(&template(flags).arg(IMAGE).succeeds(), "CustomResourceDefinition");
    let shared = crds.iter().filter(|crd| crd["spec"]["group"] != "furrow.dev");
    shared.map(|crd| crd["metadata"]["name"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn the_generated_files_are_up_to_date() {
    let fresh = copy_of_deploy();
    let mut script = Command::new(checkout().join("scripts/manifests.sh"));
    let furrow = furrow();
    script.envs(furrow.get_envs().map(|(name, value)| (name, value.unwrap())));
    script.arg(furrow.get_program()).arg(fresh.path()).succeeds();

    for file in ["chart/generated/crds.yaml", "install.yaml", "argo-cd/argocd-cm-patch.yaml", "argo-cd/values.yaml"] {
        let [committed, fresh] =
            [&checkout().join("deploy"), fresh.path()].map(|dir| fs::read(dir.join(file)).unwrap());
        assert!(committed == fresh, "deploy/{file} is stale: run `make manifests`");
    }
}

#[test]
fn install_yaml_has_the_types_crds_and_tells_every_tool_to_keep_them() {
    let shipped = of_kind(&fs::read_to_string(install_yaml()).unwrap(), "CustomResourceDefinition");
    let types = documents(&furrow().arg("crds").succeeds());
    assert!(shipped.len() == types.len() && types.len() >= 2);

    for (shipped, from_types) in shipped.iter().zip(&types) {
        assert!(same(&shipped["spec"], &from_types["spec"]), "{} differs", shipped["metadata"]["name"]);
        let annotations = &shipped["metadata"]["annotations"];
        assert_eq!(annotations["helm.sh/resource-policy"], "keep");
        assert_eq!(annotations["argocd.argoproj.io/sync-options"], "Prune=false,Delete=false");
    }
}

/// Equality, but for Helm's writing `1.0` as `1`.
fn same(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::Number(a), Value::Number(b)) => a.as_f64() == b.as_f64(),
        (Value::Array(a), Value::Array(b)) => a.len() == b.len() && a.iter().zip(b).all(|(a, b)| same(a, b)),
        (Value::Object(a), Value::Object(b)) => a.keys().eq(b.keys()) && a.iter().all(|(key, a)| same(a, &b[key])),
        _ => a == b,
    }
}

#[test]
fn the_chart_has_the_crates_version() {
    let chart = &documents(&fs::read_to_string(chart().join("Chart.yaml")).unwrap())[0];
    assert_eq!(chart["appVersion"], env!("CARGO_PKG_VERSION"));
}

#[test]
fn bad_values_are_refused_by_name() {
    assert!(template(&[]).fails().contains("image.repository is not set"));
    for (value, named) in [
        ("runner.idle=soon", "/runner/idle"),
        ("runner.max=0", "/runner/max"),
        ("runner.url=http://furrow", "/runner/url"),
        ("runner.defaults.toleration=x", "toleration"),
        ("runner.defaults.env.RETRIES=3", "/runner/defaults/env/RETRIES"),
        ("runner.defaults.resources.limits.memory=4GB", "/runner/defaults/resources/limits/memory"),
        ("controller.logEncoding=xml", "/controller/logEncoding"),
        ("crds.gitRepository=maybe", "/crds/gitRepository"),
        ("argo.mode=on", "/argo/mode"),
        ("argo.allowKinds[0].kind=Service", "resource"),
        ("argo.allowKinds[0].kind=Service,argo.allowKinds[0].resource=*", "/argo/allowKinds/0/resource"),
        ("providerCache.size=2GB", "/providerCache/size"),
        ("providerCache.registries.private=https://private.test", "private"),
        ("replicas=2", "replicas"),
    ] {
        let error = template(&[IMAGE, "--set", value]).fails();
        assert!(error.contains(named), "{value}: {error}");
    }
}

#[test]
fn values_become_flags_that_the_controller_has() {
    let pod = pod_template(&[
        "--set=controller.allowCrossNamespaceRefs=true,runner.idle=1h30m,image.tag=v7",
        "--set=controller.allowBreakTheGlass=true,controller.holdFirstApply=true,sources=flux",
        "--set=runner.planTimeout=0s,runner.applyTimeout=3h",
    ]);
    let arguments = Vec::<String>::deserialize(&pod["spec"]["containers"][0]["args"]).unwrap();
    for expected in [
        "--allow-cross-namespace-refs",
        "--allow-break-the-glass",
        "--hold-first-apply",
        "--sources=flux",
        "--runner-idle=1h30m",
        "--plan-timeout=0s",
        "--apply-timeout=3h",
        "--runner-image=registry.test/furrow:v7",
        "--runner-url=https://furrow.ops.svc:9443",
    ] {
        assert!(arguments.iter().any(|argument| argument == expected), "{expected} is not in {arguments:?}");
    }
    // An unknown flag is an error even before `--help`.
    furrow().args(arguments).arg("--help").succeeds();
}

#[test]
fn the_provider_caches_values_become_flags_and_a_volume() {
    let values = json!({
        "enabled": false, "size": "5Gi", "volume": {"emptyDir": {}}, "downloadHosts": ["a.test", "*.b.test"],
        "registries": {"registry.opentofu.org": "https://proxy.test/tofu"},
    });
    let pod = pod_template(&[&format!("--set-json=providerCache={values}")])["spec"].take();
    let arguments = Vec::<String>::deserialize(&pod["containers"][0]["args"]).unwrap();
    let expected = [
        "--provider-cache=false",
        "--provider-cache-size=5Gi",
        "--provider-registry=registry.opentofu.org=https://proxy.test/tofu",
        "--provider-download-hosts=a.test,*.b.test",
    ];
    assert_eq!(arguments.iter().filter(|it| it.starts_with("--provider")).collect::<Vec<_>>(), expected);
    furrow().args(arguments).arg("--help").succeeds();
    let has = |list: &Value, item: Value| list.as_array().unwrap().contains(&item);
    assert!(has(&pod["volumes"], json!({"name": "provider-cache", "emptyDir": {}})));
    assert!(has(
        &pod["containers"][0]["volumeMounts"],
        json!({"name": "provider-cache", "mountPath": "/data/providers"})
    ));
    // As with `helm upgrade --reuse-values` from a release that had no such values.
    assert!(!pod_template(&["--set=providerCache=null"]).to_string().contains("provider"));
}

#[test]
fn changed_runner_defaults_reach_their_file_and_restart_the_controller() {
    let change = "--set=runner.defaults.resources.limits.cpu=4,runner.defaults.resources.limits.memory=null";
    let file = of_kind(&template(&[IMAGE, change]).succeeds(), "ConfigMap")[0]["data"]["runner-defaults.yaml"].take();
    let limits = documents(file.as_str().unwrap())[0]["resources"]["limits"].take();
    assert_eq!(limits, json!({"cpu": "4", "ephemeral-storage": "8Gi"}));
    assert_ne!(pod_template(&[change])["metadata"], pod_template(&[])["metadata"]);
}

#[test]
fn a_renderer_without_lookup_can_leave_fluxs_crd_out() {
    assert_eq!(rendered_crds(&[]), [GIT_REPOSITORIES, TERRAFORMS]);
    assert_eq!(rendered_crds(&["--set=crds.gitRepository=false"]), [TERRAFORMS]);
    assert_eq!(rendered_crds(&["--set=sources=flux"]), [TERRAFORMS]);
    // As Argo CD renders for a cluster that has Flux.
    assert_eq!(rendered_crds(&["--api-versions=source.toolkit.fluxcd.io/v1/HelmChart"]), [TERRAFORMS]);
}

/// A control plane that has nothing of furrow's yet.
struct Target {
    cluster: Cluster,
    dir: TempDir,
}

impl Target {
    fn new() -> Self {
        let target = Self { cluster: Cluster::without_controller(), dir: scratch() };
        target.kubectl(&["delete", "crd", "--all"]);
        target
    }

    #[track_caller]
    fn kubectl(&self, arguments: &[&str]) -> String {
        self.cluster.kubectl().args(arguments).succeeds()
    }

    fn helm(&self) -> Command {
        let mut command = tool("helm");
        command.env("KUBECONFIG", self.cluster.kubeconfig()).env("KUBECACHEDIR", self.dir.path());
        command.arg("--namespace=ops");
        command
    }

    #[track_caller]
    fn install_or_upgrade(&self, chart: &Path) {
        self.helm().args(["upgrade", "--install", "--create-namespace", IMAGE, "furrow"]).arg(chart).succeeds();
    }

    #[track_caller]
    fn crd(&self, name: &str) -> Value {
        self.kubectl(&["wait", "--for=condition=Established", "crd", name]);
        serde_json::from_str(&self.kubectl(&["get", "--output=json", "crd", name])).unwrap()
    }

    /// Runs `kubectl VERB` on a manifest.
    #[track_caller]
    fn submit(&self, verb: &[&str], manifest: &str) {
        let file = self.dir.path().join("manifest.yaml");
        fs::write(&file, manifest).unwrap();
        self.cluster.kubectl().args(verb).arg("--filename").arg(file).succeeds();
    }

    fn has_controller(&self) -> bool {
        !self.kubectl(&["get", "deployments", "--all-namespaces", "--output=name"]).is_empty()
    }
}

/// Flux's CRD, as far as its labels go.
fn fluxs_crd() -> String {
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    let crd = json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": GIT_REPOSITORIES, "labels": {"app.kubernetes.io/part-of": "flux"}},
        "spec": {
            "group": "source.toolkit.fluxcd.io",
            "names": {"kind": "GitRepository", "plural": "gitrepositories"},
            "scope": "Namespaced",
            "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema}],
        },
    });
    crd.to_string()
}

#[test]
fn crds_are_upgraded_with_the_chart_and_outlive_it() {
    let target = Target::new();
    let older = copy_of_deploy();
    let file = older.path().join("chart/generated/crds.yaml");
    fs::write(&file, fs::read_to_string(&file).unwrap().replace("suspend:", "formerField:")).unwrap();
    let have_former_field =
        || [TERRAFORMS, GIT_REPOSITORIES].map(|name| target.crd(name).to_string().contains("formerField"));

    target.install_or_upgrade(&older.path().join("chart"));
    assert_eq!(have_former_field(), [true, true]);
    target.submit(&["create"], OBJECT);

    target.install_or_upgrade(&chart());
    assert_eq!(have_former_field(), [false, false]);

    target.helm().args(["uninstall", "furrow"]).succeeds();
    assert!(!target.has_controller());
    for name in [TERRAFORMS, GIT_REPOSITORIES] {
        assert_eq!(target.crd(name)["metadata"]["deletionTimestamp"], Value::Null);
    }

    target.install_or_upgrade(&chart());
    assert!(target.has_controller());
    target.kubectl(&["get", "terraform", "kept"]);
}

#[test]
fn the_chart_leaves_fluxs_crd_alone_whichever_came_first() {
    let target = Target::new();
    let assert_untouched = || {
        let before = target.crd(GIT_REPOSITORIES);
        target.install_or_upgrade(&chart());
        target.install_or_upgrade(&chart());
        target.helm().args(["uninstall", "furrow"]).succeeds();
        assert_eq!(target.crd(GIT_REPOSITORIES), before);
    };

    target.submit(&["create"], &fluxs_crd());
    assert_untouched();

    let take_over = |verb: &[&str]| {
        target.kubectl(&["delete", "crd", GIT_REPOSITORIES]);
        target.install_or_upgrade(&chart());
        target.submit(verb, &fluxs_crd());
    };
    // As `flux install` does.
    take_over(&["apply", "--server-side", "--force-conflicts", "--field-manager=flux"]);
    assert_untouched();

    // This drops the chart's annotations, without which Helm would delete it.
    take_over(&["replace"]);
    let refusal = target.helm().args(["upgrade", IMAGE, "furrow"]).arg(chart()).fails();
    let advice = refusal.split_once("First run: kubectl ").unwrap_or_else(|| panic!("{refusal}")).1;
    target.kubectl(&advice.split_whitespace().take(4).collect::<Vec<_>>());
    assert_untouched();
}

#[test]
fn install_yaml_works_with_plain_kubectl_as_documented() {
    let target = Target::new();
    let manifest = fs::read_to_string(install_yaml()).unwrap();
    // The namespace enforces `restricted`, so a pod template that breaks it is a warning.
    let apply = ["apply", "--warnings-as-errors"];

    target.submit(&["create"], &fluxs_crd());
    let fluxs = target.crd(GIT_REPOSITORIES);
    target.submit(&[&apply[..], &["--selector=furrow.dev/crd!=gitrepositories"]].concat(), &manifest);
    assert!(target.has_controller());
    assert_eq!(target.crd(GIT_REPOSITORIES), fluxs);

    target.kubectl(&["delete", "crd", GIT_REPOSITORIES]);
    target.submit(&apply, &manifest);
    assert_eq!(target.crd(GIT_REPOSITORIES)["metadata"]["labels"]["furrow.dev/crd"], "gitrepositories");
    target.submit(&["create"], OBJECT);

    target.submit(&["delete", "--selector=app.kubernetes.io/component=controller"], &manifest);
    assert!(!target.has_controller());
    target.kubectl(&["get", "terraform/kept", "namespace/furrow-system"]);
}
