//! The console over thousands of objects, in headless Chromium. No controller runs, so their statuses are written here.

use std::time::Instant;

use futures::{StreamExt, stream};
use kube::Api;
use kube::api::{DynamicObject, Patch};
use serde_json::{Value, json};

use crate::report::{self, medians, seconds, time};
use crate::site::{REQUESTS_AT_ONCE, TERRAFORM};
use crate::support::{Browser, Cluster, Console, block_on, connect, furrow, resource_of};
use crate::usage::Usage;

const NAMESPACES: usize = 50;
const OBJECTS: usize = 5000;
const ROUNDS: usize = 5;

pub fn measure() {
    let cluster = Cluster::without_controller();
    let client = connect(&cluster.kubeconfig());
    let api = |number: usize| {
        let namespace = format!("team-{}", number * NAMESPACES / OBJECTS);
        Api::<DynamicObject>::namespaced_with(client.clone(), &namespace, &resource_of(TERRAFORM))
    };
    let report_on = async |number, is_ready| {
        let status = Patch::Merge(json!({"status": status(is_ready)}));
        api(number).patch_status(&name(number), &Default::default(), &status).await.unwrap();
    };
    for number in 0..NAMESPACES {
        let namespace = serde_json::from_value(json!({"metadata": {"name": format!("team-{number}")}})).unwrap();
        let namespaces = Api::<DynamicObject>::all_with(client.clone(), &resource_of("Namespace"));
        block_on(namespaces.create(&Default::default(), &namespace)).unwrap();
    }
    block_on(stream::iter(0..OBJECTS).for_each_concurrent(REQUESTS_AT_ONCE, async |number| {
        api(number).create(&Default::default(), &manifest(number)).await.unwrap();
        report_on(number, !number.is_multiple_of(50)).await;
    }));

    let (page, start) = (Browser::at("about:blank"), Instant::now());
    let console = Console::start(furrow().args(["ui", "--kubeconfig"]).arg(cluster.kubeconfig()));
    page.open(&console.url);
    page.see(".masthead", "5,000 objects");
    let first = start.elapsed().as_secs_f64();
    let [load, search, graph, change] = medians(ROUNDS, |round| {
        page.open("about:blank");
        let load = seconds(|| {
            page.open(&console.url);
            page.see(".masthead", "5,000 objects");
        });
        let change = seconds(|| {
            block_on(report_on(round + 1, false));
            page.see("h1", &format!("{} objects need you", OBJECTS / 50 + round + 1));
        });
        let graph = until_painted(&page, "location.hash = '#/graph'; await new Promise((go) => (onhashchange = go))");
        page.see(".node", "module-");
        page.press("o");
        page.see(".row", "module-");
        let search = until_painted(&page, "input.value = 'module-4'; input.dispatchEvent(new Event('input'))");
        page.see(".row:nth-child(2)", "module-4");
        [load, search, graph, change]
    });

    let of = "The console at 5,000 objects:";
    for (what, figure, limit) in [
        ("from `furrow ui` until the overview shows", first, 10.0),
        ("opening the page", load, 1.0),
        ("a key in the search, until it is painted", search, 0.1),
        ("the graph, until it is painted", graph, 1.0),
        ("from a change until it shows", change, 1.0),
    ] {
        report::row(&format!("{of} {what}"), time(figure), "", format!("≤ {}", time(limit)), figure <= limit);
    }
    let megabytes = Usage(console.daemon.pid()).peak_megabytes();
    report::aside(&format!("{of} peak resident memory"), format!("{megabytes:.0} MB"), "");
}

/// In seconds, by the page's clock.
fn until_painted(page: &Browser, statements: &str) -> f64 {
    let script = format!(
        "(async () => {{
           const [input, start] = [document.querySelector('input'), performance.now()];
           {statements};
           await new Promise((go) => requestAnimationFrame(() => setTimeout(go)));
           return performance.now() - start;
         }})()"
    );
    page.evaluate(&script).as_f64().unwrap() / 1000.0
}

fn name(number: usize) -> String {
    format!("module-{number}")
}

/// In trees of ten.
fn manifest(number: usize) -> DynamicObject {
    let (root, place) = (number - number % 10, number % 10);
    let parent: Vec<Value> = (place > 0).then(|| json!({"name": name(root + (place - 1) / 3)})).into_iter().collect();
    let spec = json!({
        "sourceRef": {"kind": "GitRepository", "name": "infrastructure"},
        "path": format!("./{}", name(number)), "interval": "10m", "dependsOn": parent,
    });
    let metadata = json!({"name": name(number), "labels": {"tier": "backend"}});
    let object = json!({"apiVersion": resource_of(TERRAFORM).api_version, "kind": TERRAFORM, "metadata": metadata, "spec": spec});
    serde_json::from_value(object).unwrap()
}

fn status(is_ready: bool) -> Value {
    let (now, revision) = (jiff::Timestamp::now().to_string(), format!("main@sha1:{}", "0123456789".repeat(4)));
    let (status, reason) = if is_ready { ("True", "TerraformAppliedSucceed") } else { ("False", "TFExecPlanFailed") };
    let message = format!("{reason}: {revision}");
    json!({
        "observedGeneration": 1, "lastAppliedRevision": revision, "lastPlannedRevision": revision, "lastCheckAt": now,
        "conditions": [{"type": "Ready", "status": status, "reason": reason, "message": message, "lastTransitionTime": now}],
    })
}
