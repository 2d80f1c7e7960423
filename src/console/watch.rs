//! Which objects the console shows, and the one watch that keeps the board equal to them.

use std::collections::HashSet;
use std::convert::Infallible;
use std::pin::pin;
use std::time::Duration;

use axum::http::StatusCode;
use futures::StreamExt;
use kube::Client;
use kube::api::ListParams;
use kube::runtime::watcher::{self, Event, watcher};
use serde::Serialize;

use super::board::Board;
use super::views::Row;
use crate::object_key::ObjectKey;
use crate::steer::{self, Error, Right};

const PAUSE_AFTER_ERROR: Duration = Duration::from_secs(2);
/// A laptop that slept has a dead connection and no error. The watcher gives up on one that outlasts this.
const WATCH_SECONDS: u32 = 30;
const PULSE_EVERY: Duration = Duration::from_secs(5);
const PULSE_WITHIN: Duration = Duration::from_secs(10);

#[derive(Clone, Default, Serialize)]
pub struct Scope {
    /// `None` for all of them.
    pub namespace: Option<String>,
    pub selector: Option<String>,
}

impl Scope {
    /// Fails unless the kind is there, and the user may follow these objects.
    pub async fn check(&self, client: &Client) -> steer::Result<()> {
        let namespace = self.namespace.as_deref();
        for verb in ["list", "watch"] {
            Right { name: None, namespace, ..Right::on(verb, &ObjectKey::new("", "")) }.require(client).await?;
        }
        let params = ListParams { label_selector: self.selector.clone(), ..ListParams::default().limit(1) };
        let listed = steer::api(client, namespace).list_metadata(&params).await;
        listed.map(drop).map_err(|error| Error::api_of_kind("list the Terraform objects", &error))
    }

    pub(super) async fn mirror(&self, client: &Client, board: &Board) -> Infallible {
        loop {
            // A new watcher begins with a list, whose end shows that the trouble is over.
            let attempt = "follow the Terraform objects";
            board.set_trouble(tokio::select! {
                Some(error) = self.follow(client, board) => Error::api_of_kind(attempt, &error).message,
                () = until_silent(client) => format!("can't {attempt}: no answer in {} seconds", PULSE_WITHIN.as_secs()),
            });
            tokio::time::sleep(PAUSE_AFTER_ERROR).await;
        }
    }

    /// Until the API server can't be asked.
    async fn follow(&self, client: &Client, board: &Board) -> Option<kube::Error> {
        let config = watcher::Config::default().timeout(WATCH_SECONDS);
        let config = watcher::Config { label_selector: self.selector.clone(), ..config };
        let mut events = pin!(watcher(steer::api(client, self.namespace.as_deref()), config));
        let mut listed = HashSet::new();
        loop {
            match events.next().await? {
                Ok(Event::Init) => listed.clear(),
                Ok(Event::InitApply(raw)) => {
                    let row = Row::of(&raw.into());
                    listed.insert(row.key.clone());
                    board.put(row);
                }
                Ok(Event::InitDone) => board.listed(&listed),
                Ok(Event::Apply(raw)) => board.put(Row::of(&raw.into())),
                Ok(Event::Delete(raw)) => board.remove(&ObjectKey::of(&raw.metadata).to_string()),
                // A refusal to watch can also come as the first item of the watch.
                Err(
                    watcher::Error::InitialListFailed(error)
                    | watcher::Error::WatchStartFailed(error)
                    | watcher::Error::WatchFailed(error @ kube::Error::Api(_)),
                ) => return Some(error),
                Err(watcher::Error::WatchError(status)) if status.code != StatusCode::GONE => {
                    return Some(kube::Error::Api(status));
                }
                // A watch that was cut or has expired. The watcher goes on by itself.
                Err(_) => tokio::time::sleep(PAUSE_AFTER_ERROR).await,
            }
        }
    }
}

/// The watcher takes a cluster that says nothing for one where nothing happens.
async fn until_silent(client: &Client) {
    while tokio::time::timeout(PULSE_WITHIN, client.apiserver_version()).await.is_ok() {
        tokio::time::sleep(PULSE_EVERY).await;
    }
}
