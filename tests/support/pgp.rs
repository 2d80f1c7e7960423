//! Just enough OpenPGP to sign a file with a new Ed25519 key, so that tests need no `gpg` and no agent.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use ring::digest::{SHA1_FOR_LEGACY_USE_ONLY, SHA256, digest};
use ring::rand::SystemRandom;
use ring::signature::{Ed25519KeyPair, KeyPair};

const CREATED: [u8; 4] = 1_700_000_000_u32.to_be_bytes();
const EDDSA: u8 = 22;
const ED25519_OID: [u8; 10] = [9, 0x2b, 6, 1, 4, 1, 0xda, 0x47, 0x0f, 1];

pub struct PgpKey(Ed25519KeyPair);

impl PgpKey {
    pub fn generate() -> Self {
        let document = Ed25519KeyPair::generate_pkcs8(&SystemRandom::new()).unwrap();
        Self(Ed25519KeyPair::from_pkcs8(document.as_ref()).unwrap())
    }

    /// As the CLI shows it.
    pub fn id(&self) -> String {
        hex::encode_upper(self.raw_id())
    }

    pub fn armored(&self) -> String {
        let user = b"test registry";
        let certified = [&self.as_hashed()[..], &[0xb4], &(user.len() as u32).to_be_bytes(), user].concat();
        let packets = [packet(6, &self.public()), packet(13, user), self.signature(0x13, &certified)].concat();
        let lines: Vec<_> = packets.chunks(48).map(|line| BASE64_STANDARD.encode(line)).collect();
        format!("-----BEGIN PGP PUBLIC KEY BLOCK-----\n\n{}\n-----END PGP PUBLIC KEY BLOCK-----\n", lines.join("\n"))
    }

    pub fn sign(&self, content: &[u8]) -> Vec<u8> {
        self.signature(0, content)
    }

    fn public(&self) -> Vec<u8> {
        let point = number(&[&[0x40], self.0.public_key().as_ref()].concat());
        [&[4][..], &CREATED, &[EDDSA], &ED25519_OID, &point].concat()
    }

    fn as_hashed(&self) -> Vec<u8> {
        [vec![0x99, 0, self.public().len() as u8], self.public()].concat()
    }

    fn raw_id(&self) -> Vec<u8> {
        digest(&SHA1_FOR_LEGACY_USE_ONLY, &self.as_hashed()).as_ref()[12..].to_vec()
    }

    fn signature(&self, kind: u8, content: &[u8]) -> Vec<u8> {
        // When it was made, by which key, and that the key may certify and sign.
        let about = [&[5, 2][..], &CREATED, &[9, 16], &self.raw_id(), &[2, 27, 3]].concat();
        let head = [&[4, kind, EDDSA, 8, 0, about.len() as u8][..], &about].concat();
        let hash = digest(&SHA256, &[content, &head, &[4, 0xff], &(head.len() as u32).to_be_bytes()].concat());
        let signed = self.0.sign(hash.as_ref());
        let (r, s) = signed.as_ref().split_at(32);
        packet(2, &[&head[..], &[0, 0], &hash.as_ref()[..2], &number(r), &number(s)].concat())
    }
}

fn packet(tag: u8, body: &[u8]) -> Vec<u8> {
    [&[0xc0 | tag, 0xff][..], &(body.len() as u32).to_be_bytes(), body].concat()
}

/// Its length in bits, and its digits without leading zeros.
fn number(bytes: &[u8]) -> Vec<u8> {
    let digits = &bytes[bytes.iter().take_while(|byte| **byte == 0).count()..];
    let bits = digits.len() as u16 * 8 - digits[0].leading_zeros() as u16;
    [&bits.to_be_bytes()[..], digits].concat()
}
