//! What an artifact holds, who can download it, and how it outlasts the loss of its file.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use sha2::{Digest, Sha256};

use super::*;
use crate::support::{Controller, block_on, eventually, http_get, is_running};

fn artifact(object: &Value) -> &Value {
    &object["status"]["artifact"]
}

fn file(cluster: &Cluster, object: &Value) -> PathBuf {
    cluster.controller().data_dir().join("artifacts").join(artifact(object)["path"].as_str().unwrap())
}

fn digest(bytes: &[u8]) -> String {
    format!("sha256:{}", hex::encode(Sha256::digest(bytes)))
}

fn is_whole(cluster: &Cluster, object: &Value) -> bool {
    fs::read(file(cluster, object)).is_ok_and(|bytes| artifact(object)["digest"] == digest(&bytes))
}

fn download(url: &str, token: &str) -> (u16, Vec<u8>) {
    block_on(async {
        let client = reqwest::Client::builder().no_proxy().build().unwrap();
        let response = client.get(url).bearer_auth(token).send().await.unwrap();
        (response.status().as_u16(), response.bytes().await.unwrap().into())
    })
}

fn ready_source(cluster: &Cluster) -> (Namespace, Repo, Value) {
    let (ns, repo) = (cluster.namespace(), Repo::http());
    let commit = repo.commit(&[("main.tf", "# 1")]);
    apply(&ns, &repo.url(), json!({}));
    let object = wait_revision(&ns, "main", &commit);
    (ns, repo, object)
}

/// The processes that the controller has started.
fn children(controller: &Controller) -> Vec<u32> {
    let parent = format!("\nPPid:\t{}\n", controller.pid());
    let pids = fs::read_dir("/proc").unwrap().flatten().filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    pids.filter(|pid| fs::read_to_string(format!("/proc/{pid}/status")).is_ok_and(|text| text.contains(&parent)))
        .collect()
}

#[test]
fn an_artifact_holds_what_a_module_needs() {
    let cluster = Cluster::shared();
    let (ns, repo, _) = ready_source(cluster);
    let listing = || {
        let mut tar = Command::new("tar");
        let text = tar.arg("-tvzf").arg(file(cluster, &ns.reconcile(KIND, NAME))).succeeds();
        // Less the owner, size, date and time.
        let shorten = |words: Vec<&str>| format!("{} {}", words[0], words[5..].join(" "));
        text.lines().map(|line| shorten(line.split_whitespace().collect())).collect::<Vec<_>>()
    };
    repo.commit(&[("lambda.zip", "PK"), ("logo.png", ""), (".github/ci.yml", ""), (".gitignore", "")]);
    repo.commit_executable("env/run.sh", "");
    repo.commit_symlink("env/main.tf", "../main.tf");
    repo.commit_symlink("env/out", "../../outside");
    assert_eq!(
        listing(),
        [
            "drwxr-x--- .",
            "drwxr-x--- env",
            "lrwxrwxrwx env/main.tf -> ../main.tf",
            "-rwx------ env/run.sh",
            "-rw------- lambda.zip",
            "-rw------- main.tf"
        ]
    );

    repo.remove(&["env", "lambda.zip"]);
    repo.commit(&[(".sourceignore", ".*\n")]);
    assert_eq!(listing(), ["drwxr-x--- .", "-rw------- logo.png", "-rw------- main.tf"]);

    repo.commit(&[(".sourceignore", "[z-a]\n")]);
    assert_poll_fails(&ns, "\".sourceignore\" has a bad pattern");
    assert_eq!(condition(&ns.get(KIND, NAME), "StorageOperationFailed").reason, "ArchiveOperationFailed");
}

