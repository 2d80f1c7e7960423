//! A marker goes in by each route that a secret can take, and comes out nowhere that furrow writes text.

use std::fs;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::stack::{KIND, NAME, Stack, gunzip};
use crate::support::{Cluster, HttpOptions, Repo, Scripted, Web, condition, tools_dir};

/// Every marker begins so, and nothing else does.
const MARK: &str = "m4rk3r";
/// The routes whose values the module is given, and prints.
const PRINTED: [&str; 7] = ["vars", "varsfrom", "inputs", "tfvar", "env", "envfrom", "file"];

const MODULE: &str = r#"
variable "cloud" {}
variable "from_vars" {}
variable "from_secret" {}
variable "from_env" {}
variable "values" {}
variable "quoted" { default = "1" }
variable "hidden" { sensitive = true }
locals {
  given = [var.from_vars, var.from_secret, var.values.input, var.from_env, file("mapped")]
  forms = [for value in local.given : "${value} ${base64encode(value)} ${urlencode(value)} ${jsonencode(value)}"]
}
resource "terraform_data" "keyed" {
  for_each = toset(local.given)
  input    = [local.forms, var.hidden, tonumber(var.quoted)]
}
resource "terraform_data" "loud" {
  provisioner "local-exec" {
    command     = "sh ./loud.sh '${var.cloud}'"
    environment = { FORMS = join("\n", local.forms) }
  }
}
resource "random_pet" "named" { prefix = var.from_vars }
output "plain" { value = local.forms }
output "hidden" {
  value     = var.hidden
  sensitive = true
}
output "token" {
  value     = strrev("tuptuo-r3kr4m")
  sensitive = true
}
"#;

const LOUD: &str = r#"{
  echo "$FORMS"
  for value in "$ONE" "$ALL"; do echo "$value"; printf %s "$value" | base64; done
  grep token "$TF_CLI_CONFIG_FILE"
} | tee "$1/printed"
[ -e "$1/mended" ]
"#;

/// With characters that JSON, URLs and HCL each escape.
fn marker(route: &str) -> String {
    format!("{MARK}-{route}-<é & \"q\">")
}

/// Looks at all that furrow has written so far. A status lasts only until the next, so it is called at each stop.
#[track_caller]
fn assert_no_marker(stack: &Stack) {
    let (ns, controller) = (&stack.ns, stack.cluster.controller());
    let mut places =
        vec![("the controller's log".to_owned(), controller.log()), ("the metrics".into(), controller.metrics())];
    places.extend(["Event", "ConfigMap"].map(|kind| (format!("the {kind}s"), json!(ns.list(kind)).to_string())));
    for object in [KIND, "GitRepository"].iter().flat_map(|kind| ns.list(kind)) {
        let name = object["metadata"]["name"].as_str().unwrap();
        places.push((format!("the status of {name}"), object["status"].to_string()));
        places.push((format!("the runner's log of {name}"), controller.runner_log(ns.name(), name)));
    }
    for secret in ns.list("Secret") {
        let Value::Object(metadata) = &secret["metadata"] else { unreachable!() };
        places.push((format!("the metadata of Secret {}", metadata["name"]), json!(metadata).to_string()));
        let name = metadata["name"].as_str().unwrap();
        let unpack = |value: &Value| gunzip(&BASE64_STANDARD.decode(value.as_str().unwrap()).unwrap());
        if secret["metadata"]["labels"]["furrow.dev/role"] == "runs" {
            let values = secret["data"].as_object().unwrap().values();
            places.extend(values.map(|value| (name.to_owned(), String::from_utf8(unpack(value)).unwrap())));
        } else if name.starts_with("furrow-plan-") {
            let companion: Value = serde_json::from_slice(&unpack(&secret["data"]["companion"])).unwrap();
            places.push(("the plan's text".into(), companion["text"].to_string()));
        }
    }
    for (place, text) in places {
        for form in [MARK.to_owned(), BASE64_STANDARD.encode(MARK)] {
            let around =
                |at: usize| &text[text.floor_char_boundary(at.saturating_sub(200))..text.floor_char_boundary(at + 200)];
            assert_eq!(text.find(&form).map(around), None, "a marker is in {place}");
        }
    }
}

