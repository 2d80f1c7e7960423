//! Push hooks: a forge says that a repository has changed, and what follows it polls now.
//!
//! A hook only sets the annotation that asks for a reconcile. So any replica of any shard can take one,
//! and a hook can start nothing that polling wouldn't have.

mod nudge;
mod proof;
mod push;

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::body::Body;
use axum::extract::{Path, State};
use axum::http::{HeaderMap, StatusCode};
use axum::routing::post;
use futures::StreamExt;
use k8s_openapi::api::core::v1::Secret;
use kube::{Api, Client, ResourceExt};
use tokio::sync::Semaphore;
use tokio::time::{Instant, timeout, timeout_at};

use self::nudge::Nudges;
use self::proof::Proof;
use self::push::Push;
use crate::api::HOOK_LABEL;
use crate::api_error;
use crate::object_key::is_valid_name;

const LARGEST_BODY: usize = 3 << 20;
/// A sender that is cut off while it writes never sees the answer, so this much is read and dropped.
const MOST_READ: usize = 32 << 20;
const READING_TIME: Duration = Duration::from_secs(10);
/// Bounds the memory, and the reads of Secrets, that strangers can cause.
const AT_ONCE: usize = 16;

type Answer = (StatusCode, &'static str);

/// The same whatever is wrong, so that it says nothing of which Secrets exist.
const UNSIGNED: Answer = (
    StatusCode::UNAUTHORIZED,
    "the hook is not signed with the `token` of a Secret of this name that is labelled furrow.dev/hook=true\n",
);
const TOO_LARGE: Answer = (StatusCode::PAYLOAD_TOO_LARGE, "the body is over 3 MiB\n");
const TOO_SLOW: Answer = (StatusCode::REQUEST_TIMEOUT, "the body came too slowly\n");
const BUSY: Answer = (StatusCode::SERVICE_UNAVAILABLE, "the hook can't be checked now: try again\n");

struct Hooks {
    client: Client,
    nudges: Arc<Nudges>,
    turns: Semaphore,
}

pub fn router(client: Client) -> Router {
    let hooks = Hooks { nudges: Arc::new(Nudges::new(client.clone())), client, turns: Semaphore::new(AT_ONCE) };
    Router::new().route("/hook/{namespace}/{name}", post(receive)).with_state(Arc::new(hooks))
}

async fn receive(
    State(hooks): State<Arc<Hooks>>,
    Path((namespace, name)): Path<(String, String)>,
    headers: HeaderMap,
    body: Body,
) -> Result<Answer, Answer> {
    let Some(proof) = Proof::of(&headers) else {
        // It needs no memory, and so takes no turn from a real hook.
        return read(body, |_| {}).await.and(Err(UNSIGNED));
    };
    let _turn = timeout(READING_TIME, hooks.turns.acquire()).await.map_err(|_| BUSY)?;
    let mut bytes = Vec::new();
    read(body, |chunk| bytes.extend_from_slice(chunk)).await?;
    let token = hooks.token(&namespace, &name).await?;
    let Some(payload) = proof.open(&token, &bytes) else {
        tracing::warn!(namespace, name, "a hook is not signed with this Secret's token");
        return Err(UNSIGNED);
    };
    let push = Push::parse(&payload).ok_or((StatusCode::BAD_REQUEST, "the body is not a forge's JSON\n"))?;
    hooks.nudges.add(namespace, push);
    Ok((StatusCode::ACCEPTED, "accepted\n"))
}

async fn read(body: Body, mut keep: impl FnMut(&[u8])) -> Result<(), Answer> {
    let (mut chunks, mut size, deadline) = (body.into_data_stream(), 0, Instant::now() + READING_TIME);
    while size <= MOST_READ
        && let Some(chunk) = timeout_at(deadline, chunks.next()).await.map_err(|_| TOO_SLOW)?
    {
        let chunk = chunk.map_err(|_| (StatusCode::BAD_REQUEST, "the body was cut short\n"))?;
        size += chunk.len();
        if size <= LARGEST_BODY {
            keep(&chunk);
        }
    }
    if size > LARGEST_BODY { Err(TOO_LARGE) } else { Ok(()) }
}

impl Hooks {
    async fn token(&self, namespace: &str, name: &str) -> Result<Vec<u8>, Answer> {
        if !is_valid_name(namespace) || !is_valid_name(name) {
            return Err(UNSIGNED);
        }
        let found = Api::<Secret>::namespaced(self.client.clone(), namespace).get_opt(name).await.map_err(|error| {
            tracing::warn!(namespace, name, "can't read the Secret of a hook: {}", api_error::describe(&error));
            BUSY
        })?;
        let secret = found.filter(|secret| secret.labels().get(HOOK_LABEL).is_some_and(|value| value == "true"));
        let token = secret.and_then(|secret| Some(secret.data?.get("token")?.0.trim_ascii().to_vec()));
        token.filter(|token| !token.is_empty()).ok_or(UNSIGNED)
    }
}
