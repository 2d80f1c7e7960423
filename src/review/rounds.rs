//! One planner's rounds, and what it keeps between them.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::api::core::v1::ObjectReference;
use tokio::sync::Notify;
use tokio::time::Instant;

use super::Context;
use super::branch::Branch;
use super::case::{Case, Course};
use super::duty::{Duty, Subject};
use super::forge::{Forge, Pages, Request};
use super::planning::Bench;
use super::record::Records;
use crate::api::PullRequestStatus;
use crate::conditions::Problem;
use crate::events::Notice;
use crate::object_key::ObjectKey;
use crate::source::followed_branch;

const LONGEST_RETRY: Duration = Duration::from_secs(60);
pub const SOURCE_SUSPENDED: &str = "SourceSuspended";
/// For what changes with time alone, while objects are awaited.
const LOOK_WHILE_EXPECTANT: Duration = Duration::from_secs(30);
const LEAST_REST: Duration = Duration::from_millis(250);
const REST_FOR_EACH_OBJECT: Duration = Duration::from_millis(4);

pub struct Rounds {
    context: Arc<Context>,
    bench: Bench,
    forge: Option<Arc<Forge>>,
    docket: Option<Docket>,
    /// `None` unless the last round got as far as a good listing.
    listing: Option<Listing>,
    /// Rounds that failed in a row, and why the last did.
    failures: Option<(u32, Problem)>,
    objects_read: u32,
}

/// All that is about one repository.
struct Docket {
    records: Records,
    /// Records of another repository. They stay until this one has answered, since its address may be a slip.
    strays: Vec<String>,
    pages: Pages<Request>,
    cases: BTreeMap<u64, Case>,
    branch: Branch,
}

struct Listing {
    /// What it was made for.
    edition: [String; 3],
    next_at: Instant,
}

/// What a round has read.
pub struct Scene<'a> {
    pub context: &'a Context,
    pub duty: &'a Duty,
    pub forge: &'a Forge,
    pub records: &'a Records,
    pub bench: &'a Bench,
    /// The followed one.
    pub branch: &'a str,
    pub objects: &'a BTreeMap<ObjectKey, Subject>,
}

impl Rounds {
    /// The end of a plan rings `bell`.
    pub fn new(context: Arc<Context>, bell: Arc<Notify>) -> Self {
        let bench = Bench::new(context.clone(), bell);
        Self { context, bench, forge: None, docket: None, listing: None, failures: None, objects_read: 0 }
    }

    /// A new problem is also an Event of `reported_on`.
    pub async fn make(&mut self, duty: Result<Duty, Problem>, reported_on: &ObjectReference) -> Result<(), Problem> {
        let (last, before) = (self.listing.take(), self.failures.take());
        let result = match duty {
            Ok(duty) => self.round(&duty, last).await,
            Err(problem) => Err(problem),
        };
        if let Err(problem) = &result {
            if before.as_ref().is_none_or(|(_, earlier)| earlier != problem) {
                let notice = Notice::warning(&problem.reason, format!("Planning merge requests: {problem}"));
                self.context.terraform.events.publish(reported_on, notice).await;
            }
            self.failures = Some((before.map_or(1, |(count, _)| count.saturating_add(1)), problem.clone()));
        }
        result
    }

    /// Ends the plans in progress.
    pub fn stop(&mut self) {
        (self.docket, self.listing, self.failures) = (None, None, None);
    }

    /// Until the next round, unless something wakes it sooner.
    pub fn pause(&self) -> Duration {
        let retry = self
            .failures
            .as_ref()
            .map(|(count, _)| Duration::from_secs(2u64.saturating_pow(*count - 1)).min(LONGEST_RETRY));
        let listing = self.listing.as_ref().map(|listing| listing.next_at.saturating_duration_since(Instant::now()));
        let soonest = [retry, listing, self.is_expectant().then_some(LOOK_WHILE_EXPECTANT)].into_iter().flatten().min();
        let limited = self.forge.as_ref().filter(|_| retry.is_some()).map(|forge| forge.pause());
        // The Secret may get another token meanwhile.
        limited
            .filter(|pause| !pause.is_zero())
            .map(|pause| pause.min(LONGEST_RETRY))
            .or(soonest)
            .unwrap_or(Duration::MAX)
    }