fn log_in_to_git(stack: &Stack) {
    let by_secret =
        Repo::http_with(HttpOptions { login: Some(("git", "m4rk3r-git-secret")), ..HttpOptions::default() });
    let by_url =
        Repo::http_with(HttpOptions { login: Some(("m4rk3r-user", "m4rk3r-git-url")), ..HttpOptions::default() });
    stack.ns.apply_secret("git", &[("username", "git"), ("password", "m4rk3r-git-secret")]);
    let url = by_url.url().replace("://", "://m4rk3r-user:m4rk3r-git-url@");
    for (name, repo, mut spec) in [
        ("by-secret", &by_secret, json!({"url": by_secret.url(), "secretRef": {"name": "git"}})),
        ("by-url", &by_url, json!({"url": url})),
    ] {
        repo.commit(&[("main.tf", "")]);
        (spec["interval"], spec["ref"]) = (json!("1h"), json!({"branch": "main"}));
        stack.ns.apply(json!({
            "apiVersion": "source.toolkit.fluxcd.io/v1", "kind": "GitRepository", "metadata": {"name": name}, "spec": spec,
        }));
        stack.ns.wait_ready("GitRepository", name);
    }
    assert_no_marker(stack);

    stack.ns.apply_secret("git", &[("username", "git"), ("password", "m4rk3r-git-wrong")]);
    stack.ns.patch("GitRepository", "by-url", json!({"spec": {"url": url.replace("git-url", "git-wrong")}}));
    for name in ["by-secret", "by-url"] {
        assert_eq!(condition(&stack.ns.reconcile("GitRepository", name), "Ready").status, "False");
    }
    assert_no_marker(stack);
}

fn fail_to_reach_a_backend(stack: &Stack) {
    let server = Web::<Scripted>::start();
    server.data().reply = Some((500, String::new()));
    stack.ns.apply_secret("backend", &[("address", &format!("{}/{MARK}-backend", server.url())), ("retry_max", "0")]);
    let mut manifest = stack.manifest(json!({
        "path": "./empty", "backendConfig": {"customConfiguration": "backend \"http\" {}"},
        "backendConfigsFrom": [{"kind": "Secret", "name": "backend"}],
    }));
    manifest["metadata"]["name"] = json!("remote");
    stack.ns.apply(manifest);
    stack.ns.wait_failed(KIND, "remote", "***");
    assert_eq!(server.data().requests[0].0, format!("/{MARK}-backend"));
    assert_no_marker(stack);
}

fn spec_with_every_route(stack: &Stack) -> Value {
    for (secret, key, route) in [
        ("vars", "key", "vars"),
        ("varsfrom", "from_secret", "varsfrom"),
        ("inputs", "key", "inputs"),
        ("env", "key", "env"),
        ("file", "key", "file"),
    ] {
        stack.ns.apply_secret(secret, &[(key, &marker(route))]);
    }
    stack.ns.apply_secret("envfrom", &[("ALL", &marker("envfrom")), ("TF_VAR_from_env", &marker("tfvar"))]);
    let mirror = fs::read_to_string(tools_dir().join("tofurc")).unwrap();
    let config = format!("{mirror}\ncredentials \"example.com\" {{\n  token = \"{MARK}-cli\"\n}}\n");
    stack.ns.apply_secret("cli", &[("cli.tfrc", &config)]);

    let from = |secret: &str| json!({"secretKeyRef": {"name": secret, "key": "key"}});
    let mut vars = stack.vars(json!({"hidden": format!("{MARK}-sensitive")}));
    vars.as_array_mut().unwrap().push(json!({"name": "from_vars", "valueFrom": from("vars")}));
    json!({
        "vars": vars,
        "varsFrom": [{"kind": "Secret", "name": "varsfrom"}, {"kind": "Secret", "name": "more", "optional": true}],
        "readInputsFromSecrets": [{"name": "inputs", "as": "inputs"}], "values": {"input": "${{ .inputs.key }}"},
        "fileMappings": [{"secretRef": {"name": "file", "key": "key"}, "location": "workspace", "path": "mapped"}],
        "runnerPodTemplate": {"spec": {
            "env": [{"name": "ONE", "valueFrom": from("env")}], "envFrom": [{"secretRef": {"name": "envfrom"}}],
        }},
        "cliConfigSecretRef": {"name": "cli"}, "storeReadablePlan": "human", "enableInventory": true,
        "writeOutputsToSecret": {"name": "out"},
    })
}

