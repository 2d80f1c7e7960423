//! What an object may add to its runner pod.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::{
    Affinity, Container, EnvFromSource, EnvVar, HostAlias, ResourceRequirements, SecurityContext, Toleration, Volume,
    VolumeMount,
};

api_struct! {
    /// Additions to the runner pod.
    pub struct RunnerPodTemplate {
        required {}
        optional {
            metadata: RunnerPodMetadata,
            spec: RunnerPodSpec,
        }
    }
}

api_struct! {
    /// Labels and annotations for the runner pod.
    pub struct RunnerPodMetadata {
        required {}
        optional {
            labels: BTreeMap<String, String>,
            annotations: BTreeMap<String, String>,
        }
    }
}

api_struct! {
    /// Settings of the runner pod and its main container.
    pub struct RunnerPodSpec {
        required {}
        optional {
            /// Any image with `terraform` or `tofu` on its PATH.
            image: Option<String>,
            /// Environment variables, which the CLI inherits.
            env: Vec<EnvVar>,
            /// Secrets and ConfigMaps whose keys become environment variables.
            env_from: Vec<EnvFromSource>,
            /// Replaces the installation's default for each resource that it names.
            resources: Option<ResourceRequirements>,
            /// Replaces the default whole.
            security_context: Option<SecurityContext>,
            /// Added to the main container.
            volume_mounts: Vec<VolumeMount>,
            /// Added to the pod.
            volumes: Vec<Volume>,
            /// Run after furrow's own.
            init_containers: Vec<Container>,
            node_selector: BTreeMap<String, String>,
            /// Where the pod may be scheduled.
            affinity: Option<Affinity>,
            /// Added to the installation's defaults.
            tolerations: Vec<Toleration>,
            /// Entries for the pod's hosts file.
            host_aliases: Vec<HostAlias>,
            priority_class_name: Option<String>,
        }
    }
}
