//! Finds the artifacts that `spec.include` names.

use std::collections::{HashSet, VecDeque};

use kube::Client;

use super::contents::Included;
use super::flux::Progress;
use super::reasons::{INCLUDE_CYCLE, NO_ARTIFACT, NOT_FOUND};
use super::{Found, Shelf};
use crate::api::{GitRepository, GitRepositorySpec};
use crate::api_error;
use crate::conditions::Problem;
use crate::live::Live;
use crate::object_key::{ObjectKey, check_name};

pub async fn find(
    client: &Client,
    shelf: &Shelf,
    key: &ObjectKey,
    spec: &GitRepositorySpec,
) -> Result<Vec<Included>, Problem> {
    refuse_cycle(client, key, spec).await?;
    let mut found = Vec::new();
    for name in names(spec) {
        let unavailable = |reason, why: &str| {
            Problem::retry(reason, format!("spec.include names GitRepository {name:?}, which {why}"))
        };
        let live = read(client, key, &name).await?.ok_or_else(|| unavailable(NOT_FOUND, "does not exist"))?;
        let none = || unavailable(NO_ARTIFACT, "has no artifact: see its status");
        let artifact = live.status.artifact.clone().ok_or_else(none)?;
        let (file, digest) = match shelf.find(live.metadata(), &artifact) {
            Found::Here(file) => (file.ok_or_else(none)?, artifact.digest.clone()),
            Found::Elsewhere(Progress::Ready(copy)) => (copy.file.to_path_buf(), copy.digest.clone()),
            Found::Elsewhere(Progress::Underway) => {
                Err(unavailable(NO_ARTIFACT, "is being downloaded from its shard"))?
            }
            Found::Elsewhere(Progress::Failed(why)) => {
                Err(unavailable(NO_ARTIFACT, &format!("can't be downloaded from its shard: {why}")))?
            }
        };
        found.push(Included { artifact, file, digest });
    }
    Ok(found)
}

/// The members of a cycle would wait for each other, or rebuild each other without end.
async fn refuse_cycle(client: &Client, key: &ObjectKey, spec: &GitRepositorySpec) -> Result<(), Problem> {
    let mut routes: VecDeque<_> = names(spec).map(|name| (key.name.clone(), name)).collect();
    let mut seen = HashSet::new();
    while let Some((route, name)) = routes.pop_front() {
        let route = format!("{route} -> {name}");
        if name == key.name {
            return Err(Problem::retry(INCLUDE_CYCLE, format!("spec.include makes a cycle: {route}")));
        }
        if seen.insert(name.clone())
            && let Ok(Some(Live { spec: Ok(next), .. })) = read(client, key, &name).await
        {
            routes.extend(names(&next).map(|name| (route.clone(), name)));
        }
    }
    Ok(())
}

fn names(spec: &GitRepositorySpec) -> impl Iterator<Item = String> {
    spec.include.iter().map(|include| include.repository.name.clone())
}

async fn read(client: &Client, key: &ObjectKey, name: &str) -> Result<Option<Live<GitRepository>>, Problem> {
    check_name(name, &format!("spec.include names {name:?}"))?;
    let found = Live::get(client, &ObjectKey::new(&key.namespace, name)).await;
    found.map_err(|error| api_error::problem(NOT_FOUND, &format!("read GitRepository {name:?}"), &error))
}
