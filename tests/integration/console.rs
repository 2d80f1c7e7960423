//! `furrow ui`, in headless Chromium and against the real control plane.

mod access;
mod approval;
mod drift;
mod overview;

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

#[track_caller]
fn assert_fits(page: &Browser) {
    let overflow = page.evaluate("document.documentElement.scrollWidth - document.documentElement.clientWidth");
    assert!(overflow.as_i64().unwrap() <= 0, "the page is {overflow} pixels wider than its window");
}
