//! Fresh keys and certificates for the local control plane.

use std::net::SocketAddr;

use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use rcgen::{
    BasicConstraints, CertificateParams, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair, KeyUsagePurpose,
};
use serde_json::json;

/// A certificate and its key, as PEM.
pub struct Identity {
    pub certificate: String,
    pub key: String,
}

pub struct Authority {
    pub certificate: String,
    issuer: Issuer<'static, KeyPair>,
}

impl Authority {
    pub fn new() -> Result<Self> {
        let mut params = named("furrow-dev-ca", &[])?;
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign];
        let key = new_key()?;
        Ok(Self { certificate: params.self_signed(&key)?.pem(), issuer: Issuer::new(params, key) })
    }

    pub fn api_server(&self) -> Result<Identity> {
        let params = named("kube-apiserver", &["127.0.0.1", "localhost"])?;
        self.issue(params, ExtendedKeyUsagePurpose::ServerAuth)
    }

    /// A kubeconfig with every right on the API server at `server`.
    pub fn admin_kubeconfig(&self, server: SocketAddr) -> Result<String> {
        let mut params = named("admin", &[])?;
        let subject = &mut params.distinguished_name;
        subject.push(DnType::OrganizationName, "system:masters");
        let admin = self.issue(params, ExtendedKeyUsagePurpose::ClientAuth)?;
        Ok(serde_yaml::to_string(&json!({
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "furrow-dev", "cluster": {
                "server": format!("https://{server}"),
                "certificate-authority-data": BASE64_STANDARD.encode(&self.certificate),
            }}],
            "users": [{"name": "admin", "user": {
                "client-certificate-data": BASE64_STANDARD.encode(admin.certificate),
                "client-key-data": BASE64_STANDARD.encode(admin.key),
            }}],
            "contexts": [{"name": "furrow-dev", "context": {
                "cluster": "furrow-dev", "user": "admin", "namespace": "default",
            }}],
            "current-context": "furrow-dev",
        }))?)
    }

    fn issue(&self, mut params: CertificateParams, purpose: ExtendedKeyUsagePurpose) -> Result<Identity> {
        params.extended_key_usages = vec![purpose];
        params.use_authority_key_identifier_extension = true;
        let key = new_key()?;
        Ok(Identity { certificate: params.signed_by(&key, &self.issuer)?.pem(), key: key.serialize_pem() })
    }
}

/// The API server checks the client's certificate at each request. With rcgen's default, P-384,
/// that is two fifths of all its work.
fn new_key() -> Result<KeyPair> {
    Ok(KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256)?)
}

fn named(name: &str, hosts: &[&str]) -> Result<CertificateParams> {
    let hosts: Vec<_> = hosts.iter().map(ToString::to_string).collect();
    let mut params = CertificateParams::new(hosts)?;
    params.distinguished_name.push(DnType::CommonName, name);
    Ok(params)
}
