//! `spec.verify`.

use std::fs;
use std::path::PathBuf;

use super::*;
use crate::support::{checkout, scratch, tool};

fn fixture(name: &str) -> PathBuf {
    checkout().join("src/source/signature/fixtures").join(name)
}

fn verify(ns: &Namespace, repo: &Repo, reference: Value, mode: &str) {
    apply(ns, &repo.url(), json!({"ref": reference, "verify": {"mode": mode, "secretRef": {"name": "keys"}}}));
}

#[track_caller]
fn assert_refused(ns: &Namespace, reason: &str, words: &str) {
    assert_poll_fails(ns, words);
    let verified = condition(&ns.get(KIND, NAME), "SourceVerified");
    assert_eq!((verified.status.as_str(), verified.reason.as_str()), ("False", reason));
}

#[test]
fn pgp_signatures_are_checked_as_the_mode_says() {
    let (ns, repo) = (Cluster::shared().namespace(), Repo::http());
    repo.git().arg("write-tree").succeeds();
    let store = |kind| repo.git().args(["hash-object", "-w", "-t", kind]).arg(fixture(kind)).succeeds();
    let [commit, tag] = ["commit", "tag"].map(|kind| store(kind).trim().to_owned());
    repo.push_refspec(&format!("{tag}:refs/tags/v1.0.0"));
    let [committer, tagger] = ["ed25519.asc", "rsa2048.asc"].map(|name| fs::read_to_string(fixture(name)).unwrap());
    let mode = |mode| verify(&ns, &repo, json!({"semver": "1.x"}), mode);

    mode("head");
    assert_refused(&ns, "VerificationError", r#"secrets "keys" not found"#);
    ns.apply_secret("keys", &[("a.asc", &committer)]);
    let object = ns.wait_ready(KIND, NAME);
    assert_eq!(object["status"]["sourceVerificationMode"], "HEAD");
    let verified = condition(&object, "SourceVerified");
    assert!(verified.status == "True" && verified.message.contains(&commit), "{verified:?}");
    mode("TagAndHEAD");
    assert_refused(&ns, "InvalidTagSignature", "is in no keyring");

    ns.apply_secret("keys", &[("b.asc", &tagger)]);
    assert_refused(&ns, "InvalidCommitSignature", "is in no keyring");
    mode("Tag");
    assert_eq!(polled(&ns)["status"]["sourceVerificationMode"], "Tag");
    ns.apply_secret("keys", &[("a.asc", &committer), ("b.asc", &tagger)]);
    mode("TagAndHEAD");
    assert_eq!(polled(&ns)["status"]["sourceVerificationMode"], "TagAndHEAD");

    repo.push_refspec(&format!("{tag}:refs/tags/v1.1.0"));
    assert_refused(&ns, "InvalidTagSignature", "signed under another name");
    verify(&ns, &repo, json!({"name": "refs/tags/v1.0.0"}), "Tag");
    assert_poll_succeeds(&ns);

    verify(&ns, &repo, json!({"branch": "main"}), "Tag");
    assert_refused(&ns, "InvalidVerificationMode", "names no tag");
    assert_eq!(condition(&ns.get(KIND, NAME), "Stalled").status, "True");
}

#[test]
fn only_what_a_trusted_ssh_key_signed_becomes_the_artifact() {
    let (ns, repo, dir) = (Cluster::shared().namespace(), Repo::http(), scratch());
    let key = dir.path().join("key");
    tool("ssh-keygen").args(["-t", "ed25519", "-N", "", "-f"]).arg(&key).succeeds();
    repo.git().args(["config", "user.signingKey"]).arg(&key).succeeds();
    repo.git().args(["config", "gpg.format", "ssh"]).succeeds();
    let commit = |signed: &str| {
        repo.git().args(["config", "commit.gpgSign", signed]).succeeds();
        repo.commit(&[("signed", signed)])
    };
    ns.apply_secret("keys", &[("me.sshpub", &fs::read_to_string(key.with_extension("pub")).unwrap())]);

    commit("false");
    apply(&ns, &repo.url(), json!({}));
    assert_poll_succeeds(&ns);
    verify(&ns, &repo, json!({"branch": "main"}), "HEAD");
    assert_refused(&ns, "InvalidCommitSignature", "it is not signed");
    commit("true");
    let good = polled(&ns);
    let downloads = repo.http_server().requests().downloads;
    assert_eq!(condition(&polled(&ns), "SourceVerified").status, "True");
    assert_eq!(repo.http_server().requests().downloads, downloads);

    commit("false");
    assert_refused(&ns, "InvalidCommitSignature", "it is not signed");
    assert_eq!(ns.get(KIND, NAME)["status"]["artifact"], good["status"]["artifact"]);
    assert!(ns.wait_event(KIND, NAME, "InvalidCommitSignature").type_ == "Warning");

    repo.tag(&["--message", "Plain", "v1"]);
    verify(&ns, &repo, json!({"tag": "v1"}), "Tag");
    assert_refused(&ns, "InvalidGitObject", "it is not signed");
    repo.tag(&["--sign", "--message", "Signed", "v1"]);
    assert_poll_succeeds(&ns);

    apply(&ns, &repo.url(), json!({}));
    let object = polled(&ns);
    assert_eq!(condition_types(&object), ["Ready", "ArtifactInStorage"]);
    assert_eq!(object["status"]["sourceVerificationMode"], Value::Null);
}
