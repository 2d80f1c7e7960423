//! How each forge shows that it knows a hook's secret.

use std::borrow::Cow;

use axum::http::HeaderMap;
use hmac::{Hmac, KeyInit, Mac};
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

/// With what comes before the hex digits. The last is Bitbucket's; GitHub puts a SHA-1 there, which is not taken.
const SIGNATURES: [(&str, &str); 4] = [
    ("x-hub-signature-256", "sha256="),
    ("x-gitea-signature", ""),
    ("x-forgejo-signature", ""),
    ("x-hub-signature", "sha256="),
];

pub enum Proof {
    /// The HMAC-SHA256 of the body.
    Signature(Vec<u8>),
    /// GitLab sends the secret itself.
    Token(Vec<u8>),
}

impl Proof {
    pub fn of(headers: &HeaderMap) -> Option<Self> {
        let signature = SIGNATURES
            .iter()
            .find_map(|(name, prefix)| hex::decode(headers.get(*name)?.to_str().ok()?.strip_prefix(*prefix)?).ok());
        signature.map(Self::Signature).or_else(|| Some(Self::Token(headers.get("x-gitlab-token")?.as_bytes().into())))
    }

    /// The JSON in `body`, if this proves that its sender knows `secret`.
    pub fn open<'a>(&self, secret: &[u8], body: &'a [u8]) -> Option<Cow<'a, [u8]>> {
        let payload = match body.strip_prefix(b"payload=") {
            Some(_) => Cow::Owned(url::form_urlencoded::parse(body).next()?.1.into_owned().into_bytes()),
            None => Cow::Borrowed(body),
        };
        // Of a form, GitHub signs all, and Gitea the JSON in it.
        (self.covers(secret, body) || self.covers(secret, &payload)).then_some(payload)
    }

    fn covers(&self, secret: &[u8], signed: &[u8]) -> bool {
        match self {
            Self::Signature(signature) => Hmac::<Sha256>::new_from_slice(secret)
                .is_ok_and(|mac| mac.chain_update(signed).verify_slice(signature).is_ok()),
            // Their digests, so that the time taken doesn't tell the length.
            Self::Token(token) => Sha256::digest(token)[..].ct_eq(&Sha256::digest(secret)[..]).into(),
        }
    }
}
