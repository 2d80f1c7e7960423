//! Trades a GitHub App's private key for an installation token.

use std::collections::HashMap;
use std::error::Error;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use jiff::{SignedDuration, Timestamp};
use reqwest::{Certificate, Client, Method, StatusCode, redirect};
use ring::rand::SystemRandom;
use ring::signature::{RSA_PKCS1_SHA256, RsaKeyPair};
use rustls::pki_types::PrivateKeyDer;
use rustls::pki_types::pem::PemObject;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::json;
use url::Url;

use super::credentials::Credentials;
use super::reasons::{AUTHENTICATION_FAILED, GIT_OPERATION_FAILED};
use super::secret_keys::SecretKeys;
use crate::conditions::Problem;
use crate::digest::Fingerprint;

pub const USER: &str = "x-access-token";
pub const KEY_PREFIX: &str = "githubApp";
const PUBLIC_API: &str = "https://api.github.com";
/// A token with less life left is not used for another poll.
const SPARE_LIFE: SignedDuration = SignedDuration::from_mins(10);
const LONGEST_REPLY: usize = 1 << 20;

pub struct App {
    id: String,
    installation: Installation,
    key: RsaKeyPair,
    api: Url,
    /// Covers the private key, so only a Secret that holds it finds a cached token.
    pub fingerprint: String,
}

enum Installation {
    Id(u64),
    Owner(String),
}

#[derive(Clone, Deserialize)]
struct Token {
    token: String,
    expires_at: Timestamp,
}

/// Tokens last an hour, and GitHub limits how many it issues.
#[derive(Default)]
pub struct Tokens(Mutex<HashMap<String, Token>>);

impl Tokens {
    pub async fn get(&self, app: &App, credentials: &Credentials, timeout: Duration) -> Result<String, Problem> {
        self.get_through(app, || client(credentials), timeout).await
    }

    pub async fn get_through(
        &self,
        app: &App,
        client: impl FnOnce() -> reqwest::Result<Client>,
        timeout: Duration,
    ) -> Result<String, Problem> {
        if let Some(cached) = self.fresh().get(&app.fingerprint) {
            return Ok(cached.token.clone());
        }
        let issued = tokio::time::timeout(timeout, app.new_token(client())).await;
        let token = issued.unwrap_or_else(|_| Err(format!("timed out after {timeout:?} (spec.timeout)").into()));
        let token = token.map_err(|Fault { cause, .. }| {
            Problem::retry(AUTHENTICATION_FAILED, format!("can't get a token for the GitHub App: {cause}"))
        })?;
        self.fresh().insert(app.fingerprint.clone(), token.clone());
        Ok(token.token)
    }

    /// After a failed fetch: the token may have been revoked, or be older than the App's right to the repository.
    pub fn review<T>(&self, fingerprint: Option<String>, fetched: &Result<T, Problem>) {
        if let (Some(fingerprint), Err(problem)) = (fingerprint, fetched)
            && problem.reason == GIT_OPERATION_FAILED
        {
            self.fresh().remove(&fingerprint);
        }
    }

    fn fresh(&self) -> MutexGuard<'_, HashMap<String, Token>> {
        let mut tokens = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        tokens.retain(|_, token| token.expires_at > Timestamp::now() + SPARE_LIFE);
        tokens
    }
}

/// It quotes no URL, which is a Secret's value, and no reply, which a tenant could use to read the
/// controller's network.
struct Fault {
    cause: String,
    not_found: bool,
}

impl From<String> for Fault {
    fn from(cause: String) -> Self {
        Self { cause, not_found: false }
    }
}

impl From<reqwest::Error> for Fault {
    fn from(error: reqwest::Error) -> Self {
        let error = error.without_url();
        let causes = std::iter::successors(Some(&error as &dyn Error), |error| (*error).source());
        causes.map(ToString::to_string).collect::<Vec<_>>().join(": ").into()
    }
}

