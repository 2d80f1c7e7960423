//! An object whose module needs no provider, and a picture of all that it has made.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::Write;

use serde_json::{Value, json};

use super::super::stack::{KIND, LEASE, LEDGER, LIVE_RUN, NAME, RUNS, STATE, Stack};
use crate::support::{Cluster, Repo, condition, is_ready, scratch, wait_until};

const OUTPUTS: &str = "outputs";
const VERSION_PREFIX: &str = "furrow-state-";

/// Each resource is a file that is named for its id. A new edition replaces `top`, which is not
/// finished while the gate is shut.
const MODULE: &str = r#"
variable "cloud" { type = string }
resource "terraform_data" "base" {
  input = { cloud = var.cloud, name = "base" }
  provisioner "local-exec" { command = "sh ./make.sh '${self.input.cloud}' '${self.input.name}' ${self.id}" }
  provisioner "local-exec" {
    when    = destroy
    command = "sh ./unmake.sh '${self.input.cloud}' '${self.input.name}' ${self.id}"
  }
}
resource "terraform_data" "top" {
  input            = { cloud = var.cloud, name = "top ${file("edition")}" }
  triggers_replace = [terraform_data.base.id, file("edition")]
  provisioner "local-exec" { command = "sh ./make.sh '${self.input.cloud}' '${self.input.name}' ${self.id}" }
  provisioner "local-exec" { command = "while [ -e '${self.input.cloud}/gate' ]; do sleep 0.1; done" }
  provisioner "local-exec" {
    when    = destroy
    command = "sh ./unmake.sh '${self.input.cloud}' '${self.input.name}' ${self.id}"
  }
}
output "top" { value = terraform_data.top.input.name }
"#;
const MAKE: &str = r#"printf %s "$2" >"$1/resources/$3" && echo "made $2" >>"$1/history""#;
const UNMAKE: &str = r#"echo "unmade $2" >>"$1/history" && rm "$1/resources/$3""#;

pub struct Site<'a> {
    pub stack: Stack<'a>,
}

impl<'a> Site<'a> {
    /// With the module committed, and nothing in the namespace.
    pub fn on(cluster: &'a Cluster) -> Self {
        let stack = Stack { ns: cluster.namespace(), repo: Repo::http(), cloud: scratch(), cluster };
        stack.repo.commit(&[
            ("infra/main.tf", MODULE),
            ("infra/make.sh", MAKE),
            ("infra/unmake.sh", UNMAKE),
            ("infra/edition", "1"),
        ]);
        fs::create_dir(stack.file("resources")).unwrap();
        Self { stack }
    }

    pub fn namespace(&self) -> &str {
        self.stack.ns.name()
    }

    /// Its plans wait for approval.
    pub fn create(&self) {
        self.stack.ns.apply(json!({
            "apiVersion": "source.toolkit.fluxcd.io/v1", "kind": "GitRepository", "metadata": {"name": NAME},
            "spec": {"url": self.stack.repo.url(), "ref": {"branch": "main"}, "interval": "1h"},
        }));
        // Terraform writes a state after each resource, and OpenTofu at most every 20 seconds.
        let env = json!([{"name": "FURROW_ENGINE", "value": "terraform"}]);
        self.stack.create(json!({
            "runnerPodTemplate": {"spec": {"env": env}},
            "retryInterval": "1s", "destroyResourcesOnDeletion": true,
            "storeReadablePlan": "human", "writeOutputsToSecret": {"name": OUTPUTS},
        }));
    }

    pub fn commit_second_edition(&self) {
        self.stack.repo.commit(&[("infra/edition", "2")]);
        self.stack.ns.request_reconcile("GitRepository", NAME);
    }

    /// Adds a line to the history that the resources write, so that the order of the two shows.
    pub fn note(&self, line: &str) {
        let mut history = fs::File::options().create(true).append(true).open(self.stack.file("history")).unwrap();
        history.write_all(format!("{line}\n").as_bytes()).unwrap();
    }

    pub fn history(&self) -> Vec<String> {
        fs::read_to_string(self.stack.file("history")).unwrap_or_default().lines().map(str::to_owned).collect()
    }

    pub fn shut_gate(&self) {
        fs::write(self.stack.file("gate"), "").unwrap();
    }

    pub fn is_gate_shut(&self) -> bool {
        self.stack.file("gate").exists()
    }

