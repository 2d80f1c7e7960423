//! The one place that writes a Notifier's status.

use jiff::Timestamp;
use kube::api::{DynamicObject, Patch};
use kube::{Api, Client};
use serde_json::json;

use super::desk::Parcel;
use super::directory::{Listing, NotifierId};
use crate::api::{Delivery, DeliveryError, NotifierStatus};
use crate::api_error;
use crate::conditions::{self, Conditions, Problem, READY, Truth, status_time};
use crate::live::patch_params;

pub struct Report {
    api: Api<DynamicObject>,
    id: NotifierId,
    uid: Option<String>,
    status: NotifierStatus,
    written: NotifierStatus,
}

impl Report {
    pub fn new(client: &Client, id: &NotifierId) -> Self {
        let api = match &id.namespace {
            Some(namespace) => Api::namespaced_with(client.clone(), namespace, &id.resource()),
            None => Api::all_with(client.clone(), &id.resource()),
        };
        Self { api, id: id.clone(), uid: None, status: NotifierStatus::default(), written: NotifierStatus::default() }
    }

    /// Goes on with a new edition of the Notifier.
    pub fn follow(&mut self, listing: &Listing) {
        if self.uid != listing.edition.uid {
            self.uid = listing.edition.uid.clone();
            (self.status, self.written) = (listing.status.clone(), listing.status.clone());
        }
        self.status.observed_generation = listing.edition.generation;
    }

    pub fn ready(&mut self) {
        self.set_ready(Truth::True, "Succeeded", "Ready to deliver");
    }

    pub fn suspended(&mut self) {
        self.set_ready(Truth::Unknown, "Suspended", "spec.suspend is set, so alerts wait");
    }

    /// A cause is written and logged once, and not for each retry.
    pub fn failed(&mut self, problem: &Problem) {
        if conditions::find(&self.status.conditions, READY).is_none_or(|ready| ready.message != problem.message) {
            tracing::warn!(reason = problem.reason, "{} can't deliver: {problem}", self.id);
            let at = Some(status_time(Timestamp::now()));
            self.status.last_error = Some(DeliveryError { message: problem.message.clone(), at });
        }
        self.set_ready(Truth::False, &problem.reason, &problem.message);
    }

    pub fn delivered(&mut self, Parcel { object, alert, .. }: &Parcel) {
        let at = Some(status_time(Timestamp::now()));
        self.status.last_delivery = Some(Delivery { event: alert.event_name(), object: object.to_string(), at });
    }

    /// Writes the status if it has changed, and says whether that is done.
    pub async fn write(&mut self) -> bool {
        if self.status != self.written {
            let patch = Patch::Merge(json!({"status": self.status}));
            match api_error::found(self.api.patch_status(&self.id.name, &patch_params(), &patch).await) {
                Ok(_) => self.written = self.status.clone(),
                Err(error) => tracing::warn!("can't write the status of {}: {}", self.id, api_error::describe(&error)),
            }
        }
        self.status == self.written
    }

    fn set_ready(&mut self, truth: Truth, reason: &str, message: &str) {
        let NotifierStatus { conditions, observed_generation, .. } = &mut self.status;
        Conditions::new(conditions, *observed_generation, Timestamp::now()).set(READY, truth, reason, message);
    }
}
