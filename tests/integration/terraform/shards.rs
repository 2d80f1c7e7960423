//! Two controllers with `--watch-label-selector`.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};

use super::stack::{KIND, LEASE, NAME, Stack};
use crate::support::{Cluster, Controller, Run, checkout, furrow, is_ready, tool, wait_until};

const SOURCE: &str = "GitRepository";

/// The cluster's own controller has the objects without the label, and the other those with `one`.
pub fn sharded() -> (Cluster, Controller) {
    let cluster = Cluster::start_with(&["--watch-label-selector=!sharding.fluxcd.io/key"]);
    let other = cluster.controller().replica(true);
    other.start_with(&["--watch-label-selector=sharding.fluxcd.io/key=one"]);
    (cluster, other)
}

pub fn labels(shard: Option<&str>) -> Value {
    json!({"sharding.fluxcd.io/key": shard})
}

pub fn move_to(stack: &Stack, kind: &str, shard: Option<&str>) {
    stack.ns.patch(kind, NAME, json!({"metadata": {"labels": labels(shard)}}));
}

pub fn serves(controller: &Controller, kind: &str, name: &str) -> bool {
    controller.metrics().contains(&format!("furrow_ready{{kind=\"{kind}\",name=\"{name}\""))
}

#[test]
fn sources_includes_and_dependencies_work_across_shards() {
    let (cluster, other) = sharded();
    let (stack, first) = (Stack::on(&cluster), cluster.controller());
    assert!(first.is_leading() && other.is_leading());
    stack.push(&[("after/main.tf", "output \"done\" { value = true }")]);
    let mut after =
        stack.manifest(json!({"approvePlan": "auto", "path": "after", "vars": [], "dependsOn": [{"name": NAME}]}));
    after["metadata"] = json!({"name": "after", "labels": labels(Some("one"))});
    stack.ns.apply(after);
    stack.ns.wait_failed(KIND, "after", "it is not found");
    let stack = stack.apply_first(json!({}));
    stack.ns.wait_ready(KIND, "after");
    wait_until("each to have its series", || serves(first, KIND, NAME) && serves(&other, KIND, "after"));
    assert!(!serves(first, KIND, "after") && !serves(&other, KIND, NAME) && !serves(&other, SOURCE, NAME));

    stack.ns.apply(json!({
        "apiVersion": "source.toolkit.fluxcd.io/v1", "kind": SOURCE,
        "metadata": {"name": "outer", "labels": labels(Some("one"))},
        "spec": {
            "url": stack.repo.url(), "ref": {"branch": "main"}, "interval": "1h",
            "include": [{"repository": {"name": NAME}, "toPath": "inner"}],
        },
    }));
    stack.ns.wait_ready(SOURCE, "outer");
    stack.ns.remove(SOURCE, "outer");

    move_to(&stack, SOURCE, Some("one"));
    wait_until("the source to move", || serves(&other, SOURCE, NAME) && !serves(first, SOURCE, NAME));
    let revision = stack.push(&[("infra/edition", "2")]);
    stack.wait_note("hello 2");
    stack.ns.wait_for(KIND, "after", "follow", |it| is_ready(it) && it["status"]["lastAppliedRevision"] == revision);
}

#[test]
fn an_object_that_moves_in_mid_apply_is_applied_once() {
    let (cluster, other) = sharded();
    let stack = Stack::on(&cluster).apply_first(json!({"retryInterval": "1s"}));
    stack.hold_apply(|| _ = stack.push(&[("infra/edition", "2")]));
    let runner = stack.runner_pid().unwrap();
    move_to(&stack, KIND, Some("one"));
    wait_until("it to move", || serves(&other, KIND, NAME) && !serves(cluster.controller(), KIND, NAME));
    assert_eq!((stack.runner_pid(), is_ready(&stack.object())), (Some(runner), false));

    stack.release_apply();
    let object = stack.wait_note("hello 2");
    assert_eq!((stack.creations(), &object["status"]["plan"]["hold"]), (2, &Value::Null));
    assert_eq!(stack.state()["outputs"]["note"]["value"], "hello 2");
    assert_eq!(stack.ns.get("Lease", LEASE)["spec"]["holderIdentity"], Value::Null);
    wait_until("the old shard's runner to end", || stack.runner_pid().is_none());

    stack.push(&[("infra/edition", "3")]);
    stack.wait_note("hello 3");
    assert_eq!(stack.creations(), 3);
    assert!(cluster.controller().metrics().contains("\nfurrow_runners 0\n"));
}

#[test]
fn an_object_that_moves_in_mid_plan_leaves_no_turn_taken() {
    let (cluster, _other) = sharded();
    let (stack, first) = (Stack::on(&cluster), cluster.controller());
    // The plan reads a pipe that nobody writes.
    let pipe = stack.file("pipe");
    Command::new("mkfifo").arg(&pipe).succeeds();
    stack.push(&[("infra/wait.tf", &format!("data \"local_file\" \"pipe\" {{ filename = {} }}", json!(pipe)))]);
    stack.create(json!({"approvePlan": "auto"}));
    wait_until("the plan to begin", || stack.commands().contains(&"plan".into()));
    assert!(first.metrics().contains("\nfurrow_runners 1\n"));
    move_to(&stack, KIND, Some("one"));
    wait_until("the old shard to let go", || first.metrics().contains("\nfurrow_runners 0\n"));
}

#[test]
fn the_chart_mounts_the_provider_cache_where_a_shard_keeps_it() {
    let (_cluster, other) = sharded();
    let values = "--set=image.repository=furrow,sharding.shards={one},providerCache.volume.emptyDir.medium=Memory";
    let rendered = tool("helm").args(["template", values]).arg(checkout().join("deploy/chart")).succeeds();
    let folders =
        fs::read_dir(other.data_dir()).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let folder = folders.into_iter().find(|name| name.starts_with("providers-")).unwrap();
    assert!(rendered.contains(&format!("mountPath: /data/{folder}, subPath: furrow-one}}")), "{folder}");
}

#[test]
fn a_selector_that_cannot_be_read_is_refused() {
    let complaint = furrow().args(["controller", "--watch-label-selector=a=b,c d"]).fails();
    assert!(complaint.contains("\"c d\" is none of"), "{complaint}");
}
