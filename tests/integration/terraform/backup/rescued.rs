//! The copies that outlive a deleted namespace.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;

use super::super::stack::{STATE, gzip};
use super::archive::{backend_labels, state, stored};
use super::{cli, restore};
use crate::support::{Cluster, Namespace, Run, scratch};

/// The first form of a copy, which every later build must read.
fn put_copy(holder: &Namespace, from: &Namespace, uid: &str) {
    let original = json!({"metadata": {"name": STATE, "labels": backend_labels("app")}});
    let labels = json!({
        "furrow.dev/role": "rescued", "furrow.dev/from-namespace": from.name(), "furrow.dev/from-namespace-uid": uid,
    });
    let annotations = json!({"furrow.dev/original-v1": original.to_string()});
    holder.apply(json!({
        "apiVersion": "v1", "kind": "Secret",
        "metadata": {"name": format!("furrow-rescued-{uid}"), "labels": labels, "annotations": annotations},
        "data": {"tfstate": BASE64_STANDARD.encode(gzip(state(uid, 1).to_string().as_bytes()))},
    }));
}

#[test]
fn copies_are_backed_up_as_copies_and_come_back_only_when_asked_for() {
    let (holder, team, folder) = (Cluster::shared().namespace(), Cluster::shared().namespace(), scratch());
    let file = folder.path().join("backup");
    for uid in ["first", "second"] {
        put_copy(&holder, &team, uid);
    }
    cli(&holder, &["backup", "-n", holder.name()]).arg(&file).succeeds();
    holder.kubectl().args(["delete", "secrets", "--all"]).succeeds();
    restore(&holder, &file).succeeds();
    assert_eq!((holder.list("Secret").len(), team.list("Secret").len()), (2, 0));

    let bring_back = || cli(&team, &["restore", "--rescued-in", holder.name(), "-n", team.name()]);
    assert!(bring_back().fails().contains(&format!("--namespace-uid from first ({STATE}), second")));
    bring_back().args(["--namespace-uid", "second"]).succeeds();
    assert_eq!(stored(&team, STATE), state("second", 1));
    assert_eq!(team.get("Secret", STATE)["metadata"]["labels"], backend_labels("app"));
}
