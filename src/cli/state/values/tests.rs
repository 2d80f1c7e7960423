use serde_json::json;

use super::*;
use crate::store::StateFile;

fn values(attributes: Value, marked: Value, outputs: Value) -> Values {
    values_of_type("t", attributes, marked, outputs)
}

fn values_of_type(kind: &str, attributes: Value, marked: Value, outputs: Value) -> Values {
    let instance = json!({"attributes": attributes, "sensitive_attributes": marked});
    let resource = json!({"mode": "managed", "type": kind, "name": "a", "instances": [instance]});
    let state = json!({"version": 4, "serial": 1, "lineage": "l", "outputs": outputs, "resources": [resource]});
    Values::of(&Document::parse(&StateFile::parse(state.to_string().into()).unwrap()).unwrap()).unwrap()
}

fn name(name: &str) -> Value {
    json!({"type": "get_attr", "value": name})
}

fn index(key: Value) -> Value {
    json!({"type": "index", "value": {"value": key, "type": "any"}})
}

#[test]
fn what_is_sensitive_is_hidden_wherever_it_shows() {
    let attributes = json!({
        "pin": 12, "list": ["open", "b"], "set": ["x", "y"], "map": {"hidden-key": "v"}, "unset": null,
        "input": {"value": {"k": "in-a-wrapper", "plain": true}, "type": ["object", {}]},
        "url": "db://in-a-wrapper:from-a-Secret@host/of-an-output", "master_password": "old", "tags": {"a.b": "c"},
    });
    let marked = json!([
        [name("pin")],
        [name("list"), index(json!(1))],
        [name("set"), index(json!("y"))],
        [name("map")],
        [name("input"), name("k")],
        [name("unset")],
    ]);
    let state = values(attributes, marked, json!({"o": {"value": ["of-an-output"], "type": "x", "sensitive": true}}));
    let shown = state.show(&[], &Values::mask(&[&state], vec!["from-a-Secret".into()]));
    let expected = json!([
        {"address": "t.a", "attributes": {
            "pin": HIDDEN, "list[0]": "open", "list[1]": HIDDEN, "set": HIDDEN, "map": HIDDEN, "input.k": HIDDEN,
            "input.plain": true, "url": "db://***:***@host/***", "master_password": HIDDEN, "tags[\"a.b\"]": "c",
        }},
        {"address": "outputs", "attributes": {"o": HIDDEN}},
    ]);
    assert_eq!(json!(shown), expected);
}

#[test]
fn a_difference_shows_that_a_sensitive_value_changed_and_neither_side_of_it() {
    let old =
        values(json!({"a": "one", "b": "x", "same": "s", "n": 1}), json!([[name("b")], [name("same")]]), json!({}));
    let marked = json!([[name("a")], [name("b")], [name("same")]]);
    let new = values(json!({"a": "two", "b": "y", "same": "s", "n": 2}), marked, json!({}));
    let hidden = |path| json!({"path": path, "before": HIDDEN, "after": HIDDEN});
    let attributes = json!([hidden("a"), hidden("b"), {"path": "n", "before": 1, "after": 2}]);
    let found = old.differences(&new, &Values::mask(&[&old, &new], Vec::new()));
    assert_eq!(json!(found), json!([{"address": "t.a", "change": "changed", "attributes": attributes}]));
}

#[test]
fn a_state_of_an_older_cli_marks_nothing_and_its_secrets_are_still_hidden() {
    for (kind, attributes, expected) in [
        ("random_password", json!({"result": "hunter2", "length": 7}), json!({"result": HIDDEN, "length": 7})),
        ("random_string", json!({"result": "plain"}), json!({"result": "plain"})),
        ("kubernetes_secret_v1", json!({"data": {"dsn": "hunter2"}}), json!({"data": HIDDEN})),
        ("tls_private_key", json!({"private_key_openssh": "hunter2"}), json!({"private_key_openssh": HIDDEN})),
    ] {
        let state = values_of_type(kind, attributes, json!([]), json!({}));
        assert_eq!(json!(state.show(&[], &Values::mask(&[&state], Vec::new())))[0]["attributes"], expected);
    }
}

#[test]
fn a_value_from_a_secret_is_hidden_as_a_number_and_so_is_the_one_that_it_replaced() {
    let old = values(json!({"login": "rotated-out", "pin": 111111}), json!([]), json!({}));
    let new = values(json!({"login": "rotated-in", "pin": 222222}), json!([]), json!({}));
    let mask = Values::mask(&[&old, &new], vec!["rotated-in".into(), "222222".into()]);
    let seen = json!([old.differences(&new, &mask), new.differences(&old, &mask), new.show(&[], &mask)]).to_string();
    assert!(seen.contains("login") && ["rotated", "111111", "222222"].iter().all(|it| !seen.contains(it)), "{seen}");
}