#[test]
fn only_the_controllers_token_downloads_an_artifact() {
    let cluster = Cluster::shared();
    let (ns, _repo, object) = ready_source(cluster);
    let base = format!("http://{}/gitrepository", cluster.controller().artifact_addr);
    let name = file(cluster, &object).file_name().unwrap().display().to_string();
    let url = format!("{base}/{}/{NAME}/{name}", ns.name());
    assert_eq!(artifact(&object)["url"], url);
    assert_eq!(http_get(&url).unwrap().0, 401);
    assert_eq!(download(&url, "wrong").0, 401);

    let identity = Namespace::open(&cluster.kubeconfig(), Controller::NAMESPACE).secret("furrow-identity");
    // Its other values are PEM files.
    let token = identity.into_values().find(|value| !value.contains('\n')).unwrap();
    let (status, bytes) = download(&url, &token);
    assert_eq!(status, 200);
    assert_eq!(
        (&artifact(&object)["digest"], &artifact(&object)["size"]),
        (&json!(digest(&bytes)), &json!(bytes.len()))
    );
    let ns = ns.name();
    for path in [
        format!("{ns}/{NAME}/00.tar.gz"),
        format!("{ns}/{NAME}/..%2F{NAME}%2F{name}"),
        format!("{ns}/..%2F{ns}%2F{NAME}/{name}"),
        format!("..%2Fgitrepository%2F{ns}/{NAME}/{name}"),
    ] {
        assert_eq!(download(&format!("{base}/{path}"), &token).0, 404, "{path}");
    }
}

#[test]
fn a_corrupt_file_is_rebuilt_and_old_files_go() {
    let cluster = Cluster::shared();
    let (ns, repo, first) = ready_source(cluster);
    fs::write(file(cluster, &first), "damaged").unwrap();
    assert_eq!(artifact(&ns.reconcile(KIND, NAME)), artifact(&first));
    assert!(is_whole(cluster, &first));
    ns.wait_event(KIND, NAME, "ArtifactVerificationFailed");

    let [second, third] = ["# 2", "# 3"].map(|text| {
        repo.commit(&[("main.tf", text)]);
        ns.reconcile(KIND, NAME)
    });
    assert!(is_whole(cluster, &second));
    ns.reconcile(KIND, NAME);
    assert_eq!([&first, &third].map(|object| is_whole(cluster, object)), [false, true]);
}

#[test]
fn deleting_removes_the_files_and_the_metrics() {
    let cluster = Cluster::shared();
    let (ns, _repo, object) = ready_source(cluster);
    let series = format!(r#"furrow_ready{{kind="{KIND}",name="{NAME}",namespace="{}"}}"#, ns.name());
    wait_until("its metric", || cluster.controller().metrics().contains(&format!("{series} 1")));
    ns.patch(KIND, NAME, json!({"spec": {"suspend": true}}));
    ns.delete(KIND, NAME);
    ns.wait_gone(KIND, NAME);
    assert!(!file(cluster, &object).parent().unwrap().exists());
    assert!(!cluster.controller().metrics().contains(&series));
}

#[test]
fn a_restart_leaves_no_process_and_needs_no_file() {
    let cluster = Cluster::start();
    let controller = cluster.controller();
    let (ns, _repo, object) = ready_source(&cluster);
    let (suspended, _repo, _) = ready_source(&cluster);
    suspended.patch(KIND, NAME, json!({"spec": {"suspend": true}}));
    let (hanging, silent, abandoned) = ready_source(&cluster);
    silent.http_server().behave(Behaviour::Silent);
    apply(&hanging, &silent.url().replace("://", "://me:s3cret@"), json!({"timeout": "30m"}));
    let hanging_child = |listings| {
        wait_until("the poll to hang", || silent.http_server().requests().listings == listings);
        eventually("the one child", || <[u32; 1]>::try_from(children(controller)).ok())[0]
    };

    let child = hanging_child(2);
    assert_eq!(fs::read(format!("/proc/{child}/cmdline")).unwrap(), b"furrow\0git-fetch\0");
    controller.stop();
    wait_until("the child to end with a controller that stops", || !is_running(child));
    controller.start();
    let child = hanging_child(3);
    controller.kill();
    wait_until("the child to end with a controller that is killed", || !is_running(child));

    hanging.patch(KIND, NAME, json!({"metadata": {"finalizers": null}}));
    hanging.delete(KIND, NAME);
    controller.start();
    wait_until("the deleted object's file to go", || !file(&cluster, &abandoned).exists());

    controller.stop();
    fs::remove_dir_all(controller.data_dir()).unwrap();
    controller.start();
    wait_until("the same file to be rebuilt", || is_whole(&cluster, &object));
    assert_eq!(suspended.wait_failed(KIND, NAME, "set spec.suspend to false").reason, "ArtifactMissing");
    suspended.patch(KIND, NAME, json!({"spec": {"suspend": false}}));
    assert!(is_whole(&cluster, &suspended.wait_ready(KIND, NAME)));
    assert_eq!(ns.get(KIND, NAME), object);
}
