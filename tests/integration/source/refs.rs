//! Each form of `spec.ref`.

use super::*;
use crate::support::HttpOptions;

/// Polls for `reference`, and gives the revision and the text of the file `v`.
#[track_caller]
fn follow(ns: &Namespace, repo: &Repo, reference: Value) -> (String, String) {
    apply(ns, &repo.url(), json!({"ref": reference, "secretRef": {"name": "git"}}));
    let object = polled(ns);
    (object["status"]["artifact"]["revision"].as_str().unwrap().to_owned(), files(&object)["v"].clone())
}

fn at(label: &str, commit: &str, text: &str) -> (String, String) {
    (format!("{label}@sha1:{commit}"), text.to_owned())
}

fn over_tls() -> (Namespace, Repo) {
    let (ns, repo) = (Cluster::shared().namespace(), Repo::http_with(HttpOptions { tls: true, ..Default::default() }));
    ns.apply_secret("git", &[("ca.crt", repo.http_server().certificate())]);
    (ns, repo)
}

#[test]
fn a_tag_gives_its_commit_until_it_moves_or_goes() {
    let (ns, repo) = over_tls();
    let first = repo.commit(&[("v", "1")]);
    repo.tag(&["light"]);
    repo.tag(&["--message", "Release", "annotated"]);
    let second = repo.commit(&[("v", "2")]);
    assert_eq!(follow(&ns, &repo, json!({"tag": "light", "branch": "main"})), at("light", &first, "1"));
    assert_eq!(follow(&ns, &repo, json!({"tag": "annotated"})), at("annotated", &first, "1"));
    let downloads = repo.http_server().requests().downloads;
    assert_poll_succeeds(&ns);
    assert_eq!(repo.http_server().requests().downloads, downloads);

    repo.tag(&["--message", "Again", "annotated"]);
    assert_eq!(follow(&ns, &repo, json!({"tag": "annotated"})), at("annotated", &second, "2"));
    repo.push_refspec(":refs/tags/annotated");
    assert_poll_fails(&ns, "couldn't find remote ref refs/tags/annotated");
}

#[test]
fn a_name_is_any_full_reference() {
    let (ns, repo) = (Cluster::shared().namespace(), Repo::ssh());
    ns.apply_secret("git", &repo.ssh_server().secret());
    let main = repo.commit(&[("v", "main")]);
    repo.switch_branch("proposal");
    let proposal = repo.commit(&[("v", "proposal")]);
    repo.push_refspec("HEAD:refs/pull/1/head");
    assert_eq!(follow(&ns, &repo, json!({"branch": "proposal"})), at("proposal", &proposal, "proposal"));
    repo.push_refspec(":refs/heads/proposal");
    assert_poll_fails(&ns, "couldn't find remote ref refs/heads/proposal");

    for (name, commit, text) in [("refs/pull/1/head", &proposal, "proposal"), ("refs/heads/main", &main, "main")] {
        assert_eq!(follow(&ns, &repo, json!({"name": name})), at(name, commit, text));
    }
}

#[test]
fn semver_takes_the_highest_version_and_then_the_later_commit() {
    let (ns, repo) = over_tls();
    let release = |tag: &str, year: u32| {
        std::fs::write(repo.work_dir().join("v"), tag).unwrap();
        repo.git().args(["add", "v"]).succeeds();
        let date = format!("{year}-01-01T00:00:00Z");
        repo.git().args(["commit", "--message", tag]).env("GIT_COMMITTER_DATE", date).succeeds();
        repo.tag(&["--message", tag, tag]);
        at(tag, repo.git().args(["rev-parse", "HEAD"]).succeeds().trim(), tag)
    };
    let [ten, nine, candidate, _] = ["v1.10.0", "1.9.0", "v1.11.0-rc.1", "v1.12"].map(|tag| release(tag, 2020));
    assert_eq!(follow(&ns, &repo, json!({"semver": "1.9.0"})), nine);
    assert_eq!(follow(&ns, &repo, json!({"semver": ">=1.0.0-0"})), candidate);
    assert_eq!(follow(&ns, &repo, json!({"semver": "1.x"})), ten);
    repo.tag(&["1.10.0", "v1.10.0^{}"]);
    let downloads = repo.http_server().requests().downloads;
    assert_eq!(follow(&ns, &repo, json!({"semver": "1.x"})), ten);
    assert_eq!(repo.http_server().requests().downloads, downloads);
    let [_, later, _] = [("v1.13.0+a", 2021), ("v1.13.0+b", 2023), ("v1.13.0+c", 2022)].map(|it| release(it.0, it.1));
    assert_eq!(follow(&ns, &repo, json!({"semver": "1.x"})), later);

    ns.patch(KIND, NAME, json!({"spec": {"ref": {"semver": "2.x"}}}));
    assert_poll_fails(&ns, r#"no tag is a version in the range "2.x""#);
}

#[test]
fn a_commit_must_be_on_its_branch_or_on_any() {
    let (ns, repo) = over_tls();
    let (old, tip) = (repo.commit(&[("v", "old")]), repo.commit(&[("v", "tip")]));
    repo.switch_branch("side/x");
    let (side, _) = (repo.commit(&[("v", "side")]), repo.commit(&[("v", "later")]));
    assert_eq!(follow(&ns, &repo, json!({"commit": old, "branch": "main"})), at("main", &old, "old"));
    assert_eq!(follow(&ns, &repo, json!({"commit": tip})), (format!("sha1:{tip}"), "tip".into()));
    assert_eq!(follow(&ns, &repo, json!({"commit": side})), (format!("sha1:{side}"), "side".into()));

    ns.patch(KIND, NAME, json!({"spec": {"ref": {"branch": "main"}}}));
    assert_poll_fails(&ns, &format!("branch main has no commit {side}"));
    ns.patch(KIND, NAME, json!({"spec": {"ref": {"branch": null, "commit": "1".repeat(40)}}}));
    assert_poll_fails(&ns, "no branch has commit 1111");
}
