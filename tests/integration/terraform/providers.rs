//! The provider cache, with both CLIs and a registry that signs real providers.

use std::fs;

use serde_json::{Value, json};

use super::stack::{KIND, Stack};
use crate::support::{Cluster, Registry, Run, furrow, is_ready, tools_dir, wait_until};

const ENGINES: [&str; 2] = ["tofu", "terraform"];

fn module(version: &str) -> String {
    format!(
        r#"terraform {{
  required_providers {{
    local = {{ source = "hashicorp/local", version = "{version}" }}
  }}
}}
"#
    )
}

/// With a module for each of `versions`, in a folder of that name.
fn stack_with<'a>(cluster: &'a Cluster, versions: &[&str]) -> Stack<'a> {
    let stack = Stack::on(cluster);
    let files: Vec<_> = versions.iter().map(|version| (format!("{version}/main.tf"), module(version))).collect();
    stack.push(&files.iter().map(|(path, text)| (path.as_str(), text.as_str())).collect::<Vec<_>>());
    stack
}

fn create_with(stack: &Stack, name: &str, path: &str, mut spec: Value) {
    (spec["path"], spec["approvePlan"], spec["vars"]) = (json!(path), json!("auto"), json!([]));
    let mut manifest = stack.manifest(spec);
    manifest["metadata"]["name"] = json!(name);
    stack.ns.apply(manifest);
}

fn create(stack: &Stack, name: &str, path: &str, engine: &str) {
    create_with(stack, name, path, json!({"runnerPodTemplate": Registry::template(engine, &[])}));
}

/// Has a new object converge, and gives its runner's log.
#[track_caller]
fn converge(stack: &Stack, name: &str, path: &str) -> String {
    create(stack, name, path, "tofu");
    stack.ns.wait_ready(KIND, name);
    log(stack, name)
}

fn log(stack: &Stack, name: &str) -> String {
    stack.cluster.controller().runner_log(stack.ns.name(), name)
}

/// The lock file that the object's runner has in the module at `path`.
fn lock_of(stack: &Stack, name: &str, path: &str) -> String {
    let runner = stack.cluster.controller().data_dir().join("runners").join(stack.ns.name()).join(name);
    let mut files = walkdir::WalkDir::new(runner).into_iter().flatten().map(walkdir::DirEntry::into_path);
    fs::read_to_string(files.find(|file| file.ends_with(format!("{path}/.terraform.lock.hcl"))).unwrap()).unwrap()
}

/// The sum of the series that begin with `start` and have `label`.
fn metric(cluster: &Cluster, start: &str, label: &str) -> u64 {
    let page = cluster.controller().metrics();
    let series = page.lines().filter(|line| line.starts_with(start) && line.contains(label));
    series.map(|line| line.rsplit(' ').next().unwrap().parse::<u64>().unwrap()).sum()
}

