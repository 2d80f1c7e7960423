//! What a Secret and a URL say about logging in to a server and trusting it.

use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use serde::{Deserialize, Serialize};

use super::address::Address;
use super::proxy::Proxy;
use super::reasons::{AUTHENTICATION_FAILED, INVALID_PROVIDER_CONFIGURATION, UNSUPPORTED_FIELD};
use super::secret_keys::SecretKeys;
use super::{github_app, known_hosts};
use crate::conditions::Problem;

/// Not `Debug`, so that it can't be logged.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub enum Login {
    #[default]
    Anonymous,
    Basic {
        user: String,
        password: String,
    },
    Bearer(String),
    Key {
        user: String,
        identity: String,
        passphrase: Option<String>,
    },
}

#[derive(Default)]
pub struct Credentials {
    pub login: Login,
    /// The lines for this server, in the form that libssh2 reads.
    pub known_hosts: Option<String>,
    /// PEM certificates to trust.
    pub authorities: Option<String>,
    pub proxy: Option<Proxy>,
}

impl Credentials {
    pub fn new(address: &Address, secret: Option<&SecretKeys>) -> Result<Self, Problem> {
        match secret {
            Some(secret) if secret.keys().any(|key| key.starts_with(github_app::KEY_PREFIX)) => {
                let fault = secret.problem("has a GitHub App's keys, but spec.provider is not `github`");
                Err(Problem::retry(INVALID_PROVIDER_CONFIGURATION, fault.message))
            }
            Some(secret) if address.is_ssh() => for_ssh(address, secret),
            Some(secret) => for_http(address, secret),
            None if address.is_ssh() => Err(Problem::retry(
                AUTHENTICATION_FAILED,
                "an SSH URL needs spec.secretRef, naming a Secret with `identity` and `known_hosts`",
            )),
            None => Ok(Self { login: basic(address.user.clone(), address.password.clone()), ..Self::default() }),
        }
    }

    /// What a Secret says about TLS, with no login.
    pub fn trusting(secret: &SecretKeys) -> Result<Self, Problem> {
        if let Some(key) = secret.keys().find(|key| ["tls.crt", "tls.key"].contains(key)) {
            let fault = format!("has `{key}`, but furrow can't present a client certificate: use a token or SSH");
            return Err(Problem::stall(UNSUPPORTED_FIELD, secret.problem(&fault).message));
        }
        Ok(Self { authorities: authorities(secret)?, ..Self::default() })
    }
}

fn for_ssh(address: &Address, secret: &SecretKeys) -> Result<Credentials, Problem> {
    let required = |key| secret.file(key)?.ok_or_else(|| secret.problem(&format!("has no `{key}`, which SSH needs")));
    let (identity, hosts) = (required("identity")?, required("known_hosts")?);
    if !identity.contains("PRIVATE KEY-----") {
        return Err(secret.problem("has an `identity` that is not a private key in OpenSSH or PEM format"));
    }
    let user = address.user.clone().or(secret.text("username")?).unwrap_or_else(|| "git".into());
    Ok(Credentials {
        login: Login::Key { user, identity, passphrase: secret.text("password")? },
        known_hosts: Some(known_hosts::for_server(&hosts, address.host(), address.port())),
        ..Credentials::default()
    })
}

fn for_http(address: &Address, secret: &SecretKeys) -> Result<Credentials, Problem> {
    let anonymous = Credentials::trusting(secret)?;
    if let Some(token) = secret.word("bearerToken")? {
        if address.user.is_some() || address.password.is_some() {
            return Err(secret.problem("has a `bearerToken`, so spec.url must have no user or password"));
        }
        if !token.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(
                secret.problem("has a `bearerToken` with a space, a line break or a letter outside ASCII in it")
            );
        }
        return Ok(Credentials { login: Login::Bearer(token), ..anonymous });
    }
    let login = match (secret.text("username")?, secret.text("password")?) {
        (None, None) if anonymous.authorities.is_none() => {
            return Err(
                secret.problem("has none of the keys for HTTP: `username`, `password`, `bearerToken`, `ca.crt`")
            );
        }
        (None, None) => basic(address.user.clone(), address.password.clone()),
        (None, Some(_)) if address.user.is_none() => return Err(secret.problem("has a `password` but no `username`")),
        (user, password) => basic(user.or_else(|| address.user.clone()), password),
    };
    Ok(Credentials { login, ..anonymous })
}

