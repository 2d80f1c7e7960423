//! Removes a generated GitRepository once its Application and its last user are gone.

use std::collections::HashSet;
use std::pin::pin;
use std::time::Duration;

use futures::{StreamExt, future, stream};
use kube::Api;
use kube::api::DynamicObject;
use kube::core::PartialObjectMeta;
use kube::runtime::{WatchStreamExt, watcher};

use super::record::{Record, as_read};
use super::{Generator, claim, copies, is_generated};
use crate::api::{GitRepository, Terraform};
use crate::api_error;
use crate::argo::application;
use crate::events::Notice;
use crate::live::Live;
use crate::object_key::ObjectKey;

const AFTER_ERROR: Duration = Duration::from_secs(5);
/// Many deletions at once make one sweep.
const SETTLING: Duration = Duration::from_secs(1);

impl Generator {
    /// Runs until it is dropped.
    pub async fn run(&self) {
        let resource = application::resource("Application");
        let apps = Api::<PartialObjectMeta<DynamicObject>>::all_with(self.client.clone(), &resource);
        let users = Api::<PartialObjectMeta<Terraform>>::all(self.client.clone());
        let apps = watcher(apps, watcher::Config::default()).default_backoff().map(may_be_deletion);
        let users = watcher(users, watcher::Config::default()).default_backoff().map(may_be_deletion);
        let deleted = stream::select(apps, users).filter_map(|deleted| future::ready(deleted.then_some(())));
        let generated = stream::repeat(()).then(|()| self.created.notified());
        let deletions = stream::select(deleted, generated);
        let (mut deletions, mut kept) = (pin!(deletions.ready_chunks(1024)), HashSet::new());
        loop {
            let wait = if self.sweep(&mut kept).await { self.interval } else { AFTER_ERROR };
            let _ = tokio::time::timeout(wait, deletions.next()).await;
            tokio::time::sleep(SETTLING).await;
        }
    }

    /// `kept` are those that were reported as left to their users. Says whether all went well.
    async fn sweep(&self, kept: &mut HashSet<ObjectKey>) -> bool {
        let warn = |error| tracing::warn!("can't tidy up generated sources: {}", api_error::describe(&error));
        let Ok(records) = self.records.list().await.map_err(warn) else { return false };
        let mut all_well = true;
        for record in records {
            all_well &= self.review(&record, kept).await.map_err(warn).is_ok();
        }
        all_well
    }

    async fn review(&self, record: &Record, kept: &mut HashSet<ObjectKey>) -> kube::Result<()> {
        let key = &record.source;
        let was_kept = kept.remove(key);
        if claim::claimant(&self.client, record).await?.is_some() {
            return Ok(());
        }
        let found = Live::<GitRepository>::get(&self.client, key).await?;
        match found {
            Some(source) if !is_generated(source.metadata()) => return self.cede(record, &source).await,
            Some(source) if self.is_used(key).await? => {
                kept.insert(key.clone());
                if !was_kept {
                    let held = if self.sources_are_flux { "" } else { ", and gets no new commits" };
                    let message = format!(
                        "Application {} no longer asks for it. It stays while it is in use{held}",
                        record.application
                    );
                    self.events.publish(&source.reference(), Notice::warning("ApplicationGone", message)).await;
                }
                return Ok(());
            }
            Some(source) => {
                let unchanged = as_read(&source.metadata().resource_version);
                api_error::found(self.api(key).delete(&key.name, &unchanged).await)?;
            }
            None => {}
        }
        copies::remove(&self.client, key).await?;
        self.records.remove(record).await
    }

    async fn is_used(&self, key: &ObjectKey) -> kube::Result<bool> {
        let uses = |user: &Live<Terraform>| {
            let (reference, home) = (user.raw_spec_field("sourceRef"), user.key().namespace);
            let namespace = reference["namespace"].as_str().filter(|it| !it.is_empty()).unwrap_or(&home);
            reference["kind"] == claim::KIND && reference["name"] == key.name && namespace == key.namespace
        };
        let includes =
            |other: &Live<GitRepository>| other.spec.as_ref().is_ok_and(|it| it.included_names().contains(&key.name));
        Ok(Live::list(&self.client, Some(&key.namespace)).await?.iter().any(uses)
            || Live::list(&self.client, Some(&key.namespace)).await?.iter().any(includes)
            || Live::list(&self.client, None).await?.iter().any(uses))
    }
}

fn may_be_deletion<K>(event: watcher::Result<watcher::Event<K>>) -> bool {
    matches!(event, Ok(watcher::Event::Delete(_) | watcher::Event::InitDone))
}
