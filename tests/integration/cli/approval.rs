//! `plan` and `approve`.

use std::fs;

use serde_json::{Value, json};

use super::user::User;
use crate::support::{Run, is_ready};
use crate::terraform::stack::{KIND, NAME, Stack, pending};

const TERRAFORMS: &str = "infra.contrib.fluxcd.io";
const QUESTION: &str = "[y/N]";

fn approval(stack: &Stack) -> Value {
    stack.object()["metadata"]["annotations"]["furrow.dev/approve"].take()
}

#[test]
fn a_plan_is_read_approved_at_the_prompt_and_followed() {
    let stack = Stack::new();
    let user = User::of(&stack.ns);
    stack.create(json!({}));
    let first = stack.wait_plan("");
    let mut seen =
        user.transcript(&["get", "plan app", "approve app", "approve app --yes", "approve app --plan plan-1 -y"]);
    let data: Value = serde_json::from_str(&user.run("plan app -o json").succeeds()).unwrap();
    assert_eq!((&data["id"], &data["summary"]["add"]), (&json!(first), &json!(1)));

    let mut declined = user.terminal("approve app");
    declined.wait_for(QUESTION);
    declined.type_line("");
    assert_eq!(declined.finish().0, 1);
    assert!(declined.raw().contains("\x1b[32m  + resource \"local_file\""), "{}", declined.raw());

    let mut overtaken = user.terminal("approve app");
    overtaken.wait_for(QUESTION);
    stack.push(&[("infra/edition", "2")]);
    let second = stack.wait_plan(&first);
    overtaken.type_line("y");
    let (code, screen) = overtaken.finish();
    let after_answer = screen.split_once(QUESTION).unwrap().1;
    assert!(code == 1 && after_answer.contains("hello 2") && after_answer.contains(&second), "{screen}");
    seen += &format!("{}\n", &screen[screen.find("Apply plan-").unwrap()..]);
    assert_eq!((approval(&stack), stack.note()), (Value::Null, None));

    let mut accepted = user.terminal("approve app");
    accepted.wait_for(QUESTION);
    stack.hold_apply(|| accepted.type_line("y"));
    accepted.wait_for("local_file.note: creating");
    stack.release_apply();
    let (code, screen) = accepted.finish();
    assert_eq!((code, approval(&stack), stack.note().unwrap().as_str()), (0, json!(second), "hello 2"));
    assert!(is_ready(&stack.object()));
    seen += &format!("{}\n", &screen[screen.find("Apply plan-").unwrap()..]);
    user.assert_snapshot("approve", seen + &user.transcript(&["plan app", "approve app"]));
}

#[test]
fn an_answer_stands_if_the_same_plan_comes_back() {
    let stack = Stack::new();
    let user = User::of(&stack.ns);
    stack.push(&[("db/main.tf", "output \"up\" { value = true }")]);
    user.run("create db --source app --path db --approve-plan auto --wait").succeeds();
    stack.create(json!({"dependsOn": [{"name": "db"}]}));
    let id = stack.wait_plan("");
    let mut terminal = user.terminal("approve app");
    terminal.wait_for(QUESTION);
    stack.ns.patch(KIND, "db", json!({"spec": {"path": "typo"}}));
    stack.ns.wait_failed(KIND, "db", "typo");
    stack.ns.request_reconcile(KIND, NAME);
    stack.wait("wait for db", |it| pending(it).is_none());
    terminal.type_line("y");
    terminal.wait_for("... app: ");
    assert_eq!(approval(&stack), Value::Null);
    stack.ns.patch(KIND, "db", json!({"spec": {"path": "db"}}));
    let (code, screen) = terminal.finish();
    assert_eq!((code, approval(&stack), stack.creations()), (0, json!(id), 1), "{screen}");
}