impl App {
    pub fn new(secret: &SecretKeys) -> Result<Self, Problem> {
        let id = secret.word("githubAppID")?.ok_or_else(|| secret.missing("githubAppID"))?;
        let number = secret.word("githubAppInstallationID")?;
        let installation = match (number, secret.word("githubAppInstallationOwner")?) {
            (Some(number), None) => Installation::Id(
                number.parse().map_err(|_| secret.problem("has a `githubAppInstallationID` that is not a number"))?,
            ),
            (None, Some(owner)) => Installation::Owner(owner),
            _ => {
                return Err(secret
                    .problem("must have exactly one of `githubAppInstallationID` and `githubAppInstallationOwner`"));
            }
        };
        let pem = secret.file("githubAppPrivateKey")?.ok_or_else(|| secret.missing("githubAppPrivateKey"))?;
        let key = match PrivateKeyDer::from_pem_slice(pem.as_bytes()) {
            Ok(PrivateKeyDer::Pkcs1(key)) => RsaKeyPair::from_der(key.secret_pkcs1_der()).ok(),
            Ok(PrivateKeyDer::Pkcs8(key)) => RsaKeyPair::from_pkcs8(key.secret_pkcs8_der()).ok(),
            _ => None,
        };
        let key = key.ok_or_else(|| secret.problem("has a `githubAppPrivateKey` that is not an RSA key in PEM"))?;
        let api = Url::parse(secret.word("githubAppBaseURL")?.as_deref().unwrap_or(PUBLIC_API)).ok();
        let api = api.filter(|url| ["http", "https"].contains(&url.scheme()));
        let api = api.ok_or_else(|| secret.problem("has a `githubAppBaseURL` that is not an HTTP(S) URL"))?;
        let mut fingerprint = Fingerprint::default();
        for name in secret.keys().filter(|name| name.starts_with(KEY_PREFIX)) {
            fingerprint.add(name).add(secret.text(name)?.unwrap_or_default());
        }
        Ok(Self { id, installation, key, api, fingerprint: fingerprint.finish() })
    }

    async fn new_token(&self, client: reqwest::Result<Client>) -> Result<Token, Fault> {
        #[derive(Deserialize)]
        struct Found {
            id: u64,
        }
        let client = client?;
        let id = match &self.installation {
            Installation::Id(id) => *id,
            Installation::Owner(owner) => {
                let found: Found = match self.call(&client, Method::GET, &["orgs", owner, "installation"]).await {
                    Err(Fault { not_found: true, .. }) => {
                        self.call(&client, Method::GET, &["users", owner, "installation"]).await?
                    }
                    other => other?,
                };
                found.id
            }
        };
        self.call(&client, Method::POST, &["app", "installations", &id.to_string(), "access_tokens"]).await
    }

    async fn call<T: DeserializeOwned>(&self, client: &Client, method: Method, path: &[&str]) -> Result<T, Fault> {
        let mut url = self.api.clone();
        url.path_segments_mut().expect("an HTTP URL has a path").pop_if_empty().extend(path);
        let request = client.request(method, url).header("accept", "application/vnd.github+json");
        let mut response = request.bearer_auth(self.web_token()?).send().await?;
        let status = response.status();
        if !status.is_success() {
            let hint = match status {
                StatusCode::UNAUTHORIZED => ": check `githubAppID` and `githubAppPrivateKey`",
                StatusCode::NOT_FOUND => ": check the installation's id or owner, and `githubAppBaseURL`",
                _ => "",
            };
            return Err(Fault { cause: format!("the API answered {status}{hint}"), not_found: status == 404 });
        }
        let mut body = Vec::new();
        while body.len() < LONGEST_REPLY
            && let Some(chunk) = response.chunk().await?
        {
            body.extend(chunk);
        }
        serde_json::from_slice(&body)
            .map_err(|_| "the reply is not GitHub's: check `githubAppBaseURL`".to_owned().into())
    }

    /// GitHub allows ten minutes, and its clock may be behind.
    fn web_token(&self) -> Result<String, Fault> {
        let now = Timestamp::now().as_second();
        let parts = [json!({"alg": "RS256", "typ": "JWT"}), json!({"iss": self.id, "iat": now - 60, "exp": now + 300})];
        let signed = parts.map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
        let mut signature = vec![0; self.key.public().modulus_len()];
        let made = self.key.sign(&RSA_PKCS1_SHA256, &SystemRandom::new(), signed.as_bytes(), &mut signature);
        made.map_err(|_| "can't sign with `githubAppPrivateKey`".to_owned())?;
        Ok(format!("{signed}.{}", BASE64_URL_SAFE_NO_PAD.encode(signature)))
    }
}

fn client(credentials: &Credentials) -> reqwest::Result<Client> {
    let mut builder = Client::builder().user_agent("furrow").redirect(redirect::Policy::none()).no_proxy();
    if let Some(proxy) = &credentials.proxy {
        builder = builder.proxy(reqwest::Proxy::all(&proxy.url)?);
    }
    if let Some(authorities) = &credentials.authorities {
        builder = builder.tls_certs_merge(Certificate::from_pem_bundle(authorities.as_bytes())?);
    }
    builder.build()
}
