//! Plans one request: merges it, finds the objects whose inputs that changes, and has each planned.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use futures::future::join_all;
use tokio::sync::{Notify, Semaphore};
use tokio::task::JoinSet;

use super::Context;
use super::duty::{LISTING_FAILED, stamp};
use super::record::Effects;
use crate::api::{GitRepositorySpec, Terraform};
use crate::conditions::Problem;
use crate::live::Live;
use crate::object_key::ObjectKey;
use crate::protocol::Summary;
use crate::source::{Merged, Proposal, Sides};
use crate::store::{Judgement, Store};
use crate::terraform::{Code, Stance};
use crate::{api_error, text};

/// A forge moves a request's reference a moment after its API shows the push.
const MERGE_RETRIES: [u64; 4] = [1, 2, 4, 8];
/// Of all of a request's plans together.
const MOST_TEXT: usize = 8 << 20;
const LONGEST_CONFLICT: usize = 2000;

/// Where one planner's requests are planned. Only so many are merged and in memory at once.
#[derive(Clone)]
pub struct Bench {
    context: Arc<Context>,
    bell: Arc<Notify>,
    requests: Arc<Semaphore>,
}

pub struct Assignment {
    pub source: ObjectKey,
    pub spec: GitRepositorySpec,
    pub proposal: Proposal,
    pub objects: Vec<ObjectKey>,
}

/// Dropping it ends its runners.
pub struct Planning {
    outcome: Arc<OnceLock<Outcome>>,
    _task: JoinSet<()>,
}

pub type Outcome = Result<Plans, Problem>;

pub struct Plans {
    /// The commit of the followed branch that the request was merged into.
    pub onto: String,
    pub objects: Vec<Planned>,
}

pub struct Planned {
    pub object: ObjectKey,
    pub stamp: String,
    pub applies: u64,
    pub finding: Finding,
}

pub enum Finding {
    Suspended,
    Unchanged,
    Changes { summary: Summary, effects: Effects, text: String, judgement: Judgement },
    Failed(Problem),
}

impl Planning {
    pub fn outcome(&self) -> Option<&Outcome> {
        self.outcome.get()
    }
}

impl Bench {
    pub fn new(context: Arc<Context>, bell: Arc<Notify>) -> Self {
        let requests = Arc::new(Semaphore::new(context.args.at_once()));
        Self { context, bell, requests }
    }

    pub fn start(&self, assignment: Assignment) -> Planning {
        let (outcome, mut task) = (Arc::<OnceLock<Outcome>>::default(), JoinSet::new());
        let (bench, slot) = (self.clone(), outcome.clone());
        task.spawn(async move {
            let _ = slot.set(Box::pin(bench.plan_request(&assignment)).await);
            bench.bell.notify_one();
        });
        Planning { outcome, _task: task }
    }

    async fn plan_request(&self, assignment: &Assignment) -> Outcome {
        let _turn = self.requests.acquire().await;
        let sides = self.merge(assignment).await?;
        let (before, after) = (Code::read(&sides.before).await?, Code::read(&sides.after).await?);
        let mut changed = Vec::new();
        for key in &assignment.objects {
            if let Some(object) = self.read(key, assignment).await?
                && self.context.terraform.is_changed_by(&object, &before, &after).await
            {
                changed.push(key);
            }
        }
        let (room, mut plans, mut objects) = (MOST_TEXT / changed.len().max(1), Vec::new(), Vec::new());
        for key in changed {
            plans.push(self.plan_object(key, assignment, &after, room));
        }
        for planned in join_all(plans).await {
            objects.extend(planned?);
        }
        Ok(Plans { onto: sides.before.artifact.revision.rsplit(':').next().unwrap_or_default().to_owned(), objects })
    }

    async fn merge(&self, Assignment { source, spec, proposal, .. }: &Assignment) -> Result<Sides, Problem> {
        let mut retries = MERGE_RETRIES.into_iter();
        loop {
            match self.context.merges.merge(&self.context.client, source, spec, proposal.clone()).await {
                Ok(Merged::Clean(sides)) => return Ok(sides),
                Ok(Merged::Conflict(paths)) => {
                    let paths = text::list(&Vec::from_iter(paths), LONGEST_CONFLICT);
                    return Err(Problem::stall(
                        "MergeConflict",
                        format!("the request conflicts with {} in {paths}", proposal.branch),
                    ));
                }
                Err(problem) => match retries.next().filter(|_| may_pass(&problem)) {
                    Some(seconds) => tokio::time::sleep(Duration::from_secs(seconds)).await,
                    None => return Err(problem),
                },
            }
        }
    }

    /// The object and its state are read when its turn has come. `None` if it is gone by then.
    async fn plan_object(
        &self,
        key: &ObjectKey,
        assignment: &Assignment,
        code: &Code,
        room: usize,
    ) -> Result<Option<Planned>, Problem> {
        let turn = self.context.previews.turn(key).await;
        let Some(object) = self.read(key, assignment).await? else { return Ok(None) };
        let planned =
            |applies, finding| Ok(Some(Planned { object: key.clone(), stamp: stamp(&object), applies, finding }));
        let (store, ledger) = match Store::open(&self.context.client, key).await {
            Ok(opened) => opened,
            Err(problem) => return planned(0, Finding::Failed(problem)),
        };
        if Stance::is_suspended(&object) {
            return planned(ledger.applies, Finding::Suspended);
        }
        let finding = match Box::pin(self.context.terraform.preview(turn, &object, (store, &ledger), code)).await {
            Ok(None) => Finding::Unchanged,
            Ok(Some((plan, judgement))) => {
                let (effects, text) = (self.context.effects(key, &plan.effects), text::cut(plan.text, room));
                Finding::Changes { summary: plan.summary, effects, text, judgement }
            }
            Err(problem) => Finding::Failed(problem),
        };
        planned(ledger.applies, finding)
    }

    async fn read(&self, key: &ObjectKey, assignment: &Assignment) -> Result<Option<Live<Terraform>>, Problem> {
        let found = Live::<Terraform>::get(&self.context.client, key).await;
        let found =
            found.map_err(|error| api_error::problem(LISTING_FAILED, &format!("read Terraform {key}"), &error))?;
        Ok(found.filter(|it| {
            !it.is_deleting() && self.context.terraform.git_source_of(it).as_ref() == Some(&assignment.source)
        }))
    }
}

/// Whether it is the fault of a server or a runner, and not of the request.
pub fn may_pass(problem: &Problem) -> bool {
    let reasons = [
        "GitOperationFailed",
        "NoArtifact",
        "PoliciesUnavailable",
        "RunnerFailed",
        "StorageOperationFailed",
        LISTING_FAILED,
    ];
    reasons.contains(&problem.reason.as_str())
}
