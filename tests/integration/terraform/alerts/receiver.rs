//! The other end of a Notifier.

use std::net::SocketAddr;

use axum::Router;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use serde_json::Value;
use tokio::sync::watch;
use tokio::task::JoinHandle;

use crate::support::{Run, block_on, eventually};
use crate::terraform::stack::Stack;

#[derive(Clone, Default, PartialEq)]
pub enum Reply {
    #[default]
    Accept,
    /// Until it is given another reply.
    Hang,
    Refuse(u16),
    /// Refuses only what has this word in it.
    RefuseWord(&'static str),
    /// 429, with these seconds in `Retry-After`.
    Limit(u32),
    Redirect(String),
}

#[derive(Default)]
struct Mailbox {
    reply: Reply,
    attempts: usize,
    accepted: Vec<Value>,
}

pub struct Receiver {
    address: SocketAddr,
    mailbox: watch::Sender<Mailbox>,
    task: JoinHandle<()>,
}

impl Receiver {
    pub fn start() -> Self {
        let mailbox = watch::Sender::<Mailbox>::default();
        let shared = mailbox.clone();
        let router = Router::new().fallback(async move |body: String| answer(&shared, body).await);
        block_on(async {
            let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
            let address = listener.local_addr().unwrap();
            Self { address, mailbox, task: tokio::spawn(async { axum::serve(listener, router).await.unwrap() }) }
        })
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    pub fn reply(&self, reply: Reply) {
        self.mailbox.send_modify(|mailbox| mailbox.reply = reply);
    }

    pub fn attempts(&self) -> usize {
        self.mailbox.borrow().attempts
    }

    pub fn accepted(&self) -> Vec<Value> {
        self.mailbox.borrow().accepted.clone()
    }

    /// Waits for as many alerts, asserts that they are all there are, and gives them.
    #[track_caller]
    pub fn wait_field(&self, field: &str, expected: &[&str]) -> Vec<Value> {
        let alerts =
            eventually(&format!("{expected:?}"), || Some(self.accepted()).filter(|it| it.len() >= expected.len()));
        assert_eq!(alerts.iter().map(|it| it[field].as_str().unwrap()).collect::<Vec<_>>(), expected, "{alerts:#?}");
        alerts
    }

    #[track_caller]
    pub fn wait_reasons(&self, expected: &[&str]) -> Vec<Value> {
        self.wait_field("reason", expected)
    }
}

impl Drop for Receiver {
    fn drop(&mut self) {
        self.task.abort();
    }
}

async fn answer(mailbox: &watch::Sender<Mailbox>, body: String) -> Response {
    mailbox.send_modify(|mailbox| mailbox.attempts += 1);
    let reply = mailbox.subscribe().wait_for(|mailbox| mailbox.reply != Reply::Hang).await.unwrap().reply.clone();
    match reply {
        Reply::Refuse(status) => (StatusCode::from_u16(status).unwrap(), "hush-reply").into_response(),
        Reply::RefuseWord(word) if body.contains(word) => StatusCode::BAD_REQUEST.into_response(),
        Reply::Limit(seconds) => {
            (StatusCode::TOO_MANY_REQUESTS, [("Retry-After", seconds.to_string())]).into_response()
        }
        Reply::Redirect(url) => (StatusCode::TEMPORARY_REDIRECT, [("Location", url)]).into_response(),
        _ => {
            mailbox.send_modify(|mailbox| mailbox.accepted.push(body.parse().unwrap()));
            StatusCode::ACCEPTED.into_response()
        }
    }
}

/// Does what the last line of a webhook's message says.
#[track_caller]
pub fn run_command(stack: &Stack, alert: &Value) {
    let command = alert["message"].as_str().unwrap().lines().last().unwrap();
    stack.cluster.kubectl().args(command.strip_prefix("kubectl ").unwrap().split(' ')).succeeds();
}
