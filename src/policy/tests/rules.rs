use std::time::Duration;

use super::*;
use crate::policy::facts::Facts;

const SECRET: &str = "hunter2";

fn change(address: &str, actions: &[&str]) -> Value {
    let after = json!({"password": SECRET, "port": 80, "tags": null});
    json!({"address": address, "mode": "managed", "change": {"actions": actions, "after": after}})
}

fn plan_of(changes: impl IntoIterator<Item = Value>) -> Vec<u8> {
    json!({"format_version": "1.2", "resource_changes": Vec::from_iter(changes)}).to_string().into_bytes()
}

fn plan() -> Vec<u8> {
    let read = json!({"address": "data.x.read", "mode": "data", "change": {"actions": ["read"]}});
    plan_of([
        change("x.same", &["no-op"]),
        change("x.new", &["create"]),
        change("x.again", &["delete", "create"]),
        read,
    ])
}

fn many(count: usize) -> Vec<u8> {
    plan_of((0..count).map(|at| change(&format!("x.y[{at}]"), &["create"])))
}

fn judge(expression: &str, plan: &[u8]) -> Verdict {
    guard_of(&[("p", json!({"rules": [rule("r", "deny", expression)]}))]).verdict(plan)
}

#[track_caller]
fn assert_held(expression: &str, why: &str) {
    let verdict = judge(expression, &plan());
    let is_told = |said: &str| said.starts_with("PlanPolicy p, rule r can't be") && said.contains(why);
    assert!(matches!(&verdict, Verdict::Hold(said) if is_told(said) && !said.contains(SECRET)), "{verdict:?}");
}

