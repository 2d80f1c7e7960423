//! Health checks and webhooks.

use serde_json::{Value, json};

use super::stack::{PLAN, Stack, pending};
use crate::support::{Scripted, Web, condition, free_address, is_ready};

#[test]
fn health_checks_follow_each_run_and_decide_ready() {
    let (server, stack) = (Web::<Scripted>::start(), Stack::new());
    stack.push(&[("infra/more.tf", &format!("output \"host\" {{ value = \"{}\" }}", server.address))]);
    server.data().reply = Some((503, "the body of a private page".into()));
    stack.create(json!({
        "approvePlan": "auto", "retryInterval": "1s", "writeOutputsToSecret": {"name": "out", "outputs": ["host:where"]},
        "healthChecks": [
            {"name": "port", "type": "tcp", "address": "${{ .where }}"},
            {"name": "page", "type": "http", "url": "http://${{ .where }}/ping"},
        ],
    }));
    let ready = stack.wait_failed("HTTP health check error: page");
    assert!(ready.reason == "HealthChecksFailed" && !ready.message.contains("private page"), "{ready:?}");
    assert_eq!(condition(&stack.object(), "HealthCheck").status, "False");

    server.data().reply = None;
    assert_eq!(condition(&stack.wait("heal", is_ready), "HealthCheck").reason, "HealthChecksSucceed");
    assert_eq!((server.data().requests[0].0.as_str(), stack.creations()), ("/ping", 1));
    server.data().reply = Some((500, String::new()));
    assert_eq!(condition(&stack.check(), "Ready").reason, "HealthChecksFailed");

    stack
        .edit(json!({"healthChecks": [{"name": "closed", "type": "tcp", "address": free_address(), "timeout": "5s"}]}));
    stack.wait_failed("TCP health check error: closed");
    stack.edit(json!({"healthChecks": null}));
    assert_eq!(condition(&stack.wait("heal", is_ready), "HealthCheck").status, "");
}

#[test]
fn a_webhook_judges_each_plan_before_it_is_stored() {
    let (server, stack) = (Web::<Scripted>::start(), Stack::new());
    let reply = |passed| server.data().reply = Some((200, json!({"passed": passed, "why": "too dear"}).to_string()));
    let webhook = |path: &str, payload: &str, enabled| {
        json!({
            "stage": "post-planning", "url": server.url() + path, "payloadType": payload, "enabled": enabled,
            "testExpression": "${{ .passed }}", "errorMessageTemplate": "Refused: ${{ .why }}",
        })
    };
    reply(false);
    let webhooks =
        [webhook("/both", "SpecAndPlan", true), webhook("/plan", "PlanOnly", true), webhook("/off", "SpecOnly", false)];
    stack.create(json!({"webhooks": webhooks}));
    assert_eq!(stack.wait_failed("Refused: too dear").reason, "PostPlanningWebhookFailed");
    assert_eq!((condition(&stack.object(), "Plan").status.as_str(), stack.ns.try_get("Secret", PLAN)), ("False", None));

    reply(true);
    let id = pending(&stack.check()).unwrap().to_owned();
    let requests = std::mem::take(&mut server.data().requests);
    assert_eq!(requests.iter().map(|(path, _)| path.as_str()).collect::<Vec<_>>(), ["/both", "/both", "/plan"]);
    let [both, plan]: [Value; 2] = [1, 2].map(|index| serde_json::from_str(&requests[index].1).unwrap());
    assert_eq!((&both["spec"]["path"], &both["status"]["tfplan"]), (&json!("./infra"), &plan));
    assert_eq!(plan["resource_changes"][0]["address"], "local_file.note");

    server.data().reply = Some((502, String::new()));
    assert!(condition(&stack.check(), "Ready").message.contains("502"));
    reply(true);
    assert_eq!(pending(&stack.check()), Some(id.as_str()), "an outage is no verdict");

    reply(false);
    stack.check();
    stack.approve(&id);
    assert_eq!((pending(&stack.check()), stack.note()), (None, None));

    reply(true);
    stack.edit(json!({"approvePlan": "auto"}));
    stack.check();
    stack.wait_note("hello 1");
    server.data().requests.clear();
    stack.check();
    assert_eq!(server.data().requests, []);
}
