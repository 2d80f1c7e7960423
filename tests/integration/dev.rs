//! `furrow dev`: what it suggests works, and however it ends it leaves nothing behind.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;

use crate::support::{Demo, Run, Signal, furrow, is_ready, scratch, send_signal, tools_dir, wait_until};

const FURROW: &str = env!("CARGO_BIN_EXE_furrow");

fn greeting(demo: &Demo) -> String {
    demo.type_in("cat ../files/greeting.txt 2>/dev/null || true")
}

fn wait_for_process(demo: &Demo, words: &str) {
    let runs = || demo.traces().iter().any(|trace| trace.contains(words));
    demo.daemon.wait_until(&format!("{words} ran"), runs);
}

#[test]
fn each_printed_command_does_what_it_says() {
    let mut demo = Demo::start(FURROW, &[]);
    demo.wait_for_tour();
    let ns = demo.namespace();

    let overview = demo.paste("Look around");
    assert!(overview.contains("/manual-approval"), "{overview}");
    assert!(overview.contains("Hello, world, from "), "{overview}");

    demo.paste("Push a change");
    let commit = demo.type_in("git rev-parse HEAD");
    ns.wait_for("Terraform", "no-cloud", "apply the commit", |object| {
        let applied = &object["status"]["lastAppliedRevision"];
        *applied == format!("main@sha1:{}", commit.trim()) && is_ready(object)
    });
    let howdy = greeting(&demo);
    assert!(howdy.starts_with("Howdy, world, from "), "{howdy}");
    demo.wait_for_output(&format!("main@sha1:{}", &commit[..7]));

    assert_eq!(ns.try_get("Secret", "database-password"), None);
    let plan = demo.paste("Approve the plan");
    assert!(plan.contains("random_password.database will be created"), "{plan}");
    ns.wait_ready("Terraform", "manual-approval");
    assert_eq!(ns.secret("database-password")["password"].len(), 24);

    let repairs = || demo.paste("See past runs").matches(" Applied ").count();
    let before = repairs();
    demo.paste("Cause drift");
    wait_until("the drift to be repaired", || repairs() > before);
    assert_eq!(greeting(&demo), howdy);

    assert!(demo.traces().iter().any(|trace| trace.contains("furrow runner")));
    demo.press_ctrl_c();
    demo.assert_ends_cleanly(0);
}

#[test]
fn a_second_run_in_a_folder_keeps_the_users_work_and_one_at_the_same_time_is_refused() {
    let parent = scratch();
    let dir = parent.path().join("it's ${my} demo");
    let flags = ["--dir", dir.to_str().unwrap()];
    let mut first = Demo::start(FURROW, &flags);
    first.wait_for_tour();

    let mut intruder = Demo::start(FURROW, &flags);
    intruder.assert_ends_cleanly(1);
    intruder.wait_for_output("another `furrow dev` is using it");

    first.paste("Push a change");
    first.type_in("echo mine > notes; echo mine > ../notes");
    first.daemon.stop_with(Signal::HUP);
    first.assert_ends_cleanly(0);

    let second = Demo::start(FURROW, &flags);
    second.wait_for_tour();
    assert!(second.paste("Look around").contains("Howdy, world"));
    assert_eq!(second.type_in("cat notes ../notes"), "mine\nmine\n");
}

#[test]
fn two_run_at_once_and_neither_a_kill_nor_a_dying_child_leaves_anything() {
    let (killed, mut bereaved) = (Demo::start(FURROW, &[]), Demo::start(FURROW, &[]));
    killed.wait_for_tour();
    bereaved.wait_for_tour();

    killed.daemon.stop_with(Signal::KILL);
    wait_until("nothing to be left", || killed.traces().is_empty());
    assert!(bereaved.paste("Look around").contains("Hello, world"));

    send_signal(bereaved.pid_of("furrow controller"), Signal::KILL);
    bereaved.assert_ends_cleanly(1);
    bereaved.wait_for_output("furrow: controller stopped (signal: 9");
}

#[test]
fn ctrl_c_during_the_start_leaves_nothing() {
    for moment in ["dev keep", "kube-apiserver", "furrow controller"] {
        let mut demo = Demo::start(FURROW, &[]);
        wait_for_process(&demo, moment);
        demo.press_ctrl_c();
        demo.assert_ends_cleanly(0);
    }
}

#[test]
fn a_killed_keeper_leaves_nothing() {
    let mut demo = Demo::start(FURROW, &[]);
    wait_for_process(&demo, "kube-apiserver");
    send_signal(demo.pid_of("dev keep"), Signal::KILL);
    demo.assert_ends_cleanly(1);
    demo.wait_for_output("was ended by signal 9");
}

#[test]
fn a_folder_with_other_files_is_refused_and_left_alone() {
    let dir = scratch();
    let precious = dir.path().join("logs/precious");
    fs::create_dir_all(&precious).unwrap();

    let error = furrow().args(["dev", "--dir"]).arg(dir.path()).fails();
    assert!(error.contains("holds files that are not furrow's"), "{error}");
    assert!(precious.exists());
    assert_eq!(fs::read_dir(dir.path()).unwrap().count(), 1);
}

#[test]
fn a_missing_tool_that_cannot_be_fetched_is_named() {
    let empty = scratch();
    let mut command = furrow();
    command.env("PATH", empty.path()).env_remove("FURROW_TOOLS");
    let error = command.env("XDG_CACHE_HOME", empty.path()).arg("dev").fails();
    assert!(error.contains("furrow/tools/bin/etcd is missing"), "{error}");
    assert!(error.contains("needs python3"), "{error}");
}

#[test]
fn a_server_that_cannot_start_is_reported_in_its_own_words() {
    let tools = scratch();
    let bin = tools.path().join("bin");
    fs::create_dir(&bin).unwrap();
    for name in ["kube-apiserver", "kube-controller-manager"] {
        symlink(tools_dir().join("bin").join(name), bin.join(name)).unwrap();
    }
    write_script(&bin.join("etcd"), "echo the disk is full >&2; exit 3");

    let flags = ["--control-plane-only", "--tools", tools.path().to_str().unwrap()];
    let mut demo = Demo::start(FURROW, &flags);
    demo.assert_ends_cleanly(1);
    demo.wait_for_output("etcd stopped (exit status: 3). Its log ends:\n  the disk is full");
}

fn write_script(path: &Path, text: &str) {
    fs::write(path, format!("#!/bin/sh\n{text}\n")).unwrap();
    fs::set_permissions(path, Permissions::from_mode(0o755)).unwrap();
}
