//! Leader election on a Lease.
//!
//! No two clocks are compared. A leader stops working by its own clock, counted from before its last
//! renewal. A standby waits longer by its own, counted from when it last saw the record change.

mod candidate;
mod fence;
mod flags;

use std::time::{Duration, Instant};

use jiff::Timestamp;
use k8s_openapi::api::coordination::v1::{Lease, LeaseSpec};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use kube::api::ObjectMeta;
use kube::{Api, Client, ResourceExt};
use tokio::time::{sleep, timeout};

pub use candidate::Candidate;
pub use fence::{Fence, Moment};
pub use flags::Flags;

use crate::api_error;
use crate::live::post_params;
use crate::shard::Shard;

const LEASE: &str = "furrow-leader";
/// The second of the last renewal by a controller that obeys freezes, cancellations and one-off requests. An earlier
/// release renews the Lease and leaves this behind.
const STEERABLE_AT: &str = "furrow.dev/steerable-at";
/// A Lease that isn't released runs out by itself, so an exit doesn't wait long.
const RELEASE_TIME: Duration = Duration::from_secs(5);

pub struct Election {
    leases: Api<Lease>,
    lease: String,
    candidate: Candidate,
    flags: Flags,
    seen: Option<Sighting>,
    last_complaint: Option<String>,
}

enum Standing {
    Leading { until: Moment },
    Behind { holder: String },
}

impl Election {
    pub fn new(client: Client, namespace: &str, shard: &Shard, candidate: Candidate, flags: Flags) -> Self {
        let lease = lease_name(shard);
        Self { leases: Api::namespaced(client, namespace), lease, candidate, flags, seen: None, last_complaint: None }
    }

    /// Waits for the start of a term, and calls `on_standby` when another is found to lead.
    ///
    /// The work of any former term must have stopped: a Lease in this candidate's name is taken at once.
    pub async fn win(&mut self, on_standby: impl Fn()) -> Fence {
        if !self.flags.is_enabled {
            return Fence::until(Moment::NEVER);
        }
        let mut leader = None;
        loop {
            match self.contend().await {
                Some(Standing::Leading { until }) => {
                    tracing::info!(id = self.candidate.id, lease = self.lease, "leading");
                    return Fence::until(until);
                }
                Some(Standing::Behind { holder }) if leader.as_ref() != Some(&holder) => {
                    tracing::info!(id = self.candidate.id, leader = holder, "standing by");
                    leader = Some(holder);
                    on_standby();
                }
                _ => {}
            }
            sleep(self.flags.retry_period).await;
        }
    }

    /// Keeps `fence` open for as long as it can, and ends once that has closed.
    pub async fn keep(&mut self, fence: &Fence) {
        let renew = async {
            while self.flags.is_enabled {
                sleep(self.flags.retry_period).await;
                if !fence.is_open() {
                    break;
                }
                match self.contend().await {
                    Some(Standing::Leading { until }) => fence.extend(until),
                    Some(Standing::Behind { .. }) => fence.close(),
                    None => {}
                }
            }
            std::future::pending().await
        };
        tokio::select! { () = renew => {}, () = fence.closed() => {} }
    }

    /// Lets a standby take over at once. All work must have stopped.
    pub async fn release(&self) {
        if !(self.flags.is_enabled && self.flags.releases) {
            return;
        }
        let release = async {
            let is_ours = |lease: &Lease| lease.spec.as_ref().and_then(holder_of) == Some(&self.candidate.id);
            while let Some(mut lease) = self.leases.get_opt(&self.lease).await?.filter(is_ours) {
                lease.spec.get_or_insert_default().holder_identity = None;
                match self.leases.replace(&self.lease, &post_params(), &lease).await {
                    // A renewal was still on its way.
                    Err(error) if api_error::is_conflict(&error) => {}
                    released => return released.map(drop),
                }
            }
            Ok(())
        };
        if let Err(why) = in_time(RELEASE_TIME, release).await {
            tracing::warn!("can't release Lease {}: {why}", self.lease);
        }
    }

    /// Takes or renews the Lease if it may. `None` if it can't tell who leads.
    async fn contend(&mut self) -> Option<Standing> {
        // So that one request that hangs leaves time for another.
        let standing = in_time(self.flags.renew_deadline / 2, self.read_and_claim()).await;
        let complaint = standing.as_ref().err().cloned();
        if let Some(why) = complaint.as_ref().filter(|_| complaint != self.last_complaint) {
            tracing::warn!("can't use Lease {}, and will go on trying: {why}", self.lease);
        }
        self.last_complaint = complaint;
        standing.ok().flatten()
    }

