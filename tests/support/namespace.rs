//! One test's namespace. Objects are JSON, and kinds are named as in manifests: `"Terraform"`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use kube::api::{ApiResource, DynamicObject, GroupVersionKind, Patch, PatchParams};
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::{Api, Client, Config, ResourceExt};
use serde::Deserialize;
use serde_json::{Value, json};

use super::wait::poll;
use super::{Condition, Event, TIMEOUT, block_on, condition, is_ready, kubectl};

type Logs = Box<dyn Fn(&Namespace) -> String + Send + Sync>;

/// When dropped it deletes its sources and `Terraform` objects, destroying nothing, so that they
/// take no time from later tests. If the test has failed, it first prints Events and logs.
pub struct Namespace {
    name: String,
    kubeconfig: PathBuf,
    client: Client,
    logs: Logs,
    timeout: Duration,
}

impl Namespace {
    pub fn create(kubeconfig: &Path) -> Self {
        let client = connect(kubeconfig);
        let api = Api::<DynamicObject>::all_with(client.clone(), &resource("v1", "Namespace"));
        let manifest = json!({"metadata": {"generateName": "test-"}});
        let manifest = serde_json::from_value(manifest).unwrap();
        let created = block_on(api.create(&Default::default(), &manifest)).unwrap();
        Self::with_client(client, kubeconfig, &created.name_any())
    }

    /// A namespace that is there already.
    pub fn open(kubeconfig: &Path, name: &str) -> Self {
        Self::with_client(connect(kubeconfig), kubeconfig, name)
    }

    fn with_client(client: Client, kubeconfig: &Path, name: &str) -> Self {
        Self {
            name: name.to_owned(),
            kubeconfig: kubeconfig.to_owned(),
            client,
            logs: Box::new(|_| String::new()),
            timeout: TIMEOUT,
        }
    }

    /// Sets where the logs come from that a failed test prints.
    pub fn with_logs(mut self, logs: impl Fn(&Self) -> String + Send + Sync + 'static) -> Self {
        self.logs = Box::new(logs);
        self
    }

    /// Sets how long each wait may take.
    pub fn with_timeout(mut self, timeout: Duration) -> Self {
        self.timeout = timeout;
        self
    }

