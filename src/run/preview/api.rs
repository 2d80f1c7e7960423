//! The part of the protocol that a preview's runner may use.

use std::sync::Arc;

use axum::body::Body;
use axum::extract::{FromRequestParts, Path, RawPathParams};
use axum::http::StatusCode;
use axum::http::request::Parts;
use axum::response::Response;
use axum::routing::{any, get, post, put};
use axum::{Extension, Json, Router};
use futures::StreamExt;
use tokio::time::Instant;
use tokio_util::io::ReaderStream;

use super::{Previews, Seat};
use crate::object_key::ObjectKey;
use crate::protocol::{Job, POLL_TIME};
use crate::providers::Cache;
use crate::run::api::{LARGEST_REPORT, runner_in};

impl Previews {
    pub fn router(self: Arc<Self>, providers: Arc<Cache>) -> Router {
        Router::new()
            .route("/preview/v1/{namespace}/{name}/providers/{*path}", get(provider).layer(Extension(providers)))
            .route("/preview/v1/{namespace}/{name}/next", post(next))
            .route("/preview/v1/{namespace}/{name}/runs/{run}/artifact", get(artifact))
            .route("/preview/v1/{namespace}/{name}/runs/{run}/view", put(discard))
            .route("/preview/v1/{namespace}/{name}/runs/{run}/log", put(discard))
            .route("/preview/v1/{namespace}/{name}/runs/{run}/cancellation", get(cancellation))
            .route("/preview/v1/{namespace}/{name}/runs/{run}/report", post(report))
            .route("/preview/v1/{namespace}/{name}/runs/{run}/{other}", any(async |_: Caller| StatusCode::GONE))
            .with_state(self)
    }
}

/// The runner of the preview in the path.
struct Caller {
    previews: Arc<Previews>,
    key: ObjectKey,
    seat: Arc<Seat>,
}

impl FromRequestParts<Arc<Previews>> for Caller {
    type Rejection = StatusCode;

    async fn from_request_parts(parts: &mut Parts, previews: &Arc<Previews>) -> Result<Self, StatusCode> {
        const DISMISSED: StatusCode = StatusCode::UNAUTHORIZED;
        let path = RawPathParams::from_request_parts(parts, previews).await.map_err(|_| DISMISSED)?;
        let mut path = path.iter().map(|(_, value)| value);
        let key = ObjectKey::new(path.next().ok_or(DISMISSED)?, path.next().ok_or(DISMISSED)?);
        let seat = previews.seats().get(&key).cloned().ok_or(DISMISSED)?;
        // A quick runner calls before its launch has been looked up.
        if *seat.runner.get().ok_or(StatusCode::SERVICE_UNAVAILABLE)? != runner_in(&parts.headers).ok_or(DISMISSED)? {
            return Err(DISMISSED);
        }
        Ok(Self { previews: previews.clone(), key, seat })
    }
}

async fn next(caller: Caller) -> Json<Job> {
    caller.seat.taken_at.get_or_init(Instant::now);
    Json(caller.seat.job.clone())
}

async fn artifact(caller: Caller) -> Result<Body, StatusCode> {
    let file = tokio::fs::File::open(&caller.seat.artifact).await.map_err(|_| StatusCode::GONE)?;
    Ok(Body::from_stream(ReaderStream::new(file)))
}

async fn provider(
    _: Caller,
    Extension(cache): Extension<Arc<Cache>>,
    Path((_, _, path)): Path<(String, String, String)>,
) -> Response {
    cache.answer(&path).await
}

/// A preview is stopped by ending its runner. An answer at once would only have it ask every second.
async fn cancellation(_: Caller) -> StatusCode {
    tokio::time::sleep(POLL_TIME).await;
    StatusCode::NO_CONTENT
}

/// Neither what a preview sees in a backend nor its log is the object's history.
async fn discard(_: Caller, body: Body) -> StatusCode {
    let mut chunks = body.into_data_stream();
    while let Some(Ok(_)) = chunks.next().await {}
    StatusCode::NO_CONTENT
}

async fn report(caller: Caller, body: Body) -> Result<StatusCode, StatusCode> {
    let upload = caller.previews.uploads.read(&caller.key, body, LARGEST_REPORT).await;
    let upload = upload.map_err(|_| StatusCode::SERVICE_UNAVAILABLE)?;
    let report = serde_json::from_slice(&upload.bytes).map_err(|_| StatusCode::SERVICE_UNAVAILABLE)?;
    // Before the answer, or the runner would ask for work and be given the same job.
    caller.previews.seats().remove(&caller.key);
    let _ = caller.seat.reports.try_send(report);
    Ok(StatusCode::NO_CONTENT)
}
