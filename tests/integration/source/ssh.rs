//! Keys and known hosts.

use std::fs;
use std::net::TcpListener;

use super::*;
use crate::support::{SshKey, scratch, tool};

/// A source that is ready over SSH.
fn ready_source() -> (Namespace, Repo) {
    let (ns, repo) = (Cluster::shared().namespace(), Repo::ssh());
    let commit = repo.commit(&[("main.tf", "")]);
    ns.apply_secret("git", &repo.ssh_server().secret());
    apply(&ns, &repo.url(), with_secret());
    wait_revision(&ns, "main", &commit);
    (ns, repo)
}

fn hashed(known_hosts: &str) -> String {
    let dir = scratch();
    let file = dir.path().join("known_hosts");
    fs::write(&file, known_hosts).unwrap();
    tool("ssh-keygen").arg("-Hf").arg(&file).succeeds();
    fs::read_to_string(file).unwrap()
}

#[test]
fn follows_a_branch() {
    let (ns, repo) = ready_source();
    let commit = repo.force_push(&[("main.tf", "# 2")]);
    ns.request_reconcile(KIND, NAME);
    wait_revision(&ns, "main", &commit);

    fs::rename(repo.bare_dir(), repo.bare_dir().with_file_name("new name.git")).unwrap();
    assert_poll_fails(&ns, "does not appear to be a git repository");
    apply(&ns, &repo.url().replace("repo.git", "new%20name.git"), with_secret());
    wait_revision(&ns, "main", &commit);
}

#[test]
fn the_user_may_come_from_the_secret() {
    let (ns, repo) = ready_source();
    let url = repo.url();
    let (user, rest) = url.trim_start_matches("ssh://").split_once('@').unwrap();
    let [identity, known_hosts] = repo.ssh_server().secret();
    ns.apply_secret("git", &[identity, known_hosts, ("username", user)]);
    apply(&ns, &format!("ssh://{rest}"), with_secret());
    assert_poll_succeeds(&ns);
}

#[test]
fn a_wrong_or_missing_key_fails_until_it_is_mended() {
    let (ns, repo) = ready_source();
    let [identity, known_hosts] = repo.ssh_server().secret();
    let stranger = SshKey::new();
    for (data, words) in [
        (&[("identity", &*stranger.private), known_hosts][..], "permission denied (publickey)"),
        (&[("identity", &stranger.public), known_hosts], "is not a private key"),
        (&[known_hosts], "AuthenticationFailed: Secret \"git\" has no `identity`"),
        (&[identity], "AuthenticationFailed: Secret \"git\" has no `known_hosts`"),
    ] {
        ns.apply_secret("git", data);
        assert_poll_fails(&ns, words);
    }
    ns.apply_secret("git", &[identity, known_hosts]);
    ns.wait_ready(KIND, NAME);
    assert_never_shown(&ns, stranger.private.lines().nth(3).unwrap());
}

#[test]
fn reads_each_kind_of_key() {
    let (ns, repo) = ready_source();
    let server = repo.ssh_server();
    for flags in [&["-t", "ecdsa"][..], &["-t", "rsa", "-b", "2048", "-m", "PEM"], &["-t", "ecdsa", "-m", "PKCS8"]] {
        let key = SshKey::generate(&[flags, &["-N", ""]].concat());
        server.authorize(&key);
        ns.apply_secret("git", &[("identity", &key.private), ("known_hosts", server.known_hosts())]);
        assert_poll_succeeds(&ns);
    }
}

#[test]
fn the_password_is_the_keys_passphrase() {
    let (ns, repo) = ready_source();
    let key = SshKey::generate(&["-t", "ed25519", "-a", "1", "-N", "open sesame"]);
    repo.ssh_server().authorize(&key);
    let (identity, known_hosts) = (("identity", &*key.private), ("known_hosts", repo.ssh_server().known_hosts()));
    ns.apply_secret("git", &[identity, known_hosts]);
    assert_poll_fails(&ns, "passphrase");
    ns.apply_secret("git", &[identity, known_hosts, ("password", "shut sesame")]);
    assert_poll_fails(&ns, "passphrase");
    ns.apply_secret("git", &[identity, known_hosts, ("password", "open sesame")]);
    assert_poll_succeeds(&ns);
    assert_never_shown(&ns, "sesame");
}

#[test]
fn files_from_any_editor_work() {
    let (ns, repo) = ready_source();
    let edited =
        repo.ssh_server().secret().map(|(key, text)| (key, format!("\u{feff}{}", text.trim().replace('\n', "\r\n"))));
    ns.apply_secret("git", &edited.each_ref().map(|(key, text)| (*key, text.as_str())));
    assert_poll_succeeds(&ns);
}

#[test]
fn only_a_host_key_in_known_hosts_is_trusted() {
    let (ns, repo) = ready_source();
    let lines: Vec<_> = repo.ssh_server().known_hosts().lines().collect();
    let ((host, key), stranger) = (lines[0].split_once(' ').unwrap(), SshKey::new().public);
    let trust =
        |hosts: &str| ns.apply_secret("git", &[("identity", repo.ssh_server().identity()), ("known_hosts", hosts)]);
    for good in
        [lines[1].to_owned(), hashed(lines[1]), format!("127.0.* {key}"), format!("junk\n|1|x {key}\n{host} {key}")]
    {
        trust(&good);
        assert_poll_succeeds(&ns);
    }
    let logins = || repo.ssh_server().log().matches("Accepted publickey").count();
    // A change to the Secret starts a poll of its own, which has ended once a later one has.
    trust("#");
    poll_fails(&ns);
    let before = logins();
    for bad in [
        format!("{host} {stranger}"),
        format!("elsewhere {key}"),
        format!("[127.0.0.1]:1 {key}"),
        format!("*,!127.* {key}"),
        format!("{}@revoked * {key}", hashed(lines[0])),
        "junk".to_owned(),
    ] {
        trust(&bad);
        assert_poll_fails(
            &ns,
            "invalid or unknown remote ssh hostkey: the Secret's `known_hosts` doesn't trust the key SHA256:",
        );
    }
    trust(&format!("{host} {}", SshKey::generate(&["-t", "rsa", "-b", "2048", "-N", ""]).public));
    assert_poll_fails(&ns, "no key of a type that `known_hosts` lists");
    assert_eq!(logins(), before);
}

#[test]
fn a_silent_or_absent_server_is_reported() {
    let ns = Cluster::shared().namespace();
    let silent = TcpListener::bind(crate::support::free_address()).unwrap();
    ns.apply_secret("git", &[("identity", &SshKey::new().private), ("known_hosts", "#")]);
    let url = format!("ssh://{}/repo.git", silent.local_addr().unwrap());
    apply(&ns, &url, json!({"secretRef": {"name": "git"}, "timeout": "1s"}));
    ns.wait_failed(KIND, NAME, "timed out after 1s");
    drop(silent);
    ns.wait_failed(KIND, NAME, "Connection refused");
}
