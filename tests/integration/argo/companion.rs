//! `--argo companion`, and the generated GitRepository. The tests do Argo CD's part: they write
//! `status`, and apply and delete manifests.

mod credentials;
mod deletion;
mod flux;

use serde_json::{Value, json};

use super::{ARGOCD, companion};
use crate::support::{Cluster, HttpOptions, Namespace, Repo, Run, eventually, is_ready};

const APP: &str = "Application";
const SOURCE: &str = "GitRepository";
const LOGIN: [(&str, &str); 2] = [("username", "argo"), ("password", "correct-horse")];

/// An Application, named after its destination namespace.
struct App {
    argocd: Namespace,
    ns: Namespace,
    name: String,
}

impl App {
    fn new(cluster: &Cluster) -> Self {
        let ns = cluster.namespace();
        Self { argocd: Namespace::open(&cluster.kubeconfig(), ARGOCD), name: ns.name().to_owned(), ns }
    }

    /// Argo CD has not looked at it yet.
    fn declare(&self, url: &str, changes: Value) {
        let mut spec = json!({
            "project": "default",
            "source": {"repoURL": url, "path": "flux", "targetRevision": "main"},
            "destination": {"server": "https://kubernetes.default.svc", "namespace": self.name},
            "syncPolicy": {"syncOptions": ["FluxSubsystem=true", "AutoCreateFluxResources=true"]},
        });
        spec.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
        let metadata = json!({"name": self.name});
        self.argocd
            .apply(json!({"apiVersion": "argoproj.io/v1alpha1", "kind": APP, "metadata": metadata, "spec": spec}));
    }

    /// Writes what Argo CD does once it has read the manifests.
    fn compare(&self, resources: Value) -> Value {
        let spec = self.argocd.get(APP, &self.name)["spec"].take();
        let compared = json!({"source": spec["source"], "destination": spec["destination"]});
        let status = json!({"sync": {"status": "OutOfSync", "comparedTo": compared}, "resources": resources});
        self.argocd.patch(APP, &self.name, json!({"status": status}))
    }

    fn create(&self, url: &str) -> Value {
        self.declare(url, json!({}));
        self.compare(json!([]))
    }

    fn edit(&self, spec: Value) {
        self.argocd.patch(APP, &self.name, json!({"spec": spec}));
        self.compare(json!([]));
    }

