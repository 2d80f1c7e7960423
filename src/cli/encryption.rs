//! age, around an archive.

use std::fs;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::PathBuf;

use age::armor::ArmoredReader;
use age::stream::StreamWriter;
use age::{DecryptError, Decryptor, EncryptError, Encryptor, Identity, IdentityFile, Recipient, pq, x25519};
use anyhow::{Context, anyhow, bail, ensure};

const BEGINNINGS: [&[u8]; 2] = [b"age-encryption.org/", b"-----BEGIN AGE ENCRYPTED FILE-----"];

/// `None` if no recipient is asked for.
pub fn encryptor(keys: &[String], files: &[PathBuf]) -> anyhow::Result<Option<Encryptor>> {
    let mut recipients = keys.iter().map(|key| recipient(key, "a --recipient")).collect::<Result<Vec<_>, _>>()?;
    for file in files {
        let text = fs::read_to_string(file).with_context(|| format!("can't read {}", file.display()))?;
        let before = recipients.len();
        for (line, number) in text.lines().map(str::trim).zip(1..) {
            if !line.is_empty() && !line.starts_with('#') {
                recipients.push(recipient(line, &format!("line {number} of {}", file.display()))?);
            }
        }
        ensure!(recipients.len() > before, "{} names no recipient", file.display());
    }
    if recipients.is_empty() {
        return Ok(None);
    }
    match Encryptor::with_recipients(recipients.iter().map(Box::as_ref)) {
        Err(EncryptError::IncompatibleRecipients { .. }) => bail!("age can't mix post-quantum keys with other keys"),
        encryptor => Ok(Some(encryptor?)),
    }
}

/// The error doesn't quote the text, which may be a private key.
#[allow(deprecated, reason = "most keys in use are X25519, and age before 1.3 reads no others")]
fn recipient(text: &str, place: &str) -> anyhow::Result<Box<dyn Recipient>> {
    match (text.parse::<x25519::Recipient>(), text.parse::<pq::Recipient>()) {
        (Ok(key), _) => Ok(Box::new(key)),
        (_, Ok(key)) => Ok(Box::new(key)),
        _ => bail!("{place} is not an age public key, which begins with age1"),
    }
}

pub enum Sink<W> {
    Plain(W),
    Encrypted(Box<StreamWriter<W>>),
}

impl<W: Write> Sink<W> {
    pub fn new(output: W, encryptor: Option<Encryptor>) -> io::Result<Self> {
        Ok(match encryptor {
            Some(encryptor) => Self::Encrypted(Box::new(encryptor.wrap_output(output)?)),
            None => Self::Plain(output),
        })
    }

    pub fn finish(self) -> io::Result<()> {
        match self {
            Self::Plain(mut output) => output.flush(),
            Self::Encrypted(stream) => stream.finish()?.flush(),
        }
    }

    fn inner(&mut self) -> &mut dyn Write {
        match self {
            Self::Plain(output) => output,
            Self::Encrypted(stream) => stream,
        }
    }
}

impl<W: Write> Write for Sink<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.inner().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.inner().flush()
    }
}

pub struct Identities(Vec<Box<dyn Identity>>);

impl Identities {
    pub fn read(files: &[PathBuf]) -> anyhow::Result<Self> {
        let mut identities = Vec::<Box<dyn Identity>>::new();
        for file in files {
            let read = fs::read(file).and_then(|text| IdentityFile::from_buffer(&text[..]));
            let read = read.with_context(|| format!("can't read the age identities in {}", file.display()))?;
            for identity in read.into_identities()? {
                identities.push(identity);
            }
        }
        Ok(Self(identities))
    }

    /// What isn't encrypted passes through.
    pub fn decrypt<'a>(&self, input: impl Read + 'a) -> anyhow::Result<Box<dyn Read + 'a>> {
        let mut input = BufReader::new(input);
        let start = input.fill_buf()?;
        if !BEGINNINGS.iter().any(|beginning| start.starts_with(beginning)) {
            return Ok(Box::new(input));
        }
        ensure!(!self.0.is_empty(), "the archive is encrypted: name a file with its key by --identity");
        let plain = Decryptor::new_buffered(ArmoredReader::new(input))
            .and_then(|decryptor| decryptor.decrypt(self.0.iter().map(Box::as_ref)));
        Ok(Box::new(plain.map_err(|error| match error {
            DecryptError::NoMatchingKeys => {
                anyhow!("the archive is encrypted for another key than those of --identity")
            }
            other => anyhow!("the archive is cut short or damaged: {other}"),
        })?))
    }
}
