//! Kubernetes Events. Each is logged too.

use jiff::Timestamp;
use k8s_openapi::api::core::v1::ObjectReference;
use k8s_openapi::api::events::v1::Event;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use kube::api::ObjectMeta;
use kube::{Api, Client};
use tokio::sync::mpsc;

use crate::live::{FIELD_MANAGER, post_params};
use crate::text::{self, fit_name};
use crate::{api_error, digest};

/// The API refuses a note over 1,024 bytes.
const LONGEST_NOTE: usize = 1_000;

/// Something worth telling the people who watch an object.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Notice {
    pub warning: bool,
    pub reason: String,
    pub message: String,
}

impl Notice {
    pub fn normal(reason: &str, message: impl Into<String>) -> Self {
        Self { warning: false, reason: reason.to_owned(), message: message.into() }
    }

    pub fn warning(reason: &str, message: impl Into<String>) -> Self {
        Self { warning: true, ..Self::normal(reason, message) }
    }
}

/// An Event on its way to somewhere besides Kubernetes.
pub struct Published {
    pub object: ObjectReference,
    pub notice: Notice,
    pub at: Timestamp,
}

#[derive(Clone)]
pub struct Events {
    client: Client,
    forward: Option<mpsc::Sender<Published>>,
}

impl Events {
    pub fn new(client: Client, forward: Option<mpsc::Sender<Published>>) -> Self {
        Self { client, forward }
    }

    /// An Event that can't be written is only logged: no work waits on it.
    pub async fn publish(&self, object: &ObjectReference, notice: Notice) {
        if let Some(forward) = &self.forward {
            // The queue is full only while the receiver is failing, which is logged.
            _ = forward.try_send(Published { object: object.clone(), notice: notice.clone(), at: Timestamp::now() });
        }
        let Notice { warning, reason, message } = notice;
        let (kind, namespace, name) = (object.kind.as_deref(), object.namespace.as_deref(), object.name.as_deref());
        let line = message.split_whitespace().collect::<Vec<_>>().join(" ");
        if warning {
            tracing::warn!(kind, namespace, name, reason, "{line}");
        } else {
            tracing::info!(kind, namespace, name, reason, "{line}");
        }
        // Not kube's recorder, which folds Events of one reason into one, and fails on a long name.
        let event = Event {
            metadata: ObjectMeta {
                name: Some(format!("{}.{:.16}", fit_name(name.unwrap_or_default(), 200), digest::random_token())),
                ..ObjectMeta::default()
            },
            type_: Some(if warning { "Warning" } else { "Normal" }.into()),
            reason: Some(reason),
            note: Some(text::cut(message, LONGEST_NOTE)),
            action: Some("Reconcile".into()),
            event_time: Some(MicroTime(Timestamp::now())),
            regarding: Some(object.clone()),
            reporting_controller: Some(FIELD_MANAGER.into()),
            reporting_instance: Some(FIELD_MANAGER.into()),
            ..Event::default()
        };
        let events = Api::<Event>::namespaced(self.client.clone(), namespace.unwrap_or_default());
        if let Err(error) = events.create(&post_params(), &event).await {
            tracing::warn!(kind, namespace, name, "can't write an Event: {}", api_error::describe(&error));
        }
    }
}
