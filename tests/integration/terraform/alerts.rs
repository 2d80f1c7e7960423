//! Notifiers, with receivers on loopback.

mod drift;
mod operator;
mod receiver;
mod shards;

use serde_json::{Value, json};

use self::receiver::{Receiver, Reply};
use super::stack::{KIND, MODULE, NAME, Stack};
use crate::support::{Controller, Namespace, condition, wait_until};

const NOTIFIER: &str = "Notifier";

fn manifest(kind: &str, name: &str, mut spec: Value) -> Value {
    spec.as_object_mut().unwrap().entry("type").or_insert(json!("webhook"));
    spec.as_object_mut().unwrap().entry("secretRef").or_insert(json!({"name": name}));
    json!({"apiVersion": "furrow.dev/v1alpha1", "kind": kind, "metadata": {"name": name}, "spec": spec})
}

/// Makes a Notifier and its Secret, and waits until the controller has seen it.
#[track_caller]
fn notifier(ns: &Namespace, name: &str, address: &str, spec: Value) {
    ns.apply_secret(name, &[("address", address), ("token", "hush-token")]);
    ns.apply(manifest(NOTIFIER, name, spec));
    ns.wait_for(NOTIFIER, name, "be seen", |it| it["status"]["observedGeneration"] == 1);
}

/// After this, a restart repeats nothing.
#[track_caller]
fn wait_delivered(ns: &Namespace, name: &str, event: &str) -> Value {
    ns.wait_for(NOTIFIER, name, &format!("deliver {event}"), |it| it["status"]["lastDelivery"]["event"] == event)
}

fn home(stack: &Stack) -> Namespace {
    Namespace::open(stack.ns.kubeconfig(), Controller::NAMESPACE)
}

fn record_name(stack: &Stack) -> String {
    format!("furrow-alerts-{}.{NAME}", stack.ns.name())
}

#[track_caller]
fn break_module(stack: &Stack) {
    stack.push(&[("infra/main.tf", &format!("{MODULE}\noutput \"bad\" {{ value = var.missing }}\n"))]);
    stack.wait_failed("missing");
}

#[track_caller]
fn mend_module(stack: &Stack) {
    stack.push(&[("infra/main.tf", MODULE)]);
    stack.ns.wait_ready(KIND, NAME);
}

#[test]
fn an_objects_life_is_told_once_to_those_who_select_it() {
    let (stack, [chat, pager, late]) = (Stack::new(), [(); 3].map(|()| Receiver::start()));
    let (ns, home) = (&stack.ns, home(&stack));
    let selector = json!({"matchLabels": {"tier": "db"}});
    notifier(ns, "chat", &chat.url(), json!({"selector": selector}));
    notifier(ns, "pager", &pager.url(), json!({"type": "pagerduty", "selector": selector}));
    stack.create(json!({"destroyResourcesOnDeletion": true}));
    let plan = stack.wait_plan("");
    assert_eq!(home.try_get("Secret", &record_name(&stack)), None);

    ns.patch(KIND, NAME, json!({"metadata": {"labels": {"tier": "db"}}}));
    let asked = &chat.wait_reasons(&["ApprovalNeeded"])[0];
    assert_eq!(asked["metadata"]["plan"], plan);
    receiver::run_command(&stack, asked);
    stack.wait_applied(&plan);
    let status = &wait_delivered(ns, "chat", "Applied")["status"];
    assert_eq!(status["lastDelivery"]["object"], format!("{}/{NAME}", ns.name()));
    wait_delivered(ns, "pager", "ApprovalEnded");
    let record = home.get("Secret", &record_name(&stack));
    stack.check();
    assert_eq!(home.get("Secret", &record_name(&stack)), record, "a check with no news wrote");

    break_module(&stack);
    stack.check();
    notifier(ns, "late", &late.url(), json!({"events": ["Failed", "Applied"]}));
    assert!(late.wait_reasons(&["Failed"])[0]["message"].as_str().unwrap().contains("missing"));
    stack.edit(json!({"approvePlan": "auto"}));
    mend_module(&stack);
    chat.wait_reasons(&["ApprovalNeeded", "Applied", "Failed", "Recovered"]);

    ns.delete(KIND, NAME);
    home.wait_gone("Secret", &record_name(&stack));
    let destroyed = &chat.wait_reasons(&["ApprovalNeeded", "Applied", "Failed", "Recovered", "Applied"])[4];
    assert!(destroyed["message"].as_str().unwrap().contains("1 to destroy"), "{destroyed}");
    late.wait_reasons(&["Failed", "Applied"]);
    let pages = pager.wait_field("event_action", &["trigger", "resolve", "trigger", "resolve"]);
    assert!(pages.chunks(2).all(|pair| pair[0]["dedup_key"] == pair[1]["dedup_key"]));
}

