//! The commit status on the followed branch.

use super::forge::{Check, Light};
use super::rounds::Scene;
use crate::conditions::Problem;
use crate::terraform::Stance;
use crate::text;

const MOST_OVERTAKEN: usize = 20;
const ROOM_FOR_NAMES: usize = 80;

#[derive(Default)]
pub struct Branch {
    /// The last status that was set, with its commit.
    shown: Option<(String, Check)>,
    /// Commits that were left pending when a later one came.
    overtaken: Vec<String>,
}

impl Branch {
    pub fn is_settled(&self) -> bool {
        self.overtaken.is_empty() && self.shown.as_ref().is_some_and(|(_, check)| check.light == Light::Success)
    }

    pub async fn report(&mut self, scene: &Scene<'_>) -> Result<(), Problem> {
        let Some(commit) = scene.duty.commit().filter(|_| !scene.objects.is_empty()) else { return Ok(()) };
        if let Some((earlier, check)) = self.shown.take_if(|(shown, _)| shown != commit) {
            self.overtaken.retain(|overtaken| overtaken != commit);
            let has_room = self.overtaken.len() < MOST_OVERTAKEN;
            self.overtaken.extend(Some(earlier).filter(|_| check.light == Light::Pending && has_room));
        }
        let stances: Vec<_> = scene.objects.iter().map(|(key, it)| (scene.duty.name_of(key), &it.stance)).collect();
        let check = match &self.shown {
            // Once applied, a commit stays so.
            Some((_, check)) if check.light == Light::Success => check.clone(),
            _ => verdict(&stances),
        };
        let name = scene.duty.check_name("apply");
        if self.shown.as_ref().is_none_or(|(_, shown)| *shown != check) {
            scene.forge.set_check(commit, scene.branch, &name, &check).await?;
            self.shown = Some((commit.to_owned(), check.clone()));
        }
        let passed_on = Check::new(check.light, format!("As of {commit:.7}. {}", check.description));
        while check.light != Light::Pending
            && let Some(earlier) = self.overtaken.pop()
        {
            // A forced push may have taken it off the branch, which must not fail every round.
            if let Err(problem) = scene.forge.set_check(&earlier, scene.branch, &name, &passed_on).await {
                if !scene.forge.pause().is_zero() {
                    self.overtaken.push(earlier);
                    return Err(problem);
                }
                tracing::warn!(planner = %scene.duty.key, commit = earlier, "{problem}");
            }
        }
        Ok(())
    }
}

/// The worst of the objects' stances, with the names of those that have it.
fn verdict(stances: &[(String, &Stance)]) -> Check {
    let rank = |stance: &Stance| match stance {
        Stance::Failed(_) => (0, Light::Failure, "Failed"),
        Stance::AwaitsApproval => (1, Light::Pending, "Waiting for approval"),
        Stance::AwaitsWindow => (2, Light::Pending, "Waiting for an apply window"),
        Stance::Frozen => (3, Light::Pending, "Waiting for a freeze to end"),
        Stance::Working => (4, Light::Pending, "Not applied yet"),
        Stance::Suspended | Stance::OnlyPlans => {
            (5, Light::Success, "Applied, except where suspended or only planning")
        }
        Stance::Done => (6, Light::Success, "Applied"),
    };
    let worst = stances.iter().map(|(_, stance)| rank(stance)).min_by_key(|(rank, ..)| *rank);
    let (worst, light, words) = worst.unwrap_or(rank(&Stance::Done));
    let names: Vec<_> = stances.iter().filter(|(_, stance)| rank(stance).0 == worst).map(|(name, _)| name).collect();
    Check::new(light, format!("{words}: {}", text::list(&names, ROOM_FOR_NAMES)))
}
