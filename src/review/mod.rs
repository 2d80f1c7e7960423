//! Plans for merge requests, and statuses on the followed branch.
//!
//! Each planner has a task that makes rounds. A round reads the cluster, asks the forge if that is due, and moves
//! each request on. It never waits for a plan: that runs apart, and its end starts the next round.

mod aftermath;
mod branch;
mod case;
mod comment;
mod duty;
mod forge;
mod planner;
mod planning;
mod record;
mod roster;
mod rounds;
mod upstream;

use std::num::NonZeroUsize;
use std::sync::Arc;
use std::time::Duration;

use kube::Client;
use tokio::sync::watch;

use self::forge::Gates;
use self::record::Effects;
use self::roster::Roster;
pub use self::rounds::SOURCE_SUSPENDED;
use crate::leader::Fence;
use crate::notify::outbound::Outbound;
use crate::object_key::ObjectKey;
use crate::run::Previews;
use crate::source::Merges;
use crate::{duration, terraform};

#[derive(Clone, clap::Args)]
#[group(id = "review")]
pub struct Args {
    /// Plans for merge requests at once, each in a runner of its own
    #[arg(long, value_name = "COUNT", default_value = "4")]
    concurrent_reviews: NonZeroUsize,
    /// The ConfigMap of tofu-controller's branch planner, by default in --namespace. Empty turns it off
    #[arg(long, value_name = "[NAMESPACE/]NAME", default_value = "branch-planner", value_parser = upstream::parse_name)]
    polling_configmap: String,
    /// How often that ConfigMap is read, and its forges are asked
    #[arg(long, value_name = "DURATION", default_value = "30s", value_parser = duration::parse)]
    polling_interval: Duration,
}

impl Args {
    pub fn at_once(&self) -> usize {
        self.concurrent_reviews.get()
    }
}

struct Context {
    client: Client,
    terraform: Arc<terraform::Context>,
    previews: Arc<Previews>,
    merges: Merges,
    /// A forge's address is a tenant's choice, as a Notifier's is.
    outbound: Arc<Outbound>,
    gates: Gates,
    /// A former leader must not write to a forge either.
    fence: Fence,
    /// A secret that all controllers share.
    key: watch::Receiver<String>,
    args: Args,
}

impl Context {
    fn effects(&self, object: &ObjectKey, digest: &str) -> Effects {
        Effects::of(&self.key.borrow(), object, digest)
    }
}

/// Runs until it is dropped.
pub async fn run(
    terraform: Arc<terraform::Context>,
    previews: Arc<Previews>,
    merges: Merges,
    fence: Fence,
    key: watch::Receiver<String>,
    args: &Args,
) {
    let (client, outbound) = (terraform.client.clone(), Arc::new(terraform.alerts.for_tenants().trusting(Vec::new())));
    let context = Context {
        client,
        terraform,
        previews,
        merges,
        outbound,
        gates: Gates::default(),
        fence,
        key,
        args: args.clone(),
    };
    let roster = Roster::new(Arc::new(context));
    tokio::join!(roster.follow_planners(), roster.follow_upstream(), roster.follow_objects());
}
