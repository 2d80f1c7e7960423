//! Variables in all their forms, templates, and files from Secrets.

use std::fs;

use serde_json::{Value, json};

use super::stack::{KIND, NAME, Stack};
use crate::support::{Run, is_ready, tools_dir};

/// Declares each variable, given as its name and the inside of its block, and outputs it.
fn echoing(variables: &[(&str, &str)]) -> Stack<'static> {
    let block = |(name, inside): &(&str, &str)| {
        format!("variable \"{name}\" {{ {inside} }}\noutput \"{name}\" {{ value = var.{name} }}\n")
    };
    let stack = Stack::new();
    stack.push(&[("infra/echo.tf", &variables.iter().map(block).collect::<String>())]);
    stack
}

fn output(stack: &Stack, name: &str) -> Value {
    stack.state()["outputs"][name]["value"].take()
}

#[test]
fn each_form_beats_the_one_before() {
    let stack = echoing(&[("values", ""), ("a", ""), ("b", ""), ("c", ""), ("d", ""), ("e", "")]);
    stack.push(&[
        ("env/first.tfvars.json", "\u{feff}{\"d\": \"first file\",\r\n\"e\": \"first file\"}"),
        ("env/é 2.tfvars", "e = \"last file\""),
    ]);
    stack.apply_config_map("settings", json!({"b": "config map", "c": "config map", "d": "config map"}));
    stack.ns.apply_secret("secret", &[("renamed", "from secret"), ("unlisted", "unused")]);
    let vars = stack.vars(json!({"a": "vars", "b": "vars"}));
    let stack = stack.apply_first(json!({
        "values": {"lowest": true}, "vars": vars, "tfVarsFiles": ["env/first.tfvars.json", "./env/é 2.tfvars"],
        "varsFrom": [
            {"kind": "ConfigMap", "name": "settings"},
            {"kind": "Secret", "name": "secret", "varsKeys": ["renamed:c"]},
            {"kind": "Secret", "name": "absent", "optional": true},
        ],
    }));
    let outputs = ["values", "a", "b", "c", "d", "e"].map(|name| output(&stack, name));
    assert_eq!(
        json!(outputs),
        json!([{"lowest": true}, "vars", "config map", "from secret", "first file", "last file"])
    );
    assert!(!stack.runner_log().contains("from secret"));

    stack.push(&[("env/é 2.tfvars", "e = \"edited\"")]);
    stack.wait("follow the file", |_| output(&stack, "e") == "edited");
    stack.edit(json!({"tfVarsFiles": ["env"]}));
    stack.wait_failed(r#""env" in spec.tfVarsFiles is not a file"#);
}

#[test]
fn a_change_to_a_secret_or_config_map_starts_a_run() {
    let stack = echoing(&[("own_name", "")]);
    stack.ns.apply_secret("secret", &[("word", "hello")]);
    let mut vars = stack.vars(json!({}));
    vars.as_array_mut().unwrap().extend([
        json!({"name": "word", "valueFrom": {"secretKeyRef": {"name": "secret", "key": "word"}}}),
        json!({"name": "own_name", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}}),
    ]);
    let later = json!([{"kind": "ConfigMap", "name": "later", "optional": true}]);
    let stack = stack.apply_first(json!({"vars": vars, "varsFrom": later}));
    assert_eq!(output(&stack, "own_name"), NAME);

    stack.ns.apply_secret("secret", &[("word", "changed")]);
    stack.wait_note("changed 1");
    stack.apply_config_map("later", json!({"word": "made later"}));
    stack.wait_note("made later 1");
}

