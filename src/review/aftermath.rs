//! What became of each reviewed object after the merge.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::record::{Effects, Merge, Reviewed};
use super::rounds::Scene;
use crate::api::RECONCILE_REQUEST_ANNOTATION;
use crate::conditions::{self, Problem};
use crate::store::{EndedApply, Plan, Store};
use crate::terraform::Stance;
use crate::text;

const FOLLOWED_FOR: SignedDuration = SignedDuration::from_hours(14 * 24);
const LONGEST_FAILURE: usize = 200;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Fate {
    Underway,
    Suspended,
    Failed(String),
    AwaitsApproval(Compared),
    AwaitsWindow(Compared),
    Frozen(Compared),
    Applied(Compared),
    /// With whether the review said so too.
    NothingToApply(Option<bool>),
    NeverApplies,
    Gone,
}

/// A real plan, beside the one that was reviewed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Compared {
    pub id: String,
    /// To add, change and destroy.
    pub counts: [u32; 3],
    /// `None` if that can't be told.
    pub is_same: Option<bool>,
}

impl Fate {
    /// Later applies are other commits' business.
    pub fn is_final(&self) -> bool {
        matches!(self, Self::Applied(_) | Self::NothingToApply(_) | Self::NeverApplies | Self::Gone)
    }
}

/// Brings each object's fate up to date, and says whether there is no more to wait for.
pub async fn follow(
    scene: &Scene<'_>,
    merge: &mut Merge,
    objects: &mut [Reviewed],
    is_source_fresh: bool,
) -> Result<bool, Problem> {
    let source = &scene.duty.source;
    let handled = source.status.last_handled_reconcile_at.as_deref();
    let has_polled = source.annotation(RECONCILE_REQUEST_ANNOTATION).is_none_or(|request| handled == Some(request));
    // The branch may have moved past the merge before the source saw it.
    merge.is_fetched |= scene.duty.commit() == Some(&merge.commit)
        || (is_source_fresh && has_polled && conditions::is_ready(&source.status.conditions));
    for reviewed in objects.iter_mut() {
        if merge.is_fetched && !reviewed.fate.is_final() {
            reviewed.fate = fate(scene, reviewed).await?;
        }
    }
    Ok(objects.iter().all(|it| it.fate.is_final()) || Timestamp::now().duration_since(merge.seen_at) > FOLLOWED_FOR)
}

async fn fate(scene: &Scene<'_>, reviewed: &Reviewed) -> Result<Fate, Problem> {
    let Some(subject) = scene.objects.get(&reviewed.object) else { return Ok(Fate::Gone) };
    let ledger = match &subject.stance {
        Stance::Working => return Ok(Fate::Underway),
        Stance::Suspended => return Ok(Fate::Suspended),
        Stance::OnlyPlans => return Ok(Fate::NeverApplies),
        Stance::Failed(why) => return Ok(Fate::Failed(text::cut(why.clone(), LONGEST_FAILURE))),
        _ => Store::open(&scene.context.client, &reviewed.object).await?.1,
    };
    let waiting = ledger.plan.as_ref().map(|plan| compare(scene, plan, reviewed));
    let is_since_review = |last: &&EndedApply| {
        ledger.applies > reviewed.applies
            && ledger.settled.as_ref() == Some(&last.left.inputs)
            && last.apply.plan.changes.is_some()
    };
    Ok(match subject.stance {
        // The ledger is ahead of the status.
        _ if ledger.apply.is_some() => Fate::Underway,
        Stance::AwaitsApproval => waiting.map_or(Fate::Underway, Fate::AwaitsApproval),
        Stance::AwaitsWindow => waiting.map_or(Fate::Underway, Fate::AwaitsWindow),
        Stance::Frozen => waiting.map_or(Fate::Underway, Fate::Frozen),
        _ => match ledger.last_apply.as_ref().filter(is_since_review) {
            Some(last) => Fate::Applied(compare(scene, &last.apply.plan, reviewed)),
            None => Fate::NothingToApply(reviewed.effects.equal(&Effects::None)),
        },
    })
}

fn compare(scene: &Scene, plan: &Plan, reviewed: &Reviewed) -> Compared {
    let effects =
        plan.effects.as_ref().map_or(Effects::Unknown, |digest| scene.context.effects(&reviewed.object, digest));
    let counts = plan.changes.as_ref().map(|it| [it.add, it.change, it.destroy]).unwrap_or_default();
    Compared { id: plan.id.clone(), counts, is_same: reviewed.effects.equal(&effects) }
}
