//! GitRepository objects, against real Git servers.

mod contents;
mod http;
mod logins;
mod refs;
mod servers;
mod sharing;
mod ssh;
mod storage;
mod verify;

use std::collections::BTreeMap;
use std::fs::File;
use std::io;

use flate2::read::GzDecoder;
use serde_json::{Value, json};

use crate::support::{Behaviour, Cluster, Namespace, Repo, Run, condition, is_ready, wait_until};

const KIND: &str = "GitRepository";
const NAME: &str = "code";

/// Applies a source that follows `main` and polls only when asked to, unless `spec` says otherwise.
fn apply_named(ns: &Namespace, name: &str, url: &str, mut spec: Value) {
    let fields = spec.as_object_mut().unwrap();
    fields.insert("url".into(), url.into());
    fields.entry("interval").or_insert("1h".into());
    fields.entry("ref").or_insert(json!({"branch": "main"}));
    ns.apply(
        json!({"apiVersion": "source.toolkit.fluxcd.io/v1", "kind": KIND, "metadata": {"name": name}, "spec": spec}),
    );
}

fn apply(ns: &Namespace, url: &str, spec: Value) {
    apply_named(ns, NAME, url, spec);
}

fn with_secret() -> Value {
    json!({"secretRef": {"name": "git"}})
}

/// Asks for a poll, and gives the reason and message of the failure that it must end in.
#[track_caller]
fn poll_fails(ns: &Namespace) -> String {
    let ready = condition(&ns.reconcile(KIND, NAME), "Ready");
    assert_eq!(ready.status, "False", "{ready:?}");
    format!("{}: {}", ready.reason, ready.message)
}

#[track_caller]
fn assert_poll_fails(ns: &Namespace, words: &str) {
    let failure = poll_fails(ns);
    assert!(failure.contains(words), "no {words:?} in {failure:?}");
}

#[track_caller]
fn assert_poll_succeeds(ns: &Namespace) {
    polled(ns);
}

/// Asks for a poll that must succeed, and gives the object.
#[track_caller]
fn polled(ns: &Namespace) -> Value {
    let object = ns.reconcile(KIND, NAME);
    assert!(is_ready(&object), "{}", object["status"]);
    object
}

/// The text of each file and link in an artifact of the shared cluster, by its path.
fn files(object: &Value) -> BTreeMap<String, String> {
    let path = object["status"]["artifact"]["path"].as_str().unwrap();
    let file = File::open(Cluster::shared().controller().data_dir().join("artifacts").join(path)).unwrap();
    let mut archive = tar::Archive::new(GzDecoder::new(file));
    let entries = archive.entries().unwrap().map(Result::unwrap).filter(|entry| !entry.header().entry_type().is_dir());
    entries.map(|entry| (entry.path().unwrap().display().to_string(), io::read_to_string(entry).unwrap())).collect()
}

#[track_caller]
fn wait_revision(ns: &Namespace, branch: &str, commit: &str) -> Value {
    let revision = format!("{branch}@sha1:{commit}");
    ns.wait_for(KIND, NAME, &format!("be ready at {revision}"), |object| {
        is_ready(object) && object["status"]["artifact"]["revision"] == revision
    })
}

fn condition_types(object: &Value) -> Vec<&str> {
    let conditions = object["status"]["conditions"].as_array().unwrap();
    conditions.iter().map(|condition| condition["type"].as_str().unwrap()).collect()
}

fn event_reasons(ns: &Namespace) -> Vec<String> {
    ns.events(KIND, NAME).into_iter().map(|event| event.reason).collect()
}

#[track_caller]
fn wait_more_polls(repo: &Repo, polls: usize) {
    let goal = repo.http_server().requests().listings + polls;
    wait_until("more polls", || repo.http_server().requests().listings >= goal);
}

/// Neither the status, an Event nor the log holds `secret`.
#[track_caller]
fn assert_never_shown(ns: &Namespace, secret: &str) {
    let (status, events) = (ns.get(KIND, NAME)["status"].take(), ns.events(KIND, NAME));
    let shown = format!("{status} {events:?} {}", Cluster::shared().controller().log());
    assert!(!shown.contains(secret), "{secret} was shown");
}

