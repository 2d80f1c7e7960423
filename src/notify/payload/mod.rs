//! What each service is sent. Users' text goes only where the service takes it as plain text. Pure.

use hmac::{Hmac, KeyInit, Mac};
use jiff::Timestamp;
use k8s_openapi::api::core::v1::ObjectReference;
use kube::Resource;
use serde_json::{Value, json};
use sha2::Sha256;

use super::message::Message;
use super::target::Target;
use crate::api::{NotifierType, Terraform};
use crate::events::Notice;
use crate::live::FIELD_MANAGER;
use crate::store::feed::Topic;
use crate::text;

/// In bytes, which are never fewer than the characters that the services count.
const SLACK_SECTION: usize = 3_000;
const DISCORD_TITLE: usize = 250;
const DISCORD_DESCRIPTION: usize = 4_096;
/// Of 28 KB for the whole message.
const TEAMS_BODY: usize = 24_000;
const FLUX_MESSAGE: usize = 38_000;
/// Neither Alertmanager nor PagerDuty is near its limit with this, and both hand it on to people.
const INCIDENT_BODY: usize = 16_000;

pub struct Request {
    pub headers: Vec<(&'static str, String)>,
    pub body: String,
}

/// `expires` is when Alertmanager may take silence for the end of an alert.
pub fn request(target: &Target, message: &Message, expires: Timestamp) -> Request {
    let body = match target.service {
        NotifierType::Webhook => return for_webhook(target, message),
        NotifierType::Alertmanager => return for_alertmanager(target, &[*message], expires),
        NotifierType::Slack => slack(message),
        NotifierType::Teams => teams(message),
        NotifierType::Discord => discord(message),
        NotifierType::PagerDuty => pagerduty(target, message),
    };
    Request { headers: Vec::new(), body: body.to_string() }
}

pub fn flux_event(object: &ObjectReference, notice: Notice, at: Timestamp) -> Value {
    json!({
        "involvedObject": object,
        "severity": if notice.warning { "error" } else { "info" },
        "timestamp": format!("{at:.0}"),
        "reason": notice.reason,
        "message": text::cut(notice.message, FLUX_MESSAGE),
        "reportingController": FIELD_MANAGER,
    })
}

fn for_webhook(target: &Target, message: &Message) -> Request {
    let (alert, title) = (message.alert, message.title());
    let object = ObjectReference {
        api_version: Some(Terraform::api_version(&()).into()),
        kind: Some(Terraform::kind(&()).into()),
        namespace: Some(message.object.namespace.clone()),
        name: Some(message.object.name.clone()),
        uid: Some(alert.uid.clone()),
        ..ObjectReference::default()
    };
    let text = format!("{title}\n{}", message.body(|body| title.len() + body.len() < FLUX_MESSAGE));
    let notice = Notice { warning: message.is_bad_news(), reason: alert.event_name(), message: text };
    let mut event = flux_event(&object, notice, alert.at);
    let facts = [("revision", alert.revision.clone()), ("plan", alert.plan.clone()), ("command", message.command())];
    event["metadata"] = present(facts);
    let body = event.to_string();
    let signature = target.token.as_ref().map(|token| {
        let mac = Hmac::<Sha256>::new_from_slice(token.as_bytes()).expect("HMAC takes a key of any length");
        ("X-Signature", format!("sha256={}", hex::encode(mac.chain_update(&body).finalize().into_bytes())))
    });
    Request { headers: [("Gotk-Component", FIELD_MANAGER.to_owned())].into_iter().chain(signature).collect(), body }
}

fn slack(message: &Message) -> Value {
    let escape = |text: &str| text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    let section =
        |text: &str| json!({"type": "section", "text": {"type": "plain_text", "text": escape(text), "emoji": false}});
    let (title, body) = (message.title(), message.body(|body| escape(body).len() <= SLACK_SECTION));
    json!({
        "text": escape(&title), "mrkdwn": false, "unfurl_links": false, "unfurl_media": false,
        "blocks": [section(&title), section(&body)],
    })
}

fn teams(message: &Message) -> Value {
    // A TextBlock would read Markdown. A TextRun reads only `{{DATE()}}` and `{{TIME()}}`.
    let run = |text: &str| json!({"type": "TextRun", "text": text.replace("{{", "{\u{200b}{\u{200b}")});
    let block = |run: Value, spacing| json!({"type": "RichTextBlock", "spacing": spacing, "inlines": [run]});
    let blocks = |body: &str| body.lines().map(|line| block(run(line), "none")).collect::<Vec<_>>();
    let mut title = run(&message.title());
    title["weight"] = json!("bolder");
    title["color"] = json!(if message.is_bad_news() { "attention" } else { "default" });
    let mut body = vec![block(title, "default")];
    body.extend(blocks(&message.body(|body| json!(blocks(body)).to_string().len() <= TEAMS_BODY)));
    let card = json!({
        "$schema": "http://adaptivecards.io/schemas/adaptive-card.json", "type": "AdaptiveCard", "version": "1.4",
        "msteams": {"width": "Full"}, "body": body,
    });
    json!({"type": "message", "attachments": [{"contentType": "application/vnd.microsoft.card.adaptive", "content": card}]})
}

fn discord(message: &Message) -> Value {
    // Nothing is read in a code block but the three backticks that end it.
    let fence = |body: &str| format!("```\n{}\n```", body.replace('`', "`\u{200b}"));
    let embed = json!({
        "title": text::cut(message.title(), DISCORD_TITLE),
        "description": fence(&message.body(|body| fence(body).len() <= DISCORD_DESCRIPTION)),
        "color": if message.is_bad_news() { 0xd9_3f_3f } else if message.alert.plan.is_some() { 0xe8_a3_17 } else { 0x2e_a0_43 },
    });
    json!({"username": FIELD_MANAGER, "embeds": [embed], "allowed_mentions": {"parse": []}})
}

pub fn for_alertmanager(target: &Target, messages: &[Message], expires: Timestamp) -> Request {
    let one = |message: &Message| {
        let (alert, (name, severity)) = (message.alert, incident(message.alert.topic));
        json!({
            // They are its identity, so nothing that changes is among them.
            "labels": {
                "alertname": name, "severity": severity, "kind": "Terraform",
                "namespace": message.object.namespace, "name": message.object.name, "uid": alert.uid,
            },
            "annotations": present([
                ("summary", Some(message.title())),
                ("description", Some(message.body(|body| body.len() <= INCIDENT_BODY))),
                ("command", message.command()),
            ]),
            "startsAt": alert.since,
            "endsAt": alert.since.max(if alert.ends { alert.at } else { expires }),
        })
    };
    let headers = target.token.iter().map(|token| ("Authorization", format!("Bearer {token}"))).collect();
    Request { headers, body: messages.iter().map(one).collect::<Value>().to_string() }
}

fn pagerduty(target: &Target, message: &Message) -> Value {
    let (alert, (name, severity)) = (message.alert, incident(message.alert.topic));
    let mut event = json!({
        "routing_key": target.token,
        "event_action": if alert.ends { "resolve" } else { "trigger" },
        "dedup_key": format!("{FIELD_MANAGER}/{}/{name}", alert.uid),
    });
    if !alert.ends {
        let details = message.body(|body| body.len() <= INCIDENT_BODY);
        event["payload"] = json!({
            "summary": message.title(), "source": message.object.to_string(), "severity": severity,
            "timestamp": format!("{:.0}", alert.at), "class": name,
            "component": message.object.name, "group": message.object.namespace,
            "custom_details": present([("details", Some(details)), ("command", message.command())]),
        });
    }
    event
}

/// Its name and severity.
fn incident(topic: Topic) -> (&'static str, &'static str) {
    match topic {
        Topic::Drift => ("TerraformDrifted", "warning"),
        Topic::Approval => ("TerraformApprovalNeeded", "info"),
        Topic::Failure => ("TerraformFailed", "error"),
        Topic::Apply => ("TerraformApplied", "info"),
    }
}

fn present<const N: usize>(fields: [(&str, Option<String>); N]) -> Value {
    fields.into_iter().filter_map(|(name, value)| Some((name, value?))).collect()
}

#[cfg(test)]
mod tests;