#[test]
fn a_true_expression_triggers_its_rule() {
    for expression in [
        "size(plan.resource_changes) == 4 && changes.map(c, c.address) == ['x.new', 'x.again']",
        "object.name == 'app' && object.namespace == 'team' && object.labels.tier == 'prod'",
        "changes.exists_one(resource, 'delete' in resource.change.actions)",
        "changes.all(c, c.change.after.port + 1 == 81 && type(c.change.after.port) == int)",
        "changes.filter(c, c.address.split('.')[1].matches('^n')).size() == 1",
        "plan.?absent.deeper.orValue(optional.of(1).optMap(it, it + 1).value()) == 2",
        "changes.exists(c, c.address == 'x.again' || c.absent)",
    ] {
        assert_eq!(judge(expression, &plan()), Verdict::Deny("PlanPolicy p, rule r: no".into()), "{expression}");
        assert_eq!(judge(&format!("!({expression})"), &plan()), Verdict::Allow, "{expression}");
    }
    assert_eq!(judge("plan.resource_changes + changes != []", br#"{"format_version": "1.2"}"#), Verdict::Allow);
}

#[test]
fn a_rule_over_resource_names_those_at_fault() {
    let denied = |addresses: &str| Verdict::Deny(format!("PlanPolicy p, rule r: no ({addresses})"));
    assert_eq!(judge("resource.change.after.port == 80", &plan()), denied("x.new, x.again"));
    let rule = "resource.change.after.port < size(changes)";
    assert_eq!(judge(rule, &many(5000)), denied("x.y[0], x.y[1], x.y[2], x.y[3], x.y[4], and 4995 more"));
    // A failure on one resource doesn't turn the denial of another into a hold.
    assert_eq!(judge("resource.address == 'x.again' || resource.absent", &plan()), denied("x.again"));
}

#[test]
fn a_secret_in_an_address_is_masked_before_the_address_is_cut() {
    let secret = SECRET.repeat(50);
    let (plan, mask) = (plan_of([change(&format!("x.y[\"{secret}\"]"), &["create"])]), Mask::new(&[secret]));
    let judge = |expression| guard_of(&[("p", json!({"rules": [rule("r", "deny", expression)]}))]).judge(&plan, &mask);
    assert_eq!(judge("has(resource.change)"), Verdict::Deny(r#"PlanPolicy p, rule r: no (x.y["***"])"#.into()));
    let failure = r#"PlanPolicy p, rule r can't be evaluated for x.y["***"]: there is no field absent"#;
    assert_eq!(judge("resource.absent"), Verdict::Hold(failure.into()));
}

#[test]
fn deny_beats_hold() {
    let held = ("a", json!({"rules": [rule("one", "hold", "true"), rule("two", "hold", "true")]}));
    let both = "PlanPolicy a, rule one: no; PlanPolicy a, rule two: no";
    assert_eq!(guard_of(std::slice::from_ref(&held)).verdict(&plan()), Verdict::Hold(both.into()));
    let denied = ("b", json!({"rules": [rule("bad", "deny", "("), rule("three", "deny", "true")]}));
    assert_eq!(guard_of(&[held, denied]).verdict(&plan()), Verdict::Deny("PlanPolicy b, rule three: no".into()));
}

#[test]
fn hold_destructive_needs_no_policy() {
    let guard = Guard::new(&ObjectKey::new("team", "app"), &Labels::new(), true, Vec::new());
    let message = "spec.holdDestructive: the plan destroys or replaces resources (x.again)";
    assert_eq!(guard.verdict(&plan()), Verdict::Hold(message.into()));
    assert_eq!(guard.verdict(&plan_of([change("x.a", &["update"]), change("x.b", &["forget"])])), Verdict::Allow);
}

#[test]
fn a_rule_that_cannot_be_compiled_holds_the_plan_and_is_a_fault_of_its_policy() {
    for (expression, why) in [
        ("1 +", "line 1, column"),
        ("false && chnages == []", "chnages is none of the variables"),
        ("changes.all(c, true) || c", "c is none of the variables"),
        ("object.name.beginsWith('a')", "there is no function beginsWith"),
        ("length(changes) > 1", "there is no function length"),
        ("object.name.replace('', object.name) == ''", "there is no function replace"),
        ("Plan{a: 1}", "it builds a message"),
        (&"true || ".repeat(600), "over 4096 characters"),
    ] {
        assert_held(expression, why);
        let faults = Policy::read("p", &json!({"rules": [rule("r", "deny", expression)]})).faults();
        assert!(faults[0].starts_with("rule r can't be compiled: ") && faults[0].contains(why), "{faults:?}");
    }
}

#[test]
fn a_rule_that_fails_holds_the_plan_and_quotes_no_value() {
    for (expression, why) in [
        ("resource.change.after.size > 1", "for x.new: there is no field size"),
        ("resource.change.after.tags.team == 'a'", "a field of a value of type null"),
        ("resource.change.after.password", "a value of type string, and not true or false"),
        ("resource.change.after.password > 1", "> does not take (string, int)"),
        ("resource.change.after.password - 1 == 0", "wrong type"),
        ("int(resource.change.after.password) == 0", "function int failed"),
        ("{'a': true}[resource.change.after.password]", "lacks the key"),
        ("'a'.matches('(' + resource.change.after.password)", "function matches failed"),
        ("changes[7] == 1", "out of bounds"),
    ] {
        assert_held(expression, why);
    }
    for not_a_plan in [SECRET, "{}", "[]", r#"{"format_version": "1", "resource_changes": 7}"#] {
        let message = "the plan's JSON can't be read, so no rule can pass it";
        assert_eq!(judge("false", not_a_plan.as_bytes()), Verdict::Hold(message.into()));
    }
}

#[test]
fn no_expression_overflows_the_stack() {
    let nested = |open: &str, close: &str, depth| format!("{}plan{}", open.repeat(depth), close.repeat(depth));
    for (open, close) in [("(", ")"), ("[", "]"), ("", ".a"), ("", "[0]"), ("", "+1"), ("-", ""), ("dyn(", ")")] {
        for depth in [90, 4000 / (open.len() + close.len())] {
            assert_held(&nested(open, close, depth), "");
        }
    }
}

#[test]
fn memory_is_bounded() {
    assert_held(&format!("['ab']{} == [] || true", ".map(s, s + s)".repeat(60)), "too much memory");
    let doubled = format!("['{}']{}", "a".repeat(2000), ".map(s, [s, s])".repeat(60));
    assert_held(&format!("{doubled} == []"), "too much memory");
    assert_eq!(judge("size(changes.filter(c, true).map(c, c.change)) != 5000", &many(5000)), Verdict::Allow);
}

#[test]
fn time_is_bounded() {
    let expression = "changes.all(a, changes.all(b, changes.all(c, changes.all(d, true))))".to_owned();
    let rule = Rule::of_policy("p", PlanRule { expression, ..PlanRule::default() });
    let facts = Facts::read(&many(1000), &Value::Null).unwrap();
    let outcome = meter::isolated(|| rule.test(&facts, Duration::from_millis(50), &Mask::new(&[]))).unwrap();
    assert_eq!(outcome.failure.as_deref(), Some("can't be evaluated: it takes too long"));
}
