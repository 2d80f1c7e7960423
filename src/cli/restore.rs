//! `furrow restore`.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{self, IsTerminal, Read, Seek, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use jiff::Timestamp;
use k8s_openapi::api::core::v1::Namespace;
use kube::api::{ObjectMeta, Patch};
use kube::{Api, Client};
use serde_json::json;

use super::cluster::{self, Cluster};
use super::encryption::Identities;
use super::output::note;
use crate::api::{RECONCILE_REQUEST_ANNOTATION, Terraform};
use crate::api_error;
use crate::live::{patch_params, post_params};
use crate::store::archive::{self, Bundle, Collector, Outcome, Reader};

#[derive(clap::Args)]
#[command(after_help = "Without --namespace, it restores every namespace in the archive.")]
pub struct Args {
    /// The archive; - is standard input
    #[arg(required_unless_present = "rescued_in")]
    file: Option<PathBuf>,
    /// A file with an age private key; may be repeated
    #[arg(short, long, value_name = "FILE")]
    identity: Vec<PathBuf>,
    /// Only this Terraform object's state
    #[arg(long, value_name = "NAME", requires = "namespace", value_parser = cluster::name)]
    object: Option<String>,
    /// Take the deleted --namespace from its copies in this one, the controller's, and not from a file
    #[arg(long, value_name = "NAMESPACE", requires = "namespace", conflicts_with = "file", value_parser = cluster::name)]
    rescued_in: Option<String>,
    /// Which copies, if several namespaces of that name were deleted
    #[arg(long, value_name = "UID", conflicts_with = "file")]
    namespace_uid: Option<String>,
    /// Check everything and say what would happen, but write nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    cluster: Cluster,
}

pub async fn run(args: Args) -> anyhow::Result<()> {
    let client = args.cluster.connect().await?;
    let mut restore = Restore { args: &args, client, namespaces: BTreeSet::new(), tried: 0, failed: 0 };
    match (&args.file, &args.rescued_in) {
        (Some(file), _) => restore.archive(file).await.with_context(|| file.display().to_string())?,
        (None, Some(holder)) => restore.rescued(holder).await?,
        (None, None) => bail!("name an archive, or --rescued-in"),
    }
    ensure!(restore.tried > 0, "found nothing to restore");
    ensure!(restore.failed == 0, "{} of {} could not be restored", restore.failed, restore.tried);
    Ok(())
}

struct Restore<'a> {
    args: &'a Args,
    client: Client,
    /// Those that have been seen to.
    namespaces: BTreeSet<String>,
    tried: usize,
    failed: usize,
}

