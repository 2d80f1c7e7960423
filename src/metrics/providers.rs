//! The provider cache's series.

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;

use super::{Labels, registered, result};

#[derive(Clone, Copy)]
pub enum Served {
    Hit,
    Miss,
    /// From the disk, because the registry gave no answer.
    Stale,
    /// From the registry, and not stored.
    Passed,
    Failed,
}

pub struct Providers {
    requests: Family<Labels<2>, Counter>,
    downloads: Family<Labels<1>, Counter>,
    pub bytes: Gauge,
}

impl Providers {
    pub fn new(all: &mut Registry) -> Self {
        let providers = Self {
            requests: registered(all, "furrow_provider_requests", "Requests to the provider cache", Family::default()),
            downloads: registered(all, "furrow_provider_downloads", "Attempts to store a package", Family::default()),
            bytes: registered(all, "furrow_provider_cache_bytes", "What the provider cache holds", Gauge::default()),
        };
        // These rise seldom, and a rate would miss a series' first step.
        for served in [Served::Hit, Served::Miss, Served::Passed, Served::Failed] {
            providers.requests.get_or_create(&labels(true, served)).inc_by(0);
        }
        for succeeded in [true, false] {
            providers.downloads.get_or_create(&[result(succeeded)]).inc_by(0);
        }
        providers
    }

    pub fn served(&self, is_package: bool, served: Served) {
        self.requests.get_or_create(&labels(is_package, served)).inc();
    }

    pub fn downloaded(&self, succeeded: bool) {
        self.downloads.get_or_create(&[result(succeeded)]).inc();
    }
}

fn labels(is_package: bool, served: Served) -> Labels<2> {
    let result = match served {
        Served::Hit => "hit",
        Served::Miss => "miss",
        Served::Stale => "stale",
        Served::Passed => "passed",
        Served::Failed => "failed",
    };
    [("kind", if is_package { "package" } else { "document" }), ("result", result)]
}
