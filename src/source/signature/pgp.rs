//! Which keys of an OpenPGP keyring may sign, and whether one of them did.

use super::packets::{self, Key, PRIMARY_KEY, SIGNATURE, SUBKEY, Signature, USER_ID};
use super::public_key::{Hash, SUPPORTED};
use super::wire::unarmour;

const OF_BINARY: u8 = 0x00;
const OF_TEXT: u8 = 0x01;
const SUBKEY_BINDING: u8 = 0x18;
const DIRECT: u8 = 0x1f;
const KEY_REVOCATION: u8 = 0x20;
const SUBKEY_REVOCATION: u8 = 0x28;
const MAY_SIGN: u8 = 0x02;

/// A primary key or a subkey, with what its primary key says of it.
#[derive(Clone)]
pub struct Signer {
    key: Key,
    /// From the newest self-signature.
    terms: Option<Terms>,
    revoked: bool,
    primary: Option<Box<Signer>>,
}

#[derive(Clone, Copy)]
struct Terms {
    stated: i64,
    lifetime: i64,
    may_sign: bool,
}

pub enum Fault {
    /// The text holds no armoured public key, or a damaged one.
    NoKey,
    /// A revocation doesn't name the key that it revokes: only its place does.
    LooseRevocation,
}

pub fn read_keys(text: &str) -> Result<Vec<Signer>, Fault> {
    let mut signers = Vec::new();
    for block in unarmour(text, "PGP PUBLIC KEY BLOCK").ok_or(Fault::NoKey)? {
        let packets = packets::split(&block).ok_or(Fault::NoKey)?;
        if packets.chunk_by(|_, next| next.0 == SIGNATURE).any(has_loose_revocation) {
            return Err(Fault::LooseRevocation);
        }
        for certificate in packets.chunk_by(|_, next| next.0 != PRIMARY_KEY) {
            signers.extend(read_certificate(certificate).into_iter().flatten());
        }
    }
    (!signers.is_empty()).then_some(signers).ok_or(Fault::NoKey)
}

/// `part` is a packet and the signatures that follow it.
fn has_loose_revocation(part: &[(u8, &[u8])]) -> bool {
    let places = [(KEY_REVOCATION, PRIMARY_KEY), (SUBKEY_REVOCATION, SUBKEY)];
    places.into_iter().any(|(kind, subject)| part[0].0 != subject && has(part, kind))
}

fn has(part: &[(u8, &[u8])], kind: u8) -> bool {
    part.iter().any(|packet| packet.0 == SIGNATURE && packets::signature_kind(packet.1) == Some(kind))
}

fn read_certificate(packets: &[(u8, &[u8])]) -> Option<Vec<Signer>> {
    let key = Key::parse(packets.first().filter(|first| first.0 == PRIMARY_KEY)?.1)?;
    let (mut primary, mut subkeys) = (Signer::new(key.clone()), Vec::new());
    for part in packets.chunk_by(|_, next| next.0 == SIGNATURE) {
        let signatures = part[1..].iter().filter_map(|(_, body)| Signature::parse(body));
        let own: Vec<_> = signatures.filter(|it| it.issuer.is_empty() || it.issuer == key.id).collect();
        // A revocation is believed unchecked, whoever made it: that can only refuse.
        primary.revoked |= has(part, KEY_REVOCATION);
        let newest = |kinds: &[u8], subject: &[u8]| {
            let data = [&key.hashed, subject].concat();
            let valid = own.iter().filter(|it| kinds.contains(&it.kind) && it.is_by(&key, &data));
            valid.max_by_key(|signature| signature.created)
        };
        match part[0] {
            // Such a signature often only names a revoker, and then says nothing of the terms.
            (PRIMARY_KEY, _) => primary.accept(newest(&[DIRECT], &[]).filter(|it| it.key_flags.is_some())),
            (USER_ID, name) => {
                let subject = [&[0xb4], &(name.len() as u32).to_be_bytes()[..], name].concat();
                primary.accept(newest(&[0x10, 0x11, 0x12, 0x13], &subject));
            }
            (SUBKEY, body) => {
                let Some(mut subkey) = Key::parse(body).map(Signer::new) else { continue };
                subkey.accept(newest(&[SUBKEY_BINDING], &subkey.key.hashed));
                subkeys.push(Signer { revoked: has(part, SUBKEY_REVOCATION), ..subkey });
            }
            _ => {}
        }
    }
    subkeys.iter_mut().for_each(|subkey| subkey.primary = Some(Box::new(primary.clone())));
    subkeys.push(primary);
    Some(subkeys)
}

