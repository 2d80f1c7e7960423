//! With `--sources flux`, the credentials must be beside the GitRepository.

use super::*;
use crate::argo::install_argo;
use crate::support::wait_until;

const FLAGS: [&str; 4] = ["--argo", "companion", "--sources", "flux"];

#[test]
fn credentials_are_copied_only_when_the_operator_opts_in() {
    let cluster = Cluster::without_controller();
    let kubeconfig = cluster.kubeconfig();
    let cluster = cluster.with_controller(kubeconfig, &FLAGS);
    wait_until("the log to say what is missing", || cluster.controller().log().contains("CRDs are not installed"));
    install_argo(&cluster);

    let (app, repo) = (App::new(&cluster), private_repo());
    repo.commit(&[("a", "1")]);
    let copy = format!("{}-argo-credentials", app.name);
    app.register("repository", &repo.url(), &LOGIN);
    app.create(&repo.url());
    app.wait_told(&format!("{copy} with `password`, `username`, or start furrow with --argo-copy-credentials"));
    assert_eq!(app.source().unwrap()["spec"]["secretRef"], json!({"name": copy}));
    assert_eq!(app.ns.list("Secret"), Vec::<Value>::new());

    app.ns.apply_secret(&copy, &[("username", "by-hand")]);
    cluster.controller().stop();
    cluster.controller().start_with(&[&FLAGS[..], &["--argo-copy-credentials"]].concat());
    app.wait_told("is not furrow's");
    assert_eq!(app.ns.secret(&copy)["username"], "by-hand");
    app.ns.delete("Secret", &copy);
    app.ns.wait_for("Secret", &copy, "be copied", |it| it["metadata"]["ownerReferences"][0]["kind"] == SOURCE);
    assert_eq!(app.ns.secret(&copy), LOGIN.map(|(key, value)| (key.to_owned(), value.to_owned())).into());

    app.register("repository", &repo.url(), &[LOGIN[0], ("password", "rotated")]);
    wait_until("the copy to follow", || app.ns.secret(&copy)["password"] == "rotated");
    app.argocd.delete(APP, &app.name);
    app.ns.wait_gone(SOURCE, &app.name);
    app.ns.wait_gone("Secret", &copy);
}
