//! One repository and one `Terraform` object, whose "cloud" is a folder.

use std::fs;
use std::io::{Read, Write};
use std::path::PathBuf;
use std::process::Command;

use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use jiff::Timestamp;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{Cluster, Condition, Namespace, Repo, Run, condition, eventually_within, is_ready, scratch, tofu};

pub const KIND: &str = "Terraform";
pub const NAME: &str = "app";
pub const STATE: &str = "tfstate-default-app";
pub const LEDGER: &str = "furrow-ledger-app";
pub const PLAN: &str = "tfplan-default-app";
pub const RUNS: &str = "furrow-runs-app";
pub const LIVE_RUN: &str = "furrow-live-app";
pub const LEASE: &str = "lock-tfstate-default-app";

/// Any change to the note replaces it, and so runs the script.
pub const MODULE: &str = r#"
variable "cloud" { type = string }
variable "word" { default = "hello" }
resource "local_file" "note" {
  filename = "${var.cloud}/note"
  content  = "${var.word} ${trimspace(file("${path.module}/edition"))}"
  provisioner "local-exec" { command = "sh ./made.sh '${var.cloud}'" }
}
output "note" { value = local_file.note.content }
"#;

/// Counts creations, and keeps an apply from ending while the gate is shut.
pub const SCRIPT: &str = r#"echo made >>"$1/creations"
while [ -e "$1/gate" ]; do sleep 0.05; done
"#;

pub struct Stack<'a> {
    // First, so that its objects go before what they use.
    pub ns: Namespace,
    pub repo: Repo,
    pub cloud: TempDir,
    pub cluster: &'a Cluster,
}

impl Stack<'static> {
    pub fn new() -> Self {
        Self::on(Cluster::shared())
    }

    /// Under `auto` and these fields, after its first apply.
    #[track_caller]
    pub fn applied(spec: Value) -> Self {
        Self::new().apply_first(spec)
    }
}

impl<'a> Stack<'a> {
    /// With the module committed in `infra/` and its source made, but no `Terraform` object yet.
    pub fn on(cluster: &'a Cluster) -> Self {
        let stack = Self { ns: cluster.namespace(), repo: Repo::http(), cloud: scratch(), cluster };
        stack.repo.commit(&[("infra/main.tf", MODULE), ("infra/made.sh", SCRIPT), ("infra/edition", "1")]);
        stack.ns.apply(json!({
            "apiVersion": "source.toolkit.fluxcd.io/v1", "kind": "GitRepository", "metadata": {"name": NAME},
            "spec": {"url": stack.repo.url(), "ref": {"branch": "main"}, "interval": "1h"},
        }));
        stack
    }

    #[track_caller]
    pub fn apply_first(self, mut spec: Value) -> Self {
        spec["approvePlan"] = json!("auto");
        self.create(spec);
        self.wait_note("hello 1");
        self
    }

    /// The intervals are long, so that only what a test does starts a run.
    pub fn manifest(&self, spec: Value) -> Value {
        let mut manifest = json!({
            "apiVersion": "infra.contrib.fluxcd.io/v1alpha2", "kind": KIND, "metadata": {"name": NAME},
            "spec": {
                "sourceRef": {"kind": "GitRepository", "name": NAME},
                "path": "./infra", "interval": "1h", "retryInterval": "1h", "vars": self.vars(json!({})),
            },
        });
        manifest["spec"].as_object_mut().unwrap().extend(spec.as_object().unwrap().clone());
        manifest
    }

    /// `spec.vars` with these besides the one that the module needs.
    pub fn vars(&self, mut values: Value) -> Value {
        values["cloud"] = json!(self.cloud.path());
        values.as_object().unwrap().iter().map(|(name, value)| json!({"name": name, "value": value})).collect()
    }

    #[track_caller]
    pub fn create(&self, spec: Value) {
        self.ns.apply(self.manifest(spec));
    }

    #[track_caller]
    pub fn edit(&self, spec: Value) {
        self.ns.patch(KIND, NAME, json!({"spec": spec}));
    }

    /// Returns once the controller has seen it.
    #[track_caller]
    pub fn suspend(&self) {
        self.edit(json!({"suspend": true}));
        self.wait("be suspended", |it| condition(it, "Suspended").status == "True");
    }