#[test]
fn no_secret_reaches_a_log_event_status_config_map_or_metric() {
    let cluster = Cluster::start_with(&["--log-level=trace"]);
    let (stack, hook, site) = (Stack::on(&cluster), Web::<Scripted>::start(), Web::<Scripted>::start());
    stack.push(&[("infra/main.tf", MODULE), ("infra/loud.sh", LOUD), ("empty/main.tf", "")]);
    log_in_to_git(&stack);
    fail_to_reach_a_backend(&stack);

    let mut spec = spec_with_every_route(&stack);
    spec["webhooks"] = json!([{
        "stage": "post-planning", "url": format!("{}/{MARK}-webhook", hook.url()), "payloadType": "PlanOnly",
        "testExpression": "${{ .passed }}", "errorMessageTemplate": "Refused: ${{ .why }}",
    }]);
    spec["healthChecks"] = json!([{"name": "site", "type": "http", "url": site.url() + "/${{ .token }}"}]);
    stack.ns.apply_secret("more", &[("quoted", &marker("quoted"))]);
    stack.create(spec);
    stack.wait_failed(r#"var.quoted is "***""#);
    assert_no_marker(&stack);

    hook.data().reply = Some((502, marker("reply")));
    stack.ns.delete("Secret", "more");
    stack.wait_failed("status 502");
    let (path, plan) = hook.data().requests.remove(0);
    assert!(path.contains(MARK) && plan.contains(&format!("{MARK}-sensitive")), "{path}");
    assert_no_marker(&stack);
    hook.data().reply = Some((200, json!({"passed": false, "why": marker("vars")}).to_string()));
    assert_eq!(condition(&stack.check(), "Ready").message, "Refused: ***");
    assert_no_marker(&stack);

    hook.data().reply = Some((200, json!({"passed": true}).to_string()));
    stack.check();
    let id = stack.wait_plan("");
    let readable = stack.ns.get("ConfigMap", "tfplan-default-app")["data"]["tfplan"].take();
    assert!(readable.as_str().unwrap().contains(r#"terraform_data.keyed["***"]"#), "{readable}");
    assert_no_marker(&stack);

    stack.approve(&id);
    assert!(stack.wait_failed("local-exec provisioner error").message.contains("***"));
    let printed = fs::read_to_string(stack.file("printed")).unwrap();
    for route in PRINTED {
        assert!(
            printed.contains(&marker(route)) && printed.contains(&BASE64_STANDARD.encode(marker(route))),
            "{route}"
        );
    }
    assert!(printed.contains(&format!("{MARK}-cli")) && printed.contains("%26") && printed.contains("\\u0026"));
    assert!(stack.runner_log().contains("(local-exec): *** *** *** \"***\""), "{}", stack.runner_log());
    assert_no_marker(&stack);

    site.data().reply = Some((500, marker("page")));
    fs::write(stack.file("mended"), "").unwrap();
    stack.edit(json!({"approvePlan": "auto"}));
    stack.check();
    stack.wait_failed("HTTP health check error");
    assert_eq!(site.data().requests[0].0, format!("/{MARK}-output"));
    assert_no_marker(&stack);

    site.data().reply = None;
    assert!(stack.check()["status"]["inventory"]["entries"].is_array());
    assert!(stack.state().to_string().contains(&format!(r#""id":"{MARK}-vars"#)), "no id was made of a Secret");
    assert_eq!(stack.ns.secret("out")["hidden"], format!("{MARK}-sensitive"));
    assert!(
        cluster.controller().log().contains("DEBUG") && stack.runner_pid().is_some(),
        "nothing was logged for {NAME}"
    );
    assert_no_marker(&stack);

    // A provider's error quotes a sensitive variable, and a sensitive output that no Secret ever held.
    for value in ["var.hidden", r#"strrev("tuptuo-r3kr4m")"#] {
        let quoting = format!("filename = \"unused\"\ncontent = \"\"\nfile_permission = {value}");
        stack.push(&[("infra/quoting.tf", &format!("resource \"local_file\" \"quoting\" {{\n{quoting}\n}}"))]);
        assert!(stack.wait_failed(&format!("file_permission = {value}")).message.contains("digits: ***"));
        assert_no_marker(&stack);
    }
}
