//! A forge that fails, limits, redirects or refuses, and a planner that is set up wrongly.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::project::{NAME, PLANNER, Project, SOURCE};
use crate::support::forge::{Fault, Forge, Kind, Mock, TOKEN};
use crate::support::{Behaviour, Cluster, HttpOptions, SshKey, condition, eventually, furrow, wait_until};

fn fault(words: &'static str, status: u16, headers: &[(&'static str, &str)]) -> Option<Fault> {
    Some(Fault {
        words,
        status,
        headers: headers.iter().map(|(name, value)| (*name, value.to_string())).collect(),
        is_late: false,
    })
}

#[test]
fn lists_are_read_to_the_end_a_failed_one_closes_nothing_and_limits_are_obeyed() {
    let github = Mock::start(Kind::GitHub);
    let project = Project::new(Cluster::shared(), &github);
    project.add_object(NAME, json!({}));
    project.wait_edition("1");
    github.push("change", &[("app/edition", "2")]);
    let (number, fork) = (github.open("change"), github.open_from_fork("change"));
    let copies = vec![github.data().requests[1].clone(); 120];
    github.data().requests.extend(copies);
    github.data().fault =
        fault("POST /api/v3/repos/team/infra/issues/1/comments", 502, &[]).map(|it| Fault { is_late: true, ..it });
    project.add_planner(json!({}));
    // The comment whose reply was lost is found and edited.
    project.ns.wait_event(PLANNER, NAME, "ForgeRequestFailed");
    wait_until("an edit", || github.data().calls.iter().any(|call| call.line.starts_with("PATCH")));
    project.ns.wait_for(PLANNER, NAME, "see all", |it| condition(it, "Ready").message == "Following 122 requests");
    let comment = project.wait_comment(number, &[r#""1" -> "2""#]);
    assert_eq!((project.state_of(122), github.comments(fork), project.records().len()), (json!("Fork"), Vec::new(), 1));

    let (version, since) = (project.records()[0]["metadata"]["resourceVersion"].clone(), github.data().calls.len());
    wait_until("idle polls", || {
        github.data().calls[since..].iter().filter(|call| call.line.contains("page=2")).count() >= 3
    });
    assert!(github.data().calls[since..].iter().all(|call| call.line.starts_with("GET")));
    assert_eq!(github.data().calls.iter().rfind(|call| call.line.contains("/comments")).unwrap().status, 304);

    let moved = format!("{}/api/v3/repos/team/infra/pulls", github.elsewhere.url());
    for (fault, words) in
        [(fault("page=2", 500, &[]), "500"), (fault("pulls", 307, &[("location", &moved)]), "not followed")]
    {
        github.data().fault = fault;
        assert_eq!(project.ns.wait_failed(PLANNER, NAME, words).reason, "ForgeRequestFailed");
    }
    github.data().fault = None;
    github.data().requests[0].is_unlisted = true;
    assert_eq!(condition(&project.ns.reconcile(PLANNER, NAME), "Ready").message, "Following 122 requests");
    assert_eq!(
        (project.own_comments(number), &project.records()[0]["metadata"]["resourceVersion"]),
        (vec![comment], &version)
    );
    assert!(github.elsewhere.data().requests.is_empty());

    github.data().fault = fault("", 403, &[("retry-after", "4")]);
    assert_eq!(project.ns.wait_failed(PLANNER, NAME, "rate limit").reason, "RateLimited");
    github.data().fault = None;
    project.ns.request_reconcile(PLANNER, NAME);
    let pause = eventually("a call after the limit", || {
        let data = github.data();
        let mut since = data.calls.iter().skip_while(|call| call.status != 403);
        let limited_at = since.next()?.at;
        Some(since.next()?.at - limited_at)
    });
    assert!(pause >= Duration::from_secs(4), "{pause:?}");
    project.ns.wait_ready(PLANNER, NAME);
}

#[test]
fn gitlabs_pages_and_limits_are_understood_too() {
    let gitlab = Mock::start(Kind::GitLab);
    let project = Project::new(Cluster::shared(), &gitlab);
    gitlab.push("change", &[("app/edition", "2")]);
    gitlab.open_from_fork("change");
    let copies = vec![gitlab.data().requests[0].clone(); 229];
    gitlab.data().requests.extend(copies);
    project.add_planner(json!({}));
    project.ns.wait_for(PLANNER, NAME, "see all", |it| condition(it, "Ready").message == "Following 230 requests");

    let reset = jiff::Timestamp::now().as_second() + 3000;
    gitlab.data().fault = fault("", 429, &[("ratelimit-remaining", "0"), ("ratelimit-reset", &reset.to_string())]);
    let ready = project.ns.wait_failed(PLANNER, NAME, "rate limit");
    let until: jiff::Timestamp = ready.message.rsplit(' ').next().unwrap().parse().unwrap();
    assert!((reset..reset + 3).contains(&until.as_second()), "{ready:?}");
    gitlab.data().fault = None;
    let calls = gitlab.data().calls.len();
    let planner = project.ns.reconcile(PLANNER, NAME);
    assert_eq!((condition(&planner, "Ready").reason.as_str(), gitlab.data().calls.len()), ("RateLimited", calls));
    assert_eq!(planner["status"]["requests"].as_array().unwrap().len(), 100);
}

#[test]
fn each_mistake_shows_on_the_planner_until_it_is_mended() {
    let github = Mock::start_with(Kind::GitHub, HttpOptions { tls: true, ..HttpOptions::default() });
    let project = Project::new(Cluster::shared(), &github);
    let (ns, ca) = (&project.ns, ("ca.crt", github.repo.http_server().certificate()));
    ns.apply_secret("git", &[ca]);
    ns.patch(SOURCE, NAME, json!({"spec": {"secretRef": {"name": "git"}}}));
    project.add_object(NAME, json!({}));
    project.wait_edition("1");
    let show = |words: &str| {
        let ready = condition(&ns.reconcile(PLANNER, NAME), "Ready");
        assert!(
            ready.status != "True" && ready.message.contains(words) && !ready.message.contains(TOKEN),
            "{words}: {ready:?}"
        );
    };

    project.add_planner(json!({"interval": "1h"}));
    show("TLS");
    for (keys, words) in [
        (&[ca][..], "has no `token`"),
        (&[ca, ("token", "two words")], "a space"),
        (&[ca, ("oauthRefreshToken", "x")], "OAuth"),
        (&[("ca.crt", "nonsense"), ("token", TOKEN)], "no certificate"),
        (&[ca, ("token", "expired")], "the token in Secret \"forge\" is wrong or has expired"),
    ] {
        ns.apply_secret("forge", keys);
        show(words);
    }
    let check = || {
        let output = furrow().args(["check", "-n", ns.name()]).env("KUBECONFIG", ns.kubeconfig()).output().unwrap();
        let named = format!("{}/{NAME}", ns.name());
        let lines = String::from_utf8(output.stdout).unwrap();
        lines.lines().filter(|line| line.contains(&format!("planner {named}"))).collect::<String>()
    };
    assert!(check().contains("✗") && check().contains("AuthenticationFailed"), "{}", check());
    ns.apply_secret("forge", &[ca, ("token", TOKEN)]);
    ns.reconcile(PLANNER, NAME);
    assert_eq!(check(), "");
    for (spec, words) in [
        (json!({"apiURL": github.url().replace("repo.git", "api/v9")}), "check apiURL with its base path"),
        (json!({"repository": "infra"}), "OWNER/NAME"),
        (json!({"sourceRef": {"name": "missing"}}), "missing is not found"),
        (json!({"secretRef": {"name": "../forge"}}), "not a valid name"),
        (json!({"interval": "0s"}), "more than zero"),
        (json!({"suspend": true}), "spec.suspend"),
    ] {
        project.add_planner(spec);
        show(words);
    }
    assert!(ns.try_apply(project.planner(json!({"forge": "bitbucket"}))).unwrap_err().contains("spec.forge"));

    let key = SshKey::generate(&["-t", "rsa", "-b", "2048", "-m", "PEM", "-N", ""]).private;
    ns.apply_secret(
        "forge",
        &[ca, ("githubAppID", "7"), ("githubAppInstallationID", "42"), ("githubAppPrivateKey", &key)],
    );
    project.add_planner(json!({}));
    github.push("change", &[("app/edition", "2")]);
    let number = github.open("change");
    assert_eq!(project.wait_comment(number, &[r#""1" -> "2""#]).author, "app[bot]");
    github.close(number);
    project.wait_comment(number, &["### Closed"]);

    ns.patch(SOURCE, NAME, json!({"spec": {"ref": {"tag": "v1"}}}));
    show("follows no branch");
    ns.patch(SOURCE, NAME, json!({"spec": {"suspend": true, "ref": {"tag": null}}}));
    show("is suspended");
    assert!(check().starts_with("  ! "), "{}", check());
}

#[test]
fn a_passing_refusal_makes_no_second_comment_and_a_refused_comment_keeps_no_status_back() {
    let github = Mock::start(Kind::GitHub);
    let project = Project::new(Cluster::shared(), &github);
    project.add_object(NAME, json!({}));
    project.wait_edition("1");
    let (head, number) = (github.push("change", &[("app/edition", "2")]), github.open("change"));
    github.data().fault = fault("/user", 403, &[]);
    project.add_planner(json!({}));
    project.wait_status(&head, "plan", "success");
    assert_eq!(project.own_comments(number), []);

    github.data().fault = None;
    let id = project.wait_comment(number, &[r#""1" -> "2""#]).id;
    github.push("change", &[("app/edition", "3")]);
    assert_eq!(project.wait_comment(number, &[r#""1" -> "3""#]).id, id);
}

#[test]
fn a_failed_fetch_is_tried_again_after_five_minutes_and_not_before() {
    let gitlab = Mock::start(Kind::GitLab);
    let project = Project::new(Cluster::shared(), &gitlab);
    project.add_object(NAME, json!({}));
    project.wait_edition("1");
    gitlab.push("change", &[("app/edition", "2")]);
    let (number, before) = (gitlab.open("change"), Timestamp::now());
    gitlab.repo.http_server().behave(Behaviour::Unavailable);
    project.add_planner(json!({}));
    project.wait_comment(number, &["could not be planned", "503"]);
    gitlab.repo.http_server().behave(Behaviour::Serve);
    assert_eq!([project.state_of(number), project.state_of(number)], ["Failed"; 2]);

    // A planner reads its records again when it is resumed.
    project.add_planner(json!({"suspend": true}));
    project.ns.reconcile(PLANNER, NAME);
    let stored = project.records().remove(0);
    let mut record: Value = serde_json::from_str(stored["data"]["record"].as_str().unwrap()).unwrap();
    let due: Timestamp = record["review"]["retryAt"].as_str().unwrap().parse().unwrap();
    assert!((before..Timestamp::now()).contains(&(due - SignedDuration::from_mins(5))), "{record}");
    record["review"]["retryAt"] = json!(Timestamp::now());
    let name = stored["metadata"]["name"].as_str().unwrap();
    project.ns.patch("ConfigMap", name, json!({"data": {"record": record.to_string()}}));
    project.add_planner(json!({}));
    project.wait_comment(number, &[r#""1" -> "2""#]);
}
