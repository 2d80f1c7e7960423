//! Serves artifacts to those who hold the controllers' token.

use std::sync::Arc;

use axum::Router;
use axum::body::Body;
use axum::extract::{Path, State};
use axum::http::header::{AUTHORIZATION, CONTENT_LENGTH, CONTENT_TYPE, WWW_AUTHENTICATE};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use subtle::ConstantTimeEq;
use tokio::fs::File;
use tokio_util::io::ReaderStream;

use super::Artifacts;
use crate::digest::Fingerprint;
use crate::object_key::ObjectKey;

struct Server {
    artifacts: Artifacts,
    token: String,
}

impl Artifacts {
    /// Answers `GET status.artifact.url` when it comes with `Authorization: Bearer` and the token or a pass.
    pub fn router(&self, token: String) -> Router {
        let server = Server { artifacts: self.clone(), token };
        Router::new().route("/gitrepository/{namespace}/{name}/{file}", get(download)).with_state(Arc::new(server))
    }
}

/// It opens one file. The token itself is never sent, as whoever can write a status chooses the URL.
pub fn pass(token: &str, key: &ObjectKey, file: &str) -> String {
    Fingerprint::default().add(&key.namespace).add(&key.name).add(file).finish_keyed(token)
}

async fn download(
    State(server): State<Arc<Server>>,
    Path((namespace, name, file)): Path<(String, String, String)>,
    headers: HeaderMap,
) -> Response {
    let given = headers.get(AUTHORIZATION).map_or(&[][..], |value| value.as_bytes());
    let key = ObjectKey::new(namespace, name);
    let is_given = |secret: &str| bool::from(given.ct_eq(format!("Bearer {secret}").as_bytes()));
    if !is_given(&server.token) && !is_given(&pass(&server.token, &key, &file)) {
        let why = "only furrow's controllers can download artifacts\n";
        return (StatusCode::UNAUTHORIZED, [(WWW_AUTHENTICATE, "Bearer")], why).into_response();
    }
    let found = stream(&server.artifacts, &key, &file).await;
    found.unwrap_or_else(|| (StatusCode::NOT_FOUND, "there is no such artifact\n").into_response())
}

async fn stream(artifacts: &Artifacts, key: &ObjectKey, name: &str) -> Option<Response> {
    let file = File::open(artifacts.named(key, name)?).await.ok()?;
    let length = file.metadata().await.ok()?.len();
    let headers = [(CONTENT_TYPE, "application/gzip".to_owned()), (CONTENT_LENGTH, length.to_string())];
    Some((headers, Body::from_stream(ReaderStream::with_capacity(file, 64 * 1024))).into_response())
}
