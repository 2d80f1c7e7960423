//! OpenPGP's version 4 key and signature packets (RFC 9580, sections 4 and 5).

use super::public_key::{Hash, PublicKey};
use super::wire::Reader;

pub const SIGNATURE: u8 = 2;
pub const PRIMARY_KEY: u8 = 6;
pub const USER_ID: u8 = 13;
pub const SUBKEY: u8 = 14;

const P256: &[u8] = &[0x2a, 0x86, 0x48, 0xce, 0x3d, 0x03, 0x01, 0x07];
const P384: &[u8] = &[0x2b, 0x81, 0x04, 0x00, 0x22];
const ED25519: &[u8] = &[0x2b, 0x06, 0x01, 0x04, 0x01, 0xda, 0x47, 0x0f, 0x01];

/// The type and body of each packet.
pub fn split(bytes: &[u8]) -> Option<Vec<(u8, &[u8])>> {
    let (mut reader, mut packets) = (Reader(bytes), Vec::new());
    while let Some(first) = reader.byte() {
        packets.push(match first >> 6 {
            0b11 => (first & 0x3f, body(&mut reader, 223)?),
            0b10 if first & 3 == 3 => (first >> 2 & 0xf, reader.take(reader.0.len())?),
            0b10 => (first >> 2 & 0xf, reader.counted(1 << (first & 3))?),
            _ => return None,
        });
    }
    Some(packets)
}

/// Packets and subpackets differ in the last first byte that begins a length of two bytes.
fn body<'a>(reader: &mut Reader<'a>, last_of_two: usize) -> Option<&'a [u8]> {
    let length = match reader.number(1)? {
        first @ ..192 => first,
        first if first <= last_of_two => ((first - 192) << 8) + reader.number(1)? + 192,
        255 => reader.number(4)?,
        _ => return None,
    };
    reader.take(length)
}

#[derive(Clone)]
pub struct Key {
    /// The form in which a signature covers it.
    pub hashed: Vec<u8>,
    /// The last 8 bytes of its fingerprint.
    pub id: Vec<u8>,
    pub created: i64,
    /// `None` for an algorithm that can't be checked.
    pub public: Option<PublicKey>,
}

impl Key {
    pub fn parse(body: &[u8]) -> Option<Self> {
        let mut reader = Reader(body.strip_prefix(&[4])?);
        let hashed = [&[0x99], &u16::try_from(body.len()).ok()?.to_be_bytes()[..], body].concat();
        let (id, created) = (Hash::Sha1.of(&hashed).split_off(12), reader.number(4)? as i64);
        Some(Self { hashed, id, created, public: public_key(reader) })
    }
}

fn public_key(mut reader: Reader) -> Option<PublicKey> {
    match reader.byte()? {
        1 | 3 => PublicKey::rsa(reader.integer()?, reader.integer()?),
        algorithm @ (19 | 22) => match (algorithm, reader.counted(1)?, reader.integer()?) {
            (19, P256, point) => Some(PublicKey::P256(point.into())),
            (19, P384, point) => Some(PublicKey::P384(point.into())),
            (22, ED25519, [0x40, point @ ..]) => Some(PublicKey::Ed25519(point.into())),
            _ => None,
        },
        _ => None,
    }
}

/// The kind of a signature of any version, even one that can't be parsed.
pub fn signature_kind(body: &[u8]) -> Option<u8> {
    body.get(if *body.first()? < 4 { 2 } else { 1 }).copied()
}

#[derive(Default)]
pub struct Signature<'a> {
    pub kind: u8,
    pub hash: Option<Hash>,
    /// The id of the key that it claims to be made with.
    pub issuer: &'a [u8],
    pub created: i64,
    /// In seconds, as is `key_lifetime`. Zero is for ever.
    pub lifetime: i64,
    pub key_lifetime: i64,
    pub key_flags: Option<u8>,
    /// It has a critical subpacket whose meaning is unknown here.
    obscure: bool,
    hashed: &'a [u8],
    numbers: Vec<&'a [u8]>,
}

impl<'a> Signature<'a> {
    pub fn parse(packet: &'a [u8]) -> Option<Self> {
        let mut reader = Reader(packet);
        let &[4, kind, _, hash] = reader.take(4)? else { return None };
        let hash = match hash {
            2 => Some(Hash::Sha1),
            8 => Some(Hash::Sha256),
            9 => Some(Hash::Sha384),
            10 => Some(Hash::Sha512),
            _ => None,
        };
        let (signed, unsigned) = (reader.counted(2)?, reader.counted(2)?);
        reader.take(2)?;
        let numbers = std::iter::from_fn(|| reader.integer()).collect();
        let mut signature = Self { kind, hash, hashed: &packet[..6 + signed.len()], numbers, ..Self::default() };
        // Anyone can change the unsigned subpackets, so they only help to find the key.
        let mut hints = Self::default();
        hints.read_subpackets(unsigned)?;
        signature.issuer = hints.issuer;
        signature.read_subpackets(signed)?;
        Some(signature)
    }

    fn read_subpackets(&mut self, bytes: &'a [u8]) -> Option<()> {
        let mut reader = Reader(bytes);
        while !reader.0.is_empty() {
            let (kind, value) = body(&mut reader, 254)?.split_first()?;
            let seconds = || Reader(value).number(4).map(|seconds| seconds as i64);
            match kind & 0x7f {
                2 => self.created = seconds()?,
                3 => self.lifetime = seconds()?,
                9 => self.key_lifetime = seconds()?,
                16 | 33 => self.issuer = value.last_chunk::<8>()?,
                27 => self.key_flags = Some(value.first().copied().unwrap_or_default()),
                // Preferences, the primary user id, a reason for revocation, features, a back signature.
                11 | 21 | 22 | 23 | 25 | 29 | 30 | 32 => {}
                _ => self.obscure |= kind & 0x80 != 0,
            }
        }
        Some(())
    }

    pub fn is_by(&self, key: &Key, data: &[u8]) -> bool {
        let (Some(public), Some(hash), false) = (&key.public, self.hash, self.obscure) else { return false };
        let message = [data, self.hashed, &[4, 0xff], &(self.hashed.len() as u32).to_be_bytes()].concat();
        match public {
            PublicKey::Ed25519(_) => public.verifies(&hash.of(&message), hash, &self.numbers),
            _ => public.verifies(&message, hash, &self.numbers),
        }
    }
}
