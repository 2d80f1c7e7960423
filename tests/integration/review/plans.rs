//! Which objects are planned, and what is said of them.

use std::fs;

use serde_json::json;

use super::project::{MODULE, NAME, PLANNER, Project, TERRAFORM};
use crate::support::forge::{Forge, Kind, Mock};
use crate::support::{Cluster, checkout, eventually, wait_until};

fn rows(body: &str) -> Vec<&str> {
    body.lines().filter(|line| line.starts_with("| `")).collect()
}

#[test]
fn of_three_objects_the_two_that_share_an_edited_module_are_planned() {
    let gitlab = Mock::start(Kind::GitLab);
    let project = Project::new(Cluster::shared(), &gitlab);
    let user = |count: u8| format!("module \"shared\" {{\nsource = \"../shared\"\ncount = {count}\n}}");
    let shared = |word: &str| format!("resource \"terraform_data\" \"it\" {{ triggers_replace = \"{word}\" }}");
    project.land(&[("one/main.tf", &user(1)), ("two/main.tf", &user(2)), ("shared/main.tf", &shared("old"))]);
    [NAME, "one", "two"].iter().for_each(|name| project.add_object(name, json!({})));
    for name in [NAME, "one", "two"] {
        project.ns.wait_ready(TERRAFORM, name);
    }
    project.ns.patch(
        TERRAFORM,
        "one",
        json!({"metadata": {"labels": {"tier": "data"}}, "spec": {"holdDestructive": true}}),
    );
    let (head, number) = (gitlab.push("shared", &[("shared/main.tf", &shared("new"))]), gitlab.open("shared"));
    let (aside, unrelated) = (gitlab.push("words", &[("README.md", "Words")]), gitlab.open("words"));
    project.add_planner(json!({}));

    let body = project.wait_comment(number, &[]).body;
    let [two, one] = rows(&body)[..] else { panic!("{body}") };
    assert_eq!(two, "| `two` | 2 | 0 | **2** | Planned |");
    assert!(one.starts_with("| `one` | 1 | 0 | **1** | **Held by policy**: "), "{one}");
    assert!(
        body.matches("<details>").count() == 2 && !body.contains("Refreshing") && !body.contains("Saved the plan"),
        "{body}"
    );
    assert_eq!(project.wait_status(&head, "plan", "success"), "3 to add, 0 to change, 3 to destroy");
    assert_eq!(project.wait_status(&aside, "plan", "success"), "The request changes no object's inputs");
    assert_eq!(gitlab.comments(unrelated), []);

    // What the base has gained since is not the request's change, and what now shares the module is.
    let base = project.land(&[("app/edition", "2"), ("two/main.tf", &user(3))]);
    let body = project.wait_comment(number, &[&format!("on top of `{base:.7}`"), "| `two` | 3 | 0 | **3** |"]).body;
    assert_eq!(rows(&body).len(), 2, "{body}");

    project.ns.patch(PLANNER, NAME, json!({"spec": {"selector": {"matchLabels": {"tier": "data"}}}}));
    project.ns.patch(TERRAFORM, "one", json!({"spec": {"suspend": true}}));
    assert_eq!(rows(&project.wait_comment(number, &["it is suspended"]).body).len(), 1);

    project.ns.remove(PLANNER, NAME);
    wait_until("its runners to go", || project.previews().is_empty());
    assert!(project.records().iter().all(|it| it["metadata"]["ownerReferences"][0]["kind"] == PLANNER));
}

