//! The proxy that `spec.proxySecretRef` names.

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::{Deserialize, Serialize};
use url::Url;

use super::reasons::UNSUPPORTED_FIELD;
use super::secret_keys::SecretKeys;
use crate::conditions::Problem;

/// Not `Debug`, since the URL holds the password.
#[derive(Clone, Serialize, Deserialize)]
pub struct Proxy {
    pub url: String,
}

impl Proxy {
    pub fn new(secret: &SecretKeys) -> Result<Self, Problem> {
        let address = secret.word("address")?.ok_or_else(|| secret.missing("address"))?;
        let invalid = || secret.problem("has an `address` that is not a URL such as http://proxy.example.com:3128");
        let mut url = Url::parse(&address).map_err(|_| invalid())?;
        match url.scheme() {
            "http" | "https" => {}
            scheme if scheme.starts_with("socks") && url.has_host() => {
                let fault = secret.problem("names a SOCKS proxy, which furrow can't use: give an HTTP(S) proxy");
                return Err(Problem::stall(UNSUPPORTED_FIELD, fault.message));
            }
            _ => return Err(invalid()),
        }
        let encode = |text: String| utf8_percent_encode(&text, NON_ALPHANUMERIC).to_string();
        if let Some(user) = secret.text("username")?.map(encode) {
            url.set_username(&user).map_err(|()| invalid())?;
        }
        if let Some(password) = secret.text("password")?.map(encode) {
            url.set_password(Some(&password)).map_err(|()| invalid())?;
        }
        Ok(Self { url: url.into() })
    }
}
