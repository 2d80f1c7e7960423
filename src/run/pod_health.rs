//! Judges a runner by its container. The pod's phase misleads when there are sidecars.

use k8s_openapi::api::core::v1::{ContainerStateTerminated, ContainerStatus, Pod, PodStatus};

use super::Health;
use super::pod_spec::MAIN_CONTAINER;

/// The reasons for waiting that pass by themselves.
const ON_ITS_WAY: [&str; 2] = ["ContainerCreating", "PodInitializing"];

pub fn of(pod: &Pod) -> Health {
    let status = pod.status.clone().unwrap_or_default();
    let main = status.container_statuses.iter().flatten().find(|container| container.name == MAIN_CONTAINER);
    let state = main.and_then(|main| main.state.clone()).unwrap_or_default();
    if let Some(end) = &state.terminated {
        return Health::Ended(join([status.message.clone(), Some(describe_end(end))]));
    }
    if status.phase.as_deref() == Some("Failed") {
        // The pods of a lost node are marked so by the control plane, which has seen nothing end.
        if state.running.is_some() {
            return Health::Stopping;
        }
        let mut containers = status.init_container_statuses.iter().flatten();
        return Health::Ended(join([status.reason.clone(), status.message.clone(), containers.find_map(failure)]));
    }
    if pod.metadata.deletion_timestamp.is_some() {
        return Health::Stopping;
    }
    if state.running.is_some() {
        return Health::Running;
    }
    match status.init_container_statuses.iter().flatten().chain(main).find_map(obstacle) {
        Some(obstacle) => Health::Stuck(obstacle),
        None => Health::Starting(unscheduled(&status)),
    }
}

fn describe_end(end: &ContainerStateTerminated) -> String {
    let reason = end.reason.as_deref().unwrap_or("ended");
    join([Some(format!("{reason}, exit code {}", end.exit_code)), end.message.clone()])
}

fn failure(container: &ContainerStatus) -> Option<String> {
    let end = container.state.as_ref()?.terminated.as_ref().filter(|end| end.exit_code != 0)?;
    Some(format!("container {}: {}", container.name, describe_end(end)))
}

fn obstacle(container: &ContainerStatus) -> Option<String> {
    let waiting = container.state.as_ref()?.waiting.as_ref()?;
    let reason = waiting.reason.clone().filter(|reason| !ON_ITS_WAY.contains(&reason.as_str()))?;
    Some(join([Some(reason), waiting.message.clone()]))
}

fn unscheduled(status: &PodStatus) -> Option<String> {
    let conditions = status.conditions.as_ref()?;
    let refused =
        conditions.iter().find(|condition| condition.type_ == "PodScheduled" && condition.status == "False")?;
    Some(join([refused.reason.clone(), refused.message.clone()]))
}

fn join<const N: usize>(parts: [Option<String>; N]) -> String {
    parts.iter().flatten().map(|part| part.trim()).collect::<Vec<_>>().join(": ")
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn health(phase: &str, init: Value, main: Value) -> Health {
        let container = |name, state| json!([{"name": name, "state": state, "image": "", "imageID": "", "ready": false, "restartCount": 0}]);
        let status = json!({"phase": phase, "initContainerStatuses": container("init", init), "containerStatuses": container(MAIN_CONTAINER, main)});
        of(&serde_json::from_value(json!({"status": status})).unwrap())
    }

    #[test]
    fn a_dead_runner_has_ended_though_its_pod_runs_on() {
        let killed = json!({"terminated": {"exitCode": 137, "reason": "OOMKilled"}});
        assert_eq!(health("Running", json!({"running": {}}), killed), Health::Ended("OOMKilled, exit code 137".into()));
    }

    #[test]
    fn a_runner_on_a_lost_node_was_not_seen_to_end() {
        assert_eq!(health("Failed", json!({"terminated": {"exitCode": 0}}), json!({"running": {}})), Health::Stopping);
    }

    #[test]
    fn an_init_container_can_be_the_cause() {
        let initializing = json!({"waiting": {"reason": "PodInitializing"}});
        let no_image = json!({"waiting": {"reason": "ErrImagePull", "message": "not found"}});
        assert_eq!(health("Pending", no_image, initializing.clone()), Health::Stuck("ErrImagePull: not found".into()));
        let failed = json!({"terminated": {"exitCode": 1, "reason": "Error"}});
        assert_eq!(
            health("Failed", failed, initializing.clone()),
            Health::Ended("container init: Error, exit code 1".into())
        );
        assert_eq!(health("Pending", json!({"running": {}}), initializing), Health::Starting(None));
    }
}
