//! Hands each Event on to Flux's notification-controller. As in Flux, one that it doesn't take is lost.

use std::time::Duration;

use anyhow::Context;
use reqwest::{Client, StatusCode};
use serde_json::Value;
use tokio::sync::{Mutex, mpsc};
use url::Url;

use super::{outbound, payload};
use crate::events::Published;

const MOST_WAITING: usize = 1_000;
const TIME_LIMIT: Duration = Duration::from_secs(5);
const PAUSES: [Duration; 3] = [Duration::from_secs(1), Duration::from_secs(2), Duration::from_secs(4)];

pub struct Forwarder {
    url: Url,
    client: Client,
    sender: mpsc::Sender<Published>,
    waiting: Mutex<mpsc::Receiver<Published>>,
}

impl Forwarder {
    pub fn new(url: Url) -> anyhow::Result<Self> {
        let (sender, waiting) = mpsc::channel(MOST_WAITING);
        let client = outbound::client(|builder| builder.timeout(TIME_LIMIT)).context("can't set up TLS")?;
        Ok(Self { url, client, sender, waiting: Mutex::new(waiting) })
    }

    pub fn sender(&self) -> mpsc::Sender<Published> {
        self.sender.clone()
    }

    /// Runs until it is dropped.
    pub async fn run(&self) {
        let (mut waiting, mut was_failing) = (self.waiting.lock().await, false);
        while let Some(Published { object, notice, at }) = waiting.recv().await {
            let event = payload::flux_event(&object, notice, at);
            let mut result = self.post(&event).await;
            for pause in PAUSES {
                if !matches!(result, Err((_, true))) {
                    break;
                }
                tokio::time::sleep(pause).await;
                result = self.post(&event).await;
            }
            if let (Err((why, _)), false) = (&result, was_failing) {
                tracing::warn!("can't forward Events to --events-addr: {why}");
            }
            was_failing = result.is_err();
        }
    }

    /// An error says why, and whether to try again.
    async fn post(&self, event: &Value) -> Result<(), (String, bool)> {
        let reply = self.client.post(self.url.clone()).json(event).send().await;
        match reply.map_err(|error| (outbound::failure(&error).problem.message, true))?.status() {
            // It has had the same Event within five minutes.
            StatusCode::TOO_MANY_REQUESTS => Ok(()),
            status if status.is_success() => Ok(()),
            status => Err((format!("the receiver answered {status}"), status.is_server_error())),
        }
    }
}
