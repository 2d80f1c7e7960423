//! `spec.verify`: checks the PGP or SSH signature of a commit, a tag or both.

mod packets;
mod pgp;
mod public_key;
mod ssh;
mod wire;

use git2::{ObjectType, Oid, Repository};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::reasons::{INVALID_COMMIT_SIGNATURE, INVALID_GIT_OBJECT, INVALID_TAG_SIGNATURE, VERIFICATION_ERROR};
use super::secret_keys::SecretKeys;
use crate::api::GitVerificationMode as Mode;
use crate::conditions::Problem;

const SSH_SUFFIX: &str = ".sshpub";

#[derive(Serialize, Deserialize)]
pub struct Verification {
    mode: Mode,
    secret: String,
    /// The name and text of each of the Secret's keys.
    files: Vec<(String, String)>,
}

#[derive(Default)]
struct Keys {
    pgp: Vec<pgp::Signer>,
    ssh: Vec<Vec<u8>>,
}

impl Verification {
    pub fn new(mode: Mode, secret: &SecretKeys) -> Result<Self, Problem> {
        let files = secret.keys().map(|name| Ok((name.to_owned(), secret.file(name)?.unwrap_or_default())));
        Ok(Self { mode, secret: secret.name.clone(), files: files.collect::<Result<_, Problem>>()? })
    }

    /// `tip` is what the reference points at: the object of `tag`, or `commit` itself. Says who signed what.
    pub fn check(
        &self,
        repository: &Repository,
        tag: Option<&str>,
        tip: Oid,
        commit: Oid,
        revision: &str,
    ) -> Result<String, Problem> {
        let keys = self
            .keys()
            .map_err(|fault| Problem::retry(VERIFICATION_ERROR, format!("Secret {:?} {fault}", self.secret)))?;
        let refuse = |reason, what: &str, why: &str| {
            Problem::retry(reason, format!("can't verify {what} with Secret {:?}: {why}", self.secret))
        };
        let mut verified = Vec::new();
        if self.mode.covers_tag() {
            let what = format!("tag '{revision}'");
            let signed = signed_tag(repository, tip);
            let (signature, payload) = signed.ok_or_else(|| refuse(INVALID_GIT_OBJECT, &what, "it is not signed"))?;
            let signer = keys.verify(&signature, &payload).map_err(|why| refuse(INVALID_TAG_SIGNATURE, &what, &why))?;
            // Or whoever can push could pass off an old signed release as the newest.
            if !repository.find_tag(tip).is_ok_and(|signed| Some(signed.name_bytes()) == tag.map(str::as_bytes)) {
                return Err(refuse(INVALID_TAG_SIGNATURE, &what, "it was signed under another name"));
            }
            verified.push(format!("{what} with key '{signer}'"));
        }
        if self.mode != Mode::Tag {
            let what = format!("commit '{commit}'");
            let signed = repository.extract_signature(&commit, None).map_err(|_| "it is not signed".to_owned());
            let signer = signed.and_then(|(signature, payload)| keys.verify(&signature, &payload));
            let signer = signer.map_err(|why| refuse(INVALID_COMMIT_SIGNATURE, &what, &why))?;
            verified.push(format!("{what} with key '{signer}'"));
        }
        Ok(format!("verified signature of {}", verified.join(" and ")))
    }

    fn keys(&self) -> Result<Keys, String> {
        let mut keys = Keys::default();
        for (name, text) in &self.files {
            if name.ends_with(SSH_SUFFIX) {
                let bad = |(line, fault)| format!("has a `{name}` whose line {line} {fault}");
                keys.ssh.extend(ssh::read_keys(text).map_err(bad)?);
            } else {
                keys.pgp.extend(pgp::read_keys(text).map_err(|fault| match fault {
                    pgp::Fault::NoKey => format!(
                        "has a `{name}` that is no armoured PGP public key of version 4; SSH keys go in `*{SSH_SUFFIX}`"
                    ),
                    pgp::Fault::LooseRevocation => format!(
                        "has a `{name}` with a revocation apart from its key: remove the key, or import both and export it"
                    ),
                })?);
            }
        }
        if keys.pgp.is_empty() && keys.ssh.is_empty() { Err("has no keys".into()) } else { Ok(keys) }
    }
}

impl Keys {
    fn verify(&self, signature: &[u8], payload: &[u8]) -> Result<String, String> {
        let signature = String::from_utf8_lossy(signature);
        match signature.starts_with(&format!("-----BEGIN {}", ssh::LABEL)) {
            true => ssh::verify(&signature, payload, &self.ssh),
            false => pgp::verify(&signature, payload, &self.pgp, Timestamp::now().as_second()),
        }
    }
}

/// A tag's signature ends its message, and covers all before it.
fn signed_tag(repository: &Repository, id: Oid) -> Option<(Vec<u8>, Vec<u8>)> {
    const START: &[u8] = b"\n-----BEGIN ";
    let objects = repository.odb().ok()?;
    let tag = objects.read(id).ok().filter(|object| object.kind() == ObjectType::Tag)?;
    let (payload, signature) = tag.data().split_at(tag.data().windows(START.len()).rposition(|it| it == START)? + 1);
    Some((signature.to_vec(), payload.to_vec()))
}

#[cfg(test)]
mod tests;
