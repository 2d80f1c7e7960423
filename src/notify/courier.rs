//! Delivers one Notifier's alerts, one at a time. It waits for no other Notifier, and gives no alert up.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use tokio::time::{Instant, sleep, sleep_until};

use super::Alerts;
use super::desk::Parcel;
use super::directory::{Edition, NotifierId, Settings};
use super::message::Message;
use super::outbound::{Failure, Outbound};
use super::payload::{self, Request};
use super::report::Report;
use super::target::Target;
use crate::api::NotifierType;
use crate::object_key::ObjectKey;
use crate::store::feed::Topic;

const FIRST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
/// How often the Secret of a Notifier with nothing to send is looked at.
const CHECK_EVERY: Duration = Duration::from_secs(600);
const REPORT_AGAIN: Duration = Duration::from_secs(5);
/// How often a deleted Notifier's receiver may fail before its incidents are left as they are.
const FAREWELL_FAILURES: u32 = 6;
const RESENT_AT_ONCE: usize = 50;
/// An alert in Alertmanager outlasts this many resends, less one, that don't arrive.
const RESENDS_IN_LIFETIME: u32 = 4;

pub struct Courier<'a> {
    alerts: &'a Alerts,
    id: NotifierId,
    edition: Edition,
    report: Report,
    /// How long the next failure makes it wait.
    pause: Duration,
    not_before: Instant,
    check_at: Instant,
    last_object: Option<ObjectKey>,
    /// For when the Notifier and its Secret are gone.
    last_target: Option<Target>,
    /// When Alertmanager last got each firing alert.
    sent_at: BTreeMap<(ObjectKey, Topic), Instant>,
    has_just_resent: bool,
}

enum Errand {
    Deliver(Box<Parcel>),
    Resend(Vec<(ObjectKey, Topic)>),
    /// Only finds out whether it could deliver.
    Check,
}

impl<'a> Courier<'a> {
    pub fn new(alerts: &'a Alerts, id: NotifierId) -> Self {
        Self {
            report: Report::new(&alerts.client, &id),
            edition: Edition::default(),
            pause: FIRST_PAUSE,
            not_before: Instant::now(),
            check_at: Instant::now(),
            last_object: None,
            last_target: None,
            sent_at: BTreeMap::new(),
            has_just_resent: false,
            alerts,
            id,
        }
    }

    /// Runs until its Notifier is gone.
    pub async fn run(mut self) -> NotifierId {
        let mut changes = self.alerts.desk.changes();
        loop {
            changes.mark_unchanged();
            let listing = self.alerts.desk.notifier(&self.id);
            // Also if another by its name has come since.
            self.say_farewell().await;
            let Some(listing) = listing else { return self.id };
            if listing.edition != self.edition {
                self.report.follow(&listing);
                self.edition = listing.edition.clone();
                (self.pause, self.not_before, self.check_at) = (FIRST_PAUSE, Instant::now(), Instant::now());
            }
            let mut wake_at = Instant::now() + CHECK_EVERY;
            match &listing.settings {
                Err(problem) => self.report.failed(problem),
                Ok(settings) if settings.is_suspended => self.report.suspended(),
                Ok(settings) => wake_at = self.work(settings).await,
            }
            if !self.report.write().await {
                wake_at = wake_at.min(Instant::now() + REPORT_AGAIN);
            }
            tokio::select! { _ = changes.changed() => {}, () = sleep_until(wake_at) => {} }
        }
    }

    /// Resolves the incidents of a Notifier that was deleted, as it is with its namespace. Nothing records this.
    async fn say_farewell(&self) {
        let (farewells, mut failures) = (self.alerts.desk.take_farewells(&self.id), 0);
        let Some(target) = self.last_target.as_ref().filter(|target| target.service.tracks_incidents()) else { return };
        for (object, alert) in &farewells {
            let request = || payload::request(target, &Message::new(object, alert, 0), Timestamp::now());
            while let Err(Failure { problem, retry_after, .. }) = self.send(target, request()).await {
                if failures == FAREWELL_FAILURES {
                    return tracing::warn!("{} is deleted, and can't resolve its incidents: {problem}", self.id);
                }
                sleep((FIRST_PAUSE * (1 << failures)).max(retry_after.unwrap_or_default()).min(LONGEST_PAUSE)).await;
                failures += 1;
            }
        }
    }

