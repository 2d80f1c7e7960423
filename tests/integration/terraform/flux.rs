//! `--sources flux`, against an artifact server and statuses written from Flux's contract.

mod source_controller;

use std::fs;
use std::sync::LazyLock;

use serde_json::{Value, json};
use sha2::{Digest, Sha512};

use self::source_controller::{FileServer, Reply, create_source, install_crd, publish, set_status, tarball};
use super::stack::{KIND, MODULE, NAME, SCRIPT, Stack};
use crate::support::forge::{Forge, Kind, Mock};
use crate::support::{Cluster, Run, condition, wait_until};

/// With flags that tofu-controller's chart passes.
const FLAGS: [&str; 6] = [
    "--sources=flux",
    "--watch-all-namespaces=true",
    "--no-cross-namespace-refs=false",
    "--runner-grpc-max-message-size=4",
    "--use-priority-queue",
    "--events-addr=http://127.0.0.1:1/",
];

static FLUX: LazyLock<Cluster> = LazyLock::new(|| {
    let cluster = Cluster::start_with(&FLAGS);
    install_crd(&cluster, "OCIRepository", "ocirepositories");
    install_crd(&cluster, "Bucket", "buckets");
    cluster
});

fn using(kind: &str) -> Value {
    json!({"approvePlan": "auto", "sourceRef": {"kind": kind, "name": NAME}})
}

#[test]
fn a_git_repository_is_left_to_flux_and_followed_by_revision_and_by_digest() {
    let (stack, server) = (Stack::on(&FLUX), FileServer::start());
    stack.create(using("GitRepository"));
    stack.wait("wait for Flux", |it| condition(it, "Ready").message.contains("Waiting for GitRepository"));
    let source = stack.ns.get("GitRepository", NAME);
    assert_eq!(
        (&source["status"], &source["metadata"]["finalizers"]),
        (&json!({"observedGeneration": -1}), &Value::Null)
    );

    publish(&stack.ns, "GitRepository", &server.offer("/a.tar.gz", "main@sha1:a", &tarball("1")));
    assert_eq!(stack.wait_note("hello 1")["status"]["lastAppliedRevision"], "main@sha1:a");

    // As after an edit of `ignore`.
    publish(&stack.ns, "GitRepository", &server.offer("/a.tar.gz", "main@sha1:a", &tarball("2")));
    stack.wait_note("hello 2");

    publish(&stack.ns, "GitRepository", &server.offer("/b.tar.gz", "main@sha1:b", &tarball("2")));
    stack.wait("move to the revision", |it| it["status"]["lastAppliedRevision"] == "main@sha1:b");
    assert_eq!((server.requests("/a.tar.gz"), server.requests("/b.tar.gz"), stack.creations()), (2, 0, 2));
}

#[test]
fn a_merge_request_is_planned_from_git_and_its_merge_asks_flux_to_poll() {
    let (stack, server, gitlab) = (Stack::on(&FLUX), FileServer::start(), Mock::start(Kind::GitLab));
    let offer = |commit: String, edition| {
        let artifact = server.offer(&format!("/{commit}.tar.gz"), &format!("main@sha1:{commit}"), &tarball(edition));
        publish(&stack.ns, "GitRepository", &artifact);
    };
    stack.create(using("GitRepository"));
    stack.ns.patch("GitRepository", NAME, json!({"spec": {"url": gitlab.url()}}));
    offer(gitlab.push("main", &[("infra/main.tf", MODULE), ("infra/made.sh", SCRIPT), ("infra/edition", "1")]), "1");
    stack.wait_note("hello 1");

    gitlab.push("change", &[("infra/edition", "2")]);
    let number = gitlab.open("change");
    let wait_comment =
        |words: &str| wait_until(words, || gitlab.comments(number).iter().any(|it| it.body.contains(words)));
    stack.ns.apply_secret("forge", &[("token", &gitlab.token())]);
    stack.ns.apply(gitlab.planner(NAME, "1s"));
    wait_comment("hello 2");
    assert_eq!(stack.creations(), 1);

    let merge = gitlab.merge(number);
    stack.ns.wait_for("GitRepository", NAME, "be asked to poll", |it| {
        it["metadata"]["annotations"]["reconcile.fluxcd.io/requestedAt"].is_string()
    });
    offer(merge, "2");
    stack.wait_note("hello 2");
    wait_comment("Same as reviewed");
}

#[test]
fn a_wrong_digest_runs_nothing() {
    let (stack, server) = (Stack::on(&FLUX), FileServer::start());
    create_source(&stack.ns, "OCIRepository");
    let mut artifact = server.offer("/a.tar.gz", "v1@sha256:a", &tarball("forged"));
    artifact["digest"] = json!(format!("sha512:{}", hex::encode(Sha512::digest(tarball("1")))));
    publish(&stack.ns, "OCIRepository", &artifact);
    stack.create(using("OCIRepository"));
    assert_eq!(stack.wait_failed("does not have the digest sha512:").reason, "ArtifactFailed");
    assert_eq!((stack.runner_pid(), stack.note()), (None, None));

    server.serve("/a.tar.gz", Reply::File(tarball("1")));
    stack.wait_note("hello 1");
}

