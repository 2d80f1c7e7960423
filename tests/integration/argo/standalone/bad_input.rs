//! What an Application may not do, and what is never touched.

use serde_json::{Value, json};

use super::{APP, App, FINALIZER, OPTIONS, TRACKING_ID, WAVE, annotated, assert_ended, config_map, merged, secret};
use crate::argo::standalone;
use crate::support::{Behaviour, Namespace, furrow};

#[test]
fn an_application_that_furrow_cannot_serve_says_so_and_applies_nothing() {
    let app = App::new();
    app.commit(&[&config_map("a", "x")]);
    let narrow = json!({"sourceRepos": ["*"], "destinations": [{"server": "*", "namespace": "elsewhere"}]});
    let project = json!({"apiVersion": "argoproj.io/v1alpha1", "kind": "AppProject", "metadata": {"name": app.name}});
    app.argocd.apply(merged(project, json!({"spec": narrow})));
    for (spec, words) in [
        (json!({"source": {"chart": "nginx"}}), "Helm"),
        (json!({"destination": {"server": "https://other.test"}}), "other.test"),
        (json!({"sources": [{"repoURL": app.repo.url(), "path": "flux"}]}), "sources"),
        (json!({"project": "absent"}), "absent"),
        (json!({"ignoreDifferences": [{"kind": "*", "jqPathExpressions": [".data"]}]}), "jqPathExpressions"),
        (json!({"syncPolicy": {"syncOptions": ["FluxSubsystem=true", "Replace=true"]}}), "Replace=true"),
        (json!({"project": app.name}), "destination"),
    ] {
        app.create(json!({"spec": merged(json!({"syncPolicy": {"automated": {}}}), spec)}));
        assert_eq!(app.wait_condition("InvalidSpecError", words)["sync"]["status"], "Unknown");
        assert_ended(&app.sync(json!({})), "Error", words);
        assert_eq!(app.word("a"), None);
    }
    app.argocd.patch(
        "AppProject",
        &app.name,
        json!({"spec": {"destinations": [{"server": "*", "namespace": app.name}]}}),
    );
    app.wait_state("Synced", "Healthy");

    let mut elsewhere = config_map("b", "x");
    elsewhere["metadata"]["namespace"] = json!("default");
    let policy = json!({"apiVersion": "furrow.dev/v1alpha1", "kind": "PlanPolicy", "metadata": {"name": app.name}});
    for (object, words) in [(elsewhere, "default"), (policy, "PlanPolicy")] {
        app.commit(&[&config_map("a", "changed"), &object]);
        app.refresh();
        app.wait_condition("InvalidSpecError", words);
        assert_eq!(app.word("a").unwrap(), "x");
    }
}

#[test]
fn one_object_that_may_not_be_applied_stops_them_all() {
    let app = App::new();
    app.create(json!({}));
    let service = json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "web"}});
    for (object, words) in [
        (service, "--argo-allow-kinds"),
        (annotated(config_map("hook", "x"), "argocd.argoproj.io/hook", "PreSync"), "hook"),
        (annotated(config_map("wave", "x"), WAVE, "first"), "not an integer"),
        (annotated(config_map("dear", "x"), OPTIONS, "Prune=False"), "write Prune=false"),
        (secret("furrow-generated-0", json!({})), "furrow keeps itself"),
        (config_map("../secrets/a", "x"), "not a valid name"),
        (secret("furrow-ledger-infra", json!({})), "furrow keeps itself"),
        (secret("furrow-identity", json!({})), "furrow keeps itself"),
        (secret("tfstate-default-infra", json!({"tfstate": "{}"})), "furrow keeps itself"),
        (secret("pin", json!({"pin": 1234})), "stringData.pin is not a string"),
    ] {
        app.commit(&[&config_map("a", "x"), &object]);
        assert_ended(&app.sync(json!({})), "Error", words);
        app.wait_condition("InvalidSpecError", words);
    }
    let state = secret("tfstate-default-infra", json!({}));
    app.ns.apply(merged(state.clone(), json!({"metadata": {"labels": {"tfstateSecretSuffix": "infra"}}})));
    let misspelt = annotated(app.terraform(json!({"aprovePlan": "auto"})), WAVE, "1");
    for (object, words) in [(state, "furrow keeps itself"), (misspelt, "aprovePlan")] {
        app.commit(&[&config_map("a", "x"), &object]);
        assert_ended(&app.sync(json!({})), "Failed", words);
    }
    assert_eq!(app.word("a"), None);
}

#[test]
fn a_secret_that_the_api_server_refuses_is_not_quoted() {
    let (app, value) = (App::new(), "hunter2-do-not-print");
    // The API server quotes a field of the wrong type.
    let mistyped = merged(secret("keys", json!({"password": value})), json!({"immutable": value}));
    assert!(app.ns.try_apply(&mistyped).unwrap_err().contains(value));
    app.commit(&[&mistyped]);
    app.create(json!({}));
    let status = app.sync(json!({}));
    assert_ended(&status, "Failed", "can't apply Secret");
    app.argocd.wait_event(APP, &app.name, "OperationCompleted");
    let said = format!("{status} {:?} {}", app.argocd.events(APP, &app.name), standalone().controller().log());
    assert!(!said.contains(value), "{said}");
}