    /// Runs one errand, if one is due, and says when to look for the next.
    async fn work(&mut self, settings: &Settings) -> Instant {
        if Instant::now() < self.not_before {
            return self.not_before;
        }
        let Some(errand) = self.next_errand(settings.service) else {
            return self.sent_at.values().map(|at| *at + self.alerts.resend).fold(self.check_at, Instant::min);
        };
        match self.attempt(settings, errand).await {
            Ok(()) => {
                self.report.ready();
                (self.pause, self.check_at) = (FIRST_PAUSE, Instant::now() + CHECK_EVERY);
            }
            Err(Failure { problem, retry_after, .. }) => {
                self.report.failed(&problem);
                self.not_before = Instant::now() + self.pause.max(retry_after.unwrap_or_default());
                (self.pause, self.check_at) = ((self.pause * 2).min(LONGEST_PAUSE), self.not_before);
            }
        }
        self.not_before
    }

    fn next_errand(&mut self, service: NotifierType) -> Option<Errand> {
        let parcel = self.alerts.desk.next_parcel(&self.id, self.last_object.as_ref());
        let fading = self.fading(service);
        // They take turns, so that neither starves the other.
        self.has_just_resent = !fading.is_empty() && (parcel.is_none() || !self.has_just_resent);
        match parcel {
            _ if self.has_just_resent => Some(Errand::Resend(fading)),
            Some(parcel) => {
                self.last_object = Some(parcel.object.clone());
                Some(Errand::Deliver(parcel.into()))
            }
            None => (self.check_at <= Instant::now()).then_some(Errand::Check),
        }
    }

    /// Once one alert is due again, those that soon will be go with it.
    fn fading(&mut self, service: NotifierType) -> Vec<(ObjectKey, Topic)> {
        let firing = (service == NotifierType::Alertmanager).then(|| self.alerts.desk.firing(&self.id));
        let firing = firing.unwrap_or_default();
        self.sent_at.retain(|alert, _| firing.contains(alert));
        let age = |alert: &(ObjectKey, Topic)| self.sent_at.get(alert).map_or(Duration::MAX, Instant::elapsed);
        let is_due = firing.iter().any(|alert| age(alert) >= self.alerts.resend);
        let mut fading: Vec<_> = firing.into_iter().filter(|it| is_due && age(it) >= self.alerts.resend / 2).collect();
        fading.sort_by_key(|alert| self.sent_at.get(alert));
        fading.truncate(RESENT_AT_ONCE);
        fading
    }

    async fn attempt(&mut self, settings: &Settings, errand: Errand) -> Result<(), Failure> {
        let (desk, service) = (&self.alerts.desk, settings.service);
        let target = self.target(settings).await.inspect_err(|_| {
            if !matches!(errand, Errand::Check) {
                self.alerts.metrics.delivered(service.as_str(), false);
            }
        })?;
        self.last_target = Some(target.clone());
        let expires = Timestamp::now() + self.alerts.resend * RESENDS_IN_LIFETIME;
        match errand {
            Errand::Check => {}
            Errand::Resend(fading) => {
                let open = fading.iter().filter_map(|(key, topic)| Some((key, desk.open_alert(key, *topic)?)));
                let open: Vec<_> = open.collect();
                let messages: Vec<_> = open.iter().map(|(key, alert)| Message::new(key, alert, 0)).collect();
                self.send(&target, payload::for_alertmanager(&target, &messages, expires)).await?;
                self.sent_at.extend(fading.into_iter().map(|alert| (alert, Instant::now())));
            }
            Errand::Deliver(parcel) => {
                let message = Message::new(&parcel.object, &parcel.alert, parcel.missed);
                match self.send(&target, payload::request(&target, &message, expires)).await {
                    // Or the object's later alerts would wait for ever behind what a filter dislikes.
                    Err(failure) if failure.blames_content && !parcel.alert.details.is_empty() => {
                        self.send(&target, payload::request(&target, &message.without_details(), expires)).await?
                    }
                    result => result?,
                }
                desk.delivered(&self.id, &parcel).await;
                self.report.delivered(&parcel);
                self.sent_at.insert((parcel.object.clone(), parcel.alert.topic), Instant::now());
            }
        }
        Ok(())
    }

    async fn target(&self, settings: &Settings) -> Result<Target, Failure> {
        let namespace = self.id.namespace.as_ref().unwrap_or(&self.alerts.namespace);
        let target = Target::read(&self.alerts.client, namespace, &settings.secret, settings.service).await?;
        self.outbound().check(&target.url).await?;
        Ok(target)
    }

    async fn send(&self, target: &Target, request: Request) -> Result<(), Failure> {
        let result = self.outbound().post(&target.url, request).await;
        self.alerts.metrics.delivered(target.service.as_str(), result.is_ok());
        result
    }

    fn outbound(&self) -> &'a Outbound {
        if self.id.namespace.is_some() { &self.alerts.for_tenants } else { &self.alerts.for_cluster }
    }
}
