//! The series that each object has, and loses when it is deleted.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use prometheus_client::encoding::EncodeLabelSet;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;

use super::{Histograms, histograms};
use crate::api::TerraformStatus;
use crate::conditions::{self, READY};
use crate::object_key::ObjectKey;

const TRUTHS: [&str; 3] = ["True", "False", "Unknown"];

#[derive(Clone, Debug, Hash, PartialEq, Eq, EncodeLabelSet)]
struct ObjectLabels {
    kind: &'static str,
    name: String,
    namespace: String,
}

#[derive(Clone, Debug, Hash, PartialEq, Eq, EncodeLabelSet)]
struct TerraformLabels {
    namespace: String,
    name: String,
}

type ConditionLabels = [(&'static str, String); 5];

pub struct Objects {
    reconciles: Histograms<ObjectLabels>,
    ready: Family<ObjectLabels, Gauge>,
    suspended: Family<ObjectLabels, Gauge>,
    conditions: Family<ConditionLabels, Gauge>,
    drifted: Family<TerraformLabels, Gauge>,
    drift_age: Family<TerraformLabels, Gauge>,
    waiting: Family<TerraformLabels, Gauge>,
    held: Family<TerraformLabels, Gauge>,
    drifted_since: Mutex<HashMap<TerraformLabels, Timestamp>>,
}

impl Objects {
    pub(super) fn new(registry: &mut Registry) -> Self {
        use super::registered as add;
        Self {
            reconciles: add(registry, "gotk_reconcile_duration_seconds", "Time taken by a reconcile", histograms()),
            ready: add(registry, "furrow_ready", "1 if the object's Ready condition is True", Family::default()),
            suspended: add(registry, "gotk_suspend_status", "1 if the object is suspended", Family::default()),
            conditions: add(registry, "gotk_reconcile_condition", "1 for the status that Ready has", Family::default()),
            drifted: add(registry, "furrow_terraform_drifted", "1 during an episode of drift", Family::default()),
            drift_age: add(registry, "furrow_terraform_drift_age_seconds", "How long it has lasted", Family::default()),
            waiting: add(
                registry,
                "furrow_terraform_plan_waiting",
                "1 while a plan waits for approval",
                Family::default(),
            ),
            held: add(registry, "furrow_terraform_plan_held", "1 while a waiting plan is held", Family::default()),
            drifted_since: Mutex::default(),
        }
    }

    pub fn reconciled(&self, kind: &'static str, key: &ObjectKey, took: Duration, all: &[Condition], suspended: bool) {
        let labels = object_labels(kind, key);
        self.reconciles.get_or_create(&labels).observe(took.as_secs_f64());
        self.ready.get_or_create(&labels).set(conditions::is_ready(all).into());
        self.suspended.get_or_create(&labels).set(suspended.into());
        let ready = conditions::find(all, READY).map_or("Unknown", |ready| &ready.status);
        for truth in TRUTHS {
            self.conditions.get_or_create(&condition_labels(&labels, truth)).set((truth == ready).into());
        }
    }

    pub fn reported(&self, key: &ObjectKey, status: &TerraformStatus, awaits_approval: bool) {
        let labels = terraform_labels(key);
        let since = status.drift.as_ref().and_then(|drift| drift.since.as_ref());
        let mut drifted_since = self.drifted_since();
        drifted_since.remove(&labels);
        drifted_since.extend(since.map(|since| (labels.clone(), since.0)));
        self.drifted.get_or_create(&labels).set(since.is_some().into());
        self.drift_age.get_or_create(&labels).set(since.map_or(0, |since| age(since.0)));
        self.waiting.get_or_create(&labels).set(awaits_approval.into());
        self.held.get_or_create(&labels).set((awaits_approval && status.plan.hold.is_some()).into());
    }

    pub fn forget(&self, kind: &'static str, key: &ObjectKey) {
        let labels = object_labels(kind, key);
        self.reconciles.remove(&labels);
        self.ready.remove(&labels);
        self.suspended.remove(&labels);
        TRUTHS.iter().for_each(|truth| _ = self.conditions.remove(&condition_labels(&labels, truth)));
    }

    /// Drops what `reported` made.
    pub fn forget_status(&self, key: &ObjectKey) {
        let labels = terraform_labels(key);
        self.drifted_since().remove(&labels);
        [&self.drifted, &self.drift_age, &self.waiting, &self.held].iter().for_each(|it| _ = it.remove(&labels));
    }

    /// Ages grow between reconciles.
    pub(super) fn refresh(&self) {
        for (labels, since) in self.drifted_since().iter() {
            self.drift_age.get_or_create(labels).set(age(*since));
        }
    }

    fn drifted_since(&self) -> MutexGuard<'_, HashMap<TerraformLabels, Timestamp>> {
        self.drifted_since.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub(super) fn age(since: Timestamp) -> i64 {
    Timestamp::now().duration_since(since).as_secs().max(0)
}

fn object_labels(kind: &'static str, key: &ObjectKey) -> ObjectLabels {
    ObjectLabels { kind, name: key.name.clone(), namespace: key.namespace.clone() }
}

fn terraform_labels(key: &ObjectKey) -> TerraformLabels {
    TerraformLabels { namespace: key.namespace.clone(), name: key.name.clone() }
}

fn condition_labels(ObjectLabels { kind, name, namespace }: &ObjectLabels, truth: &str) -> ConditionLabels {
    [("kind", *kind), ("name", name), ("namespace", namespace), ("status", truth), ("type", READY)]
        .map(|(label, value)| (label, value.to_owned()))
}
