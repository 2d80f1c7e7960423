//! The Secrets that must agree with each other: a state, and the ledger and history of each object on it.

use std::collections::BTreeMap;

use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;
use kube::api::ObjectMeta;
use serde::{Deserialize, Serialize};

use crate::object_key::is_valid_name;
use crate::protocol::LARGEST_FILE;
use crate::store::names::{Names, OBJECT, STATE_SUFFIX_LABEL};
use crate::store::parts::{PART_SIZE, part_secret, unpack};
use crate::store::{Ledger, StateFile};
use crate::text::{LONGEST_LABEL, fit_name};

pub(super) const ROLE_LABEL: &str = "furrow.dev/role";
const STATE_KEY: &str = "tfstate";
const LEDGER_KEY: &str = "ledger";
/// It repeats the Secret's data.
const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// A stored format: an archive holds each as JSON.
#[derive(Clone, Serialize, Deserialize)]
pub struct Bundle {
    pub namespace: String,
    /// The state's Secret, or the ledger's if the state is in another backend.
    pub name: String,
    /// `namespace` holds these Secrets as rescued copies, and this is where they were.
    pub origin: Option<Origin>,
    pub(super) secrets: Vec<Secret>,
}

/// A namespace that was deleted.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Origin {
    pub namespace: String,
    pub uid: String,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    State,
    Ledger,
    /// State versions and journals.
    History,
}

impl Kind {
    /// `None` for what no backup holds. Plans are made again, nothing rests on past runs, and runners'
    /// credentials must not come back.
    pub fn of(metadata: &ObjectMeta) -> Option<Self> {
        let is_named_as_state = metadata.name.as_deref().is_some_and(|name| name.starts_with("tfstate-"));
        match label(metadata, ROLE_LABEL) {
            Some("ledger") => Some(Self::Ledger),
            Some("state-version" | "journal") => Some(Self::History),
            Some(_) => None,
            None => is_named_as_state.then_some(Self::State),
        }
    }
}

pub(super) fn label<'a>(metadata: &'a ObjectMeta, name: &str) -> Option<&'a str> {
    metadata.labels.as_ref()?.get(name).map(String::as_str)
}

/// Leaves out all that ties a Secret to one cluster: its UID, resourceVersion, owners and finalizers.
pub(super) fn portable(secret: Secret) -> Secret {
    let ObjectMeta { name, labels, mut annotations, .. } = secret.metadata;
    annotations.iter_mut().for_each(|annotations| drop(annotations.remove(LAST_APPLIED)));
    let metadata = ObjectMeta { name, labels, annotations, ..ObjectMeta::default() };
    Secret { metadata, data: secret.data, immutable: secret.immutable, ..Secret::default() }
}

pub(super) fn read_ledger(secret: &Secret) -> Result<Ledger, String> {
    Ledger::decode(bytes_of(secret, LEDGER_KEY))
}

pub(super) fn write_ledger(secret: &mut Secret, ledger: &Ledger) {
    secret.data = Some(BTreeMap::from([(LEDGER_KEY.to_owned(), ByteString(ledger.encode()))]));
}

pub(super) fn is_continued(part: &Secret) -> bool {
    bytes_of(part, STATE_KEY).len() >= PART_SIZE
}

fn bytes_of<'a>(secret: &'a Secret, key: &str) -> &'a [u8] {
    secret.data.as_ref().and_then(|data| data.get(key)).map_or(&[], |bytes| &bytes.0)
}

impl Bundle {
    /// The objects that have a ledger in it.
    pub fn objects(&self) -> impl Iterator<Item = &str> {
        let names = self.all(Kind::Ledger).filter_map(|secret| secret.annotations().get(OBJECT));
        names.map(String::as_str).filter(|name| is_valid_name(name))
    }

    /// A state with no ledger is known by its suffix, which is the object's name by default.
    pub fn is_of(&self, object: &str) -> bool {
        let short = fit_name(object, LONGEST_LABEL);
        let owner = if self.all(Kind::Ledger).next().is_some() { OBJECT } else { STATE_SUFFIX_LABEL };
        self.secrets.iter().any(|secret| label(&secret.metadata, owner) == Some(&short))
    }

    /// The same Secrets, as those of the namespace that they were rescued from.
    pub fn at_origin(self) -> Self {
        Self { namespace: self.origin.map_or(self.namespace, |origin| origin.namespace), origin: None, ..self }
    }

    /// Whether it has only ledgers under which nothing was ever applied.
    pub fn is_blank(&self) -> bool {
        self.secrets.iter().all(|secret| read_ledger(secret).is_ok_and(|it| it.applies == 0 && !it.is_worth_saving()))
    }

