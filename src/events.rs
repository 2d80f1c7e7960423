//! Kubernetes Events. Each is logged too.

use k8s_openapi::api::core::v1::ObjectReference;
use kube::Client;
use kube::runtime::events::{Event, EventType, Recorder};

use crate::{api_error, text};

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

#[derive(Clone)]
pub struct Events {
    client: Client,
}

impl Events {
    pub fn new(client: Client) -> Self {
        Self { client }
    }

    /// An Event that can't be written is only logged: no work waits on it.
    pub async fn publish(&self, object: &ObjectReference, notice: Notice) {
        let Notice { warning, reason, message } = notice;
        let (kind, namespace, name) = (object.kind.as_deref(), object.namespace.as_deref(), object.name.as_deref());
        if warning {
            tracing::warn!(kind, namespace, name, reason, "{message}");
        } else {
            tracing::info!(kind, namespace, name, reason, "{message}");
        }
        let event = Event {
            type_: if warning { EventType::Warning } else { EventType::Normal },
            reason,
            note: Some(text::cut(message, LONGEST_NOTE)),
            action: "Reconcile".into(),
            secondary: None,
        };
        // A recorder folds Events of one reason into the first, losing their messages, so none is kept.
        let recorder = Recorder::new(self.client.clone(), "furrow".into());
        if let Err(error) = recorder.publish(&event, object).await {
            tracing::warn!(kind, namespace, name, "can't write an Event: {}", api_error::describe(&error));
        }
    }
}
