//! Whom the console answers, and what it says when it can't work.

use std::fs;
use std::net::{Ipv4Addr, TcpListener};

use reqwest::Method;
use serde_json::{Value, json};

use crate::cli::user::User;
use crate::support::{Browser, Cluster, Console, Demo, Run, Signal, block_on, free_port, wait_until};
use crate::terraform::stack::{KIND, NAME, Stack};

const CRD: &str = "crd/terraforms.infra.contrib.fluxcd.io";

#[test]
fn only_its_own_page_with_the_token_gets_an_answer() {
    let (stack, other) = (Stack::new(), Stack::new());
    [&stack, &other].iter().for_each(|it| it.create(json!({"suspend": true})));
    let (user, port) = (User::of(&stack.ns), free_port(Ipv4Addr::LOCALHOST.into()));
    let command = user.command(&format!("ui -n {} --port {port}", stack.ns.name()));
    let console = Console::start(&command);
    assert_eq!(console.origin(), format!("http://127.0.0.1:{port}"));
    TcpListener::bind(("127.0.0.2", port)).expect("it listens on more than one address");

    let page = Browser::at(console.origin());
    page.see("h2", "This console needs its token");
    page.open(&console.url);
    page.see(".row", NAME);
    assert_eq!(page.evaluate("location.hash"), "#/");

    let (token, own_host) = (console.token(), format!("localhost:{port}"));
    let resume = |stack: &Stack, token: &str, (name, value): (&str, &str)| {
        let path = format!("/api/objects/{}/{NAME}/resume", stack.ns.name());
        console.send(Method::POST, &path, |it| it.bearer_auth(token).header(name, value)).0
    };
    let own_origin = ("origin", console.origin());
    assert_eq!(console.send(Method::GET, "/api/fleet", |it| it).0, 401);
    assert_eq!([resume(&stack, "", own_origin), resume(&stack, &token[1..], own_origin)], [401, 401]);
    for origin in ["https://example.com", "http://127.0.0.1:1", "null"] {
        assert_eq!(resume(&stack, token, ("origin", origin)), 403, "{origin}");
    }
    for host in ["example.com", "localhost.example.com:80", "127.0.0.1:80@example.com"] {
        assert_eq!(resume(&stack, token, ("host", host)), 403, "{host}");
        assert_eq!(console.send(Method::GET, "/", |it| it.header("host", host)).0, 403, "{host}");
    }
    assert_eq!(resume(&other, token, own_origin), 404);
    assert_eq!([&stack, &other].map(|it| it.object()["spec"]["suspend"] == true), [true, true]);
    assert_eq!(resume(&stack, token, ("host", &own_host)), 200);
    assert_eq!(stack.object()["spec"]["suspend"], Value::Null);

    let client = reqwest::Client::builder().no_proxy().build().unwrap();
    let response = block_on(client.get(console.origin()).send()).unwrap();
    let policy = response.headers()["content-security-policy"].to_str().unwrap();
    for rule in ["default-src 'none'", "script-src 'self';", "frame-ancestors 'none'", "trusted-types 'none'"] {
        assert!(policy.contains(rule), "{policy}");
    }

    // The next console on that port has a token of its own.
    assert!(user.run(&format!("ui --port {port}")).fails().contains(&format!("can't listen on port {port}")));
    console.daemon.stop_with(Signal::TERM);
    page.see(".notice.bad", "furrow ui does not answer");
    let next = Console::start(&command);
    page.see("h2", "This console needs its token");
    page.open(&next.url);
    page.see(".row", NAME);
}

#[test]
fn no_rights_no_crd_and_no_cluster_each_give_one_line() {
    let cluster = Cluster::without_controller();
    let ns = cluster.namespace();
    let rule = |verbs: &[&str]| json!([{"apiGroups": ["infra.contrib.fluxcd.io"], "resources": ["terraforms"], "verbs": verbs}]);
    let refusal = User::with_rules(&ns, rule(&["get", "list"])).run("ui").fails();
    assert_eq!(refusal, format!("furrow: tenant lacks the right to watch terraforms in the namespace {}\n", ns.name()));
    let tenant = User::with_rules(&ns, rule(&["get", "list", "watch"]));
    assert_eq!(tenant.run("ui -A").fails(), "furrow: tenant lacks the right to list terraforms across the cluster\n");
    assert!(Console::start(&tenant.command("ui")).daemon.log().contains(&format!("shows the namespace {}", ns.name())));

    let admin = User::of(&ns);
    assert!(admin.run("ui -l =!").fails().contains("can't list the Terraform objects"));
    let console = Console::start(&admin.command("ui"));
    assert!(console.daemon.log().contains("shows every namespace"));
    let page = Browser::at(&console.url);
    page.see(".empty", "There are none in any namespace");

    let mut crd: Value = serde_json::from_str(&cluster.kubectl().args(["get", CRD, "-o=json"]).succeeds()).unwrap();
    cluster.kubectl().args(["delete", CRD]).succeeds();
    page.see(".notice.bad", "this cluster has no CRD for Terraform objects");
    assert!(admin.run("ui").fails().contains("this cluster has no CRD for Terraform objects"));

    crd["metadata"] = json!({"name": crd["metadata"]["name"]});
    fs::write(admin.file("crd.json"), crd.to_string()).unwrap();
    cluster.kubectl().args(["create", "-f"]).arg(admin.file("crd.json")).succeeds();
    let spec = json!({"sourceRef": {"kind": "GitRepository", "name": NAME}, "interval": "1h"});
    let object = json!({"apiVersion": "infra.contrib.fluxcd.io/v1alpha2", "kind": KIND, "metadata": {"name": NAME}, "spec": spec});
    wait_until("the kind to be served", || ns.try_apply(&object).is_ok());
    page.see(".row", "Pending");
    page.wait_gone(".notice");

    drop(cluster);
    // It would delete its objects, in a cluster that is gone.
    std::mem::forget(ns);
    page.see(".notice.bad", "can't follow the Terraform objects");
    page.see(".row", NAME);
    assert!(admin.run("ui").fails().contains("can't reach the cluster"));
}

#[test]
fn the_demo_serves_it() {
    let demo = Demo::start(env!("CARGO_BIN_EXE_furrow"), &[]);
    demo.wait_for_tour();
    let page = Browser::at(&demo.console_url());
    page.click(".row", "manual-approval");
    page.see(".fold", "random_password.database");
}
