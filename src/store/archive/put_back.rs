//! Puts a bundle back beside a running controller. It replaces nothing but a ledger that has applied nothing.
//!
//! History goes first, then the ledgers, then the state with its first part last. Until that part is
//! there the controller sees a state that has vanished, and holds. So any write may be the last.

use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::api::core::v1::Secret;
use kube::{Api, Client, ResourceExt};

use super::bundle::{Bundle, Kind, is_continued, portable, read_ledger, write_ledger};
use super::rescue::copy_of;
use crate::api_error;
use crate::conditions::Problem;
use crate::digest;
use crate::live::post_params;
use crate::store::names::{Names, OBJECT};
use crate::store::{FAILED, Hold, HoldReason, Ledger, Place, StateFile, failed};

const MOST_ATTEMPTS: usize = 10;

#[derive(Debug, PartialEq, Eq)]
pub enum Outcome {
    Restored,
    /// The cluster has it already.
    Present,
    /// The cluster has something else, which is left as it is.
    Conflict(String),
}

/// `source` completes "The state was restored from", in the hold that follows.
pub async fn put_back(client: &Client, bundle: &Bundle, source: &str, dry_run: bool) -> Result<Outcome, Problem> {
    let secrets = Api::<Secret>::namespaced(client.clone(), &bundle.namespace);
    let finished = bundle.with_write_finished().filter(|_| bundle.origin.is_none());
    let saved = finished.as_ref().unwrap_or(bundle);
    for _ in 0..MOST_ATTEMPTS {
        let writes = match &saved.origin {
            None => writes_for(saved, &read_live(&secrets, saved).await?, source),
            Some(origin) => Ok(absent(&secrets, saved.secrets.iter().map(|it| copy_of(it, origin)).collect()).await?),
        };
        let writes = match writes {
            Err(conflict) => return Ok(Outcome::Conflict(conflict)),
            Ok(writes) if writes.is_empty() => return Ok(Outcome::Present),
            Ok(writes) => writes,
        };
        if writes.iter().any(|secret| Kind::of(&secret.metadata) == Some(Kind::State))
            && let Some(holder) = lock_holder(client, saved).await?
        {
            return Ok(Outcome::Conflict(format!("the state is locked by {holder:?}: try again when that has ended")));
        }
        if dry_run || write_all(&secrets, &writes).await? {
            return Ok(Outcome::Restored);
        }
    }
    Err(Problem::retry(FAILED, "something else keeps changing its Secrets"))
}

/// What the cluster has under the bundle's names, with all the parts of its own state.
async fn read_live(secrets: &Api<Secret>, saved: &Bundle) -> Result<Bundle, Problem> {
    let read = async |name: String| secrets.get_opt(&name).await.map_err(failed("read Secret", &name));
    let mut live = saved.with(Vec::new());
    for secret in &saved.secrets {
        live.secrets.extend(read(secret.name_any()).await?);
    }
    while live.state_parts().last().is_none_or(|last| is_continued(last)) {
        let name = live.part_name(live.state_parts().len());
        let part = if live.secret(&name).is_none() { read(name).await? } else { None };
        let Some(part) = part else { break };
        live.secrets.push(part);
    }
    Ok(live)
}

async fn absent(secrets: &Api<Secret>, wanted: Vec<Secret>) -> Result<Vec<Secret>, Problem> {
    let mut absent = Vec::new();
    for secret in wanted {
        let name = secret.name_any();
        if secrets.get_metadata_opt(&name).await.map_err(failed("read Secret", &name))?.is_none() {
            absent.push(secret);
        }
    }
    Ok(absent)
}

async fn lock_holder(client: &Client, bundle: &Bundle) -> Result<Option<String>, Problem> {
    let (leases, name) = (Api::<Lease>::namespaced(client.clone(), &bundle.namespace), format!("lock-{}", bundle.name));
    let lease = leases.get_opt(&name).await.map_err(failed("read Lease", &name))?;
    Ok(lease.and_then(|lease| lease.spec?.holder_identity).filter(|holder| !holder.is_empty()))
}

/// Returns false if another write came first, so that all must be judged again.
async fn write_all(secrets: &Api<Secret>, writes: &[Secret]) -> Result<bool, Problem> {
    for secret in writes {
        let name = secret.name_any();
        let written = match secret.metadata.resource_version {
            Some(_) => secrets.replace(&name, &post_params(), secret).await,
            None => secrets.create(&post_params(), secret).await,
        };
        match written {
            Err(error) if api_error::is_conflict(&error) => return Ok(false),
            written => drop(written.map_err(failed("write Secret", &name))?),
        }
    }
    Ok(true)
}

