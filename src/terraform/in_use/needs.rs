//! What an object's destroy needs, and how long that is kept once deleted. Pure.

use std::collections::BTreeSet;
use std::time::Duration;

use jiff::Timestamp;

use crate::api::RunnerPodSpec;
use crate::object_key::{ObjectKey, is_valid_name};
use crate::terraform::decide::later;

/// How long something that was deleted waits for the object that needs it to be deleted too.
const GRACE: Duration = Duration::from_secs(30);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    GitRepository,
    Secret,
    ConfigMap,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Need {
    pub kind: Kind,
    pub key: ObjectKey,
}

/// One object's needs.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Claim {
    pub needs: BTreeSet<Need>,
    pub is_deleting: bool,
}

impl Claim {
    pub fn add(&mut self, kind: Kind, namespace: &str, name: &str) {
        self.needs.extend(is_valid_name(name).then(|| Need { kind, key: ObjectKey::new(namespace, name) }));
    }

    pub fn add_template(&mut self, namespace: &str, pod: &RunnerPodSpec) {
        let env = || pod.env.iter().chain(pod.init_containers.iter().flat_map(|it| it.env.iter().flatten()));
        let env_from =
            || pod.env_from.iter().chain(pod.init_containers.iter().flat_map(|it| it.env_from.iter().flatten()));
        let values = || env().filter_map(|variable| variable.value_from.as_ref());
        let projected = || pod.volumes.iter().filter_map(|it| it.projected.as_ref()?.sources.as_ref()).flatten();
        let secrets = (env_from().filter_map(|it| Some(&it.secret_ref.as_ref()?.name)))
            .chain(values().filter_map(|it| Some(&it.secret_key_ref.as_ref()?.name)))
            .chain(pod.volumes.iter().filter_map(|it| it.secret.as_ref()?.secret_name.as_ref()))
            .chain(projected().filter_map(|it| Some(&it.secret.as_ref()?.name)));
        let config_maps = (env_from().filter_map(|it| Some(&it.config_map_ref.as_ref()?.name)))
            .chain(values().filter_map(|it| Some(&it.config_map_key_ref.as_ref()?.name)))
            .chain(pod.volumes.iter().filter_map(|it| Some(&it.config_map.as_ref()?.name)))
            .chain(projected().filter_map(|it| Some(&it.config_map.as_ref()?.name)));
        secrets.for_each(|name| self.add(Kind::Secret, namespace, name));
        config_maps.for_each(|name| self.add(Kind::ConfigMap, namespace, name));
    }

    pub fn keeps(&self, need: &Need, deleted_at: Option<Timestamp>, now: Timestamp) -> bool {
        self.needs.contains(need) && (self.is_deleting || deleted_at.is_none_or(|at| now < later(at, GRACE)))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn every_reference_in_a_template_is_needed() {
        let pod = json!({
            "envFrom": [{"secretRef": {"name": "s1"}}, {"configMapRef": {"name": "c1"}}, {"secretRef": {"name": "../x"}}],
            "env": [
                {"name": "A", "valueFrom": {"secretKeyRef": {"name": "s2", "key": "k"}}},
                {"name": "B", "valueFrom": {"configMapKeyRef": {"name": "c2", "key": "k"}}},
            ],
            "initContainers": [{
                "name": "i", "envFrom": [{"secretRef": {"name": "s5"}}],
                "env": [{"name": "C", "valueFrom": {"configMapKeyRef": {"name": "c5", "key": "k"}}}],
            }],
            "volumes": [
                {"name": "a", "secret": {"secretName": "s3"}},
                {"name": "b", "configMap": {"name": "c3"}},
                {"name": "c", "projected": {"sources": [{"secret": {"name": "s4"}}, {"configMap": {"name": "c4"}}]}},
            ],
        });
        let mut claim = Claim::default();
        claim.add_template("ns", &serde_json::from_value(pod).unwrap());
        let names = |kind| claim.needs.iter().filter(move |it| it.kind == kind).map(|it| it.key.name.as_str());
        assert!(names(Kind::Secret).eq(["s1", "s2", "s3", "s4", "s5"]));
        assert!(names(Kind::ConfigMap).eq(["c1", "c2", "c3", "c4", "c5"]));
    }

    #[test]
    fn only_an_object_that_is_deleted_too_keeps_a_deleted_need_for_long() {
        let need = Need { kind: Kind::Secret, key: ObjectKey::new("ns", "s") };
        let (then, late) = (Timestamp::UNIX_EPOCH, later(Timestamp::UNIX_EPOCH, GRACE));
        let claim = |is_deleting| Claim { needs: [need.clone()].into(), is_deleting };
        assert!(claim(false).keeps(&need, None, late));
        assert!(claim(false).keeps(&need, Some(then), then));
        assert!(!claim(false).keeps(&need, Some(then), late));
        assert!(claim(true).keeps(&need, Some(then), late));
        assert!(!Claim::default().keeps(&need, None, then));
    }
}
