//! What keeps drains and autoscalers off a runner pod while it applies, and only then.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::Pod;
use k8s_openapi::api::policy::v1::{PodDisruptionBudget, PodDisruptionBudgetSpec};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use kube::{Resource, ResourceExt};
use serde_json::{Value, json};

use crate::object_key::ObjectKey;
use crate::store::Role;
use crate::text::{LONGEST_LABEL, fit_name};

/// Its value is the start of the runner's id.
pub const LABEL: &str = "furrow.dev/applying";
/// Unless told, cluster-autoscaler keeps a node for any pod that has no controller, or has an emptyDir.
pub const SAFE_TO_EVICT: &str = "cluster-autoscaler.kubernetes.io/safe-to-evict";
/// Holds what the pod said before, which may be a template's choice.
const FORMER: &str = "furrow.dev/before-applying";
const WHILE_APPLYING: [(&str, Option<&str>); 4] = [
    (SAFE_TO_EVICT, Some("false")),
    ("karpenter.sh/do-not-disrupt", Some("true")),
    ("descheduler.alpha.kubernetes.io/prefer-no-eviction", Some("true")),
    ("descheduler.alpha.kubernetes.io/evict", None),
];

pub fn is_on(pod: &Pod) -> bool {
    pod.labels().contains_key(LABEL)
}

/// New for each runner, since an earlier one's may still be waiting to be collected.
pub fn budget_name(key: &ObjectKey, runner: &str) -> String {
    format!("furrow-apply-{}-{runner:.10}", fit_name(&key.name, LONGEST_LABEL))
}

pub fn budget(key: &ObjectKey, runner: &str, pod: &Pod) -> PodDisruptionBudget {
    let mut metadata = Role::Runner.metadata(&key.name, budget_name(key, runner));
    metadata.owner_references = pod.owner_ref(&()).map(|owner| vec![owner]);
    let match_labels = Some(BTreeMap::from([(LABEL.to_owned(), mark(runner))]));
    let spec = PodDisruptionBudgetSpec {
        // The only form that works for a pod without a controller.
        min_available: Some(IntOrString::Int(1)),
        selector: Some(LabelSelector { match_labels, match_expressions: None }),
        ..PodDisruptionBudgetSpec::default()
    };
    PodDisruptionBudget { metadata, spec: Some(spec), status: None }
}

/// A merge patch for a pod that is not yet as `on` says. It fails on another pod of that name.
pub fn patch(pod: &Pod, runner: &str, on: bool) -> Value {
    let chosen = |from: &BTreeMap<String, String>| -> BTreeMap<_, _> {
        WHILE_APPLYING.iter().map(|(name, _)| (*name, from.get(*name).cloned())).collect()
    };
    let mut annotations;
    if on {
        let mut former = chosen(pod.annotations());
        former.retain(|_, value| value.is_some());
        annotations = json!(BTreeMap::from(WHILE_APPLYING));
        annotations[FORMER] = json!(former).to_string().into();
    } else {
        let former = pod.annotations().get(FORMER).and_then(|text| serde_json::from_str(text).ok());
        annotations = json!(chosen(&former.unwrap_or_default()));
        annotations[FORMER] = Value::Null;
    }
    json!({"metadata": {"uid": pod.uid(), "labels": {LABEL: on.then(|| mark(runner))}, "annotations": annotations}})
}

fn mark(runner: &str) -> String {
    format!("{runner:.16}")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn patched(mut pod: Pod, on: bool) -> Pod {
        let patch = patch(&pod, "5eed", on)["metadata"].take();
        let meta = &mut pod.metadata;
        for (part, map) in [("labels", &mut meta.labels), ("annotations", &mut meta.annotations)] {
            for (name, value) in patch[part].as_object().unwrap() {
                let map = map.get_or_insert_default();
                map.remove(name);
                map.extend(value.as_str().map(|value| (name.clone(), value.to_owned())));
            }
        }
        pod
    }

    #[test]
    fn a_templates_choices_give_way_during_an_apply_and_come_back() {
        let annotations = json!({SAFE_TO_EVICT: "true", "descheduler.alpha.kubernetes.io/evict": "", "team": "a"});
        let idle: Pod =
            serde_json::from_value(json!({"metadata": {"labels": {}, "annotations": annotations}})).unwrap();
        let applying = patched(idle.clone(), true);
        for (name, value) in WHILE_APPLYING {
            assert_eq!(applying.annotations().get(name).map(String::as_str), value);
        }
        let selector = budget(&ObjectKey::new("a", "b"), "5eed", &idle).spec.unwrap().selector.unwrap();
        assert_eq!(selector.match_labels, applying.metadata.labels);
        assert!(is_on(&applying) && !is_on(&idle));
        assert_eq!(patched(applying, false), idle);
    }
}
