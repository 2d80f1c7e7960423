//! What `/metrics` shows.

use std::time::Duration;

use prometheus_client::encoding::{EncodeLabelSet, text};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets_range};
use prometheus_client::registry::Registry;

use crate::object_key::ObjectKey;

pub const CONTENT_TYPE: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

#[derive(Clone, Debug, Hash, PartialEq, Eq, EncodeLabelSet)]
struct ObjectLabels {
    kind: &'static str,
    name: String,
    namespace: String,
}

impl ObjectLabels {
    fn new(kind: &'static str, key: &ObjectKey) -> Self {
        Self { kind, name: key.name.clone(), namespace: key.namespace.clone() }
    }
}

#[derive(Clone, Debug, Hash, PartialEq, Eq, EncodeLabelSet)]
struct RunLabels {
    job: &'static str,
    result: &'static str,
}

#[derive(Clone, Debug, Hash, PartialEq, Eq, EncodeLabelSet)]
struct FetchLabels {
    result: &'static str,
}

#[derive(Clone, Debug, Hash, PartialEq, Eq, EncodeLabelSet)]
struct DeliveryLabels {
    r#type: &'static str,
    result: &'static str,
}

type Histograms<Labels> = Family<Labels, Histogram, fn() -> Histogram>;

pub struct Metrics {
    registry: Registry,
    reconciles: Histograms<ObjectLabels>,
    ready: Family<ObjectLabels, Gauge>,
    runs: Histograms<RunLabels>,
    fetches: Family<FetchLabels, Counter>,
    deliveries: Family<DeliveryLabels, Counter>,
    queued: Gauge,
    runners: Gauge,
}

impl Default for Metrics {
    fn default() -> Self {
        let seconds: fn() -> Histogram = || Histogram::new(exponential_buckets_range(0.01, 1800.0, 10));
        let mut metrics = Self {
            registry: Registry::default(),
            reconciles: Family::new_with_constructor(seconds),
            ready: Family::default(),
            runs: Family::new_with_constructor(seconds),
            fetches: Family::default(),
            deliveries: Family::default(),
            queued: Gauge::default(),
            runners: Gauge::default(),
        };
        let Self { registry, reconciles, ready, runs, fetches, deliveries, queued, runners } = &mut metrics;
        registry.register("gotk_reconcile_duration_seconds", "Time taken by a reconcile", reconciles.clone());
        registry.register("furrow_ready", "1 if the object's Ready condition is True", ready.clone());
        registry.register("furrow_run_duration_seconds", "Time that a runner spent on a job", runs.clone());
        registry.register("furrow_source_polls", "Polls of Git repositories", fetches.clone());
        registry.register("furrow_alert_deliveries", "Attempts to deliver an alert", deliveries.clone());
        registry.register("furrow_runs_queued", "Runs that no runner has taken yet", queued.clone());
        registry.register("furrow_runners", "Runners that count against --max-runners", runners.clone());
        metrics
    }
}

impl Metrics {
    pub fn reconciled(&self, kind: &'static str, key: &ObjectKey, took: Duration, ready: bool) {
        let labels = ObjectLabels::new(kind, key);
        self.reconciles.get_or_create(&labels).observe(took.as_secs_f64());
        self.ready.get_or_create(&labels).set(ready.into());
    }

    /// Drops the series of a deleted object.
    pub fn forget(&self, kind: &'static str, key: &ObjectKey) {
        let labels = ObjectLabels::new(kind, key);
        self.reconciles.remove(&labels);
        self.ready.remove(&labels);
    }

    /// `result` is `unchanged`, `fetched` or `failed`.
    pub fn polled(&self, result: &'static str) {
        self.fetches.get_or_create(&FetchLabels { result }).inc();
    }

    /// `service` is a Notifier's type.
    pub fn delivered(&self, service: &'static str, succeeded: bool) {
        let result = if succeeded { "succeeded" } else { "failed" };
        self.deliveries.get_or_create(&DeliveryLabels { r#type: service, result }).inc();
    }

    pub fn ran(&self, job: &'static str, succeeded: bool, took: Duration) {
        let result = if succeeded { "succeeded" } else { "failed" };
        self.runs.get_or_create(&RunLabels { job, result }).observe(took.as_secs_f64());
    }

    pub fn queue_changed(&self, queued: usize, runners: usize) {
        self.queued.set(queued as i64);
        self.runners.set(runners as i64);
    }

    pub fn render(&self) -> String {
        let mut page = String::new();
        text::encode(&mut page, &self.registry).expect("writing to a String can't fail");
        page
    }
}