    /// What is damaged or missing.
    pub fn faults(&self) -> Vec<String> {
        let (state, name) = (self.newest_state(), &self.name);
        let mut faults = Vec::new();
        faults.extend(state.as_ref().err().map(|why| format!("the state in Secret {name:?} can't be read: {why}")));
        for secret in self.all(Kind::Ledger) {
            match read_ledger(secret) {
                Err(why) => faults.push(format!("the ledger in Secret {:?} can't be read: {why}", secret.name_any())),
                Ok(ledger) if ledger.state.is_some() && matches!(state, Ok(None)) => {
                    faults.push(format!("Secret {name:?} is missing, though {:?} has had a state", ledger.owner));
                }
                Ok(_) => {}
            }
        }
        faults
    }

    /// The state, once a write that was under way is finished.
    pub(super) fn newest_state(&self) -> Result<Option<StateFile>, String> {
        self.with_write_finished().as_ref().unwrap_or(self).state()
    }

    /// What the controller's mending would make of it. `None` if that would change nothing.
    pub(super) fn with_write_finished(&self) -> Option<Self> {
        let unfinished = |secret| Some((secret, read_ledger(secret).ok().filter(|ledger| ledger.unfinished_write)?));
        let (secret, mut ledger) = self.all(Kind::Ledger).find_map(unfinished)?;
        let (newest, names) = (ledger.state.clone()?, Names::new(&ledger.owner, ledger.place.as_ref()));
        let found = self.state().ok().flatten().map(|state| state.digest);
        if found.is_some() && found != newest.parent && found != ledger.state_digest() {
            return None;
        }
        let publish = |number| {
            let part = bytes_of(self.secret(&names.state_version(&newest.stored.digest, number))?, STATE_KEY);
            let (name, labels) = (Some(self.part_name(number)), Some(names.state_labels()));
            Some(part_secret(ObjectMeta { name, labels, ..ObjectMeta::default() }, STATE_KEY, part))
        };
        let mut secrets: Vec<Secret> = (0..newest.stored.parts).map(publish).collect::<Option<_>>()?;
        let is_untouched = |other: &&Secret| Kind::of(&other.metadata) != Some(Kind::State) && *other != secret;
        secrets.extend(self.secrets.iter().filter(is_untouched).cloned());
        let mut secret = secret.clone();
        ledger.unfinished_write = false;
        write_ledger(&mut secret, &ledger);
        secrets.push(secret);
        Some(self.with(secrets))
    }

    pub(super) fn with(&self, secrets: Vec<Secret>) -> Self {
        Self { namespace: self.namespace.clone(), name: self.name.clone(), origin: self.origin.clone(), secrets }
    }

    pub(super) fn state(&self) -> Result<Option<StateFile>, String> {
        let gzipped = self.state_parts().into_iter().map(|part| bytes_of(part, STATE_KEY)).collect::<Vec<_>>().concat();
        if gzipped.is_empty() {
            return Ok(None);
        }
        let bytes = unpack(&gzipped, LARGEST_FILE).map_err(|error| error.to_string())?;
        StateFile::parse(bytes.into()).map(Some).map_err(|error| error.to_string())
    }

    /// In order, and without those that a larger state left behind.
    pub(super) fn state_parts(&self) -> Vec<&Secret> {
        let mut parts = Vec::new();
        while parts.last().is_none_or(|last: &&Secret| is_continued(last))
            && let Some(part) = self.secret(&self.part_name(parts.len()))
            && Kind::of(&part.metadata) == Some(Kind::State)
        {
            parts.push(part);
        }
        parts
    }

    pub(super) fn part_name(&self, number: usize) -> String {
        if number == 0 { self.name.clone() } else { format!("{}-part-{number}", self.name) }
    }

    pub(super) fn all(&self, kind: Kind) -> impl Iterator<Item = &Secret> {
        self.secrets.iter().filter(move |secret| Kind::of(&secret.metadata) == Some(kind))
    }

    pub(super) fn secret(&self, name: &str) -> Option<&Secret> {
        self.secrets.iter().find(|secret| secret.metadata.name.as_deref() == Some(name))
    }

    /// Whether it holds only what a backup can, under names that are safe in a request's path.
    pub(super) fn is_well_formed(&self) -> bool {
        let is_ours = |secret: &Secret| Kind::of(&secret.metadata).is_some() && is_valid_name(&secret.name_any());
        is_valid_name(&self.namespace) && is_valid_name(&self.name) && self.secrets.iter().all(is_ours)
    }
}
