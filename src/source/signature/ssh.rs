//! SSH signatures, as OpenSSH's PROTOCOL.sshsig describes them.

use base64::prelude::{BASE64_STANDARD, BASE64_STANDARD_NO_PAD, Engine};

use super::public_key::{Hash, PublicKey, SUPPORTED};
use super::wire::{Reader, unarmour};

pub const LABEL: &str = "SSH SIGNATURE";
const MAGIC: &[u8] = b"SSHSIG";
const NAMESPACE: &[u8] = b"git";

/// The keys in wire form. Fails with the number of a line, and what is wrong with it.
pub fn read_keys(text: &str) -> Result<Vec<Vec<u8>>, (usize, &'static str)> {
    let lines = text.lines().zip(1..).filter(|(line, _)| !line.is_empty() && !line.starts_with('#'));
    lines.map(|(line, number)| read_key(line).map_err(|fault| (number, fault))).collect()
}

fn read_key(line: &str) -> Result<Vec<u8>, &'static str> {
    let words: Vec<_> = line.split_whitespace().collect();
    let found = words.windows(2).enumerate().find_map(|(index, pair)| {
        let key = BASE64_STANDARD.decode(pair[1]).ok()?;
        (Reader(&key).counted(4) == Some(pair[0].as_bytes())).then_some((&words[..index], key))
    });
    let is_option =
        |word: &str| word.starts_with('@') || word.contains('=') || word.eq_ignore_ascii_case("cert-authority");
    match found.ok_or("is not an SSH public key")? {
        ([], key) => Ok(key),
        ([principals], key) if !principals.split(',').any(is_option) => Ok(key),
        _ => Err("has options or a marker, which furrow can't honour: only principals may come before the key"),
    }
}

/// Gives the signer's fingerprint.
pub fn verify(armoured: &str, payload: &[u8], trusted: &[Vec<u8>]) -> Result<String, String> {
    let malformed = || "the SSH signature is malformed".to_owned();
    let bytes = unarmour(armoured, LABEL).and_then(|blocks| blocks.into_iter().next()).ok_or_else(malformed)?;
    let [key, namespace, reserved, hash_name, signature] = fields(&bytes).ok_or_else(malformed)?;
    let signer = format!("SHA256:{}", BASE64_STANDARD_NO_PAD.encode(Hash::Sha256.of(key)));
    if !trusted.iter().any(|trusted| trusted == key) {
        return Err(format!("it is signed with the SSH key {signer}, which is in no `*.sshpub`"));
    }
    if namespace != NAMESPACE {
        return Err("the SSH signature was not made for Git".into());
    }
    let digest = match hash_name {
        b"sha256" => Hash::Sha256.of(payload),
        b"sha512" => Hash::Sha512.of(payload),
        _ => return Err(malformed()),
    };
    let mut message = MAGIC.to_vec();
    for field in [namespace, reserved, hash_name, &digest] {
        message.extend((field.len() as u32).to_be_bytes());
        message.extend(field);
    }
    match check(key, signature, &message) {
        Some(true) => Ok(signer),
        Some(false) => Err(format!("the signature of the key {signer} does not match")),
        None => Err(format!("the key {signer} or its signature is of a kind that furrow can't check: use {SUPPORTED}")),
    }
}

fn fields(bytes: &[u8]) -> Option<[&[u8]; 5]> {
    let mut reader = Reader(bytes.strip_prefix(MAGIC)?);
    (reader.number(4)? == 1).then_some(())?;
    Some([reader.counted(4)?, reader.counted(4)?, reader.counted(4)?, reader.counted(4)?, reader.counted(4)?])
}

fn check(key: &[u8], signature: &[u8], message: &[u8]) -> Option<bool> {
    let (mut key, mut signature) = (Reader(key), Reader(signature));
    let (kind, algorithm, value) = (key.counted(4)?, signature.counted(4)?, signature.counted(4)?);
    let mut pair = Reader(value);
    let (public, hash, numbers) = match kind {
        b"ssh-rsa" => {
            let (exponent, modulus) = (key.counted(4)?, key.counted(4)?);
            let hash = match algorithm {
                b"rsa-sha2-256" => Hash::Sha256,
                b"rsa-sha2-512" => Hash::Sha512,
                _ => return None,
            };
            (PublicKey::rsa(modulus, exponent)?, hash, vec![value])
        }
        _ if algorithm != kind => return None,
        b"ssh-ed25519" => (PublicKey::Ed25519(key.counted(4)?.into()), Hash::Sha512, vec![pair.take(32)?, pair.0]),
        b"ecdsa-sha2-nistp256" | b"ecdsa-sha2-nistp384" => {
            let (curve, point) = (key.counted(4)?, key.counted(4)?.into());
            let numbers = vec![pair.counted(4)?, pair.counted(4)?];
            match curve {
                b"nistp256" => (PublicKey::P256(point), Hash::Sha256, numbers),
                _ => (PublicKey::P384(point), Hash::Sha384, numbers),
            }
        }
        _ => return None,
    };
    Some(public.verifies(message, hash, &numbers))
}
