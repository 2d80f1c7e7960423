//! A control plane and a controller, with the settings that users get.

use std::collections::BTreeMap;
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::Instant;

use futures::{StreamExt, stream};
use kube::api::{DynamicObject, Patch};
use kube::{Api, Client, ResourceExt};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{
    ApiProxy, Cluster, Controller, Namespace, Repo, block_on, connect, is_ready, resource_of, scratch, tools_dir,
};
use crate::usage::Usage;
use crate::watch::Watch;

pub const TERRAFORM: &str = "Terraform";
pub const GIT_REPOSITORY: &str = "GitRepository";
pub const SOURCE: &str = "source";
/// The default of `--concurrent`.
pub const SLOTS: usize = 4;
pub const REQUESTS_AT_ONCE: usize = 16;

pub struct Site {
    pub cluster: Cluster,
    pub client: Client,
    /// Of the CLI, in runners and bare alike. It has none of the tests' shortcuts.
    pub environment: BTreeMap<&'static str, String>,
    folder: TempDir,
}

impl Site {
    pub fn start() -> Self {
        Self::with(Cluster::start(), false)
    }

    /// One whose runners note each start of the CLI, for [`Self::cli_starts`].
    pub fn counting() -> Self {
        Self::with(Cluster::start(), true)
    }

    pub fn counting_behind_proxy() -> (Self, ApiProxy) {
        let (cluster, proxy) = Cluster::behind_proxy();
        (Self::with(cluster, true), proxy)
    }

    fn with(cluster: Cluster, is_counting: bool) -> Self {
        let (folder, tools) = (scratch(), tools_dir());
        let config = folder.path().join("tofurc");
        let mirror = |name| format!("  filesystem_mirror {{ path = {} }}\n", json!(tools.join(name)));
        fs::write(
            &config,
            format!("provider_installation {{\n{}{}}}\n", mirror("providers"), mirror("bench-providers")),
        )
        .unwrap();
        let environment = BTreeMap::from([
            ("TF_CLI_CONFIG_FILE", config.display().to_string()),
            ("AWS_EC2_METADATA_DISABLED", "true".into()),
            ("CHECKPOINT_DISABLE", "1".into()),
            ("FURROW_ENGINE", "tofu".into()),
        ]);
        let mut defaults = json!({"env": environment});
        if is_counting {
            defaults["env"]["PATH"] = json!(folder.path());
            write_counting_cli(folder.path());
        }
        let site = Self { client: connect(&cluster.kubeconfig()), cluster, environment, folder };
        fs::write(site.defaults(), defaults.to_string()).unwrap();
        site.stop();
        site.resume();
        site
    }

    pub fn controller(&self) -> &Controller {
        self.cluster.controller()
    }

    pub fn usage(&self) -> Usage {
        Usage(self.controller().pid())
    }

    pub fn stop(&self) {
        self.controller().stop();
    }

    /// Starts the controller, and waits until it is ready.
    pub fn resume(&self) {
        self.controller().start_with(&["--runner-defaults", self.defaults().to_str().unwrap()]);
    }

    fn defaults(&self) -> PathBuf {
        self.folder.path().join("runner-defaults.yaml")
    }

    /// The subcommand and the folder of each start of the CLI so far.
    pub fn cli_starts(&self) -> Vec<(String, String)> {
        let log = fs::read_to_string(self.folder.path().join("tofu.starts")).unwrap_or_default();
        log.lines().filter_map(|line| line.split_once(' ')).map(|(word, rest)| (word.into(), rest.into())).collect()
    }

    pub fn api(&self, kind: &str, namespace: &str) -> Api<DynamicObject> {
        Api::namespaced_with(self.client.clone(), namespace, &resource_of(kind))
    }

    pub fn everywhere(&self, kind: &str) -> Api<DynamicObject> {
        Api::all_with(self.client.clone(), &resource_of(kind))
    }

    /// A new namespace with a source for `repo`.
    pub fn namespace(&self, repo: &Repo) -> Namespace {
        let ns = self.cluster.namespace();
        ns.apply(source(&repo.url()));
        ns
    }

    /// Makes one object for `module`, and waits until it is applied.
    pub fn converge(&self, module: &str) -> Converged {
        let repo = Repo::http();
        repo.commit(&[("module/main.tf", module)]);
        self.converge_on(repo)
    }

