//! SHA-256 digests, plain and keyed, and random tokens. All are written in hex.

use hmac::{Hmac, KeyInit, Mac};
use sha2::{Digest, Sha256};

pub fn sha256(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(Sha256::digest(bytes))
}

/// A digest of several values, which no other way of splitting the same bytes shares.
#[derive(Default)]
pub struct Fingerprint(Sha256);

impl Fingerprint {
    pub fn add(&mut self, part: impl AsRef<[u8]>) -> &mut Self {
        let part = part.as_ref();
        self.0.update((part.len() as u64).to_be_bytes());
        self.0.update(part);
        self
    }

    pub fn finish(&self) -> String {
        hex::encode(self.0.clone().finalize())
    }

    /// For a digest that is shown: without the key, it can't be used to guess a secret in it.
    pub fn finish_keyed(&self, key: &str) -> String {
        let mac = Hmac::<Sha256>::new_from_slice(key.as_bytes()).expect("HMAC takes a key of any length");
        hex::encode(mac.chain_update(self.finish()).finalize().into_bytes())
    }
}

pub fn random_token() -> String {
    let mut bytes = [0; 32];
    getrandom::fill(&mut bytes).expect("the operating system supplies random bytes");
    hex::encode(bytes)
}
