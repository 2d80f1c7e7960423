//! `furrow state`.

use std::fs;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::user::User;
use crate::support::{Run, condition, is_ready};
use crate::terraform::stack::{STATE, Stack, gzip, pending};

const MODULE: &str = r#"
variable "cloud" {}
variable "from_secret" {}
resource "random_password" "key" { length = 20 }
resource "terraform_data" "site" {
  for_each = toset(["a", "b"])
  input    = { name = each.key, url = "db://${random_password.key.result}", login = var.from_secret }
}
resource "terraform_data" "old" {}
output "key" {
  value     = random_password.key.result
  sensitive = true
}
"#;
const OLD: &str = "resource \"terraform_data\" \"old\" {}\n";

/// Of the plan that `--wait` has waited for.
#[track_caller]
fn assert_no_changes(stack: &Stack) {
    let object = stack.object();
    assert!(is_ready(&object) && pending(&object).is_none() && object["status"]["plan"]["hold"].is_null(), "{object}");
    assert_eq!(condition(&object, "Plan").reason, "TerraformPlannedNoChanges");
}

#[test]
fn after_rm_rollback_and_mv_the_next_plan_is_empty() {
    let stack = Stack::new();
    let user = User::of(&stack.ns);
    stack.ns.apply_secret("login", &[("from_secret", "tr0ub4dor")]);
    stack.push(&[("infra/main.tf", MODULE)]);
    stack.create(json!({"varsFrom": [{"kind": "Secret", "name": "login"}]}));
    let first = stack.wait_plan("");
    let mut seen = user.transcript(&["state list app"]);
    stack.approve(&first);
    stack.wait_applied(&first);
    let applied = stack.state();
    assert_eq!(serde_json::from_str::<Value>(&user.run("state pull app").succeeds()).unwrap(), applied);
    let all = ["state show app", "state show app -o json"].map(|line| user.run(line).succeeds()).concat();
    assert!(!all.contains(applied["outputs"]["key"]["value"].as_str().unwrap()) && !all.contains("tr0ub4dor"), "{all}");
    seen += &user.transcript(&[
        "state list app",
        "state show app terraform_data.site[\"a\"]",
        "state rm app terraform_data.olt",
        "state rm app terraform_data.site[a]",
        "state rm app terraform_data.old",
        "state rm app terraform_data.site --dry-run",
        "state mv app terraform_data.old terraform_data.site[\"a\"] --yes",
        "state rollback app 99 --yes",
    ]);
    assert_eq!(stack.state(), applied);

    seen += &user.transcript(&["state rm app terraform_data.old --yes --wait", "state diff app"]);
    let object = stack.object();
    assert_eq!((&object["status"]["plan"]["summary"]["add"], &object["status"]["drift"]), (&json!(1), &Value::Null));
    let mut rollback = user.terminal("state rollback app --wait");
    rollback.wait_for("[y/N]");
    rollback.type_line("y");
    let (code, screen) = rollback.finish();
    assert_eq!(code, 0);
    assert_no_changes(&stack);
    assert_eq!(stack.state()["serial"], applied["serial"].as_u64().unwrap() + 2);
    seen += &format!("{screen}\n{}", user.transcript(&["state history app"]));

    let renamed = MODULE.replace(OLD, "").replace("\"site\"", "\"place\"");
    stack.push(&[("infra/main.tf", &renamed)]);
    stack.wait_plan(&first);
    user.run("state rm app terraform_data.old --yes").succeeds();
    seen += &user.transcript(&["state mv app terraform_data.site terraform_data.place --yes --wait"]);
    assert_no_changes(&stack);
    let laptop = stack.laptop();
    laptop.tofu(&["plan", "-detailed-exitcode", "-var=from_secret=tr0ub4dor"]).succeeds();
    let reasons = stack.event_reasons();
    assert!(!reasons.iter().any(|reason| ["LockHeld", "DriftDetected"].contains(&reason.as_str())), "{reasons:?}");
    user.assert_snapshot("state", seen);
}

