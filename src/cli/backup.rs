//! `furrow backup`.

use std::fs::File;
use std::io::{self, BufWriter, IsTerminal, Write};
use std::path::{Path, PathBuf};

use age::Encryptor;
use anyhow::{Context, ensure};
use jiff::Timestamp;
use k8s_openapi::api::core::v1::Namespace;
use kube::{Api, Client};

use super::cluster::Cluster;
use super::encryption::{self, Sink};
use super::output::note;
use crate::conditions::status_time;
use crate::store::archive::{self, Collector, Writer};

const CANT_WRITE: &str = "can't write the archive";

#[derive(clap::Args)]
#[command(after_help = "Without --namespace, it saves every namespace.")]
pub struct Args {
    /// Where to write the archive; - is standard output
    #[arg(default_value = "-")]
    file: PathBuf,
    /// Encrypt for this age public key; may be repeated
    #[arg(short, long, value_name = "KEY")]
    recipient: Vec<String>,
    /// Encrypt for the age public keys in this file; may be repeated
    #[arg(short = 'R', long, value_name = "FILE")]
    recipients_file: Vec<PathBuf>,
    #[command(flatten)]
    cluster: Cluster,
}

pub async fn run(args: Args) -> anyhow::Result<()> {
    let is_piped = args.file == Path::new("-");
    ensure!(!is_piped || !io::stdout().is_terminal(), "an archive is not for a terminal: name a file, or use a pipe");
    let encryptor = encryption::encryptor(&args.recipient, &args.recipients_file)?;
    let secrecy = if encryptor.is_some() { "encrypted" } else { "not encrypted" };
    let backup = Backup { client: args.cluster.connect().await?, namespace: args.cluster.namespace, encryptor };
    let saved = if is_piped { backup.write(io::stdout()).await?.0 } else { backup.write_file(&args.file).await? };
    note!("{saved} saved, {secrecy}");
    Ok(())
}

struct Backup {
    client: Client,
    namespace: Option<String>,
    encryptor: Option<Encryptor>,
}

impl Backup {
    /// The file gets its name only once it is whole and on the disk.
    async fn write_file(self, path: &Path) -> anyhow::Result<usize> {
        let cant_write = || format!("can't write {}", path.display());
        ensure!(!path.exists() || path.is_file(), "{} is not a file: for a pipe, use -", path.display());
        let target = path.canonicalize().or_else(|_| std::path::absolute(path)).with_context(cant_write)?;
        let folder = target.parent().with_context(cant_write)?;
        // Its mode is 0600.
        let mut draft = tempfile::NamedTempFile::with_prefix_in(".furrow-backup-", folder).with_context(cant_write)?;
        let (saved, has_state) = self.write(&mut draft).await?;
        // A scheduled backup may run in a rebuilt cluster before the restore does.
        ensure!(has_state || !target.exists(), "there is nothing to save, so {} is left as it is", path.display());
        draft.as_file().sync_all().with_context(cant_write)?;
        draft.persist(&target).with_context(cant_write)?;
        File::open(folder).and_then(|folder| folder.sync_all()).with_context(cant_write)?;
        Ok(saved)
    }

    /// Returns how many bundles it saved, and whether any is more than a new object's ledger.
    async fn write(self, output: impl Write) -> anyhow::Result<(usize, bool)> {
        let taken_at = status_time(Timestamp::now()).0;
        let namespaces = match self.namespace {
            Some(namespace) => {
                // Its user may have no right to ask.
                let found = Api::<Namespace>::all(self.client.clone()).get_metadata_opt(&namespace).await;
                ensure!(!matches!(found, Ok(None)), "there is no namespace {namespace:?}");
                [namespace].into()
            }
            None => archive::namespaces(&self.client).await?,
        };
        let sink = Sink::new(BufWriter::new(output), self.encryptor).context(CANT_WRITE)?;
        let (mut writer, mut saved) = (Writer::new(sink, taken_at).context(CANT_WRITE)?, 0);
        let mut has_state = false;
        for namespace in namespaces {
            let mut collector = Collector::start(&self.client, &namespace).await?;
            while let Some(bundle) = collector.next().await.with_context(|| format!("in namespace {namespace}"))? {
                for fault in bundle.faults() {
                    note!("warning: in namespace {namespace}, {fault}. It is saved as it is");
                }
                writer.add(&bundle).context(CANT_WRITE)?;
                saved += 1;
                has_state |= !bundle.is_blank();
            }
        }
        writer.finish().and_then(Sink::finish).context(CANT_WRITE)?;
        Ok((saved, has_state))
    }
}
