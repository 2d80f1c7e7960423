//! Clients for the API server, whose requests end in time and only while their fence is open.

use std::time::Duration;

use http::{Request, Response};
use kube::client::Body;
use kube::{Client, Config};
use tower::BoxError;

use crate::leader::Fence;

/// The longest that the API server waits for an admission webhook.
const TIME_LIMIT: Duration = Duration::from_secs(30);

/// Reads are fenced too, so that a former leader draws no conclusion from one.
pub fn connect(config: Config, fence: Fence) -> kube::Result<Client> {
    Ok(limit(Client::try_from(config)?, fence, TIME_LIMIT))
}

fn limit(inner: Client, fence: Fence, time_limit: Duration) -> Client {
    let namespace = inner.default_namespace().to_owned();
    let service = tower::service_fn(move |request| {
        let (inner, fence) = (inner.clone(), fence.clone());
        async move {
            let answer = tokio::time::timeout(time_limit, fence.guard(exchange(&inner, request))).await;
            Ok::<_, BoxError>(answer.map_err(|_| format!("the API server has not answered in {time_limit:?}"))???)
        }
    });
    Client::new(service, namespace)
}

/// Ends with the whole answer, or with the start of a watch.
async fn exchange(client: &Client, request: Request<Body>) -> kube::Result<Response<Body>> {
    let is_watch = request.uri().query().is_some_and(|query| query.split('&').any(|pair| pair == "watch=true"));
    let (head, body) = client.send(request).await?.into_parts();
    Ok(Response::from_parts(head, if is_watch { body } else { body.collect_bytes().await?.into() }))
}

#[cfg(test)]
mod tests {
    use futures::stream;

    use super::*;
    use crate::leader::Moment;

    #[tokio::test]
    async fn an_answer_that_stalls_is_given_up_unless_it_is_a_watch() {
        let stalls = async || axum::body::Body::from_stream(stream::pending::<std::io::Result<Vec<u8>>>());
        let fence = Fence::until(Moment::NEVER);
        let server = Client::new(axum::Router::new().fallback(stalls), "default");
        let client = limit(server, fence.clone(), Duration::from_secs(1));
        let get = async |path| client.send(Request::get(path).body(Body::empty()).unwrap()).await.map(drop);

        assert!(get("/pods").await.unwrap_err().to_string().contains("has not answered in 1s"));
        get("/pods?&watch=true").await.unwrap();
        fence.close();
        assert!(get("/pods?&watch=true").await.unwrap_err().to_string().contains("no longer the leader"));
    }
}
