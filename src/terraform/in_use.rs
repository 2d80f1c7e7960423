//! Keeps what a destroy needs, by a finalizer, so that it can be deleted together with its object.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use jiff::Timestamp;
use kube::api::ObjectMeta;
use tokio::sync::Notify;

use super::desire::settings;
use super::mark::{self, is_marked};
use super::needs::{self, Claim, Kind, Need};
use super::{Context, observe};
use crate::api::{GitRepository, IN_USE_FINALIZER, Terraform};
use crate::live::Live;
use crate::object_key::ObjectKey;
use crate::{api_error, store};

/// While something that was deleted is being kept, or after an error.
const REVIEW_AGAIN: Duration = Duration::from_secs(2);

/// What is remembered only picks what to look at. Nothing is let go without asking the API server.
#[derive(Default)]
pub struct InUse {
    known: Mutex<Known>,
    changed: Notify,
}

#[derive(Clone, Default)]
struct Known {
    claims: HashMap<ObjectKey, Claim>,
    /// What has the finalizer, and when it was deleted.
    marked: BTreeMap<Need, Option<Timestamp>>,
    /// What was found to be kept by an object with no claim here, such as another shard's.
    foreign: BTreeSet<Need>,
}

impl InUse {
    pub(super) fn forget(&self, object: &ObjectKey) {
        self.set_claim(object, None);
    }

    pub(super) fn note_change(&self, need: Need, metadata: &ObjectMeta) {
        if need.kind != Kind::Terraform && self.saw(need, Some(metadata)) {
            self.changed.notify_one();
        }
    }

    fn set_claim(&self, object: &ObjectKey, claim: Option<Claim>) {
        claim.iter().flat_map(|claim| &claim.needs).for_each(|need| _ = self.lock().foreign.remove(need));
        let before = match claim.clone() {
            Some(claim) => self.lock().claims.insert(object.clone(), claim),
            None => self.lock().claims.remove(object),
        };
        if before != claim {
            self.changed.notify_one();
        }
    }

    /// Returns whether a review is due.
    fn saw(&self, need: Need, metadata: Option<&ObjectMeta>) -> bool {
        let mut known = self.lock();
        let Some(metadata) = metadata.filter(|metadata| is_marked(metadata)) else {
            known.marked.remove(&need);
            known.foreign.remove(&need);
            return known.claims.values().any(|claim| claim.needs.contains(&need));
        };
        let deleted_at = metadata.deletion_timestamp.as_ref().map(|time| time.0);
        known.marked.insert(need, deleted_at) != Some(deleted_at)
    }

