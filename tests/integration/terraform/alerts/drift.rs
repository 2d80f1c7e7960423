//! Drift, from the cloud to the person on call.

use std::fs;
use std::net::Ipv4Addr;

use jiff::Timestamp;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::receiver::{Receiver, run_command};
use super::{home, notifier, record_name, wait_delivered};
use crate::support::{Cluster, Daemon, Moto, checkout, eventually, free_address, http_get, scratch, tool, wait_until};
use crate::terraform::stack::{KIND, MODULE, NAME, Stack, env_from, pending};

struct Alertmanager {
    url: String,
    _daemon: Daemon,
    _dir: TempDir,
}

impl Alertmanager {
    const CONFIG: &str = "{global: {resolve_timeout: 2s}, route: {receiver: nobody}, receivers: [{name: nobody}]}";

    fn start() -> Self {
        let (address, dir) = (free_address(), scratch());
        fs::write(dir.path().join("config.yaml"), Self::CONFIG).unwrap();
        let mut command = tool("alertmanager");
        command.current_dir(dir.path()).args(["--config.file=config.yaml", "--storage.path=data"]);
        command.args(["--cluster.listen-address=", &format!("--web.listen-address={address}")]);
        let (daemon, url) = (Daemon::start(&command, &dir.path().join("log")), format!("http://{address}"));
        daemon.wait_until("it was ready", || matches!(http_get(&format!("{url}/-/ready")), Some((200, _))));
        Self { url, _daemon: daemon, _dir: dir }
    }

    fn firing(&self) -> Vec<Value> {
        serde_json::from_slice(&http_get(&format!("{}/api/v2/alerts", self.url)).unwrap().1).unwrap()
    }

    /// Waits for an alert that fires, and was sent after `time`.
    #[track_caller]
    fn wait_sent_after(&self, time: Timestamp) -> Value {
        eventually("an alert to fire", || self.firing().pop().filter(|alert| time_of(alert, "updatedAt") > time))
    }
}

fn time_of(alert: &Value, field: &str) -> Timestamp {
    alert[field].as_str().unwrap().parse().unwrap()
}

#[test]
fn a_changed_tag_is_told_once_and_so_is_its_end() {
    const DETECTED: &str = "DriftDetected";
    const RESOLVED: &str = "DriftResolved";
    let (moto, hook) = (Moto::start(Ipv4Addr::LOCALHOST.into()), Receiver::start());
    let cluster = Cluster::start();
    let (mut stack, controller) = (Stack::on(&cluster), cluster.controller());
    stack.ns = stack.ns.with_timeout(Moto::PATIENCE);
    let module = fs::read_to_string(checkout().join("examples/ec2/terraform/main.tf")).unwrap();
    stack.push(&[("infra/main.tf", &module), ("infra/moto_override.tf", &moto.provider_override())]);
    stack.ns.apply_secret("aws", &[("AWS_ACCESS_KEY_ID", "test-key-id"), ("AWS_SECRET_ACCESS_KEY", "test-secret-key")]);
    stack.create(json!({"approvePlan": "auto", "vars": [], "runnerPodTemplate": env_from("aws")}));
    stack.ns.wait_ready(KIND, NAME);
    stack.edit(json!({"approvePlan": "manual"}));
    stack.ns.wait_ready(KIND, NAME);
    notifier(&stack.ns, "on-call", &hook.url(), json!({}));
    let instance = moto.instances().remove(0).id;

    moto.set_tag(&instance, "Name", "Vandalized");
    for check in 0..5 {
        stack.check();
        if check == 2 {
            wait_delivered(&stack.ns, "on-call", DETECTED);
            controller.kill();
            controller.start();
        }
    }
    let alert = &hook.wait_reasons(&[DETECTED])[0];
    for words in ["aws_instance.app_server", r#"tags.Name: found "Vandalized", wanted "EC2Instance""#] {
        assert!(alert["message"].as_str().unwrap().contains(words), "{alert}");
    }
    run_command(&stack, alert);
    hook.wait_reasons(&[DETECTED, "Applied", RESOLVED]);
    assert_eq!(moto.instances()[0].tags["Name"], "EC2Instance");

    moto.set_tag(&instance, "Name", "Mistaken");
    assert!(pending(&stack.check()).is_some());
    moto.set_tag(&instance, "Name", "EC2Instance");
    assert_eq!(pending(&stack.check()), None);
    // Once the record has gone, all that there was to tell has been told.
    stack.ns.delete(KIND, NAME);
    home(&stack).wait_gone("Secret", &record_name(&stack));
    let undone = &hook.wait_reasons(&[DETECTED, "Applied", RESOLVED, DETECTED, RESOLVED])[4];
    assert!(undone["message"].as_str().unwrap().contains("without an apply"), "{undone}");
}

