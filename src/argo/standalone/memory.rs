//! What a worker keeps between reconciles. Only a cache.

use std::time::{Duration, Instant};

use serde_json::Value;

use super::Shared;
use super::compare::InSync;
use super::desired::{self, Revision};
use crate::argo::application::{Application, Complaint, Source};

/// After an error, and while something is awaited that a watch ought to announce.
pub const LOOK_AGAIN: Duration = Duration::from_secs(20);
const SHORTEST_INTERVAL: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Memory {
    poll: Option<Poll>,
    /// What the operation syncs to, which the branch may have left since.
    pub pinned: Option<Revision>,
    pub in_sync: InSync,
    /// The spec that the generated source was last made for, since the last poll, and how that went.
    pub generated: Option<(Value, Option<Complaint>)>,
    pub heals: u32,
}

struct Poll {
    source: Source,
    next: Instant,
    result: Result<Revision, Complaint>,
}

impl Memory {
    pub fn head(&self) -> Option<&Revision> {
        self.poll.as_ref()?.result.as_ref().ok()
    }

    pub fn poll_soon(&mut self) {
        self.poll.iter_mut().for_each(|poll| poll.next = Instant::now());
    }

    pub fn forget_manifests(&mut self) {
        (self.poll, self.in_sync) = (None, InSync::default());
    }

    pub fn until_poll(&self) -> Option<Duration> {
        self.poll.as_ref()?.next.checked_duration_since(Instant::now())
    }

    /// Where the spec's revision is, asking the repository only if that is due.
    pub async fn poll(
        &mut self,
        shared: &Shared<'_>,
        app: &Application,
        source: &Source,
    ) -> Result<Revision, Complaint> {
        if let Some(poll) = self.poll.as_ref().filter(|poll| poll.source == *source && Instant::now() < poll.next) {
            return poll.result.clone();
        }
        let result = desired::load(shared, app, source, self.head()).await;
        let wait = if result.is_ok() { interval(shared) } else { interval(shared).min(LOOK_AGAIN) };
        self.poll = Some(Poll { source: source.clone(), next: Instant::now() + wait, result: result.clone() });
        self.generated = None;
        result
    }
}

pub fn interval(shared: &Shared<'_>) -> Duration {
    shared.context.args.argo_interval.max(SHORTEST_INTERVAL)
}
