//! One object's state and its versions.

use anyhow::{Context, bail, ensure};
use k8s_openapi::api::core::v1::Secret;
use kube::{Api, Client};

use super::document::Document;
use super::values::{Difference, Values};
use crate::runner::Mask;
use crate::steer::{self, Object};
use crate::store::{HoldReason, Ledger, Place, Standing, StateFile, StateVersion, Store, VersionStanding};
use crate::terraform::secrets_of;

const FEWEST_DIGITS: usize = 4;

pub struct Opened {
    pub client: Client,
    pub object: Object,
    pub store: Store,
    pub ledger: Ledger,
}

impl Opened {
    pub async fn new(client: Client, object: Object) -> anyhow::Result<Self> {
        let (store, ledger) = steer::open(&client, &object).await?;
        Ok(Self { client, object, store, ledger })
    }

    /// Fails unless furrow keeps the state.
    pub fn place(&self) -> anyhow::Result<Place> {
        let (name, place) = (self.object.name(), self.ledger.place.clone().or_else(|| self.object.place()));
        let place = place.with_context(|| format!("the spec of {name} doesn't say where its state is"))?;
        ensure!(
            !place.is_own(),
            "the state of {name} is in its own backend, which only the CLI reaches: {} -- tofu state ...",
            self.object.command("break-glass")
        );
        Ok(place)
    }

    pub async fn current(&self) -> anyhow::Result<Option<StateFile>> {
        self.place()?;
        Ok(self.store.read_newest_state(&self.ledger).await?)
    }

    /// Whether `found` is not the state that the ledger has, nor one that follows it.
    pub fn is_diverged(&self, found: Option<&StateFile>) -> bool {
        matches!(self.store.standing(&self.ledger, found), Standing::Diverged(_))
    }

    /// Whether a state was written past an apply, so that the version before the newest is neither of the two.
    pub fn has_rivals(&self) -> bool {
        let is_replaced = self.ledger.hold.as_ref().is_some_and(|hold| hold.reason == HoldReason::StateReplaced);
        is_replaced && !self.ledger.set_aside.is_empty()
    }

    /// The current one, unless a `version` is named.
    pub async fn at(&self, version: Option<&str>) -> anyhow::Result<StateFile> {
        let Some(wanted) = version else {
            let (name, rollback) = (self.object.name(), self.object.command("state rollback"));
            return self.current().await?.with_context(|| match self.ledger.state {
                Some(_) => format!("the state of {name} is gone. To put furrow's copy back: {rollback}"),
                None => format!("{name} has no state yet"),
            });
        };
        let (mut versions, wanted) = (self.versions().await?, wanted.trim());
        match versions.iter().any(|it| it.serial.to_string() == wanted) {
            true => versions.retain(|it| it.serial.to_string() == wanted),
            false => versions.retain(|it| wanted.len() >= FEWEST_DIGITS && it.id.starts_with(wanted)),
        }
        let history = self.object.command("state history");
        match versions.as_slice() {
            [] => bail!("no version {wanted:?} is kept: see {history}"),
            [first, rest @ ..] if rest.iter().all(|it| it.id == first.id) => self.read(first).await,
            _ => bail!("several versions match {wanted:?}: name one by its id, from {history}"),
        }
    }

    /// The newest version that the state Secret doesn't hold.
    pub async fn before(&self, current: Option<&StateFile>) -> anyhow::Result<StateFile> {
        let is_earlier = |version: &StateVersion| {
            version.standing != VersionStanding::SetAside
                && current.is_none_or(|it| !it.digest.starts_with(&version.id))
        };
        let version = self.versions().await?.into_iter().find(is_earlier);
        self.read(
            &version.with_context(|| format!("no earlier version of the state of {} is kept", self.object.name()))?,
        )
        .await
    }

    async fn versions(&self) -> steer::Result<Vec<StateVersion>> {
        Ok(self.store.state_versions(&self.ledger).await?)
    }

    pub async fn differences(&self, old: &StateFile, new: &StateFile) -> anyhow::Result<Vec<Difference>> {
        let (old, new) = (Values::of(&Document::parse(old)?)?, Values::of(&Document::parse(new)?)?);
        Ok(old.differences(&new, &self.mask(&[&old, &new]).await?))
    }

    /// Nothing marks a value in a state as having come from a Secret, so those that the spec names are read.
    pub async fn mask(&self, states: &[&Values]) -> anyhow::Result<Mask> {
        let (user, mut secrets) = (self.object.key(), Vec::new());
        let api = Api::<Secret>::namespaced(self.client.clone(), &user.namespace);
        for key in secrets_of(&user, &self.object.spec).into_iter().filter(|key| key.namespace == user.namespace) {
            let attempt = format!("read Secret {key}, whose values must be masked");
            let found = api.get_opt(&key.name).await.map_err(|error| steer::Error::api(&attempt, &error))?;
            let values = found.and_then(|secret| secret.data).unwrap_or_default().into_values();
            secrets.extend(values.filter_map(|bytes| String::from_utf8(bytes.0).ok()));
        }
        Ok(Values::mask(states, secrets))
    }

    async fn read(&self, version: &StateVersion) -> anyhow::Result<StateFile> {
        Ok(self.store.read_version(&self.ledger, &version.id).await?)
    }
}
