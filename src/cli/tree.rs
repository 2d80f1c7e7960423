//! `furrow tree`.

use std::collections::BTreeSet;

use kube::Client;
use serde::Serialize;

use super::cluster::Inquiry;
use super::output::{Tone, paint, say};
use super::source::Source;
use super::state;
use crate::object_key::ObjectKey;
use crate::steer::{self, ErrorKind, Object, Phase};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Tree {
    #[serde(flatten)]
    root: Relative,
    source: Source,
    needed_by: Vec<Relative>,
    /// `None` if they can't be told.
    resources: Option<Vec<String>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Relative {
    #[serde(flatten)]
    key: ObjectKey,
    phase: Option<Phase>,
    /// Why it is not ready, or why no more is shown of it.
    note: Option<String>,
    depends_on: Vec<Relative>,
}

/// A line, and those under it.
struct Branch(String, Vec<Branch>);

pub async fn run(args: Inquiry) -> anyhow::Result<()> {
    let (client, object) = args.target.find().await?;
    let key = object.key();
    // Those of other namespaces are left out, as are all for someone who may list none.
    let neighbours = steer::list(&client, Some(&key.namespace), None).await.unwrap_or_default();
    let resources = resources(&client, &object).await;
    let tree = Tree {
        root: with_dependencies(&client, &object, &mut Vec::new(), &mut BTreeSet::from([key.clone()])).await,
        source: Source::of(&client, &object).await,
        needed_by: neighbours.iter().filter(|it| it.dependencies().contains(&key)).map(Relative::of).collect(),
        resources: resources.as_ref().ok().cloned(),
    };
    if args.format.print(&tree)? {
        return Ok(());
    }
    let Branch(title, dependencies) = tree.root.branch(&key.namespace);
    let dependants = tree.needed_by.iter().map(|it| it.branch(&key.namespace)).collect();
    let resources = match resources {
        Ok(addresses) => addresses.into_iter().map(|address| resource(&object, address)).collect(),
        Err(error) => vec![Branch(paint(Tone::Dim, format!("not shown: {error:#}")), Vec::new())],
    };
    let source = vec![Branch(tree.source.line(&key.namespace), Vec::new())];
    let groups =
        [("Source", source), ("Depends on", dependencies), ("Needed by", dependants), ("Resources", resources)];
    let groups = groups.into_iter().filter(|(_, all)| !all.is_empty()).map(|(name, all)| Branch(name.into(), all));
    say!("{title}");
    print(&groups.collect::<Vec<_>>(), "");
    Ok(())
}

async fn with_dependencies(
    client: &Client,
    object: &Object,
    path: &mut Vec<ObjectKey>,
    seen: &mut BTreeSet<ObjectKey>,
) -> Relative {
    let mut relative = Relative::of(object);
    path.push(object.key());
    for key in object.dependencies() {
        let stub = |note: &str| Relative { key: key.clone(), phase: None, note: Some(note.into()), depends_on: vec![] };
        relative.depends_on.push(match seen.insert(key.clone()) {
            false if path.contains(&key) => stub("a cycle"),
            false => stub("shown above"),
            true => match steer::find(client, &key).await {
                Ok(found) => Box::pin(with_dependencies(client, &found, path, seen)).await,
                Err(error) if error.kind == ErrorKind::NotFound => stub("not found"),
                Err(error) => stub(&error.message),
            },
        });
    }
    path.pop();
    relative
}

/// From the state, or else from what `enableInventory` puts in the status.
async fn resources(client: &Client, object: &Object) -> anyhow::Result<Vec<String>> {
    state::addresses(client, object).await.or_else(|error| {
        let inventory = object.status.inventory.as_ref().ok_or(error)?;
        Ok(inventory.entries.iter().map(|entry| format!("{}.{}", entry.resource_type, entry.name)).collect())
    })
}

fn resource(object: &Object, address: String) -> Branch {
    let has_drifted = object.status.drift.iter().flat_map(|drift| &drift.resources).any(|it| it.address == address);
    Branch(if has_drifted { format!("{address}  {}", paint(Tone::Warn, "drifted")) } else { address }, Vec::new())
}

impl Relative {
    fn of(object: &Object) -> Self {
        let situation = object.situation();
        let note = (situation.phase != Phase::Ready).then(|| situation.headline().to_owned());
        Self { key: object.key(), phase: Some(situation.phase), note, depends_on: Vec::new() }
    }

    fn branch(&self, namespace: &str) -> Branch {
        let name = if self.key.namespace == namespace { self.key.name.clone() } else { self.key.to_string() };
        let words = [
            Some(name),
            self.phase.map(|phase| paint(phase.into(), phase)),
            self.note.as_ref().map(|it| paint(Tone::Dim, it)),
        ];
        let line = words.into_iter().flatten().collect::<Vec<_>>().join("  ");
        Branch(line, self.depends_on.iter().map(|it| it.branch(namespace)).collect())
    }
}

fn print(branches: &[Branch], indent: &str) {
    for (index, Branch(line, below)) in branches.iter().enumerate() {
        let (joint, rail) = if index + 1 == branches.len() { ("└── ", "    ") } else { ("├── ", "│   ") };
        say!("{indent}{joint}{}", line.replace('\n', " "));
        print(below, &format!("{indent}{rail}"));
    }
}
