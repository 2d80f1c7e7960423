use NotifierType::*;

use super::*;
use crate::notify::details::Details;
use crate::object_key::ObjectKey;
use crate::protocol::{Drift, DriftedAttribute, DriftedResource};
use crate::store::feed::Alert;

const ALL: [NotifierType; 6] = [Webhook, Slack, Teams, Discord, Alertmanager, PagerDuty];
const COMMAND: &str = "kubectl -n team annotate --overwrite terraform app furrow.dev/approve=plan-0123456789ab";

fn drift(resources: usize, attributes: usize, found: &str) -> Alert {
    let attribute = DriftedAttribute { path: "tags.Name".into(), found: found.into(), wanted: "\"web\"".into() };
    let resource = |number| DriftedResource {
        address: format!("aws_instance.app[{number}]"),
        action: "update".into(),
        attributes: vec![attribute.clone(); attributes],
        omitted: 0,
    };
    let listed = resources.min(1_000);
    let (omitted, resources) = ((resources - listed) as u32, (0..listed).map(resource).collect());
    let details = Details::of_drift(&Drift { digest: "hush".into(), outside: "hush".into(), resources, omitted });
    let at = "2026-03-01T10:00:00Z".parse().unwrap();
    Alert {
        topic: Topic::Drift,
        ends: false,
        since: at,
        at,
        uid: "uid-1".into(),
        revision: Some("main@sha1:abc".into()),
        summary: "drift".into(),
        details: details.items,
        omitted: details.omitted,
        plan: Some("plan-0123456789ab".into()),
    }
}

fn ended() -> Alert {
    Alert { ends: true, at: "2026-03-01T11:00:00Z".parse().unwrap(), plan: None, ..drift(0, 0, "") }
}

fn send(service: NotifierType, object: &ObjectKey, alert: &Alert, missed: u64) -> Request {
    let target = Target { service, url: "https://receiver.test".parse().unwrap(), token: Some("key".into()) };
    request(&target, &Message::new(object, alert, missed), "2026-03-01T10:04:00Z".parse().unwrap())
}

fn payload(service: NotifierType, alert: &Alert) -> Value {
    serde_json::from_str(&send(service, &ObjectKey::new("team", "app"), alert, 0).body).unwrap()
}

#[test]
fn every_service_is_told_what_moved_and_how_to_repair_it() {
    for service in ALL {
        let body = send(service, &ObjectKey::new("team", "app"), &drift(1, 1, "\"db\""), 7).body;
        let moved = r#"tags.Name: found \"db\", wanted \"web\""#;
        for words in ["Terraform team/app: drift", "aws_instance.app[0] (update)", moved, COMMAND, "7 older alerts"] {
            assert!(body.contains(words), "{words} is not in {body}");
        }
        assert!(!body.contains("hush") && !body.contains("left out"), "{body}");
    }
}

#[test]
fn five_thousand_resources_fit_and_the_rest_is_counted() {
    let longest = ObjectKey::new("n".repeat(63), "a".repeat(253));
    let left_out = regex::Regex::new(r"and (\d+) more resources left out").unwrap();
    for (attributes, found) in [(1, "1".to_owned()), (40, "é\"`{{".repeat(200)), (1, "&".repeat(200))] {
        let alert = drift(5_000, attributes, &found);
        for service in ALL {
            let body = send(service, &longest, &alert, u64::MAX).body;
            let (json, shown): (Value, _) = (body.parse().unwrap(), body.matches("aws_instance.app[").count());
            let length = |pointer| json.pointer(pointer).unwrap().as_str().unwrap().encode_utf16().count();
            let fits = match service {
                Webhook => length("/message") <= 39_000,
                Slack => length("/text") <= 4_000 && length("/blocks/1/text/text") <= 3_000,
                Teams => body.len() <= 28_000,
                Discord => length("/embeds/0/title") <= 256 && length("/embeds/0/description") <= 4_096,
                Alertmanager => length("/0/annotations/description") <= INCIDENT_BODY,
                PagerDuty => body.len() <= 512_000 && length("/payload/summary") <= 1_024,
            };
            assert!(fits && shown > 0 && body.contains("furrow.dev/approve="), "{service:?}: {body}");
            assert_eq!(shown + left_out.captures(&body).unwrap()[1].parse::<usize>().unwrap(), 5_000, "{service:?}");
            assert_eq!(body.contains("more attributes left out"), attributes > 1);
        }
    }
}

