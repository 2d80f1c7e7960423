//! Rules for plans, windows for applies, and checks by the clock.

use serde_json::{Value, json};

use crate::support::Cluster;

use super::stack::Stack;

fn manifest(name: &str, spec: Value) -> Value {
    json!({"apiVersion": "furrow.dev/v1alpha1", "kind": "PlanPolicy", "metadata": {"name": name}, "spec": spec})
}

fn rule(name: &str, action: &str, expression: &str) -> Value {
    json!({"name": name, "action": action, "expression": expression, "message": format!("{name} says no")})
}

#[test]
fn admission_refuses_what_the_schema_can_tell() {
    let cluster = Cluster::shared();
    let dir = crate::support::scratch();
    let dry_run = |manifest: Value| {
        let file = dir.path().join("manifest.json");
        std::fs::write(&file, manifest.to_string()).unwrap();
        let output = cluster.kubectl().args(["create", "--dry-run=server", "-f"]).arg(file).output().unwrap();
        String::from_utf8(output.stderr).unwrap()
    };
    let window = |cron, duration| json!({"windows": [{"type": "deny", "cron": cron, "duration": duration}]});
    let selector = |operator| json!({"selector": {"matchExpressions": [{"key": "a", "operator": operator}]}});
    for good in [window("*/5 9-17 ? * MON,fri", "1h30m"), window("@daily", "1h"), selector("Exists"), json!({})] {
        assert_eq!(dry_run(manifest("good", good)), "");
    }
    for (spec, words) in [
        (window("0 0 0 * * *", "1h"), "write five fields"),
        (window("TZ=UTC 0 * * *", "1h"), "a time zone in timeZone"),
        (window("@daily", "1d"), "spec.windows[0].duration"),
        (selector("In"), "In or NotIn with values"),
        (json!({"rules": [rule("a", "warn", "true")]}), r#"supported values: "hold", "deny""#),
        (json!({"rules": [rule("a", "hold", "true"), rule("a", "deny", "true")]}), "Duplicate value"),
    ] {
        let error = dry_run(manifest("bad", spec));
        assert!(error.contains(words), "{error}");
    }
    let stack = Stack::new();
    for (schedule, words) in [
        (json!({"cron": "@every 1h"}), "write five fields"),
        (json!({"cron": "@daily", "timeZone": "+02:00"}), "spec.driftSchedule.timeZone"),
    ] {
        let error = dry_run(stack.manifest(json!({"driftSchedule": schedule})));
        assert!(error.contains(words), "{error}");
    }
}