#[test]
fn a_script_or_a_commit_approves_one_plan_and_learns_what_came_of_it() {
    let stack = Stack::new();
    let user = User::of(&stack.ns);
    stack.create(json!({}));
    let first = stack.wait_plan("");
    let manifest = format!("# The note.\n{}", serde_yaml::to_string(&stack.manifest(json!({}))).unwrap());
    let manifest = manifest.replace("spec:\n", "spec:   # why\n").replace('\n', "\r\n");
    fs::write(user.file("app.yaml"), &manifest).unwrap();
    fs::write(user.file("other.yaml"), "kind: ConfigMap\n").unwrap();
    let written = format!("approve app -f app.yaml --plan {first}");
    let mut seen = user.transcript(&["approve app -f other.yaml", "approve app -f missing.yaml", &written]);
    assert!(user.run("approve app -f app.yaml").succeeds().contains("\"hello 1\""));
    let expected = manifest.replace("# why\r\n", &format!("# why\r\n  approvePlan: {first}\r\n"));
    assert_eq!((fs::read_to_string(user.file("app.yaml")).unwrap(), approval(&stack)), (expected, Value::Null));
    stack.ns.kubectl().args(["apply", "--server-side", "--filename"]).arg(user.file("app.yaml")).succeeds();
    stack.wait_applied(&first);

    stack.push(&[("infra/made.sh", "echo out of paper; exit 1"), ("infra/edition", "2")]);
    let second = stack.wait_plan(&first);
    seen += &user.transcript(&[&format!("approve app --plan {first} --yes")]);
    let mistaken = user.run("approve app --plan plan-00000000 --yes");
    assert!(mistaken.stdout.contains("hello 2") && mistaken.fails().contains(&format!("--plan {second}")));
    assert_eq!((pending(&stack.object()), approval(&stack)), (Some(&*second), Value::Null));
    let failed = user.run(&format!("approve app --plan {} --yes", &second[..13]));
    assert!(
        failed.code == 1 && failed.stderr.contains("app: Failed") && failed.stderr.contains("out of paper"),
        "{failed:?}"
    );
    seen += &format!("{}\n", failed.stdout);

    stack.push(&[("infra/made.sh", "true")]);
    let third = stack.wait_plan(&second);
    let freeze =
        json!({"apiVersion": "furrow.dev/v1alpha1", "kind": "Freeze", "metadata": {"name": "all"}, "spec": {}});
    fs::write(user.file("freeze.json"), freeze.to_string()).unwrap();
    stack.ns.kubectl().args(["create", "--filename"]).arg(user.file("freeze.json")).succeeds();
    seen += &user.transcript(&[&format!("approve app --plan {third} --yes")]);
    user.assert_snapshot("approve-scripted", seen);
}

#[test]
fn rights_are_asked_before_a_person_is_and_text_stays_text() {
    let stack = Stack::new();
    let module = r#"
        variable "cloud" {}
        variable "key" { sensitive = true }
        resource "terraform_data" "a" { input = ["\u202e<b>", var.key] }
    "#;
    stack.push(&[("infra/main.tf", module)]);
    stack.create(json!({"vars": stack.vars(json!({"key": "hunter2-hunter2"}))}));
    let id = stack.wait_plan("");
    let rule = |verbs: Value| json!({"apiGroups": [TERRAFORMS], "resources": ["terraforms"], "verbs": verbs});
    let config_maps = json!({"apiGroups": [""], "resources": ["configmaps"], "verbs": ["list"]});
    let reader = User::with_rules(&stack.ns, json!([rule(json!(["get"])), config_maps]));
    let approver = User::with_rules(&stack.ns, json!([rule(json!(["get", "patch"]))]));
    for (user, cause) in [(&reader, "right to patch terraforms"), (&approver, "right to get secrets")] {
        let (code, screen) = user.terminal("approve app").finish();
        assert!(code == 1 && screen.lines().count() == 1 && screen.contains(cause), "{screen}");
    }
    let refused = ["get", "get app --watch", "plan app", "state list app", "suspend app", "delete app"];
    let impersonated = User::of(&stack.ns).transcript(&["--as intern --as-group interns describe app"]);
    reader.assert_snapshot("no-rights", reader.transcript(&refused) + &impersonated);
    assert_eq!((pending(&stack.object()), approval(&stack)), (Some(&*id), Value::Null));

    stack.edit(json!({"storeReadablePlan": "human", "vars": stack.vars(json!({"key": "hunter3-hunter3"}))}));
    let id = stack.wait_plan(&id);
    for user in [&reader, &User::of(&stack.ns)] {
        let text = user.run("plan app").succeeds();
        assert!(text.contains("<b>") && text.contains("(sensitive value)"), "{text}");
        assert!(!text.contains(['\u{202e}', '\x1b']) && !text.contains("hunter"), "{text}");
    }
    assert!(approver.run(&format!("approve app --plan {id} --yes")).succeeds().contains("app: Ready"));

    let hostile = r#"resource "terraform_data" "a" {
        provisioner "local-exec" { command = "printf 'a\\342\\200\\256b\\302\\233c'; exit 1" }
    }
    variable "cloud" {}"#;
    stack.push(&[("infra/main.tf", &hostile.replace("\"a\"", "\"b\""))]);
    stack.edit(json!({"approvePlan": "auto"}));
    stack.wait_failed("local-exec");
    let described = approver.run("describe app").succeeds();
    assert!(described.contains(r"a\u{202e}b") && !described.contains(['\u{202e}', '\u{9b}']), "{described}");
}