    /// The same for what `repo` has in `module/`.
    pub fn converge_on(&self, repo: Repo) -> Converged {
        let ns = self.namespace(&repo);
        let watch = |kind| Watch::start(self.api(kind, ns.name()));
        let (objects, sources) = (watch(TERRAFORM), watch(GIT_REPOSITORY));
        ns.apply(object(Converged::NAME, "module"));
        objects.until(is_ready);
        Converged { ns, repo, objects, sources }
    }

    /// Asks for a check of every object in the namespace. Gives a test of whether an object has had it.
    pub fn request_all(&self, namespace: &str, names: &[String]) -> impl Fn(&Value) -> bool + use<> {
        let (api, token) = (self.api(TERRAFORM, namespace), jiff::Timestamp::now().to_string());
        let patch = Patch::Merge(json!({"metadata": {"annotations": {"reconcile.fluxcd.io/requestedAt": token}}}));
        block_on(stream::iter(names).for_each_concurrent(REQUESTS_AT_ONCE, async |name| {
            api.patch(name, &Default::default(), &patch).await.unwrap();
        }));
        move |object| is_ready(object) && object["status"]["lastHandledReconcileAt"] == token
    }

    pub fn names(&self, namespace: &str) -> Vec<String> {
        let objects = block_on(self.api(TERRAFORM, namespace).list_metadata(&Default::default())).unwrap();
        objects.iter().map(ResourceExt::name_any).collect()
    }
}

/// An applied object that is alone in its namespace.
pub struct Converged {
    pub ns: Namespace,
    pub repo: Repo,
    pub objects: Watch,
    sources: Watch,
}

impl Converged {
    pub const NAME: &str = "original";

    /// The seconds from a request to its answer in the status.
    pub fn check(&self) -> f64 {
        let start = Instant::now();
        let token = self.ns.request_reconcile(TERRAFORM, Self::NAME);
        let end = self.objects.until(|it| is_ready(it) && it["status"]["lastHandledReconcileAt"] == token);
        (end - start).as_secs_f64()
    }

    /// Commits `module` and has it fetched. Gives its revision, and when the source's status showed that.
    pub fn push(&self, module: &str) -> (String, Instant) {
        let revision = revision(&self.repo.commit(&[("module/main.tf", module)]));
        self.ns.request_reconcile(GIT_REPOSITORY, SOURCE);
        let at = self.sources.until(|it| it["status"]["artifact"]["revision"] == revision);
        (revision, at)
    }

    pub fn until_applied(&self, revision: &str) -> Instant {
        self.objects.until(|it| is_ready(it) && it["status"]["lastAppliedRevision"] == revision)
    }

    /// The seconds from the artifact with `module` to the status that says it is applied.
    pub fn change(&self, module: &str) -> f64 {
        let (revision, fetched) = self.push(module);
        (self.until_applied(&revision) - fetched).as_secs_f64()
    }
}

pub fn revision(commit: &str) -> String {
    format!("main@sha1:{commit}")
}

/// Intervals are long, so that nothing falls due by itself.
pub fn source(url: &str) -> Value {
    json!({
        "apiVersion": "source.toolkit.fluxcd.io/v1", "kind": GIT_REPOSITORY, "metadata": {"name": SOURCE},
        "spec": {"url": url, "ref": {"branch": "main"}, "interval": "24h"},
    })
}

pub fn object(name: &str, path: &str) -> Value {
    json!({
        "apiVersion": "infra.contrib.fluxcd.io/v1alpha2", "kind": TERRAFORM, "metadata": {"name": name},
        "spec": {
            "sourceRef": {"kind": GIT_REPOSITORY, "name": SOURCE},
            "path": path, "interval": "24h", "approvePlan": "auto",
        },
    })
}

fn write_counting_cli(folder: &Path) {
    let script = folder.join("tofu");
    std::os::unix::fs::symlink(tools_dir().join("bin/tofu"), folder.join("tofu.real")).unwrap();
    fs::write(&script, "#!/bin/sh\necho \"$1 $PWD\" >>\"$0.starts\"\nexec \"$0.real\" \"$@\"\n").unwrap();
    fs::set_permissions(script, Permissions::from_mode(0o755)).unwrap();
}