/// Some servers take a token as the user alone, and some as the password alone.
fn basic(user: Option<String>, password: Option<String>) -> Login {
    match (user, password) {
        (None, None) => Login::Anonymous,
        (user, password) => Login::Basic { user: user.unwrap_or_default(), password: password.unwrap_or_default() },
    }
}

fn authorities(secret: &SecretKeys) -> Result<Option<String>, Problem> {
    for key in ["ca.crt", "caFile"] {
        let Some(pem) = secret.file(key)? else { continue };
        // OpenSSL would pass over a file that it can't read, and then blame the server.
        return match CertificateDer::pem_slice_iter(pem.as_bytes()).collect::<Result<Vec<_>, _>>() {
            Ok(certificates) if !certificates.is_empty() => Ok(Some(pem)),
            _ => Err(secret.problem(&format!("has a `{key}` that is not a PEM certificate"))),
        };
    }
    Ok(None)
}

#[cfg(test)]
mod tests {
    use super::*;

    const KEY: &str = "-----BEGIN PRIVATE KEY-----\nAAAA\n-----END PRIVATE KEY-----\n";
    const CERTIFICATE: &str = "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n";

    fn read(url: &str, keys: &[(&str, &str)]) -> Result<Credentials, Problem> {
        let secret = SecretKeys::of(keys);
        Credentials::new(&Address::parse(url).unwrap(), (!keys.is_empty()).then_some(&secret))
    }

    #[test]
    fn the_secret_comes_before_the_url() {
        for (url, keys, user, password) in [
            ("https://u:p@h/r", &[][..], "u", "p"),
            ("https://token@h/r", &[], "token", ""),
            ("https://u:p@h/r", &[("username", "a"), ("password", "b")], "a", "b"),
            ("https://h/r", &[("username", "\u{feff}a\r\n"), ("password", " b \n")], "a", " b "),
            ("https://u@h/r", &[("password", "b")], "u", "b"),
            ("https://u:p@h/r", &[("caFile", CERTIFICATE)], "u", "p"),
        ] {
            let expected = Login::Basic { user: user.into(), password: password.into() };
            assert!(read(url, keys).unwrap().login == expected, "{url} {keys:?}");
        }
        assert!(read("https://h/r", &[]).unwrap().login == Login::Anonymous);
    }

    #[test]
    fn a_key_is_tidied_and_its_user_is_git_by_default() {
        let edited = format!("\u{feff}{}", KEY.trim().replace('\n', "\r\n"));
        let keys = [("identity", &*edited), ("identity.pub", "x"), ("known_hosts", "x"), ("password", "open")];
        for (url, user) in [("ssh://h/r", "git"), ("ssh://me@h/r", "me")] {
            let expected = Login::Key { user: user.into(), identity: KEY.into(), passphrase: Some("open".into()) };
            assert!(read(url, &keys).unwrap().login == expected, "{url}");
        }
    }

    #[test]
    fn a_fault_names_its_key_and_is_retried() {
        for (url, keys, words) in [
            ("ssh://h/r", &[][..], "needs spec.secretRef"),
            ("ssh://h/r", &[("identity", KEY)], "no `known_hosts`"),
            ("ssh://h/r", &[("identity", ""), ("known_hosts", "x")], "no `identity`"),
            ("ssh://h/r", &[("identity", "ssh-ed25519 AAAA"), ("known_hosts", "x")], "not a private key"),
            ("https://h/r", &[("identity", KEY)], "none of the keys for HTTP"),
            ("https://h/r", &[("password", "p")], "no `username`"),
            ("https://h/r", &[("username", "u\0")], "`username` that is not UTF-8 text"),
            ("https://h/r", &[("ca.crt", "junk")], "`ca.crt` that is not a PEM certificate"),
            ("https://u@h/r", &[("bearerToken", "t")], "spec.url must have no user"),
            ("https://h/r", &[("bearerToken", "t\r\nHost: x")], "a line break"),
        ] {
            let Problem { reason, message, stalled } = read(url, keys).err().unwrap();
            assert!(!stalled && reason == AUTHENTICATION_FAILED && message.contains(words), "{words}: {message}");
        }
    }
}
