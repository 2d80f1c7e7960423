//! The chart's `argo` values.

use super::*;
use crate::argo::{companion, install_argo};
use crate::support::{Namespace, Repo, wait_until};

const APPLICATIONS: &str = "applications.argoproj.io";
const PROJECTS: &str = "appprojects.argoproj.io";
const STANDALONE: &str = "--set=argo.mode=standalone";
const ADDED_KINDS: &str = r#"--set-json=argo.allowKinds=[
    {"kind": "Service", "resource": "services"}, {"group": "batch", "kind": "CronJob", "resource": "cronjobs"}]"#;
const ACCOUNT: &str = "system:serviceaccount:ops:furrow";

impl Target {
    #[track_caller]
    fn install_with(&self, flags: &[&str]) {
        let mut helm = self.helm();
        helm.args(["upgrade", "--install", "--create-namespace", IMAGE, "furrow"]).arg(chart()).args(flags).succeeds();
    }

    /// Starts a controller that has only the rights of the chart's account.
    fn with_controller(self, mode: &str) -> Self {
        let mut kubeconfig = documents(&fs::read_to_string(self.cluster.kubeconfig()).unwrap()).remove(0);
        kubeconfig["users"][0]["user"]["as"] = json!(ACCOUNT);
        let file = self.dir.path().join("kubeconfig");
        fs::write(&file, kubeconfig.to_string()).unwrap();
        Self { cluster: self.cluster.with_controller(file, &[mode, "--namespace=ops"]), dir: self.dir }
    }

    /// `request` is a verb, a resource and a namespace.
    fn allows(&self, request: &str) -> bool {
        let [verb, resource, namespace] = request.split(' ').collect::<Vec<_>>().try_into().unwrap();
        let (resource, group) = resource.split_once('.').unwrap_or((resource, ""));
        let asked = json!({"verb": verb, "group": group, "resource": resource, "namespace": namespace});
        let review = json!({
            "apiVersion": "authorization.k8s.io/v1", "kind": "SubjectAccessReview",
            "spec": {"user": ACCOUNT, "resourceAttributes": asked},
        });
        let file = self.dir.path().join("review.json");
        fs::write(&file, review.to_string()).unwrap();
        let path = "--raw=/apis/authorization.k8s.io/v1/subjectaccessreviews";
        let answer = self.kubectl(&["create", path, "--filename", file.to_str().unwrap()]);
        serde_json::from_str::<Value>(&answer).unwrap()["status"]["allowed"] == true
    }
}

fn application(repo: &Repo) -> Value {
    json!({
        "apiVersion": "argoproj.io/v1alpha1", "kind": "Application",
        "metadata": {"name": "kept", "finalizers": ["resources-finalizer.argocd.argoproj.io"]},
        "spec": {
            "project": "default",
            "source": {"repoURL": repo.url(), "targetRevision": "main", "path": "flux"},
            "destination": {"name": "in-cluster", "namespace": "team"},
            "syncPolicy": {
                "automated": {},
                "syncOptions": ["FluxSubsystem=true", "AutoCreateFluxResources=true", "CreateNamespace=true"],
            },
        },
    })
}

fn argo_flags(values: &[&str]) -> Vec<String> {
    let mut arguments = Vec::<String>::deserialize(&pod_template(values)["spec"]["containers"][0]["args"]).unwrap();
    furrow().args(&arguments).arg("--help").succeeds();
    arguments.retain(|argument| argument.starts_with("--argo"));
    arguments
}

#[test]
fn values_become_the_flags_of_their_mode() {
    assert!(argo_flags(&[ADDED_KINDS]).is_empty());
    // A bare `off` in a values file, and the values of a release that had no `argo`.
    assert!(argo_flags(&["--set=argo.mode=false"]).is_empty());
    assert!(argo_flags(&["--set=argo=null,crds.argo=null"]).is_empty());
    assert_eq!(
        argo_flags(&["--set=argo.mode=companion,argo.namespace=cd,argo.copyCredentials=true", ADDED_KINDS]),
        ["--argo=companion", "--argo-namespace=cd", "--argo-copy-credentials"]
    );
    assert_eq!(
        argo_flags(&[STANDALONE, "--set=argo.interval=30s", ADDED_KINDS]),
        [
            "--argo=standalone",
            "--argo-namespace=argocd",
            "--argo-interval=30s",
            "--argo-allow-kinds=Service",
            "--argo-allow-kinds=batch/CronJob"
        ]
    );
}

