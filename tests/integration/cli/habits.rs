//! What a user of kubectl expects of any command.

use std::fs;
use std::os::unix::fs::symlink;
use std::process::Command;

use serde_json::{Value, json};

use super::user::{Ran, User};
use crate::support::{Cluster, Run, Terminal, free_address, furrow, kubectl};

#[test]
fn flags_data_colour_and_completion_are_as_in_kubectl() {
    let (ns, other) = (Cluster::shared().namespace(), Cluster::shared().namespace());
    let (user, stranger) = (User::of(&ns), User::of(&other));
    for name in ["network", "habits-web"] {
        user.run(&format!("create {name} --source code --suspend")).succeeds();
    }
    ns.patch("Terraform", "network", json!({"metadata": {"labels": {"team": ns.name()}}}));
    let (here, labelled) = (format!("-n {}", ns.name()), format!("-l team={}", ns.name()));
    let lines = [
        "get",
        "get habits-web",
        "describe netwrok",
        "get dns",
        "get -l team=none",
        "get -l a==b==c",
        "suspend",
        &format!("resume -A {here}"),
        "get -o xml",
    ];
    let elsewhere = [
        "get",
        "plan habits-web",
        &format!("{here} get network"),
        &format!("get -A {labelled}"),
        "get --context nowhere",
    ];
    user.assert_snapshot("habits", user.transcript(&lines) + &stranger.transcript(&elsewhere));

    let one: Value = serde_yaml::from_str(&user.run("get network -o yaml").succeeds()).unwrap();
    assert_eq!((&one["kind"], &one["spec"]), (&json!("Terraform"), &ns.get("Terraform", "network")["spec"]));
    for (line, pointer, expected) in [
        ("get -ojson", "/items/1/metadata/name", "network"),
        ("describe network -o json", "/situation/phase", "Suspended"),
        ("tree network -o json", "/source/problem", "it is not found"),
    ] {
        let data: Value = serde_json::from_str(&user.run(line).succeeds()).unwrap();
        assert_eq!(data.pointer(pointer), Some(&json!(expected)), "{line}");
    }

    for (no_colour, is_coloured) in [("", true), ("1", false)] {
        let mut command = user.command("get");
        command.env("NO_COLOR", no_colour);
        let mut terminal = Terminal::start(command);
        assert_eq!((terminal.finish().0, terminal.raw().contains('\x1b')), (0, is_coloured));
    }

    fs::create_dir(user.file("bin")).unwrap();
    for name in ["furrow", "kubectl-furrow", "kubectl_complete-furrow"] {
        symlink(furrow().get_program(), user.file("bin").join(name)).unwrap();
    }
    let on_path = |mut command: Command| {
        command
            .env("PATH", format!("{}:/usr/bin:/bin", user.file("bin").display()))
            .env("KUBECONFIG", user.kubeconfig());
        command
    };
    let plugin = |line: &str| on_path(kubectl(&user.kubeconfig())).args(line.split(' ')).succeeds();
    assert!(plugin("furrow get network").contains("Suspended"));
    assert!(plugin("furrow get --help").contains("Usage: kubectl furrow get"));
    assert_eq!(plugin("__complete furrow approve ne"), "network\n:4\n");
    let tab = r#"source <(furrow completion bash); COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
                 _clap_complete_furrow furrow "${@: -1}"; echo "${COMPREPLY[@]}""#;
    let complete =
        |line: &str| on_path(Command::new("bash")).args(["-c", tab, "bash"]).args(line.split(' ')).succeeds();
    assert_eq!(complete("furrow appr"), "approve\n");
    assert_eq!(complete("furrow state rm ha"), "habits-web\n");
    assert_eq!(complete(&format!("furrow plan -n {} ha", other.name())), "\n");
}

#[test]
fn with_no_cluster_there_is_one_line_that_says_so() {
    let ns = Cluster::shared().namespace();
    let user = User::of(&ns);
    let mut config: Value = serde_json::from_slice(&fs::read(user.kubeconfig()).unwrap()).unwrap();
    config["clusters"][0]["cluster"]["server"] = json!(format!("https://{}", free_address()));
    fs::write(user.file("away"), config.to_string()).unwrap();
    for line in
        ["get", "approve app", "drift", "state pull app", "delete app", "check", "migrate", "create a --source b"]
    {
        let error = user.run(&format!("{line} --kubeconfig away")).fails();
        assert!(error.contains("can't reach the cluster at https://127.0.0.1:"), "{error}");
        let error = Ran::of(user.command(line).env("KUBECONFIG", user.file("none"))).fails();
        assert!(error.contains("can't find a cluster"), "{error}");
    }
    assert_eq!(user.run("drift --no-such-flag").code, 1);
}

#[test]
fn the_help_puts_every_command_in_a_group() {
    let help = furrow().arg("--help").succeeds();
    let headings: Vec<_> = help.lines().filter(|line| line.ends_with(':')).collect();
    assert_eq!(headings, ["Look:", "Review and approve:", "Steer:", "Mend:", "Set up:", "Options:"], "{help}");
    assert!(help.contains("\n  approve       Show the plan") && !help.contains("git-fetch"), "{help}");
}
