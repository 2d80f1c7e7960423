//! A proxy on loopback before a test's real API server, which disturbs the writes to a namespace as it is told.

use std::collections::HashMap;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Instant;
use std::{fs, io};

use axum::Router;
use axum::body::{Body, to_bytes};
use axum::extract::Request;
use axum::response::{IntoResponse, Response};
use axum::serve::ListenerExt;
use bytes::Bytes;
use futures::StreamExt;
use http::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE};
use http::{Method, StatusCode};
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::{Client, Config};
use serde_json::json;
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

use super::{Signal, block_on, send_signal};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// The write is made, and this process is killed before it hears of that.
    Kill(u32),
    /// The write is not made, and the answer is an error that says [`ApiProxy::REFUSAL`].
    Refuse,
    /// The write is made, and the connection breaks.
    LoseReply,
    /// There is no answer, and the write waits for [`ApiProxy::deliver_hung`].
    Hang,
    /// The write is made and answered, but not before the next [`ApiProxy::clear`].
    Stall,
}

/// Which writes a fault strikes.
#[derive(Clone, Copy, Debug)]
pub enum Aim {
    /// From 1.
    Nth(usize),
    /// Each whose path has this in it.
    Path(&'static str),
}

/// The writes to a namespace, each as its method and path.
#[derive(Clone, Default)]
pub struct Tally {
    pub writes: Vec<String>,
    pub struck: Vec<String>,
    pub last_write: Option<Instant>,
}

pub struct ApiProxy {
    shared: Arc<Shared>,
    task: JoinHandle<()>,
}

struct Shared {
    server: Client,
    /// The proxy has every right, and any local user can reach it.
    authorization: String,
    script: Mutex<Script>,
}

#[derive(Default)]
struct Script {
    faults: HashMap<String, (Fault, Aim)>,
    tallies: HashMap<String, Tally>,
    hung: Vec<http::Request<Bytes>>,
    /// Cancelled while the server is away.
    presence: CancellationToken,
    /// Cancelled to let the stalled writes go on.
    stall: CancellationToken,
}

impl ApiProxy {
    pub const REFUSAL: &str = "the test's proxy refuses this write";

    /// Stands before the server of `kubeconfig`, and writes a kubeconfig for itself to `proxied`.
    pub fn start(kubeconfig: &Path, proxied: &Path) -> Self {
        let token = format!("{:x}{:x}", getrandom::u64().unwrap(), getrandom::u64().unwrap());
        block_on(async {
            let (server, authorization) = (connect(kubeconfig).await, format!("Bearer {token}"));
            let shared = Arc::new(Shared { server, authorization, script: Mutex::default() });
            let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
            let config = json!({
                "apiVersion": "v1", "kind": "Config", "current-context": "proxy",
                "clusters": [{"name": "proxy", "cluster": {"server": format!("http://{}", listener.local_addr().unwrap())}}],
                "users": [{"name": "proxy", "user": {"token": token}}],
                "contexts": [{"name": "proxy", "context": {"cluster": "proxy", "user": "proxy", "namespace": "default"}}],
            });
            fs::write(proxied, config.to_string()).unwrap();

            let serving = shared.clone();
            let router = Router::new().fallback(async move |request: Request| serving.answer(request).await);
            let listener = listener.tap_io(|connection| drop(connection.set_nodelay(true)));
            Self { shared, task: tokio::spawn(async { axum::serve(listener, router).await.unwrap() }) }
        })
    }

    /// Counts the namespace's writes from zero, and strikes those that are aimed at.
    pub fn plant(&self, namespace: &str, fault: Fault, aim: Aim) {
        let mut script = self.shared.script();
        script.tallies.remove(namespace);
        script.faults.insert(namespace.to_owned(), (fault, aim));
    }

    pub fn tally(&self, namespace: &str) -> Tally {
        self.shared.script().tallies.get(namespace).cloned().unwrap_or_default()
    }

    /// Takes the namespace's fault away, and counts from zero. Gives the count up to now.
    pub fn clear(&self, namespace: &str) -> Tally {
        let mut script = self.shared.script();
        script.faults.remove(namespace);
        std::mem::take(&mut script.stall).cancel();
        script.tallies.remove(namespace).unwrap_or_default()
    }

