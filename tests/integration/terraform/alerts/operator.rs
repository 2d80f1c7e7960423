//! What takes a controller of its own: its flags, its restarts, and its CRDs.

use serde_json::{Value, json};

use super::receiver::{Receiver, Reply};
use super::{NOTIFIER, break_module, home, manifest, mend_module, notifier, record_name, wait_delivered};
use crate::support::{Cluster, Run, eventually, furrow, wait_until};
use crate::terraform::stack::{KIND, NAME, Stack};

const CRDS: [&str; 2] = ["notifiers.furrow.dev", "clusternotifiers.furrow.dev"];

#[track_caller]
fn apply(stack: &Stack, manifest: &Value) {
    std::fs::write(stack.file("manifest.json"), manifest.to_string()).unwrap();
    stack.cluster.kubectl().args(["apply", "--server-side", "--filename"]).arg(stack.file("manifest.json")).succeeds();
}

/// With no schema, so that they store what the controller can't decode.
fn install_lax_crds(stack: &Stack) {
    for crd in furrow::api::crds().iter().filter(|crd| CRDS.contains(&crd.metadata.name.as_deref().unwrap())) {
        let mut crd = json!(crd);
        crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"] =
            json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
        apply(stack, &crd);
    }
    stack.cluster.kubectl().args(["wait", "--for=condition=Established", "crd"]).args(CRDS).succeeds();
}

#[test]
fn alerts_outlast_missing_crds_restarts_failed_writes_and_their_object() {
    let [flux, tenant, platform, unselected] = [(); 4].map(|()| Receiver::start());
    let cluster = Cluster::start_with(&["--events-addr="]);
    let controller = cluster.controller();
    controller.stop();
    cluster.kubectl().args(["delete", "crd"]).args(CRDS).succeeds();
    controller.start_with(&["--events-addr", &flux.url(), "--notifier-hosts=127.0.0.2,*.example.com"]);
    let stack = Stack::on(&cluster).apply_first(json!({}));
    let (ns, home, record) = (&stack.ns, home(&stack), record_name(&stack));

    for (kind, reason) in [("GitRepository", "NewArtifact"), (KIND, "TerraformAppliedSucceed")] {
        let event = eventually(reason, || flux.accepted().into_iter().find(|event| event["reason"] == reason));
        let fields = [&event["involvedObject"]["kind"], &event["severity"], &event["reportingController"]];
        assert_eq!(fields, [kind, "info", "furrow"]);
    }
    flux.reply(Reply::Hang);
    break_module(&stack);

    install_lax_crds(&stack);
    ns.apply(manifest(NOTIFIER, "broken", json!({"type": "pigeon"})));
    assert_eq!(ns.wait_failed(NOTIFIER, "broken", "pigeon").reason, "InvalidSpec");
    notifier(ns, "tenant", &tenant.url(), json!({}));
    assert_eq!(ns.wait_failed(NOTIFIER, "tenant", "--notifier-hosts").reason, "AddressRefused");
    for (name, receiver) in [("prod", &platform), ("test", &unselected)] {
        home.apply_secret(name, &[("address", &receiver.url())]);
        apply(&stack, &manifest("ClusterNotifier", name, json!({"namespaceSelector": {"matchLabels": {"env": name}}})));
    }
    cluster.kubectl().args(["label", "namespace", ns.name(), "env=prod"]).succeeds();
    platform.wait_reasons(&["Failed"]);
    let delivered = "--for=jsonpath={.status.lastDelivery.event}=Failed";
    cluster.kubectl().args(["wait", "--timeout=90s", delivered, "clusternotifier", "prod"]).succeeds();

    // The record can't be written, and then is lost: the controller has what it held.
    platform.reply(Reply::Refuse(503));
    home.patch("Secret", &record, json!({"immutable": true}));
    mend_module(&stack);
    wait_until("a failed write", || controller.log().contains(&format!("can't write Secret {record:?}")));
    home.delete("Secret", &record);
    home.wait_for("Secret", &record, "be written again", |_| true);
    assert_eq!(tenant.attempts(), 0);

    controller.kill();
    platform.reply(Reply::Accept);
    controller.start();
    tenant.wait_reasons(&["Failed", "Recovered"]);
    platform.wait_reasons(&["Failed", "Recovered"]);

    break_module(&stack);
    tenant.wait_reasons(&["Failed", "Recovered", "Failed"]);
    wait_delivered(ns, "tenant", "Failed");
    platform.wait_reasons(&["Failed", "Recovered", "Failed"]);
    cluster.kubectl().args(["wait", "--timeout=90s", delivered, "clusternotifier", "prod"]).succeeds();
    controller.kill();
    ns.patch(KIND, NAME, json!({"metadata": {"finalizers": null}}));
    ns.delete(KIND, NAME);
    controller.start();
    home.wait_gone("Secret", &record);
    for receiver in [&tenant, &platform] {
        let last = &receiver.wait_reasons(&["Failed", "Recovered", "Failed", "Recovered"])[3];
        assert!(last["message"].as_str().unwrap().contains("the object was deleted"), "{last}");
    }
    assert_eq!(unselected.attempts(), 0);
}

#[test]
fn a_bad_flag_is_refused_at_the_start() {
    for (flag, words) in [
        ("--notifier-hosts=a.test,https://b.test", "leave out any scheme"),
        ("--events-addr=notification-controller", "not an http or https URL"),
        ("--alertmanager-resend=0s", "between 1s and 1h"),
    ] {
        let refusal = furrow().args(["controller", flag]).fails();
        assert!(refusal.contains(words), "{refusal}");
    }
}
