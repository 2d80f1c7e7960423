//! What the controller proves itself with. It is kept in a Secret, which every replica follows, so that
//! runners outlive a restart and a failover.

use std::convert::Infallible;
use std::time::Duration;

use anyhow::Context;
use axum_server::tls_rustls::RustlsConfig;
use jiff::Timestamp;
use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use kube::api::ObjectMeta;
use kube::{Api, Client, ResourceExt};
use tokio::sync::watch;
use url::Url;

use super::RequestFailed;
use super::authority::Authority;
use crate::live::post_params;
use crate::{api_error, digest};

const SECRET: &str = "furrow-identity";
const CA: &str = "ca.crt";
const CA_KEY: &str = "ca.key";
const ENDORSEMENTS: &str = "endorsements.crt";
const ARTIFACT_TOKEN: &str = "artifact-token";
/// Asks for new content, and is removed by the write that stores it.
const ROTATE_ANNOTATION: &str = "furrow.dev/rotate";

const LOOK_EVERY: Duration = Duration::from_secs(5);
/// A certificate must outlast a few looks.
const SHORTEST_LIFE: Duration = Duration::from_secs(20);

pub struct Identity {
    pub tls: RustlsConfig,
    /// What a new runner is to trust.
    pub ca: watch::Sender<String>,
    pub artifact_token: watch::Sender<String>,
    store: Store,
    host: String,
    life: Duration,
    authority: Authority,
    issued_at: Timestamp,
}

impl Identity {
    /// Makes the Secret if it isn't there, and a certificate for the host in `url`, whose key is never stored.
    pub async fn load(client: &Client, namespace: &str, url: &Url, life: Duration) -> anyhow::Result<Self> {
        let host = url.host_str().context("--runner-url has no host")?.trim_matches(['[', ']']).to_owned();
        let store = Store { secrets: Api::namespaced(client.clone(), namespace), namespace: namespace.to_owned() };
        let (authority, token) = store.settle(None).await?;
        let (issued_at, life) = (Timestamp::now(), life.max(SHORTEST_LIFE));
        let tls = server_config(&authority, &host, issued_at, life).await.with_context(|| store.unusable())?;
        let (ca, artifact_token) = (watch::Sender::new(authority.certificate.clone()), watch::Sender::new(token));
        Ok(Self { tls, ca, artifact_token, store, host, life, authority, issued_at })
    }

    /// Follows the Secret, and renews the certificate. Open connections are left as they are.
    pub async fn follow(mut self) -> Infallible {
        let mut last_complaint = None;
        loop {
            tokio::time::sleep(LOOK_EVERY).await;
            // A renewal needs no API server, and must not wait for one.
            let read = tokio::time::timeout(self.life / 4, self.adopt_stored()).await;
            let read = read.context("the API server has not answered").flatten();
            let complaint = self.renew_if_due().await.and(read).err().map(|error| format!("{error:#}"));
            if let Some(why) = complaint.as_ref().filter(|_| complaint != last_complaint) {
                tracing::warn!("keeping the present certificate authority: {why}");
            }
            last_complaint = complaint;
        }
    }

    async fn adopt_stored(&mut self) -> anyhow::Result<()> {
        let (authority, token) = self.store.settle(Some(&self.authority)).await?;
        if authority != self.authority {
            self.serve_under(authority).await.with_context(|| self.store.unusable())?;
            tracing::info!("the certificate authority has been replaced");
        }
        self.artifact_token.send_replace(token);
        Ok(())
    }

    async fn renew_if_due(&mut self) -> anyhow::Result<()> {
        // A clock that was set back is as good a reason.
        if Timestamp::now().duration_since(self.issued_at).unsigned_abs() < self.life / 4 {
            return Ok(());
        }
        self.serve_under(self.authority.clone()).await
    }

    async fn serve_under(&mut self, authority: Authority) -> anyhow::Result<()> {
        let now = Timestamp::now();
        self.tls.reload_from_config(server_config(&authority, &self.host, now, self.life).await?.get_inner());
        self.ca.send_replace(authority.certificate.clone());
        (self.authority, self.issued_at) = (authority, now);
        Ok(())
    }
}

async fn server_config(by: &Authority, host: &str, now: Timestamp, life: Duration) -> anyhow::Result<RustlsConfig> {
    let issued = by.issue(host, now, life)?;
    Ok(RustlsConfig::from_pem(issued.chain.into(), issued.key.into()).await?)
}

struct Store {
    secrets: Api<Secret>,
    namespace: String,
}

impl Store {
    /// The authority and the artifact token, made anew if the Secret is gone or asks for that.
    /// Any replica may do so: only the first write succeeds.
    async fn settle(&self, in_use: Option<&Authority>) -> anyhow::Result<(Authority, String)> {
        let failed = |error| RequestFailed { attempt: format!("use Secret {}/{SECRET}", self.namespace), error };
        let written = match self.secrets.get_opt(SECRET).await.map_err(failed)? {
            Some(secret) if !secret.annotations().contains_key(ROTATE_ANNOTATION) => Ok(secret),
            Some(mut secret) => {
                let (former, _) = self.decode(&secret)?;
                secret.annotations_mut().remove(ROTATE_ANNOTATION);
                self.secrets.replace(SECRET, &post_params(), &refilled(secret, Some(&former))?).await
            }
            None => {
                let metadata = ObjectMeta { name: Some(SECRET.into()), ..ObjectMeta::default() };
                self.secrets.create(&post_params(), &refilled(Secret { metadata, ..Secret::default() }, in_use)?).await
            }
        };
        let secret = match written {
            Err(error) if api_error::is_conflict(&error) => self.secrets.get(SECRET).await,
            written => written,
        };
        self.decode(&secret.map_err(failed)?)
    }

    fn decode(&self, secret: &Secret) -> anyhow::Result<(Authority, String)> {
        let field = |key: &str| {
            let bytes = secret.data.as_ref().and_then(|data| data.get(key));
            let text = bytes.and_then(|bytes| String::from_utf8(bytes.0.clone()).ok()).filter(|text| !text.is_empty());
            text.with_context(|| {
                format!("Secret {}/{SECRET} has no {key}: delete it, and furrow makes a new one", self.namespace)
            })
        };
        let endorsements = field(ENDORSEMENTS).unwrap_or_default();
        Ok((Authority { certificate: field(CA)?, key: field(CA_KEY)?, endorsements }, field(ARTIFACT_TOKEN)?))
    }

    fn unusable(&self) -> String {
        format!("can't issue a certificate from Secret {}/{SECRET}", self.namespace)
    }
}

fn refilled(mut secret: Secret, former: Option<&Authority>) -> anyhow::Result<Secret> {
    let Authority { certificate, key, endorsements } = Authority::new(former)?;
    let fields =
        [(CA, certificate), (CA_KEY, key), (ENDORSEMENTS, endorsements), (ARTIFACT_TOKEN, digest::random_token())];
    let fields = fields.into_iter().filter(|(_, value)| !value.is_empty());
    secret.data = Some(fields.map(|(key, value)| (key.to_owned(), ByteString(value.into()))).collect());
    Ok(secret)
}