    #[track_caller]
    pub fn apply_config_map(&self, name: &str, data: Value) {
        self.ns.apply(json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": data}));
    }

    #[track_caller]
    pub fn approve(&self, id: &str) {
        self.ns.annotate(KIND, NAME, "furrow.dev/approve", id);
    }

    /// Commits, has the source fetch it, and gives the revision.
    #[track_caller]
    pub fn push(&self, files: &[(&str, &str)]) -> String {
        self.fetch(&self.repo.commit(files))
    }

    #[track_caller]
    pub fn fetch(&self, commit: &str) -> String {
        let revision = format!("main@sha1:{commit}");
        self.ns.request_reconcile("GitRepository", NAME);
        self.ns.wait_for("GitRepository", NAME, "fetch", |source| source["status"]["artifact"]["revision"] == revision);
        revision
    }

    #[track_caller]
    pub fn object(&self) -> Value {
        self.ns.get(KIND, NAME)
    }

    /// Has a check made, and gives the object after it.
    #[track_caller]
    pub fn check(&self) -> Value {
        self.ns.reconcile(KIND, NAME)
    }

    #[track_caller]
    pub fn wait(&self, what: &str, holds: impl FnMut(&Value) -> bool) -> Value {
        self.ns.wait_for(KIND, NAME, what, holds)
    }

    #[track_caller]
    pub fn wait_failed(&self, words: &str) -> Condition {
        self.ns.wait_failed(KIND, NAME, words)
    }

    #[track_caller]
    pub fn wait_gone(&self) {
        self.ns.wait_gone(KIND, NAME);
    }

    /// Waits until the note says `text`, and the object is ready after that.
    #[track_caller]
    pub fn wait_note(&self, text: &str) -> Value {
        self.wait(&format!("write {text:?}"), |_| self.note().as_deref() == Some(text));
        self.wait("be ready", is_ready)
    }

    #[track_caller]
    pub fn wait_applied(&self, plan: &str) -> Value {
        self.wait(&format!("apply {plan}"), |it| is_ready(it) && it["status"]["plan"]["lastApplied"] == plan)
    }

    /// Waits until a plan other than `earlier` asks for approval, and gives its id.
    #[track_caller]
    pub fn wait_plan(&self, earlier: &str) -> String {
        let object = self.wait("ask for approval", |it| {
            let asks = condition(it, "Ready").reason == "TerraformPlannedWithChanges";
            asks && pending(it).is_some_and(|id| id != earlier)
        });
        pending(&object).unwrap().to_owned()
    }

    /// Waits for a held plan, and gives its id and the hold's message.
    #[track_caller]
    pub fn wait_held(&self, reason: &str) -> (String, String) {
        let object = self.wait(&format!("be held for {reason}"), |it| {
            pending(it).is_some() && it["status"]["plan"]["hold"]["reason"] == reason
        });
        (pending(&object).unwrap().into(), object["status"]["plan"]["hold"]["message"].as_str().unwrap().into())
    }

    pub fn file(&self, name: &str) -> PathBuf {
        self.cloud.path().join(name)
    }

    pub fn note(&self) -> Option<String> {
        fs::read_to_string(self.file("note")).ok()
    }

    pub fn vandalize(&self) {
        fs::write(self.file("note"), "vandalized").unwrap();
    }

    /// How often the note has been made.
    pub fn creations(&self) -> usize {
        fs::read_to_string(self.file("creations")).unwrap_or_default().lines().count()
    }

    /// Calls `cause`, and waits until the apply that follows is stuck halfway.
    #[track_caller]
    pub fn hold_apply(&self, cause: impl FnOnce()) {
        let before = self.creations();
        fs::write(self.file("gate"), "").unwrap();
        cause();
        eventually_within(self.ns.timeout(), "the apply to begin", || (self.creations() > before).then_some(()));
    }

    pub fn release_apply(&self) {
        fs::remove_file(self.file("gate")).unwrap();
    }

    pub fn runner_log(&self) -> String {
        self.cluster.controller().runner_log(self.ns.name(), NAME)
    }

    pub fn runner_pid(&self) -> Option<u32> {
        self.cluster.controller().runner_pid(self.ns.name(), NAME)
    }

    /// The CLI that the runner is waiting for.
    #[track_caller]
    pub fn cli_pid(&self) -> u32 {
        child_of(self.runner_pid().unwrap())
    }

    /// Its whole process group, as the end of a container would.
    #[track_caller]
    pub fn kill_runner(&self) {
        let group = rustix::process::Pid::from_raw(self.runner_pid().unwrap().try_into().unwrap()).unwrap();
        rustix::process::kill_process_group(group, rustix::process::Signal::KILL).unwrap();
    }

    /// The subcommands that the present runner has shown, in order.
    pub fn commands(&self) -> Vec<String> {
        let log = self.runner_log();
        log.lines().filter_map(|line| line.strip_prefix("$ tofu ")?.split(' ').next()).map(str::to_owned).collect()
    }

    #[track_caller]
    pub fn event_reasons(&self) -> Vec<String> {
        self.ns.events(KIND, NAME).into_iter().map(|event| event.reason).collect()
    }

    #[track_caller]
    pub fn state(&self) -> Value {
        serde_json::from_slice(&gunzip(&self.ns.secret_bytes(STATE)["tfstate"])).unwrap()
    }

    /// All but those of the history of runs, which are written in the background.
    #[track_caller]
    pub fn secrets(&self) -> Vec<Value> {
        self.ns.list("Secret").into_iter().filter(|it| it["metadata"]["labels"]["furrow.dev/role"] != "runs").collect()
    }

    /// Waits until the newest stored run has `outcome` and none is live, and gives them all.
    #[track_caller]
    pub fn wait_run(&self, outcome: &str) -> Vec<Value> {
        eventually_within(self.ns.timeout(), &format!("a run that is {outcome}"), || {
            self.ns.try_get("Secret", RUNS)?;
            let runs: Vec<Value> = serde_json::from_slice(&gunzip(&self.ns.secret_bytes(RUNS)["v1.runs"])).unwrap();
            (runs[0]["outcome"] == outcome && self.ns.try_get("Secret", LIVE_RUN).is_none()).then_some(runs)
        })
    }

    /// A person's copy of the module, on the stock `kubernetes` backend.
    #[track_caller]
    pub fn laptop(&self) -> Laptop {
        let laptop = Laptop(scratch());
        for file in fs::read_dir(self.repo.work_dir().join("infra")).unwrap().flatten() {
            fs::copy(file.path(), laptop.0.path().join(file.file_name())).unwrap();
        }
        let backend = json!({"secret_suffix": NAME, "namespace": self.ns.name(), "config_path": self.ns.kubeconfig()});
        laptop.write("backend.tf.json", json!({"terraform": {"backend": {"kubernetes": backend}}}));
        laptop.write("terraform.tfvars.json", json!({"cloud": self.cloud.path()}));
        laptop.tofu(&["init"]).succeeds();
        laptop
    }
}

pub struct Laptop(TempDir);

impl Laptop {
    pub fn tofu(&self, arguments: &[&str]) -> Command {
        let mut command = tofu();
        command.current_dir(self.0.path()).env("TF_CLI_ARGS", "-no-color").args(arguments);
        command
    }

