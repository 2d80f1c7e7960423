//! Checks the parts of a spec that need nothing else, and puts them as a run takes them. Pure.

use std::time::Duration;

use serde_json::Value;

use crate::api::{self, ForceUnlock, HealthCheckProtocol, ReadablePlan, RetryStrategy, TerraformSpec};
use crate::conditions::Problem;
use crate::object_key::ObjectKey;
use crate::protocol::{HealthCheck, Payload, Readable, Setup, Target, TimeLimit, Unlock, Webhook};
use crate::run::pod_name;
use crate::schedule::Cron;
use crate::terraform::world::{Options, Retry};
use crate::{digest, duration};

const DEFAULT_RETRY_INTERVAL: Duration = Duration::from_secs(15);
const DEFAULT_LONGEST_RETRY: Duration = Duration::from_secs(24 * 3600);
const DEFAULT_HEALTH_TIMEOUT: Duration = Duration::from_secs(20);
const DEFAULT_GRACE: Duration = Duration::from_secs(30);
const MOST_REFERENCES: usize = 200;
const SHORTEST_INTERVAL: Duration = Duration::from_secs(1);

pub fn interval(field: &str, text: &str) -> Result<Duration, Problem> {
    let parsed = any_duration(field, text)?;
    (parsed >= SHORTEST_INTERVAL)
        .then_some(parsed)
        .ok_or_else(|| invalid(field, format!("{text:?} is under {SHORTEST_INTERVAL:?}")))
}

/// A little more or less for each object, so that those made together don't stay due together.
pub fn spread(interval: Duration, key: &ObjectKey) -> Duration {
    let share = u16::from_str_radix(&digest::sha256(key.to_string())[..4], 16).unwrap_or_default();
    duration::jittered(interval, f64::from(share) / f64::from(u16::MAX))
}

/// Has a value even for a spec that is wrong, which is when it is needed.
pub fn retry_interval(field: &Value) -> Duration {
    field.as_str().and_then(|text| interval("retryInterval", text).ok()).unwrap_or(DEFAULT_RETRY_INTERVAL)
}

/// Each is a request in every reconcile, and all objects share the reconciles.
pub fn check_reference_count(spec: &TerraformSpec) -> Result<(), Problem> {
    let pod = spec.runner_pod_template.iter().map(|template| &template.spec);
    let counts = [
        spec.depends_on.len() + spec.file_mappings.len() + spec.read_inputs_from_secrets.len(),
        spec.vars_from.len() + spec.backend_configs_from.len(),
        spec.vars.iter().filter(|it| it.value_from.is_some()).count(),
        pod.map(|pod| pod.env_from.len() + pod.env.iter().filter(|it| it.value_from.is_some()).count()).sum(),
    ];
    let message = || format!("the spec has over {MOST_REFERENCES} references to other objects");
    (counts.iter().sum::<usize>() <= MOST_REFERENCES)
        .then_some(())
        .ok_or_else(|| Problem::stall("InvalidSpec", message()))
}

pub fn options(spec: &TerraformSpec) -> Result<Options, Problem> {
    spec.retry_interval.iter().try_for_each(|text| interval("retryInterval", text).map(drop))?;
    let longest = spec.max_retry_interval.as_ref().map(|text| interval("maxRetryInterval", text)).transpose()?;
    let backs_off = spec.retry_strategy == Some(RetryStrategy::ExponentialBackoff);
    let retries = spec.remediation.as_ref().map(|remediation| remediation.retries.unwrap_or_default());
    Ok(Options {
        retry: Retry {
            longest_backoff: backs_off.then(|| longest.unwrap_or(DEFAULT_LONGEST_RETRY)),
            attempts: retries.filter(|retries| *retries >= 0).map(|retries| retries.max(1)),
        },
        ignores_drift: spec.disable_drift_detection,
        refreshes_before_apply: spec.refresh_before_apply,
        plans_past_lock: spec.plan.as_ref().is_some_and(|plan| plan.lock == Some(false)),
        has_health_checks: !spec.health_checks.is_empty(),
        lists_inventory: spec.enable_inventory,
        breaks_glass: false,
    })
}

/// With nothing in it yet that comes from another object or from the source.
pub fn setup(spec: &TerraformSpec, destroy: bool) -> Result<Setup, Problem> {
    let parallelism = u32::try_from(spec.parallelism).map_err(|_| invalid("parallelism", "it is negative".into()))?;
    let renamed =
        spec.write_outputs_to_secret.iter().flat_map(|secret| &secret.outputs).filter_map(|it| it.split_once(':'));
    let webhooks = spec.webhooks.iter().filter(|webhook| webhook.enabled != Some(false));
    Ok(Setup {
        upgrade: spec.upgrade_on_init != Some(false),
        targets: spec.targets.clone(),
        parallelism: (parallelism > 0).then_some(parallelism),
        readable: match spec.store_readable_plan.unwrap_or_default() {
            ReadablePlan::None => None,
            ReadablePlan::Json => Some(Readable::Json),
            ReadablePlan::Human => Some(Readable::Text),
        },
        health_checks: spec.health_checks.iter().filter(|_| !destroy).map(health_check).collect::<Result<_, _>>()?,
        output_keys: renamed.map(|(name, key)| (key.to_owned(), name.to_owned())).collect(),
        webhooks: webhooks.map(webhook).collect::<Result<_, _>>()?,
        ..Setup::default()
    })
}