#[test]
fn a_receiver_in_trouble_loses_no_alert_and_delays_no_other() {
    const STORY: [&str; 3] = ["Applied", "Failed", "Recovered"];
    let stack = Stack::new();
    let (ns, elsewhere) = (&stack.ns, Receiver::start());
    let troubles = [
        ("well", Reply::Accept),
        ("paused", Reply::Accept),
        ("silent", Reply::Hang),
        ("down", Reply::Refuse(503)),
        ("limited", Reply::Limit(3_000)),
        ("moved", Reply::Redirect(elsewhere.url())),
        ("picky", Reply::RefuseWord("missing")),
    ];
    let receivers = troubles.map(|(name, reply)| {
        let receiver = Receiver::start();
        receiver.reply(reply);
        notifier(ns, name, &format!("{}/hush-path", receiver.url()), json!({"suspend": name == "paused"}));
        (name, receiver)
    });
    let [well, paused, _, down, limited, _, picky] = receivers.each_ref().map(|(_, receiver)| receiver);
    stack.create(json!({"approvePlan": "auto"}));
    stack.wait_note("hello 1");
    break_module(&stack);
    mend_module(&stack);
    well.wait_reasons(&STORY);
    assert!(picky.wait_reasons(&STORY)[1]["message"].as_str().unwrap().contains("lines left out"));

    for (name, words) in [("down", "503"), ("limited", "429"), ("moved", "redirects are not followed")] {
        assert_eq!(ns.wait_failed(NOTIFIER, name, words).reason, "DeliveryFailed");
    }
    wait_until("a third attempt", || down.attempts() >= 3);
    assert_eq!([limited.attempts(), paused.attempts(), elsewhere.attempts()], [1, 0, 0]);
    assert_eq!(condition(&ns.get(NOTIFIER, "paused"), "Ready").reason, "Suspended");

    ns.patch(NOTIFIER, "paused", json!({"spec": {"suspend": false}}));
    for (name, receiver) in &receivers {
        receiver.reply(Reply::Accept);
        ns.request_reconcile(NOTIFIER, name);
        receiver.wait_reasons(&STORY);
    }
    let status = &ns.wait_ready(NOTIFIER, "down")["status"];
    assert_eq!(status["lastError"]["message"], "the receiver answered 503 Service Unavailable");
    let controller = stack.cluster.controller();
    let statuses: Value = ns.list(NOTIFIER).iter().map(|it| it["status"].clone()).collect();
    let told = format!("{statuses}{}", controller.log());
    assert!(["hush-path", "hush-token", "hush-reply"].iter().all(|secret| !told.contains(secret)));
    assert!(!statuses.to_string().contains("127.0.0.1"));
    assert!(controller.metrics().contains(r#"furrow_alert_deliveries_total{type="webhook",result="failed"}"#));
}

#[test]
fn a_notifier_that_is_deleted_resolves_its_incidents() {
    let (stack, pager) = (Stack::new(), Receiver::start());
    notifier(&stack.ns, "pager", &pager.url(), json!({"type": "pagerduty"}));
    stack.create(json!({"path": "./nowhere"}));
    wait_delivered(&stack.ns, "pager", "Failed");
    stack.ns.delete("Secret", "pager");
    stack.ns.delete(NOTIFIER, "pager");
    let pages = pager.wait_field("event_action", &["trigger", "resolve"]);
    assert_eq!(pages[0]["dedup_key"], pages[1]["dedup_key"]);
    home(&stack).wait_gone("Secret", &record_name(&stack));
}

#[test]
fn a_bad_notifier_is_refused_or_says_what_is_wrong() {
    let ns = crate::support::Cluster::shared().namespace();
    let selector = |expression: Value| json!({"selector": {"matchExpressions": [expression]}});
    for (spec, words) in [
        (json!({"type": "pigeon"}), "spec.type"),
        (json!({"events": ["Exploded"]}), "spec.events[0]"),
        (json!({"secretRef": {"name": ""}}), "must name a Secret"),
        (json!({"namespaceSelector": {}}), "namespaceSelector"),
        (selector(json!({"key": "a", "operator": "In"})), "an operator is"),
        (selector(json!({"key": "a", "operator": "Near", "values": ["b"]})), "an operator is"),
    ] {
        let refusal = ns.try_apply(manifest(NOTIFIER, "bad", spec)).unwrap_err();
        assert!(refusal.contains(words), "{refusal}");
    }

    let receiver = Receiver::start();
    ns.apply(manifest(NOTIFIER, "it", selector(json!({"key": "a", "operator": "Exists"}))));
    assert_eq!(ns.wait_failed(NOTIFIER, "it", "is not found").reason, "InvalidSecret");
    ns.apply_secret("it", &[("address", "hush")]);
    assert!(!ns.wait_failed(NOTIFIER, "it", "not an http or https URL").message.contains("hush"));
    ns.apply_secret("it", &[("address", &receiver.url())]);
    ns.wait_ready(NOTIFIER, "it");
}
