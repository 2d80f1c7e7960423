//! The page says when it may be old, and catches up with no reload.

use serde_json::json;

use super::visit;
use crate::cli::user::User;
use crate::support::{ApiProxy, Browser, Cluster, Console, Signal, send_signal};
use crate::terraform::stack::{KIND, NAME, Stack};

#[test]
fn what_changed_while_the_cluster_was_out_of_reach_shows_afterwards() {
    let stack = Stack::new();
    stack.create(json!({"suspend": true}));
    let user = User::of(&stack.ns);
    let proxy = ApiProxy::start(&user.kubeconfig(), &user.file("proxied"));
    let console = Console::start(&user.command(&format!("ui -n {} --kubeconfig proxied", stack.ns.name())));
    let page = Browser::at(&console.url);
    page.click(".row", NAME);
    page.see(".buttons button", "Resume");

    proxy.go_away();
    page.see(".notice.bad", "What you see may be old: can't follow the Terraform objects");
    page.see(".title .badge", "Suspended");
    let mut newcomer = stack.manifest(json!({"suspend": true}));
    newcomer["metadata"] = json!({"name": "newcomer"});
    stack.ns.apply(newcomer);
    stack.ns.remove(KIND, NAME);
    stack.wait_gone();

    proxy.come_back();
    page.see(".empty", &format!("{NAME} is not here"));
    page.wait_gone(".notice");
    page.press("Escape");
    page.see(".row", "newcomer");
    assert_eq!(page.texts(".row .name strong"), ["newcomer"]);
}

#[test]
fn a_console_that_falls_silent_is_noticed() {
    let stack = Stack::new();
    stack.create(json!({"suspend": true}));
    let (console, page) = visit(&stack, &User::of(&stack.ns));
    assert_silence_is_noticed(&page, console.daemon.pid(), "furrow ui does not answer");
}

#[test]
fn a_cluster_that_falls_silent_is_noticed() {
    let cluster = Cluster::without_controller();
    let ns = cluster.namespace();
    let console = Console::start(&User::of(&ns).command("ui"));
    let page = Browser::at(&console.url);
    page.see("h2", "No Terraform objects yet");
    assert_silence_is_noticed(&page, cluster.api_server_pid(), "no answer in 10 seconds");
}

/// A stopped process keeps its connections open, as a dead tunnel does.
#[track_caller]
fn assert_silence_is_noticed(page: &Browser, pid: u32, words: &str) {
    send_signal(pid, Signal::STOP);
    page.see(".notice.bad", words);
    send_signal(pid, Signal::CONT);
    page.wait_gone(".notice");
}