    /// Sends on the writes that hung, however long ago their sender gave up. Gives their number.
    pub fn deliver_hung(&self) -> usize {
        let hung = std::mem::take(&mut self.shared.script().hung);
        let count = hung.len();
        for request in hung {
            block_on(self.shared.forward(request)).expect("the API server has not answered");
        }
        count
    }

    /// Ends every watch, and breaks the connection of every request from now on.
    pub fn go_away(&self) {
        self.shared.script().presence.cancel();
    }

    pub fn come_back(&self) {
        self.shared.script().presence = CancellationToken::new();
    }
}

impl Drop for ApiProxy {
    fn drop(&mut self) {
        self.go_away();
        self.task.abort();
    }
}

impl Shared {
    async fn answer(&self, request: Request) -> Response {
        if request.headers().get(AUTHORIZATION).is_none_or(|given| *given != *self.authorization) {
            return StatusCode::UNAUTHORIZED.into_response();
        }
        let (head, body) = request.into_parts();
        let Ok(body) = to_bytes(body, usize::MAX).await else { return broken() };
        let (request, presence) = (http::Request::from_parts(head, body), self.script().presence.clone());
        if presence.is_cancelled() {
            return broken();
        }
        let (fault, stall) = {
            let mut script = self.script();
            (script.count(request.method(), request.uri().path()), script.stall.clone())
        };
        match fault {
            None => match self.forward(request).await {
                Ok(response) => response
                    .map(|body| Body::from_stream(body.into_data_stream().take_until(presence.cancelled_owned()))),
                Err(_) => broken(),
            },
            Some(Fault::Kill(pid)) => {
                let _ = self.forward(request).await;
                send_signal(pid, Signal::KILL);
                broken()
            }
            Some(Fault::Stall) => {
                stall.cancelled().await;
                self.forward(request).await.unwrap_or_else(|_| broken())
            }
            Some(Fault::Refuse) => refusal(),
            Some(Fault::LoseReply) => {
                let _ = self.forward(request).await;
                broken()
            }
            Some(Fault::Hang) => {
                self.script().hung.push(request);
                std::future::pending().await
            }
        }
    }

    async fn forward(&self, request: http::Request<Bytes>) -> kube::Result<Response> {
        let mut onward = http::Request::builder().method(request.method()).uri(request.uri());
        for (name, value) in request.headers().iter().filter(|(name, _)| [ACCEPT, CONTENT_TYPE].contains(name)) {
            onward = onward.header(name, value);
        }
        let response = self.server.send(onward.body(request.into_body().into()).unwrap()).await?;
        Ok(response.map(Body::new))
    }

    fn script(&self) -> MutexGuard<'_, Script> {
        self.script.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Script {
    /// Counts a write, and gives the fault that strikes it. Counting by namespace leaves out the leader's Lease.
    fn count(&mut self, method: &Method, path: &str) -> Option<Fault> {
        let (namespace, rest) = path.split_once("/namespaces/")?.1.split_once('/').filter(|_| method != Method::GET)?;
        let (tally, write) = (self.tallies.entry(namespace.to_owned()).or_default(), format!("{method} {rest}"));
        tally.writes.push(write.clone());
        tally.last_write = Some(Instant::now());
        let (fault, _) = self.faults.get(namespace).filter(|(_, aim)| match aim {
            Aim::Nth(number) => tally.writes.len() == *number,
            Aim::Path(part) => path.contains(part),
        })?;
        tally.struck.push(write);
        Some(*fault)
    }
}

/// A body that fails makes the server close the connection.
fn broken() -> Response {
    Response::new(Body::from_stream(futures::stream::iter([Err::<Bytes, _>(io::Error::other("broken on purpose"))])))
}

/// With 500, since clients repeat a request by themselves after 429, 503 and 504.
fn refusal() -> Response {
    let status = json!({
        "apiVersion": "v1", "kind": "Status", "status": "Failure",
        "code": 500, "reason": "InternalError", "message": ApiProxy::REFUSAL,
    });
    (StatusCode::INTERNAL_SERVER_ERROR, axum::Json(status)).into_response()
}

async fn connect(kubeconfig: &Path) -> Client {
    let kubeconfig = Kubeconfig::read_from(kubeconfig).unwrap();
    let mut config = Config::from_custom_kubeconfig(kubeconfig, &KubeConfigOptions::default()).await.unwrap();
    (config.proxy_url, config.default_retry) = (None, false);
    config.try_into().unwrap()
}