    pub fn timeout(&self) -> Duration {
        self.timeout
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn kubeconfig(&self) -> &Path {
        &self.kubeconfig
    }

    /// For what the methods here don't cover. It is too slow to poll with.
    pub fn kubectl(&self) -> Command {
        let mut command = kubectl(&self.kubeconfig);
        command.args(["--namespace", &self.name]);
        command
    }

    /// Applies YAML documents or a `json!` value, on the server's side.
    #[track_caller]
    pub fn apply(&self, manifests: impl ToString) {
        if let Err(error) = self.try_apply(manifests) {
            panic!("cannot apply: {error}");
        }
    }

    /// Gives the API server's message if it refuses.
    pub fn try_apply(&self, manifests: impl ToString) -> Result<(), String> {
        let params = PatchParams::apply("test").force().validation_strict();
        for document in serde_yaml::Deserializer::from_str(&manifests.to_string()) {
            let object = Value::deserialize(document).expect("the manifest is not YAML");
            if object.is_null() {
                continue;
            }
            let text = |pointer| object.pointer(pointer).and_then(Value::as_str).expect(pointer);
            let api = self.api_in(text("/apiVersion"), text("/kind"));
            block_on(api.patch(text("/metadata/name"), &params, &Patch::Apply(&object))).map_err(
                |error| match error {
                    kube::Error::Api(status) => status.message,
                    other => other.to_string(),
                },
            )?;
        }
        Ok(())
    }

    /// Creates or replaces a Secret.
    #[track_caller]
    pub fn apply_secret(&self, name: &str, data: &[(&str, &str)]) {
        let encode = |(key, value): &(&str, &str)| (key.to_string(), BASE64_STANDARD.encode(value));
        let data: BTreeMap<_, _> = data.iter().map(encode).collect();
        let metadata = json!({"name": name});
        self.apply(json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": data}));
    }

    #[track_caller]
    pub fn get(&self, kind: &str, name: &str) -> Value {
        match self.try_get(kind, name) {
            Some(object) => object,
            None => panic!("there is no {kind} {name}"),
        }
    }

    #[track_caller]
    pub fn try_get(&self, kind: &str, name: &str) -> Option<Value> {
        block_on(self.api(kind).get_opt(name)).unwrap().map(|object| json!(object))
    }

    #[track_caller]
    pub fn list(&self, kind: &str) -> Vec<Value> {
        let objects = block_on(self.api(kind).list(&Default::default())).unwrap();
        objects.iter().map(|object| json!(object)).collect()
    }

    /// A JSON merge patch: `null` removes a field. Gives the changed object.
    #[track_caller]
    pub fn patch(&self, kind: &str, name: &str, patch: Value) -> Value {
        let params = PatchParams::default().validation_strict();
        json!(block_on(self.api(kind).patch(name, &params, &Patch::Merge(patch))).unwrap())
    }

    #[track_caller]
    pub fn annotate(&self, kind: &str, name: &str, key: &str, value: &str) {
        self.patch(kind, name, json!({"metadata": {"annotations": {key: value}}}));
    }

    /// Asks for a reconcile now, and gives what `status.lastHandledReconcileAt` will say.
    #[track_caller]
    pub fn request_reconcile(&self, kind: &str, name: &str) -> String {
        let token = jiff::Timestamp::now().to_string();
        self.annotate(kind, name, "reconcile.fluxcd.io/requestedAt", &token);
        token
    }

    /// Asks for a reconcile, and waits until it has been handled.
    #[track_caller]
    pub fn reconcile(&self, kind: &str, name: &str) -> Value {
        let token = self.request_reconcile(kind, name);
        self.wait_for(kind, name, "handle a reconcile request", |object| {
            // A hook's later request may have taken this one's place.
            let (handled, annotations) =
                (&object["status"]["lastHandledReconcileAt"], &object["metadata"]["annotations"]);
            *handled == token || (handled.is_string() && *handled == annotations["reconcile.fluxcd.io/requestedAt"])
        })
    }

    /// Asks for the deletion, and doesn't wait for it.
    #[track_caller]
    pub fn delete(&self, kind: &str, name: &str) {
        let _ = block_on(self.api(kind).delete(name, &Default::default())).unwrap();
    }

    /// Deletes it, and waits until its finalizers have let it go.
    #[track_caller]
    pub fn remove(&self, kind: &str, name: &str) {
        self.delete(kind, name);
        self.wait_gone(kind, name);
    }

    /// A Secret's data as text; bytes that aren't UTF-8 are replaced.
    #[track_caller]
    pub fn secret(&self, name: &str) -> BTreeMap<String, String> {
        let as_text = |(key, bytes): (_, Vec<u8>)| (key, String::from_utf8_lossy(&bytes).into());
        self.secret_bytes(name).into_iter().map(as_text).collect()
    }

    #[track_caller]
    pub fn secret_bytes(&self, name: &str) -> BTreeMap<String, Vec<u8>> {
        let secret = self.get("Secret", name);
        let data = secret["data"].as_object().into_iter().flatten();
        let decode = |value: &Value| BASE64_STANDARD.decode(value.as_str().unwrap()).unwrap();
        data.map(|(key, value)| (key.clone(), decode(value))).collect()
    }

    /// An object's Events, oldest first.
    #[track_caller]
    pub fn events(&self, kind: &str, name: &str) -> Vec<Event> {
        let mut events = self.list("Event");
        events.retain(|event| event["involvedObject"]["kind"] == kind && event["involvedObject"]["name"] == name);
        events.sort_by_key(|event| event["eventTime"].to_string());
        events.iter().map(Event::from_core_v1).collect()
    }

    /// Waits until the object exists and `holds`, and gives it. `what` completes "waiting for the
    /// object to".
    #[track_caller]
    pub fn wait_for(&self, kind: &str, name: &str, what: &str, mut holds: impl FnMut(&Value) -> bool) -> Value {
        self.wait(kind, name, what, || self.try_get(kind, name).filter(&mut holds))
    }

    /// Waits until `Ready` is true for the present spec.
    #[track_caller]
    pub fn wait_ready(&self, kind: &str, name: &str) -> Value {
        self.wait_for(kind, name, "be ready", is_ready)
    }

    /// Waits until `Ready` is false with `words` in its message.
    #[track_caller]
    pub fn wait_failed(&self, kind: &str, name: &str, words: &str) -> Condition {
        let object = self.wait_for(kind, name, &format!("fail with {words:?}"), |object| {
            let ready = condition(object, "Ready");
            ready.status == "False" && ready.message.contains(words)
        });
        condition(&object, "Ready")
    }

    #[track_caller]
    pub fn wait_gone(&self, kind: &str, name: &str) {
        self.wait(kind, name, "be gone", || self.try_get(kind, name).is_none().then_some(()));
    }

    #[track_caller]
    pub fn wait_event(&self, kind: &str, name: &str, reason: &str) -> Event {
        self.wait(kind, name, &format!("have an Event {reason}"), || {
            self.events(kind, name).into_iter().rfind(|event| event.reason == reason)
        })
    }

    #[track_caller]
    fn wait<T>(&self, kind: &str, name: &str, what: &str, attempt: impl FnMut() -> Option<T>) -> T {
        if let Some(value) = poll(self.timeout, attempt) {
            return value;
        }
        let seen = self.try_get(kind, name).map_or("it does not exist".into(), |mut object| {
            object["metadata"]["managedFields"].take();
            serde_yaml::to_string(&object).unwrap()
        });
        panic!("timed out waiting for {kind} {name} to {what}:\n{seen}");
    }

    fn api(&self, kind: &str) -> Api<DynamicObject> {
        Api::namespaced_with(self.client.clone(), &self.name, &resource_of(kind))
    }

    fn api_in(&self, api_version: &str, kind: &str) -> Api<DynamicObject> {
        Api::namespaced_with(self.client.clone(), &self.name, &resource(api_version, kind))
    }

    /// Never panics, as it runs while a test unwinds.
    async fn all(&self, kind: &str) -> Vec<DynamicObject> {
        let objects = self.api(kind).list(&Default::default()).await;
        objects.map(|list| list.items).unwrap_or_default()
    }

    fn print_report(&self) {
        eprintln!("--- namespace {}", self.name);
        for kind in ["GitRepository", "Terraform", "PullRequestPlanner"] {
            for object in block_on(self.all(kind)) {
                eprintln!("{kind} {}: {}", object.name_any(), object.data["status"]);
            }
        }
        for event in block_on(self.all("Event")) {
            let about = &event.data["involvedObject"]["name"];
            eprintln!("{about} {:?}", Event::from_core_v1(&event.data));
        }
        eprintln!("{}", (self.logs)(self));
    }

    async fn remove_all(&self, kind: &str) {
        let (api, params) = (self.api(kind), PatchParams::default());
        let suspend = Patch::Merge(json!({"spec": {"suspend": true}}));
        let release = Patch::Merge(json!({"metadata": {"finalizers": null}}));
        for name in self.all(kind).await.iter().map(ResourceExt::name_any) {
            let _ = api.patch(&name, &params, &suspend).await;
            let _ = api.delete(&name, &Default::default()).await;
            let _ = api.patch(&name, &params, &release).await;
        }
    }
}

impl Drop for Namespace {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.print_report();
        }
        block_on(self.remove_all("PullRequestPlanner"));
        block_on(self.remove_all("Terraform"));
        block_on(self.remove_all("GitRepository"));
    }
}

