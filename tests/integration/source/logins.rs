//! Bearer tokens, proxies and GitHub Apps.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use axum::extract::Request;
use axum::http::StatusCode;
use axum::routing::any;
use axum::{Json, Router};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use ring::signature::{RSA_PKCS1_2048_8192_SHA256, RsaKeyPair, UnparsedPublicKey};
use rustls::pki_types::PrivatePkcs1KeyDer;
use rustls::pki_types::pem::PemObject;

use super::*;
use crate::support::{HttpOptions, Proxy, SshKey};

fn over_tls(options: HttpOptions) -> (Namespace, Repo) {
    let repo = Repo::http_with(HttpOptions { tls: true, ..options });
    repo.commit(&[("main.tf", "")]);
    (Cluster::shared().namespace(), repo)
}

#[test]
fn a_bearer_token_logs_in_and_stays_with_its_host() {
    let (ns, repo) = over_tls(HttpOptions { bearer: Some("s3cret-token"), ..Default::default() });
    let authority = ("ca.crt", repo.http_server().certificate());
    ns.apply_secret("git", &[authority, ("bearerToken", "s3cret-but-wrong")]);
    apply(&ns, &repo.url(), with_secret());
    ns.wait_failed(KIND, NAME, "refused the Secret's `bearerToken`");
    ns.apply_secret("git", &[authority, ("bearerToken", "s3cret-token\r\n"), ("username", "hidden")]);
    ns.wait_ready(KIND, NAME);

    let other = Repo::http_with(HttpOptions { tls: true, ..Default::default() });
    let both = [&repo, &other].map(|repo| repo.http_server().certificate()).concat();
    ns.apply_secret("git", &[("ca.crt", &both), ("bearerToken", "s3cret-token")]);
    repo.http_server().behave(Behaviour::Redirect(other.url().replace("127.0.0.1", "localhost")));
    assert_poll_fails(&ns, "a login follows no redirect");
    assert_eq!(other.http_server().requests().with_credentials, 0);
    assert_never_shown(&ns, "s3cret");
}

