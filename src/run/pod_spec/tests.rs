use proptest::prelude::*;
use serde_json::{Value, from_value, json};

use super::*;
use crate::object_key::is_valid_name;
use crate::run::Environment;
use crate::store;

const IDENTITY: Identity = Identity { id: "0123456789abcdef", fingerprint: "print" };

fn blueprint(template: Value) -> Blueprint {
    Blueprint {
        key: ObjectKey::new("team", "app"),
        template: from_value(template).unwrap(),
        environment: Environment::default(),
        service_account: None,
        grace_period_seconds: None,
        digest_key: "ledger-key".into(),
    }
}

fn pod(blueprint: &Blueprint, defaults: Value) -> Value {
    json!(build(blueprint, &from_value(defaults).unwrap(), "furrow:1", &IDENTITY))
}

fn spec(template: Value, defaults: Value) -> Value {
    pod(&blueprint(json!({"spec": template})), defaults)["spec"].take()
}

/// furrow's init container, and the main one.
fn containers(spec: &Value) -> [&Value; 2] {
    [&spec["initContainers"][0], &spec["containers"][0]]
}

fn entries<'a>(list: &'a Value, field: &str, value: &str) -> Vec<&'a Value> {
    list.as_array().unwrap().iter().filter(|entry| entry[field] == value).collect()
}

#[test]
fn with_no_template_the_pod_meets_the_restricted_level() {
    let spec = spec(json!({}), json!({}));
    for context in containers(&spec).map(|container| &container["securityContext"]) {
        assert!(context["runAsNonRoot"] == true && context["runAsUser"].as_i64() > Some(0));
        assert!(context["allowPrivilegeEscalation"] == false && context["privileged"] != true);
        assert_eq!(context["capabilities"], json!({"drop": ["ALL"]}));
        assert_eq!(context["seccompProfile"], json!({"type": "RuntimeDefault"}));
    }
    for volume in spec["volumes"].as_array().unwrap() {
        assert!(volume["emptyDir"].is_object() || volume["secret"].is_object(), "{volume}");
    }
    assert!(["hostNetwork", "hostPID", "hostIPC"].iter().all(|field| spec[field] != true));
}

#[test]
fn a_runner_never_restarts_and_is_neither_owned_nor_held() {
    let pod = pod(&Blueprint { grace_period_seconds: Some(90), ..blueprint(json!({})) }, json!({}));
    assert_eq!(pod["metadata"]["name"], "app-tf-runner");
    assert_eq!(pod["spec"]["restartPolicy"], "Never");
    assert_eq!(pod["spec"]["terminationGracePeriodSeconds"], 90);
    assert!(pod["metadata"]["ownerReferences"].is_null() && pod["metadata"]["finalizers"].is_null());
}

#[test]
fn without_an_account_it_runs_as_default_with_no_token() {
    for (account, name, automount) in [(None, "default", json!(false)), (Some("deployer"), "deployer", Value::Null)] {
        let pod = pod(&Blueprint { service_account: account.map(Into::into), ..blueprint(json!({})) }, json!({}));
        assert_eq!(pod["spec"]["serviceAccountName"], name);
        assert_eq!(pod["spec"]["automountServiceAccountToken"], automount);
    }
}

#[test]
fn defaults_cover_both_containers() {
    let resources = json!({"requests": {"cpu": "100m", "ephemeral-storage": "1Gi"}, "limits": {"memory": "4Gi"}});
    let secrets = json!([{"name": "registry"}]);
    let spec =
        spec(json!({}), json!({"resources": resources, "imagePullPolicy": "Always", "imagePullSecrets": secrets}));
    for container in containers(&spec) {
        assert_eq!((&container["resources"], &container["imagePullPolicy"]), (&resources, &json!("Always")));
    }
    assert_eq!(spec["imagePullSecrets"], secrets);
}

#[test]
fn a_resource_that_the_template_names_takes_nothing_from_the_defaults() {
    let defaults = json!({"requests": {"cpu": "1", "memory": "1Gi"}, "limits": {"cpu": "2", "memory": "2Gi"}});
    let table = [
        (
            json!({"requests": {"memory": "8Gi"}}),
            json!({"requests": {"cpu": "1", "memory": "8Gi"}, "limits": {"cpu": "2"}}),
        ),
        (
            json!({"limits": {"cpu": "10m"}}),
            json!({"requests": {"memory": "1Gi"}, "limits": {"cpu": "10m", "memory": "2Gi"}}),
        ),
    ];
    for (template, expected) in table {
        let spec = spec(json!({"resources": template}), json!({"resources": defaults}));
        assert_eq!(containers(&spec).map(|container| &container["resources"]), [&expected; 2]);
    }
}

