//! Gzipped content, in as many Secrets as it takes.

use std::collections::BTreeMap;
use std::io::{self, Read, Write};

use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use kube::api::{ObjectMeta, Patch, PatchParams};
use serde::{Deserialize, Serialize};

use super::names::{OBJECT, PLAN_NAME_LABEL, STATE_SUFFIX_LABEL};
use super::{FAILED, MOST_ATTEMPTS, Store, failed};
use crate::conditions::Problem;
use crate::live::{FIELD_MANAGER, post_params};
use crate::protocol::LARGEST_FILE;
use crate::text::{LONGEST_LABEL, fit_name};
use crate::{api_error, digest};

/// The most that a Secret holds, and where Terraform splits a state.
pub const PART_SIZE: usize = 1 << 20;

/// Enough to find stored content again, and to know that it is whole.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stored {
    /// The SHA-256 of the content before compression.
    pub digest: String,
    pub parts: usize,
}

pub struct Packed {
    pub stored: Stored,
    gzipped: Vec<u8>,
}

impl Packed {
    pub fn new(content: &[u8]) -> Self {
        let mut encoder = GzEncoder::new(Vec::new(), Compression::new(3));
        let pack = || (encoder.write_all(content).and_then(|()| encoder.finish()), digest::sha256(content));
        let (gzipped, digest) = off_the_runtime(content.len(), pack);
        let gzipped = gzipped.expect("writing to memory can't fail");
        Self { stored: Stored { digest, parts: gzipped.len().div_ceil(PART_SIZE) }, gzipped }
    }

    pub fn parts(&self) -> impl Iterator<Item = (usize, &[u8])> {
        self.gzipped.chunks(PART_SIZE).enumerate()
    }
}

/// Does work on `size` bytes, and if they are many, lets other objects' tasks go on meanwhile.
pub fn off_the_runtime<T>(size: usize, work: impl FnOnce() -> T) -> T {
    if size > PART_SIZE / 4 { tokio::task::block_in_place(work) } else { work() }
}

/// Bounded, so that whoever can write a Secret can't exhaust the controller's memory with it.
pub fn unpack(gzipped: &[u8], limit: usize) -> io::Result<Vec<u8>> {
    let mut content = Vec::new();
    if GzDecoder::new(gzipped).take(limit as u64 + 1).read_to_end(&mut content)? > limit {
        return Err(io::Error::other(format!("it unpacks to over {} MiB", limit >> 20)));
    }
    Ok(content)
}

pub fn part_secret(mut metadata: ObjectMeta, key: &str, part: &[u8]) -> Secret {
    metadata.annotations.get_or_insert_default().insert("encoding".into(), "gzip".into());
    Secret { metadata, data: Some(BTreeMap::from([(key.to_owned(), ByteString(part.to_vec()))])), ..Secret::default() }
}

impl Store {
    /// Creates or updates a Secret, keeping labels that others have put on it. Each request is tied to
    /// what was just read, so one that arrives late can't undo a later one.
    pub(super) async fn write_secret(&self, mut secret: Secret) -> Result<(), Problem> {
        let name = secret.metadata.name.clone().unwrap_or_default();
        for _ in 0..MOST_ATTEMPTS {
            let old = self.secrets.get_metadata_opt(&name).await.map_err(failed("read Secret", &name))?;
            old.iter().try_for_each(|old| self.refuse_if_foreign(&old.metadata))?;
            secret.metadata.resource_version = old.and_then(|old| old.metadata.resource_version);
            if secret.metadata.resource_version.is_none() {
                match self.create_secret(&secret).await? {
                    true => return Ok(()),
                    false => continue,
                }
            }
            let params = PatchParams::apply(FIELD_MANAGER).force();
            match self.secrets.patch_metadata(&name, &params, &Patch::Apply(&secret)).await {
                Err(error) if api_error::is_conflict(&error) => {}
                written => return written.map(drop).map_err(failed("write Secret", &name)),
            }
        }
        Err(Problem::retry(FAILED, format!("can't write Secret {name:?}: something else keeps changing it")))
    }

    /// Returns false if it is there already.
    pub(super) async fn create_secret(&self, secret: &Secret) -> Result<bool, Problem> {
        match self.secrets.create(&post_params(), secret).await {
            Ok(_) => Ok(true),
            Err(error) if api_error::is_conflict(&error) => Ok(false),
            Err(error) if api_error::is_forbidden(&error) && self.shelter(secret).await? => Ok(true),
            Err(error) => Err(failed("write Secret", secret.metadata.name.as_deref().unwrap_or_default())(error)),
        }
    }

    pub(super) async fn read_part(&self, name: &str, key: &str) -> Result<Option<Vec<u8>>, Problem> {
        let Some(secret) = self.read_secret(name).await? else { return Ok(None) };
        self.refuse_if_foreign(&secret.metadata)?;
        Ok(secret.data.unwrap_or_default().remove(key).map(|part| part.0))
    }

    /// `None` if a part is missing or the content isn't what was stored.
    pub(super) async fn read_stored(
        &self,
        stored: &Stored,
        key: &str,
        name: impl Fn(usize) -> String,
    ) -> Result<Option<Vec<u8>>, Problem> {
        let mut gzipped = Vec::new();
        for part in 0..stored.parts {
            gzipped.extend(self.read_part(&name(part), key).await?.unwrap_or_default());
        }
        // A plan's companion holds its files in base64.
        let is_whole = |content: &Vec<u8>| digest::sha256(content) == stored.digest;
        Ok(off_the_runtime(gzipped.len(), || unpack(&gzipped, 2 * LARGEST_FILE).ok().filter(is_whole)))
    }

    /// The layout lets names collide: part 1 of the plan of `a` is named as the plan of `a-1` is.
    pub(super) fn refuse_if_foreign(&self, metadata: &ObjectMeta) -> Result<(), Problem> {
        let names = &self.names;
        let json_plan = fit_name(&format!("{}.json", names.object), LONGEST_LABEL);
        let is_foreign = |(label, owner): &(&String, &String)| match label.as_str() {
            OBJECT => **owner != names.label,
            STATE_SUFFIX_LABEL => **owner != names.suffix,
            PLAN_NAME_LABEL => **owner != names.label && **owner != json_plan,
            _ => false,
        };
        match metadata.labels.iter().flatten().find(is_foreign) {
            None => Ok(()),
            Some((_, owner)) => {
                let name = metadata.name.as_deref().unwrap_or_default();
                Err(Problem::retry(
                    FAILED,
                    format!("Secret {name:?} belongs to {owner:?}: rename one of the two objects"),
                ))
            }
        }
    }
}
