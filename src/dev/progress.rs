//! Prints a line whenever an object's status says something new.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use futures::stream::{self, BoxStream, StreamExt};
use kube::api::{ApiResource, DynamicObject};
use kube::runtime::{WatchStreamExt, watcher};
use kube::{Api, Client, ResourceExt};
use serde_json::Value;

use super::examples::{MANUAL_APPROVAL, NO_CLOUD};
use super::say;
use crate::api::{GitRepository, Terraform};

const SETTLE_TIMEOUT: Duration = Duration::from_secs(180);

pub struct Progress {
    changes: BoxStream<'static, (String, Value)>,
    /// The latest status of each `kind/name`.
    statuses: BTreeMap<String, Value>,
}

impl Progress {
    pub fn watch(client: Client) -> Self {
        let kinds = [ApiResource::erase::<GitRepository>(&()), ApiResource::erase::<Terraform>(&())];
        let streams = kinds.map(|kind| statuses(client.clone(), &kind));
        Self { changes: stream::select_all(streams).boxed(), statuses: BTreeMap::new() }
    }

    /// Waits until one example is applied and the other's plan waits, and gives that plan's id.
    pub async fn until_examples_settle(&mut self) -> Result<String> {
        let settle = async {
            loop {
                self.show_next().await?;
                if let Some(plan) = self.waiting_plan() {
                    return Ok(plan);
                }
            }
        };
        match tokio::time::timeout(SETTLE_TIMEOUT, settle).await {
            Ok(outcome) => outcome,
            Err(_) => bail!(
                "after {SETTLE_TIMEOUT:?}, {NO_CLOUD} is not applied or {MANUAL_APPROVAL} has no \
                 plan; with --dir, the logs are kept"
            ),
        }
    }

    fn waiting_plan(&self) -> Option<String> {
        let status = |name| self.statuses.get(&format!("terraform/{name}"));
        let no_cloud = status(NO_CLOUD)?;
        let applied = no_cloud["lastAppliedRevision"].is_string() && ready(no_cloud)?["status"] == "True";
        let plan = status(MANUAL_APPROVAL)?["plan"]["pending"].as_str()?;
        (applied && !plan.is_empty()).then(|| plan.to_owned())
    }

    pub async fn follow(mut self) -> Result<Infallible> {
        loop {
            self.show_next().await?;
        }
    }

    async fn show_next(&mut self) -> Result<()> {
        let (object, status) = self.changes.next().await.context("the watch has ended")?;
        let now = summary(&status);
        let before = self.statuses.insert(object.clone(), status);
        match now {
            Some(text) if before.as_ref().and_then(summary).as_ref() != Some(&text) => {
                say(format!("{}  {object:<29}  {text}", jiff::Zoned::now().strftime("%T")))
            }
            _ => Ok(()),
        }
    }
}

fn statuses(client: Client, kind: &ApiResource) -> BoxStream<'static, (String, Value)> {
    let api = Api::<DynamicObject>::default_namespaced_with(client, kind);
    let prefix = kind.kind.to_lowercase();
    // The watcher mends its own errors, and an API server that has died is reported elsewhere.
    let objects = watcher(api, Default::default()).default_backoff().applied_objects();
    objects
        .filter_map(async |object| object.ok())
        .map(move |object| (format!("{prefix}/{}", object.name_any()), object.data["status"].clone()))
        .boxed()
}

fn ready(status: &Value) -> Option<&Value> {
    let mut conditions = status["conditions"].as_array()?.iter();
    conditions.find(|condition| condition["type"] == "Ready")
}

/// The first line of `Ready`'s message; all of it when it explains a failure.
fn summary(status: &Value) -> Option<String> {
    let ready = ready(status)?;
    let message = ready["message"].as_str()?.trim();
    let text = match ready["status"].as_str()? {
        "False" => format!("{}: {}", ready["reason"].as_str()?, message.replace('\n', "\n    ")),
        _ => message.lines().next()?.to_owned(),
    };
    Some(shorten_commits(&text))
}

fn shorten_commits(text: &str) -> String {
    let is_full_hash = |word: &str| word.len() == 40 && word.bytes().all(|byte| byte.is_ascii_hexdigit());
    let words = text.split(|c: char| !c.is_ascii_alphanumeric());
    words.filter(|word| is_full_hash(word)).fold(text.to_owned(), |text, hash| text.replace(hash, &hash[..7]))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn status(ready: &str, message: &str) -> Value {
        json!({"conditions": [{"type": "Ready", "status": ready, "reason": "Why", "message": message}]})
    }

    #[test]
    fn a_summary_is_short_unless_it_explains_a_failure() {
        let applied = format!("Applied: main@sha1:{}\nmore", "a1".repeat(20));
        assert_eq!(summary(&status("True", &applied)).unwrap(), "Applied: main@sha1:a1a1a1a");
        assert_eq!(summary(&status("False", "one\ntwo\n")).unwrap(), "Why: one\n    two");
        assert_eq!(summary(&Value::Null), None);
    }
}