    /// The names of the resources in the stored state.
    pub fn stored(&self) -> Vec<String> {
        let resources = self.state()["resources"].as_array().cloned().unwrap_or_default();
        let instances = resources.iter().flat_map(|resource| resource["instances"].as_array().unwrap());
        instances.map(|instance| instance["attributes"]["input"]["value"]["name"].as_str().unwrap().into()).collect()
    }

    /// Approves a plan, and waits until its apply stands at the gate with `base` stored.
    #[track_caller]
    pub fn apply_halfway(&self, plan: &str) {
        self.shut_gate();
        self.stack.approve(plan);
        wait_until("half of the apply to be stored", || self.stored() == ["base"]);
    }

    pub fn ledger(&self) -> Value {
        match self.stack.ns.try_get("Secret", LEDGER) {
            Some(_) => serde_json::from_str(&self.stack.ns.secret(LEDGER)["ledger"]).unwrap(),
            None => Value::Null,
        }
    }

    pub fn lock_holder(&self) -> Value {
        self.stack.ns.try_get("Lease", LEASE).unwrap_or_default()["spec"]["holderIdentity"].take()
    }

    /// The copies of states that the ledger no longer names, and that nothing would ever delete.
    pub fn stray_versions(&self) -> Vec<String> {
        let ledger = self.ledger();
        let kept = json!([ledger["state"], ledger["earlierStates"], ledger["setAside"]]).to_string();
        let is_kept = |name: &str| kept.contains(&format!("\"digest\":\"{}", name.rsplit('-').nth(1).unwrap()));
        self.names("Secret").into_iter().filter(|name| name.starts_with(VERSION_PREFIX) && !is_kept(name)).collect()
    }

    /// All that must be the same in every life, with what is random taken out.
    pub fn picture(&self) -> Value {
        let (ns, ledger, resources) = (&self.stack.ns, self.ledger(), self.resources());
        let mut state = self.state().to_string().replace(self.stack.cloud.path().to_str().unwrap(), "the cloud");
        for (id, name) in &resources {
            state = state.replace(id, &format!("the id of {name}"));
        }
        let mut state: Value = serde_json::from_str(&state).unwrap();
        state["lineage"].take();
        let mut resources: Vec<_> = resources.into_values().collect();
        resources.sort();
        let (object, secrets) = (ns.try_get(KIND, NAME), ns.list("Secret"));
        let secret_finalizers: BTreeSet<_> = secrets.iter().map(finalizers).collect();
        // A crash may cost a run its record, and a quick run is never shown live. Neither may outlast the object.
        let is_of_runs = |name: &str| object.is_some() && [RUNS, LIVE_RUN].contains(&name);
        let is_in_every_life = |name: &String| !name.starts_with(VERSION_PREFIX) && !is_of_runs(name);
        json!({
            "history": self.history(),
            "resources": resources,
            "state": state,
            "outputs": ns.try_get("Secret", OUTPUTS).map(|mut secret| secret["data"].take()),
            "lock": self.lock_holder(),
            "hold": ledger["hold"],
            "setAside": ledger["setAside"],
            "unfinished": [ledger["apply"], ledger["unfinishedWrite"]],
            "secrets": self.names("Secret").into_iter().filter(is_in_every_life).collect::<Vec<_>>(),
            "secretFinalizers": secret_finalizers,
            "configMaps": self.names("ConfigMap"),
            "object": object.as_ref().map(|it| json!([finalizers(it), condition(it, "Ready").status])),
            "source": ns.try_get("GitRepository", NAME).map(|it| json!([finalizers(&it), is_ready(&it)])),
            "strayRunner": object.is_none() && self.stack.runner_pid().is_some(),
        })
    }

    fn state(&self) -> Value {
        self.stack.ns.try_get("Secret", STATE).map_or(Value::Null, |_| self.stack.state())
    }

    /// The name of each resource that exists, by its id.
    fn resources(&self) -> BTreeMap<String, String> {
        let files = fs::read_dir(self.stack.file("resources")).unwrap().flatten();
        files.map(|it| (it.file_name().display().to_string(), fs::read_to_string(it.path()).unwrap())).collect()
    }

    fn names(&self, kind: &str) -> Vec<String> {
        self.stack.ns.list(kind).iter().map(|object| object["metadata"]["name"].as_str().unwrap().to_owned()).collect()
    }
}

/// Their order depends on which controller came first.
fn finalizers(object: &Value) -> BTreeSet<&str> {
    object["metadata"]["finalizers"].as_array().into_iter().flatten().filter_map(Value::as_str).collect()
}
