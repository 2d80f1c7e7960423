//! The runner pod, from furrow's own needs, the operator's defaults and the object's template.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use k8s_openapi::api::core::v1::{
    Capabilities, Container, EmptyDirVolumeSource, EnvVar, EnvVarSource, ObjectFieldSelector, Pod, PodSpec,
    ResourceRequirements, SeccompProfile, SecretVolumeSource, SecurityContext, Volume, VolumeMount,
};
use kube::api::ObjectMeta;

use super::preview::KEY_SEPARATOR;
use super::{Blueprint, RUNNER_FAILED, RunnerDefaults, pod_shield};
use crate::api::RunnerPodSpec;
use crate::conditions::Problem;
use crate::object_key::ObjectKey;
use crate::store::Role;
use crate::text::{LONGEST_LABEL, LONGEST_NAME, fit_name};

type Labels = BTreeMap<String, String>;

pub const MAIN_CONTAINER: &str = "tf-runner";
pub const CONFIG_KEY: &str = "runner.json";
pub const ID_ANNOTATION: &str = "furrow.dev/runner-id";
pub const FINGERPRINT_ANNOTATION: &str = "furrow.dev/runner-fingerprint";

const USER: i64 = 65532;
const HOME: &str = "/home/runner";
const TEMP_VOLUME: &str = "temp";
const BINARY_VOLUME: &str = "furrow-bin";
const BINARY_FOLDER: &str = "/furrow/bin";
const CONFIG_VOLUME: &str = "furrow-config";
const CONFIG_FOLDER: &str = "/furrow/config";

pub struct Identity<'a> {
    pub id: &'a str,
    pub fingerprint: &'a str,
}

impl Identity<'_> {
    /// New for each runner, so that a kubelet can't mount an earlier one's from its cache.
    pub fn secret_name(&self, key: &ObjectKey) -> String {
        format!("furrow-runner-{}-{:.10}", fit_name(&stem(key), LONGEST_LABEL), self.id)
    }
}

pub fn name(key: &ObjectKey) -> String {
    fit_name(&format!("{}-tf-runner", stem(key)), LONGEST_NAME)
}

fn stem(key: &ObjectKey) -> String {
    key.name.replace(KEY_SEPARATOR, "-")
}

/// Where tofu-controller works too, since a state can hold absolute paths.
pub fn work_dir(key: &ObjectKey) -> PathBuf {
    let object = key.name.split(KEY_SEPARATOR).next().unwrap_or_default();
    PathBuf::from("/tmp").join(fit_name(&format!("{}-{object}", key.namespace), LONGEST_NAME))
}

pub fn lasting_folders(template: &RunnerPodSpec) -> Vec<String> {
    let lasts = |volume: &&Volume| volume.empty_dir.is_none() && volume.ephemeral.is_none();
    let is_lasting = |mount: &&VolumeMount| template.volumes.iter().filter(lasts).any(|it| it.name == mount.name);
    template.volume_mounts.iter().filter(is_lasting).map(|mount| mount.mount_path.clone()).collect()
}

/// Refuses a template that hides the runner's program or its credential. It would never connect, or say why.
pub fn check(template: &RunnerPodSpec) -> Result<(), Problem> {
    let own = [(BINARY_VOLUME, BINARY_FOLDER, "furrow"), (CONFIG_VOLUME, CONFIG_FOLDER, CONFIG_KEY)];
    let hides_own = |mount: &&VolumeMount| {
        let path = Path::new(&mount.mount_path);
        own.iter().any(|(volume, folder, file)| {
            mount.name != *volume && (path == Path::new(folder) || path == Path::new(folder).join(file))
        })
    };
    let taken = match template.volume_mounts.iter().find(hides_own) {
        Some(mount) => format!("the path {}", mount.mount_path),
        None if template.volumes.iter().any(|it| it.name == CONFIG_VOLUME) => {
            format!("the volume name {CONFIG_VOLUME}")
        }
        None => return Ok(()),
    };
    Err(Problem::retry(RUNNER_FAILED, format!("spec.runnerPodTemplate uses {taken}, which furrow needs for itself")))
}

/// Refuses a preview that would share its working folder with the object's own runner. It would empty that under an
/// apply, and leave unmerged code there to be applied.
pub fn check_apart(key: &ObjectKey, template: &RunnerPodSpec) -> Result<(), Problem> {
    if !key.name.contains(KEY_SEPARATOR) {
        return Ok(());
    }
    let (mut template, folder) = (template.clone(), work_dir(key));
    // A template's volume of this name takes the place of furrow's.
    template.volume_mounts.push(mount(TEMP_VOLUME, "/tmp", false));
    match lasting_folders(&template).iter().find(|path| folder.starts_with(path)) {
        None => Ok(()),
        Some(path) => Err(Problem::stall(
            "InvalidSpec",
            format!("spec.runnerPodTemplate has a lasting volume at {path}, where the object's own runs work too"),
        )),
    }
}

