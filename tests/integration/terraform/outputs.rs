//! `writeOutputsToSecret`.

use std::collections::BTreeMap;

use serde_json::json;

use super::stack::{KIND, NAME, Stack};
use crate::support::{condition, is_ready};

fn texts<const N: usize>(pairs: [(&str, &str); N]) -> BTreeMap<String, String> {
    pairs.into_iter().map(|(key, value)| (key.to_owned(), value.to_owned())).collect()
}

#[test]
fn the_secret_follows_the_state_and_the_spec() {
    let stack = Stack::new();
    stack.push(&[("infra/more.tf", r#"output "ports" { value = tolist([80, 443]) }"#)]);
    let stack = stack.apply_first(json!({"writeOutputsToSecret": {"name": "first", "labels": {"team": "a"}}}));
    let all = texts([("note", "hello 1"), ("ports", "[80,443]"), ("ports__type", r#"["list","number"]"#)]);
    assert_eq!(stack.ns.secret("first"), all);
    assert_eq!(stack.ns.get("Secret", "first")["metadata"]["labels"]["team"], "a");
    assert_eq!(condition(&stack.object(), "Output").status, "True");

    stack.ns.delete("Secret", "first");
    stack.ns.wait_for("Secret", "first", "come back", |_| true);
    assert_eq!(stack.ns.secret("first"), all);

    stack.edit(json!({"writeOutputsToSecret": {"name": "second", "outputs": ["note:text"]}}));
    stack.ns.wait_ready(KIND, NAME);
    assert_eq!(stack.ns.secret("second"), texts([("text", "hello 1")]));
    assert_eq!(stack.ns.try_get("Secret", "first"), None);

    stack.push(&[("infra/edition", "2")]);
    stack.wait_note("hello 2");
    assert_eq!(stack.ns.secret("second"), texts([("text", "hello 2")]));
}

#[test]
fn a_secret_that_is_someone_elses_or_an_unknown_output_is_an_error() {
    let stack = Stack::new();
    stack.ns.apply_secret("taken", &[("key", "precious")]);
    stack.create(json!({"approvePlan": "auto", "writeOutputsToSecret": {"name": "taken"}}));
    assert_eq!(stack.wait_failed(r#"Secret "taken" exists"#).reason, "OutputsWritingFailed");

    stack.edit(json!({"writeOutputsToSecret": {"name": "free", "outputs": ["nope"]}}));
    stack.wait_failed("output not found: nope");
    stack.edit(json!({"writeOutputsToSecret": {"outputs": null}}));
    stack.wait("heal", is_ready);

    stack.ns.delete(KIND, NAME);
    stack.wait_gone();
    assert_eq!(stack.ns.secret("taken"), texts([("key", "precious")]));
    assert_eq!(stack.ns.try_get("Secret", "free"), None);
}
