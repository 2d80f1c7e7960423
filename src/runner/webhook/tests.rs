use std::sync::{Arc, mpsc};

use axum::response::Redirect;
use axum::{Json, Router, routing};
use axum_server::tls_rustls::RustlsConfig;
use rustls::pki_types::PrivateKeyDer;
use rustls::server::WebPkiClientVerifier;
use serde_json::json;

use super::*;

fn hook(url: String, test: &str) -> Webhook {
    Webhook { url, test_expression: test.into(), ..Webhook::default() }
}

fn replies() -> Router {
    Router::new()
        .route("/", routing::post(async || Json(json!({"yes": true, "no": false, "why": "private"}))))
        .route("/created", routing::post(async || (StatusCode::CREATED, "private")))
        .route("/moved", routing::post(async || Redirect::temporary("/")))
        .route("/list", routing::post(async || r#"["private"]"#))
        .route("/large", routing::post(async || " ".repeat(LARGEST_REPLY + 1)))
        .route("/silent", routing::post(std::future::pending::<()>))
}

#[tokio::test]
async fn each_payload_has_its_shape_and_no_token() {
    let (sender, received) = mpsc::channel();
    let record = move |Json(body): Json<Value>| {
        sender.send(body).unwrap();
        async { "{}" }
    };
    let address = outbound::serve(Router::new().route("/", routing::post(record))).await;
    let hooks = [Payload::SpecAndPlan, Payload::SpecOnly, Payload::PlanOnly]
        .map(|payload| Webhook { payload, ..hook(format!("http://{address}"), " yes\n") });
    let object = json!({"spec": {"cloud": {"token": "t", "hostname": "h"}}, "status": {"old": 1}});
    consult(&hooks, &object, br#"{"p": 1}"#).await.unwrap();
    let spec = json!({"cloud": {"hostname": "h"}});
    assert_eq!(
        received.try_iter().collect::<Vec<_>>(),
        [json!({"spec": spec, "status": {"tfplan": {"p": 1}}}), json!({"spec": spec}), json!({"p": 1})]
    );
}

#[tokio::test]
async fn the_first_rejection_gives_its_message() {
    let url = format!("http://{}", outbound::serve(replies()).await);
    let rejects = Webhook { error_message_template: Some("too ${{ .why }}".into()), ..hook(url.clone(), "${{ .no }}") };
    let hooks = [hook(url.clone(), "${{ .yes }}"), rejects, hook(url, "no")];
    assert_eq!(consult(&hooks, &json!({}), b"{}").await, Ok(Verdict::Rejected("too private".into())));
}

#[tokio::test]
async fn bad_replies_fail_without_being_quoted() {
    let address = outbound::serve(replies()).await;
    for (path, test, cause) in [
        ("", "no", "rejected the plan"),
        ("", "${{ .why }}", "none of true"),
        ("", "${{ .gone }}", "key: gone"),
        ("created", "yes", "status 201"),
        ("moved", "yes", "status 307"),
        ("list", "yes", "not a JSON object"),
        ("large", "yes", "larger than"),
    ] {
        let hooks = [hook(format!("http://{address}/{path}?private"), test)];
        let error = match consult(&hooks, &json!({}), b"{}").await {
            Ok(Verdict::Passed) => panic!("it passed"),
            Ok(Verdict::Rejected(message)) | Err(message) => message,
        };
        assert!(error.contains(cause) && !error.contains("private"), "{error}");
    }
    let hooks = [hook(format!("http://{address}/silent"), "yes")];
    let late = consult_with(&hooks, &json!({}), b"{}", Path::new(""), Duration::from_millis(200)).await;
    assert!(late.unwrap_err().ends_with("no answer in time"));
}

#[tokio::test]
async fn tls_uses_the_files_for_the_host() {
    let [server, own] = ["127.0.0.1", "runner"].map(|name| rcgen::generate_simple_self_signed([name.into()]).unwrap());
    let provider = outbound::tls_provider().await;
    let builder =
        rustls::ServerConfig::builder_with_provider(provider.clone()).with_safe_default_protocol_versions().unwrap();
    let mut clients = rustls::RootCertStore::empty();
    clients.add(own.cert.der().clone()).unwrap();
    let key = PrivateKeyDer::try_from(server.signing_key.serialize_der()).unwrap();
    let config = builder
        .with_client_cert_verifier(
            WebPkiClientVerifier::builder_with_provider(clients.into(), provider).build().unwrap(),
        )
        .with_single_cert(vec![server.cert.der().clone()], key)
        .unwrap();
    let handle = axum_server::Handle::new();
    let any_port = std::net::SocketAddr::from(([127, 0, 0, 1], 0));
    let serving = axum_server::bind_rustls(any_port, RustlsConfig::from_config(Arc::new(config)));
    tokio::spawn(serving.handle(handle.clone()).serve(replies().into_make_service()));
    let hooks = [hook(format!("https://{}", handle.listening().await.unwrap()), "${{ .yes }}")];

    let root = tempfile::tempdir().unwrap();
    let folder = root.path().join("127.0.0.1");
    fs::create_dir(&folder).unwrap();
    let ask = async || consult_with(&hooks, &json!({}), b"{}", root.path(), TIME_LIMIT).await;
    assert!(ask().await.unwrap_err().contains("TLS"));
    fs::write(folder.join("ca.crt"), server.cert.pem()).unwrap();
    assert!(ask().await.is_err());
    fs::write(folder.join("tls.crt"), own.cert.pem().trim_end()).unwrap();
    assert!(ask().await.unwrap_err().contains("only one of"));
    fs::write(folder.join("tls.key"), own.signing_key.serialize_pem()).unwrap();
    assert_eq!(ask().await, Ok(Verdict::Passed));
}