#[test]
fn the_template_goes_on_top_of_the_defaults() {
    let template = json!({
        "nodeSelector": {"pool": "mine"},
        "tolerations": [{"key": "mine"}],
        "initContainers": [{"name": "mine"}],
        "securityContext": {"runAsUser": 0},
        "envFrom": [{"secretRef": {"name": "cloud"}}],
        "affinity": {"nodeAffinity": {}},
        "hostAliases": [{"ip": "192.0.2.1"}],
        "priorityClassName": "high",
    });
    let spec = spec(
        template.clone(),
        json!({"nodeSelector": {"pool": "all", "os": "linux"}, "tolerations": [{"key": "all"}]}),
    );
    assert_eq!(spec["nodeSelector"], json!({"pool": "mine", "os": "linux"}));
    assert_eq!(spec["tolerations"], json!([{"key": "all"}, {"key": "mine"}]));
    assert_eq!(spec["initContainers"][1], json!({"name": "mine"}));
    for field in ["affinity", "hostAliases", "priorityClassName"] {
        assert_eq!(spec[field], template[field]);
    }
    for field in ["securityContext", "envFrom"] {
        assert_eq!(spec["containers"][0][field], template[field]);
    }
}

#[test]
fn any_image_gets_furrows_binary_and_a_passwd_unless_it_runs_as_its_own_user() {
    let table = [
        (json!({"image": ""}), "furrow:1", 1),
        (json!({"securityContext": {}}), "furrow:1", 1),
        (json!({"image": "alpine"}), "alpine", 1),
        (json!({"image": "alpine", "securityContext": {"runAsUser": 1000}}), "alpine", 1),
        (json!({"image": "alpine", "securityContext": {}}), "alpine", 0),
    ];
    for (template, image, passwds) in table {
        let spec = spec(template.clone(), json!({}));
        assert_eq!(containers(&spec).map(|container| &container["image"]), ["furrow:1", image]);
        assert_eq!(
            entries(&spec["containers"][0]["volumeMounts"], "mountPath", "/etc/passwd").len(),
            passwds,
            "{template}"
        );
    }
}

#[test]
fn a_templates_volume_or_mount_replaces_furrows_of_the_same_name_or_path() {
    let (volume, mount) =
        (json!({"name": "temp", "emptyDir": {"medium": "Memory"}}), json!({"name": "temp", "mountPath": HOME}));
    let spec = spec(json!({"volumes": [volume], "volumeMounts": [mount]}), json!({}));
    assert_eq!(entries(&spec["volumes"], "name", "temp"), [&volume]);
    assert_eq!(entries(&spec["containers"][0]["volumeMounts"], "mountPath", HOME), [&mount]);
    for mount in containers(&spec).iter().flat_map(|container| container["volumeMounts"].as_array().unwrap()) {
        assert_eq!(entries(&spec["volumes"], "name", mount["name"].as_str().unwrap()).len(), 1, "{mount}");
    }
}

#[test]
fn a_templates_variables_beat_the_defaults_and_no_resolved_value_is_written_out() {
    let mut blueprint = blueprint(json!({"spec": {"env": [{"name": "SET", "value": "template"}]}}));
    let resolved = [("KEPT", "$(a)"), ("SET", "template"), ("FROM", "hunter2"), ("TOKEN", "hunter2")];
    blueprint.environment.values = resolved.map(|(name, value)| (name.into(), value.into())).into();
    let pod = pod(&blueprint, json!({"env": {"KEPT": "$(a)", "SET": "default", "FROM": "default"}}));
    let table: [(_, &[&str]); 4] = [("HOME", &[HOME]), ("KEPT", &["$$(a)"]), ("SET", &["template"]), ("FROM", &[])];
    for (name, expected) in table {
        let variables = entries(&pod["spec"]["containers"][0]["env"], "name", name);
        assert_eq!(Vec::from_iter(variables.iter().map(|it| it["value"].as_str().unwrap())), expected, "{name}");
    }
    assert!(["hunter2", "ledger-key"].iter().all(|secret| !pod.to_string().contains(secret)));
}

#[test]
fn nothing_overrides_the_labels_and_annotations_that_furrow_finds_its_runners_by() {
    let plain = pod(&blueprint(json!({})), json!({}));
    let names = ["team", "furrow.dev/role", "furrow.dev/object", ID_ANNOTATION, FINGERPRINT_ANNOTATION];
    let metadata = |value: &str| {
        let map = BTreeMap::from(names.map(|name| (name, value)));
        json!({"labels": map, "annotations": map})
    };
    let pod = pod(&blueprint(json!({"metadata": metadata("template")})), metadata("default"));
    for (field, own) in [("labels", &names[1..3]), ("annotations", &names[2..])] {
        assert_eq!(pod["metadata"][field]["team"], "template");
        for name in own {
            assert_eq!(pod["metadata"][field][name], plain["metadata"][field][name], "{name}");
        }
    }
    assert_eq!(pod["metadata"]["annotations"][ID_ANNOTATION], IDENTITY.id);
}

#[test]
fn a_new_runner_holds_up_no_drain_and_cannot_pass_for_an_applying_one() {
    let pod = pod(&blueprint(json!({"metadata": {"labels": {pod_shield::LABEL: "0123456789abcdef"}}})), json!({}));
    assert!(pod["metadata"]["labels"][pod_shield::LABEL].is_null());
    assert_eq!(pod["metadata"]["annotations"][pod_shield::SAFE_TO_EVICT], "true");
}

