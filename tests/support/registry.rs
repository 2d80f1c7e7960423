//! A registry on loopback that stands in for both public ones. It signs the tools' providers, and counts downloads.
//!
//! ```ignore
//! let registry = Registry::start();
//! registry.publish("local", "2.9.0");
//! let cluster = registry.cluster(&[]);
//! stack.create(json!({"runnerPodTemplate": Registry::template("tofu", &[])}));
//! assert_eq!(registry.state().downloads, 1);
//! ```

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::Command;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;
use std::{fs, io};

use axum::body::Body;
use axum::http::header::{CONTENT_LENGTH, HOST, USER_AGENT};
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::response::{IntoResponse, Redirect, Response};
use axum::{Json, Router};
use flate2::write::GzEncoder;
use futures::{StreamExt, stream};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::io::AsyncReadExt;
use tokio::task::JoinHandle;

use super::pgp::PgpKey;
use super::{Cluster, Run, block_on, scratch, tools_dir};

const HOSTS: [&str; 2] = ["registry.opentofu.org", "registry.terraform.io"];
/// Without compression, which would take most of a test's time. Prints the checksum.
const ZIP: &str = "import hashlib, sys, zipfile
with zipfile.ZipFile(sys.argv[1], 'w') as archive: archive.write(sys.argv[2], sys.argv[3])
print(hashlib.sha256(open(sys.argv[1], 'rb').read()).hexdigest())";

pub struct Registry {
    pub url: String,
    state: Arc<Mutex<RegistryState>>,
    key: PgpKey,
    folder: TempDir,
    task: JoinHandle<()>,
}

/// What it has served, and how it misbehaves.
#[derive(Default)]
pub struct RegistryState {
    /// Packages that it began to send, to anyone, less those that it cut off.
    pub downloads: usize,
    /// Those of them that went to another client than the controller.
    pub direct_downloads: usize,
    /// Answers 503 to everything.
    pub is_down: bool,
    pub refuses_controller: bool,
    /// For providers. Modules are still served.
    pub refuses_runners: bool,
    /// How many downloads are yet to be cut off halfway.
    pub cuts: usize,
    /// No download ends while this is set.
    pub holds: bool,
    /// Sends packages with no `Content-Length`.
    pub hides_length: bool,
    /// Redirects downloads to itself under another name.
    pub redirects: bool,
    /// By type and version.
    pub packages: BTreeMap<(String, String), Package>,
}

#[derive(Clone)]
pub struct Package {
    pub file: PathBuf,
    pub checksum: String,
    pub signature: Vec<u8>,
    sums: String,
    document: Value,
}

impl Registry {
    /// It has one output, `word`.
    pub const MODULE: &str = "acme/greeting/local";

    pub fn start() -> Self {
        let state = Arc::<Mutex<RegistryState>>::default();
        let shared = state.clone();
        let router = Router::new().fallback(move |uri: Uri, headers: HeaderMap| answer(shared.clone(), uri, headers));
        let (address, task) = block_on(async {
            let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
            (listener.local_addr().unwrap(), tokio::spawn(async { axum::serve(listener, router).await.unwrap() }))
        });
        Self { url: format!("http://{address}"), state, key: PgpKey::generate(), folder: scratch(), task }
    }

    /// Publishes the tools' `hashicorp/NAME` under any `version`.
    pub fn publish(&self, name: &str, version: &str) -> Package {
        let mut binary = tools_dir().join("providers/registry.opentofu.org/hashicorp").join(name);
        while binary.is_dir() {
            binary = fs::read_dir(binary).unwrap().next().unwrap().unwrap().path();
        }
        let arch = if cfg!(target_arch = "aarch64") { "arm64" } else { "amd64" };
        let filename = format!("terraform-provider-{name}_{version}_linux_{arch}.zip");
        let (file, inside) = (self.folder.path().join(&filename), format!("terraform-provider-{name}_v{version}"));
        let zipped = Command::new("python3").args(["-c", ZIP]).arg(&file).arg(binary).arg(inside).succeeds();
        let (checksum, files) = (zipped.trim().to_owned(), format!("/files/{name}/{version}"));
        let sums = format!("{checksum}  {filename}\n");
        let document = json!({
            "protocols": ["5.0"], "os": "linux", "arch": arch, "filename": filename, "shasum": checksum,
            "download_url": format!("{files}/package.zip"),
            "shasums_url": format!("{}{files}/sums", self.url),
            "shasums_signature_url": format!("{}{files}/signature", self.url),
            "signing_keys": {"gpg_public_keys": [{"key_id": self.key.id(), "ascii_armor": self.key.armored()}]},
        });
        let package = Package { file, checksum, signature: self.key.sign(sums.as_bytes()), sums, document };
        self.state().packages.insert((name.to_owned(), version.to_owned()), package.clone());
        package
    }

    pub fn key_id(&self) -> String {
        self.key.id()
    }

