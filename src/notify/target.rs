//! Where a Notifier's alerts go, from its Secret. Both keys are credentials, and no error quotes them.

use kube::Client;
use url::Url;

use super::outbound;
use crate::api::{DataKind, NotifierType};
use crate::conditions::Problem;
use crate::referenced::{Data, Referenced};

const REASON: &str = "InvalidSecret";
const PAGERDUTY: &str = "https://events.pagerduty.com";

#[derive(Clone)]
pub struct Target {
    pub service: NotifierType,
    pub url: Url,
    pub token: Option<String>,
}

impl Target {
    pub async fn read(client: &Client, namespace: &str, secret: &str, service: NotifierType) -> Result<Self, Problem> {
        let referenced = Referenced { client, namespace, field: "spec.secretRef", reason: REASON };
        let data = referenced.read(DataKind::Secret, secret, false).await?.unwrap_or_default();
        Self::of(&data, service).map_err(|fault| Problem::retry(REASON, format!("Secret {secret:?} {fault}")))
    }

    fn of(data: &Data, service: NotifierType) -> Result<Self, String> {
        let (address, token) = (word(data, "address")?, word(data, "token")?);
        let is_pagerduty = service == NotifierType::PagerDuty;
        if is_pagerduty && token.is_none() {
            return Err("has no `token`, which is the integration's routing key".into());
        }
        let address = address.as_deref().or(is_pagerduty.then_some(PAGERDUTY)).ok_or("has no `address`")?;
        let mut url = outbound::parse(address).map_err(|_| "has an `address` that is not an http or https URL")?;
        let path = url.path().trim_end_matches('/').to_owned();
        match service {
            NotifierType::PagerDuty if path.is_empty() => url.set_path("/v2/enqueue"),
            NotifierType::Alertmanager if path.ends_with("/api/v2/alerts") => url.set_path(&path),
            NotifierType::Alertmanager => url.set_path(&format!("{path}/api/v2/alerts")),
            // Without it, Discord says yes before it knows.
            NotifierType::Discord if url.query_pairs().all(|(name, _)| name != "wait") => {
                url.query_pairs_mut().append_pair("wait", "true");
            }
            _ => {}
        }
        Ok(Self { service, url, token })
    }
}

/// Less the BOM and the line break that a file or `echo` gives it. An empty value counts as none.
fn word(data: &Data, key: &str) -> Result<Option<String>, String> {
    let text = str::from_utf8(data.get(key).map_or(&[][..], Vec::as_slice)).ok();
    let text = text.map(|text| text.trim_start_matches('\u{feff}').trim()).filter(|it| !it.contains(char::is_control));
    let text = text.ok_or_else(|| format!("has something other than one line of text in `{key}`"))?;
    Ok((!text.is_empty()).then(|| text.to_owned()))
}

#[cfg(test)]
mod tests {
    use NotifierType::*;

    use super::*;

    fn url(service: NotifierType, address: &str, token: &str) -> Result<String, String> {
        let data = Data::from([("address".into(), address.into()), ("token".into(), token.into())]);
        Target::of(&data, service).map(|target| target.url.into())
    }

    #[test]
    fn an_address_is_completed_as_its_service_needs() {
        for (service, address, expected) in [
            (Webhook, "\u{feff}https://a.test/hook?x=1\r\n", "https://a.test/hook?x=1"),
            (Alertmanager, "http://a.test:9093", "http://a.test:9093/api/v2/alerts"),
            (Alertmanager, "http://a.test/am/", "http://a.test/am/api/v2/alerts"),
            (Alertmanager, "http://a.test/api/v2/alerts/", "http://a.test/api/v2/alerts"),
            (Discord, "https://a.test/1/k?thread_id=2", "https://a.test/1/k?thread_id=2&wait=true"),
            (PagerDuty, "", "https://events.pagerduty.com/v2/enqueue"),
            (PagerDuty, "https://eu.test", "https://eu.test/v2/enqueue"),
        ] {
            assert_eq!(url(service, address, "key").as_deref(), Ok(expected));
        }
    }

    #[test]
    fn a_fault_names_the_key_and_not_its_value() {
        for (service, address, token, words) in [
            (Slack, "", "", "no `address`"),
            (Slack, "file:///hush", "", "not an http or https URL"),
            (Slack, "a.test/hush", "", "not an http or https URL"),
            (Alertmanager, "http://a.test", "hush\r\nX-Other: 1", "one line of text in `token`"),
            (PagerDuty, "", "\n", "no `token`"),
        ] {
            let fault = url(service, address, token).unwrap_err();
            assert!(fault.contains(words) && !fault.contains("hush"), "{fault}");
        }
    }
}
