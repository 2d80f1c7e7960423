//! The controller as an operator sees it: probes, metrics, logs, and flags.

use serde_json::{Value, json};

use super::stack::{KIND, NAME, Stack};
use crate::support::{Cluster, Run, furrow, http_get, scratch, wait_until};

#[test]
fn probes_answer_and_metrics_follow_an_object() {
    let stack = Stack::applied(json!({}));
    let controller = stack.cluster.controller();
    for probe in ["healthz", "readyz"] {
        assert_eq!(http_get(&format!("http://{}/{probe}", controller.health_addr)).unwrap().0, 200);
    }
    let labels = format!(r#"{{kind="Terraform",name="app",namespace="{}"}}"#, stack.ns.name());
    wait_until("the gauge to rise", || controller.metrics().contains(&format!("furrow_ready{labels} 1")));
    let page = controller.metrics();
    assert!(page.contains(&format!("gotk_reconcile_duration_seconds_count{labels}")), "{page}");
    assert!(page.contains(r#"furrow_run_duration_seconds_count{job="apply",result="succeeded"}"#), "{page}");

    stack.ns.delete(KIND, NAME);
    wait_until("the series to go", || !controller.metrics().contains(&labels));
}

#[test]
fn logs_are_json_on_request_and_a_source_can_be_shared_across_namespaces() {
    let cluster = Cluster::start_with(&["--log-encoding=json", "--log-level=trace", "--allow-cross-namespace-refs"]);
    let (stack, owner) = (Stack::on(&cluster), Stack::on(&cluster));
    owner.push(&[("infra/edition", "shared")]);
    let source = json!({"kind": "GitRepository", "name": NAME, "namespace": owner.ns.name()});
    stack.create(json!({"approvePlan": "auto", "sourceRef": source}));
    stack.wait_note("hello shared");
    stack.ns.wait_event(KIND, NAME, "TerraformAppliedSucceed");
    cluster.controller().stop();

    let log = cluster.controller().log();
    let lines: Vec<Value> = log.lines().map(|line| serde_json::from_str(line).expect(line)).collect();
    let applied = lines.iter().find(|line| line["reason"] == "TerraformAppliedSucceed").unwrap();
    assert_eq!((&applied["level"], &applied["namespace"]), (&json!("INFO"), &json!(stack.ns.name())));
    assert!(!log.contains("hello shared"), "a value from the state is in the log");
}

#[test]
fn a_controller_that_cannot_start_says_why() {
    let dir = scratch();
    std::fs::write(dir.path().join("defaults.yaml"), "lables: {}").unwrap();
    let faults: [(&[&str], &str); 6] = [
        (&[], "--runner pod needs --runner-url"),
        (&["--runner-url=https://furrow.test"], "--runner pod needs --runner-image"),
        (&["--runner=process", "--runner-url=http://furrow.test"], "must start with https://"),
        (&["--runner=process", "--runner-defaults=defaults.yaml"], "unknown field `lables`"),
        (&["--leader-election-lease-duration=20s"], "must be longer than --leader-election-renew-deadline (30s)"),
        (&["--runner-idle=soon"], "soon"),
    ];
    for (flags, words) in faults {
        let mut command = furrow();
        command.current_dir(dir.path()).env("KUBECONFIG", Cluster::shared().kubeconfig()).arg("controller").args(flags);
        command
            .args(["runner", "artifact", "metrics", "health", "hook"].map(|name| format!("--{name}-addr=127.0.0.1:0")));
        let error = command.fails();
        assert!(error.contains(words), "{flags:?}: {error}");
    }
}
