//! What Flux's source-controller shows to its consumers: CRDs, statuses and a file server.

use std::collections::HashMap;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex};

use axum::Router;
use axum::body::Body;
use axum::http::{StatusCode, Uri};
use flate2::Compression;
use flate2::write::GzEncoder;
use futures::{StreamExt, stream};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tokio::task::JoinHandle;

use super::super::stack::{MODULE, NAME, SCRIPT};
use crate::support::{Cluster, Namespace, Run, block_on, scratch};

#[derive(Clone)]
pub enum Reply {
    File(Vec<u8>),
    /// Sends a little, and then nothing.
    Stall,
}

pub struct FileServer {
    address: SocketAddr,
    replies: Arc<Mutex<HashMap<String, Reply>>>,
    requests: Arc<Mutex<Vec<String>>>,
    task: JoinHandle<()>,
}

impl FileServer {
    pub fn start() -> Self {
        let replies = Arc::<Mutex<HashMap<String, Reply>>>::default();
        let requests = Arc::<Mutex<Vec<String>>>::default();
        let (known, log) = (replies.clone(), requests.clone());
        let router = Router::new().fallback(move |uri: Uri| {
            let reply = known.lock().unwrap().get(uri.path()).cloned();
            log.lock().unwrap().push(uri.path().to_owned());
            std::future::ready(match reply {
                Some(Reply::File(bytes)) => Ok(Body::from(bytes)),
                Some(Reply::Stall) => {
                    Ok(Body::from_stream(stream::iter([std::io::Result::Ok("a little")]).chain(stream::pending())))
                }
                None => Err(StatusCode::NOT_FOUND),
            })
        });
        block_on(async {
            let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
            let address = listener.local_addr().unwrap();
            let task = tokio::spawn(async { axum::serve(listener, router).await.unwrap() });
            Self { address, replies, requests, task }
        })
    }

    pub fn serve(&self, path: &str, reply: Reply) {
        self.replies.lock().unwrap().insert(path.into(), reply);
    }

    pub fn requests(&self, path: &str) -> usize {
        self.requests.lock().unwrap().iter().filter(|it| *it == path).count()
    }

    /// A `status.artifact` for these bytes at this path, whether or not they are served.
    pub fn describe(&self, path: &str, revision: &str, bytes: &[u8]) -> Value {
        json!({
            "path": &path[1..], "url": format!("http://{}{path}", self.address), "revision": revision,
            "digest": format!("sha256:{}", hex::encode(Sha256::digest(bytes))), "size": bytes.len(),
            "lastUpdateTime": "2026-01-02T03:04:05Z",
        })
    }

    pub fn offer(&self, path: &str, revision: &str, bytes: &[u8]) -> Value {
        self.serve(path, Reply::File(bytes.to_vec()));
        self.describe(path, revision, bytes)
    }
}

impl Drop for FileServer {
    fn drop(&mut self) {
        self.task.abort();
    }
}

/// The Stack's module, with no entries for folders.
pub fn tarball(edition: &str) -> Vec<u8> {
    let mut archive = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::fast()));
    for (path, content) in [("infra/main.tf", MODULE), ("infra/made.sh", SCRIPT), ("infra/edition", edition)] {
        let mut header = tar::Header::new_gnu();
        header.set_mode(0o644);
        header.set_size(content.len() as u64);
        archive.append_data(&mut header, path, content.as_bytes()).unwrap();
    }
    archive.into_inner().unwrap().finish().unwrap()
}

pub fn install_crd(cluster: &Cluster, kind: &str, plural: &str) {
    let name = format!("{plural}.source.toolkit.fluxcd.io");
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    let crd = json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": {"name": name},
        "spec": {
            "group": "source.toolkit.fluxcd.io", "names": {"kind": kind, "plural": plural}, "scope": "Namespaced",
            "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema, "subresources": {"status": {}}}],
        },
    });
    let dir = scratch();
    std::fs::write(dir.path().join("crd.json"), crd.to_string()).unwrap();
    cluster.kubectl().args(["create", "--filename"]).arg(dir.path().join("crd.json")).succeeds();
    cluster.kubectl().args(["wait", "--for=condition=Established", "crd", &name]).succeeds();
}

pub fn create_source(ns: &Namespace, kind: &str) {
    ns.apply(
        json!({"apiVersion": "source.toolkit.fluxcd.io/v1", "kind": kind, "metadata": {"name": NAME}, "spec": {}}),
    );
}

pub fn set_status(ns: &Namespace, kind: &str, status: Value) {
    let patch = json!([{"op": "add", "path": "/status", "value": status}]).to_string();
    let path = format!("{kind}.v1.source.toolkit.fluxcd.io/{NAME}");
    ns.kubectl().args(["patch", &path, "--subresource=status", "--type=json", "--patch", &patch]).succeeds();
}

pub fn publish(ns: &Namespace, kind: &str, artifact: &Value) {
    set_status(ns, kind, json!({"artifact": artifact}));
}