#[test]
fn each_fault_of_a_source_is_named_and_none_keeps_it_from_moving_on() {
    let (stack, server) = (Stack::on(&FLUX), FileServer::start());
    let fails = |artifact: Value, words: &str| {
        publish(&stack.ns, "Bucket", &artifact);
        let ready = stack.wait_failed(words);
        assert_eq!(ready.reason, "ArtifactFailed");
        ready.message
    };
    let with = |field: &str, value: Value| {
        let mut artifact = server.describe("/a.tar.gz", "sha256:a", &tarball("1"));
        artifact[field] = value;
        artifact
    };
    stack.create(using("Bucket"));
    assert!(stack.wait_failed("Bucket").message.ends_with("/app is not found"));
    create_source(&stack.ns, "Bucket");
    let ready = json!({
        "type": "Ready", "status": "False", "reason": "BucketOperationFailed", "message": "no such bucket",
        "lastTransitionTime": "2026-01-02T03:04:05Z",
    });
    set_status(&stack.ns, "Bucket", json!({"conditions": [ready]}));
    stack.wait_failed("no such bucket");

    fails(with("digest", json!("blake3:00")), "its digest is blake3");
    fails(with("size", json!(1_u64 << 40)), "larger than --max-artifact-size");
    fails(with("url", json!(7)), "status.artifact of Bucket");
    fails(server.offer("/zip", "sha256:z", b"PK, and not gzip"), "can't be unpacked");
    let signed = format!("{}?token=hush", with("size", Value::Null)["url"].as_str().unwrap());
    assert!(!fails(with("url", json!(signed)), "/a.tar.gz answered 404").contains("hush"));

    server.serve("/slow.tar.gz", Reply::Stall);
    publish(&stack.ns, "Bucket", &server.describe("/slow.tar.gz", "sha256:slow", b""));
    wait_until("the download to begin", || server.requests("/slow.tar.gz") == 1);
    stack.wait("say what it waits for", |it| condition(it, "Reconciling").message.contains("at sha256:slow"));

    // As while source-controller rebuilds its storage: the file comes back, and the status never changes.
    publish(&stack.ns, "Bucket", &server.describe("/b.tar.gz", "sha256:b", &tarball("2")));
    wait_until("a 404", || server.requests("/b.tar.gz") > 0);
    server.serve("/b.tar.gz", Reply::File(tarball("2")));
    stack.wait_note("hello 2");
}

#[test]
fn a_source_is_shared_across_namespaces_by_upstreams_flag() {
    let (stack, owner, server) = (Stack::on(&FLUX), FLUX.namespace(), FileServer::start());
    create_source(&owner, "Bucket");
    publish(&owner, "Bucket", &server.offer("/a.tar.gz", "sha256:a", &tarball("shared")));
    stack.create(
        json!({"approvePlan": "auto", "sourceRef": {"kind": "Bucket", "name": NAME, "namespace": owner.name()}}),
    );
    stack.wait_note("hello shared");

    let log = FLUX.controller().log();
    for flag in ["--use-priority-queue", "--runner-grpc-max-message-size"] {
        assert!(log.contains(&format!("{flag} has no effect")), "{flag}: {log}");
    }
}

#[test]
fn crds_may_be_absent_or_come_later_and_the_cache_holds_only_what_is_used() {
    let (cluster, server) = (Cluster::start_with(&FLAGS), FileServer::start());
    let (stack, controller) = (Stack::on(&cluster), cluster.controller());
    let cache = controller.data_dir().join("flux");
    let files = || fs::read_dir(&cache).into_iter().flatten().count();
    controller.kill();
    cluster.kubectl().args(["delete", "crd", "gitrepositories.source.toolkit.fluxcd.io"]).succeeds();
    fs::create_dir_all(&cache).unwrap();
    fs::write(cache.join("left-over"), "").unwrap();
    controller.start_with(&FLAGS);
    assert_eq!(files(), 0);

    stack.create(using("ExternalArtifact"));
    stack.wait_failed("the cluster has no CRD for ExternalArtifact");
    install_crd(&cluster, "ExternalArtifact", "externalartifacts");
    create_source(&stack.ns, "ExternalArtifact");
    for edition in ["1", "2"] {
        publish(&stack.ns, "ExternalArtifact", &server.offer("/a.tar.gz", edition, &tarball(edition)));
        stack.wait_note(&format!("hello {edition}"));
        assert_eq!(files(), 1);
    }

    fs::remove_dir_all(&cache).unwrap();
    stack.check();
    assert_eq!((files(), server.requests("/a.tar.gz")), (1, 3));
    stack.ns.delete(KIND, NAME);
    wait_until("the file to go", || files() == 0);
}

#[test]
fn without_the_flag_other_kinds_stall_and_name_it() {
    let stack = Stack::new();
    stack.create(using("OCIRepository"));
    assert_eq!(stack.wait_failed("--sources flux").reason, "UnsupportedField");
    assert_eq!(condition(&stack.object(), "Stalled").status, "True");
}
