//! `furrow sync`.

use std::process::Command;

use serde_json::{Value, json};

use super::lua::argo_cd;
use super::{ARGOCD, companion, standalone};
use crate::support::{Cluster, Daemon, Namespace, Repo, Run, furrow, scratch};
use crate::terraform::stack::{NAME, Stack};

const KIND: &str = "Application";

/// An Application that is named after its destination.
struct App {
    argocd: Namespace,
    name: String,
}

impl App {
    fn new(cluster: &Cluster, ns: &Namespace, url: &str) -> Self {
        let app = Self { argocd: Namespace::open(&cluster.kubeconfig(), ARGOCD), name: ns.name().into() };
        app.argocd.apply(json!({
            "apiVersion": "argoproj.io/v1alpha1", "kind": KIND, "metadata": {"name": app.name},
            "spec": {
                "project": "default",
                "source": {"repoURL": url, "targetRevision": "main", "path": "flux"},
                "destination": {"name": "in-cluster", "namespace": app.name},
                "syncPolicy": {"syncOptions": ["FluxSubsystem=true"]},
            },
        }));
        app
    }

    fn sync(&self, flags: &[&str]) -> Command {
        let mut command = furrow();
        command.env("KUBECONFIG", self.argocd.kubeconfig()).args(["sync", &self.name]).args(flags);
        command
    }

    fn get(&self) -> Value {
        self.argocd.get(KIND, &self.name)
    }

    fn patch(&self, patch: Value) {
        self.argocd.patch(KIND, &self.name, patch);
    }

    /// Runs the kubectl command that an error ends with.
    fn take_advice(&self, error: &str) {
        let advice = error.trim_end().split_once(" it: kubectl ").unwrap_or_else(|| panic!("{error}")).1;
        self.argocd.kubectl().args(advice.split(' ').map(|word| word.trim_matches('\''))).succeeds();
    }
}

impl Drop for App {
    fn drop(&mut self) {
        let _ = self.argocd.kubectl().args(["delete", "app", "--wait=false", &self.name]).output();
    }
}

fn config_map(name: &str) -> String {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}}).to_string()
}

/// The STATUS column of a resource's row.
#[track_caller]
fn result<'a>(table: &'a str, name: &str) -> &'a str {
    let mut rows = table.lines().map(|line| line.split_whitespace().collect::<Vec<_>>());
    rows.find(|row| row.get(2) == Some(&name)).unwrap_or_else(|| panic!("no {name} in:\n{table}"))[3]
}

#[test]
fn it_syncs_prunes_and_goes_back_only_as_asked() {
    let (ns, repo) = (standalone().namespace(), Repo::http());
    let first = repo.commit(&[("flux/a.yaml", &config_map("a")), ("flux/b.yaml", &config_map("b"))]);
    let app = App::new(standalone(), &ns, &repo.url());
    let exist = || ["a", "b"].map(|name| ns.try_get("ConfigMap", name).is_some());

    let printed = app.sync(&["--dry-run"]).succeeds();
    assert!(printed.contains(&format!("The dry run of {first} succeeded")), "{printed}");
    assert_eq!(exist(), [false, false]);

    let printed = app.sync(&[]).succeeds();
    assert_eq!([result(&printed, "a"), result(&printed, "b")], ["Synced", "Synced"]);
    assert!(printed.ends_with("is Synced and Healthy.\n"), "{printed}");
    assert_eq!(exist(), [true, true]);
    let me = ns.kubectl().args(["auth", "whoami", "-o=jsonpath={.status.userInfo.username}"]).succeeds();
    assert_eq!(app.get()["status"]["history"][0]["initiatedBy"]["username"], me);

    repo.remove(&["flux/b.yaml"]);
    assert_eq!(result(&app.sync(&[]).succeeds(), "b"), "PruneSkipped");
    assert_eq!(exist(), [true, true]);
    assert_eq!(result(&app.sync(&["--prune"]).succeeds(), "b"), "Pruned");
    assert_eq!(exist(), [true, false]);

    assert!(app.sync(&["--revision", &first]).succeeds().contains(&format!("The sync of {first} succeeded")));
    assert_eq!(exist(), [true, true]);

    assert!(app.sync(&["--revision=nowhere"]).fails().contains("nowhere"));
    repo.commit(&[("flux/c.yaml", &config_map("Not_A_Name"))]);
    let output = app.sync(&[]).output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert_eq!(result(&String::from_utf8_lossy(&output.stdout), "Not_A_Name"), "SyncFailed");
    assert!(String::from_utf8_lossy(&output.stderr).contains("the sync failed"));
    repo.commit(&[("flux/\u{1b}[2J.yaml", "a: [")]);
    let error = app.sync(&[]).fails();
    assert!(error.contains("flux/ [2J.yaml: line"), "{error:?}");
}