#[test]
fn alertmanager_fires_for_as_long_as_the_drift_lasts() {
    const OFTEN: [&str; 1] = ["--alertmanager-resend=1s"];
    let (alertmanager, cluster) = (Alertmanager::start(), Cluster::start_with(&OFTEN));
    let (stack, controller) = (Stack::on(&cluster).apply_first(json!({})), cluster.controller());
    stack.edit(json!({"approvePlan": "manual"}));
    notifier(&stack.ns, "it", &alertmanager.url, json!({"type": "alertmanager"}));
    stack.vandalize();
    stack.check();

    let first = alertmanager.wait_sent_after(Timestamp::UNIX_EPOCH);
    assert_eq!([&first["labels"]["alertname"], &first["labels"]["name"]], ["TerraformDrifted", NAME]);
    // Its own end comes later than the resolve timeout would.
    let later = alertmanager.wait_sent_after(time_of(&first, "endsAt"));
    assert_eq!((&later["fingerprint"], &later["startsAt"]), (&first["fingerprint"], &first["startsAt"]));

    // Now it lasts for hours, so only a resolve can end it.
    controller.kill();
    let restart = Timestamp::now();
    controller.start_with(&["--alertmanager-resend=1h"]);
    let lasts = |alert: &Value| time_of(alert, "endsAt").duration_since(restart).as_hours() >= 3;
    wait_until("it to be sent again", || alertmanager.firing().iter().any(lasts));
    assert_eq!(alertmanager.firing().len(), 1);
    stack.approve(&stack.wait_plan(""));
    wait_until("it to be resolved", || alertmanager.firing().is_empty());
}

#[test]
fn a_repair_under_auto_is_told_and_so_is_a_deletion_in_mid_episode() {
    let (stack, hook, pager) = (Stack::applied(json!({})), Receiver::start(), Receiver::start());
    notifier(&stack.ns, "hook", &hook.url(), json!({}));
    notifier(&stack.ns, "pager", &pager.url(), json!({"type": "pagerduty", "events": ["DriftDetected"]}));
    stack.vandalize();
    stack.check();
    let alerts = hook.wait_reasons(&["DriftDetected", "Applied", "DriftResolved"]);
    assert!(alerts[0]["metadata"]["command"].is_null() && alerts[0].to_string().contains("local_file.note"));

    stack.edit(json!({"approvePlan": "disable"}));
    stack.vandalize();
    stack.check();
    stack.ns.delete(KIND, NAME);
    home(&stack).wait_gone("Secret", &record_name(&stack));
    hook.wait_reasons(&["DriftDetected", "Applied", "DriftResolved", "DriftDetected", "DriftResolved"]);
    pager.wait_field("event_action", &["trigger", "resolve", "trigger", "resolve"]);
}

#[test]
fn a_module_that_never_converges_fails_once() {
    let (stack, hook) = (Stack::applied(json!({})), Receiver::start());
    notifier(&stack.ns, "hook", &hook.url(), json!({}));
    let restless = format!("{MODULE}\nresource \"terraform_data\" \"clock\" {{ input = timestamp() }}\n");
    stack.push(&[("infra/main.tf", &restless)]);
    hook.wait_reasons(&["Applied"]);
    for _ in 0..4 {
        stack.check();
    }
    let failed = &hook.wait_reasons(&["Applied", "Failed"])[1];
    assert!(failed["message"].as_str().unwrap().contains("NotConverging"), "{failed}");
    stack.push(&[("infra/main.tf", MODULE)]);
    stack.wait("remove the clock", |it| it["status"]["plan"]["summary"]["destroy"] == 1);
    stack.check();
    hook.wait_reasons(&["Applied", "Failed", "Applied", "Recovered"]);
}
