//! One request, from when it is first listed until nothing more will be said of it.

mod open;
mod thread;

use jiff::Timestamp;

use self::open::Work;
use self::thread::Thread;
use super::forge::{Check, Light, Request, State};
use super::record::{Merge, Posted, Record};
use super::rounds::Scene;
use super::{aftermath, comment};
use crate::api::PullRequestStatus;
use crate::api_error;
use crate::conditions::Problem;

pub struct Case {
    record: Record,
    /// As its ConfigMap has it.
    stored: Option<Record>,
    /// As the forge last showed it.
    request: Option<Request>,
    /// The last listing lacked it. Pages shift while they are read, so that is no proof that it has ended.
    is_doubted: bool,
    /// It is a fork's, and those are not planned.
    is_barred: bool,
    thread: Thread,
    work: Option<Work>,
}

pub enum Course {
    GoesOn,
    IsOver,
}

impl Case {
    pub fn new(record: Record) -> Self {
        Self {
            record,
            stored: None,
            request: None,
            is_doubted: false,
            is_barred: false,
            thread: Thread::default(),
            work: None,
        }
    }

    pub fn recall(record: Record) -> Self {
        Self { stored: Some(record.clone()), ..Self::new(record) }
    }

    pub fn doubt(&mut self) {
        self.is_doubted = true;
    }

    pub fn sight(&mut self, request: Request) {
        (self.request, self.is_doubted, self.thread.is_unread) = (Some(request), false, true);
    }

    /// Whether it waits for an object or for the clock, and not only for the forge.
    pub fn is_expectant(&self) -> bool {
        self.is_merged() || self.record.review.as_ref().is_some_and(|review| review.retry_at.is_some())
    }

    fn is_merged(&self) -> bool {
        self.record.merge.is_some()
    }

    pub fn status(&self) -> PullRequestStatus {
        let review = self.record.review.as_ref();
        let state = match review.filter(|_| self.work.is_none()) {
            _ if self.is_merged() => "Merged",
            _ if self.is_barred => "Fork",
            Some(review) if review.check.light == Light::Failure => "Failed",
            Some(_) => "Planned",
            None => "Planning",
        };
        let commit = self.request.as_ref().map(|it| &it.commit).or(review.map(|it| &it.basis.commit));
        let number = self.record.number.try_into().unwrap_or(i64::MAX);
        PullRequestStatus { number, commit: commit.cloned().unwrap_or_default(), state: state.into() }
    }

    /// What fails is tried again by the next call.
    pub async fn advance(&mut self, scene: &Scene<'_>) -> Result<Course, Problem> {
        let course = self.step(scene).await;
        if matches!(course, Ok(Course::IsOver)) {
            if self.stored.is_some() {
                scene.records.delete(self.record.number).await?;
            }
        } else if !self.is_barred && self.stored.as_ref() != Some(&self.record) {
            scene.records.save(&self.record).await?;
            self.stored = Some(self.record.clone());
        }
        course
    }

    async fn step(&mut self, scene: &Scene<'_>) -> Result<Course, Problem> {
        if self.is_merged() {
            return self.report_merge(scene, true).await;
        }
        // Plans that end after the merge must not replace those that were reviewed.
        let has_plans = self.work.as_ref().is_some_and(Work::is_done);
        if self.is_doubted || has_plans {
            self.request = scene.forge.request(self.record.number).await?;
            self.is_doubted = false;
        }
        let Some(request) = self.request.clone() else { return Ok(Course::IsOver) };
        let is_ours = request.target == scene.branch;
        if is_ours && request.state == State::Open {
            return self.keep_planned(scene, &request, has_plans).await.map(|()| Course::GoesOn);
        }
        self.work = None;
        self.give_up(scene, "The request ended before it was planned").await?;
        let Some(review) = &self.record.review else { return Ok(Course::IsOver) };
        match request.state {
            State::Merged(commit) if is_ours => {
                if !review.objects.is_empty() && scene.duty.commit() != Some(&commit) {
                    let asked = scene.duty.source.nudge().await;
                    asked.map_err(|error| {
                        api_error::problem("SourceUnavailable", "ask the source for the merge", &error)
                    })?;
                }
                let outran_review = request.commit != review.basis.commit;
                self.record.merge = Some(Merge { commit, seen_at: Timestamp::now(), is_fetched: false, outran_review });
                self.report_merge(scene, false).await
            }
            _ => {
                let lead = if is_ours { comment::CLOSED } else { comment::RETARGETED };
                self.thread.set_lead(scene, self.record.number, lead).await.map(|()| Course::IsOver)
            }
        }
    }

    /// `is_source_fresh` says that the scene's source was read after it was asked for the merge.
    async fn report_merge(&mut self, scene: &Scene<'_>, is_source_fresh: bool) -> Result<Course, Problem> {
        let Record { number, merge: Some(merge), review: Some(review), .. } = &mut self.record else {
            return Ok(Course::IsOver);
        };
        let is_over = aftermath::follow(scene, merge, &mut review.objects, is_source_fresh).await?;
        let rows: Vec<_> = review.objects.iter().map(|it| (scene.duty.name_of(&it.object), &it.fate)).collect();
        let lead = comment::merged(merge, &rows, is_over);
        self.thread.set_lead(scene, *number, &lead).await?;
        Ok(if is_over { Course::IsOver } else { Course::GoesOn })
    }

    /// Ends a status that would otherwise stay pending.
    async fn give_up(&mut self, scene: &Scene<'_>, why: &str) -> Result<(), Problem> {
        match self.record.posted.clone().filter(|posted| posted.check.light == Light::Pending) {
            Some(posted) => self.post(scene, Posted { check: Check::new(Light::Failure, why), ..posted }).await,
            None => Ok(()),
        }
    }

    async fn post(&mut self, scene: &Scene<'_>, wanted: Posted) -> Result<(), Problem> {
        if self.record.posted.as_ref() != Some(&wanted) {
            scene
                .forge
                .set_check(&wanted.commit, &wanted.reference, &scene.duty.check_name("plan"), &wanted.check)
                .await?;
            self.record.posted = Some(wanted);
        }
        Ok(())
    }
}
