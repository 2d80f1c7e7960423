//! Argo CD's credentials serve the generated GitRepository, and nothing else.

use super::*;

fn trust(app: &App, map: &str, key: &str, text: &str) {
    app.argocd.apply(json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": map}, "data": {key: text}}));
}

#[test]
fn a_private_ssh_repository_is_set_up_once() {
    let (app, repo) = (App::new(companion()), Repo::ssh());
    let commit = repo.commit(&[("a", "1")]);
    app.create(&repo.url());
    app.wait_told("has an `sshPrivateKey` for");
    app.register("repository", &repo.url(), &[("sshPrivateKey", repo.ssh_server().identity())]);
    app.wait_told("needs its host's key");
    trust(&app, "argocd-ssh-known-hosts-cm", "ssh_known_hosts", repo.ssh_server().known_hosts());
    assert_eq!(app.wait_fetched(&commit)["spec"]["secretRef"], Value::Null);
    assert_eq!(app.ns.list("Secret"), Vec::<Value>::new());
}

#[test]
fn a_private_https_repository_is_set_up_once_and_its_secret_is_read_at_each_fetch() {
    let login = Some((LOGIN[0].1, LOGIN[1].1));
    let (app, repo) =
        (App::new(companion()), Repo::http_with(HttpOptions { login, tls: true, ..HttpOptions::default() }));
    let (commit, url) = (repo.commit(&[("a", "1")]), repo.url());
    app.create(&url);
    app.wait_told("goes in ConfigMap argocd-tls-certs-cm");
    trust(
        &app,
        "argocd-tls-certs-cm",
        url::Url::parse(&url).unwrap().host_str().unwrap(),
        repo.http_server().certificate(),
    );
    app.wait_told("no repository or repo-creds Secret");
    let server = url.rsplit_once('/').unwrap().0;
    app.register("repo-creds", server, &LOGIN);
    app.wait_fetched(&commit);
    assert_eq!(app.ns.list("Secret"), Vec::<Value>::new());

    app.register("repo-creds", server, &[LOGIN[0], ("password", "expired-password")]);
    app.ns.request_reconcile(SOURCE, &app.name);
    app.ns.wait_failed(SOURCE, &app.name, "refused the username or password");
    app.register("repository", &url, &[LOGIN[0], LOGIN[1], ("insecure", "true")]);
    app.wait_told("has `insecure`");
    assert!(!companion().controller().log().contains(LOGIN[1].1));
}

#[test]
fn a_tenants_source_gets_no_credentials() {
    let (app, repo) = (App::new(companion()), private_repo());
    let (commit, url) = (repo.commit(&[("a", "1")]), repo.url());
    repo.switch_branch("hidden");
    repo.commit(&[("a", "2")]);
    app.register("repo-creds", url.rsplit_once('/').unwrap().0, &LOGIN);
    app.create(&url);
    let real = app.wait_fetched(&commit);

    let elsewhere = companion().namespace();
    for (ns, name) in [(&app.ns, "forged"), (&elsewhere, &app.name)] {
        let mut forged = source_manifest(name, &url);
        forged["metadata"]["labels"] = real["metadata"]["labels"].clone();
        ns.apply(forged);
        ns.wait_failed(SOURCE, name, "authentication required");
    }

    // An edit is undone.
    app.ns.patch(SOURCE, &app.name, json!({"spec": {"ref": {"branch": "hidden"}, "timeout": "61s"}}));
    let mended = app.ns.wait_for(SOURCE, &app.name, "be mended", |it| it["spec"]["ref"] == real["spec"]["ref"]);
    assert_eq!(mended["spec"]["timeout"], "61s");

    // It is refused too, as shows while the companion waits for Argo CD and undoes nothing.
    let waits = app.told("waiting for Argo CD");
    app.argocd.patch(APP, &app.name, json!({"status": null}));
    eventually("the companion to wait", || (app.told("waiting for Argo CD") > waits).then_some(()));
    app.ns.apply(source_manifest("public", &url.replace("//", "//argo:correct-horse@")));
    app.ns.wait_ready(SOURCE, "public");
    for (field, value) in [
        ("ref", json!({"branch": "hidden"})),
        ("url", json!(format!("{url}/../other.git"))),
        ("recurseSubmodules", json!(true)),
        ("include", json!([{"repository": {"name": "public"}}])),
    ] {
        app.ns.patch(SOURCE, &app.name, json!({"spec": {field: value}}));
        app.ns.wait_failed(SOURCE, &app.name, &format!("spec.{field} is not as furrow generated it"));
        assert_eq!(revision(&app.source().unwrap()), revision(&real));
        app.ns.patch(SOURCE, &app.name, json!({"spec": {field: real["spec"][field]}}));
    }
    app.wait_fetched(&commit);
}

#[test]
fn the_project_is_asked_at_each_fetch() {
    let (app, repo) = (App::new(companion()), private_repo());
    let commit = repo.commit(&[("a", "1")]);
    let spec = json!({"sourceRepos": ["*"], "destinations": [{"server": "*", "namespace": "*"}]});
    let metadata = json!({"name": app.name});
    app.argocd
        .apply(json!({"apiVersion": "argoproj.io/v1alpha1", "kind": "AppProject", "metadata": metadata, "spec": spec}));
    app.register("repository", &repo.url(), &LOGIN);
    app.declare(&repo.url(), json!({"project": app.name}));
    app.compare(json!([]));
    app.wait_fetched(&commit);

    app.argocd.patch("AppProject", &app.name, json!({"spec": {"sourceRepos": []}}));
    repo.commit(&[("a", "2")]);
    app.ns.request_reconcile(SOURCE, &app.name);
    app.ns.wait_failed(SOURCE, &app.name, "is not permitted in project");
    assert!(revision(&app.source().unwrap()).ends_with(&commit));
}