    fn lock(&self) -> MutexGuard<'_, Known> {
        self.known.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Notes what the object needs now.
pub async fn claim(context: &Context, object: &Live<Terraform>) -> kube::Result<()> {
    context.memory.in_use.set_claim(&object.key(), claim_of(context, object).await?);
    Ok(())
}

/// Runs until it is dropped.
pub async fn run(context: &Context) {
    let in_use = &context.memory.in_use;
    loop {
        // Until then, most of what is marked has no claim yet.
        let are_claims_in = context.memory.pacer.is_through();
        if review(context, are_claims_in).await && are_claims_in && in_use.lock().marked.values().all(Option::is_none) {
            in_use.changed.notified().await;
        } else {
            let _ = tokio::time::timeout(REVIEW_AGAIN, in_use.changed.notified()).await;
        }
    }
}

/// Marks what is needed and lets the rest go. Says whether all of that worked.
async fn review(context: &Context, are_claims_in: bool) -> bool {
    let (Known { claims, marked, foreign }, now) = (context.memory.in_use.lock().clone(), Timestamp::now());
    let needed: BTreeSet<&Need> = claims.values().flat_map(|claim| &claim.needs).collect();
    let mut results = Vec::new();
    for need in needed.iter().filter(|need| !marked.contains_key(need)) {
        results.push(set_mark(context, need, true).await);
    }
    let mut unclaimed = BTreeMap::<Option<&str>, Vec<_>>::new();
    for (need, deleted_at) in &marked {
        let is_kept = match deleted_at {
            None => needed.contains(need) || foreign.contains(need) || !are_claims_in,
            Some(_) => claims.values().any(|claim| claim.keeps(need, *deleted_at, now)),
        };
        if !is_kept {
            let users = (!context.sources.allow_cross_namespace).then_some(need.key.namespace.as_str());
            unclaimed.entry(users).or_default().push((need, *deleted_at));
        }
    }
    for (namespace, candidates) in unclaimed {
        results.push(release(context, namespace, candidates).await);
    }
    let errors = results.iter().filter_map(|result| result.as_ref().err());
    for error in errors.filter(|error| !api_error::is_conflict(error)) {
        tracing::warn!("can't set the finalizer {IN_USE_FINALIZER}: {}", api_error::describe(error));
    }
    results.iter().all(Result::is_ok)
}

/// Lets go of each candidate that no object in `namespace`, or in any, keeps.
async fn release(
    context: &Context,
    namespace: Option<&str>,
    candidates: Vec<(&Need, Option<Timestamp>)>,
) -> kube::Result<()> {
    let mut claims = Vec::new();
    for object in api_error::found(Live::<Terraform>::list(&context.client, namespace).await)?.unwrap_or_default() {
        claims.extend(claim_of(context, &object).await?);
    }
    for (need, deleted_at) in candidates {
        if !claims.iter().any(|claim| claim.keeps(need, deleted_at, Timestamp::now())) {
            set_mark(context, need, false).await?;
        } else if !context.options.shard.is_whole() {
            let Known { claims, foreign, .. } = &mut *context.memory.in_use.lock();
            foreign.extend(claims.values().all(|claim| !claim.needs.contains(need)).then(|| need.clone()));
        }
    }
    Ok(())
}

async fn claim_of(context: &Context, object: &Live<Terraform>) -> kube::Result<Option<Claim>> {
    let Ok(spec) = &object.spec else { return Ok(None) };
    let is_let_go = object.is_deleting() && !object.has_finalizer(super::FINALIZER);
    let can_destroy = observe::approval(object).mode.can_apply() && !observe::is_ceded(context, object);
    let is_refused = settings::check_reference_count(spec).is_err();
    if is_refused || !spec.destroy_resources_on_deletion || !can_destroy || is_let_go {
        return Ok(None);
    }
    let key = object.key();
    let mut claim = Claim { is_deleting: object.is_deleting(), needs: needs::data(&key, spec) };
    claim.needs.retain(|need| need.key.namespace == key.namespace || context.sources.allow_cross_namespace);
    // Flux drops the artifact of a deleted source, whatever finalizers it has.
    if let (Ok(source), true) = (context.sources.permitted(&key, &spec.source_ref), context.sources.is_builtin()) {
        claim_source(context, &mut claim, source).await?;
    }
    Ok(Some(claim))
}

/// After a restart the source must be fetched again, so all that this takes is needed too.
async fn claim_source(context: &Context, claim: &mut Claim, source: ObjectKey) -> kube::Result<()> {
    let (namespace, mut unread) = (source.namespace, vec![source.name]);
    while let Some(name) = unread.pop() {
        if !claim.add(Kind::GitRepository, &namespace, &name) {
            continue;
        }
        let repository = Live::<GitRepository>::get(&context.client, &ObjectKey::new(&namespace, name)).await?;
        let Some(Ok(spec)) = repository.map(|repository| repository.spec) else { continue };
        for secret in spec.secret_names() {
            claim.add(Kind::Secret, &namespace, &secret);
        }
        unread.extend(spec.included_names());
    }
    Ok(())
}

async fn set_mark(context: &Context, need: &Need, wanted: bool) -> kube::Result<()> {
    // The state's own Secrets have the same finalizer, on other terms.
    let found = mark::set(&context.client, need, wanted, |metadata| !store::is_record(metadata)).await?;
    context.memory.in_use.saw(need.clone(), found.as_ref().filter(|metadata| !store::is_record(metadata)));
    Ok(())
}
