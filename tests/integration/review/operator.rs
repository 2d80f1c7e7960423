//! What the operator sets up: shards, standbys, the hosts that may be reached, and tofu-controller's ConfigMap.

use serde_json::json;

use super::project::{NAME, PLANNER, Project, SOURCE, TERRAFORM, send_hook};
use crate::support::forge::{Forge, Kind, Mock, TOKEN};
use crate::support::{Cluster, Controller, Namespace};

const FIRST: [&str; 2] = ["--watch-label-selector=!shard", "--polling-interval=1s"];

#[test]
fn shards_a_standby_and_the_branch_planners_config_map() {
    let (cluster, gitlab) = (Cluster::start_with(&FIRST), Mock::start(Kind::GitLab));
    let (second, standby) = (cluster.controller().replica(true), cluster.controller().replica(false));
    second.start_with(&["--watch-label-selector=shard", "--notifier-hosts=127.0.0.2"]);
    standby.start_with(&FIRST);
    let project = Project::new(&cluster, &gitlab);
    let (ns, shard) = (&project.ns, |label: Option<&str>| json!({"metadata": {"labels": {"shard": label}}}));
    project.add_object(NAME, json!({}));
    project.wait_edition("1");
    ns.patch(TERRAFORM, NAME, shard(Some("second")));
    gitlab.push("change", &[("app/edition", "2")]);
    let number = gitlab.open("change");

    // Only the second shard serves it, and that may not reach the forge.
    let mut planner = project.planner(json!({"interval": "1h"}));
    planner["metadata"]["labels"] = json!({"shard": "second"});
    ns.apply(planner);
    assert_eq!(ns.wait_failed(PLANNER, NAME, "--notifier-hosts").reason, "AddressRefused");
    ns.patch(
        PLANNER,
        NAME,
        json!({"spec": {"apiURL": gitlab.url().replace("127.0.0.1", "localhost").replace("repo.git", "api/v4")}}),
    );
    assert_eq!(ns.reconcile(PLANNER, NAME)["status"]["conditions"][0]["reason"], "AddressRefused");
    assert!(gitlab.data().calls.is_empty());

    // The first plans the second's object.
    ns.patch(PLANNER, NAME, shard(None));
    project.wait_comment(number, &[r#""1" -> "2""#]);

    project.add_hook_secret("secret");
    gitlab.push("change", &[("app/edition", "3")]);
    let event = json!({"object_kind": "merge_request", "project": {"git_http_url": gitlab.url()}}).to_string();
    assert!(!standby.is_leading());
    assert_eq!(send_hook(&project.hook_url(&standby, "hook"), &[("x-gitlab-token", "secret")], &event), 202);
    project.wait_comment(number, &[r#""1" -> "3""#]);
    gitlab.close(number);
    assert!(project.state_of(number).is_null());
    ns.remove(PLANNER, NAME);

    let home = Namespace::open(&cluster.kubeconfig(), Controller::NAMESPACE);
    let mut data = json!({"secretName": "bot", "forge": "gitlab", "resources": format!("- namespace: {}\n  name: {NAME}\n", ns.name())});
    let configure = |data: &serde_json::Value| {
        home.apply(
            json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "branch-planner"}, "data": data}),
        );
    };
    gitlab.push("later", &[("app/edition", "4")]);
    let (number, calls) = (gitlab.open("later"), gitlab.data().calls.len());
    home.apply_secret("bot", &[("token", TOKEN)]);
    configure(&data);
    assert!(ns.wait_event(SOURCE, NAME, "AccessDenied").message.contains("`apiURL`"));
    assert_eq!(gitlab.data().calls.len(), calls);
    data["apiURL"] = gitlab.settings()["apiURL"].take();
    configure(&data);
    project.wait_comment(number, &[r#""1" -> "4""#]);
    gitlab.merge(number);
    project.wait_comment(number, &["Applied `plan-", "Same as reviewed"]);
    project.wait_clean();
}
