mod examples;
mod rules;
mod windows;

use super::*;

fn guard_of(policies: &[(&str, Value)]) -> Guard {
    let policies = policies.iter().map(|(name, spec)| Arc::new(Policy::read(name, spec))).collect();
    Guard::new(&ObjectKey::new("team", "app"), &labels("tier", "prod"), false, policies)
}

impl Guard {
    fn verdict(&self, plan_json: &[u8]) -> Verdict {
        self.judge(plan_json, &Mask::new(&[]))
    }
}

fn labels(name: &str, value: &str) -> Labels {
    Labels::from([(name.to_owned(), value.to_owned())])
}

fn rule(name: &str, action: &str, expression: &str) -> Value {
    json!({"name": name, "action": action, "expression": expression, "message": "no"})
}

#[test]
fn selects_by_the_labels_of_object_and_namespace() {
    let spec = json!({
        "selector": {"matchLabels": {"tier": "prod"}},
        "namespaceSelector": {"matchExpressions": [{"key": "team", "operator": "NotIn", "values": ["lab"]}]},
    });
    let policy = Policy::read("p", &spec);
    assert!(policy.selects_object(&labels("tier", "prod")) && !policy.selects_object(&Labels::new()));
    assert!(policy.selects_namespace(&Labels::new()) && !policy.selects_namespace(&labels("team", "lab")));
    assert!(!policy.selects_all_namespaces() && Policy::read("p", &json!({})).selects_all_namespaces());
}

#[test]
fn a_part_that_cannot_be_decoded_holds_every_plan_and_lifts_no_other_part() {
    let plan = br#"{"format_version": "1.2"}"#;
    for (spec, fault) in [
        (json!({"selector": {"matchExpressions": [{"key": "a", "operator": "Near"}]}}), "spec.selector can't be read"),
        (json!({"namespaceSelector": 7}), "spec.namespaceSelector can't be read"),
        (json!({"rules": [rule("r", "warn", "true")]}), "spec.rules[0] can't be read: action: unknown variant"),
        (json!({"rules": "none"}), "spec.rules can't be read"),
        (Value::Null, "the spec can't be read"),
    ] {
        let policy = Policy::read("p", &spec);
        assert!(policy.selects_object(&Labels::new()) && policy.selects_all_namespaces());
        assert!(policy.faults()[0].starts_with(fault), "{:?}", policy.faults());
        let guard = guard_of(&[("p", spec)]);
        assert_eq!(guard.verdict(plan), Verdict::Hold(format!("PlanPolicy p: {}", policy.faults()[0])));
        assert!(guard.digest().is_some());
    }
    let guard = guard_of(&[("p", json!({"rules": [7, rule("r", "deny", "true")]}))]);
    assert_eq!(guard.verdict(plan), Verdict::Deny("PlanPolicy p, rule r: no".into()));
}

#[test]
fn the_digest_follows_what_a_verdict_depends_on() {
    let digest = |rule: Value, tier: &str, hold_destructive: bool| {
        let policy = Arc::new(Policy::read("p", &json!({"rules": [rule]})));
        Guard::new(&ObjectKey::new("team", "app"), &labels("tier", tier), hold_destructive, vec![policy]).digest()
    };
    let (plain, by_label) = (rule("r", "hold", "true"), rule("r", "hold", "object.labels.tier == 'prod'"));
    let distinct = std::collections::HashSet::from([
        None,
        digest(plain.clone(), "prod", false),
        digest(plain.clone(), "prod", true),
        digest(rule("r", "deny", "true"), "prod", false),
        digest(by_label.clone(), "prod", false),
        digest(by_label, "test", false),
    ]);
    assert_eq!(distinct.len(), 6);
    assert_eq!(digest(plain.clone(), "prod", false), digest(plain.clone(), "test", false));

    let [a, b] = ["a", "b"].map(|name| (name, json!({"rules": [plain]})));
    assert_eq!(guard_of(&[a.clone(), b.clone()]).digest(), guard_of(&[b, a]).digest());
    let windows = json!({"windows": [{"type": "deny", "cron": "@daily", "duration": "1h"}]});
    assert_eq!((Guard::default().digest(), guard_of(&[("p", windows)]).digest()), (None, None));
}
