//! What one tenant's objects and runners can't reach.

use std::fs;

use reqwest::Method;
use serde_json::{Value, json};

use super::stack::{KIND, LEDGER, NAME, Stack};
use crate::support::{block_on, wait_until};

const OK: u16 = 200;
const DISMISSED: u16 = 401;
const RUN_OVER: u16 = 410;

/// What a module's code can read in its own runner.
struct Credential {
    client: reqwest::Client,
    url: String,
    token: String,
}

impl Credential {
    fn of(stack: &Stack) -> Self {
        let folder = stack.cluster.controller().data_dir().join("runners").join(stack.ns.name()).join(NAME);
        let config: Value = serde_json::from_slice(&fs::read(folder.join("runner.json")).unwrap()).unwrap();
        let [ca, url, token] = ["ca", "url", "credential"].map(|field| config[field].as_str().unwrap().to_owned());
        let roots = reqwest::Certificate::from_pem_bundle(ca.as_bytes()).unwrap();
        Self { client: reqwest::Client::builder().no_proxy().tls_certs_only(roots).build().unwrap(), url, token }
    }

    fn ask(&self, method: Method, url: &str, body: &Value) -> u16 {
        let request = self.client.request(method, url).bearer_auth(&self.token).json(body);
        block_on(async { request.send().await }).unwrap().status().as_u16()
    }

    fn artifact(&self, run: &str) -> u16 {
        self.ask(Method::GET, &format!("{}/runs/{run}/artifact", self.url), &Value::Null)
    }

    /// The answers of each route of a run, of the object at `url`.
    fn try_run(&self, url: &str, run: &str) -> [u16; 4] {
        let state = json!({"version": 4, "serial": 99, "lineage": "forged", "resources": []});
        let report = json!({"Applied": {"unhealthy": null}});
        [
            (Method::GET, "artifact", &state),
            (Method::PUT, "state", &state),
            (Method::PUT, "view", &state),
            (Method::POST, "report", &report),
        ]
        .map(|(method, route, body)| self.ask(method, &format!("{url}/runs/{run}/{route}"), body))
    }

    fn next_job(&self, url: &str) -> u16 {
        self.ask(Method::POST, &format!("{url}/next"), &Value::Null)
    }
}

/// Calls `cause`, and gives the run of the apply that then stands halfway.
fn held_run(stack: &Stack, cause: impl FnOnce()) -> String {
    stack.hold_apply(cause);
    let ledger: Value = serde_json::from_str(&stack.ns.secret(LEDGER)["ledger"]).unwrap();
    ledger["apply"]["run"].as_str().unwrap().to_owned()
}

#[test]
fn a_credential_opens_its_own_current_run_alone_and_dies_with_its_runner() {
    let (mine, other) = (Stack::new(), Stack::new());
    let [first, theirs] = [&mine, &other].map(|it| held_run(it, || it.create(json!({"approvePlan": "auto"}))));
    let (credential, their_url) = (Credential::of(&mine), Credential::of(&other).url);
    let neighbour = format!("{}-too", credential.url);
    assert_eq!(credential.artifact(&first), OK);
    assert_eq!(credential.try_run(&credential.url, &theirs), [RUN_OVER; 4]);
    for (url, run) in [(&their_url, &theirs), (&their_url, &first), (&neighbour, &first)] {
        assert_eq!((credential.try_run(url, run), credential.next_job(url)), ([DISMISSED; 4], DISMISSED), "{url}");
    }
    for stack in [&mine, &other] {
        stack.release_apply();
        stack.wait_note("hello 1");
    }

    let second = held_run(&mine, || drop(mine.push(&[("infra/edition", "2")])));
    assert_eq!((credential.artifact(&second), credential.try_run(&credential.url, &first)), (OK, [RUN_OVER; 4]));
    mine.release_apply();
    mine.wait_note("hello 2");
    assert_eq!(credential.try_run(&credential.url, &second), [RUN_OVER; 4]);

    mine.edit(json!({"alwaysCleanupRunnerPod": true}));
    wait_until("the credential to die", || credential.artifact(&second) == DISMISSED);
    let third = held_run(&mine, || drop(mine.push(&[("infra/edition", "3")])));
    assert_eq!(Credential::of(&mine).artifact(&third), OK);
    assert_eq!(credential.try_run(&credential.url, &third), [DISMISSED; 4]);
    assert_eq!(credential.next_job(&credential.url), DISMISSED);
    mine.release_apply();
    mine.wait_note("hello 3");
    assert!([&mine, &other].iter().all(|stack| stack.state()["lineage"] != "forged"));
}

#[test]
fn no_reference_leaves_the_namespace_by_default() {
    let (mine, other) = (Stack::new(), Stack::new());
    let (there, denied) = (other.ns.name(), "cross-namespace references have been disabled");
    other.ns.apply_secret("theirs", &[("cli.tfrc", "")]);
    other.create(json!({"suspend": true}));
    let (path, no_name) = (format!("../../{there}/secrets/theirs"), "not a valid name");
    let source = |kind| json!({"sourceRef": {"kind": kind, "name": NAME, "namespace": there}});
    let references = [
        (source("GitRepository"), denied),
        (json!({"dependsOn": [{"name": NAME, "namespace": there}]}), denied),
        (json!({"cliConfigSecretRef": {"name": "theirs", "namespace": there}}), denied),
        // The other fields have no namespace, and a name can't stand in for one.
        (json!({"varsFrom": [{"kind": "Secret", "name": path}]}), no_name),
        (json!({"vars": [{"name": "a", "valueFrom": {"secretKeyRef": {"name": path, "key": "cli.tfrc"}}}]}), no_name),
        (json!({"readInputsFromSecrets": [{"name": path, "as": "a"}]}), no_name),
        (json!({"backendConfigsFrom": [{"kind": "Secret", "name": path}]}), no_name),
        (
            json!({"fileMappings": [{"secretRef": {"name": path, "key": "cli.tfrc"}, "location": "home", "path": "a"}]}),
            no_name,
        ),
        (json!({"runnerPodTemplate": {"spec": {"envFrom": [{"secretRef": {"name": path}}]}}}), no_name),
    ];
    for (number, (spec, words)) in references.into_iter().enumerate() {
        let (mut manifest, name) = (mine.manifest(spec), format!("object-{number}"));
        manifest["metadata"]["name"] = json!(name);
        manifest["spec"]["destroyResourcesOnDeletion"] = json!(true);
        mine.ns.apply(manifest);
        mine.ns.wait_failed(KIND, &name, words);
        assert_eq!(mine.cluster.controller().runner_pid(mine.ns.name(), &name), None);
    }

    // Nor does a refused reference keep what it names from being deleted.
    assert!(other.ns.get("Secret", "theirs")["metadata"]["finalizers"].is_null());
    for kind in [KIND, "GitRepository"] {
        other.ns.delete(kind, NAME);
        other.ns.wait_gone(kind, NAME);
    }
}
