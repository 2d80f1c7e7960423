//! `git http-backend` behind a small web server.

use std::net::{IpAddr, SocketAddr, TcpListener};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::{Arc, Mutex};

use axum::Router;
use axum::body::Bytes;
use axum::extract::State;
use axum::http::header::{AUTHORIZATION, CONTENT_TYPE, WWW_AUTHENTICATE};
use axum::http::request::Parts;
use axum::http::{Method, StatusCode};
use axum::response::{IntoResponse, Redirect, Response};
use axum_server::Handle;
use axum_server::tls_rustls::RustlsConfig;
use base64::prelude::{BASE64_STANDARD, Engine};
use tokio::io::AsyncWriteExt;

use super::block_on;
use super::git::{BARE_NAME, LOOPBACK, git};

pub struct HttpOptions {
    pub ip: IpAddr,
    /// The user and password that it asks for.
    pub login: Option<(&'static str, &'static str)>,
    /// The token that it asks for instead.
    pub bearer: Option<&'static str>,
    /// What it serves besides Git.
    pub routes: Router,
    /// Serves HTTPS, with [`HttpServer::certificate`].
    pub tls: bool,
}

impl Default for HttpOptions {
    fn default() -> Self {
        Self { ip: LOOPBACK, login: None, bearer: None, routes: Router::new(), tls: false }
    }
}

/// How the server answers those who have logged in.
#[derive(Clone, Default)]
pub enum Behaviour {
    #[default]
    Serve,
    /// 503.
    Unavailable,
    /// Takes each request and never answers.
    Silent,
    /// Sends clients to the repository at this URL.
    Redirect(String),
    /// 400 for a fetch with a depth.
    RefuseShallow,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Requests {
    /// For the list of refs, by a client that was let in.
    pub listings: usize,
    /// For objects, by a client that was let in. One fetch can make two.
    pub downloads: usize,
    /// Those that came with credentials, right or wrong.
    pub with_credentials: usize,
}

pub struct HttpServer {
    address: SocketAddr,
    certificate: Option<String>,
    backend: Arc<Backend>,
    handle: Handle<SocketAddr>,
}

struct Backend {
    root: PathBuf,
    authorization: Option<String>,
    behaviour: Mutex<Behaviour>,
    requests: Mutex<Requests>,
}

impl HttpServer {
    pub(super) fn start(root: &Path, options: HttpOptions) -> Self {
        let basic = |(user, password)| format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{password}")));
        let backend = Arc::new(Backend {
            root: root.to_owned(),
            authorization: options.login.map(basic).or(options.bearer.map(|token| format!("Bearer {token}"))),
            behaviour: Mutex::default(),
            requests: Mutex::default(),
        });
        let listener = TcpListener::bind((options.ip, 0)).unwrap();
        listener.set_nonblocking(true).unwrap();
        let (address, handle) = (listener.local_addr().unwrap(), Handle::new());
        let service =
            Router::new().fallback(answer).with_state(backend.clone()).merge(options.routes).into_make_service();
        let certificate = block_on(async {
            if !options.tls {
                tokio::spawn(axum_server::from_tcp(listener).unwrap().handle(handle.clone()).serve(service));
                return None;
            }
            let identity = rcgen::generate_simple_self_signed([options.ip.to_string()]).unwrap();
            let (certificate, key) = (identity.cert.pem(), identity.signing_key.serialize_pem());
            let config = RustlsConfig::from_pem(certificate.clone().into(), key.into()).await.unwrap();
            tokio::spawn(axum_server::from_tcp_rustls(listener, config).unwrap().handle(handle.clone()).serve(service));
            Some(certificate)
        });
        Self { address, certificate, backend, handle }
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    pub fn url(&self) -> String {
        let scheme = if self.certificate.is_some() { "https" } else { "http" };
        format!("{scheme}://{}/{BARE_NAME}", self.address)
    }

    /// A Secret's `ca.crt`.
    #[track_caller]
    pub fn certificate(&self) -> &str {
        self.certificate.as_ref().expect("it serves plain HTTP")
    }

    pub fn behave(&self, behaviour: Behaviour) {
        *self.backend.behaviour.lock().unwrap() = behaviour;
    }

    pub fn requests(&self) -> Requests {
        *self.backend.requests.lock().unwrap()
    }
}

impl Drop for HttpServer {
    fn drop(&mut self) {
        self.handle.shutdown();
    }
}

async fn answer(State(backend): State<Arc<Backend>>, request: Parts, body: Bytes) -> Response {
    if !backend.admits(&request) {
        return (StatusCode::UNAUTHORIZED, [(WWW_AUTHENTICATE, "Basic realm=\"git\"")]).into_response();
    }
    let behaviour = backend.behaviour.lock().unwrap().clone();
    match behaviour {
        Behaviour::Unavailable => StatusCode::SERVICE_UNAVAILABLE.into_response(),
        Behaviour::Silent => std::future::pending().await,
        Behaviour::Redirect(url) => {
            Redirect::temporary(&request.uri.to_string().replace(&format!("/{BARE_NAME}"), &url)).into_response()
        }
        Behaviour::RefuseShallow if String::from_utf8_lossy(&body).contains("deepen 1") => {
            StatusCode::BAD_REQUEST.into_response()
        }
        Behaviour::Serve | Behaviour::RefuseShallow => backend.run(&request, &body).await,
    }
}

impl Backend {
    /// Checks a request's credentials, and counts it.
    fn admits(&self, request: &Parts) -> bool {
        let given = request.headers.get(AUTHORIZATION);
        let admitted = self.authorization.as_ref().is_none_or(|wanted| given.is_some_and(|given| given == wanted));
        let mut requests = self.requests.lock().unwrap();
        requests.with_credentials += usize::from(given.is_some());
        requests.listings += usize::from(admitted && request.method == Method::GET);
        requests.downloads += usize::from(admitted && request.method == Method::POST);
        admitted
    }

    async fn run(&self, request: &Parts, body: &[u8]) -> Response {
        let header = |name: &str| request.headers.get(name).map_or("", |value| value.to_str().unwrap());
        let mut command = tokio::process::Command::from(git(&self.root));
        command.arg("http-backend").env("GIT_PROJECT_ROOT", &self.root).envs([
            ("GIT_HTTP_EXPORT_ALL", "1"),
            ("REQUEST_METHOD", request.method.as_str()),
            ("PATH_INFO", request.uri.path()),
            ("QUERY_STRING", request.uri.query().unwrap_or_default()),
            ("CONTENT_TYPE", header(CONTENT_TYPE.as_str())),
            ("HTTP_CONTENT_ENCODING", header("content-encoding")),
        ]);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).kill_on_drop(true);
        // The folder is gone if the test has ended.
        let Ok(mut child) = command.spawn() else { return StatusCode::GONE.into_response() };
        let _ = child.stdin.take().unwrap().write_all(body).await;
        from_cgi(&child.wait_with_output().await.unwrap().stdout)
    }
}

fn from_cgi(output: &[u8]) -> Response {
    let Some(end) = output.windows(4).position(|window| window == b"\r\n\r\n") else {
        return StatusCode::BAD_GATEWAY.into_response();
    };
    let headers = str::from_utf8(&output[..end]).unwrap().lines().filter_map(|line| line.split_once(": "));
    let response = headers.fold(Response::builder(), |response, (name, value)| match name {
        "Status" => response.status(&value[..3]),
        _ => response.header(name, value),
    });
    response.body(output[end + 4..].to_vec().into()).unwrap()
}