/// What to write, in order, or the conflict. Pure.
fn writes_for(saved: &Bundle, live: &Bundle, source: &str) -> Result<Vec<Secret>, String> {
    if let Some(leaving) = live.secrets.iter().find(|secret| secret.metadata.deletion_timestamp.is_some()) {
        return Err(format!("Secret {:?} is being deleted: try again when it is gone", leaving.name_any()));
    }
    let state = saved.state().ok().flatten();
    let parts = missing_parts(saved, state.as_ref(), live)?;
    let is_missing = |secret: &&Secret| live.secret(&secret.name_any()).is_none();
    let mut history: Vec<&Secret> = saved.all(Kind::History).filter(is_missing).collect();
    let mut ledgers = Vec::new();
    for secret in saved.all(Kind::Ledger) {
        // A damaged one would only stop its object. With none, the first change is held as after a takeover.
        let Ok(ledger) = read_ledger(secret) else { continue };
        let mut target = portable(secret.clone());
        if let Some(found) = live.secret(&secret.name_any()) {
            let in_the_way = |why| format!("the ledger {why}: to restore anyway, delete Secret {:?}", found.name_any());
            let standing = read_ledger(found).map_err(|why| in_the_way(format!("can't be read ({why})")))?;
            if !gives_way(&standing, &ledger, state.as_ref()).map_err(in_the_way)? {
                history.retain(|secret| !has_dropped(&standing, secret));
                continue;
            }
            target = found.clone();
        }
        write_ledger(&mut target, &revived(ledger, source));
        ledgers.push(target);
    }
    let new = |secret: &Secret| portable(secret.clone());
    Ok(history.into_iter().map(new).chain(ledgers).chain(parts.into_iter().rev().map(new)).collect())
}

fn missing_parts<'a>(saved: &'a Bundle, state: Option<&StateFile>, live: &Bundle) -> Result<Vec<&'a Secret>, String> {
    let mut parts = saved.state_parts();
    let in_the_way = |what: String, name: &str| format!("{what}: to restore anyway, delete Secret {name:?}");
    if let Ok(Some(found)) = live.state() {
        let what = match state {
            Some(state) if state.digest == found.digest => return Ok(Vec::new()),
            Some(state) if state.lineage != found.lineage => "a state of another lineage".to_owned(),
            Some(state) => {
                let age = if found.serial > state.serial { "newer" } else { "different" };
                format!("a {age} state (serial {}, and the saved one has {})", found.serial, state.serial)
            }
            None => return Err("the cluster has a state, and no readable one was saved: keep the cluster's".into()),
        };
        return Err(in_the_way(format!("the cluster has {what}"), &saved.name));
    }
    let differs = |part: &&&Secret| live.secret(&part.name_any()).is_some_and(|found| found.data != part.data);
    if let Some(part) = parts.iter().find(differs) {
        return Err(in_the_way("the cluster has a state that can't be read".into(), &part.name_any()));
    }
    parts.retain(|part| live.secret(&part.name_any()).is_none());
    Ok(parts)
}

/// Whether the `live` ledger knows less than the `saved` one. It is an error if it knows something else.
fn gives_way(live: &Ledger, saved: &Ledger, state: Option<&StateFile>) -> Result<bool, String> {
    let run = |ledger: &Ledger| ledger.apply.as_ref().map(|apply| apply.run.clone());
    if live.owner != saved.owner {
        return Err(format!("belongs to the object {:?}", live.owner));
    }
    if live.apply.is_some() && run(live) != run(saved) {
        return Err("shows an apply in progress".into());
    }
    let recorded = live.state_digest();
    let is_same_state =
        recorded == saved.state_digest() || state.is_some_and(|it| recorded.as_ref() == Some(&it.digest));
    match &live.state {
        Some(other) if !is_same_state => Err(format!("records another state, with serial {}", other.serial)),
        None if !is_same_state && live.applies > 0 => Err("records an apply that began without this state".into()),
        _ => Ok(live.applies == 0 && (saved.applies > 0 || !is_same_state)),
    }
}

/// Whether `secret` is history of this ledger's object that the ledger no longer keeps.
fn has_dropped(ledger: &Ledger, secret: &Secret) -> bool {
    let names = Names::new(&ledger.owner, None);
    let kept = ledger.state.iter().chain(&ledger.earlier_states).chain(ledger.set_aside.iter().map(|it| &it.version));
    let name = secret.name_any();
    let is_kept = kept.map(|it| &it.stored).any(|it| (0..it.parts).any(|n| names.state_version(&it.digest, n) == name));
    !is_kept && secret.labels().get(OBJECT) == Some(&names.label)
}

/// The ledger for a world that has gone on since it was saved.
fn revived(mut ledger: Ledger, source: &str) -> Ledger {
    // Plan ids are made under the key, so no approval that was used since fits again.
    ledger.key = digest::random_token();
    ledger.withdraw_plan();
    // An apply stays: with no runner, the controller holds. Another backend's state has not gone back.
    ledger.apply.iter_mut().for_each(|apply| apply.runner.clear());
    let is_in_doubt = ledger.apply.is_some() || ledger.hold.as_ref().is_some_and(|hold| hold.reason.doubts_state());
    if !is_in_doubt && !ledger.place.as_ref().is_some_and(Place::is_own) {
        let message = format!(
            "The state was restored from {source}. It lacks whatever was applied after that, so what this plan \
             creates may exist already"
        );
        // A plan with no changes lifts this hold. Without the last apply, that plan is made at once.
        (ledger.hold, ledger.last_apply) = (Some(Hold { reason: HoldReason::StateMoved, message }), None);
    }
    ledger
}
