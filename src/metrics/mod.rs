//! What `/metrics` shows.

mod objects;
mod providers;

use std::hash::Hash;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use jiff::Timestamp;
use prometheus_client::encoding::prometheus_text;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets_range};
use prometheus_client::registry::{Metric, Registry};

pub use providers::Served;

use self::objects::Objects;
use self::providers::Providers;

/// The classic format, since `promtool` reads no other.
pub const CONTENT_TYPE: &str = "text/plain; version=0.0.4; charset=utf-8";

/// The CLI's subcommands that are timed. A runner names them, so no other name may become a label.
const PHASES: [&str; 4] = ["init", "plan", "show", "apply"];

type Labels<const N: usize> = [(&'static str, &'static str); N];
type Histograms<L> = Family<L, Histogram, fn() -> Histogram>;

pub struct Metrics {
    pub objects: Objects,
    pub providers: Providers,
    runs: Histograms<Labels<2>>,
    phases: Histograms<Labels<1>>,
    waits: Histogram,
    fetches: Family<Labels<1>, Counter>,
    deliveries: Family<Labels<2>, Counter>,
    queued: Gauge,
    lag: Gauge,
    oldest_queued: Mutex<Option<Timestamp>>,
    runners: Gauge,
    registry: Registry,
}

impl Default for Metrics {
    fn default() -> Self {
        let mut registry = Registry::default();
        let all = &mut registry;
        Self {
            objects: Objects::new(all),
            providers: Providers::new(all),
            runs: registered(all, "furrow_run_duration_seconds", "Time that a runner spent on a job", histograms()),
            phases: registered(all, "furrow_run_phase_duration_seconds", "A job's time in one command", histograms()),
            waits: registered(all, "furrow_run_queue_wait_seconds", "Time until a runner took a run", histogram()),
            fetches: registered(all, "furrow_source_polls", "Polls of Git repositories", Family::default()),
            deliveries: registered(all, "furrow_alert_deliveries", "Attempts to deliver an alert", Family::default()),
            queued: registered(all, "furrow_runs_queued", "Runs that no runner has taken yet", Gauge::default()),
            lag: registered(all, "furrow_run_queue_lag_seconds", "The longest wait among them", Gauge::default()),
            oldest_queued: Mutex::default(),
            runners: registered(all, "furrow_runners", "Runners that count against --max-runners", Gauge::default()),
            registry,
        }
    }
}

impl Metrics {
    /// `result` is `unchanged`, `fetched` or `failed`.
    pub fn polled(&self, result: &'static str) {
        self.fetches.get_or_create(&[("result", result)]).inc();
    }

    /// `service` is a Notifier's type.
    pub fn delivered(&self, service: &'static str, succeeded: bool) {
        self.deliveries.get_or_create(&[("type", service), result(succeeded)]).inc();
    }

    pub fn ran(&self, job: &'static str, succeeded: bool, took: Duration) {
        self.runs.get_or_create(&[("job", job), result(succeeded)]).observe(took.as_secs_f64());
    }

    pub fn spent(&self, phase: &str, took: Duration) {
        if let Some(phase) = PHASES.into_iter().find(|known| *known == phase) {
            self.phases.get_or_create(&[("phase", phase)]).observe(took.as_secs_f64());
        }
    }

    pub fn waited(&self, took: Duration) {
        self.waits.observe(took.as_secs_f64());
    }

    pub fn queue_changed(&self, queued: usize, oldest: Option<Timestamp>, runners: usize) {
        *self.oldest_queued.lock().unwrap_or_else(PoisonError::into_inner) = oldest;
        self.queued.set(queued as i64);
        self.runners.set(runners as i64);
    }

    pub fn render(&self, page: &mut String) {
        self.objects.refresh();
        self.lag.set(self.oldest_queued.lock().unwrap_or_else(PoisonError::into_inner).map_or(0, objects::age));
        prometheus_text::encode(page, &self.registry).expect("writing to a String can't fail");
    }
}

fn registered<M: Metric + Clone>(registry: &mut Registry, name: &str, help: &str, metric: M) -> M {
    registry.register(name, help, metric.clone());
    metric
}

fn histogram() -> Histogram {
    Histogram::new(exponential_buckets_range(0.01, 1800.0, 10))
}

fn histograms<L: Clone + Hash + Eq>() -> Histograms<L> {
    Family::new_with_constructor(histogram)
}

fn result(succeeded: bool) -> (&'static str, &'static str) {
    ("result", if succeeded { "succeeded" } else { "failed" })
}
