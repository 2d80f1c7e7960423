//! The runners that plan requests: as pods, across a restart, and with the provider cache.

use serde_json::json;

use super::project::{NAME, Project};
use crate::support::forge::{Forge, Kind, Mock};
use crate::support::{Cluster, Registry, eventually, wait_until};

/// The API server takes these pods, and no kubelet starts them.
#[test]
fn a_plan_has_a_pod_of_its_own_that_goes_after_a_push_a_restart_or_the_closing() {
    let flags = ["--runner=pod", "--runner-image=registry.test/furrow", "--runner-url=https://127.0.0.1:1"];
    let (cluster, gitlab) = (Cluster::start_with(&flags), Mock::start(Kind::GitLab));
    let project = Project::new(&cluster, &gitlab);
    let ns = &project.ns;
    project.add_object(NAME, json!({}));
    let own = eventually("the object's runner", || ns.try_get("Pod", "app-tf-runner"));
    let previews = || -> Vec<String> {
        let names = ns.list("Pod").into_iter().map(|pod| pod["metadata"]["name"].as_str().unwrap().to_owned());
        names.filter(|name| name.starts_with("app-pr-")).collect()
    };
    let successor = |former: &str| {
        eventually("one new pod in place of the last", || {
            <[String; 1]>::try_from(previews()).ok().map(|[name]| name).filter(|name| name != former)
        })
    };

    let overtaken = gitlab.push("change", &[("app/edition", "2")]);
    let number = gitlab.open("change");
    project.add_planner(json!({}));
    let first = successor("");
    wait_until("its credential", || {
        ns.list("Secret").iter().any(|secret| secret["metadata"]["ownerReferences"][0]["name"] == first)
    });
    gitlab.push("change", &[("app/edition", "3")]);
    let second = successor(&first);
    assert_eq!(project.wait_status(&overtaken, "plan", "fail"), "A later commit came before this one was planned");
    assert_eq!(ns.get("Pod", "app-tf-runner")["metadata"]["uid"], own["metadata"]["uid"]);
    cluster.controller().kill();
    cluster.controller().start_with(&flags);
    successor(&second);
    gitlab.close(number);
    wait_until("the pod and the record to go", || previews().is_empty() && project.records().is_empty());
}

#[test]
fn a_provider_that_a_request_adds_comes_through_the_cache() {
    let (registry, gitlab) = (Registry::start(), Mock::start(Kind::GitLab));
    registry.publish("local", "1.0.0");
    registry.state().refuses_runners = true;
    let cluster = registry.cluster(&[]);
    let project = Project::new(&cluster, &gitlab);
    project.add_object(NAME, json!({"runnerPodTemplate": Registry::template("tofu", &[])}));
    project.wait_edition("1");

    gitlab.push("file", &[("app/file.tf", "resource \"local_file\" \"it\" {\nfilename = \"it\"\ncontent = \"it\"\n}")]);
    project.add_planner(json!({}));
    project.wait_comment(gitlab.open("file"), &["| `app` | 1 | 0 | 0 |", "local_file.it will be created"]);
    let served = registry.state();
    assert_eq!((served.downloads, served.direct_downloads), (1, 0));
}
