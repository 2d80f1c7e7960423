//! `ignore`, `sparseCheckout`, `include`, `recurseSubmodules` and the size limit.

use std::fs;
use std::os::unix::fs::symlink;

use super::*;
use crate::support::HttpOptions;

fn paths(object: &Value) -> Vec<String> {
    files(object).into_keys().collect()
}

#[test]
fn ignore_has_the_last_word_and_rebuilds_the_same_revision() {
    let (ns, repo) = (Cluster::shared().namespace(), Repo::http());
    repo.commit(&[("main.tf", ""), ("a/.sourceignore", "\u{feff}*.md\r\n"), ("a/keep.md", ""), ("a/drop.md", "")]);
    apply(&ns, &repo.url(), json!({}));
    let plain = polled(&ns);
    assert_eq!(paths(&plain), ["a/.sourceignore", "main.tf"]);

    let ignore = "# why\r\n/*.tf\r\n!keep.md\r\n";
    apply(&ns, &repo.url(), json!({"ignore": ignore}));
    let object = polled(&ns);
    assert_eq!(paths(&object), ["a/.sourceignore", "a/keep.md"]);
    assert_eq!(object["status"]["observedIgnore"], ignore);
    assert_eq!(object["status"]["artifact"]["revision"], plain["status"]["artifact"]["revision"]);
    wait_until("an Event for each artifact", || event_reasons(&ns) == ["NewArtifact"; 2]);

    apply(&ns, &repo.url(), json!({"ignore": "[z-a]"}));
    assert_poll_fails(&ns, r#""spec.ignore" has a bad pattern"#);
}

#[test]
fn sparse_checkout_packs_only_its_folders() {
    let (ns, repo) = (Cluster::shared().namespace(), Repo::http());
    repo.commit(&["top", "env/x", "env/prod é/a", "env/prod é2/a", "lib/b/c"].map(|path| (path, "")));
    apply(&ns, &repo.url(), json!({}));
    assert_eq!(paths(&polled(&ns)).len(), 5);
    let folders = json!(["./env/prod é/", "/lib"]);
    apply(&ns, &repo.url(), json!({"sparseCheckout": folders}));
    let object = polled(&ns);
    assert_eq!(paths(&object), ["env/prod é/a", "lib/b/c"]);
    assert_eq!(object["status"]["observedSparseCheckout"], folders);

    apply(&ns, &repo.url(), json!({"sparseCheckout": ["lib", "gone"]}));
    assert_poll_fails(&ns, r#"spec.sparseCheckout names "gone", which is not a folder"#);
}

#[test]
fn include_waits_for_the_other_source_and_follows_it() {
    let (ns, repo, library) = (Cluster::shared().namespace(), Repo::http(), Repo::http());
    repo.commit(&[("main.tf", ""), ("vendor/net/own", ""), ("vendor/net/main.tf", "replaced")]);
    let from = json!({"name": "library"});
    let include = json!([{"repository": from, "fromPath": "./modules/", "toPath": "vendor"}, {"repository": from}]);
    apply(&ns, &repo.url(), json!({"include": include, "ignore": "*.md"}));
    assert_eq!(ns.wait_failed(KIND, NAME, "does not exist").reason, "NotFound");
    assert_eq!(condition(&ns.get(KIND, NAME), "IncludeUnavailable").status, "True");
    apply_named(&ns, "library", &library.url(), json!({}));
    assert_eq!(ns.wait_failed(KIND, NAME, "has no artifact").reason, "NoArtifact");

    library.commit(&[("modules/net/main.tf", "1"), ("README.md", "")]);
    ns.reconcile(KIND, "library");
    let first = ns.wait_ready(KIND, NAME);
    assert_eq!(paths(&first), ["library/modules/net/main.tf", "main.tf", "vendor/net/main.tf", "vendor/net/own"]);
    assert_eq!(files(&first)["vendor/net/main.tf"], "1");
    assert_eq!(condition_types(&first), ["Ready", "ArtifactInStorage"]);
    assert_eq!(first["status"]["observedInclude"], include);
    let downloads = repo.http_server().requests().downloads;
    assert_poll_succeeds(&ns);
    assert_eq!(repo.http_server().requests().downloads, downloads);

    // Its own interval is an hour.
    library.commit(&[("modules/net/main.tf", "2")]);
    let newer = ns.reconcile(KIND, "library")["status"]["artifact"].take();
    let second = ns.wait_for(KIND, NAME, "follow", |object| object["status"]["includedArtifacts"][0] == newer);
    assert_eq!(files(&second)["vendor/net/main.tf"], "2");
}

#[test]
fn include_stays_inside_and_names_a_cycle() {
    let (ns, repo) = (Cluster::shared().namespace(), Repo::http());
    repo.commit(&[("a/main.tf", "")]);
    repo.commit_symlink("link", "a");
    apply_named(&ns, "library", &repo.url(), json!({}));
    ns.wait_ready(KIND, "library");
    let include = |from: &str, to: &str| {
        let include = json!({"repository": {"name": "library"}, "fromPath": from, "toPath": to});
        apply(&ns, &repo.url(), json!({"include": [include]}));
    };
    for (from, to, reason, words) in [
        ("../x", "b", "IllegalPath", "include.fromPath"),
        ("a", "b/../..", "IllegalPath", "include.toPath"),
        ("gone", "b", "CopyFailure", r#"its artifact has no "gone""#),
        ("a", "link/b", "CopyFailure", r#""link" would be both a folder and a file or link"#),
    ] {
        include(from, to);
        assert_eq!(ns.wait_failed(KIND, NAME, words).reason, reason);
        assert_eq!(condition(&ns.get(KIND, NAME), "StorageOperationFailed").reason, reason);
    }
    include("a/main.tf", "one.tf");
    assert_eq!(paths(&polled(&ns)), ["a/main.tf", "link", "one.tf"]);

    apply_named(&ns, "library", &repo.url(), json!({"include": [{"repository": {"name": NAME}}]}));
    assert_eq!(ns.wait_failed(KIND, NAME, "code -> library -> code").reason, "IncludeCycle");
}

/// Makes `path` the repository's one submodule.
fn pin(repo: &Repo, path: &str, url: &str, commit: &str) {
    fs::create_dir_all(repo.work_dir().join(path)).unwrap();
    repo.git().args(["update-index", "--add", "--cacheinfo", "160000", commit, path]).succeeds();
    repo.commit(&[(".gitmodules", &format!("[submodule \"m\"]\r\n\tpath = {path}\r\n\turl = {url}\r\n"))]);
}

#[test]
fn submodules_come_at_their_pins_at_any_depth() {
    let (ns, repo, library, inner) = (Cluster::shared().namespace(), Repo::ssh(), Repo::http(), Repo::http());
    pin(&library, "inner", &inner.url(), &inner.commit(&[("v", "inner")]));
    let pinned = library.commit(&[("v", "pinned")]);
    library.commit(&[("v", "newer")]);
    symlink(library.bare_dir(), repo.bare_dir().with_file_name("library.git")).unwrap();
    repo.commit(&[("app/main.tf", "")]);
    pin(&repo, "lib/my é", "../library.git", &pinned);
    ns.apply_secret("git", &repo.ssh_server().secret());
    apply(&ns, &repo.url(), with_secret());
    assert_eq!(paths(&polled(&ns)), ["app/main.tf"]);

    ns.patch(KIND, NAME, json!({"spec": {"recurseSubmodules": true}}));
    let object = polled(&ns);
    let expected = [("app/main.tf", ""), ("lib/my é/inner/v", "inner"), ("lib/my é/v", "pinned")];
    assert_eq!(files(&object), expected.map(|(path, text)| (path.to_owned(), text.to_owned())).into());
    assert_eq!(object["status"]["observedRecurseSubmodules"], true);

    pin(&repo, "lib/my é", "../library.git", &"1".repeat(40));
    assert_poll_fails(&ns, "no branch or tag has commit 1111");
    ns.patch(KIND, NAME, json!({"spec": {"sparseCheckout": ["app"]}}));
    assert_poll_succeeds(&ns);
}

#[test]
fn a_submodule_gets_credentials_only_on_the_same_server() {
    let ns = Cluster::shared().namespace();
    let [repo, other] = [(); 2].map(|()| Repo::http_with(HttpOptions { bearer: Some("token"), ..Default::default() }));
    let commit = other.commit(&[("v", "")]);
    symlink(other.bare_dir(), repo.bare_dir().with_file_name("library.git")).unwrap();
    pin(&repo, "lib", &repo.url().replace("repo.git", "library.git"), &commit);
    ns.apply_secret("git", &[("bearerToken", "token")]);
    apply(&ns, &repo.url(), json!({"secretRef": {"name": "git"}, "recurseSubmodules": true}));
    assert_eq!(paths(&polled(&ns)), ["lib/v"]);

    for (url, words) in [
        (other.url(), "credentials are for the server of spec.url alone"),
        (other.url().replace("http:", "ssh:"), "needs an SSH key"),
        (format!("file://{}", other.bare_dir().display()), "must begin with http://"),
    ] {
        pin(&repo, "lib", &url, &commit);
        assert_poll_fails(&ns, words);
    }
    assert_eq!(other.http_server().requests().with_credentials, 0);
}

#[test]
fn the_size_limit_bounds_the_download_and_the_files() {
    let cluster = Cluster::start_with(&["--max-artifact-size", "100Ki"]);
    let (ns, repo) = (cluster.namespace(), Repo::http());
    repo.commit(&[("main.tf", ""), ("packs-well", &"0".repeat(200_000))]);
    apply(&ns, &repo.url(), json!({}));
    assert_poll_fails(&ns, "more than 100Ki of files (--max-artifact-size)");
    apply(&ns, &repo.url(), json!({"ignore": "packs-well\nnoise"}));
    assert_poll_succeeds(&ns);

    let mut noise = vec![0; 1 << 20];
    getrandom::fill(&mut noise).unwrap();
    fs::write(repo.work_dir().join("noise"), noise).unwrap();
    repo.push("Add noise");
    assert_poll_fails(&ns, "the download is larger than 100Ki (--max-artifact-size)");
}
