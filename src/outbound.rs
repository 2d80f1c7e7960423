//! HTTP to addresses that a tenant chose. Errors quote neither the address nor the reply.

use std::error::Error;
use std::io;

use reqwest::{Client, ClientBuilder};
use rustls::CertificateError;
use url::{Host, Url};

pub fn parse(url: &str) -> Result<Url, String> {
    let url = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    url.ok_or_else(|| "the address is not an http or https URL".to_owned())
}

pub fn client(url: &Url, configure: impl Fn(ClientBuilder) -> ClientBuilder) -> Result<Client, String> {
    // Like Go, never send loopback traffic to the environment's proxy.
    let local = match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        name => name == Some(Host::Domain("localhost")),
    };
    let builder = || configure(if local { Client::builder().no_proxy() } else { Client::builder() });
    // An image without CA roots fails the first build, though plain HTTP needs none.
    let built = builder().build().or_else(|error| match url.scheme() {
        "http" => builder().tls_certs_only([]).build(),
        _ => Err(error),
    });
    built.map_err(|error| format!("can't set up TLS: {}", error.source().unwrap_or(&error)))
}

pub fn describe(error: reqwest::Error) -> String {
    if error.is_timeout() {
        return "no answer in time".to_owned();
    }
    if error.is_redirect() {
        return "too many redirects".to_owned();
    }
    let mut next = error.source();
    while let Some(cause) = next {
        if let Some(tls) = cause.downcast_ref::<rustls::Error>() {
            return match tls {
                rustls::Error::InvalidCertificate(CertificateError::NotValidForNameContext { .. }) => {
                    "TLS: the certificate is for another name".to_owned()
                }
                other => format!("TLS: {other}"),
            };
        }
        if cause.to_string().starts_with("dns error") {
            return "the host name does not resolve".to_owned();
        }
        next = match cause.downcast_ref::<io::Error>() {
            Some(system) if system.raw_os_error().is_some() => return system.to_string(),
            // Its `source` skips the error that it wraps.
            Some(wrapper) => wrapper.get_ref().map(|inner| inner as &(dyn Error + 'static)),
            None => cause.source(),
        };
    }
    if error.is_connect() { "can't connect" } else { "the server gave no valid HTTP reply" }.to_owned()
}

/// Tests have no `main` to install the provider, so they borrow the one that axum-server picks.
#[cfg(test)]
pub async fn tls_provider() -> std::sync::Arc<rustls::crypto::CryptoProvider> {
    let made = rcgen::generate_simple_self_signed([]).unwrap();
    let (chain, key) = (vec![made.cert.der().to_vec()], made.signing_key.serialize_der());
    let config = axum_server::tls_rustls::RustlsConfig::from_der(chain, key).await.unwrap();
    let provider = config.get_inner().crypto_provider().clone();
    let _ = rustls::crypto::CryptoProvider::clone(&provider).install_default();
    provider
}

/// Serves on loopback until the test ends, and returns `host:port`.
#[cfg(test)]
pub async fn serve(router: axum::Router) -> String {
    tls_provider().await;
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap().to_string();
    tokio::spawn(async { axum::serve(listener, router).await });
    address
}
