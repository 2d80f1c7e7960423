//! The archive itself, with states that no object uses.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};

use age::secrecy::ExposeSecret;
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::super::stack::{LEDGER, STATE, Stack, gunzip, gzip};
use super::{cli, restore};
use crate::support::{Cluster, Namespace, Run, checkout, furrow, scratch};

pub fn state(lineage: &str, serial: u64) -> Value {
    json!({"version": 4, "lineage": lineage, "serial": serial, "resources": []})
}

pub fn backend_labels(suffix: &str) -> Value {
    json!({
        "app.kubernetes.io/managed-by": "terraform", "tfstate": "true",
        "tfstateSecretSuffix": suffix, "tfstateWorkspace": "default",
    })
}

/// As the stock `kubernetes` backend does, and so tofu-controller.
fn store(ns: &Namespace, suffix: &str, state: &Value) {
    for (number, part) in gzip(state.to_string().as_bytes()).chunks(1 << 20).enumerate() {
        let ending = if number == 0 { String::new() } else { format!("-part-{number}") };
        let metadata = json!({"name": format!("tfstate-default-{suffix}{ending}"), "labels": backend_labels(suffix)});
        let data = json!({"tfstate": BASE64_STANDARD.encode(part)});
        ns.apply(json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": data}));
    }
}

pub fn stored(ns: &Namespace, name: &str) -> Value {
    serde_json::from_slice(&gunzip(&ns.secret_bytes(name)["tfstate"])).unwrap()
}

fn names(ns: &Namespace) -> Vec<String> {
    ns.list("Secret").iter().map(|secret| secret["metadata"]["name"].as_str().unwrap().to_owned()).collect()
}

fn delete_secrets(ns: &Namespace) {
    names(ns).iter().for_each(|name| ns.delete("Secret", name));
}

fn untar(file: &Path, ns: &Namespace, suffix: &str) -> Value {
    let member = format!("{}/tfstate-default-{suffix}/terraform.tfstate", ns.name());
    serde_json::from_str(&Command::new("tar").arg("-xzOf").arg(file).arg(member).succeeds()).unwrap()
}

/// The standard error of a command that succeeds.
#[track_caller]
fn remarks(command: &mut Command) -> String {
    let output = command.output().unwrap();
    let remarks = String::from_utf8(output.stderr).unwrap();
    assert!(output.status.success(), "{remarks}");
    remarks
}

#[test]
fn states_with_no_ledger_or_a_damaged_one_are_saved_and_no_other_is_overwritten() {
    let (ns, folder) = (Cluster::shared().namespace(), scratch());
    let (file, mut large) = (folder.path().join("backup"), state("large", 1));
    large["padding"] = json!("x".repeat(1 << 20));
    store(&ns, "large", &large);
    for suffix in ["app", "forked", "locked", "broken", "app-part-7"] {
        store(&ns, suffix, &state(suffix, 2));
    }
    ns.apply(json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "owner"}}));
    let uid = ns.get("ConfigMap", "owner")["metadata"]["uid"].take();
    let owners = json!([{"apiVersion": "v1", "kind": "ConfigMap", "name": "owner", "uid": uid}]);
    ns.patch("Secret", STATE, json!({"metadata": {"finalizers": ["example.com/keep"], "ownerReferences": owners}}));
    ns.patch("Secret", "tfstate-default-broken", json!({"stringData": {"tfstate": "garbage"}}));
    ns.apply_secret(LEDGER, &[("ledger", "garbage")]);
    ns.patch(
        "Secret",
        LEDGER,
        json!({"metadata": {"labels": {"furrow.dev/role": "ledger", "furrow.dev/object": "app"}}}),
    );
    ns.apply_secret("tfstate-credentials", &[("password", "not furrow's")]);

    let said = remarks(cli(&ns, &["backup", "-n", ns.name()]).arg(&file));
    for words in ["\"tfstate-default-broken\" can't be read", "\"furrow-ledger-app\" can't be read", "6 saved"] {
        assert!(said.contains(words), "{said}");
    }
    assert_eq!(fs::metadata(&file).unwrap().permissions().mode() & 0o777, 0o600);
    assert_eq!((untar(&file, &ns, "large"), untar(&file, &ns, "app")), (large, state("app", 2)));
    assert!(String::from_utf8_lossy(&gunzip(&fs::read(&file).unwrap())).contains(LEDGER));

    let parts = || ["", "-part-1"].map(|ending| ns.secret_bytes(&format!("tfstate-default-large{ending}")));
    let saved_parts = parts();
    ns.delete("Secret", STATE);
    assert!(restore(&ns, &file).fails().contains("is being deleted"));
    ns.patch("Secret", STATE, json!({"metadata": {"finalizers": null}}));
    delete_secrets(&ns);
    assert!(cli(&ns, &["backup", "-n", ns.name()]).arg(&file).fails().contains("nothing to save"));
    let newcomer = Stack::new();
    newcomer.create(json!({}));
    newcomer.wait_plan("");
    assert!(cli(&newcomer.ns, &["backup", "-n", newcomer.ns.name()]).arg(&file).fails().contains("nothing to save"));
    assert_eq!(restore(&ns, &file).arg("--dry-run").succeeds().matches("would be restored").count(), 6);
    assert!(restore(&ns, &file).args(["-n", ns.name(), "--object", "typo"]).fails().contains("found nothing"));
    assert_eq!(names(&ns), [""; 0]);
    restore(&ns, &file).args(["-n", ns.name(), "--object", "app"]).succeeds();
    assert_eq!(names(&ns), [STATE]);
    let metadata = ns.get("Secret", STATE)["metadata"].take();
    assert!(metadata["finalizers"].is_null() && metadata["ownerReferences"].is_null(), "{metadata}");
    assert_eq!(metadata["labels"], backend_labels("app"));

    store(&ns, "forked", &state("another", 1));
    let lock = json!({"name": "lock-tfstate-default-locked"});
    ns.apply(json!({"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": lock, "spec": {"holderIdentity": "me"}}));
    let said = restore(&ns, &file).fails();
    for words in ["forked: conflict: the cluster has a state of another lineage", "locked by \"me\"", "2 of 6"] {
        assert!(said.contains(words), "{said}");
    }
    assert_eq!(stored(&ns, "tfstate-default-forked"), state("another", 1));
    assert!(parts() == saved_parts && ns.secret("tfstate-default-broken")["tfstate"] == "garbage");
    assert_eq!(names(&ns).len(), 6, "{:?}", names(&ns));
}

