//! `furrow ui`, in headless Chromium and against the real control plane.

mod access;
mod approval;
mod drift;
mod outage;
mod overview;

use reqwest::Method;

use crate::cli::user::User;
use crate::support::{Browser, Console};
use crate::terraform::stack::{NAME, Stack};

/// The console of `user` for the stack's namespace, and a browser at its overview.
#[track_caller]
fn visit(stack: &Stack, user: &User) -> (Console, Browser) {
    let console = Console::start(&user.command(&format!("ui -n {}", stack.ns.name())));
    let page = Browser::at(&console.url);
    page.see(".row", NAME);
    (console, page)
}

/// In nothing that the page is sent, whether or not it draws it.
#[track_caller]
fn assert_never_sent(console: &Console, stack: &Stack, secret: &str) {
    let parts = ["detail", "plan", "drift", "log", "runs", "versions"];
    let paths = parts.map(|part| format!("/api/objects/{}/{NAME}/{part}", stack.ns.name()));
    for path in paths.iter().map(String::as_str).chain(["/api/fleet"]) {
        let (status, body) = console.send(Method::GET, path, |it| it.bearer_auth(console.token()));
        assert!(status == 200 && !body.contains(secret), "{path}: {status} {body}");
    }
}

#[track_caller]
fn assert_fits(page: &Browser) {
    let overflow = page.evaluate("document.documentElement.scrollWidth - document.documentElement.clientWidth");
    assert!(overflow.as_i64().unwrap() <= 0, "the page is {overflow} pixels wider than its window");
}