    fn write(&self, name: &str, content: Value) {
        fs::write(self.0.path().join(name), content.to_string()).unwrap();
    }
}

/// Of a process that has just one.
#[track_caller]
pub fn child_of(pid: u32) -> u32 {
    let mut threads = fs::read_dir(format!("/proc/{pid}/task")).unwrap().flatten();
    threads.find_map(|it| fs::read_to_string(it.path().join("children")).ok()?.trim().parse().ok()).unwrap()
}

pub fn pending(object: &Value) -> Option<&str> {
    object["status"]["plan"]["pending"].as_str()
}

pub fn last_check(object: &Value) -> Timestamp {
    object["status"]["lastCheckAt"].as_str().unwrap().parse().unwrap()
}

/// A `runnerPodTemplate` that takes its environment from a Secret.
pub fn env_from(secret: &str) -> Value {
    json!({"spec": {"envFrom": [{"secretRef": {"name": secret}}]}})
}

/// Not compressed, so that a large state is soon made.
pub fn gzip(content: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::none());
    encoder.write_all(content).unwrap();
    encoder.finish().unwrap()
}

pub fn gunzip(bytes: &[u8]) -> Vec<u8> {
    let mut content = Vec::new();
    GzDecoder::new(bytes).read_to_end(&mut content).unwrap();
    content
}