#[test]
fn a_template_reaches_no_field_that_pod_security_exempts_by_or_that_shares_the_host() {
    let asked =
        json!({"runtimeClassName": "exempt", "hostNetwork": true, "hostPID": true, "hostIPC": true, "nodeName": "a"});
    assert_eq!(spec(asked, json!({})), spec(json!({}), json!({})));
}

#[test]
fn a_template_that_hides_furrows_own_files_is_refused_by_name() {
    let refusal = |template| check(&from_value(template).unwrap()).err().map(|problem| problem.message);
    let mounting = |path: &str| refusal(json!({"volumeMounts": [{"name": "mine", "mountPath": path}]}));
    for path in ["/furrow/bin", "/furrow//config/", "/furrow/config/runner.json"] {
        assert!(mounting(path).unwrap().contains(path));
    }
    assert!(refusal(json!({"volumes": [{"name": CONFIG_VOLUME}]})).unwrap().contains(CONFIG_VOLUME));
    assert_eq!([mounting("/tmp"), mounting("/furrow/mine")], [None, None]);
}

#[test]
fn each_runner_mounts_a_secret_of_its_own() {
    let (key, spec) = (ObjectKey::new("team", "app"), spec(json!({}), json!({})));
    assert_eq!(entries(&spec["volumes"], "name", CONFIG_VOLUME)[0]["secret"]["secretName"], IDENTITY.secret_name(&key));
    assert_ne!(Identity { id: "fedcba9876543210", ..IDENTITY }.secret_name(&key), IDENTITY.secret_name(&key));
}

#[test]
fn the_working_path_is_tofu_controllers() {
    assert_eq!(work_dir(&ObjectKey::new("team", "app")), PathBuf::from("/tmp/team-app"));
}

proptest! {
    /// Dots and dashes are frequent, so that they fall where a name is cut.
    #[test]
    fn any_name_gives_valid_and_distinct_names_that_lead_back_to_it(stem in "(a[.-]|aa){126}", length in 0..=252usize) {
        let [key, sibling] = ["x", "y"].map(|end| ObjectKey::new("n".repeat(63), format!("{}{end}", &stem[..length])));
        let blueprint = Blueprint { key: key.clone(), ..blueprint(json!({})) };
        let mut metadata = build(&blueprint, &RunnerDefaults::default(), "furrow:1", &IDENTITY).metadata;
        prop_assert!(is_valid_name(metadata.name.as_ref().unwrap()) && is_valid_name(&IDENTITY.secret_name(&key)));
        for value in metadata.labels.iter().flat_map(BTreeMap::values) {
            prop_assert!(value.len() <= 63 && is_valid_name(value), "{value}");
        }
        prop_assert!(work_dir(&key).file_name().unwrap().len() <= 255);
        prop_assert_ne!(name(&key), name(&sibling));
        metadata.namespace = Some(key.namespace.clone());
        prop_assert_eq!(store::owner_of(&metadata), Some(key));
    }
}

#[test]
fn only_a_volume_that_outlives_the_pod_is_lasting() {
    let mounts =
        ["claim", "scratch", "home"].map(|name| serde_json::json!({"name": name, "mountPath": format!("/{name}")}));
    let template = serde_json::json!({
        "volumes": [{"name": "claim", "persistentVolumeClaim": {"claimName": "c"}}, {"name": "scratch", "emptyDir": {}}],
        "volumeMounts": mounts,
    });
    assert_eq!(lasting_folders(&serde_json::from_value(template).unwrap()), ["/claim"]);
}

#[test]
fn a_previews_pod_has_its_own_name_and_its_objects_path() {
    let (own, key) = (blueprint(json!({})), ObjectKey::new("team", "app_pr-0123abcd"));
    let preview =
        build(&Blueprint { key: key.clone(), ..own.clone() }, &RunnerDefaults::default(), "furrow:1", &IDENTITY);
    assert_eq!(preview.metadata.name.as_deref(), Some("app-pr-0123abcd-tf-runner"));
    assert!(is_valid_name(&IDENTITY.secret_name(&key)) && !is_valid_name(&key.name));
    assert_eq!(work_dir(&key), work_dir(&own.key));
}

#[test]
fn a_preview_is_refused_a_working_folder_that_outlives_it() {
    let is_allowed = |object: &str, volume: &str, path: &str| {
        let template = json!({
            "volumes": [{"name": volume, "persistentVolumeClaim": {"claimName": "shared"}}],
            "volumeMounts": [{"name": "mine", "mountPath": path}],
        });
        check_apart(&ObjectKey::new("team", object), &from_value(template).unwrap()).is_ok()
    };
    for (volume, path) in [("mine", "/tmp"), ("mine", "/tmp/team-app/"), ("temp", "/data")] {
        assert!(!is_allowed("app_pr-0123abcd", volume, path) && is_allowed("app", volume, path), "{volume} {path}");
    }
    assert!(is_allowed("app_pr-0123abcd", "mine", "/tmp/cache") && is_allowed("app_pr-0123abcd", "mine", "/data"));
}