pub fn build(blueprint: &Blueprint, defaults: &RunnerDefaults, own_image: &str, identity: &Identity) -> Pod {
    let template = &blueprint.template.spec;
    let base = Container {
        image_pull_policy: Some(defaults.image_pull_policy.clone().unwrap_or_else(|| "IfNotPresent".into())),
        // The same for both: the init container has ended by the time the main one starts.
        resources: Some(resources(&defaults.resources, template.resources.as_ref())),
        security_context: Some(template.security_context.clone().unwrap_or_else(restricted)),
        ..Container::default()
    };
    let install = Container {
        name: "furrow-install".into(),
        image: Some(own_image.to_owned()),
        command: Some(["/usr/local/bin/furrow", "install-runner", BINARY_FOLDER, HOME].map(String::from).into()),
        volume_mounts: Some(vec![mount(BINARY_VOLUME, BINARY_FOLDER, false)]),
        // Not for the main container, whose log has the plan's values.
        termination_message_policy: Some("FallbackToLogsOnError".into()),
        ..base.clone()
    };
    let spec = PodSpec {
        init_containers: Some([install].into_iter().chain(template.init_containers.clone()).collect()),
        containers: vec![main_container(blueprint, defaults, own_image, base)],
        volumes: Some(volumes(identity.secret_name(&blueprint.key), &template.volumes)),
        // A runner never repeats a run.
        restart_policy: Some("Never".into()),
        service_account_name: Some(blueprint.service_account.clone().unwrap_or_else(|| "default".into())),
        automount_service_account_token: blueprint.service_account.is_none().then_some(false),
        termination_grace_period_seconds: blueprint.grace_period_seconds,
        image_pull_secrets: Some(defaults.image_pull_secrets.clone()),
        node_selector: Some(defaults.node_selector.clone().into_iter().chain(template.node_selector.clone()).collect()),
        tolerations: Some([defaults.tolerations.as_slice(), &template.tolerations].concat()),
        affinity: template.affinity.clone(),
        host_aliases: Some(template.host_aliases.clone()),
        priority_class_name: template.priority_class_name.clone(),
        ..PodSpec::default()
    };
    Pod { metadata: metadata(blueprint, defaults, identity), spec: Some(spec), status: None }
}

pub fn labels(key: &ObjectKey, defaults: &Labels, template: &Labels) -> Labels {
    let conventional = [
        ("app.kubernetes.io/name", "tf-runner"),
        ("app.kubernetes.io/created-by", "furrow"),
        ("infra.contrib.fluxcd.io/terraform", &key.namespace),
    ];
    // furrow's own come last: it finds its runners by them.
    (conventional.map(pair).into_iter())
        .chain(defaults.clone())
        .chain(template.clone())
        .chain(Role::Runner.metadata(&key.name, name(key)).labels.unwrap_or_default())
        .filter(|(name, _)| name != pod_shield::LABEL)
        .collect()
}

fn pair((name, value): (&str, &str)) -> (String, String) {
    (name.to_owned(), value.to_owned())
}

fn metadata(blueprint: &Blueprint, defaults: &RunnerDefaults, identity: &Identity) -> ObjectMeta {
    let (key, template) = (&blueprint.key, &blueprint.template.metadata);
    let own = Role::Runner.metadata(&key.name, name(key));
    let hints = [("kubectl.kubernetes.io/default-container", MAIN_CONTAINER), (pod_shield::SAFE_TO_EVICT, "true")];
    let annotations = (hints.map(pair).into_iter())
        .chain(defaults.annotations.clone())
        .chain(template.annotations.clone())
        .chain(own.annotations.unwrap_or_default())
        .chain([(ID_ANNOTATION, identity.id), (FINGERPRINT_ANNOTATION, identity.fingerprint)].map(pair));
    ObjectMeta {
        name: own.name,
        labels: Some(labels(key, &defaults.labels, &template.labels)),
        annotations: Some(annotations.collect()),
        ..Default::default()
    }
}