#[test]
fn a_changed_secret_is_tried_at_once() {
    let (ns, repo) = over_tls(HttpOptions::default());
    let authority = ("ca.crt", repo.http_server().certificate());
    ns.apply_secret("git", &[authority, ("tls.crt", "c"), ("tls.key", "k")]);
    apply(&ns, &repo.url(), with_secret());
    ns.wait_failed(KIND, NAME, "can't present a client certificate");
    assert_eq!(condition(&ns.get(KIND, NAME), "Stalled").reason, "UnsupportedField");
    // Neither a stalled object nor a ready one has a poll due.
    ns.apply_secret("git", &[authority]);
    ns.wait_ready(KIND, NAME);
    ns.delete("Secret", "git");
    ns.wait_failed(KIND, NAME, r#"secrets "git" not found"#);
}

#[test]
fn a_proxy_carries_the_fetch() {
    let (ns, repo) = over_tls(HttpOptions::default());
    let proxy = Proxy::start(repo.http_server().address(), "me@work", "s3cret %41/:");
    let (address, user) = (("address", &*proxy.url), ("username", "me@work"));
    ns.apply_secret("git", &[("ca.crt", repo.http_server().certificate())]);
    apply(&ns, &repo.url(), json!({"secretRef": {"name": "git"}, "proxySecretRef": {"name": "proxy"}}));
    for (data, reason, words) in [
        (&[user][..], "AuthenticationFailed", r#"Secret "proxy" has no `address`"#),
        (&[("address", "localhost:1")], "AuthenticationFailed", "is not a URL"),
        (&[address, user, ("password", "s3cret-but-wrong")], "GitOperationFailed", "of spec.proxySecretRef"),
        (&[("address", &proxy.url.replace("http", "socks5"))], "UnsupportedField", "SOCKS"),
    ] {
        ns.apply_secret("proxy", data);
        assert_eq!(ns.wait_failed(KIND, NAME, words).reason, reason);
    }
    assert_eq!(repo.http_server().requests().listings, 0);
    ns.apply_secret("proxy", &[address, user, ("password", "s3cret %41/:\n")]);
    ns.wait_ready(KIND, NAME);
    assert!(proxy.tunnels() > 0);
    assert_never_shown(&ns, "s3cret");
}

/// GitHub's API for App 7, which the user `me` has installed as installation 42.
fn github(private_key: &str, issued: Arc<AtomicUsize>) -> Router {
    let key = PrivatePkcs1KeyDer::from_pem_slice(private_key.as_bytes()).unwrap();
    let public = RsaKeyPair::from_der(key.secret_pkcs1_der()).unwrap().public().as_ref().to_vec();
    let answer = move |request: Request| {
        let token = request.headers()["authorization"].to_str().unwrap().strip_prefix("Bearer ").unwrap();
        let (signed, signature) = token.rsplit_once('.').unwrap();
        let decode = |part| BASE64_URL_SAFE_NO_PAD.decode(part).unwrap();
        let claims: Value = serde_json::from_slice(&decode(signed.split_once('.').unwrap().1)).unwrap();
        let key = UnparsedPublicKey::new(&RSA_PKCS1_2048_8192_SHA256, &public);
        let now = jiff::Timestamp::now();
        let is_valid = key.verify(signed.as_bytes(), &decode(signature)).is_ok()
            && claims["iss"] == "7"
            && claims["iat"].as_i64().unwrap() <= now.as_second()
            && (1..=600).contains(&(claims["exp"].as_i64().unwrap() - now.as_second()));
        std::future::ready(match (request.method().as_str(), request.uri().path()) {
            _ if !is_valid => (StatusCode::UNAUTHORIZED, Json(json!({"message": "s3cret-reply"}))),
            ("GET", "/api/v3/users/me/installation") => (StatusCode::OK, Json(json!({"id": 42}))),
            ("POST", "/api/v3/app/installations/42/access_tokens") => {
                issued.fetch_add(1, Ordering::SeqCst);
                let end = now + jiff::SignedDuration::from_hours(1);
                (StatusCode::CREATED, Json(json!({"token": "s3cret-token", "expires_at": end})))
            }
            _ => (StatusCode::NOT_FOUND, Json(json!({"message": "s3cret-reply"}))),
        })
    };
    Router::new().route("/api/{*path}", any(answer))
}

#[test]
fn a_github_app_trades_its_key_for_a_token_and_keeps_that() {
    let key = SshKey::generate(&["-t", "rsa", "-b", "2048", "-m", "PEM", "-N", ""]).private;
    let issued = Arc::new(AtomicUsize::new(0));
    let (login, routes) = (Some(("x-access-token", "s3cret-token")), github(&key, issued.clone()));
    let (ns, repo) = over_tls(HttpOptions { login, routes, ..Default::default() });
    let (api, key) = (repo.url().replace("repo.git", "api/v3/"), key.trim().replace('\n', "\r\n"));
    let secret = |more: &[(&str, &str)]| {
        let usual =
            [("ca.crt", repo.http_server().certificate()), ("githubAppBaseURL", &api), ("githubAppPrivateKey", &key)];
        ns.apply_secret("git", &[&usual, more].concat());
    };
    let (app, installation) = (("githubAppID", "7\n"), ("githubAppInstallationID", "42"));
    secret(&[app, installation]);
    apply(&ns, &repo.url(), with_secret());
    assert_eq!(ns.wait_failed(KIND, NAME, "spec.provider is not `github`").reason, "InvalidProviderConfiguration");

    ns.patch(KIND, NAME, json!({"spec": {"provider": "github"}}));
    ns.wait_ready(KIND, NAME);
    assert_poll_succeeds(&ns);
    assert_eq!(issued.load(Ordering::SeqCst), 1);

    for (data, words) in [
        (&[installation][..], r#"Secret "git" has no `githubAppID`"#),
        (&[app], "exactly one of"),
        (&[("githubAppID", "8"), installation], "401 Unauthorized"),
        (&[app, ("githubAppInstallationOwner", "stranger")], "404 Not Found"),
    ] {
        secret(data);
        assert_eq!(ns.wait_failed(KIND, NAME, words).reason, "AuthenticationFailed");
    }
    assert_never_shown(&ns, "s3cret");

    let proxy = Proxy::start(repo.http_server().address(), "me", "word");
    ns.apply_secret("proxy", &[("address", &proxy.url), ("username", "me"), ("password", "word")]);
    ns.patch(KIND, NAME, json!({"spec": {"proxySecretRef": {"name": "proxy"}}}));
    assert_poll_fails(&ns, "404 Not Found");
    assert!(proxy.tunnels() > 0, "the API was called past the proxy");
    secret(&[app, ("githubAppInstallationOwner", "me")]);
    ns.wait_ready(KIND, NAME);
}