pub struct TimeLimits {
    pub plan: Option<TimeLimit>,
    pub apply: Option<TimeLimit>,
}

pub fn time_limits(spec: &TerraformSpec, plan: Duration, apply: Duration) -> Result<TimeLimits, Problem> {
    let grace = spec.runner_termination_grace_period_seconds.and_then(|seconds| seconds.try_into().ok());
    let grace = grace.map_or(DEFAULT_GRACE, Duration::from_secs);
    let limit = |field, own: &Option<String>, default| {
        let work = own.as_ref().map_or(Ok(default), |text| any_duration(field, text))?;
        Ok::<_, Problem>((!work.is_zero()).then_some(TimeLimit { work, grace }))
    };
    Ok(TimeLimits {
        plan: limit("planTimeout", &spec.plan_timeout, plan)?,
        apply: limit("applyTimeout", &spec.apply_timeout, apply)?,
    })
}

pub fn schedule(spec: &TerraformSpec) -> Result<Option<Cron>, Problem> {
    let parsed = spec.drift_schedule.as_ref().map(|it| Cron::parse(&it.cron, it.time_zone.as_deref())).transpose();
    parsed.map_err(|error| invalid("driftSchedule", error.to_string()))
}

pub fn lock_flags(spec: &TerraformSpec) -> Result<Vec<String>, Problem> {
    let timeout = spec.tfstate.as_ref().and_then(|tfstate| tfstate.lock_timeout.as_ref());
    let timeout = timeout.map(|text| any_duration("tfstate.lockTimeout", text)).transpose()?.filter(|it| !it.is_zero());
    let lock = spec.plan.as_ref().and_then(|plan| plan.lock).map(|lock| format!("-lock={lock}"));
    Ok(lock.into_iter().chain(timeout.map(|timeout| format!("-lock-timeout={}ms", timeout.as_millis()))).collect())
}

pub fn unlock(key: &ObjectKey, spec: &TerraformSpec) -> Unlock {
    let tfstate = spec.tfstate.clone().unwrap_or_default();
    let named = tfstate.lock_identifier.filter(|id| !id.is_empty());
    match (tfstate.force_unlock.unwrap_or_default(), named) {
        (ForceUnlock::No, _) | (ForceUnlock::Yes, None) => Unlock::default(),
        (ForceUnlock::Yes, id) => Unlock { id, pod: None },
        (ForceUnlock::Auto, id) => Unlock { id, pod: Some(pod_name(key)) },
    }
}

fn health_check(check: &api::HealthCheck) -> Result<HealthCheck, Problem> {
    let (field, target) = match check.protocol {
        HealthCheckProtocol::Tcp => ("address", check.address.clone().map(Target::Tcp)),
        HealthCheckProtocol::Http => ("url", check.url.clone().map(Target::Http)),
    };
    let timeout = check.timeout.as_ref().map(|text| any_duration("healthChecks[].timeout", text)).transpose()?;
    Ok(HealthCheck {
        name: check.name.clone(),
        target: target.ok_or_else(|| invalid("healthChecks", format!("{:?} has no {field}", check.name)))?,
        timeout: timeout.unwrap_or(DEFAULT_HEALTH_TIMEOUT),
    })
}

fn webhook(webhook: &api::Webhook) -> Result<Webhook, Problem> {
    let payload = match webhook.payload_type.as_deref().unwrap_or_default() {
        "" | "SpecAndPlan" => Payload::SpecAndPlan,
        "SpecOnly" => Payload::SpecOnly,
        "PlanOnly" => Payload::PlanOnly,
        other => {
            return Err(invalid(
                "webhooks[].payloadType",
                format!("{other:?} is not SpecAndPlan, SpecOnly or PlanOnly"),
            ));
        }
    };
    Ok(Webhook {
        url: webhook.url.clone(),
        payload,
        test_expression: webhook.test_expression.clone(),
        error_message_template: webhook.error_message_template.clone(),
    })
}

fn any_duration(field: &str, text: &str) -> Result<Duration, Problem> {
    duration::parse(text).map_err(|error| invalid(field, error.to_string()))
}

fn invalid(field: &str, why: String) -> Problem {
    Problem::stall("InvalidSpec", format!("spec.{field}: {why}"))
}
