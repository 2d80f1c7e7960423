//! Objects that ask a server for the same thing.

use super::*;
use crate::support::HttpOptions;

#[test]
fn the_same_url_and_credentials_share_a_download() {
    let repo = Repo::http_with(HttpOptions { login: Some(("reader", "correct-horse")), ..Default::default() });
    let tenants = [(); 4].map(|()| Cluster::shared().namespace());
    let downloads = || repo.http_server().requests().downloads;
    let first = repo.commit(&[("main.tf", "1")]);
    let join = |ns: &Namespace, password| {
        ns.apply_secret("git", &[("username", "reader"), ("password", password)]);
        apply(ns, &repo.url(), with_secret());
    };
    join(&tenants[0], "correct-horse");
    wait_revision(&tenants[0], "main", &first);
    let one_fetch = downloads();
    assert!(one_fetch > 0);
    for ns in &tenants[1..3] {
        join(ns, "correct-horse");
        assert_eq!(files(&wait_revision(ns, "main", &first))["main.tf"], "1");
    }
    assert_eq!(downloads(), one_fetch);

    join(&tenants[3], "wrong-horse");
    tenants[3].wait_failed(KIND, NAME, "refused the username or password");
    assert_eq!(tenants[3].get(KIND, NAME)["status"]["artifact"], Value::Null);

    let second = repo.commit(&[("main.tf", "2")]);
    tenants[..3].iter().for_each(|ns| _ = ns.request_reconcile(KIND, NAME));
    let objects: Vec<_> = tenants[..3].iter().map(|ns| wait_revision(ns, "main", &second)).collect();
    assert_eq!(downloads(), 2 * one_fetch);
    tenants[0].remove(KIND, NAME);
    assert_eq!(files(&objects[1])["main.tf"], "2");
}

#[test]
fn other_settings_get_an_artifact_of_their_own() {
    let (ns, repo) = (Cluster::shared().namespace(), Repo::http());
    repo.commit(&[("main.tf", ""), ("other.tf", "")]);
    for (name, spec, count) in [("whole", json!({}), 2), ("part", json!({"ignore": "other.tf"}), 1)] {
        apply_named(&ns, name, &repo.url(), spec);
        assert_eq!(files(&ns.wait_ready(KIND, name)).len(), count);
    }
}
