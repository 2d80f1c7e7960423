//! Where state is kept: other names in the cluster, and backends of the object's own.

use std::net::Ipv4Addr;

use serde_json::{Value, json};

use super::stack::{KIND, NAME, STATE, Stack, env_from, gunzip, pending};
use crate::support::{HttpBackend, Moto, Run, Scripted, Web, condition, is_ready};

fn http_config(server: &Web<HttpBackend>) -> Value {
    let settings = ["address", "lock_address", "unlock_address"].map(|name| format!("{name} = \"{}\"\n", server.url()));
    json!({"customConfiguration": format!("backend \"http\" {{\n{}}}", settings.concat())})
}

/// Plans, approves, applies, checks and destroys, with `stored` giving the backend's state.
fn assert_whole_life(stack: &Stack, mut spec: Value, stored: impl Fn() -> Value) {
    let more =
        json!({"destroyResourcesOnDeletion": true, "enableInventory": true, "writeOutputsToSecret": {"name": "out"}});
    spec.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    stack.create(spec);
    let id = stack.wait_plan("");
    assert_eq!(stack.note(), None);
    let plans = || stack.commands().iter().filter(|command| *command == "plan").count();
    stack.approve(&id);
    let object = stack.wait_applied(&id);
    assert_eq!((plans(), stack.creations()), (1, 1), "it was not the saved plan that was applied");
    assert_eq!(stored()["outputs"]["note"]["value"], "hello 1");
    assert_eq!(stack.ns.secret("out")["note"], "hello 1");
    assert_eq!(object["status"]["inventory"]["entries"][0]["t"], "local_file");
    assert_eq!(stack.ns.try_get("Secret", STATE), None);
    assert_eq!(condition(&stack.check(), "Ready").reason, "NoDrift");

    stack.ns.delete(KIND, NAME);
    stack.wait_gone();
    assert_eq!((stack.note(), stored()["resources"].take()), (None, json!([])));
}

#[test]
fn a_module_on_an_http_backend_is_planned_approved_applied_and_destroyed() {
    let (server, stack) = (Web::<HttpBackend>::start(), Stack::new());
    let stored = || serde_json::from_str(server.data().state.as_ref().unwrap()).unwrap();
    assert_whole_life(&stack, json!({"backendConfig": http_config(&server)}), stored);
}

#[test]
fn so_is_a_module_with_its_own_s3_backend_in_a_workspace() {
    let (moto, stack) = (Moto::start(Ipv4Addr::LOCALHOST.into()), Stack::new());
    moto.s3("PUT", "states");
    let backend = r#"terraform {
      backend "s3" {
        key                         = "app"
        region                      = "us-east-1"
        use_path_style              = true
        skip_credentials_validation = true
        skip_metadata_api_check     = true
        skip_requesting_account_id  = true
      }
    }"#;
    stack.push(&[("infra/backend.tf", backend)]);
    stack.apply_config_map(
        "bucket",
        json!({"bucket": "states", "endpoints": format!("{{s3={:?}}}", moto.url()), "no": ""}),
    );
    stack.ns.apply_secret("keys", &[("access_key", "test-key-id"), ("secret_key", "test-secret-key")]);
    let from = json!([{"kind": "ConfigMap", "name": "bucket", "keys": ["bucket", "endpoints"]}, {"kind": "Secret", "name": "keys"}]);
    let spec = json!({"backendConfig": {"disable": true}, "backendConfigsFrom": from, "workspace": "Stage_1"});
    assert_whole_life(&stack, spec, || {
        assert!(!stack.runner_log().contains("test-secret-key"));
        serde_json::from_str(&moto.s3("GET", "states/env:/Stage_1/app")).unwrap()
    });
}

#[test]
fn a_lock_in_another_backend_is_named_and_broken_only_as_the_spec_says() {
    let (server, stack) = (Web::<HttpBackend>::start(), Stack::new());
    let lock = |id: &str, who: &str| server.data().lock = Some(json!({"ID": id, "Who": who, "Operation": "apply"}));
    lock("first", "someone@laptop");
    let tfstate = json!({"forceUnlock": "auto", "lockTimeout": "1ms"});
    stack.create(json!({"backendConfig": http_config(&server), "tfstate": tfstate}));
    stack.wait_failed("someone@laptop");
    assert_eq!(stack.object()["status"]["lock"]["pending"], "first");
    assert!(stack.runner_log().contains("-lock-timeout=1ms"));

    stack.edit(json!({"plan": {"lock": false}}));
    let unlocked = stack.wait_plan("");
    assert!(server.data().lock.is_some());
    stack.edit(json!({"plan": null, "tfstate": {"forceUnlock": "yes", "lockIdentifier": "first"}}));
    stack.wait_plan(&unlocked);
    assert!(stack.object()["status"]["lock"].is_null());

    lock("second", "runner@app-tf-runner");
    stack.edit(
        json!({"approvePlan": "auto", "tfstate": {"forceUnlock": "auto"}, "vars": stack.vars(json!({"word": "bye"}))}),
    );
    stack.wait_note("bye 1");

    lock("third", "runner@app-tf-runner");
    stack.edit(json!({"plan": {"lock": false}, "vars": stack.vars(json!({"word": "again"}))}));
    stack.wait_note("again 1");
}

