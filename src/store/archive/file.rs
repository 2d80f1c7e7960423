//! The archive: a gzipped tar file. It is a stored format.
//!
//! ```text
//! furrow-backup.json                   the format, and when it was taken
//! NAMESPACE/SECRET/secrets.json        a bundle
//! NAMESPACE/SECRET/terraform.tfstate   its state once more, for people
//! end.json                             a digest of all before it
//! ```

use std::io::{self, Read, Write};

use anyhow::{Context, anyhow, bail, ensure};
use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::Bundle;
use crate::digest::Fingerprint;

const FORMAT: u32 = 1;
const HEAD: &str = "furrow-backup.json";
const BUNDLE: &str = "/secrets.json";
const END: &str = "end.json";
const DAMAGED: &str = "the archive is cut short or damaged";

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Head {
    format: u32,
    taken_at: Timestamp,
}

#[derive(Serialize, Deserialize)]
struct End {
    digest: String,
}

pub struct Writer<W: Write> {
    tar: tar::Builder<GzEncoder<W>>,
    taken_at: Timestamp,
    digest: Fingerprint,
}

impl<W: Write> Writer<W> {
    pub fn new(output: W, taken_at: Timestamp) -> io::Result<Self> {
        let tar = tar::Builder::new(GzEncoder::new(output, Compression::new(3)));
        let mut writer = Self { tar, taken_at, digest: Fingerprint::default() };
        writer.append(HEAD, &serde_json::to_vec(&Head { format: FORMAT, taken_at })?)?;
        Ok(writer)
    }

    pub fn add(&mut self, bundle: &Bundle) -> io::Result<()> {
        let Bundle { namespace, name, .. } = bundle;
        let folder = match &bundle.origin {
            None => format!("{namespace}/{name}"),
            Some(origin) => format!("{namespace}/rescued/{}_{}/{name}", origin.namespace, origin.uid),
        };
        self.append(&format!("{folder}{BUNDLE}"), &serde_json::to_vec(bundle)?)?;
        match bundle.newest_state() {
            Ok(Some(state)) => self.append(&format!("{folder}/terraform.tfstate"), &state.bytes),
            _ => Ok(()),
        }
    }

    /// Without this, what was written is a tar file that no restore accepts.
    pub fn finish(mut self) -> io::Result<W> {
        self.append(END, &serde_json::to_vec(&End { digest: self.digest.finish() })?)?;
        self.tar.into_inner()?.finish()
    }

    fn append(&mut self, path: &str, content: &[u8]) -> io::Result<()> {
        self.digest.add(path).add(content);
        let mut header = tar::Header::new_gnu();
        header.set_size(content.len() as u64);
        header.set_mode(0o600);
        header.set_mtime(self.taken_at.as_second().unsigned_abs());
        self.tar.append_data(&mut header, path, content)
    }
}

pub struct Reader<R: Read>(tar::Archive<GzDecoder<R>>);

impl<R: Read> Reader<R> {
    pub fn new(input: R) -> Self {
        Self(tar::Archive::new(GzDecoder::new(input)))
    }

    /// Hands each bundle to `take` as it comes, and so before the archive is known to be whole.
    /// Returns when the archive was taken.
    pub async fn each(mut self, mut take: impl AsyncFnMut(Bundle)) -> anyhow::Result<Timestamp> {
        let mut files = self.0.entries().context(DAMAGED)?.map(|entry| {
            let (mut entry, mut content) = (entry?, Vec::new());
            entry.read_to_end(&mut content)?;
            Ok::<_, io::Error>((String::from_utf8_lossy(&entry.path_bytes()).into_owned(), content))
        });
        let mut next = || files.next().unwrap_or_else(|| Err(io::Error::other("its end is missing"))).context(DAMAGED);

        let (path, content) = next().context("it is no archive of `furrow backup`, or not a whole one")?;
        ensure!(path == HEAD, "it is no archive of `furrow backup`: it doesn't begin with {HEAD}");
        let (head, mut digest) = (read_head(&content)?, Fingerprint::default());
        digest.add(&path).add(&content);
        loop {
            let (path, content) = next()?;
            if path == END {
                let end: End = parse(&path, &content)?;
                ensure!(end.digest == digest.finish(), "{DAMAGED}: its files don't match its digest");
                break;
            }
            digest.add(&path).add(&content);
            if path.ends_with(BUNDLE) {
                let bundle: Bundle = parse(&path, &content)?;
                ensure!(bundle.is_well_formed(), "{DAMAGED}: {path:?} holds a Secret that no backup does");
                take(bundle).await;
            }
        }
        // Reading to the end has gzip and age check their last bytes.
        io::copy(&mut self.0.into_inner(), &mut io::sink()).context(DAMAGED)?;
        Ok(head.taken_at)
    }
}

fn read_head(content: &[u8]) -> anyhow::Result<Head> {
    #[derive(Deserialize)]
    struct Format {
        format: u32,
    }
    match parse::<Format>(HEAD, content)?.format {
        FORMAT => parse(HEAD, content),
        other => bail!("the archive has format {other}, from a newer furrow: upgrade this one"),
    }
}

fn parse<T: DeserializeOwned>(path: &str, content: &[u8]) -> anyhow::Result<T> {
    // Not serde's message, which can quote a Secret.
    serde_json::from_slice(content).map_err(|error| anyhow!("{DAMAGED}: {path:?}, at byte {}", error.column()))
}
