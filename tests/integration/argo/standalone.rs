//! `--argo standalone`, with real Git and OpenTofu.

mod automated;
mod bad_input;
mod deletion;
mod example;
mod lifecycle;
mod operations;
mod schema;

use serde_json::{Value, json};
use tempfile::TempDir;

use super::{ARGOCD, standalone};
use crate::support::{Cluster, Namespace, Repo, scratch};
use crate::terraform::stack::{MODULE, SCRIPT};

const APP: &str = "Application";
const FINALIZER: &str = "resources-finalizer.argocd.argoproj.io";
const REFRESH: &str = "argocd.argoproj.io/refresh";
const TRACKING_ID: &str = "argocd.argoproj.io/tracking-id";
const WAVE: &str = "argocd.argoproj.io/sync-wave";
const OPTIONS: &str = "argocd.argoproj.io/sync-options";

/// An Application with the name of its destination, and a repository whose folder `flux` it applies.
struct App {
    name: String,
    ns: Namespace,
    argocd: Namespace,
    repo: Repo,
    cloud: TempDir,
}

impl App {
    fn new() -> Self {
        Self::on(standalone())
    }

    fn on(cluster: &Cluster) -> Self {
        let (ns, repo) = (cluster.namespace(), Repo::http());
        repo.commit(&[
            ("flux/README.md", ""),
            ("infra/main.tf", MODULE),
            ("infra/made.sh", SCRIPT),
            ("infra/edition", "1"),
        ]);
        let argocd = Namespace::open(&cluster.kubeconfig(), ARGOCD);
        Self { name: ns.name().to_owned(), ns, argocd, repo, cloud: scratch() }
    }

    /// `more` is merged into the manifest.
    #[track_caller]
    fn create(&self, more: Value) {
        let manifest = json!({
            "apiVersion": "argoproj.io/v1alpha1", "kind": APP, "metadata": {"name": self.name},
            "spec": {
                "project": "default",
                "source": {"repoURL": self.repo.url(), "targetRevision": "main", "path": "flux"},
                "destination": {"server": "https://kubernetes.default.svc", "namespace": self.ns.name()},
                "syncPolicy": {"syncOptions": ["FluxSubsystem=true"]},
            },
        });
        self.argocd.apply(merged(manifest, more));
    }

    #[track_caller]
    fn create_automated(&self, automated: Value) {
        self.create(json!({"metadata": {"finalizers": [FINALIZER]}, "spec": {"syncPolicy": {"automated": automated}}}));
    }

    #[track_caller]
    fn patch(&self, patch: Value) {
        self.argocd.patch(APP, &self.name, patch);
    }

    /// Makes these all the manifests there are, and gives the commit.
    #[track_caller]
    fn commit(&self, objects: &[&Value]) -> String {
        let documents: Vec<String> = objects.iter().map(|object| serde_yaml::to_string(object).unwrap()).collect();
        self.repo.commit(&[("flux/all.yaml", &documents.join("---\n"))])
    }

    #[track_caller]
    fn wait(&self, what: &str, holds: impl Fn(&Value) -> bool) -> Value {
        self.argocd.wait_for(APP, &self.name, what, |app| holds(&app["status"]))["status"].take()
    }

    /// Gives the status once furrow has compared again, and has no operation left.
    #[track_caller]
    fn refresh(&self) -> Value {
        self.argocd.annotate(APP, &self.name, REFRESH, "normal");
        let is_done = |app: &Value| app["metadata"]["annotations"][REFRESH].is_null() && app["operation"].is_null();
        self.argocd.wait_for(APP, &self.name, "be refreshed", is_done)["status"].take()
    }

    #[track_caller]
    fn start(&self, sync: Value) {
        self.patch(json!({"operation": {"sync": sync}}));
    }

    /// Gives the status at the operation's end.
    #[track_caller]
    fn ended(&self) -> Value {
        self.argocd.wait_for(APP, &self.name, "end its operation", |app| app["operation"].is_null())["status"].take()
    }

    #[track_caller]
    fn sync(&self, sync: Value) -> Value {
        self.start(sync);
        self.ended()
    }

    #[track_caller]
    fn wait_state(&self, sync: &str, health: &str) -> Value {
        self.wait(&format!("be {sync} and {health}"), |it| {
            it["sync"]["status"] == sync && it["health"]["status"] == health
        })
    }

    #[track_caller]
    fn wait_running(&self, words: &str) -> Value {
        self.wait(&format!("be running with {words:?}"), |status| {
            status["operationState"]["phase"] == "Running" && message(&status["operationState"]).contains(words)
        })
    }

    #[track_caller]
    fn wait_condition(&self, kind: &str, words: &str) -> Value {
        self.wait(&format!("have a {kind} with {words:?}"), |status| {
            items(&status["conditions"]).iter().any(|it| it["type"] == kind && message(it).contains(words))
        })
    }

    fn word(&self, config_map: &str) -> Option<String> {
        Some(self.ns.try_get("ConfigMap", config_map)?["data"]["word"].as_str()?.to_owned())
    }

    fn source(&self) -> Value {
        json!({
            "apiVersion": "source.toolkit.fluxcd.io/v1", "kind": "GitRepository", "metadata": {"name": "code"},
            "spec": {"url": self.repo.url(), "ref": {"branch": "main"}, "interval": "1h"},
        })
    }

    fn terraform(&self, spec: Value) -> Value {
        let manifest = json!({
            "apiVersion": "infra.contrib.fluxcd.io/v1alpha2", "kind": "Terraform", "metadata": {"name": "infra"},
            "spec": {
                "sourceRef": {"kind": "GitRepository", "name": "code"},
                "path": "./infra", "interval": "1h", "retryInterval": "1h",
                "vars": [{"name": "cloud", "value": self.cloud.path()}],
            },
        });
        merged(manifest, json!({"spec": spec}))
    }

    /// What the module has made.
    fn note(&self) -> Option<String> {
        std::fs::read_to_string(self.cloud.path().join("note")).ok()
    }
}

impl Drop for App {
    /// Or self-heal would bring back what the namespace removes.
    fn drop(&mut self) {
        let skip = "argocd.argoproj.io/skip-reconcile=true";
        let _ = self.argocd.kubectl().args(["annotate", "--overwrite", APP, &self.name, skip]).output();
    }
}

fn merged(mut base: Value, more: Value) -> Value {
    let Value::Object(fields) = more else { return more };
    if !base.is_object() {
        return fields.into();
    }
    for (name, value) in fields {
        base[&name] = merged(base[&name].take(), value);
    }
    base
}

fn config_map(name: &str, word: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": {"word": word}})
}

fn secret(name: &str, data: Value) -> Value {
    json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": data})
}

fn annotated(object: Value, name: &str, value: &str) -> Value {
    merged(object, json!({"metadata": {"annotations": {name: value}}}))
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

fn message(holder: &Value) -> &str {
    holder["message"].as_str().unwrap_or_default()
}

/// The entry for this name in a list of resources.
#[track_caller]
fn named<'a>(list: &'a Value, name: &str) -> &'a Value {
    items(list).iter().find(|item| item["name"] == name).unwrap_or_else(|| panic!("no {name} in {list}"))
}

#[track_caller]
fn assert_ended(status: &Value, phase: &str, words: &str) {
    let state = &status["operationState"];
    assert!(state["phase"] == phase && message(state).contains(words), "not {phase} with {words:?}: {state:#}");
}