#[test]
fn it_follows_a_sync_that_waits_for_a_plan_and_says_how_to_stop_one() {
    let stack = Stack::on(standalone());
    let mut later: Value = serde_json::from_str(&config_map("later")).unwrap();
    later["metadata"]["annotations"] = json!({"argocd.argoproj.io/sync-wave": "1"});
    let terraform = stack.manifest(json!({})).to_string();
    stack.push(&[("flux/terraform.yaml", &terraform), ("flux/later.yaml", &later.to_string())]);
    let app = App::new(stack.cluster, &stack.ns, &stack.repo.url());

    assert_eq!(app.sync(&["--no-wait"]).succeeds(), "");
    let id = stack.wait_plan("");
    let health = argo_cd::health(&stack.object());
    app.argocd.wait_for(KIND, &app.name, "show the health that the Lua gives", |it| {
        let mut resources = it["status"]["resources"].as_array().into_iter().flatten();
        resources.any(|resource| resource["name"] == NAME && resource["health"] == health)
    });
    let refusal = app.sync(&[]).fails();
    assert!(refusal.contains("another operation is already in progress. To stop it"), "{refusal}");
    app.take_advice(&refusal);
    app.argocd.wait_for(KIND, &app.name, "end its operation", |it| it["operation"].is_null());

    let dir = scratch();
    let mut command = Daemon::start(&app.sync(&["--timeout=0"]), &dir.path().join("log"));
    command.wait_until("it said what it waits for", || command.log().contains("waiting for"));
    stack.approve(&id);
    assert_eq!(command.exit_code(), 0, "{}", command.log());
    assert_eq!(result(&command.log(), "later"), "Synced");
    assert_eq!(stack.note().as_deref(), Some("hello 1"));
}

/// With no Argo CD beside it, a companion leaves each operation as it was asked for.
#[test]
fn it_asks_as_argocd_does_and_says_when_nothing_picks_that_up() {
    let ns = companion().namespace();
    let repo = Repo::http();
    let app = App::new(companion(), &ns, &repo.url());
    let earlier = json!({"phase": "Succeeded", "startedAt": "2027-01-01T00:00:00Z", "operation": {}});
    app.patch(json!({"spec": {"syncPolicy": {"retry": {"limit": 2}}}, "status": {"operationState": earlier}}));

    let error = app.sync(&["--prune", "--revision=v1", "--timeout=1s"]).fails();
    assert!(error.contains("timed out. Nothing has picked up the sync"), "{error}");
    let asked = app.get();
    let source = &asked["spec"]["source"];
    let sync = json!({"prune": true, "revision": "v1", "source": source, "syncOptions": ["FluxSubsystem=true"]});
    assert_eq!([&asked["operation"]["sync"], &asked["operation"]["retry"]], [&sync, &json!({"limit": 2})]);
    assert_eq!(asked["status"], json!({}));
    assert!(app.sync(&[]).fails().contains("another operation is already in progress"));
    assert_eq!(app.get(), asked);
    app.take_advice(&error);

    let dir = scratch();
    let mut command = Daemon::start(&app.sync(&[]), &dir.path().join("log"));
    command.wait_until("it said that it is still waiting", || command.log().contains("Nothing has picked up"));
    app.take_advice(&error);
    assert_eq!(command.exit_code(), 1);
    assert!(command.log().contains("the operation was withdrawn"), "{}", command.log());

    let mut command = Daemon::start(&app.sync(&[]), &dir.path().join("another log"));
    command.wait_until("it asked", || command.log().contains("Asked for a sync"));
    app.argocd.delete(KIND, &app.name);
    assert_eq!(command.exit_code(), 1);
    assert!(command.log().contains("was deleted"), "{}", command.log());
}

#[test]
fn it_refuses_what_it_must_not_start() {
    let ns = companion().namespace();
    let repo = Repo::http();
    let app = App::new(companion(), &ns, &repo.url());
    let error = app.sync(&["-n", "default"]).fails();
    assert!(error.contains(&format!("there is no Application {} in default", app.name)), "{error}");

    app.patch(json!({"spec": {"syncPolicy": {"automated": {}}}}));
    assert!(app.sync(&["--revision=v1"]).fails().contains("automation keeps"));
    app.patch(json!({"spec": {"syncPolicy": {"syncOptions": ["CreateNamespace=true"]}}}));
    assert!(app.sync(&[]).fails().contains("lacks FluxSubsystem=true"));
    assert_eq!(app.get()["operation"], Value::Null);
}