fn main_container(blueprint: &Blueprint, defaults: &RunnerDefaults, own_image: &str, base: Container) -> Container {
    let template = &blueprint.template.spec;
    let image = template.image.as_deref().filter(|image| !image.is_empty()).unwrap_or(own_image);
    let mut mounts = vec![
        mount(TEMP_VOLUME, "/tmp", false),
        mount("home", HOME, false),
        mount(BINARY_VOLUME, BINARY_FOLDER, true),
        mount(CONFIG_VOLUME, CONFIG_FOLDER, true),
    ];
    // An image that runs as its own user has its own entry, and the init container's would be wrong.
    if image == own_image || base.security_context.as_ref().is_some_and(|context| context.run_as_user.is_some()) {
        mounts.push(VolumeMount { sub_path: Some("passwd".into()), ..mount(BINARY_VOLUME, "/etc/passwd", true) });
    }
    mounts.retain(|own| template.volume_mounts.iter().all(|added| added.mount_path != own.mount_path));
    mounts.extend(template.volume_mounts.clone());
    Container {
        name: MAIN_CONTAINER.into(),
        image: Some(image.to_owned()),
        command: Some(vec![
            format!("{BINARY_FOLDER}/furrow"),
            "runner".into(),
            format!("{CONFIG_FOLDER}/{CONFIG_KEY}"),
        ]),
        env: Some(environment(blueprint, defaults)),
        env_from: Some(template.env_from.clone()),
        volume_mounts: Some(mounts),
        ..base
    }
}

fn environment(blueprint: &Blueprint, defaults: &RunnerDefaults) -> Vec<EnvVar> {
    let (template, resolved) = (&blueprint.template.spec, &blueprint.environment.values);
    let from_pod = [("POD_NAME", "metadata.name"), ("POD_NAMESPACE", "metadata.namespace")].map(|(name, path)| {
        let field_ref = Some(ObjectFieldSelector { field_path: path.into(), api_version: None });
        EnvVar { name: name.into(), value: None, value_from: Some(EnvVarSource { field_ref, ..Default::default() }) }
    });
    let mut fixed = BTreeMap::from([("HOME".to_owned(), HOME.to_owned())]);
    fixed.extend(defaults.env.clone());
    // `env` beats `envFrom`, so a default must be left out for the template's `envFrom` to win.
    fixed.retain(|name, value| resolved.get(name).is_none_or(|resolved| resolved == value));
    let fixed =
        fixed.into_iter().map(|(name, value)| EnvVar { name, value: Some(value.replace('$', "$$")), value_from: None });
    let own = from_pod.into_iter().chain(fixed).filter(|own| template.env.iter().all(|added| added.name != own.name));
    own.chain(template.env.clone()).collect()
}

fn volumes(config_secret: String, added: &[Volume]) -> Vec<Volume> {
    let scratch = |name: &str| Volume {
        name: name.into(),
        empty_dir: Some(EmptyDirVolumeSource::default()),
        ..Default::default()
    };
    let secret = Some(SecretVolumeSource { secret_name: Some(config_secret), ..Default::default() });
    let config = Volume { name: CONFIG_VOLUME.into(), secret, ..Default::default() };
    let own = [scratch(TEMP_VOLUME), scratch("home"), scratch(BINARY_VOLUME), config];
    own.into_iter().filter(|own| added.iter().all(|added| added.name != own.name)).chain(added.to_vec()).collect()
}

fn mount(volume: &str, path: &str, read_only: bool) -> VolumeMount {
    VolumeMount { name: volume.into(), mount_path: path.into(), read_only: Some(read_only), ..Default::default() }
}

/// A resource that the template names takes both its request and its limit from there: a default
/// limit could be below the template's request.
fn resources(defaults: &ResourceRequirements, template: Option<&ResourceRequirements>) -> ResourceRequirements {
    let template = template.cloned().unwrap_or_default();
    let is_named =
        |name: &String| [&template.requests, &template.limits].into_iter().flatten().any(|it| it.contains_key(name));
    let merge = |defaults: &Option<BTreeMap<String, _>>, named: &Option<BTreeMap<String, _>>| {
        let unnamed = defaults.clone().into_iter().flatten().filter(|(name, _)| !is_named(name));
        Some(unnamed.chain(named.clone().into_iter().flatten()).collect())
    };
    ResourceRequirements {
        requests: merge(&defaults.requests, &template.requests),
        limits: merge(&defaults.limits, &template.limits),
        claims: template.claims.clone(),
    }
}

/// Meets the `restricted` Pod Security level.
fn restricted() -> SecurityContext {
    SecurityContext {
        run_as_user: Some(USER),
        run_as_group: Some(USER),
        run_as_non_root: Some(true),
        read_only_root_filesystem: Some(true),
        allow_privilege_escalation: Some(false),
        capabilities: Some(Capabilities { drop: Some(vec!["ALL".into()]), add: None }),
        seccomp_profile: Some(SeccompProfile { type_: "RuntimeDefault".into(), localhost_profile: None }),
        ..SecurityContext::default()
    }
}

#[cfg(test)]
mod tests;