/// The requests for a package that ended in `result`, or in anything if that is empty.
fn packages(cluster: &Cluster, result: &str) -> u64 {
    metric(cluster, r#"furrow_provider_requests_total{kind="package""#, result)
}

fn stored(cluster: &Cluster) -> Vec<(String, u64)> {
    let entries = fs::read_dir(cluster.controller().data_dir().join("providers")).unwrap().flatten();
    entries.map(|it| (it.file_name().display().to_string(), it.metadata().unwrap().len())).collect()
}

#[test]
fn cold_starts_share_one_download_that_outlasts_a_cut_a_restart_and_the_registry() {
    let registry = Registry::start();
    let package = registry.publish("local", "1.0.0");
    let cluster = registry.cluster(&[]);
    let stack = stack_with(&cluster, &["1.0.0"]);
    let uses_both = format!(
        r#"module "greeting" {{ source = "{}" }}
resource "local_file" "note" {{
  filename = "note"
  content  = module.greeting.word
}}"#,
        Registry::MODULE
    );
    stack.push(&[("both/main.tf", &uses_both)]);
    {
        let mut state = registry.state();
        (state.refuses_runners, state.holds, state.cuts) = (true, true, 1);
    }
    let objects =
        [("a", "both", "tofu"), ("b", "both", "terraform"), ("c", "1.0.0", "tofu"), ("d", "1.0.0", "terraform")];
    objects.iter().for_each(|(name, path, engine)| create(&stack, name, path, engine));
    wait_until("all to want the package", || objects.iter().all(|it| log(&stack, it.0).contains("- Installing")));
    registry.state().holds = false;
    for (name, ..) in objects {
        stack.ns.wait_ready(KIND, name);
        assert!(log(&stack, name).contains(&format!("signed, key ID {}", registry.key_id())), "{}", log(&stack, name));
    }
    assert_eq!((packages(&cluster, ""), registry.state().downloads), (4, 1));
    assert_eq!(["succeeded", "failed"].map(|it| metric(&cluster, "furrow_provider_downloads_total", it)), [1, 1]);

    let folder = cluster.controller().data_dir().join("providers");
    cluster.controller().kill();
    fs::write(folder.join("draft-left"), "half").unwrap();
    registry.state().is_down = true;
    cluster.controller().start_with(&Registry::flags(&registry.url).each_ref().map(String::as_str));
    create(&stack, "e", "1.0.0", "terraform");
    assert!(converge(&stack, "f", "1.0.0").contains("using the stored versions of hashicorp/local"));
    stack.ns.wait_ready(KIND, "e");
    assert_eq!((registry.state().downloads, packages(&cluster, "hit")), (1, 2));
    assert!(!folder.join("draft-left").exists());

    registry.state().is_down = false;
    fs::write(folder.join(&package.checksum), "damaged").unwrap();
    converge(&stack, "g", "1.0.0");
    assert_eq!(registry.state().downloads, 2);
}

#[test]
fn each_cli_still_refuses_a_wrong_signature_or_package() {
    let registry = Registry::start();
    let [first, second] = ["1.0.0", "2.0.0"].map(|version| registry.publish("local", version));
    registry.state().packages.values_mut().next().unwrap().signature = second.signature;
    fs::copy(first.file, second.file).unwrap();
    let cluster = registry.cluster(&[]);
    let stack = stack_with(&cluster, &["1.0.0", "2.0.0"]);
    stack.push(&[("unknown/main.tf", r#"resource "absent_thing" "it" {}"#)]);
    for (name, path, words) in [
        ("signature", "1.0.0", "signature"),
        ("package", "2.0.0", "checksum"),
        ("unknown", "unknown", "hashicorp/absent"),
    ] {
        ENGINES.iter().for_each(|engine| create(&stack, &format!("{name}-{engine}"), path, engine));
        for engine in ENGINES {
            assert_eq!(stack.ns.wait_failed(KIND, &format!("{name}-{engine}"), words).reason, "TFExecInitFailed");
        }
    }
    assert!(!log(&stack, "signature-tofu").contains("directly") && !log(&stack, "unknown-tofu").contains("directly"));
    assert!(stored(&cluster).iter().all(|(name, _)| *name != second.checksum && !name.starts_with("draft")));
}

#[test]
fn a_cache_that_is_full_broken_or_cut_off_from_the_registry_fails_no_run() {
    let registry = Registry::start();
    let [first, second] = ["1.0.0", "2.0.0"].map(|version| registry.publish("local", version));
    registry.publish("kubernetes", "1.0.0");
    let limit = first.file.metadata().unwrap().len() * 3 / 2;
    let cluster = registry.cluster(&[&format!("--provider-cache-size={limit}")]);
    let stack = stack_with(&cluster, &["1.0.0", "2.0.0", "3.0.0"]);
    stack.push(&[("large/main.tf", &module("1.0.0").replace("local", "kubernetes"))]);
    let holds = |checksum: &str| stored(&cluster).iter().any(|(name, _)| name == checksum);

    registry.state().refuses_runners = true;
    converge(&stack, "first", "1.0.0");
    assert!(holds(&first.checksum));
    registry.state().hides_length = true;
    converge(&stack, "evicts", "2.0.0");
    registry.state().hides_length = false;
    converge(&stack, "too-large", "large");
    assert_eq!((holds(&first.checksum), holds(&second.checksum), packages(&cluster, "passed")), (false, true, 1));
    let size: u64 = stored(&cluster).iter().map(|(_, size)| size).sum();
    assert!(size <= limit && size == metric(&cluster, "furrow_provider_cache_bytes", ""), "{size}");

    // The stored list of versions lacks the new one.
    registry.publish("local", "3.0.0");
    registry.state().refuses_runners = false;
    registry.state().refuses_controller = true;
    ENGINES.iter().for_each(|engine| create(&stack, engine, "3.0.0", engine));
    for engine in ENGINES {
        stack.ns.wait_ready(KIND, engine);
        assert!(log(&stack, engine).contains("can't serve it: 127.0.0.1 answered 403"), "{}", log(&stack, engine));
    }
    registry.state().refuses_controller = false;
    registry.state().redirects = true;
    assert!(converge(&stack, "elsewhere", "3.0.0").contains("not an HTTPS host in --provider-download-hosts"));
    assert_eq!(registry.state().direct_downloads, 3);

    registry.state().redirects = false;
    let folder = cluster.controller().data_dir().join("providers");
    fs::remove_dir_all(&folder).and_then(|()| fs::write(&folder, "")).unwrap();
    converge(&stack, "no-folder", "2.0.0");
    assert_eq!((packages(&cluster, "passed"), registry.state().direct_downloads), (2, 3));
}

#[test]
fn the_users_cli_configuration_is_kept_and_wins() {
    let registry = Registry::start();
    registry.publish("local", "1.0.0");
    let cluster = registry.cluster(&[]);
    let stack = stack_with(&cluster, &["1.0.0"]);
    stack.push(&[("mirrored/main.tf", &module("> 1.0.0"))]);
    let mirror = tools_dir().join("tofurc").display().to_string();
    let start = |name: &str, engine: &str, path: &str, place: &str, config: &str| {
        let file = stack.file(&format!("{name}.tfrc"));
        fs::write(&file, config).unwrap();
        stack.ns.apply_secret(name, &[("cli.tfrc", config)]);
        let mut spec = json!({"runnerPodTemplate": Registry::template(engine, &[])});
        match place {
            "secret" => spec["cliConfigSecretRef"] = json!({"name": name}),
            "variable" => {
                spec["runnerPodTemplate"] =
                    Registry::template(engine, &[("TF_CLI_CONFIG_FILE", file.to_str().unwrap())]);
            }
            _ => {
                let from = json!({"name": name, "key": "cli.tfrc"});
                spec["fileMappings"] = json!([{"secretRef": from, "location": "home", "path": place}]);
            }
        }
        create_with(&stack, name, path, spec);
        stack.ns.wait_ready(KIND, name);
    };

    // Only the user's `host` block leads to this module, and only the cache to the provider.
    let private = format!("module \"it\" {{ source = \"private.invalid/{}\" }}\n", Registry::MODULE);
    stack.push(&[("private/main.tf", &(private + &module("1.0.0")))]);
    let modules = format!("{}/v1/modules/", registry.url);
    let as_hcl = format!("host \"private.invalid\" {{ services = {{ \"modules.v1\" = {modules:?} }} }} # no line end");
    let as_json = json!({
        "host": {"private.invalid": {"services": {"modules.v1": modules}}},
        "credentials": {"private.invalid": {"token": "for-modules"}}, "disable_checkpoint": true,
    });
    start("secret", "tofu", "private", "secret", &as_hcl);
    start("json", "terraform", "private", "secret", &as_json.to_string());
    start("home", "tofu", "private", ".terraform.d/more.tfrc.json", &as_json.to_string());
    assert_eq!((packages(&cluster, ""), registry.state().downloads), (3, 1));

    let installation = fs::read_to_string(mirror).unwrap();
    start("own-secret", "tofu", "mirrored", "secret", &installation);
    start("own-variable", "terraform", "mirrored", "variable", &installation);
    start("own-home", "tofu", "mirrored", ".tofurc", &installation);
    let host = format!(
        r#"host "registry.opentofu.org" {{ services = {{ "providers.v1" = "{}/v1/providers/" }} }}"#,
        registry.url
    );
    start("own-host", "tofu", "1.0.0", "secret", &host);
    assert_eq!((packages(&cluster, ""), registry.state().direct_downloads), (3, 1));
    assert_eq!(lock_of(&stack, "secret", "private"), lock_of(&stack, "own-host", "1.0.0"));
}

#[test]
fn a_warm_runner_keeps_its_providers_across_commits() {
    let registry = Registry::start();
    let [old, _] = ["1.0.0", "2.0.0"].map(|version| registry.publish("local", version));
    let cluster = registry.cluster(&[]);
    let stack = Stack::on(&cluster);
    // As made on another platform, so without the hash of this one's unpacked files.
    let lock = |checksum: &str| {
        let block = |host| {
            format!(
                "provider \"{host}/hashicorp/local\" {{\n  version = \"1.0.0\"\n  hashes = [\"zh:{checksum}\"]\n}}\n"
            )
        };
        ["registry.opentofu.org", "registry.terraform.io"].map(block).concat()
    };
    let objects = [("free", "tofu", true), ("kept", "terraform", false), ("upgraded", "tofu", true)];
    let commit = |edition: u8, checksum: &str| {
        let main = format!("{}output \"edition\" {{ value = {edition} }}\n", module(">= 1.0.0"));
        let lock = lock(checksum);
        let locks = [("kept/.terraform.lock.hcl", &*lock), ("upgraded/.terraform.lock.hcl", &*lock)];
        let mains = ["free/main.tf", "kept/main.tf", "upgraded/main.tf"].map(|path| (path, &*main));
        stack.push(&[&mains[..], &locks[..]].concat())
    };
    let wait_for = |revision: String| {
        for (name, ..) in objects {
            stack
                .ns
                .wait_for(KIND, name, "apply", |it| is_ready(it) && it["status"]["lastAppliedRevision"] == revision);
        }
    };
    let first = commit(1, &old.checksum);
    for (name, engine, upgrades) in objects {
        let spec = json!({"runnerPodTemplate": Registry::template(engine, &[]), "upgradeOnInit": upgrades});
        create_with(&stack, name, name, spec);
    }
    wait_for(first);
    let locks = || objects.map(|(name, ..)| lock_of(&stack, name, name));
    let cold = locks();
    wait_for(commit(2, &old.checksum));
    assert_eq!(locks(), cold);
    for (name, ..) in objects {
        let log = log(&stack, name);
        assert_eq!(["- Installed ", " init "].map(|it| log.matches(it).count()), [1, 2], "{log}");
    }
    assert_eq!(packages(&cluster, ""), 3);

    // What is installed is no reason to believe a lock that says otherwise, or to skip one that was passed by.
    let wrong = "0".repeat(64);
    commit(3, &wrong);
    stack.ns.wait_failed(KIND, "kept", "checksums");
    stack.ns.wait_for(KIND, "upgraded", "apply", |it| {
        is_ready(it) && log(&stack, "upgraded").matches(" init ").count() == 3
    });
    stack.push(&[("upgraded/main.tf", &module("1.0.0"))]);
    stack.ns.wait_failed(KIND, "upgraded", "checksums");
}

#[test]
fn bad_flags_are_refused_with_the_reason() {
    for (flag, words) in [
        ("registry=private.invalid=http://127.0.0.1:1", "only registry.opentofu.org and registry.terraform.io are"),
        ("registry=registry.opentofu.org=http://me:word@127.0.0.1:1", "can't have a login"),
        ("registry=registry.opentofu.org=files", "not an http or https URL"),
        ("registry=registry.opentofu.org", "write it as HOST=URL"),
        ("download-hosts=", "list names"),
        ("download-hosts=files.test,127.0.0.1", "no addresses"),
        ("cache-size=0", "above zero"),
    ] {
        let refusal = furrow().env("KUBECONFIG", "absent").args(["controller", &format!("--provider-{flag}")]).fails();
        assert!(refusal.contains(words), "{refusal}");
    }
}

#[test]
fn turned_off_it_leaves_the_cli_its_own_configuration() {
    let registry = Registry::start();
    let cluster = registry.cluster(&["--provider-cache=false"]);
    let stack = Stack::on(&cluster);
    // A parse error names the file that the CLI read, and the module needs no registry.
    stack.push(&[("plain/main.tf", "output \"word\" { value = 1 }")]);
    stack.ns.apply_secret("cli", &[("cli.tfrc", "broken {")]);
    create_with(&stack, "off", "plain", json!({"cliConfigSecretRef": {"name": "cli"}}));
    stack.ns.wait_ready(KIND, "off");
    assert!(log(&stack, "off").contains("cli.tfrc"), "{}", log(&stack, "off"));

    cluster.controller().stop();
    cluster.controller().start();
    create_with(&stack, "on", "plain", json!({"cliConfigSecretRef": {"name": "cli"}}));
    stack.ns.wait_ready(KIND, "on");
    assert!(log(&stack, "on").contains("init.tfrc"), "{}", log(&stack, "on"));
}
