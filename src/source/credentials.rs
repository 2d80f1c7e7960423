//! What a Secret and a URL say about logging in to a server and trusting it.

use std::collections::BTreeMap;

use k8s_openapi::ByteString;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use serde::{Deserialize, Serialize};

use super::address::Address;
use super::known_hosts;
use super::reasons::AUTHENTICATION_FAILED;
use crate::conditions::Problem;

/// Keys that mean something to Flux, and that this release can't honour.
const UNSUPPORTED_KEYS: [&str; 8] = [
    "bearerToken",
    "tls.crt",
    "tls.key",
    "githubAppID",
    "githubAppInstallationID",
    "githubAppInstallationOwner",
    "githubAppPrivateKey",
    "githubAppBaseURL",
];

/// Not `Debug`, so that it can't be logged.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub enum Login {
    #[default]
    Anonymous,
    Basic {
        user: String,
        password: String,
    },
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
}

pub struct SecretKeys<'a> {
    pub name: &'a str,
    pub data: BTreeMap<String, ByteString>,
}

impl Credentials {
    pub fn new(address: &Address, secret: Option<&SecretKeys>) -> Result<Self, Problem> {
        match secret {
            Some(secret) => {
                secret.refuse_unsupported_keys()?;
                if address.is_ssh() { for_ssh(address, secret) } else { for_http(address, secret) }
            }
            None if address.is_ssh() => Err(Problem::retry(
                AUTHENTICATION_FAILED,
                "an SSH URL needs spec.secretRef, naming a Secret with `identity` and `known_hosts`",
            )),
            None => Ok(Self { login: basic(address.user.clone(), address.password.clone()), ..Self::default() }),
        }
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
        authorities: None,
    })
}

fn for_http(address: &Address, secret: &SecretKeys) -> Result<Credentials, Problem> {
    let authorities = authorities(secret)?;
    let login = match (secret.text("username")?, secret.text("password")?) {
        (None, None) if authorities.is_none() => {
            return Err(secret.problem("has none of the keys for HTTP: `username`, `password`, `ca.crt`"));
        }
        (None, None) => basic(address.user.clone(), address.password.clone()),
        (None, Some(_)) if address.user.is_none() => return Err(secret.problem("has a `password` but no `username`")),
        (user, password) => basic(user.or_else(|| address.user.clone()), password),
    };
    Ok(Credentials { login, known_hosts: None, authorities })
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

impl SecretKeys<'_> {
    /// An empty value counts as none.
    fn bytes(&self, key: &str) -> Option<&[u8]> {
        self.data.get(key).map(|value| value.0.as_slice()).filter(|bytes| !bytes.is_empty())
    }

    fn text(&self, key: &str) -> Result<Option<String>, Problem> {
        match self.bytes(key).map(str::from_utf8) {
            None => Ok(None),
            Some(Ok(text)) if !text.contains('\0') => Ok(Some(text.to_owned())),
            Some(_) => Err(self.problem(&format!("has a `{key}` that is not UTF-8 text"))),
        }
    }

    /// A value that was a file, less the marks of editors: a BOM, CRLF, indents, a missing last newline.
    fn file(&self, key: &str) -> Result<Option<String>, Problem> {
        let tidy = |text: String| {
            text.trim_start_matches('\u{feff}').trim().lines().flat_map(|line| [line.trim(), "\n"]).collect()
        };
        Ok(self.text(key)?.map(tidy))
    }

    fn refuse_unsupported_keys(&self) -> Result<(), Problem> {
        let present = UNSUPPORTED_KEYS.iter().filter(|key| self.bytes(key).is_some());
        let names: Vec<String> = present.map(|key| format!("`{key}`")).collect();
        if names.is_empty() {
            return Ok(());
        }
        Err(self.problem(&format!(
            "has {}, which this version of furrow does not support: use `username` and `password`, or SSH",
            names.join(", ")
        )))
    }

    /// Secrets are not watched, so no fault in one stalls its object.
    fn problem(&self, fault: &str) -> Problem {
        Problem::retry(AUTHENTICATION_FAILED, format!("Secret {:?} {fault}", self.name))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const KEY: &str = "-----BEGIN PRIVATE KEY-----\nAAAA\n-----END PRIVATE KEY-----\n";
    const CERTIFICATE: &str = "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n";

    fn read(url: &str, keys: &[(&str, &str)]) -> Result<Credentials, Problem> {
        let data = keys.iter().map(|(key, value)| (key.to_string(), ByteString(value.as_bytes().into()))).collect();
        let secret = SecretKeys { name: "git", data };
        Credentials::new(&Address::parse(url).unwrap(), (!keys.is_empty()).then_some(&secret))
    }

    #[test]
    fn the_secret_comes_before_the_url() {
        for (url, keys, user, password) in [
            ("https://u:p@h/r", &[][..], "u", "p"),
            ("https://token@h/r", &[], "token", ""),
            ("https://u:p@h/r", &[("username", "a"), ("password", "b")], "a", "b"),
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
            ("https://h/r", &[("username", "u"), ("bearerToken", "t")], "`bearerToken`, which this version"),
            ("https://h/r", &[("tls.crt", "c"), ("tls.key", "k")], "`tls.crt`, `tls.key`, which"),
            ("https://h/r", &[("githubAppID", "1")], "`githubAppID`, which"),
        ] {
            let Problem { reason, message, stalled } = read(url, keys).err().unwrap();
            assert!(!stalled && reason == AUTHENTICATION_FAILED && message.contains(words), "{words}: {message}");
        }
    }
}
