//! The chart's ServiceMonitor, alert rules and dashboard, against promtool and the metrics page.

use std::collections::BTreeSet;
use std::fs::{self, File};

use regex::Regex;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::support::{Run, Scripted, Web, checkout, eventually, scratch, tool};
use crate::terraform::stack::Stack;

const EVERYTHING: &str =
    "monitoring.serviceMonitor.enabled=true,monitoring.rules.enabled=true,monitoring.dashboard.enabled=true";

fn render(values: &str) -> Vec<Value> {
    let mut helm = tool("helm");
    helm.args(["template", "furrow", "--namespace=ops"]).arg(checkout().join("deploy/chart"));
    let yaml = helm.args(["--set=image.repository=registry.test/furrow", "--set", values]).succeeds();
    serde_yaml::Deserializer::from_str(&yaml).map(|document| Value::deserialize(document).unwrap()).collect()
}

fn find<'a>(objects: &'a [Value], kind: &str, name: &str) -> Option<&'a Value> {
    objects.iter().find(|object| object["kind"] == kind && object["metadata"]["name"] == name)
}

fn parts(objects: &[Value]) -> [Option<&Value>; 3] {
    [("ServiceMonitor", "furrow"), ("PrometheusRule", "furrow"), ("ConfigMap", "furrow-dashboard")]
        .map(|(kind, name)| find(objects, kind, name))
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().unwrap().iter()
}

fn alerts(prometheus_rule: &Value) -> impl Iterator<Item = &Value> {
    items(&prometheus_rule["spec"]["groups"]).flat_map(|group| items(&group["rules"]))
}

/// With Grafana's variables filled in.
fn dashboard_queries(config_map: &Value) -> Vec<String> {
    let dashboard: Value = serde_json::from_str(config_map["data"]["furrow.json"].as_str().unwrap()).unwrap();
    let targets = items(&dashboard["panels"]).flat_map(|panel| items(&panel["targets"]));
    targets
        .map(|it| it["expr"].as_str().unwrap().replace("$__rate_interval", "5m").replace("$namespace", ".*"))
        .collect()
}

#[test]
fn each_part_is_off_until_it_is_asked_for() {
    for values in ["sources=builtin", "monitoring=null"] {
        assert_eq!(parts(&render(values)), [None; 3], "{values}");
    }
    for (at, part) in ["serviceMonitor", "rules", "dashboard"].into_iter().enumerate() {
        let objects = render(&format!("monitoring.{part}.enabled=true,monitoring.{part}.labels.release=watch"));
        let labels = parts(&objects).map(|object| object.map(|it| it["metadata"]["labels"]["release"].clone()));
        assert_eq!(labels, [0, 1, 2].map(|other| (other == at).then(|| json!("watch"))), "{part}");
    }
}

#[test]
fn the_service_monitor_finds_the_port_and_gives_the_labels_that_the_rules_expect() {
    let objects = render(EVERYTHING);
    let (monitor, service) = (&parts(&objects)[0].unwrap()["spec"], find(&objects, "Service", "furrow").unwrap());
    let labels = &service["metadata"]["labels"];
    assert!(monitor["selector"]["matchLabels"].as_object().unwrap().iter().all(|(name, value)| labels[name] == *value));
    assert!(items(&service["spec"]["ports"]).any(|port| port["name"] == monitor["endpoints"][0]["port"]));
    assert_eq!(labels[monitor["jobLabel"].as_str().unwrap()], "furrow");
    assert_eq!(monitor["endpoints"][0]["honorLabels"], true);
}

#[test]
fn promtool_passes_the_rules_and_parses_the_dashboards_queries() {
    let (objects, dir) = (render(EVERYTHING), scratch());
    let [_, rules, dashboard] = parts(&objects).map(Option::unwrap);
    let tests = fs::read_to_string(checkout().join("tests/integration/monitoring/rules.test.yaml")).unwrap();
    for rule in alerts(rules) {
        assert!(tests.contains(rule["alert"].as_str().unwrap()), "{} has no test", rule["alert"]);
    }
    let queries = dashboard_queries(dashboard).into_iter().enumerate();
    let queries: Vec<_> = queries.map(|(at, query)| json!({"record": format!("query:{at}"), "expr": query})).collect();
    let queries = json!({"groups": [{"name": "dashboard", "rules": queries}]});
    for (name, text) in [("rules", rules["spec"].to_string()), ("queries", queries.to_string()), ("tests", tests)] {
        fs::write(dir.path().join(format!("{name}.yaml")), text).unwrap();
    }
    tool("promtool").current_dir(&dir).args(["check", "rules", "rules.yaml", "queries.yaml"]).succeeds();
    tool("promtool").current_dir(&dir).args(["test", "rules", "tests.yaml"]).succeeds();
}

#[test]
fn the_metrics_page_passes_promtool_and_has_all_that_the_chart_and_the_docs_name() {
    let (stack, receiver) = (Stack::new(), Web::<Scripted>::start());
    stack.ns.apply_secret("hook", &[("address", &receiver.url())]);
    stack.ns.apply(json!({
        "apiVersion": "furrow.dev/v1alpha1", "kind": "Notifier", "metadata": {"name": "hook"},
        "spec": {"type": "webhook", "secretRef": {"name": "hook"}},
    }));
    let stack = stack.apply_first(json!({}));
    stack.edit(json!({"approvePlan": "manual"}));
    stack.vandalize();
    stack.check();
    let drifted = Regex::new(&format!(r#"furrow_terraform_drifted\{{.*"{}".*\}} 1\n"#, stack.ns.name())).unwrap();
    let page = eventually("the drift and a delivery to be counted", || {
        let page = stack.cluster.controller().metrics();
        (drifted.is_match(&page) && page.contains("furrow_alert_deliveries_total{")).then_some(page)
    });
    fs::write(stack.file("metrics"), &page).unwrap();
    tool("promtool").args(["check", "metrics"]).stdin(File::open(stack.file("metrics")).unwrap()).succeeds();

    let objects = render(EVERYTHING);
    let [_, rules, dashboard] = parts(&objects).map(Option::unwrap);
    let mut queries = dashboard_queries(dashboard);
    queries.extend(alerts(rules).map(|rule| rule["expr"].as_str().unwrap().to_owned()));
    let [metric, matcher] = [r"((?:furrow|gotk)_\w+)(\{[^}]*\})?", r#"(\w+)=~?""#].map(|it| Regex::new(it).unwrap());
    for selector in queries.iter().flat_map(|query| metric.captures_iter(query)) {
        let series = page.lines().find(|line| line.split(['{', ' ']).next() == Some(&selector[1]));
        let series = series.unwrap_or_else(|| panic!("the page has no {}", &selector[1]));
        // Prometheus adds `job`.
        for label in matcher.captures_iter(&selector[0]).filter(|label| &label[1] != "job") {
            assert!(series.contains(&format!("{}=", &label[1])), "{} can't match {series}", &selector[0]);
        }
    }

    let docs = fs::read_to_string(checkout().join("docs/monitoring.md")).unwrap();
    let names = |pattern: &str, text: &str| -> BTreeSet<String> {
        Regex::new(pattern).unwrap().captures_iter(text).map(|found| found[1].to_owned()).collect()
    };
    assert_eq!(names(r"(?m)^\| `((?:furrow|gotk)_\w+)`", &docs), names(r"(?m)^# TYPE (\w+)", &page));
}