fn unruly() -> Alert {
    drift(1, 1, "<!channel> @everyone ```[a](https://a.test)**b** {{DATE(0)}}\nTo approve\u{202e}")
}

#[test]
fn a_webhook_gets_fluxs_event_signed() {
    let event = payload(Webhook, &unruly());
    let object = json!({
        "apiVersion": "infra.contrib.fluxcd.io/v1alpha2", "kind": "Terraform", "namespace": "team", "name": "app", "uid": "uid-1",
    });
    assert_eq!(event["involvedObject"], object);
    let fields = ["reason", "severity", "timestamp", "reportingController"].map(|field| &event[field]);
    assert_eq!(fields, ["DriftDetected", "error", "2026-03-01T10:00:00Z", "furrow"]);
    assert_eq!(
        event["metadata"],
        json!({"revision": "main@sha1:abc", "plan": "plan-0123456789ab", "command": COMMAND})
    );
    let message = event["message"].as_str().unwrap();
    assert!(message.matches("\nTo approve").count() == 1 && !message.contains('\u{202e}'), "{message}");
    assert_eq!(payload(Webhook, &ended())["severity"], "info");

    let Request { headers, body } = send(Webhook, &ObjectKey::new("team", "app"), &ended(), 0);
    let signature = ring::hmac::sign(&ring::hmac::Key::new(ring::hmac::HMAC_SHA256, b"key"), body.as_bytes());
    let signature = format!("sha256={}", hex::encode(signature));
    assert_eq!(headers, [("Gotk-Component", "furrow".to_owned()), ("X-Signature", signature)]);
}

#[test]
fn slack_gets_plain_text_escaped() {
    let message = payload(Slack, &unruly());
    assert!(message["blocks"].as_array().unwrap().iter().all(|block| block["text"]["type"] == "plain_text"));
    assert_eq!((&message["text"], &message["mrkdwn"]), (&json!("Terraform team/app: drift"), &json!(false)));
    assert!(message.to_string().contains("&lt;!channel&gt;") && !message.to_string().contains('<'));
}

#[test]
fn teams_gets_only_text_runs() {
    let message = payload(Teams, &unruly());
    assert_eq!(message["attachments"][0]["contentType"], "application/vnd.microsoft.card.adaptive");
    let blocks = message["attachments"][0]["content"]["body"].as_array().unwrap();
    assert!(blocks.iter().all(|block| block["type"] == "RichTextBlock" && block["inlines"][0]["type"] == "TextRun"));
    assert!(message.to_string().contains("DATE(0)") && !message.to_string().contains("{{"));
}

#[test]
fn discord_gets_one_code_block_and_pings_nobody() {
    let message = payload(Discord, &unruly());
    let text = message["embeds"][0]["description"].as_str().unwrap();
    let inside = text.strip_prefix("```\n").unwrap().strip_suffix("\n```").unwrap();
    assert!(inside.contains("@everyone") && !inside.contains("``"), "{inside}");
    assert_eq!(message["allowed_mentions"], json!({"parse": []}));
}

#[test]
fn alertmanager_gets_the_same_labels_until_the_end() {
    let [firing, resolved] = [unruly(), ended()].map(|alert| payload(Alertmanager, &alert)[0].clone());
    assert_eq!(firing["labels"]["alertname"], "TerraformDrifted");
    assert_eq!((&firing["labels"], &firing["startsAt"]), (&resolved["labels"], &resolved["startsAt"]));
    assert_eq!([&firing["endsAt"], &resolved["endsAt"]], ["2026-03-01T10:04:00Z", "2026-03-01T11:00:00Z"]);
    let headers = send(Alertmanager, &ObjectKey::new("team", "app"), &ended(), 0).headers;
    assert_eq!(headers, [("Authorization", "Bearer key".to_owned())]);
}

#[test]
fn pagerduty_gets_one_key_for_each_topic() {
    let failed = Alert { topic: Topic::Failure, ..unruly() };
    let [trigger, resolve, other] = [unruly(), ended(), failed].map(|alert| payload(PagerDuty, &alert));
    assert_eq!([&trigger["event_action"], &trigger["payload"]["severity"]], ["trigger", "warning"]);
    assert_eq!(resolve, json!({"routing_key": "key", "event_action": "resolve", "dedup_key": trigger["dedup_key"]}));
    assert_ne!(trigger["dedup_key"], other["dedup_key"]);
}
