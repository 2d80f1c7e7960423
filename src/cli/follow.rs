//! Follows an object, and shows what it is doing meanwhile: in an apply, resource by resource.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use anyhow::bail;
use kube::Client;

use super::activity::{Activity, Line};
use super::output::{Tone, paint, say, span};
use crate::api::CANCEL_ANNOTATION;
use crate::protocol::{ResourcePhase, ResourceProgress};
use crate::steer::{self, Object, Phase, Right};
use crate::store::{RunDetail, RunOutcome, Store};

/// The history is written in the background, and so may lag behind the status.
const LAG: Duration = Duration::from_secs(15);
const LOOK_EVERY: Duration = Duration::from_millis(250);
const SUSPICIOUS_SILENCE: Duration = Duration::from_secs(60);

pub struct Follower<'a> {
    client: &'a Client,
    object: &'a Object,
    /// The plan whose apply is shown.
    plan: Option<String>,
    /// The resources whose end has been printed.
    ended: HashSet<String>,
    activity: Activity,
}

impl<'a> Follower<'a> {
    /// `object` is as it was before anything was asked of it.
    pub fn new(client: &'a Client, object: &'a Object) -> Self {
        Self { client, object, plan: None, ended: HashSet::new(), activity: Activity::default() }
    }

    pub fn of_plan(self, id: &str) -> Self {
        Self { plan: Some(id.to_owned()), ..self }
    }

    /// Gives the object once it `has_ended`, or `None` if it is deleted first. A `limit` of zero is none.
    pub async fn until(
        mut self,
        limit: Duration,
        mut has_ended: impl FnMut(&Object) -> bool,
    ) -> anyhow::Result<Option<Object>> {
        let (client, object, key, began) = (self.client, self.object, self.object.key(), Instant::now());
        let may_read = Right::core("get", "secrets", &key.namespace).is_granted(client).await.unwrap_or(false);
        let store = may_read.then(|| Store::without_ledger(client, &key).0);
        let look = async |now: Option<&Object>| {
            let Some(now) = now else { return Some((None, true)) };
            self.note_plan(now);
            let is_over = has_ended(now);
            if is_over || (!limit.is_zero() && began.elapsed() >= limit) {
                return Some((Some(now.clone()), is_over));
            }
            let apply = self.read_apply(store.as_ref()).await;
            self.show(now, apply.as_ref(), began.elapsed());
            None
        };
        match steer::until(client, object, look).await? {
            (Some(last), false) => {
                bail!("stopped waiting after {}. {}", span(limit), self.doing(&last, limit))
            }
            (Some(last), true) => {
                self.catch_up(store.as_ref()).await;
                Ok(Some(last))
            }
            // Its history has gone with it.
            (None, _) => Ok(None),
        }
    }

    fn note_plan(&mut self, now: &Object) {
        let applying = now.status.plan.pending.as_deref().filter(|_| now.situation().phase == Phase::Applying);
        self.plan = self.plan.take().or_else(|| applying.or(now.applied_since(self.object)).map(str::to_owned));
    }

    /// Progress is a courtesy, so a failure to read it ends nothing.
    async fn read_apply(&self, store: Option<&Store>) -> Option<RunDetail> {
        store?.apply_of(self.plan.as_ref()?).await.ok()?
    }

    async fn catch_up(&mut self, store: Option<&Store>) {
        let began = Instant::now();
        while let Some(apply) = self.read_apply(store).await {
            self.print_ended(&apply);
            if apply.record.ended_at.is_some() || began.elapsed() >= LAG {
                if let unlisted @ 1.. = apply.log.progress().0.saturating_sub(self.ended.len()) {
                    say!("    and {unlisted} more are done");
                }
                break;
            }
            tokio::time::sleep(LOOK_EVERY).await;
        }
    }

    fn show(&mut self, now: &Object, apply: Option<&RunDetail>, elapsed: Duration) {
        let mut lines = vec![Line { text: self.doing(now, elapsed), elapsed: Some(span(elapsed)) }];
        if let Some(apply) = apply {
            self.print_ended(apply);
            let (done, all) = apply.log.progress();
            if all > 0 && apply.record.ended_at.is_none() {
                lines[0].text += &format!(", {done} of {all} done");
            }
            let running = apply.log.resources.iter().filter(|resource| resource.phase == ResourcePhase::Running);
            lines.extend(running.map(|resource| Line {
                text: format!("{}: {}", resource.address, words(resource).1),
                elapsed: Some(span(Duration::from_secs(resource.seconds))),
            }));
        }
        self.activity.show(&lines);
    }

    fn doing(&self, now: &Object, elapsed: Duration) -> String {
        let (name, situation) = (now.name(), now.situation());
        let is_answered = now.status != self.object.status || situation.phase == Phase::Applying;
        match now.delay() {
            Some(delay) => format!("{name}: {delay}"),
            None if is_answered && situation.phase != Phase::Ready => format!("{name}: {}", situation.headline()),
            None if elapsed < SUSPICIOUS_SILENCE => format!("{name}: waiting for the controller"),
            None => {
                let check = steer::command_line("check");
                format!("{name}: no word from the controller yet. A plan may be under way; if in doubt: {check}")
            }
        }
    }

    fn print_ended(&mut self, apply: &RunDetail) {
        let is_cancelled =
            apply.record.outcome == RunOutcome::Cancelled || self.object.annotation(CANCEL_ANNOTATION).is_some();
        for resource in &apply.log.resources {
            let (sign, doing, done) = words(resource);
            let (tone, outcome) = match resource.phase {
                ResourcePhase::Done => (Tone::Good, done.to_owned()),
                ResourcePhase::Failed if is_cancelled => (Tone::Warn, format!("stopped while {doing}")),
                ResourcePhase::Failed => (Tone::Bad, format!("failed while {doing}")),
                _ => continue,
            };
            if self.ended.insert(resource.address.clone()) {
                self.activity.clear();
                let took = span(Duration::from_secs(resource.seconds));
                say!("{sign:>3} {}: {} ({took})", resource.address, paint(tone, outcome));
            }
        }
    }
}

fn words(resource: &ResourceProgress) -> (&'static str, &'static str, &'static str) {
    match resource.action.as_str() {
        "create" => ("+", "creating", "created"),
        "replace" => ("-/+", "replacing", "replaced"),
        "delete" => ("-", "destroying", "destroyed"),
        "read" => ("<=", "reading", "read"),
        _ => ("~", "updating", "updated"),
    }
}