#[test]
fn under_auto_what_is_forgotten_is_made_again_only_on_approval() {
    let stack = Stack::applied(json!({}));
    let user = User::of(&stack.ns);
    let forget = || {
        user.run("state rm app local_file.note --yes").succeeds();
        stack.wait_held("StateEdited").0
    };
    forget();
    user.run("state rollback app --yes --wait").succeeds();
    assert_no_changes(&stack);
    assert_eq!(stack.creations(), 1);

    let plan = forget();
    user.run(&format!("approve app --plan {plan} --yes")).succeeds();
    assert_eq!(stack.creations(), 2);
    stack.edit(json!({"vars": stack.vars(json!({"word": "bye"}))}));
    stack.wait_note("bye 1");
}

#[test]
fn a_state_comes_back_from_a_copy_or_a_file_and_no_wrong_one_gets_in() {
    let stack = Stack::applied(json!({}));
    let user = User::of(&stack.ns);
    let (text, applied) = (user.run("state pull app").succeeds(), stack.state());
    let write = |name: &str, content: &[u8]| fs::write(user.file(name), content).unwrap();
    let with = |field: &str, value: Value| {
        let mut state = applied.clone();
        state[field] = value;
        state.to_string().into_bytes()
    };
    write("other.tfstate", &with("lineage", json!("another")));
    write("old.tfstate", &with("serial", json!(0)));
    write("future.tfstate", &with("version", json!(5)));
    write("cut.tfstate", &text.as_bytes()[..40]);
    let refused =
        ["other", "old", "future", "cut", "missing"].map(|name| format!("state push app {name}.tfstate --yes"));
    let mut seen = user.transcript(&["state pull app"]) + &user.transcript(&refused.each_ref().map(String::as_str));
    let (code, screen) = user.terminal("state push app other.tfstate").finish();
    assert!(code == 1 && screen.lines().count() == 1, "{screen}");
    assert_eq!(stack.state(), applied);

    stack.ns.remove("Secret", STATE);
    stack.wait_held("StateVanished");
    seen +=
        &user.transcript(&["reconcile app --wait", "state history app", "state list app", "state rollback app --yes"]);
    user.run("reconcile app --wait").succeeds();
    assert_no_changes(&stack);

    // As the plain CLI's `init` leaves it, where the state was lost.
    let overwrite = |bytes: &[u8]| {
        stack.ns.patch("Secret", STATE, json!({"data": {"tfstate": BASE64_STANDARD.encode(bytes)}}));
    };
    overwrite(&gzip(br#"{"version": 4, "serial": 1, "lineage": "fresh", "resources": []}"#));
    let refusal = user.run("state push app other.tfstate --yes");
    assert!(refusal.code == 1 && refusal.stderr.contains("likely another object's"), "{}", refusal.stderr);

    let damaged = gzip(&text.as_bytes()[..200]);
    overwrite(&damaged);
    let said = user.run("state rollback app --yes --wait").succeeds();
    let copy = said.split('"').nth(1).expect(&said);
    assert_eq!(stack.ns.secret_bytes(copy)["tfstate"], damaged);
    assert_no_changes(&stack);

    // As PowerShell saves what is pulled.
    let edited = user.run("state pull app").succeeds().replace("\"outputs\"", "\"check_results\": null, \"outputs\"");
    write(
        "saved.tfstate",
        &format!("\u{feff}{edited}")
            .replace('\n', "\r\n")
            .encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect::<Vec<_>>(),
    );
    let serial = stack.state()["serial"].as_u64().unwrap();
    let mut question = user.terminal("state push app old.tfstate --force");
    question.wait_for("[y/N]");
    user.run("state push app saved.tfstate --yes --wait").succeeds();
    question.type_line("y");
    let (code, screen) = question.finish();
    assert!(code == 1 && screen.contains("the state has changed meanwhile"), "{screen}");
    assert_no_changes(&stack);
    assert!(stack.state()["serial"].as_u64().unwrap() > serial && stack.creations() == 1);

    // A state from elsewhere is not changed by the first plan without a person having read that.
    let cloud = stack.cloud.path().display();
    user.run(&format!(
        "create heir --source app --path infra --approve-plan auto --var cloud={cloud} --var word=bye --suspend"
    ))
    .succeeds();
    seen += &user.transcript(&["state push heir other.tfstate --yes", "resume heir --wait"]);
    assert_eq!(stack.note().unwrap(), "hello 1");
    user.assert_snapshot("state-back", seen);
}
