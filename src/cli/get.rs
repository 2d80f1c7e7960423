//! `furrow get`.

use std::collections::{BTreeMap, BTreeSet};

use futures::StreamExt;
use kube::Client;
use kube::api::DynamicObject;
use kube::runtime::WatchStreamExt;
use kube::runtime::watcher::{self, Event, watcher};
use serde_json::json;

use super::cluster::Selection;
use super::output::{Format, Notation, age, note, paint, say, short_revision};
use super::table::Table;
use crate::api::Terraform;
use crate::object_key::ObjectKey;
use crate::steer::{self, ErrorKind, Object, Right};
use crate::text;

const LONGEST_MESSAGE: usize = 200;

#[derive(clap::Args)]
pub struct Args {
    /// Go on, with a line for each change
    #[arg(short, long)]
    watch: bool,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    selection: Selection,
}

pub async fn run(args: Args) -> anyhow::Result<()> {
    let Args { selection, format, .. } = &args;
    let (client, namespace) = selection.connect().await?;
    let found = selection.find_in(&client, namespace.as_deref()).await?;
    if args.watch {
        return watch(&args, &client, namespace.as_deref(), found).await;
    }
    if format.output.is_some() {
        let items: Vec<_> = found.into_iter().map(as_printed).collect();
        let data = match selection.names.len() {
            1 => json!(items.first()),
            _ => json!({"apiVersion": "v1", "kind": "List", "items": items}),
        };
        return format.print(&data).map(drop);
    }
    match found.is_empty() {
        true => note!("There are {}", selection.nothing_in(namespace.as_deref())),
        false => {
            let mut listing = Listing::new(&args);
            found.into_iter().try_for_each(|raw| listing.add(raw, false))?;
            listing.print();
        }
    }
    Ok(())
}

async fn watch(args: &Args, client: &Client, namespace: Option<&str>, found: Vec<DynamicObject>) -> anyhow::Result<()> {
    let Selection { names, selector, .. } = &args.selection;
    let only = names.first().filter(|_| names.len() == 1);
    let any = ObjectKey::new("", "");
    Right { namespace, name: only.map(String::as_str), ..Right::on("watch", &any) }.require(client).await?;
    let mut listing = Listing::new(args);
    listing.table.reserve(&["NeedsApproval", "main@sha1:01234567", "3m20s", ""].map(str::len));
    found.into_iter().try_for_each(|raw| listing.add(raw, false))?;
    listing.print();

    let field_selector = only.map(|name| format!("metadata.name={name}"));
    let config = watcher::Config { label_selector: selector.clone(), field_selector, ..watcher::Config::default() };
    let mut events = watcher(steer::api(client, namespace), config).default_backoff().boxed();
    let is_wanted = |raw: &DynamicObject| names.is_empty() || raw.metadata.name.iter().any(|it| names.contains(it));
    let (mut relisted, mut is_broken) = (BTreeSet::new(), false);
    while let Some(event) = events.next().await {
        let was_broken = std::mem::replace(&mut is_broken, event.is_err());
        match event {
            Ok(Event::Init) => relisted.clear(),
            Ok(Event::InitApply(raw) | Event::Apply(raw)) if is_wanted(&raw) => {
                relisted.insert(ObjectKey::of(&raw.metadata));
                listing.add(raw, false)?;
            }
            Ok(Event::Delete(raw)) if is_wanted(&raw) => listing.add(raw, true)?,
            Ok(Event::InitDone) => listing.keep_only(&relisted)?,
            Ok(_) => {}
            Err(watcher::Error::InitialListFailed(error) | watcher::Error::WatchStartFailed(error)) => {
                match steer::Error::api_of_kind("watch", &error) {
                    error if error.kind != ErrorKind::Unreachable => return Err(error.into()),
                    error if !was_broken => note!("furrow: {error}; trying again"),
                    _ => {}
                }
            }
            // The watch starts again, and says so if it can't.
            Err(_) => is_broken = was_broken,
        }
        listing.print();
    }
    Ok(())
}

/// Shows an object again only when that says something new.
struct Listing<'a> {
    args: &'a Args,
    table: Table,
    shown: BTreeMap<ObjectKey, (Vec<String>, DynamicObject)>,
}

impl<'a> Listing<'a> {
    fn new(args: &'a Args) -> Self {
        let headings = ["NAMESPACE", "NAME", "STATUS", "REVISION", "AGE", "MESSAGE"];
        let table = Table::new(headings.into_iter().skip((!args.selection.all_namespaces).into()));
        Self { args, table, shown: BTreeMap::new() }
    }

    fn add(&mut self, raw: DynamicObject, is_deleted: bool) -> anyhow::Result<()> {
        let object = Object::from(raw.clone());
        let (key, situation) = (object.key(), object.situation());
        let revision = object.status.last_applied_revision.as_deref().map_or("-", short_revision).to_owned();
        let (status, message) = match is_deleted {
            true => ("Deleted".to_owned(), ""),
            false => (paint(situation.phase.into(), situation.phase), situation.headline()),
        };
        // The revision has a column of its own.
        let message = message.strip_suffix(&format!(": {revision}")).unwrap_or(message);
        let message = text::cut(message.to_owned(), LONGEST_MESSAGE);
        let essence = match self.args.format.output {
            Some(_) => raw.metadata.resource_version.iter().cloned().chain([status.clone()]).collect(),
            None => vec![status.clone(), revision.clone(), message.clone()],
        };
        if self.shown.remove(&key).is_none_or(|(last, _)| last != essence) {
            if self.args.format.output == Some(Notation::Yaml) {
                say!("---");
            }
            if !self.args.format.print(&as_printed(raw.clone()))? {
                let age = object.metadata.creation_timestamp.as_ref().map_or_else(String::new, |time| age(time.0));
                let cells = [key.namespace.clone(), key.name.clone(), status, revision, age, message];
                self.table.row(cells.into_iter().skip((!self.args.selection.all_namespaces).into()));
            }
        }
        self.shown.extend((!is_deleted).then_some((key, (essence, raw))));
        Ok(())
    }

    /// The others were deleted while nothing watched.
    fn keep_only(&mut self, keys: &BTreeSet<ObjectKey>) -> anyhow::Result<()> {
        let gone = self.shown.iter().filter(|(key, _)| !keys.contains(key)).map(|(_, (_, raw))| raw.clone());
        gone.collect::<Vec<_>>().into_iter().try_for_each(|raw| self.add(raw, true))
    }

    fn print(&mut self) {
        if self.args.format.output.is_none() {
            self.table.print();
        }
    }
}

/// As kubectl prints it. A list's items may come without their kind.
pub fn as_printed(mut raw: DynamicObject) -> DynamicObject {
    raw.metadata.managed_fields = None;
    DynamicObject { types: Some(kube::api::TypeMeta::resource::<Terraform>()), ..raw }
}
