//! Reads a namespace's Secrets as they all were at one moment, a bundle at a time.
//!
//! Each is read at the resourceVersion of one listing. So a bundle is what a crash at that moment would
//! have left, whatever an apply writes meanwhile, and no lock is taken.

use std::collections::{BTreeMap, BTreeSet};

use futures::{StreamExt, TryStreamExt, stream};
use k8s_openapi::api::core::v1::Secret;
use kube::api::{ListParams, ObjectMeta, VersionMatch};
use kube::{Api, Client};

use super::bundle::{Bundle, Kind, Origin, ROLE_LABEL, label, portable, read_ledger};
use super::rescue;
use crate::conditions::Problem;
use crate::object_key::is_valid_name;
use crate::store::names::{Names, OBJECT, STATE_SUFFIX_LABEL};
use crate::store::{FAILED, failed};

const PAGE: u32 = 500;
const READS_AT_ONCE: usize = 8;
const EXPIRED: &str = "SnapshotExpired";
const BACKEND_LABEL: &str = "tfstate";

/// The namespaces that have something to back up.
pub async fn namespaces(client: &Client) -> Result<BTreeSet<String>, Problem> {
    let (all, mut found) = (Api::all(client.clone()), BTreeSet::new());
    for selector in [ROLE_LABEL, BACKEND_LABEL] {
        list(&all, ListParams::default().labels(selector), |metadata| found.extend(metadata.namespace)).await?;
    }
    Ok(found)
}

/// Hands out each bundle of one namespace once.
pub struct Collector {
    survey: Survey,
    pending: BTreeMap<Group, Vec<String>>,
    done: BTreeSet<Group>,
}

impl Collector {
    pub async fn start(client: &Client, namespace: &str) -> Result<Self, Problem> {
        let survey = Survey::take(Api::namespaced(client.clone(), namespace)).await?;
        Ok(Self { pending: survey.groups().await?, survey, done: BTreeSet::new() })
    }

    /// The name and origin of each bundle that is left.
    pub fn pending(&self) -> impl Iterator<Item = (&str, Option<&Origin>)> {
        self.pending.keys().map(|group| (group.name.as_str(), group.origin.as_ref()))
    }

    pub async fn next(&mut self) -> Result<Option<Bundle>, Problem> {
        match self.read_next().await {
            // The API server keeps the past for a few minutes only.
            Err(problem) if problem.reason == EXPIRED => {
                self.survey = Survey::take(self.survey.secrets.clone()).await?;
                self.pending = self.survey.groups().await?;
                self.pending.retain(|group, _| !self.done.contains(group));
                self.read_next().await
            }
            read => read,
        }
    }

    async fn read_next(&mut self) -> Result<Option<Bundle>, Problem> {
        let Some((group, names)) = self.pending.pop_first() else { return Ok(None) };
        let secrets = self.survey.read_all(names).await?;
        self.done.insert(group.clone());
        let namespace = self.survey.secrets.namespace().unwrap_or_default().to_owned();
        Ok(Some(Bundle { namespace, name: group.name, origin: group.origin, secrets }))
    }
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Group {
    origin: Option<Origin>,
    name: String,
}

pub(super) struct Survey {
    secrets: Api<Secret>,
    version: String,
    listed: Vec<Listed>,
}

struct Listed {
    name: String,
    origin: Option<Origin>,
    kind: Kind,
    /// The state that it is a part of, or else the label of its object.
    owner: String,
    /// Without the backend's labels it is a state only if an object says so.
    is_labelled: bool,
}

impl Listed {
    fn new(stored: ObjectMeta) -> Option<Self> {
        let name = stored.name.clone()?;
        let (Secret { metadata, .. }, origin) = rescue::original(Secret { metadata: stored, ..Secret::default() });
        let kind = Kind::of(&metadata).filter(|_| metadata.name.as_deref().is_some_and(is_valid_name))?;
        let owner = match kind {
            Kind::State => whole_state(&metadata)?,
            Kind::Ledger | Kind::History => label(&metadata, OBJECT)?,
        };
        let is_labelled = label(&metadata, BACKEND_LABEL).is_some();
        is_valid_name(owner).then(|| Self { name, origin, kind, owner: owner.to_owned(), is_labelled })
    }
}

/// Only the labels tell part 1 of the state `a` from the state `a-part-1`.
fn whole_state(metadata: &ObjectMeta) -> Option<&str> {
    let name = metadata.name.as_deref()?;
    let is_first = label(metadata, STATE_SUFFIX_LABEL).is_some_and(|suffix| {
        label(metadata, "tfstateWorkspace").is_some_and(|workspace| name == format!("tfstate-{workspace}-{suffix}"))
    });
    let further = name.rsplit_once("-part-").filter(|(_, number)| !is_first && number.parse::<usize>().is_ok());
    Some(further.map_or(name, |(whole, _)| whole))
}

impl Survey {
    pub async fn take(secrets: Api<Secret>) -> Result<Self, Problem> {
        let mut listed = Vec::new();
        let version = list(&secrets, ListParams::default(), |metadata| listed.extend(Listed::new(metadata))).await?;
        Ok(Self { secrets, version, listed })
    }

