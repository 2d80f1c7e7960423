//! Checks bytes against a `status.artifact.digest`.

use sha2::{Digest, Sha256, Sha384, Sha512};

pub struct Checksum {
    hasher: Hasher,
    expected: Vec<u8>,
}

enum Hasher {
    Sha256(Sha256),
    Sha384(Sha384),
    Sha512(Sha512),
}

impl Checksum {
    pub fn expecting(digest: &str) -> Result<Self, String> {
        let (algorithm, digits) = digest.split_once(':').unwrap_or(("sha256", digest));
        let (hasher, length) = match algorithm {
            "sha256" => (Hasher::Sha256(Sha256::new()), 32),
            "sha384" => (Hasher::Sha384(Sha384::new()), 48),
            "sha512" => (Hasher::Sha512(Sha512::new()), 64),
            _ => {
                return Err(format!(
                    "its digest is {algorithm}, which furrow can't check: \
                     set source-controller's --artifact-digest-algo to sha256, sha384 or sha512"
                ));
            }
        };
        let expected = hex::decode(digits).ok().filter(|bytes| bytes.len() == length);
        Ok(Self { hasher, expected: expected.ok_or_else(|| format!("{digest:?} is not a {algorithm} digest"))? })
    }

    pub fn add(&mut self, bytes: &[u8]) {
        match &mut self.hasher {
            Hasher::Sha256(hasher) => hasher.update(bytes),
            Hasher::Sha384(hasher) => hasher.update(bytes),
            Hasher::Sha512(hasher) => hasher.update(bytes),
        }
    }

    pub fn matches(self) -> bool {
        match self.hasher {
            Hasher::Sha256(hasher) => hasher.finalize()[..] == self.expected,
            Hasher::Sha384(hasher) => hasher.finalize()[..] == self.expected,
            Hasher::Sha512(hasher) => hasher.finalize()[..] == self.expected,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_algorithm_tells_the_right_bytes_from_others() {
        let [short, middle, long] =
            [hex::encode(Sha256::digest("ab")), hex::encode(Sha384::digest("ab")), hex::encode(Sha512::digest("ab"))];
        for digest in [format!("sha256:{short}"), short, format!("sha384:{middle}"), format!("sha512:{long}")] {
            for (second, expected) in [(b"b", true), (b"c", false)] {
                let mut checksum = Checksum::expecting(&digest).unwrap();
                checksum.add(b"a");
                checksum.add(second);
                assert_eq!(checksum.matches(), expected, "{digest}");
            }
        }
    }

    #[test]
    fn what_cannot_be_checked_is_refused() {
        for (digest, words) in [("blake3:00", "is blake3"), ("", "not a sha256"), ("sha512:abcd", "not a sha512")] {
            assert!(Checksum::expecting(digest).err().unwrap().contains(words), "{digest}");
        }
    }
}