#[test]
fn text_becomes_a_list_or_map_where_one_is_declared() {
    let declared = [("zones", "type = list(string)"), ("sizes", "type = map(number)"), ("text", "type = string")];
    let stack = echoing(&declared);
    stack.apply_config_map("settings", json!({"zones": r#"["a", "b"]"#, "sizes": "{ small = 1 }\n", "text": "[1]"}));
    let stack = stack.apply_first(json!({"varsFrom": [{"kind": "ConfigMap", "name": "settings"}]}));
    assert_eq!(json!(declared.map(|(name, _)| output(&stack, name))), json!([["a", "b"], {"small": 1}, "[1]"]));

    stack.ns.apply_secret("secret", &[("zones", r#"["a", "hunter2-secret"]"#)]);
    stack.edit(json!({"varsFrom": [{"kind": "ConfigMap", "name": "settings"}, {"kind": "Secret", "name": "secret"}]}));
    stack.wait("take the Secret", |it| is_ready(it) && output(&stack, "zones")[1] == "hunter2-secret");
    assert!(!stack.runner_log().contains("hunter2"));

    stack.ns.apply_secret("secret", &[]);
    stack.apply_config_map("settings", json!({"zones": "[]\nword = \"smuggled\"", "sizes": "{}", "text": ""}));
    assert_eq!(stack.wait_failed("zones").reason, "VarsGenerationFailed");
}

#[test]
fn a_missing_key_is_named_with_its_secret() {
    let stack = Stack::new();
    stack.ns.apply_secret("secret", &[("other", "")]);
    let specs = [
        json!({"varsFrom": [{"kind": "Secret", "name": "secret", "varsKeys": ["wanted"]}]}),
        json!({"backendConfigsFrom": [{"kind": "Secret", "name": "secret", "keys": ["wanted"]}]}),
        json!({"fileMappings": [{"secretRef": {"name": "secret", "key": "wanted"}, "location": "home", "path": "f"}]}),
    ];
    for spec in specs {
        let field = spec.as_object().unwrap().keys().next().unwrap().clone();
        stack.create(spec);
        stack.wait_failed(&format!(r#"key "wanted" of Secret "secret", which spec.{field} names"#));
    }
}

#[test]
fn values_and_the_main_template_are_rendered() {
    let stack = Stack::new();
    let template = r#"variable "values" {}
        output "values" { value = var.values }
        {{ range .Values.zones }}
        output "zone_{{ . }}" { value = {{ . | upper | quote }} }
        {{ end }}"#;
    stack.push(&[("rendered/main.tf.tpl", template)]);
    stack.ns.apply_secret("net", &[("zones", r#"["a","b"]"#), ("zones__type", "[]"), ("name", "say \"hi\"\\")]);
    stack.create(json!({
        "approvePlan": "auto", "path": "/rendered/", "vars": [], "readInputsFromSecrets": [{"name": "net", "as": "net"}],
        "values": {"zones": "${{ .net.zones }}", "title": "<${{ .net.name }}>"},
    }));
    stack.wait("apply", is_ready);
    assert_eq!(output(&stack, "values"), json!({"zones": ["a", "b"], "title": "<say \"hi\"\\>"}));
    assert_eq!(output(&stack, "zone_b"), "B");

    stack.push(&[("rendered/main.tf.tpl", "\n# {{ .Values.typo }}")]);
    stack.wait_failed("a key that is missing, in line 2");
    stack.push(&[("rendered/main.tf.tpl", "{{ nosuchfunction }}")]);
    assert_eq!(stack.wait_failed("nosuchfunction").reason, "TemplateGenerationFailed");
    stack.edit(json!({"values": {"title": "${{ .net.absent }}"}}));
    assert_eq!(stack.wait_failed("absent").reason, "VarsGenerationFailed");
}

#[test]
fn mapped_files_are_private_and_follow_the_spec() {
    let stack = Stack::new();
    let script =
        r#"{ stat -c %a "$HOME/.keys" "$HOME/.keys/id"; cat "$HOME/.keys/id" mapped/file; } >"$1/seen" 2>&1 || true"#;
    stack.push(&[("infra/made.sh", script)]);
    stack.ns.apply_secret("files", &[("key", "in home\n"), ("file", "in module\n")]);
    let mapping =
        |key, location, path| json!({"secretRef": {"name": "files", "key": key}, "location": location, "path": path});
    let (home, module) = (mapping("key", "home", ".keys/id"), mapping("file", "workspace", "mapped/file"));
    let stack = stack.apply_first(json!({"fileMappings": [home, module]}));
    let seen = || fs::read_to_string(stack.file("seen")).unwrap();
    assert_eq!(seen(), "700\n600\nin home\nin module\n");

    stack.edit(json!({"fileMappings": [home], "vars": stack.vars(json!({"word": "again"}))}));
    stack.wait_note("again 1");
    assert!(seen().contains("mapped/file: No such file"), "{}", seen());
}

#[test]
fn a_warm_runner_keeps_nothing_of_a_mapping_or_template_that_is_gone() {
    let stack = Stack::new();
    stack.push(&[("infra/terraform.tfvars", "word = \"committed\"")]);
    stack.ns.apply_secret("files", &[("auto", "word = \"covered\""), ("listed", "word = \"listed\"")]);
    let mapping =
        |key, path| json!({"secretRef": {"name": "files", "key": key}, "location": "workspace", "path": path});
    let mappings = [mapping("auto", "terraform.tfvars"), mapping("listed", "secret.tfvars")];
    stack.create(json!({"approvePlan": "auto", "fileMappings": mappings, "tfVarsFiles": ["./infra/secret.tfvars"]}));
    stack.wait_note("listed 1");
    stack.edit(json!({"fileMappings": null, "tfVarsFiles": null}));
    stack.wait_note("committed 1");

    stack.repo.git().args(["mv", "infra/main.tf", "infra/note.tf"]).succeeds();
    stack.push(&[("infra/main.tf.tpl", r#"output "rendered" { value = 1 }"#)]);
    stack.wait("render it", |it| is_ready(it) && output(&stack, "rendered") == 1);
    stack.fetch(&stack.repo.remove(&["infra/main.tf.tpl"]));
    stack.wait("drop it", |_| output(&stack, "rendered").is_null());
}

#[test]
fn the_cli_takes_its_configuration_from_a_secret() {
    let stack = Stack::new();
    let mirror = |path: &str| format!("provider_installation {{\n filesystem_mirror {{ path = {path:?} }}\n}}\n");
    stack.ns.apply_secret("cli", &[("wrong.txt", "")]);
    stack.create(json!({"approvePlan": "auto", "cliConfigSecretRef": {"name": "cli"}}));
    stack.wait_failed("must have one key, *.tfrc");

    let empty = stack.cloud.path().to_str().unwrap();
    stack.ns.apply_secret("cli", &[("cli.tfrc", &mirror(empty))]);
    assert!(stack.wait_failed("hashicorp/local").message.contains(empty));
    stack.ns.apply_secret("cli", &[("cli.tfrc", &mirror(tools_dir().join("providers").to_str().unwrap()))]);
    stack.ns.request_reconcile(KIND, NAME);
    stack.wait_note("hello 1");

    stack.edit(json!({"cliConfigSecretRef": {"namespace": "default"}}));
    assert_eq!(stack.wait_failed("cannot access Secret/default/cli").reason, "AccessDenied");
}

#[test]
fn files_and_paths_as_people_write_them_give_the_clean_result() {
    let stack = Stack::new();
    let module =
        "\u{feff}variable \"zones\" {\r\n  type = list(string)\r\n}\r\noutput \"zones\" {\r\n  value = var.zones\r\n}";
    stack.push(&[("réseau privé/main.tf", module)]);
    stack.apply_config_map("settings", json!({"zones": "[\"a\"]\r\n"}));
    for path in ["./réseau privé/", "/réseau privé", "réseau privé"] {
        let from = json!([{"kind": "ConfigMap", "name": "settings"}]);
        stack.create(json!({"approvePlan": "auto", "path": path, "vars": [], "varsFrom": from}));
        stack.wait("apply", is_ready);
        assert_eq!(output(&stack, "zones"), json!(["a"]), "{path}");
    }
}