#[test]
fn a_renderer_without_lookup_can_leave_argos_objects_out() {
    let own = [GIT_REPOSITORIES, TERRAFORMS];
    assert_eq!(rendered_crds(&[STANDALONE]), [GIT_REPOSITORIES, TERRAFORMS, APPLICATIONS, PROJECTS]);
    assert_eq!(rendered_crds(&["--set=argo.mode=companion"]), own);
    assert_eq!(rendered_crds(&[STANDALONE, "--set=crds.argo=false"]), own);
    assert_eq!(rendered_crds(&[STANDALONE, "--api-versions=argoproj.io/v1alpha1/ApplicationSet"]), own);
    let projects = |value| of_kind(&template(&[IMAGE, STANDALONE, value]).succeeds(), "AppProject").len();
    assert_eq!(["--set=argo.defaultProject=true", "--set=argo.defaultProject=false"].map(projects), [1, 0]);
}

#[test]
fn each_mode_has_its_rights_and_no_more() {
    let target = Target::new();
    let both = [
        "watch applications.argoproj.io team",
        "get appprojects.argoproj.io argocd",
        "create gitrepositories.source.toolkit.fluxcd.io team",
        "delete gitrepositories.source.toolkit.fluxcd.io team",
    ];
    let standalone = [
        "patch applications.argoproj.io argocd",
        "create terraforms.infra.contrib.fluxcd.io team",
        "delete planpolicies.furrow.dev ",
        "patch serviceaccounts team",
        "watch appprojects.argoproj.io argocd",
        "create namespaces ",
        "list statefulsets.apps argocd",
        "delete services team",
        "watch cronjobs.batch team",
    ];
    let never = [
        "delete applications.argoproj.io argocd",
        "patch appprojects.argoproj.io argocd",
        "delete namespaces ",
        "list statefulsets.apps team",
        "create rolebindings.rbac.authorization.k8s.io team",
    ];
    let all = [&both[..], &standalone, &never].concat();
    // The first makes the namespace that the second needs.
    for (mode, count) in [("standalone", both.len() + standalone.len()), ("companion", both.len()), ("off", 0)] {
        target.install_with(&[&format!("--set=argo.mode={mode}"), ADDED_KINDS]);
        wait_until("the rights to be seen", || all[..count].iter().all(|request| target.allows(request)));
        wait_until("no other to be left", || !all[count..].iter().any(|request| target.allows(request)));
    }
}

#[test]
fn a_first_install_can_sync_with_its_own_rights_and_what_it_made_outlives_it() {
    let target = Target::new();
    target.install_with(&[STANDALONE]);
    let target = target.with_controller("--argo=standalone");

    let repo = Repo::http();
    let module = ("infra/main.tf", "resource \"terraform_data\" \"it\" {}");
    let terraform = OBJECT.replace("interval: 1h", "interval: 1h, retryInterval: 1s, path: infra, approvePlan: auto");
    let account = "{apiVersion: v1, kind: ServiceAccount, metadata: {name: tf-runner}}";
    repo.commit(&[module, ("flux/terraform.yaml", &terraform), ("flux/account.yaml", account)]);
    let argocd = Namespace::open(&target.cluster.kubeconfig(), "argocd");
    argocd.apply(application(&repo));
    let team = Namespace::open(&target.cluster.kubeconfig(), "team");
    team.wait_ready("Terraform", "kept");
    argocd.wait_for("Application", "kept", "be healthy", |app| app["status"]["health"]["status"] == "Healthy");
    argocd.remove("Application", "kept");
    assert_eq!(team.try_get("ServiceAccount", "tf-runner"), None);
    team.wait_gone("GitRepository", "kept");
    let log = target.cluster.controller().log();
    assert!(!log.contains("forbidden"), "{log}");

    let narrowed = argocd.patch("AppProject", "default", json!({"spec": {"sourceRepos": ["https://git.test/*"]}}));
    target.install_with(&[STANDALONE]);
    target.helm().args(["uninstall", "furrow"]).succeeds();
    for name in [APPLICATIONS, PROJECTS] {
        assert_eq!(target.crd(name)["metadata"]["deletionTimestamp"], Value::Null);
    }
    assert_eq!(target.kubectl(&["get", "namespace", "argocd", "--output=jsonpath={.status.phase}"]), "Active");
    target.install_with(&[STANDALONE]);
    assert_eq!(argocd.get("AppProject", "default"), narrowed);
}

