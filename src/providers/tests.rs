use std::sync::atomic::{AtomicUsize, Ordering};

use axum::http::Uri;
use axum::{Json, Router};
use clap::{Args as _, Command, FromArgMatches};
use serde_json::json;

use super::*;
use crate::digest::sha256;
use crate::outbound;

const CONTENT: &str = "a package";

#[tokio::test]
async fn fifty_cold_requests_make_one_download_and_other_registries_none() {
    static DOWNLOADS: AtomicUsize = AtomicUsize::new(0);
    let registry = async |uri: Uri| match uri.path() {
        "/package" => {
            DOWNLOADS.fetch_add(1, Ordering::Relaxed);
            CONTENT.into_response()
        }
        "/sums" => sha256(CONTENT).into_response(),
        _ => Json(json!({
            "download_url": "/package", "shasums_url": "/sums", "shasums_signature_url": "/sums",
            "shasum": sha256(CONTENT),
        }))
        .into_response(),
    };
    let address = outbound::serve(Router::new().fallback(registry)).await;
    let flag = format!("--provider-registry=registry.opentofu.org=http://{address}");
    let flags = Args::augment_args(Command::new("furrow")).get_matches_from(["furrow", &flag]);
    let folder = tempfile::tempdir().unwrap();
    let cache = Cache::open(&Args::from_arg_matches(&flags).unwrap(), folder.path().into(), Arc::default()).unwrap();
    let ask = async |host: &str| {
        let answer = cache.clone().answer(&format!("{host}/acme/thing/1.0.0/download/linux/amd64/package.zip")).await;
        (answer.status(), axum::body::to_bytes(answer.into_body(), usize::MAX).await.unwrap())
    };

    assert_eq!(ask("private.invalid").await.0, StatusCode::ACCEPTED);
    assert_eq!(DOWNLOADS.load(Ordering::Relaxed), 0);
    let answers = futures::future::join_all((0..50).map(|_| ask("registry.opentofu.org"))).await;
    assert_eq!(answers, vec![(StatusCode::OK, Bytes::from(CONTENT)); 50]);
    assert_eq!(DOWNLOADS.load(Ordering::Relaxed), 1);
}
