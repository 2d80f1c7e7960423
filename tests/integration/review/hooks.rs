//! Push hooks, as each forge's documentation shows them.

use std::thread;

use hmac::{Hmac, KeyInit, Mac};
use serde_json::{Value, json};
use sha2::Sha256;

use super::project::{NAME, Project, SOURCE, send_hook};
use crate::support::forge::{Forge, Kind, Mock};
use crate::support::{Cluster, Repo};

const SECRET: &str = "between the forge and furrow";
const MAIN: &str = "refs/heads/main";

fn sign(secret: &str, body: &str) -> String {
    hex::encode(Hmac::<Sha256>::new_from_slice(secret.as_bytes()).unwrap().chain_update(body).finalize().into_bytes())
}

/// The header with the proof, and the body.
fn hooks(url: &str, secret: &str) -> [(&'static str, String, String); 6] {
    let signed = |header, prefix: &str, body: String| (header, format!("{prefix}{}", sign(secret, &body)), body);
    let usual = json!({"ref": MAIN, "repository": {"clone_url": url}}).to_string();
    let form = url::form_urlencoded::Serializer::new(String::new()).append_pair("payload", &usual).finish();
    let cloud = json!({
        "repository": {"links": {"html": {"href": url.trim_end_matches(".git")}}},
        "push": {"changes": [{"new": {"type": "branch", "name": "main"}}]},
    });
    let server = json!({"repository": {"links": {"clone": [{"href": url}]}}, "changes": [{"ref": {"id": MAIN}}]});
    [
        signed("x-hub-signature-256", "sha256=", usual.clone()),
        signed("x-hub-signature-256", "sha256=", form),
        signed("x-gitea-signature", "", usual),
        ("x-gitlab-token", secret.into(), json!({"ref": MAIN, "project": {"git_http_url": url}}).to_string()),
        signed("x-hub-signature", "sha256=", cloud.to_string()),
        signed("x-hub-signature", "sha256=", server.to_string()),
    ]
}

fn request_of(project: &Project, source: &str) -> Value {
    project.ns.get(SOURCE, source)["metadata"]["annotations"]["reconcile.fluxcd.io/requestedAt"].take()
}

#[test]
fn a_signed_hook_gets_the_commit_applied_and_no_other_does() {
    let (cluster, forge, other) = (Cluster::shared(), Mock::start(Kind::GitHub), Repo::http());
    let project = Project::new(cluster, &forge);
    let (ns, url) = (&project.ns, project.hook_url(cluster.controller(), "hook"));
    other.commit(&[("README.md", "Another repository")]);
    let mut second =
        json!({"apiVersion": "source.toolkit.fluxcd.io/v1", "kind": SOURCE, "metadata": {"name": "other"}});
    second["spec"] = json!({"url": other.url(), "ref": {"branch": "main"}, "interval": "1h"});
    ns.apply(second);
    project.add_object(NAME, json!({}));
    project.add_hook_secret(&format!("{SECRET}\n"));
    ns.apply_secret("unlabelled", &[("token", SECRET)]);
    let neighbour = cluster.namespace();
    let spec = ns.get(SOURCE, NAME)["spec"].take();
    neighbour.apply(
        json!({"apiVersion": "source.toolkit.fluxcd.io/v1", "kind": SOURCE, "metadata": {"name": NAME}, "spec": spec}),
    );
    let untouched = neighbour.wait_ready(SOURCE, NAME);
    project.wait_edition("1");
    forge.push("main", &[("app/edition", "2")]);

    for (header, proof, body) in hooks(&forge.url(), "a guess") {
        assert_eq!([send_hook(&url, &[(header, &proof)], &body), send_hook(&url, &[], &body)], [401; 2], "{header}");
    }
    let [(header, proof, body), ..] = hooks(&forge.url(), SECRET);
    assert_eq!(send_hook(&url, &[(header, &proof)], &format!("{body} ")), 401);
    for name in ["unlabelled", "missing", "No%20name"] {
        assert_eq!(send_hook(&project.hook_url(cluster.controller(), name), &[(header, &proof)], &body), 401, "{name}");
    }
    let signed = |body: &str| send_hook(&url, &[(header, &format!("sha256={}", sign(SECRET, body)))], body);
    assert_eq!([signed(&format!("{body}{}", " ".repeat(4 << 20))), signed("not JSON")], [413, 400]);
    assert_eq!(signed(&body.replace(MAIN, "refs/heads/side")), 202);
    // A namespace's hooks are passed on in order, so by the time that this one is, the others would have been.
    assert_eq!(signed(&hooks(&other.url(), SECRET)[0].2), 202);
    ns.wait_for(SOURCE, "other", "be polled", |it| it["status"]["lastHandledReconcileAt"].is_string());
    assert_eq!((request_of(&project, NAME), ns.secret(NAME)["edition"].as_str()), (Value::Null, "1"));

    let before = forge.repo.http_server().requests().listings;
    thread::scope(|burst| (0..20).for_each(|_| _ = burst.spawn(|| assert_eq!(signed(&body), 202))));
    project.wait_edition("2");
    assert_eq!(forge.repo.http_server().requests().listings, before + 1);

    for (edition, (header, proof, body)) in (3..).zip(hooks(&forge.url(), SECRET)).skip(1) {
        let revision = format!("main@sha1:{}", forge.push("main", &[("README.md", &edition.to_string())]));
        assert_eq!(send_hook(&url, &[(header, &proof)], &body), 202, "{body}");
        ns.wait_for(SOURCE, NAME, &format!("fetch after {body}"), |it| {
            it["status"]["artifact"]["revision"] == revision
        });
    }
    let later = neighbour.get(SOURCE, NAME);
    assert_eq!(later["status"]["artifact"], untouched["status"]["artifact"], "another namespace's source was polled");
}
