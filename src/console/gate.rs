//! Who gets an answer. The console acts with the user's rights, and any site that they visit can send it requests.

use axum::Json;
use axum::extract::{Request, State};
use axum::http::header::{AUTHORIZATION, HOST, ORIGIN};
use axum::http::{HeaderMap, HeaderValue, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use serde_json::json;
use subtle::ConstantTimeEq;

/// With any port, so that a tunnel works.
const LOOPBACK_HOSTS: [&str; 3] = ["127.0.0.1", "localhost", "[::1]"];

/// Trusted Types with no policy make the browser refuse to parse any string as HTML.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
    base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'";

const HEADERS: [(&str, &str); 6] = [
    ("content-security-policy", POLICY),
    ("cache-control", "no-store"),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    ("referrer-policy", "same-origin"),
    ("x-content-type-options", "nosniff"),
];

/// Every failure has this form. The page tells them apart by `kind`.
pub fn refusal(status: StatusCode, kind: &str, message: &str) -> Response {
    (status, Json(json!({"kind": kind, "message": message}))).into_response()
}

pub async fn guard(request: Request, next: Next) -> Response {
    let mut response = match foreignness(request.headers()) {
        Some(message) => refusal(StatusCode::FORBIDDEN, "Foreign", message),
        None => next.run(request).await,
    };
    for (name, value) in HEADERS {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}

pub async fn require_token(State(token): State<String>, request: Request, next: Next) -> Response {
    let given = request.headers().get(AUTHORIZATION).map(HeaderValue::as_bytes).unwrap_or_default();
    if bool::from(given.ct_eq(format!("Bearer {token}").as_bytes())) {
        return next.run(request).await;
    }
    refusal(StatusCode::UNAUTHORIZED, "NoToken", "this needs the token that the console printed when it started")
}

fn foreignness(headers: &HeaderMap) -> Option<&'static str> {
    // Another name that leads here is a site that has pointed its DNS at loopback.
    let host = headers.get(HOST).and_then(|host| host.to_str().ok()).unwrap_or_default();
    let name = host.rsplit_once(':').filter(|(_, port)| port.parse::<u16>().is_ok()).map_or(host, |(name, _)| name);
    if !LOOPBACK_HOSTS.contains(&name) {
        return Some("the console answers only as 127.0.0.1 or localhost");
    }
    let is_own = |origin: &HeaderValue| *origin == format!("http://{host}");
    (!headers.get_all(ORIGIN).iter().all(is_own)).then_some("the console answers only its own page")
}