#[test]
fn a_state_that_is_found_in_a_backend_or_lost_from_it_is_held() {
    let stack = Stack::new();
    stack.laptop().tofu(&["apply", "-auto-approve"]).succeeds();
    let config = json!({"secretSuffix": NAME, "configPath": stack.ns.kubeconfig()});
    stack.apply_config_map("where", json!({}));
    stack.create(json!({
        "approvePlan": "auto", "vars": stack.vars(json!({"word": "bye"})), "backendConfig": config,
        "backendConfigsFrom": [{"kind": "ConfigMap", "name": "where"}],
    }));
    stack.approve(&stack.wait_held("Takeover").0);
    stack.wait_note("bye 1");
    assert_eq!(stack.state()["outputs"]["note"]["value"], "bye 1");

    stack.apply_config_map("where", json!({"secret_suffix": "typo"}));
    stack.wait_held("StateMoved");
    stack.apply_config_map("where", json!({}));
    assert!(stack.wait("find its state again", is_ready)["status"]["plan"]["hold"].is_null());
    assert_eq!(stack.creations(), 2);
}

#[test]
fn a_state_that_the_backend_refuses_is_rescued() {
    let (server, stack) = (Web::<HttpBackend>::start(), Stack::new());
    server.data().refuses_writes = true;
    stack.create(json!({"approvePlan": "auto", "retryInterval": "1s", "backendConfig": http_config(&server)}));
    let (_, message) = stack.wait_held("StateNotSaved");
    let rescued = gunzip(&stack.ns.secret_bytes(message.rsplit('"').nth(1).unwrap())["tfstate"]);

    server.data().state = String::from_utf8(rescued).ok();
    let object = stack.check();
    assert!(is_ready(&object) && object["status"]["plan"]["hold"].is_null(), "{object}");
    assert_eq!(stack.creations(), 1);
}

#[test]
fn a_state_that_would_go_with_the_runner_is_refused() {
    let stack = Stack::new();
    stack.create(json!({"approvePlan": "auto", "backendConfig": {"disable": true}}));
    stack.wait_failed("the state would be lost with the runner");
    let on_a_volume = format!("backend \"local\" {{ path = {:?} }}", stack.file("state"));
    stack.edit(json!({"backendConfig": {"disable": false, "customConfiguration": on_a_volume}}));
    stack.wait_note("hello 1");
    assert!(stack.file("state").exists());
}

#[test]
fn cloud_sends_the_cli_to_its_host_and_keeps_its_token_out_of_sight() {
    // It speaks no TLS, which is as far as a test gets without the service.
    let (server, stack) = (Web::<Scripted>::start(), Stack::new());
    let host = format!("localhost:{}", server.address.port());
    stack.create(
        json!({"cloud": {"organization": "o", "hostname": host, "token": "cloud-token", "workspaces": {"name": "w"}}}),
    );
    let ready = stack.wait_failed(&format!("https://{host}/.well-known/terraform.json"));
    assert!(!format!("{ready:?} {}", stack.runner_log()).contains("cloud-token"));
}

#[test]
fn a_workspace_a_suffix_and_labels_name_the_state_and_a_move_is_held() {
    let stack = Stack::new();
    stack.push(&[("infra/more.tf", r#"output "workspace" { value = terraform.workspace }"#)]);
    let config = json!({"secretSuffix": "shared", "inClusterConfig": true, "labels": {"team": "a"}});
    let stack = stack
        .apply_first(json!({"workspace": "dev", "backendConfig": config, "writeOutputsToSecret": {"name": "out"}}));
    let labels = stack.ns.get("Secret", "tfstate-dev-shared")["metadata"]["labels"].take();
    assert_eq!(
        json!([labels["team"], labels["tfstateWorkspace"], labels["tfstateSecretSuffix"]]),
        json!(["a", "dev", "shared"])
    );
    stack.ns.get("Secret", "tfplan-dev-app");

    stack.edit(json!({"workspace": "typo"}));
    stack.wait_held("StateMoved");
    assert_eq!((stack.ns.secret("out")["workspace"].as_str(), stack.creations()), ("dev", 1));
    stack.edit(json!({"workspace": "dev"}));
    assert!(stack.wait("find its state again", is_ready)["status"]["plan"]["hold"].is_null());
}

#[test]
fn a_second_object_on_a_state_may_only_plan() {
    let stack = Stack::applied(json!({}));
    stack.ns.apply_secret("env", &[("TF_VAR_word", "other")]);
    let config = json!({"secretSuffix": NAME, "inClusterConfig": true});
    let mut second =
        stack.manifest(json!({"approvePlan": "auto", "backendConfig": config, "runnerPodTemplate": env_from("env")}));
    second["metadata"]["name"] = json!("second");
    stack.ns.apply(second);
    assert_eq!(stack.ns.wait_failed(KIND, "second", r#""app" writes this state"#).reason, "StateInUse");

    stack.ns.patch(KIND, "second", json!({"spec": {"planOnly": true}}));
    let object = stack.ns.wait_for(KIND, "second", "plan", |it| pending(it).is_some());
    assert_eq!(object["status"]["plan"]["summary"]["destroy"], 1);

    stack.ns.patch(KIND, "second", json!({"spec": {"planOnly": false}}));
    stack.ns.wait_failed(KIND, "second", "writes this state");
    stack.ns.delete(KIND, NAME);
    stack.ns.wait_for(KIND, "second", "inherit it", |it| it["status"]["plan"]["hold"]["reason"] == "Takeover");
    assert_eq!(stack.note().unwrap(), "hello 1");
}