    pub fn state(&self) -> MutexGuard<'_, RegistryState> {
        self.state.lock().unwrap()
    }

    /// The controller's flags that have both public registries reached at `url`.
    pub fn flags(url: &str) -> [String; 2] {
        HOSTS.map(|host| format!("--provider-registry={host}={url}"))
    }

    /// A cluster whose controller uses this registry, and has `more` flags.
    pub fn cluster(&self, more: &[&str]) -> Cluster {
        let flags = Self::flags(&self.url);
        Cluster::start_with(&[&flags.each_ref().map(String::as_str)[..], more].concat())
    }

    /// A `runnerPodTemplate` that picks the CLI, and drops the harness's mirror, which would win over the cache.
    pub fn template(engine: &str, more: &[(&str, &str)]) -> Value {
        let usual = [("FURROW_ENGINE", engine), ("TF_CLI_CONFIG_FILE", "")];
        let variables: BTreeMap<_, _> = usual.into_iter().chain(more.iter().copied()).collect();
        let env: Vec<_> = variables.iter().map(|(name, value)| json!({"name": name, "value": value})).collect();
        json!({"spec": {"env": env}})
    }
}

impl Drop for Registry {
    fn drop(&mut self) {
        self.task.abort();
    }
}

async fn answer(shared: Arc<Mutex<RegistryState>>, uri: Uri, headers: HeaderMap) -> Response {
    let is_controller = headers.get(USER_AGENT).is_some_and(|agent| agent == "furrow");
    let segments: Vec<_> = uri.path().split('/').skip(1).collect();
    let package = {
        let state = shared.lock().unwrap();
        let find = |name: &str, version: &str| state.packages.get(&(name.to_owned(), version.to_owned())).cloned();
        let is_refused = if is_controller { state.refuses_controller } else { state.refuses_runners };
        let found = match segments[..] {
            _ if state.is_down => return StatusCode::SERVICE_UNAVAILABLE.into_response(),
            ["v1", "modules", .., last] => return module(last),
            _ if is_refused => return StatusCode::FORBIDDEN.into_response(),
            ["v1", "providers", "hashicorp", name, "versions"] => {
                let versions = state.packages.keys().filter(|(published, _)| published == name);
                let versions: Vec<_> = versions.map(|(_, it)| json!({"version": it, "protocols": ["5.0"]})).collect();
                let status = if versions.is_empty() { StatusCode::NOT_FOUND } else { StatusCode::OK };
                return (status, Json(json!({"versions": versions}))).into_response();
            }
            ["v1", "providers", "hashicorp", name, version, "download", _, _] | ["files", name, version, _] => {
                find(name, version)
            }
            _ => None,
        };
        let Some(package) = found else { return StatusCode::NOT_FOUND.into_response() };
        let port = headers[HOST].to_str().unwrap().strip_prefix("127.0.0.1:").filter(|_| state.redirects);
        match (segments[segments.len() - 1], port) {
            ("sums", _) => return package.sums.into_response(),
            ("signature", _) => return package.signature.into_response(),
            ("package.zip", Some(port)) => {
                return Redirect::temporary(&format!("http://localhost:{port}{uri}")).into_response();
            }
            ("package.zip", None) => package,
            _ => return Json(package.document).into_response(),
        }
    };
    send(shared, package.file, is_controller).await
}

async fn send(shared: Arc<Mutex<RegistryState>>, file: PathBuf, is_controller: bool) -> Response {
    let (size, file) = (file.metadata().unwrap().len(), tokio::fs::File::open(file).await.unwrap());
    let mut state = shared.lock().unwrap();
    let is_cut = state.cuts > 0;
    if is_cut {
        state.cuts -= 1;
    } else {
        state.downloads += 1;
        state.direct_downloads += usize::from(!is_controller);
    }
    let file = file.take(if is_cut { size / 2 } else { size });
    let chunks = stream::unfold((file, shared.clone()), |(mut file, shared)| async move {
        // A byte now and then, since a client would give up on silence.
        let holds = shared.lock().unwrap().holds;
        if holds {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
        let mut chunk = vec![0; if holds { 1 } else { 1 << 20 }];
        let length = file.read(&mut chunk).await.unwrap();
        chunk.truncate(length);
        (length > 0).then_some((Ok(chunk), (file, shared)))
    });
    let body = Body::from_stream(chunks.chain(stream::iter(is_cut.then(|| Err(io::Error::other("cut off"))))));
    if state.hides_length { body.into_response() } else { ([(CONTENT_LENGTH, size.to_string())], body).into_response() }
}

fn module(last_segment: &str) -> Response {
    match last_segment {
        "versions" => Json(json!({"modules": [{"versions": [{"version": "1.0.0"}]}]})).into_response(),
        "download" => (StatusCode::NO_CONTENT, [("x-terraform-get", "./module.tar.gz")]).into_response(),
        _ => {
            let (text, mut header) = (r#"output "word" { value = "hello" }"#, tar::Header::new_gnu());
            header.set_size(text.len() as u64);
            header.set_mode(0o644);
            let mut archive = tar::Builder::new(GzEncoder::new(Vec::new(), flate2::Compression::fast()));
            archive.append_data(&mut header, "main.tf", text.as_bytes()).unwrap();
            archive.into_inner().unwrap().finish().unwrap().into_response()
        }
    }
}