    async fn read_and_claim(&mut self) -> kube::Result<Option<Standing>> {
        let found = self.leases.get_opt(&self.lease).await?;
        let record = found.as_ref().map(|lease| lease.spec.clone().unwrap_or_default());
        let seen = self.seen.insert(Sighting::after(self.seen.clone(), record, Instant::now()));
        if let Some(holder) = seen.holder(Instant::now()).filter(|holder| **holder != self.candidate.id) {
            return Ok(Some(Standing::Behind { holder: holder.clone() }));
        }

        let until = Moment::after(self.flags.renew_deadline);
        let written = match found {
            Some(lease) => self.leases.replace(&self.lease, &post_params(), &self.claimed(lease)).await,
            None => {
                let metadata = ObjectMeta { name: Some(self.lease.clone()), ..ObjectMeta::default() };
                self.leases.create(&post_params(), &self.claimed(Lease { metadata, spec: None })).await
            }
        };
        match written {
            Err(error) if api_error::is_conflict(&error) => Ok(None),
            written => written.map(|_| Some(Standing::Leading { until })),
        }
    }

    fn claimed(&self, mut lease: Lease) -> Lease {
        let (spec, now) = (lease.spec.get_or_insert_default(), MicroTime(Timestamp::now()));
        if holder_of(spec) != Some(&self.candidate.id) {
            spec.holder_identity = Some(self.candidate.id.clone());
            spec.acquire_time = Some(now.clone());
            spec.lease_transitions = Some(spec.lease_transitions.map_or(0, |count| count.saturating_add(1)));
        }
        lease.metadata.annotations.get_or_insert_default().insert(STEERABLE_AT.into(), now.0.as_second().to_string());
        spec.renew_time = Some(now);
        spec.lease_duration_seconds = Some(self.flags.lease_duration.as_secs_f64().ceil() as i32);
        lease
    }
}

async fn in_time<T>(limit: Duration, request: impl Future<Output = kube::Result<T>>) -> Result<T, String> {
    let answer = timeout(limit, request).await.map_err(|_| format!("the API server has not answered in {limit:?}"))?;
    answer.map_err(|error| api_error::describe(&error))
}

pub fn lease_name(shard: &Shard) -> String {
    shard.name().map_or_else(|| LEASE.to_owned(), |shard| format!("{LEASE}-{shard}"))
}

pub fn is_steerable(lease: &Lease) -> bool {
    let renewed = lease.spec.as_ref().and_then(|spec| spec.renew_time.as_ref());
    renewed.is_some_and(|time| lease.annotations().get(STEERABLE_AT) == Some(&time.0.as_second().to_string()))
}

fn holder_of(record: &LeaseSpec) -> Option<&String> {
    record.holder_identity.as_ref().filter(|holder| !holder.is_empty())
}

/// The Lease's last known record, and since when it is known to have stood still.
#[derive(Clone)]
struct Sighting {
    record: LeaseSpec,
    is_deleted: bool,
    since: Instant,
}

impl Sighting {
    fn after(former: Option<Self>, found: Option<LeaseSpec>, now: Instant) -> Self {
        match (former, found) {
            (Some(former), Some(record)) if former.record == record && !former.is_deleted => former,
            (Some(former), None) if former.is_deleted => former,
            // Deleting a Lease doesn't stop its holder, who may have renewed it just before.
            (Some(former), None) => Self { is_deleted: true, since: now, ..former },
            (_, found) => Self { is_deleted: found.is_none(), record: found.unwrap_or_default(), since: now },
        }
    }

    /// Who may still be working.
    fn holder(&self, now: Instant) -> Option<&String> {
        let seconds = self.record.lease_duration_seconds.unwrap_or_default().try_into().unwrap_or_default();
        holder_of(&self.record).filter(|_| now.duration_since(self.since) < Duration::from_secs(seconds))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn record(holder: &str, renewed: i64) -> Option<LeaseSpec> {
        Some(LeaseSpec {
            holder_identity: Some(holder.into()),
            lease_duration_seconds: Some(10),
            renew_time: Some(MicroTime(Timestamp::from_second(renewed).unwrap())),
            ..LeaseSpec::default()
        })
    }

    /// Whether the Lease is held at the last of these looks, each at its second.
    fn is_held(looks: &[(u64, Option<LeaseSpec>)]) -> bool {
        let start = Instant::now();
        let at = |second: u64| start + Duration::from_secs(second);
        let look = |seen, (second, found): &(u64, Option<_>)| Some(Sighting::after(seen, found.clone(), at(*second)));
        looks.iter().fold(None, look).unwrap().holder(at(looks.last().unwrap().0)).is_some()
    }

    #[test]
    fn a_lease_runs_out_by_standing_still_whatever_its_holders_clock_says() {
        for renewed in [0, 99_999_999_999] {
            assert!(is_held(&[(0, record("a", renewed)), (9, record("a", renewed))]));
            assert!(!is_held(&[(0, record("a", renewed)), (10, record("a", renewed))]));
            assert!(is_held(&[(0, record("a", renewed)), (60, record("a", renewed - 1))]));
        }
    }

    #[test]
    fn one_that_was_released_or_never_seen_is_free() {
        assert!(!is_held(&[(0, record("a", 0)), (1, record("", 0))]));
        assert!(!is_held(&[(0, None)]));
    }

    #[test]
    fn one_that_was_deleted_is_waited_out() {
        assert!(is_held(&[(0, record("a", 0)), (9, None), (18, None)]));
        assert!(!is_held(&[(0, record("a", 0)), (9, None), (19, None)]));
    }
}