    /// The least time between two rounds, so that a busy namespace is not read without a break.
    pub fn rest(&self) -> Duration {
        LEAST_REST + REST_FOR_EACH_OBJECT * self.objects_read
    }

    /// Whether it has something to report when an object moves on.
    pub fn is_expectant(&self) -> bool {
        let docket = self.docket.as_ref().filter(|_| self.listing.is_some());
        docket.is_some_and(|docket| !docket.branch.is_settled() || docket.cases.values().any(Case::is_expectant))
    }

    /// Oldest first. `None` if they are not known.
    pub fn requests(&self) -> Option<Vec<PullRequestStatus>> {
        Some(self.docket.as_ref()?.cases.values().map(Case::status).collect())
    }

    async fn round(&mut self, duty: &Duty, last: Option<Listing>) -> Result<(), Problem> {
        let context = self.context.clone();
        let branch = branch_of(duty)?;
        let forge = Forge::log_in(&context, &duty.site, &duty.secret, self.forge.as_ref()).await?;
        self.forge = Some(forge.clone());
        let records = Records::new(&context.client, duty);
        let (docket, last) = match self.docket.take().filter(|docket| docket.records.are(&records)) {
            Some(docket) => (docket, last),
            None => (Docket::open(records).await?, None),
        };
        let docket = self.docket.insert(docket);

        // A new revision may be a merge.
        let edition = [duty.edition.as_str(), duty.revision().unwrap_or_default(), forge.login()].map(str::to_owned);
        let listing = match last.filter(|last| last.edition == edition && Instant::now() < last.next_at) {
            Some(last) => last,
            None => {
                docket.list(&forge, &branch).await?;
                Listing { edition, next_at: Instant::now() + duty.interval }
            }
        };
        let (objects, count) = duty.subjects(&context).await?;
        (self.listing, self.objects_read) = (Some(listing), count);

        let Docket { records, cases, branch: followed, .. } = docket;
        let scene = Scene {
            context: &context,
            duty,
            forge: &forge,
            records,
            bench: &self.bench,
            branch: &branch,
            objects: &objects,
        };
        // One request's trouble holds up no other.
        let (mut result, mut over) = (followed.report(&scene).await, Vec::new());
        for (number, case) in cases.iter_mut() {
            match case.advance(&scene).await {
                Ok(Course::GoesOn) => {}
                Ok(Course::IsOver) => over.push(*number),
                Err(problem) => {
                    result = result.and(Err(Problem { message: format!("request {number}: {problem}"), ..problem }))
                }
            }
        }
        cases.retain(|number, _| !over.contains(number));
        result
    }
}

impl Docket {
    async fn open(records: Records) -> Result<Self, Problem> {
        let (own, strays) = records.load().await?;
        let cases = own.into_iter().map(|record| (record.number, Case::recall(record))).collect();
        Ok(Self { records, strays, pages: Pages::default(), cases, branch: Branch::default() })
    }

    /// Changes nothing unless the whole list was read.
    async fn list(&mut self, forge: &Forge, branch: &str) -> Result<(), Problem> {
        let open = forge.open_requests(&mut self.pages).await?;
        while let Some(stray) = self.strays.last() {
            self.records.delete_named(stray).await?;
            self.strays.pop();
        }
        self.cases.values_mut().for_each(Case::doubt);
        for request in open.into_iter().filter(|request| request.target == branch) {
            let number = request.number;
            self.cases.entry(number).or_insert_with(|| Case::new(self.records.blank(number))).sight(request);
        }
        Ok(())
    }
}

fn branch_of(duty: &Duty) -> Result<String, Problem> {
    let (key, spec) = (duty.source.key(), duty.source.spec.as_ref().map_err(Problem::clone)?);
    if spec.suspend {
        return Err(Problem::retry(SOURCE_SUSPENDED, format!("GitRepository {key} is suspended")));
    }
    let no_branch = || {
        Problem::stall(
            "InvalidSpec",
            format!("GitRepository {key} follows no branch that a request could be merged into"),
        )
    };
    followed_branch(spec)?.ok_or_else(no_branch)
}