#[test]
fn a_request_that_cannot_be_planned_fails_and_its_text_stays_text() {
    let github = Mock::start(Kind::GitHub);
    let project = Project::new(Cluster::shared(), &github);
    project.land(&[("app/secret.tf", "variable \"password\" {}")]);
    project.ns.apply_secret("values", &[("password", "hunter2-hunter2")]);
    project.add_object(NAME, json!({"varsFrom": [{"kind": "Secret", "name": "values"}]}));
    project.wait_edition("1");
    let (broken, number) = (github.push("change", &[("app/more.tf", "resource {")]), github.open("change"));
    project.add_planner(json!({}));
    project.wait_comment(number, &["| `app` | | | | **Failed** |", "more.tf"]);
    assert_eq!(project.wait_status(&broken, "plan", "fail"), "Failed or denied: app");
    assert_eq!(project.state_of(number), "Failed");

    let hostile = r#"
resource "terraform_data" "a" { input = "${var.password}\n```\n</details>\n/merge\n@everyone\n" }
resource "terraform_data" "b" { input = [for n in range(1000) : "${n} ${sha512(n)}"] }"#;
    let head = github.push("change", &[("app/more.tf", hostile)]);
    let body =
        project.wait_comment(number, &["| `app` | 2 | 0 | 0 |", "***", "/merge", "[cut to fit the comment]"]).body;
    assert!(body.len() > 50_000 && body.matches("```").count() == 2, "{body}");
    assert!(["hunter2", "@everyone", "\n/merge"].iter().all(|text| !body.contains(text)), "{body}");
    project.wait_status(&head, "plan", "success");

    let landed = project.land(&[("app/more.tf", "resource {{")]);
    project.wait_comment(number, &["could not be planned", "conflicts with main in app/more.tf"]);
    assert_eq!(
        project.wait_status(&head, "plan", "fail"),
        "Not planned: the request conflicts with main in app/more.tf"
    );
    assert_eq!(project.wait_status(&landed, "apply", "fail"), "Failed: app");
}

