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
use crate::object_key::ObjectKey;

struct Server {
    artifacts: Artifacts,
    authorization: String,
}

impl Artifacts {
    /// Answers `GET status.artifact.url` when it comes with `Authorization: Bearer <token>`.
    pub fn router(&self, token: String) -> Router {
        let server = Server { artifacts: self.clone(), authorization: format!("Bearer {token}") };
        Router::new().route("/gitrepository/{namespace}/{name}/{file}", get(download)).with_state(Arc::new(server))
    }
}

async fn download(
    State(server): State<Arc<Server>>,
    Path((namespace, name, file)): Path<(String, String, String)>,
    headers: HeaderMap,
) -> Response {
    let given = headers.get(AUTHORIZATION).map_or(&[][..], |value| value.as_bytes());
    if !bool::from(given.ct_eq(server.authorization.as_bytes())) {
        let why = "only furrow's controllers can download artifacts\n";
        return (StatusCode::UNAUTHORIZED, [(WWW_AUTHENTICATE, "Bearer")], why).into_response();
    }
    let found = stream(&server.artifacts, &ObjectKey::new(namespace, name), &file).await;
    found.unwrap_or_else(|| (StatusCode::NOT_FOUND, "there is no such artifact\n").into_response())
}

async fn stream(artifacts: &Artifacts, key: &ObjectKey, name: &str) -> Option<Response> {
    let file = File::open(artifacts.named(key, name)?).await.ok()?;
    let length = file.metadata().await.ok()?.len();
    let headers = [(CONTENT_TYPE, "application/gzip".to_owned()), (CONTENT_LENGTH, length.to_string())];
    Some((headers, Body::from_stream(ReaderStream::with_capacity(file, 64 * 1024))).into_response())
}
