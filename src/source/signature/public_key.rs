//! The arithmetic of a signature check, which ring does.

use ring::digest;
use ring::signature::{self as algorithms, RsaPublicKeyComponents, UnparsedPublicKey, VerificationAlgorithm};

pub const SUPPORTED: &str = "Ed25519, ECDSA on P-256 or P-384, and RSA of 2048 to 8192 bits";

#[derive(Clone, Copy, PartialEq)]
pub enum Hash {
    Sha1,
    Sha256,
    Sha384,
    Sha512,
}

impl Hash {
    pub fn of(self, message: &[u8]) -> Vec<u8> {
        let algorithm = match self {
            Self::Sha1 => &digest::SHA1_FOR_LEGACY_USE_ONLY,
            Self::Sha256 => &digest::SHA256,
            Self::Sha384 => &digest::SHA384,
            Self::Sha512 => &digest::SHA512,
        };
        digest::digest(algorithm, message).as_ref().to_vec()
    }
}

#[derive(Clone)]
pub enum PublicKey {
    Rsa { modulus: Vec<u8>, exponent: Vec<u8> },
    Ed25519(Vec<u8>),
    P256(Vec<u8>),
    P384(Vec<u8>),
}

impl PublicKey {
    /// `None` for a size that ring refuses.
    pub fn rsa(modulus: &[u8], exponent: &[u8]) -> Option<Self> {
        let [modulus, exponent] = [modulus, exponent].map(|number| without_zeros(number).to_vec());
        (256..=1024).contains(&modulus.len()).then_some(Self::Rsa { modulus, exponent })
    }

    /// `numbers` are the signature's: one for RSA, else two. Ed25519 does its own hashing.
    pub fn verifies(&self, message: &[u8], hash: Hash, numbers: &[&[u8]]) -> bool {
        let on_curve = |algorithm: &'static dyn VerificationAlgorithm, point: &[u8], width| {
            let key = UnparsedPublicKey::new(algorithm, point);
            joined(numbers, width).is_some_and(|signature| key.verify(message, &signature).is_ok())
        };
        match (self, hash) {
            (Self::Ed25519(point), _) => on_curve(&algorithms::ED25519, point, 32),
            (Self::P256(point), Hash::Sha256) => on_curve(&algorithms::ECDSA_P256_SHA256_FIXED, point, 32),
            (Self::P384(point), Hash::Sha384) => on_curve(&algorithms::ECDSA_P384_SHA384_FIXED, point, 48),
            (Self::P256(_) | Self::P384(_), _) => false,
            (Self::Rsa { modulus, exponent }, _) => {
                let algorithm = match hash {
                    Hash::Sha1 => &algorithms::RSA_PKCS1_2048_8192_SHA1_FOR_LEGACY_USE_ONLY,
                    Hash::Sha256 => &algorithms::RSA_PKCS1_2048_8192_SHA256,
                    Hash::Sha384 => &algorithms::RSA_PKCS1_2048_8192_SHA384,
                    Hash::Sha512 => &algorithms::RSA_PKCS1_2048_8192_SHA512,
                };
                let key = RsaPublicKeyComponents { n: modulus, e: exponent };
                joined(numbers, modulus.len())
                    .is_some_and(|signature| key.verify(algorithm, message, &signature).is_ok())
            }
        }
    }
}

/// Both formats drop or add leading zeros, and ring wants each number at its full width.
fn joined(numbers: &[&[u8]], width: usize) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    for number in numbers.iter().map(|number| without_zeros(number)) {
        bytes.resize(bytes.len() + width.checked_sub(number.len())?, 0);
        bytes.extend(number);
    }
    Some(bytes)
}

fn without_zeros(number: &[u8]) -> &[u8] {
    &number[number.iter().take_while(|byte| **byte == 0).count()..]
}