/// With the example's planner.
#[test]
fn after_the_merge_it_says_that_a_plan_waits_and_differs_from_the_one_reviewed() {
    let github = Mock::start(Kind::GitHub);
    let project = Project::new(Cluster::shared(), &github);
    project.add_object(NAME, json!({}));
    project.wait_edition("1");
    project.ns.patch(TERRAFORM, NAME, json!({"spec": {"approvePlan": "manual"}}));
    github.push("change", &[("app/edition", "2")]);
    let number = github.open("change");
    let example = fs::read_to_string(checkout().join("examples/merge-requests/planner.yaml")).unwrap();
    let mut planner: serde_json::Value = serde_yaml::from_str(&example).unwrap();
    planner["metadata"]["name"] = json!(NAME);
    planner["spec"]
        .as_object_mut()
        .unwrap()
        .extend(project.planner(json!({"interval": "1h"}))["spec"].as_object().unwrap().clone());
    project.ns.apply(planner);
    project.wait_comment(number, &[r#""1" -> "2""#]);

    // The source never sees the merge's own commit.
    let merge = github.merge(number);
    let tip = github.push("main", &[("app/main.tf", &format!("{MODULE}resource \"terraform_data\" \"more\" {{}}"))]);
    assert_eq!(project.state_of(number), "Merged");
    let waits = "**waits for approval**: 1 to add, 1 to change, 0 to destroy | **Differs from the one reviewed**";
    let body = project.wait_comment(number, &[&format!("Merged as `{merge:.7}`"), waits]).body;
    let plan = project.ns.get(TERRAFORM, NAME)["status"]["plan"]["pending"].as_str().unwrap().to_owned();
    assert!(body.contains(&plan), "{body}");
    assert_eq!(project.wait_status(&tip, "apply", "pending"), "Waiting for approval: app");

    let address = |url: &str| project.ns.patch(PLANNER, NAME, json!({"spec": {"apiURL": url}}));
    address(&github.url().replace("repo.git", "api/v9"));
    project.ns.wait_failed(PLANNER, NAME, "/api/v9/repos/team/infra/pulls");
    assert_eq!(project.records().len(), 1);
    address(github.settings()["apiURL"].as_str().unwrap());
    project.ns.wait_ready(PLANNER, NAME);

    // The commit that approves it overtakes the one that waited.
    let approval = project.land(&[("README.md", "Approved")]);
    project.wait_status(&approval, "apply", "pending");
    project.ns.annotate(TERRAFORM, NAME, "furrow.dev/approve", &plan);
    project.wait_comment(number, &[&format!("Applied `{plan}`: 1 added, 1 changed, 0 destroyed | **Differs")]);
    project.wait_status(&approval, "apply", "success");
    assert_eq!(project.wait_status(&tip, "apply", "success"), format!("As of {approval:.7}. Applied: app"));
    project.wait_clean();
}

#[test]
fn a_request_may_bring_an_objects_first_code_and_a_freeze_holds_only_the_apply() {
    let gitlab = Mock::start(Kind::GitLab);
    let project = Project::new(Cluster::shared(), &gitlab);
    let ns = &project.ns;
    ns.apply(json!({
        "apiVersion": "furrow.dev/v1alpha1", "kind": "Freeze", "metadata": {"name": "all"}, "spec": {"reason": "A launch"},
    }));
    project.add_object("new", json!({}));
    ns.wait_failed(TERRAFORM, "new", "spec.path");
    gitlab.push("first", &[("new/main.tf", MODULE), ("new/edition", "1")]);
    let number = gitlab.open("first");
    project.add_planner(json!({}));
    project.wait_comment(number, &["| `new` | 1 | 0 | 0 | Planned |"]);

    let merge = gitlab.merge(number);
    project
        .wait_comment(number, &["waits for a freeze to end: 1 to add, 0 to change, 0 to destroy | Same as reviewed"]);
    eventually("the commit's status to name the freeze", || {
        project.statuses(&merge, "apply").pop().filter(|it| it.description == "Waiting for a freeze to end: new")
    });
    ns.remove("Freeze", "all");
    project.wait_comment(number, &["1 added, 0 changed, 0 destroyed | Same as reviewed"]);
    project.wait_status(&merge, "apply", "success");
}

#[test]
fn a_one_off_request_stays_out_of_the_plan_and_a_last_commit_that_was_not_planned_is_named() {
    let github = Mock::start(Kind::GitHub);
    let project = Project::new(Cluster::shared(), &github);
    project.add_object(NAME, json!({}));
    project.wait_edition("1");
    project.ns.annotate(TERRAFORM, NAME, "furrow.dev/one-off", "nonsense");
    project.ns.wait_failed(TERRAFORM, NAME, "can't be read");
    github.push("change", &[("app/edition", "2")]);
    let number = github.open("change");
    project.add_planner(json!({"interval": "1h"}));
    project.wait_comment(number, &["| `app` | 0 | 1 | 0 | Planned |"]);
    assert_eq!(project.state_of(number), "Planned");
    project.ns.patch(TERRAFORM, NAME, json!({"metadata": {"annotations": {"furrow.dev/one-off": null}}}));

    github.push("change", &[("app/edition", "3")]);
    github.merge(number);
    project.ns.request_reconcile(PLANNER, NAME);
    let words = ["merged before it was planned", "1 changed, 0 destroyed | **Differs", r#""1" -> "2""#];
    project.wait_comment(number, &words);
}

#[test]
fn reviewed_plans_outlast_a_merge_that_the_forge_shows_late() {
    let gitlab = Mock::start(Kind::GitLab);
    let project = Project::new(Cluster::shared(), &gitlab);
    project.add_object(NAME, json!({}));
    project.wait_edition("1");
    gitlab.push("change", &[("app/edition", "2")]);
    let number = gitlab.open("change");
    project.add_planner(json!({}));
    let reviewed = project.wait_comment(number, &[r#""1" -> "2""#]);

    project.land(&[("app/edition", "2")]);
    wait_until("the plan on the new base", || {
        project.records().iter().any(|it| it["data"]["record"].as_str().unwrap().contains(r#""retryAt":""#))
    });
    assert_eq!(project.own_comments(number), [reviewed]);
    gitlab.merge(number);
    project.wait_comment(number, &["1 changed, 0 destroyed | Same as reviewed", r#""1" -> "2""#]);
}
