//! Keeps an open request's comment and status true to its last commit.

use std::collections::BTreeSet;

use jiff::{SignedDuration, Timestamp};

use super::Case;
use crate::conditions::Problem;
use crate::digest::Fingerprint;
use crate::review::aftermath::Fate;
use crate::review::comment;
use crate::review::forge::{Check, Light, Request};
use crate::review::planning::{Assignment, Finding, Outcome, Planned, Planning, may_pass};
use crate::review::record::{Basis, Effects, Posted, Review, Reviewed};
use crate::review::rounds::Scene;
use crate::source::Proposal;

const RETRY_AFTER: SignedDuration = SignedDuration::from_mins(5);

/// Plans in progress, or not yet published.
pub struct Work {
    basis: Basis,
    tips: BTreeSet<String>,
    planning: Planning,
}

impl Work {
    pub fn is_done(&self) -> bool {
        self.planning.outcome().is_some()
    }
}

impl Case {
    /// `has_plans` says that `request` was read after the work was done.
    pub(super) async fn keep_planned(
        &mut self,
        scene: &Scene<'_>,
        request: &Request,
        has_plans: bool,
    ) -> Result<(), Problem> {
        self.is_barred = request.is_fork && !scene.duty.allows_forks;
        if self.is_barred {
            self.work = None;
            return Ok(());
        }
        // A token that lacks one right still does the rest.
        let heard = self.thread.hear(scene, &mut self.record).await;
        let basis =
            Basis { commit: request.commit.clone(), asked: self.record.asked, objects: digest_of_objects(scene) };
        // A moved base lets it finish, or a busy branch would starve it.
        drop(self.work.take_if(|work| work.basis != basis));
        let published = if has_plans { self.publish(scene).await } else { Ok(()) };

        let tips: BTreeSet<String> =
            scene.duty.commit().map(str::to_owned).into_iter().chain(request.target_commit.clone()).collect();
        let holds = self.record.review.as_ref().is_some_and(|review| holds(review, scene, &basis, &tips));
        if !holds && self.work.is_none() {
            let planning = scene.bench.start(assignment(scene, request)?);
            self.work = Some(Work { basis: basis.clone(), tips, planning });
        }

        let unpublished = self.work.as_ref().and_then(|work| work.planning.outcome()).filter(|_| published.is_err());
        let check = match &self.record.review {
            _ if let Some(outcome) = unpublished => comment::verdict(outcome),
            Some(review) if review.basis.commit == basis.commit && review.basis.asked == basis.asked => {
                review.check.clone()
            }
            _ => Check::new(Light::Pending, "Planning"),
        };
        let reference =
            if request.is_fork { scene.duty.site.reference_of(request.number) } else { request.branch.clone() };
        if self.record.posted.as_ref().is_some_and(|posted| posted.commit != basis.commit) {
            // A forced push may have taken that commit away.
            let _ = self.give_up(scene, "A later commit came before this one was planned").await;
        }
        let posted = self.post(scene, Posted { commit: basis.commit, reference, check }).await;
        published.and(posted).and(heard)
    }

    async fn publish(&mut self, scene: &Scene<'_>) -> Result<(), Problem> {
        let Some(work) = &self.work else { return Ok(()) };
        let Some(outcome) = work.planning.outcome() else { return Ok(()) };
        if let Some(earlier) = self.record.review.as_mut().filter(|it| outlasts(it, &work.basis, outcome)) {
            earlier.tips.extend(work.tips.iter().cloned());
            for reviewed in &mut earlier.objects {
                scene.objects.get(&reviewed.object).into_iter().for_each(|it| reviewed.stamp.clone_from(&it.stamp));
            }
            (earlier.retry_at, self.work) = (Some(Timestamp::now() + RETRY_AFTER), None);
            return Ok(());
        }
        let room = comment::room_for_plans(scene.duty.site.longest_comment());
        let plans =
            comment::plans(&work.basis.commit, outcome, |object| scene.duty.name_of(object), room, Timestamp::now());
        let is_worth_a_comment = !outcome.as_ref().is_ok_and(|plans| plans.objects.is_empty());
        self.thread.set_plans(scene, self.record.number, &plans, is_worth_a_comment).await?;
        self.record.review = Some(review(work, outcome));
        self.work = None;
        Ok(())
    }
}

/// No plans at all are what a failed fetch gives, and a merge that the forge doesn't show yet. So that has to come twice
/// to replace the plans that people have read.
fn outlasts(earlier: &Review, basis: &Basis, outcome: &Outcome) -> bool {
    let is_blank = outcome.as_ref().map_or_else(may_pass, |plans| plans.objects.is_empty());
    is_blank && earlier.basis == *basis && !earlier.objects.is_empty() && earlier.retry_at.is_none()
}

fn holds(review: &Review, scene: &Scene, basis: &Basis, tips: &BTreeSet<String>) -> bool {
    let stands = |it: &Reviewed| scene.objects.get(&it.object).is_some_and(|subject| subject.stamp == it.stamp);
    review.basis == *basis
        && tips.is_subset(&review.tips)
        && review.objects.iter().all(stands)
        && review.retry_at.is_none_or(|at| Timestamp::now() < at)
}

fn digest_of_objects(scene: &Scene) -> String {
    let mut digest = Fingerprint::default();
    scene.objects.iter().for_each(|(key, subject)| _ = digest.add(key.to_string()).add(&subject.files));
    format!("{:.16}", digest.finish())
}

fn assignment(scene: &Scene, request: &Request) -> Result<Assignment, Problem> {
    let reference = scene.duty.site.reference_of(request.number);
    Ok(Assignment {
        source: scene.duty.source.key(),
        spec: scene.duty.source.spec.clone()?,
        proposal: Proposal { branch: scene.branch.to_owned(), reference, commit: request.commit.clone() },
        objects: scene.objects.keys().cloned().collect(),
    })
}

fn review(work: &Work, outcome: &Outcome) -> Review {
    let objects = outcome.as_ref().map_or(&[][..], |plans| &plans.objects);
    let reviewed = |planned: &Planned| Reviewed {
        object: planned.object.clone(),
        stamp: planned.stamp.clone(),
        applies: planned.applies,
        effects: match &planned.finding {
            Finding::Changes { effects, .. } => effects.clone(),
            Finding::Unchanged => Effects::None,
            Finding::Suspended | Finding::Failed(_) => Effects::Unknown,
        },
        fate: Fate::Underway,
    };
    let is_worth_retrying = outcome.as_ref().is_err_and(may_pass)
        || objects.iter().any(|planned| matches!(&planned.finding, Finding::Failed(problem) if may_pass(problem)));
    Review {
        basis: work.basis.clone(),
        tips: work.tips.iter().chain(outcome.iter().map(|plans| &plans.onto)).cloned().collect(),
        check: comment::verdict(outcome),
        objects: objects.iter().map(reviewed).collect(),
        retry_at: is_worth_retrying.then(|| Timestamp::now() + RETRY_AFTER),
    }
}
