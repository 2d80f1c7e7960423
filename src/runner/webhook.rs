//! Asks the post-planning webhooks whether a plan may stand.

#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;
use std::{fs, io};

use reqwest::header::CONTENT_TYPE;
use reqwest::redirect::Policy;
use reqwest::{Certificate, Client, Identity, StatusCode};
use serde::Serialize;
use serde_json::value::RawValue;
use serde_json::{Map, Value};
use url::Url;

use super::template::Data;
use crate::outbound;
use crate::protocol::{Payload, Webhook};

const CERTIFICATES: &str = "/etc/certs";
const TIME_LIMIT: Duration = Duration::from_secs(30);
const LARGEST_REPLY: usize = 4 << 20;
/// In characters. The message must fit in a condition.
const LONGEST_MESSAGE: usize = 4000;

#[derive(Debug, PartialEq, Eq)]
pub enum Verdict {
    Passed,
    Rejected(String),
}

/// An error means that there is no verdict.
pub async fn consult(webhooks: &[Webhook], object: &Value, plan_json: &[u8]) -> Result<Verdict, String> {
    consult_with(webhooks, object, plan_json, Path::new(CERTIFICATES), TIME_LIMIT).await
}

async fn consult_with(
    webhooks: &[Webhook],
    object: &Value,
    plan_json: &[u8],
    certificates: &Path,
    time_limit: Duration,
) -> Result<Verdict, String> {
    for (place, webhook) in webhooks.iter().enumerate() {
        let url = outbound::parse(&webhook.url).map_err(|cause| format!("webhook {}: {cause}", place + 1))?;
        // The rest of a URL often holds a token.
        let name = format!("webhook {}", url.origin().ascii_serialization());
        let ask = async {
            let body = payload(webhook.payload, object, plan_json)?;
            let reply = post(&client(&url, certificates)?, &url, body, time_limit).await?;
            passes(webhook, &reply).map(|passed| (passed, reply))
        };
        let (passed, reply) = ask.await.map_err(|cause| format!("{name}: {cause}"))?;
        if !passed {
            return Ok(Verdict::Rejected(
                match reply.render(webhook.error_message_template.as_deref().unwrap_or_default()) {
                    Ok(message) if message.trim().is_empty() => format!("{name} rejected the plan"),
                    Ok(message) => message.chars().take(LONGEST_MESSAGE).collect(),
                    Err(cause) => format!("{name} rejected the plan, and errorMessageTemplate failed: {cause}"),
                },
            ));
        }
    }
    Ok(Verdict::Passed)
}

fn payload(kind: Payload, object: &Value, plan_json: &[u8]) -> Result<Vec<u8>, String> {
    #[derive(Serialize)]
    struct Body<'a> {
        #[serde(flatten)]
        object: Map<String, Value>,
        #[serde(skip_serializing_if = "Option::is_none")]
        status: Option<BTreeMap<&'a str, &'a RawValue>>,
    }
    let plan = || serde_json::from_slice::<&RawValue>(plan_json).map_err(|_| "there is no plan in JSON to send");
    let status = match kind {
        Payload::PlanOnly => return Ok(plan()?.get().into()),
        Payload::SpecOnly => None,
        Payload::SpecAndPlan => Some(BTreeMap::from([("tfplan", plan()?)])),
    };
    serde_json::to_vec(&Body { object: shareable(object), status }).map_err(|error| error.to_string())
}

/// The object without its status, its cloud token, and kubectl's copy of that token.
fn shareable(object: &Value) -> Map<String, Value> {
    let mut object = object.clone();
    let mut remove = |parent, key| object.pointer_mut(parent)?.as_object_mut()?.remove(key);
    remove("", "status");
    remove("/spec/cloud", "token");
    remove("/metadata/annotations", "kubectl.kubernetes.io/last-applied-configuration");
    object.as_object_mut().map(std::mem::take).unwrap_or_default()
}

fn client(url: &Url, certificates: &Path) -> Result<Client, String> {
    let folder = certificates.join(url.host_str().unwrap_or_default().trim_matches(['[', ']']));
    let read = |name: &str| match fs::read(folder.join(name)) {
        _ if url.scheme() == "http" => Ok(None),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        read => read.map(Some).map_err(|error| format!("can't read {}: {error}", folder.join(name).display())),
    };
    let fault = |what: &str| format!("in {}, {what}", folder.display());
    let identity = match (read("tls.crt")?, read("tls.key")?) {
        (None, None) => None,
        (Some(certificate), Some(key)) => Some(
            Identity::from_pem(&[certificate, key].join(&b'\n'))
                .map_err(|_| fault("tls.crt and tls.key are not a certificate and a key in PEM"))?,
        ),
        _ => return Err(fault("only one of tls.crt and tls.key is there")),
    };
    let roots = read("ca.crt")?.map(|pem| {
        let roots = Certificate::from_pem_bundle(&pem).ok().filter(|roots| !roots.is_empty());
        roots.ok_or_else(|| fault("ca.crt holds no certificate in PEM"))
    });
    let roots = roots.transpose()?;
    outbound::client(url, |builder| {
        // A redirect would send the plan somewhere that the spec doesn't name.
        let mut builder = builder.redirect(Policy::none());
        if let Some(identity) = &identity {
            builder = builder.identity(identity.clone());
        }
        if let Some(roots) = &roots {
            builder = builder.tls_certs_only(roots.clone());
        }
        builder
    })
}

async fn post(client: &Client, url: &Url, body: Vec<u8>, time_limit: Duration) -> Result<Data, String> {
    let request = client.post(url.clone()).header(CONTENT_TYPE, "application/json").body(body).timeout(time_limit);
    let mut response = request.send().await.map_err(outbound::describe)?;
    if response.status() != StatusCode::OK {
        return Err(format!("the reply has status {}, not 200", response.status().as_u16()));
    }
    let mut reply = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(outbound::describe)? {
        if reply.len() + chunk.len() > LARGEST_REPLY {
            return Err(format!("the reply is larger than {} MiB", LARGEST_REPLY >> 20));
        }
        reply.extend_from_slice(&chunk);
    }
    let reply = serde_json::from_slice(&reply).ok().filter(Value::is_object);
    Ok(Data::new(&reply.ok_or("the reply is not a JSON object")?))
}

fn passes(webhook: &Webhook, reply: &Data) -> Result<bool, String> {
    match reply.render(&webhook.test_expression).map_err(|cause| format!("testExpression: {cause}"))?.trim() {
        "true" | "yes" => Ok(true),
        "false" | "no" => Ok(false),
        _ => Err("testExpression gave none of true, yes, false and no: write it as ${{ .field }}".to_owned()),
    }
}
