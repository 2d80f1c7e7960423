//! A PullRequestPlanner: its spec as a duty, and its status.

use std::time::{Duration, Instant};

use jiff::Timestamp;
use kube::core::Selector;

use super::Context;
use super::duty::{self, Duty, Scope};
use super::forge::Site;
use super::rounds::Rounds;
use crate::api::{PullRequestPlanner, PullRequestPlannerStatus, RECONCILE_REQUEST_ANNOTATION};
use crate::conditions::{Conditions, Problem, READY, STALLED, Truth};
use crate::live::Live;
use crate::object_key::{ObjectKey, check_name};
use crate::{api_error, duration};

pub const KIND: &str = "PullRequestPlanner";
const DEFAULT_INTERVAL: &str = "1m";
const RETRY_AFTER_API_ERROR: Duration = Duration::from_secs(5);
const MOST_LISTED: usize = 100;

/// Makes a round, and says when the next is due.
pub async fn look(context: &Context, key: &ObjectKey, rounds: &mut Rounds) -> Duration {
    match look_and_report(context, key, rounds).await {
        Ok(()) => rounds.pause(),
        Err(error) => {
            // After a conflict, the edit that caused it rings the bell.
            if !api_error::is_conflict(&error) {
                tracing::warn!(kind = KIND, object = %key, "{}", api_error::describe(&error));
            }
            RETRY_AFTER_API_ERROR
        }
    }
}

async fn look_and_report(context: &Context, key: &ObjectKey, rounds: &mut Rounds) -> kube::Result<()> {
    let (started, terraform) = (Instant::now(), &context.terraform);
    let planner = Live::<PullRequestPlanner>::get(&context.client, key).await?;
    let Some(mut planner) = planner.filter(|it| !it.is_deleting() && terraform.options.shard.has(it.metadata())) else {
        rounds.stop();
        return Ok(());
    };
    let is_suspended = *planner.raw_spec_field("suspend") == true;
    let result = if is_suspended {
        rounds.stop();
        None
    } else {
        let duty = duty(context, &planner).await;
        Some(rounds.make(duty, &planner.reference()).await)
    };
    let status = status(&planner, result, rounds);
    terraform.metrics.objects.reconciled(KIND, key, started.elapsed(), &status.conditions, is_suspended);
    planner.write_status(status).await
}

async fn duty(context: &Context, planner: &Live<PullRequestPlanner>) -> Result<Duty, Problem> {
    let (key, spec) = (planner.key(), planner.spec.clone()?);
    let invalid = |message: String| Problem::stall("InvalidSpec", message);
    let interval = duration::parse(spec.interval.as_deref().unwrap_or(DEFAULT_INTERVAL));
    let interval = interval.map_err(|error| invalid(format!("spec.interval: {error}")))?;
    if interval.is_zero() {
        return Err(invalid("spec.interval must be more than zero".into()));
    }
    let selector = Selector::try_from(spec.selector.unwrap_or_default());
    let selector = selector.map_err(|error| invalid(format!("spec.selector: {}", error.0)))?;
    let source = check_name(&spec.source_ref.name, &format!("spec.sourceRef.name is {:?}", spec.source_ref.name))?;
    let secret = check_name(&spec.secret_ref.name, &format!("spec.secretRef.name is {:?}", spec.secret_ref.name))?;
    let source = duty::read_source(context, &ObjectKey::new(&key.namespace, source)).await?;
    let url = source.raw_spec_field("url").as_str().unwrap_or_default();
    Ok(Duty {
        site: Site::new(spec.forge, spec.api_url.as_deref(), spec.repository.as_deref(), url)?,
        owner: planner.reference(),
        scopes: [Scope { namespace: key.namespace.clone(), name: None }].into(),
        secret: ObjectKey::new(&key.namespace, secret),
        allows_forks: spec.allow_forks,
        edition: format!("{:?} {:?}", planner.metadata().generation, planner.annotation(RECONCILE_REQUEST_ANNOTATION)),
        key,
        source,
        selector,
        interval,
    })
}

/// `result` is `None` while it is suspended.
fn status(
    planner: &Live<PullRequestPlanner>,
    result: Option<Result<(), Problem>>,
    rounds: &Rounds,
) -> PullRequestPlannerStatus {
    let (mut status, generation) = (planner.status.clone(), planner.metadata().generation);
    status.observed_generation = generation;
    let request = planner.annotation(RECONCILE_REQUEST_ANNOTATION).map(str::to_owned);
    status.last_handled_reconcile_at = request.or(status.last_handled_reconcile_at);
    let requests = rounds.requests();
    let count = requests.as_ref().map_or(0, Vec::len);
    if let Some(requests) = requests {
        status.requests = requests.into_iter().rev().take(MOST_LISTED).collect();
    }
    let mut conditions = Conditions::new(&mut status.conditions, generation, Timestamp::now());
    match &result {
        None => conditions.set(READY, Truth::Unknown, "Suspended", "spec.suspend is set, so nothing is planned"),
        Some(Ok(())) => {
            let message = format!("Following {count} request{}", if count == 1 { "" } else { "s" });
            conditions.set(READY, Truth::True, "Succeeded", message);
        }
        Some(Err(problem)) => conditions.set(READY, Truth::False, &problem.reason, &problem.message),
    }
    match result.and_then(Result::err).filter(|problem| problem.stalled) {
        Some(problem) => conditions.set(STALLED, Truth::True, &problem.reason, problem.message),
        None => conditions.remove(STALLED),
    }
    status
}
