//! The shipped examples, on plans that the CLI wrote: see `plans/make.sh`.

use std::fs;
use std::path::Path;

use super::*;

const PLANS: [&str; 5] = ["compliant", "destructive", "empty", "offending", "variable-region"];

fn read(path: String) -> String {
    fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join(path)).unwrap()
}

fn example(name: &str) -> Guard {
    let manifest: Value = crate::yaml::parse(&read(format!("examples/policies/{name}.yaml"))).unwrap();
    guard_of(&[("p", manifest["spec"].clone())])
}

fn plan(name: &str) -> Vec<u8> {
    read(format!("src/policy/tests/plans/{name}.json")).into_bytes()
}

/// Every plan that is not named must be allowed.
#[track_caller]
fn assert_verdicts(name: &str, verdict: fn(String) -> Verdict, stopped: &[(&str, &str)]) {
    let guard = example(name);
    for name in PLANS {
        let message = stopped.iter().find(|(plan, _)| *plan == name).map(|(_, it)| format!("PlanPolicy p, rule {it}"));
        assert_eq!(guard.verdict(&plan(name)), message.map_or(Verdict::Allow, verdict), "{name}");
    }
}

#[test]
fn hold_destructive() {
    let message = "destroys: a person must approve what destroys or replaces \
                   (terraform_data.destroyed, terraform_data.replaced)";
    assert_verdicts("hold-destructive", Verdict::Hold, &[("destructive", message)]);
}

#[test]
fn require_tags() {
    let message = "owner: add the tag owner (aws_ecs_cluster.bare, aws_ecs_cluster.other, aws_ecs_cluster.unknown)";
    assert_verdicts("require-tags", Verdict::Deny, &[("offending", message)]);
}

#[test]
fn restrict_regions() {
    let provider = r#"provider-region: write each aws provider's region as "eu-west-1" or "eu-central-1""#;
    let both = format!(
        "{provider}; PlanPolicy p, rule resource-region: use eu-west-1 or eu-central-1 \
         (aws_cloudformation_stack_set_instance.elsewhere)"
    );
    assert_verdicts("restrict-regions", Verdict::Deny, &[("offending", &both), ("variable-region", provider)]);
}

#[test]
fn restrict_providers() {
    let [local, built_in] = ["local_file.note", "terraform_data.replaced, terraform_data.updated"]
        .map(|addresses| format!("providers: use only the providers aws and random ({addresses})"));
    assert_verdicts("restrict-providers", Verdict::Deny, &[("offending", &local), ("destructive", &built_in)]);
}

#[test]
fn office_hours() {
    let until =
        |now: &str| example("office-hours").closed(now.parse().unwrap()).map(|it| it.until.unwrap().to_string());
    assert_eq!(until("2027-12-16T15:59Z"), None);
    assert_eq!(until("2027-12-16T16:00Z").unwrap(), "2027-12-20T08:00:00Z");
    assert_eq!(until("2027-12-22T10:00Z").unwrap(), "2028-01-05T08:00:00Z");
}

#[test]
fn changes_have_a_move_and_nothing_that_stays_the_same() {
    let expression = "changes.map(c, c.name) == ['destroyed', 'new_name', 'replaced', 'updated']";
    let guard = guard_of(&[("p", json!({"rules": [rule("r", "hold", expression)]}))]);
    assert_eq!(guard.verdict(&plan("destructive")), Verdict::Hold("PlanPolicy p, rule r: no".into()));
}
