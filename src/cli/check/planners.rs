//! Whether each PullRequestPlanner gets through to its forge.

use kube::Client;

use super::{Finding, LONGEST_LIST};
use crate::api::PullRequestPlanner;
use crate::conditions::{self, READY};
use crate::live::Live;
use crate::review::SOURCE_SUSPENDED;
use crate::{api_error, text};

/// Of as many as the user may see. The kind may not be installed.
pub async fn check(client: &Client, namespace: &str) -> Vec<Finding> {
    let listed = match Live::<PullRequestPlanner>::list(client, None).await {
        Ok(all) => Ok(Some(all)),
        Err(_) => api_error::found(Live::list(client, Some(namespace)).await),
    };
    let planners = match listed {
        Ok(planners) => planners.unwrap_or_default(),
        Err(error) => return vec![Finding::unseen("PullRequestPlanners", &error)],
    };
    let (mut working, mut findings) = (Vec::new(), Vec::new());
    for planner in planners.iter().filter(|planner| *planner.raw_spec_field("suspend") != true) {
        let (key, generation) = (planner.key(), planner.metadata().generation);
        match conditions::find(&planner.status.conditions, READY).filter(|it| it.observed_generation == generation) {
            Some(ready) if ready.status == "True" => working.push(key.to_string()),
            Some(ready) if ready.reason == SOURCE_SUSPENDED => findings.push(Finding::warning(
                format!("planner {key} plans nothing: {}", ready.message),
                "Resume that source, or suspend the planner too",
            )),
            Some(ready) => findings.push(Finding::problem(
                format!("planner {key} has {}: {}", ready.reason, ready.message),
                format!("Its Events have more: kubectl -n {} describe pullrequestplanner {}", key.namespace, key.name),
            )),
            None => findings.push(Finding::unknown(format!("the present spec of planner {key} has no status"))),
        }
    }
    let reached = || Finding::ok(format!("the forge answers {}", text::list(&working, LONGEST_LIST)));
    (!working.is_empty()).then(reached).into_iter().chain(findings).collect()
}
