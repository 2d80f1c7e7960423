use super::*;

fn update(before: Value, after: Value) -> Value {
    json!({"actions": ["update"], "before": before, "after": after})
}

fn reviewed(planned: Value, refreshed: Option<Value>) -> Review {
    let of = |change| json!({"address": "a.b", "change": change});
    let plan = json!({"resource_changes": [of(planned)], "resource_drift": Vec::from_iter(refreshed.map(of))});
    review(&serde_json::from_value(plan).unwrap(), &Mask::new(&["hunter2".into()]))
}

fn lines(drift: &Drift) -> Vec<String> {
    let attributes = drift.resources.iter().flat_map(|resource| &resource.attributes);
    attributes.map(|it| format!("{}: {} -> {}", it.path, it.found, it.wanted)).collect()
}

#[test]
fn each_attribute_has_its_path_and_both_values() {
    let before = json!({"tags": {"Name": "x", "a.b": "1"}, "rule": [{"port": 1}], "list": [1], "same": 1, "nil": null});
    let after = json!({"tags": {"Name": "y"}, "rule": [{"port": 2}], "list": [1, 2], "same": 1, "nil": []});
    let expected =
        ["list: [1] -> [1,2]", "rule[0].port: 1 -> 2", r#"tags.Name: "x" -> "y""#, r#"tags["a.b"]: "1" -> null"#];
    assert_eq!(lines(&reviewed(update(before, after), None).planned), expected);
}

#[test]
fn a_commits_change_is_told_from_the_repair_beside_it() {
    let refreshed =
        update(json!({"a": 1, "b": 1, "seen": 1, "tags": null}), json!({"a": 2, "b": 1, "seen": 2, "tags": {}}));
    let now = refreshed["after"].clone();
    let repair = reviewed(update(now.clone(), json!({"a": 1, "b": 1, "seen": 2})), Some(refreshed.clone()));
    let both =
        reviewed(update(now.clone(), json!({"a": 1, "b": 5, "seen": 2, "tags": {"k": "v"}})), Some(refreshed.clone()));
    assert_eq!(lines(&both.outside), ["a: 2 -> 1"]);
    assert_eq!(both.planned.outside, repair.planned.outside);
    assert_ne!(both.planned.digest, repair.planned.digest);

    let commit = reviewed(update(now, json!({"a": 2, "b": 5, "seen": 2})), Some(refreshed));
    assert_eq!(commit.outside, Drift::default());
}

#[test]
fn a_tag_with_no_value_is_drift() {
    let (bare, tagged) = (json!({"tags": {}}), json!({"tags": {"Spot": ""}}));
    let review = reviewed(update(tagged.clone(), bare.clone()), Some(update(bare, tagged)));
    assert_eq!([lines(&review.planned), lines(&review.outside)], [[r#"tags.Spot: "" -> null"#]; 2]);
}

#[test]
fn a_resource_that_was_deleted_outside_is_created() {
    let gone = json!({"actions": ["delete"], "before": {"id": "1"}});
    let outside = reviewed(json!({"actions": ["create"], "after": {"a": 1}}), Some(gone)).outside;
    assert_eq!((outside.resources[0].action.as_str(), lines(&outside).len()), ("create", 0));
}

#[test]
fn nothing_sensitive_is_shown_and_a_change_to_it_still_counts() {
    let with = |found: &str| {
        let side = |pin: &str| json!({"tags": {"Pin": pin}, "tags_all": {"Pin": pin}, "map": {pin: 1}, "url": format!("hunter2{}", pin.len())});
        let mut change = update(side(found), side("42"));
        change["after_sensitive"] = json!({"tags": {"Pin": true}, "map": true});
        reviewed(change, None).planned
    };
    let hidden = |path| format!("{path}: {SENSITIVE} -> {SENSITIVE}");
    let url = r#"url: "***3" -> "***2""#.to_owned();
    assert_eq!(lines(&with("666")), [hidden("map"), hidden("tags.Pin"), hidden("tags_all.Pin"), url]);
    assert_ne!(with("666").digest, with("777").digest);
}

#[test]
fn unknown_values_are_listed_only_where_nothing_else_differs() {
    let replace = |after: Value| {
        let before = json!({"id": "1", "a": 1});
        reviewed(
            json!({"actions": ["delete", "create"], "before": before, "after": after, "after_unknown": {"id": true}}),
            None,
        )
    };
    let (caused, by_itself) = (replace(json!({"a": 2})), replace(json!({"a": 1})));
    assert_eq!((lines(&caused.planned), caused.is_all_unknown), (vec!["a: 1 -> 2".into()], false));
    assert_eq!(lines(&by_itself.planned), [r#"id: "1" -> (known after apply)"#]);
    assert!(by_itself.is_all_unknown);
}

#[test]
fn five_thousand_resources_are_bounded_and_counted() {
    let side = |text: &str| Value::from_iter((0..30).map(|number| (format!("a{number}"), text.repeat(500))));
    let change = update(side("x"), side("y"));
    let changes: Vec<_> = (0..5000)
        .map(|n| json!({"address": format!("a.b[{n}]"), "change": if n < 60 { change.clone() } else { update(json!({"a": 1}), json!({"a": 2})) }}))
        .collect();
    let drift = review(&serde_json::from_value(json!({"resource_changes": changes})).unwrap(), &Mask::new(&[])).planned;
    assert_eq!((drift.resources.len() + drift.omitted as usize, drift.resources[0].omitted), (5000, 20));
    assert!(json!(drift).to_string().len() < 2 * LARGEST);
}