#[test]
fn follows_a_branch_through_pushes_and_force_pushes() {
    let (ns, repo) = (Cluster::shared().namespace(), Repo::http());
    let first = repo.commit(&[("main.tf", "# 1")]);
    apply(&ns, &repo.url(), json!({"interval": "500ms"}));

    let object = wait_revision(&ns, "main", &first);
    assert_eq!(object["metadata"]["finalizers"], json!(["finalizers.fluxcd.io"]));
    assert_eq!(object["status"]["observedGeneration"], 1);
    assert_eq!(condition_types(&object), ["Ready", "ArtifactInStorage"]);
    assert_eq!(condition(&object, "Ready").message, format!("stored artifact for revision 'main@sha1:{first}'"));
    assert_eq!(ns.wait_event(KIND, NAME, "NewArtifact").message, "stored artifact for commit 'Change files'");

    wait_revision(&ns, "main", &repo.commit(&[("main.tf", "# 2")]));
    let rewritten = wait_revision(&ns, "main", &repo.force_push(&[("main.tf", "# 3")]));
    assert_eq!(condition(&rewritten, "Ready").last_transition_time, condition(&object, "Ready").last_transition_time);

    repo.switch_branch("feature/x");
    let other = repo.commit(&[("main.tf", "# 4")]);
    ns.patch(KIND, NAME, json!({"spec": {"ref": {"branch": "feature/x"}}}));
    wait_revision(&ns, "feature/x", &other);
    wait_until("an Event for each artifact", || event_reasons(&ns) == ["NewArtifact"; 4]);
}

