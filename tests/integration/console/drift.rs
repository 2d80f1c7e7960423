//! Drift as it appears, and the buttons that replan, suspend and resume.

use serde_json::json;

use super::{assert_fits, assert_never_sent, visit};
use crate::cli::user::User;
use crate::terraform::stack::Stack;

/// It follows a file that the test changes, as it would follow a cloud.
const FOLLOWER: &str = r#"
data "local_file" "size" { filename = "${var.cloud}/size" }
resource "terraform_data" "server" { input = data.local_file.size.content }
data "local_file" "key" { filename = "${var.cloud}/key" }
resource "terraform_data" "login" { triggers_replace = sensitive(data.local_file.key.content) }
"#;

#[test]
fn drift_appears_with_both_values_and_is_seen_to_be_repaired() {
    let stack = Stack::new();
    std::fs::write(stack.file("size"), "<b>large</b>").unwrap();
    std::fs::write(stack.file("key"), "hunter2-old").unwrap();
    stack.push(&[("infra/follower.tf", FOLLOWER)]);
    let stack = stack.apply_first(json!({}));
    stack.edit(json!({"approvePlan": "manual"}));
    let (console, page) = visit(&stack, &User::of(&stack.ns));
    page.see("h1", "Nothing needs you");
    page.click(".row", "Ready");
    page.click(".tabs a", "Drift");
    page.see(".empty", "No drift");

    page.click("button", "Suspend");
    page.see(".title .badge", "Suspended");
    assert_eq!(stack.object()["spec"]["suspend"], true);
    page.click("button", "Resume");
    page.see(".title .badge", "Ready");

    stack.vandalize();
    std::fs::write(stack.file("size"), "small").unwrap();
    std::fs::write(stack.file("key"), "hunter2-new").unwrap();
    page.click("button", "Replan");
    page.see(".subject", "3 resources drifted");
    page.see(".drifted:has-text('local_file.note')", "It is gone");
    let input = ".drifted:has-text('terraform_data.server') tr:has(th code:text-is('input'))";
    assert_eq!(page.texts(&format!("{input} .found")), ["\"<b>large</b>\""]);
    assert_eq!(page.texts(&format!("{input} .wanted")), ["\"small\""]);
    page.see(".drifted:has-text('terraform_data.login') .found", "(sensitive value)");
    assert_never_sent(&console, &stack, "hunter2");
    page.resize(380);
    assert_fits(&page);

    page.press("o");
    page.see("h1", "1 object needs you");
    page.click(".row", "3 drifted");
    page.click(".tabs a", "Drift");
    let id = stack.wait_plan("");
    stack.approve(&id);
    page.see(".notice.good", &format!("repaired by {id}"));
    page.see(".title .badge", "Ready");
}
