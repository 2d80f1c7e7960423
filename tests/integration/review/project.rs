//! A namespace whose source, objects and planner use one repository on a forge.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use serde_json::{Value, json};

use crate::support::forge::{Comment, Forge, Status};
use crate::support::{Cluster, Controller, Namespace, eventually, http, is_ready, wait_until};

pub const PLANNER: &str = "PullRequestPlanner";
pub const SOURCE: &str = "GitRepository";
pub const TERRAFORM: &str = "Terraform";
/// Of the source, the planner and the usual object.
pub const NAME: &str = "app";

/// It needs no provider, so it is quick.
pub const MODULE: &str = r#"
resource "terraform_data" "it" { input = trimspace(file("${path.module}/edition")) }
output "edition" { value = terraform_data.it.output }
"#;

pub struct Project<'a> {
    pub ns: Namespace,
    pub forge: &'a dyn Forge,
    pub cluster: &'a Cluster,
}

impl<'a> Project<'a> {
    /// With the module in `app/`, and a source that polls only when it is asked to.
    pub fn new(cluster: &'a Cluster, forge: &'a dyn Forge) -> Self {
        let project = Self { ns: cluster.namespace(), forge, cluster };
        forge.push("main", &[("app/main.tf", MODULE), ("app/edition", "1")]);
        project.ns.apply_secret("forge", &[("token", &format!("{}\n", forge.token()))]);
        project.ns.apply(json!({
            "apiVersion": "source.toolkit.fluxcd.io/v1", "kind": SOURCE, "metadata": {"name": NAME},
            "spec": {"url": forge.url(), "ref": {"branch": "main"}, "interval": "1h"},
        }));
        project
    }

    /// Its module is in the folder of its name, and its outputs in the Secret of its name.
    pub fn add_object(&self, name: &str, more: Value) {
        let spec = json!({
            "sourceRef": {"kind": SOURCE, "name": NAME}, "path": name, "interval": "1h", "retryInterval": "1h",
            "approvePlan": "auto", "writeOutputsToSecret": {"name": name},
        });
        let (metadata, spec) = (json!({"name": name}), with(spec, more));
        self.ns.apply(json!({"apiVersion": "infra.contrib.fluxcd.io/v1alpha2", "kind": TERRAFORM, "metadata": metadata, "spec": spec}));
    }

    pub fn planner(&self, more: Value) -> Value {
        let mut planner = self.forge.planner(NAME, "1s");
        planner["spec"] = with(planner["spec"].take(), more);
        planner
    }

    pub fn add_planner(&self, more: Value) {
        self.ns.apply(self.planner(more));
    }

    /// Pushes to `main`, and has the source fetch that.
    pub fn land(&self, files: &[(&str, &str)]) -> String {
        let commit = self.forge.push("main", files);
        self.ns.request_reconcile(SOURCE, NAME);
        let revision = format!("main@sha1:{commit}");
        self.ns.wait_for(SOURCE, NAME, "fetch", |source| source["status"]["artifact"]["revision"] == revision);
        commit
    }

    #[track_caller]
    pub fn wait_edition(&self, edition: &str) {
        self.ns.wait_for(TERRAFORM, NAME, &format!("apply edition {edition}"), |object| {
            self.ns.try_get("Secret", NAME).is_some() && self.ns.secret(NAME)["edition"] == edition && is_ready(object)
        });
    }

    /// Waits until furrow's comment has all of `words`, and asserts that there is no second one.
    #[track_caller]
    pub fn wait_comment(&self, number: u64, words: &[&str]) -> Comment {
        let mut last = Vec::new();
        eventually(&format!("a comment with {words:?} on {} #{number}", self.forge.url()), || {
            let own = self.own_comments(number);
            assert!(own.len() <= 1, "{own:#?}");
            if own != last {
                own.iter().for_each(|comment| eprintln!("#{number}: {:.1500}\n", comment.body));
                last.clone_from(&own);
            }
            own.into_iter().find(|comment| words.iter().all(|word| comment.body.contains(word)))
        })
    }

    pub fn own_comments(&self, number: u64) -> Vec<Comment> {
        self.forge.comments(number).into_iter().filter(|comment| comment.author.contains("bot")).collect()
    }

    /// `what` is `plan` or `apply`.
    pub fn statuses(&self, commit: &str, what: &str) -> Vec<Status> {
        let name = format!("furrow/{}/{NAME}/{what}", self.ns.name());
        self.forge.statuses(commit).into_iter().filter(|status| status.name == name).collect()
    }

    /// `state` is the start of the last one's, since GitLab has its own word for a failure. Gives the description.
    #[track_caller]
    pub fn wait_status(&self, commit: &str, what: &str, state: &str) -> String {
        let last = || self.statuses(commit, what).pop().filter(|status| status.state.starts_with(state));
        eventually(&format!("the {what} status of {commit} on {} to be {state}", self.forge.url()), last).description
    }

    /// The planner's word for a request, after it has asked the forge again.
    #[track_caller]
    pub fn state_of(&self, number: u64) -> Value {
        let planner = self.ns.reconcile(PLANNER, NAME);
        let mut requests = planner["status"]["requests"].as_array().into_iter().flatten();
        requests.find(|it| it["number"] == number).map(|it| it["state"].clone()).unwrap_or_default()
    }

    /// The version of each Secret and Lease: states, ledgers, plans, outputs and locks.
    pub fn stored(&self) -> BTreeMap<String, Value> {
        let all = self.ns.list("Secret").into_iter().chain(self.ns.list("Lease"));
        all.map(|it| (it["metadata"]["name"].to_string(), it["metadata"]["resourceVersion"].clone())).collect()
    }

    pub fn records(&self) -> Vec<Value> {
        self.ns
            .list("ConfigMap")
            .into_iter()
            .filter(|it| it["metadata"]["labels"]["furrow.dev/planner"].is_string())
            .collect()
    }

    /// The folders of the runners that plan requests.
    pub fn previews(&self) -> Vec<PathBuf> {
        let folder = self.cluster.controller().data_dir().join("previews").join(self.ns.name());
        fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).collect()
    }

    #[track_caller]
    pub fn wait_clean(&self) {
        wait_until("records and runners to go", || self.records().is_empty() && self.previews().is_empty());
    }

    pub fn add_hook_secret(&self, token: &str) {
        self.ns.apply_secret("hook", &[("token", token)]);
        self.ns.patch("Secret", "hook", json!({"metadata": {"labels": {"furrow.dev/hook": "true"}}}));
    }

    pub fn hook_url(&self, controller: &Controller, secret: &str) -> String {
        format!("http://{}/hook/{}/{secret}", controller.hook_addr, self.ns.name())
    }
}

/// Gives the status of the answer.
#[track_caller]
pub fn send_hook(url: &str, headers: &[(&str, &str)], body: &str) -> u16 {
    let request = |client: &reqwest::Client| {
        headers.iter().fold(client.post(url).body(body.to_owned()), |it, (name, value)| it.header(*name, *value))
    };
    http(request).expect("the hook got no answer").0
}

fn with(mut spec: Value, more: Value) -> Value {
    let Value::Object(more) = more else { panic!("{more} is no object") };
    spec.as_object_mut().unwrap().extend(more);
    spec
}