impl Signer {
    fn new(key: Key) -> Self {
        Self { key, terms: None, revoked: false, primary: None }
    }

    fn accept(&mut self, signature: Option<&Signature>) {
        if let Some(signature) = signature.filter(|new| self.terms.is_none_or(|old| old.stated <= new.created)) {
            let may_sign = signature.key_flags.is_none_or(|flags| flags & MAY_SIGN != 0);
            self.terms = Some(Terms { stated: signature.created, lifetime: signature.key_lifetime, may_sign });
        }
    }

    /// The copy of a key that carries its revocation may lack the subkeys.
    fn is_revoked(&self, all: &[Self]) -> bool {
        let primary = self.primary.as_deref().unwrap_or(self);
        all.iter().any(|copy| copy.revoked && [&self.key.id, &primary.key.id].contains(&&copy.key.id))
    }

    fn terms_at(&self, now: i64) -> Result<Terms, String> {
        self.primary.as_ref().map(|primary| primary.terms_at(now)).transpose()?;
        match self.terms {
            _ if self.key.public.is_none() => Err(format!("is of a kind that furrow can't check: use {SUPPORTED}")),
            None => Err("has no valid self-signature".into()),
            Some(terms) if has_ended(self.key.created, terms.lifetime, now) => Err("has expired".into()),
            Some(terms) => Ok(terms),
        }
    }
}

fn has_ended(start: i64, lifetime: i64, now: i64) -> bool {
    lifetime != 0 && start + lifetime < now
}

/// Gives the id of the signer's primary key. `now` is in Unix seconds.
pub fn verify(armoured: &str, payload: &[u8], trusted: &[Signer], now: i64) -> Result<String, String> {
    let bytes = unarmour(armoured, "PGP SIGNATURE").unwrap_or_default().concat();
    let signature = match packets::split(&bytes).as_deref() {
        Some([(SIGNATURE, body), ..]) => Signature::parse(body),
        _ => None,
    };
    let signature = signature.ok_or("the signature is neither an SSH one nor of OpenPGP version 4")?;
    let data = match signature.kind {
        OF_BINARY => payload.to_vec(),
        OF_TEXT => {
            let lines = payload.split(|byte| *byte == b'\n').map(|line| line.strip_suffix(b"\r").unwrap_or(line));
            lines.collect::<Vec<_>>().join(&b"\r\n"[..])
        }
        _ => return Err("the signature is not one of a document".into()),
    };
    if matches!(signature.hash, None | Some(Hash::Sha1)) {
        return Err("the signature's hash is not SHA-256, SHA-384 or SHA-512".into());
    }
    if has_ended(signature.created, signature.lifetime, now) {
        return Err("the signature has expired".into());
    }
    // A Secret may hold an old export of a key beside a new one.
    let copies: Vec<_> = trusted.iter().filter(|signer| signer.key.id == signature.issuer).collect();
    let mut fault = "is in no keyring".to_owned();
    for signer in &copies {
        fault = match signer.terms_at(now) {
            _ if copies.iter().any(|copy| copy.is_revoked(trusted)) => "is revoked".into(),
            Err(fault) => fault,
            Ok(terms) if !terms.may_sign => "is not for signing".into(),
            Ok(_) if !signature.is_by(&signer.key, &data) => "does not match the signature".into(),
            Ok(_) => return Ok(hex::encode_upper(&signer.primary.as_deref().unwrap_or(signer).key.id)),
        };
    }
    Err(format!("it names the PGP key {}, which {fault}", hex::encode_upper(signature.issuer)))
}