#[test]
fn one_application_never_takes_or_prunes_the_objects_of_another() {
    let (first, second) = (App::new(), App::new());
    first.commit(&[&config_map("shared", "first")]);
    first.create(json!({}));
    first.sync(json!({}));
    second.commit(&[&config_map("own", "second"), &config_map("shared", "second")]);
    second.create(json!({"metadata": {"finalizers": [FINALIZER]}, "spec": {"destination": {"namespace": first.name}}}));
    second.wait_condition("SharedResourceWarning", &first.name);
    assert_ended(&second.sync(json!({})), "Failed", "belongs to Application");
    second.commit(&[&config_map("own", "second")]);
    assert_ended(&second.sync(json!({"prune": true})), "Succeeded", "");
    second.argocd.remove(APP, &second.name);
    assert_eq!((first.word("shared").unwrap().as_str(), first.word("own")), ("first", None));

    // Without the finalizer its objects stay, and are free.
    first.argocd.remove(APP, &first.name);
    assert!(first.word("shared").is_some());
    second.commit(&[&config_map("shared", "second")]);
    second.create(json!({"spec": {"destination": {"namespace": first.name}}}));
    second.sync(json!({}));
    let id = format!("{}:/ConfigMap:{}/shared", second.name, first.name);
    assert_eq!(first.ns.get("ConfigMap", "shared")["metadata"]["annotations"][TRACKING_ID], id);
}

#[test]
fn an_application_without_the_option_or_paused_is_not_touched_and_a_silent_repository_holds_up_no_other() {
    let (other, paused, slow, served) = (App::new(), App::new(), App::new(), App::new());
    let skip = "argocd.argoproj.io/skip-reconcile";
    for app in [&other, &paused, &slow, &served] {
        app.commit(&[&config_map("a", "x")]);
    }
    let policy = json!({"automated": {}, "syncOptions": ["fluxsubsystem=true"]});
    other.create(
        json!({"metadata": {"finalizers": [FINALIZER]}, "spec": {"syncPolicy": policy}, "operation": {"sync": {}}}),
    );
    other.argocd.delete(APP, &other.name);
    paused.create(json!({"metadata": {"annotations": {skip: "true"}}, "operation": {"sync": {}}}));
    let stored = || [&other, &paused].map(|app| app.argocd.get(APP, &app.name));
    let before = stored();
    slow.repo.http_server().behave(Behaviour::Silent);
    slow.create_automated(json!({}));

    served.create_automated(json!({}));
    served.wait_state("Synced", "Healthy");
    served.argocd.remove(APP, &served.name);
    assert_eq!(slow.argocd.get(APP, &slow.name)["status"], Value::Null, "its fetch has already ended");
    assert_eq!(stored(), before);
    assert!(before.iter().all(|app| app["status"].is_null()));
    paused.patch(json!({"metadata": {"annotations": {skip: null}}}));
    paused.wait_state("Synced", "Healthy");
}

#[test]
fn an_application_in_a_tenants_namespace_needs_its_projects_leave() {
    let mut app = App::new();
    let argocd = std::mem::replace(&mut app.argocd, Namespace::open(app.ns.kubeconfig(), &app.name));
    app.commit(&[&config_map("a", "x")]);
    app.create_automated(json!({}));
    app.wait_condition("UnknownError", "not permitted to use project");
    let spec = json!({"sourceNamespaces": [app.name], "destinations": [{"server": "*", "namespace": app.name}]});
    argocd.apply(json!({"apiVersion": "argoproj.io/v1alpha1", "kind": "AppProject", "metadata": {"name": app.name}, "spec": spec}));
    app.patch(json!({"spec": {"project": app.name}}));
    app.wait_condition("InvalidSpecError", "application repo");
    let own = secret(&app.name, json!({"url": app.repo.url(), "project": app.name}));
    argocd.apply(merged(own, json!({"metadata": {"labels": {"argocd.argoproj.io/secret-type": "repository"}}})));
    app.refresh();
    app.wait_state("Synced", "Healthy");
    let id = format!("{0}_{0}:/ConfigMap:{0}/a", app.name);
    assert_eq!(app.ns.get("ConfigMap", "a")["metadata"]["annotations"][TRACKING_ID], id);

    // The source that was generated for its namesake in Argo's namespace is not its own.
    let mut namesake = app.argocd.get(APP, &app.name);
    (namesake["metadata"], namesake["status"]) = (json!({"name": app.name}), json!({}));
    namesake["spec"]["source"]["path"] = json!("other");
    namesake["spec"]["syncPolicy"]["syncOptions"] = json!(["FluxSubsystem=true", "AutoCreateFluxResources=true"]);
    app.repo.commit(&[("other/b.yaml", &config_map("b", "x").to_string())]);
    argocd.apply(namesake);
    app.ns.wait_for("GitRepository", &app.name, "be generated", |_| true);
    app.patch(json!({"spec": {"syncPolicy": {"automated": null}}}));
    app.commit(&[&merged(app.source(), json!({"metadata": {"name": app.name}}))]);
    assert_ended(&app.sync(json!({})), "Failed", "was generated for Application argocd/");
    argocd.remove(APP, &app.name);
}

#[test]
fn a_kind_with_a_version_is_no_value_for_allow_kinds() {
    let output = furrow().args(["controller", "--argo-allow-kinds=Service,apps/v1/Deployment"]).output().unwrap();
    assert!(String::from_utf8_lossy(&output.stderr).contains("with no version"), "{output:?}");
}