pub fn connect(kubeconfig: &Path) -> Client {
    let kubeconfig = Kubeconfig::read_from(kubeconfig).unwrap();
    block_on(async {
        let options = KubeConfigOptions::default();
        let mut config = Config::from_custom_kubeconfig(kubeconfig, &options).await.unwrap();
        config.proxy_url = None;
        config.try_into().unwrap()
    })
}

pub fn resource_of(kind: &str) -> ApiResource {
    let api_version = match kind {
        "Terraform" => "infra.contrib.fluxcd.io/v1alpha2",
        "GitRepository" | "OCIRepository" | "Bucket" | "ExternalArtifact" => "source.toolkit.fluxcd.io/v1",
        "Notifier" | "Freeze" | "PullRequestPlanner" => "furrow.dev/v1alpha1",
        "Application" | "AppProject" => "argoproj.io/v1alpha1",
        "Lease" => "coordination.k8s.io/v1",
        "Deployment" => "apps/v1",
        "Role" | "RoleBinding" => "rbac.authorization.k8s.io/v1",
        _ => "v1",
    };
    resource(api_version, kind)
}

fn resource(api_version: &str, kind: &str) -> ApiResource {
    let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
    ApiResource::from_gvk(&GroupVersionKind::gvk(group, version, kind))
}
