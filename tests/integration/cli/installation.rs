//! `check`, `migrate` and `break-glass`, which need a cluster of their own.

use jiff::Timestamp;
use serde_json::{Value, json};

use super::user::User;
use crate::support::{Cluster, Controller, Namespace, Run, Signal, checkout, condition, send_signal, wait_until};
use crate::terraform::stack::{KIND, NAME, Stack};

const RIVAL_LEASE: &str = "1953de50.contrib.fluxcd.io";

fn rival_lease() -> Value {
    json!({
        "apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": {"name": RIVAL_LEASE},
        "spec": {"holderIdentity": "old", "leaseDurationSeconds": 15, "renewTime": format!("{:.6}", Timestamp::now())},
    })
}

/// No node runs it.
fn add_runner_pod(stack: &Stack) {
    stack.ns.apply(json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "tf-runner"}}));
    stack.ns.apply(json!({
        "apiVersion": "v1", "kind": "Pod", "metadata": {"name": "app-tf-runner"},
        "spec": {"serviceAccountName": "tf-runner", "containers": [{"name": "tf-runner", "image": "none"}]},
    }));
}

#[test]
fn check_names_what_is_wrong_and_how_to_mend_it() {
    let cluster = Cluster::without_controller();
    let stack = Stack::on(&cluster);
    let user = User::of(&stack.ns);
    let kubectl = |line: &str| cluster.kubectl().args(line.split(' ')).succeeds();
    // So that a new kind changes no snapshot.
    let check = || {
        user.transcript(&["check"])
            .split_inclusive('\n')
            .filter(|it| !it.ends_with(".furrow.dev\n"))
            .collect::<String>()
    };
    let wait_for = |words: &str| wait_until(words, || check().contains(words));
    stack.create(json!({"suspend": true}));
    assert!(check().contains("✗ no controller is found"));

    cluster
        .kubectl()
        .args(["apply", "--server-side", "--force-conflicts", "-f"])
        .arg(checkout().join("deploy/install.yaml"))
        .succeeds();
    wait_for("has the rights that the controller needs");
    let mut seen = check();

    let home = Namespace::open(&cluster.kubeconfig(), "furrow-system");
    kubectl(
        r#"-n furrow-system patch deployment furrow --subresource=status --type=merge -p {"status":{"replicas":1,"readyReplicas":1}}"#,
    );
    home.apply(json!({
        "apiVersion": "discovery.k8s.io/v1", "kind": "EndpointSlice", "addressType": "IPv4", "endpoints": [{"addresses": ["192.0.2.1"]}],
        "metadata": {"name": "furrow", "labels": {"kubernetes.io/service-name": "furrow"}},
    }));
    let mut leader = rival_lease();
    (leader["metadata"]["name"], leader["spec"]["leaseDurationSeconds"]) = (json!("furrow-leader"), json!(3600));
    home.apply(&leader);
    seen += &user.transcript(&["freeze app", "cancel app", "replace app a.b"]);
    assert!(check().contains("ignores freezes"));
    let renewed: Timestamp = leader["spec"]["renewTime"].as_str().unwrap().parse().unwrap();
    leader["metadata"]["annotations"] = json!({"furrow.dev/steerable-at": renewed.as_second().to_string()});
    home.apply(leader);
    assert!(user.run("check").succeeds().ends_with("0 problems, 0 warnings, 1 unknown\n"));

    stack.ns.apply(rival_lease());
    stack.ns.apply(json!({
        "apiVersion": "networking.k8s.io/v1", "kind": "NetworkPolicy", "metadata": {"name": "deny"},
        "spec": {"podSelector": {}, "policyTypes": ["Egress"]},
    }));
    kubectl(r#"patch clusterrole furrow --type=json -p [{"op":"remove","path":"/rules/1"}]"#);
    let field = "/spec/versions/1/schema/openAPIV3Schema/properties/status/properties/drift";
    kubectl(&format!(
        r#"patch crd terraforms.infra.contrib.fluxcd.io --type=json -p [{{"op":"remove","path":"{field}"}}]"#
    ));
    wait_for("may not update terraforms/status");
    seen += &check();
    let tenant = User::with_rules(&stack.ns, json!([])).run("check").succeeds();
    assert!(tenant.contains("? can't look at Deployments") && tenant.contains("you can't see objects"), "{tenant}");

    kubectl("delete crd terraforms.infra.contrib.fluxcd.io");
    assert!(check().contains("✗ terraforms.infra.contrib.fluxcd.io is missing"));
    user.assert_snapshot("check", seen + &user.transcript(&["get", "approve app", "create app --source app"]));
}

#[test]
fn an_object_is_taken_from_tofu_controller_and_then_paused_for_a_person() {
    let flags = ["--allow-break-the-glass"];
    let cluster = Cluster::start_with(&flags);
    let restart = || {
        cluster.controller().stop();
        cluster.controller().start_with(&flags);
    };
    let stack = Stack::on(&cluster);
    let (user, own) = (User::of(&stack.ns), Namespace::open(&cluster.kubeconfig(), Controller::NAMESPACE));
    stack.laptop().tofu(&["apply", "-auto-approve"]).succeeds();
    own.apply(rival_lease());
    restart();
    stack.create(json!({"approvePlan": "auto", "refreshBeforeApply": true, "tfstate": {"forceUnlock": "auto"}}));
    add_runner_pod(&stack);
    let kubectl = |line: &str| stack.ns.kubectl().args(line.split(' ')).succeeds();
    kubectl("create clusterrole tf-runner-role --verb=get,update --resource=secrets");
    kubectl(&format!(
        "create clusterrolebinding tf-runner --clusterrole=tf-runner-role --serviceaccount={}:tf-runner",
        stack.ns.name()
    ));
    let report = |status, reason, message| {
        let ready = json!({"type": "Ready", "status": status, "reason": reason, "message": message, "lastTransitionTime": "2026-01-01T00:00:00Z"});
        let patch = json!({"status": {"conditions": [ready]}});
        kubectl(&format!("patch tf app --subresource=status --type=merge -p {patch}"));
    };
    report("Unknown", "Progressing", "Applying");
    let mut seen = user.transcript(&["migrate", "migrate app", "migrate --finish"]);
    assert!(stack.object()["spec"]["suspend"].is_null());

    let mut takeover = user.terminal("migrate app --wait");
    takeover.wait_for("[y/N]");
    takeover.type_line("y");
    takeover.wait_for("tofu-controller is at work (Applying)");
    assert!(stack.object()["metadata"]["labels"].is_null() && stack.ns.try_get("Pod", "app-tf-runner").is_some());
    report("True", "TerraformAppliedSucceed", "Applied");
    let (code, screen) = takeover.finish();
    assert_eq!((code, stack.ns.try_get("Pod", "app-tf-runner"), stack.creations()), (0, None, 1));
    seen += &format!("{}\n{}", &screen[screen.find("Hand 1").unwrap()..], user.transcript(&["suspend app"]));
    own.delete("Lease", RIVAL_LEASE);
    seen += &user.transcript(&["migrate app --yes"]);
    // The controller takes a few seconds to notice, and must not mistake the object for tofu-controller's meanwhile.
    restart();
    seen += &user.transcript(&["migrate --finish", "break-glass app --end"]);

    let is_marked =
        || stack.object()["metadata"]["annotations"].get("break-the-glass.tf-controller/requestedAt").is_some();
    let mut session = user.terminal("break-glass app");
    session.wait_for("Press Enter");
    assert_eq!(condition(&stack.object(), "Ready").message, "Breaking the glass ...");
    seen += &user.transcript(&["get", "bg app"]);
    let runner = || cluster.controller().runner_pid(stack.ns.name(), NAME).unwrap();
    let first = runner();
    // So that the next session is asked for before the end of this one is seen.
    cluster.controller().stop();
    session.type_line("");
    let (code, screen) = session.finish();
    assert_eq!((code, is_marked()), (0, false));
    seen += &screen;

    let mut interrupted = user.terminal("break-glass app");
    interrupted.wait_for("Waiting for the last session's runner");
    assert!(!is_marked());
    cluster.controller().start_with(&flags);
    interrupted.wait_for("Press Enter");
    assert_ne!(runner(), first);
    send_signal(interrupted.pid(), Signal::INT);
    assert_eq!((interrupted.finish().0, is_marked()), (1, false));

    add_runner_pod(&stack);
    let unscheduled = user.run("break-glass app -- tofu state list");
    assert!(unscheduled.code == 1 && unscheduled.stderr.contains("does not have a host assigned"), "{unscheduled:?}");
    assert!(!is_marked() && stack.ns.get(KIND, NAME)["spec"]["suspend"].is_null());
    user.run("reconcile app --wait").succeeds();
    user.assert_snapshot("migrate", seen);
}
