//! What an object refers to, and how long its destroy keeps that once it is deleted. Pure.

use std::collections::BTreeSet;
use std::time::Duration;

use jiff::Timestamp;

use super::decide::later;
use super::desire::values::cli_config_secret;
use crate::api::{DataKind, TerraformSpec};
use crate::object_key::{ObjectKey, is_valid_name};

/// How long something that was deleted waits for the object that needs it to be deleted too.
const GRACE: Duration = Duration::from_secs(30);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Terraform,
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

/// The Secrets that a run reads.
pub fn secrets(user: &ObjectKey, spec: &TerraformSpec) -> Vec<ObjectKey> {
    data(user, spec).into_iter().filter(|need| need.kind == Kind::Secret).map(|need| need.key).collect()
}

/// The Secrets and ConfigMaps that a run reads.
pub fn data(user: &ObjectKey, spec: &TerraformSpec) -> BTreeSet<Need> {
    let pod = spec.runner_pod_template.clone().unwrap_or_default().spec;
    let env = pod.env.iter().chain(pod.init_containers.iter().flat_map(|it| it.env.iter().flatten()));
    let env_from = || pod.env_from.iter().chain(pod.init_containers.iter().flat_map(|it| it.env_from.iter().flatten()));
    let values: Vec<_> =
        env.map(|it| &it.value_from).chain(spec.vars.iter().map(|it| &it.value_from)).flatten().collect();
    let projected = || pod.volumes.iter().filter_map(|it| it.projected.as_ref()?.sources.as_ref()).flatten();
    let either = |wanted: DataKind| {
        let backend = spec.backend_configs_from.iter().map(|it| (it.kind, &it.name));
        let all = spec.vars_from.iter().map(|it| (it.kind, &it.name)).chain(backend);
        all.filter(move |(kind, _)| *kind == wanted).map(|(_, name)| name)
    };
    let secrets = (env_from().filter_map(|it| Some(&it.secret_ref.as_ref()?.name)))
        .chain(values.iter().filter_map(|it| Some(&it.secret_key_ref.as_ref()?.name)))
        .chain(pod.volumes.iter().filter_map(|it| it.secret.as_ref()?.secret_name.as_ref()))
        .chain(projected().filter_map(|it| Some(&it.secret.as_ref()?.name)))
        .chain(either(DataKind::Secret))
        .chain(spec.read_inputs_from_secrets.iter().map(|it| &it.name))
        .chain(spec.file_mappings.iter().map(|it| &it.secret_ref.name));
    let config_maps = (env_from().filter_map(|it| Some(&it.config_map_ref.as_ref()?.name)))
        .chain(values.iter().filter_map(|it| Some(&it.config_map_key_ref.as_ref()?.name)))
        .chain(pod.volumes.iter().filter_map(|it| Some(&it.config_map.as_ref()?.name)))
        .chain(projected().filter_map(|it| Some(&it.config_map.as_ref()?.name)))
        .chain(either(DataKind::ConfigMap));
    let here = |kind| move |name| Need { kind, key: ObjectKey::new(&user.namespace, name) };
    let cli_config = cli_config_secret(user, spec).map(|key| Need { kind: Kind::Secret, key });
    let all = secrets.map(here(Kind::Secret)).chain(config_maps.map(here(Kind::ConfigMap))).chain(cli_config);
    all.filter(|need| is_valid_name(&need.key.name) && is_valid_name(&need.key.namespace)).collect()
}

impl Claim {
    /// Says whether that is new.
    pub fn add(&mut self, kind: Kind, namespace: &str, name: &str) -> bool {
        is_valid_name(name) && self.needs.insert(Need { kind, key: ObjectKey::new(namespace, name) })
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
    fn every_reference_in_a_spec_is_needed() {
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
        let spec = json!({
            "interval": "1h", "sourceRef": {"kind": "GitRepository", "name": "code"}, "runnerPodTemplate": {"spec": pod},
            "vars": [{"name": "v", "valueFrom": {"configMapKeyRef": {"name": "c6", "key": "k"}}}],
            "varsFrom": [{"kind": "Secret", "name": "s6"}], "backendConfigsFrom": [{"kind": "ConfigMap", "name": "c7"}],
            "readInputsFromSecrets": [{"name": "s7", "as": "a"}], "cliConfigSecretRef": {"name": "s8"},
            "fileMappings": [{"secretRef": {"name": "s9"}, "location": "home", "path": "p"}],
        });
        let needs = data(&ObjectKey::new("ns", "app"), &serde_json::from_value(spec).unwrap());
        let names = |kind| needs.iter().filter(move |it| it.kind == kind).map(|it| it.key.name.as_str());
        assert!(names(Kind::Secret).eq(["s1", "s2", "s3", "s4", "s5", "s6", "s7", "s8", "s9"]));
        assert!(names(Kind::ConfigMap).eq(["c1", "c2", "c3", "c4", "c5", "c6", "c7"]));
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