#[test]
fn nothing_is_written_from_an_archive_that_is_not_whole_or_not_ours_to_open() {
    let (ns, folder) = (Cluster::shared().namespace(), scratch());
    let path = |name: &str| folder.path().join(name);
    let [key, spare, wrong] = ["key", "spare", "wrong"].map(|name| {
        let identity = age::pq::Identity::generate();
        fs::write(path(name), identity.to_string().expose_secret()).unwrap();
        identity
    });
    fs::write(path("recipients"), format!("# The safe\n{}\n", spare.to_public())).unwrap();
    store(&ns, "app", &state("one", 1));
    let backup = || cli(&ns, &["backup", "-n", ns.name()]);
    backup().arg(path("plain")).succeeds();
    let mut piped = backup();
    piped.args(["-r", &key.to_public().to_string(), "-R"]).arg(path("recipients"));
    piped.stdout(File::create(path("sealed")).unwrap()).succeeds();
    let [plain, sealed] = ["plain", "sealed"].map(|name| fs::read(path(name)).unwrap());

    let terminal = File::options().read(true).write(true).open("/dev/ptmx").unwrap();
    assert!(backup().stdout(terminal).fails().contains("not for a terminal"));
    let private = wrong.to_string();
    let said = backup().args(["-r", private.expose_secret()]).fails();
    assert!(said.contains("not an age public key") && !said.contains(private.expose_secret()), "{said}");
    fs::write(path("empty"), "").unwrap();
    assert!(backup().arg("-R").arg(path("empty")).fails().contains("names no recipient"));

    delete_secrets(&ns);
    let edited = |from: &str, to: &str| gzip(String::from_utf8(gunzip(&plain)).unwrap().replace(from, to).as_bytes());
    let flipped = |bytes: &[u8], back: usize| {
        let mut bytes = bytes.to_vec();
        *bytes.iter_mut().nth_back(back).unwrap() ^= 1;
        bytes
    };
    let tar = gunzip(&plain);
    let unfinished = gzip(&tar[..tar.windows(8).position(|bytes| bytes == b"end.json").unwrap()]);
    for (bytes, identity, words) in [
        (Vec::new(), "key", "no archive of `furrow backup`"),
        (b"apiVersion: v1".to_vec(), "key", "no archive of `furrow backup`"),
        (plain[..plain.len() - 60].to_vec(), "key", "cut short or damaged"),
        (plain[..plain.len() - 1].to_vec(), "key", "cut short or damaged"),
        (flipped(&plain, 6), "key", "cut short or damaged"),
        (unfinished, "key", "its end is missing"),
        (edited(r#""serial":1"#, r#""serial":2"#), "key", "don't match its digest"),
        (edited(r#""format":1"#, r#""format":2"#), "key", "from a newer furrow"),
        (sealed[..sealed.len() - 1].to_vec(), "key", "cut short or damaged"),
        (flipped(&sealed, 20), "key", "cut short or damaged"),
        (sealed.clone(), "wrong", "for another key"),
        (sealed.clone(), "empty", "is encrypted: name a file"),
        (sealed.clone(), "recipients", "can't read the age identities"),
    ] {
        fs::write(path("bad"), bytes).unwrap();
        let said = restore(&ns, &path("bad")).arg("-i").arg(path(identity)).fails();
        assert!(said.contains(words) && names(&ns).is_empty(), "{words}: {said}");
    }

    let mut piped = cli(&ns, &["restore", "-"]).arg("-i").arg(path("spare")).stdin(Stdio::piped()).spawn().unwrap();
    piped.stdin.take().unwrap().write_all(&sealed).unwrap();
    assert!(piped.wait().unwrap().success());
    assert_eq!(stored(&ns, STATE), state("one", 1));
    assert!(restore(&ns, &path("sealed")).arg("-i").arg(path("key")).succeeds().contains("there already"));
}

#[test]
fn a_backup_is_of_one_moment_and_needs_only_the_right_to_list_secrets() {
    let (ns, folder) = (Cluster::shared().namespace(), scratch());
    let (file, kubeconfig) = (folder.path().join("backup"), folder.path().join("kubeconfig"));
    let mut config: Value = serde_yaml::from_str(&fs::read_to_string(ns.kubeconfig()).unwrap()).unwrap();
    config["users"][0]["user"]["as"] = json!("keeper");
    fs::write(&kubeconfig, config.to_string()).unwrap();
    let backup = || {
        let mut command = furrow();
        command.args(["backup", "-n", ns.name(), "--context", config["current-context"].as_str().unwrap()]);
        command.env("KUBECONFIG", &kubeconfig).arg(&file);
        command
    };
    assert!(backup().fails().contains("cannot list resource \"secrets\""));
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1, "a failed backup left a file");
    ns.kubectl().args(["create", "role", "list", "--verb=list", "--resource=secrets"]).succeeds();
    ns.kubectl().args(["create", "rolebinding", "list", "--role=list", "--user=keeper"]).succeeds();

    // Written from last to first and read from first to last, so a read of the present would soon be ahead.
    let suffixes: Vec<String> = (10..30).map(|number| format!("s{number}")).collect();
    let write_round = |serial| suffixes.iter().rev().for_each(|suffix| store(&ns, suffix, &state("one", serial)));
    write_round(0);
    let is_done = AtomicBool::new(false);
    let backups = std::thread::scope(|scope| {
        scope.spawn(|| (1..).take_while(|_| !is_done.load(Ordering::Relaxed)).for_each(write_round));
        let backups = [(); 3].map(|()| (backup().output().unwrap(), fs::read(&file)));
        is_done.store(true, Ordering::Relaxed);
        backups
    });
    for (output, archive) in backups {
        assert!(output.status.success(), "{output:?}");
        fs::write(&file, archive.unwrap()).unwrap();
        let serials: Vec<u64> = suffixes.iter().map(|it| untar(&file, &ns, it)["serial"].as_u64().unwrap()).collect();
        assert!(serials.is_sorted() && serials[19] - serials[0] <= 1, "no moment had {serials:?}");
    }
}

/// `furrow backup` wrote the sample, with a throwaway key. Never write it again: add another for a new format.
#[test]
fn an_archive_of_format_1_still_opens() {
    let (samples, kubeconfig) = (checkout().join("tests/samples"), Cluster::shared().kubeconfig());
    let [one, two] = ["sample-one", "sample-two"].map(|name| Namespace::open(&kubeconfig, name));
    restore(&one, &samples.join("backup-1.tar.gz.age")).arg("-i").arg(samples.join("backup-1.key")).succeeds();
    let ledger: Value = serde_json::from_str(&one.secret(LEDGER)["ledger"]).unwrap();
    let state = stored(&one, STATE);
    assert_eq!((&state["outputs"]["edition"]["value"], &ledger["applies"]), (&json!(2), &json!(2)));
    assert_eq!(ledger["state"]["lineage"], state["lineage"]);
    assert_eq!(names(&one).iter().filter(|name| name.starts_with("furrow-state-app-")).count(), 2);
    assert_eq!(names(&two), ["tfstate-default-legacy"]);
}

#[test]
fn a_mistyped_namespace_gives_no_archive() {
    let folder = scratch();
    let file = folder.path().join("backup.tar.gz");
    let mut backup = furrow();
    backup.env("KUBECONFIG", Cluster::shared().kubeconfig()).args(["backup", "-n", "mistyped"]).arg(&file);
    assert!(backup.fails().contains("there is no namespace \"mistyped\""));
    assert!(!file.exists());
}
