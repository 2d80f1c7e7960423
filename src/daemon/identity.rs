//! What the controller proves itself with. It is kept in a Secret, so that runners outlive a restart.

use std::collections::BTreeMap;

use anyhow::{Context, anyhow};
use axum_server::tls_rustls::RustlsConfig;
use k8s_openapi::api::core::v1::Secret;
use kube::api::ObjectMeta;
use kube::{Api, Client};
use rcgen::{
    BasicConstraints, CertificateParams, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair, KeyUsagePurpose,
};
use url::Url;

use crate::live::post_params;
use crate::{api_error, digest};

const SECRET: &str = "furrow-identity";
const CA: &str = "ca.crt";
const CA_KEY: &str = "ca.key";
const ARTIFACT_TOKEN: &str = "artifact-token";

pub struct Identity {
    pub ca: String,
    ca_key: String,
    pub artifact_token: String,
}

impl Identity {
    /// Makes the Secret if it isn't there.
    pub async fn load(client: &Client, namespace: &str) -> anyhow::Result<Self> {
        let secrets = Api::<Secret>::namespaced(client.clone(), namespace);
        let secret = match secrets.get_opt(SECRET).await {
            Ok(Some(secret)) => Ok(secret),
            Ok(None) => match secrets.create(&post_params(), &new_secret()?).await {
                Err(error) if api_error::is_conflict(&error) => secrets.get(SECRET).await,
                created => created,
            },
            Err(error) => Err(error),
        };
        let secret = secret
            .map_err(|error| anyhow!("can't use Secret {namespace}/{SECRET}: {}", api_error::describe(&error)))?;
        let data = secret.data.unwrap_or_default();
        let field = |key: &str| {
            let text =
                data.get(key).and_then(|bytes| String::from_utf8(bytes.0.clone()).ok()).filter(|text| !text.is_empty());
            text.with_context(|| {
                format!("Secret {namespace}/{SECRET} has no {key}: delete it, and furrow makes a new one")
            })
        };
        Ok(Self { ca: field(CA)?, ca_key: field(CA_KEY)?, artifact_token: field(ARTIFACT_TOKEN)? })
    }

    /// Issues a certificate for the host that runners dial. Its key is never stored.
    pub async fn server_config(&self, url: &Url) -> anyhow::Result<RustlsConfig> {
        let host = url.host_str().context("--runner-url has no host")?.trim_matches(['[', ']']);
        let ca_key =
            KeyPair::from_pem(&self.ca_key).with_context(|| format!("can't read {CA_KEY} in Secret {SECRET}"))?;
        let mut params = CertificateParams::new([host.to_owned()])?;
        params.distinguished_name.push(DnType::CommonName, "furrow controller");
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        let key = KeyPair::generate()?;
        let certificate = params.signed_by(&key, &Issuer::new(authority(), ca_key))?;
        Ok(RustlsConfig::from_pem(certificate.pem().into(), key.serialize_pem().into()).await?)
    }
}

/// The name must never change: certificates are issued under it for authorities already stored.
fn authority() -> CertificateParams {
    let mut params = CertificateParams::default();
    params.distinguished_name.push(DnType::CommonName, "furrow");
    params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
    params.key_usages = vec![KeyUsagePurpose::KeyCertSign];
    params
}

fn new_secret() -> anyhow::Result<Secret> {
    let key = KeyPair::generate()?;
    let fields = [
        (CA, authority().self_signed(&key)?.pem()),
        (CA_KEY, key.serialize_pem()),
        (ARTIFACT_TOKEN, digest::random_token()),
    ];
    Ok(Secret {
        metadata: ObjectMeta { name: Some(SECRET.into()), ..ObjectMeta::default() },
        string_data: Some(BTreeMap::from(fields.map(|(key, value)| (key.to_owned(), value)))),
        ..Secret::default()
    })
}
