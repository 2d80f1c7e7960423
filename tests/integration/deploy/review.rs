//! The chart's part in merge requests and push hooks.

use super::*;

#[test]
fn hooks_reach_the_controller_from_those_that_may_send_them() {
    let senders = json!([{"ipBlock": {"cidr": "192.0.2.0/24"}}]);
    let values = format!("--set-json=networkPolicy={}", json!({"enabled": true, "hooksFrom": senders}));
    let rendered = template(&[IMAGE, &values]).succeeds();
    let has = |kind: &str, pointer: &str, item: Value| {
        of_kind(&rendered, kind)[0].pointer(pointer).unwrap().as_array().unwrap().contains(&item)
    };
    assert!(has("Service", "/spec/ports", json!({"name": "hooks", "port": 9292, "targetPort": "hooks"})));
    assert!(has(
        "Deployment",
        "/spec/template/spec/containers/0/ports",
        json!({"name": "hooks", "containerPort": 9292})
    ));
    assert!(has("NetworkPolicy", "/spec/ingress", json!({"ports": [{"port": 9292}], "from": senders})));
}

#[test]
fn the_planners_values_become_flags() {
    let flags = |values: &str| {
        let pod = pod_template(&["--set", values]);
        let mut arguments = Vec::<String>::deserialize(&pod["spec"]["containers"][0]["args"]).unwrap();
        furrow().args(&arguments).arg("--help").succeeds();
        arguments.retain(|argument| argument.starts_with("--polling") || argument.starts_with("--concurrent-"));
        arguments
    };
    assert_eq!(
        flags("controller.concurrentReviews=2,branchPlanner.enabled=false"),
        ["--concurrent-reviews=2", "--polling-configmap="]
    );
    assert_eq!(
        flags(
            "controller.concurrentReviews=null,branchPlanner.configMap=flux-system/plans,branchPlanner.pollingInterval=1m"
        ),
        ["--polling-configmap=flux-system/plans", "--polling-interval=1m"]
    );
}
