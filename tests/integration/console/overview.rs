//! The list and the graph of many objects.

use serde_json::{Value, json};

use super::{assert_fits, visit};
use crate::cli::user::User;
use crate::support::Browser;
use crate::terraform::stack::{KIND, NAME, Stack};

fn add(stack: &Stack, name: &str, spec: Value) {
    let mut manifest = stack.manifest(spec);
    manifest["metadata"] = json!({"name": name, "labels": {"team": format!("{name}-team")}});
    stack.ns.apply(manifest);
}

fn names(page: &Browser) -> Vec<String> {
    page.texts(".row .name strong")
}

/// Of the node with that name.
fn left_edge(page: &Browser, name: &str) -> f64 {
    let node = format!("document.querySelector('.node[data-item$=\"/{name}\"]')");
    page.evaluate(&format!("{node}.getBoundingClientRect().left")).as_f64().unwrap()
}

#[test]
fn what_needs_a_person_comes_first_and_all_is_reached_by_keyboard() {
    let stack = Stack::new();
    stack.create(json!({}));
    add(&stack, "aaa-paused", json!({"suspend": true}));
    add(&stack, "after", json!({"dependsOn": [{"name": NAME}]}));
    add(&stack, "a-last", json!({"dependsOn": [{"name": NAME}, {"name": "after"}]}));
    let (_console, page) = visit(&stack, &User::of(&stack.ns));
    add(&stack, "zone", json!({"path": "./<b>nowhere"}));
    page.see(".row:has(.badge.bad)", "<b>nowhere");
    page.see(".row", "Needs approval");
    page.wait_gone(".row:has(.badge:text-matches('Pending|Planning'))");
    assert_eq!(names(&page), ["zone", NAME, "a-last", "after", "aaa-paused"]);
    assert_eq!(page.evaluate("document.title"), "(2) furrow");

    page.click(".tile", "In progress");
    assert_eq!(names(&page), ["a-last", "after"]);
    page.press("/");
    page.type_in("TEAM=after-team");
    assert_eq!(names(&page), ["after"]);
    page.press("Enter");
    page.see("h1", "after");
    page.see(".command", &format!("furrow tree after -n {} --context furrow-dev", stack.ns.name()));
    page.press("Escape");
    page.see(".row:focus", "after");
    page.press("/");
    page.type_in("nothing like it");
    page.click(".empty button", "Clear the filters");

    for key in ["j", "j", "ArrowDown", "k"] {
        page.press(key);
    }
    // A row that arrives above it leaves the focus where it is.
    add(&stack, "ring", json!({"dependsOn": [{"name": "ring"}, {"name": "absent"}]}));
    page.see(".row:has(.badge.bad)", "ring");
    assert_eq!(page.texts(".row:focus strong"), [NAME]);
    page.press("Enter");
    page.see(".tabs [aria-current=page]", "Plan");
    page.press("6");
    page.see(".node[aria-current]", NAME);
    assert_eq!(page.texts(".node .name"), [NAME, "after", "a-last"]);

    page.press("g");
    page.see(".node.absent", "absent");
    assert!(
        left_edge(&page, NAME) < left_edge(&page, "after") && left_edge(&page, "after") < left_edge(&page, "a-last")
    );
    assert_eq!((page.texts(".edge").len(), page.texts(".edge.bad").len()), (5, 1));
    stack.ns.remove(KIND, "a-last");
    page.wait_gone(".node:has-text('a-last')");

    page.resize(380);
    assert_fits(&page);
    page.press("o");
    page.see(".row", NAME);
    assert_fits(&page);

    let background = || page.evaluate("getComputedStyle(document.documentElement).backgroundColor");
    let light = background();
    page.prefer("dark");
    assert_ne!(background(), light);
    page.press("t");
    assert_eq!(background(), light);
}

#[test]
fn a_long_list_is_drawn_as_it_is_scrolled_and_searched_as_a_whole() {
    let stack = Stack::new();
    stack.create(json!({"suspend": true}));
    let (_console, page) = visit(&stack, &User::of(&stack.ns));
    (1..70).for_each(|number| add(&stack, &format!("zone-{number:02}"), json!({"suspend": true})));
    page.see(".masthead", "70 objects");
    assert_eq!(names(&page).len(), 60);
    page.press("End");
    page.see(".row", "zone-69");

    page.press("/");
    page.type_in("zone-69");
    assert_eq!(names(&page), ["zone-69"]);
    page.evaluate("location.hash = '#/?q=zone-68'");
    page.see(".row", "zone-68");
    assert_eq!(page.evaluate("document.querySelector('input').value"), "zone-68");
}

#[test]
fn advice_leads_to_a_tab_where_there_is_one() {
    let stack = Stack::new();
    stack.push(&[("infra/broken.tf", r#"output "broken" { value = var.undeclared }"#)]);
    stack.create(json!({}));
    let (_console, page) = visit(&stack, &User::of(&stack.ns));
    page.click(".row", "Failed");
    page.click(".tabs a", "History");
    page.click(".situation a", "Read the run's log");
    page.see(".log .error", "Reference to undeclared input variable");
    page.see(".situation .command", &format!("furrow reconcile {NAME} --wait -n {}", stack.ns.name()));
}
