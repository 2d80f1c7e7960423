//! Gathers a namespace's hooks for a moment, and then asks each object that they concern to poll, once.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use kube::Client;
use tokio::time::Instant;

use super::push::Push;
use crate::api::{GitRepository, PullRequestPlanner};
use crate::api_error;
use crate::live::Live;

/// A burst is over after this long without a hook.
const QUIET: Duration = Duration::from_secs(1);
const LONGEST_BURST: Duration = Duration::from_secs(5);
const MOST_PUSHES: usize = 200;

struct Burst {
    pushes: BTreeSet<Push>,
    last: Instant,
}

pub struct Nudges {
    client: Client,
    /// By namespace.
    bursts: Mutex<HashMap<String, Burst>>,
}

impl Nudges {
    pub fn new(client: Client) -> Self {
        Self { client, bursts: Mutex::default() }
    }

    pub fn add(self: &Arc<Self>, namespace: String, push: Push) {
        let mut bursts = self.bursts();
        let burst = bursts.entry(namespace.clone()).or_insert_with(|| {
            tokio::spawn(self.clone().pass_on(namespace));
            Burst { pushes: BTreeSet::new(), last: Instant::now() }
        });
        burst.last = Instant::now();
        if burst.pushes.len() < MOST_PUSHES {
            burst.pushes.insert(push);
        }
    }

    async fn pass_on(self: Arc<Self>, namespace: String) {
        let deadline = Instant::now() + LONGEST_BURST;
        loop {
            let end = self.bursts().get(&namespace).map(|burst| deadline.min(burst.last + QUIET));
            let Some(end) = end.filter(|end| *end > Instant::now()) else { break };
            tokio::time::sleep_until(end).await;
        }
        let Some(burst) = self.bursts().remove(&namespace) else { return };
        if let Err(error) = self.nudge(&namespace, &burst.pushes).await {
            let why = api_error::describe(&error);
            tracing::warn!(namespace, "can't pass a hook on, so it waits for the next poll: {why}");
        }
    }

    async fn nudge(&self, namespace: &str, pushes: &BTreeSet<Push>) -> kube::Result<()> {
        let sources = Live::<GitRepository>::list(&self.client, Some(namespace)).await?;
        let (named, moved) = concerned(&sources, pushes);
        if named.is_empty() {
            tracing::info!(namespace, "a hook is for a repository that no GitRepository here has as its URL");
            return Ok(());
        }
        for source in &sources {
            if moved.contains(&source.key().name) {
                api_error::found(source.nudge().await)?;
            }
        }
        // After an upgrade, the kind may not be installed yet.
        let planners = api_error::found(Live::<PullRequestPlanner>::list(&self.client, Some(namespace)).await)?;
        for planner in planners.unwrap_or_default() {
            if planner.spec.as_ref().is_ok_and(|spec| named.contains(&spec.source_ref.name)) {
                api_error::found(planner.nudge().await)?;
            }
        }
        Ok(())
    }

    fn bursts(&self) -> MutexGuard<'_, HashMap<String, Burst>> {
        self.bursts.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The names of the sources that the hooks are about, and of those among them that may have a new commit.
fn concerned(sources: &[Live<GitRepository>], pushes: &BTreeSet<Push>) -> (BTreeSet<String>, BTreeSet<String>) {
    let (mut named, mut moved) = (BTreeSet::new(), BTreeSet::new());
    for push in pushes {
        for source in push.pick(sources, |source| source.raw_spec_field("url").as_str().unwrap_or_default()) {
            named.insert(source.key().name);
            if source.spec.as_ref().is_ok_and(|spec| push.moves(&spec.reference.clone().unwrap_or_default())) {
                moved.insert(source.key().name);
            }
        }
    }
    (named, moved)
}
