//! Credentials, certificates, redirects and odd repositories over HTTP.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;

use super::*;
use crate::support::HttpOptions;

const PASSWORD: &str = "s3cret+/word";

fn private_repo() -> Repo {
    let repo = Repo::http_with(HttpOptions { login: Some(("me", PASSWORD)), ..Default::default() });
    repo.commit(&[("main.tf", "")]);
    repo
}

#[test]
fn basic_auth_from_a_secret() {
    let (ns, repo) = (Cluster::shared().namespace(), private_repo());
    apply(&ns, &repo.url(), json!({}));
    ns.wait_failed(KIND, NAME, "authentication required");
    apply(&ns, &repo.url(), json!({"secretRef": {"name": "git"}, "interval": "1s"}));
    assert_eq!(ns.wait_failed(KIND, NAME, r#"secrets "git" not found"#).reason, "AuthenticationFailed");

    // No reconcile is asked for: each new Secret is found.
    for (data, reason, words) in [
        (&[("username", "me"), ("password", "s3cret-but-wrong")][..], "GitOperationFailed", "refused the username or"),
        (&[("password", PASSWORD)], "AuthenticationFailed", "no `username`"),
    ] {
        ns.apply_secret("git", data);
        assert_eq!(ns.wait_failed(KIND, NAME, words).reason, reason);
    }
    ns.apply_secret("git", &[("username", "me"), ("password", PASSWORD)]);
    ns.wait_ready(KIND, NAME);
    assert_never_shown(&ns, "s3cret");
}

#[test]
fn basic_auth_from_the_url() {
    let (ns, repo) = (Cluster::shared().namespace(), private_repo());
    apply(&ns, &repo.url().replace("://", "://me:s3cret-but-wrong@"), json!({}));
    ns.wait_failed(KIND, NAME, &format!("can't fetch '{}': authentication failed", repo.url()));
    assert_never_shown(&ns, "s3cret");
    apply(&ns, &repo.url().replace("://", "://me:s3cret+%2Fword@"), json!({}));
    ns.wait_ready(KIND, NAME);
}

#[test]
fn https_trusts_only_the_secrets_authority() {
    let ns = Cluster::shared().namespace();
    let [repo, other] = [(); 2].map(|()| Repo::http_with(HttpOptions { tls: true, ..Default::default() }));
    repo.commit(&[("main.tf", "")]);
    apply(&ns, &repo.url(), json!({}));
    ns.wait_failed(KIND, NAME, "certificate is invalid: a private authority's certificate goes in the Secret");

    ns.apply_secret("git", &[("ca.crt", repo.http_server().certificate())]);
    apply(&ns, &repo.url(), with_secret());
    ns.wait_ready(KIND, NAME);
    ns.apply_secret("git", &[("ca.crt", other.http_server().certificate())]);
    assert_poll_fails(&ns, "certificate is invalid");
    ns.apply_secret("git", &[("caFile", repo.http_server().certificate())]);
    assert_poll_succeeds(&ns);
}

#[test]
fn a_redirect_carries_no_credentials_to_another_server() {
    let (ns, moved, public, private) = (Cluster::shared().namespace(), private_repo(), Repo::http(), private_repo());
    let commit = public.commit(&[("moved.tf", "")]);
    moved.http_server().behave(Behaviour::Redirect(public.url()));
    ns.apply_secret("git", &[("username", "me"), ("password", PASSWORD)]);
    apply(&ns, &moved.url(), with_secret());
    wait_revision(&ns, "main", &commit);

    moved.http_server().behave(Behaviour::Redirect(private.url()));
    assert_poll_fails(&ns, "authentication required by another server");
    assert!(moved.http_server().requests().with_credentials > 0);
    assert_eq!([&public, &private].map(|repo| repo.http_server().requests().with_credentials), [0, 0]);
}

#[test]
fn a_redirect_to_another_host_is_followed_only_without_a_login() {
    let (ns, private, public) = (Cluster::shared().namespace(), private_repo(), Repo::http());
    let elsewhere = Repo::http_with(HttpOptions { ip: [127, 0, 0, 2].into(), ..Default::default() });
    let commit = elsewhere.commit(&[("moved.tf", "")]);
    for repo in [&private, &public] {
        repo.http_server().behave(Behaviour::Redirect(elsewhere.url()));
    }
    ns.apply_secret("git", &[("username", "me"), ("password", PASSWORD)]);
    apply(&ns, &private.url(), with_secret());
    assert_poll_fails(&ns, "a login follows no redirect to another host");
    assert_eq!(elsewhere.http_server().requests(), Default::default());

    apply(&ns, &public.url(), json!({}));
    wait_revision(&ns, "main", &commit);
}

#[test]
fn a_server_without_shallow_fetches_is_fetched_in_full() {
    let (ns, repo) = (Cluster::shared().namespace(), Repo::http());
    repo.commit(&[("main.tf", "# 1")]);
    let commit = repo.commit(&[("main.tf", "# 2")]);
    repo.http_server().behave(Behaviour::RefuseShallow);
    apply(&ns, &repo.url(), json!({}));
    wait_revision(&ns, "main", &commit);
    assert_eq!(repo.http_server().requests().listings, 2);
}

#[test]
fn other_refs_do_not_confuse_it() {
    let (ns, repo) = (Cluster::shared().namespace(), Repo::http());
    repo.commit(&[("main.tf", "# 1")]);
    for name in [&b"refs/heads/caf\xe9"[..], b"refs/tags/main", b"refs/heads/a/refs/heads/main"] {
        repo.git().current_dir(repo.bare_dir()).arg("update-ref").arg(OsStr::from_bytes(name)).arg("HEAD").succeeds();
    }
    let commit = repo.commit(&[("main.tf", "# 2")]);
    apply(&ns, &repo.url(), json!({}));
    wait_revision(&ns, "main", &commit);
}

#[test]
fn a_missing_or_sha256_repository_is_named_as_such() {
    let (ns, repo) = (Cluster::shared().namespace(), Repo::http());
    fs::remove_dir_all(repo.bare_dir()).unwrap();
    apply(&ns, &repo.url(), json!({}));
    ns.wait_failed(KIND, NAME, "unexpected http status code: 404");

    repo.git().args(["init", "--bare", "--object-format=sha256"]).arg(repo.bare_dir()).succeeds();
    assert_poll_fails(&ns, "only SHA-1 repositories are supported");
}