#[test]
fn a_companion_can_make_and_remove_a_source_with_its_own_rights() {
    let target = Target::new();
    install_argo(&target.cluster);
    target.install_with(&["--set=argo.mode=companion"]);
    let target = target.with_controller("--argo=companion");
    let repo = Repo::http();
    repo.commit(&[("flux/terraform.yaml", OBJECT)]);
    let [argocd, team] = ["argocd", "team"].map(|name| Namespace::open(&target.cluster.kubeconfig(), name));

    argocd.apply(application(&repo));
    // Argo CD's part.
    let spec = application(&repo)["spec"].take();
    let compared = json!({"source": spec["source"], "destination": spec["destination"]});
    argocd.patch("Application", "kept", json!({"status": {"sync": {"status": "OutOfSync", "comparedTo": compared}}}));
    target.kubectl(&["create", "namespace", "team"]);
    team.wait_ready("GitRepository", "kept");
    argocd.patch("Application", "kept", json!({"metadata": {"finalizers": null}}));
    argocd.remove("Application", "kept");
    team.wait_gone("GitRepository", "kept");
    let log = target.cluster.controller().log();
    assert!(!log.contains("forbidden"), "{log}");
}

#[test]
fn the_chart_leaves_argos_crds_and_namespace_alone_whichever_came_first() {
    let target = Target::new();
    let mut crds = documents(&furrow().args(["crds", "--argo"]).succeeds());
    crds.retain(|crd| crd["spec"]["group"] == "argoproj.io");
    for crd in &mut crds {
        crd["metadata"]["labels"] = json!({"app.kubernetes.io/part-of": "argocd"});
        crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["description"] = json!("Argo CD's own");
    }
    let argos = json!({"apiVersion": "v1", "kind": "List", "items": crds}).to_string();
    let assert_untouched = || {
        let seen =
            || ([APPLICATIONS, PROJECTS].map(|it| target.crd(it)), target.kubectl(&["get", "-oyaml", "ns/argocd"]));
        let before = seen();
        target.install_with(&[STANDALONE]);
        target.helm().args(["uninstall", "furrow"]).succeeds();
        assert_eq!(seen(), before);
    };

    target.kubectl(&["create", "namespace", "argocd"]);
    target.submit(&["create"], &argos);
    assert_untouched();

    target.kubectl(&["delete", "crd", APPLICATIONS, PROJECTS]);
    target.install_with(&[STANDALONE]);
    target.submit(&["apply", "--server-side", "--force-conflicts", "--field-manager=argo"], &argos);
    assert_untouched();
}

#[test]
fn the_example_applications_are_valid_and_the_chart_takes_the_values_of_its_own() {
    let examples = checkout().join("examples/argo");
    let created = companion().kubectl().args(["create", "--dry-run=server", "-f"]).arg(&examples).succeeds();
    assert_eq!(created.lines().count(), 2, "{created}");

    let source = documents(&fs::read_to_string(examples.join("furrow.yaml")).unwrap())[0]["spec"]["source"].take();
    assert_eq!(checkout().join(source["path"].as_str().unwrap()), chart());
    let values = format!("--set-json={}", source["helm"]["valuesObject"]);
    assert!(template(&[&values]).succeeds().contains("--argo=companion"));
}
