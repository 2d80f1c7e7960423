//! Reading a plan and approving it.

use reqwest::Method;
use serde_json::{Value, json};

use super::{assert_fits, assert_never_sent, visit};
use crate::cli::user::User;
use crate::terraform::stack::{NAME, Stack, pending};

const HTML: &str = "<img src=x onerror=alert(1)><b>bold</b>";
const SECRET: &str = "hunter2-hunter2";

fn approval(stack: &Stack) -> Value {
    stack.object()["metadata"]["annotations"]["furrow.dev/approve"].take()
}

#[test]
fn a_plan_is_read_approved_and_seen_to_become_ready_with_no_reload_and_html_stays_text() {
    let stack = Stack::new();
    let module = format!(
        r#"variable "password" {{ sensitive = true }}
           variable "token" {{}}
           resource "terraform_data" "careless" {{
             input = var.token
             provisioner "local-exec" {{ command = "echo told ${{var.token}}" }}
           }}
           resource "terraform_data" "named" {{
             for_each         = toset(["{HTML}"])
             input            = "\u202e{HTML}"
             triggers_replace = var.password
           }}"#
    );
    stack.push(&[("infra/named.tf", &module)]);
    let values = json!({"password": format!("{SECRET}-password"), "token": format!("{SECRET}-token")});
    stack.ns.apply(json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "vars"}, "stringData": values}));
    stack.create(json!({"varsFrom": [{"kind": "Secret", "name": "vars"}]}));
    let (console, page) = visit(&stack, &User::of(&stack.ns));
    page.evaluate("window.isFirstLoad = true");
    let has_only_text = || {
        assert_eq!(page.texts("main img, main b"), [""; 0]);
        assert!(!page.texts("body")[0].contains('\u{202e}'));
        assert_never_sent(&console, &stack, SECRET);
    };

    page.click(".row", "Needs approval");
    let (id, address) = (stack.wait_plan(""), format!("terraform_data.named[\"{HTML}\"]"));
    page.see(".subject", &id);
    page.see(".fold > button", &address);
    page.see(".diff .add", "triggers_replace = (sensitive value)");
    page.see(".fold:has-text('careless') .diff", "***");
    page.see(".diff", &format!("\\u202e{HTML}"));
    has_only_text();
    page.click(".fold > button", "local_file.note");
    page.wait_gone(".fold:has-text('local_file.note') .diff");
    page.see(".diff", HTML);

    stack.hold_apply(|| {
        page.click(".buttons button", "Approve");
        page.see("dialog", &id);
        page.click("dialog button", "Approve and apply");
    });
    assert_eq!(approval(&stack), id);
    page.see(".title .badge", "Applying");
    page.see(".progress li:has([aria-label=Running])", "local_file.note");
    page.see(".progress li:has([aria-label=Done])", &address);
    assert!(!page.see(".log", &address).contains("Apply complete!"));
    has_only_text();

    stack.release_apply();
    page.see(".title .badge", "Ready");
    page.see(".log", "Apply complete!");
    page.see(".log", "told ***");
    has_only_text();
    assert_eq!(stack.note().as_deref(), Some("hello 1"));
    page.click(".tabs a", "History");
    let run = page.see("tbody tr", "Applied");
    assert!(run.contains(&id) && run.contains("admin"), "{run}");
    page.click("tbody tr:has-text('Planned') a", "Plan");
    page.see(".log", "local_file.note will be created");
    page.click(".tabs a", "State");
    assert!(page.see("tbody tr", "Current").contains(&id));
    assert_eq!(page.evaluate("window.isFirstLoad"), true);
}