    /// One object's Secrets, and none of another on the same state.
    pub async fn read_object(&self, names: &Names) -> Result<Vec<Secret>, Problem> {
        let is_its = |it: &&Listed| match it.kind {
            _ if it.origin.is_some() => false,
            Kind::State => !names.is_own_backend && it.owner == names.state(0),
            Kind::Ledger | Kind::History => it.owner == names.label,
        };
        self.read_all(self.listed.iter().filter(is_its).map(|it| it.name.clone()).collect()).await
    }

    /// The names of each bundle's Secrets.
    async fn groups(&self) -> Result<BTreeMap<Group, Vec<String>>, Problem> {
        let ledgers = self.listed.iter().filter(|it| it.kind == Kind::Ledger);
        let homes = stream::iter(ledgers).map(|it| async move {
            let place = read_ledger(&self.read(&it.name).await?).ok().and_then(|ledger| ledger.place);
            let names = Names::new(&it.owner, place.as_ref());
            let home = Some(names.state(0)).filter(|state| !names.is_own_backend && is_valid_name(state));
            Ok::<_, Problem>(((&it.origin, &it.owner), home.unwrap_or_else(|| names.ledger())))
        });
        let homes: BTreeMap<_, _> = homes.buffered(READS_AT_ONCE).try_collect().await?;
        let is_home = |it: &Listed| homes.iter().any(|((origin, _), home)| **origin == it.origin && *home == it.owner);

        let mut groups = BTreeMap::<Group, Vec<String>>::new();
        for it in &self.listed {
            let name = match (it.kind, homes.get(&(&it.origin, &it.owner))) {
                (Kind::State, _) if it.is_labelled || is_home(it) => it.owner.clone(),
                (Kind::State, _) => continue,
                (_, Some(home)) => home.clone(),
                (_, None) => Names::new(&it.owner, None).state(0),
            };
            groups.entry(Group { origin: it.origin.clone(), name }).or_default().push(it.name.clone());
        }
        Ok(groups)
    }

    async fn read_all(&self, names: Vec<String>) -> Result<Vec<Secret>, Problem> {
        stream::iter(names)
            .map(|name| async move { self.read(&name).await })
            .buffered(READS_AT_ONCE)
            .try_collect()
            .await
    }

    /// As a list of one, since a `get` can't ask for the past.
    async fn read(&self, name: &str) -> Result<Secret, Problem> {
        let then = ListParams::default().at(&self.version).matching(VersionMatch::Exact);
        let found = match self.secrets.list(&then.fields(&format!("metadata.name={name}"))).await {
            Err(kube::Error::Api(status)) if status.code == 410 => {
                return Err(Problem::retry(EXPIRED, format!("can't read Secret {name:?}: {}", status.message)));
            }
            found => found.map_err(failed("read Secret", name))?,
        };
        let missing = || Problem::retry(FAILED, format!("the API server listed Secret {name:?}, and doesn't have it"));
        Ok(portable(rescue::original(found.items.into_iter().next().ok_or_else(missing)?).0))
    }
}

/// Returns the resourceVersion that all pages share.
async fn list(secrets: &Api<Secret>, params: ListParams, mut take: impl FnMut(ObjectMeta)) -> Result<String, Problem> {
    let mut params = params.limit(PAGE);
    loop {
        let page = secrets.list_metadata(&params).await;
        let page = page.map_err(failed("list the Secrets of", secrets.namespace().unwrap_or("all namespaces")))?;
        page.items.into_iter().for_each(|secret| take(secret.metadata));
        params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
        if params.continue_token.is_none() {
            return Ok(page.metadata.resource_version.unwrap_or_default());
        }
    }
}
