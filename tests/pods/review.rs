//! A merge request that is planned in a pod, with hooks that come through the chart's Service.

use serde_json::{Value, json};

use crate::installation::{NAMESPACE, PATIENCE, assert_no_right_is_missing, enforce_restricted, namespace, node_ip};
use crate::modules::make;
use crate::support::forge::{Forge, Kind, Mock};
use crate::support::{HttpOptions, Namespace, eventually_within, http};

const MODULE: &str = r#"
resource "terraform_data" "it" { input = file("${path.module}/edition") }
output "edition" { value = terraform_data.it.output }
"#;
const HOOK_TOKEN: &str = "shared with GitLab";

#[test]
#[ignore = "needs the one-node cluster: make test-pods"]
fn a_request_is_planned_in_a_pod_that_goes_and_is_applied_after_the_merge() {
    let (gitlab, ns) =
        (Mock::start_with(Kind::GitLab, HttpOptions { ip: node_ip(), ..HttpOptions::default() }), namespace());
    enforce_restricted(ns.name());
    gitlab.push("main", &[("app/main.tf", MODULE), ("app/edition", "1")]);
    ns.apply(json!({
        "apiVersion": "source.toolkit.fluxcd.io/v1", "kind": "GitRepository", "metadata": {"name": "code"},
        "spec": {"url": gitlab.url(), "ref": {"branch": "main"}, "interval": "1h"},
    }));
    make(&ns, "app", json!({}));
    ns.apply_secret("forge", &[("token", &gitlab.token())]);
    ns.apply_secret("hook", &[("token", HOOK_TOKEN)]);
    ns.patch("Secret", "hook", json!({"metadata": {"labels": {"furrow.dev/hook": "true"}}}));
    ns.apply(gitlab.planner("code", "1h"));
    ns.wait_ready("Terraform", "app");
    ns.wait_ready("PullRequestPlanner", "code");
    let state = ns.get("Secret", "tfstate-default-app");

    gitlab.push("change", &[("app/edition", "2")]);
    let number = gitlab.open("change");
    let wait_comment = |words: &str| {
        let has_words = || gitlab.comments(number).into_iter().find(|it| it.body.contains(words));
        eventually_within(PATIENCE, &format!("a comment with {words:?}"), has_words).id
    };
    send_hook(&ns, json!({"ref": "refs/heads/change", "project": {"git_http_url": gitlab.url()}}));
    let comment = wait_comment(r#""1" -> "2""#);
    eventually_within(PATIENCE, "the plan's pod to go", || {
        ns.list("Pod").iter().all(|pod| pod["metadata"]["name"] == "app-tf-runner").then_some(())
    });
    assert_eq!(ns.get("Secret", "tfstate-default-app"), state);

    gitlab.merge(number);
    send_hook(&ns, json!({"ref": "refs/heads/main", "project": {"git_http_url": gitlab.url()}}));
    assert_eq!(wait_comment("Same as reviewed"), comment);
    ns.wait_ready("Terraform", "app");
    assert_eq!(ns.secret("app")["edition"], "2");
    assert_no_right_is_missing();
}

#[track_caller]
fn send_hook(ns: &Namespace, body: Value) {
    let service = Namespace::open(ns.kubeconfig(), NAMESPACE).get("Service", "furrow");
    let url = format!("http://{}:9292/hook/{}/hook", service["spec"]["clusterIP"].as_str().unwrap(), ns.name());
    let answer = http(|client| client.post(url).header("x-gitlab-token", HOOK_TOKEN).body(body.to_string()));
    assert_eq!(answer.map(|(status, _)| status), Some(202));
}