#[test]
fn a_plan_that_changes_is_not_approved_and_what_it_destroys_comes_first() {
    let stack = Stack::new();
    stack.push(&[("infra/more.tf", r#"resource "terraform_data" "old" {}"#)]);
    let stack = stack.apply_first(json!({}));
    stack.edit(json!({"approvePlan": "manual"}));
    stack.push(&[("infra/more.tf", r#"resource "terraform_data" "added" {}"#), ("infra/edition", "2")]);
    let first = stack.wait_plan("");
    let (_console, page) = visit(&stack, &User::of(&stack.ns));
    page.click(".row", "Needs approval");
    page.see(".notice.bad", "This plan destroys 1 resource and replaces 1 resource.");
    assert_eq!(page.texts(".fold > button code"), ["terraform_data.old", "local_file.note", "terraform_data.added"]);
    assert_eq!(page.texts(".fold.destructive > button code"), ["terraform_data.old", "local_file.note"]);
    page.see(".diff .replace", "forces replacement");
    page.resize(380);
    assert_fits(&page);

    // While it is read, the plan on the screen stays, and can't be approved.
    stack.push(&[("infra/edition", "3")]);
    let second = stack.wait_plan(&first);
    page.see(".notice", &format!("The plan changed while you were reading. It is now {second}"));
    page.see(".subject", &first);
    page.see(".buttons button:disabled", "Approve");
    page.click(".notice button", "Show the new plan");
    page.see(".diff", "hello 3");

    // While the question is open, the answer is for the plan that it names.
    page.click(".buttons button", "Approve");
    assert_eq!(page.texts("dialog li code"), ["terraform_data.old", "local_file.note"]);
    stack.push(&[("infra/edition", "4")]);
    let third = stack.wait_plan(&second);
    page.click("dialog button", "Approve and apply");
    page.see(".notice.bad", &format!("{second} is not approved: the plan of {NAME} is now {third}"));
    page.see(".subject", &third);
    page.see(".diff", "hello 4");
    assert_eq!((approval(&stack), stack.note().as_deref()), (Value::Null, Some("hello 1")));

    // By keyboard. Enter alone answers no.
    page.see(".buttons button:enabled", "Approve");
    page.press("a");
    page.see("dialog button:focus", "Cancel");
    page.press("Enter");
    page.wait_gone("dialog");
    assert_eq!(approval(&stack), Value::Null);
    for key in ["a", "Tab", "Enter"] {
        page.press(key);
    }
    stack.wait_applied(&third);
    assert_eq!(stack.note().as_deref(), Some("hello 4"));

    // The commands that the page offers work as they are shown.
    page.click(".tabs a", "State");
    page.see("tbody tr:first-child", &third);
    let command = page.see(".command", "state diff");
    assert!(User::of(&stack.ns).run(command.trim_start_matches("furrow")).succeeds().contains("terraform_data.old"));
}

#[test]
fn a_user_without_the_right_cannot_approve() {
    let stack = Stack::new();
    stack.create(json!({}));
    let id = stack.wait_plan("");
    let rule = json!({"apiGroups": ["infra.contrib.fluxcd.io"], "resources": ["terraforms"], "verbs": ["get", "list", "watch"]});
    let (console, page) = visit(&stack, &User::with_rules(&stack.ns, json!([rule])));

    page.click(".row", "Needs approval");
    page.see(".situation", "Read only: tenant lacks the right to patch terraforms");
    page.see(".subject", &id);
    page.see(".notice", "tenant lacks the right to get secrets");
    assert_eq!(page.texts(".buttons button:disabled"), ["Replan", "Suspend", "Approve…"]);
    page.press("a");
    assert_eq!(page.texts("dialog"), [""; 0]);
    page.click(".tabs a", "Logs");
    page.see(".notice.bad", "tenant lacks the right to get secrets");

    // It is the cluster that refuses, and not the button.
    let before = stack.object();
    for verb in ["approve", "replan", "suspend"] {
        let path = format!("/api/objects/{}/{NAME}/{verb}", stack.ns.name());
        let (status, body) =
            console.send(Method::POST, &path, |it| it.bearer_auth(console.token()).json(&json!({"plan": id})));
        assert!(status == 403 && body.contains("patch"), "{verb}: {status} {body}");
    }
    let after = stack.object();
    assert_eq!(
        (&after["metadata"]["annotations"], &after["spec"]),
        (&before["metadata"]["annotations"], &before["spec"])
    );
    assert_eq!((pending(&after), stack.note()), (Some(id.as_str()), None));
}

#[test]
fn a_freeze_that_comes_after_the_plan_is_named_before_approving() {
    let stack = Stack::new();
    stack.create(json!({}));
    let (id, user) = (stack.wait_plan(""), User::of(&stack.ns));
    let (_console, page) = visit(&stack, &user);
    page.click(".row", "Needs approval");
    page.see(".subject", &id);

    user.run(&format!("freeze {NAME} --reason audit")).succeeds();
    page.see("main", "is frozen by admin (audit)");
    page.click(".buttons button", "Approve");
    page.see("dialog .notice", "is frozen by admin (audit)");
    page.click("dialog button", "Approve and apply");
    page.see(".title .badge", "Waiting");
    assert_eq!(stack.note(), None);

    user.run(&format!("thaw {NAME}")).succeeds();
    page.see(".title .badge", "Ready");
    page.wait_gone("main:has-text('is frozen')");
}