    /// `kind` is `repository` or `repo-creds`.
    fn register(&self, kind: &str, url: &str, keys: &[(&str, &str)]) {
        let data: Value = keys.iter().copied().chain([("url", url)]).collect();
        let metadata = json!({"name": self.name, "labels": {"argocd.argoproj.io/secret-type": kind}});
        self.argocd.apply(json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": data}));
    }

    fn wait_fetched(&self, commit: &str) -> Value {
        self.ns.wait_for(SOURCE, &self.name, &format!("have {commit}"), |it| {
            is_ready(it) && revision(it).ends_with(commit)
        })
    }

    fn told(&self, words: &str) -> usize {
        self.argocd.events(APP, &self.name).iter().filter(|event| event.message.contains(words)).count()
    }

    fn wait_told(&self, words: &str) {
        eventually(&format!("an Event with {words:?}"), || (self.told(words) > 0).then_some(()));
    }

    fn source(&self) -> Option<Value> {
        self.ns.try_get(SOURCE, &self.name)
    }
}

fn revision(source: &Value) -> &str {
    source["status"]["artifact"]["revision"].as_str().unwrap_or_default()
}

fn private_repo() -> Repo {
    Repo::http_with(HttpOptions { login: Some((LOGIN[0].1, LOGIN[1].1)), ..HttpOptions::default() })
}

fn source_manifest(name: &str, url: &str) -> Value {
    let spec = json!({"url": url, "interval": "1h", "ref": {"branch": "main"}});
    json!({"apiVersion": "source.toolkit.fluxcd.io/v1", "kind": SOURCE, "metadata": {"name": name}, "spec": spec})
}

#[test]
fn the_source_follows_each_kind_of_revision() {
    let (app, repo) = (App::new(companion()), Repo::http());
    let first = repo.commit(&[("a", "1")]);
    repo.tag(&["--annotate", "--message=one", "v1.0.0"]);
    let second = repo.commit(&[("a", "2")]);
    repo.tag(&["v1.1.0"]);
    let third = repo.commit(&[("a", "3")]);
    let written = app.create(&repo.url());
    assert_eq!(app.wait_fetched(&third)["spec"]["interval"], "10m");
    assert_eq!(app.argocd.get(APP, &app.name), written);

    for (asked, reference, commit) in [
        ("v1.0.0", json!({"tag": "v1.0.0"}), &first),
        ("1.*", json!({"semver": "1.*"}), &second),
        ("HEAD", json!({"branch": "main"}), &third),
        (&second[..8], json!({"commit": second}), &second),
        (&first, json!({"commit": first}), &first),
    ] {
        app.edit(json!({"source": {"targetRevision": asked}}));
        assert_eq!(app.wait_fetched(commit)["spec"]["ref"], reference, "{asked}");
    }
    app.edit(json!({"source": {"targetRevision": "nowhere"}}));
    app.wait_told("\"nowhere\" is no branch, tag or commit");
    assert_eq!(app.source().unwrap()["spec"]["ref"], json!({"commit": first}));
}

#[test]
fn it_waits_for_argo_and_the_namespace_and_leaves_when_the_destination_does() {
    let (app, repo) = (App::new(companion()), Repo::http());
    let commit = repo.commit(&[("a", "1")]);
    app.declare(&repo.url(), json!({}));
    app.argocd.wait_event(APP, &app.name, "WaitingForArgoCD");
    assert_eq!(app.source(), None);
    app.compare(json!([]));
    let uid = app.wait_fetched(&commit)["metadata"]["uid"].take();
    app.ns.delete(SOURCE, &app.name);
    app.ns.wait_for(SOURCE, &app.name, "come back", |it| it["metadata"]["uid"] != uid);

    let later = format!("{}-later", app.name);
    app.edit(json!({"destination": {"namespace": later}}));
    app.argocd.wait_event(APP, &app.name, "WaitingForNamespace");
    companion().kubectl().args(["create", "namespace", &later]).succeeds();
    Namespace::open(&companion().kubeconfig(), &later).wait_ready(SOURCE, &app.name);
    app.ns.wait_gone(SOURCE, &app.name);
}

#[test]
fn anothers_source_is_never_taken() {
    let (app, repo) = (App::new(companion()), Repo::http());
    let commit = repo.commit(&[("a", "1")]);
    let mut own = source_manifest(&app.name, &repo.url());
    own["metadata"]["labels"] = json!({"furrow.dev/generated": "true"});
    app.ns.apply(&own);
    app.create(&repo.url());
    app.wait_told("furrow didn't generate it");
    assert_eq!(app.source().unwrap()["metadata"]["generation"], 1);
    app.ns.delete(SOURCE, &app.name);
    app.ns.wait_for(SOURCE, &app.name, "be generated", |it| it["spec"]["interval"] == "10m");
    app.wait_fetched(&commit);

    // The manifests gain one of that name, and Argo CD applies it.
    app.compare(
        json!([{"group": "source.toolkit.fluxcd.io", "kind": SOURCE, "namespace": app.name, "name": app.name}]),
    );
    app.ns.annotate(SOURCE, &app.name, "argocd.argoproj.io/tracking-id", "app");
    app.ns.wait_for(SOURCE, &app.name, "be given up", |it| it["metadata"]["labels"]["furrow.dev/generated"].is_null());
}

#[test]
fn what_gets_no_source_is_told_once_or_left_alone() {
    let repo = Repo::http();
    let (commit, url) = (repo.commit(&[("a", "1")]), repo.url());
    let make = |changes: Value| {
        let app = App::new(companion());
        app.declare(&url, changes);
        app
    };
    let options = |option: &str| json!({"syncPolicy": {"syncOptions": [option]}});
    let chart = json!({"source": {"repoURL": url, "chart": "web", "targetRevision": "1.0.0"}});
    let silent = [options("FluxSubsystem=true"), options("AutoCreateFluxResources=true"), chart, json!({})].map(make);
    for app in &silent[..3] {
        app.compare(json!([]));
    }
    let own = &silent[3];
    own.argocd.wait_event(APP, &own.name, "WaitingForArgoCD");
    own.compare(
        json!([{"group": "source.toolkit.fluxcd.io", "kind": SOURCE, "namespace": own.name, "name": own.name}]),
    );

    let project = |suffix: &str, limit: &str, value: Value| {
        let name = format!("{}-{suffix}", own.name);
        let mut spec = json!({"sourceRepos": ["*"], "destinations": [{"server": "*", "namespace": "*"}]});
        spec[limit] = value;
        own.argocd.apply(json!({"apiVersion": "argoproj.io/v1alpha1", "kind": "AppProject", "metadata": {"name": name}, "spec": spec}));
        json!({"project": name})
    };
    let refused = [
        (json!({"destination": {"name": "far", "namespace": "a"}}), "cluster 'far'"),
        (json!({"sources": [{"repoURL": url, "path": "a"}]}), "spec.sources"),
        (json!({"source": {"repoURL": "oci://127.0.0.1/a", "path": "."}}), "OCI"),
        (project("repos", "sourceRepos", json!([])), "is not permitted in project"),
        (project("kinds", "namespaceResourceWhitelist", json!([])), "GitRepository is not permitted"),
        (project("signed", "signatureKeys", json!([{"keyID": "4AEE18F83AFDEB23"}])), "`signatureKeys`"),
    ];
    let refused = refused.map(|(changes, words)| (make(changes), words));
    for (app, words) in &refused {
        app.compare(json!([]));
        app.wait_told(words);
        app.argocd.annotate(APP, &app.name, "look", "again");
    }
    // The watch is in order, so the others have been seen by the time that this one is served.
    let served = App::new(companion());
    served.create(&url);
    served.wait_fetched(&commit);
    for (app, words) in &refused {
        assert_eq!((app.told(words), app.source()), (1, None), "{words}");
    }
    assert_eq!(silent.each_ref().map(|app| (app.told(""), app.source())), [0, 0, 0, 1].map(|told| (told, None)));
}
