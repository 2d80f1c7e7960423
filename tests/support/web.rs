//! Small HTTP servers on loopback: a state backend, and one that answers as it is told.

use std::net::SocketAddr;
use std::sync::{Arc, Mutex, MutexGuard};

use axum::Router;
use axum::http::{Method, StatusCode, Uri};
use serde_json::Value;
use tokio::task::JoinHandle;

use super::block_on;

/// Answers each request from `T`, until it is dropped.
pub struct Web<T> {
    pub address: SocketAddr,
    data: Arc<Mutex<T>>,
    task: JoinHandle<()>,
}

pub trait Answer: Default + Send + 'static {
    fn answer(&mut self, method: &str, path: &str, body: String) -> (u16, String);
}

impl<T: Answer> Web<T> {
    pub fn start() -> Self {
        let data = Arc::<Mutex<T>>::default();
        let shared = data.clone();
        let router = Router::new().fallback(async move |method: Method, uri: Uri, body: String| {
            let (status, body) = shared.lock().unwrap().answer(method.as_str(), uri.path(), body);
            (StatusCode::from_u16(status).unwrap(), body)
        });
        block_on(async {
            let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
            let address = listener.local_addr().unwrap();
            Self { address, data, task: tokio::spawn(async { axum::serve(listener, router).await.unwrap() }) }
        })
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    pub fn data(&self) -> MutexGuard<'_, T> {
        self.data.lock().unwrap()
    }
}

impl<T> Drop for Web<T> {
    fn drop(&mut self) {
        self.task.abort();
    }
}

#[derive(Default)]
pub struct Scripted {
    /// 200 with no body, if there is none.
    pub reply: Option<(u16, String)>,
    /// The path and body of each request.
    pub requests: Vec<(String, String)>,
}

impl Answer for Scripted {
    fn answer(&mut self, _: &str, path: &str, body: String) -> (u16, String) {
        self.requests.push((path.to_owned(), body));
        self.reply.clone().unwrap_or((200, String::new()))
    }
}

/// The other end of the CLI's `http` backend.
#[derive(Default)]
pub struct HttpBackend {
    pub state: Option<String>,
    pub lock: Option<Value>,
    pub refuses_writes: bool,
}

impl Answer for HttpBackend {
    fn answer(&mut self, method: &str, _: &str, body: String) -> (u16, String) {
        match (method, &self.lock) {
            ("GET", _) => return self.state.clone().map_or((404, String::new()), |state| (200, state)),
            ("POST", _) if self.refuses_writes => return (403, String::new()),
            ("POST", _) => self.state = Some(body),
            ("LOCK", Some(held)) => return (423, held.to_string()),
            ("LOCK", None) => self.lock = serde_json::from_str(&body).ok(),
            ("UNLOCK", _) => self.lock = None,
            _ => return (405, String::new()),
        }
        (200, String::new())
    }
}
