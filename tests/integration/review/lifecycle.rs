//! A request's whole life, on each forge.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use super::gitea::Gitea;
use super::project::{NAME, PLANNER, Project, TERRAFORM};
use crate::support::forge::{Forge, Kind, Mock, Person};
use crate::support::{Cluster, Run, checkout, condition, furrow, scratch, tool, wait_until};

/// Its controller has the chart's rights and no others.
fn cluster_with_the_charts_rights(folder: &Path) -> Cluster {
    let (cluster, rights, kubeconfig) =
        (Cluster::without_controller(), folder.join("rights"), folder.join("kubeconfig"));
    let flags = ["template", "--namespace=default", "--set=image.repository=furrow", "--show-only=templates/rbac.yaml"];
    fs::write(&rights, tool("helm").args(flags).arg(checkout().join("deploy/chart")).succeeds()).unwrap();
    cluster.kubectl().args(["apply", "--filename"]).arg(rights).succeeds();
    let mut config: Value = serde_yaml::from_str(&fs::read_to_string(cluster.kubeconfig()).unwrap()).unwrap();
    config["users"][0]["user"]["as"] = json!("system:serviceaccount:default:furrow");
    fs::write(&kubeconfig, config.to_string()).unwrap();
    cluster.with_controller(kubeconfig, &[])
}

/// The three go in step, so that they share one cluster and one restart.
#[test]
fn one_comment_follows_a_request_from_its_opening_to_its_apply() {
    let (folder, gitea, github, gitlab) =
        (scratch(), Gitea::start(), Mock::start(Kind::GitHub), Mock::start(Kind::GitLab));
    let cluster = cluster_with_the_charts_rights(folder.path());
    let projects = [&gitea as &dyn Forge, &github, &gitlab].map(|forge| Project::new(&cluster, forge));
    let all = projects.each_ref();
    let (merged, closed) = (1, 2);

    let heads = all.map(|it| {
        it.add_object(NAME, json!({}));
        let head = it.forge.push("wanted", &[("app/edition", "2")]);
        it.forge.push("unwanted", &[("app/edition", "9")]);
        assert_eq!([it.forge.open("wanted"), it.forge.open("unwanted")], [merged, closed]);
        it.forge.comment(merged, Person::Reader, &format!("<!-- furrow planner {}/{NAME} -->", it.ns.name()));
        (1..150).for_each(|count| it.forge.comment(merged, Person::Writer, &format!("Remark {count}")));
        head
    });
    all.iter().for_each(|it| it.wait_edition("1"));
    let stored = all.map(Project::stored);
    all.iter().for_each(|it| it.add_planner(json!({})));
    let ids = all.map(|it| it.wait_comment(merged, &["| `app` | 0 | 1 | 0 |", r#""1" -> "2""#]).id);
    for (it, head) in all.iter().zip(&heads) {
        assert_eq!(it.wait_status(head, "plan", "success"), "0 to add, 1 to change, 0 to destroy");
        assert_eq!(it.statuses(head, "plan")[0].state, "pending");
        it.wait_comment(closed, &[r#""1" -> "9""#]);
        it.forge.comment(merged, Person::Reader, "!replan");
        assert_eq!((it.state_of(merged), it.statuses(head, "plan").len()), (json!("Planned"), 2));
        it.forge.comment(merged, Person::Writer, "!replan");
    }
    for (it, head) in all.iter().zip(&heads) {
        wait_until("the plan that a writer asked for", || it.statuses(head, "plan").len() == 4);
        it.forge.push("wanted", &[("app/edition", "3")]);
    }
    for it in all {
        it.wait_comment(merged, &[r#""1" -> "3""#]);
    }

    cluster.controller().kill();
    for it in all {
        it.forge.push("wanted", &[("app/edition", "4")]);
        it.forge.close(closed);
    }
    cluster.controller().start();
    for (it, stored) in all.iter().zip(&stored) {
        it.wait_comment(merged, &[r#""1" -> "4""#]);
        it.wait_comment(closed, &["### Closed", r#""1" -> "9""#]);
        assert_eq!(it.stored(), *stored);
        let object = it.ns.get(TERRAFORM, NAME);
        assert_eq!((condition(&object, "Ready").status.as_str(), &object["status"]["drift"]), ("True", &Value::Null));
    }

    let merges = all.map(|it| it.forge.merge(merged));
    for ((it, merge), id) in all.iter().zip(&merges).zip(ids) {
        it.wait_edition("4");
        let plan = it.ns.get(TERRAFORM, NAME)["status"]["plan"]["lastApplied"].as_str().unwrap().to_owned();
        let applied = format!("Applied `{plan}`: 0 added, 1 changed, 0 destroyed | Same as reviewed");
        assert_eq!(it.wait_comment(merged, &[&format!("Merged as `{merge:.7}`"), &applied, r#""1" -> "4""#]).id, id);
        assert_eq!(it.wait_status(merge, "apply", "success"), "Applied: app");
        assert_eq!(it.forge.comments(merged).len(), 153);
        it.wait_clean();
        it.ns.wait_for(PLANNER, NAME, "follow nothing", |it| condition(it, "Ready").message == "Following 0 requests");
    }
    let checked = furrow().arg("check").env("KUBECONFIG", cluster.kubeconfig()).output().unwrap().stdout;
    let checked = String::from_utf8(checked).unwrap();
    assert!(checked.contains("Merge requests\n  ✓ the forge answers test-"), "{checked}");
    assert!(github.elsewhere.data().requests.is_empty());
    let log = cluster.controller().log();
    assert!(!log.contains("forbidden") && !log.contains(&gitea.token()), "{log}");
}

#[test]
fn giteas_own_hooks_bring_pushes_and_requests_and_its_readers_get_no_plan() {
    let (cluster, gitea) = (Cluster::shared(), Gitea::start());
    let project = Project::new(cluster, &gitea);
    project.add_object(NAME, json!({}));
    // Its API is found from the source's URL, which is on loopback.
    let mut planner = project.planner(json!({"interval": "1h"}));
    planner["spec"].as_object_mut().unwrap().remove("apiURL");
    project.ns.apply(planner);
    project.wait_edition("1");
    project.ns.wait_ready(PLANNER, NAME);
    project.add_hook_secret("shared with Gitea");
    gitea.add_hook(&project.hook_url(cluster.controller(), "hook"), "shared with Gitea");

    let commit = gitea.push("main", &[("app/edition", "2")]);
    project.wait_edition("2");
    project.wait_status(&commit, "apply", "success");
    gitea.push("change", &[("app/edition", "3")]);
    project.wait_comment(gitea.open("change"), &[r#""2" -> "3""#]);

    let forked = gitea.open_from_fork("forked", &[("app/edition", "4")]);
    gitea.open_without_branch("loose", &[("app/edition", "5")]);
    for number in [forked, forked + 1] {
        assert_eq!((project.state_of(number), gitea.comments(number)), (json!("Fork"), Vec::new()));
    }
    project.ns.patch(PLANNER, NAME, json!({"spec": {"allowForks": true}}));
    project.wait_comment(forked, &[r#""2" -> "4""#]);
    project.wait_comment(forked + 1, &[r#""2" -> "5""#]);

    gitea.revoke_token();
    project.ns.request_reconcile(PLANNER, NAME);
    assert_eq!(project.ns.wait_failed(PLANNER, NAME, "has expired").reason, "AuthenticationFailed");
}
