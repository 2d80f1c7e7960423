//! The tests' own Git servers, checked with the stock `git`.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use crate::support::{Repo, Run, scratch};

#[test]
fn git_reads_what_was_pushed_over_http() {
    let repo = Repo::http();
    let commit = repo.commit(&[("main.tf", "")]);
    let listing = repo.git().args(["ls-remote", &repo.url(), "main"]).succeeds();
    assert_eq!(listing, format!("{commit}\trefs/heads/main\n"));
    assert_eq!(repo.http_server().requests().listings, 1);
}

#[test]
fn git_reads_what_was_pushed_over_ssh() {
    let (repo, dir) = (Repo::ssh(), scratch());
    let commit = repo.commit(&[("main.tf", "")]);
    for (name, text) in repo.ssh_server().secret() {
        fs::write(dir.path().join(name), text).unwrap();
        fs::set_permissions(dir.path().join(name), Permissions::from_mode(0o600)).unwrap();
    }
    let dir = dir.path().display();
    let ssh = format!("ssh -F none -o BatchMode=yes -o UserKnownHostsFile={dir}/known_hosts -i {dir}/identity");
    let listing = repo.git().env("GIT_SSH_COMMAND", ssh).args(["ls-remote", &repo.url(), "main"]).succeeds();
    assert_eq!(listing, format!("{commit}\trefs/heads/main\n"));
}
