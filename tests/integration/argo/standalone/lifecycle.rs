//! The controller's start, its restarts, and Argo CD's own controller.

use serde_json::json;

use super::{APP, App, WAVE, annotated, assert_ended, config_map, items, merged};
use crate::argo::install_argo;
use crate::support::{Cluster, Namespace, wait_until};

const FLAGS: [&str; 3] = ["--argo=standalone", "--argo-interval=1s", "--argo-allow-kinds=Service"];

#[test]
fn it_waits_for_the_crds_polls_survives_a_restart_and_stands_back_for_argo() {
    let cluster = Cluster::start_with(&FLAGS);
    let controller = cluster.controller();
    wait_until("it missed the CRDs", || controller.log().contains("furrow crds --argo"));
    let app = App::on(&cluster);
    app.ns.apply(merged(app.source(), json!({"metadata": {"name": "by-hand"}})));
    app.ns.wait_ready("GitRepository", "by-hand");
    install_argo(&cluster);

    // A sync goes on at the commit where it began.
    let suspended = merged(app.source(), json!({"spec": {"suspend": true}}));
    let late = |word| annotated(config_map("late", word), WAVE, "1");
    let pinned = app.commit(&[&suspended, &late("pinned")]);
    app.create(json!({"operation": {"sync": {}}}));
    let started = app.wait_running("waiting for healthy")["operationState"]["startedAt"].take();
    controller.kill();
    let service =
        json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "web"}, "spec": {"ports": [{"port": 80}]}});
    app.commit(&[&late("newer"), &service]);
    app.ns.patch("GitRepository", "code", json!({"spec": {"suspend": false}}));
    controller.start_with(&FLAGS);
    let status = app.ended();
    assert_ended(&status, "Succeeded", "");
    assert_eq!((&status["operationState"]["startedAt"], &status["history"][0]["revision"]), (&started, &json!(pinned)));
    assert_eq!(app.word("late").unwrap(), "pinned");

    // The Service's defaults are no difference, and polls that find nothing write nothing.
    app.patch(json!({"spec": {"syncPolicy": {"automated": {"prune": true, "selfHeal": true}}}}));
    app.wait("sync again", |status| status["sync"]["status"] == "Synced" && items(&status["history"]).len() == 2);
    let version = || app.argocd.get(APP, &app.name)["metadata"]["resourceVersion"].take();
    let listings = || app.repo.http_server().requests().listings;
    let (before, polls) = (version(), listings());
    wait_until("it had polled", || listings() >= polls + 3);
    assert_eq!(version(), before);

    // A look-alike outside Argo's namespace doesn't count.
    starting_controller(&app.ns);
    starting_controller(&app.argocd);
    let event = app.argocd.wait_event(APP, &app.name, "AnotherControllerIsRunning");
    assert!(event.message.contains("argocd/controller"), "{event:?}");
    app.commit(&[&late("last"), &service]);
    app.ns.reconcile("GitRepository", "by-hand");
    controller.stop();
    controller.start_with(&FLAGS);
    wait_until("it stood back again", || controller.log().matches("serving no Applications").count() == 2);
    assert_eq!((version(), app.word("late").unwrap()), (before, "newer".into()));
    app.argocd.remove("Pod", "controller");
    wait_until("the commit was followed", || app.word("late").unwrap() == "last");
}

/// No kubelet runs here, so the pod is never ready, as during a restart.
fn starting_controller(ns: &Namespace) {
    ns.apply(json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "default"}}));
    ns.apply(json!({
        "apiVersion": "v1", "kind": "Pod",
        "metadata": {"name": "controller", "labels": {"app.kubernetes.io/name": "argocd-application-controller"}},
        "spec": {"containers": [{"name": "main", "image": "argocd"}]},
    }));
}