impl Restore<'_> {
    /// Reads the archive twice, so that it is known to be whole without being held in memory.
    async fn archive(&mut self, path: &Path) -> anyhow::Result<()> {
        let (identities, mut file) = (Identities::read(&self.args.identity)?, open(path)?);
        let taken_at = Reader::new(identities.decrypt(&file)?).each(async |_| {}).await?;
        let source = format!("a backup of {taken_at}");
        say(&format!("The archive is whole, and was taken at {taken_at}"));
        file.rewind()?;
        Reader::new(identities.decrypt(&file)?).each(async |bundle| self.put(bundle, &source).await).await?;
        Ok(())
    }

    /// Only `holder` is trusted: any tenant can label a Secret of its own as another's copy.
    async fn rescued(&mut self, holder: &str) -> anyhow::Result<()> {
        let Args { cluster, namespace_uid, .. } = self.args;
        let is_wanted = |namespace: &String, uid: &String| {
            cluster.namespace.as_ref() == Some(namespace) && namespace_uid.as_ref().is_none_or(|wanted| wanted == uid)
        };
        let mut collector = Collector::start(&self.client, holder).await?;
        let mut by_uid = BTreeMap::<&str, Vec<&str>>::new();
        for (name, origin) in collector.pending() {
            if let Some(origin) = origin.filter(|origin| is_wanted(&origin.namespace, &origin.uid)) {
                by_uid.entry(&origin.uid).or_default().push(name);
            }
        }
        let choices: Vec<_> = by_uid.iter().map(|(uid, names)| format!("{uid} ({})", names.join(", "))).collect();
        ensure!(
            choices.len() <= 1,
            "several namespaces of that name were deleted: choose one by --namespace-uid from {}",
            choices.join(", ")
        );
        while let Some(bundle) = collector.next().await? {
            if bundle.origin.as_ref().is_some_and(|origin| is_wanted(&origin.namespace, &origin.uid)) {
                self.put(bundle.at_origin(), "the copy that was made when its namespace was deleted").await;
            }
        }
        Ok(())
    }

    /// One bundle's failure doesn't stop the others.
    async fn put(&mut self, bundle: Bundle, source: &str) {
        let Args { cluster, object, dry_run, .. } = self.args;
        let is_wanted = cluster.namespace.as_ref().is_none_or(|namespace| *namespace == bundle.namespace)
            && object.as_ref().is_none_or(|object| bundle.origin.is_none() && bundle.is_of(object));
        if !is_wanted {
            return;
        }
        let origin = bundle.origin.as_ref().map(|origin| format!(" (rescued from {})", origin.namespace));
        let title = format!("{}/{}{}", bundle.namespace, bundle.name, origin.unwrap_or_default());
        for fault in bundle.faults() {
            note!("warning: {title}: {fault}");
        }
        self.tried += 1;
        let failure = match self.try_put(&bundle, source).await {
            Ok(Outcome::Restored) if *dry_run => return say(&format!("{title}: would be restored")),
            Ok(Outcome::Restored) => return say(&format!("{title}: restored")),
            Ok(Outcome::Present) => return say(&format!("{title}: there already")),
            Ok(Outcome::Conflict(why)) => format!("conflict: {why}"),
            Err(error) => format!("failed: {error:#}"),
        };
        self.failed += 1;
        note!("{title}: {failure}");
    }

    async fn try_put(&mut self, bundle: &Bundle, source: &str) -> anyhow::Result<Outcome> {
        if !self.namespaces.contains(&bundle.namespace) {
            self.make_namespace(&bundle.namespace).await?;
            self.namespaces.insert(bundle.namespace.clone());
        }
        let outcome = archive::put_back(&self.client, bundle, source, self.args.dry_run).await?;
        if outcome == Outcome::Restored && !self.args.dry_run && bundle.origin.is_none() {
            self.wake_objects(bundle).await;
        }
        Ok(outcome)
    }

    async fn make_namespace(&self, name: &str) -> anyhow::Result<()> {
        let namespaces = Api::<Namespace>::all(self.client.clone());
        // A tenant may not read its own namespace. If that is missing after all, the first write says so.
        if !matches!(namespaces.get_metadata_opt(name).await, Ok(None)) {
            return Ok(());
        }
        if self.args.dry_run {
            say(&format!("namespace {name}: would be created"));
            return Ok(());
        }
        let metadata = ObjectMeta { name: Some(name.to_owned()), ..ObjectMeta::default() };
        match namespaces.create(&post_params(), &Namespace { metadata, ..Namespace::default() }).await {
            Ok(_) => say(&format!("namespace {name}: created")),
            Err(error) if api_error::is_conflict(&error) => {}
            Err(error) => bail!("can't create the namespace: {}", api_error::describe(&error)),
        }
        Ok(())
    }

    /// A changed ledger wakes no object. One that can't be woken sees it at its next interval.
    async fn wake_objects(&self, bundle: &Bundle) {
        let objects = Api::<Terraform>::namespaced(self.client.clone(), &bundle.namespace);
        let request = json!({"metadata": {"annotations": {RECONCILE_REQUEST_ANNOTATION: Timestamp::now()}}});
        for name in bundle.objects() {
            if let Err(error) =
                api_error::found(objects.patch_metadata(name, &patch_params(), &Patch::Merge(&request)).await)
            {
                note!("warning: can't ask for a reconcile of {name:?}: {}", api_error::describe(&error));
            }
        }
    }
}

/// A pipe can't be read twice, so it is copied into a file that has no name.
fn open(path: &Path) -> anyhow::Result<File> {
    let mut pipe: Box<dyn Read> = if path == Path::new("-") {
        ensure!(!io::stdin().is_terminal(), "an archive doesn't come from a terminal: name a file, or use a pipe");
        Box::new(io::stdin())
    } else if path.is_file() {
        return Ok(File::open(path)?);
    } else {
        Box::new(File::open(path)?)
    };
    let mut copy = tempfile::tempfile().context("can't make a temporary file")?;
    io::copy(&mut pipe, &mut copy)?;
    copy.rewind()?;
    Ok(copy)
}

/// A closed pipe must not stop a restore halfway.
fn say(line: &str) {
    let _ = writeln!(io::stdout(), "{line}");
}