#[test]
fn an_unchanged_repository_costs_one_listing_and_no_write() {
    let (ns, repo) = (Cluster::shared().namespace(), Repo::http());
    let commit = repo.commit(&[("main.tf", "")]);
    apply(&ns, &repo.url(), json!({}));
    wait_revision(&ns, "main", &commit);
    let first = repo.http_server().requests();
    assert_eq!(first.listings, 1);
    assert_poll_succeeds(&ns);
    assert_eq!(repo.http_server().requests().listings, 2);

    ns.patch(KIND, NAME, json!({"spec": {"interval": "100ms"}}));
    let before = ns.wait_ready(KIND, NAME);
    wait_more_polls(&repo, 5);
    assert_eq!(ns.get(KIND, NAME), before);
    assert_eq!(repo.http_server().requests().downloads, first.downloads);
    assert_eq!(event_reasons(&ns), ["NewArtifact"]);
    assert!(Cluster::shared().controller().metrics().contains(r#"furrow_source_polls_total{result="unchanged"}"#));
}

#[test]
fn an_empty_repository_and_a_missing_branch_heal_by_themselves() {
    let (ns, repo) = (Cluster::shared().namespace(), Repo::http());
    apply(&ns, &repo.url(), json!({"interval": "1s", "ref": {}}));
    assert_eq!(ns.wait_failed(KIND, NAME, "the repository is empty").reason, "EmptyGitRepository");

    repo.commit(&[("main.tf", "")]);
    assert_eq!(ns.wait_failed(KIND, NAME, "couldn't find remote ref refs/heads/master").reason, "GitOperationFailed");
    let object = ns.get(KIND, NAME);
    assert_eq!(condition_types(&object), ["Ready", "Reconciling", "FetchFailed"]);
    assert_eq!(condition(&object, "Reconciling").reason, "ProgressingWithRetry");
    assert_eq!(object["status"]["observedGeneration"], -1);

    repo.switch_branch("master");
    wait_revision(&ns, "master", &repo.push("Start master"));
}

#[test]
fn a_failure_keeps_the_last_artifact_and_is_told_once() {
    let (ns, repo) = (Cluster::shared().namespace(), Repo::http());
    let commit = repo.commit(&[("main.tf", "")]);
    apply(&ns, &repo.url(), json!({"interval": "200ms"}));
    let good = wait_revision(&ns, "main", &commit);

    repo.http_server().behave(Behaviour::Unavailable);
    ns.wait_failed(KIND, NAME, "unexpected http status code: 503");
    let bad = ns.get(KIND, NAME);
    assert_eq!(bad["status"]["artifact"], good["status"]["artifact"]);
    assert_eq!(condition(&bad, "ArtifactInStorage").status, "True");
    wait_more_polls(&repo, 10);
    assert_eq!(ns.get(KIND, NAME), bad);

    repo.http_server().behave(Behaviour::Serve);
    assert_eq!(condition_types(&ns.wait_ready(KIND, NAME)), ["Ready", "ArtifactInStorage"]);
    ns.wait_event(KIND, NAME, "Succeeded");
    assert_eq!(event_reasons(&ns), ["NewArtifact", "GitOperationFailed", "Succeeded"]);
}

#[test]
fn a_suspended_source_is_not_polled() {
    let (ns, repo) = (Cluster::shared().namespace(), Repo::http());
    let first = repo.commit(&[("main.tf", "# 1")]);
    apply(&ns, &repo.url(), json!({"suspend": true}));
    assert_eq!(condition(&ns.reconcile(KIND, NAME), "Ready").reason, "Suspended");
    assert_eq!(repo.http_server().requests().listings, 0);

    ns.patch(KIND, NAME, json!({"spec": {"suspend": false}}));
    wait_revision(&ns, "main", &first);
    // Edits in quick succession may each cause a poll, so only a new server's count is certain.
    let moved = Repo::http();
    let second = moved.commit(&[("main.tf", "# 2")]);
    ns.patch(KIND, NAME, json!({"spec": {"suspend": true, "url": moved.url()}}));
    ns.reconcile(KIND, NAME);
    wait_revision(&ns, "main", &first);
    assert_eq!(moved.http_server().requests().listings, 0);

    ns.patch(KIND, NAME, json!({"spec": {"suspend": false}}));
    wait_revision(&ns, "main", &second);
}

#[test]
fn a_spec_that_cannot_work_stalls_until_it_is_mended() {
    let (ns, repo) = (Cluster::shared().namespace(), Repo::http());
    let (commit, url) = (repo.commit(&[("main.tf", "")]), repo.url());
    for (url, spec, reason, words) in [
        (&*url, json!({"provider": "azure", "serviceAccountName": "git"}), "UnsupportedField", "`aws` or `azure`"),
        (&url, json!({"interval": "0s"}), "InvalidSpec", "spec.interval"),
        (&url, json!({"secretRef": {"name": "a/b"}}), "InvalidSpec", "spec.secretRef.name"),
        ("ssh://git@localhost:team/repo.git", json!({}), "URLInvalid", "invalid port number"),
    ] {
        apply(&ns, url, spec);
        assert_eq!(ns.wait_failed(KIND, NAME, words).reason, reason);
        let object = ns.get(KIND, NAME);
        assert_eq!(condition(&object, "Stalled").reason, reason);
        assert_eq!(object["status"]["observedGeneration"], object["metadata"]["generation"]);
    }
    assert_eq!(repo.http_server().requests().listings, 0);

    apply(&ns, &url, json!({}));
    assert_eq!(condition_types(&wait_revision(&ns, "main", &commit)), ["Ready", "ArtifactInStorage"]);
}

#[test]
fn an_scp_style_url_is_refused_with_its_ssh_spelling() {
    let ns = Cluster::shared().namespace();
    let spec = json!({"url": "git@localhost:team/repo.git", "interval": "1h"});
    let object =
        json!({"apiVersion": "source.toolkit.fluxcd.io/v1", "kind": KIND, "metadata": {"name": NAME}, "spec": spec});
    let refusal = ns.try_apply(object).unwrap_err();
    assert!(refusal.contains("write it as ssh://git@localhost/team/repo.git"), "{refusal}");
}

#[test]
fn a_silent_server_times_out() {
    let (ns, repo) = (Cluster::shared().namespace(), Repo::http());
    repo.http_server().behave(Behaviour::Silent);
    apply(&ns, &repo.url(), json!({"timeout": "1s"}));
    assert_eq!(ns.wait_failed(KIND, NAME, "timed out after 1s (spec.timeout)").reason, "GitOperationFailed");
}

#[test]
fn a_hanging_server_holds_up_no_other_source_and_no_edit() {
    let (ns, silent, repo) = (Cluster::shared().namespace(), Repo::http(), Repo::http());
    let commit = repo.commit(&[("main.tf", "")]);
    silent.http_server().behave(Behaviour::Silent);
    // Each has its own timeout, so that none shares another's fetch.
    let patient = |number: u32| json!({"timeout": format!("{}s", 1700 + number)});
    apply(&ns, &silent.url(), patient(0));
    apply_named(&ns, "deleted", &silent.url(), patient(1));
    wait_until("both to hang", || silent.http_server().requests().listings == 2);
    assert_eq!(condition(&ns.get(KIND, NAME), "Ready").reason, "Progressing");
    for number in 0..40 {
        apply_named(&ns, &format!("hanging-{number}"), &silent.url(), patient(2 + number));
    }
    ns.wait_for(KIND, "hanging-39", "wait its turn", |object| condition(object, "Ready").reason == "Progressing");
    wait_until("the server's share to be used", || silent.http_server().requests().listings >= 4);
    apply_named(&ns, "healthy", &repo.url(), json!({}));
    ns.wait_ready(KIND, "healthy");
    assert_eq!(silent.http_server().requests().listings, 4);

    ns.delete(KIND, "deleted");
    ns.wait_gone(KIND, "deleted");
    apply(&ns, &repo.url(), patient(0));
    wait_revision(&ns, "main", &commit);
}
