use serde_json::{Value, json};

use super::*;

fn project(spec: Value) -> Project {
    Project { name: "team".into(), rules: serde_json::from_value(spec).unwrap() }
}

fn app(change: Value) -> Application {
    let mut spec = json!({
        "source": {"repoURL": "https://me:hunter2@example.com/a", "path": "."},
        "destination": {"name": "in-cluster", "namespace": "dev"},
    });
    spec.as_object_mut().unwrap().extend(change.as_object().unwrap().clone());
    let raw = json!({"metadata": {"name": "a", "namespace": "apps"}, "spec": spec});
    Application::read(serde_json::from_value(raw).unwrap()).unwrap()
}

#[test]
fn supports_one_git_source_for_this_cluster() {
    assert!(check_supported(&app(json!({}))).is_ok());
    for (change, expected) in [
        (json!({"destination": {"name": "far"}}), "cluster 'far'"),
        (json!({"destination": {"name": LOCAL_NAME, "server": LOCAL_SERVER}}), "both name and server"),
        (json!({"sources": [{}]}), "spec.sources"),
        (json!({"source": {"repoURL": "x", "chart": "c"}}), "Helm"),
        (json!({"source": {"repoURL": "oci://x", "path": "."}}), "OCI"),
        (json!({"source": null}), "required"),
    ] {
        assert!(check_supported(&app(change)).unwrap_err().message.contains(expected), "{expected}");
    }
}

#[test]
fn matches_repositories() {
    for (patterns, expected) in [
        (json!([]), false),
        (json!(["*"]), true),
        (json!(["ssh://git@example.com/team/*"]), true),
        (json!(["git@example.com:*"]), false),
        (json!(["git@example.com:**"]), true),
        (json!(["!git@example.com:other/*"]), true),
        (json!(["*", "!git@example.com:team/*"]), false),
    ] {
        let project = project(json!({"sourceRepos": patterns}));
        assert_eq!(project.rules.permits_repository("git@Example.com:team/infra.git"), expected, "{patterns}");
    }
    let rules = project(json!({"sourceRepos": ["!https://example.com/secret"]})).rules;
    for url in ["https://me@example.com/secret", "https://example.com:443/secret", "https://example.com/secret.git/"] {
        assert!(!rules.permits_repository(url), "{url}");
    }
}

#[test]
fn checks_kinds_and_their_namespaces() {
    let team = project(json!({
        "destinations": [{"server": "*", "namespace": "*"}, {"server": "*", "namespace": "!kube-*"}],
        "namespaceResourceBlacklist": [{"group": "", "kind": "Secret"}],
        "clusterResourceWhitelist": [{"group": "", "kind": "Namespace", "name": "dev*"}],
        "syncWindows": [{"kind": "deny"}],
        "signatureKeys": [],
    }));
    assert!(team.permits("", "ConfigMap", Some("dev"), "a").is_ok());
    assert!(team.permits("", "ConfigMap", Some("kube-system"), "a").is_err());
    assert!(team.permits("", "Secret", Some("dev"), "a").is_err());
    assert!(team.permits("", "Namespace", None, "dev").is_ok());
    assert!(team.permits("", "Namespace", None, "prod").is_err());
    assert_eq!(team.further_limits(), ["syncWindows"]);
    assert!(!project(json!({"namespaceResourceWhitelist": []})).rules.permits_kind("", "Secret", true, "a"));
}

#[test]
fn admits_by_namespace_source_and_destination() {
    for (patterns, expected) in
        [(json!([]), false), (json!(["/^ap+s$/"]), true), (json!(["a*"]), true), (json!(["b*"]), false)]
    {
        assert_eq!(project(json!({"sourceNamespaces": patterns})).rules.permits_applications_in("apps"), expected);
    }
    let admit = |spec| project(spec).admit(&app(json!({})));
    assert_eq!(
        admit(json!({})).unwrap_err(),
        "application repo https://example.com/a is not permitted in project 'team'"
    );
    let mut spec = json!({"sourceRepos": ["*"]});
    assert!(admit(spec.clone()).unwrap_err().contains("allowed destinations"));
    spec["destinations"] = json!([{"server": LOCAL_SERVER, "namespace": "dev"}]);
    assert_eq!(admit(spec), Ok(()));
}
